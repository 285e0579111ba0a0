"""What each input of a launch is used for. Its name counts only where the formulas can't tell."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from vyre_cli.commands.scan.records import NOT_FOLLOWED, HostLaunch, list_names, list_sizes

_TWO_EQUAL = re.compile(r"([A-Za-z_]\w*) == ([A-Za-z_]\w*)")
_COUNTS_THREADS = re.compile(r"(block|blk|thread|warp|tpb)[^.]*$|\.[xyz]$", re.I)
_AN_ARCHITECTURE = re.compile(
    r"(?<![a-z])(cc|sms?|arch|capability|(?<!row_)(?<!col_)(?<!column_)m[ai][jn]or)(?![a-z])", re.I
)
_A_PROPERTY = re.compile(
    r"(props?|properties|devices|(gpu|device)(_?info)?)(\(\))?[.\[]"
    r"|(max|avail\w*)_?(sh?mem|shared)|(sh?mem|shared)\w*(limit|optin)",
    re.I,
)


def may_be_of_the_gpu(text: str) -> bool:
    """Tell whether an input's name is that of a copy of the GPU's properties."""
    return bool(_AN_ARCHITECTURE.search(text) or _A_PROPERTY.search(text))


def mark_switches(launches: list[HostLaunch], parameters: set[str]) -> list[HostLaunch]:
    """Name the inputs that choose between one function's launches, and that no caller passes.

    Those are globals, members and the results of calls, which other code may set by the GPU.
    """
    tests: dict[str, set[frozenset[str]]] = {}
    for launch in launches:
        names = {test: set(list_names(test)) for test in launch.guard}
        for name, text in launch.inputs.items():
            if parameters.isdisjoint(list_names(text)) and name not in launch.counters:
                reading = frozenset(test for test in launch.guard if name in names[test])
                tests.setdefault(name, set()).update([reading] if reading else ())
    switches = {
        name
        for name, ways in tests.items()
        if len(ways) > 1
        if any(name not in _list_sufficient_inputs(test) for way in ways for test in way)
    }
    return [each._replace(switches=tuple(sorted(switches & {*each.inputs}))) for each in launches]


def drop_free_tests(guard: Sequence[str], needed: Collection[str]) -> list[str]:
    """Drop the tests that an input meets by being large enough, if no other test holds it down.

    `data != 0 or rows * cols == 0` and `capacity >= rows * cols` limit no size, and would tie all
    the inputs of an allocation into each search.
    """
    free = {test: _list_sufficient_inputs(test) for test in guard}
    tied = {name for test in guard for name in list_names(test) if name not in free[test]}
    kept = [test for test in guard if all(name in tied or name in needed for name in free[test])]
    uses = Counter(name for test in kept for name in list_names(test))
    equal = {test: found.groups() for test in kept if (found := _TWO_EQUAL.fullmatch(test))}
    kept = [t for t in kept if all(uses[name] > 1 or name in needed for name in equal.get(t, ()))]
    return kept if len(kept) == len(guard) else drop_free_tests(kept, needed)


@lru_cache(maxsize=4096)
def _list_sufficient_inputs(test: str) -> frozenset[str]:
    """Return the inputs that make a test hold if they are large."""
    found = set()
    for tree in _parse(test):
        is_either = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.Or)
        for side in ast.iter_child_nodes(tree) if is_either else [tree]:
            match side:
                case (
                    ast.Compare(ast.Name(name), [ast.NotEq()], [ast.Constant(0)])
                    | ast.Compare(ast.Name(name), [ast.Gt() | ast.GtE()])
                    | ast.Compare(_, [ast.Lt() | ast.LtE()], [ast.Name(name)])
                ):
                    found.add(name)
    names = list_names(test)
    return frozenset(name for name in found if names.count(name) == 1)


class InputRoles:
    def __init__(self, launch: HostLaunch) -> None:
        sizes = [tree for text in list_sizes(launch) for tree in _parse(text)]
        guard = [tree for text in launch.guard for tree in _parse(text)]
        nodes = [node for tree in (*sizes, *guard) for node in ast.walk(tree)]
        zero_tests = {
            node.left: node.ops[0]
            for node in nodes
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)
            if _is_zero(node.comparators[0])
        }
        names = [node for node in nodes if isinstance(node, ast.Name)]
        # Those that are only compared with 0, such as pointers.
        self.flags = launch.inputs.keys() - {name.id for name in names if name not in zero_tests}
        self.chosen_by_zero = {n.id for n in names if isinstance(zero_tests.get(n), ast.Eq)}
        # Those that sizes are computed from. The others only choose between sizes.
        self.amounts = {name for tree in sizes for name in _list_amounts(tree)} - {*launch.counters}
        steps = [node for tree in sizes for node in ast.walk(tree) if isinstance(node, ast.BinOp)]
        self.subtracted = {
            name for n in steps if isinstance(n.op, ast.Sub) for name in _list_amounts(n.right)
        }
        # Those that are divided by one of their own factors, as in `t.elements() / t.cols`.
        self.multiples = {name for step in steps for name in _list_multiples(step, launch.inputs)}
        self.queries = {
            name for name, text in launch.inputs.items() if "." not in text and text.endswith("()")
        }
        # Those that a caller or a query chose for the launch, and that are no size of the data.
        self.settings = self.queries | _list_settings(launch, sizes, self.amounts)
        self.is_grid_given = _is_given(launch, launch.grid)
        self.is_block_given = _is_given(launch, launch.block)
        # Those that look like the GPU's. An architecture chooses between sizes, and isn't one.
        self.facts = {
            name
            for name, text in launch.inputs.items()
            if (_A_PROPERTY.search(text) if name in self.amounts else may_be_of_the_gpu(text))
        }
        self.tests_negatives = any(_tests_negatives(n) for tree in guard for n in ast.walk(tree))


def _list_multiples(step: ast.BinOp, texts: Mapping[str, str]) -> list[str]:
    match step:
        case ast.BinOp(ast.Name(whole), ast.Div(), divisor) if texts.get(whole, "").endswith(")"):
            owners = {
                word
                for name in _list_amounts(divisor)
                for word in list_names(texts.get(name, ""))[:1]
            }
            return [whole] if owners.intersection(list_names(texts[whole])) else []
    return []


def _is_given(launch: HostLaunch, sizes: Sequence[str]) -> bool:
    """Tell whether some sizes are a whole dim3 that other code made, as `grid_for(n)` does."""
    x, y, z = (launch.inputs.get(formula, "") for formula in sizes)
    return x.endswith(".x") and (y, z) == (f"{x[:-1]}y", f"{x[:-1]}z")


def _list_settings(launch: HostLaunch, sizes: list[ast.expr], amounts: set[str]) -> set[str]:
    """Return the grid's divisors, the caps on other inputs, and counts of threads."""
    grid = [node for text in launch.grid for tree in _parse(text) for node in ast.walk(tree)]
    divisors = {name for n in grid for each in _list_divisors(n) for name in _list_amounts(each)}
    nodes = [node for tree in sizes for node in ast.walk(tree)]
    capping = {side for node in nodes for side in _list_capping_sides(node)}
    caps = amounts - {n.id for n in nodes if isinstance(n, ast.Name) and n not in capping}
    # Only a name tells `<<<blocks, threads>>>` from `<<<rows, cols>>>`.
    sides = (name for text in launch.block for tree in _parse(text) for name in _list_factors(tree))
    threads = {name for name in sides if _COUNTS_THREADS.search(launch.inputs.get(name, ""))}
    return divisors | caps | threads


