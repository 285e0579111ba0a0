import pytest

from tests.rules.support import errors, fixes, found, gpu, image, verdict
from vyre_cli.model.image import Extent, Payload
from vyre_cli.model.shape import Requirement
from vyre_cli.rules import DRIVER_TOO_OLD, NO_KERNEL_IMAGE

CUDA_13 = image("sm_80", toolkit_major=13)
PTX_8_7 = image("compute_80", ptx_version=(8, 7))
ZSTD = image("sm_80", toolkit_major=12, in_zstd_fatbin=True)


def needing(*images):
    return Requirement(image=images)


def gencode(sm, toolkit):
    setting = f"-gencode arch=compute_{sm},code=sm_{sm} or {sm} in CMAKE_CUDA_ARCHITECTURES"
    return f"{setting} (rebuild with CUDA {toolkit})"


def test_a_gpu_without_an_image_is_told_what_there_is():
    assert errors("t4", built=["sm_90", "sm_75"]) == []
    assert errors("t4", built=["sm_90", "compute_90", "sm_80"]) == [
        ("no-kernel-image", {"required": "sm_75", "available": ["sm_80", "sm_90", "compute_90"]})
    ]


def test_a_kernel_that_does_not_load_has_no_other_unknowns_and_no_figures():
    result = verdict("t4", built=["sm_80"], block=1024, kernel={"registers": None})
    assert [finding.rule for finding in result.findings] == ["no-kernel-image"]
    assert (result.image, result.max_threads, result.blocks_per_sm) == (None, None, None)


def test_an_image_that_may_load_is_unknown():
    assert found("jetson-agx-orin", built=["sm_80"]) == ["no-kernel-image?"]


@pytest.mark.parametrize(
    ("built", "before", "first"),
    [(CUDA_13, (12, 9), (13, 0)), (PTX_8_7, (12, 7), (12, 8)), (ZSTD, (12, 3), (12, 4))],
)
def test_the_driver_must_be_as_new_as_the_image_needs(built, before, first):
    values = {"required": "{}.{}".format(*first), "actual": "{}.{}".format(*before)}
    assert verdict(gpu("a100", driver=first), built=[built]).status == "ok"
    assert errors(gpu("a100", driver=before), built=[built]) == [("driver-too-old", values)]


@pytest.mark.parametrize(
    ("driver", "expected"),
    [((12, 9), ["driver-too-old"]), ((13, 4), ["driver-too-old?"]), ((13, 5), []), (None, [])],
)
def test_a_concatenated_fatbin_is_unknown_on_drivers_before_its_toolkit(driver, expected):
    part = CUDA_13._replace(payload=Payload(Extent("k", 0, 8), part=(0, 8)))
    assert found(gpu("a100", driver=driver), built=[part]) == expected


@pytest.mark.parametrize("target", ["t4", "h100"])
def test_ptx_for_no_real_architecture_loads_nowhere(target):
    built = [image("compute_83", invalid_target=True)]
    assert errors(target, built=built) == [("invalid-ptx-target", {"target_sm": 83})]


@pytest.mark.parametrize(
    ("target", "built", "right"),
    [
        *(("h100", ["sm_90", "sm_90a"], True), ("h100", ["compute_90a"], True)),
        *(("h100", ["sm_90", "compute_90a"], False), ("b200", ["sm_90a", "compute_90"], False)),
        *(("b300", ["sm_100f"], True), ("b300", ["sm_100f", "sm_103"], False)),
    ],
)
def test_a_required_image_is_held_against_the_one_that_the_driver_takes(target, built, right):
    result = verdict(target, built=built, requires=needing("sm_90a", "sm_100f"))
    values = {"required": ["sm_90a", "sm_100f"], "available": built}
    wrong = [(f.rule, f.values) for f in result.findings if f.severity != "warning"]
    assert wrong == ([] if right else [("wrong-image", values)])


