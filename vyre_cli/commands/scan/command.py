"""`vyre scan`: read the launch sites of source files, and find the limits of each."""

from collections.abc import Callable, Collection, Sequence
from hashlib import sha256

from vyre_cli.checker.checker import Checker
from vyre_cli.checker.filters import collect_exclusions, is_excluded
from vyre_cli.checker.targets import TargetLookup, from_flags
from vyre_cli.commands.scan.baseline import read_baseline
from vyre_cli.commands.scan.comparison import apply_baseline
from vyre_cli.commands.scan.filters import apply_ignores, drop_vague_special_cases
from vyre_cli.commands.scan.hostcode.cache import ScanCache
from vyre_cli.commands.scan.inputs import ScanInputs
from vyre_cli.commands.scan.launch_set import FoundLaunch, LaunchSet
from vyre_cli.commands.scan.records import (
    LaunchLimit,
    ScannedSite,
    ScanOptions,
    is_unknown,
)
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.commands.scan.site_limits import SiteLimits, SiteProblem, find_limits
from vyre_cli.commands.scan.sites import SiteSource
from vyre_cli.model.errors import InputError, suggest
from vyre_cli.model.progress import Progress
from vyre_cli.model.text import pluralize
from vyre_cli.readers.spec_errors import SpecError
from vyre_cli.rules import RULES
from vyre_cli.rules.resources import SharedMemoryOptIn
from vyre_cli.sources.build_files import BuildFiles
from vyre_cli.system.processes import map_in_processes

_PROBLEMS_AT_A_TIME = 8
_FEW_PROBLEMS = 32  # in one file, whose search gets no progress of its own

ShowPart = Callable[[ScanReport], None]


def run_scan(
    options: ScanOptions, progress: Progress | None = None, show_part: ShowPart | None = None
) -> ScanReport:
    """Scan every file. One that can't be read is an error in the report, and the rest go on.

    After each file but the last, `show_part` gets the limits that no later file can lift.
    """
    report = ScanReport(strict=options.strict, allow_unknown=options.allow_unknown)
    try:
        with Checker(progress) as checker:
            _scan(options, checker, report, progress, show_part)
    except InputError as error:
        report.errors += error.errors if isinstance(error, SpecError) else [error]
    if report.needs_unchanged_files:
        return run_scan(options._replace(scans_unchanged=True), progress, show_part)
    return report


def _scan(
    options: ScanOptions,
    checker: Checker,
    report: ScanReport,
    progress: Progress | None,
    show_part: ShowPart | None,
) -> None:
    inputs, scan_cache = ScanInputs(options), ScanCache(enabled=options.use_cache)
    spec, lookup = inputs.spec, TargetLookup(options.driver or inputs.spec.driver)
    report.devices = devices = lookup.devices(from_flags(options.targets) or spec.targets)
    if not devices:
        raise InputError("no target is named: give the GPUs, as in -t t4,h100")
    if inputs.is_spec_implied and not options.changed:
        report.notices.append(f"using the settings of {inputs.files[0]}")
    report.inputs += [*lookup.files, *filter(None, [options.baseline])]
    baseline = read_baseline(options.baseline, devices, lookup) if options.baseline else None
    files = BuildFiles((), checker.workspace, report, options.skip_unbuilt)
    build = files.build(from_flags(options.binaries) or spec.binaries)
    exclude = collect_exclusions(options.exclude, spec.exclude, devices, lookup)
    source, solver = SiteSource(checker, build.binaries, devices), _Solver(scan_cache)
    bounds = {**inputs.settings.bounds, **options.bounds}

    def judge(launches: Sequence[FoundLaunch], into: ScanReport, unread: str | None = None) -> None:
        made = [source.make_problem(each, bounds, inputs.settings.device) for each in launches]
        solved = solver.solve([problem for problem, _ in made], progress, is_last=into is report)
        for each, (_, reasons), found in zip(launches, made, solved, strict=True):
            site = ScannedSite(each.launch, found.limits, found.undecided)
            if not each.is_defined:
                site = _doubt_opt_in(site, "the file that defines its kernel")
            elif unread and each.is_shared:
                site = _doubt_opt_in(site, unread)
            kernel = each.launch.symbol or each.launch.kernel
            skipped = {e.target for e in devices if is_excluded(kernel, e, exclude)}
            for target, reason in reasons.items():
                if target not in (*found.unreached, *skipped):
                    site = _mark_unknown(site, reason)
            if baseline:
                site = _doubt_lost_calls(site, baseline.functions)
            into.sites.append(_without_targets(site, skipped, len(devices)))
        into.sites = drop_vague_special_cases(into.sites)
        apply_ignores(into, spec.ignore)
        if baseline is not None:
            apply_baseline(into, baseline.sites)

    launch_set = LaunchSet(inputs, report)
    for done, added in enumerate(
        launch_set.read(scan_cache, progress, source.is_built if build.binaries else None), 1
    ):
        if show_part and added and done < report.compiles:
            part = ScanReport(strict=options.strict)
            # A later file may have the formula of a function that a launch calls.
            judge([e for e in added if e.launch.read != "none" and not e.launch.calls], part)
            part.sites = list(map(_keep_settled, part.sites))
            show_part(part)
    launches = launch_set.list_launches()
    if not (launches or report.errors or options.changed):
        raise InputError(f"no launch site in {pluralize(report.files, 'file')}")
    is_all_read = not (report.errors or options.changed)
    judge(launches, report, launch_set.find_unread_opt_in())
    report.notices += source.list_notices()
    # A file that a commit leaves alone may have the kernel, its opt-in, a function or its caller.
    report.needs_unchanged_files = inputs.skips_unchanged and (
        launch_set.may_share_functions()
        or any(each.launch.symbol and not each.is_defined for each in launches)
        or any(_lacks_opt_in(site, limit) for site in report.sites for limit in site.limits)
    )
    if is_all_read:
        _report_unused(source.patterns.used, inputs, options, report)


