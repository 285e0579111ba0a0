"""Running a loop: turn by turn if that ends soon, or else once, for any turn."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from vyre_cli.commands.scan.hostcode.algebra import Algebra, split_sum
from vyre_cli.commands.scan.hostcode.budget import StepBudget
from vyre_cli.commands.scan.hostcode.cuda_calls import CudaRuntime, SeenLaunch
from vyre_cli.commands.scan.hostcode.flow import NaturalLoop
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.powers import LARGEST_SIZE, STEEPEST, name_power
from vyre_cli.commands.scan.hostcode.state import Local, PathState, Place, Root, RuntimeSlot
from vyre_cli.commands.scan.hostcode.turns import TurnCounter
from vyre_cli.commands.scan.hostcode.values import (
    CHANGED_BY_A_LOOP,
    INPUT_OPS,
    NOT_NUMBERS,
    HostValue,
    Node,
    args_of,
    op_of,
)
from vyre_cli.model.input_limits import SCAN_LOOP_TURNS
from vyre_cli.model.shape import AXES

Edge = tuple[int, PathState]  # the block that it leads to, and the state on it

_UNROLLED_STEPS = 10_000
_STEPS_OVER_AXES = 60_000  # for as long as a loop may be one over x, y and z
_COUNTED_TURNS = 8  # that are run one by one of a loop with a `break`
_ATTEMPTS = 8  # to find all that a loop changes, before all memory counts as changed


class Turn(NamedTuple):
    exits: list[Edge]
    again: PathState | None  # the state in which the next turn starts
    is_counted: bool  # the loop's own test surely passed, so any exit is a `break`


class _Change(NamedTuple):
    """How a loop changes a place. With neither a step nor a name, its value is unknown."""

    step: HostValue | None  # that each turn adds
    named: HostValue | None  # the input that each turn gives it a new value of
    values: tuple[HostValue, ...]  # that it was seen to take


class RunTurn(Protocol):
    def __call__(self, state: PathState, *, may_leave: bool = False) -> Turn:
        """Run one turn. With `may_leave`, any test that can leave the loop may do so."""


class LoopRunner:
    """Runs loops, and leaves the launches of their turns with the runtime."""

    def __init__(
        self, algebra: Algebra, memory: Memory, runtime: CudaRuntime, budget: StepBudget
    ) -> None:
        self._algebra, self._memory, self._runtime = algebra, memory, runtime
        self._budget = budget
        self._too_long: set[NaturalLoop] = set()  # to run turn by turn, when that was last tried

    def run(self, loop: NaturalLoop, start: PathState, run_turn: RunTurn) -> list[Edge]:
        """Return the edges on which a loop is left."""
        launches = self._runtime.launches
        before, first_step = len(launches), self._budget.steps
        exits: list[Edge] = []
        state, second, largest, is_doubling = start, None, 0, False
        overflows = self._algebra.overflows  # before the last turn that could leave
        for number in range(_COUNTED_TURNS if loop in self._too_long else SCAN_LOOP_TURNS.most):
            tests, made = len(self._algebra.tests), len(launches)
            so_far, turn = self._algebra.overflows, run_turn(state.fork())
            is_at_the_top = is_doubling and largest >= LARGEST_SIZE // 2 // STEEPEST
            if is_at_the_top and not turn.exits and self._algebra.overflows > overflows:
                del launches[made:]  # the number that doubles has outgrown its type
                return self._merge_exits(_give_rest(self._algebra, exits, state), start)
            exits += turn.exits
            earlier, largest = largest, self._find_largest_tested(tests, turn)
            is_doubling, overflows = 0 < 3 * earlier < 2 * largest, so_far
            # A number that doubles has grown past the sizes that a scan looks at.
            is_past_every_size = is_doubling and largest > LARGEST_SIZE // 2
            if not turn.again or (is_past_every_size and number > 1):
                return self._merge_exits(_give_rest(self._algebra, exits, turn.again), start)
            second = second or turn.again
            goes_on = not turn.exits or loop.is_arithmetic or _doubles(state, turn.again)
            goes_on |= turn.is_counted and number < _COUNTED_TURNS
            most_steps = _STEPS_OVER_AXES if number < len(AXES) else _UNROLLED_STEPS
            if not goes_on or self._budget.steps - first_step > most_steps:
                break
            state = turn.again
        assert second
        if goes_on and not loop.is_arithmetic:
            self._too_long.add(loop)
        unrolled = launches[before:]
        del launches[before:]
        exits = self._run_any_turn(start, second, run_turn)
        launches[before:] = self._choose_launches(unrolled, launches[before:])
        return exits

    def _find_largest_tested(self, first_test: int, turn: Turn) -> int:
        """Return the largest number in the new tests that decide whether a loop goes on."""
        if not (turn.exits and turn.again):
            return 0
        deciding = self._algebra.conditions.tests_in(turn.again.guard)
        tests = (self._algebra.tests[number] for number in deciding if number >= first_test)
        numbers = (n for t in tests for n in (t.constant, *split_sum(t.value)[1].values()))
        return max(map(abs, numbers), default=0)

    def _merge_exits(self, exits: list[Edge], start: PathState) -> list[Edge]:
        by_target: dict[int, list[PathState]] = {}
        for target, state in exits:
            by_target.setdefault(target, []).append(state)
        merged = [(target, self._memory.merge(states)) for target, states in by_target.items()]
        for _, state in merged:
            for root, _ in list(self._find_changes(start, state)):
                state.objects[root] = name_power(self._algebra, state.objects[root])
        return merged

    def _run_any_turn(self, start: PathState, second: PathState, run_turn: RunTurn) -> list[Edge]:
        """Run one turn that stands for all, again and again until all that it changes is found.

        A number that grows by the same step each turn gets its formula.
        """
        algebra, memory, launches = self._algebra, self._memory, self._runtime.launches
        before, count = len(launches), algebra.make_unique("turn")
        changes = {
            place: self._find_change(place, start, second, is_first_turn=True)
            for place in self._find_changes(start, second)
        }
        # An attribute that a loop sets, as for each GPU, is taken to be set.
        slots = second.copy_slots()
        may_leave, blocks = False, memory.blocks
        for attempt in range(_ATTEMPTS + 2):
            del launches[before:]
            state = start.fork()
            state.objects.update(slots)
            for place in sorted(changes, key=lambda place: -len(place[1])):
                memory.write_place(state, place, self._generalize(start, place, changes, count))
            if attempt >= _ATTEMPTS:
                for root in [root for root in state.objects if not isinstance(root, RuntimeSlot)]:
                    memory.overwrite(state, (root, ()), CHANGED_BY_A_LOOP, *state.objects.values())
            self._runtime.turns.append(count)
            try:
                turn = run_turn(state.fork(), may_leave=may_leave)
            finally:
                self._runtime.turns.pop()
            if turn.again and not turn.exits and not may_leave:
                may_leave = True
            elif not turn.again or not self._widen(
                changes, state, turn.again, count.serial, blocks
            ):
                break
        if turn.again:
            own = algebra.conditions.simplify(turn.again.guard, start.guard)
            counter = TurnCounter(algebra, count, own)
            algebra.causes[count] = counter.list_deciding()
            launches[before:] = (
                e._replace(guard=counter.limit(e.guard)) for e in launches[before:]
            )
            if (last := counter.find_last()) is not None:
                algebra.last_turns[count] = last
        return _give_rest(algebra, turn.exits, turn.again)

    def _generalize(
        self, start: PathState, place: Place, changes: dict[Place, _Change], count: Node
    ) -> HostValue:
        """Return what a place holds at the start of any turn."""
        algebra, change = self._algebra, changes[place]
        old = self._memory.read_place(start, place)
        if change.step is not None:
            return algebra.add(old, algebra.multiply(change.step, count))
        if change.named is not None:
            return algebra.make_version(change.named, old, *change.values)
        value = algebra.unknown(CHANGED_BY_A_LOOP, old, *change.values)
        algebra.causes[value] = (count,)
        return value

    def _widen(
        self,
        changes: dict[Place, _Change],
        before: PathState,
        after: PathState,
        first_node: int,
        blocks: int,
    ) -> bool:
        """Add to `changes` what a turn has done beyond them. Return whether there was any."""
        memory, is_wider = self._memory, False
        for place in {**changes, **dict.fromkeys(self._find_changes(before, after))}:
            root = place[0]
            if self._is_new(root, first_node, blocks):
                continue
            found = self._find_change(place, before, after)
            wholes = ((root, place[1][:length]) for length in range(len(place[1]) + 1))
            if not (whole := next((each for each in wholes if each in changes), None)):
                changes[place], is_wider = found._replace(step=None), True
                continue
            known = changes[whole]
            if known.step is not None:
                if whole == place and found.step == known.step:
                    continue
                if whole == place and found.step is None and found.named is not None:
                    changes[place], is_wider = found, True
                    continue
            elif known.named is None or found.named is not None or isinstance(root, Node):
                held = memory.pointers.list_places(after, memory.read_place(before, whole))
                if not any(
                    target not in held
                    and not self._is_new(target[0], first_node, blocks)
                    and (target[0] in after.objects or not isinstance(target[0], Node))
                    for target in memory.pointers.list_places(after, found.values[0])
                ):
                    continue
            changes[whole], is_wider = _Change(None, None, known.values + found.values), True
        return is_wider

    def _is_new(self, root: Root, first_node: int, blocks: int) -> bool:
        """Tell whether an object came to be in this turn, so that the next has another."""
        if isinstance(root, Node):
            return any(node.serial > first_node for node in self._algebra.list_versions(root))
        return isinstance(root, Local) and root.frame < -blocks

    def _find_change(
        self, place: Place, before: PathState, after: PathState, *, is_first_turn: bool = False
    ) -> _Change:
        algebra, memory = self._algebra, self._memory
        old, new = memory.read_place(before, place), memory.read_place(after, place)
        if old == new:
            return _Change(0 if op_of(old) not in NOT_NUMBERS else None, old, (new,))
        if old == 0 and op_of(new) in ("call", "version") and is_first_turn:
            return _Change(new, None, (new,))  # it may be `0 + tile`, which the next turn shows
        cases = [case for case in algebra.list_sides(new) if case != old]
        tests = (n for c in algebra.list_choices(new) for n in algebra.conditions.tests_in(c))
        tested = {leaf for n in tests for leaf in algebra.list_leaves(algebra.tests[n].value)}
        # What calls into other files give is an input in any turn, unless the loop picks from it.
        if all(op_of(case) in ("call", "version") and case not in tested for case in cases):
            named = memory.name_place(place)
            return _Change(
                None, old if named is None and op_of(old) in INPUT_OPS else named, (new,)
            )
        if {op_of(old), op_of(new)} & {"unknown", *NOT_NUMBERS}:
            return _Change(None, None, (new,))
        step = algebra.subtract(new, old)
        is_steady = all(leaf.op != "unknown" for leaf in algebra.list_leaves(step))
        is_steady &= op_of(new) != "select" or isinstance(old, int)  # as after `0 + tile`
        return _Change(step if is_steady else None, None, (new,))

    def _find_changes(self, before: PathState, after: PathState) -> Iterator[Place]:
        def compare(
            old: HostValue, new: HostValue, path: tuple[str, ...]
        ) -> Iterator[tuple[str, ...]]:
            if old == new:
                return
            keys = _list_stored_keys(new, old)
            names = [key for key in keys or () if isinstance(key, str)]
            if names != keys:
                yield path
                return
            for key in names:
                parts = (self._memory.get_part(side, key) for side in (old, new))
                yield from compare(next(parts), next(parts), (*path, key))

        for root, new in after.objects.items():
            if not isinstance(root, RuntimeSlot) and before.objects.get(root) != new:
                for path in compare(self._memory.read_root(before, root), new, ()):
                    yield root, path

    def _choose_launches(
        self, unrolled: list[SeenLaunch], general: list[SeenLaunch]
    ) -> list[SeenLaunch]:
        """Keep the first turns' launches too, where those of any turn have unknown sizes."""
        vague = {
            launch.configuration.site
            for launch in general
            if any(
                op_of(leaf) == "unknown"
                for size in launch.configuration.list_sizes()
                for leaf in self._algebra.list_leaves(size)
            )
        }
        known = {launch.configuration.site for launch in general} - vague
        return [launch for launch in unrolled if launch.configuration.site not in known] + general


