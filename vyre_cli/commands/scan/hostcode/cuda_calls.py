"""What the CUDA runtime's functions do, as far as launches depend on it."""

from collections.abc import Sequence
from typing import NamedTuple

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.assertions import Asserted
from vyre_cli.commands.scan.hostcode.conditions import Condition
from vyre_cli.commands.scan.hostcode.current_gpu import CurrentGpu
from vyre_cli.commands.scan.hostcode.gpu_facts import (
    ATTRIBUTES,
    DEVICE_PROPERTIES,
    KERNEL_ATTRIBUTES,
)
from vyre_cli.commands.scan.hostcode.launch_calls import CallConfiguration, LaunchCalls, Site
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.state import Key, PathState, RuntimeSlot
from vyre_cli.commands.scan.hostcode.statuses import Statuses
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of, op_of, symbol_at
from vyre_cli.model.cuda import INVALID_VALUE, MAX_THREADS_PER_BLOCK, SHARED_BYTES_WITHOUT_OPT_IN

SKIPPED = RuntimeSlot("skipped")  # an unknown value, once some paths could not be followed
INITIALIZING = RuntimeSlot("initializing")  # in code that runs once, the address of its flag

_LAST_ERROR = RuntimeSlot("last error")
_STATUS = "the status of a launch"
_MAX_DYNAMIC_SHARED, _NON_PORTABLE_CLUSTER = 8, 14  # values of cudaFuncAttribute
_REQUIRED_CLUSTER = (11, 12, 13)
_SUGGESTS = ("cudaOccupancyMaxPotentialBlockSize", "cudaOccupancyMaxPotentialBlockSizeWithFlags")


class SeenLaunch(NamedTuple):
    """One launch that the interpreter came to."""

    configuration: CallConfiguration
    kernel: HostValue  # its address
    guard: Condition
    asserted: Asserted
    opt_in: HostValue  # 0, or a "setting" node, or a select between those
    non_portable_cluster: HostValue
    turns: tuple[Node, ...]  # of the loops that it is in
    skipped: HostValue


