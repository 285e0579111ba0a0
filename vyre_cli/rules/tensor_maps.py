"""The TMA descriptors that `cuTensorMapEncode*` refuses, as cuda.h describes them."""

from collections.abc import Iterator
from dataclasses import replace
from operator import gt
from typing import Literal, NamedTuple

from vyre_cli.analysis.terms import vague
from vyre_cli.model.cuda import FIRST_WITH_CLUSTERS, INVALID_VALUE, NOT_SUPPORTED
from vyre_cli.model.device import Device
from vyre_cli.model.findings import Finding
from vyre_cli.model.text import dotted
from vyre_cli.rules.base import Violation
from vyre_cli.rules.calls import CallRule

_ELEMENT_BITS = 8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6  # by CUtensorMapDataType
_FLOATS = range(6, 13)
_U4, _PADDED_U4, _PADDED_U6 = 13, 14, 15
_SWIZZLE_BYTES = {1: 32, 2: 64, 3: 128, 4: 128, 5: 128, 6: 128}  # by CUtensorMapSwizzle
_SWIZZLES_BY_TYPE = {_PADDED_U4: (0, 3, 4), _PADDED_U6: (0, 3, 4, 6)}
_WIDE_SWIZZLES, _WIDE_SWIZZLES_BY_TYPE = (2, 3, 4), {_PADDED_U4: (3, 4)}
_INTERLEAVE_32B, _SWIZZLE_32B = 2, 1
_CORNER_BITS = {3: 16, 4: 8, 5: 5}  # by rank
_FIRST_WITH_WIDE = (10, 0)


class TensorMap(NamedTuple):
    """The arguments of `cuTensorMapEncode*`. An empty field is not checked."""

    data_type: int
    rank: int
    address: int = 0  # only its alignment matters
    sizes: tuple[int, ...] = ()  # globalDim
    strides: tuple[int, ...] = ()  # globalStrides: in bytes, from the second dimension on
    box: tuple[int, ...] = ()  # boxDim
    steps: tuple[int, ...] = ()  # elementStrides
    interleave: int = 0
    swizzle: int = 0
    l2_promotion: int = 0
    oob_fill: int = 0
    map_address: int = 0
    kind: Literal["tiled", "im2col", "wide"] = "tiled"
    # Of the two kinds of im2col:
    lower_corner: tuple[int, ...] = ()
    upper_corner: tuple[int, ...] = ()
    channels: int = 0
    pixels: int = 0


class _Need(NamedTuple):
    holds: bool
    field: str
    requested: object
    allowed: str
    fix: str = ""
    doubt: str = ""  # why it may be accepted even so


class TensorMapInvalid(CallRule):
    """`cuTensorMapEncode*` refuses a TMA descriptor, so the kernel that takes it can't work.

    Most often the address, a stride or the box's rows are not multiples of 16 bytes, as with a
    half-precision matrix of 132 columns. A box has at most 256 elements on each side, and its rows
    must fit the swizzle. Tensor maps need compute capability 9.0.
    """

    name = "tensor-map-invalid"
    errors = (INVALID_VALUE,)
    message = "{field} is {requested}, and must be {allowed}"
    question = "{field} may be {requested}"
    advice = "Pad each row of the tensor to a multiple of 16 bytes, or use a kernel without TMA."

    def check_map(self, tensor_map: TensorMap, device: Device | None = None) -> Finding | None:
        """Return the first thing that is wrong with a descriptor, on a GPU or on every GPU."""
        return self._find_first(_list_needs(tensor_map, device))

    def choose_error(self, device: Device) -> int:
        """Return the CUresult with which a GPU refuses a descriptor."""
        return INVALID_VALUE if device.clusters else NOT_SUPPORTED

    def check_address(self, address: int) -> Finding | None:
        """Check the address that `cuTensorMapReplaceAddress` is given."""
        return self._find_first(_check_alignment("globalAddress", address, 16))

    def _find_first(self, needs: Iterator[_Need]) -> Finding | None:
        for holds, field, requested, allowed, fix, doubt in needs:
            if not holds:
                when = vague(doubt) if doubt else True
                violation = Violation(when, field=field, requested=requested, allowed=allowed)
                return replace(self.finding(violation, None), fixes=(fix or f"make it {allowed}",))
        return None


