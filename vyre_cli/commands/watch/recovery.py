"""Telling which of its failed calls a program got over."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from vyre_cli.commands.watch.answers import CAPTURE_ERRORS
from vyre_cli.commands.watch.journal import Event
from vyre_cli.commands.watch.other_gpus import find_calling_library
from vyre_cli.programs.sites import strip_test_phase


class ProgramFate(NamedTuple):
    has_failed: bool = False
    passed_tests: Collection[str] = ()

    def mark_survived(self, events: Sequence[Event]) -> None:
        """Set `is_survived` in the failed calls of one process."""
        unmet_sizes: Counter[int] = Counter()
        for event in events:
            if event.kind == "allocation":
                unmet_sizes[event.number("size")] += event.repeats * (1 if event.code else -1)
        launching_later: set[str | None] = set()
        for event in reversed(events):
            if event.code:
                event.is_survived = (
                    not self.has_failed
                    or _name_test(event) in self.passed_tests
                    or (event.kind == "allocation" and unmet_sizes[event.number("size")] <= 0)
                    or find_calling_library(event.stack) in launching_later
                )
            elif event.kind == "launch" and (library := find_calling_library(event.stack)):
                launching_later.add(library)


def is_librarys_trial(event: Event) -> bool:
    """Tell whether one of NVIDIA's libraries only tried something, and then went on."""
    is_trial = event.is_survived and event.code not in CAPTURE_ERRORS
    return is_trial and bool(find_calling_library(event.stack))


def _name_test(event: Event) -> str:
    return strip_test_phase(os.fsdecode(event.stack.partition(b"\0test 0 ")[2]))
