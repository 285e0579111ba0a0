"""The last lines of a load check: its notices, and which packages or files load where."""

from collections.abc import Iterator

from vyre_cli.model.findings import fails_only_if_called
from vyre_cli.model.notes import FileNotice
from vyre_cli.model.result import STATUS_ORDER, Report
from vyre_cli.model.text import join_some, pluralize
from vyre_cli.render.packages import (
    fold_into_packages,
    is_shipped,
    list_packages,
    name_packages,
    sort_packages,
)
from vyre_cli.render.view import View
from vyre_cli.rules import STUB_KERNEL

_Statuses = dict[str, dict[str, str]]  # by target, and then by package or file


def fold_notices(report: Report, view: View) -> list[str]:
    """Return the notices. Where packages stand in for files, those on single files become one."""
    if not fold_into_packages(report, view):
        return report.notices
    origins = {result.origin for result in report.loads}
    about = {
        notice: notice.path if isinstance(notice, FileNotice) else "" for notice in report.notices
    }
    files = origins.intersection(about.values())
    if len(files) < 2:
        return report.notices
    owners = (result.package for result in report.loads if result.origin in files)
    names = join_some((package.name for package in owners if package), 2)
    folded = f"{len(files):,} files have unread images ({names}); see --verbose"
    return [folded, *(notice for notice, origin in about.items() if origin not in files)]


def summarize_loads(report: Report) -> str:
    """Say where each package loads or, if there is no package, each file."""
    packages = {each: row for each, row in list_packages(report).items() if row[0].files}
    noun, verdicts = "file", [(each.origin, each.target, each.status) for each in report.loads]
    if any(map(is_shipped, packages)):
        noun, names = "package", name_packages(packages)
        verdicts = [
            (names[each], r.target, r.status)
            for each in sort_packages(packages)
            for r in packages[each]
        ]
    statuses: _Statuses = {}
    for name, target, status in sorted(verdicts, key=lambda each: STATUS_ORDER.index(each[2])):
        if status != "skipped":
            statuses.setdefault(target, {})[name] = status
    statuses = {target: statuses[target] for _, target, _ in verdicts if target in statuses}
    first, *others = dict.fromkeys(name for name, _, _ in verdicts)
    if others:
        return "; ".join(_describe_several(statuses, noun)) or f"every {noun} is skipped"
    fails = "doesn't load" if len({result.origin for result in report.loads}) == 1 else "fails"
    errors = {f.rule for result in report.loads for f in result.findings if f.severity == "error"}
    fails = "has stubs in place of kernels" if errors == {STUB_KERNEL.name} else fails
    verbs: dict[str, list[str]] = {"loads": [], fails: []}
    for target, by_name in statuses.items():
        verb = {"ok": "loads", "blocked": fails}.get(by_name[first])
        verbs.setdefault(verb or _describe_doubt(report, target), []).append(target)
    parts = [f"{verb} on {join_some(targets, 12)}" for verb, targets in verbs.items() if targets]
    return f"{first} {'; '.join(parts) or 'is skipped'}"


def _describe_doubt(report: Report, target: str) -> str:
    """Say why a load is unknown: some kernels fail if they are called, or vyre can't tell."""
    loads = [each for each in report.loads if each.target == target and each.status != "skipped"]
    failing = sum(each.kernels - each.native - each.jit for each in loads)
    doubts = [f for each in loads for f in each.findings if f.severity == "unknown"]
    if not (failing and all(map(fails_only_if_called, doubts))):
        return "may not load"
    return (
        f"can't run {failing:,} of its {pluralize(sum(each.kernels for each in loads), 'kernel')}"
    )


def _describe_several(statuses: _Statuses, noun: str) -> Iterator[str]:
    """Yield a clause for each group of targets on which the same ones do worst, worst first."""
    groups: dict[tuple[str, tuple[str, ...], int], list[str]] = {}
    for worst in "blocked", "unknown", "ok":
        for target, by_name in list(statuses.items()):
            if names := tuple(name for name, status in by_name.items() if status == worst):
                groups.setdefault((worst, names, len(statuses.pop(target))), []).append(target)
    for (status, names, total), targets in groups.items():
        on, is_one = join_some(targets, 12), len(names) == 1
        if status == "ok":
            yield f"{pluralize(total, noun)} {'loads' if is_one else 'load'} on {on}"
            continue
        verb = "fails" if is_one else "fail"
        if status == "unknown":
            verb = "may not fully load"
        shown = join_some((name.rpartition("/")[2] for name in names), 2)
        yield f"{len(names):,} of {pluralize(total, noun)} {verb} on {on}: {shown}"
