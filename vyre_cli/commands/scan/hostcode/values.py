"""The values of host code: integers, and nodes that stand for what is not a plain number.

| op | args | stands for |
|---|---|---|
| input | name, is it a global | a parameter, or a variable that other code sets |
| field, deref | object and key; pointer | a part of an input |
| call | name, is it a method, arguments | the result of a function that is not followed |
| version | input | the value that an input has after a call changed it, or a call's new result |
| fact | formula | a property of the GPU or the kernel, by a spec's built-in names |
| unknown | reason | a value that could not be followed |
| turn | | how many turns a loop has made |
| sum | constant, then (term, coefficient) pairs | |
| product | factors | |
| div, mod, cdiv, min, max, and, or, xor, shl, shr, next_pow2, prev_pow2 | operands | |
| select | condition, then, otherwise | |
| ratio, log2 | numerator and denominator; operand | a floating-point number, taken as exact |
| address | root, path, offset in bytes | a pointer to a variable or a function |
| record | base, fields | a struct or an array, with the fields that were stored to |
| data | symbol, path | a constant in the object file |
| string | text | a pointer to a short string |
| offset | bytes | a key into an array whose elements are of an unknown size |
| occupancy | kernel, threads, shared bytes | the blocks of a launch that fit an SM |
| setting | value, the address of its once flag or 0 | what a kernel's attribute was set to |
| first call, none | condition and size; nothing | an opt-in that only the first call makes; none |
| unset | name | memory that nothing was stored to |
"""

from typing import Any, NamedTuple

CHANGED_BY_A_LOOP = "a value that a loop changes"  # the reason of an unknown
INPUT_OPS = frozenset({"input", "field", "deref", "call", "version"})
NOT_NUMBERS = frozenset({"address", "record", "data", "string", "unset", "ratio", "log2"})
_LEAF_OPS = INPUT_OPS | {"address", "record", "data", "unset", "unknown", "fact"}


class Node:
    """Equal nodes are one object, so they compare by identity."""

    __slots__ = ("args", "is_table", "op", "serial", "weight")

    def __init__(self, op: str, args: tuple[Any, ...], serial: int) -> None:
        self.op, self.args, self.serial = op, args, serial
        # A select between plain numbers, to any depth.
        self.is_table: bool = op == "select" and all(
            isinstance(side, int) or side.is_table for side in args[1:]
        )
        # About how long its formula is.
        self.weight: int = 1 + sum(each.weight for each in list_operands(self))

    def __repr__(self) -> str:
        return f"{self.op}{self.args}"


HostValue = int | Node


class ValueTest(NamedTuple):
    """One test of a condition: `value < constant` or `value == constant`.

    The kind "opt-in" tests whether the GPU grants an opt-in of `value` bytes.
    """

    kind: str  # "<", "==" or "opt-in"
    value: HostValue
    constant: int


def list_operands(node: Node) -> list[Node]:
    """Return the nodes that a formula is computed from, but not those in its conditions."""
    if node.op == "sum":
        return [term for term, _ in node.args[1:]]
    return [] if node.op in _LEAF_OPS else [each for each in node.args if isinstance(each, Node)]


def is_argument(leaf: Node) -> bool:
    """Tell whether an input is, or is read from, a parameter other than `this`."""
    while leaf.op in INPUT_OPS - {"input"}:
        owner = leaf.args[2] if leaf.op == "call" and leaf.args[1] else leaf.args[0]
        if not isinstance(owner, Node):
            return False
        leaf = owner
    return leaf.op == "input" and leaf.args[1:] == (False,) and leaf.args[0] != "this"


def symbol_at(address: HostValue) -> str:
    """Return the symbol of the function that a value points to, or "" if it is not known."""
    root = next(iter(args_of(address, "address")), None)
    return root if isinstance(root, str) else ""


def op_of(value: object) -> str:
    return value.op if isinstance(value, Node) else ""


def args_of(value: object, op: str) -> tuple[Any, ...]:
    """Return the arguments of a node with this op, and nothing for any other value."""
    return value.args if isinstance(value, Node) and value.op == op else ()
