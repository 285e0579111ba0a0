import subprocess
from pathlib import Path

import pytest

from tests.rules.support import chosen, gpu, image
from tests.tools import tool
from vyre_cli.analysis.image_selection import driver_needed, runs_on
from vyre_cli.readers.catalog import architecture_device, architectures, device_of

EVERY = [major * 10 + minor for major, minor in architectures()]
PTX_TARGETS = "75 87 90 90a 100 100a 100f 101 101f 103f 110 120f 121a"
ORIN = "jetson-agx-orin"


def unread(sm):
    return image(f"unreadable_{sm}", problem="it is cut short")


def taken(target, *images, **keys):
    choice = chosen(gpu(target), *images, **keys)
    return choice.image and choice.image.arch


@pytest.mark.parametrize(
    ("arch", "runs", "may_run"),
    [
        ("sm_50", [50, 52], []),
        ("sm_53", [53], []),
        ("sm_60", [60, 61], []),
        ("sm_62", [62], []),
        ("sm_70", [70, 75], []),
        ("sm_72", [72], []),
        ("sm_75", [75], []),
        ("sm_80", [80, 86, 89], [87, 88]),
        ("sm_86", [86, 89], [87, 88]),
        ("sm_87", [87], []),
        ("sm_88", [88], [89]),
        ("sm_89", [89], []),
        ("sm_90a", [90], []),
        ("sm_100", [100, 103, 107], []),
        ("sm_100a", [100], []),
        ("sm_100f", [100, 103, 107], []),
        ("sm_103f", [103, 107], []),
        ("sm_101", [110], []),
        ("sm_101a", [110], []),
        ("sm_120", [120, 121], []),
        ("sm_121f", [121], []),
        ("compute_90a", [90], []),
        ("compute_100f", [100, 103, 107], []),
        ("compute_101f", [110], []),
        ("compute_120f", [120, 121], []),
        ("compute_101", [103, 107, 110, 120, 121], []),
        ("compute_87", [87, 88, 89, 90, 100, 103, 107, 110, 120, 121], []),
        ("compute_50", EVERY, []),
    ],
)
def test_an_image_runs_on_these_architectures_and_no_others(arch, runs, may_run):
    answers = {sm: runs_on(image(arch), gpu(f"sm_{sm}")) for sm in EVERY}
    assert answers == {sm: None if sm in may_run else sm in runs for sm in EVERY}


@pytest.mark.full
@pytest.mark.parametrize("target", PTX_TARGETS.split())
def test_ptx_runs_where_ptxas_assembles_it(target):
    Path("k.ptx").write_text(f".version 9.5\n.target sm_{target}\n.entry k() {{ ret; }}\n")
    for sm in EVERY[EVERY.index(75) :]:
        suffix = "a" if sm >= 90 else ""  # the driver compiles for the chip that it runs on
        done = subprocess.run(
            [tool("ptxas"), f"-arch=sm_{sm}{suffix}", "k.ptx"], capture_output=True
        )
        assert runs_on(image(f"compute_{target}"), gpu(f"sm_{sm}")) == (done.returncode == 0), sm


@pytest.mark.parametrize(("driver", "runs"), [(None, None), ((13, 1), False), ((13, 2), True)])
def test_orin_takes_desktop_cubins_from_cuda_13_2_on(driver, runs):
    assert runs_on(image("sm_80"), gpu(ORIN, driver=driver)) is runs


def test_a_thor_that_still_calls_itself_10_1_takes_its_own_cubins_only():
    thor = device_of("thor", (10, 1))
    assert [runs_on(image(arch), thor) for arch in ("sm_101", "sm_100")] == [True, False]


def test_an_architecture_past_the_catalog_is_sure_of_ptx_only():
    future = architecture_device((12, 9))
    archs = ("compute_120", "sm_129", "sm_120", "sm_100")
    assert [runs_on(image(arch), future) for arch in archs] == [True, True, None, False]
    assert (
        chosen(future, "sm_120").unknown_reason == "it is not known whether sm_120 loads on sm_129"
    )


@pytest.mark.parametrize(
    ("target", "images", "expected"),
    [
        ("l4", ["compute_89", "sm_80"], "sm_80"),
        ("l4", ["sm_80", "sm_86", "sm_90"], "sm_86"),
        ("b200", ["sm_100", "sm_100a", "sm_100f"], "sm_100a"),
        ("b200", ["sm_100", "sm_100f"], "sm_100f"),
        ("b300", ["sm_100f", "sm_103", "sm_100a"], "sm_103"),
        ("h100", ["sm_80", "compute_75", "compute_86", "compute_100"], "compute_86"),
        ("b200", ["compute_90a", "compute_80"], "compute_80"),
        (ORIN, ["sm_80", "compute_80"], "compute_80"),
        ("h100", ["sm_89", "sm_100", "lto_80"], None),
    ],
)
def test_a_cubin_wins_then_the_highest_target_then_a_over_f(target, images, expected):
    assert taken(target, *images) == taken(target, *reversed(images)) == expected


