"""Writing values and conditions as formulas, in the language of specs."""

import keyword
import re
from collections.abc import Iterable
from math import gcd
from typing import NamedTuple

from vyre_cli.analysis.formula_syntax import ARITY, CONSTANTS
from vyre_cli.analysis.formula_values import BUILT_IN_NAMES
from vyre_cli.commands.scan.hostcode.algebra import Algebra, split_sum
from vyre_cli.commands.scan.hostcode.conditions import ALWAYS, NEVER, Condition
from vyre_cli.commands.scan.hostcode.pointers import list_owners
from vyre_cli.commands.scan.hostcode.values import (
    CHANGED_BY_A_LOOP,
    INPUT_OPS,
    HostValue,
    Node,
    ValueTest,
    args_of,
    op_of,
)
from vyre_cli.commands.scan.records import NOT_FOLLOWED, list_names, spell_formula
from vyre_cli.model.input_limits import FORMULA_CHARACTERS

# How tightly each form binds.
_CHOICE, _OR, _AND, _COMPARISON, _BITS, _SUM, _PRODUCT, _ATOM = range(8)
_INFIX = {
    "div": ("/", _PRODUCT),
    "mod": ("%", _PRODUCT),
    "shl": ("<<", _BITS),
    "shr": (">>", _BITS),
    "and": ("&", _BITS),
    "or": ("|", _BITS),
    "xor": ("^", _BITS),
}
_RESERVED = {*keyword.kwlist, *ARITY, *CONSTANTS, *BUILT_IN_NAMES, "none", "constant", "sizeof"}
_RESERVED -= {"threads"}  # a var of this name wins, and no formula here needs the built-in one
_ELIDED = "..."  # in an input's text, for what has no short one
_LONGEST_CALL = 60
_LONGEST_FORMULA = FORMULA_CHARACTERS.most // 2
_WHY_UNKNOWN = {
    "unset": "a variable that is not set",
    "turn": CHANGED_BY_A_LOOP,
    "occupancy": "the occupancy of another launch",
    "ratio": "floating-point arithmetic",
    "log2": "floating-point arithmetic",
}


class _Printed(NamedTuple):
    text: str
    level: int = _ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


