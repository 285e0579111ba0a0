"""GCC's dump of one file: its functions, and their basic blocks.

A dump holds thousands of functions from headers, so each is parsed only when it is first run.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from vyre_cli.commands.scan.hostcode.instantiations import INSTANCE_LINE
from vyre_cli.commands.scan.hostcode.operands import UID, CType, parse_type
from vyre_cli.commands.scan.hostcode.statements import POSITION, Statement, parse_statement
from vyre_cli.commands.scan.hostcode.unions import list_overlaps

EXIT = 1  # GCC's number for the block that every return leads to
ARRAY = "struct array"  # the type of any array

VIRTUAL_LINE = re.compile(r"^;; Virtual (\w+) (\d{1,9}) (\w+)$", re.M)  # class, number and name

_HEADER = re.compile(r"^;; Function (.*) \(\*?([^\s,]+), funcdef_no=.*$", re.M)
_BLOCK = re.compile(r"^;;   basic block (\d{1,9}),.*$", re.M)
_EDGE = re.compile(r"^;;(?:    succ:)? +(\d{1,9}|EXIT)\b(.*)$", re.M)
_REGISTRATION = re.compile(r'__cudaRegisterFunctionD\.\d+ \(.*?([\w$]+)D\.\d+, .*?"([^"\n]+)"')
_DECLARATION = re.compile(r"  (.*) ([\w.#$]+)(\[.*\])?")
_ESCAPE = re.compile(r"\\U0000([0-9a-f]{4})")
_SSA_VERSION = re.compile(r"_\d+(\(D\))?$")
_UNKNOWN_TYPE = CType("other")


class BasicBlock:
    def __init__(self, text: str) -> None:
        self.text, found, edges = text.partition(";;    succ:")
        self.successors: dict[int, str] = {}  # each with its flags, such as TRUE_VALUE
        self.handler: int | None = None  # where an exception from its last call goes
        for target, flags in _EDGE.findall(found + edges):
            if re.search(r"[(,]EH[,)]", flags):
                self.handler = EXIT if target == "EXIT" else int(target)
            else:
                self.successors[EXIT if target == "EXIT" else int(target)] = flags

    @cached_property
    def statements(self) -> list[Statement]:
        lines = (line for line in self.text.split("\n") if not line.startswith(";;"))
        return [statement for line in lines if (statement := parse_statement(line))]

    @property
    def last_line(self) -> str:
        lines = (line for line in reversed(self.text.split("\n")) if line.endswith(");"))
        return next(lines, "")

    @cached_property
    def phis(self) -> list[Statement]:
        return [each for each in self.statements if each.op == "phi"] if "PHI" in self.text else []


class HostFunction:
    def __init__(self, name: str, symbol: str, text: str) -> None:
        self.name, self.symbol, self.text = name, symbol, text
        self._types: dict[str, CType] = {}

    @cached_property
    def path(self) -> str:
        """The file that defines it."""
        return next((found[1] for found in POSITION.finditer(self.text) if found[1]), "")

    @cached_property
    def blocks(self) -> dict[int, BasicBlock]:
        """Its blocks by number. The first is where it starts."""
        parts = _BLOCK.split(self.text.partition("\n}\n")[0])
        numbered = zip(parts[1::2], parts[2::2], strict=True)
        return {int(number): BasicBlock(text) for number, text in numbered}

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The type of each parameter, by name."""
        signature = self.text.partition("\n{\n")[0].rpartition("\n")[2]
        declared = [text.strip().rpartition(" ") for text in split_parameters(signature)]
        return {name: ctype for ctype, _, name in reversed(declared) if ctype}

    @cached_property
    def variables(self) -> dict[str, str]:
        """The type of each parameter, automatic variable and temporary, by name."""
        types = {found[2]: ARRAY if found[3] else found[1] for found in self._declarations}
        return types | self.parameters

    @cached_property
    def element_bytes(self) -> dict[str, int]:
        """The size of each array's elements, or 0 if they are not plain numbers or pointers."""
        return {
            found[2]: (parse_type(found[1]).bits + 7) // 8 if found[3].count("[") == 1 else 0
            for found in self._declarations
            if found[3]
        }

    @cached_property
    def matrices(self) -> set[str]:
        """The arrays of arrays."""
        return {found[2] for found in self._declarations if (found[3] or "").count("[") > 1}

    @cached_property
    def _declarations(self) -> list[re.Match[str]]:
        lines = self.text.partition("\n{\n")[2].partition("\n;;")[0].split("\n")
        automatic = (line for line in lines if not line.startswith(("  static ", "  extern ")))
        texts = (line.removesuffix(";").partition(" [value-expr")[0] for line in automatic)
        return list(filter(None, map(_DECLARATION.fullmatch, texts)))

    @cached_property
    def in_memory(self) -> set[str]:
        """The parameters that are used as variables, and not only through SSA names."""
        body = self.text.partition("\n{\n")[2]
        return {name for name in self.parameters if name in body}

    @cached_property
    def labels(self) -> dict[str, int]:
        return {
            label: number
            for number, block in self.blocks.items()
            for label in re.findall(r"^(?:\[.*\] )?(<\w+>|[\w.]+):", block.text, re.M)
        }

    def type_of(self, name: str) -> CType:
        """Return the type of a variable or an SSA name, such as `n_5`, which is a value of `n`."""
        if name not in self._types:
            text = self.variables.get(name) or self._by_source_name.get(source_name(name))
            self._types[name] = parse_type(text) if text else _UNKNOWN_TYPE
        return self._types[name]

    @cached_property
    def _by_source_name(self) -> dict[str, str]:
        return {UID.sub("", name): text for name, text in self.variables.items() if "D." in name}


