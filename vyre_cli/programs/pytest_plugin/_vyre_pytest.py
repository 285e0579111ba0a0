"""Tells vyre how each test ended, and lets a comparison of made-up values pass.

It runs in the program's pytest, on Python 3.9 or later. programs/pytest_log.py reads what it
writes. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import ast
import ctypes
import json
import operator
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cache, partialmethod
from pathlib import PurePath
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import _vyre_syntax as syntax
else:  # in the program it is in no package
    import _vyre_syntax as syntax

_LOG = os.environ.get("VYRE_PYTEST_LOG", os.devnull)
_WATCHER = os.environ.get("VYRE_PYTEST_WATCHER")  # the library of `vyre watch`
_STANDIN = os.environ.get("VYRE_PYTEST_STANDIN")  # the library that counts made-up reads
_LONGEST_ERROR = 1 << 16
# Other functions keep their bytecode, since torch.compile may be given them.
_CHECKING_FUNCTION = re.compile(r"test|check|assert|verif|compar|close|equal", re.I)
_COMPARING_FUNCTION = re.compile(r"assert|close|compar|equal|^<\w+(comp|expr)>$", re.I)
_COMPARING_FILE = re.compile(
    r"/(torch/(testing/|_tensor|utils/_contextlib)|numpy/|_pytest/|unittest/|contextlib\.py)"
    r"|/(_vyre_pytest|triton/testing)\.py$"
)
_COMPARING_CALL = re.compile(r"close|equal", re.I)  # which torch.compile can't trace anyway
_HELPER_FILE = re.compile(r"(^|[/_])test(s|ing)?[/_.]")  # in a path from pytest's root folder on
_FAILURES = "AssertionError", "Failed"  # the second is that of pytest.fail
_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq
_TRUTH_ASSERTIONS = {"assertTrue": True, "assert_": True, "assertFalse": False}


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


@cache
def _open_standin() -> ctypes.PyDLL:
    return ctypes.PyDLL(_STANDIN, os.RTLD_NOLOAD)


def _count_made_up_reads() -> int:
    with suppress(OSError):  # which means that the program hasn't used CUDA yet
        if _STANDIN:
            return int(_open_standin().vyre_count_made_up_reads())
    return 0


def _has_made_up_values() -> bool:
    if not _made_up_fixtures.isdisjoint(_test.fixtures):
        return True
    return bool(_test.name) and _count_made_up_reads() > _test.reads_before


class AssertionScope:
    """Stands around an assertion, which passes if the test has read made-up values."""

    def __enter__(self) -> None:
        self._outer, frame = _thread.comparison, sys._getframe(1)
        if not _list_comparing_frames(frame):  # or it is a part of the outer assertion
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
        skips_launches = False
        while trace := trace.tb_next:
            if not _only_compares(trace.tb_frame):
                return False  # an assertion in the code under test has hidden that code's launches
            skips_launches |= _is_users(trace.tb_frame) and syntax.may_leave_launches(trace)
        if skips_launches:
            _report_steering_read()
        return True


class Branch:
    """Stands around a condition in an assertion, which skips some code if it is `skips_if`.

    If the assertion can't pass with that outcome, the condition `must_go_on`, and it does so once
    the test has read made-up values. Otherwise a made-up value that skips the code is reported.

    It is used as `Branch(True)[condition]`, since pytest explains a call and not a subscript.
    """

    def __init__(self, skips_if: bool | None, must_go_on: bool = False) -> None:
        self._skips_if = skips_if  # None if either outcome skips some
        self._must_go_on, self._reads_before = must_go_on, _count_made_up_reads()

    def __getitem__(self, condition: Any) -> object:
        return self._decide(condition)

    def _decide(self, condition: object) -> object:
        if self._skips_if not in (bool(condition), None):
            return condition
        if self._must_go_on and _has_made_up_values():
            return not self._skips_if
        if _count_made_up_reads() > self._reads_before:
            _report_steering_read()
        return condition


class Items(Branch):
    """Stands around the argument of `any` or `all`. Each item of an iterator is a condition."""

    def __getitem__(self, items: Any) -> object:
        return self._decide_each(items) if isinstance(items, Iterator) else items

    def _decide_each(self, items: Iterator[object]) -> Iterator[object]:
        for item in items:
            yield self._decide(item)
            if not self._must_go_on:
                self._reads_before = _count_made_up_reads()


class ChainOperand(Branch):
    """Stands for `a` in `a < b < c` where that must hold, so `a < b` is a condition."""

    def __getitem__(self, value: object) -> ChainOperand:
        self._value = value
        return self

    def __repr__(self) -> str:
        return repr(self._value)

    def _compare(self, holds: Callable[[Any, Any], object], other: object) -> object:
        right = other._value if isinstance(other, ChainOperand) else other
        return self._decide(holds(self._value, right))


for _name in "__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__":
    setattr(ChainOperand, _name, partialmethod(ChainOperand._compare, getattr(operator, _name)))


def _report_steering_read() -> None:
    _open_standin().vyre_report_read(False)


def _only_compares(frame: FrameType) -> bool:
    code = frame.f_code
    return bool(
        _COMPARING_FUNCTION.search(code.co_name) or _COMPARING_FILE.search(code.co_filename)
    )


def _is_users(frame: FrameType) -> bool:
    return not _COMPARING_FILE.search(frame.f_code.co_filename)


def is_comparing(frame: FrameType | None, *, is_flag: bool) -> bool:
    """Tell whether what a frame reads can only decide an assertion, and no later launch."""
    while frame and frame.f_globals is globals():  # which works for its caller
        frame = frame.f_back
    if frame is _thread.comparison:  # where a number may also be an argument of the code under test
        return is_flag and frame is not None
    helpers = _list_comparing_frames(frame)
    return helpers is not None and not any(
        map(syntax.may_skip_launches, filter(_is_users, helpers))
    )


def _list_comparing_frames(frame: FrameType | None) -> list[FrameType] | None:
    """Return the frames from this one up to the running assertion, if they all only compare."""
    frames = []
    while frame and frame is not _thread.comparison:
        if not _only_compares(frame):
            return None
        frames.append(frame)
        frame = frame.f_back
    return frames if frame else None


class _AssertionWrapper(ast.NodeTransformer):
    """Puts each assertion into an `AssertionScope`."""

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
        return self._wrap(node) if syntax.is_assertion(node) else self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return self._wrap(node) if syntax.is_assertion(node) else node

    def visit_Assert(self, node: ast.Assert) -> ast.AST | list[ast.AST]:
        if not self._needs_scope(node):
            return node
        conditions = (_require(each, True) for each in _split_condition(node.test))
        parts = (ast.Assert(each, deepcopy(node.msg)) for each in conditions)
        return [_put_in_scope(ast.copy_location(each, node)) for each in parts]

    def _wrap(self, node: ast.If | ast.Expr) -> ast.AST:
        if not self._needs_scope(node):
            return node
        if isinstance(node, ast.If):
            node.test = _require(node.test, False)
        else:
            node.value = _BranchWrapper().visit(node.value)
        return _put_in_scope(node)

    def _needs_scope(self, node: ast.stmt) -> bool:
        called = (syntax.name_callee(each) for each in ast.walk(node) if isinstance(each, ast.Call))
        return self.is_checking or any(map(_COMPARING_CALL.search, called))


class _BranchWrapper(ast.NodeTransformer):
    """Puts each condition that can skip a launch into a `Branch`."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        for at, value in enumerate(node.values):
            if syntax.may_launch(*node.values[at + 1 :]):
                node.values[at] = _put_in_branch(value, isinstance(node.op, ast.Or))
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        in_body, in_else = syntax.may_launch(node.body), syntax.may_launch(node.orelse)
        if in_body or in_else:
            node.test = _put_in_branch(node.test, None if in_body and in_else else in_else)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return _put_in_branch(node, False) if syntax.may_launch(*node.comparators[1:]) else node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs = [_put_in_branch(each, False) for each in node.ifs]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = syntax.name_callee(node)
        if name in _TRUTH_ASSERTIONS and node.args:
            first = _require(node.args.pop(0), _TRUTH_ASSERTIONS[name])
            self.generic_visit(node)
            node.args.insert(0, first)
            return node
        self.generic_visit(node)
        if syntax.is_any_or_all(node):
            node.args[0] = _put_in(f"Items({name == 'any'})", node.args[0])
        return node


