"""Telling whether a made-up value caused a refusal, by a second run with another fill."""

from collections.abc import Hashable
from dataclasses import replace

from vyre_cli.model.findings import Finding, as_unknown
from vyre_cli.programs.record import RecordedCall, RunRecord
from vyre_cli.programs.verdicts import AFTER_READ
from vyre_cli.rules.geometry import ZeroBlockSize, ZeroGridSize

_SMALL_FILL = 1  # which is safe as an index or a count
_LARGE_FILL = 4097  # which gives at least one block, however it is divided among them


def choose_other_fill(record: RunRecord) -> int | None:
    """Return the fill for a second run, or None if no refusal follows an unknown read."""
    doubted = [call.result for call in record.calls if _is_in_doubt(call)]
    if not doubted or record.ending.interrupted:
        return None
    empty = ZeroGridSize.name, ZeroBlockSize.name
    is_empty = any(result.breaks(rule) for result in doubted for rule in empty)
    fill = _LARGE_FILL if is_empty else _SMALL_FILL
    return fill + 1 if fill == record.fill else fill


def settle_refusals(record: RunRecord, second: RunRecord | None) -> None:
    """Keep the refusals that the second run made too, and make the others unknown."""
    repeated = {_identify(call) for call in second.calls} if second else set()
    for number, call in enumerate(record.calls):
        if not _is_in_doubt(call):
            continue
        result = call.result
        if second and _identify(call) in repeated:
            assumption = f"{AFTER_READ}: it is the same if they are {second.fill}"
            others = tuple(each for each in result.assumptions if each != AFTER_READ)
            diagnostic = replace(result.diagnostic, assumptions=(*others, assumption))
            result = replace(result, diagnostic=diagnostic)
        else:
            why = "that may come from a made-up result"
            if second:
                why += f": with --fill {second.fill} the program doesn't make this call"
            result = result.with_findings(_doubt(each, why) for each in result.findings)
        record.calls[number] = call._replace(result=result)


def _is_in_doubt(call: RecordedCall) -> bool:
    return call.follows_unknown_read and call.result.status == "blocked"


def _identify(call: RecordedCall) -> Hashable:
    result = call.result
    errors = tuple(each.message for each in result.findings if each.severity == "error")
    return result.name, result.envelope.shape, errors, call.site


def _doubt(finding: Finding, why: str) -> Finding:
    if finding.severity != "error":
        return finding
    return as_unknown(finding, f"{finding.message}, but {why}")
