"""Each operation in SMT-LIB has Python's value, with few values on a side and with many."""

import operator
from itertools import product

import pytest
import z3

from vyre_cli.analysis import terms
from vyre_cli.analysis.terms import equal, power, subterms
from vyre_cli.search.smtlib import HIGHEST_DEGREE, HIGHEST_POWER, SmtScript
from vyre_cli.search.space import UndecidedError, variables

FEW, MANY, NARROW = range(1, 4), range(1, 1000), range(900, 1000)
OPERATIONS = {
    "mul": (operator.mul, operator.mul),
    "div": (terms.div, operator.floordiv),
    "mod": (terms.mod, operator.mod),
    "bits": (lambda a, b: terms.bit_length(a + b), lambda a, b: (a + b).bit_length()),
    "negative": (lambda a, b: a * -1 + b, lambda a, b: b - a),
    "choice": (lambda a, b: terms.select(a - 1, b, 0), lambda a, b: b if a - 1 else 0),
    "power": (lambda a, b: power(a, terms.mod(b, 3)) * b, lambda a, b: a ** (b % 3) * b),
}


def write(condition, space):
    return SmtScript(subterms(condition), tuple(space.items())).text


def holds_somewhere(condition, space):
    solver = z3.SimpleSolver()
    solver.from_string(write(condition, space))
    return solver.check() == z3.sat


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("sides", [(FEW, MANY), (MANY, FEW), (MANY, NARROW)], ids=str)
def test_an_operation_has_its_value_at_the_ends_of_its_ranges(name, sides):
    space, (on_terms, on_numbers) = dict(zip("ab", sides, strict=True)), OPERATIONS[name]
    a, b = variables(space).values()
    for x, y in product(*((side[0], side[-1]) for side in sides)):
        is_right = equal(on_terms(a, b), on_numbers(x, y))
        assert holds_somewhere(equal(a, x) & equal(b, y) & is_right, space), (x, y)


@pytest.mark.parametrize(("few", "cases"), [("a", 3), ("b", 3)])
def test_a_product_is_written_as_a_case_for_each_value_of_its_smaller_side(few, cases):
    space = {"a": range(1, 10), "b": range(1, 10)} | {few: FEW}
    a, b = variables(space).values()
    assert write(equal(a * b, 6), space).count("(* ") == cases


@pytest.mark.parametrize(
    ("exponents", "is_written"),
    [
        ([HIGHEST_POWER], True),
        ([HIGHEST_POWER + 1], False),
        ([HIGHEST_POWER, HIGHEST_DEGREE // HIGHEST_POWER], True),
        ([5, 5, 3], False),
    ],
)
def test_a_power_of_many_values_is_written_up_to_a_limit(exponents, is_written):
    space = {"a": MANY}
    term = variables(space)["a"]
    for exponent in exponents:
        term = power(term - 1, exponent)
    if is_written:
        assert "(* 1 1 " in write(term < 256, space)
    else:
        with pytest.raises(UndecidedError):
            write(term < 256, space)
