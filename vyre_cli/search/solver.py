"""Finding the smallest point that satisfies a term with z3, which nothing else imports."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

import z3

from vyre_cli.analysis.terms import Term, subterms
from vyre_cli.search.smtlib import SmtScript
from vyre_cli.search.space import Axes, UndecidedError

# z3 counts its own steps, so the same search gets the same answer on every machine.
STEPS_PER_SEARCH = 2_000_000
_BACKSTOP_MS = 20_000  # for the few procedures that don't count theirs


def smallest(nodes: list[Term], axes: Axes) -> dict[str, int] | None:
    question = Query(nodes, axes)
    best = question.witness()
    if best is None:
        return None
    for number, (_, values) in enumerate(axes):
        symbol = question.symbols[number]
        # A solver's answer tends to lie on the boundary, so look just below it before halving.
        low, below = 0, True
        while low < (high := _index(values, best[number])):
            middle = high - 1 if below else (low + high - 1) // 2
            below = not below
            if better := question.witness(symbol <= values[middle]):
                best = better
            else:
                low = middle + 1
        question.solver.add(symbol == best[number])
    return {name: value for (name, _), value in zip(axes, best, strict=True)}


@lru_cache(maxsize=4096)
def is_satisfiable(condition: Term, axes: Axes) -> bool:
    return Query(subterms(condition), axes).witness() is not None


def _index(values: Sequence[int], value: int) -> int:
    return values.index(value) if isinstance(values, range) else bisect_left(values, value)


class Query:
    """One condition in the solver, and the budget that all narrowings of it share."""

    def __init__(self, nodes: list[Term], axes: Axes) -> None:
        script = SmtScript(nodes, axes)
        context = z3.Context()  # in a shared one, earlier searches would sway this one's steps
        self.solver = z3.SimpleSolver(ctx=context)
        self.solver.set(timeout=_BACKSTOP_MS, ctrl_c=False)
        self.solver.from_string(script.text)
        self.symbols = [z3.Int(symbol, context) for symbol in script.symbols.values()]
        self._last_step = self._steps() + STEPS_PER_SEARCH

    def _steps(self) -> int:
        statistics = self.solver.statistics()
        counted = "rlimit count" in statistics.keys()  # noqa: SIM118 (it is no mapping)
        return int(statistics.get_key_value("rlimit count")) if counted else 0

    def witness(self, *conditions: object) -> list[int] | None:
        self.solver.set(rlimit=max(self._last_step - self._steps(), 1))
        answer = self.solver.check(*conditions)
        if answer == z3.unknown:
            raise UndecidedError
        if answer == z3.unsat:
            return None
        model = self.solver.model()
        return [model.eval(symbol, model_completion=True).as_long() for symbol in self.symbols]
