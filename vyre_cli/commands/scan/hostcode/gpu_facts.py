"""The properties of the GPU that host code asks for, by the names that formulas have for them."""

from functools import cache

from vyre_cli.analysis.formula_syntax import PROPERTY_NAMES
from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of
from vyre_cli.model.cuda import MAX_THREADS_PER_BLOCK, WARP_SIZE
from vyre_cli.readers.catalog import architecture_device, architectures

DEVICE_PROPERTIES = "cudaDeviceProp"  # the names of the structs that the runtime fills in
KERNEL_ATTRIBUTES = "cudaFuncAttributes"

# By their fields in cudaDeviceProp.
_PROPERTIES: dict[str, int | str] = {
    **PROPERTY_NAMES,
    "warpSize": WARP_SIZE,
    "warp_size": WARP_SIZE,  # as projects call their copy of it
    "maxThreadsPerBlock": MAX_THREADS_PER_BLOCK,
}
_OF_THE_KERNEL = {
    "maxThreadsPerBlock": "max_threads",
    "numRegs": "registers",
    "sharedSizeBytes": "static_shared",
    "binaryVersion": "image_cc",
}
# The field that each value of cudaDeviceAttr stands for.
ATTRIBUTES: dict[int, tuple[str] | tuple[str, int]] = {
    1: ("maxThreadsPerBlock",),
    **{2 + axis: ("maxThreadsDim", axis) for axis in range(3)},
    **{5 + axis: ("maxGridSize", axis) for axis in range(3)},
    8: ("sharedMemPerBlock",),
    10: ("warpSize",),
    12: ("regsPerBlock",),
    16: ("multiProcessorCount",),
    39: ("maxThreadsPerMultiProcessor",),
    75: ("major",),
    76: ("minor",),
    81: ("sharedMemPerMultiprocessor",),
    95: ("cooperativeLaunch",),
    97: ("sharedMemPerBlockOptin",),
    106: ("maxBlocksPerMultiProcessor",),
    120: ("clusterLaunch",),
}


def find_property(algebra: Algebra, field: Node) -> HostValue | None:
    """Return the value of an input that is a field of cudaDeviceProp, wherever that is kept."""
    parent, key = field.args
    if args_of(parent, "input")[:1] == (KERNEL_ATTRIBUTES,) and key in _OF_THE_KERNEL:
        return algebra.make("fact", _OF_THE_KERNEL[key])
    if key in _PROPERTIES:
        value = _PROPERTIES[key]
        return algebra.make("fact", value) if isinstance(value, str) else value
    if key in ("major", "minor") and "prop" in repr(parent).lower():
        return algebra.apply("div" if key == "major" else "mod", algebra.make("fact", "cc"), 10)
    if key == "clusterLaunch":
        is_older = algebra.compare("<", algebra.make("fact", "cc"), _first_cc_with_clusters())
        return algebra.select(is_older, 0, 1)
    array = args_of(parent, "field")[1:]
    if key in (0, 1, 2) and array in (("maxGridSize",), ("maxThreadsDim",)):
        device = architecture_device(max(architectures()))  # these are the same on every GPU
        sizes = device.max_grid_dim if array == ("maxGridSize",) else device.max_block_dim
        return int(sizes[key])
    return None


def is_of_the_gpu(leaf: Node) -> bool:
    """Tell whether a value is a property of the GPU, and so the same for every kernel."""
    return leaf.op == "fact" and leaf.args[0] not in _OF_THE_KERNEL.values()


@cache
def _first_cc_with_clusters() -> int:
    major, minor = min(each for each in architectures() if architecture_device(each).clusters)
    return 10 * major + minor
