"""Choosing, from a build's flags, those that decide what its host code and its kernels are.

Only known flags go on, so none can start another program or write into the build. nvcc hands its
arguments to a shell, so text that a shell would expand is refused.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vyre_cli.model import input_limits
from vyre_cli.model.errors import InputError
from vyre_cli.model.text import shorten
from vyre_cli.readers.files import read_text

_SHORT_NAMES = {
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--std": "-std",
    "--default-stream": "-default-stream",
    "--relocatable-device-code": "-rdc",
    "--compiler-bindir": "-ccbin",
    "--compiler-options": "-Xcompiler",
    "--options-file": "-optf",
    "--gpu-architecture": "-arch",
    "--generate-code": "-gencode",
    "--ptxas-options": "-Xptxas",
    "--maxrregcount": "-maxrregcount",
    "--fmad": "-fmad",
    "--ftz": "-ftz",
    "--prec-div": "-prec-div",
    "--prec-sqrt": "-prec-sqrt",
    "--dopt": "-dopt",
    "-Xpreprocessor": "-Xpreprocessor",
}
_PASSED_ON = ("-D", "-U", "-I", "-isystem", "-include", "-std", "-default-stream")
_PASSED_SWITCH = re.compile(
    r"--?((expt-)?extended-lambda|expt-relaxed-constexpr|use_fast_math|allow-unsupported-compiler"
    r"|no-exceptions|no-host-device-[a-z-]+|enable-tile|dc|device-c)"
)
# These change only a kernel's registers.
_FOR_THE_DEVICE = ("-maxrregcount", "-fmad", "-ftz", "-prec-div", "-prec-sqrt", "-dopt")
_PTXAS_FLAG = re.compile(
    r"(?<!\S)(?:--?(?:maxrregcount|opt-level|maxntid|minnctapersm|register-usage-level|dlcm"
    r"|def-load-cache|allow-expensive-optimizations)[ =]\w+|-O ?\d)(?!\S)"
)
_PTXAS_MESSAGES = re.compile(r"-v|-w|--verbose|--?(warn|Werror|suppress|disable-warnings).*")
# These change only the messages, or where the output goes.
_DROPPED_WITH_VALUE = re.compile(
    r"-(o|x|t|l|L|O|MF|MT|odir|code|X[a-z]+)|--?(output-(file|directory)|dependency-(output|target"
    r"-name)|(linker|nvlink|archive|fatbin)-options|threads|optimize|gpu-code"
    r"|cudart|cudadevrt|Werror|diag-[a-z]+|keep-dir|time|split-compile(-extended)?|compress-mode"
    r"|ftemplate-[a-z-]+|library(-path)?|machine|x"
    r"|static-global-template-stub|device-entity-has-hidden-visibility)"
)
_DROPPED_SWITCH = re.compile(
    r"-([cgvw]|g\w+|[OWlLt].+|MM?D|MP|m64|pedantic.*|pipe)|--?(compile|debug|verbose"
    r"|generate-(line-info|(nonsystem-)?dependencies-with-compile)|forward-unknown-[a-z-]+|shared"
    r"|keep|save-temps|res-usage|resource-usage|d?lto|restrict|disable-warnings|W.+|src-in-ptx"
    r"|extra-device-vectorization|no-compress|objdir-as-tempdir|coverage"
    r"|f(no-)?(lto|sanitize|diagnostics|profile|dump|stack|debug|file-prefix|visibility|omit).*)"
)
_HOST_FLAG = re.compile(
    r"-([DUI]|isystem|idirafter|iquote|std=)[\w./+=@-]+|-m[\w.=-]+|-pthread|-f(no-)?(openmp|PI[CE]"
    r"|pi[ce]|exceptions|rtti|permissive|(un)?signed-char|char8_t"
    r"|concepts|coroutines|fast-math|strict-aliasing)"
)
_FOR_LATER_STEPS = ("-Xlinker", "-Xnvlink", "-Xarchive", "-Xfatbin")
_EXPANDS = re.compile(r"[$`\n\0]|\\(?![,\"])")
_SM = re.compile(r"(?:compute|sm|lto)_(\d{2,3})([af]?)")


class ChosenFlags(NamedTuple):
    words: tuple[str, ...]
    host_compiler: str | None  # from -ccbin
    archs: tuple[str, ...]  # that the build names, oldest first: "75", "90a"
    unknown: tuple[str, ...]  # flags that are left out, and may have mattered
    device_words: tuple[str, ...] = ()  # for the compile that gives a kernel's registers

    @property
    def arch(self) -> str | None:
        """The newest architecture that the build names."""
        return self.archs[-1] if self.archs else None


def choose_flags(words: Iterable[str], folder: str) -> ChosenFlags:
    """Keep the flags that a scan needs. Files of options are relative to `folder`."""
    kept, device, unknown = list[str](), list[str](), list[str]()
    archs: set[tuple[str, str]] = set()
    host_compiler = None
    for name, value in _read_options(words, folder, depth=0):
        if name == "-rdc":
            kept.append(f"{name}={refuse_shell_text(value)}")
        elif name in _PASSED_ON:
            kept += [name, refuse_shell_text(value, may_quote=name == "-D")]
        elif name == "-ccbin":
            host_compiler = refuse_shell_text(value)
        elif name in ("-arch", "-gencode"):
            archs.update(_SM.findall(value))
        elif name in ("-Xcompiler", "-Xpreprocessor"):
            _sort_host_flags(value, kept, unknown)
        elif name == "-Xptxas":
            flags = value.replace(",", " ").strip("\"'")
            device += (f"-Xptxas={flag.replace(' ', ',')}" for flag in _PTXAS_FLAG.findall(flags))
            others = _PTXAS_FLAG.sub("", flags).split()
            unknown += (f"{name}={flag}" for flag in others if not _PTXAS_MESSAGES.fullmatch(flag))
        elif name in _FOR_THE_DEVICE and value.isalnum():
            device.append(f"{name}={value}")
        elif name in ("-G", "--device-debug"):
            kept += ["-D", "__CUDACC_DEBUG__"]
            device.append("-G")
        elif _PASSED_SWITCH.fullmatch(name):
            kept.append("-rdc=true" if name.endswith(("-dc", "device-c")) else name)
        elif not value:
            _sort_host_flags(name, kept, unknown)
        elif _may_change_code(name, value):
            unknown.append(f"{name}={value}")
    ordered = sorted(archs, key=lambda arch: (int(arch[0]), arch[1]))
    return ChosenFlags(
        words=tuple(kept),
        host_compiler=host_compiler,
        archs=tuple(map("".join, ordered)),
        unknown=tuple(unknown),
        device_words=tuple(device),
    )


def _may_change_code(name: str, value: str) -> bool:
    """Tell whether a flag is for one of nvcc's compilers, and about more than its messages."""
    is_for_a_tool = name.startswith("-X") and name not in _FOR_LATER_STEPS
    return name in _FOR_THE_DEVICE or (is_for_a_tool and not re.search("diag|error|warn", value))


