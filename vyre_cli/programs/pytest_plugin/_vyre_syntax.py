"""What the source of a test says: which statements assert, and what a made-up value may skip.

A part of _vyre_pytest.py, for Python 3.9 or later.
"""

from __future__ import annotations

import ast
import linecache
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from types import CodeType, FrameType, TracebackType
from typing import Any

_COMPREHENSIONS = ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_JUMPS = ast.Return, ast.Break, ast.Continue
_ABOUT_A_TYPE = "isinstance", "dtype", "device", "ndim", "is_floating_point"
_LAST_COLUMN = 1 << 30


def name_callee(node: ast.AST | None) -> str:
    called = getattr(node, "func", node)
    return getattr(called, "attr", getattr(called, "id", ""))


def is_failure(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        return name_callee(node.exc) == "AssertionError"
    return isinstance(node, ast.Expr) and name_callee(node.value) == "fail"


def is_assertion(node: ast.AST) -> bool:
    """Tell an `assert`, a call such as `assert_close(...)`, or an `if` that ends in a failure."""
    if isinstance(node, ast.If):
        return is_failure(node.body[-1]) and not node.orelse
    if isinstance(node, ast.Expr):
        return "assert" in name_callee(node.value)
    return isinstance(node, ast.Assert)


def may_launch(*parts: ast.AST) -> bool:
    """Tell whether any of these computes with a variable, which may be a tensor."""
    computed = (part for part in parts if not isinstance(part, ast.Name))
    return any(isinstance(each, ast.Name) for part in computed for each in ast.walk(part))


def is_any_or_all(node: ast.AST) -> bool:
    """Tell whether this is one of Python's, with items that may be computed as they are needed."""
    if not (isinstance(node, ast.Call) and node.args):
        return False
    is_computed = isinstance(node.args[0], (ast.List, ast.Tuple, ast.ListComp, ast.Starred))
    return ast.unparse(node.func).removeprefix("builtins.") in ("any", "all") and not is_computed


def may_skip_launches(frame: FrameType) -> bool:
    """Tell whether the value that a helper is computing can make it skip code that may launch."""
    return _may_skip_launches(frame.f_code.co_filename, frame.f_code, frame.f_lasti, frame.f_lineno)


def may_leave_launches(trace: TracebackType) -> bool:
    """Tell whether an exception has left a helper before code that may launch."""
    code = trace.tb_frame.f_code
    is_running, scopes = _locate(code.co_filename, code, trace.tb_lasti, trace.tb_lineno)
    # From Python 3.12 on, a comprehension has no frame. A call around one spans its target too.
    around: Any = filter(is_running, _find_scopes(code.co_filename, "<"))
    scopes += (each for each in around if not is_running(each.generators[0].target))
    return not scopes or any(_is_followed(scope, is_running) for scope in scopes)


def _is_followed(node: ast.AST, is_running: Callable[[Any], bool]) -> bool:
    if isinstance(node, (ast.For, ast.While, *_COMPREHENSIONS)):
        return True
    for block in _list_blocks(node):
        for at, statement in enumerate(block):
            if is_running(statement):
                return may_launch(*block[at + 1 :]) or _is_followed(statement, is_running)
    return False


def _list_blocks(node: ast.AST) -> list[list[Any]]:
    """Return the runs of statements directly inside a node."""
    if isinstance(node, ast.Try):
        return [node.body + node.orelse, node.finalbody, *(each.body for each in node.handlers)]
    owners = node, *getattr(node, "cases", ())
    blocks = (getattr(each, name, None) for each in owners for name in ("body", "orelse"))
    return [each for each in blocks if isinstance(each, list)]


@cache
def _may_skip_launches(path: str, code: CodeType, offset: int, line: int) -> bool:
    is_running, scopes = _locate(path, code, offset, line)
    is_rewritten = "__import__" in code.co_names  # so its assertions look after themselves
    return not scopes or any(
        any(map(_follow_value(scope, is_running), _list_scopes_conditions(scope, is_rewritten)))
        for scope in scopes
    )


def _list_scopes_conditions(scope: ast.AST, is_rewritten: bool) -> Iterator[ast.AST]:
    if not isinstance(scope, _FUNCTIONS):
        yield from () if is_rewritten else _list_conditions(scope, False)
        return
    last = scope.body[-1]
    for statement in scope.body:
        if not (is_failure(last) and _only_returns(statement)):  # as a passing test does
            yield from _list_conditions(statement, statement is not last, is_rewritten)


def _locate(
    path: str, code: CodeType, offset: int, line: int
) -> tuple[Callable[[Any], bool], list[ast.AST]]:
    """Return a test of whether a node is running, and the scopes that the code may be.

    There are none if its source is gone.
    """
    positions: Any = getattr(code, "co_positions", tuple)()  # Python 3.11 added columns
    position: Any = next(islice(positions, offset // 2, None), [None])
    if None in position:  # the line is then that of a statement, whose test may be on the next
        nodes: Any = (each for each in _list_nodes(path) if hasattr(each, "test"))
        ends = (each.test.end_lineno for each in nodes if each.lineno == line)
        position = line, max(ends, default=line), 0, _LAST_COLUMN
    start, end = (position[0], position[2]), (position[1], position[3])
    entered: Any = (each for each in _find_scopes(path, "<") if _find_span(each) == (start, end))
    computed = [each.generators[0].iter for each in entered]  # before the comprehension began

    def is_running(node: Any) -> bool:
        first, last = _find_span(node)
        return first < end and start < last and node not in computed

    return is_running, list(filter(is_running, _find_scopes(path, code.co_name)))


def _find_span(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


@cache
def _list_nodes(path: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse("".join(linecache.getlines(path)))))
    except SyntaxError:
        return []


@cache
def _find_scopes(path: str, name: str) -> list[ast.AST]:
    """Return the functions or comprehensions whose code may have a name."""
    nodes = _list_nodes(path)
    if name.startswith("<"):
        return [each for each in nodes if isinstance(each, _COMPREHENSIONS)]
    return [each for each in nodes if isinstance(each, _FUNCTIONS) and each.name == name]


def _follow_value(scope: ast.AST, is_running: Callable[[Any], bool]) -> Callable[[ast.AST], bool]:
    """Return a test of whether an expression depends on the running one, also through variables."""
    names: set[str] = set()

    def depends(node: ast.AST) -> bool:
        return is_running(node) or not names.isdisjoint(_list_names(node))

    count = -1
    while count < len(names):
        count = len(names)
        for targets, source in _list_assignments(scope):
            if depends(source):
                names.update(name for target in targets for name in _list_names(target))
    return depends


def _list_names(node: ast.AST) -> Iterator[str]:
    """Yield the variables whose values an expression uses, and not only their types."""
    if isinstance(node, ast.Name):
        yield node.id
    elif name_callee(node) not in _ABOUT_A_TYPE:
        for child in ast.iter_child_nodes(node):
            yield from _list_names(child)


def _list_assignments(scope: ast.AST) -> Iterator[tuple[Sequence[ast.AST], ast.AST]]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign):
            yield node.targets, node.value
        elif isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.NamedExpr)) and node.value:
            yield [node.target], node.value
        elif isinstance(node, (ast.For, ast.comprehension)):
            yield [node.target], node.iter
        elif isinstance(node, ast.Call) and name_callee(node) in ("append", "extend", "add"):
            yield from (([node.func], each) for each in node.args)


