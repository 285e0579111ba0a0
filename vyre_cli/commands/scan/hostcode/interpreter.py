"""Running host code on unknown inputs, to see what it launches.

Every path runs at once: a branch splits the state, and the states merge where the paths meet.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial

from vyre_cli.commands.scan.hostcode.algebra import TOO_MANY_BRANCHES, Algebra
from vyre_cli.commands.scan.hostcode.arithmetic import COMPARISONS, Arithmetic
from vyre_cli.commands.scan.hostcode.branches import (
    Branches,
    find_switch_branch,
    list_if_branches,
    list_open_branches,
    list_switch_branches,
)
from vyre_cli.commands.scan.hostcode.budget import StepBudget
from vyre_cli.commands.scan.hostcode.calls import RESULT, CallRunner
from vyre_cli.commands.scan.hostcode.conditions import ALWAYS, Condition
from vyre_cli.commands.scan.hostcode.cuda_calls import CudaRuntime
from vyre_cli.commands.scan.hostcode.dump import HostFunction, source_name
from vyre_cli.commands.scan.hostcode.effects import Access
from vyre_cli.commands.scan.hostcode.frame import Frame
from vyre_cli.commands.scan.hostcode.loops import Edge, LoopRunner, Turn
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.outside_calls import HostCall
from vyre_cli.commands.scan.hostcode.program import Program
from vyre_cli.commands.scan.hostcode.state import Local, PathState
from vyre_cli.commands.scan.hostcode.statements import Statement
from vyre_cli.commands.scan.hostcode.values import HostValue, symbol_at

_LARGEST_GUARD = 500  # nodes
_FEW_CASES = 6

_Case = Callable[[], PathState]  # gives the state in which a switch enters one of its blocks


class Interpreter:
    """Runs one function of a program. `runtime.launches` then holds what it launched.

    With `doubts`, any call of CUDA's may fail, and any other may give a new result each time.
    """

    def __init__(
        self,
        program: Program,
        deadline: float,
        too_long: set[HostFunction],
        *,
        doubts: bool = False,
    ) -> None:
        self.algebra = algebra = Algebra()
        self._memory = Memory(algebra, program)
        self.runtime = CudaRuntime(algebra, self._memory)
        self.assertions, self.statics = self._memory.assertions, self._memory.statics
        self._budget, self._arithmetic = (
            StepBudget(algebra, deadline),
            Arithmetic(algebra),
        )
        self._calls = CallRunner(
            algebra,
            self._memory,
            self.runtime,
            program,
            self._budget,
            run_body=lambda frame, state: self._run_blocks(frame, frame.flow.order, state),
            too_long=too_long,
            doubts=doubts,
        )
        self.called_by_pointer = self._calls.called_by_pointer
        self.skipped_launchers = self._calls.skipped_launchers
        self._loops = LoopRunner(algebra, self._memory, self.runtime, self._budget)
        self._passed_headers: dict[tuple[int, int], bool] = {}  # did a loop's test surely pass?

    @property
    def steps(self) -> int:
        return self._budget.steps

    def run(self, function: HostFunction) -> None:
        names = (source_name(name) or "unnamed" for name in function.parameters)
        inputs = [self.algebra.make("input", name, False) for name in names]
        self._calls.inline(PathState(ALWAYS, {}), function, inputs, None)

    def evaluate(
        self, function: HostFunction, arguments: Sequence[HostValue], most_steps: int
    ) -> HostValue | None:
        """Return the result of a function that launches nothing, unless it refuses some input."""
        state, self._budget.last_helper_step = PathState(ALWAYS, {}), most_steps
        result, algebra = self._calls.inline(state, function, arguments, None), self.algebra
        needs = map(self.runtime.statuses.assume_success, (state.guard, *state.asserted))
        tested = (
            leaf for each in needs for leaf in algebra.trace_leaves(algebra.from_condition(each))
        )
        return result if state.guard and {*arguments}.isdisjoint(tested) else None

    def _run_blocks(
        self, frame: Frame, numbers: list[int], start: PathState, header: int | None = None
    ) -> dict[int, list[PathState]]:
        """Run some blocks in order, and return the states that leave them, by where they go."""
        arrivals = {number: [start] for number in numbers[:1]}
        waiting: dict[int, list[_Case]] = {}

        def enter_cases(target: int) -> None:
            if states := [state for enter in waiting.pop(target, ()) if (state := enter()).guard]:
                arrivals.setdefault(target, []).extend(states)

        for number in numbers:
            enter_cases(number)
            if not (states := arrivals.pop(number, None)):
                continue
            state = self._memory.merge(states)
            if number != header and (loop := frame.flow.loops.get(number)):
                edges = self._loops.run(loop, state, partial(self._run_turn, frame, loop.blocks))
            else:
                edges = self._run_block(frame, number, state, waiting)
            for target, after in edges:
                arrivals.setdefault(target, []).append(after)
        for target in list(waiting):
            enter_cases(target)
        return arrivals

    def _run_turn(
        self, frame: Frame, numbers: list[int], state: PathState, *, may_leave: bool = False
    ) -> Turn:
        blocks, usual = frame.function.blocks, frame.open_blocks
        if may_leave:
            outside = frame.flow.live - set(numbers)
            frame.open_blocks = usual | {
                n for n in numbers if outside & blocks[n].successors.keys()
            }
        arrivals = self._run_blocks(frame, numbers, state, header=numbers[0])
        frame.open_blocks = usual
        again = arrivals.pop(numbers[0], None)
        exits = [(target, each) for target, states in arrivals.items() for each in states]
        way_out = set(blocks[numbers[0]].successors) - set(numbers)
        is_counted = bool(way_out) and self._passed_headers.get((frame.serial, numbers[0]), False)
        return Turn(exits, self._memory.merge(again) if again else None, is_counted)

    def _run_block(
        self, frame: Frame, number: int, state: PathState, waiting: dict[int, list[_Case]]
    ) -> list[Edge]:
        """Return the edges that leave a block. Those of a long switch go into `waiting`."""
        block = frame.function.blocks[number]
        self._budget.spend(len(block.statements) + 1)
        thrown: list[Edge] = []
        for statement in block.statements:
            if number in frame.flow.handlers and statement is block.statements[-1]:
                thrown = self._throw(frame, number, state)
            if state.guard:
                self._run_statement(frame, statement, state)
            if not state.guard:
                return thrown
        targets = [each for each in block.successors if each in frame.flow.live]
        is_long = len(targets) > _FEW_CASES and block.statements[-1].op == "switch"
        if not is_long or number in frame.open_blocks or number in frame.flow.loops:
            return thrown + self._leave_block(frame, number, state)
        index = frame.read(state, block.statements[-1].operands[0])
        for target in targets:
            enter = partial(self._enter_case, frame, number, state, index, target)
            waiting.setdefault(target, []).append(enter)
        return thrown

    def _enter_case(
        self, frame: Frame, number: int, state: PathState, index: HostValue, target: int
    ) -> PathState:
        """Test a case only when its turn comes, as a chain of `else if` does.

        A decision diagram with all the cases' tests below those of their bodies doubles with each.
        """
        switch = frame.function.blocks[number].statements[-1]
        when = find_switch_branch(self.algebra, frame.function, switch, index, target)
        when = self.assertions.decide(state.asserted, when)
        after = state.fork(self.algebra.assume(state.guard, when))
        frame.run_phis(after, number, target)
        return after

    def _throw(self, frame: Frame, number: int, state: PathState) -> list[Edge]:
        """Split off the paths on which a block's last call throws an exception that is caught."""
        block, conditions = frame.function.blocks[number], self.algebra.conditions
        callee, *operands = block.statements[-1].operands or (None,)
        if not callee or self._calls.is_launch(frame, frame.read_callee(state, callee)):
            return []
        throws, reason = ALWAYS, "a value that depends on whether an exception is thrown"
        if block.successors:
            throws = self.algebra.is_true(self.runtime.statuses.make_failure(reason))
        caught = state.fork(conditions.both(state.guard, throws))
        state.guard = conditions.both(state.guard, conditions.negate(throws))
        call = HostCall(
            [frame.read(state, each) for each in operands],
            [*map(frame.type_of, operands)],
            None,
            True,
        )
        self._calls.skip(caught, symbol_at(frame.read_callee(state, callee)), call, reason)
        frame.run_phis(caught, number, frame.flow.handlers[number])
        return [(frame.flow.handlers[number], caught)]

    def _leave_block(self, frame: Frame, number: int, state: PathState) -> list[Edge]:
        branches = self._list_affordable_branches(frame, number, state)
        taken = {target: when for target, when in branches.items() if target in frame.flow.live}
        aborts, edges = len(taken) < len(branches), []
        for target, when in taken.items():
            if when > ALWAYS:
                if aborts and len(taken) == 1:
                    when = self.runtime.statuses.pass_check(state.guard, when)
                when = self.assertions.decide(state.asserted, when)
            if not (guard := self.algebra.assume(state.guard, when)):
                continue
            if aborts and len(taken) == 1 and guard != state.guard:
                state.asserted, guard = state.asserted | {*self._split(when)}, state.guard
            edges.append((target, guard))
        if number in frame.flow.loops:
            self._passed_headers[frame.serial, number] = len(edges) == 1
        if aborts and not edges:
            self.runtime.statuses.note_abort(state.guard)
        states = [state.fork(guard) for _, guard in edges[:-1]] + [state]
        for (target, guard), after in zip(edges, states, strict=False):
            after.guard = guard
            frame.run_phis(after, number, target)
        return [(target, after) for (target, _), after in zip(edges, states, strict=False)]

    def _split(self, condition: Condition) -> list[Condition]:
        conditions = self.algebra.conditions
        return [condition] if conditions.as_literal(condition) else conditions.split(condition)

    def _list_affordable_branches(self, frame: Frame, number: int, state: PathState) -> Branches:
        """Return a block's branches, or unknown ones where theirs would make a guard too large."""
        algebra, conditions = self.algebra, self.algebra.conditions
        before = conditions.count_choices()
        branches = self._list_branches(frame, number, state)
        guards = [conditions.both(state.guard, when) for when in branches.values()]
        if conditions.count_choices() - before < _LARGEST_GUARD or all(
            len(conditions.nodes_in(guard)) < _LARGEST_GUARD for guard in guards
        ):
            return branches
        causes = tuple(map(algebra.from_condition, branches.values()))
        block = frame.function.blocks[number]
        return dict(list_open_branches(algebra, block, TOO_MANY_BRANCHES, causes))

    def _list_branches(self, frame: Frame, number: int, state: PathState) -> Branches:
        block = frame.function.blocks[number]
        last = block.statements[-1] if block.statements else Statement("label")
        if last.op == "if" and number not in frame.open_blocks:
            when = self._compare(frame, last.detail, last, state)
            return list_if_branches(self.algebra, block, when)
        if last.op == "switch" and number not in frame.open_blocks:
            index = frame.read(state, last.operands[0])
            return list_switch_branches(self.algebra, frame.function, last, index)
        reason = "a value that depends on where the code jumps"
        return dict(list_open_branches(self.algebra, block, reason))

    def _compare(self, frame: Frame, op: str, statement: Statement, state: PathState) -> Condition:
        a, b = statement.operands
        ctype = frame.type_of(b if a.kind in ("number", "real") else a)
        return self._arithmetic.compare(
            op, frame.read(state, a, ctype), frame.read(state, b, ctype), ctype
        )

    def _run_statement(self, frame: Frame, statement: Statement, state: PathState) -> None:
        op, result, operands = statement[:3]
        if op == "call":
            value = self._calls.run(frame, statement, state)
        elif op == "return" and operands:
            state.objects[Local(frame.serial, RESULT)] = frame.read(state, operands[0])
        elif op == "unknown":
            what = "inline assembly" if statement.detail else "a statement"
            reason = f"{what} on line {statement.line}" if statement.line else what
            if statement.line and not statement.path.endswith(".cu"):
                reason += f" of {os.path.basename(statement.path)}"
            named = frame.list_named(state, operands)
            self._calls.effects.forget(state, map(Access, named), reason)
            frame.set_unknown(state, operands, self.algebra.unknown(reason, *named))
        if not result or op == "phi":
            return
        if op == "clobber":
            frame.clobber(state, result)
            return
        ctype = frame.type_of(result)
        if op == "copy":
            value = frame.read(state, operands[0], ctype)
        elif op == "cast":
            source = frame.type_of(operands[0])
            value = self._arithmetic.cast(frame.read(state, operands[0]), source, ctype)
        elif op in COMPARISONS or op in ("ord", "unord"):
            value = self.algebra.from_condition(self._compare(frame, op, statement, state))
        elif op != "call":
            values = [frame.read(state, operand) for operand in operands]
            value = self._arithmetic.compute(op, values, ctype) if values else 0
        frame.write(state, result, value, operands[0] if op == "copy" else None)