def _list_needs(it: TensorMap, device: Device | None) -> Iterator[_Need]:
    """Yield what a descriptor needs. Each step takes the earlier ones as met."""
    if device:
        first = _FIRST_WITH_WIDE if it.kind == "wide" else FIRST_WITH_CLUSTERS
        yield _Need(
            holds=device.compute_capability >= first,
            field="the compute capability",
            requested=dotted(device.compute_capability),
            allowed=f"{dotted(first)} or more",
            fix="use a kernel without TMA on this GPU",
        )
    yield _within("tensorDataType", it.data_type, 0, len(_ELEMENT_BITS) - 1)
    yield _within("interleave", it.interleave, 0, _INTERLEAVE_32B)
    yield _within("swizzle", it.swizzle, 0, max(_SWIZZLE_BYTES))
    yield _within("l2Promotion", it.l2_promotion, 0, 3)
    yield _within("oobFill", it.oob_fill, 0, int(it.data_type in _FLOATS))
    yield _within("tensorRank", it.rank, 3 if it.interleave or it.kind != "tiled" else 1, 5)
    yield from _check_alignment("tensorMap", it.map_address, 16)
    yield from _check_tensor(it)
    yield from _check_tile(it) if it.kind == "tiled" else _check_columns(it)
    for axis, step in enumerate(it.steps):
        if axis or it.interleave:  # the first is otherwise ignored
            yield _within(f"elementStrides[{axis}]", step, 1, 8)
    if it.interleave == _INTERLEAVE_32B:
        yield _Need(it.swizzle == _SWIZZLE_32B, "swizzle", it.swizzle, "1 with this interleave")
    swizzles, what = _SWIZZLES_BY_TYPE.get(it.data_type), "this type"
    if it.kind == "wide":
        swizzles, what = _WIDE_SWIZZLES_BY_TYPE.get(it.data_type, _WIDE_SWIZZLES), "a wide im2col"
    if swizzles:
        allowed = f"one of {', '.join(map(str, swizzles))} for {what}"
        yield _Need(it.swizzle in swizzles, "swizzle", it.swizzle, allowed)
    if it.data_type == _PADDED_U6:
        yield _Need(not it.interleave, "interleave", it.interleave, "0 for this type")
    for axis, size in enumerate(it.sizes):
        doubt = "cuda.h allows 2^32 in CUDA 12, and 2^31 in later releases"
        yield _within(f"globalDim[{axis}]", size, 1, 2**31)._replace(doubt=doubt)
    doubt = "cuda.h asks for 64 bytes, but NVIDIA's own Python bindings align it to only 16"
    yield from (n._replace(doubt=doubt) for n in _check_alignment("tensorMap", it.map_address, 64))


def _check_tensor(it: TensorMap) -> Iterator[_Need]:
    is_padded = it.data_type in _SWIZZLES_BY_TYPE
    unit = 32 if is_padded or it.interleave == _INTERLEAVE_32B else 16
    yield from _check_alignment("globalAddress", it.address, unit)
    for axis, size in enumerate(it.sizes):
        yield _within(f"globalDim[{axis}]", size, 1, 2**32)
    if it.sizes and (is_padded or it.data_type == _U4):
        yield _multiple("globalDim[0]", it.sizes[0], 128 if is_padded else 2)
    for axis, stride in enumerate(it.strides):
        field, fix = f"globalStrides[{axis}]", f"pad that stride to {stride + -stride % unit} bytes"
        yield _within(field, stride, 0, 2**40 - 1)
        yield _multiple(field, stride, unit)._replace(fix=fix)


def _check_tile(it: TensorMap) -> Iterator[_Need]:
    for axis, size in enumerate(it.box):
        yield _within(f"boxDim[{axis}]", size, 1, 256)
    if it.box:
        yield from _check_row(it, "boxDim[0]", it.box[0])


def _check_columns(it: TensorMap) -> Iterator[_Need]:
    reach = 2 ** (_CORNER_BITS[3 if it.kind == "wide" else it.rank] - 1)
    corners = {"pixelBoxLowerCorner": it.lower_corner, "pixelBoxUpperCorner": it.upper_corner}
    for name, offsets in corners.items():
        for axis, offset in enumerate(offsets):
            yield _within(f"{name}[{axis}]", offset, -reach, reach - 1)
    yield from _check_area(it)
    yield _within("channelsPerPixel", it.channels, 0, 256)
    yield _within("pixelsPerColumn", it.pixels, 0, 1024)
    yield from _check_row(it, "channelsPerPixel", it.channels)


def _check_area(it: TensorMap) -> Iterator[_Need]:
    """The corners move the two ends of each side of the image, and must leave some of it."""
    axes = 1 if it.kind == "wide" else it.rank - 2
    cuts = [low - high for low, high in zip(it.lower_corner, it.upper_corner, strict=False)][:axes]
    sides = it.sizes[1 : len(cuts) + 1]
    is_sound_in_reverse = all(map(gt, sides, reversed(cuts)))
    doubt = "cuda.h lists the corners as D, H, W, and the sizes start with W"
    for axis, (side, cut) in enumerate(zip(sides, cuts, strict=False)):
        need = _Need(side > cut, f"side {axis} of the pixel box", side - cut, "1 or more")
        yield need._replace(doubt=doubt) if is_sound_in_reverse else need


def _check_row(it: TensorMap, field: str, elements: int) -> Iterator[_Need]:
    """Check the innermost side of a box."""
    if it.data_type in _SWIZZLES_BY_TYPE:
        yield _Need(elements == 128, field, elements, "128 for this type")
    elif not it.interleave:
        size, field = -(-elements * _ELEMENT_BITS[it.data_type] // 8), f"{field} in bytes"
        if it.kind == "tiled":
            yield _multiple(field, size, 16)
        if span := _SWIZZLE_BYTES.get(it.swizzle):
            fix = "use a narrower box, or a wider swizzle"
            yield _Need(size <= span, field, size, f"at most the swizzle's {span}", fix)


def _check_alignment(field: str, address: int, unit: int) -> Iterator[_Need]:
    over = address % unit
    yield _Need(not over, f"{field} modulo {unit}", over, "0", f"align it to {unit} bytes")


def _within(field: str, value: int, least: int, most: int) -> _Need:
    allowed = f"{least} to {most}" if least < most else str(least)
    return _Need(least <= value <= most, field, value, allowed)


def _multiple(field: str, value: int, unit: int) -> _Need:
    return _Need(value % unit == 0, field, value, f"a multiple of {unit}")
