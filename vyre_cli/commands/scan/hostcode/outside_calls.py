"""Calls that are not followed. Their results are inputs, named by their text: `nrows(src)`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.block_moves import BLOCK_MOVES, move_block
from vyre_cli.commands.scan.hostcode.dump import HostFunction, source_name
from vyre_cli.commands.scan.hostcode.effects import Access, Effects
from vyre_cli.commands.scan.hostcode.memory import Memory
from vyre_cli.commands.scan.hostcode.operands import CType, is_number, parse_type
from vyre_cli.commands.scan.hostcode.program import is_library
from vyre_cli.commands.scan.hostcode.signatures import is_constructor, list_writable, name_function
from vyre_cli.commands.scan.hostcode.state import Local, PathState
from vyre_cli.commands.scan.hostcode.values import (
    INPUT_OPS,
    HostValue,
    args_of,
    op_of,
)

_ALLOCATES = frozenset({"_Znwm", "_Znam", "malloc", "calloc"})
_ONLY_READS = re.compile(
    r"^(__)?v?f?printf|^__cxa_|^_Zd[la]|^(f?puts|free|fwrite|memcmp|ato[ilf]+|cudaFree\w*)$"
    r"|^str(n?len|n?(case)?cmp|r?chr|str)$|^va_end$"
)
_WRITES_FIRST = re.compile(r"^(cudaMem|mem)(cpy|move|set)|^v?sn?printf$|^strn?(cpy|cat)$")
# CUDA and the C and C++ libraries, which know nothing of the program's globals.
_SYSTEM = re.compile(
    r"^(__|_Z(NK?)?S[tsoida]|_Z[nd]|pthread_mutex|omp_)|(printf|scanf|alloc)$"
    r"|^(cu(da|blas|dnn|fft|rand|sparse|solver|tensor|pti)?|nv(ml|rtc|tx|jpeg))[A-Z]"
    r"|^(str(n?(cpy|cat|dup)|to[a-z]{1,3}|tok_r|error|c?spn|ftime)|mem(cpy|move|set|chr))$"
    r"|^(s?rand\w*|f(open|close|read|flush|seek|tell|gets|getc|putc)|put\w+|get(env|timeofday|char)"
    r"|atexit|signal|time|clock\w*|u?sleep|(f?abs|sin|cos|tan|exp|log|pow|sqrt|fmod)f?)$"
)
_TEXT_TYPES = re.compile(r"basic_string|to_string|stream|_ZNS[so]|^_ZN3c106detail|^_ZNK?8pybind11")
# PyTorch's functions whose result has the sizes of their first argument.
_SAME_SHAPE = re.compile(r"contiguous|clone|detach|to|cuda|(empty|zeros|ones|full)_like")
# The methods that are not const only so that their result can be written through.
_ACCESSORS = re.compile(r"operator(\[\]|\*|->|\(\)| .*)|r?(begin|end)|at|data|front|back|get|value")
_ADVANCES = re.compile(
    r"(?<![a-z])(s?rand(om)?|next|read|pop|recv|poll|clock|time|now|f?getc(har)?|[fs]?scanf)(?![a-z])"
)
_ENDS = re.compile(r"(?<![a-z])(fatal|abort|die|panic|exit|throw|raise|terminate|fail)(?![a-z])")
_READS_TEXT = re.compile(r"ato[ilf]+|str(n?(case)?cmp|to[ulfd]+)|sscanf")
_ASKS = re.compile(r"^(get|is|has)|info|device|gpu|warp|max|num|count|size|current|instance", re.I)


class HostCall(NamedTuple):
    """A call as the caller makes it."""

    arguments: list[HostValue]
    types: Sequence[CType]  # of the arguments
    slot: HostValue | None  # the address at which a struct is to be returned
    has_result: bool
    result_type: str = ""  # its name
    virtual: str = ""  # the function's name, if it is virtual


class OutsideCalls:
    """With `doubts`, no two calls are taken to give the same result."""

    def __init__(self, algebra: Algebra, memory: Memory, effects: Effects, *, doubts: bool) -> None:
        self._algebra, self._memory, self._effects, self._doubts = algebra, memory, effects, doubts
        self.text_reads = 0  # how often text was compared, or turned into a number

    def is_opaque(
        self, state: PathState, function: HostFunction, arguments: Sequence[HostValue]
    ) -> bool:
        """Tell whether a library's function is better named than followed.

        `x.size(0)` says more than the fields of the tensor that it reads.
        """
        if not is_library(function):
            return False
        if _TEXT_TYPES.search(function.symbol):
            return True
        if "Tensor" in function.symbol and "/c++/" not in function.path:
            return True
        if not arguments or not has_this(function):
            return False
        subject = arguments[-1] if _is_copy(function.symbol, arguments) else arguments[0]
        is_new = subject is arguments[0] and is_constructor(function.symbol)
        cases = self._algebra.list_sides(self._memory.load(state, subject))
        return not is_new and all(op_of(case) in INPUT_OPS for case in cases)

    def call(
        self, state: PathState, symbol: str, function: HostFunction | None, call: HostCall
    ) -> HostValue:
        algebra, memory, arguments = self._algebra, self._memory, call.arguments
        symbol = symbol.removeprefix("__builtin_")
        if symbol in _ALLOCATES:
            return memory.allocate()
        if _is_copy(symbol, arguments):
            memory.store(state, arguments[0], memory.load(state, arguments[1]))
            return arguments[0]
        name = name_function(symbol)
        self.text_reads += bool(_READS_TEXT.fullmatch(name))
        if symbol in BLOCK_MOVES and len(arguments) == 3:
            if not move_block(algebra, memory, state, name, arguments, call.types):
                reason = f"what {name} writes"
                self._effects.forget(state, [Access(arguments[0])], reason)
            return arguments[0]
        shown = [self.show(state, argument) for argument in arguments]
        if shown and "at" in symbol and "Tensor" in symbol and _SAME_SHAPE.fullmatch(name):
            return shown[0]
        accesses = list_accesses(symbol, call)
        is_method = has_this(function) if function else symbol.startswith("_ZNK")
        if function and is_method and _ACCESSORS.fullmatch(name):
            accesses = accesses[1:]
        reason = f"what {name} may write"
        written = self._effects.read_outputs(state, accesses, reason)
        if not (function or _is_system(symbol)):
            self._effects.forget_shared(state, written, reason)
            if not call.has_result and _ENDS.search(_split_words(name)):
                self._doubt_return(state, name)
        if is_constructor(symbol) and arguments:
            memory.store(state, arguments[0], algebra.make("call", name, False, *shown[1:]))
            return 0
        if function and is_method and name in ("operator++", "operator--", "operator>>"):
            return arguments[0] if call.slot is None else shown[0]
        result = algebra.make("call", name, is_method and bool(shown), *shown)
        types = *call.types, parse_type(call.result_type)
        if not (function or _is_system(symbol)) and all(map(is_number, types)):
            is_overloaded = algebra.callees.get(result, symbol) != symbol
            algebra.callees[result] = "" if is_overloaded else symbol
        if self._doubts or _may_differ(name, has_arguments=bool(arguments)):
            return algebra.make_version(result)
        return result

    def _doubt_return(self, state: PathState, name: str) -> None:
        """Allow for a function such as `fatal` that never returns, and is not declared so."""
        algebra = self._algebra
        returns = algebra.unknown(f"whether {name} returns")
        last_test = algebra.conditions.parts(state.guard)[0]
        algebra.causes[returns] = (algebra.tests[last_test].value,) if last_test >= 0 else ()
        state.asserted |= {algebra.is_true(returns)}

    def name_parsed(
        self, state: PathState, symbol: str, call: HostCall, value: HostValue
    ) -> HostValue:
        """Return the result of a function that parses text, such as a command line, as an input."""
        algebra = self._algebra
        is_unknown = any(leaf.op == "unknown" for leaf in algebra.list_leaves(value))
        if (
            not is_unknown
            or call.slot is not None
            or "address" in map(op_of, algebra.list_sides(value))
        ):
            return value
        shown = (self.show(state, argument) for argument in call.arguments)
        return algebra.make("call", name_function(symbol), False, *shown)

    def show(self, state: PathState, argument: HostValue) -> HostValue:
        """Return what an argument is called in the call's name: for an address, what is there."""
        if not (address := args_of(argument, "address")):
            is_changed = argument in state.objects and op_of(argument) in INPUT_OPS
            changed = self._memory.load(state, argument) if is_changed else argument
            return changed if op_of(changed) == "version" else argument
        value = self._memory.load(state, argument)
        if op_of(value) in ("record", "unset", "data") and isinstance(address[0], Local):
            name = source_name(address[0].name) or "..."
            return self._algebra.make("input", name, False, value)
        return value


