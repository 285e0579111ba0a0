"""Fixes that build a kernel for another architecture, and when there is no point in one."""

import re
from collections.abc import Iterator

from vyre_cli.analysis.image_selection import effective_driver
from vyre_cli.analysis.terms import least
from vyre_cli.analysis.versions import parse_capability
from vyre_cli.model.cuda import FIRST_CUDA_WITH_SUFFIX, OLDEST_SM_IN_CUDA_13
from vyre_cli.model.device import Device, cc, last_cuda_of
from vyre_cli.model.image import Builder, Image, ImageSelection
from vyre_cli.model.text import dotted
from vyre_cli.rules.base import REBUILD, Fix
from vyre_cli.rules.launch import Launch

_NEWEST_TOOLKIT = 13
_SETTINGS: dict[Builder, str] = {
    "nvcc": "-gencode arch=compute_{arch},code=sm_{arch} or {arch} in CMAKE_CUDA_ARCHITECTURES",
    "bare": "make a cubin with -arch=sm_{arch}, in NVRTC, nvcc or ptxas",
    "PyTorch": "add {dotted} to TORCH_CUDA_ARCH_LIST",
    "MAGMA": "add sm_{arch} to MAGMA's GPU_TARGET",
    "NVIDIA": "install a release of this NVIDIA library that supports sm_{arch}",
}
_IN_A_NAME = re.compile(r"(?:(?<![A-Za-z])sm|Sm|SM)_?(\d{2,3})(?!\d)")  # as CUTLASS's Sm90


def newest_toolkit(device: Device, sm: int) -> int:
    """Return the newest major CUDA version that knows an architecture and suits the driver."""
    toolkit = _NEWEST_TOOLKIT - (sm < OLDEST_SM_IN_CUDA_13)
    driver = effective_driver(device) or last_cuda_of(device)
    return min(toolkit, driver[0]) if driver else toolkit


def describe_rebuild(
    device: Device, sm: int, suffix: str = "", verb: str = f"{REBUILD} with"
) -> str:
    """Say which toolkits to rebuild with: from the first that knows the GPU, to the driver's."""
    first, last = max(device.first_cuda, FIRST_CUDA_WITH_SUFFIX[suffix]), newest_toolkit(device, sm)
    if last == _NEWEST_TOOLKIT:
        return f"{verb} CUDA {dotted(first)} or later"
    if first > (last, 0):
        return f"{verb} CUDA {dotted(first)} or a later {last}.x"
    return f"{verb} CUDA {last}"


def add_architecture(selection: ImageSelection, device: Device, sm: int, suffix: str = "") -> Fix:
    """Propose a cubin for an architecture, in the words of the build that made this code."""
    arch = f"{sm}{suffix}"
    setting = _SETTINGS[selection.builder].format(arch=arch, dotted=dotted(divmod(sm, 10)) + suffix)
    image = Image("", "cubin", sm, suffix, toolkit_major=newest_toolkit(device, sm))
    if selection.builder == "NVIDIA":
        return Fix("rebuild", f"{setting}, {describe_rebuild(device, sm, verb='for')}", image=image)
    text = f"{setting} ({describe_rebuild(device, sm, suffix)})"
    if not selection.image and {each[-1] for each in selection.available} == {"a"}:
        text += f", if it uses no instructions that only {selection.available[-1]} has"
    return Fix("rebuild", text, image=image)


def propose_older_toolkit(selection: ImageSelection, device: Device) -> Iterator[Fix]:
    """Propose a cubin in place of the selected image, since one needs only a major version."""
    fix = add_architecture(selection, device, cc(device))
    if selection.image and selection.builder == "NVIDIA":
        fix = fix._replace(
            text=describe_rebuild(device, cc(device), verb="install its release for")
        )
    elif selection.image and selection.image.kind != "ptx":
        fix = fix._replace(text=describe_rebuild(device, cc(device)), is_only_rebuild=True)
    return (each._replace(replaces=True) for each in vary_compression(selection, fix))


def vary_compression(selection: ImageSelection, fix: Fix) -> Iterator[Fix]:
    """Yield a rebuild with the fatbin's own compression and, if that is zstd, then without it.

    An older toolkit than the one that chose zstd doesn't use it unless it is told to.
    """
    assert fix.image and fix.image.toolkit_major
    if not selection.zstd_toolkit or selection.zstd_toolkit > fix.image.toolkit_major:
        yield fix
        return
    yield fix._replace(image=fix.image._replace(in_zstd_fatbin=True))
    rest = f"({fix.text})" if fix.is_only_rebuild else f"and {fix.text}"
    yield fix._replace(text=f"--compress-mode=speed {rest}")


def is_for_newer_gpus(launch: Launch) -> bool:
    """Tell whether a launch or its kernel's name shows that it is not meant for this GPU."""
    device, sm = launch.device, launch.config.requires.sm
    named = [int(number) for number in _IN_A_NAME.findall(launch.kernel.name)]
    return bool(
        (sm and parse_capability(str(sm)) > device.compute_capability)
        or (least(launch.gives_cluster) and not device.clusters)
        or min(named, default=0) > cc(device)
    )
