"""The figures of a file's kernels, as far as its launches can depend on them.

The compile that gives the dump also gives PTX, with each kernel's launch bounds and the most static
shared memory that it can have. That PTX is not optimized. Where registers or the exact shared size
can decide a launch, the device code is compiled as the build would, and those kernels are
assembled.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from vyre_cli.analysis.names import signature
from vyre_cli.commands.scan.hostcode.compiler import (
    CompilerOutput,
    NvccCommand,
    assemble_ptx,
    compile_ptx,
    list_architectures,
)
from vyre_cli.commands.scan.launch_formulas import LaunchDemand, measure_demand
from vyre_cli.commands.scan.records import Figures, HostLaunch
from vyre_cli.model.cuda import SHARED_BYTES_WITHOUT_OPT_IN, SMALL_PARAMETER_BYTES
from vyre_cli.model.errors import InputError
from vyre_cli.model.kernel import Resources, has_register_cap, upper_bounds_of

_THREADS_THAT_ALWAYS_FIT = 256  # at 255 registers each
_REGISTERS_THAT_ALWAYS_FIT = 64  # in a block of 1024 threads
_FEW_REGISTERS = 48  # another architecture's PTX won't make these too many
_USUAL_STACK_BYTES = 4096
_ANY_LAUNCH = LaunchDemand(threads=1024, shared_bytes=2**20, needs_all_figures=False)
_LACKS_THE_KERNEL = "lacks a kernel that its host code launches"
_READS_THE_ARCH = re.compile(rb"__CUDA_ARCH_(?!LIST)")
_DEVICE_LAUNCH = re.compile(rb"cuda(CDP2)?LaunchDevice")
_LIBRARY_HEADER = re.compile(r"/(cccl|cub|thrust|(torch|nvidia/\w+|targets/[\w-]+)/include)/")
_FIELDS = [each.name for each in fields(Resources) if not each.name.startswith("_")]


class DeviceCode(NamedTuple):
    """What a file's first compile tells of its kernels."""

    arch: str | None = None
    kernels: Mapping[str, Figures] = {}  # by symbol
    exported: Sequence[str] = ()  # the kernels that no other file of a program can define
    depends_on_arch: bool = False
    launching_files: Sequence[str] = ()  # if a kernel launches one, the files that may say so


def read_device_code(output: CompilerOutput, exported: Iterable[str], nvcc: str) -> DeviceCode:
    if not output.ptx:
        return DeviceCode()
    kernels = _read_ptx(output.ptx)
    toolkit = os.path.dirname(os.path.dirname(os.path.realpath(nvcc))) + os.sep
    system = "/usr/include/", *([] if toolkit in ("/usr/", "//") else [f"{toolkit}include/"])
    project = [
        path
        for path, real in ((each, os.path.realpath(each)) for each in output.dependencies)
        if not (real.startswith(system) or _LIBRARY_HEADER.search(real))
    ]
    return DeviceCode(
        arch=output.arch,
        kernels=kernels,
        exported=sorted(kernels.keys() & exported),
        depends_on_arch=any(map(_reads_the_arch, project)),
        launching_files=project if _DEVICE_LAUNCH.search(Path(output.ptx).read_bytes()) else (),
    )


def _reads_the_arch(path: str) -> bool:
    with suppress(OSError):
        return bool(_READS_THE_ARCH.search(Path(path).read_bytes()))
    return True


