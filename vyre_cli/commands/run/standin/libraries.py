"""Which of NVIDIA's libraries get a stand-in, and what each stand-in must export."""

import os
import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import tomli

from vyre_cli.model.errors import InputError
from vyre_cli.readers.binaries.elf import Elf
from vyre_cli.readers.binaries.elf_symbols import (
    DYNAMIC_SYMBOLS,
    list_elf_symbols,
    list_needed_files,
    list_symbol_versions,
    read_soname,
)
from vyre_cli.readers.files import file_extent

RUNTIME_MAJORS = (12, 13)
DRIVER_FILE = "libcuda.so.1"
_FILE = re.compile(r"lib([\w-]+?)(?:[-.][0-9a-f]{8})*\.so((?:\.\d+)*)")  # wheels add a hash
_NEWEST_MINOR = 99


class Family(NamedTuple):
    name: str
    files: str  # a pattern for what stands between "lib" and ".so"
    symbols: str  # a pattern for how its functions begin
    unsupported: int  # its status for a call that isn't supported
    header: str = ""  # which states its version
    weights: tuple[int, int] = (1000, 100)  # of the major and the minor in a version number


DRIVER = Family("the driver", "cuda", "cu[A-Z]", 801)
NVML = Family("NVML", "nvidia-ml", "nvml[A-Z]", 3)
RUNTIME = Family("the runtime", "cudart", "(__)?cuda[A-Z]", 801, "cuda_runtime_api.h", (1000, 10))
NCCL = Family("NCCL", "nccl", "nccl[A-Z]", 5, "nccl.h", (10_000, 100))
FAMILIES = (
    *(DRIVER, NVML, RUNTIME, NCCL),
    Family("cuBLASLt", "cublasLt", "cublasLt", 15, "cublas_api.h", (10_000, 100)),
    Family("cuBLAS", "cublas", "cublas(?!Lt)", 15, "cublas_api.h", (10_000, 100)),
    Family("cuDNN", r"cudnn(_\w+)?", "cudnn", 3000, "cudnn_version.h", (10_000, 100)),
    Family("cuFFT", "cufft", "cufft", 16, "cufft.h"),
    Family("cuRAND", "curand", "curand", 999, "curand.h"),
    Family("cuSOLVER", "cusolver(Mg)?", "cusolver", 9, "cusolver_common.h"),
    Family("cuSPARSELt", "cusparseLt", "cusparseLt", 10, "cusparseLt.h"),
    Family("cuSPARSE", "cusparse", "cusparse(?!Lt)", 10, "cusparse.h"),
)


class StandIn(NamedTuple):
    """The outside of one library, as its stand-in copies it."""

    family: Family
    soname: str
    major: int
    version: int  # as the library reports it
    functions: tuple[str, ...]
    symbol_versions: tuple[str, ...] = ()
    # The end of the real one's folder. PyTorch loads NVRTC only if its wheel's shows in its maps.
    folder: str = ""
    companions: tuple[str, ...] = ()  # the real libraries that it brings along, such as nvJitLink


@cache
def read_table(name: str) -> dict[str, Any]:
    return tomli.loads((files("vyre_cli.commands.run.standin") / name).read_text("utf-8"))


@cache
def driver_versions() -> dict[str, list[int]]:
    """Return the releases that changed each driver function's signature."""
    groups: dict[str, str] = read_table("functions.toml")["driver"]
    return {name: list(map(int, key.split())) for key in groups for name in groups[key].split()}


def find_driver_symbol(name: str, cuda: int) -> str | None:
    """Return the symbol that a driver function had in a CUDA release, such as 12040."""
    count = sum(version <= cuda for version in driver_versions().get(name, ()))
    return f"{name}_v{count}" if count > 1 else name if count else None


def find_family(file: str) -> Family | None:
    parts = _FILE.fullmatch(file)
    return next((each for each in FAMILIES if parts and re.fullmatch(each.files, parts[1])), None)


