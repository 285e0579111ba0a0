"""The operands and types of GIMPLE, as GCC's dump prints them."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from vyre_cli.commands.scan.hostcode.fields import name_field


class UnknownSyntaxError(Exception):
    """Text in a dump that this parser doesn't know."""


class Operand(NamedTuple):
    """A constant, a name, or a reference to memory.

    | kind | value | base |
    |---|---|---|
    | number, real | the number | |
    | string | its text, if that is one short word | |
    | ssa, variable | the name | |
    | address | | the object |
    | deref | an offset in bytes | the pointer |
    | field, index | the field's name, or the index's operand | the object |
    | base | | the object of a derived class |
    | zero, other | | for other, what it is a part of |
    """

    kind: str
    value: Any = None
    base: "Operand | None" = None
    is_nested: bool = False  # for a field: is it in a base class or an anonymous member


class CType(NamedTuple):
    kind: str  # "integer", "real", "pointer", "record" or, for most typedefs and enums, "other"
    name: str = ""
    bits: int = 0  # 0 where it is not known
    unsigned: bool = False
    pointee_bytes: int = 0
    points_to_const: bool = False


OTHER = Operand("other")
UID = re.compile(r"D\.\d+")

_NUMBER = re.compile(r"(-?\d{1,40})B?(?:\(OVF\))?(?![\w.])")
_REAL = re.compile(r"-?\d+\.\d+(?:e[-+]\d{1,3})?(?![\w.])")
_VARIABLE = re.compile(r"[\w.#$]*?D\.\d+(?!\w)|<retval>")
_SSA = re.compile(r"[\w.#$]*_\d+(?:\(D\))?(?:\(ab\))?")
_UNMODELLED = re.compile(
    r"\*?\.LC\d+(?:D\.\d+)?|[-+]?(?:Inf|S?Nan)|\{[^{}]+\}|__complex__ \([^()]*\)"
)
_STRING = re.compile(r'"([\w-]*)"')
_WRAPPER = re.compile(r"[A-Z_]+_(?:EXPR|REF) ?<")
_FIELD = re.compile(r"(\.|->)([\w.#$]*?)D\.(\d+)(?!\w)(?:\{off: [^{}]*\})?")
_INDEX_END = re.compile(r"\](?:\{lb: [^{}]*\})?")
_MEM_END = re.compile(r"(?: \+ (-?\d{1,20})B)?(?: clique \d+ base \d+)?\]")
_CLOSERS = {"(": ")", "<": ">"}
_QUALIFIERS = re.compile(r"\b(?:const|volatile|restrict|static|register|extern)\b|\{ref-all\}")
_FIXED_WIDTH = re.compile(r"_*(u?)int(?:_least)?(\d{1,3})_t|<unnamed-(u?)n?signed:(\d\d?)>")
_SIGNED_BITS = {
    "char": 8,
    "signed char": 8,
    "short int": 16,
    "int": 32,
    "__int128": 128,
    **dict.fromkeys(("long int", "long long int", "signed long", "ssize_t", "ptrdiff_t"), 64),
}
_UNSIGNED_BITS = {
    "bool": 1,
    "_Bool": 1,
    "unsigned char": 8,
    "short unsigned int": 16,
    "unsigned short": 16,
    "unsigned int": 32,
    "uint": 32,
    "__int128 unsigned": 128,
    "long unsigned int": 64,
    "long long unsigned int": 64,
    **dict.fromkeys(("unsigned long", "size_t", "size_type", "sizetype", "uintptr_t"), 64),
}
_REAL_BITS = {"float": 32, "double": 64, "long double": 128}


@lru_cache(maxsize=4096)
def parse_type(text: str) -> CType:
    name = " ".join(_QUALIFIERS.sub("", UID.sub("", text)).split())
    if name.endswith(("*", "&")) or "(*" in name:
        pointee = "" if "(*" in name else name[:-1]
        pointee_bits = 64 if pointee.endswith(("* ", "*")) else parse_type(pointee).bits
        return CType(
            "pointer",
            name,
            bits=64,
            pointee_bytes=(pointee_bits + 7) // 8,
            points_to_const=text.startswith("const ") and name.count("*") + name.count("&") == 1,
        )
    if name.startswith(("struct ", "union ")):
        return CType("record", name)
    if fixed := _FIXED_WIDTH.fullmatch(name):
        unsigned = bool(fixed[1] or fixed[3])
        return CType("integer", name, bits=int(fixed[2] or fixed[4]), unsigned=unsigned)
    if vector := re.fullmatch(r"vector\((\d{1,4})\) (.*)", name):
        return CType("other", name, int(vector[1]) * parse_type(vector[2]).bits)
    if bits := _SIGNED_BITS.get(name) or _UNSIGNED_BITS.get(name):
        return CType("integer", name, bits=bits, unsigned=name in _UNSIGNED_BITS)
    return CType("real" if name in _REAL_BITS else "other", name, _REAL_BITS.get(name, 0))


