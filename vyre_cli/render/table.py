"""`--format table`: launches down, GPUs across, and then each finding."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import takewhile

from rich.console import RenderableType

from vyre_cli.analysis.driver_names import driver_number
from vyre_cli.model.findings import fails_only_if_called
from vyre_cli.model.result import LaunchResult, LoadResult, Report, Result
from vyre_cli.model.text import dotted, pluralize, shorten
from vyre_cli.render.packages import (
    Verdicts,
    fold_into_packages,
    has_several_packages,
    is_shipped,
    list_packages,
)
from vyre_cli.render.sentences import launch_key
from vyre_cli.render.table_findings import describe_assumptions, describe_findings
from vyre_cli.render.table_packages import package_causes, package_cell, package_matrix
from vyre_cli.render.terminal import STYLES, Cell, grid, render_lines, styled
from vyre_cli.render.view import View
from vyre_cli.rules.advisories import JitOnly

_ROWS = 24  # past this, rows with the same verdicts are folded

Row = dict[str, Result]  # by target


def render(report: Report, view: View) -> Iterator[str]:
    return render_lines(_parts(report, view), view)


def _parts(report: Report, view: View) -> Iterator[RenderableType]:
    loads, launches = report.loads, report.launches
    packages = list_packages(report)
    folded = fold_into_packages(report, view)
    if folded or (view.verbose and has_several_packages(packages)):
        yield from package_matrix(packages, view)
        if not folded:
            yield ""
    if loads and not folded:
        yield from _load_matrix(loads, packages, view)
    if loads and launches:
        yield ""
    if launches:
        yield from _launch_matrix(launches, view)
    if folded:
        yield from package_causes(folded)
    yield from describe_findings(launches if folded else report.results, view)
    yield from describe_assumptions(report.results, view, brief=bool(folded) and not launches)


def _rows(results: Sequence[Result]) -> list[Row]:
    """Group results into rows, one for each launch and kernel.

    A repeated target starts a new row.
    """
    rows: dict[Hashable, list[Row]] = {}
    ordered: list[Row] = []
    for result in results:
        key: Hashable = launch_key(result), result.name
        if isinstance(result, LaunchResult):
            key = key, result.symbol, result.shape if result.source.repeats else None
        row = next((row for row in rows.setdefault(key, []) if result.target not in row), None)
        if row is None:
            rows[key].append(row := {})
            ordered.append(row)
        row[result.target] = result
    return ordered


def _first(row: Row) -> Result:
    return next(iter(row.values()))


def _folded(rows: list[Row], cell: Callable[[Result], Cell], view: View) -> list[list[Row]]:
    """Fold rows as little as fits a screen: not at all, within each launch, or over all of them."""

    def verdicts(number: int) -> Hashable:
        row = rows[number]
        return _first(row).source.library, tuple((t, cell(result)) for t, result in row.items())

    def unless_fine(number: int) -> Hashable:
        fine = all(r.status in ("ok", "skipped") and not r.findings for r in rows[number].values())
        return verdicts(number) if fine else number

    def within_launch(number: int) -> Hashable:
        return launch_key(_first(rows[number])), verdicts(number)

    groups: dict[Hashable, list[Row]] = {}
    keys: list[Callable[[int], Hashable]] = [int, unless_fine, within_launch, verdicts]
    for key in keys:
        groups = {}
        for number, row in enumerate(rows):
            groups.setdefault(key(number), []).append(row)
        if len(groups) <= _ROWS or view.verbose:
            break
    return list(groups.values())


def _matrix(
    results: Sequence[Result],
    label: Callable[[Result], str],
    cell: Callable[[Result], Cell],
    view: View,
) -> tuple[list[str], list[list[Cell]]]:
    targets = list(dict.fromkeys(result.target for result in results))
    lines: list[list[Cell]] = []
    for group in _folded(_rows(results), cell, view):
        cells = [cell(group[0][target]) if target in group[0] else "" for target in targets]
        lines.append([_label_group([_first(row) for row in group], label), *cells])
    return targets, lines


def _label_group(results: list[Result], label: Callable[[Result], str]) -> str:
    """Return the label of one row, or say how many rows are folded and what they share."""
    first, *rest = labels = list(map(label, results))
    if not rest:
        return first
    noun = "kernel" if len(set(labels)) == len(labels) else "launch"
    count = pluralize(len(labels), "file" if isinstance(results[0], LoadResult) else noun)
    templates = {each.partition("<")[0] for each in labels}
    shared = templates.pop() if len(templates) == 1 else results[0].source.library
    return f"{count}: {shared}" if shared else count


def _launch_matrix(results: Sequence[Result], view: View) -> Iterator[RenderableType]:
    def label(result: Result) -> str:
        prefix, kernel = result.source.library or result.source.label, result.name
        return f"{prefix}: {kernel}" if prefix and prefix != kernel else kernel

    def cell(result: Result) -> Cell:
        warns = any(each.rule != JitOnly.name for each in result.findings)  # that is said once
        word = "warning" if result.status == "ok" and warns else result.status
        return word, STYLES[word]

    targets, lines = _matrix(results, label, cell, view)
    return grid(["launch", *targets], lines, view)


def _load_matrix(
    results: list[LoadResult], packages: Verdicts, view: View
) -> Iterator[RenderableType]:
    origins = list(dict.fromkeys(result.name for result in results))
    levels = zip(*(origin.split("/")[:-1] for origin in origins), strict=False)
    folder = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    if folder:
        yield styled((shorten(folder, view.width - 1) + "/", "bold"))

    def label(result: Result) -> str:
        return result.name[len(folder) :].removeprefix("/" if folder else "")

    targets, lines = _matrix(results, label, _load_cell, view)
    oldest = dict.fromkeys(targets, (0, 0))
    for verdict in (each for row in packages.values() for each in row if each.files):
        oldest[verdict.target] = max(oldest[verdict.target], verdict.oldest_driver or (0, 0))
    (package, row), *others = ((each, row) for each, row in packages.items() if row[0].files)
    if is_shipped(package) and not others:
        lines.append([(package.label, "bold"), *map(package_cell, row)])
    devices = {result.target: result.device for result in results}
    numbers = [str(driver_number(cuda, devices[target]) or "") for target, cuda in oldest.items()]
    releases = [dotted(cuda) if any(cuda) else "" for cuda in oldest.values()]
    if any(releases):
        for texts in ["oldest driver", *numbers], ["  for CUDA", *releases]:
            lines.append([(text, "dim") for text in texts])
    yield from grid(["file", *targets], lines, view)


def _load_cell(result: Result) -> Cell:
    assert isinstance(result, LoadResult)
    kernels, native, jit = result.kernels, result.native, result.jit
    word: str = result.status if result.status != "ok" else "by JIT" if jit else "native"
    if result.status in ("blocked", "unknown") and 0 < native + jit < kernels:
        word = "partly"
    elif word == "unknown" and not native + jit and all(map(fails_only_if_called, result.findings)):
        word = "won't load"
    return word, STYLES["warning" if word == "by JIT" else result.status]
