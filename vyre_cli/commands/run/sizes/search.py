"""Choosing the sizes to run: every power of two, and then a bisection for each distinct stop.

Failures are not monotonic. A library may choose another kernel for a larger size, and an integer
that wraps may fail only at some multiples. So one bisection of the range would miss stops.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

MOST_RUNS = 400  # enough for about ten stops in a range of 32 bits


class Outcome(NamedTuple):
    """What the search needs to know of one run."""

    stops: frozenset[Hashable] = frozenset()
    is_ceiling: bool = False  # no larger size is worth a run
    is_cut_short: bool = False  # by a limit of vyre's, which is too slow to bisect
    is_empty: bool = False  # it launched nothing, which says nothing of larger sizes


class SizeSearch:
    """`run` takes a size, and whether that size has been run before."""

    def __init__(self, least: int, most: int, run: Callable[[int, bool], Outcome]) -> None:
        self._least, self._most, self._run = least, most, run
        self._repeated: set[int] = set()
        self.outcomes: dict[int, Outcome] = {}
        self.unsteady: list[int] = []  # the sizes that failed in one run of two

    def search(self) -> bool:
        """Run the sizes. Return False if some edge is not settled after `MOST_RUNS`."""
        for _ in range(MOST_RUNS):
            if (size := next(self._list_next_sizes(), None)) is None:
                return True
            self._visit(size)
        return False

    def find_start(self) -> int:
        """Return the lowest size that ran and is not empty, or the lowest of all if none is."""
        sizes = (size for size, outcome in self.outcomes.items() if not outcome.is_empty)
        return min(sizes, default=self._least)

    def list_empty_start(self) -> list[int]:
        """Return the sizes that ran below the start. They are no stops, and don't work either."""
        start = self.find_start()
        return sorted(size for size in self.outcomes if size < start)

    def find_edges(self) -> dict[Hashable, int]:
        """Return the lowest size that had each stop, the lowest first."""
        edges: dict[Hashable, int] = {}
        for size in self._list_from_start():
            for stop in self.outcomes[size].stops:
                edges.setdefault(stop, size)
        return edges

    def find_largest_working(self) -> int | None:
        """Return the largest size that ran, and has no stop from the start up to it."""
        first = min(self.find_edges().values(), default=self._most + 1)
        return max((size for size in self._list_from_start() if size < first), default=None)

    def find_working_above(self, edge: int) -> int | None:
        working = (size for size, outcome in self.outcomes.items() if not outcome.stops)
        return min((size for size in working if size > edge), default=None)

    def _list_from_start(self) -> list[int]:
        start = self.find_start()
        return sorted(size for size in self.outcomes if size >= start)

    def _visit(self, size: int) -> None:
        before = self.outcomes.get(size)
        outcome = self.outcomes[size] = self._run(size, before is not None)
        if before is not None:
            self._repeated.add(size)
            if before.stops and not outcome.stops:
                self.unsteady.append(size)

    def _list_next_sizes(self) -> Iterator[int]:
        """Yield the sizes that still need a run. Only the first is sure to need it."""
        outcomes, start = self.outcomes, self.find_start()
        empty = self.list_empty_start()
        if empty and start - empty[-1] > 1 and not outcomes[start].is_cut_short:
            yield (empty[-1] + start) // 2
        for size in self._list_rising_sizes():
            if size not in outcomes:
                yield size
            lowest = outcomes[start]
            if outcomes[size].is_ceiling or (lowest.stops and not lowest.is_empty):
                break
        for edge in dict.fromkeys(self.find_edges().values()):
            below = max((size for size in outcomes if size < edge), default=edge - 1)
            if outcomes[edge].is_cut_short and len(outcomes[edge].stops) == 1:
                continue
            if edge - below > 1:
                yield (below + edge) // 2
            if edge not in self._repeated:
                yield edge
            # A wrap may fail at exactly the powers of two, and so at every larger size that ran.
            is_open = start < edge < self._most and not outcomes[edge].is_ceiling
            if is_open and edge + 1 not in outcomes:
                yield edge + 1

    def _list_rising_sizes(self) -> Iterator[int]:
        yield self._least
        bits = range(self._least.bit_length(), max(self._most - 1, 0).bit_length())
        yield from (1 << bit for bit in bits)
        yield self._most