class Printer:
    """Prints the formulas of one launch, and names their inputs.

    `known` gives the formulas of nodes that would otherwise be unknown.
    """

    def __init__(self, algebra: Algebra, turns: Iterable[Node], known: dict[Node, str]) -> None:
        self._algebra = algebra
        self._turns = {turn: "turn" + "'" * depth for depth, turn in enumerate(turns)}
        self._printed = {node: _Printed(text) for node, text in known.items()}
        self._known = known
        self._names: dict[str, str] = {}  # by text
        self._texts: dict[str, list[object]] = {}  # the values that share each
        self._is_first_call = False
        self._described: dict[tuple[Node, bool], str] = {}
        self._calls: dict[str, list[str]] = {}  # for which another file may have a formula
        self.members: set[str] = set()  # the inputs that are parts of `this`
        self.pointees: set[str] = set()  # those that go by the name of the pointer to them
        self.reasons: list[str] = []  # for each `?` that was printed

    def list_inputs(self, formulas: Iterable[str]) -> dict[str, str]:
        """Return the names that some formulas read, in order, each with its text in the source."""
        texts = {name: text for text, name in self._names.items()}
        names = (name for formula in formulas for name in list_names(formula))
        return {name: texts[name] for name in names if name in texts}

    def list_calls(self, inputs: Iterable[str]) -> dict[str, list[str]]:
        """Return the symbol and the arguments of each input that is a call on known numbers."""
        calls, names = dict[str, list[str]](), list(inputs)
        for name in names:
            call = self._calls.get(name)
            if call and name not in calls and NOT_FOLLOWED not in "".join(call):
                calls[name] = call
                names += self.list_inputs(call[1:])
        return calls

    def list_counters(self) -> tuple[str, ...]:
        """Return the names that were given to loops' turns."""
        return tuple(self._printed[turn].text for turn in self._turns if turn in self._printed)

    def is_known(self, value: HostValue) -> bool:
        return all(map(self._is_known_leaf, self._algebra.list_leaves(value)))

    def _is_known_leaf(self, leaf: Node) -> bool:
        if leaf.op == "unset":
            return bool(leaf.args[0])
        if leaf in self._algebra.last_turns and leaf not in self._turns:
            return self.is_known(self._algebra.last_turns[leaf])
        return leaf.op in ("fact", *INPUT_OPS) or leaf in self._turns or leaf in self._known

    def explain(self, value: HostValue) -> str:
        """Say what can't be followed in a value that is not known."""
        leaves = (
            each for each in self._algebra.list_leaves(value) if not self._is_known_leaf(each)
        )
        return _explain_leaf(min(leaves, key=lambda leaf: leaf.serial))

    def format_value(self, value: HostValue) -> str:
        return self._print(value).text

    def format_condition(self, condition: Condition) -> str:
        """Return a condition, ready to be joined to others with `and`."""
        return self._shorten(self._print_condition(condition)).within(_AND)

    def _format_aside(self, value: HostValue) -> str:
        """Return a formula whose `?` doesn't count as the launch's."""
        reasons, printed = len(self.reasons), dict(self._printed)
        text = self.format_value(value)
        if self.reasons[reasons:]:
            del self.reasons[reasons:]
            self._printed = printed  # so that the same `?` in a size gives its reason again
        return text

    def _shorten(self, printed: _Printed) -> _Printed:
        if len(printed.text) > _LONGEST_FORMULA:
            return self._unknown(f"a formula of more than {_LONGEST_FORMULA} characters")
        return printed

    def _unknown(self, reason: str) -> _Printed:
        self.reasons.append(reason)
        return _Printed(NOT_FOLLOWED)

    def _print(self, value: HostValue) -> _Printed:
        if isinstance(value, int):
            return _Printed(str(value), _ATOM if value >= 0 else _SUM)
        if value not in self._printed:
            self._printed[value] = self._shorten(self._print_node(value))
        return self._printed[value]

    def _print_node(self, node: Node) -> _Printed:
        match node.op, node.args:
            case "fact", [name]:
                return _Printed(name)
            case "sum", _:
                return self._print_sum(*split_sum(node))
            case "product", factors:
                return self._print_product(factors)
            case "select", [condition, 1, 0]:
                return self._print_condition(condition)
            case "select", [condition, then, otherwise]:
                test = self._print_condition(condition).within(_OR)
                first, second = self._print(then).within(_OR), self._print(otherwise).text
                return _Printed(f"{first} if {test} else {second}", _CHOICE)
            case "first call", [when, size]:
                return self._print_first_call(when, size)
            case "turn", _ if node in self._algebra.last_turns and node not in self._turns:
                return self._print(self._algebra.last_turns[node])
            case "none", _:
                return _Printed("none")
            case op, [a, b] if op in _INFIX:
                sign, level = _INFIX[op]
                left = self._print(a).within(_PRODUCT)
                return _Printed(f"{left} {sign} {self._print(b).within(_ATOM)}", level)
            case op, operands if op in ARITY:
                return self._print_call(op, operands)
        if not self._is_known_leaf(node):
            return self._unknown(_explain_leaf(node))
        text = self._spell_apart(node)
        is_earlier = self._is_first_call and self._algebra.reads_argument(node)
        name = self._name(f"{text} at the first call" if is_earlier else text)
        if self._is_member(node):
            self.members.add(name)
        if node.op == "deref":
            self.pointees.add(name)
        call = next(iter(args_of(node, "version")), node)
        if symbol := self._algebra.callees.get(call):
            self._calls[name] = [symbol, *map(self._format_aside, call.args[2:])]
        return _Printed(name)

    def _spell_apart(self, node: Node) -> str:
        """Return an input's text, with a `'` for each other input that has the same."""
        text, fields = self.describe(node), (args_of(e, "field") for e in list_owners(node))
        names = tuple(each[1] for each in fields if each and isinstance(each[1], str))
        spelled = self._algebra.list_mentioned([node], with_sources=False)
        is_vague = _ELIDED in text or "select" in map(op_of, spelled)
        identity = node if is_vague else (self._algebra.list_versions(node), names)
        if text.startswith(_ELIDED):
            text = self._algebra.variables.get(node, text)
        if identity not in (same := self._texts.setdefault(text, [])):
            same.append(identity)
        return text + "'" * same.index(identity)

    def _is_member(self, node: Node) -> bool:
        """Tell whether an input is read from `this`, and from no other input."""
        inputs = (each for each in self._algebra.list_mentioned([node]) if each.op == "input")
        return {each.args[0] for each in inputs} == {"this"}

    def _print_first_call(self, when: Condition, size: HostValue) -> _Printed:
        """Print the size of an opt-in that the first call made, or else this one."""
        now, printed = self._print(size), self._printed
        self._printed = {node: _Printed(text) for node, text in self._known.items()}
        self._is_first_call = True
        test, first = self._print_condition(when).within(_OR), self._print(size)
        self._printed, self._is_first_call = printed, False
        if when == ALWAYS:
            return first
        return _Printed(f"{first.within(_OR)} if {test} else {now.text}", _CHOICE)

    def _print_call(self, function: str, operands: Iterable[HostValue]) -> _Printed:
        return _Printed(f"{function}({', '.join(map(self.format_value, operands))})")

    def _print_product(self, factors: tuple[Node, ...]) -> _Printed:
        if len(factors) == 2:
            for quotient, divisor in factors, factors[::-1]:
                if args_of(quotient, "cdiv")[1:] == (divisor,):
                    return self._print_call("round_up", quotient.args)
        texts = [self._print(factor).within(_ATOM) for factor in factors]
        return _Printed(" * ".join(texts), _PRODUCT)

    def _print_term(self, term: Node, coefficient: int) -> _Printed:
        divisor = args_of(term, "cdiv")[1:]
        printed = self._print(term)
        if divisor and isinstance(divisor[0], int) and divisor[0] == coefficient:
            return self._print_call("round_up", term.args)
        if coefficient == 1:
            return printed
        return _Printed(f"{printed.within(_PRODUCT)} * {coefficient}", _PRODUCT)

    def _print_sum(self, constant: int, terms: dict[Node, int]) -> _Printed:
        common = gcd(constant, *terms.values())
        if common > 1 and len(terms) + bool(constant) > 1:
            inner = self._print_sum(constant // common, {t: c // common for t, c in terms.items()})
            return _Printed(f"({inner.text}) * {common}", _PRODUCT)
        parts = [(c > 0, self._print_term(term, abs(c))) for term, c in terms.items()]
        if constant:
            parts.append((constant > 0, _Printed(str(abs(constant)))))
        parts.sort(key=lambda part: not part[0])
        if len(parts) == 1 and parts[0][0]:
            return parts[0][1]
        text = "".join(f" {'+' if adds else '-'} {part.within(_PRODUCT)}" for adds, part in parts)
        return _Printed(text[3:] if parts[0][0] else f"-{text[3:]}", _SUM)

    def _print_condition(self, condition: Condition) -> _Printed:
        conditions = self._algebra.conditions
        if condition <= ALWAYS:
            return _Printed("true" if condition else "false")
        if literal := conditions.as_literal(condition):
            return self._print_test(self._algebra.tests[literal[0]], literal[1])
        if len(conditions.nodes_in(condition)) > _LONGEST_FORMULA // 20:
            return self._unknown("a condition that is too long")
        for neutral, word, level in (ALWAYS, " and ", _AND), (NEVER, " or ", _OR):
            if len(parts := self._algebra.factor(condition, neutral)) > 1:
                texts = (self._print_condition(part).within(level) for part in parts)
                return self._shorten(_Printed(word.join(texts), level))
            if parts != [condition]:
                return self._print_condition(parts[0] if parts else neutral)
        test, then, otherwise = conditions.parts(condition)
        first, second = (self._shorten(self._print_condition(side)) for side in (then, otherwise))
        question = self._print_test(self._algebra.tests[test], True).text
        return _Printed(f"{first.within(_OR)} if {question} else {second.text}", _CHOICE)

    def _print_test(self, test: ValueTest, holds: bool) -> _Printed:
        if test.kind == "opt-in":
            size = self._print(test.value).within(_SUM)
            return _Printed(
                f"{size} + static_shared {'<=' if holds else '>'} shared_optin", _COMPARISON
            )
        _, terms = split_sum(test.value)
        left = self._algebra.join_sum(0, {term: c for term, c in terms.items() if c > 0})
        right_terms = {term: -c for term, c in terms.items() if c < 0}
        constant, signs = test.constant, ("==", "!=")
        if test.kind == "<":
            signs = "<", ">="
            # `n <= 1024` reads better than `n < 1025`, and `a <= b` than `a < b + 1`.
            if constant == 1 or (constant % 2 and constant % 8 == 1):
                constant, signs = constant - 1, ("<=", ">")
        sides = (
            self._print(s).within(_SUM)
            for s in (left, self._algebra.join_sum(constant, right_terms))
        )
        return _Printed(f" {signs[not holds]} ".join(sides), _COMPARISON)

    def _name(self, text: str) -> str:
        """Return an input's name in formulas: `src_ne_2` for `src.ne[2]`."""
        if text not in self._names:
            name = re.sub(r"[^A-Za-z0-9_]+", " ", text).strip().replace(" ", "_")
            name = name if re.match("[A-Za-z_]", name) else f"_{name}"
            while name in _RESERVED or name in self._names.values():
                name += "_"
            self._names[text] = name
        return self._names[text]

    def describe(self, value: HostValue | str) -> str:
        """Return an input's text, much as the source has it."""
        if not isinstance(value, Node):
            return str(value)
        if (key := (value, self._is_first_call)) not in self._described:
            self._described[key] = self._describe_node(value)
        return self._described[key]

    def _describe_node(self, value: Node) -> str:
        match value.op, value.args:
            case "input" | "unset", [name, *_]:
                return str(name)
            case "string", [text]:
                return f'"{text}"'
            case "turn", _:
                return self._turns.get(value, NOT_FOLLOWED)
            case "deref" | "version", [pointer]:
                return self.describe(pointer)
            case "field", [parent, str(field)]:
                owner = self.describe(parent)
                if owner == "__closure":  # what a lambda has captured
                    return field.removeprefix("__")
                return str(field) if owner == "this" else f"{owner}.{field}"
            case "field", [parent, index]:
                return f"{self.describe(parent)}[{self.describe(index)}]"
            case "offset", [offset]:
                constant, terms = split_sum(offset)
                if len(terms) == 1 and not constant:
                    return self.describe(next(iter(terms)))
                return f"byte {self.describe(offset)}"
            case "call", [name, is_method, *arguments]:
                return self._describe_call(name, is_method, arguments)
            case "address", [root, _, _]:
                return self.describe(root) if isinstance(root, Node) else _ELIDED
            case "select", _:  # as of an object that only some paths have changed
                texts = set(map(self.describe, self._algebra.list_sides(value)))
                return texts.pop() if len(texts) == 1 else _ELIDED
            case "unknown" | "record" | "data" | "ratio" | "log2", _:
                return _ELIDED
        formula = self._format_aside(value)
        return spell_formula(formula, self.list_inputs([formula])).replace(NOT_FOLLOWED, _ELIDED)

    def _describe_call(self, name: str, is_method: bool, arguments: list[HostValue]) -> str:
        texts = [self.describe(argument) for argument in arguments]
        owner = texts.pop(0) if is_method else ""
        listed = ", ".join(texts)
        listed = listed if len(listed) <= _LONGEST_CALL else _ELIDED
        if owner and name == "operator[]":
            return f"{owner}[{listed}]"
        if owner and name in ("operator*", "operator->") and not listed:
            return owner
        return f"{owner}.{name}({listed})" if owner else f"{name}({listed})"


def _explain_leaf(leaf: Node) -> str:
    if leaf.op == "unknown":
        return str(leaf.args[0])
    return _WHY_UNKNOWN.get(leaf.op, "an address that is used as a number")
