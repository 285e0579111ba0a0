"""Joining the launches that a site makes for its callers, a loop's turns and a template."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from vyre_cli.commands.scan.launch_formulas import keep_related_tests
from vyre_cli.commands.scan.records import HostLaunch, list_names, list_sizes
from vyre_cli.model.input_limits import FORMULA_CHARACTERS, VARS

_NUMBER = re.compile(r"(?<![\w.])(\d+)\b")


def choose_general(launches: Sequence[HostLaunch], alone: Sequence[HostLaunch]) -> list[HostLaunch]:
    """Return one kernel's launches at a site, as the nearest function has them.

    `alone` are those of the site's own function without its callers. They serve if they are fewer,
    and lack nothing that a caller supplies.
    """
    general = [each for each in launches if not each.is_special_case] or list(launches)
    opts_in = {each.max_dynamic_shared is not None for each in (*general, *alone)}
    is_whole = len(opts_in) == 1 and all(each.read == "full" for each in alone)
    counts = [len(set(map(describe_form, each))) for each in (alone, general)]
    return list(alone) if is_whole and 0 < counts[0] < counts[1] else general


def describe_sizes(launch: HostLaunch) -> str:
    return repr((list_sizes(launch), launch.cooperative, launch.non_portable_cluster))


def describe_form(launch: HostLaunch) -> str:
    """Return what launches share that differ only in their numbers."""
    return _NUMBER.sub("#", describe_sizes(launch))


def join_variants(launches: Sequence[HostLaunch], var: str) -> HostLaunch | None:
    """Make one launch of several of one form, in which `var` picks the numbers from tables.

    Return None if a formula would be too long for a spec.
    """

    def join(formulas: Sequence[str | None]) -> str:
        columns = zip(*(_NUMBER.split(each or "") for each in formulas), strict=True)
        return "".join(
            each[0] if len(set(each)) == 1 else f"[{', '.join(each)}][{var}]" for each in columns
        )

    def join_axes(sizes: Sequence[Sequence[str] | None]) -> tuple[str, ...]:
        return tuple(map(join, zip(*(each or () for each in sizes), strict=True)))

    if len({each.guard for each in launches}) > 1:
        launches = [
            each._replace(guard=(f"{var} == {number}", *each.guard))
            for number, each in enumerate(launches)
        ]
    joined = join_guards(launches)._replace(
        grid=join_axes([each.grid for each in launches]),
        block=join_axes([each.block for each in launches]),
        dynamic_shared=join([each.dynamic_shared for each in launches]),
        max_dynamic_shared=join([each.max_dynamic_shared for each in launches]) or None,
        cluster=join_axes([each.cluster for each in launches]) or None,
    )
    longest = max(map(len, [*list_sizes(joined), " and ".join(_list_either(launches))]))
    return joined if longest <= FORMULA_CHARACTERS.most and len(joined.inputs) < VARS.most else None


def join_guards(launches: Sequence[HostLaunch]) -> HostLaunch:
    """Make one launch of several with the same sizes."""
    either = _list_either(launches)
    fits = len(" and ".join(either)) <= FORMULA_CHARACTERS.most
    return launches[0]._replace(
        guard=either if fits else _list_common_tests(launches),
        exact_guard=fits and all(each.exact_guard for each in launches),
        inputs={name: text for each in launches for name, text in each.inputs.items()},
    )


def _list_common_tests(launches: Sequence[HostLaunch]) -> tuple[str, ...]:
    return tuple(t for t in launches[0].guard if all(t in each.guard for each in launches))


def _list_either(launches: Sequence[HostLaunch]) -> tuple[str, ...]:
    """Return the tests under which any of some launches is made."""
    common = _list_common_tests(launches)
    rest = {" and ".join(t for t in each.guard if t not in common): None for each in launches}
    return common if "" in rest else (*common, f"({' or '.join(rest)})")


def shorten_guard(launch: HostLaunch, facts: Collection[str]) -> HostLaunch:
    """Keep the tests that limit the sizes' inputs, as far as one formula of a spec can hold them.

    A test that reads another input is kept only if that input is itself limited, as `width` is in
    `cols <= width and width <= 1024`.
    """
    launch = keep_related_tests(launch, facts)
    names = launch.inputs.keys() & list_names(" ".join(list_sizes(launch)))
    needed, tests = names | {*facts}, list(launch.guard)
    while loose := _find_loose_tests(launch, tests, needed):
        tests = [test for test in tests if test not in loose]
    kept: list[str] = []
    for test in tests:
        more = names | (launch.inputs.keys() & list_names(test))
        if len(more) <= VARS.most and len(" and ".join([*kept, test])) <= FORMULA_CHARACTERS.most:
            kept, names = [*kept, test], more
    return launch._replace(
        guard=tuple(kept),
        exact_guard=launch.exact_guard and len(kept) == len(launch.guard),
        inputs={name: text for name, text in launch.inputs.items() if name in names},
    )


def _find_loose_tests(launch: HostLaunch, tests: Sequence[str], needed: set[str]) -> set[str]:
    """Return the tests that read an input on which neither a size nor another test depends."""
    reads = {test: (launch.inputs.keys() & list_names(test)) - needed for test in tests}
    uses = Counter(name for names in reads.values() for name in names)
    return {test for test, names in reads.items() if any(uses[name] == 1 for name in names)}
