"""The launch sites that `vyre scan` reads from source, and the limits that it finds in them."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

from vyre_cli.model.image import Version
from vyre_cli.model.spec import Bound

NOT_FOLLOWED = "?"  # stands in a formula for a value that could not be followed
NOT_REACHED = "no path to it was found from a function that other files can call"
_NAME = re.compile(r"[A-Za-z_]\w*")

Figures = Mapping[str, Any]  # the fields of a kernel's `Resources` that are set
ReadStatus = Literal["full", "partial", "none"]
LimitSeverity = Literal["error", "warning", "note", "hidden"]
SEVERITIES: tuple[LimitSeverity, ...] = ("error", "warning", "note", "hidden")  # worst first


class CompileJob(NamedTuple):
    """One source file, and how nvcc compiles it."""

    path: str  # absolute
    flags: tuple[str, ...]
    folder: str  # where the compiler runs
    compiler: str | None = None  # as a compilation database names it


class HostLaunch(NamedTuple):
    """One way in which a line launches one kernel. Formulas are in the language of specs."""

    path: str  # absolute
    line: int
    kernel: str
    symbol: str | None = None  # in the binary; None if the kernel comes from an unknown pointer
    entry: str = ""  # the function whose parameters the inputs are named after
    grid: tuple[str, ...] = (NOT_FOLLOWED,) * 3
    block: tuple[str, ...] = (NOT_FOLLOWED,) * 3
    dynamic_shared: str = NOT_FOLLOWED
    max_dynamic_shared: str | None = None
    cluster: tuple[str, ...] | None = None
    cooperative: bool = False
    non_portable_cluster: bool = False
    guard: tuple[str, ...] = ()  # conditions that all hold at the launch
    exact_guard: bool = True  # false if conditions that could not be followed are left out
    inputs: Mapping[str, str] = {}  # each name in the formulas, and its text in the source
    read: ReadStatus = "none"
    reason: str | None = None  # why it is not read in full
    counters: tuple[str, ...] = ()  # the inputs that count a loop's turns
    members: tuple[str, ...] = ()  # those that are parts of the object whose method `entry` is
    pointees: tuple[str, ...] = ()  # those whose text is `p` for `p[0]`
    is_special_case: bool = False  # `entry` gets here through a function that is read alone too
    switches: tuple[str, ...] = ()  # inputs that other code sets, and that choose another launch
    has_unread_check: bool = False  # a condition that is left out may be one on its sizes
    # The inputs that are calls on numbers into other files, each as a symbol and the arguments.
    calls: Mapping[str, Sequence[str]] = {}
    argument_inputs: Mapping[str, str] = {}  # the inputs of those arguments


class HostFile(NamedTuple):
    """All that was read from one source file."""

    launches: tuple[HostLaunch, ...]
    unreached: tuple[str, ...] = ()  # kernels that it registers, and that no launch names
    # What it sets for kernels that other files can launch too, by their symbols.
    opt_ins: tuple[tuple[str, str], ...] = ()  # each with a formula without inputs, or `?`
    non_portable_clusters: tuple[str, ...] = ()
    # For `init`: where callers give a site different sizes, the launches of its function alone.
    alone: tuple[HostLaunch, ...] = ()
    functions: tuple[tuple[str, str], ...] = ()  # exported ones by symbol, each with its formula


class LaunchLimit(NamedTuple):
    """The smallest inputs at which one rule refuses a launch."""

    rule: str
    severity: LimitSeverity
    targets: tuple[str, ...]
    message: str
    vars: Mapping[str, int]  # by their text in the source; none if the launch always fails
    part: str  # "grid x", "grid y", "grid z", "block", "shared memory" or "launch"
    values: Mapping[str, Any] = {}  # both sides of the rule's comparison
    shape: Sequence[Any] | None = None  # the grid, block and dynamic shared bytes, if all are known
    remark: str | None = None  # why it is ranked as it is, where the size doesn't tell
    silenced_by: Literal["comment", "baseline"] | None = None
    is_in_doubt: bool = False  # it is an error if the launch is reached, which can't be told


class ScannedSite(NamedTuple):
    """A launch with its limits. Its path is relative to the working folder."""

    launch: HostLaunch
    limits: tuple[LaunchLimit, ...] = ()
    undecided: tuple[str, ...] = ()  # the rules whose search ran out of its budget
    # What accepts it although it is unknown.
    silenced_by: Literal["comment", "baseline", "exclude"] | None = None


class ScanOptions(NamedTuple):
    """The command line of a scan."""

    paths: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # for nvcc
    targets: tuple[str, ...] = ()
    driver: Version | None = None
    binaries: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    bounds: Mapping[str, Bound] = {}
    baseline: str | None = None
    changed: bool = False  # the paths are the files that a commit changes
    scans_unchanged: bool = False  # and the spec's other files are scanned too
    jobs: int | None = None  # None: one for each core
    use_cache: bool = True
    skip_unbuilt: bool = False
    strict: bool = False
    allow_unknown: bool = False
    torch: bool = False  # the files are a PyTorch extension's


def is_active(limit: LaunchLimit) -> bool:
    """Tell whether a limit is shown by default."""
    return limit.severity != "hidden" and not limit.silenced_by


def explain_unknown(site: ScannedSite) -> str | None:
    """Say why a site's limits may be incomplete, or return None if they are not."""
    if site.launch.read != "full":
        how = "not read" if site.launch.read == "none" else "read in part"
        return f"{how}: {site.launch.reason}"
    if site.undecided:
        return f"the search for {', '.join(site.undecided)} ran out of its budget"
    if any(limit.is_in_doubt and is_active(limit) for limit in site.limits):
        return "can't tell whether a GPU that refuses this launch is kept from it"
    return None


def is_unknown(site: ScannedSite) -> bool:
    return not site.silenced_by and explain_unknown(site) is not None


def measure_limit(limit: LaunchLimit) -> int:
    """Return the size of a limit's inputs as one number, which is 0 if the launch always fails."""
    return prod(max(size, 1) for size in limit.vars.values()) if limit.vars else 0


def list_sizes(launch: HostLaunch) -> list[str]:
    """Return all the formulas of a launch but its guard."""
    optional = launch.max_dynamic_shared or "", *(launch.cluster or ())
    return [*launch.grid, *launch.block, launch.dynamic_shared, *optional]


def list_names(formula: str) -> list[str]:
    """Return the words of a formula in order: its inputs, built-in names and functions."""
    return _NAME.findall(formula)


def name_parameter(number: int) -> str:
    """Return what a function's formula calls a parameter."""
    return f"_{number}"


def spell_formula(formula: str, inputs: Mapping[str, str]) -> str:
    """Return a formula with each input as the source has it: `src.ne[2]` for `src_ne_2`."""
    return _NAME.sub(lambda name: inputs.get(name[0], name[0]), formula)
