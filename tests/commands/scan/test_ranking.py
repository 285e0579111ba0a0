"""How a limit is ranked, from the shape of its formulas and the bounds of its inputs."""

import pytest

from vyre_cli.cli.output import view_for
from vyre_cli.commands.scan.groups import group_limits
from vyre_cli.commands.scan.input_roles import drop_free_tests
from vyre_cli.commands.scan.launch_formulas import keep_related_tests, measure_demand
from vyre_cli.commands.scan.output import render_scan, render_text
from vyre_cli.commands.scan.records import (
    SEVERITIES,
    HostLaunch,
    LaunchLimit,
    ScannedSite,
    list_names,
)
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.commands.scan.site_limits import SiteProblem, find_limits
from vyre_cli.commands.scan.sites import InputPatterns
from vyre_cli.model.errors import InputError
from vyre_cli.model.spec import Bound
from vyre_cli.readers.catalog import catalog_device
from vyre_cli.readers.scan_settings import read_bound

INPUTS = {"n": "n", "m": "m", "t": "t", "warp": "getWarpSize()", "most": "limit()", "x": "b.x"}


def make_launch(grid="1", block="1", shared="0"):
    grid, block = ((*text.split("; "), "1", "1")[:3] for text in (grid, block))
    names = list_names(" ".join([*grid, *block, shared]))
    inputs = {name: INPUTS[name] for name in names if name in INPUTS}
    return HostLaunch("", 0, "k", grid=grid, block=block, dynamic_shared=shared, inputs=inputs)


def find_worst(sizes, bounds):
    problem = SiteProblem(make_launch(**sizes), [(catalog_device("t4"), None)], bounds, {})
    found = [(limit.severity, dict(limit.vars)) for limit in find_limits(problem).limits]
    ranks = "error", "warning", "note"
    return next((each for rank in ranks for each in found if each[0] == rank), None)


@pytest.mark.parametrize(
    ("sizes", "worst"),
    [
        ({"grid": "n // 256"}, ("note", {"n": 1})),
        ({"grid": "cdiv(n, 256)"}, None),
        ({"grid": "n - m"}, None),
        ({"block": "cdiv(n, 256)"}, ("warning", {"n": 1024 * 256 + 1})),
        ({"grid": "1; cdiv(n, 128)"}, ("note", {"n": 65535 * 128 + 1})),
        ({"grid": "1; cdiv(n, 256)"}, None),
        ({"block": "warp * 8"}, ("note", {"getWarpSize()": 129})),
        ({"block": "min(n, most)"}, None),
        ({"block": "x"}, ("note", {"b.x": 1025})),
        ({"grid": "cdiv(n, t)", "block": "t"}, ("note", {"t": 1025})),
        ({"block": "min(n, m)"}, ("note", {"n": 1025, "m": 1025})),
        ({"block": "min(n, m)", "shared": "n * 4"}, ("warning", {"n": 12289})),
        ({"block": "cdiv(n, most)"}, ("warning", {"n": 1024 * 1024 + 1, "limit()": 1024})),
        ({"shared": "n // t * 4", "grid": "cdiv(n, t)"}, ("note", {"n": 12289 * 1024, "t": 1024})),
        ({"shared": "warp * n * 4"}, ("warning", {"getWarpSize()": 1, "n": 12289})),
    ],
)
def test_without_bounds(sizes, worst):
    assert find_worst(sizes, {}) == worst


@pytest.mark.parametrize(
    ("sizes", "bounds", "worst"),
    [
        ({"grid": "n // 256"}, {"n": "4096"}, ("error", {"n": 1})),
        ({"grid": "n // 256"}, {"n": "256..4096"}, None),
        ({"grid": "n // 256"}, {"n": "255..4096"}, ("error", {"n": 255})),
        ({"grid": "n // t"}, {"t": "256"}, ("note", {"n": 1, "t": 2})),
        ({"grid": "n"}, {"n": "4096"}, None),
        ({"grid": "n"}, {"n": "0..4096"}, ("error", {"n": 0})),
        ({"grid": "n - m"}, {"n": "4096", "m": "4096"}, None),
        ({"shared": "n * 4"}, {"n": "20000..30000"}, ("error", {})),
        ({"shared": "n * m"}, {"n": "8..8", "m": "6144"}, None),
    ],
)
def test_with_bounds(sizes, bounds, worst):
    assert find_worst(sizes, {name: read_bound(text) for name, text in bounds.items()}) == worst


@pytest.mark.parametrize(
    "name", ["block_len", "threads", "n_shared_experts", "minor", "sm", "x", "p.y", "turns"]
)
@pytest.mark.parametrize("sizes", [{"shared": "n * 4"}, {"block": "cdiv(n, 4)"}, {"grid": "1; n"}])
@pytest.mark.parametrize("bounds", [{}, {"n": Bound(100_000)}])
def test_a_name_changes_neither_a_computed_limit_nor_its_rank(name, sizes, bounds):
    def list_limits(text):
        launch = make_launch(**sizes)._replace(inputs={"n": text})
        found = find_limits(SiteProblem(launch, [(catalog_device("t4"), None)], bounds, {})).limits
        return [(each.rule, each.severity, *each.vars.values()) for each in found]

    assert list_limits(name) == list_limits("n") != []


