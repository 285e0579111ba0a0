"""How the code reacts to the status of an opt-in or a launch, and to exceptions."""

from collections.abc import Iterable

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.conditions import Condition
from vyre_cli.commands.scan.hostcode.values import HostValue, Node


class Statuses:
    """`fatal_opt_ins` holds the tests of the opt-ins whose refusal ends the program."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra, self._conditions = algebra, algebra.conditions
        self.fatal_opt_ins: set[int] = set()
        self._failures: set[HostValue] = set()

    def make_failure(self, reason: str) -> Node:
        """Return an unknown value that is 0 in a good run."""
        self._failures.add(status := self._algebra.unknown(reason))
        return status

    def is_failure(self, value: HostValue) -> bool:
        return value in self._failures

    def assume_success(self, condition: Condition) -> Condition:
        """Return what is left of a condition if no launch fails and nothing throws."""
        tests = self._algebra.tests
        outcomes = {
            n: tests[n].constant == 0 if tests[n].kind == "==" else tests[n].constant > 0
            for n in self._conditions.tests_in(condition)
            if tests[n].value in self._failures
        }
        return self._conditions.restrict(condition, outcomes)

    def list_opt_in_tests(self, conditions: Iterable[Condition]) -> set[int]:
        numbers = (n for condition in conditions for n in self._conditions.tests_in(condition))
        return {n for n in numbers if self._algebra.tests[n].kind == "opt-in"}

    def pass_check(self, guard: Condition, when: Condition) -> Condition:
        """Keep CUDA's status out of the condition under which a check doesn't abort.

        A refused opt-in that ends the program is a limit, and not a reason to look no further.
        """
        when = self.assume_success(when) or when
        fatal = {n for n in self.list_opt_in_tests([when]) if self._needs_grant(guard, when, n)}
        self.fatal_opt_ins |= fatal
        return self._conditions.restrict(when, dict.fromkeys(fatal, True))

    def note_abort(self, guard: Condition) -> None:
        """Remember an opt-in whose refusal was the last test on a path that ends the program."""
        last, if_granted, _ = self._conditions.parts(self.assume_success(guard))
        if last >= 0 and self._algebra.tests[last].kind == "opt-in" and not if_granted:
            self.fatal_opt_ins.add(last)

    def is_fallback(self, guard: Condition, test: int) -> bool:
        """Tell whether a guard holds somewhere only because an opt-in is refused."""
        guard = self.assume_success(guard)
        granted, refused = (self._conditions.restrict(guard, {test: n}) for n in (True, False))
        return bool(self._conditions.choose(granted, 0, refused))

    def _needs_grant(self, guard: Condition, when: Condition, test: int) -> bool:
        """Tell whether refusing an opt-in can stop a path that granting it lets through."""
        granted, refused = (self._conditions.restrict(when, {test: n}) for n in (True, False))
        return bool(self._conditions.both(guard, self._conditions.choose(refused, 0, granted)))
