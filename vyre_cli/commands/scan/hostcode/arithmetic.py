"""C's operators and math functions, on values of known types."""

from collections.abc import Sequence

from vyre_cli.commands.scan.hostcode.algebra import TOO_MANY_BRANCHES, Algebra, split_sum
from vyre_cli.commands.scan.hostcode.conditions import NEVER, Condition
from vyre_cli.commands.scan.hostcode.operands import CType
from vyre_cli.commands.scan.hostcode.powers import count_bits, name_power
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of, op_of

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!=", "u<", "u<=", "u>", "u>=", "u=", "<>"})
_OPERATORS = {
    "+": "sum",
    "*": "product",
    "/": "div",
    "%": "mod",
    "<<": "shl",
    ">>": "shr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "min": "min",
    "max": "max",
}
_REAL_OPS = ("ratio", "log2")
_FLOATING = "floating-point arithmetic"
_MOST_PAIRS = 64  # of the addresses that two pointers may hold, in their difference
_NEAR = 2**28  # a constant this close below 2^32 or 2^64 is a negative one that has wrapped


class Arithmetic:
    """Computes as C does on numbers, and without overflow on everything else."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._unsigned_names: set[str] = set()  # typedefs that were seen to wrap

    def compute(self, op: str, operands: Sequence[HostValue], ctype: CType) -> HostValue:
        """Return the result of a statement's operator, which has the type `ctype`."""
        algebra, a, b = self._algebra, operands[0], operands[-1]
        if op == "choose":
            return algebra.select(algebra.is_true(a), operands[1], b)
        if ctype.kind == "real" or op_of(a) in _REAL_OPS or op_of(b) in _REAL_OPS:
            return self._compute_real(op, a, b)
        if ctype.bits == 1:
            return self._compute_truth(op, algebra.is_true(a), algebra.is_true(b))
        if op == "-" and op_of(a) == op_of(b) == "select":
            first, second = algebra.list_sides(a), algebra.list_sides(b)
            if len(first) * len(second) > _MOST_PAIRS and "address" in map(op_of, first + second):
                return algebra.unknown(TOO_MANY_BRANCHES, a, b)
        if op in ("+", "-") and "address" in map(op_of, algebra.list_sides(a)):
            return algebra.map_sides(a, lambda side: self._move_address(op, side, b))
        if op == "-" and "address" in map(op_of, algebra.list_sides(b)):
            return self._move_address(op, a, b)
        if op == "+" and ctype.kind == "pointer":
            return algebra.map_sides(a, lambda side: self._move_address(op, side, b))
        match op:
            case "negate":
                result = algebra.multiply(a, -1)
            case "invert":
                result = algebra.subtract(-1, a)
            case "abs":
                result = algebra.apply("max", a, algebra.multiply(a, -1))
            case "-":
                result = algebra.subtract(a, b)
            case "&" if isinstance(a, Node) and isinstance(b, int):
                result = algebra.apply("and", a, self._unwrap(b, ctype))
            case _ if op in _OPERATORS:
                result = algebra.apply(_OPERATORS[op], a, b)
            case _:
                return algebra.unknown("a rotation of bits, or a like operation", a, b)
        if ctype.unsigned and ctype.bits < 32 and op in ("+", "-", "*", "<<", "negate", "invert"):
            modulus = 1 << ctype.bits
            lift = modulus if op in ("-", "negate", "invert") else 0
            return algebra.apply("mod", algebra.add(result, lift), modulus)
        if op in ("*", "<<") and isinstance(result, int):
            algebra.overflows += self._wrap(result, ctype) != result
        return self._wrap(name_power(algebra, result) if op == "<<" else result, ctype)

    def cast(self, value: HostValue, source: CType, ctype: CType) -> HostValue:
        algebra = self._algebra
        if op_of(value) == "select" and source.kind == "real":
            return algebra.map_sides(value, lambda side: self.cast(side, source, ctype))
        if op_of(value) in _REAL_OPS:
            return value if ctype.kind == "real" else self._round("floor", value)
        if source.kind == "real":
            return algebra.unknown(_FLOATING, value)
        if ctype.kind == "real":
            return algebra.make("ratio", value, 1)
        is_narrowed = ctype.unsigned and 0 < ctype.bits < min(source.bits, 32)
        if is_narrowed and isinstance(value, Node):
            return algebra.apply("mod", value, 1 << ctype.bits)
        return self._wrap(value, ctype) if isinstance(value, int) else value

    def compare(self, op: str, a: HostValue, b: HostValue, ctype: CType) -> Condition:
        """Return the condition `a op b`, for operands of the type `ctype`."""
        algebra, negate = self._algebra, self._algebra.conditions.negate
        op = {"u=": "==", "<>": "!="}.get(op, op.removeprefix("u"))
        if op not in COMPARISONS or ctype.kind == "real" or op_of(a) in _REAL_OPS:
            difference = args_of(self._compute_real("-", a, b), "ratio")
            if op not in COMPARISONS or not difference:
                return algebra.is_true(algebra.unknown(_FLOATING, a, b))
            a, b, ctype = difference[0], 0, CType("other")
        if op in ("==", "!="):
            equal = algebra.compare("==", a, b)
            return equal if op == "==" else negate(equal)
        low, high = (a, b) if op in ("<", ">=") else (b, a)
        less = algebra.compare("<", low, high)
        # GCC turns `1 <= n && n <= 8` into `(unsigned) (n - 1) <= 7`.
        is_unsigned = ctype.unsigned or ctype.name in self._unsigned_names
        if is_unsigned and high == 0:
            less = NEVER
        elif is_unsigned and isinstance(b, int) and isinstance(a, Node) and split_sum(a)[0] < 0:
            less = algebra.conditions.choose(algebra.compare("<", a, 0), int(low is b), less)
        return less if op in ("<", ">") else negate(less)

    def call_math(self, name: str, arguments: Sequence[HostValue]) -> HostValue | None:
        """Return the result of a function of math.h or a GCC built-in, or None for any other."""
        algebra, name = self._algebra, name.removeprefix("__builtin_")
        match name.removesuffix("f"), arguments:
            case "expect", [value, _]:
                return value
            case "eh_filter", _:
                return algebra.unknown("a value that depends on the type of an exception")
            case "constant_p" | "is_constant_evaluated", _:
                return 0
            case "clz" | "clzl" | "clzll", [value]:
                return algebra.subtract(32 if name == "clz" else 64, count_bits(algebra, value))
            case "ceil" | "floor" | "trunc" | "round" as how, [value]:
                return algebra.make("ratio", self._round(how, value), 1)
            case "log2", [value] if args_of(value, "ratio")[1:] == (1,):
                return algebra.make("log2", args_of(value, "ratio")[0])
            case "exp2", [exponent]:
                return self.call_math("pow", [algebra.make("ratio", 2, 1), exponent])
            case "pow", [base, exponent] if args_of(base, "ratio") == (2, 1):
                if args_of(exponent, "ratio")[1:] != (1,):
                    return algebra.unknown(_FLOATING, exponent)
                power = algebra.apply("shl", 1, args_of(exponent, "ratio")[0])
                return algebra.make("ratio", name_power(algebra, power), 1)
            case "fmin" | "fmax" as which, [a, b]:
                return self._compute_real(which[1:], a, b)
            case "sqrt" | "cbrt" | "pow" | "log" | "log2" | "log10" | "exp", _:
                return algebra.unknown(_FLOATING, *arguments)
            case "abs" | "labs" | "llabs", [value]:
                return self.compute("abs", [value], CType("other"))
        return None

    def _compute_truth(self, op: str, a: Condition, b: Condition) -> HostValue:
        conditions = self._algebra.conditions
        if op == "invert":
            return self._algebra.from_condition(conditions.negate(a))
        if op == "^":
            return self._algebra.from_condition(conditions.choose(a, conditions.negate(b), b))
        join = conditions.both if op in ("&", "min") else conditions.either
        return self._algebra.from_condition(join(a, b))

    def _move_address(self, op: str, address: HostValue, b: HostValue) -> HostValue:
        algebra = self._algebra
        if op == "-" and op_of(b) == "select":
            return algebra.map_sides(b, lambda side: self._move_address(op, address, side))
        if isinstance(address, int) and isinstance(b, int):
            return address + b if op == "+" else address - b
        parts, other = (args_of(algebra.to_address(side), "address") for side in (address, b))
        if parts and op == "+":
            step = self._unwrap(b, CType("other")) if isinstance(b, int) else b
            return algebra.make("address", *parts[:2], algebra.add(parts[2], step))
        if parts and parts[:2] == other[:2]:
            return algebra.subtract(parts[2], other[2])
        return algebra.unknown("pointer arithmetic", address, b)

    def _wrap(self, value: HostValue, ctype: CType) -> HostValue:
        """Fit a number into its type. In a formula, turn `n + 4294967295` back into `n - 1`."""
        if isinstance(value, int):
            if not ctype.bits:
                return value
            least = 0 if ctype.unsigned else -(1 << (ctype.bits - 1))
            return (value - least) % (1 << ctype.bits) + least
        if value.is_table:
            return self._algebra.map_sides(value, lambda side: self._wrap(side, ctype))
        if value.op != "sum" or (ctype.kind == "integer" and not ctype.unsigned):
            return value
        constant, terms = split_sum(value)
        unwrapped = {term: self._unwrap(coefficient, ctype) for term, coefficient in terms.items()}
        return self._algebra.join_sum(self._unwrap(constant, ctype), unwrapped)

    def _unwrap(self, number: int, ctype: CType) -> int:
        for bits in (ctype.bits,) if ctype.bits else (64, 32):
            modulus = 1 << bits
            near = min(_NEAR, modulus // 2)
            if number >= modulus - near and (number + near) % modulus < 2 * near:
                self._unsigned_names.update([ctype.name] if ctype.name else [])
                return (number + near) % modulus - near
        return number

    def _compute_real(self, op: str, a: HostValue, b: HostValue) -> HostValue:
        algebra, multiply = self._algebra, self._algebra.multiply
        if not (op_of(a) == op_of(b) == "ratio"):
            return algebra.unknown(_FLOATING, a, b)
        (p, q), (r, s) = args_of(a, "ratio"), args_of(b, "ratio")
        if op in ("*", "/"):
            r, s = (r, s) if op == "*" else (s, r)
            return algebra.make("ratio", multiply(p, r), multiply(q, s))
        if q != s:
            p, r, q = multiply(p, s), multiply(r, q), multiply(q, s)
        if op == "-":
            return algebra.make("ratio", algebra.subtract(p, r), q)
        if op in ("+", "min", "max"):
            return algebra.make("ratio", algebra.apply(_OPERATORS[op], p, r), q)
        return algebra.unknown(_FLOATING, a, b)

    def _round(self, how: str, value: HostValue) -> HostValue:
        algebra = self._algebra
        if (operand := args_of(value, "log2")) and how != "round":
            if how == "ceil":
                return count_bits(algebra, algebra.add(operand[0], -1))
            return algebra.apply("max", algebra.add(count_bits(algebra, operand[0]), -1), 0)
        if not (ratio := args_of(value, "ratio")):
            return algebra.unknown(_FLOATING, value)
        if how == "round":
            doubled = algebra.add(algebra.multiply(ratio[0], 2), ratio[1])
            return algebra.apply("div", doubled, algebra.multiply(ratio[1], 2))
        return algebra.apply("cdiv" if how == "ceil" else "div", *ratio)
