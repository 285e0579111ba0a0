"""What a run made up or may have missed, as findings."""

from collections.abc import Iterator
from dataclasses import replace

from vyre_cli.model.findings import Diagnostic, Finding, diagnose, finding_location
from vyre_cli.model.request import LaunchSource
from vyre_cli.model.result import LaunchResult
from vyre_cli.model.text import join_some, pluralize
from vyre_cli.programs.record import MadeUpRead, RecordedCall, RunRecord
from vyre_cli.rules import DEVICE_RESULT_READ, LAUNCHES_UNSEEN
from vyre_cli.rules.base import Violation


def add_doubts(calls: list[RecordedCall], record: RunRecord) -> None:
    """Add each doubt to the launch before it or, failing that, to another of its test's.

    A read in a test that launches nothing gets a result of its own.
    """
    checked = [n for n, call in enumerate(calls) if call.result.status != "skipped"]
    if not checked:
        return
    unrefused = [n for n in checked if calls[n].result.status != "blocked"] or checked
    by_slot = {slot: n for n in unrefused for slot in calls[n].slots}
    by_test = {calls[n].result.source.test: n for n in (*checked, *reversed(unrefused))}
    for slot, test, finding in _list_doubts(record):
        at = by_slot.get(slot, unrefused[0])
        if test and test not in by_test:
            calls.append(_describe_lone_read(finding, test, record))
            continue
        if calls[at].result.source.test != test:
            at = by_test.get(test, at)
        result = calls[at].result
        is_open = finding.severity == "unknown" and result.status == "ok"
        status = "unknown" if is_open else result.status
        diagnostic = Diagnostic(status, (*result.findings, finding), result.assumptions)
        calls[at] = calls[at]._replace(result=replace(result, diagnostic=diagnostic))


def _describe_lone_read(finding: Finding, test: str, record: RunRecord) -> RecordedCall:
    result = LaunchResult(
        device=record.device,
        diagnostic=diagnose([finding]),
        source=LaunchSource("run", test=test),
        kernel="a read",
    )
    return RecordedCall(result=result, site=finding_location(finding), repeats=1, is_launch=False)


def _list_doubts(record: RunRecord) -> Iterator[tuple[int, str | None, Finding]]:
    """Yield each finding with the slot of the launch before it, or 0, and its test."""
    reads: dict[MadeUpRead, int] = {}
    for read in record.reads:
        reads.setdefault(read._replace(slot=0), read.slot)
    open_sites = {(read.site, read.test) for read in reads if record.is_unknown(read)}
    for read, slot in reads.items():
        # A line is shown once, so its warning must not stand in for its unknown.
        if record.is_unknown(read) or (read.site, read.test) not in open_sites:
            yield slot, read.test, _describe_read(read, record)
    losses = list(record.losses)
    if left := len(record.ending.still_running):
        losses.append(f"{pluralize(left, 'process')} outlived the command")
    if record.failed_children and not record.may_fail:
        programs = join_some(record.failed_children, 3)
        losses.append(f"a process of {programs} failed, though the command didn't")
    yield from ((0, None, describe_loss(reason)) for reason in dict.fromkeys(losses))


def describe_loss(reason: str) -> Finding:
    return LAUNCHES_UNSEEN.finding(Violation(True, reason=reason), None)


def _describe_read(read: MadeUpRead, record: RunRecord) -> Finding:
    violation = Violation(True, fill=record.fill)
    if read.is_managed_or_mapped:
        violation.saying(DEVICE_RESULT_READ.about_managed_or_mapped)
    elif record.has_cpu_values:
        violation.saying(DEVICE_RESULT_READ.about_marked)
    finding = DEVICE_RESULT_READ.finding(violation, read.site)
    return replace(finding, severity="unknown") if record.is_unknown(read) else finding
