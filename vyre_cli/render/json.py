"""`--format json` for `check` and `explain`."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from vyre_cli.analysis.positions import find_position
from vyre_cli.model.findings import Finding
from vyre_cli.model.location import Location
from vyre_cli.model.result import (
    DeviceUse,
    Explanation,
    LaunchResult,
    LoadResult,
    Report,
    Result,
    TargetRun,
)
from vyre_cli.model.text import dotted
from vyre_cli.model.work import Plan
from vyre_cli.render.pytest_verdicts import PytestVerdict, judge_tests
from vyre_cli.render.sentences import location_of
from vyre_cli.render.view import View

if TYPE_CHECKING:
    from vyre_cli.model.sizes import SizeLimits

FORMAT_VERSION = 1
WAVES_LISTED = 1_000


def document(**lists: Iterable[object]) -> Iterator[str]:
    """Yield a versioned object of lists, an item to a line, written as the items come."""
    line = f'{{"version": {FORMAT_VERSION}'
    for key, items in lists.items():
        line, comma = f'{line}, "{key}": [', ""
        for item in items:
            yield line + comma
            line, comma = f"  {json.dumps(item)}", ","
        if comma:
            yield line
        line = "]" if comma else f"{line}]"
    yield line + "}"


def render(report: Report, view: View) -> Iterator[str]:
    runs = list(map(_run, report.runs))
    of_runs = {"runs": runs} if runs else {}
    if report.tests:
        of_runs["tests"] = list(map(_test, judge_tests(report)))
    if report.sizes:
        of_runs["sizes"] = list(map(_sizes, report.sizes))
    return document(**report_lists(report), gpus=_gpus(report), **of_runs)


def _sizes(limits: "SizeLimits") -> dict[str, object]:
    stops = [
        {
            "from": stop.size,
            "rule": stop.rule,
            "status": stop.status,
            "message": stop.message,
            "site": _site(stop.site),
            "works_again_at": stop.works_again_at,
            "output": stop.output,
        }
        for stop in limits.stops
    ]
    return limits._asdict() | {"stops": stops}


def _test(verdict: PytestVerdict) -> dict[str, object]:
    return {
        "id": verdict.case.name,
        "target": verdict.case.target,
        "status": verdict.status,
        "outcome": verdict.case.outcome,
        "reason": verdict.reason,
        "launches": verdict.launches,
        "compared_made_up": verdict.case.has_compared_made_up,
    }


def _run(run: TargetRun) -> dict[str, object]:
    devices = list(map(_device_use, run.devices))
    return run._asdict() | {"first_read": _site(run.first_read), "devices": devices}


def _device_use(use: DeviceUse) -> dict[str, object]:
    fields = use._asdict()
    return {"index": fields.pop("ordinal"), **fields, "peak_site": _site(use.peak_site)}


def report_lists(report: Report) -> dict[str, Iterable[object]]:
    errors, notices = list_errors(report), dict.fromkeys(report.notices)
    results, packages = map(_result, report.results), _packages(report)
    return {"results": results, "packages": packages, "errors": errors, "notices": notices}


def list_errors(report: Report) -> list[dict[str, object]]:
    return [{"message": e.message, "location": _location(e.location)} for e in report.errors]


def _packages(report: Report) -> Iterator[dict[str, object]]:
    if not report.loads:
        return
    from vyre_cli.render.packages import list_packages

    for package, results in list_packages(report).items():
        for result in results if package.kind != "file" else ():
            yield package._asdict() | {
                "target": result.target,
                "status": result.status,
                "oldest_driver": result.oldest_driver and dotted(result.oldest_driver),
                "causes": list(dict.fromkeys(finding.rule for _, finding in result.causes)),
                "files": [file.origin for file in result.files],
            }


def _location(location: Location | None) -> dict[str, object] | None:
    if location is None:
        return None
    line, column = find_position(location)
    return {"path": location.path, "line": line, "column": column}


def _site(location: Location | None) -> dict[str, object] | None:
    return location and {"path": location.path, "line": location.line}


def describe_finding(finding: Finding, location: Location | None) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "values": finding.values,
        "vars": finding.vars,
        "fixes": finding.fixes,
        "location": _location(location),
    }


def _findings(result: Result, findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [describe_finding(finding, location_of(result, finding)) for finding in findings]


def _gpus(report: Report) -> Iterator[dict[str, object]]:
    for target, device in {result.target: result.device for result in report.results}.items():
        version = dotted(device.compute_capability)
        yield {"target": target, "compute_capability": version, "sm_count": device.sm_count}


def _result(result: Result) -> dict[str, Any]:
    envelope = result.envelope
    shape, launch = envelope.shape, result if isinstance(result, LaunchResult) else None
    fields: dict[str, Any] = {
        "launch": result.source.label,
        "symbol": launch and launch.symbol,
        "kernel": launch and launch.kernel,
        "target": result.target,
        "status": result.status,
        "origin": result.origin or (result.location and result.location.path),
        "image": result.image,
        "grid": shape and shape.grid,
        "block": shape and shape.block,
        "dynamic_shared_bytes": shape and shape.dynamic_shared,
        "grid_blocks": envelope.grid_blocks,
        "threads_per_block": envelope.threads_per_block,
        "cooperative_resident_block_limit": envelope.cooperative_resident_block_limit,
        "max_threads": launch and launch.max_threads,
        "blocks_per_sm": launch and launch.blocks_per_sm,
        "assumptions": result.assumptions,
        "findings": _findings(result, result.findings),
    }
    if result.silenced:
        fields["silenced"] = _findings(result, result.silenced)
    if result.ignored:
        fields["ignored"] = _findings(result, result.ignored)
    if result.source.repeats:
        fields |= {"count": result.source.repeats, "library": result.source.library}
    if result.source.kind == "run":
        fields["site"] = _site(result.location)
    if result.source.devices:
        fields["devices"] = result.source.devices
    if result.source.test:
        fields["test"] = result.source.test
    if launch and launch.plan:
        fields["plan"] = _plan(launch.plan)
    if isinstance(result, LoadResult):
        fields["loading"] = {
            "kernels": result.kernels,
            "native": result.native,
            "jit": result.jit,
            "oldest_driver": result.oldest_driver and dotted(result.oldest_driver),
        }
    if launch and launch.explanation:
        fields |= _explanation(launch.explanation)
    return fields


def _plan(plan: Plan) -> dict[str, object]:
    from vyre_cli.analysis.waves import waves

    return {
        "items": plan.items,
        "launches": plan.launches,
        "idle_threads": plan.idle_threads,
        "storage_bytes": plan.storage_bytes,
        "budget_bytes": plan.budget_bytes,
        "waves": [wave._asdict() for wave in islice(waves(plan), WAVES_LISTED)],
    }


def _explanation(explanation: Explanation) -> dict[str, object]:
    chart, disagreements = explanation.occupancy_by_block, explanation.disagreements
    return explanation._asdict() | {
        "budgets": [budget._asdict() for budget in explanation.budgets],
        "occupancy_by_block": [{"block": size, "occupancy": chart[size]} for size in chart],
        "disagreements": [
            {"field": field, "driver": driver, "file": file}
            for field, (driver, file) in disagreements.items()
        ],
    }