def _parse(formula: str) -> Iterator[ast.expr]:
    with suppress(SyntaxError, RecursionError):  # the search refuses such a formula itself
        yield ast.parse(formula.replace(NOT_FOLLOWED, "None"), mode="eval").body


def _is_zero(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value == 0


def _list_amounts(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    parts = (node.body, node.orelse) if isinstance(node, ast.IfExp) else ast.iter_child_nodes(node)
    for part in parts:
        yield from _list_amounts(part)


def _list_factors(node: ast.expr) -> list[str]:
    """Return the input that a size is, as it stands, or times or over a number."""
    match node:
        case ast.Name(name) | ast.BinOp(ast.Name(name), ast.Mult() | ast.Div(), ast.Constant()):
            return [name]
    return []


def _list_capping_sides(node: ast.AST) -> list[ast.expr]:
    """Return the sides of a `min` of inputs, such as `min(n, most)`."""
    match node:
        case ast.Call(func=ast.Name("min"), args=sides) if all(
            any(_list_amounts(side)) for side in sides
        ):
            return sides
    return []


def _list_divisors(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(op=ast.FloorDiv() | ast.Div(), right=divisor):
            return [divisor]
        case ast.Call(func=ast.Name("cdiv"), args=[_, divisor]):
            return [divisor]
    return []


def _tests_negatives(node: ast.AST) -> bool:
    match node:
        case ast.Compare(comparators=[ast.UnaryOp(ast.USub(), ast.Constant())]):
            return True
        case ast.Compare(ops=[ast.Lt()], comparators=[right]):
            return _is_zero(right)
    return False
