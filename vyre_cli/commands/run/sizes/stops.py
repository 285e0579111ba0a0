"""Telling from one run why its size doesn't work."""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from vyre_cli.checker.silence import apply_ignore_comments, site_of
from vyre_cli.commands.run.sizes.runner import SizeRun
from vyre_cli.commands.run.sizes.search import Outcome, SizeSearch
from vyre_cli.model.findings import Finding
from vyre_cli.model.location import Location
from vyre_cli.model.result import Report, Result
from vyre_cli.model.sizes import SizeStop
from vyre_cli.model.text import format_bytes, shorten
from vyre_cli.programs.memory import NEAR_PEAK
from vyre_cli.programs.record import RunRecord
from vyre_cli.programs.report import add_outcome
from vyre_cli.programs.sites import find_python_site
from vyre_cli.render.pytest_verdicts import judge_tests
from vyre_cli.render.sentences import level_of
from vyre_cli.rules import DEVICE_RESULT_READ, LAUNCHES_UNSEEN, OUT_OF_MEMORY, RULES

MEMORY, NEAR_CAPACITY, _CUT_SHORT = "memory", "near capacity", "cut short"
_NO_LAUNCH, _LOST_LAUNCHES = "no launch", "lost launches"
_OUTPUT_LINES, _MESSAGE_WIDTH = 15, 300
_FRAME = re.compile(r'^(?:\[rank\d+\]: )? +File "(.+)", line (\d+)', re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: )?([\w.]*(?:Error|Exception)\b.*)", re.MULTILINE)
_NUMBER = re.compile(r"\w*\d[\w.,]*")


class StopCause(NamedTuple):
    """A stop, with the finding behind it if it has one."""

    stop: SizeStop
    result: Result | None = None
    finding: Finding | None = None