def describe_standin(file: str, real: str = "", user: str = "") -> StandIn | None:
    """Describe the stand-in for a library's file, or return None if it needs none.

    `real` is the library's path, if it is there, and `user` that of the code that loads it.
    """
    if not (family := find_family(file)):
        return None
    functions = set(_list_known_functions(family))
    if family in (DRIVER, NVML):  # never the real one's: it is another GPU's
        soname = f"lib{family.files}.so.1"
        return StandIn(family, soname, 1, 0, tuple(sorted(functions)))
    elf = _read_elf(real or user)
    for symbol in list_elf_symbols(elf, DYNAMIC_SYMBOLS, (b"cu", b"__cu", b"nccl")) if elf else ():
        is_wanted = symbol.is_function and symbol.section if real else not symbol.section
        if is_wanted and re.fullmatch(rf"{family.symbols}\w*", symbol.name, re.ASCII):
            functions.add(symbol.name)
    soname = (read_soname(elf) if elf and real else None) or file
    if not (functions and (parts := _FILE.fullmatch(soname)) and parts[2]):
        return None
    major = int(parts[2].split(".")[1])
    versions = list_symbol_versions(elf) if elf and real else [f"lib{parts[1]}.so.{major}"]
    return StandIn(
        family=family,
        soname=soname,
        major=major,
        version=_read_version(family, real, major),
        functions=tuple(sorted(functions)),
        symbol_versions=tuple(each for each in versions if re.fullmatch(r"[\w.]+", each)),
        folder="/".join(os.path.dirname(real).split("/")[-3:]).strip("/"),
        companions=_list_companions(elf, real) if elf and real else (),
    )


def _list_companions(elf: Elf, real: str) -> tuple[str, ...]:
    found: dict[str, str] = {}
    for path in filter(os.path.isfile, list_needed_files(elf, os.path.dirname(real))):
        if (name := os.path.basename(path)).startswith("libnv") and not find_family(name):
            found.setdefault(name, os.path.normpath(path))
    return tuple(found.values())


def _read_elf(path: str) -> Elf | None:
    with suppress(InputError):
        return Elf(file_extent(path)) if path else None
    return None


def _list_known_functions(family: Family) -> list[str]:
    """Return the functions that a program may look up although no file names them."""
    table = read_table("functions.toml")
    if family == NVML:
        names = table["nvml"].split()
        return [*names, *(re.sub(r"_v\d$", "", name) for name in names)]
    if family == RUNTIME:
        names = [*table["runtime"].split(), *table["registration"].split()]
    elif family == DRIVER:
        changes = driver_versions()
        names = [find_driver_symbol(name, cuda) for name in changes for cuda in changes[name]]
    else:
        return []
    per_thread = re.compile(r"Memcpy|Memset|Stream|Launch|Async|EventRecord|Graph|EntryPoint")
    suffixes = "_ptsz", "_ptds"
    return names + [
        name + suffix for name in filter(per_thread.search, names) for suffix in suffixes
    ]


def _read_version(family: Family, real: str, major: int) -> int:
    """Return a library's version from the header beside it. Without one, guess by its major."""
    header = os.path.join(os.path.dirname(real), os.pardir, "include", family.header)
    with suppress(OSError), open(header if real else "", errors="replace") as file:
        text = file.read()
        if whole := re.search(r"#define CUDART_VERSION +(\d+)", text):
            return int(whole[1])
        parts = dict(re.findall(r"#define \w+_(MAJOR|MINOR|PATCH)(?:LEVEL)? +(\d+)", text))
        if len(parts) == 3:
            sizes = (int(parts[name]) for name in ("MAJOR", "MINOR", "PATCH"))
            return sum(
                size * weight for size, weight in zip(sizes, (*family.weights, 1), strict=True)
            )
    minor = _NEWEST_MINOR if family.name == "cuDNN" else 0  # its users refuse an older one
    return major * family.weights[0] + minor * family.weights[1]
