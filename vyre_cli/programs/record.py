"""What one run of a program on one GPU did. Its report is made from this alone."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vyre_cli.model.device import Device
from vyre_cli.model.location import Location
from vyre_cli.model.pytest_cases import PytestCase
from vyre_cli.model.result import DeviceUse, Result


class Ending(NamedTuple):
    """How a command ended."""

    exit_code: int = 0  # negative for a signal
    timed_out: bool = False
    interrupted: bool = False
    still_running: tuple[int, ...] = ()  # the processes that it left behind
    pid: int = 0


class RecordedCall(NamedTuple):
    """Equal calls from one stack, and the verdict on them."""

    result: Result
    site: Location | None
    repeats: int
    is_launch: bool  # and not a refused load or opt-in
    slots: tuple[int, ...] = ()  # under which it was counted
    follows_unknown_read: bool = False  # it is refused, and a made-up value may be why
    gpus: frozenset[int] = frozenset()  # the indexes of those on which it was made, where known


class MadeUpRead(NamedTuple):
    """A place at which the program could see what a kernel wrote."""

    site: Location | None
    is_managed_or_mapped: bool = False
    is_floating_point: bool = False  # known to be, so it is unlikely to set a size
    slot: int = 0  # of the launch before it, or 0
    test: str | None = None


@dataclass(kw_only=True)
class RunRecord:
    device: Device
    ran_elsewhere: bool = False  # its calls were made on another GPU
    posed: Device | None = None  # as the program saw it, with the figures that vyre filled in
    gpus: int = 1  # how many of it
    fill: int = 0
    is_fill_chosen: bool = False  # by the user
    allow_failure: bool = False
    timeout: float | None = None
    calls: list[RecordedCall] = field(default_factory=list)
    devices: list[DeviceUse] = field(default_factory=list)
    reads: list[MadeUpRead] = field(default_factory=list)  # the earliest first
    tests: list[PytestCase] = field(default_factory=list)
    ending: Ending = field(default_factory=Ending)
    unseen_libraries: set[str] = field(default_factory=set)
    unsupported_calls: set[str] = field(default_factory=set)
    static_runtimes: set[str] = field(default_factory=set)  # the files that hold one
    computes_values: bool = False  # of PyTorch, on the CPU
    no_values_reasons: set[str] = field(default_factory=set)  # why it couldn't
    # Each ordinal that the program asked for in vain, with how many GPUs it could see.
    missing_gpus: set[tuple[int, int]] = field(default_factory=set)
    invalid_gpu_lists: set[str] = field(default_factory=set)  # values of CUDA_VISIBLE_DEVICES
    loaded_cuda: bool = False
    lacks_addr2line: bool = False
    uses_jax: bool = False
    losses: list[str] = field(default_factory=list)  # why launches may have been lost, in clauses
    failed_children: list[str] = field(default_factory=list)  # of a command that succeeded
    has_killed_child: bool = False
    has_failed_assertion: bool = False  # a Python process or thread died of one

    @property
    def has_cpu_values(self) -> bool:
        return self.computes_values and not self.no_values_reasons

    @property
    def may_fail(self) -> bool:
        """Whether `--allow-failure` accepts a nonzero exit."""
        return self.allow_failure and bool(self.reads) and not self.has_killed_child

    def is_unknown(self, read: MadeUpRead) -> bool:
        """Tell whether a read leaves the verdict open, and is not only a warning."""
        is_chosen = self.is_fill_chosen and not read.is_managed_or_mapped
        return not (read.is_floating_point or is_chosen)
