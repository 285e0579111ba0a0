"""The limits of a scan in groups and in words, as all formats show them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from vyre_cli.commands.scan.records import (
    NOT_FOLLOWED,
    SEVERITIES,
    HostLaunch,
    LaunchLimit,
    explain_unknown,
    is_active,
    is_unknown,
    measure_limit,
    spell_formula,
)
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.model.location import Location
from vyre_cli.model.shape import AXES
from vyre_cli.model.text import format_vars, join_some, pluralize, shorten
from vyre_cli.render.sentences import format_error
from vyre_cli.rules import RULES

_NAME_WIDTH = 80
_MOST_UNREAD = 4
_MOST_NOTES = 12
_MOST_LIKE_WARNINGS = 4


class LimitGroup(NamedTuple):
    """Launches that have one limit in common. The first is the one that `limit` speaks of."""

    limit: LaunchLimit
    launches: tuple[HostLaunch, ...]

    @property
    def location(self) -> Location:
        return Location(self.launches[0].path, self.launches[0].line)


def group_limits(report: ScanReport, *, verbose: bool) -> list[LimitGroup]:
    """Return the limits to show, worst first.

    Of the upper limits on one part of one site, each GPU's first stands for the rest, and so for
    the others. Notes are grouped further, by file and formula, and so are the warnings of a
    function that launches one kernel on the same inputs from many lines, as a dispatch macro does.
    """
    members: dict[Hashable, dict[str, list[tuple[LaunchLimit, HostLaunch]]]] = {}
    lines: dict[tuple[Hashable, ...], set[int]] = {}
    for launch, limits, *_ in () if verbose else report.sites:
        for limit in filter(is_active, limits):
            if limit.severity == "warning":
                lines.setdefault(_find_dispatch(launch, limit), set()).add(launch.line)
    formulas: dict[Hashable, str] = {}  # a line's first, since each caller has its own names
    repeated = {  # each caller of the function has the same lines
        key: (key[1:], frozenset(found))
        for key, found in lines.items()
        if len(found) > _MOST_LIKE_WARNINGS
    }
    for launch, limits, *_ in report.sites:
        for limit in limits if verbose else filter(is_active, limits):
            side = limit.part, RULES[limit.rule].grows_with_size
            key: Hashable = launch.path, launch.line, side
            if verbose:
                key = key, limit.rule, tuple(limit.vars.items())
            elif limit.severity == "note":
                formula = formulas.setdefault(key, find_formula(launch, limit.part))
                key = launch.path, side, formula
            elif repeated and limit.severity == "warning":
                key = repeated.get(_find_dispatch(launch, limit), key)
            for target in limit.targets:
                members.setdefault(key, {}).setdefault(target, []).append((limit, launch))
    groups: dict[Hashable, LimitGroup] = {}
    for key, by_target in members.items():
        for target, pairs in by_target.items():
            limit, launch = min(pairs, key=lambda pair: _order(pair[0]))
            others = (other for each, other in pairs if each.severity == limit.severity)
            group = LimitGroup(limit._replace(targets=()), (launch, *others))
            group = groups.setdefault((key, limit.message, repr(limit.vars)), group)
            targets = (*group.limit.targets, target)
            groups[key, limit.message, repr(limit.vars)] = group._replace(
                limit=group.limit._replace(targets=targets)
            )
    return sorted(groups.values(), key=lambda group: (_rank(group.limit), group.launches[0][:2]))


def _find_dispatch(launch: HostLaunch, limit: LaunchLimit) -> tuple[Hashable, ...]:
    stem = launch.kernel.partition("<")[0]
    return launch.entry, launch.path, stem, limit.part, tuple(limit.vars)


def sort_by_line(groups: Iterable[LimitGroup]) -> list[LimitGroup]:
    """Put errors and warnings in the order of their lines, as a compiler does, and notes last."""
    last_fault = SEVERITIES.index("warning")
    return sorted(
        groups, key=lambda each: (max(_rank(each.limit), last_fault), each.launches[0][:2])
    )


def _rank(limit: LaunchLimit) -> int:
    return SEVERITIES.index(limit.severity)


def _order(limit: LaunchLimit) -> tuple[int, int, bool]:
    """Sort the worst limit first. Of a block, the count of threads says more than one axis."""
    return _rank(limit), measure_limit(limit), RULES[limit.rule].about_one_axis


def fold_grid_notes(groups: list[LimitGroup]) -> tuple[list[LimitGroup], list[list[LimitGroup]]]:
    """If the notes on grids are many, take them out of the groups, by file and rule.

    A file's y and z stay apart, unless the same lines have both.
    """
    by_axis: dict[tuple[str, str, str], list[LimitGroup]] = {}
    others: list[LimitGroup] = []
    for group in groups:
        if group.limit.severity == "note" and group.limit.part.startswith("grid"):
            key = group.location.path, group.limit.part, group.limit.rule
            by_axis.setdefault(key, []).append(group)
        else:
            others.append(group)
    by_lines: dict[Hashable, list[LimitGroup]] = {}
    for notes in by_axis.values():
        lines = frozenset(launch[:2] for note in notes for launch in note.launches)
        by_lines.setdefault((lines, notes[0].limit.rule), []).extend(notes)
    is_many = len(groups) - len(others) > _MOST_NOTES
    return (others, list(by_lines.values())) if is_many else (groups, [])


def describe_file_notes(groups: list[LimitGroup]) -> str:
    """Say in short where the first kernels of a file fail on each axis of the grid."""
    firsts = {group.limit.part: group.limit for group in reversed(groups)}
    parts = []
    for part, limit in sorted(firsts.items()):
        sizes = {name: size for name, size in limit.vars.items() if size > 1}
        verb = "from" if RULES[limit.rule].grows_with_size else "fails at"
        differ = any(g.limit.part == part and g.limit.vars != limit.vars for g in groups)
        parts.append(
            f"{part} {verb} {format_vars(sizes or dict(limit.vars))}{' or others' * differ}"
        )
    launches = tuple(launch for group in groups for launch in group.launches)
    return f"{name_kernels(groups[0]._replace(launches=launches))}: {', '.join(parts)}"


def find_formula(launch: HostLaunch, part: str) -> str:
    """Return the formula of a part of a launch, as the source would have it."""
    formulas = {f"grid {axis}": size for axis, size in zip(AXES, launch.grid, strict=True)}
    formulas |= {"block": format_sizes(launch.block), "shared memory": launch.dynamic_shared}
    return spell_formula(formulas.get(part, ""), launch.inputs)


def format_sizes(sizes: tuple[str, ...]) -> str:
    while sizes[1:] and sizes[-1] == "1":
        sizes = sizes[:-1]
    return f"({', '.join(sizes)})" if sizes[1:] else sizes[0]


def join_guard(launch: HostLaunch) -> str | None:
    guard = " and ".join(launch.guard)
    is_bracketed = len(launch.guard) == 1 and guard[0] == "(" and _closes_last(guard)
    return guard[1:-1] if is_bracketed else guard or None


def _closes_last(text: str) -> bool:
    depth = 0
    for character in text[:-1]:
        if not (depth := depth + (character == "(") - (character == ")")):
            return False
    return True


def name_kernels(group: LimitGroup) -> str:
    """Name a group's kernels. Several instances of a template go by its name."""
    kernels = dict.fromkeys(launch.kernel for launch in group.launches)
    names = [kernel.partition("<")[0] if len(kernels) > 1 else kernel for kernel in kernels]
    lines = {launch.line for launch in group.launches}
    count = f" ({pluralize(len(kernels), 'kernel')})" if len(kernels) > len(set(names)) else ""
    count = f" ({len(lines)} sites)" if len(lines) > 1 else count
    return join_some((shorten(name, _NAME_WIDTH) for name in names), 2) + count


