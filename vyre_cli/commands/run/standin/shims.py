"""The C source of one stand-in library: each of its functions, as calls.toml describes it."""

import re
from collections.abc import Collection
from functools import cache, reduce
from operator import getitem
from typing import Any

from vyre_cli.commands.run.standin.libraries import DRIVER, NCCL, NVML, RUNTIME, StandIn, read_table

# A body gets its arguments as words. These many cover the registers, and structs on the stack.
_WORDS_PASSED_ON, _MOST_WORDS = 13, 16
_TRAITS = (  # in the order of their bits in c/calls.h
    *("needs_no_start", "needs_context", "makes_no_context"),
    *("unsafe_in_capture", "concerns_launching"),
)
_TAKES_BLAS_HANDLE = re.compile(r"(_v2|Ex|Batched)(_64)?$")
_OPERAND_WORD = re.compile(r"([a-z]+)(\d+)")
_OPERAND_READERS = {
    "int": "(double)(int)",
    "long": "(double)(long)",
    "type": "vyre_count_type_bytes",
    "nonzeros": "vyre_count_nonzeros",
}
_PRELUDE = r"""
typedef unsigned long word;
int vyre_keep_error(int), vyre_unmodelled(const char *), vyre_run_unseen(const char *);
void vyre_store(word, word, long), vyre_store_result(word, word);
struct call { const char *name; int runtime; unsigned traits; };
int vyre_enter(const struct call *), vyre_run_blas(word);
void vyre_note_workspace(int, double);
double vyre_count_type_bytes(int), vyre_count_nonzeros(word);
long vyre_make_handle(void);
static int succeed(void) { return 0; }
static int compute_blas(word handle) { return vyre_run_blas(handle); }
#ifdef __x86_64__
#define JUMP(body) "jmp " #body "@PLT"
#else
#define JUMP(body) "b " #body
#endif
/* A jump leaves every argument where it is, whatever the signature. */
#define FORWARD(name, body) \
    __asm__(".text\n.balign 4\n.globl " #name "\n.type " #name ", %function\n" \
            #name ": " JUMP(body));
#define ALIAS(name, body) int name(void) __attribute__((alias(#body)));
"""


def generate_source(standin: StandIn, bodies: Collection[str]) -> str:
    """Return a library's source. `bodies` are the symbols that the core exports."""
    lines = [
        _PRELUDE,
        f'static int compute(void) {{ return vyre_run_unseen("{standin.family.name}"); }}',
    ]
    lines += (_define(symbol, standin, bodies) for symbol in standin.functions)
    return "\n".join(lines) + "\n"


def find_body(name: str, major: int, bodies: Collection[str]) -> str | None:
    """Return the core's function that does the work of one of CUDA's."""
    same = _look_up("same", name) or _look_up("same", f"{major}:{name}")
    candidates = f"vyre{major}_{name}", f"vyre_{name}", f"vyre_{same}"
    return next((body for body in candidates if body in bodies), None)


def find_outputs(name: str) -> list[tuple[int, int, str]]:
    """Return what a function stores: the position of each output, its size and its value."""
    listed = _look_up("outputs", name) or _index_functions("outputs").get(name, "")
    outputs = re.findall(r"(\d+):(\d+)=(\S+)", listed)
    return [(int(position), int(size), value) for position, size, value in outputs]


def _define(symbol: str, standin: StandIn, bodies: Collection[str]) -> str:
    name, family = re.sub(r"_pt(sz|ds)$", "", symbol), standin.family
    is_checked = family in (DRIVER, RUNTIME) and not _look_up("traits.unchecked", name)
    if body := find_body(name, standin.major, bodies):
        if not is_checked:
            return f"FORWARD({symbol}, {body})"
        count = _MOST_WORDS if name.startswith("cuTensorMap") else _WORDS_PASSED_ON
        parameters, arguments = _list_parameters(count)
        work = f"int {body}({parameters}); code = {body}({arguments});"
        return _define_checked(symbol, name, standin, parameters, work)
    if value := _look_up("returns", name):
        return f"word {symbol}(void) {{ return (word){_spell_value(value, standin)}; }}"
    if operand := _index_functions("operands").get(name):
        return _define_with_workspace(name, operand, standin)
    if outputs := find_outputs(name):
        parameters, _ = _list_parameters(max(outputs)[0] + 1)
        work = _store_outputs(symbol, outputs, standin)
        if is_checked:
            return _define_checked(symbol, name, standin, parameters, work)
        return f"int {symbol}({parameters}) {{ {work} return 0; }}"
    if _look_up("succeed", name):
        if is_checked:
            return _define_checked(symbol, name, standin, "void", "")
        return f"ALIAS({symbol}, succeed)"
    if _look_up("optional", name):
        return f"int {symbol}(void) {{ return {family.unsupported}; }}"
    if family not in (DRIVER, NVML, RUNTIME, NCCL) and not _look_up("answer_on_host", name):
        return (
            f"ALIAS({symbol}, {'compute_blas' if _takes_blas_handle(name, standin) else 'compute'})"
        )
    status = f"vyre_keep_error({family.unsupported})" if family == RUNTIME else family.unsupported
    return f'int {symbol}(void) {{ vyre_unmodelled("{name}"); return {status}; }}'