def test_the_driver_does_not_look_past_the_image_that_it_takes():
    choice = chosen(gpu("l4"), "sm_80", "compute_80", lacking=["sm_86"])
    assert (choice.image, choice.lacks_kernel, choice.unknown_reason) == (None, True, "")
    assert choice.absence == "the kernel is missing from the sm_86 image, which this GPU takes"


def test_of_two_images_for_one_architecture_the_one_with_the_kernel_counts():
    assert taken("a100", "sm_80", lacking=[image("sm_80", toolkit_major=12)]) == "sm_80"


def test_a_cubin_that_may_load_matters_only_if_no_ptx_surely_does():
    ptx = image("compute_80", ptx_version=(9, 1))
    assert "only from CUDA 13.2" in chosen(gpu(ORIN), "sm_80").unknown_reason
    assert chosen(gpu("sm_88", driver=(13, 1)), "sm_80", ptx).unknown_reason == ""
    choice = chosen(gpu("sm_88", driver=(13, 0)), "sm_80", ptx)
    assert (choice.unknown_reason, choice.driver_needed) == (
        "it is not known whether sm_80 loads on sm_88",
        None,
    )


def test_lto_ir_is_a_doubt_only_where_nothing_else_fits():
    assert "LTO-IR" in chosen(gpu("h100"), "sm_80", lacking=["lto_80"]).unknown_reason
    assert chosen(gpu("t4"), "sm_80", lacking=["lto_80"]).unknown_reason == ""
    assert chosen(gpu("a100"), "sm_80", lacking=["lto_80"]).unknown_reason == ""


@pytest.mark.parametrize(
    ("target", "readable", "damaged", "doubtful"),
    [
        *(("l4", "sm_86", 89, True), ("l4", "sm_86", 86, True), ("l4", "sm_86", 0, True)),
        *(("l4", "sm_86", 80, False), ("l4", "sm_86", 90, False), ("l4", "sm_86", 87, False)),
        *(("l4", "sm_86", 88, True), ("l4", "compute_70", 75, True), ("l4", "sm_90", 75, True)),
    ],
)
def test_an_unreadable_image_is_a_doubt_if_the_driver_may_prefer_it(
    target, readable, damaged, doubtful
):
    choice = chosen(gpu(target), readable, lacking=[unread(damaged)])
    assert choice.unknown_reason.endswith("can't be read: it is cut short") == doubtful


def test_invalid_ptx_does_not_matter_beside_a_cubin_that_fits():
    assert taken("l4", "sm_80", image("compute_83", invalid_target=True)) == "sm_80"


@pytest.mark.parametrize(
    ("built", "expected"),
    [
        (image("sm_80"), None),
        (image("sm_80", toolkit_major=12, ptx_version=(8, 8)), (12, 0)),
        (image("sm_80", toolkit_major=13, in_zstd_fatbin=True), (13, 0)),
        (image("compute_80", toolkit_major=13, ptx_version=(8, 1)), (12, 1)),
        (image("compute_80", ptx_version=(8, 1), in_zstd_fatbin=True), (12, 4)),
    ],
)
def test_a_cubin_needs_its_major_and_ptx_its_exact_version(built, expected):
    assert driver_needed(built)[0] == expected


@pytest.mark.parametrize(("target", "written_for"), [("a100", 86), ("a10", None)])
def test_a_kernel_that_older_images_leave_out_is_for_newer_gpus(target, written_for):
    images = image("compute_86"), image("sm_75"), image("sm_80")
    assert chosen(gpu(target), images[0], lacking=images[1:]).written_for == written_for


@pytest.mark.parametrize(
    ("builds", "expected"),
    [
        ([{"toolkit_major": 12}, {"toolkit_major": 13}], 13),
        ([{"ptx_version": (8, 5)}], 12),
        ([{}], None),
    ],
)
def test_the_newest_toolkit_in_a_zstd_fatbin_is_the_one_that_packed_it(builds, expected):
    images = [image("compute_80", in_zstd_fatbin=True, **build) for build in builds]
    assert chosen(gpu("a100"), *images).zstd_toolkit == expected


@pytest.mark.parametrize(
    ("target", "arch", "driver", "is_unknown"),
    [
        ("t4", "sm_75", (13, 0), False),
        ("t4", "sm_75", (12, 9), True),
        ("v100", "sm_70", (12, 0), False),  # which CUDA 13 can't build for
        ("v100", "sm_70", (11, 8), True),
    ],
)
def test_a_build_logs_toolkit_may_be_the_newest_that_builds_for_its_gpu(
    target, arch, driver, is_unknown
):
    selection = chosen(gpu(target, driver=driver), image(arch, from_log=True))
    assert bool(selection.driver_unknown_reason) is is_unknown
