"""Reading declarations from NVIDIA's public headers, which are installed in .tools.

`python -m tests.commands.run.headers` rewrites standin/functions.toml from them.
"""

import re
import subprocess
import textwrap
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from tests.tools import CUDA, ROOT, TOOLS, present

FUNCTIONS = ROOT / "vyre_cli/commands/run/standin" / "functions.toml"
LIBRARY_HEADERS = [
    "cublas_v2.h",
    "cublasLt.h",
    "cudnn.h",
    "cufft.h",
    "cufftXt.h",
    "curand.h",
    "cusolverDn.h",
    "cusolverSp.h",
    "cusparse.h",
    "nccl.h",
]
_REGISTRATION_HEADERS = ("host_runtime.h", "device_functions.h")
_SIZES = {
    **dict.fromkeys(["char", "unsigned char", "uint8_t"], 1),
    **dict.fromkeys(["short", "unsigned short"], 2),
    **dict.fromkeys(["int", "unsigned", "unsigned int", "uint32_t", "int32_t", "float"], 4),
    **dict.fromkeys(["size_t", "int64_t", "uint64_t", "long", "unsigned long", "double"], 8),
    **dict.fromkeys(["long long", "long long int", "unsigned long long", "cuComplex"], 8),
    "cuDoubleComplex": 16,
}
_IN_FLOAT_REGISTERS = ("float", "double", "cuComplex", "cuDoubleComplex")
# Host outputs of the libraries, by the parameter's name. All other pointers are to device memory.
_WORKSPACE = re.compile(r"(?i)l_?work.*|.*(size|bytes).*")
_RESULT = re.compile(r"result|.*DevHostPtr")
_SIZES_WORKSPACE = re.compile(
    r"cus(olver|parse)\w+([bB]uffer(Size|Info)\w*|workEstimation)|cusolverSp.csr(lsv|eig)\w+"
)
_ELEMENT_BYTES = {"S": 4, "D": 8, "C": 8, "Z": 16}
_NONZERO_BYTES = "8"  # a float and its index
_ABOUT_OPERANDS = """\
# The bytes of the matrices that a function needs a workspace for. A word is a kind of parameter and
# its position: an int, a long, the bytes of a cudaDataType, or the nonzeros of a sparse matrix.
"""


class Parameter(NamedTuple):
    type: str  # without its last `*`, if it is a pointer
    name: str
    is_pointer: bool
    is_const: bool


def include_flags(toolkit):
    """Where the headers of CUDA 12 or 13 are. Those of the libraries come with PyTorch."""
    nvidia = TOOLS / "headers12" / "nvidia"
    folders = [nvidia / "cuda_runtime", nvidia / "nvml_dev", TOOLS / "cuda12/nvidia/cuda_nvcc"]
    if toolkit == 13:
        (wheels,) = present(TOOLS / "torch").glob("lib/python*/site-packages/nvidia")
        folders = [CUDA, TOOLS / "headers13/nvidia/cu13"]
        folders += [wheels / name for name in ("cu13", "cudnn", "nccl")]
    return [f"-isystem{present(folder / 'include')}" for folder in folders]


