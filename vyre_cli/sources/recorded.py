"""Joining what the rules say of a line of `--record` with what its run had found."""

from dataclasses import replace

from vyre_cli.model.device import model_of
from vyre_cli.model.findings import Diagnostic, Finding, as_unknown, diagnose
from vyre_cli.model.result import LaunchResult
from vyre_cli.model.trace import TracedLaunch
from vyre_cli.rules import LAUNCH_RULES, LOAD_RULES
from vyre_cli.rules.resources import SharedMemoryOptIn

_JUDGED_WITH_BINARY = frozenset(rule.name for rule in LAUNCH_RULES)
_JUDGED_WITHOUT = _JUDGED_WITH_BINARY - {rule.name for rule in LOAD_RULES}


def add_recorded_findings(
    result: LaunchResult, launch: TracedLaunch, *, has_binary: bool
) -> LaunchResult:
    """Complete the result for a recorded call. `has_binary` if its code was read again."""
    facts, ran_on, device = launch.record.recorded, launch.device, result.device
    if not facts or result.status == "skipped":
        return result
    is_same_gpu = ran_on and model_of(ran_on) == model_of(device)
    judged, recorded = _allow_fallback(result), list(facts.findings)
    if not facts.is_launch:  # it was judged as a launch, of which only its own rules count
        severities = {each.rule: each.severity for each in recorded if not facts.is_undecidable}
        judged = [replace(f, severity=severities[f.rule]) for f in judged if f.rule in severities]
        result = replace(result, shape=None, threads_per_block=None, diagnostic=Diagnostic("ok"))
    if is_same_gpu and not has_binary:  # the run had the code, and so fewer doubts
        judged = [each for each in judged if each.severity == "error"]
    elif not facts.is_undecidable:
        anew = _JUDGED_WITH_BINARY if has_binary else _JUDGED_WITHOUT
        # What the run could not blame on the program stays unknown.
        refused = {each.rule for each in judged if each.severity == "error" and not has_binary}
        recorded = [
            each
            for each in recorded
            if each.rule not in anew or (each.severity == "unknown" and each.rule in refused)
        ]
    if not is_same_gpu:
        recorded = [_doubt(each, ran_on.name if ran_on else "another GPU") for each in recorded]
    rules = {each.rule for each in recorded}
    findings = [*recorded, *(each for each in judged if each.rule not in rules)]
    return replace(result, diagnostic=diagnose(findings, result.assumptions))


def _allow_fallback(result: LaunchResult) -> list[Finding]:
    """Return the findings. A refused opt-in is a warning if the launch fits without one."""
    shape, static = result.shape, result.resources.static_shared if result.resources else 0
    needs_none = (
        shape
        and shape.grid
        and shape.dynamic_shared + static <= result.device.max_shared_per_block
        and shape.dynamic_shared <= (shape.max_dynamic_shared or 0)
    )
    return [
        replace(each, severity="warning")
        if needs_none and (each.rule, each.severity) == (SharedMemoryOptIn.name, "error")
        else each
        for each in result.findings
    ]


def _doubt(finding: Finding, gpu: str) -> Finding:
    if finding.severity != "error":
        return finding
    message = f"on {gpu}: {finding.message}; only a run can tell for this GPU"
    return as_unknown(finding, message)
