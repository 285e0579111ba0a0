"""What a scan leaves out or silences, apart from its baseline."""

from collections.abc import Sequence
from functools import cache

from vyre_cli.commands.scan.records import LaunchLimit, ScannedSite, explain_unknown, is_unknown
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.model.errors import InputError, suggest
from vyre_cli.model.location import LocatedText
from vyre_cli.readers.ignore_comments import EVERY_RULE, find_ignored_rules, read_commented_lines
from vyre_cli.rules import RULES


def drop_vague_special_cases(sites: Sequence[ScannedSite]) -> list[ScannedSite]:
    """Drop a caller's version of a launch, if it only passes values that can't be followed.

    The function that it calls is read for all values of its parameters, which covers those too.
    """
    is_full: dict[tuple[object, ...], bool] = {}
    for launch in (site.launch for site in sites if not site.launch.is_special_case):
        is_full[launch[:3]] = is_full.get(launch[:3], True) and launch.read == "full"
    return [
        site
        for site in sites
        if not (site.launch.is_special_case and is_full.get(site.launch[:3]))
        or not explain_unknown(site)
        or any(limit.severity == "error" for limit in site.limits)
    ]


def apply_ignores(report: ScanReport, everywhere: Sequence[LocatedText]) -> None:
    """Silence the limits that a comment names. A spec's `ignore` silences all but errors."""
    unused: dict[LocatedText, bool] = {}
    read_lines = cache(read_commented_lines)
    quiet = {name for name, _ in everywhere}
    for number, site in enumerate(report.sites):
        named, (path, line) = set(), site.launch[:2]
        silenced_by = site.silenced_by
        for comment in find_ignored_rules(path, read_lines(path), line):
            matching = {
                each.rule for each in site.limits if comment.text in (each.rule, EVERY_RULE)
            }
            accepts = comment.text == EVERY_RULE and is_unknown(site)
            unused[comment] = unused.get(comment, True) and not (matching or accepts)
            silenced_by = "comment" if accepts else silenced_by
            named |= matching
        by_spec = {each.rule for each in site.limits if each.severity != "error"} & quiet
        limits = (
            each._replace(severity="hidden", silenced_by="comment")
            if _is_named(each, named, site)
            or (each.severity != "error" and _is_named(each, by_spec, site))
            else each
            for each in site.limits
        )
        report.sites[number] = site._replace(limits=tuple(limits), silenced_by=silenced_by)
    for (name, location), is_unused in unused.items():
        assert location
        if name not in (*RULES, EVERY_RULE):
            report.errors.append(InputError(f"`{name}` is no rule{suggest(name, RULES)}", location))
        elif is_unused:
            report.notices.append(
                f"{location.path}:{location.line}: ignore[{name}] silences nothing"
            )


def _is_named(limit: LaunchLimit, rules: set[str], site: ScannedSite) -> bool:
    """The rules on a block, or on shared memory, tell of one fault, so each stands for all."""
    if limit.part in ("block", "shared memory"):
        return any(each.part == limit.part and each.rule in rules for each in site.limits)
    return limit.rule in rules
