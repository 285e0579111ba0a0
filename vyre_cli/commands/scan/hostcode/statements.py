"""The statements of GIMPLE, one to a line of GCC's dump."""

import re
from typing import Any, NamedTuple

from vyre_cli.commands.scan.hostcode.operands import (
    OTHER,
    Operand,
    UnknownSyntaxError,
    find_names,
    parse_operand,
    parse_operands,
    parse_type,
    parse_whole_operand,
    skip_brackets,
)

POSITION = re.compile(
    r"\[(?:([^\[\]\n]*(?:\[[^\[\]\n:]*\][^\[\]\n]*)*):)?(\d{1,9}):\d+(?: discrim [\d.]+)?\] ?"
)

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_NO_EFFECT = re.compile(r"goto <|else$|// |GIMPLE_NOP|# DEBUG|resx ")
_LABEL = re.compile(r"(\S+):(?: \[.*\])?$")
_PHI = re.compile(r"# (\S+) = PHI <(.*)>$")
_PHI_INPUT = re.compile(r"(.+?)\((\d{1,9})\)(?:, |$)")
_CASE = re.compile(r"(?:default|case (-?\d{1,40})(?: \.\.\. (-?\d{1,40}))?): (<\w+>|[\w.]+)")
_BINARY = re.compile(r" ([-+*/%&|^]|/\[\w+\]|%\[\w+\]|r?<<|r?>>|u?[<>]=?|[=!u]=|<>|ord|unord) ")
_NAMED = re.compile(r"(MIN|MAX|ABSU?)_EXPR <(.*)>$")
_VIRTUAL = re.compile(r";\((?:const )?struct (\w+)D\.\d+\).*->(\d{1,9})B?\)$")
_LAUNDER = re.compile(r"\.LAUNDER \((.*)\)")
_INTERNAL_CALL = re.compile(r"\.[A-Z_0-9]+ \(")
# GCC 9 doesn't print how many bytes.
_BYTES = re.compile(r"MEM <(?:unsigned )?char[\w.]*\[(\d{1,18})\]>|MEM\[\(char[\w.]* \* \{ref-all")
# A store whose width is not that of its object.
_AS_A_NUMBER = re.compile(
    r"(?:MEM <([^<>]*)> \[\(char[\w.]* \* \{ref-all"
    r"|MEM\[\(([\w ]*(?:char|short)[\w. ]*) \*)[^\[\]]*\]"
)
_MEMCPY, _MEMSET = Operand("variable", "memcpyD.0"), Operand("variable", "memsetD.0")
_CALL_NOTES = re.compile(r"(?: \[[^\[\]]*\])+$")


class Statement(NamedTuple):
    """One statement. `op` says what it does with its operands.

    It is an operator, or one of copy, cast, negate, invert, min, max, abs, choose, clobber, call,
    if, switch, return, phi, label, and unknown. A call's first operand is its callee. An unknown
    statement has the names in it as operands, and its `detail` tells whether it is assembly. That
    of a virtual call is the class and the function's number.
    """

    op: str
    result: Operand | None = None
    operands: tuple[Operand, ...] = ()
    detail: Any = None  # an if's comparison, a switch's cases, a phi's blocks or a label's name
    path: str = ""
    line: int = 0


def parse_statement(raw: str) -> Statement | None:
    """Parse one line of a basic block. Return None if it has no effect."""
    position = POSITION.search(raw)
    text = POSITION.sub("", _STRING.sub(_shorten_string, raw) if '"' in raw else raw).strip()
    if not text or _NO_EFFECT.match(text):
        return None
    try:
        statement = _parse_text(text)
    except (UnknownSyntaxError, RecursionError, ValueError):
        statement = Statement("unknown", operands=find_names(text), detail=text.startswith("__asm"))
    if position:
        return statement._replace(path=position[1] or "", line=int(position[2]))
    return statement


def _shorten_string(found: re.Match[str]) -> str:
    """Keep a string that is one word, such as an option's name. It may tell two calls apart."""
    return found[0] if re.fullmatch(r'"[A-Za-z0-9_-]{1,24}"', found[0]) else '""'


