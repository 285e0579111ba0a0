"""CUDA's errors, the wordings that tools give them, and what is read from a message."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vyre_cli.model.image import Version
from vyre_cli.model.kernel import Dim3

ErrorKind = Literal["refusal", "unchecked", "fault", "setup", "memory", "other"]


class CudaError(NamedTuple):
    """An error of the runtime and the driver, which share its number and text."""

    number: int
    names: tuple[str, ...]
    text: str
    kind: ErrorKind
    note: str = ""
    everyday: bool = False  # other programs print the same text


class Wording(NamedTuple):
    """One way in which a tool words a failure. data/error_wordings.toml describes the fields."""

    pattern: str
    example: str
    printed_by: str
    rules: tuple[str, ...] = ()
    kind: ErrorKind = "refusal"
    number: int | None = None
    note: str = ""
    text: str = ""
    gpu: str = "gpu"
    tool: str = ""
    general: bool = False
    harmless: bool = False
    by_call: bool = False
    vague: bool = False


@dataclass(frozen=True)
class ErrorCatalog:
    """CUDA's errors, which it iterates over, and the wordings of the tools that use CUDA."""

    errors: tuple[CudaError, ...]
    wordings: tuple[Wording, ...]

    def __iter__(self) -> Iterator[CudaError]:
        return iter(self.errors)


class PrintedLaunch(NamedTuple):
    """The parts of a launch that a message prints."""

    grid: Dim3 | None = None
    block: Dim3 | None = None
    dynamic_shared: int | None = None


class LogFacts(NamedTuple):
    """What a log says about the run that failed."""

    targets: tuple[str, ...] = ()  # products, where it names them
    architectures: tuple[str, ...] = ()  # those that an error itself says the GPU has
    driver: Version | None = None
    toolkit: Version | None = None
    library: str | None = None  # the file or package that most likely holds the kernel
    package: str | None = None  # a traceback's innermost package other than torch
    triton_cache: str | None = None
    script: str | None = None  # the Python program that was run
    is_python: bool = False
    is_windows: bool = False


class ErrorDetail(NamedTuple):
    """What a message says beyond which error it is."""

    text: str
    rules: tuple[str, ...]  # those that it leaves as causes
    note: str
    values: Mapping[str, object] = {}
    number: int | None = None  # the CUDA error that goes with it
    kind: ErrorKind = "refusal"
    target: str | None = None  # the GPU that it names
    tool: str = ""  # as in Wording
    more_lines: int = 0  # how many of the following lines are part of the message
    vague: bool = False  # the same words are printed for refusals and for other failures


class ErrorMatch(NamedTuple):
    """An error found in a message or a log. It has a `cuda` error, a `detail` or both."""

    cuda: CudaError | None
    detail: ErrorDetail | None = None
    line: int | None = None  # among the lines as they were printed
    lines: int = 1
    launch: PrintedLaunch | None = None
    file_line: int = 0  # as `grep -n` counts
    source: str = ""  # the host or rank that printed it
    may_be_any_call: bool = False  # many calls return the error, and the message names none
    needs_real_gpu: bool = False  # it comes from a library that `vyre run` can't host
    ruled_out: tuple[str, ...] = ()  # the causes that its call or its GPU rules out

    @property
    def certain(self) -> bool:
        """Whether the message settles its kind."""
        return not (self.may_be_any_call or (self.detail and self.detail.vague))

    @property
    def kind(self) -> ErrorKind:
        return self.detail.kind if self.detail else self.cuda.kind if self.cuda else "other"

    @property
    def text(self) -> str:
        """CUDA's text for the error, or else the tool's."""
        return self.cuda.text if self.cuda else self.detail.text if self.detail else ""