def _require(node: ast.expr, outcome: bool) -> ast.expr:
    """Wrap a condition that has this outcome in a passing test, so that all runs that then does."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        node.operand = _require(node.operand, not outcome)
    elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And) == outcome:
        *firsts, last = (_require(each, outcome) for each in node.values)
        node.values = [*(_put_in(f"Branch({not outcome}, True)", each) for each in firsts), last]
    elif isinstance(node, ast.Compare) and outcome and _is_chain_of_orderings(node):
        operands = list(map(_BranchWrapper().visit, [node.left, *node.comparators]))
        operands[:-2] = (_put_in("ChainOperand(False, True)", each) for each in operands[:-2])
        node.left, node.comparators = operands[0], operands[1:]
    elif isinstance(node, ast.Call) and _needs_every_item(node, outcome):
        items = node.args[0]
        if isinstance(items, ast.GeneratorExp):
            items.elt = _require(items.elt, outcome)
            items.generators = list(map(_BranchWrapper().visit, items.generators))
        else:
            items = _BranchWrapper().visit(items)
        node.args[0] = _put_in(f"Items({not outcome}, True)", items)
    else:
        node = _BranchWrapper().visit(node)
    return node


def _is_chain_of_orderings(node: ast.Compare) -> bool:
    return syntax.may_launch(*node.comparators[1:]) and all(
        isinstance(op, _ORDERINGS) for op in node.ops
    )


def _needs_every_item(node: ast.Call, outcome: bool) -> bool:
    return syntax.is_any_or_all(node) and (syntax.name_callee(node) == "all") == outcome


def _put_in_branch(condition: ast.expr, skips_if: bool | None) -> ast.expr:
    return _put_in(f"Branch({skips_if})", condition)


def _put_in(call: str, node: ast.expr) -> ast.expr:
    """Make an expression the subscript of one of this module's classes."""
    wrapper: Any = ast.parse(f"__import__({__name__!r}).{call}[0]", mode="eval").body
    for each in ast.walk(wrapper):
        ast.copy_location(each, node)
    wrapper.slice = node
    return wrapper  # type: ignore[no-any-return]


def _put_in_scope(node: ast.stmt) -> ast.AST:
    wrapper: Any = ast.parse(f"with __import__({__name__!r}).AssertionScope(): pass").body[0]
    for each in ast.walk(wrapper):
        ast.copy_location(each, node)
    wrapper.body = [node]
    return wrapper  # type: ignore[no-any-return]


def _split_condition(test: ast.expr) -> list[ast.expr]:
    """Return the parts of `a and b`, so that pytest can explain the one that fails."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [part for each in test.values for part in _split_condition(each)]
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
