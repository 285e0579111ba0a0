"""Both sides of each limit on a tensor map, from cuda.h."""

import pytest

from vyre_cli.readers.catalog import catalog_device
from vyre_cli.rules import TENSOR_MAP_INVALID
from vyre_cli.rules.tensor_maps import TensorMap

HALVES = TensorMap(data_type=6, rank=3, sizes=(128, 16, 4), strides=(256, 4096), box=(64, 8, 1))
COLUMNS = {"kind": "im2col", "channels": 64, "pixels": 64}
FP4 = {"data_type": 14, "box": (128, 8, 1)}
WIDE = COLUMNS | {"kind": "wide", "swizzle": 3}
PIXEL_BOX = "side 0 of the pixel box"
TYPES = "u8 u16 u32 i32 u64 i64 f16 f32 f64 f16 f32 f32 f32 u4"  # by CUtensorMapDataType
PADDED_U4, PADDED_U6 = 14, 15


def refuse(**changes):
    finding = TENSOR_MAP_INVALID.check_map(HALVES._replace(**changes))
    return finding and finding.values


@pytest.mark.parametrize(
    ("base", "name", "sound", "refused", "field"),
    [
        ({}, "rank", 5, 6, "tensorRank"),
        ({}, "rank", 1, 0, "tensorRank"),
        ({"interleave": 1}, "rank", 3, 2, "tensorRank"),
        ({}, "data_type", 12, 16, "tensorDataType"),
        ({}, "address", 16, 8, "globalAddress modulo 16"),
        ({}, "map_address", 64, 8, "tensorMap modulo 16"),
        ({}, "sizes", (1, 2**31), (1, 2**32 + 1), "globalDim[1]"),
        ({}, "sizes", (1,), (0,), "globalDim[0]"),
        ({}, "strides", (272,), (264,), "globalStrides[0]"),
        ({}, "strides", (2**40 - 16,), (2**40,), "globalStrides[0]"),
        ({}, "box", (8, 256), (8, 257), "boxDim[1]"),
        ({}, "box", (8,), (4,), "boxDim[0] in bytes"),
        ({"swizzle": 3}, "box", (64,), (72,), "boxDim[0] in bytes"),
        ({"swizzle": 1}, "box", (16,), (24,), "boxDim[0] in bytes"),
        ({}, "steps", (0, 8), (0, 9), "elementStrides[1]"),
        ({"interleave": 1}, "steps", (1,), (0,), "elementStrides[0]"),
        ({"interleave": 2}, "swizzle", 1, 2, "swizzle"),
        ({"interleave": 2, "swizzle": 1}, "strides", (64,), (48,), "globalStrides[0]"),
        ({"oob_fill": 1}, "data_type", 6, 5, "oobFill"),
        ({}, "l2_promotion", 3, 4, "l2Promotion"),
        (FP4, "box", (128,), (64,), "boxDim[0]"),
        (FP4, "sizes", (256,), (192,), "globalDim[0]"),
        (FP4, "address", 32, 16, "globalAddress modulo 32"),
        (FP4, "swizzle", 4, 6, "swizzle"),
        ({"data_type": 13}, "sizes", (2,), (3,), "globalDim[0]"),
        (COLUMNS, "lower_corner", (-32768,), (-32769,), "pixelBoxLowerCorner[0]"),
        (COLUMNS | {"rank": 5}, "upper_corner", (15,), (16,), "pixelBoxUpperCorner[0]"),
        (
            COLUMNS | {"lower_corner": (6,)},
            "upper_corner",
            (-9,),
            (-10,),
            PIXEL_BOX,
        ),
        ({}, "data_type", 0, -1, "tensorDataType"),
        ({}, "interleave", 0, -1, "interleave"),
        ({}, "swizzle", 0, -1, "swizzle"),
        ({}, "swizzle", 6, 7, "swizzle"),
        ({}, "l2_promotion", 0, -1, "l2Promotion"),
        ({}, "oob_fill", 0, -1, "oobFill"),
        ({}, "box", (8, 1), (8, 0), "boxDim[1]"),
        (COLUMNS, "channels", 0, -1, "channelsPerPixel"),
        (COLUMNS, "pixels", 0, -1, "pixelsPerColumn"),
        (COLUMNS | {"rank": 4}, "upper_corner", (127,), (128,), "pixelBoxUpperCorner[0]"),
        (WIDE, "lower_corner", (-32768,), (-32769,), "pixelBoxLowerCorner[0]"),
        (WIDE | {"upper_corner": (0, 0)}, "lower_corner", (15, 9), (16, 0), PIXEL_BOX),
        (COLUMNS | {"upper_corner": (0, 0)}, "lower_corner", (15, 9), (16, 0), PIXEL_BOX),
        (COLUMNS, "channels", 256, 257, "channelsPerPixel"),
        (COLUMNS, "pixels", 1024, 1025, "pixelsPerColumn"),
    ],
)
def test_a_tensor_map(base, name, sound, refused, field):
    assert TENSOR_MAP_INVALID.check_map(HALVES._replace(**base | {name: sound})) is None
    finding = TENSOR_MAP_INVALID.check_map(HALVES._replace(**base | {name: refused}))
    assert (finding.severity, finding.values["field"]) == ("error", field)


