"""Turning what one run saw into results, notices and errors."""

import signal
from collections.abc import Hashable, Iterator
from dataclasses import replace

from vyre_cli.model.errors import InputError
from vyre_cli.model.input_limits import GIB
from vyre_cli.model.result import LaunchResult, Report, TargetRun
from vyre_cli.model.text import join_some, pluralize
from vyre_cli.programs.advice import adapt_advice
from vyre_cli.programs.doubts import add_doubts
from vyre_cli.programs.gpus import describe_gpus, describe_missing_gpus, name_gpus
from vyre_cli.programs.pytest_report import add_tests
from vyre_cli.programs.record import RecordedCall, RunRecord
from vyre_cli.programs.sites import is_installed
from vyre_cli.readers.files import relative_path

_SHARED_RUNTIME = (
    'build with `-cudart shared` (NVCC_APPEND_FLAGS="-cudart shared", or in CMake '
    "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)"
)
_ABOUT_JAX = (
    "JAX can't run on the stand-in libraries, since it takes the CPU unless it finds a GPU's files "
    "in /dev. On a machine with a GPU, use `vyre watch`"
)


def add_outcome(report: Report, record: RunRecord, label: str | None = None) -> None:
    """Add one run's results, notices and errors to a report. `label` names it in the notices."""
    calls, ending = _fold_calls(record.calls), record.ending
    calls = list(map(name_gpus, calls)) if record.gpus > 1 else calls
    add_doubts(calls, record)
    static = [f"the static cudart in {relative_path(path)}" for path in record.static_runtimes]
    launches = sum(call.repeats for call in calls if call.is_launch)
    run = TargetRun(
        target=record.device.target,
        exit_code=ending.exit_code,
        timed_out=ending.timed_out,
        interrupted=ending.interrupted,
        launches=launches,
        first_read=record.reads[0].site if record.reads else None,
        unseen_libraries=sorted(record.unseen_libraries),
        unsupported_calls=sorted([*record.unsupported_calls, *static]),
        failure="; ".join(_list_failures(record)) or None,
        devices=tuple(record.devices),
    )
    report.runs.append(run)
    report.results += (
        replace(result, location=site, source=result.source._replace(repeats=repeats))
        for result, site, repeats, *_ in calls
    )
    add_tests(report, record)
    notices = [*_describe_run(run, record), *_describe_sites(calls, record)]
    report.notices += (f"{label or run.target}: {notice}" for notice in notices)
    if all(call.result.status == "skipped" for call in calls):
        why = "every kernel is excluded" if run.launches else _explain_no_launch(run, record)
        report.errors.append(InputError(f"{run.target}: no launch was checked: {why}"))


def _fold_calls(calls: list[RecordedCall]) -> list[RecordedCall]:
    """Join the calls that differ only in their stacks, and share a site."""
    folded: dict[Hashable, RecordedCall] = {}
    for call in calls:
        result = call.result
        findings = tuple(each.message for each in result.findings)
        symbol = result.symbol if isinstance(result, LaunchResult) else None
        key = (
            result.name,
            symbol,
            result.envelope.shape,
            findings,
            call.site,
            call.is_launch,
            result.source.test,
        )
        if earlier := folded.get(key):
            repeats, slots = earlier.repeats + call.repeats, earlier.slots + call.slots
            folded[key] = earlier._replace(
                repeats=repeats, slots=slots, gpus=earlier.gpus | call.gpus
            )
        else:
            folded[key] = call._replace(result=adapt_advice(result))
    return list(folded.values())


def _describe_run(run: TargetRun, record: RunRecord) -> Iterator[str]:
    device, posed, ending = record.device, record.posed, record.ending
    yield from describe_gpus(record)
    yield from describe_missing_gpus(record)
    if posed and not (device.sm_count and device.memory_bytes):
        memory = (posed.memory_bytes or 0) / GIB
        shown = f"{posed.sm_count} SMs and {memory:.0f} GiB"
        yield f"the program was shown {shown}; name a product for its real figures"
    if not record.ran_elsewhere:
        yield from _list_failures(record)
    may_be_misled = record.reads and all(call.result.status != "blocked" for call in record.calls)
    if ending.exit_code > 0 and record.may_fail and not (ending.timed_out or ending.interrupted):
        yield f"the program exited with {ending.exit_code}, which --allow-failure accepts"
    elif (ending.timed_out or ending.interrupted or ending.exit_code) and may_be_misled:
        hint = "--fill gives it another number"
        if ending.exit_code > 0 and not (record.allow_failure or ending.timed_out):
            hint += ", and --allow-failure accepts its exit"
        made_up = "made up" if record.computes_values else f"all {record.fill}"
        yield f"it had read results, which are {made_up}: {hint}"
    elif record.has_failed_assertion and record.has_cpu_values and run.launches:
        yield (
            "it failed an assertion; if that compares results, note that they are the CPU's, "
            "whose rounding and random numbers differ from a GPU's"
        )
    for reason in sorted(record.no_values_reasons):
        yield f"values are made up, and not computed: {reason}"
    if run.unseen_libraries:
        yield f"the kernels of {', '.join(run.unseen_libraries)} are not checked"
    if run.launches and record.uses_jax:
        yield f"JAX's launches are not checked: {_ABOUT_JAX}"


def _list_failures(record: RunRecord) -> Iterator[str]:
    """Yield each reason for which a run fails the command, whatever its launches are."""
    ending, unseen = record.ending, "so later launches are not checked"
    if ending.timed_out:
        yield f"the program was stopped at its timeout of {record.timeout:g} s, {unseen}"
    elif ending.interrupted:
        yield f"the program was interrupted, {unseen}"
    elif ending.exit_code < 0:
        number = -ending.exit_code
        yield f"the program died of signal {number} ({signal.strsignal(number)})"
    elif ending.exit_code and not record.may_fail:
        yield f"the program exited with {ending.exit_code}"
    if record.unsupported_calls:
        calls = join_some(sorted(record.unsupported_calls), 12)
        yield f"these calls failed, since vyre doesn't model them: {calls}"
    if record.calls and record.static_runtimes:
        yield f"launches are not checked, since {_explain_static_runtime(record)}"


def _describe_sites(calls: list[RecordedCall], record: RunRecord) -> Iterator[str]:
    if record.lacks_addr2line:
        yield "lines of C++ need `addr2line`, which comes with binutils"
    elif any(
        result.findings and not site and not is_installed(result.origin or "")
        for result, site, *_ in calls
    ):
        yield "build with -g to see the line of each launch"
    if skipped := sum(call.result.status == "skipped" and not call.is_launch for call in calls):
        yield f"autotuners skipped {pluralize(skipped, 'configuration')} (--verbose)"


def _explain_no_launch(run: TargetRun, record: RunRecord) -> str:
    if record.static_runtimes:
        return _explain_static_runtime(record)
    if record.uses_jax:
        return _ABOUT_JAX
    if record.losses:
        return record.losses[0]
    if run.unseen_libraries:
        libraries = ", ".join(run.unseen_libraries)
        return f"the program only calls {libraries}, whose kernels are not checked"
    if not record.loaded_cuda:
        return "the program loaded no CUDA library"
    if run.is_complete:
        return "the program launched no kernel"
    return "the program stopped before its first launch"


def _explain_static_runtime(record: RunRecord) -> str:
    paths = sorted(record.static_runtimes)
    fix = _SHARED_RUNTIME
    if all(map(is_installed, paths)):
        fix = "that package must be rebuilt with `-cudart shared`"
    names = join_some(map(relative_path, paths), 3)
    return f"{names} has a static cudart, which works only with a real driver: {fix}"
