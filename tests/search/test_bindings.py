"""The names that formulas read."""

import pytest

from tests.rules.support import entry, fleet, found, verdict
from tests.support import FIXTURES
from vyre_cli.analysis.terms import least, most
from vyre_cli.model.errors import InputError
from vyre_cli.model.work import Work
from vyre_cli.search.bindings import Bindings

NAMES = {
    "block_x": 8,
    "block_y": 4,
    "block_z": 2,
    "threads": 64,
    "dynamic_shared": 300,
    "grid_y": 5,
    "grid_z": 7,
    "cc": 89,
    "sm_count": 58,
    "warp_size": 32,
    "image_cc": 86,
    "shared_per_block": 49152,
    "shared_optin": 101376,
    "registers": 80,
    "static_shared": 16,
    "max_threads": 768,
    "blocks_per_sm": 12,
    "ROWS": 8,
    "FAST": 1,
    "twice": 128,
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_has_its_value(name):
    result = verdict(
        "l4",
        grid=(name, 5, 7),
        block=(8, 4, 2),
        dynamic_shared=300,
        lets={"twice": "2 * threads"},
        built=["sm_86"],
        kernel={"registers": 80, "static_shared": 16},
        template_args={"ROWS": "(Rows)8", "FAST": "true"},
    )
    assert result.envelope.shape.grid[0] == NAMES[name]


@pytest.mark.parametrize(
    ("launch", "complaint"),
    [
        ({"grid": "block_x", "block": "grid_x"}, "cycle: block_x -> grid_x -> block_x"),
        ({"block": "blocks_per_sm"}, "cycle: block_x -> block_x"),
        ({"grid": "a", "lets": {"a": "b", "b": "a"}}, "cycle: a -> b -> a"),
        (
            {"grid": "T", "template_args": {"T": "float"}},
            "`T` captured `float`, which is not an integer",
        ),
        ({"grid": "constant('n')"}, "this launch has none"),
        ({"grid": "a", "lets": {"a": "none"}}, "`none` where a number is needed"),
        ({"grid": "a", "lets": {"a": "1 / (cc - 80)"}}, "division by zero"),
        ({"work": Work(items="grid_x")}, "can't be read here"),
    ],
)
def test_a_name_without_a_value_is_refused(launch, complaint):
    with pytest.raises(InputError, match=complaint):
        verdict(**launch)


def test_a_let_fails_only_where_it_is_read():
    launch = {"grid": "1 + per if n else 1", "lets": {"per": "9 / n"}, "vars": {"n": range(99)}}
    assert found(**launch) == []


def test_a_constant_is_read_from_the_image_for_each_instantiation(check):
    run = check(f"""
        targets = ["a100"]
        binaries = ["{FIXTURES / "resources.fatbin"}"]
        [[launch]]
        kernel = "scale<float, {{ROWS}}>"
        grid = 1
        block = 32
        dynamic_shared = 'constant("smem_of<{{ROWS}}>")'
    """)
    sizes = [(result["dynamic_shared_bytes"], result["status"]) for result in run.results]
    assert sizes == [(32768, "ok"), (131072, "blocked")]


def test_a_constant_that_cannot_be_read_is_unknown():
    launch = {"dynamic_shared": "constant('bytes')", "constant": lambda name: None}
    result = verdict(**launch)
    assert result.status == "unknown"
    assert all("`bytes` can't be read" in finding.message for finding in result.findings)


@pytest.mark.parametrize(
    ("name", "smallest", "facts"),
    [
        ("constant('c')", 0, {"constant": lambda name: None}),
        ("sizeof(T)", 1, {}),
        ("ROWS", 0, {}),  # the capture of a kernel that can't be read
        ("image_cc", 0, {"built": ["sm_90"]}),
    ],
)
def test_a_name_that_cannot_be_read_may_be_as_small_as_any_of_its_kind(name, smallest, facts):
    config = entry(template_args={"T": "Tile"})
    number = Bindings(config, *fleet(["a100"], **facts)[0], {}).number("grid", name)
    assert least(number) == smallest < most(number)


def test_braces_that_name_no_capture_stay_in_a_constants_name():
    sizes = {"size<8, {n}>": 48}
    result = verdict(
        grid="constant('size<{ROWS}, {n}>')", template_args={"ROWS": "8"}, constant=sizes.get
    )
    assert result.envelope.shape.grid[0] == 48
