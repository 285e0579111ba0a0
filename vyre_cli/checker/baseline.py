"""`--baseline`: silencing what an earlier report already holds.

Lines move and sizes change, so findings are matched by GPU, rule, kernel and file name. Each
finding of the baseline then stands for one finding of that kind, and no more.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import inf
from typing import NamedTuple

from vyre_cli.analysis.positions import find_position
from vyre_cli.checker.silence import silence, site_of
from vyre_cli.checker.targets import TargetLookup, from_flags
from vyre_cli.model.device import model_of
from vyre_cli.model.errors import InputError
from vyre_cli.model.findings import Finding
from vyre_cli.model.result import LoadResult, Report, Result, TargetRun, count_launches
from vyre_cli.model.text import join_some, pluralize, shorten
from vyre_cli.readers.baselines import Baseline, GpuModel, ReportedFinding
from vyre_cli.rules import RULES

_SEVERITIES = ("warning", "unknown", "error")  # the worst is last
_NAMING_VALUES = ("axis", "call", "field", "library", "reason")  # these say which fault it is


class _Occurrence(NamedTuple):
    line: int | None
    message: str
    severity: int
    point: tuple[tuple[str, int], ...]  # the first that fails


_FindGpu = Callable[[str], Hashable]


def apply_baseline(report: Report, baseline: Baseline) -> None:
    """Silence the findings that the baseline holds, and accept the runs that fail as its did."""
    report.inputs.append(baseline.path)
    now = {result.target: model_of(result.device) for result in report.results}
    find_gpu = cache(lambda target: _find_model(target, baseline, now))
    old = [(_kind_of(each, find_gpu), each.finding, each.line) for each in baseline.findings]
    before = _group(old)
    kernels: dict[Hashable, set[str]] = {}
    for kind, finding, _ in old:
        for severity in range(_SEVERITIES.index(finding.severity) + 1):
            kernels.setdefault((kind, severity), set()).update(finding.values.get("kernels", ()))

    current = {
        number: [(_kind_of(each, now.get), each.finding, each.line) for each in _describe(result)]
        for number, result in enumerate(report.results)
        if result.findings
    }
    groups = _group(each for found in current.values() for each in found)
    held = {kind: _match(found, before.get(kind, ())) for kind, found in groups.items()}
    count = 0
    for number, found in current.items():
        result, quiet = report.results[number], []
        for kind, finding, line in found:
            occurrence = _occurrence_of(finding, line)
            if not (listed := finding.values.get("kernels")):
                is_held = occurrence in held[kind]
            else:  # of a file, whose kernels must each be in the baseline
                known = kernels.get((kind, occurrence.severity), set())
                new = [name for name in listed if name not in known]
                is_held = not new
                if known and new:
                    result = _name_new_kernels(result, finding, new)
            if is_held:
                quiet.append(finding)
        result = silence(result, quiet, "it is in the baseline")
        report.results[number] = replace(result, silenced=tuple(quiet))
        count += len(quiet)
    _accept_failures(report, baseline, now.get, find_gpu)
    if count:
        report.notices.append(f"{pluralize(count, 'finding')} in {baseline.path} not shown")


def _find_model(target: str, baseline: Baseline, now: Mapping[str, GpuModel]) -> Hashable:
    """Return what a target of the baseline is. An older report has only its name."""
    if known := baseline.gpus.get(target) or now.get(target):
        return known
    if not target.lower().startswith("local"):
        with suppress(InputError):
            return model_of(TargetLookup().devices(from_flags([target]))[0])
    return target


def _describe(result: Result) -> Iterator[ReportedFinding]:
    """Yield a result's findings as its JSON would be read."""
    is_load = isinstance(result, LoadResult)
    package = result.package if isinstance(result, LoadResult) else None
    for finding in result.findings:
        site = site_of(result, finding)
        yield ReportedFinding(
            finding=finding,
            target=result.target,
            kernel=None if is_load else result.name,
            launch=result.source.label,
            origin=result.origin,
            package=package.name if package and package.kind == "distribution" else None,
            path=site.path if site else result.origin,
            line=find_position(site)[0] if site else None,
        )