def rebase_flags(words: Iterable[str], folder: str) -> list[str]:
    """Return flags that mean the same in any folder as these do in `folder`."""
    rebased = []
    for name, value in _read_options(words, folder, depth=0):
        # A name after these two may instead be one among the headers, or on the PATH.
        is_here = name in ("-include", "-ccbin") and os.path.exists(os.path.join(folder, value))
        if is_here or name in ("-I", "-isystem"):
            value = ",".join(os.path.join(folder, each) for each in value.split(","))
        rebased += [name, value] if value else [name]
    return rebased


def refuse_shell_text(text: str, *, may_quote: bool = False) -> str:
    if _EXPANDS.search(text) or (not may_quote and '"' in text):
        problem = "has a character that nvcc would let a shell expand, so it is not passed on"
        raise InputError(f"`{shorten(text, 80)}` {problem}")
    return text


def split_words(line: str) -> list[str]:
    """Split a command line as a shell would, and expand nothing."""
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"`{shorten(line, 80)}` is no command line: {error}".rstrip()) from None


def split_paths_and_flags(words: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Tell a command's paths from nvcc's flags. pre-commit puts its files after the flags."""
    paths, flags = list[str](), list[str]()
    for word in words:
        is_flag = word.startswith(("-", "@")) or (flags and takes_value(flags[-1]))
        (flags if is_flag else paths).append(word)
    return tuple(paths), tuple(flags)


def takes_value(word: str) -> bool:
    """Tell whether the next word belongs to this flag."""
    is_known = word in _SHORT_NAMES or word in _SHORT_NAMES.values()
    return is_known or bool(_DROPPED_WITH_VALUE.fullmatch(word))


def _sort_host_flags(text: str, kept: list[str], unknown: list[str]) -> None:
    """Sort flags for GCC, which commas or spaces part. Those after `-Wp,` count as any others."""
    text = re.sub(r"-Wp\\?,|-Xpreprocessor[ ,]+", "", text)
    text = re.sub(r"(?<![^ ,\"'])(-[DUI]|-isystem|-idirafter|-iquote|-include)[ ,]+", r"\1", text)
    for flag in (word.strip("\"'") for word in text.replace(",", " ").split()):
        if re.fullmatch(r"-include[\w./+=@-]+", flag):
            kept += ["-include", flag.removeprefix("-include")]
        elif flag != "-m64" and _HOST_FLAG.fullmatch(flag):
            kept += ["-Xcompiler", flag]
        elif not _DROPPED_SWITCH.fullmatch(flag):
            unknown.append(flag)


def _read_options(words: Iterable[str], folder: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yield each option by its short name, with its value or "". Files of options are opened."""
    input_limits.OPTION_FILE_DEPTH.enforce(depth)
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if takes_value(word):
            value = next(rest, "")
            if not value:
                raise InputError(f"nvcc's flag {word} needs a value")
        elif equals and takes_value(name):
            pass
        elif joined := re.fullmatch(r"(-[DUI]|-isystem|@)(.+)", word, re.S):
            name, value = joined[1].replace("@", "-optf"), joined[2]
        else:
            name, value = word, ""
        if (name := _SHORT_NAMES.get(name, name)) != "-optf":
            yield name, value
            continue
        for path in value.split(","):
            text = read_text(os.path.join(folder, path), input_limits.TOML_BYTES)
            yield from _read_options(split_words(text), folder, depth + 1)