def _define_checked(symbol: str, name: str, standin: StandIn, parameters: str, work: str) -> str:
    """Define a function of the driver or the runtime, which does its work if c/calls.c lets it."""
    traits = [bool(_look_up(f"traits.{trait}", name)) for trait in _TRAITS] + [name != symbol]
    bits = sum(has << bit for bit, has in enumerate(traits))
    shown = re.sub(r"^__|_v\d$", "", name)
    is_runtime = standin.family == RUNTIME
    call = f'"{shown}", {standin.version if is_runtime else 0}, {bits}'
    result = "vyre_keep_error(code)" if is_runtime else "code"
    return (
        f"int {symbol}({parameters}) {{ static const struct call call = {{{call}}}; "
        f"int code = vyre_enter(&call); if (!code) {{ {work} }} return {result}; }}"
    )


def _define_with_workspace(name: str, operand: str, standin: StandIn) -> str:
    """Define a function that tells the size of its matrices, for which a real one takes memory."""
    outputs = find_outputs(name)
    positions = [int(position) for _, position in _OPERAND_WORD.findall(operand)]
    parameters, _ = _list_parameters(max(positions + [each[0] for each in outputs]) + 1)
    size = _OPERAND_WORD.sub(lambda word: f"{_OPERAND_READERS[word[1]]}(a{word[2]})", operand)
    work = _store_outputs(name, outputs, standin) if outputs else "compute();"
    note = f"vyre_note_workspace({standin.family.name == 'cuSPARSE':d}, {size});"
    return f"int {name}({parameters}) {{ {work} {note} return 0; }}"


def _store_outputs(symbol: str, outputs: list[tuple[int, int, str]], standin: StandIn) -> str:
    computes = re.search(r"Batched$|_compute$", symbol) or any(v == "fill" for *_, v in outputs)
    statements = []
    if computes and _takes_blas_handle(symbol, standin):
        statements.append("int status = compute_blas(a0); if (status) { return status; }")
    elif computes:
        statements.append("compute();")
    for position, size, value in outputs:
        if value == "fill":
            statements.append(f"vyre_store_result(a{position}, {size});")
        else:
            statements.append(f"vyre_store(a{position}, {size}, {_spell_value(value, standin)});")
    return " ".join(statements)


def _takes_blas_handle(name: str, standin: StandIn) -> bool:
    """The functions of cuBLAS's own API take a handle, which has a stream."""
    return standin.family.name == "cuBLAS" and bool(_TAKES_BLAS_HANDLE.search(name))


def _list_parameters(count: int) -> tuple[str, str]:
    names = [f"a{position}" for position in range(count)]
    return ", ".join(f"word {name}" for name in names), ", ".join(names)


def _spell_value(value: str, standin: StandIn) -> str:
    major, rest = divmod(standin.version, standin.family.weights[0])
    minor, patch = divmod(rest, standin.family.weights[1])
    return {
        "part": f"(int)a0 == 0 ? {major} : (int)a0 == 1 ? {minor} : {patch}",
        "handle": "vyre_make_handle()",
        "version": str(standin.version),
        "text": '"the call is not modelled by vyre run"',
    }.get(value, value)


def _look_up(section: str, name: str) -> str | None:
    """Return the value of the first pattern in a section of calls.toml that matches a name."""
    pattern, values = _compile_section(section)
    found = pattern.fullmatch(name)
    return values[found.lastgroup] if found and found.lastgroup else None


@cache
def _compile_section(section: str) -> tuple[re.Pattern[str], dict[str, str]]:
    entries: Any = reduce(getitem, section.split("."), read_table("calls.toml"))
    if isinstance(entries, list):
        entries = dict.fromkeys(entries, section)
    pattern = "|".join(f"(?P<n{number}>{each})" for number, each in enumerate(entries))
    return re.compile(pattern), {f"n{n}": value for n, value in enumerate(entries.values())}


@cache
def _index_functions(section: str) -> dict[str, str]:
    """Return the key under which a section of functions.toml lists each function."""
    groups: dict[str, str] = read_table("functions.toml")[section]
    return {name: key for key, names in groups.items() for name in names.split()}