@pytest.mark.parametrize(("shared", "severity"), [("n * 4", "note"), ("n * 64", "warning")])
def test_shared_memory_is_a_warning_only_if_it_runs_out_before_the_block_does(shared, severity):
    launch = make_launch(block="n", shared=shared)
    found = find_limits(SiteProblem(launch, [(catalog_device("t4"), None)], {}, {})).limits
    assert [each.severity for each in found if each.rule == "shared-memory-opt-in"] == [severity]


@pytest.mark.parametrize(
    ("text", "is_known"),
    [("getWarpSizeCurrentDevice()", True), ("gpu.warp_size(id)", True), ("warpSize(a) * b", False)],
)
def test_a_call_for_the_warp_size_is_the_gpus(text, is_known):
    launch = make_launch(block="n")._replace(inputs={"n": text})
    assert InputPatterns().match_facts(launch, {}) == ({"n": "warp_size"} if is_known else {})


@pytest.mark.parametrize(
    ("severity", "lines", "shown"), [("warning", 4, 4), ("warning", 5, 1), ("error", 5, 5)]
)
def test_the_many_warnings_of_one_dispatch_are_shown_once(severity, lines, shown):
    report = ScanReport()
    for line in range(lines):
        limit = LaunchLimit("block-axis-exceeded", severity, ("t4",), "", {"n": 9 + line}, "block")
        for caller in "f", "g":
            launch = HostLaunch("a.cu", line, f"k<{line}>", entry=caller)
            report.sites.append(ScannedSite(launch, (limit,)))
    groups = group_limits(report, verbose=False)
    assert (len(groups), sum(len({*(e.line for e in g.launches)}) for g in groups)) == (
        shown,
        lines,
    )


def test_a_size_that_is_too_small_hides_no_upper_limit_of_its_axis():
    launch, report = make_launch(grid="1; n // 4")._replace(read="full"), ScanReport()
    found = find_limits(SiteProblem(launch, [(catalog_device("t4"), None)], {}, {}))
    report.sites = [ScannedSite(launch, found.limits)]
    assert sorted(g.limit.vars["n"] for g in group_limits(report, verbose=False)) == [1, 65536 * 4]


@pytest.mark.parametrize(("pattern", "names"), [("len[*]", "nm"), ("len[0]", "n"), ("len[1]", "m")])
def test_an_index_in_a_bound_matches_a_pointers_first_element(pattern, names):
    inputs = {"n": "len", "m": "len[1]", "t": "scalar.len"}
    launch = make_launch(block="n * m * t")._replace(inputs=inputs, pointees=("n",))
    assert InputPatterns().match(launch, {pattern: 8}) == dict.fromkeys(names, 8)


def test_folded_notes_keep_a_size_that_is_too_small_apart_from_one_that_is_too_large(monkeypatch):
    monkeypatch.setattr("vyre_cli.commands.scan.groups._MOST_NOTES", 1)
    launch, report = (
        make_launch(grid="n // 8; m")._replace(path="a.cu", line=1, read="full"),
        ScanReport(),
    )
    found = find_limits(SiteProblem(launch, [(catalog_device("t4"), None)], {}, {}))
    report.sites = [ScannedSite(launch, found.limits)]
    assert sorted(render_text(report, view_for(False))) == [
        "a.cu:1: note: k: grid x fails at n = 1 [zero-grid-size]",
        "a.cu:1: note: k: grid y from m = 65536 [grid-axis-exceeded]",
    ]
    table = "\n".join(render_scan(report, view_for(False), "table"))
    assert "fail at small sizes  [zero-grid-size]" in table
    assert "stop at 65535" in table


@pytest.mark.parametrize(
    ("guard", "kept"),
    [
        (["(t != 0 or n * m == 0)", "m > 4", "n < 9"], ["n < 9"]),
        (["(t != 0 or n < 9)", "t == 0"], ["(t != 0 or n < 9)", "t == 0"]),
        (["(n != 0 or m < 9)"], ["(n != 0 or m < 9)"]),
        (["(cc != 0 or n < 9)"], ["(cc != 0 or n < 9)"]),
    ],
)
def test_a_test_that_a_pointer_alone_can_meet_is_left_out_of_the_search(guard, kept):
    launch = make_launch(block="n")._replace(guard=tuple(guard), inputs=INPUTS)
    assert list(keep_related_tests(launch).guard) == kept


def test_a_bound_may_be_a_range_in_either_spelling():
    assert read_bound("1 .. 4KiB") == read_bound({"min": 1, "max": 4096}) == Bound(4096, 1)


@pytest.mark.parametrize("text", ["5..4", "..4", "4..", "-1..4", "1..2..3"])
def test_a_wrong_range_is_refused(text):
    with pytest.raises(InputError):
        read_bound(text)


