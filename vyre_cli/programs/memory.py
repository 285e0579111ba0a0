"""The account of one GPU's memory, which all the processes of a run draw on."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from vyre_cli.model.device import Device, cc
from vyre_cli.model.findings import Finding, as_unknown
from vyre_cli.model.input_limits import MIB
from vyre_cli.model.text import format_bytes
from vyre_cli.programs.calls import Refusal
from vyre_cli.programs.sites import CallStack
from vyre_cli.readers.capacities import TotalMemory
from vyre_cli.rules import OUT_OF_MEMORY
from vyre_cli.rules.base import Violation

NEAR_PEAK = "peak memory"  # what a result is about, when no allocation was refused
PAGE_BYTES = 2 * MIB  # the driver hands out no less
_CODE_PER_CONTEXT = 0.35  # loaded kernels and libraries' handles, as a part of a bare context
_CUDNN_WORKSPACE = 0.03  # of the peak
_SOLVER_WORKSPACE = 4  # times an operand, as for LAPACK's gesdd; NVIDIA documents no bound
_NCCL_PEER_BYTES = 480 * MIB  # an all-to-all with 7 peers took 3.28 GiB, in NCCL's issue 1685
_WITH_NVLINK = (80, 90, 100, 103, 107)


def estimate_context_bytes(device: Device) -> int:
    """Return what a bare context takes. Most of it is a stack for each resident thread."""
    threads = (device.sm_count or 1) * device.max_threads_per_sm
    return (25 * MIB + int(1.9 * 1024 * threads)) // MIB * MIB


def estimate_nccl_bytes(device: Device) -> tuple[int, int]:
    """Return the least that NCCL takes in a process, and how much more it often does."""
    return (544 * MIB, 1024 * MIB) if cc(device) in _WITH_NVLINK else (100 * MIB, 256 * MIB)


class LibraryUse(IntEnum):
    """Something for which a real library takes memory. c/capacity.h has the same numbers."""

    NCCL_PEERS = 0  # how many more it sends to or receives from; negative for fewer
    FFT_PLAN = 1  # the bytes of the work area that it has; negative when it goes
    FFT_PLAN_WITHOUT_AREA = 2  # the same, where the program provides the area
    SOLVER_OPERAND = 3  # the bytes of the matrices that a workspace is for
    SPARSE_OPERAND = 4
    RNN_SPACE = 5  # the bytes of a workspace, and of the reserve spaces that are held


class _Cost(NamedTuple):
    library: str
    bytes_each: int  # for one of a use's amount
    adds_up: bool = False  # or else the program provides it and may keep it: the largest counts


_COSTS = {
    LibraryUse.NCCL_PEERS: _Cost("NCCL", _NCCL_PEER_BYTES, adds_up=True),
    LibraryUse.FFT_PLAN: _Cost("cuFFT", 1, adds_up=True),
    LibraryUse.FFT_PLAN_WITHOUT_AREA: _Cost("cuFFT", 1),
    LibraryUse.SOLVER_OPERAND: _Cost("cuSOLVER", _SOLVER_WORKSPACE),
    LibraryUse.SPARSE_OPERAND: _Cost("cuSPARSE", _SOLVER_WORKSPACE),
    LibraryUse.RNN_SPACE: _Cost("cuDNN", 1),
}


@dataclass(kw_only=True)
class Moment:
    """The account just after an allocation, or when it was refused."""

    holder: int = 0
    is_refused: bool = False
    in_use: int = 0
    capacity: int  # the total, less the contexts and NCCL's buffers
    doubt: int = 0  # by how much the capacity may be lower on a real GPU
    libraries: Counter[str] = field(default_factory=Counter)  # the part of that which is theirs
    requested: int = 0
    is_retried: bool = False  # the same size was granted later, or any size to the same stack
    after_read: bool = False
    stack: CallStack = field(default_factory=CallStack)

    @property
    def certain_room(self) -> int:
        return self.capacity - self.doubt - self.in_use


class MemoryAccount:
    """Grants allocations up to the most that such a GPU has, so that a refusal is certain.

    A holder is a process with a context on this GPU.
    """

    def __init__(self, device: Device, total: TotalMemory) -> None:
        self.total = total
        self.held: Counter[int] = Counter()
        self._context_bytes = estimate_context_bytes(device)
        self._nccl_bytes, self._nccl_doubt = estimate_nccl_bytes(device)
        self._communicators: dict[int, int] = {}  # of each holder that has started NCCL
        self._library_doubts: dict[int, Counter[LibraryUse]] = {}  # bytes, of each holder
        self.contexts: set[int] = set()  # of all processes, also those that take no memory here
        # The last refusal of each holder and stack, which is None until the process has sent it.
        self._refused: dict[tuple[int, CallStack | None], Moment] = {}
        self._awaiting_retry: dict[tuple[int, int], list[Moment]] = {}
        self._tightest: Moment | None = None  # since the last refusal
        self.peak = Moment(capacity=max(total.most - self._context_bytes, 0))

    @property
    def free_bytes(self) -> int:
        return max(self._capacity - self.held.total(), 0)

    def add_holder(self, holder: int) -> None:
        self.held[holder] += 0
        self.contexts.add(holder)

    def add_context(self, process: int) -> None:
        """Doubt the room for a context, which a real driver may make later than the stand-in."""
        self.contexts.add(process)
        if self.held.total():
            self._note_room(replace(self._describe_now(0), stack=self.peak.stack))

    def drop_holder(self, holder: int) -> None:
        del self.held[holder]
        self.contexts.discard(holder)
        self._communicators.pop(holder, None)
        self._library_doubts.pop(holder, None)

    def add_communicator(self, holder: int) -> Moment | None:
        """Count NCCL's buffers. The moment is given if a report may need its stack."""
        self.add_holder(holder)
        self._communicators[holder] = self._communicators.get(holder, 0) + 1
        moment = self._describe_now(0)
        return moment if self._note_room(moment) else None

    def drop_communicator(self, holder: int) -> None:
        if self._communicators.get(holder):
            self._communicators[holder] -= 1

    def add_library_use(self, holder: int, use: LibraryUse, amount: int) -> Moment | None:
        """Doubt the room for a library's memory. The moment is given as by `add_communicator`."""
        self.add_holder(holder)
        doubts, cost = self._library_doubts.setdefault(holder, Counter()), _COSTS[use]
        before, size = doubts[use], amount * cost.bytes_each
        doubts[use] = before + size if cost.adds_up else max(before, size)
        moment = self._describe_now(0)
        return moment if doubts[use] > before and self._note_room(moment) else None

    def allocate(self, holder: int, size: int) -> tuple[bool, Moment | None]:
        """Tell whether an allocation fits. The moment is given if a report may need its stack."""
        self.add_holder(holder)
        if _round_to_pages(size) > self.free_bytes:
            moment = replace(self._describe_now(size), holder=holder, is_refused=True)
            self._refused[holder, None] = moment
            self._awaiting_retry.setdefault((holder, size), []).append(moment)
            self._tightest = None  # a program that goes on has shown that it copes with a full GPU
            return False, moment
        self.held[holder] += _round_to_pages(size)
        for refused in self._awaiting_retry.pop((holder, size), ()):
            refused.is_retried = True
        moment = replace(self._describe_now(size), holder=holder)
        if moment.in_use > self.peak.in_use:
            self.peak = moment
        is_wanted = self._note_room(moment) or moment is self.peak or self._is_recovering(holder)
        return True, moment if is_wanted else None

    def set_stack(self, moment: Moment, stack: CallStack) -> None:
        """Give a moment the stack that it was returned for."""
        moment.stack = stack
        if moment.is_refused:
            self._refused.pop((moment.holder, None), None)
            self._refused[moment.holder, stack] = moment
        elif refused := self._refused.get((moment.holder, stack)):
            refused.is_retried = True

    def release(self, holder: int, size: int) -> None:
        if holder in self.held:
            self.held[holder] = max(self.held[holder] - _round_to_pages(size), 0)

    def list_refusals(
        self, *, has_failed: bool, libraries: Collection[str], passed_tests: Collection[str] = ()
    ) -> Iterator[Refusal]:
        """Yield the last refusal from each stack, and a peak that may not fit."""
        is_fatal = False
        ordered = sorted(self._refused.values(), key=lambda each: not each.is_retried)
        for moment in {each.stack: each for each in ordered}.values():
            has_recovered = moment.is_retried or moment.stack.test in passed_tests
            finding = _describe_refusal(moment, is_fatal=has_failed and not has_recovered)
            is_fatal |= finding.severity == "error"
            yield Refusal("allocation", finding, moment.stack, moment.after_read)
        if self._tightest and not is_fatal:
            workspace = int(self._tightest.in_use * _CUDNN_WORKSPACE) if "cuDNN" in libraries else 0
            parts = self._tightest.libraries + Counter(cuDNN=workspace)
            doubt = self._tightest.doubt + workspace
            moment = replace(self._tightest, doubt=doubt, libraries=parts)
            if moment.certain_room < 0:
                yield Refusal(NEAR_PEAK, _describe_near_peak(moment), moment.stack)

    def _is_recovering(self, holder: int) -> bool:
        return any(e.holder == holder and not e.is_retried for e in self._refused.values())

    def _note_room(self, moment: Moment) -> bool:
        """Keep a moment if it has the least room so far, and tell whether it has."""
        if not self._tightest or moment.certain_room < self._tightest.certain_room:
            self._tightest = moment
        return moment is self._tightest

    @property
    def _capacity(self) -> int:
        contexts = len(self.held) * self._context_bytes
        return max(self.total.most - contexts - len(self._communicators) * self._nccl_bytes, 0)

    def _describe_now(self, requested: int) -> Moment:
        code = int(len(self.held) * self._context_bytes * _CODE_PER_CONTEXT)
        bare = (len(self.contexts) - len(self.held)) * self._context_bytes
        further = sum(max(count - 1, 0) for count in self._communicators.values())
        nccl = len(self._communicators) * self._nccl_doubt + further * self._nccl_bytes
        libraries = Counter(NCCL=nccl)
        for doubts in self._library_doubts.values():
            for use, size in doubts.items():
                libraries[_COSTS[use].library] += size
        return Moment(
            in_use=self.held.total(),
            capacity=self._capacity,
            doubt=self.total.most - self.total.least + code + bare + libraries.total(),
            libraries=libraries,
            requested=requested,
        )


