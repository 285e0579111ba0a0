"""Making one target's part of the report from the runs of a search."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from vyre_cli.checker.silence import site_of
from vyre_cli.commands.run.sizes.search import SizeSearch
from vyre_cli.commands.run.sizes.stops import MEMORY, NEAR_CAPACITY, StopCause, Trial
from vyre_cli.commands.run.sizes.variable import Variable
from vyre_cli.commands.run.sizes.wraps import Wrap, find_wraps
from vyre_cli.model.findings import Finding
from vyre_cli.model.result import Report, Result
from vyre_cli.model.sizes import SizeLimits, SizeStop
from vyre_cli.model.text import join_some, pluralize
from vyre_cli.rules import OUT_OF_MEMORY
from vyre_cli.rules.geometry import ZeroGridSize

_WRAPPED = "compute the grid with 64-bit integers, or use a smaller size"


def add_search(
    report: Report,
    variable: Variable,
    search: SizeSearch,
    trials: Mapping[int, Trial],
    runs: int,
    unfinished: str | None,
) -> None:
    """Add the launches of the largest size that works, and each finding at its lowest size."""
    largest, name = search.find_largest_working(), variable.name
    shown = trials[search.find_start() if largest is None else largest]
    (run,) = shown.report.runs
    wraps = list(find_wraps({size: each.report for size, each in trials.items()}, name))
    causes = [_explain_wrap(each, wraps) for each in _list_causes(search, trials)]
    stops = _merge_stops(causes, search)
    sizes = tuple(sorted(trials))
    report.sizes.append(
        SizeLimits(
            target=run.target,
            var=name,
            least=variable.least,
            most=variable.most,
            works_up_to=largest,
            runs=runs,
            sizes_run=sizes,
            stops=stops,
        )
    )
    report.results += (each for each in shown.report.results if not each.findings)
    named = {each.works_again_at for each in stops}
    working = [trials[size] for size in sizes if size <= shown.size or size in named]
    report.results += _list_doubts(working, name)
    for stop, result, finding in causes:
        if result and finding:
            report.results.append(_place(result, [finding], name, stop.size))
    report.results += (
        _place(each.result, [each.finding], name, each.size)
        for each in wraps
        if each.result.status != "blocked"
    )
    failures = [f"at {name} = {each.size}: {each.message}" for each in stops if not each.rule]
    failure = "; ".join([*failures, *filter(None, [unfinished])]) or None
    report.runs.append(run._replace(failure=failure))
    if all(each.report.errors for each in trials.values()):
        report.errors += shown.report.errors
    report.notices += shown.report.notices
    notices = _describe_search(search, name, runs, unfinished)
    report.notices += (f"{run.target}: {notice}" for notice in notices)


def _list_causes(search: SizeSearch, trials: Mapping[int, Trial]) -> list[StopCause]:
    """Return each cause at its edge, but for those that only follow from another."""
    edges = search.find_edges()
    if edges.get(NEAR_CAPACITY) == edges.get(MEMORY) or (
        MEMORY in edges and min(edges.values()) < edges[NEAR_CAPACITY]
    ):
        edges.pop(NEAR_CAPACITY, None)
    causes = [
        cause
        for size in sorted(set(edges.values()))
        for key, cause in trials[size].causes.items()
        if edges.get(key) == size
    ]
    refused = {each.stop.size for each in causes if each.stop.status == "blocked"}
    return [each for each in causes if each.finding or each.stop.size not in refused]


def _explain_wrap(cause: StopCause, wraps: Sequence[Wrap]) -> StopCause:
    """Correct the fix for an empty grid that was a large one at the size before."""
    stop, result, finding = cause
    if not (result and finding and finding.rule == ZeroGridSize.name):
        return cause
    for wrap in wraps:
        if (wrap.size, wrap.result.name) == (stop.size, result.name):
            more = f"; {wrap.finding.message}"
            finding = replace(finding, message=finding.message + more, fixes=(_WRAPPED,))
            return StopCause(stop._replace(message=stop.message + more), result, finding)
    return cause


def _merge_stops(causes: Sequence[StopCause], search: SizeSearch) -> tuple[SizeStop, ...]:
    """Make one stop of the kernels that one line loses at once, and one of all about memory."""
    groups: dict[Hashable, list[SizeStop]] = {}
    for stop, *_ in causes:
        is_memory = stop.rule == OUT_OF_MEMORY.name
        groups.setdefault(is_memory or (stop.size, stop.rule, stop.site), []).append(stop)
    stops = []
    for first, *others in groups.values():
        if others and first.rule == OUT_OF_MEMORY.name:
            last = others[-1]
            message = f"too near the capacity to tell, and from {last.size}: {last.message}"
            first = last._replace(size=first.size, message=message)
        elif others:
            message = f"{first.message} (and {pluralize(len(others), 'more refusal')})"
            first = first._replace(message=message)
        stops.append(first._replace(works_again_at=search.find_working_above(first.size)))
    return tuple(stops)


def _list_doubts(trials: Sequence[Trial], name: str) -> Iterator[Result]:
    """Yield the warnings and unknowns that stop nothing, each from the first size that has it."""
    seen = set()
    for trial in trials:
        stopping = [cause.finding for cause in trial.causes.values()]
        for result in trial.report.results:
            new = []
            for finding in result.findings:
                key = finding.rule, finding.severity, site_of(result, finding)
                if key not in seen and finding not in stopping and finding.severity != "error":
                    seen.add(key)
                    new.append(finding)
            if new:
                yield _place(result, new, name, trial.size)


def _place(result: Result, findings: Sequence[Finding], name: str, size: int) -> Result:
    return result.with_findings(replace(each, vars={name: size}) for each in findings)


def _describe_search(
    search: SizeSearch, name: str, runs: int, unfinished: str | None
) -> Iterator[str]:
    if unfinished:
        yield f"{unfinished}, so a limit may be lower than it is shown, or missing"
    if empty := search.list_empty_start():
        sizes = str(empty[0]) if len(empty) == 1 else f"{empty[0]}..{empty[-1]}"
        start = f"the search starts at {name} = {search.find_start()}"
        yield f"no launch was checked at {name} = {sizes}, so {start}"
    if search.unsteady:
        sizes = join_some(map(str, search.unsteady), 5)
        yield f"{name} = {sizes} failed once and then worked, which is counted as working"
    checked = pluralize(len(search.outcomes), "size")
    yield f"{checked} in {pluralize(runs, 'run')}; the sizes that were not run are not checked"