class CudaRuntime:
    """Records launches and opt-ins. Every call succeeds, except those two kinds."""

    def __init__(self, algebra: Algebra, memory: Memory) -> None:
        self._algebra, self._memory = algebra, memory
        self.calls = LaunchCalls(algebra, memory)
        self.launches: list[SeenLaunch] = []
        self.statuses = Statuses(algebra)
        # For each kernel, the guard and the size of each opt-in.
        self.opt_ins: dict[HostValue, list[tuple[Condition, HostValue]]] = {}
        self.gpus_of: dict[HostValue, set[HostValue]] = {}  # where each opt-in's setting was made
        self.non_portable_clusters: list[HostValue] = []  # the kernels that may have them
        self.turns: list[Node] = []
        self._gpu = CurrentGpu(algebra, f"attribute {_MAX_DYNAMIC_SHARED}")
        self._unread_status: Node | None = None
        self._initialized: set[tuple[str, HostValue | None]] = set()  # statics, with their values

    def launch(self, state: PathState, kernels: HostValue, given: CallConfiguration) -> HostValue:
        """Record a launch, and return its status."""
        algebra = self._algebra
        for kernel, when in algebra.list_cases(kernels).items():
            if kernel == 0 or not (guard := algebra.assume(state.guard, when)):
                continue
            configuration = given
            required = tuple(self._get(state, kernel, axis) for axis in _REQUIRED_CLUSTER)
            if configuration.cluster == (0, 0, 0) and all(size != 0 for size in required):
                sizes = (algebra.map_sides(size, self._unwrap_setting) for size in required)
                configuration = configuration._replace(cluster=tuple(sizes))
            if not symbol_at(kernel) and not fits_without_opt_in(configuration.dynamic_shared):
                self.forget_opt_in(state, kernel, "the opt-in of a kernel that is given by pointer")
            launch = SeenLaunch(
                configuration=configuration,
                kernel=kernel,
                guard=guard,
                asserted=state.asserted,
                opt_in=self._get(state, kernel, _MAX_DYNAMIC_SHARED),
                non_portable_cluster=self._get(state, kernel, _NON_PORTABLE_CLUSTER),
                turns=tuple(self.turns),
                skipped=self._memory.read_root(state, SKIPPED),
            )
            self.launches.append(launch)
        # The launches up to the next look at the last error share one, to keep conditions small.
        status = self._unread_status = self._unread_status or self.statuses.make_failure(_STATUS)
        state.objects[_LAST_ERROR] = algebra.map_sides(  # an earlier error stays until it is read
            self._memory.read_root(state, _LAST_ERROR),
            lambda earlier: earlier if earlier == INVALID_VALUE else status,
        )
        return self.statuses.make_failure(_STATUS)

    def forget_opt_in(self, state: PathState, kernel: HostValue, reason: str) -> None:
        """Allow for an opt-in by a function that is given a kernel, and is not followed."""
        if self._get(state, kernel, _MAX_DYNAMIC_SHARED) == 0:
            setting = self._algebra.make("setting", self._algebra.unknown(reason), 0)
            state.objects[RuntimeSlot(f"attribute {_MAX_DYNAMIC_SHARED}", kernel)] = setting

    def call(
        self, state: PathState, name: str, arguments: Sequence[HostValue], site: Site
    ) -> HostValue | None:
        """Run a function of the runtime, and return its status. Return None for any other."""
        algebra, memory = self._algebra, self._memory
        name = name.removesuffix("_ptsz").removesuffix("_v2")
        if name.startswith("cu") and (launch := self.calls.read(state, name, arguments, site)):
            return self.launch(state, *launch)
        match name, arguments:
            case (
                ("cudaFuncSetAttribute" | "cuFuncSetAttribute", [kernel, int(attribute), value])
                | ("cudaKernelSetAttributeForDevice", [kernel, int(attribute), value, _])
                | ("cuKernelSetAttribute", [int(attribute), value, kernel, _])
            ):
                return self._set_attribute(state, kernel, attribute, value)
            case "cudaGetLastError", []:
                self._unread_status = None
                return state.objects.pop(_LAST_ERROR, 0)
            case "cudaPeekAtLastError", []:
                self._unread_status = None
                return memory.read_root(state, _LAST_ERROR)
            case "cudaDeviceReset", []:  # the kernels are loaded anew, without their attributes
                for slot in state.copy_slots():
                    if isinstance(slot, RuntimeSlot) and slot.kernel and slot.gpu is None:
                        del state.objects[slot]
                self._gpu.note_change(state, 0, None)
                return 0
            case "cudaSetDevice", [gpu]:
                self._gpu.switch(state, gpu)
                return 0
            case "cudaEventQuery" | "cudaStreamQuery", [_]:
                return algebra.unknown(f"the result of {name}")
            # The C++ runtime: a static variable's initializer runs unless its result is there.
            case "__atomic_load_1", [guard, _] if symbol_at(guard).startswith("_ZGV"):
                return int(_read_static(state, guard) in self._initialized)
            case "__cxa_guard_acquire", [guard]:
                state.objects[INITIALIZING] = guard
                return 1
            case "__cxa_guard_release", [guard]:
                state.objects[INITIALIZING] = 0
                memory.finish_static(state, _read_static(state, guard)[0])
                if (static := _read_static(state, guard))[1] is not None:
                    self._initialized.add(static)
                return 0
            case "cudaGetDevice", [pointer]:
                result = self._gpu.read(state)
            case "cudaGetFuncBySymbol" | "cudaGetKernel", [pointer, kernel]:
                result = kernel
            case "cudaHostGetDevicePointer", [pointer, on_the_host, _]:
                memory.store_scalar(state, pointer, on_the_host)
                return 0
            case "cudaGetDeviceProperties", [pointer, _]:
                result = algebra.make("input", DEVICE_PROPERTIES, False)
            case "cudaFuncGetAttributes", [pointer, _]:
                result = algebra.make("input", KERNEL_ATTRIBUTES, False)
            case "cudaDeviceGetAttribute", [pointer, int(attribute), _] if attribute in ATTRIBUTES:
                result = algebra.make("input", DEVICE_PROPERTIES, False)
                path: tuple[Key, ...] = ATTRIBUTES[attribute]
                for key in path:
                    result = memory.get_part(result, key)
            case str(query), [pointer, kernel, threads, shared, *_] if query.startswith(
                "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            ):
                result = algebra.make("occupancy", kernel, threads, shared)
            case str(query), [pointer, block, kernel, shared, most, *_] if query in _SUGGESTS:
                threads = self._suggest_block(state, block, most)
                resident = algebra.make("occupancy", kernel, threads, shared)
                result = algebra.multiply(algebra.make("fact", "sm_count"), resident)
            case str(query), [pointer, *others] if query.startswith("cudaOccupancy"):
                result = algebra.unknown(f"the result of {name}")
                if "PotentialBlockSize" in query and others:
                    memory.store_scalar(state, others[0], algebra.unknown(f"the result of {name}"))
            case _:
                return None
        store = memory.store if op_of(result) == "input" else memory.store_scalar
        store(state, pointer, result)
        return 0

    def _suggest_block(self, state: PathState, pointer: HostValue, most: HostValue) -> HostValue:
        """Store the block size that CUDA suggests: an input, at which the kernel can launch."""
        algebra, negate = self._algebra, self._algebra.conditions.negate
        threads = algebra.make_version(algebra.make("input", "suggested_block_size", False, None))
        limits: list[HostValue] = [MAX_THREADS_PER_BLOCK, algebra.make("fact", "max_threads")]
        state.asserted |= {negate(algebra.compare("<", limit, threads)) for limit in limits}
        state.asserted |= {algebra.compare("<", 0, threads)}
        if isinstance(most, int) and most > 0:
            state.asserted |= {algebra.compare("<", threads, most + 1)}
        self._memory.store_scalar(state, pointer, threads)
        return threads

    def _get(self, state: PathState, kernel: HostValue, attribute: int) -> HostValue:
        return self._memory.read_root(state, RuntimeSlot(f"attribute {attribute}", kernel))

    def _unwrap_setting(self, setting: HostValue) -> HostValue:
        return next(iter(args_of(setting, "setting")), setting)

    def _set_attribute(
        self, state: PathState, kernels: HostValue, attribute: int, value: HostValue
    ) -> HostValue:
        algebra = self._algebra
        setting = algebra.make("setting", value, state.objects.get(INITIALIZING, 0))
        for kernel, when in algebra.list_cases(kernels).items():
            slot = RuntimeSlot(f"attribute {attribute}", kernel)
            state.objects[slot] = algebra.select(when, setting, self._get(state, kernel, attribute))
            if attribute == _MAX_DYNAMIC_SHARED:
                self._gpu.note_change(state, setting, kernel)
                self.gpus_of.setdefault(setting, set()).add(self._gpu.read(state))
                guard = self._memory.assertions.narrow(state.guard, state.asserted)[0]
                guard = algebra.conditions.both(guard, when)
                self.opt_ins.setdefault(kernel, []).append((guard, value))
            elif attribute == _NON_PORTABLE_CLUSTER and value != 0:
                self.non_portable_clusters.append(kernel)
        if attribute != _MAX_DYNAMIC_SHARED:
            return 0
        is_granted = algebra.test_opt_in(value)
        earlier = self._memory.read_root(state, _LAST_ERROR)
        earlier = algebra.map_sides(earlier, lambda e: 0 if self.statuses.is_failure(e) else e)
        state.objects[_LAST_ERROR] = algebra.select(is_granted, earlier, INVALID_VALUE)
        return algebra.select(is_granted, 0, INVALID_VALUE)


def _read_static(state: PathState, guard: HostValue) -> tuple[str, HostValue | None]:
    """Return the static variable that a guard belongs to, and what was stored in it."""
    symbol = symbol_at(guard).replace("_ZGV", "_Z", 1)
    return symbol, state.objects.get(symbol)


def fits_without_opt_in(size: HostValue) -> bool:
    return isinstance(size, int) and size <= SHARED_BYTES_WITHOUT_OPT_IN