def _kind_of(each: ReportedFinding, find_gpu: _FindGpu) -> Hashable:
    finding, rule = each.finding, RULES.get(each.finding.rule)
    subject: Hashable
    if rule and rule.about_the_spec:
        subject = os.path.basename(each.path or "")
    elif each.kernel is None:  # without the versions in names such as _C.cpython-312-x86_64.so
        subject = each.package, re.split(r"[/\\!]", each.origin or "")[-1].partition(".")[0]
    else:  # a trace or a binary may have a new name each time
        subject = each.kernel, each.launch, each.line and os.path.basename(each.path or "")
    named = tuple(str(finding.values.get(name)) for name in _NAMING_VALUES)
    return find_gpu(each.target), finding.rule, subject, named


def _occurrence_of(finding: Finding, line: int | None) -> _Occurrence:
    severity = _SEVERITIES.index(finding.severity)
    return _Occurrence(line, finding.message, severity, tuple(finding.vars.items()))


def _group(
    findings: Iterable[tuple[Hashable, Finding, int | None]],
) -> dict[Hashable, dict[_Occurrence, None]]:
    groups: dict[Hashable, dict[_Occurrence, None]] = {}
    for kind, finding, line in findings:
        groups.setdefault(kind, {})[_occurrence_of(finding, line)] = None
    return groups


def _match(now: Iterable[_Occurrence], before: Iterable[_Occurrence]) -> set[_Occurrence]:
    """Pair occurrences of one kind, the most alike first, and return those of `now` that pair."""
    held: set[_Occurrence] = set()
    left = list(before)
    likenesses: tuple[Callable[[_Occurrence], Hashable], ...] = (
        lambda each: each,
        lambda each: each.message,
        lambda each: each.line,
        lambda _: None,
    )
    for likeness in likenesses:
        spare: dict[Hashable, list[_Occurrence]] = {}
        for old in reversed(left):
            spare.setdefault(likeness(old), []).append(old)
        for new in now:
            alike = [] if new in held else spare.get(likeness(new), [])
            at = next((n for n in reversed(range(len(alike))) if _covers(alike[n], new)), None)
            if at is not None:
                del alike[at]
                held.add(new)
        left = [old for alike in spare.values() for old in reversed(alike)]
    return held


def _covers(old: _Occurrence, new: _Occurrence) -> bool:
    """Tell whether a finding is no worse than an old one, and fails at no smaller size."""
    sizes = dict(old.point)
    if old.point and not new.point:
        return False
    return new.severity <= old.severity and all(n >= sizes.get(name, n) for name, n in new.point)


def _name_new_kernels(result: Result, finding: Finding, names: list[str]) -> Result:
    listed = join_some((shorten(name, 80) for name in names), 3)
    named = replace(finding, message=f"{finding.message}; not in the baseline: {listed}")
    findings = tuple(named if each is finding else each for each in result.findings)
    return replace(result, diagnostic=replace(result.diagnostic, findings=findings))


def _accept_failures(
    report: Report, baseline: Baseline, find_now: _FindGpu, find_before: _FindGpu
) -> None:
    """Accept the tests that fail no earlier than in the baseline, and the runs with no other."""
    before = {(t.name, find_before(t.target), t.outcome): t.launches for t in baseline.tests}
    launches = Counter[tuple[str | None, str]]()
    for result in report.results if report.tests else ():
        launches[result.source.test, result.target] += count_launches([result])
    for number, test in enumerate(report.tests):
        needed = before.get((test.name, find_now(test.target), test.outcome), inf)
        if not test.has_ended_well and launches[test.name, test.target] >= needed:
            report.tests[number] = test._replace(is_in_baseline=True)
    failing = {test.target for test in report.tests if test.is_unaccepted_failure}
    report.runs = [
        run if run.target in failing else _accept_run(run, baseline, find_now, find_before)
        for run in report.runs
    ]


def _accept_run(
    run: TargetRun, baseline: Baseline, find_now: _FindGpu, find_before: _FindGpu
) -> TargetRun:
    """Accept a run that exits as the baseline's did, and gets at least as far."""
    if run.timed_out or run.interrupted or run.exit_code < 0:
        return run
    is_held = any(
        find_before(old.target) == find_now(run.target)
        and run.exit_code in (0, old.exit_code)
        and (run.launches >= old.launches or not run.exit_code)
        and old.unsupported_calls.issuperset(run.unsupported_calls)
        for old in baseline.runs
    )
    return run._replace(failure=None) if is_held else run
