"""Running nvcc, for GCC's dump of one file's host code and for its device code."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from functools import cache
from glob import glob
from pathlib import Path
from typing import NamedTuple

from vyre_cli.commands.scan.hostcode.instantiations import describe_instantiations
from vyre_cli.commands.scan.hostcode.nvcc_flags import (
    ChosenFlags,
    choose_flags,
    refuse_shell_text,
    split_words,
)
from vyre_cli.commands.scan.hostcode.unions import describe_unions
from vyre_cli.commands.scan.hostcode.virtuals import describe_virtuals
from vyre_cli.commands.scan.records import CompileJob
from vyre_cli.model import input_limits
from vyre_cli.model.errors import InputError
from vyre_cli.model.location import Location
from vyre_cli.model.text import join_some, shorten
from vyre_cli.readers.files import relative_path
from vyre_cli.system.processes import ToolTimeoutError, find_cuda_tool, run_tool

# The pass called `optimized` runs at -O0 too. Its dump is written beside the object.
_DUMP_FLAGS = "-O0,-fno-lto,-fdump-tree-optimized-blocks-details-lineno-asmname-uid"
_DUMP_FLAGS += ",-fdump-ipa-visibility,-fdump-lang-class"  # the symbol table, and the classes
# What the dump lacks, by the file that has it. The first is the host code, preprocessed.
_SUPPLEMENTS: dict[str, Callable[[str], str]] = {
    "nvcc/*.cudafe1.cpp": describe_unions,
    "**/*.visibility": describe_instantiations,
    "**/*.class": describe_virtuals,
}
_UNOPTIMIZED = "--Ofast-compile=max"  # since CUDA 12.9; its PTX costs little more than a parse
_RELOCATABLE = "-rdc=true"
_OLDEST_DEFAULT_SM = 52
_MOST_NAMED = 60_000  # characters of symbols on one command line
_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_GCC_NAME = re.compile(r"([\w.]+-)*(gcc|g\+\+|cc|c\+\+)(-[\d.]+)?")
_SECONDS_TO_ANSWER = 60
_LACKS_TORCH = re.compile(r"\b(torch|ATen|c10)/\S+: No such file")
_ERROR_LINE = re.compile(r"\berror\b|\bfatal\b", re.I)
_ERROR_POSITION = re.compile(r"(.+?)(?:\((\d{1,9})\)|:(\d{1,9})(?::\d+)?): ")


class NvccCommand(NamedTuple):
    """How one file is compiled for a scan. Equal commands give equal dumps of equal sources."""

    path: str
    folder: str
    nvcc: str
    gcc: str
    flags: ChosenFlags


class CompilerOutput(NamedTuple):
    dump: str  # the paths of both files
    host_object: str
    dependencies: list[str]  # the source and every header
    ptx: str | None = None  # the path of its device code, which may not be optimized
    arch: str | None = None  # that this is for


def make_command(job: CompileJob) -> NvccCommand:
    """Choose the flags for a file, and find its compilers."""
    before, after = (split_words(os.environ.get(name, "")) for name in _FLAG_VARIABLES)
    flags = choose_flags([*before, *job.flags, *after], job.folder)
    gcc = _find_gcc(flags.host_compiler or os.environ.get("NVCC_CCBIN") or "gcc", job.folder)
    return NvccCommand(
        refuse_shell_text(job.path), job.folder, _find_nvcc(job.compiler), gcc, flags
    )


def _find_nvcc(of_the_build: str | None) -> str:
    if of_the_build and "VYRE_NVCC" not in os.environ and (found := shutil.which(of_the_build)):
        return os.path.abspath(found)
    if (nvcc := find_cuda_tool("nvcc")) and (found := shutil.which(nvcc)):
        return os.path.abspath(found)
    raise InputError(
        "a scan needs nvcc, and there is none: put it on the PATH, or set CUDA_HOME or VYRE_NVCC"
    )


def _find_gcc(named: str, folder: str) -> str:
    path = os.path.join(folder, named)
    if os.sep in named:
        named = os.path.join(path, "gcc") if os.path.isdir(path) else path
    if not _GCC_NAME.fullmatch(os.path.basename(named)):
        raise InputError(_describe_other_compiler(named))
    if not (found := shutil.which(named)):
        raise InputError(
            f"a scan needs GCC, and `{named}` is not found: install g++, or give -ccbin"
        )
    return refuse_shell_text(os.path.abspath(found))


def _describe_other_compiler(name: str) -> str:
    return f"a scan reads GCC's dump, and the host compiler `{name}` is not GCC: give -ccbin g++"


@cache
def _ask(program: str, flag: str) -> str:
    try:
        return run_tool([program, flag], _SECONDS_TO_ANSWER)[1]
    except (OSError, ToolTimeoutError) as error:
        raise InputError(f"`{program}` can't be run: {error}") from None


def list_architectures(nvcc: str) -> list[int]:
    """Return the architectures that an nvcc compiles for, oldest first."""
    return sorted(set(map(int, re.findall(r"'sm_(\d+)'", _ask(nvcc, "--help")))))


def list_arguments(command: NvccCommand, scratch: str, arch: str | None) -> list[str]:
    """Return the command line that writes a file's dump and PTX into `scratch`."""
    words = _list_common_words(command, optimize=False)
    if arch:
        words.append(f"-gencode=arch=compute_{arch},code=compute_{arch}")
    words += ["--keep-dir", os.path.join(scratch, "nvcc"), "-keep"]
    words += ["-Xcompiler", _DUMP_FLAGS, "-MD", "-MF", os.path.join(scratch, "host.d")]
    return [*words, "-x", "cu", "-c", command.path, "-o", os.path.join(scratch, "host.o")]