class Trial:
    """The report of one size, and its causes of failure, by keys that other sizes can share.

    Whatever gives that report a nonzero exit code is a cause, except for made-up reads and the keys
    in `standing`: the doubts that the lowest size with a launch has too.
    """

    def __init__(
        self, name: str, size: int, run: SizeRun, gate: Report, standing: frozenset[Hashable] | None
    ) -> None:
        self.size, self.run = size, run
        self.report = report = Report(strict=gate.strict, allow_unknown=gate.allow_unknown)
        add_outcome(report, run.record, f"{run.record.device.target} at {name} = {size}")
        self._checked_nothing = bool(report.errors)
        report.results = apply_ignore_comments(report.results, report)
        found = dict(self._list_findings())
        self.findings = frozenset(found)
        self.refusals = {key for key, cause in found.items() if cause.stop.status == "blocked"}
        if standing is None:
            doubts = (key for key, cause in found.items() if cause.stop.status == "unknown")
            standing = frozenset(doubts) - {MEMORY, NEAR_CAPACITY}
        self.standing = standing
        self.causes = {
            key: cause
            for key, cause in found.items()
            if key not in standing or cause.stop.status == "blocked"
        }
        if MEMORY in self.causes:  # so that both only ever begin, as the size grows
            self.causes[NEAR_CAPACITY] = self.causes[MEMORY]
        elif failure := next(self._list_failures(), None):
            self.causes.update([failure])
        seen = {key: e for key, e in self.causes.items() if e.stop.rule != LAUNCHES_UNSEEN.name}
        self.causes = seen or self.causes  # a launcher kills the other ranks when one fails

    @property
    def outcome(self) -> Outcome:
        is_cut_short = _CUT_SHORT in self.causes
        return Outcome(
            stops=frozenset(self.causes),
            is_ceiling=is_cut_short or MEMORY in self.causes,
            is_cut_short=is_cut_short,
            is_empty=self.causes.keys() == {_NO_LAUNCH},
        )

    def _list_findings(self) -> Iterator[tuple[Hashable, StopCause]]:
        """Yield the findings that fail the command, but for made-up reads.

        Those begin where vyre stops computing values, which is no limit of the GPU's.
        """
        for result in self.report.results:
            for finding in result.findings:
                is_read = finding.rule == DEVICE_RESULT_READ.name
                if level_of(finding, self.report) == "error" and not is_read:
                    yield self._describe_finding(result, finding)

    def _describe_finding(self, result: Result, finding: Finding) -> tuple[Hashable, StopCause]:
        site, name = site_of(result, finding), result.name.partition("<")[0].rpartition("::")[2]
        key: Hashable = finding.rule, site, name, finding.values.get("axis")
        message = f"{name}: {finding.message}"
        if finding.rule == LAUNCHES_UNSEEN.name:  # which any launch may carry
            key, message = (finding.rule, site, _NUMBER.sub("", finding.message)), finding.message
        if finding.rule == OUT_OF_MEMORY.name:  # whose site moves up the program as the size grows
            is_fatal = finding.severity != "warning" and result.name != NEAR_PEAK
            key, message = MEMORY if is_fatal else NEAR_CAPACITY, finding.message
        is_strict_refusal = finding.severity == "warning" and RULES[finding.rule].errors
        stop = SizeStop(
            size=self.size,
            rule=finding.rule,
            status="blocked" if finding.severity == "error" or is_strict_refusal else "unknown",
            message=message,
            site=site,
            limit=finding.rule,
        )
        return key, StopCause(stop, result, finding)

    def _list_failures(self) -> Iterator[tuple[Hashable, StopCause]]:
        """Yield what fails the command without a finding. The first may explain the others."""
        report = self.report
        if failure := report.runs[0].failure:
            yield self._describe_failure(failure)
        for test in () if report.allow_unknown else judge_tests(report):
            if test.case.is_unaccepted_failure:
                said = f"{test.case.name}: {test.reason or 'it failed'}"
                yield _NUMBER.sub("", said), StopCause(self._make_stop(said, "failed test"))
        for error in report.errors:
            said = error.message.removeprefix(f"{report.runs[0].target}: ")
            if self._checked_nothing:
                key = _LOST_LAUNCHES if _may_hide_launches(self.run.record) else _NO_LAUNCH
                yield key, StopCause(self._make_stop(said, _NO_LAUNCH))
            else:  # such as a misspelled ignore comment
                yield said, StopCause(self._make_stop(said, "failure"))

    def _make_stop(self, message: str, limit: str) -> SizeStop:
        return SizeStop(
            size=self.size, rule=None, status="unknown", message=message, site=None, limit=limit
        )

    def _describe_failure(self, failure: str) -> tuple[Hashable, StopCause]:
        record, output, host_limit = self.run
        stop = self._make_stop(failure, "failure")
        if host_limit:
            said = f"the run took over {format_bytes(host_limit)} of host memory (--host-memory)"
            return _CUT_SHORT, StopCause(stop._replace(message=said, limit="host memory"))
        if record.ending.timed_out:
            said = f"the run took over {record.timeout:g} s (--timeout)"
            return _CUT_SHORT, StopCause(stop._replace(message=said, limit="timeout"))
        if not record.ending.exit_code:
            return _NUMBER.sub("", failure), StopCause(stop)
        output = _keep_first_rank(output)
        lines, site = output.splitlines(), _find_traceback_site(output)
        last = (_EXCEPTION.findall(output) or lines or [""])[-1].strip()
        message = f"{failure}: {shorten(last, _MESSAGE_WIDTH)}" if last else failure
        key = record.ending.exit_code, site, _NUMBER.sub("", last)
        if any(map(record.is_unknown, record.reads)):
            message += "; it had read made-up results, which may be why"
        shown = tuple(shorten(line, _MESSAGE_WIDTH) for line in lines[-_OUTPUT_LINES:])
        return key, StopCause(stop._replace(message=message, site=site, output=shown))


def list_sizes_to_confirm(search: SizeSearch) -> list[int]:
    """Return the largest size that works, and each edge that a library could have planned for."""
    unplanned = MEMORY, NEAR_CAPACITY, _CUT_SHORT
    edges = [size for key, size in search.find_edges().items() if key not in unplanned]
    edges += search.list_empty_start()[-1:]
    largest, least = search.find_largest_working(), min(search.outcomes)
    return sorted(
        {*(size for size in edges if size > least), *([] if largest is None else [largest])}
    )


def _may_hide_launches(record: RunRecord) -> bool:
    """Tell whether a run in which vyre saw no launch may have made one that it could check."""
    lost = record.losses, record.failed_children, record.ending.still_running
    unseen = record.static_runtimes, record.uses_jax
    return any((*lost, *unseen, *map(record.is_unknown, record.reads)))


def _keep_first_rank(output: str) -> str:
    """Return the traceback of the first rank that failed, if any, and not its launcher's."""
    if not (first := re.search(r"^(\[rank\d+\]: )Traceback", output, re.MULTILINE)):
        return output
    return "\n".join(line for line in output.splitlines() if line.startswith(first[1]))


def _find_traceback_site(output: str) -> Location | None:
    frames = _FRAME.findall(output.rpartition("Traceback (most recent call last)")[2])
    return find_python_site([(path, int(line)) for path, line in reversed(frames)])
