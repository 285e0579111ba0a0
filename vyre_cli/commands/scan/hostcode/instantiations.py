"""Which templates a file instantiates explicitly, and so for other files to call.

The object file has every instance as a weak symbol. Only GCC's symbol table tells them apart.
"""

import re

INSTANCE_LINE = re.compile(r"^;; Instantiated (\S+)$", re.M)

_ENTRY = re.compile(
    r"^(_Z\w+)/\d+ .*\n(?:  (?!Visibility).*\n)*  Visibility:.* forced_by_abi ", re.M
)


def describe_instantiations(symbol_table: str) -> str:
    """Return a line for each in GCC's table, to be added to the file's dump."""
    symbols = dict.fromkeys(_ENTRY.findall(symbol_table))
    return "".join(f"\n;; Instantiated {symbol}\n" for symbol in symbols)