def _find_default_arch(nvcc: str) -> str | None:
    return next((str(sm) for sm in list_architectures(nvcc) if sm >= _OLDEST_DEFAULT_SM), None)


def _list_common_words(command: NvccCommand, *, optimize: bool) -> list[str]:
    words = [command.nvcc, "-ccbin", command.gcc, *command.flags.words, "-w"]
    if optimize:
        words += command.flags.device_words
    elif _UNOPTIMIZED.partition("=")[0] in _ask(command.nvcc, "--help"):
        words.append(_UNOPTIMIZED)
    return words


def compile_ptx(command: NvccCommand, scratch: str, arch: str, *, optimize: bool) -> str:
    """Compile a file's device code for one architecture, and return the path of the PTX."""
    path = os.path.join(scratch, f"compute_{arch}{'.optimized' if optimize else ''}.ptx")
    if not os.path.exists(path):
        words = [*_list_common_words(command, optimize=optimize), f"-arch=compute_{arch}"]
        _succeed(command, scratch, [*words, "-x", "cu", "-ptx", command.path, "-o", path])
    return path


def assemble_ptx(command: NvccCommand, ptx: str, arch: str, symbols: Collection[str]) -> str:
    """Assemble some kernels with the build's own ptxas, and return the path of the cubin."""
    path, named = f"{ptx}.sm_{arch}.cubin", ",".join(sorted(symbols))
    rest = [f"-arch=sm_{arch}", "-cubin", ptx, "-o", path]
    if len(named) <= _MOST_NAMED and re.fullmatch(r"[\w,]+", named):
        rest += ["-Xptxas", ",".join(f"--entry={symbol}" for symbol in sorted(symbols))]
    words, scratch = _list_common_words(command, optimize=True), os.path.dirname(ptx)
    # Relocatable code gets its callees' figures and a template's shared memory only when it is
    # linked, so it is assembled as a whole program unless it calls into another file.
    whole = [word for word in words if word != _RELOCATABLE]
    if whole == words or _run(command, scratch, [*whole, *rest])[0]:
        _succeed(command, scratch, [*words, *rest])
    return path


def _succeed(command: NvccCommand, scratch: str, words: list[str]) -> None:
    status, said = _run(command, scratch, words)
    if status:
        raise _describe_failure(command, status, said)


