"""Holding a scan against its baseline. Lines move, so a site is known by what else it has."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vyre_cli.commands.scan.groups import find_formula
from vyre_cli.commands.scan.records import (
    LaunchLimit,
    ScannedSite,
    explain_unknown,
    is_unknown,
    measure_limit,
)
from vyre_cli.commands.scan.report import ScanReport

_Kind = tuple[str, ...]  # file name and kernel, and for a limit its rule, part and target
_Key = tuple[str, int, int]  # path, line and size


class _SiteOccurrence(NamedTuple):
    """One limit of some kind, or one site that is unknown."""

    key: _Key
    function: str
    formula: str

    @property
    def size(self) -> int:
        return self.key[2]


# Each pairs those that the earlier ones left over.
_LIKENESSES: tuple[Callable[[_SiteOccurrence], Hashable], ...] = (
    lambda each: (each.key[0], each.function, each.formula, each.size),
    lambda each: (each.function, each.formula, each.size),
    lambda each: (each.function, each.size),
    lambda each: (each.function, each.formula),
    lambda each: each.function,
)
_LIKENESSES_AFTER_A_MOVE: tuple[Callable[[_SiteOccurrence], Hashable], ...] = (
    lambda each: each.size,
    lambda each: each.formula,
    lambda each: None,
)


def apply_baseline(report: ScanReport, baseline: Sequence[ScannedSite]) -> None:
    """Make an error of each limit that is new or lower, and silence the rest.

    A site stays unknown unless the baseline couldn't read it either.
    """
    before, now = _group(baseline), _group(report.sites)
    launching = {(*_find_kind(site), site.launch.entry) for site in report.sites}
    remarks: dict[tuple[_Kind, _Key], str] = {}
    for kind, occurrences in now.items():
        new, old = list(occurrences.values()), list(before.get(kind, {}).values())
        pairs = list(_take_pairs(new, old, _LIKENESSES))
        # A function that no longer launches the kernel may have a new name or a new caller.
        old = [each for each in old if (*kind[:2], each.function) not in launching]
        pairs += _take_pairs(new, old, _LIKENESSES_AFTER_A_MOVE)
        remarks |= {(kind, each.key): "lower than" for each, was in pairs if each.size < was.size}
        remarks |= {(kind, each.key): "not" for each in new}

    def find_remark(site: ScannedSite, limit: LaunchLimit | None) -> str | None:
        found = (remarks.get((kind, each.key)) for kind, each in _list_occurrences(site, limit))
        return next(filter(None, found), None)

    def compare(site: ScannedSite, limit: LaunchLimit) -> LaunchLimit:
        remark = find_remark(site, limit)
        # Every new launch has hidden limits, such as its empty input.
        if limit.silenced_by or (limit.severity == "hidden" and remark != "lower than"):
            return limit
        if remark:
            return limit._replace(severity="error", remark=f"{remark} in the baseline")
        severity = "warning" if limit.severity == "error" else limit.severity
        return limit._replace(severity=severity, silenced_by="baseline")

    for number, site in enumerate(report.sites):
        was_unknown = is_unknown(site) and not find_remark(site, None)
        report.sites[number] = site._replace(
            limits=tuple(compare(site, limit) for limit in site.limits),
            silenced_by="baseline" if was_unknown else site.silenced_by,
        )


def _take_pairs(
    new: list[_SiteOccurrence],
    old: list[_SiteOccurrence],
    likenesses: Iterable[Callable[[_SiteOccurrence], Hashable]],
) -> Iterator[tuple[_SiteOccurrence, _SiteOccurrence]]:
    """Take those that are alike out of both lists, in the order of their lines."""
    for likeness in likenesses:
        for each in list(new) if old else ():
            if was := next((other for other in old if likeness(other) == likeness(each)), None):
                new.remove(each)
                old.remove(was)
                yield each, was


def _find_kind(site: ScannedSite) -> _Kind:
    return os.path.basename(site.launch.path), site.launch.kernel


def _list_occurrences(
    site: ScannedSite, limit: LaunchLimit | None
) -> Iterator[tuple[_Kind, _SiteOccurrence]]:
    """Yield a limit's occurrence on each GPU or, without a limit, that of the site as unknown."""
    launch = site.launch
    size, formula = (measure_limit(limit), find_formula(launch, limit.part)) if limit else (0, "")
    occurrence = _SiteOccurrence((launch.path, launch.line, size), launch.entry, formula)
    if not limit:
        yield _find_kind(site), occurrence
        return
    for target in limit.targets:
        yield (*_find_kind(site), limit.rule, limit.part, target), occurrence


def _group(sites: Sequence[ScannedSite]) -> dict[_Kind, dict[_Key, _SiteOccurrence]]:
    groups: dict[_Kind, dict[_Key, _SiteOccurrence]] = {}
    for site in sites:
        for limit in *site.limits, *([None] if explain_unknown(site) else []):
            for kind, occurrence in _list_occurrences(site, limit):
                groups.setdefault(kind, {}).setdefault(occurrence.key, occurrence)
    return groups
