"""What a function's symbol tells about it."""

import re
from functools import lru_cache

from vyre_cli.analysis.names import kernel_name, signature
from vyre_cli.commands.scan.hostcode.dump import split_parameters

_READ_ONLY = re.compile(r" const ?[*&]( ?(const|restrict))*$")


def name_entry(symbol: str) -> str:
    """Return a function's name with its scopes and template arguments."""
    return kernel_name(_without_qualifiers(symbol))


@lru_cache(maxsize=4096)
def name_function(symbol: str) -> str:
    """Return a function's name without its scopes and template arguments."""
    name = re.sub(r"^__isoc\d\d_", "", name_entry(symbol))
    if (start := name.rfind("operator")) >= 0 and not re.match(r"\w", name[start + 8 : start + 9]):
        return name[start:]
    return name_last_part(name)


def name_last_part(name: str) -> str:
    """Return `size` for `ns::tensor<int>::size`."""
    return _without_template_arguments(name).rpartition("::")[2]


@lru_cache(maxsize=4096)
def is_constructor(symbol: str) -> bool:
    name = name_function(symbol)
    return bool(re.search(r"C[12][EIB]", symbol)) and f"::{name}(" in re.sub(
        r"<.*?>+(?=\()", "", signature(symbol)
    )


def is_destructor(symbol: str) -> bool:
    return symbol.endswith(("D0Ev", "D1Ev", "D2Ev"))


@lru_cache(maxsize=4096)
def list_writable(symbol: str, count: int) -> tuple[bool | None, ...]:
    """Tell of each argument whether it is a pointer or a reference that is not const.

    The answer is None where the symbol doesn't say, as in C, or for an object passed by value.
    """
    text = _without_qualifiers(symbol)
    if not text.endswith(")"):
        return (None,) * count
    listed = "(" + ", ".join(reversed(list(split_parameters(text)))) + ")"
    types = [each.strip() for each in split_parameters(_without_template_arguments(listed))][::-1]
    writable = [
        not _READ_ONLY.search(each) if each.endswith(("*", "&")) else None for each in types if each
    ]
    if types[-1:] == ["..."] or len(writable) > count:
        return (None,) * count
    this = [not symbol.startswith(("_ZNK", "_ZZNK"))] * (count - len(writable))
    return *this, *writable


def _without_qualifiers(symbol: str) -> str:
    return re.sub(r"\[abi:\w+\]|( const| &&?)+$", "", signature(symbol))


def _without_template_arguments(text: str) -> str:
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    return text
