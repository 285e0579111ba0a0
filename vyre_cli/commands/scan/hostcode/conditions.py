"""Conditions as binary decision diagrams, in which equal conditions are the same number.

That is what keeps guards short: where the two sides of an `if` meet again, its test is gone.
"""

from collections.abc import Callable, Collection, Mapping

from vyre_cli.model.input_limits import SCAN_CONDITIONS

Condition = int
NEVER, ALWAYS = 0, 1


class ScanLimitError(Exception):
    """The code is past one of the limits on a scan."""


class Conditions:
    """Builds conditions over numbered tests. The newest is on top, where it is cheap to add."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, Condition, Condition]] = [(-1, 0, 0), (-1, 1, 1)]
        self._numbers: dict[tuple[int, Condition, Condition], Condition] = {}
        self._chosen: dict[tuple[Condition, Condition, Condition], Condition] = {}
        self._simplified: dict[tuple[Condition, Condition], Condition] = {}
        self._tests: dict[Condition, frozenset[int]] = {}
        self.watch: Callable[[], None] | None = None  # called now and then; it may stop the work

    def branch(
        self, test: int, then: Condition = ALWAYS, otherwise: Condition = NEVER
    ) -> Condition:
        """Return the condition that branches on a test, which is newer than those of its sides."""
        if then == otherwise:
            return then
        node = test, then, otherwise
        if (number := self._numbers.get(node)) is None:
            number = self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
        return number

    def count_choices(self) -> int:
        """Return how much work it has been to combine conditions."""
        return len(self._chosen)

    def clear_cache(self) -> None:
        """Forget past results, and with them the count that the limit on conditions is about."""
        self._chosen.clear()
        self.watch = None

    def parts(self, condition: Condition) -> tuple[int, Condition, Condition]:
        """Return a condition's top test, and what is left of it where that holds and where not."""
        return self._nodes[condition]

    def as_literal(self, condition: Condition) -> tuple[int, bool] | None:
        """Return the test and the outcome, if a condition is just one test."""
        test, then, otherwise = self._nodes[condition]
        return (test, then == ALWAYS) if then + otherwise == 1 else None

    def both(self, a: Condition, b: Condition) -> Condition:
        return self.choose(a, b, NEVER)

    def either(self, a: Condition, b: Condition) -> Condition:
        return self.choose(a, ALWAYS, b)

    def negate(self, a: Condition) -> Condition:
        return self.choose(a, NEVER, ALWAYS)

    def choose(self, a: Condition, b: Condition, c: Condition) -> Condition:
        """Return `b if a else c`."""
        if a <= ALWAYS or b == c:
            return b if a else c
        if b == ALWAYS and c == NEVER:
            return a
        if (found := self._chosen.get((a, b, c))) is None:
            if len(self._chosen) > SCAN_CONDITIONS.most:
                raise ScanLimitError(SCAN_CONDITIONS)
            if self.watch and not len(self._chosen) % 4096:
                self.watch()
            test = max(self._nodes[a][0], self._nodes[b][0], self._nodes[c][0])
            (a1, a0), (b1, b0) = self._split(a, test), self._split(b, test)
            c1, c0 = self._split(c, test)
            found = self.branch(test, self.choose(a1, b1, c1), self.choose(a0, b0, c0))
            self._chosen[a, b, c] = found
        return found

    def _split(self, condition: Condition, test: int) -> tuple[Condition, Condition]:
        top, then, otherwise = self._nodes[condition]
        return (then, otherwise) if top == test else (condition, condition)

    def simplify(self, condition: Condition, given: Condition) -> Condition:
        """Return a short condition that is the same as this one wherever `given` holds."""
        if condition <= ALWAYS or given <= ALWAYS:
            return condition
        if condition == given:
            return ALWAYS
        if (found := self._simplified.get((condition, given))) is None:
            test, then, otherwise = self._nodes[condition]
            given_test, if_true, if_false = self._nodes[given]
            if given_test > test:
                found = self.simplify(condition, self.either(if_true, if_false))
            else:
                if_true, if_false = self._split(given, test)
                then, otherwise = self.simplify(then, if_true), self.simplify(otherwise, if_false)
                found = self.branch(
                    test, then if if_true else otherwise, otherwise if if_false else then
                )
            self._simplified[condition, given] = found
        return found

    def shortest(self, condition: Condition, given: Condition) -> Condition:
        """Simplify a condition, unless that makes it longer."""
        choices = condition, self.simplify(condition, given)
        return min(choices, key=lambda each: len(self.nodes_in(each)))

    def tests_in(self, condition: Condition) -> frozenset[int]:
        if condition not in self._tests:
            nodes = self.nodes_in(condition)
            self._tests[condition] = frozenset(self._nodes[node][0] for node in nodes)
        return self._tests[condition]

    def nodes_in(self, condition: Condition) -> set[Condition]:
        found: set[Condition] = set()
        pending = [condition]
        while pending:
            if (node := pending.pop()) > ALWAYS and node not in found:
                found.add(node)
                pending += self._nodes[node][1:]
        return found

    def list_needed(self, condition: Condition) -> list[Condition]:
        """Return the tests, or their negations, that hold on every path to ALWAYS."""
        needs = {NEVER: -1, ALWAYS: 0}  # two bits for each test, of which the lower is for true
        for node in sorted(self.nodes_in(condition)):  # children are older
            test, then, otherwise = self._nodes[node]
            needs[node] = (needs[then] | 1 << 2 * test) & (needs[otherwise] | 2 << 2 * test)
        return [
            self.branch(test, *sides)
            for test in sorted(self.tests_in(condition))
            for bit, sides in enumerate([(ALWAYS, NEVER), (NEVER, ALWAYS)])
            if needs[condition] >> 2 * test + bit & 1
        ]

    def forget(self, condition: Condition, tests: Collection[int]) -> Condition:
        """Return where a condition holds for some outcome of these tests."""
        if not tests:
            return condition

        def join(test: int, then: Condition, otherwise: Condition) -> Condition:
            if test in tests:
                return self.either(then, otherwise)
            return self.branch(test, then, otherwise)

        return self._rebuild(condition, {}, join)

    def restrict(self, condition: Condition, outcomes: Mapping[int, bool]) -> Condition:
        """Return what is left of a condition where some tests have these outcomes."""
        if not outcomes:
            return condition

        def join(test: int, then: Condition, otherwise: Condition) -> Condition:
            if test in outcomes:
                return then if outcomes[test] else otherwise
            return self.branch(test, then, otherwise)

        return self._rebuild(condition, {}, join)

    def _rebuild(
        self,
        condition: Condition,
        done: dict[Condition, Condition],
        join: Callable[[int, Condition, Condition], Condition],
    ) -> Condition:
        for node in sorted(self.nodes_in(condition) - done.keys()):  # children are older
            test, then, otherwise = self._nodes[node]
            done[node] = join(test, done.get(then, then), done.get(otherwise, otherwise))
        return done.get(condition, condition)

    def holds(self, condition: Condition, outcome_of: Callable[[int], bool]) -> bool:
        while condition > ALWAYS:
            test, then, otherwise = self._nodes[condition]
            condition = then if outcome_of(test) else otherwise
        return condition == ALWAYS

    def split(self, condition: Condition) -> list[Condition]:
        """Split a condition into parts that must all hold, at each node on every path to ALWAYS."""
        if condition <= ALWAYS:
            return [] if condition else [NEVER]
        nodes = sorted(self.nodes_in(condition), key=lambda node: -self._nodes[node][0])
        dividers, frontier = [], {condition}
        for node in nodes:
            if frontier == {node}:
                dividers.append(node)
            frontier.remove(node)
            frontier.update(side for side in self._nodes[node][1:] if side != NEVER)
        below = [*dividers[1:], ALWAYS]
        pairs = zip(dividers, below, strict=True)
        return [self._rebuild(top, {end: ALWAYS}, self.branch) for top, end in pairs]
