"""Recognising the powers of two that loops and bit tricks compute."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of

LARGEST_SIZE = 2**31  # a loop that doubles a number is followed until it gets here
STEEPEST = 64  # the largest factor on a size that such a loop may run up to
_FEWEST_STEPS = 3
_FEWEST_FITTED = 5  # steps, since some line goes through any two
_ROUNDINGS: dict[str, Callable[[int], int]] = {
    "next_pow2": lambda n: 1 << max(n - 1, 0).bit_length(),
    "prev_pow2": lambda n: (1 << max(n, 0).bit_length()) // 2,
}


class _Form(NamedTuple):
    """`name((n * slope + shift) / part) * times / divisor`"""

    name: str
    times: int = 1
    divisor: int = 1
    slope: int = 1
    shift: int = 0
    part: int = 1

    def compute(self, size: int) -> int:
        power = _ROUNDINGS[self.name]((size * self.slope + self.shift) // self.part)
        return power * self.times // self.divisor

    def make(self, algebra: Algebra, size: HostValue) -> HostValue:
        moved = algebra.add(algebra.multiply(size, self.slope), self.shift)
        power = algebra.make(self.name, algebra.apply("div", moved, self.part))
        return algebra.apply("div", algebra.multiply(power, self.times), self.divisor)


def count_bits(algebra: Algebra, value: HostValue) -> HostValue:
    """Return how many bits a value needs, as a table that `name_power` can recognise."""
    bits: HostValue = LARGEST_SIZE.bit_length()
    for width in reversed(range(LARGEST_SIZE.bit_length())):
        bits = algebra.select(algebra.compare("<", value, 1 << width), width, bits)
    return bits


def name_power(algebra: Algebra, table: HostValue) -> HostValue:
    """Return a table of powers of two as `min(max(next_pow2(n), 32), 1024)` or the like.

    The formula never falls, so comparing both on each side of the table's steps proves them equal.
    """
    if not (isinstance(table, Node) and table.is_table):
        return table
    results = [case for case in algebra.list_cases(table) if isinstance(case, int)]
    if len(results) < _FEWEST_STEPS or any(n < 1 or n & (n - 1) for n in results):
        return table
    numbers = {
        n for when in algebra.list_cases(table).values() for n in algebra.conditions.tests_in(when)
    }
    tests = [algebra.tests[number] for number in sorted(numbers)]
    sizes = list(dict.fromkeys(test.value for test in tests))
    if len(sizes) > 2 or any(test.kind != "<" for test in tests):
        return table
    steps = {test.constant for test in tests} | {1 << n for n in range(LARGEST_SIZE.bit_length())}
    near = sorted({step + shift for step in steps for shift in (-1, 0, 1)})
    near = [n for n in near if 0 < n < LARGEST_SIZE // 2]
    points = [(n,) for n in near] if len(sizes) == 1 else list(product(near[::3], near))
    wanted = [_look_up(algebra, table, dict(zip(sizes, point, strict=True))) for point in points]
    low, high = min(results), max(results)
    firsts = {result: point[0] for result, point in zip(wanted[::-1], points[::-1], strict=True)}
    fitted = _fit_forms(firsts, high) if len(sizes) == 1 and len(results) >= _FEWEST_FITTED else ()

    def compute(form: _Form, size: int) -> int:
        return min(max(form.compute(size), low), high)

    forms = [
        form
        for form in (*_list_forms(), *sorted(fitted, key=lambda e: (bool(e.shift), e.part)))
        if all(compute(form, min(at)) == result for at, result in zip(points, wanted, strict=True))
    ]
    if not forms:
        return table
    at_zero = _look_up(algebra, table, {})  # which is anything, if a guard rules 0 out
    form = min(forms, key=lambda each: compute(each, 0) != at_zero)
    power = form.make(algebra, reduce(partial(algebra.apply, "min"), sizes))
    if low > form.times // form.divisor or form.name == "prev_pow2":
        power = algebra.apply("max", power, low)
    return algebra.apply("min", power, high) if high < LARGEST_SIZE // 2 else power


def _list_forms() -> Iterator[_Form]:
    for scale, name in product((1, 2, 4, 8, 16, 32), _ROUNDINGS):
        yield _Form(name, times=scale)
        yield _Form(name, divisor=scale)


def _fit_forms(firsts: Mapping[HostValue, int], high: int) -> Iterator[_Form]:
    """Yield the forms whose last two steps are at the sizes that first give a table's results."""
    if (width := firsts.get(high, 0) - firsts.get(high // 2, LARGEST_SIZE)) <= 0:
        return
    for name, last, before in (
        ("next_pow2", high // 2 + 1, high // 4 + 1),
        ("prev_pow2", high, high // 2),
    ):
        rise = max(last - before, 1)
        slope, part = max(round(rise / width), 1), max(round(width / rise), 1)
        least = part * last - slope * firsts[high]
        for shift in sorted(range(least, least + min(slope, STEEPEST)), key=abs):
            yield _Form(name, slope=slope, shift=shift, part=part)


def _look_up(algebra: Algebra, table: HostValue, point: dict[HostValue, int]) -> HostValue:
    def find_outcome(number: int) -> bool:
        test = algebra.tests[number]
        return point.get(test.value, 0) < test.constant

    while sides := args_of(table, "select"):
        table = sides[1] if algebra.conditions.holds(sides[0], find_outcome) else sides[2]
    return table