def is_number(ctype: CType) -> bool:
    """Tell whether a type is an integer, or a typedef or an enum that may be one."""
    return ctype.kind in ("integer", "other")


def is_text(ctype: CType) -> bool:
    return ctype.kind == "pointer" and ctype.name.startswith("char *")


def skip_brackets(text: str, start: int) -> int:
    """Return the position after the bracket that closes the one at `start`."""
    opener, depth = text[start], 0
    for position in range(start, len(text)):
        if text[position] == opener:
            depth += 1
        elif text[position] == _CLOSERS[opener] and text[position - 1 : position + 1] != "->":
            depth -= 1
            if not depth:
                return position + 1
    raise UnknownSyntaxError


def parse_whole_operand(text: str) -> Operand:
    operand, end = parse_operand(text, 0)
    if end != len(text):
        raise UnknownSyntaxError
    return operand


def parse_operands(text: str) -> tuple[Operand, ...]:
    """Parse operands that are separated by commas."""
    operands, position = [], 0
    while position < len(text):
        operand, position = parse_operand(text, position)
        operands.append(operand)
        if position < len(text) and not text.startswith(", ", position):
            raise UnknownSyntaxError
        position += 2
    return tuple(operands)


def find_names(text: str) -> tuple[Operand, ...]:
    """Return the variables and SSA names in text that can't be parsed."""
    words = re.findall(r"(?<![\w.#$>])[\w#$][\w#$]*(?:\.\d+\w*)?(?:\(D\))?", text)
    kinds = ("variable", _VARIABLE), ("ssa", _SSA)
    return tuple(Operand(kind, w) for w in words for kind, form in kinds if form.fullmatch(w))


def parse_operand(text: str, start: int) -> tuple[Operand, int]:
    """Parse the operand at `start`, and return it with the position after it."""
    if text.startswith(("&", "*"), start) and not _UNMODELLED.match(text, start):
        base, end = parse_operand(text, start + 1)
        return Operand("address", None, base) if text[start] == "&" else _deref(base), end
    operand, position = _parse_primary(text, start)
    is_nested = False
    while True:
        if field := _FIELD.match(text, position):
            arrow, name, uid = field.groups()
            operand, position = _deref(operand) if arrow == "->" else operand, field.end()
            # A base class is a field without a name: its fields count as the object's own.
            if name:
                operand = Operand("field", name_field(name, uid), operand, is_nested)
            elif not _FIELD.match(text, position):
                operand = Operand("base", None, operand)
            is_nested = not name
        elif text.startswith("[", position):
            index, position = parse_operand(text, position + 1)
            operand, position = (
                Operand("index", index, operand),
                _expect(_INDEX_END, text, position),
            )
        else:
            return operand, position


def _deref(pointer: Operand, offset: int = 0) -> Operand:
    return Operand("deref", offset, pointer)


def _expect(pattern: re.Pattern[str], text: str, position: int) -> int:
    if found := pattern.match(text, position):
        return found.end()
    raise UnknownSyntaxError


def _parse_primary(text: str, start: int) -> tuple[Operand, int]:
    if found := _NUMBER.match(text, start):
        return Operand("number", int(found[1])), found.end()
    if found := _REAL.match(text, start):
        return Operand("real", Fraction(found[0][:400])), found.end()
    if found := _VARIABLE.match(text, start):
        return Operand("variable", found[0]), found.end()
    if found := _SSA.match(text, start):
        return Operand("ssa", found[0].removesuffix("(ab)")), found.end()
    if text.startswith("(*", start):
        operand, end = parse_operand(text, start + 1)
        return operand, end + 1
    if text.startswith(("MEM[", "MEM <"), start):
        return _parse_memory(text, start + len("MEM"))
    if found := _STRING.match(text, start):
        return Operand("string", found[1]), found.end()
    if text.startswith("{}", start):
        return Operand("zero"), start + 2
    if found := _UNMODELLED.match(text, start):
        return OTHER, found.end()
    if found := _WRAPPER.match(text, start):
        end = skip_brackets(text, found.end() - 1)
        if text.startswith("VIEW_CONVERT_EXPR", start) and text.startswith("(", end):
            operand, end = parse_operand(text, end + 1)
            return operand, end + 1
        return Operand("other", None, parse_operand(text, found.end())[0]), end
    raise UnknownSyntaxError


def _parse_memory(text: str, position: int) -> tuple[Operand, int]:
    """Parse what follows `MEM` in `MEM <type> [(type *)pointer + 8B]`."""
    if text.startswith(" <", position):
        position = skip_brackets(text, position + 1) + 1
    position += 1
    if text.startswith("(", position):
        position = skip_brackets(text, position)
    pointer, position = parse_operand(text, position)
    if not (end := _MEM_END.match(text, position)):
        raise UnknownSyntaxError
    return _deref(pointer, int(end[1] or 0)), end.end()
