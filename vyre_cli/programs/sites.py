"""Finding the innermost line of the user's own code in a call stack.

c/stack.c and c/python.c write the stacks. Native frames become lines only at the end of a run,
with one call of addr2line for each file.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import BinaryIO, NamedTuple

from vyre_cli.analysis.names import kernel_name, signature
from vyre_cli.model.errors import InputError
from vyre_cli.model.location import Location
from vyre_cli.readers.binaries.elf import Elf
from vyre_cli.readers.files import file_extent, relative_path

_INSTALLED = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python\d[\d.]*t?/|^/(usr/(local/)?)?(lib\w*|include|cuda[^/]*)/"
)
_GENERATED_PYTHON = re.compile(r"^<|/c[a-z2-7]{51}\.py$|/torchinductor_[^/]*/")
_CUDA_SOURCE = re.compile(
    r"/include/(\S+/)?(crt|cccl|thrust|cub|cuda|cutlass|cute|c\+\+|ATen|c10|torch|pybind11)/"
    r"|/(cub/cub|thrust/thrust|libcudacxx)/|(^|/)cuda_runtime(_api)?\.h$|^\?\?$"
)
_HOST_STUB = re.compile(r"__device_stub_|__wrapper__device_stub_")
_INTERPRETER = re.compile(r"(lib)?python[\d.]*\w?(\.so.*)?")
_VYRE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # some of it runs in the program
_PYTEST_PLUGIN = "/_vyre_pytest.py"  # which the program imports through a link
_TEST_PHASE = re.compile(r" \((setup|call|teardown)\)$")
_TYPED_IN = ("<string>", "<stdin>")


class NativeFrame(NamedTuple):
    file: BinaryIO  # kept open, since the program may replace or remove it
    offset: int


class CallStack(NamedTuple):
    native: tuple[NativeFrame, ...] = ()  # those that have line numbers, the innermost first
    python: Location | None = None  # the user's innermost line
    test: str | None = None  # pytest's id of the test that was running


class _SourceLine(NamedTuple):
    function: str
    path: str
    line: int


def is_installed(path: str) -> bool:
    """Tell whether a file belongs to the system or to an installed package."""
    return bool(_INSTALLED.search(os.path.abspath(path)))


class SiteFinder(ExitStack):
    """Reads stacks while the program runs, and finds their sites afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[tuple[str, int, int], BinaryIO | None] = {}
        self._offsets: dict[BinaryIO, set[int]] = {}
        self._lines: dict[BinaryIO, dict[int, list[_SourceLine]]] = {}
        self._definitions: list[NativeFrame] = []
        self._kernel_names: set[str] = set()
        self.lacks_addr2line = False

    def read_traceback(self, frames: list[str]) -> CallStack:
        """Read the frames of a Python exception, the innermost first."""
        return self.read_stack(os.fsencode("\0".join(["thread 0 ", *frames])))

    def read_stack(self, text: bytes) -> CallStack:
        native: list[NativeFrame] = []
        threads: list[list[tuple[str, int]]] = []
        in_interpreter, test = False, None
        for entry in filter(None, os.fsdecode(text).split("\0")):
            kind, number, path = entry.split(" ", 2)
            if kind == "test":
                test = strip_test_phase(path)
            elif kind == "thread":
                threads.append([])
            elif kind == "python":
                threads[-1].append((path, int(number)))
            elif in_interpreter or _INTERPRETER.fullmatch(os.path.basename(path)):
                in_interpreter = True
            elif file := self._open_if_it_has_lines(path):
                native.append(NativeFrame(file, int(number)))
                self._offsets.setdefault(file, set()).add(int(number))
                self._lines.pop(file, None)
        # A library's own thread, such as autograd's, works for one that waits in the user's code.
        site = next(filter(None, map(find_python_site, threads)), None)
        return CallStack(tuple(native), site, test)

    def add_definition(self, text: bytes) -> None:
        """Note where a kernel's host function begins. That line is in a stack, but is no site."""
        self._definitions += self.read_stack(text).native

    def add_kernel(self, symbol: str) -> None:
        """Note a kernel whose host function is known by no address, so only its name tells it."""
        self._kernel_names.update((_name_function(symbol), kernel_name(symbol)))

    def find_site(self, stack: CallStack) -> Location | None:
        """Return the user's line, past the kernel's host stub and CUDA's headers."""
        after_stub = False
        for frame in stack.native:
            lines = self._find_lines(frame)
            for function, path, line in lines:
                if _HOST_STUB.search(function) or path.endswith(".stub.c"):
                    after_stub = True
                    continue
                # GNU addr2line names an inlined static function after the outermost one.
                is_nameless = lines[-1].function in function and line != lines[-1].line
                is_kernel = after_stub and (
                    is_nameless or _name_function(function) in self._kernel_names
                    if self._kernel_names
                    else (path, line) in self._kernel_lines
                )
                after_stub = False
                if not line or is_kernel or _CUDA_SOURCE.search(path) or is_installed(path):
                    continue
                # An installed file is the user's own only if its source is here.
                if os.path.exists(path) or not is_installed(frame.file.name):
                    return Location(relative_path(path), line)
        return stack.python

    @cached_property
    def _kernel_lines(self) -> set[tuple[str, int]]:
        lines = (each for frame in self._definitions for each in self._find_lines(frame))
        return {(each.path, each.line) for each in lines}

    def _open_if_it_has_lines(self, path: str) -> BinaryIO | None:
        with suppress(OSError, InputError):
            status = os.stat(path)
            if (key := (path, status.st_ino, status.st_mtime_ns)) not in self._files:
                self._files[key] = None
                elf = Elf(file_extent(path))
                if any(elf.is_named(section, b".debug_line\0") for section in elf.sections):
                    self._files[key] = self.enter_context(open(path, "rb"))  # noqa: SIM115
            return self._files[key]
        return None

    def _find_lines(self, frame: NativeFrame) -> list[_SourceLine]:
        if frame.file not in self._lines:
            self._lines[frame.file] = dict(self._run_addr2line(frame.file))
        return self._lines[frame.file].get(frame.offset, [])

    def _run_addr2line(self, file: BinaryIO) -> Iterator[tuple[int, list[_SourceLine]]]:
        """Yield the lines of each offset: that of the innermost inlined function first."""
        if not (tool := shutil.which("addr2line") or shutil.which("llvm-addr2line")):
            self.lacks_addr2line = True
            return
        done = subprocess.run(
            [tool, "-a", "-f", "-i", "-e", f"/proc/self/fd/{file.fileno()}"],
            input="".join(f"{offset:#x}\n" for offset in self._offsets[file]).encode(),
            capture_output=True,
            pass_fds=[file.fileno()],
            check=False,
        )
        for block in re.split(r"^0x(?=[0-9a-f]+$)", os.fsdecode(done.stdout), flags=re.M)[1:]:
            offset, _, rest = block.partition("\n")
            frames = re.findall(r"^(.*)\n(.*):(\d+|\?)(?: \(.*\))?$", rest, re.M)
            yield (
                int(offset, 16),
                [
                    _SourceLine(function, os.path.normpath(path), int(line.replace("?", "0")))
                    for function, path, line in frames
                ],
            )


def _name_function(symbol: str) -> str:
    """Return what a kernel's symbol and its host function's have in common.

    The host's is mangled otherwise if it is static, and has wrappers for a template's lambdas.
    """
    name, is_template, _ = kernel_name(symbol).partition("<")
    return name if is_template else signature(symbol)


def find_python_site(frames: list[tuple[str, int]]) -> Location | None:
    """Return the user's innermost line, from frames that begin with the innermost."""
    frames = [
        (path, line)
        for path, line in frames
        if not (path.startswith(_VYRE) or path.endswith(_PYTEST_PLUGIN))
    ]
    for path, line in frames:
        if path in _TYPED_IN and (path, line) == frames[-1]:  # python -c, and not generated code
            return Location(path, line)
        if line > 0 and not (_GENERATED_PYTHON.search(path) or is_installed(path)):
            return Location(relative_path(path), line)
    return None


def strip_test_phase(current_test: str) -> str:
    """Return the test's name in a value of PYTEST_CURRENT_TEST."""
    return _TEST_PHASE.sub("", current_test)