def _list_stored_keys(new: HostValue, old: HostValue) -> list[object] | None:
    """Return the keys that were stored to on the way from one value to another, if that is all."""
    keys: dict[object, None] = {}
    ends = {old, *args_of(old, "record")[:1]}
    seen, pending = set[HostValue](), [new]
    while pending:
        value = pending.pop()
        if value in ends or value in seen:
            continue
        seen.add(value)
        if record := args_of(value, "record"):
            keys |= dict.fromkeys(record[1])
            pending.append(record[0])
        elif sides := args_of(value, "select"):
            pending += sides[1:]
        else:
            return None
    return list(keys)


def _doubles(before: PathState, after: PathState) -> bool:
    """Tell whether a turn has doubled or halved a variable that holds a plain number."""
    for root, new in after.objects.items():
        old = before.objects.get(root)
        if isinstance(root, Local) and isinstance(old, int) and isinstance(new, int):
            low, high = sorted((abs(old), abs(new)))
            if low and high // low in (2, 4):
                return True
    return False


def _give_rest(algebra: Algebra, exits: list[Edge], rest: PathState | None) -> list[Edge]:
    """Let the paths that are still in a loop leave by its last exit, since every loop ends."""
    if exits and rest:
        state = exits[-1][1]
        state.guard = algebra.conditions.either(state.guard, rest.guard)
    return exits
