"""Counting the work of a scan in statements, against its limits."""

import time

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.conditions import ScanLimitError
from vyre_cli.model.input_limits import SCAN_CALL_DEPTH, SCAN_SECONDS, SCAN_STEPS

_CHOICES_IN_A_STEP = 3  # so many between conditions or values take as long as running a statement
_STEPS_BETWEEN_LOOKS = 100  # at the clock


class LongHelperError(Exception):
    """A function that launches nothing has run for too long to be worth following."""


class StepBudget:
    def __init__(self, algebra: Algebra, deadline: float) -> None:
        self._algebra = algebra
        self._deadline = deadline  # in CPU time
        self._statements = self._next_look = 0
        algebra.conditions.watch = lambda: self.spend(0)
        self.last_helper_step: int | None = None  # set while a function that launches nothing runs

    @property
    def steps(self) -> int:
        choices = self._algebra.conditions.count_choices() + self._algebra.mapped_sides
        return self._statements + choices // _CHOICES_IN_A_STEP

    def spend(self, statements: int) -> None:
        self._statements += statements
        steps = self.steps
        if self.last_helper_step and steps > self.last_helper_step:
            raise LongHelperError
        if steps > SCAN_STEPS.most:
            raise ScanLimitError(SCAN_STEPS)
        if steps >= self._next_look:
            self._next_look = steps + _STEPS_BETWEEN_LOOKS
            if time.process_time() > self._deadline:
                raise ScanLimitError(SCAN_SECONDS)

    def check_depth(self, calls: int) -> None:
        if calls > SCAN_CALL_DEPTH.most:
            raise LongHelperError if self.last_helper_step else ScanLimitError(SCAN_CALL_DEPTH)
