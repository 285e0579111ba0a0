"""Searching one size on each target."""

from contextlib import suppress

from vyre_cli.commands.run.command import find_devices
from vyre_cli.commands.run.options import RunOptions
from vyre_cli.commands.run.runner import StandInRunner
from vyre_cli.commands.run.second_run import settle_refusals
from vyre_cli.commands.run.sizes.report import add_search
from vyre_cli.commands.run.sizes.runner import SizeRunner
from vyre_cli.commands.run.sizes.search import MOST_RUNS, Outcome, SizeSearch
from vyre_cli.commands.run.sizes.stops import Trial, list_sizes_to_confirm
from vyre_cli.commands.run.sizes.supervision import find_available_bytes
from vyre_cli.commands.run.sizes.variable import Variable
from vyre_cli.model.progress import Progress
from vyre_cli.model.result import Report
from vyre_cli.programs.full_disk import explain_full_disk

INTERRUPTED = "the search was interrupted"


def search_on_targets(
    options: RunOptions, variable: Variable, host_bytes: int | None, progress: Progress | None
) -> Report:
    report = Report(strict=options.strict, allow_unknown=options.allow_unknown)
    devices = find_devices(options, report)
    host_bytes = host_bytes or find_available_bytes() // 2
    with explain_full_disk(), StandInRunner() as standins:
        for number, device in enumerate(devices):
            with SizeRunner(standins, device, options, variable, host_bytes) as runner:
                is_whole = _search(report, device.target, runner, variable, progress)
            if not is_whole:
                report.notices += (f"{each.target}: not run" for each in devices[number + 1 :])
                break
    return report


def _search(
    report: Report, target: str, runner: SizeRunner, variable: Variable, progress: Progress | None
) -> bool:
    """Add one target's limits to the report. Return False if the user interrupted the search."""
    trials: dict[int, Trial] = {}
    search: SizeSearch

    def run(size: int, is_edge: bool) -> Outcome:
        if progress:
            progress(f"{target}: run {runner.runs + 1}, {variable.name} = {size}", 0, 0)
        done = runner.run(size, is_edge=is_edge)
        if done.record.ending.interrupted:
            raise KeyboardInterrupt
        lower = (each for each in trials.values() if each.size <= size)
        standing = next((each.standing for each in lower if not each.outcome.is_empty), None)
        trial, earlier = Trial(variable.name, size, done, report, standing), trials.get(size)
        if earlier and not earlier.refusals <= trial.findings:  # a refusal is no accident
            settle_refusals(earlier.run.record, None)
            trial = Trial(variable.name, size, earlier.run, report, standing)
        trials[size] = trial
        for other in () if trial.outcome.is_empty else list(trials.values()):
            if other.size > size and other.standing != trial.standing:  # the start has moved down
                again = Trial(variable.name, other.size, other.run, report, trial.standing)
                trials[other.size], search.outcomes[other.size] = again, again.outcome
        return trial.outcome

    search = SizeSearch(variable.least, variable.most, run)
    unfinished: str | None = INTERRUPTED
    with suppress(KeyboardInterrupt):
        is_settled = search.search()
        sizes = list_sizes_to_confirm(search)
        if not runner.confirm_forks({size: trials[size].run for size in sizes}):
            trials.clear()
            search = SizeSearch(variable.least, variable.most, run)
            is_settled = search.search()
        unfinished = None if is_settled else f"the search was given up after {MOST_RUNS} runs"
    if not search.outcomes:
        raise KeyboardInterrupt
    add_search(report, variable, search, trials, runner.runs, unfinished)
    if runner.why_not_forked:
        report.notices.append(f"{target}: each size got a new Python, as {runner.why_not_forked}")
    return unfinished != INTERRUPTED
