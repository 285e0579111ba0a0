"""Calls that ask an input object for a number: `t.size()` if virtual, or `shape.elements()`.

Their results are inputs, as they would be if the functions were in another file.
"""

from collections.abc import Collection, Hashable

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.dump import HostFunction
from vyre_cli.commands.scan.hostcode.effects import Access, Effects
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.operands import is_number, parse_type
from vyre_cli.commands.scan.hostcode.outside_calls import (
    HostCall,
    OutsideCalls,
    advances,
    asks,
    has_this,
)
from vyre_cli.commands.scan.hostcode.signatures import name_function
from vyre_cli.commands.scan.hostcode.state import PathState
from vyre_cli.commands.scan.hostcode.values import (
    CHANGED_BY_A_LOOP,
    INPUT_OPS,
    HostValue,
    Node,
    args_of,
    op_of,
)

_ACCUMULATING = frozenset({"", "sum", "product", "max", *INPUT_OPS})  # and so not capping


class ObjectCalls:
    """With `doubts`, no two calls are taken to give the same result."""

    def __init__(
        self,
        algebra: Algebra,
        memory: Memory,
        effects: Effects,
        outside: OutsideCalls,
        *,
        doubts: bool,
    ) -> None:
        self._algebra, self._memory, self._effects = algebra, memory, effects
        self._outside, self._doubts = outside, doubts
        self._results: dict[Node, dict[Hashable, HostValue]] = {}  # by all that may change one

    def call_virtual(self, state: PathState, call: HostCall) -> HostValue:
        """Call a virtual function of an input. A getter need not be const to leave it alone."""
        name, reason = call.virtual, f"what {call.virtual} may write"
        is_getter = asks(name) or parse_type(call.result_type).kind == "pointer"
        is_getter = is_getter and len(call.arguments) == 1 and not advances(name)
        result = self._name(state, call, name, is_method=True)
        accesses = [
            Access(value, not ctype.points_to_const, is_output=not is_getter)
            for value, ctype in zip(call.arguments, call.types, strict=True)
            if ctype.kind not in ("integer", "real")
        ]
        written = self._effects.read_outputs(state, accesses, reason)
        self._effects.forget_shared(state, written, reason)
        return result

    def is_measure(self, state: PathState, call: HostCall, result: HostValue) -> bool:
        """Tell whether a call only multiplies or adds up the parts of an input, in a loop."""
        algebra = self._algebra
        lost = [side for side in algebra.list_sides(result) if isinstance(side, Node)]
        if not lost or any(args_of(side, "unknown") != (CHANGED_BY_A_LOOP,) for side in lost):
            return False
        seen = (value for side in lost for value in algebra.sources.get(side, ()))
        given = [pair for pair in zip(call.arguments, call.types, strict=True) if op_of(pair[0])]
        return (
            bool(given)
            and is_number(parse_type(call.result_type))
            and _ACCUMULATING.issuperset(map(op_of, seen))
            and all(ctype.kind == "pointer" for _, ctype in given)
            and all(op_of(self._memory.load(state, value)) in INPUT_OPS for value, _ in given)
        )

    def name_measure(
        self, state: PathState, function: HostFunction, call: HostCall, reads: Collection[str]
    ) -> HostValue:
        """Return the input that stands for a measure. Its function `reads` some globals."""
        stored = (item for item in state.objects.items() if item[0] in reads)
        name, is_method = name_function(function.symbol), has_this(function)
        return self._name(state, call, name, function, *stored, is_method=is_method)

    def _name(
        self, state: PathState, call: HostCall, name: str, *causes: Hashable, is_method: bool
    ) -> HostValue:
        """Return an input for a result: an earlier one, unless its objects or `causes` differ."""
        algebra, shown = self._algebra, [self._outside.show(state, a) for a in call.arguments]
        named = algebra.make("call", name, is_method, *shown)
        if self._doubts or advances(name):
            return algebra.make_version(named)
        objects = {each for each in algebra.list_mentioned(shown) if each.op == "input"}
        stored = (
            (root, value)
            for root, value in state.objects.items()
            if isinstance(root, Node) and not objects.isdisjoint(algebra.list_mentioned([root]))
        )
        results, key = self._results.setdefault(named, {}), frozenset([*stored, *causes])
        if key not in results:
            results[key] = algebra.make_version(named) if results else named
        return results[key]
