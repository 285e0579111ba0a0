"""The results of `check` and `explain`, and the report that collects them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

from vyre_cli.model.device import Device
from vyre_cli.model.errors import InputError
from vyre_cli.model.findings import Diagnostic, Finding, LaunchEnvelope, Status, diagnose
from vyre_cli.model.image import Version
from vyre_cli.model.kernel import Resources
from vyre_cli.model.location import Location
from vyre_cli.model.package import Package
from vyre_cli.model.request import LaunchSource
from vyre_cli.model.shape import NO_REQUIREMENT, Requirement, Shape
from vyre_cli.model.work import Plan

if TYPE_CHECKING:
    from vyre_cli.model.pytest_cases import PytestCase
    from vyre_cli.model.sizes import SizeLimits

STATUS_ORDER: tuple[Status, ...] = ("skipped", "ok", "unknown", "blocked")  # the worst is last


class Budget(NamedTuple):
    """How much of one limit a launch uses, and where both numbers come from."""

    name: str
    used: int | None
    limit: int | None
    used_from: str
    limit_from: str


class Explanation(NamedTuple):
    """What `explain` adds to a launch's result."""

    explained_at: Mapping[str, int]  # the first failing point, or else the largest launched
    budgets: tuple[Budget, ...]
    resident_blocks: int | None = None  # on one SM
    occupancy: float | None = None
    occupancy_limits: Mapping[str, int] = {}  # blocks per SM that each resource allows
    occupancy_by_block: Mapping[int, float] = {}  # only sizes that launch
    best_block: int | None = None
    fleet_best_block: int | None = None
    headroom: tuple[str, ...] = ()
    disagreements: Mapping[str, tuple[object, object]] = {}  # the driver's value, the file's


@dataclass(kw_only=True, eq=False, repr=False, init=False)
class Result:
    """A verdict on one GPU: what `LaunchResult` and `LoadResult` have in common."""

    device: Device
    diagnostic: Diagnostic
    source: LaunchSource
    location: Location | None = None
    origin: str | None = None  # the binary or trace that the kernel's resources come from
    image: str | None = None  # the architecture of the image that the GPU selects
    # Those that are not among `findings`, since the user has accepted them:
    silenced: tuple[Finding, ...] = ()  # in a baseline
    ignored: tuple[Finding, ...] = ()  # by a comment

    @property
    def name(self) -> str:
        """What the verdict is about: a kernel or a file."""
        raise NotImplementedError

    @property
    def envelope(self) -> LaunchEnvelope:
        sizes = None, None, None, None
        return LaunchEnvelope(self.name, self.device, NO_REQUIREMENT, *sizes, self.diagnostic)

    @property
    def status(self) -> Status:
        return self.diagnostic.status

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.diagnostic.findings

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.diagnostic.assumptions

    @property
    def target(self) -> str:
        return self.device.target

    def breaks(self, rule: str) -> bool:
        return any(finding.rule == rule for finding in self.findings)

    def with_findings(self, findings: Iterable[Finding], *assumptions: str) -> Self:
        return replace(self, diagnostic=diagnose(findings, self.assumptions + assumptions))

    def skipped(self, reason: str) -> Self:
        return replace(self, diagnostic=Diagnostic("skipped", (), (reason,)))