def describe_limit(limit: LaunchLimit) -> str:
    verb = "fails from" if RULES[limit.rule].grows_with_size else "fails at"
    where = f"{verb} {format_vars(dict(limit.vars))}" if limit.vars else "always fails"
    silenced = limit.silenced_by and f"silenced by a {limit.silenced_by}"
    remarks = "".join(f" ({each})" for each in (limit.remark, silenced) if each)
    return f"{where}: {limit.message}{remarks}"


def describe_group(group: LimitGroup) -> str:
    targets = join_some(group.limit.targets, 8)
    return f"{name_kernels(group)} on {targets}: {describe_limit(group.limit)}"


def describe_launch(launch: HostLaunch) -> str:
    """Return a launch's formulas on one line."""
    parts = {
        "grid": format_sizes(launch.grid),
        "block": format_sizes(launch.block),
        "shared": None if launch.dynamic_shared == "0" else launch.dynamic_shared,
        "opt-in": launch.max_dynamic_shared,
        "cluster": launch.cluster and format_sizes(launch.cluster),
        "when": join_guard(launch),
    }
    listed = [f"{key} {spell_formula(text, launch.inputs)}" for key, text in parts.items() if text]
    return "; ".join(["cooperative", *listed] if launch.cooperative else listed)


class UnknownSite(NamedTuple):
    """A line whose limits may be incomplete."""

    location: Location
    kernel: str
    reason: str

    def describe(self) -> str:
        return self.reason if self.kernel == NOT_FOLLOWED else f"{self.kernel}: {self.reason}"


