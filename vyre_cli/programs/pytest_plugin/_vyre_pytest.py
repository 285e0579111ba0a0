"""Tells vyre how each test ended, and lets a comparison of made-up values pass.

It runs in the program's pytest, on Python 3.9 or later. programs/pytest_log.py reads what it
writes. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ast
import ctypes
import json
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import PurePath
from types import FrameType, TracebackType
from typing import Any

_LOG = os.environ.get("VYRE_PYTEST_LOG", os.devnull)
_WATCHER = os.environ.get("VYRE_PYTEST_WATCHER")  # the library of `vyre watch`
_STANDIN = os.environ.get("VYRE_PYTEST_STANDIN")  # the library that counts made-up reads
_LONGEST_ERROR = 1 << 16
# Other functions keep their bytecode, since torch.compile may be given them.
_CHECKING_FUNCTION = re.compile(r"test|check|assert|verif|compar|close", re.I)
_COMPARING_FUNCTION = re.compile(r"assert|close|compar|equal|^<\w+(comp|expr)>$", re.I)
_COMPARING_FILE = re.compile(
    r"/(torch/(testing/|_tensor|utils/_contextlib)|numpy/|_pytest/|unittest/|contextlib\.py)"
    r"|/_vyre_pytest\.py$"
)
_COMPARING_CALL = re.compile(r"close|equal", re.I)  # which torch.compile can't trace anyway
_HELPER_FILE = re.compile(r"(^|[/_])test(s|ing)?[/_.]")  # in a path from pytest's root folder on
_FAILURES = "AssertionError", "Failed"  # the second is that of pytest.fail


class _CurrentTest:
    name = ""
    reads_before = 0
    has_compared = False
    fixtures: Collection[str] = ()


class _ThreadScope(threading.local):
    comparison: FrameType | None = None


_test, _thread = _CurrentTest(), _ThreadScope()
_made_up_fixtures: set[str] = set()  # those that read made-up values, which later tests may get


def _write(test: str, event: str, detail: object = "") -> None:
    """Append a line in one write, since xdist's workers share the file."""
    with suppress(OSError):
        file = os.open(_LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(file, json.dumps([test, event, detail]).encode() + b"\n")
        os.close(file)


def _count_made_up_reads() -> int:
    with suppress(OSError):  # which means that the program hasn't used CUDA yet
        if _STANDIN:
            return int(ctypes.CDLL(_STANDIN, os.RTLD_NOLOAD).vyre_count_made_up_reads())
    return 0


def _has_made_up_values() -> bool:
    if not _made_up_fixtures.isdisjoint(_test.fixtures):
        return True
    return bool(_test.name) and _count_made_up_reads() > _test.reads_before


class AssertionScope:
    """Stands around an assertion, which passes if the test has read made-up values."""

    def __enter__(self) -> None:
        self._outer, frame = _thread.comparison, sys._getframe(1)
        if not is_comparing(frame, is_flag=False):  # or it is a part of the outer assertion
            _thread.comparison = frame

    def __exit__(
        self, kind: type[BaseException] | None, _: object, trace: TracebackType | None
    ) -> bool:
        _thread.comparison = self._outer
        if not (_test.has_compared or _has_made_up_values()):
            return False
        if not _test.has_compared:
            _test.has_compared = True
            _write(_test.name, "compared_made_up")
        if not (kind and trace and any(each.__name__ in _FAILURES for each in kind.__mro__)):
            return False
        # An assertion in the code under test has kept that code's launches from being seen.
        return all(_only_compares(frame) for frame, _ in traceback.walk_tb(trace.tb_next))


class Branch:
    """Stands around a condition in an assertion, which skips some code if it is `skips_if`.

    It is used as `Branch(True)[condition]`, since pytest explains a call and not a subscript.
    """

    def __init__(self, skips_if: bool | None) -> None:  # None if either outcome skips some
        self._skips_if, self._reads_before = skips_if, _count_made_up_reads()

    def __getitem__(self, condition: object) -> object:
        has_skipped = self._skips_if in (bool(condition), None)
        if has_skipped and _count_made_up_reads() > self._reads_before:
            _report_steering_read()
        return condition


def _report_steering_read() -> None:
    ctypes.PyDLL(_STANDIN, os.RTLD_NOLOAD).vyre_report_read(False)


def _only_compares(frame: FrameType) -> bool:
    code = frame.f_code
    return bool(
        _COMPARING_FUNCTION.search(code.co_name) or _COMPARING_FILE.search(code.co_filename)
    )


def is_comparing(frame: FrameType | None, *, is_flag: bool) -> bool:
    """Tell whether what a frame reads can only decide an assertion, and no later launch."""
    if frame is _thread.comparison:  # where a number may also be an argument of the code under test
        return is_flag and frame is not None
    while frame and frame is not _thread.comparison:
        if not _only_compares(frame):
            return False
        frame = frame.f_back
    return frame is not None


def _name_callee(node: ast.AST | None) -> str:
    called = getattr(node, "func", node)
    return getattr(called, "attr", getattr(called, "id", ""))


def _is_failure(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        return _name_callee(node.exc) == "AssertionError"
    return isinstance(node, ast.Expr) and _name_callee(node.value) == "fail"


class _AssertionWrapper(ast.NodeTransformer):
    """Puts each assertion into an `AssertionScope`.

    That is an `assert`, a call such as `assert_close(...)`, or an `if` that ends in a failure.
    """

    is_checking = False

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        outer, self.is_checking = self.is_checking, bool(_CHECKING_FUNCTION.search(node.name))
        self.generic_visit(node)
        self.is_checking = outer
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_With(self, node: ast.With) -> ast.AST:
        expects_failure = any("AssertionError" in ast.dump(each) for each in node.items)
        return node if expects_failure else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST:
        is_assertion = _is_failure(node.body[-1]) and not node.orelse
        return self._wrap(node) if is_assertion else self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return self._wrap(node) if "assert" in _name_callee(node.value) else node

    def visit_Assert(self, node: ast.Assert) -> ast.AST | list[ast.AST]:
        if not self._needs_scope(node):
            return node
        conditions = map(_BranchWrapper().visit, _split_condition(node.test))
        parts = (ast.Assert(each, deepcopy(node.msg)) for each in conditions)
        return [_put_in_scope(ast.copy_location(each, node)) for each in parts]

    def _wrap(self, node: ast.If | ast.Expr) -> ast.AST:
        if not self._needs_scope(node):
            return node
        if isinstance(node, ast.If):
            node.test = _BranchWrapper().visit(node.test)
        else:
            node.value = _BranchWrapper().visit(node.value)
        return _put_in_scope(node)

    def _needs_scope(self, node: ast.stmt) -> bool:
        called = (_name_callee(each) for each in ast.walk(node) if isinstance(each, ast.Call))
        return self.is_checking or any(map(_COMPARING_CALL.search, called))


class _BranchWrapper(ast.NodeTransformer):
    """Puts each condition that can skip a launch into a `Branch`."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        for at, value in enumerate(node.values):
            if _may_launch(*node.values[at + 1 :]):
                node.values[at] = _put_in_branch(value, isinstance(node.op, ast.Or))
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        in_body, in_else = _may_launch(node.body), _may_launch(node.orelse)
        if in_body or in_else:
            node.test = _put_in_branch(node.test, None if in_body and in_else else in_else)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return _put_in_branch(node, False) if _may_launch(*node.comparators[1:]) else node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs = [_put_in_branch(each, False) for each in node.ifs]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name, first = _name_callee(node), node.args[0] if node.args else None
        if name in ("any", "all") and isinstance(first, ast.GeneratorExp):
            first.elt = _put_in_branch(first.elt, name == "any")
        return node


def _may_launch(*parts: ast.expr) -> bool:
    """Tell whether any of these computes with a variable, which may be a tensor."""
    computed = (part for part in parts if not isinstance(part, ast.Name))
    return any(isinstance(each, ast.Name) for part in computed for each in ast.walk(part))


def _put_in_branch(condition: ast.expr, skips_if: bool | None) -> ast.expr:
    wrapper: Any = ast.parse(f"__import__({__name__!r}).Branch({skips_if})[0]", mode="eval").body
    for each in ast.walk(wrapper):
        ast.copy_location(each, condition)
    wrapper.slice = condition
    return wrapper  # type: ignore[no-any-return]


def _put_in_scope(node: ast.stmt) -> ast.AST:
    wrapper: Any = ast.parse(f"with __import__({__name__!r}).AssertionScope(): pass").body[0]
    for each in ast.walk(wrapper):
        ast.copy_location(each, node)
    wrapper.body = [node]
    return wrapper  # type: ignore[no-any-return]


def _split_condition(test: ast.expr) -> list[ast.expr]:
    """Return conditions that evaluate all that a true `test` would, even if a part is false.

    Or a made-up comparison in `a and b`, `all(...)` or `not any(...)` would hide later launches.
    """
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [part for each in test.values for part in _split_condition(each)]
    call, name = test, "all"
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        call, name = test.operand, "any"
    if isinstance(call, ast.Call) and _name_callee(call) == name and call.args:
        first = call.args[0]
        if isinstance(first, ast.GeneratorExp):
            starred = ast.copy_location(ast.Starred(first, ast.Load()), first)
            call.args[0] = ast.copy_location(ast.List([starred], ast.Load()), first)
    return [test]


def _is_helper(path: PurePath, root: PurePath) -> bool:
    if not path.is_relative_to(root) or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return root.name in ("test", "tests") or bool(_HELPER_FILE.search(str(path.relative_to(root))))


def _let_comparisons_pass(rewrite: Any) -> None:
    rewrite_asserts, show = rewrite.rewrite_asserts, rewrite._saferepr
    hook, helpers = rewrite.AssertionRewritingHook, set()
    should_rewrite = hook._should_rewrite

    def should_wrap(self: Any, name: str, path: str, state: Any) -> bool:
        """Also take the tests' helpers, which pytest leaves alone."""
        if should_rewrite(self, name, path, state):
            return True
        if _is_helper(PurePath(path), self.config.rootpath):
            helpers.add(path)
        return path in helpers

    def wrap_and_rewrite(
        tree: ast.Module, source: bytes, module_path: str | None = None, config: Any = None
    ) -> None:
        _AssertionWrapper().visit(tree)
        if module_path not in helpers:
            rewrite_asserts(tree, source, module_path, config)

    def show_unless_made_up(value: object) -> Any:  # printing a tensor launches kernels
        return "..." if _thread.comparison and _has_made_up_values() else show(value)

    hook._should_rewrite, hook._early_rewrite_bailout = should_wrap, lambda *_: False
    rewrite.rewrite_asserts, rewrite._saferepr = wrap_and_rewrite, show_unless_made_up
    # pytest's cache of rewritten modules is for runs without vyre.
    do_nothing: Callable[..., None] = lambda *_: None  # noqa: E731
    rewrite._read_pyc = rewrite._write_pyc = do_nothing


def _summarize(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = crash.message.splitlines() if crash else report.longreprtext.splitlines()[-1:]
    return re.sub(r"^E +", "", lines[0])[:300] if lines else ""


def pytest_collectreport(report: Any) -> None:
    if not report.passed:  # the whole file failed, or is skipped
        pytest_runtest_logreport(report)


def pytest_collection_finish(session: Any) -> None:
    for item in () if session.config.option.collectonly else session.items:
        _write(item.nodeid, "collected")


def pytest_runtest_logstart(nodeid: str) -> None:
    _test.name, _test.reads_before, _test.has_compared = nodeid, _count_made_up_reads(), False
    _test.fixtures = ()
    _write(nodeid, "started")
    if _WATCHER:
        ctypes.CDLL(_WATCHER).vyre_set_test(os.fsencode(nodeid))


def pytest_runtest_call(item: Any) -> None:
    _test.fixtures = getattr(item, "fixturenames", ())


def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    before = _count_made_up_reads()
    yield
    if _count_made_up_reads() > before:
        _made_up_fixtures.add(fixturedef.argname)
    else:
        _made_up_fixtures.discard(fixturedef.argname)


# As pytest.hookimpl would, which can't be imported yet.
vars(pytest_fixture_setup)["pytest_impl"] = {"hookwrapper": True}


def pytest_exception_interact(call: Any, report: Any) -> None:
    """Pass on what a test raised, which may say that a library refuses the GPU."""
    error = call.excinfo.value
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    stack = [f"python {line or 0} {frame.f_code.co_filename}" for frame, line in frames]
    text = "".join(traceback.format_exception_only(type(error), error))[:_LONGEST_ERROR]
    _write(report.nodeid, "raised", [type(error).__name__, text, stack])


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _write(report.nodeid, "failed", _summarize(report))
    elif report.skipped:
        is_plain = isinstance(report.longrepr, (tuple, list))
        reason = report.longrepr[2] if is_plain else "an expected failure"
        _write(report.nodeid, "skipped", reason.removeprefix("Skipped: "))
    elif report.when == "call":
        _write(report.nodeid, "passed")


if _STANDIN:
    with suppress(KeyError, AttributeError):
        _let_comparisons_pass(sys.modules["_pytest.assertion.rewrite"])