def _mark_unknown(site: ScannedSite, reason: str | None) -> ScannedSite:
    if not reason or site.launch.read != "full":
        return site
    return site._replace(launch=site.launch._replace(read="partial", reason=reason))


def _doubt_lost_calls(site: ScannedSite, followed: Collection[str]) -> ScannedSite:
    """Drop the limits that rest on a call which only the baseline could follow."""
    inputs = site.launch.inputs
    for name, (symbol, *_) in site.launch.calls.items():
        if symbol in followed and name in inputs:
            limits = tuple(each for each in site.limits if inputs[name] not in each.vars)
            reason = f"the baseline follows {inputs[name]}, and this scan can't"
            site = _mark_unknown(site._replace(limits=limits), reason)
    return site


def _lacks_opt_in(site: ScannedSite, limit: LaunchLimit) -> bool:
    is_missing = limit.rule == SharedMemoryOptIn.name and site.launch.max_dynamic_shared is None
    return is_missing and limit.severity == "error"


def _doubt_opt_in(site: ScannedSite, unread: str) -> ScannedSite:
    """Lower the error of a missing opt-in, since a file that was not scanned may make it."""
    if not any(_lacks_opt_in(site, limit) for limit in site.limits):
        return site
    limits = (
        each._replace(severity="warning", remark=f"unless {unread} opts in")
        if _lacks_opt_in(site, each)
        else each
        for each in site.limits
    )
    reason = f"it needs an opt-in, and {unread} was not scanned"
    return _mark_unknown(site._replace(limits=tuple(limits)), reason)


def _keep_settled(site: ScannedSite) -> ScannedSite:
    """Drop the limits that an opt-in in another file may lift, with the rest of their part."""
    if site.launch.max_dynamic_shared is not None and not site.launch.cluster:
        return site
    parts = {limit.part for limit in site.limits if RULES[limit.rule].lifted_by_opt_in}
    return site._replace(limits=tuple(each for each in site.limits if each.part not in parts))


class _Solver:
    """Solves each distinct problem once, and keeps the answer in the cache."""

    def __init__(self, scan_cache: ScanCache) -> None:
        self._cache, self._found = scan_cache, dict[str, SiteLimits]()

    def solve(
        self, problems: Sequence[SiteProblem], progress: Progress | None, *, is_last: bool
    ) -> list[SiteLimits]:
        """Return each problem's limits. Until the last call, the other cores are compiling."""
        keys = [sha256(ascii(each).encode()).hexdigest() for each in problems]
        found = self._found
        new = {key: each for key, each in zip(keys, problems, strict=True) if key not in found}
        for key in new:
            if stored := self._cache.load(key):
                limits = (LaunchLimit._make(each) for each in stored[0])
                limits = (each._replace(targets=tuple(each.targets)) for each in limits)
                found[key] = SiteLimits(tuple(limits), *map(tuple, stored[1:]))
        missing = [key for key in new if key not in found]
        solved = map_in_processes(
            find_limits, [new[key] for key in missing], _PROBLEMS_AT_A_TIME, None if is_last else 1
        )
        for done, limits_found in enumerate(solved):
            found[missing[done]] = limits_found
            self._cache.store(missing[done], limits_found)
            if progress and (is_last or len(missing) > _FEW_PROBLEMS):
                progress("searching for limits", done + 1, len(missing))
        return [found[key] for key in keys]


def _without_targets(site: ScannedSite, skipped: Collection[str], of: int) -> ScannedSite:
    narrowed = (
        limit._replace(targets=tuple(name for name in limit.targets if name not in skipped))
        for limit in site.limits
    )
    return site._replace(
        limits=tuple(limit for limit in narrowed if limit.targets),
        silenced_by="exclude" if len(skipped) == of and is_unknown(site) else None,
    )


def _report_unused(
    used: set[str], inputs: ScanInputs, options: ScanOptions, report: ScanReport
) -> None:
    """Tell of the patterns that match no input. A spec's may be about files that are left out."""
    names = {text for site in report.sites for text in site.launch.inputs.values()}
    of_the_spec = (*inputs.settings.bounds, *inputs.settings.device) if inputs.is_whole else ()
    for pattern in (*options.bounds, *of_the_spec):
        if pattern not in used:
            hint = suggest(pattern, names) or "; --verbose shows the formulas"
            problem = f"`{pattern}` matches no input of any launch{hint}"
            if pattern in options.bounds:
                report.errors.append(InputError(f"--bound {problem}"))
            else:
                report.notices.append(f"[scan]: {problem}")
                report.has_stale_settings = True