def doubt_capacity(refusal: Refusal) -> Refusal:
    """Qualify a refusal on a target whose memory size is not known."""
    message = f"{refusal.finding.message}, but that capacity is made up: name a product"
    finding = as_unknown(refusal.finding, message)
    return refusal._replace(finding=finding)


def _round_to_pages(size: int) -> int:
    return size + -size % PAGE_BYTES


def _describe_refusal(moment: Moment, *, is_fatal: bool) -> Finding:
    if is_fatal:
        finding = _make_finding(moment, OUT_OF_MEMORY.message, moment.in_use)
        return replace(finding, fixes=(OUT_OF_MEMORY.advice_for_callers,))
    finding = _make_finding(moment, OUT_OF_MEMORY.about_recovery, moment.in_use)
    return replace(finding, severity="warning")


def _describe_near_peak(moment: Moment) -> Finding:
    before = moment.in_use - _round_to_pages(moment.requested)
    finding = _make_finding(moment, OUT_OF_MEMORY.about_near_peak, before)
    largest_first = moment.libraries.most_common()
    parts = ", ".join(f"{name} {format_bytes(size)}" for name, size in largest_first if size)
    message = f"{finding.message} ({parts})" if parts else finding.message
    return replace(finding, message=message, severity="unknown")


def _make_finding(moment: Moment, message: str, in_use_before: int) -> Finding:
    sizes = {
        "asked": moment.requested,
        "used": moment.in_use,
        "capacity": moment.capacity,
        "spare": max(moment.capacity - moment.in_use, 0),
        "doubt": moment.doubt,
    }
    violation = Violation(
        True, requested=moment.requested, in_use=in_use_before, device_max=moment.capacity
    )
    words = {name: format_bytes(size) for name, size in sizes.items()}
    return OUT_OF_MEMORY.finding(violation.saying(message, "", **words), None)
