"""The limits of a launch site: for each rule, the smallest inputs at which it refuses the launch.

A site's inputs have no ranges, so nearly every launch fails at some size. Each limit is ranked by
how likely that size is.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from math import prod
from operator import and_
from typing import NamedTuple

from vyre_cli.analysis.terms import (
    Num,
    Term,
    any_of,
    certainly_and_possibly,
    equal,
    most,
    negate,
    substitute,
)
from vyre_cli.commands.scan.guarded_points import Guard, list_vars
from vyre_cli.commands.scan.input_roles import InputRoles
from vyre_cli.commands.scan.launch_formulas import LARGEST_INPUT, OF_THE_KERNEL, make_config
from vyre_cli.commands.scan.records import (
    HostLaunch,
    LaunchLimit,
    LimitSeverity,
    list_names,
    list_sizes,
    spell_formula,
)
from vyre_cli.model.device import Device
from vyre_cli.model.errors import InputError
from vyre_cli.model.kernel import ResolvedKernel, Resources
from vyre_cli.model.spec import Bound
from vyre_cli.model.text import shorten
from vyre_cli.rules import COUNT_OVERFLOW, LAUNCH_RULES, LOAD_RULES
from vyre_cli.rules.base import Rule, Violation
from vyre_cli.search.bindings import Bindings
from vyre_cli.search.expansion import ExpandedLaunch
from vyre_cli.search.points import smallest
from vyre_cli.search.space import Space, UndecidedError, first_point, variables

USUAL_SIZE = 16_384  # shared memory that fails with inputs up to here is a warning
USUAL_COUNT = 2**23  # and the rest but grid x, a note
_LARGEST_INT = 2**31 - 1  # a block that fails with inputs up to here is a warning
_LONGEST_BRANCH = 120

# A size that is past 32 bits breaks another rule first.
_RULES = [
    rule
    for rule in LAUNCH_RULES
    if rule.severity == "error" and rule not in (*LOAD_RULES, COUNT_OVERFLOW)
]
_PARTS = {"block": "block", "dynamic_shared": "shared memory"}


class SiteProblem(NamedTuple):
    """All that a site's limits depend on."""

    launch: HostLaunch
    resources: Sequence[tuple[Device, Resources | None]]  # None where no figure can matter
    bounds: Mapping[str, Bound]  # by the names in the formulas
    facts: Mapping[str, str]  # the formulas of the inputs that are properties of the GPU
    switch: str | None = None  # the text of an input that other code sets, and that chooses it


class SiteLimits(NamedTuple):
    limits: tuple[LaunchLimit, ...]
    undecided: tuple[str, ...]
    unreached: tuple[str, ...] = ()  # the targets that its guard keeps away


def find_limits(problem: SiteProblem) -> SiteLimits:
    """Search a site on each GPU. A limit that is the same on several is listed once."""
    found: dict[str, LaunchLimit] = {}
    undecided, unreached = dict[str, None](), list[str]()
    for device, resources in problem.resources:
        try:
            search = SiteSearch(problem, device, resources)
        except InputError:  # a formula is past the limits of those in specs
            return SiteLimits((), ("every rule",))
        if not search.may_be_reached():
            unreached.append(device.target)
            continue
        for limit in search.list_limits():
            same = found.setdefault(repr(limit), limit)
            found[repr(limit)] = same._replace(targets=(*same.targets, device.target))
        undecided |= search.undecided
    return SiteLimits(tuple(found.values()), tuple(undecided), tuple(unreached))


