"""What a report says about the several GPUs of a run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from vyre_cli.analysis.positions import format_position
from vyre_cli.model.input_limits import MOST_GPUS
from vyre_cli.model.result import DeviceUse, LaunchResult
from vyre_cli.model.text import format_bytes, pluralize, shorten
from vyre_cli.programs.record import RecordedCall, RunRecord
from vyre_cli.rules.resources import SharedMemoryOptIn

_REPEAT_OPT_IN = "repeat the opt-in on each GPU: it holds only for the one that is current"


def name_numbers(noun: str, numbers: Iterable[int]) -> str:
    """Name some GPUs or ranks, as in "GPUs 0, 2-7"."""
    ordered, parts = sorted(numbers), []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return f"{noun}{'s' if len(ordered) > 1 else ''} {', '.join(parts)}"


def explain_opt_in(result: LaunchResult, opted_in_on: Iterable[int]) -> LaunchResult:
    """Tell where the opt-in that a launch lacks was made."""
    elsewhere = f"; the program opted in only on {name_numbers('GPU', opted_in_on)}"
    if not result.breaks(SharedMemoryOptIn.name):
        return result
    return result.with_findings(
        replace(each, message=each.message + elsewhere, fixes=(_REPEAT_OPT_IN,))
        if each.rule == SharedMemoryOptIn.name
        else each
        for each in result.findings
    )


def name_gpus(call: RecordedCall) -> RecordedCall:
    """Have a call's result and each of its findings say on which GPUs it was made."""
    if not call.gpus:
        return call
    result, where = call.result, name_numbers("GPU", call.gpus)
    findings = tuple(replace(f, message=f"on {where}, {f.message}") for f in result.findings)
    return call._replace(
        result=replace(
            result,
            source=result.source._replace(devices=tuple(sorted(call.gpus))),
            diagnostic=replace(result.diagnostic, findings=findings),
        )
    )


def describe_gpus(record: RunRecord) -> Iterator[str]:
    """Yield each GPU's launches and peak, with one line for GPUs that agree."""
    if record.gpus == 1:
        yield from (_describe_peak(each) for each in record.devices if each.peak_bytes)
        return
    alike: dict[str, list[int]] = {}
    for use in record.devices:
        said = [pluralize(use.launches, "launch")]
        if use.peak_bytes:
            said.append(_describe_peak(use))
        alike.setdefault(", ".join(said), []).append(use.ordinal)
    for text, indexes in alike.items():
        yield f"{name_numbers('GPU', indexes)}: {'each ' if len(indexes) > 1 else ''}{text}"


def describe_missing_gpus(record: RunRecord) -> Iterator[str]:
    posed = pluralize(record.gpus, "GPU")
    for text in sorted(record.invalid_gpu_lists)[:3]:
        listed = f"CUDA_VISIBLE_DEVICES={shorten(text, 100)}"
        yield f"{listed} names a GPU twice, or one that isn't there: vyre posed as {posed} (--gpus)"
    if not record.missing_gpus:
        return
    ordinal, visible = max(record.missing_gpus)
    asked = f"the program asked for GPU {ordinal}"
    if visible < record.gpus:
        yield f"{asked}, and CUDA_VISIBLE_DEVICES left it {visible} of the {posed}"
    elif ordinal < MOST_GPUS:
        yield f"{asked}, and vyre posed as {posed}: pass --gpus {ordinal + 1} or more"


def _describe_peak(use: DeviceUse) -> str:
    peak, capacity = format_bytes(use.peak_bytes), format_bytes(use.capacity_bytes)
    where = f", at {format_position(use.peak_site)}" if use.peak_site else ""
    return f"peak memory {peak} of {capacity}{where}"
