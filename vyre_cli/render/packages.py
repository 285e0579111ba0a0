"""The sentences about whole packages, which several formats share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from vyre_cli.model.findings import Finding, problem_of
from vyre_cli.model.package import Package, package_of_file
from vyre_cli.model.package_result import PackageResult, count_kernels, rank_cause
from vyre_cli.model.result import STATUS_ORDER, LoadResult, Report
from vyre_cli.model.text import join_some, pluralize, shorten
from vyre_cli.render.sentences import format_fixes
from vyre_cli.render.view import View

Verdicts = Mapping[Package, Sequence[PackageResult]]


class PackageCause(NamedTuple):
    """A package's worst cause on some GPUs, with the file and finding that show it best."""

    package: Package
    targets: list[str]
    file: LoadResult
    finding: Finding
    more_files: list[str]  # that have the same cause


@lru_cache(maxsize=1)  # a report no longer changes once it is shown
def list_packages(report: Report) -> dict[Package, list[PackageResult]]:
    """Return each package's verdict on each target.

    A file that was given on its own stands for itself.
    """
    files: dict[Package, dict[str, list[LoadResult]]] = {}
    for result in report.loads:
        package = result.package or package_of_file(result.origin)
        files.setdefault(package, {}).setdefault(result.target, []).append(result)
    targets = dict.fromkeys(result.target for result in report.results)
    for package in report.skipped_inputs if files else ():
        files.setdefault(package, {target: [] for target in targets})
    return {
        package: [PackageResult(package, *each) for each in by_target.items()]
        for package, by_target in files.items()
    }


def fold_into_packages(report: Report, view: View) -> Verdicts:
    """Return the verdicts to show in place of files: none for one package, or with `--verbose`."""
    if view.verbose or not report.loads:
        return {}
    verdicts = list_packages(report)
    return verdicts if has_several_packages(verdicts) else {}


def has_several_packages(verdicts: Verdicts) -> bool:
    checked = [package for package, results in verdicts.items() if results[0].files]
    return len(checked) > 1 and any(map(is_shipped, checked))


def is_shipped(package: Package) -> bool:
    return package.kind in ("distribution", "archive")


def sort_packages(verdicts: Verdicts) -> list[Package]:
    """Return the packages with the worst verdicts first, and of those the largest."""

    def rank(package: Package) -> tuple[list[int], int]:
        statuses = sorted(-STATUS_ORDER.index(result.status) for result in verdicts[package])
        return statuses, -sum(file.kernels for file in verdicts[package][0].files)

    return sorted(verdicts, key=rank)


def name_packages(verdicts: Verdicts) -> dict[Package, str]:
    """Return each package's name and version, or its path if another has those too."""
    labels = [package.label for package in verdicts]
    return {each: each.label if labels.count(each.label) == 1 else each.path for each in verdicts}


def list_causes(verdicts: Verdicts) -> list[PackageCause]:
    """Return each package's worst cause on each target, the worst first."""
    causes: dict[tuple[Package, str, str], PackageCause] = {}
    for package in sort_packages(verdicts):
        for result in verdicts[package]:
            for file, finding in result.causes[:1]:
                kind = finding.rule, finding.severity
                alike = [
                    _name_file(each)
                    for each in result.files
                    if each is not file and any((f.rule, f.severity) == kind for f in each.findings)
                ]
                cause = PackageCause(package, [], file, finding, alike)
                causes.setdefault((package, *kind), cause).targets.append(result.target)
    return sorted(causes.values(), key=lambda cause: rank_cause(cause.finding))


def describe_cause(cause: PackageCause) -> str:
    """Say in which file the cause shows, how many kernels it concerns, and what it is."""
    file, finding = cause.file, cause.finding
    where = _name_file(file)
    what = problem_of(finding)
    if count := count_kernels(finding):
        where = f"{count:,} of {pluralize(file.kernels, 'kernel')} in {where}"
    if len(cause.targets) > 1:
        where += f" on {file.target}"
    if cause.more_files:
        where += f"; also {join_some(cause.more_files, 2)}"
    return f"{what} ({where})"


def _name_file(file: LoadResult) -> str:
    return shorten(file.origin.rpartition("/")[2], 80)


def format_causes(verdicts: Verdicts) -> Iterator[tuple[PackageCause, str]]:
    """Yield each cause with a sentence that has its package, targets and fix."""
    for cause in list_causes(verdicts):
        who = f"{cause.package.label} on {join_some(cause.targets, 12)}"
        yield cause, f"{who}: {describe_cause(cause)}{format_fixes(cause.finding)}"
