"""The verdict on a whole package, from the load results of its files."""

from collections import Counter
from typing import NamedTuple

from vyre_cli.model.findings import Finding, Status
from vyre_cli.model.image import Version
from vyre_cli.model.package import Package
from vyre_cli.model.result import STATUS_ORDER, LoadResult

_SEVERITY_ORDER = ("error", "unknown", "warning")
_DRIVER_RULE = "driver-too-old"


class PackageResult(NamedTuple):
    """The verdict on one package on one GPU: the worst of its files that count."""

    package: Package
    target: str
    files: list[LoadResult]  # none if it has no device code

    @property
    def counted(self) -> list[LoadResult]:
        """The files that are neither skipped nor, with `--any`, outdone by another build."""
        return [file for file in self.files if file.status != "skipped" and not file.is_spare]

    @property
    def status(self) -> Status:
        return max((file.status for file in self.files), key=STATUS_ORDER.index, default="skipped")

    @property
    def oldest_driver(self) -> Version | None:
        return max(filter(None, (file.oldest_driver for file in self.counted)), default=None)

    @property
    def causes(self) -> list[tuple[LoadResult, Finding]]:
        """The finding about the most kernels for each rule and severity, the worst cause first.

        A package's own files come before vendored ones, whose fix isn't the user's to make.
        An old driver comes before other causes, since no choice of GPU gets around it.
        """
        kernels: Counter[tuple[str, str]] = Counter()
        largest: dict[tuple[str, str], tuple[LoadResult, Finding]] = {}
        found = [(file, finding) for file in self.files for finding in file.findings]
        for file, finding in sorted(
            found, key=lambda each: (is_in_vendor_folder(each[0].origin), -count_kernels(each[1]))
        ):
            kernels[finding.severity, finding.rule] += count_kernels(finding)
            largest.setdefault((finding.severity, finding.rule), (file, finding))
        order = sorted(largest, key=lambda key: (rank_cause(largest[key][1]), -kernels[key]))
        return [largest[key] for key in order]


def is_in_vendor_folder(path: str) -> bool:
    """Tell whether a file is where auditwheel or pip puts other projects' files."""
    folders = path.split("/")[:-1]
    return any(each.endswith(".libs") or each in ("_vendor", "_vendored") for each in folders)


def count_kernels(finding: Finding) -> int:
    return int(finding.values.get("count", 0))


def rank_cause(finding: Finding) -> tuple[int, bool]:
    """Return a key that sorts the worst kind of cause first."""
    return _SEVERITY_ORDER.index(finding.severity), finding.rule != _DRIVER_RULE
