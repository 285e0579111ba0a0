"""The verdict on one launch of one kernel on one GPU, and its stable line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from vyre_cli.model.device import Device
from vyre_cli.model.kernel import Resources
from vyre_cli.model.location import Location
from vyre_cli.model.shape import Requirement, Shape
from vyre_cli.model.text import printable

Severity = Literal["error", "warning", "unknown"]
Status = Literal["ok", "blocked", "unknown", "skipped"]

# The spellings and order of the vyre-driver-cuda crate, whose line this one extends.
_CRATE_FIXES = {
    "sm-version": "sm_version(required={required},actual={actual})",
    "block-exceeds-device-max": "threads_per_block(requested={requested},max={device_max})",
    "shared-memory-exceeded": "shared_memory(requested={total},max={device_max})",
    "cooperative-unsupported": "cooperative_launch",
    "tensor-cores": "tensor_cores",
}


@dataclass(frozen=True)
class Finding:
    """One rule that is broken, warned of or can't be decided."""

    rule: str
    severity: Severity
    message: str
    values: Mapping[str, Any] = field(hash=False)
    vars: dict[str, int] = field(default_factory=dict, hash=False)
    fixes: tuple[str, ...] = ()
    _location: Location | None = field(default=None, repr=False, compare=False)
    _cause: str | None = field(default=None, repr=False, compare=False)
    # Of a finding about several kernels of a file: what is wrong with each, and when it matters.
    _problem: str | None = field(default=None, repr=False, compare=False)
    _only_if_called: bool = field(default=False, repr=False, compare=False)


def problem_of(finding: Finding) -> str:
    """Return a finding's message, without the count and names of the kernels that it is about."""
    return finding._problem or finding.message


def fails_only_if_called(finding: Finding) -> bool:
    return finding._only_if_called


def finding_location(finding: Finding) -> Location | None:
    return finding._location


def cause_of(finding: Finding) -> str | None:
    """Return the rule of the finding, in the same result, that this one only follows from."""
    return finding._cause


def with_cause(finding: Finding, rule: str) -> Finding:
    return replace(finding, _cause=rule)


def as_unknown(finding: Finding, message: str) -> Finding:
    """Make an error `unknown`, with a message that says why. It then needs no fix."""
    return replace(finding, severity="unknown", message=message, fixes=())


def with_doubt(finding: Finding, reason: str) -> Finding:
    """Make an error `unknown`, for a reason why its kernels may never be called like this."""
    return replace(
        finding,
        severity="unknown",
        message=f"{finding.message}; {reason}",
        fixes=(),
        _problem=f"{problem_of(finding)}; {reason}",
        _only_if_called=True,
    )


def relocate(finding: Finding, location: Location) -> Finding:
    return replace(finding, _location=location)


@dataclass(frozen=True)
class Diagnostic:
    status: Status
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()


def diagnose(findings: Iterable[Finding], assumptions: Iterable[str] = ()) -> Diagnostic:
    """Turn findings into a status. `blocked` outranks `unknown`, and carries no warnings."""
    found = tuple(findings)
    severities = {finding.severity for finding in found}
    status: Status = "unknown" if "unknown" in severities else "ok"
    if "error" in severities:
        status = "blocked"
        found = tuple(f for kind in ("error", "unknown") for f in found if f.severity == kind)
    return Diagnostic(status, found, tuple(dict.fromkeys(assumptions)))


@dataclass(frozen=True)
class LaunchEnvelope:
    kernel: str
    device: Device
    requirement: Requirement
    shape: Shape | None
    grid_blocks: int | None
    threads_per_block: int | None
    cooperative_resident_block_limit: int | None
    diagnostic: Diagnostic
    # For ranking launches. Each is None if it is not known, and equality ignores them.
    resources: Resources | None = field(default=None, kw_only=True, compare=False)
    max_threads: int | None = field(default=None, kw_only=True, compare=False)
    blocks_per_sm: int | None = field(default=None, kw_only=True, compare=False)
    occupancy: float | None = field(default=None, kw_only=True, compare=False)

    def is_launchable(self) -> bool:
        return self.diagnostic.status == "ok"

    def stable_message(self) -> str:
        errors = [f for f in self.diagnostic.findings if f.severity == "error"]
        fields = [_Field("kernel", self.kernel), _Field("status", self.diagnostic.status)]
        if errors:
            fields.append(_Field("fix", _fixes(errors)))
        shape = self.shape
        fields += [
            _Field("grid", shape and shape.grid),
            _Field("block", shape and shape.block),
            _Field("grid_blocks", self.grid_blocks),
            _Field("threads_per_block", self.threads_per_block),
            _Field("dynamic_shared_bytes", shape and shape.dynamic_shared),
        ]
        if shape and shape.cooperative:
            limit = self.cooperative_resident_block_limit
            fields.append(_Field("cooperative_resident_block_limit", limit))
        for finding in errors:
            if finding.rule == "cooperative-residency":
                sides = "blocked(required={required},limit={limit})".format_map(finding.values)
                fields.append(_Field("cooperative_residency", sides))
        fields.append(_Field("target", self.device.target))
        return "|".join(["cuda-kernel-capability-v1", *map(str, fields)])


class _Field(NamedTuple):
    name: str
    value: object

    def __str__(self) -> str:
        return f"{self.name}={printable(_spelled(self.value))}".replace("|", r"\x7c")


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _fixes(errors: list[Finding]) -> str:
    known = [
        spelling.format_map(finding.values)
        for rule, spelling in _CRATE_FIXES.items()
        for finding in errors
        if finding.rule == rule
    ]
    others = [
        finding.rule.replace("-", "_")
        + f"({','.join(f'{name}={_spelled(value)}' for name, value in _sides(finding))})"
        for finding in errors
        if finding.rule not in _CRATE_FIXES
    ]
    return ",".join(known + others)


def _sides(finding: Finding) -> Iterable[tuple[str, object]]:
    """Return a finding's values without its list of kernels, which may run to megabytes."""
    return ((name, value) for name, value in finding.values.items() if name != "kernels")
