"""The limits of limits.cu, worked out by hand, and what ranks and silences them."""

import json
import random
import subprocess
from itertools import product
from pathlib import Path

import pytest

from tests.commands.scan.dumps import SOURCES
from tests.commands.scan.support import edit, shown, site_of
from tests.support import spawn
from tests.tools import ROOT
from vyre_cli.analysis.terms import cdiv, equal, minimum, mod, select, substitute
from vyre_cli.commands.scan.guarded_points import Guard
from vyre_cli.commands.scan.records import HostLaunch
from vyre_cli.commands.scan.site_limits import SiteProblem, find_limits
from vyre_cli.model.spec import Bound
from vyre_cli.readers.catalog import catalog_device
from vyre_cli.search.space import variables

BOTH = ["t4", "h100"]
THREADS, GRID = "block-exceeds-device-max", "grid-axis-exceeded"
OPT_IN, SHARED = "shared-memory-opt-in", "shared-memory-exceeded"
PASSING = ("--exclude", "k_always", "--allow-unknown")


@pytest.mark.parametrize(
    ("kernel", "limits"),
    [
        ("k_always", [("error", THREADS, BOTH, {})]),
        (
            "k_threads",
            [("warning", rule, BOTH, {"cols": 1025}) for rule in ("block-axis-exceeded", THREADS)],
        ),
        ("k_asserted", []),
        ("k_shared", [("warning", OPT_IN, BOTH, {"cols": 48 * 1024 // 4 + 1})]),
        (
            "k_opted_in",  # 64 KiB on a T4 and 227 KiB on an H100, at 16 bytes a column
            [
                ("warning", SHARED, ["t4"], {"cols": 64 * 64 + 1}),
                ("warning", SHARED, ["h100"], {"cols": 227 * 64 + 1}),
            ],
        ),
        ("k_batched", [("note", GRID, BOTH, {"batch": 1, "heads": 65536})]),
        ("k_tiled", [("note", GRID, BOTH, {"height": 65535 * 16 + 1})]),
        (
            "k_chosen",
            [("note", r, BOTH, {"block_size": 1025}) for r in ("block-axis-exceeded", THREADS)],
        ),
        ("k_cached", [("note", OPT_IN, BOTH, {"depth": 12289})]),
        ("k_ignored", [("note", GRID, BOTH, {"cols": 65536})]),
        ("k_partial", [("note", GRID, BOTH, {"slices": 65536})]),
        (
            "k_resident",  # 40 SMs of 1024 threads, and 132 of 2048
            [
                ("note", "cooperative-residency", ["t4"], {"blocks": 41}),
                ("note", "cooperative-residency", ["h100"], {"blocks": 265}),
            ],
        ),
    ],
)
def test_each_limit_has_its_rank_and_smallest_size(scan, kernel, limits):
    assert shown(scan(), kernel) == limits


@pytest.mark.parametrize(
    ("sizes", "guard", "bounds", "severities"),
    [
        ({"dynamic_shared": "70000"}, [], {}, ["error"]),
        ({"dynamic_shared": "70000"}, ["row_major != 0"], {}, ["error"]),
        ({"dynamic_shared": "70000"}, ["sm_version >= 80"], {}, ["warning"]),
        ({"dynamic_shared": "70000"}, ["cc >= 80"], {}, []),
        ({"dynamic_shared": "70000", "exact_guard": False}, [], {}, ["warning"]),
        ({"block": ("64", "32", "1"), "exact_guard": False}, [], {}, ["error"]),
        ({"dynamic_shared": "n"}, [], {"n": Bound(50000)}, ["error"]),
        (
            {"dynamic_shared": "n", "has_unread_check": True, "read": "partial"},
            [],
            {"n": Bound(50000)},
            ["warning"],
        ),
        ({"dynamic_shared": "70000"}, ["n % 2 == 0", "n > 6"], {"n": Bound(7)}, []),
        ({"dynamic_shared": "65536 + n", "max_dynamic_shared": "65536"}, [], {}, ["warning"]),
    ],
)
def test_only_a_launch_that_surely_fails_is_an_error(sizes, guard, bounds, severities):
    inputs = {name: name for name in ("n", "row_major", "sm_version") if name in f"{guard}{sizes}"}
    plain = {"grid": ("1",) * 3, "block": ("1",) * 3, "dynamic_shared": "0"}
    launch = HostLaunch("", 0, "k", **plain | sizes, guard=tuple(guard), inputs=inputs)
    found = find_limits(SiteProblem(launch, [(catalog_device("t4"), None)], bounds, {}))
    assert [limit.severity for limit in found.limits] == severities


def test_the_rest_is_hidden_and_still_listed(scan):
    limits = site_of(scan(), "k_tiled")["limits"]
    assert [(each["severity"], each["rule"], each["vars"]) for each in limits] == [
        ("hidden", "zero-grid-size", {"height": 0}),
        ("note", GRID, {"height": 65535 * 16 + 1}),
    ]


def test_only_errors_fail_unless_strict(scan):
    assert [scan(*more).code for more in ((), PASSING, (*PASSING, "--strict"))] == [1, 0, 1]


def test_what_is_not_read_is_counted_and_listed(scan):
    run = scan()
    assert site_of(run, "k_partial")["read"] == "partial"
    assert run.json["unreached"] == [{"path": "limits.cu", "kernel": "k_idle"}]
    assert "limits.cu:67: read in part: can't follow a value that a loop changes" in run.err
    assert "no launch was found for 1 kernel: k_idle" in run.err
    assert "12 launch sites in 1 file, 1 not read in full" in run.err


@pytest.mark.parametrize(
    ("bounds", "limits"),
    [
        (["batch=255", "heads=257"], []),
        (["batch=256", "heads=256"], [("error", GRID, BOTH, {"batch": 256, "heads": 256})]),
        (["batch=65535"], [("note", GRID, BOTH, {"batch": 1, "heads": 65536})]),
        (["batch=65536"], [("error", GRID, BOTH, {"batch": 65536, "heads": 1})]),
        (["*=100", "hea*=700"], [("error", GRID, BOTH, {"batch": 94, "heads": 698})]),
    ],
)
def test_bounds_turn_a_note_into_a_pass_or_an_error(scan, bounds, limits):
    run = scan(*PASSING, *(f"--bound={each}" for each in bounds))
    assert shown(run, "k_batched") == limits


def test_a_bound_makes_an_error_of_a_far_limit_but_not_of_an_empty_input(scan):
    run = scan(*PASSING, "--bound", "height=2_000_000")
    assert (run.code, shown(run, "k_tiled")) == (1, [("error", GRID, BOTH, {"height": 1048561})])


@pytest.mark.parametrize(
    ("bound", "said"),
    [("hieght=4", "did you mean height"), ("height", "PATTERN=MAX"), ("height=0", "at least 1")],
)
def test_a_wrong_bound_is_refused(scan, bound, said):
    run = scan("--bound", bound)
    assert run.code == 2
    assert said in run.err


def test_a_pattern_takes_brackets_as_they_are(vyre, compiler):
    bounds = "--bound", "*.ne[2]=100000", "--bound", "source->ne[1]=1"
    run = vyre("scan", "idioms.cu", "-t", "t4", "-f", "json", *bounds)
    point = {"t.source.ne[1]": 1, "t.ne[2]": 65536}
    assert ("error", GRID, ["t4"], point) in shown(run, "k_fields")


def test_a_cached_property_is_read_as_the_gpus(scan):
    Path("vyre.toml").write_text('[scan]\ndevice = { most_shared = "shared_per_block" }')
    assert shown(scan(), "k_cached") == []


@pytest.mark.parametrize(
    ("old", "new", "is_silenced"),
    [
        ("    // vyre: ignore[block-exceeds-device-max]\n", "\n", False),
        ("[block-exceeds-device-max]", "[zero-grid-size, block-axis-exceeded] is checked", True),
        ("[block-exceeds-device-max]", "", True),
        ("// vyre: ignore[block-exceeds-device-max]", "f(); // vyre: ignore", False),
        ("cols>>>();\n}\n\nKERNEL(k_partial)", "cols>>>(); /* vyre: ignore */\n}", True),
    ],
)
def test_a_comment_belongs_to_one_statement(scan, old, new, is_silenced):
    edit("limits.cu", old, new)
    if "/*" in new:
        edit("limits.cu", "// vyre: ignore[block-exceeds-device-max]", "")
    rules = [rule for _, rule, *_ in shown(scan(), "k_ignored")]
    assert (THREADS not in rules) == is_silenced


def test_a_wrong_or_stale_comment_is_told(scan):
    edit("limits.cu", "[block-exceeds-device-max]", "[block-exceeds-device-mx, cluster-too-large]")
    run = scan()
    assert run.code == 2
    assert "limits.cu:58: error: `block-exceeds-device-mx` is no rule; did you mean" in run.err
    assert "limits.cu:58: ignore[cluster-too-large] silences nothing" in run.err


def change_baseline(change):
    report = json.loads(Path("old.json").read_text())
    for site in report["sites"]:
        site["line"] += 10
        change(site)
    Path("old.json").write_text(json.dumps(report))


def test_a_baseline_lets_known_limits_through_wherever_their_lines_move(vyre, scan):
    assert scan("-o", "old.json").code == 1
    change_baseline(lambda site: None)
    run = vyre("scan", "limits.cu", "-t", "t4,h100", "--baseline", "old.json", "--strict")
    assert (run.code, run.out) == (0, "")


@pytest.mark.parametrize(
    ("heads", "code", "remark"),
    [(65535, 0, "silenced by a baseline"), (65537, 1, "lower than in"), (None, 1, "not in")],
)
def test_a_limit_that_is_new_or_lower_is_an_error(scan, heads, code, remark):
    def change(site):
        if site["kernel"] == "k_batched":
            site["limits"] = [site["limits"][-1] | {"vars": {"heads": heads}}] if heads else []

    scan("-o", "old.json")
    change_baseline(change)
    run = scan("--baseline", "old.json")
    *others, limit = site_of(run, "k_batched")["limits"]
    assert (run.code, limit["severity"]) == (code, "error" if code else "note")
    assert remark in limit["message"]
    assert {each["severity"] for each in others} == {"hidden"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"results": []}',
        '{"sites": [3]}',
        '{"version": 2, "sites": []}',
        '{"sites": [], "functions": [1]}',
    ],
)
def test_a_file_that_is_no_baseline_is_refused(scan, text):
    Path("old.json").write_text(text)
    run = scan("--baseline", "old.json")
    assert run.code == 2
    assert run.err.startswith("old.json")


def test_the_search_finds_what_trying_every_point_finds():
    chance, space = random.Random(0), dict.fromkeys("abc", range(12))
    names = variables(space)

    def number():
        x, y = chance.sample(list(names.values()), 2)
        size = chance.randrange(2, 9)
        return chance.choice(
            [x, x * y, x - y, cdiv(x, size), mod(x, size), minimum(x, y), select(x < size, y, 3)]
        )

    def test():
        x, size = number(), chance.randrange(12)
        return chance.choice([x > size, x < size, equal(x, size), x > number()])

    for _ in range(60):
        condition, guard = test(), [test(), test()]
        if isinstance(condition, int) or not all(map(list_points(space), guard)):
            continue
        passing = list_points(space)(condition & guard[0] & guard[1])
        found = Guard(guard).find_smallest(condition, space)
        if found is not None and list_points(space)(guard[0] & guard[1]):
            assert tuple(found.values()) == min(tuple(map(point.get, found)) for point in passing)
        else:
            assert not passing


def list_points(space):
    points = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    return lambda condition: [point for point in points if substitute(condition, point)]


@pytest.mark.full
def test_a_binary_adds_static_shared_memory_and_registers(nvcc, tmp_path):
    Path("heavy.cu").write_text("""
    namespace {
    __global__ void __launch_bounds__(256) bounded(float *out) { out[0] = 1; }
    }
    void launch(float *out, int cols) { bounded<<<1, cols>>>(out); }
    """)
    for source in SOURCES / "limits.cu", tmp_path / "heavy.cu":
        subprocess.run([nvcc, "-arch=sm_75", "-fatbin", source], check=True)
    Path("heavy.cu").rename("moved.cu")
    binaries = "--binary", "limits.fatbin", "--binary", "heavy.fatbin"
    run = spawn("scan", SOURCES / "limits.cu", "moved.cu", "-t", "t4", "-f", "json", *binaries)
    # 64 static floats leave 48 KiB less 256 bytes.
    assert shown(run, "k_shared")[-1] == ("warning", OPT_IN, ["t4"], {"cols": 12289 - 64})
    bounded = shown(run, "(anonymous namespace)::bounded")
    assert ("warning", "block-exceeds-kernel-max", ["t4"], {"cols": 257}) in bounded


def test_a_released_baseline_still_silences_its_limits(scan):
    done = scan("--baseline", ROOT / "tests" / "released" / "46f4cfe" / "baseline.json")
    limits = [limit for site in done.json["sites"] for limit in site["limits"]]
    assert {each["silenced_by"] for each in limits if each["severity"] != "hidden"} == {"baseline"}
    assert (scan().code, done.code) == (1, 0)


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
def test_a_specs_ignore_silences_no_error(vyre):
    launch = "void f(int batch, int c) { k<<<dim3(1, batch, c), 32>>>(); }"
    Path("a.cu").write_text(f"__global__ void k() {{}}\n{launch}\n")
    Path("vyre.toml").write_text(f'targets = ["t4"]\nignore = ["{GRID}"]\n[scan]\nfiles = ["a.cu"]')
    run = vyre("scan", "-f", "json", "--bound", "batch=100000")
    assert (run.code, [each[:2] for each in shown(run, "k")]) == (1, [("error", GRID)])