def list_unknown(report: ScanReport) -> list[UnknownSite]:
    """Return what the scan could not cover, once for each line and reason."""
    found: dict[tuple[Location, str], dict[str, None]] = {}
    for site in filter(is_unknown, report.sites):
        key = Location(*site.launch[:2]), explain_unknown(site) or ""
        found.setdefault(key, {})[shorten(site.launch.kernel.partition("<")[0], _NAME_WIDTH)] = None
    return [UnknownSite(at, join_some(names, 2), why) for (at, why), names in found.items()]


def list_notices(report: ScanReport, *, verbose: bool, with_unknown: bool = False) -> list[str]:
    """Return the report's notices, and name the files and kernels that were not read."""
    unknown = list_unknown(report) if with_unknown else []
    unread = [f"{at.path}:{at.line}: {reason}" for at, _, reason in unknown]
    if not verbose and len(unread) > _MOST_UNREAD + 1:
        rest = f"and {len(unread) - _MOST_UNREAD:,} more like these, which --verbose lists"
        unread = [*unread[:_MOST_UNREAD], rest]
    if paths := report.left_out:
        unread.append(
            f"left out of the compilation database, since not compiled as CUDA: "
            f"{join_some(paths, len(paths) if verbose else 3)}"
        )
    if names := [name for _, name in report.unreached]:
        short = names if verbose else (re.sub("<.*", "<...>", name) for name in names)
        listed = join_some(short, len(names) if verbose else 4)
        unread.append(f"no launch was found for {pluralize(len(names), 'kernel')}: {listed}")
    return [*dict.fromkeys(report.notices), *unread]


def summarize(report: ScanReport, *, verbose: bool, with_unknown: bool) -> Iterator[str]:
    """Yield the lines for standard error. `with_unknown` is for a report that lacks those."""
    notices = list_notices(report, verbose=verbose, with_unknown=with_unknown)
    yield from (f"vyre: {notice}" for notice in notices)
    yield from map(format_error, report.errors)
    if report.errors and not report.sites:
        return
    statuses: dict[tuple[str, int], set[str]] = {}
    for site in report.sites:
        statuses.setdefault((site.launch.path, site.launch.line), set()).add(site.launch.read)
    full = sum(seen == {"full"} for seen in statuses.values())
    shown = Counter(group.limit.severity for group in group_limits(report, verbose=False))
    totals = [pluralize(shown[severity], severity) for severity in SEVERITIES if shown[severity]]
    rest = sum(not is_active(group.limit) for group in group_limits(report, verbose=True))
    more = f"; --verbose shows {pluralize(rest, 'more limit')}" if rest and not verbose else ""
    read = f"{pluralize(len(statuses), 'launch site')} in {pluralize(report.files, 'file')}"
    if unknown := len({each.location for each in list_unknown(report)}):
        totals.append(f"{unknown:,} unknown")
    found = ", ".join(totals) or "no limit to report"
    unread = f", {len(statuses) - full:,} not read in full" if full < len(statuses) else ""
    hint = "; --allow-unknown accepts that" if report.exit_code() == 3 else ""
    yield f"vyre: {read}{unread}: {found}{hint}{more}"