@pytest.mark.parametrize(
    "change",
    [
        {"sizes": (2**32,)},
        {"map_address": 16},
        COLUMNS | {"rank": 4, "lower_corner": (0, 4), "upper_corner": (0, 0)},  # of 16 by 4
    ],
)
def test_where_nvidias_texts_and_code_differ_it_is_unknown(change):
    doubtful = HALVES._replace(**change)
    assert TENSOR_MAP_INVALID.check_map(doubtful).severity == "unknown"
    assert TENSOR_MAP_INVALID.check_map(doubtful._replace(strides=(264,))).severity == "error"


@pytest.mark.parametrize(
    ("kind", "first", "before"), [("tiled", "h100", "l4"), ("wide", "b200", "h100")]
)
def test_a_tensor_map_needs_a_gpu_with_tma(kind, first, before):
    check, tensor_map = TENSOR_MAP_INVALID.check_map, HALVES._replace(kind=kind, swizzle=3)
    assert check(tensor_map, catalog_device(first)) is None
    assert check(tensor_map, catalog_device(before)).severity == "error"


def test_a_wide_im2col_takes_only_the_swizzles_that_cuda_h_lists():
    maps = [HALVES._replace(kind="wide", swizzle=swizzle) for swizzle in range(7)]
    assert [each.swizzle for each in maps if not TENSOR_MAP_INVALID.check_map(each)] == [2, 3, 4]


@pytest.mark.parametrize(("number", "name"), list(enumerate(TYPES.split())))
def test_each_type_has_its_size_and_only_floats_can_be_filled(number, name):
    row = refuse(data_type=number, box=(256,), swizzle=1)
    assert row["requested"] == 256 * int(name[1:]) // 8
    assert bool(refuse(data_type=number, oob_fill=1)) is not name.startswith("f")


@pytest.mark.parametrize(("swizzle", "span"), list(enumerate([32, 64, 128, 128, 128, 128], 1)))
def test_a_row_must_fit_its_swizzle(swizzle, span):
    assert refuse(swizzle=swizzle, box=(span // 2,)) is None
    assert refuse(swizzle=swizzle, box=(256,))["allowed"] == f"at most the swizzle's {span}"


@pytest.mark.parametrize(
    ("changes", "swizzles"),
    [
        ({"data_type": PADDED_U4}, [0, 3, 4]),
        ({"data_type": PADDED_U6}, [0, 3, 4, 6]),
        ({"data_type": PADDED_U4, "kind": "wide", "channels": 128}, [3, 4]),
    ],
)
def test_a_padded_type_takes_only_some_swizzles(changes, swizzles):
    taken = [n for n in range(7) if not refuse(box=(128,), swizzle=n, **changes)]
    assert taken == swizzles


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ({"strides": (-16,)}, f"0 to {2**40 - 1}"),
        ({"data_type": 0, "oob_fill": 1}, "0"),
    ],
)
def test_a_range_is_named(changes, allowed):
    assert refuse(**changes)["allowed"] == allowed


@pytest.mark.parametrize(("address", "is_refused"), [(16, False), (15, True), (17, True)])
def test_a_new_address_is_aligned_too(address, is_refused):
    assert bool(TENSOR_MAP_INVALID.check_address(address)) is is_refused