def test_a_required_image_is_unknown_without_a_binary():
    assert found("h100", requires=needing("sm_90a")) == ["wrong-image?"]


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        (gpu("t4"), gencode(75, "10.0 or later")),
        (gpu("t4", driver=(13, 0)), gencode(75, "10.0 or later")),
        (gpu("t4", driver=(12, 4)), gencode(75, "12")),
        (gpu("v100", driver=(13, 0)), gencode(70, "12")),
        (gpu("v100", driver=(11, 4)), gencode(70, "11")),
        (gpu("rtx5090", driver=(11, 8)), gencode(120, "12.8 or a later 12.x")),
        (gpu("a10", driver=(11, 4)), gencode(86, "11.1 or a later 11.x")),
        (gpu("b200"), gencode(100, "12.8 or later")),
    ],
)
def test_a_missing_image_is_to_be_built_by_a_toolkit_that_suits_gpu_and_driver(device, expected):
    assert fixes("no-kernel-image", device, built=["sm_90"]) == [expected]


def test_a_kernel_that_the_gpus_own_image_lacks_is_not_offered_a_flag():
    assert fixes("no-kernel-image", built=["sm_90"], lacking=["sm_80"]) == [
        "launch only when cc >= 90"
    ]
    assert fixes("no-kernel-image", built=["sm_75"], lacking=["sm_80"]) == [
        "compile the kernel for sm_80 too, or exclude it if it isn't called"
    ]


@pytest.mark.parametrize(
    ("built", "expected"),
    [
        (CUDA_13, "update to driver 580 (CUDA 13.0), or rebuild with CUDA 12"),
        (PTX_8_7, f"update to driver 570 (CUDA 12.8), or {gencode(80, '12')}"),
        (ZSTD, "update to driver 550 (CUDA 12.4), or --compress-mode=speed (rebuild with CUDA 12)"),
    ],
)
def test_an_old_driver_is_offered_the_rebuild_that_removes_the_cause(built, expected):
    assert fixes("driver-too-old", gpu("a100", driver=(12, 2)), built=[built]) == [expected]


@pytest.mark.parametrize(
    ("device", "built", "required", "expected"),
    [
        (gpu("h100"), "sm_90", "sm_90a", [gencode("90a", "12.0 or later")]),
        (
            gpu("h100", driver=(12, 0)),
            *("sm_90", "sm_90a", [gencode("90a", "12")]),
        ),
        (gpu("h100", driver=(11, 8)), "sm_90", "sm_90a", []),  # no CUDA 11 knows sm_90a
        (gpu("b200"), "sm_100a", "sm_100f", []),  # the driver would still take sm_100a
    ],
)
def test_a_required_image_is_offered_only_if_the_driver_would_take_it(
    device, built, required, expected
):
    assert fixes("wrong-image", device, built=[built], requires=needing(required)) == expected


@pytest.mark.parametrize(
    ("built", "right"), [("sm_80", True), ("compute_86", True), ("compute_75", False)]
)
def test_a_plus_takes_any_image_from_that_architecture_on(built, right):
    launch = {"built": [built], "requires": needing("sm_80+")}
    assert ("wrong-image" not in found("l4", **launch)) == right


def test_a_plus_is_offered_the_gpus_own_cubin():
    launch = {"built": ["compute_75"], "requires": needing("sm_80+")}
    assert fixes("wrong-image", "l4", **launch) == [gencode(89, "11.8 or later")]
    assert fixes("wrong-image", "t4", **launch) == []


@pytest.mark.parametrize(
    ("built", "cubins"),
    [
        (["sm_80"], ["sm_80"]),
        (["sm_80", "compute_90"], ["sm_80"]),
        (["sm_80", "compute_75"], None),
        (["sm_80", "unreadable_80"], None),
        (["compute_90"], None),  # which doesn't load with or without the variable
    ],
)
def test_forcing_the_jit_needs_ptx_for_the_gpu(built, cubins):
    finding = NO_KERNEL_IMAGE.check_forced_jit(list(map(image, built)), gpu("a100"))
    assert (finding and finding.values["available"]) == cubins


@pytest.mark.parametrize(("driver", "required"), [((13, 0), None), ((12, 9), "13.0")])
def test_a_runtime_needs_a_driver_of_its_major_version(driver, required):
    finding = DRIVER_TOO_OLD.check_runtime(13, gpu("a100", driver=driver))
    assert (finding and finding.values["required"]) == required