def compile_host_code(command: NvccCommand, scratch: str, newest_sm: int = 0) -> CompilerOutput:
    """Compile a file into `scratch`.

    If the flags name no architecture and nvcc's default won't do, `newest_sm` is tried.
    """
    if "Free Software Foundation" not in _ask(command.gcc, "--version"):
        raise InputError(_describe_other_compiler(command.gcc))
    arch = command.flags.arch or _find_default_arch(command.nvcc)
    status, said = _run(command, scratch, list_arguments(command, scratch, arch))
    if status and newest_sm and not command.flags.arch and "No such file" not in said:
        arch = str(newest_sm)
        status = _run(command, scratch, list_arguments(command, scratch, arch))[0]
    if status:
        raise _describe_failure(command, status, said)
    dumps, kept = (_find_files(scratch, pattern) for pattern in ("**/*.optimized", "nvcc/*.ptx"))
    if not dumps:
        raise InputError(
            f"`{command.nvcc}` wrote no dump of it", Location(relative_path(command.path))
        )
    with open(dumps[0], "a", encoding="utf-8") as dump:
        for pattern, describe in _SUPPLEMENTS.items():
            for path in _find_files(scratch, pattern):
                dump.write(describe(Path(path).read_text("utf-8", errors="replace")))
    with open(os.path.join(scratch, "host.d"), errors="surrogateescape") as file:
        names = re.findall(r"(?:\\ |\S)+", file.read().replace("\\\n", " ").partition(" : ")[2])
    headers = (os.path.join(command.folder, name.replace("\\ ", " ")) for name in names)
    return CompilerOutput(
        dump=dumps[0],
        host_object=os.path.join(scratch, "host.o"),
        dependencies=list(dict.fromkeys([command.path, *headers])),
        ptx=next(iter(kept), None),
        arch=arch,
    )


def _find_files(folder: str, pattern: str) -> list[str]:
    found = glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    return [os.path.join(folder, name) for name in found]


def _run(command: NvccCommand, scratch: str, words: list[str]) -> tuple[int, str]:
    """Run nvcc, and again with optimization if need be: `__dp4a` doesn't compile without it."""
    status, said = _run_once(command, scratch, words)
    if status and _UNOPTIMIZED in words and "No such file" not in said:
        return _run_once(command, scratch, [word for word in words if word != _UNOPTIMIZED])
    return status, said


def _run_once(command: NvccCommand, scratch: str, words: list[str]) -> tuple[int, str]:
    variables = {name: text for name, text in os.environ.items() if name not in _FLAG_VARIABLES}
    variables |= {"TMPDIR": os.path.join(scratch, "nvcc"), "LC_ALL": "C"}
    os.makedirs(variables["TMPDIR"], exist_ok=True)
    seconds, location = input_limits.NVCC_SECONDS.most, Location(relative_path(command.path))
    try:
        return run_tool(words, seconds, command.folder, variables)
    except ToolTimeoutError:
        raise InputError(f"nvcc ran past the limit of {seconds} seconds", location) from None
    except OSError as error:
        raise InputError(f"nvcc can't be run: {error}", location) from None


def _describe_failure(command: NvccCommand, status: int, said: str) -> InputError:
    """Return the compiler's first errors, at the line of the first if that is in the file."""
    lines = [" ".join(line.split()) for line in said.splitlines() if line.strip()]
    errors = [line for line in lines if _ERROR_LINE.search(line) and "detected in" not in line]
    errors = errors or lines[-1:] or [f"nvcc exits with status {status}"]
    path, position = relative_path(command.path), _ERROR_POSITION.match(errors[0])
    location = Location(path)
    if position and position[1] == command.path:
        location = Location(path, int(position[2] or position[3]))
    shown = (shorten(error.replace(command.path, path), 300) for error in errors)
    hint = " (--torch adds PyTorch's headers)" if _LACKS_TORCH.search(said) else ""
    return InputError(f"doesn't compile: {join_some(shown, 2)}{hint}", location)