@dataclass(kw_only=True, eq=False)
class LaunchResult(Result):
    """The verdict on one launch of one kernel on one GPU."""

    kernel: str
    symbol: str | None = None
    requirement: Requirement = NO_REQUIREMENT
    shape: Shape | None = None  # at `point`
    grid_blocks: int | None = None
    threads_per_block: int | None = None
    resident_block_limit: int | None = None  # of a cooperative launch
    resources: Resources | None = None  # in the image that the GPU selects
    max_threads: int | None = None
    blocks_per_sm: int | None = None
    occupancy: float | None = None
    point: Mapping[str, int] = field(default_factory=dict)  # the first that fails, or the smallest
    plan: Plan | None = None
    varies: bool = False  # whether the launch has more points than that one
    guard: object = None  # its `when`, if that passes at only some points
    explanation: Explanation | None = None

    @property
    def name(self) -> str:
        return self.kernel

    @property
    def envelope(self) -> LaunchEnvelope:
        return LaunchEnvelope(
            kernel=self.kernel,
            device=self.device,
            requirement=self.requirement,
            shape=self.shape,
            grid_blocks=self.grid_blocks,
            threads_per_block=self.threads_per_block,
            cooperative_resident_block_limit=self.resident_block_limit,
            diagnostic=self.diagnostic,
            resources=self.resources,
            max_threads=self.max_threads,
            blocks_per_sm=self.blocks_per_sm,
            occupancy=self.occupancy,
        )


@dataclass(kw_only=True, eq=False)
class LoadResult(Result):
    """How many kernels of one file load on one GPU, and with which driver."""

    origin: str
    kernels: int
    native: int
    jit: int
    oldest_driver: Version | None
    package: Package | None = None  # None for a file that was given on its own
    is_spare: bool = False  # with --any, another build has the same status and asks for less

    @property
    def name(self) -> str:
        return self.origin


class DeviceUse(NamedTuple):
    """What a run did on one of the GPUs that vyre posed as."""

    ordinal: int
    peak_bytes: int  # of all processes' allocations
    capacity_bytes: int  # at the peak: the total, less the contexts and NCCL's buffers
    total_bytes: int
    peak_site: Location | None
    launches: int = 0


class TargetRun(NamedTuple):
    """How the command of `vyre run` went on one target."""

    target: str
    exit_code: int  # negative for a signal
    timed_out: bool
    interrupted: bool
    launches: int
    first_read: Location | None
    unseen_libraries: list[str]
    unsupported_calls: list[str]
    devices: tuple[DeviceUse, ...] = ()
    failure: str | None = None  # why it fails the command, unless the user has accepted that

    @property
    def is_complete(self) -> bool:
        return not (self.exit_code or self.timed_out or self.interrupted or self.unsupported_calls)


class Report:
    """Everything that one command found. It grows as the inputs are checked."""

    def __init__(self, *, strict: bool = False, allow_unknown: bool = False) -> None:
        self.strict = strict
        self.allow_unknown = allow_unknown
        self.results: list[Result] = []
        self.errors: list[InputError] = []
        self.notices: list[str] = []
        self.inputs: list[str] = []  # every file that the verdict depends on
        self.skipped_inputs: list[Package] = []  # without device code, among others that have it
        self.runs: list[TargetRun] = []
        self.tests: list[PytestCase] = []
        self.sizes: list[SizeLimits] = []
        self.uncovered = 0  # kernels in the specs' binaries that get no check

    @property
    def launches(self) -> list[LaunchResult]:
        return [result for result in self.results if isinstance(result, LaunchResult)]

    @property
    def loads(self) -> list[LoadResult]:
        return [result for result in self.results if isinstance(result, LoadResult)]

    def has_content(self) -> bool:
        return bool(self.results or self.runs)

    def exit_code_of(self, result: Result) -> int:
        warned = self.strict and any(f.severity == "warning" for f in result.findings)
        if result.status == "blocked" or warned:
            return 1
        return 3 if result.status == "unknown" and not self.allow_unknown else 0

    def exit_code(self) -> int:
        codes = set(map(self.exit_code_of, self.results))
        codes.update(3 for run in self.runs if run.failure)
        if not self.allow_unknown:  # pytest's own exit code may be hidden, or accepted
            codes.update(3 for test in self.tests if test.is_unaccepted_failure)
        return 2 if self.errors else 1 if 1 in codes else 3 if 3 in codes else 0


def count_launches(results: Iterable[Result]) -> int:
    """Count how often a program made these launches, refused ones too."""
    return sum(each.source.repeats or 0 for each in results if each.envelope.shape)