class Dump:
    def __init__(self, text: str) -> None:
        if "\\U0000" in text:  # a name that is not ASCII
            text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
        parts = _HEADER.split(text)
        self.functions = {
            symbol: HostFunction(name, symbol, body)
            for name, symbol, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        }
        # A static kernel has one symbol on the host, and another in the binary.
        self.kernels: dict[str, str] = dict(_REGISTRATION.findall(text))
        self.instantiated: set[str] = set(INSTANCE_LINE.findall(text))  # explicitly
        self._virtuals: dict[tuple[str, int], set[str]] = {}
        for owner, number, name in VIRTUAL_LINE.findall(text):
            self._virtuals.setdefault((owner, int(number)), set()).add(name)
        self.overlaps: dict[str, list[str]] = {}  # by the name of a union's member
        for name, others in list_overlaps(text):
            self.overlaps.setdefault(name, []).extend(others)
        # A call names the complete constructor, C1, and the dump has only its twin, C2.
        self._twins = {
            f"{symbol[: found.end() - 1]}1{symbol[found.end() :]}": function
            for symbol, function in self.functions.items()
            for found in re.finditer(r"(?:[CD](?=2[EIB])|CI(?=2[NS\d]))2", symbol)
        }

    def find(self, symbol: str) -> HostFunction | None:
        return self.functions.get(symbol) or self._twins.get(symbol)

    def name_virtual(self, owner: str, number: int) -> str:
        """Return a virtual function's name, or one such as `tensor_virtual_2` for a pure one."""
        names = self._virtuals.get((owner, number), set())
        return min(names) if len(names) == 1 and "0" not in names else f"{owner}_virtual_{number}"


@lru_cache(maxsize=65_536)
def source_name(name: str) -> str:
    """Return `n` for the variable `nD.123` or the SSA name `n_5`, and "" for a temporary."""
    return UID.sub("", name) if re.search(r"D\.\d+$", name) else _SSA_VERSION.sub("", name)


def split_parameters(signature: str) -> Iterator[str]:
    """Yield a signature's parameters, last first: the name before them may hold anything."""
    depth, end = 0, len(signature) - 1
    for position in range(len(signature) - 1, -1, -1):
        character = signature[position]
        depth += (character == ")") - (character == "(")
        if depth == 0 or (depth == 1 and character == ","):
            yield signature[position + 1 : end]
            end = position
        if depth == 0:
            return
