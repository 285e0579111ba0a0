"""What `vyre verify` tries, what the driver answers, and how that compares with the rules."""

from typing import Literal, NamedTuple

from vyre_cli.commands.watch.journal import Event
from vyre_cli.model.device import Device
from vyre_cli.model.findings import Status
from vyre_cli.model.gpu import Attributes
from vyre_cli.model.image import Image
from vyre_cli.model.kernel import DriverOccupancy, Resources
from vyre_cli.model.shape import Shape
from vyre_cli.rules.tensor_maps import TensorMap

Flaw = Literal["stub", "oversized sibling", "illegal instruction"]


class TestBuild(NamedTuple):
    """One image of a generated kernel. A figure of None is left to the compiler."""

    image: Image
    resources: Resources
    flaw: Flaw | None = None  # what is wrong with its code on purpose


class TestKernel(NamedTuple):
    """A generated kernel. Several builds of it make a fatbin."""

    family: str
    builds: tuple[TestBuild, ...]


class DriverAnswer(NamedTuple):
    """What the driver made of one launch. An error is a CUresult, and 0 is success."""

    shape: Shape
    error: int  # of the load, the opt-in or the launch: the first that failed
    observed: DriverOccupancy = DriverOccupancy()
    log: str = ""  # what the driver wrote to CUDA_LOG_FILE about a refusal


class KernelTrials(NamedTuple):
    test_kernel: TestKernel
    attributes: Attributes | None  # None if it did not load
    answers: tuple[DriverAnswer, ...]
    is_watched: bool = False  # its launches were made again, for the callbacks


class CallTrial(NamedTuple):
    """A named sequence of calls, or one call with its arguments."""

    family: str
    case: str
    setting: tuple[int, int] | None = None  # an attribute and its value
    tensor_map: TensorMap | None = None


class CallAnswer(NamedTuple):
    trial: CallTrial
    error: int  # of the first call that failed
    log: str = ""
    why_untried: str = ""  # the driver lacks a call, or the trial can't be set up


class GpuTrials(NamedTuple):
    """All the answers of one GPU.

    It holds no prediction, so later rules can be tested against it.
    """

    device: Device
    driver_version: str | None
    kernels: tuple[KernelTrials, ...]
    calls: tuple[CallAnswer, ...] = ()
    context_bytes: int | None = None
    callbacks: tuple[Event, ...] = ()
    why_unwatched: str = ""
    watch_failure: str = ""  # how the watched child ended, unless it exited with 0


class Prediction(NamedTuple):
    """What the rules say of one launch or call."""

    status: Status
    rules: tuple[str, ...]
    errors: tuple[int, ...]  # any of which the driver may answer


class Comparison(NamedTuple):
    what: str  # "launch", "call", "watch", or the name of an attribute or a limit
    predicted: object
    answered: object
    agrees: bool | None  # None where vyre makes no prediction
    test_kernel: TestKernel | None = None  # None for a limit of the device
    shape: Shape | None = None
    call: CallTrial | None = None


class VerifyReport(NamedTuple):
    record: GpuTrials
    comparisons: tuple[Comparison, ...]

    @property
    def disagreements(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.agrees is False]
