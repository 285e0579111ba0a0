"""The report of a scan in each format."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import Any

from vyre_cli.commands.scan.groups import (
    LimitGroup,
    describe_file_notes,
    describe_group,
    describe_launch,
    describe_limit,
    fold_grid_notes,
    group_limits,
    join_guard,
    list_unknown,
    sort_by_line,
)
from vyre_cli.commands.scan.records import LaunchLimit, ScannedSite, explain_unknown, spell_formula
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.model.findings import Diagnostic, Finding, LaunchEnvelope
from vyre_cli.model.shape import NO_REQUIREMENT, Shape
from vyre_cli.model.text import printable
from vyre_cli.render.formats import ALERT_FORMATS
from vyre_cli.render.sentences import format_location
from vyre_cli.render.view import View


def format_group(group: LimitGroup) -> str:
    limit, where = group.limit, format_location(group.location)
    return printable(f"{where}: {limit.severity}: {describe_group(group)} [{limit.rule}]")


def render_text(
    report: ScanReport, view: View, is_new: Callable[[LimitGroup], bool] | None = None
) -> Iterator[str]:
    """Yield the report as text, less the limits that were printed as the scan ran."""
    groups = group_limits(report, verbose=view.verbose)
    groups, by_file = (groups, []) if view.verbose else fold_grid_notes(groups)
    yield from map(format_group, sort_by_line(filter(is_new, groups)))
    for notes in by_file:
        where, rule = format_location(notes[0].location), notes[0].limit.rule
        yield printable(f"{where}: note: {describe_file_notes(notes)} [{rule}]")
    for site in list_unknown(report):
        yield printable(f"{format_location(site.location)}: unknown: {site.describe()}")
    for launch, *_ in report.sites if view.verbose else ():
        if launch.read != "none":
            where = f"{launch.path}:{launch.line}"
            yield printable(f"{where}: launch: {launch.kernel}: {describe_launch(launch)}")


def _table(report: ScanReport, view: View) -> Iterator[str]:
    from vyre_cli.commands.scan.table import render

    return render(report, view)


def _envelope(report: ScanReport, view: View) -> Iterator[str]:
    """Yield the line of each limit that is shown, for the launch at its first failing size."""
    devices = {device.target: device for device in report.devices}
    for limit, launches in group_limits(report, verbose=view.verbose):
        finding = Finding(limit.rule, "error", limit.message, limit.values)
        shape = Shape(*limit.shape, cooperative=launches[0].cooperative) if limit.shape else None
        for target in limit.targets:
            yield LaunchEnvelope(
                kernel=launches[0].kernel,
                device=devices[target],
                requirement=NO_REQUIREMENT,
                shape=shape,
                grid_blocks=prod(shape.grid) if shape and shape.grid else None,
                threads_per_block=prod(shape.block) if shape else None,
                cooperative_resident_block_limit=limit.values.get("limit"),
                diagnostic=Diagnostic("blocked", (finding,)),
            ).stable_message()


def _json(report: ScanReport, view: View) -> Iterator[str]:
    from vyre_cli.render.json import document, list_errors

    return document(
        sites=map(_site, report.sites),
        unreached=({"path": path, "kernel": kernel} for path, kernel in report.unreached),
        left_out=report.left_out,
        functions=report.functions,
        errors=list_errors(report),
        notices=dict.fromkeys(report.notices),
    )


def _site(site: ScannedSite) -> dict[str, Any]:
    launch = site.launch

    def spell(formula: str | None) -> str | None:
        return formula and spell_formula(formula, launch.inputs)

    return {
        "path": launch.path,
        "line": launch.line,
        "kernel": launch.kernel,
        "symbol": launch.symbol,
        "function": launch.entry or None,
        "read": launch.read,
        "reason": launch.reason,
        "grid": list(map(spell, launch.grid)),
        "block": list(map(spell, launch.block)),
        "dynamic_shared": spell(launch.dynamic_shared),
        "max_dynamic_shared": spell(launch.max_dynamic_shared),
        "cluster": launch.cluster and list(map(spell, launch.cluster)),
        "cooperative": launch.cooperative,
        "non_portable_cluster": launch.non_portable_cluster,
        "when": spell(join_guard(launch)),
        "exact_when": launch.exact_guard,
        "inputs": list(launch.inputs.values()),
        "limits": list(map(_limit, site.limits)),
        "undecided": site.undecided,
        "unknown": explain_unknown(site) is not None,
        "silenced_by": site.silenced_by,
    }


def _limit(limit: LaunchLimit) -> dict[str, Any]:
    keys = "rule", "severity", "targets", "vars", "part", "values", "silenced_by"
    return {key: getattr(limit, key) for key in keys} | {"message": describe_limit(limit)}


def render_scan(report: ScanReport, view: View, form: str) -> Iterable[str]:
    if form in ALERT_FORMATS:
        from vyre_cli.commands.scan.alerts import ScanAlerts

        return ScanAlerts(report, view).write(form)
    renderers: dict[str, Callable[[ScanReport, View], Iterator[str]]] = {
        "table": _table,
        "text": render_text,
        "envelope": _envelope,
        "json": _json,
    }
    return renderers[form](report, view)
