"""The text and the table of `vyre run --var`."""

from collections.abc import Iterator, Sequence

from vyre_cli.model.result import Report
from vyre_cli.model.sizes import SizeLimits, SizeStop
from vyre_cli.model.text import printable
from vyre_cli.render import text
from vyre_cli.render.sentences import format_location
from vyre_cli.render.view import View


def render_text(report: Report, view: View) -> Iterator[str]:
    """Yield the findings that stop nothing, and then each GPU's limits."""
    yield from dict.fromkeys(text.render(_leave_out_stops(report), view))
    for limits in report.sizes:
        yield from map(printable, _describe_limits(limits))


def render_table(report: Report, view: View) -> Iterator[str]:
    from vyre_cli.render.terminal import STYLES, Cell, grid, render_lines

    yield from render_text(report, view)
    if not report.sizes:
        return
    stops = sorted((stop for each in report.sizes for stop in each.stops), key=lambda s: s.size)
    titles = list(dict.fromkeys(stop.limit for stop in stops))
    rows: list[list[Cell]] = []
    for limits in report.sizes:
        first = {stop.limit: stop for stop in reversed(limits.stops)}
        cells = [
            (f"from {first[title].size}", STYLES[first[title].status]) if title in first else ""
            for title in titles
        ]
        largest = "none" if limits.works_up_to is None else str(limits.works_up_to)
        rows.append([limits.target, largest, *cells])
    yield ""
    header = ["GPU", f"largest {report.sizes[0].var}", *titles]
    yield from render_lines(grid(header, rows, view), view)


def _leave_out_stops(report: Report) -> Report:
    stopping = {(each.target, stop.rule) for each in report.sizes for stop in each.stops}
    rest = Report()
    rest.results = [
        result
        for result in report.results
        if not any((result.target, finding.rule) in stopping for finding in result.findings)
    ]
    return rest


def _describe_limits(limits: SizeLimits) -> Iterator[str]:
    target, var, largest = limits.target, limits.var, limits.works_up_to
    if largest is None:
        end = ", so no other was run" if len(limits.sizes_run) == 1 else ""
        start = min((stop.size for stop in limits.stops), default=limits.least)
        which = "lowest size" if start == limits.least else "lowest size that isn't empty"
        yield f"{target}: stops at the {which}, {var} = {start}{end}"
    else:
        end = ", the end of the range" if largest == limits.most else ""
        yield f"{target}: works up to {var} = {largest}{end}"
    for stop in limits.stops:
        yield from _describe_stop(stop, var)


def _describe_stop(stop: SizeStop, var: str) -> Sequence[str]:
    where = f"{format_location(stop.site)}: " if stop.site else ""
    doubt = "unknown: " if stop.status == "unknown" and stop.rule else ""
    rule = f" [{stop.rule}]" if stop.rule else ""
    lines = [f"  from {stop.size}: {where}{doubt}{stop.message}{rule}"]
    if len(stop.output) > 1:  # one line is in the message
        lines += (f"    | {line}" for line in stop.output)
    if stop.works_again_at is not None:
        lines.append(f"    but {var} = {stop.works_again_at} works again")
    return lines


RENDERERS = {"text": render_text, "table": render_table}