class SiteSearch:
    """Searches one launch on one GPU. `undecided` names the rules whose search ran out."""

    def __init__(self, problem: SiteProblem, device: Device, resources: Resources | None) -> None:
        self._launch = launch = problem.launch
        self._switch = problem.switch
        self._device, self.undecided = device, dict[str, None]()
        # With no figures the kernel is taken to be the smallest, unless a formula depends on that.
        asks = OF_THE_KERNEL.intersection(
            list_names(" ".join([*list_sizes(launch), *launch.guard]))
        )
        stand_in = Resources(registers=None if asks else 1)
        self._kernel = ResolvedKernel("kernel", resources or stand_in, "given")
        self._rules = [rule for rule in _RULES if resources or not rule.needs_registers]
        free = [name for name in launch.inputs if name not in problem.facts]
        # Sites that differ only in their inputs' names then share their searches.
        self._vars = {name: f"v{number}" for number, name in enumerate(free)}
        self._bounds = {
            self._vars[name]: bound for name, bound in problem.bounds.items() if name in free
        }
        self._config = make_config(launch, problem.facts)
        tops = dict.fromkeys(self._vars.values(), LARGEST_INPUT)
        tops |= {var: bound.most for var, bound in self._bounds.items()}
        self._roles = roles = InputRoles(launch)
        tops |= {self._vars[n]: min(1, tops[self._vars[n]]) for n in roles.flags if n in free}
        least = -LARGEST_INPUT if roles.tests_negatives else 0
        sizes = {self._vars.get(name) for name in list_names(" ".join(list_sizes(launch)))}
        self._least = {
            var: min(bound.least, tops[var])
            for var, bound in self._bounds.items()
            if bound.least is not None
        }
        self._space = {
            var: range(self._least.get(var, 0 if var in sizes else least), top + 1)
            for var, top in tops.items()
        }
        self._amounts = {self._vars.get(name) for name in roles.amounts}
        self._counters = {self._vars.get(name) for name in launch.counters}
        # A turn that is only left out of the guard may be one at which the program ends.
        skips = (t for t in launch.guard if "!=" in t and {*launch.counters} & {*list_names(t)})
        tested = list_names(" ".join(launch.guard)) if launch.exact_guard and not any(skips) else []
        self._ended_counters = self._counters & set(map(self._vars.get, tested))
        self._settings = {var for name, var in self._vars.items() if name in roles.settings}

        point = variables(self._space)
        self._whole = self._expand(point)
        bindings = Bindings(self._config, self._kernel, self._device, self._rename(point))
        tests = [bindings.number(f"when{n}", text) for n, text in enumerate(launch.guard)]
        faults = (certainly_and_possibly(fault.when)[0] for fault in self._whole.faults)
        self._tests = [certainly_and_possibly(negate(equal(test, 0)))[1] for test in tests]
        self._tests += map(negate, faults)
        self._guard = Guard(self._tests)

    def find_start(self) -> dict[str, tuple[int, int]]:
        """Return each input's least value, and its value in the smallest launch that is made."""
        chosen_by_zero = {self._vars.get(name) for name in self._roles.chosen_by_zero}
        wide = self._narrow(list(self._space), 1)
        positive: Space = {
            var: values if var in chosen_by_zero else range(1, values[-1] + 1)
            for var, values in wide.items()
        }
        space, point = positive, first_point(positive)
        for attempt in positive, wide:
            with suppress(UndecidedError):
                condition = substitute(reduce(and_, self._tests, 1), variables(attempt))
                if (found := smallest(condition, attempt)) is not None:
                    space, point = attempt, found
                    break
        return {name: (space[var][0], point[var]) for name, var in self._vars.items()}

    def may_be_reached(self) -> bool:
        return all(map(most, self._tests))

    def list_limits(self) -> Iterator[LaunchLimit]:
        for rule in self._rules:
            for part, condition in _list_conditions(rule, self._whole).items():
                try:
                    if most(condition) and (limit := self._find(rule, part, condition)):
                        yield limit
                except UndecidedError:
                    self.undecided[rule.name] = None

    def _rename(self, point: Mapping[str, Num]) -> dict[str, Num]:
        return {name: point[var] for name, var in self._vars.items()}

    def _expand(self, point: Mapping[str, Num]) -> ExpandedLaunch:
        return ExpandedLaunch(self._config, self._kernel, self._device, self._rename(point))

    def _narrow(self, read: Sequence[str], least: int, tops: Mapping[str, int] = {}) -> Space:
        """Return the space with these inputs from `least` on, if they are sizes and not flags."""
        space = dict(self._space)
        for var in read:
            start = self._least.get(var, least if var in self._amounts else 0)
            top = max(min(space[var][-1], tops.get(var, LARGEST_INPUT)), self._least.get(var, 0))
            space[var] = range(min(start, top), top + 1)
        return space

    def _find(self, rule: Rule, part: str, condition: Num) -> LaunchLimit | None:
        guard, failing = self._guard, condition
        tied = self._tie_to_loops(condition) if rule.grows_with_size else condition
        condition = tied if list_vars(condition) <= self._counters else condition
        read = self._list_read(condition)
        from_zero = self._narrow(read, 0)
        if (point := guard.find_smallest(condition, self._narrow(read, 1))) is None:
            point = guard.find_smallest(condition, from_zero)
        if point is None:
            return None
        severity: LimitSeverity = "hidden"
        remark = None
        has_a_start = not self._least.keys().isdisjoint(read)
        if not has_a_start and guard.find_smallest(negate(failing), from_zero) is None:
            if not guard.may_hold(self._space):
                return None
            severity, read, remark = "error", [], self._name_branch()
        elif within := self._find_within_bounds(rule, failing, tied):
            severity, point, remark = "error", within, "which is within the bounds"
            condition = tied if within.keys() - read else condition
            read = [var for var in self._space if var in within]
        elif part == "block" and self._roles.is_block_given and self._fits_no_kernel(rule, point):
            severity = "hidden"
        elif rule.grows_with_size:
            severity, point = self._rank_by_size(part, condition, point)
        elif self._is_small_but_not_empty(read, condition):
            severity = "note"
        unreached = None
        if severity in ("error", "warning") and (doubt := self._find_doubt(part, condition, read)):
            severity, remark = "warning" if severity == "error" else "note", doubt
        elif severity == "error" and not read and (unreached := self._find_detour(part)):
            severity, remark = "warning", unreached
        # An input on the other side of an `if` has no part in it.
        read = [var for var in read if _depends_on(condition, point, var)] or read
        return self._describe(rule, part, point, read)._replace(
            severity=severity, remark=remark, is_in_doubt=bool(unreached)
        )

    def _list_read(self, condition: Num) -> list[str]:
        return [var for var in self._space if var in list_vars(condition)]

    def _tie_to_loops(self, condition: Num) -> Num:
        """Add to a condition the tests that say how far the loops go whose turns it reads."""
        turns = list_vars(condition) & self._counters
        return reduce(and_, (test for test in self._tests if list_vars(test) & turns), condition)

    def _fits_no_kernel(self, rule: Rule, sides: Mapping[str, int]) -> bool:
        return rule.about_one_axis or prod(sides.values()) > self._device.max_threads_per_block

    def _name_branch(self) -> str | None:
        """Say for which of its function's calls a launch that always fails is made."""
        if self._least:
            return "within the bounds"
        guard = spell_formula(" and ".join(self._launch.guard), self._launch.inputs)
        return f"when {shorten(guard, _LONGEST_BRANCH)}" if guard else None

    def _rank_by_size(
        self, part: str, condition: Num, point: dict[str, int]
    ) -> tuple[LimitSeverity, dict[str, int]]:
        """Rank a limit. Where a product fails at usual sizes too, that point is the one shown."""
        largest = max(point.values())
        if part not in _PARTS.values():
            is_dull = part == "grid x" or (part.startswith("grid") and self._roles.is_grid_given)
            return "note" if largest <= USUAL_COUNT and not is_dull else "hidden", point
        settings = dict.fromkeys(self._settings & point.keys(), 1)
        for size in USUAL_SIZE, *([_LARGEST_INT] if part == "block" else []):
            tops = dict.fromkeys(point, size)
            for is_usual, box in (True, tops | settings), (False, tops):
                is_inside = all(point[var] <= top for var, top in box.items())
                space = self._narrow(list(point), 1, box)
                if found := point if is_inside else self._guard.find_smallest(condition, space):
                    if self._needs_a_wrong_answer(found):
                        return "hidden", found
                    first = found if part == "block" else self._find_first(condition, space, found)
                    if not (is_usual and first):
                        return "note", found
                    found = self._raise_settings(condition, first)
                    is_near = part == "block" or max(found.values()) <= USUAL_SIZE
                    return "warning" if is_near else "note", found
        return "warning" if self._is_a_gap(part, point) else "hidden", point

    def _is_a_gap(self, part: str, point: Mapping[str, int]) -> bool:
        """Tell whether a larger size works, as when a test for the opt-in forgets static memory."""
        if len(point) != 1 or self._settings & point.keys():
            return False
        ((var, size),) = point.items()
        conditions = (_list_conditions(rule, self._whole).get(part, False) for rule in self._rules)
        larger = {**self._narrow([var], 1), var: range(size + 1, self._space[var][-1] + 1)}
        works = negate(any_of(conditions))
        if not larger[var] or list_vars(works) != {var}:
            return False
        return self._guard.find_smallest(works, larger) is not None

    def _needs_a_wrong_answer(self, point: Mapping[str, int]) -> bool:
        """Tell whether a query, as in `min(n, maxThreads())`, must give more than any GPU has."""
        most_threads, roles = self._device.max_threads_per_block, self._roles
        sizes = (point.get(self._vars.get(name, ""), 0) for name in roles.queries)
        return len(point) > 1 and any(size > most_threads for size in sizes)

    def _raise_settings(self, condition: Num, point: dict[str, int]) -> dict[str, int]:
        """Return the limit at large settings if it is higher there, as for `n / most_threads`."""
        space = dict(self._narrow(list(point), 1))
        for var in self._settings & point.keys():
            size = max(space[var][0], min(space[var][-1], self._device.max_threads_per_block))
            space[var] = range(size, size + 1)
        found = self._guard.find_smallest(condition, space) if self._settings else None
        is_higher = found and any(found[var] > point[var] for var in point.keys() - self._settings)
        return found if found and is_higher else point

    def _find_first(
        self, condition: Num, space: Space, point: dict[str, int]
    ) -> dict[str, int] | None:
        """Return where a condition holds while the block is still small enough, if anywhere."""
        threads = self._whole.first_launch().block.threads
        if list_vars(threads).isdisjoint(list_vars(condition)):
            return point
        fits = certainly_and_possibly(threads <= self._device.max_threads_per_block)[1]
        found = self._guard.find_smallest(condition & fits, space)
        return found and {var: found[var] for var in point}

    def _find_within_bounds(self, rule: Rule, condition: Num, tied: Num) -> dict[str, int] | None:
        """Return a failing point where each input either has a bound or is at most 1.

        A loop goes as far as the bounds let it, if they are on all that ends it. A size that is too
        small is no error unless all of its inputs have bounds.
        """
        ends = list_vars(self._tie_to_loops(tied)) - self._counters - list_vars(condition)
        free = self._ended_counters if ends <= self._bounds.keys() else set()
        condition = tied if ends and free else condition
        read = self._list_read(condition)
        if self._bounds.keys().isdisjoint(read):
            return None
        unbounded = {var: 1 for var in read if var not in self._bounds}
        if rule.grows_with_size:
            unbounded = {var: 1 for var in unbounded if var not in free}
        else:
            has_starts = self._least.keys() >= self._list_subtracted(read)
            if not (has_starts and self._amounts.isdisjoint(unbounded)):
                return None
        return self._guard.find_smallest(condition, self._narrow(read, 1, unbounded))

    def _list_subtracted(self, read: Sequence[str]) -> set[str]:
        """Return the inputs that can empty a size without being 0, as `first` in `last - first`."""
        return {self._vars[name] for name in self._roles.subtracted & self._vars.keys()} & {*read}

    def _is_small_but_not_empty(self, read: Sequence[str], condition: Num) -> bool:
        """Tell whether a launch with work to do is refused, as `n / 256` blocks are at n = 1."""
        multiples = map(self._vars.get, self._roles.multiples)
        if self._list_subtracted(read) or not set(read).isdisjoint(multiples):
            return False
        space = self._narrow(read, 1, dict.fromkeys(read, USUAL_SIZE))
        return self._guard.find_smallest(condition, space) is not None

    def _find_doubt(self, part: str, condition: Num, read: Sequence[str]) -> str | None:
        """Say how the code may be avoiding a limit in a way that is not seen."""
        linked = self._guard.list_linked_vars(condition)
        for name, var in self._vars.items():
            text = self._launch.inputs[name]
            # A test of shared memory is no guard on the block.
            guards = var in linked and (part != "block" or "hread" in text)
            is_a_fact = name in self._roles.facts and var not in self._bounds
            if (guards or var in read or not read) and is_a_fact:
                return f"unless {text.rpartition('.')[2]} comes from the GPU: see [scan] device"
        members = set(map(self._vars.get, self._launch.members)) & self._amounts
        members -= self._bounds.keys()
        if part == "shared memory" and read and members.issuperset(read):
            return "unless its class keeps these members smaller"
        if read and self._launch.read == "partial" and self._launch.has_unread_check:
            return "unless a condition that can't be followed rules it out"
        return None

    def _find_detour(self, part: str) -> str | None:
        """Say how a GPU may be kept from a launch that only some GPUs refuse."""
        if part not in ("shared memory", "launch"):
            return None
        if not self._launch.exact_guard:
            return "if it is reached: a condition on the way can't be followed"
        return self._switch and f"unless {self._switch} is set by the GPU: see [scan] device"

    def _describe(
        self, rule: Rule, part: str, point: Mapping[str, int], read: Sequence[str]
    ) -> LaunchLimit:
        """Run the rule on plain numbers, which must confirm what the search found."""
        launch = self._expand(
            first_point(self._narrow(list(self._space), 1)) | dict(point)
        ).first_launch()
        shape = launch.grid, launch.block.dims, launch.block.dynamic_shared
        sizes = *shape[0], *shape[1], shape[2]
        for violation in rule.check(launch):
            is_certain = certainly_and_possibly(violation.when)[0]
            if _find_part(rule, violation) == part and most(is_certain):
                violation.when = True
                finding = rule.finding(violation, None)
                names = (name for name, var in self._vars.items() if var in read)
                shown = {self._launch.inputs[name]: point[self._vars[name]] for name in names}
                return LaunchLimit(
                    rule=rule.name,
                    severity="hidden",
                    targets=(),
                    message=finding.message,
                    vars=shown,
                    part=part,
                    values=finding.values,
                    shape=None if any(isinstance(size, Term) for size in sizes) else shape,
                )
        raise UndecidedError


def _list_conditions(rule: Rule, whole: ExpandedLaunch) -> dict[str, Num]:
    """Return where a rule surely fails, for each part of the launch that it is about."""
    parts: dict[str, list[Num]] = {}
    for violation in rule.check(whole.first_launch()):
        certainly = certainly_and_possibly(violation.when)[0]
        parts.setdefault(_find_part(rule, violation), []).append(certainly)
    return {part: any_of(conditions) for part, conditions in parts.items()}


def _depends_on(condition: Num, point: Mapping[str, int], var: str) -> bool:
    others = {name: size for name, size in point.items() if name != var}
    return isinstance(substitute(condition, others), Term)


def _find_part(rule: Rule, violation: Violation) -> str:
    if rule.key == "grid" and "axis" in violation.values:
        return f"grid {violation.values['axis']}"
    return _PARTS.get(rule.key, "launch")
