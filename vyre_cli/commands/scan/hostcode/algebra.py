"""Arithmetic on the values of host code, in one normal form that reads as a person would write it.

GCC folds expressions even at -O0, so this undoes its work: `((n + 16) * 32 - 1) / 512` comes out
as `cdiv(32 * n, 512)`. Sizes are taken not to be negative, and not to overflow.
"""

import operator
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from itertools import count
from math import gcd
from typing import Any

from vyre_cli.commands.scan.hostcode.conditions import ALWAYS, NEVER, Condition, Conditions
from vyre_cli.commands.scan.hostcode.values import (
    INPUT_OPS,
    NOT_NUMBERS,
    HostValue,
    Node,
    ValueTest,
    args_of,
    is_argument,
    list_operands,
    op_of,
)

Terms = dict[Node, int]  # each with its coefficient
TOO_MANY_BRANCHES = "a value that depends on too many branches"
_LARGEST = 2**128
_MOST_TESTED_CASES = 10
_MOST_RELATED = 200  # tests in a condition that is shortened by what they say about each other
_WIDEST_SHIFT = 64
_HEAVIEST = 3000  # of a choice between numbers; a formula of this weight is too long to print


def _divide(a: int, b: int) -> int:
    """Divide as C does, toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ON_NUMBERS: dict[str, Callable[[int, int], int]] = {
    "sum": operator.add,
    "product": operator.mul,
    "div": _divide,
    "mod": lambda a, b: a - _divide(a, b) * b,
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
}


def split_sum(value: HostValue) -> tuple[int, Terms]:
    """Return a value as a constant and a sum of terms."""
    if isinstance(value, int):
        return value, {}
    return (value.args[0], dict(value.args[1:])) if value.op == "sum" else (0, {value: 1})


class Algebra:
    """Makes the values and the conditions of one function that a scan starts at."""

    def __init__(self) -> None:
        self.conditions = Conditions()
        self.tests: list[ValueTest] = []
        self._test_numbers: dict[ValueTest, int] = {}
        self._tests_of: dict[HostValue, list[int]] = {}
        self._nodes: dict[Hashable, Node] = {}
        self._results: dict[Hashable, Any] = {}
        self._serials = count()
        self.overflows = 0  # how many products of plain numbers have not fitted their type
        self.mapped_sides = 0  # how much work `map_sides` has been
        self.sources: dict[Node, tuple[HostValue, ...]] = {}  # of unknowns and versions
        # What else an unknown or a count of turns depends on, without holding its pointers.
        self.causes: dict[Node, tuple[HostValue, ...]] = {}
        self.callees: dict[Node, str] = {}  # the symbols of calls on numbers, into other files
        self.variables: dict[Node, str] = {}  # the first of the project's that held each input
        self.last_turns: dict[Node, HostValue] = {}  # what each count is after its loop

    def make(self, op: str, *args: Any) -> Node:
        if (node := self._nodes.get((op, args))) is None:
            node = self._nodes[op, args] = Node(op, args, next(self._serials))
        return node

    def make_unique(self, op: str, *args: Any) -> Node:
        """Return a node that is equal to no other."""
        return Node(op, args, next(self._serials))

    def unknown(self, reason: str, *sources: HostValue) -> Node:
        """Return a value that can't be followed. It may hold any pointer that its sources hold."""
        node = self.make_unique("unknown", reason)
        if sources:
            self.sources[node] = sources
        return node

    def make_version(self, named: HostValue, *sources: HostValue) -> HostValue:
        """Return a new input that goes by the name of another."""
        original: HostValue = next(iter(args_of(named, "version")), named)
        if op_of(original) not in INPUT_OPS:  # a property of the GPU
            return original
        node = self.make_unique("version", original)
        self.sources[node] = sources
        return node

    def add(self, a: HostValue, b: HostValue) -> HostValue:
        return self.apply("sum", a, b)

    def subtract(self, a: HostValue, b: HostValue) -> HostValue:
        return self.apply("sum", a, self.apply("product", b, -1))

    def multiply(self, a: HostValue, b: HostValue) -> HostValue:
        return self.apply("product", a, b)

    def apply(self, op: str, a: HostValue, b: HostValue) -> HostValue:
        """Return the result of one of the operators in `_ON_NUMBERS`."""
        if b == 0 and op in ("div", "mod", "cdiv"):
            return self.unknown("a division by zero")
        if op in ("shl", "shr") and isinstance(b, int) and not 0 <= b <= _WIDEST_SHIFT:
            return 0
        if isinstance(a, int) and isinstance(b, int):
            number = _ON_NUMBERS[op](a, b)
            return number if abs(number) < _LARGEST else self.unknown("a number that overflows")
        if (result := self._results.get((op, a, b))) is None:
            result = self._results[op, a, b] = self._apply(op, a, b)
        return result

    def _apply(self, op: str, a: HostValue, b: HostValue) -> HostValue:
        if op_of(a) in NOT_NUMBERS or op_of(b) in NOT_NUMBERS:
            return self.unknown("arithmetic on an address, or on memory that is not set", a, b)
        if isinstance(a, Node) and a.is_table and isinstance(b, int):
            return self.map_sides(a, lambda side: self.apply(op, side, b))
        if isinstance(b, Node) and b.is_table and isinstance(a, int):
            return self.map_sides(b, lambda side: self.apply(op, a, side))
        match op:
            case "sum":
                (constant, terms), (other, more) = split_sum(a), split_sum(b)
                for term, coefficient in more.items():
                    terms[term] = terms.get(term, 0) + coefficient
                return self._find_cdiv(a, b) or self.join_sum(constant + other, terms)
            case "product":
                return self._multiply(a, b)
            case "div" | "cdiv" | "mod":
                return self._divide(op, a, b)
            case "shl" | "shr" if isinstance(b, int):
                return self.apply("product" if op == "shl" else "div", a, 1 << b)
            case "shl" | "shr":
                return self.make(op, a, b)
            case "min" | "max" if a == b:
                return a
        if isinstance(a, int):
            a, b = b, a
        if op in ("min", "max"):
            if (inner := args_of(a, op)) and isinstance(b, int) and isinstance(inner[1], int):
                return self.make(op, inner[0], _ON_NUMBERS[op](inner[1], b))
            return self.make(op, a, b)
        return self._combine_bits(op, a, b)

    def join_sum(self, constant: int, terms: Terms) -> HostValue:
        pairs = sorted((pair for pair in terms.items() if pair[1]), key=lambda pair: pair[0].serial)
        if not pairs:
            return constant
        if not constant and len(pairs) == 1 and pairs[0][1] == 1:
            return pairs[0][0]
        if max(abs(constant), *(abs(coefficient) for _, coefficient in pairs)) > _LARGEST:
            return self.unknown("a number that overflows")
        return self.make("sum", constant, *pairs)

    def _multiply(self, a: HostValue, b: HostValue) -> HostValue:
        scale, factors = 1, list[Any]()
        for side in a, b:
            constant, terms = split_sum(side)
            common = gcd(constant, *terms.values()) if terms else constant
            if len(terms) == 1 and not constant:
                (common,) = terms.values()
            scale *= common
            if terms:
                rest = self.join_sum(constant // common, {t: c // common for t, c in terms.items()})
                factors += args_of(rest, "product") or [rest]
        factors.sort(key=lambda factor: factor.serial)
        constant, terms = split_sum(self.make("product", *factors) if factors[1:] else factors[0])
        return self.join_sum(constant * scale, {term: c * scale for term, c in terms.items()})

    def _divide(self, op: str, a: HostValue, b: HostValue) -> HostValue:
        constant, terms = split_sum(a)
        if a == 0:
            return 0
        if isinstance(b, int) and not any(number % b for number in (constant, *terms.values())):
            exact = self.join_sum(constant // b, {term: c // b for term, c in terms.items()})
            return 0 if op == "mod" else exact
        if op == "div" and isinstance(b, Node) and b.is_table:
            for table in (term for term, times in terms.items() if term.is_table and times == 1):
                if self.add(table, constant + 1) == b:
                    return self.apply("cdiv", self.join_sum(0, terms | {table: 0}), b)
        if op == "div":
            dividend = self.subtract(self.add(a, 1), b)
            rest, rest_terms = split_sum(dividend)
            is_shorter = len(rest_terms) <= len(terms) and (isinstance(b, int) or constant)
            if not rest and is_shorter and min(rest_terms.values(), default=0) > 0:
                return self.apply("cdiv", dividend, b)
        inner = args_of(a, op)
        if op != "mod" and inner and isinstance(b, int) and isinstance(inner[1], int) and b > 0:
            return self.apply(op, inner[0], inner[1] * b)
        return self.make(op, a, b)

    def _find_cdiv(self, a: HostValue, b: HostValue) -> HostValue | None:
        """Recognise `n / d + (n % d != 0)`."""
        for quotient, extra in (a, b), (b, a):
            if (sides := args_of(quotient, "div")) and op_of(extra) == "select":
                is_inexact = self.is_true(self.apply("mod", *sides))
                if extra == self.from_condition(is_inexact):
                    return self.apply("cdiv", *sides)
        return None

    def _combine_bits(self, op: str, a: HostValue, b: HostValue) -> HostValue:
        if isinstance(a, Node) and isinstance(b, Node) and a.is_table and b.is_table:
            return self.map_sides(a, lambda side: self.apply(op, side, b))
        if b == 0:
            return 0 if op == "and" else a
        if op == "and" and isinstance(b, int):
            if b > 0 and not b & (b + 1):
                return self.apply("mod", a, b + 1)
            if b < 0 and not -b & (-b - 1):
                return self.multiply(self.apply("div", a, -b), -b)
        node = self.make(op, a, b)
        if op == "or" and (smeared := self._find_smear(node)):
            return self.add(self.make("next_pow2", self.add(smeared, 1)), -1)
        return node

    def _find_smear(self, value: HostValue) -> HostValue | None:
        """Return `x` if a value is `x` after `x |= x >> 1` and so on, up to `x |= x >> 16`."""
        for shift in 16, 8, 4, 2, 1:
            sides = args_of(value, "or")
            inner = (
                [a for a, b in (sides, sides[::-1]) if b == self.apply("shr", a, shift)]
                if sides
                else []
            )
            if not inner:
                return None
            value = inner[0]
        return value

    def select(self, condition: Condition, then: HostValue, otherwise: HostValue) -> HostValue:
        if condition <= ALWAYS or then == otherwise:
            return then if condition else otherwise
        conditions = self.conditions
        if (inner := args_of(then, "select")) and inner[0] == condition:
            return self.select(condition, inner[1], otherwise)
        if inner := args_of(otherwise, "select"):
            if inner[0] == condition:
                return self.select(condition, then, inner[2])
            if inner[1] == then:
                return self.select(conditions.either(condition, inner[0]), then, inner[2])
        if (a := self._as_truth(then)) is not None and (b := self._as_truth(otherwise)) is not None:
            return self.from_condition(conditions.choose(condition, a, b))
        if literal := conditions.as_literal(condition):
            if not literal[1]:
                return self.select(conditions.negate(condition), otherwise, then)
            if (named := self._name_select(self.tests[literal[0]], then, otherwise)) is not None:
                return named
        node = self.make("select", condition, then, otherwise)
        if node.weight > _HEAVIEST and not _holds_objects(node):
            return self.unknown(TOO_MANY_BRANCHES, node)
        return node

    def _name_select(self, test: ValueTest, a: HostValue, b: HostValue) -> HostValue | None:
        """Recognise `a if test else b` as min, max or cdiv, or as `b` in both cases."""
        if op_of(a) in NOT_NUMBERS or op_of(b) in NOT_NUMBERS or test.kind == "opt-in":
            return None
        if test.kind == "==":
            tested, extra = self.subtract(test.value, test.constant), self.subtract(b, a)
            if extra == self.multiply(tested, next(iter(split_sum(extra)[1].values()), 0)):
                return b
            sides = args_of(test.value, "mod")
            if sides and not test.constant and a == self.apply("div", *sides):
                return self.apply("cdiv", *sides) if b == self.add(a, 1) else None
            return None
        constant, terms = split_sum(self.subtract(a, b))
        for op, sign in ("min", 1), ("max", -1):
            is_tested = self.join_sum(0, {t: c * sign for t, c in terms.items()}) == test.value
            if is_tested and test.constant + sign * constant in (0, 1):
                return self.apply(op, a, b)
        return None

    def map_sides(self, value: HostValue, change: Callable[[HostValue], HostValue]) -> HostValue:
        """Apply a function to each of the values that a tree of selects chooses between."""
        done: dict[HostValue, HostValue] = {}

        def visit(node: HostValue) -> HostValue:
            if node not in done:
                sides = args_of(node, "select")
                done[node] = (
                    self.select(sides[0], *map(visit, sides[1:])) if sides else change(node)
                )
            return done[node]

        result = visit(value)
        self.mapped_sides += len(done) - 1
        return result

    def list_sides(self, value: HostValue) -> tuple[HostValue, ...]:
        """Return each value that a tree of selects chooses between."""
        if not (parts := args_of(value, "select")):
            return (value,)
        if (sides := self._results.get(("sides", value))) is None:
            both = self.list_sides(parts[1]) + self.list_sides(parts[2])
            sides = self._results["sides", value] = tuple(dict.fromkeys(both))
        return sides

    def list_cases(self, value: HostValue) -> dict[HostValue, Condition]:
        """Return each value that a tree of selects chooses between, and when it does."""
        if not (sides := args_of(value, "select")):
            return {value: ALWAYS}
        if (cases := self._results.get(("cases", value))) is None:
            then, otherwise = self.list_cases(sides[1]), self.list_cases(sides[2])
            cases = self._results["cases", value] = {
                case: self.conditions.choose(sides[0], then.get(case, 0), otherwise.get(case, 0))
                for case in then | otherwise
            }
        return cases

    def from_condition(self, condition: Condition) -> HostValue:
        return condition if condition <= ALWAYS else self.make("select", condition, 1, 0)

    def _as_truth(self, value: HostValue) -> Condition | None:
        sides = args_of(value, "select")
        if sides and sides[1:] == (1, 0):
            return int(sides[0])
        return value if isinstance(value, int) and value in (NEVER, ALWAYS) else None

    def is_true(self, value: HostValue) -> Condition:
        return self.conditions.negate(self.compare("==", value, 0))

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        return reduce(self.conditions.either, conditions, NEVER)

    def compare(self, kind: str, a: HostValue, b: HostValue) -> Condition:
        """Return the condition `a < b` or `a == b`."""
        if isinstance(a, int) and isinstance(b, int):
            return int(a < b if kind == "<" else a == b)
        if (result := self._results.get((kind, a, b))) is None:
            result = self._results[kind, a, b] = self._compare(kind, a, b)
        return result

    def _compare(self, kind: str, a: HostValue, b: HostValue) -> Condition:
        choose = self.conditions.choose
        if self._go_together(a, b):
            cases = self.list_cases(a).items()
            return self.any_of(choose(when, self.compare(kind, n, b), NEVER) for n, when in cases)
        if _is_plain(b) and (sides := self._open_select(a)):
            return choose(sides[0], *(self.compare(kind, side, b) for side in sides[1:]))
        if _is_plain(a) and (sides := self._open_select(b)):
            return choose(sides[0], *(self.compare(kind, a, side) for side in sides[1:]))
        if "address" in (op_of(a), op_of(b)):
            return self._compare_pointers(kind, a, b)
        constant, terms = split_sum(self.subtract(a, b))
        if not terms:
            return self.compare(kind, constant, 0)
        if kind == "<" and (settled := self._compare_extreme(constant, terms)) is not None:
            return settled
        scale = gcd(*terms.values()) * (1 if next(iter(terms.values())) > 0 else -1)
        value = self.join_sum(0, {term: c // scale for term, c in terms.items()})
        if kind == "==":
            return NEVER if constant % scale else self._test("==", value, -constant // scale)
        if scale > 0:
            return self._test("<", value, -(constant // scale))
        return self.conditions.negate(self._test("<", value, constant // -scale + 1))

    def _compare_extreme(self, constant: int, terms: Terms) -> Condition | None:
        """Tell if a sum is negative, where one side of a min or max decides: `n < min(n, m)`."""
        for term in (each for each in terms if each.op in ("min", "max")):
            rest = self.join_sum(constant, terms | {term: 0})
            takes_least = (term.op == "min") == (terms[term] > 0)
            for side in term.args:
                total = self.add(rest, self.multiply(side, terms[term]))
                if isinstance(total, int) and (total < 0) == takes_least:
                    return int(takes_least)
        return None

    def _open_select(self, value: HostValue) -> tuple[Any, ...]:
        """Return a select's parts, unless testing its cases one by one would take too long.

        Each case that needs a test of its own can double the condition.
        """
        if isinstance(value, Node) and value.weight > _MOST_TESTED_CASES and not value.is_table:
            tested = (case for case in self.list_sides(value) if not _is_plain(case))
            if sum(1 for _ in tested) > _MOST_TESTED_CASES:
                return ()
        return args_of(value, "select")

    def _compare_pointers(self, kind: str, a: HostValue, b: HostValue) -> Condition:
        if 0 in (a, b):
            root, path, offset = args_of(a or b, "address")
            if isinstance(root, Node) and not path and offset == 0:
                return self.compare(kind, a and root, b and root)
            return int(kind == "<" and a == 0)
        first, second = (args_of(self.to_address(side), "address") for side in (a, b))
        if first and first[:2] == second[:2]:
            return self.compare(kind, first[2], second[2])
        if first and second and kind == "==":
            if first[0] != second[0]:  # but an input may point into any object
                is_apart = not isinstance(first[0], Node) and not isinstance(second[0], Node)
            else:
                pairs = zip(first[1], second[1], strict=False)
                is_apart = first[2] == second[2] == 0 and any(
                    x != y and type(x) is type(y) and not isinstance(x, Node) for x, y in pairs
                )
            if is_apart:
                return NEVER
        return self.is_true(self.unknown("a comparison of pointers"))

    def to_address(self, pointer: HostValue) -> HostValue:
        """Return an input that is used as a pointer as the address of what it points to."""
        return self.make("address", pointer, (), 0) if op_of(pointer) in INPUT_OPS else pointer

    def _go_together(self, a: HostValue, b: HostValue) -> bool:
        """Tell whether two values are short tables that branch on the same test."""
        if not (isinstance(a, Node) and isinstance(b, Node) and a.is_table and b.is_table):
            return False
        if a.weight * b.weight > _HEAVIEST:
            return False
        return bool(self.conditions.tests_in(a.args[0]) & self.conditions.tests_in(b.args[0]))

    def _test(self, kind: str, value: HostValue, constant: int) -> Condition:
        """Return the condition for one test. One on `n / 4` becomes one on `n`."""
        sides = args_of(value, "div")
        if sides and isinstance(sides[1], int) and sides[1] > 0:
            if kind == "<" and constant > 0:
                return self.compare("<", sides[0], constant * sides[1])
            if kind == "==" and constant == 0:
                return self.compare("<", sides[0], sides[1])
        sides = args_of(value, "cdiv")
        if sides and isinstance(sides[1], int) and sides[1] > 0 and kind == "<":
            return self.compare("<", sides[0], (constant - 1) * sides[1] + 1)
        return self.add_test(ValueTest(kind, value, constant))

    def add_test(self, test: ValueTest) -> Condition:
        if test not in self._test_numbers:
            self._test_numbers[test] = len(self.tests)
            if test.kind != "opt-in":
                self._tests_of.setdefault(test.value, []).append(len(self.tests))
            self.tests.append(test)
        return self.conditions.branch(self._test_numbers[test])

    def find_test(self, kind: str, value: HostValue, constant: int) -> Condition | None:
        """Return the condition for a test, if the code has made that test."""
        number = self._test_numbers.get(ValueTest(kind, value, constant))
        return None if number is None else self.conditions.branch(number)

    def test_opt_in(self, size: HostValue) -> Condition:
        """Return the condition that the GPU grants an opt-in to so many bytes of shared memory."""
        return self.add_test(ValueTest("opt-in", size, 0))

    def list_leaves(self, value: HostValue) -> frozenset[Node]:
        """Return the inputs, facts and unknowns that a value is computed from."""
        if isinstance(value, int):
            return frozenset()
        if (leaves := self._results.get(("leaves", value))) is None:
            inner: Iterable[HostValue] = value.args
            if value.op == "sum":
                inner = split_sum(value)[1]
            elif value.op == "select":
                tests = self.conditions.tests_in(value.args[0])
                inner = [*value.args[1:], *(self.tests[number].value for number in tests)]
            leaves = frozenset([value])
            if value.op in (*_ON_NUMBERS, "select", "next_pow2", "prev_pow2"):
                leaves = frozenset().union(*map(self.list_leaves, inner))
            self._results["leaves", value] = leaves
        return leaves

    def trace_leaves(self, value: HostValue) -> set[Node]:
        """Return a value's leaves, and those of all that its unknowns depend on."""
        found, pending = set[Node](), [value]
        while pending:
            for leaf in self.list_leaves(pending.pop()) - found:
                found.add(leaf)
                if leaf.op in ("unknown", "turn"):
                    pending += (*self.sources.get(leaf, ()), *self.causes.get(leaf, ()))
                elif leaf.op in ("ratio", "log2"):
                    pending += leaf.args
        return found

    def list_mentioned(
        self, values: Iterable[HostValue], *, with_sources: bool = True
    ) -> set[Node]:
        """Return every node in some values, also in their indexes, calls and unknowns' sources."""
        found, pending = set[Node](), list[object](values)
        while pending:
            if isinstance(each := pending.pop(), tuple):
                pending += each
            elif isinstance(each, Node) and each not in found:
                found.add(each)
                pending += (*each.args, *(self.sources.get(each, ()) if with_sources else ()))
        return found

    def reads_argument(self, leaf: Node) -> bool:
        """Tell whether an input comes from a parameter, also through a function of numbers."""
        return any(
            map(is_argument, self.list_mentioned([leaf]) if leaf in self.callees else [leaf])
        )

    def list_versions(self, value: HostValue) -> frozenset[Node]:
        """Return the nodes in a value that make it differ from others with the same text."""
        if isinstance(value, int):
            return frozenset()
        if (found := self._results.get(("versions", value))) is None:
            if value.op in ("version", "unknown", "record"):
                found = frozenset([value])
            else:
                inner = list_operands(value) or [a for a in value.args if isinstance(a, Node)]
                found = frozenset().union(*map(self.list_versions, inner))
            self._results["versions", value] = found
        return found

    def list_choices(self, value: HostValue) -> frozenset[Condition]:
        """Return the conditions of the selects in a value."""
        if isinstance(value, int):
            return frozenset()
        if (choices := self._results.get(("choices", value))) is None:
            inner = map(self.list_choices, list_operands(value))
            choices = frozenset(args_of(value, "select")[:1]).union(*inner)
            self._results["choices", value] = choices
        return choices

    def factor(self, condition: Condition, neutral: Condition) -> list[Condition]:
        """Split a condition into parts that are joined by `and` or, with `neutral` NEVER, by `or`.

        Parts that others settle are dropped.
        """
        conditions = self.conditions
        if neutral == NEVER:
            return list(map(conditions.negate, self.factor(conditions.negate(condition), ALWAYS)))
        needed = conditions.list_needed(condition)
        for literal in list(needed):
            implied = self.find_implied(literal)
            condition = conditions.simplify(condition, conditions.both(literal, implied))
            if literal in needed:
                needed = [each for each in needed if conditions.simplify(each, implied) != ALWAYS]
        possible, numbers = ALWAYS, sorted(conditions.tests_in(condition))
        for test in map(conditions.branch, numbers if len(numbers) <= _MOST_RELATED else ()):
            possible = conditions.both(
                possible, conditions.choose(test, self.find_implied(test), ALWAYS)
            )
        rest = conditions.shortest(condition, possible)
        return sorted(
            [*needed, *conditions.split(rest)], key=lambda part: conditions.parts(part)[0]
        )

    def find_implied(self, condition: Condition) -> Condition:
        """Return what one test says about the other tests of its value: `n == 3` gives `n < 8`."""
        if not (literal := self.conditions.as_literal(condition)):
            return ALWAYS
        test, implied = self.tests[literal[0]], ALWAYS
        for number in self._tests_of.get(test.value, ()) if test.kind != "opt-in" else ():
            outcome = _decide(self.tests[number], test, literal[1])
            if outcome is not None and number != literal[0]:
                sides = (implied, NEVER) if outcome else (NEVER, implied)
                implied = self.conditions.branch(number, *sides)
        return implied

    def assume(self, guard: Condition, condition: Condition) -> Condition:
        """Add a condition to a guard. The result is NEVER if the guard rules it out."""
        if condition <= ALWAYS:
            return guard if condition else NEVER
        both = self.conditions.both
        if not both(guard, self.find_implied(condition)):
            return NEVER
        if not both(guard, self.find_implied(self.conditions.negate(condition))):
            return guard
        return both(guard, condition)


def _is_plain(value: HostValue) -> bool:
    return isinstance(value, int) or value.op == "address"


def _holds_objects(value: HostValue) -> bool:
    """Tell whether a select is between structs or addresses, by the first and the last of them."""
    ends = [value, value]
    for side in 1, 2:
        while sides := args_of(ends[side - 1], "select"):
            ends[side - 1] = sides[side]
    return any(op_of(end) in ("record", "address", "setting") for end in ends)


def _decide(test: ValueTest, given: ValueTest, holds: bool) -> bool | None:
    """Return the outcome of a test, if the outcome of another on the same value settles it."""
    if given.kind == "==":
        if not holds:
            return None
        return (
            given.constant < test.constant if test.kind == "<" else given.constant == test.constant
        )
    if holds:
        return test.kind == "<" if test.constant >= given.constant else None
    return False if test.constant < given.constant + (test.kind == "<") else None