def _only_returns(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse or not isinstance(node.body[0], ast.Return):
        return False
    return not (may_launch(node.body[0]) or any(_list_conditions(node.test, False)))


def _list_conditions(
    node: ast.AST, failure_skips: bool, is_rewritten: bool = False
) -> Iterator[ast.AST]:
    """Yield the expressions that decide whether code that may launch is run.

    `failure_skips` says that such code follows the node, and that a failed assertion ends it.
    """
    if is_assertion(node):
        if is_rewritten:
            return
        condition: Any = getattr(node, "test", None) or getattr(node, "value", None)
        yield from [condition] if failure_skips else _list_conditions(condition, False)
        return
    if isinstance(node, ast.If):
        arms = [*node.body, *node.orelse]
        jumps = any(isinstance(each, _JUMPS) for arm in arms for each in ast.walk(arm))
        only_raises = isinstance(node.body[-1], ast.Raise) and not node.orelse
        if jumps or (may_launch(*arms) and not only_raises):
            yield node.test
    elif isinstance(node, ast.While) or (
        isinstance(node, ast.IfExp) and may_launch(node.body, node.orelse)
    ):
        yield node.test
    elif isinstance(node, ast.BoolOp):
        values = node.values
        yield from (each for at, each in enumerate(values) if may_launch(*values[at + 1 :]))
    elif isinstance(node, ast.Compare) and may_launch(*node.comparators[1:]):
        yield node
    elif isinstance(node, ast.comprehension):
        yield from (node.iter, *node.ifs)
    elif isinstance(node, ast.For) and may_launch(*node.body):
        yield node.iter
    elif subject := getattr(node, "subject", None):  # of a `match`
        yield subject
    elif is_any_or_all(node):
        yield node
    repeats = isinstance(node, (ast.For, ast.While))
    followed = [each for block in _list_blocks(node) for each in block[:-1]]
    for child in ast.iter_child_nodes(node):
        is_followed = failure_skips or repeats or child in followed
        yield from _list_conditions(child, is_followed, is_rewritten)