class FigureReader:
    """Reads one file's figures for each GPU, and compiles no more than they need."""

    def __init__(
        self, command: NvccCommand, scratch: str, code: DeviceCode, launches: Iterable[HostLaunch]
    ) -> None:
        self._command, self._scratch, self._code = command, scratch, code
        demands: dict[str, list[LaunchDemand]] = {}
        for launch in launches:
            if launch.symbol in code.kernels:
                demands.setdefault(launch.symbol or "", []).append(measure_demand(launch))
        self._demands = dict.fromkeys(code.exported, _ANY_LAUNCH)  # another file may launch these
        for symbol, some in demands.items():
            self._demands[symbol] = LaunchDemand._make(map(max, zip(*some, strict=True)))

    def read(self, sm: int, oldest_sm: int) -> dict[str, Figures | str]:
        """Return each kernel's figures on one of the GPUs, or why they can't be read."""
        try:
            kernels = self._read_untrimmed(sm, oldest_sm) if self._demands else {}
        except InputError as error:
            return dict.fromkeys(self._demands, error.message)
        return {
            symbol: each if isinstance(each, str) else self._trim(symbol, each)
            for symbol in self._demands
            for each in [kernels.get(symbol, _LACKS_THE_KERNEL)]
        }

    def _read_untrimmed(self, sm: int, oldest_sm: int) -> Mapping[str, Figures | str]:
        known = [str(each) for each in list_architectures(self._command.nvcc)]
        archs = self._command.flags.archs or known
        own = _choose_arch(archs, sm) or _choose_arch(known, sm)
        if own is None:
            return self._read_for_dropped_gpu(known[0])
        shared = _choose_arch(archs, oldest_sm) or own
        if shared != own and shared.isdigit() and not self._code.depends_on_arch:
            with suppress(InputError):  # the oldest GPU's PTX serves, unless it is a close call
                kernels = self._read_for(shared, sm)
                if len(kernels) == len(self._demands) and not any(map(_is_close, kernels.values())):
                    return kernels
        return self._read_for(own, sm)

    def _read_for_dropped_gpu(self, arch: str) -> dict[str, Figures | str]:
        """Let nvcc's oldest architecture stand for an older GPU, where they can't differ much."""
        why = f"can't be compiled, since this nvcc starts at sm_{arch}"
        return {
            symbol: why if _is_close(each) or self._may_differ(symbol) else each
            for symbol, each in self._read_for(arch, int(arch)).items()
        }

    def _read_for(self, arch: str, sm: int) -> dict[str, Figures]:
        """Return the figures of the kernels that the code for one architecture has."""
        kernels = {symbol: self._code.kernels[symbol] for symbol in self._demands}
        may_differ = arch != self._code.arch and any(map(self._may_differ, kernels))
        if may_differ and not self._list_inexact(kernels):
            declared = _read_ptx(compile_ptx(self._command, self._scratch, arch, optimize=False))
            kernels = {
                key: declared[name] for key, name in _match_symbols(kernels, declared).items()
            }
        return self._compile(kernels, arch, sm) if self._list_inexact(kernels) else kernels

    def _may_differ(self, symbol: str) -> bool:
        """Tell whether another architecture may give a kernel figures that decide a launch."""
        demand = self._demands[symbol]
        return self._code.depends_on_arch and bool(
            self._code.kernels[symbol].get("launch_bounds")
            or demand.shared_bytes
            or demand.threads > _THREADS_THAT_ALWAYS_FIT
        )

    def _list_inexact(self, kernels: Mapping[str, Figures]) -> list[str]:
        """Return the kernels whose launches may be decided by what only ptxas knows."""
        return [
            symbol
            for symbol, figures in kernels.items()
            if _needs_registers(figures, self._demands[symbol])
            or _needs_static_shared(figures, self._demands[symbol])
        ]

    def _compile(self, symbols: Iterable[str], arch: str, sm: int) -> dict[str, Figures]:
        from vyre_cli.readers.binaries.cubin import Cubin

        ptx = compile_ptx(self._command, self._scratch, arch, optimize=True)
        declared = _read_ptx(ptx)
        matched = _match_symbols(symbols, declared)
        kernels = {symbol: declared[name] for symbol, name in matched.items()}
        names = {symbol: matched[symbol] for symbol in self._list_inexact(kernels)}
        if not names:
            return kernels
        newest = max(each for each in list_architectures(self._command.nvcc) if each <= sm)
        real = str(newest) if arch.isdigit() else arch
        cubin = assemble_ptx(self._command, ptx, real, names.values())
        built = Cubin(Path(cubin).read_bytes()).kernels()
        for symbol, name in names.items():
            if not (resources := built.get(name)):
                del kernels[symbol]
                continue
            if upper_bounds_of(resources):  # the linker adds the shared memory of templates
                static = max(resources.static_shared, declared[name].get("static_shared", 0))
                resources = replace(resources, static_shared=static)
            kernels[symbol] = _list_figures(resources)
        return kernels

    def _trim(self, symbol: str, figures: Figures) -> Figures:
        """Drop the figures that can't matter, so that a template's instances share one search."""
        demand = self._demands[symbol]
        if demand.needs_all_figures:
            return figures
        is_needed = {
            "registers": figures.get("registers", 0) > _REGISTERS_THAT_ALWAYS_FIT
            and _needs_registers(figures, demand),
            "static_shared": _needs_static_shared(figures, demand),
            "launch_bounds": figures.get("launch_bounds", 0) < demand.threads
            or symbol in self._code.exported,
            "parameter_bytes": figures.get("parameter_bytes", 0) > SMALL_PARAMETER_BYTES,
            "stack_bytes": "registers" in figures
            and figures.get("stack_bytes", 0) > _USUAL_STACK_BYTES,
            "barriers": False,
        }
        return {name: value for name, value in figures.items() if is_needed.get(name, True)}


def _choose_arch(archs: Sequence[str], sm: int) -> str | None:
    """Return the one of some architectures whose code a GPU would run."""
    return next((arch for arch in reversed(archs) if int(arch.rstrip("af")) <= sm), None)


def _is_close(figures: Figures) -> bool:
    """Tell whether another architecture's code may have too many registers."""
    registers: int = figures.get("registers", 0)
    return registers > _FEW_REGISTERS


def _needs_registers(figures: Figures, demand: LaunchDemand) -> bool:
    """The compiler makes the registers fit a kernel's launch bounds, unless they have a cap."""
    is_bounded = (figures.get("launch_bounds") or figures.get("required_block")) and (
        not figures.get("_capped")
    )
    is_large = demand.threads > _THREADS_THAT_ALWAYS_FIT
    return demand.needs_all_figures or (is_large and not is_bounded)


def _needs_static_shared(figures: Figures, demand: LaunchDemand) -> bool:
    static: int = figures.get("static_shared", 0)
    return static > 0 and static + demand.shared_bytes > SHARED_BYTES_WITHOUT_OPT_IN


def _read_ptx(path: str) -> dict[str, Figures]:
    from vyre_cli.readers.binaries import ptx

    kernels = ptx.kernels(Path(path).read_bytes())
    return {symbol: _list_figures(resources) for symbol, resources in kernels.items()}


def _list_figures(resources: Resources) -> dict[str, Any]:
    figures = {name: getattr(resources, name) for name in _FIELDS}
    figures["_capped"] = has_register_cap(resources)
    return {name: value for name, value in figures.items() if value}


def _match_symbols(symbols: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """Find kernels in another compile, where the symbol of a static one may differ."""
    others = set(others)
    found = {symbol: symbol if symbol in others else None for symbol in symbols}
    by_signature = {} if all(found.values()) else {signature(each): each for each in others}
    matched = {key: same or by_signature.get(signature(key)) for key, same in found.items()}
    return {symbol: other for symbol, other in matched.items() if other}
