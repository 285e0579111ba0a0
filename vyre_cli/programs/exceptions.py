"""Refusals that a library makes before CUDA sees a launch, read from its exception."""

import json
from contextlib import suppress
from pathlib import Path

from vyre_cli.analysis.error_matching import ErrorMatcher
from vyre_cli.model.device import Device, cc
from vyre_cli.model.error_messages import ErrorDetail
from vyre_cli.model.findings import Finding
from vyre_cli.model.text import dotted
from vyre_cli.programs.calls import Refusal
from vyre_cli.programs.recorder import Recorder
from vyre_cli.programs.sites import CallStack
from vyre_cli.readers.logs import cuda_errors
from vyre_cli.rules import INVALID_CALL, RULES, STREAM_CAPTURE, TENSOR_MAP_INVALID
from vyre_cli.rules.cooperative import CooperativeResidency
from vyre_cli.rules.geometry import BlockExceedsDeviceMax
from vyre_cli.rules.requirements import SmVersion
from vyre_cli.rules.resources import SharedMemoryExceeded

EXCEPTION_WATCH = Path(__file__).with_name("pytest_plugin") / "_vyre_exceptions.py"
# The rules' names for the two sides, which the wordings call `required` and `limit`.
_SIDES = {
    SharedMemoryExceeded.name: ("total", "device_max"),
    BlockExceedsDeviceMax.name: ("requested", "device_max"),
    CooperativeResidency.name: ("required", "limit"),
}


def read_exception_notes(folder: Path, recorder: Recorder) -> None:
    """Judge each exception that a process or a thread died of, as `EXCEPTION_WATCH` noted it."""
    for note in sorted(folder.glob("exceptions.*")):
        for line in note.read_bytes().splitlines():
            with suppress(json.JSONDecodeError):  # its process was killed as it wrote
                facts = json.loads(line)
                stack = recorder.sites.read_traceback(facts["stack"])
                is_refusal = judge_exception(recorder, facts["name"], facts["text"], stack)
                if facts["name"] == "AssertionError" and not is_refusal:
                    recorder.record.has_failed_assertion = True
                if facts["is_thread"] and not is_refusal:
                    recorder.record.losses.append(f"a thread died of {facts['name']}")


def judge_exception(recorder: Recorder, name: str, text: str, stack: CallStack) -> bool:
    """Record an exception as a refusal if `explain` is sure of it, and tell whether it is one.

    One that only passes on a refusal that is already recorded adds nothing.
    """
    for match in ErrorMatcher(cuda_errors()).in_log(text.splitlines()):
        detail = match.detail
        if not (detail and match.certain and match.kind == "refusal"):
            continue
        rules = [rule for rule in detail.rules if rule in RULES and RULES[rule].severity == "error"]
        if not rules:
            continue
        calls = (each for each in recorder.entries.values() if each.stack.test == stack.test)
        refused = [each for each in calls if each.result.status == "blocked"]
        if match.cuda and not refused:  # a stand-in gave it, for what vyre doesn't model
            continue
        if not any(
            match.cuda or each.stack.python == stack.python or any(map(each.result.breaks, rules))
            for each in refused
        ):
            finding = _describe(rules[0], name, detail, recorder.record.device)
            recorder.add_refusal(Refusal(name, finding, stack))
        return True
    return False


def _describe(rule: str, call: str, detail: ErrorDetail, device: Device) -> Finding:
    values, sentences = dict(detail.values), [f"{detail.text.rstrip('.')}.", detail.note]
    if rule == SmVersion.name:
        values = {"required": None, **values, "actual": dotted(device.compute_capability)}
        if "gpu" not in values:
            sentences.append(f"The GPU is sm_{cc(device)}.")
    elif rule in (STREAM_CAPTURE.name, INVALID_CALL.name):
        values = {"call": call, "error": detail.number}
    elif rule == TENSOR_MAP_INVALID.name:
        values = dict.fromkeys(("field", "requested", "allowed"))
    for side, word in zip(_SIDES.get(rule, ()), ("required", "limit"), strict=False):
        values.setdefault(side, values.get(word))
    return Finding(rule, "error", " ".join(filter(None, sentences)).rstrip("."), values)
