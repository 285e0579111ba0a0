"""The names of virtual functions. A call in the dump has only the class and a number."""

import re
from collections.abc import Iterator

from vyre_cli.commands.scan.hostcode.signatures import name_last_part

_TABLE = re.compile(r"^Vtable for (.*)\n.*\n((?:\d.*\n)+)", re.M)
_TYPE_INFO = re.compile(r"^.*\(& _ZTI.*\n", re.M)  # the functions follow it


def describe_virtuals(classes: str) -> str:
    """Return a line for each function in GCC's list of classes, to be added to the file's dump."""
    lines = (f"\n;; Virtual {' '.join(each)}\n" for each in _list_virtuals(classes))
    return "".join(dict.fromkeys(lines))


def _list_virtuals(classes: str) -> Iterator[tuple[str, str, str]]:
    for owner, entries in _TABLE.findall(classes):
        first_base = "".join(_TYPE_INFO.split(entries)[1:2])
        for number, entry in enumerate(first_base.splitlines()):
            name = name_last_part(entry)  # which a pure one lacks
            yield name_last_part(owner), str(number), name if name.isidentifier() else "0"
