"""The solver alone, on spaces that are small enough to be tried point by point."""

from itertools import product

import pytest

from vyre_cli.analysis.terms import equal, mod, subterms
from vyre_cli.search import solver
from vyre_cli.search.space import UndecidedError, variables

SPACE = {"a": range(-3, 30, 3), "b": (0, 1, 2, 5, 9, 10, 40)}
AXES = tuple(SPACE.items())


@pytest.mark.parametrize("divisor", [5, 7, 11])
def test_the_smallest_point_is_the_first_in_the_order_of_the_vars(divisor):
    a, b = variables(SPACE).values()
    for rest in range(divisor):
        points = (p for p in product(*SPACE.values()) if (p[0] + 2 * p[1]) % divisor == rest)
        found = solver.smallest(subterms(equal(mod(a + 2 * b, divisor), rest)), AXES)
        assert tuple(found.values()) == next(points)


@pytest.mark.parametrize(("total", "is_possible"), [(67, True), (66, False)])
def test_a_condition_holds_somewhere_or_nowhere(total, is_possible):
    a, b = variables(SPACE).values()
    assert solver.is_satisfiable(equal(a + b, total), AXES) is is_possible
    assert (solver.smallest(subterms(equal(a + b, total)), AXES) is not None) is is_possible


@pytest.mark.parametrize("steps", [0, 20])
def test_a_search_ends_with_its_budget(steps, monkeypatch):
    monkeypatch.setattr(solver, "STEPS_PER_SEARCH", steps)
    a, b = variables(SPACE).values()
    with pytest.raises(UndecidedError):
        solver.smallest(subterms(equal(mod(a + 2 * b, 7), 3)), AXES)


def test_the_narrowings_of_a_search_share_its_budget(monkeypatch):
    a, b = variables(SPACE).values()
    monkeypatch.setattr(solver, "STEPS_PER_SEARCH", 5000)
    query = solver.Query(subterms(equal(mod(a + 2 * b, 7), 3)), AXES)
    assert query.witness()
    with pytest.raises(UndecidedError):
        for _ in range(5000):  # each takes at least one step
            query.witness()


def test_the_smallest_is_found_whichever_point_the_solver_gives_first(monkeypatch):
    def give_largest(query, *conditions):
        (symbol,) = query.symbols
        passing = ([n] for n in reversed(values) if witness(query, symbol == n, *conditions))
        return next(passing, None)

    values, witness = range(9), solver.Query.witness
    monkeypatch.setattr(solver.Query, "witness", give_largest)
    for first in values[1:]:
        condition = variables({"n": values})["n"] >= first
        assert solver.smallest(subterms(condition), (("n", values),)) == {"n": first}