def returns_cuda_status(symbol: str, call: HostCall) -> bool:
    """Tell the runtime's calls from a project's own, such as `dim3 cudaGridFor(int n)`."""
    is_status = not call.has_result or "error" in call.result_type.lower()
    return is_status and bool(re.match(r"cuda[A-Z]", symbol))


def list_accesses(symbol: str, call: HostCall) -> list[Access]:
    """Return what a function may do with each argument.

    Where its symbol doesn't tell, one whose result is used is taken to only ask about an input.
    """
    if _ONLY_READS.search(symbol):
        return []
    if _WRITES_FIRST.search(symbol):
        return [Access(value) for value in call.arguments[:1]]
    accesses = []
    writable = list_writable(symbol, len(call.arguments))
    for value, ctype, may_write in zip(call.arguments, call.types, writable, strict=True):
        if ctype.kind in ("integer", "real"):
            accesses.append(Access(0))
        elif may_write is not None:
            accesses.append(Access(value, may_write))
        else:
            is_output = not (call.has_result or _is_system(symbol)) or bool(ctype.pointee_bytes)
            is_output |= op_of(value) == "address"
            accesses.append(Access(value, not ctype.points_to_const, is_output))
    return accesses


@lru_cache(maxsize=4096)
def _is_system(symbol: str) -> bool:
    return bool(_SYSTEM.search(symbol) or _ONLY_READS.search(symbol))


@lru_cache(maxsize=4096)
def _may_differ(name: str, *, has_arguments: bool) -> bool:
    """Tell from its name whether a function gives a new result each time, as `rand` does."""
    return advances(name) or not (has_arguments or asks(name))


def advances(name: str) -> bool:
    return bool(_ADVANCES.search(_split_words(name)))


def asks(name: str) -> bool:
    return bool(_ASKS.search(name))


def _split_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def has_this(function: HostFunction) -> bool:
    return source_name(next(iter(function.parameters), "")) == "this"


def _is_copy(symbol: str, arguments: Sequence[HostValue]) -> bool:
    """Tell whether a function is a copy or move constructor, or such an assignment."""
    return len(arguments) == 2 and bool(re.search(r"(C[12]|aS)E(RK|O)S\w{0,2}_$", symbol))
