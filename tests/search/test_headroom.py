"""What `explain` adds to a verdict. An A100's SM holds 64 warps, 32 blocks and 65,536 registers."""

import pytest

from tests.rules.support import SOURCE, entry, fleet
from vyre_cli.model.kernel import Resources
from vyre_cli.search.judge import judge

ANY_REGISTERS = "fits even at 255 registers"


def explain(*targets, kernel=None, in_file=None, constant=None, **keys):
    kernels = fleet(targets or ["a100"], kernel=kernel, in_file=in_file, constant=constant)
    return judge(entry(**keys), kernels, SOURCE, fix=False, explain=True)[0].explanation


@pytest.mark.parametrize("bounds", [63, 64, 1024])
def test_the_chart_has_each_multiple_of_a_warp_that_launches(bounds):
    found = explain(block=32, kernel={"launch_bounds": bounds})
    warps = range(1, bounds // 32 + 1)
    assert found.occupancy_by_block == {32 * n: n * min(32, 64 // n) / 64 for n in warps}
    assert found.best_block == 32 * warps[-1]


def test_each_resource_has_the_blocks_that_it_allows():
    limits = explain(block=256, kernel={"registers": 64}).occupancy_limits
    assert (limits["registers"], min(limits.values())) == (65536 // (64 * 256), 4)


@pytest.mark.parametrize(("when", "best"), [(1, 512), ("cc == 80", 1024)])
def test_the_fleets_best_block_fills_each_gpu_that_the_launch_is_for(when, best):
    assert explain("a100", "rtx3090", when=when).fleet_best_block == best  # of 64 and 48 warps


def test_only_the_axes_of_a_grid_that_are_used_have_a_budget():
    names = {budget.name: budget.used for budget in explain(grid=(2, 1, 0)).budgets}
    assert {name: names[name] for name in names if "grid" in name} == {"grid x": 2, "grid z": 0}


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({"block": "n"}, 1025),
        ({"grid": "n", "when": "n < 70"}, 69),
        ({"grid": "n", "when": "n < 70 or constant('c') > 5", "constant": lambda _: None}, 69),
        ({"grid": "n", "block": 33}, 1999),  # with a warning
    ],
)
def test_it_shows_the_first_size_that_fails_or_else_the_last_that_surely_launches(keys, size):
    assert explain(vars={"n": range(1, 2000)}, **keys).explained_at == {"n": size}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"block": "n", "vars": {"n": (64, 512, 2048)}}, ["n = 512"]),
        ({"block": "n", "vars": {"n": (2048, 4096)}}, []),
        ({"block": "n", "grid": (1, "n * 128"), "vars": {"n": (64, 512, 2048)}}, ["n = 64"]),
        ({"block": "n", "vars": {"n": range(32, 65, 32)}}, ["n = 1024"]),
        ({"grid": (1, "n * 100"), "block": "n", "vars": {"n": range(32, 65, 32)}}, ["n = 640"]),
        ({"grid": "cdiv(n, 2**31)", "vars": {"n": range(1, 9)}}, [f"n = {2**62 - 2**31}"]),
        ({"grid": "cdiv(n, 2**32)", "vars": {"n": range(1, 9)}}, [f"n = {2**63 - 2**32}"]),
        ({"grid": "cdiv(n, 2**33)", "vars": {"n": range(1, 9)}}, []),  # past any 64-bit size
        ({"block": "n * m", "vars": {"n": range(1, 4), "m": (1, 1024)}}, ["n = 1"]),
        ({"block": "n * m", "vars": {"n": range(2, 5), "m": (1, 1024)}}, []),
        ({"grid": "constant('c')", "constant": lambda _: None, "vars": {"n": range(9)}}, []),
    ],
)
def test_a_var_fits_up_to_the_value_before_its_first_failure(keys, said):
    lines = [line for line in explain(**keys).headroom if line.startswith("fits up")]
    assert lines == [f"fits up to {each}" for each in said]


# Registers come in eights for each thread, so 1024 threads can have 64, and 288 threads 168.
@pytest.mark.parametrize(
    ("block", "registers", "said"),
    [
        (1024, 64, ["1 more register and this fails on a100"]),
        (1024, 60, ["5 more registers and this fails on a100"]),
        (256, 32, [ANY_REGISTERS]),
        (256, 255, [ANY_REGISTERS]),
        (1024, 65, []),
        (256, None, []),
    ],
)
def test_the_registers_that_are_left(block, registers, said):
    assert list(explain(block=block, kernel={"registers": registers}).headroom) == said


@pytest.mark.parametrize(
    ("end", "said"), [(255, "5 more registers and this fails on a100"), (256, ANY_REGISTERS)]
)
def test_the_last_register_of_all_may_be_the_one_too_many(end, said):
    assert explain(grid=f"{end} - registers", kernel={"registers": 250}).headroom == (said,)


def test_a_figure_on_which_the_driver_and_the_file_differ_is_named():
    found = explain(kernel={"registers": 40}, in_file=Resources(registers=32))
    assert found.disagreements == {"registers": (40, 32)}


def test_there_is_headroom_beside_a_warning_and_none_beside_an_unknown():
    assert explain(block=33).headroom == (ANY_REGISTERS,)
    assert explain(grid=(1, "1 + constant('c')"), constant=lambda _: None).headroom == ()