@cache
def preprocess(toolkit, *headers):
    source = "".join(f"#include <{header}>\n" for header in headers)
    command = ["cc", "-E", "-P", "-D__attribute__(x)=", *include_flags(toolkit), "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def parse_parameters(text):
    found = []
    for part in re.sub(r"\(\s*\*\s*(\w*)\s*\)\s*\([^()]*\)", r"*\1", text).split(","):
        part = re.sub(r"(\w+)\s*\[\w*\]", r"* \1", part)
        if (words := re.findall(r"\w+|\*", part)) in ([], ["void"]):
            continue
        name = words.pop() if len(words) > 1 and words[-1] != "*" else ""
        kept = [word for word in words if word not in ("const", "enum", "struct", "restrict")]
        is_pointer = kept[-1] == "*"
        is_const = "const" in words and kept.count("*") < 2
        found.append(
            Parameter(" ".join(kept[: len(kept) - is_pointer]), name, is_pointer, is_const)
        )
    return found


def parse_functions(text, prefix, end=";"):
    pattern = rf"[\w*]\s*\b({prefix})\s*\(((?:[^(){{}};]|\([^()]*\))*)\)\s*{end}"
    return {name: parse_parameters(inside) for name, inside in re.findall(pattern, text)}


@cache
def declarations(toolkit):
    """The parameters of every function, by its symbol."""
    headers = ["cuda_runtime_api.h", "cuda.h", "cudaTypedefs.h", "nvml.h"]
    text = preprocess(toolkit, *headers, *(LIBRARY_HEADERS if toolkit == 13 else ()))
    text = re.sub(r"\breturn\b[^;]*;", ";", text)  # a call in an inline function declares nothing
    return parse_functions(text, r"(?:cu(?:da|blas|dnn|fft|rand|solver|sparse)?|nvml|nccl)[A-Z]\w*")


@cache
def type_sizes(toolkit):
    """The size of each scalar, enum and handle type. A handle's is given as "handle"."""
    headers = ["cuda_runtime_api.h", "cuda.h", "nvml.h", *(LIBRARY_HEADERS * (toolkit == 13))]
    text, sizes = preprocess(toolkit, *headers), dict(_SIZES)
    for first, second in re.findall(r"\benum\s*(\w*)\s*\{[^}]*\}\s*(\w*)", text):
        sizes |= {first: 4, second: 4}
    sizes |= dict.fromkeys(re.findall(r"typedef[\w\s]+\(\s*\*\s*(\w+)\s*\)", text), 8)
    for old, star, new in re.findall(r"typedef\s+([\w\s]+?)\s*(\*?)\s*\b(\w+)\s*;", text):
        old = re.sub(r"\b(enum|const) ", "", " ".join(old.split()))
        if star or old in sizes:
            sizes.setdefault(new, "handle" if star else sizes[old])
    sizes.pop("", None)
    return sizes


def integer_parameters(parameters):
    """Those that are passed as integers are, in order."""
    return [each for each in parameters if each.is_pointer or each.type not in _IN_FLOAT_REGISTERS]


def driver_versions():
    """The CUDA releases in which each driver function got a new signature."""
    versions = defaultdict(set)
    for header in "cudaTypedefs.h", "cudaProfilerTypedefs.h":
        text = (CUDA / "include" / header).read_text()  # the old ones are behind an #if
        for name, version in re.findall(r"\*\s*PFN_(cu\w+?)_v(\d+)\)", text):
            versions[name].add(int(version))
    return {name: sorted(versions[name]) for name in sorted(versions)}


def host_outputs(name, parameters):
    """What a library function stores on the host, as calls.toml writes it."""
    sizes = type_sizes(13)
    for index, each in enumerate(integer_parameters(parameters)):
        size = sizes.get(each.type)
        if not (each.is_pointer and size) or each.is_const or name.endswith("Host"):
            continue
        if _RESULT.fullmatch(each.name):
            yield f"{index}:{size}=fill"
        elif ("Create" in name and size == "handle") or each.type == "cufftHandle":
            yield f"{index}:{8 if size == 'handle' else size}=handle"
        elif _WORKSPACE.fullmatch(each.name) and not re.search("Get.*(Attribute|Descriptor)", name):
            if each.type == "size_t" or (each.type == "int" and "_bufferSize" in name):
                yield f"{index}:{size}=256"
        elif name.startswith("cublas") and each.name == "info":
            yield f"{index}:{size}=0"


def describe_operand(name, parameters):
    """The bytes of the matrices that a function sizes a workspace for, as a formula."""
    if not _SIZES_WORKSPACE.fullmatch(name) or name.endswith("Host"):
        return ""
    sizes, numbers, matrices, types = type_sizes(13), {}, [], []
    for index, each in enumerate(integer_parameters(parameters)):
        if "SpMatDescr" in each.type:
            matrices.append(f"nonzeros{index}")
        elif each.type.startswith("cudaDataType"):
            types.append(f"type{index}")
        elif not each.is_pointer:
            numbers[each.name] = f"{'long' if sizes.get(each.type) == 8 else 'int'}{index}"

    def find(pattern):
        return [word for key, word in numbers.items() if re.fullmatch(pattern, key)]

    batch = find("batch(Size|Count)")
    if counts := matrices or find("nnz[bAB]?"):
        block = 2 * find("block(Dim|Size)") + find("(row|col)BlockDimA?")
        return "+".join("*".join([_NONZERO_BYTES, each, *block, *batch]) for each in counts)
    sides = find("m|n")
    if name.startswith("cusolver") and len(sides) == 1:
        sides += find("k") or sides
    if not sides or "csr2gebsr" in name:  # whose sides are those of a sparse matrix
        return ""
    letter = re.sub("^cusolver(Dn|Sp)|^cusparse", "", name)[0]
    return "*".join([types[0] if types else str(_ELEMENT_BYTES.get(letter, 8)), *sides, *batch])


def _format_names(names):
    lines = textwrap.wrap(" ".join(sorted(names)), 100)
    return '"""\n{}\n"""'.format("\n".join(lines))


def functions_file():
    known = declarations(12) | declarations(13)
    lines = [
        "# The names of CUDA's public functions, and where the libraries' functions store results.",
        "# `python -m tests.commands.run.headers` writes this. calls.toml explains the outputs.",
    ]
    for key, prefix in ("runtime", r"cuda[A-Z]"), ("nvml", "nvml"):
        lines.append(f"{key} = {_format_names(n for n in known if re.match(prefix, n))}")
    crt = "".join((CUDA / "include/crt" / name).read_text() for name in _REGISTRATION_HEADERS)
    registration = set(re.findall(r"CUDARTAPI\s+(__cuda\w+)\s*\(", crt))
    lines.append(f"registration = {_format_names(registration)}")
    by_versions, by_outputs, by_operands = (defaultdict(list) for _ in range(3))
    for name, versions in driver_versions().items():
        by_versions[" ".join(map(str, versions))].append(name)
    for name, parameters in known.items():
        if not re.match(r"cu(da)?[A-Z]|nvml|nccl", name):
            by_outputs[" ".join(host_outputs(name, parameters))].append(name)
            by_operands[describe_operand(name, parameters)].append(name)
    del by_outputs[""], by_operands[""]
    for title, groups in (
        (
            "# By the releases that changed their signatures: the Nth is the symbol _vN.\n[driver]",
            by_versions,
        ),
        ("[outputs]", by_outputs),
        (_ABOUT_OPERANDS + "[operands]", by_operands),
    ):
        lines += ["", title]
        for key, names in sorted(groups.items()):
            line = f'"{key}" = "{" ".join(sorted(names))}"'
            lines.append(line if len(line) <= 100 else f'"{key}" = {_format_names(names)}')
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    FUNCTIONS.write_text(functions_file())