def _parse_text(text: str) -> Statement:
    if text.startswith("__asm"):
        raise UnknownSyntaxError
    if label := _LABEL.match(text):
        return Statement("label", detail=label[1])
    if phi := _PHI.match(text):
        inputs = _PHI_INPUT.findall(phi[2])
        operands = tuple(parse_whole_operand(value.strip()) for value, _ in inputs)
        blocks = [int(block) for _, block in inputs]
        return Statement("phi", parse_whole_operand(phi[1]), operands, detail=blocks)
    if text.startswith("if ("):
        test = _parse_value(text[len("if (") : -1].replace("  ", " "))
        if len(test.operands) != 2:
            raise UnknownSyntaxError
        return Statement("if", operands=test.operands, detail=test.op)
    if text.startswith("switch ("):
        index, end = parse_operand(text, len("switch ("))
        cases = [
            (int(low), int(high or low), label) if low else (None, None, label)
            for low, high, label in _CASE.findall(text, end)
        ]
        return Statement("switch", operands=(index,), detail=cases)
    text = _CALL_NOTES.sub("", text).removesuffix(";").replace("  ", " ")
    if text == "return" or text.startswith("return "):
        return Statement("return", operands=parse_operands(text[len("return ") :]))
    left, equals, right = text.replace(" ={v} ", " = ").partition(" = ")
    if equals and (move := _parse_block_move(left, right.lstrip())):
        return move
    if equals:
        return _parse_value(right.lstrip())._replace(result=parse_whole_operand(left))
    call = _parse_value(text)
    if call.op != "call":
        raise UnknownSyntaxError
    return call


def _parse_block_move(left: str, right: str) -> Statement | None:
    """Turn an assignment back into the memcpy or memset that GCC folded it from."""
    if (found := _BYTES.match(left)) and (found[1] or right.startswith("MEM[")):
        size = Operand("number", int(found[1])) if found[1] else OTHER
    elif (found := _AS_A_NUMBER.fullmatch(left)) and re.fullmatch(r"-?\d+", right):
        width = parse_type(found[1] or found[2]).bits // 8
        size = Operand("number", width) if width and right == "0" else OTHER
        right = "{}"  # of a size that is not known, for any number but 0
    else:
        return None
    target = _take_address(parse_whole_operand(left))
    if right == "{}":
        return Statement("call", operands=(_MEMSET, target, Operand("number", 0), size))
    source = _take_address(parse_whole_operand(right))
    return Statement("call", operands=(_MEMCPY, target, source, size))


def _take_address(operand: Operand) -> Operand:
    if operand.kind == "deref" and operand.base and not operand.value:
        return operand.base
    return Operand("address", None, operand)


def _parse_value(text: str) -> Statement:
    """Parse the right side of an assignment."""
    if text.startswith("{CLOBBER"):
        return Statement("clobber")
    if named := _NAMED.match(text):
        return Statement(named[1][:3].lower(), operands=parse_operands(named[2]))
    if laundered := _LAUNDER.fullmatch(text):
        return Statement("copy", operands=(parse_whole_operand(laundered[1]),))
    if _INTERNAL_CALL.match(text):
        raise UnknownSyntaxError
    if text.startswith("(") and not text.startswith("(*"):
        return Statement(
            "cast", operands=(parse_whole_operand(text[skip_brackets(text, 0) + 1 :]),)
        )
    if text.startswith(("-", "~", "!")) and not text[1:2].isdigit() and " " not in text:
        op = "negate" if text[0] == "-" else "invert"
        return Statement(op, operands=(parse_whole_operand(text[1:]),))
    virtual = None
    if text.startswith("OBJ_TYPE_REF("):
        first, _ = parse_operand(text, len("OBJ_TYPE_REF("))
        end = skip_brackets(text, len("OBJ_TYPE_REF"))
        virtual = (found := _VIRTUAL.search(text, 0, end)) and (found[1], int(found[2]))
    else:
        first, end = parse_operand(text, 0)
    if first.kind == "deref" and first.base and text.startswith(" (", end):
        first = first.base  # a name that is given with `asm`, as sscanf's is, starts with a star
    if end == len(text):
        return Statement("copy", operands=(first,))
    if text.startswith(" (", end) and text.endswith(")"):
        operands = first, *parse_operands(text[end + 2 : -1])
        return Statement("call", operands=operands, detail=virtual)
    if text.startswith(" ? ", end):
        then, _, otherwise = text[end + 3 :].partition(" : ")
        return Statement("choose", operands=(first, *map(parse_whole_operand, (then, otherwise))))
    if not (binary := _BINARY.match(text, end)):
        raise UnknownSyntaxError
    op = binary[1].removesuffix("[ex]")
    return Statement(op, operands=(first, parse_whole_operand(text[binary.end() :])))
