"""The launches in a file's text. They show what the compiled code of a scan leaves out."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from vyre_cli.model import input_limits
from vyre_cli.model.errors import InputError
from vyre_cli.readers.files import read_text

_NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|R"(\w*)\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*"'
    r"|'(?:\\.|[^'\\\n])'|^[ \t]*#(?:\\\r?\n|[^\n])*",
    re.S | re.M,
)
_TOKEN = re.compile(
    r"(?P<launch>(?<!<)(?<!operator)(?<!operator )<<<(?!<)"
    r"|\bcu(?:da)?Launch(?:Cooperative)?Kernel\w*\s*[(<])|[(){};\n]"
)
_LINE_END = re.compile(r"[ \t\r]*\n")
_OPT_IN = re.compile(r"\bcu(da)?(Func|Kernel)SetAttribute")


class WrittenLaunch(NamedTuple):
    line: int
    statement: range  # the lines of its statement, or of a macro's call around that


def list_written_launches(path: str) -> Iterator[WrittenLaunch]:
    """Yield what looks like a launch, outside comments, strings and the definitions of macros."""
    text = _read(path)
    if "<<<" not in text and "Launch" not in text:
        return
    line, first, depth, pending = 1, 1, 0, dict[int, None]()
    for token in _TOKEN.finditer(_keep_code(text)):
        if token["launch"]:
            pending[line] = None
        line += token[0].count("\n")
        depth = max(depth + token[0].endswith("(") - (token[0] == ")"), 0)
        if not depth and token[0] in "{};":
            yield from (WrittenLaunch(each, range(first, line + 1)) for each in pending)
            first, pending = line + bool(_LINE_END.match(token.string, token.end())), {}
    yield from (WrittenLaunch(each, range(first, line + 1)) for each in pending)


def may_opt_in(path: str) -> bool:
    """Tell whether a file sets an attribute of some kernel, or can't be read."""
    try:
        text = _read(path)
    except InputError:
        return True
    return "SetAttribute" in text and bool(_OPT_IN.search(_keep_code(text)))


def _read(path: str) -> str:
    """Return a file's text, or none if the build has yet to generate it."""
    return read_text(path, input_limits.DUMP_BYTES) if os.path.isfile(path) else ""


def _keep_code(text: str) -> str:
    return _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
