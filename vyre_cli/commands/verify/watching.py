"""Repeating some trials in a child under `vyre watch`'s library, to test that too."""

import pickle
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from vyre_cli.commands.verify.on_gpu import try_kernel
from vyre_cli.commands.verify.records import GpuTrials, KernelTrials
from vyre_cli.commands.watch.journal import Event
from vyre_cli.live.context import Context
from vyre_cli.live.driver import start
from vyre_cli.model.errors import InputError
from vyre_cli.programs.full_disk import explain_full_disk
from vyre_cli.programs.platforms import check_platform
from vyre_cli.programs.record import Ending

_FAMILIES = "axes", "zero sizes", "registers", "shared memory", "cooperative", "clusters"
_TIMEOUT_SECONDS = 120


def watch_trials(record: GpuTrials) -> GpuTrials:
    """Return the record with CUPTI's callbacks for the first kernel of some families."""
    first: dict[str, int] = {}
    for at, each in enumerate(record.kernels):
        if each.attributes and each.test_kernel.family in _FAMILIES:
            first.setdefault(each.test_kernel.family, at)
    kernels = tuple(
        each._replace(is_watched=at in first.values()) for at, each in enumerate(record.kernels)
    )
    try:
        with explain_full_disk():
            callbacks, failure = _watch_child(record, [each for each in kernels if each.is_watched])
    except InputError as error:
        return record._replace(why_unwatched=error.message)
    return record._replace(kernels=kernels, callbacks=callbacks, watch_failure=failure)


def _watch_child(record: GpuTrials, kernels: list[KernelTrials]) -> tuple[tuple[Event, ...], str]:
    """Return the child's callbacks, and how it failed if it did."""
    check_platform("watch")
    from vyre_cli.commands.watch.watcher import Watcher, explain_other_injection

    if problem := explain_other_injection():
        raise InputError(problem)
    with Watcher() as watcher:
        plan = Path(watcher.folder, "trials")
        plan.write_bytes(pickle.dumps((record.device, kernels)))
        code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.repeat_trials()"
        command = [sys.executable, "-c", code, str(plan)]
        ending, journals, _ = watcher.run(command, None, _TIMEOUT_SECONDS, inject=True)
    if ending.interrupted:
        raise KeyboardInterrupt
    failure = _describe_failure(ending)
    for journal in journals:
        if not failure and (problem := journal.explain_silence()):
            raise InputError(problem)
    # The file keeps no stack and no code.
    callbacks = tuple(
        replace(event, stack=b"", images=[b""] * len(event.images))
        for journal in journals
        for event in journal.events
    )
    return callbacks, failure


def _describe_failure(ending: Ending) -> str:
    if ending.timed_out:
        return f"was stopped after {_TIMEOUT_SECONDS} s"
    if ending.exit_code < 0:
        return f"died of signal {-ending.exit_code}"
    return f"exited with {ending.exit_code}" if ending.exit_code else ""


def repeat_trials() -> None:
    device, kernels = pickle.loads(Path(sys.argv[1]).read_bytes())
    start()
    with ExitStack() as cleanup, (context := Context(device, cleanup)).current():
        for each in kernels:
            try_kernel(context, each.test_kernel, [answer.shape for answer in each.answers])
