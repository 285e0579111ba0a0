"""Running a call: by inlining its function, by a model, or by forgetting what it may write."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.arithmetic import Arithmetic
from vyre_cli.commands.scan.hostcode.budget import LongHelperError, StepBudget
from vyre_cli.commands.scan.hostcode.cuda_calls import INITIALIZING, SKIPPED, CudaRuntime
from vyre_cli.commands.scan.hostcode.dump import EXIT, HostFunction
from vyre_cli.commands.scan.hostcode.effects import Effects
from vyre_cli.commands.scan.hostcode.frame import Frame
from vyre_cli.commands.scan.hostcode.launch_calls import Site
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.object_calls import ObjectCalls
from vyre_cli.commands.scan.hostcode.operands import is_text
from vyre_cli.commands.scan.hostcode.outside_calls import (
    HostCall,
    OutsideCalls,
    list_accesses,
    returns_cuda_status,
)
from vyre_cli.commands.scan.hostcode.program import Program, is_library, is_runtime_header
from vyre_cli.commands.scan.hostcode.signatures import is_constructor, is_destructor, name_function
from vyre_cli.commands.scan.hostcode.state import Local, PathState
from vyre_cli.commands.scan.hostcode.statements import Statement
from vyre_cli.commands.scan.hostcode.values import INPUT_OPS, HostValue, op_of, symbol_at
from vyre_cli.model.input_limits import (
    SCAN_HELPER_STEPS,
    SCAN_REPEATED_STEPS,
)
from vyre_cli.model.shape import AXES

_FEW_CALLS, _SHORT_CALL_STEPS = 32, 200  # a function with fewer or shorter calls is always inlined
_LONG_CALL_STEPS = 2000
RESULT = "<result>"
_DIM3_CONSTRUCTORS = ("_ZN4dim3C1Ejjj", "_ZN4dim3C2Ejjj")  # called too often to be worth inlining


class CallRunner:
    """`run_body` runs a function's blocks, and returns the states that leave them.

    `too_long` holds the functions that were found not worth following: those that launch nothing,
    and those whose launches were read for all arguments already.
    """

    def __init__(
        self,
        algebra: Algebra,
        memory: Memory,
        runtime: CudaRuntime,
        program: Program,
        budget: StepBudget,
        *,
        run_body: Callable[[Frame, PathState], dict[int, list[PathState]]],
        too_long: set[HostFunction],
        doubts: bool,
    ) -> None:
        self._algebra, self._memory, self._runtime = algebra, memory, runtime
        self._program, self._budget, self._run_body = program, budget, run_body
        self._too_long, self._doubts = too_long, doubts
        self.effects = Effects(algebra, memory, program, self._is_running)
        self.called_by_pointer: set[HostFunction] = set()
        self.skipped_launchers: set[HostFunction] = set()
        self._outside = OutsideCalls(algebra, memory, self.effects, doubts=doubts)
        self._objects = ObjectCalls(algebra, memory, self.effects, self._outside, doubts=doubts)
        self._arithmetic = Arithmetic(algebra)
        self._frames: list[Frame] = []
        self._serials = count()
        self._counts, self._steps_in = Counter[HostFunction](), Counter[HostFunction]()
        self._long_steps = Counter[HostFunction]()
        self._too_frequent: set[HostFunction] = set()

    def inline(
        self,
        state: PathState,
        function: HostFunction,
        arguments: Sequence[HostValue],
        slot: HostValue | None,
    ) -> HostValue:
        """Run a function, and leave in `state` what holds when it returns."""
        self._budget.check_depth(len(self._frames))
        caller = self._frames[-1].function if self._frames else None
        if caller in self.called_by_pointer and caller and is_library(caller):
            self.called_by_pointer.add(function)  # as a lambda is by std::function's wrappers
        frame = Frame(
            function, next(self._serials), self._algebra, self._memory, self._program, slot
        )
        frame.bind(state, arguments)
        self._frames.append(frame)
        first_step = self._budget.steps
        try:
            arrivals = self._run_body(frame, state.fork())
        finally:
            self._frames.pop()
            self._counts[function] += 1
            self._steps_in[function] += self._budget.steps - first_step
        if not (returned := arrivals.pop(EXIT, None)):
            self._runtime.statuses.note_abort(state.guard)
            state.guard = 0
            return 0
        end = self._memory.merge(returned)
        if arrivals:
            end.objects[SKIPPED] = self._algebra.unknown("a jump into a loop")
            end.guard = state.guard
        result = end.objects.pop(Local(frame.serial, RESULT), 0)
        if result == frame.slot:
            result = self._memory.load(end, result)
        frame.release(end)
        state.become(end)
        return result

    def run(self, frame: Frame, statement: Statement, state: PathState) -> HostValue:
        """Run a call statement, and return its result."""
        callee, *operands = statement.operands
        arguments = [frame.read(state, operand) for operand in operands]
        targets = frame.read_callee(state, callee)
        frame.position = statement.path, statement.line
        if frame.configuration and not statement.result and self.is_launch(frame, targets):
            self._runtime.launch(state, targets, frame.configuration)
            self.effects.forget_launch_writes(state, arguments)
            frame.configuration = None
            return 0
        call = HostCall(arguments, [*map(frame.type_of, operands)], None, False)
        if statement.detail:
            call = call._replace(virtual=self._program.dump.name_virtual(*statement.detail))
        if place := statement.result:
            slot = None if place.kind == "ssa" else frame.locate(state, place)
            call = call._replace(slot=slot, has_result=True, result_type=frame.type_of(place).name)
        if op_of(targets) != "select":
            if callee.kind == "ssa":
                self._note_pointer_call(targets)
            return self._call_one(state, targets, call)
        returned, result = [], Local(frame.serial, "<call>")
        for target, when in self._algebra.list_cases(targets).items():
            if target != 0 and (guard := self._algebra.assume(state.guard, when)):
                self._note_pointer_call(target)
                after = state.fork(guard)
                value = self._call_one(after, target, call)
                after.objects[result] = value
                returned += [after] if after.guard else []
        end = self._memory.merge(returned) if returned else PathState(0, {})
        state.become(end)
        return state.objects.pop(result, 0)

    def _note_pointer_call(self, target: HostValue) -> None:
        if function := self._program.dump.find(symbol_at(target)):
            self.called_by_pointer.add(function)

    def is_launch(self, frame: Frame, targets: HostValue) -> bool:
        """Tell whether a call after `<<<>>>` is the launch, and not one for its arguments."""
        symbol, dump = symbol_at(targets), self._program.dump
        if not frame.configuration:
            return False
        if not symbol or symbol in dump.kernels:
            return True
        return not (
            dump.find(symbol)
            or is_constructor(symbol)
            or is_destructor(symbol)
            or symbol.startswith("__")
        )

    def _is_running(self, function: HostFunction) -> bool:
        return any(frame.function is function for frame in self._frames)

    def _find_site(self) -> Site:
        positions = (frame.position for frame in reversed(self._frames))
        return next((each for each in positions if not is_runtime_header(each[0])), ("", 0))

    def _call_one(self, state: PathState, target: HostValue, call: HostCall) -> HostValue:
        arguments = call.arguments
        if not (symbol := symbol_at(target)):
            if call.virtual and call.has_result and op_of(target) in INPUT_OPS:
                return self._objects.call_virtual(state, call)
            what = (
                f"the virtual function {call.virtual}"
                if call.virtual
                else "a call through a pointer"
            )
            return self.skip(state, "", call, what)
        program = self._program
        function = program.dump.find(symbol)
        if symbol == "__cudaPushCallConfiguration" and len(arguments) == 4:
            self._frames[-1].configuration = self._runtime.calls.configure(
                self._find_site(), *arguments[:3]
            )
            return 0
        if symbol in _DIM3_CONSTRUCTORS and len(arguments) == 4:
            for axis, size in zip(AXES, arguments[1:], strict=True):
                self._memory.store(state, self._memory.step_into(arguments[0], axis), size)
            return 0
        if not function and (result := self._call_c_library(state, symbol, call)) is not None:
            return result
        if not function or "cudaOccupancy" in symbol:
            result = self._call_known(state, symbol, call)
            if result is not None:
                return result
        if function and self._is_too_frequent(state, function):
            return self.skip(
                state, symbol, call, f"{name_function(symbol)}, which is called too often"
            )
        if function in program.launchers and function:
            return self._inline_launcher(state, function, call)
        if is_destructor(symbol) and not (function and program.is_own(function)):
            return 0
        if not (function and program.is_followed(function)) or self._outside.is_opaque(
            state, function, arguments
        ):
            for kernel in (
                a for a in arguments if not function and symbol_at(a) in program.dump.kernels
            ):
                reason = f"an opt-in that {name_function(symbol)} may make"
                self._runtime.forget_opt_in(state, kernel, reason)
            return self._outside.call(state, symbol, function, call)
        asserted, text_reads = state.asserted, self._outside.text_reads
        result = self._inline_helper(state, function, call)
        if is_library(function):  # whose own assertions say nothing of a launch
            state.asserted = asserted
        elif self._outside.text_reads > text_reads and any(map(is_text, call.types)):
            return self._outside.name_parsed(state, symbol, call, result)
        elif self._objects.is_measure(state, call, result):
            reads = program.find_named_globals(function)
            return self._objects.name_measure(state, function, call, reads)
        return result

    def _call_c_library(self, state: PathState, symbol: str, call: HostCall) -> HostValue | None:
        """Run a function that reaches into its caller, or calls back. Return None for any other."""
        algebra, memory = self._algebra, self._memory
        match symbol, call.arguments:
            case "__builtin_va_start", [listed, _]:
                rest = algebra.unknown("a variadic argument", *self._frames[-1].variadic)
                memory.store(state, listed, rest)
            case "_setjmp" | "__sigsetjmp", _:
                for root in [root for root in state.objects if isinstance(root, Local | str)]:
                    memory.overwrite(state, (root, ()), "a value after a longjmp")
                return self._runtime.statuses.make_failure("the result of setjmp")
            case str(name), [flag, target] if name.endswith("pthread_once"):
                if not self._program.dump.find(symbol_at(target)):  # std::call_once's proxy
                    target = memory.read_root(state, "_ZSt11__once_call")
                self._note_pointer_call(target)
                state.objects[INITIALIZING] = flag
                self._call_one(state, target, HostCall([], [], None, False))
                state.objects[INITIALIZING] = 0
            case _:
                return None
        return 0

    def _call_known(self, state: PathState, symbol: str, call: HostCall) -> HostValue | None:
        """Run a function of CUDA's or of math.h. Return None for any other."""
        name, launches = name_function(symbol), len(self._runtime.launches)
        if self._doubts and name == "cudaGetDevice":
            return self._outside.call(state, symbol, None, call)
        result = self._runtime.call(state, name, call.arguments, self._find_site())
        if len(self._runtime.launches) > launches:
            self.effects.forget_device_writes(state, call.arguments)
        if result is None and returns_cuda_status(symbol, call):
            self._outside.call(state, symbol, None, call)
            result = 0
        if result is None:
            return self._arithmetic.call_math(name, call.arguments)
        if self._doubts and result == 0 and name.startswith("cuda"):
            return self._runtime.statuses.make_failure(f"the status of {name}")
        return result

    def skip(self, state: PathState, symbol: str, call: HostCall, reason: str) -> HostValue:
        """Forget all that a call may write, and return its unknown result."""
        self.effects.forget(state, list_accesses(symbol, call), reason)
        if function := self._program.dump.find(symbol):
            named = self._program.find_named_globals(function)
            self.effects.forget_globals(state, named.__contains__, reason)
        else:
            self.effects.forget_shared(state, {}, reason)
        return self._algebra.unknown(reason, *call.arguments)

    def _is_too_frequent(self, state: PathState, function: HostFunction) -> bool:
        """Tell whether calls fan out too widely to follow each. A last call stands for the rest."""
        calls, steps = self._counts[function], self._steps_in[function]
        # Once calls are known to fan out, each further level gets less time.
        most = SCAN_REPEATED_STEPS.most // (50 if self._too_frequent else 1)
        if function in self._too_frequent:
            return True
        if calls < _FEW_CALLS or steps <= max(most, calls * _SHORT_CALL_STEPS):
            return False
        self._too_frequent.add(function)
        if function in self._program.launchers:
            self._run_any_call(state, function, "which is called too often")
        return True

    def _run_any_call(self, state: PathState, function: HostFunction, why: str) -> None:
        """Run a function only to see what it may launch, with all that it is given unknown."""
        reason = f"an argument of {name_function(function.symbol)}, {why}"
        start = PathState(self._algebra.is_true(self._algebra.unknown(reason)), state.copy_slots())
        arguments = [self._algebra.unknown(reason) for _ in function.parameters]
        self._inline_in_full(start, function, arguments, None)

    def _inline_launcher(
        self, state: PathState, function: HostFunction, call: HostCall
    ) -> HostValue:
        name = name_function(function.symbol)
        if function in self._too_long:
            self.skipped_launchers.add(function)
            return self.skip(state, function.symbol, call, f"{name}, which runs too long")
        if not (depth := sum(frame.function is function for frame in self._frames)):
            return self._inline_in_full(state, function, call.arguments, call.slot)
        if depth == 1:
            self._run_any_call(state, function, "which is recursive")
        return self.skip(state, function.symbol, call, f"{name}, which is recursive")

    def _inline_in_full(
        self,
        state: PathState,
        function: HostFunction,
        arguments: Sequence[HostValue],
        slot: HostValue | None,
    ) -> HostValue:
        last_helper_step, self._budget.last_helper_step = self._budget.last_helper_step, None
        try:
            return self.inline(state, function, arguments, slot)
        finally:
            self._budget.last_helper_step = (
                last_helper_step and self._budget.steps + SCAN_HELPER_STEPS.most
            )

    def _inline_helper(self, state: PathState, function: HostFunction, call: HostCall) -> HostValue:
        """Inline a function that launches nothing, unless it takes too long."""
        symbol, arguments, slot = function.symbol, call.arguments, call.slot
        if self._is_running(function) and not all(
            isinstance(argument, int) for argument in arguments
        ):
            return self.skip(state, symbol, call, f"{name_function(symbol)}, which is recursive")
        if self._budget.last_helper_step:
            return self.inline(state, function, arguments, slot)
        if function not in self._too_long:
            # The long calls of one function share its limit.
            first_step, spent = self._budget.steps, self._long_steps[function]
            self._budget.last_helper_step = first_step + SCAN_HELPER_STEPS.most - spent
            try:
                return self.inline(state, function, arguments, slot)
            except LongHelperError:
                self._too_long.add(function)
            finally:
                self._budget.last_helper_step = None
                if (steps := self._budget.steps - first_step) > _LONG_CALL_STEPS:
                    self._long_steps[function] += steps
        return self.skip(state, symbol, call, f"{name_function(symbol)}, which runs too long")
