"""Comparing what `vyre watch` makes of CUPTI's callbacks with the launches that were made."""

from collections.abc import Iterator

from vyre_cli.commands.verify.kernels import SYMBOL
from vyre_cli.commands.verify.records import Comparison, DriverAnswer, GpuTrials
from vyre_cli.commands.watch.handles import HandleTracker, Loaded, SeenCall
from vyre_cli.model.errors import InputError
from vyre_cli.model.shape import Shape
from vyre_cli.programs.calls import Purpose

WATCH = "watch"


def compare_callbacks(record: GpuTrials) -> Iterator[Comparison]:
    """The watched kernels were loaded in their order, each as a module of its own."""
    if record.watch_failure:  # the same trials ended well without the library
        yield Comparison(
            WATCH, "the watched process to end well", f"that it {record.watch_failure}", False
        )
        return
    modules: dict[Loaded, list[SeenCall]] = {}
    tracker = HandleTracker()
    try:
        for seen in (each for event in record.callbacks for each in tracker.follow(event)):
            if seen.function and seen.function.module and seen.function.symbol == SYMBOL:
                modules.setdefault(seen.function.module, []).append(seen)
    except (ValueError, TypeError, InputError):
        raise InputError(f"{record.device.target}: a callback's fields are damaged") from None
    calls_by_kernel = (calls if module.event.images else [] for module, calls in modules.items())
    for tried in (each for each in record.kernels if each.is_watched):
        calls = next(calls_by_kernel, [])
        for answer in tried.answers:
            is_seen = any(_shows(seen, answer) for seen in calls)
            said = f"its launch, with code {answer.error}", "that" if is_seen else "nothing of it"
            yield Comparison(WATCH, *said, is_seen, tried.test_kernel, answer.shape)


def _shows(seen: SeenCall, answer: DriverAnswer) -> bool:
    if seen.event.code != answer.error:
        return False
    if seen.purpose == Purpose.OPT_IN:  # a refused one ends its trial
        wanted = answer.shape.max_dynamic_shared
        return bool(answer.error) and seen.shape.max_dynamic_shared == wanted
    return seen.purpose == Purpose.LAUNCH and _arguments(seen.shape) == _arguments(answer.shape)


def _arguments(shape: Shape) -> tuple[object, ...]:
    cluster = shape.cluster if any(shape.cluster or ()) else None
    return shape.grid, shape.block, shape.dynamic_shared, cluster, shape.cooperative
