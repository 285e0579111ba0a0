"""A verdict for each pytest test, from its outcome and from the results that the report keeps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vyre_cli.model.findings import Status
from vyre_cli.model.pytest_cases import PytestCase
from vyre_cli.model.result import Report, Result, count_launches
from vyre_cli.render.view import View

MADE_UP_COMPARISON = "it compared made-up values, which counts as a pass"
_UNFINISHED = {
    "collected": "it was not run",
    "started": "it didn't finish",
    "untold": "pytest failed, and didn't tell where: the command replaces or ignores PYTHONPATH",
}


class PytestVerdict(NamedTuple):
    case: PytestCase
    status: Status
    reason: str | None  # for a status that none of its results explains
    results: Sequence[Result]

    @property
    def launches(self) -> int:
        return count_launches(self.results)


def judge_tests(report: Report) -> list[PytestVerdict]:
    results: defaultdict[tuple[str | None, str], list[Result]] = defaultdict(list)
    for result in report.results if report.tests else ():
        results[result.source.test, result.target].append(result)
    return [_judge(case, results[case.name, case.target]) for case in report.tests]


def list_test_lines(report: Report, view: View) -> Iterator[str]:
    """Yield a line of text for each test that needs one."""
    for verdict in judge_tests(report):
        case = verdict.case
        if verdict.status in ("blocked", "unknown") or case.has_compared_made_up or view.verbose:
            rules = {
                f.rule: None
                for result in verdict.results
                for f in result.findings
                if f.severity != "warning"
            }
            why = [
                verdict.reason,
                ", ".join(rules),
                case.has_compared_made_up and MADE_UP_COMPARISON,
            ]
            said = "; ".join(each for each in why if each)
            yield f"{case.name}: {verdict.status} on {case.target}{f': {said}' if said else ''}"


def _judge(case: PytestCase, results: Sequence[Result]) -> PytestVerdict:
    statuses = {result.status for result in results}
    if "blocked" in statuses:
        return PytestVerdict(case, "blocked", None, results)
    if case.is_in_baseline and "unknown" not in statuses:
        return PytestVerdict(case, "skipped", "its failure is in the baseline", results)
    if case.outcome == "failed":
        return PytestVerdict(case, "unknown", f"it failed: {case.detail}", results)
    if case.outcome in _UNFINISHED:
        return PytestVerdict(case, "unknown", _UNFINISHED[case.outcome], results)
    if "unknown" in statuses:
        return PytestVerdict(case, "unknown", None, results)
    if case.outcome == "skipped":
        return PytestVerdict(case, "skipped", case.detail, results)
    if any(each.status == "skipped" and (each.silenced or each.ignored) for each in results):
        return PytestVerdict(case, "skipped", "a baseline or a comment accepts a finding", results)
    return PytestVerdict(case, "ok", None, results)