@pytest.mark.parametrize(
    ("block", "threads"), [("min(n, 128); 2", 256), ("512 if cc >= 80 else 64", 512)]
)
def test_registers_are_read_only_for_a_block_that_can_be_large(block, threads):
    assert measure_demand(make_launch(block=block)).threads == threads


@pytest.mark.parametrize(
    ("guard", "kept"),
    [
        (["size >= n * 4", "n < size", "n > 3"], ["n > 3"]),
        (["rows == other", "rows > n"], []),
        (["size >= n * 4", "size <= 1024"], ["size >= n * 4", "size <= 1024"]),
        (["size >= n * size"], ["size >= n * size"]),
        (["rows == n", "rows < 9"], ["rows == n", "rows < 9"]),
    ],
)
def test_only_a_test_that_another_input_can_always_meet_is_left_out_of_a_search(guard, kept):
    assert drop_free_tests(guard, {"n"}) == kept


def rank(launch, bounds=(), **inputs):
    launch = launch._replace(inputs=launch.inputs | inputs)
    facts = InputPatterns().match_facts(launch, {})
    limits = find_limits(
        SiteProblem(launch, [(catalog_device("t4"), None)], dict(bounds), facts)
    ).limits
    found = [(each.severity, dict(each.vars)) for each in limits if each.severity != "hidden"]
    return min(found, key=lambda each: (SEVERITIES.index(each[0]), *each[1].values()), default=None)


@pytest.mark.parametrize(
    ("members", "bounds", "severity"),
    [(("n",), {}, "warning"), (("n", "m"), {}, "note"), (("n", "m"), {"m": Bound(2**14)}, "error")],
)
def test_shared_memory_that_only_members_decide_is_a_note(members, bounds, severity):
    launch = make_launch(shared="n * m * 4")._replace(members=members)
    assert rank(launch, bounds) == (severity, {"n": 1, "m": 12289})


@pytest.mark.parametrize(
    ("bounds", "worst"),
    [({}, "warning"), ({"n": Bound(1026)}, "error"), ({"n": Bound(1025)}, None)],
)
def test_a_limit_on_a_loops_turn_names_the_input_that_ends_the_loop(bounds, worst):
    launch = make_launch(block="max(t, 1)")._replace(guard=("t < n",), counters=("t",))
    assert rank(launch, bounds, n="n") == (worst and (worst, {"t": 1025, "n": 1026}))


@pytest.mark.parametrize(("whole", "is_shown"), [("t.elements()", False), ("u.elements()", True)])
def test_a_count_of_elements_is_a_multiple_of_its_own_objects_sizes(whole, is_shown):
    assert bool(rank(make_launch(grid="n / m"), n=whole, m="t.cols")) is is_shown


def test_a_guard_on_the_most_that_an_opt_in_gives_doesnt_excuse_a_missing_one():
    launch = make_launch(shared="n * 4")._replace(guard=("n * 4 <= most",))
    assert rank(launch, most="get_shmem_block_optin()") == ("warning", {"n": 12289})


def test_shared_memory_is_shown_to_fail_with_a_block_that_fits():
    launch = make_launch(block="m", shared="min(n, 4) * m * 16")
    problem = SiteProblem(
        launch._replace(inputs={"n": "n", "m": "m"}), [(catalog_device("t4"), None)], {}, {}
    )
    (limit,) = (each for each in find_limits(problem).limits if each.rule.endswith("opt-in"))
    assert limit.vars == {"n": 4, "m": 49152 // 64 + 1}


@pytest.mark.parametrize(("guard", "severity"), [((), "error"), (("t != 1000",), "warning")])
def test_a_loop_goes_as_far_as_its_bound_unless_a_turn_may_end_the_program(guard, severity):
    launch = make_launch(block="t + m")._replace(guard=("t < n", *guard), counters=("t",))
    assert rank(launch, {"n": Bound(4096)}, n="n")[0] == severity


def test_a_member_that_only_chooses_a_size_excuses_nothing():
    launch = make_launch(shared="100000 if n > 0 else 0")._replace(members=("n",))
    assert rank(launch) == ("warning", {"n": 1})


@pytest.mark.parametrize(
    ("text", "is_the_limit"),
    [
        *((each, True) for each in ("getMaxSharedMemoryPerBlockOptin(device)", "max_smem_optin()")),
        *((each, False) for each in ("needs_smem_optin()", "get_smem_no_optin()")),
        *((each, False) for each in ("get_smem_optin_kb()", "plan.sharedBytesToOptIn()")),
    ],
)
def test_only_a_plain_query_stands_for_the_most_that_an_opt_in_gives(text, is_the_limit):
    facts = InputPatterns().match_facts(make_launch()._replace(inputs={"n": text}), {})
    assert facts == ({"n": "shared_optin"} if is_the_limit else {})


def test_a_loop_with_no_known_end_is_no_error_within_the_bounds():
    launch = make_launch(block="t + m")._replace(counters=("t",))
    assert rank(launch, {"m": Bound(64)})[0] == "warning"


def test_half_of_a_block_that_is_passed_through_is_no_warning():
    assert rank(make_launch(block="x / 2"))[0] == "note"
