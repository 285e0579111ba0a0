"""The search against brute force, on programs that are made of a few conditions on the size."""

import random

import pytest

from vyre_cli.commands.run.sizes.search import MOST_RUNS, Outcome, SizeSearch


def generate_program(seed):
    """Return a range, and a function from a size to its outcome. The lowest size works.

    Each stop holds from some size on, or in a window that has a power of two. A program that is
    out of memory ends there, and so hides the stops that come later in it.
    """
    rng = random.Random(seed)
    least = rng.choice([0, 1, 1, 3, 16, 100])
    most = least + rng.choice([0, 1, 7, 500, 3000])
    conditions = []
    for name in range(rng.randrange(5)):
        start = rng.randint(least + 1, 2 * most + 2)
        power = 1 << (start - 1).bit_length()
        conditions.append((name, start, rng.choice([10**9, rng.randint(power, 2 * power)])))
    if rng.random() < 0.5:
        memory = "memory", rng.randint(least + 1, 2 * most + 2), 10**9
        conditions.insert(rng.randint(0, len(conditions)), memory)
        # A window that only begins after the last power of two under the ceiling may be hidden.
        conditions = [c for c in conditions if c is memory or 2 * c[1] < memory[1]]

    def program(size, is_again=False):
        stops = set()
        for name, first, last in conditions:
            if first <= size <= last:
                stops.add(name)
            if "memory" in stops:
                break
        return Outcome(frozenset(stops), is_ceiling="memory" in stops)

    return least, most, program


def search(least, most, program):
    sizes = []
    found = SizeSearch(least, most, lambda size, again: sizes.append(size) or program(size, again))
    assert found.search()
    return found, sizes


def test_every_edge_is_the_one_that_brute_force_finds():
    with_several = 0
    for seed in range(400):
        least, most, program = generate_program(seed)
        expected = {}
        for size in range(least, most + 1):
            for stop in program(size).stops:
                expected.setdefault(stop, size)
        found, sizes = search(least, most, program)
        assert found.find_edges() == expected, seed
        assert found.find_largest_working() == min(expected.values(), default=most + 1) - 1, seed
        assert all(sizes.count(edge) == 2 for edge in expected.values()), seed
        assert sizes[0] == least and all(least <= size <= most for size in sizes), seed
        assert len(sizes) <= (len(expected) + 1) * (most.bit_length() + 2), seed
        with_several += len(expected) > 1
    assert with_several > 30


def fails_if(condition, **traits):
    def program(size, is_again):
        return Outcome(frozenset("x"), **traits) if condition(size, is_again) else Outcome()

    return program


def test_no_other_size_runs_if_the_lowest_fails():
    found, sizes = search(3, 1000, fails_if(lambda *_: True))
    assert (found.find_largest_working(), sizes) == (None, [3, 3])


@pytest.mark.parametrize("start", [1, 2, 37, 64, 65, 1000])
@pytest.mark.parametrize("last", [0, 40, 700, 1000])
@pytest.mark.parametrize("is_empty", [False, True], ids=["refused", "launches vanish"])
def test_empty_sizes_below_the_first_launch_are_no_stop(start, last, is_empty):
    def program(size, is_again):
        if size < start or (size > last and is_empty):
            return Outcome(frozenset(["empty"]), is_empty=True)
        return Outcome(frozenset("x" if size > last else ""))

    found, _ = search(0, 1000, program)
    if is_empty and not any(start <= size <= last for size in found.outcomes):
        assert (found.find_largest_working(), found.find_edges()) == (None, {"empty": 0})
        return
    assert found.find_start() == start
    assert found.find_largest_working() == (last if last >= start else None)
    assert list(found.find_edges().values()) == ([max(start, last + 1)] if last < 1000 else [])


def test_a_failure_at_the_multiples_of_a_power_of_two_is_seen_to_end():
    found, _ = search(1, 4096, fails_if(lambda size, _: size % 256 == 0))
    assert (found.find_edges(), found.find_working_above(256)) == ({"x": 256}, 257)


def test_a_failure_that_does_not_come_again_is_no_edge():
    found, _ = search(1, 100, fails_if(lambda size, again: size > 70 or (size == 8 and not again)))
    assert (found.find_edges(), found.unsteady) == ({"x": 71}, [8])


def test_a_run_that_was_cut_short_is_the_last():
    slow = fails_if(lambda size, _: size > 5, is_ceiling=True, is_cut_short=True)
    found, sizes = search(1, 1000, slow)
    assert (found.find_largest_working(), sizes) == (4, [1, 2, 4, 8])


@pytest.mark.parametrize("most", [10**6, 2**63 - 1])
def test_a_program_that_fails_anew_at_every_size_is_given_up(most):
    found = SizeSearch(1, most, lambda size, _: Outcome(frozenset([size] if size > 9 else [])))
    assert not found.search()
    assert len(found.outcomes) <= MOST_RUNS and found.find_largest_working() == 9
