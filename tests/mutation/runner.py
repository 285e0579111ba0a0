"""Runs the tests against each mutant, in a fork of one pytest session on a copy of the package."""

import gc
import os
import pickle
import resource
import signal
import sys
import time
from collections import defaultdict
from functools import cache
from inspect import signature
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation.mutants import mutants

# A mutant that loops for ever, or eats all memory, counts as noticed.
SPARE_SECONDS = 5  # of CPU time for each test, beyond twice what it took with no change
MEMORY_BYTES = 2 << 30


class Runner:
    """A pytest plugin that takes the place of the loop over the tests."""

    def __init__(self, files):
        self.files = files
        self.total = 0
        self.survivors = []  # each a file and a mutant
        self._seconds = {}

    def pytest_runtestloop(self, session):
        assert not session.testsfailed, "the tests can't be collected"
        tests = session.items
        coverage = forked(self._coverage, tests)
        assert coverage is not None, "the tests must pass before anything is mutated"
        self._seconds = {tests[number]: seconds for seconds, number in coverage[None]}
        gc.freeze()  # so that no fork copies the whole heap to collect it
        for file in self.files:
            self._mutate(file, tests, coverage[str(file)], coverage[None])
            counts = f"{self.total} mutants so far, {len(self.survivors)} alive"
            print(f"{file.parent.name}/{file.name}: {counts}", file=sys.stderr, flush=True)
        return True

    def _mutate(self, file, tests, by_line, everywhere):
        for module in _modules_from(file):
            _compiled(module.__file__)
        source, in_file, killers = file.read_bytes(), set().union(*by_line.values()), set()
        for mutant in mutants(source):
            reaching = set().union(*(by_line[line] for line in mutant.lines))
            order = _in_order(tests, reaching or in_file, file)
            if not reaching:  # no test runs the line of a constant, and any may depend on it
                order += _in_order(tests, everywhere - in_file, file)
            order.sort(key=lambda test: test not in killers)
            self.total += 1
            passed = forked(self._count_passes, file, mutant.source, order)
            if passed == len(order):
                self.survivors.append((file, mutant))
                print(f"alive: {file.name}:{mutant.line}: {mutant.text}", file=sys.stderr)
            elif passed is not None:
                killers.add(order[passed])
        for test in killers:
            assert forked(self._count_passes, file, source, [test]), f"{test} fails with no change"

    def _count_passes(self, file, source, tests):
        """Put a source in a module's place, and count the tests that pass before one fails."""
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        signal.setitimer(signal.ITIMER_PROF, SPARE_SECONDS)
        mutated, *later = _modules_from(file)
        exec(compile(source, file, "exec"), vars(mutated))
        for module in later:  # which may hold names from the mutated one
            exec(_compiled(module.__file__), vars(module))
        for number, test in enumerate(tests):
            signal.setitimer(signal.ITIMER_PROF, SPARE_SECONDS + 2 * self._seconds[test])
            if not _passes(test):
                return number
        return len(tests)

    def _coverage(self, tests):
        """For each file and line, the time and the number of each test that runs it."""
        names = set(map(str, self.files))
        coverage = {name: defaultdict(set) for name in names} | {None: set()}
        caches = [
            value
            for module in _modules_from(None)
            for value in vars(module).values()
            if hasattr(value, "cache_clear") and sys.modules[value.__module__].__file__ in names
        ]
        reached = set()

        def trace(frame, event, argument):
            if frame.f_code.co_filename not in names:
                return None
            reached.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

        sys.settrace(trace)
        for number, test in enumerate(tests):
            for each in caches:
                each.cache_clear()
            reached.clear()
            start = time.process_time()
            if not _passes(test):
                print(f"{test.nodeid} fails", file=sys.stderr)
                return None
            cost = time.process_time() - start, number
            coverage[None].add(cost)
            for name, line in reached:
                coverage[name][line].add(cost)
        return coverage


def forked(function, *arguments):
    """What a function returns in a child process, or None if it crashes."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writing, "wb") as pipe:
                pickle.dump(function(*arguments), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def _in_order(tests, costs, file):
    """The file's own tests first, and the quickest of them first."""
    ordered = [tests[number] for _, number in sorted(costs)]
    return sorted(ordered, key=lambda test: file.stem not in test.path.stem)


def _modules_from(file):
    """Our modules, each after those that it imports, from the one in `file` on."""
    ours = [
        module
        for name, module in sys.modules.items()
        if name.startswith(("vyre_cli", "tests.")) and getattr(module, "__file__", None)
        if not name.startswith("tests.mutation")
    ]
    # pytest lists a test's module before it runs it, and so before its helpers.
    ours.sort(key=lambda module: module.__name__.rpartition(".")[2].startswith("test_"))
    return ours[[module.__file__ for module in ours].index(str(file)) :] if file else ours


@cache
def _compiled(path):
    return compile(Path(path).read_bytes(), path, "exec")


def _passes(test):
    """A test of plain parameters is called directly, at a tenth of the cost."""
    marks = [mark.args[0] for mark in test.iter_markers("parametrize")]
    plain = {name for names in marks for name in ([names] if isinstance(names, str) else names)}
    if plain != signature(test.obj).parameters.keys() or test.get_closest_marker("usefixtures"):
        return all(report.passed for report in runtestprotocol(test, log=False))
    try:
        test.obj(**{name: test.callspec.params[name] for name in plain})
    except (Exception, pytest.fail.Exception):
        return False
    return True
