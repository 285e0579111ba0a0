"""The formulas of loops that double a number, against the same loops in Python."""

from itertools import product

import pytest

from tests.integrations.projects import write

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("nvcc")]

FUNCTIONS = {
    "cdiv": lambda a, b: -(-a // b),
    "next_pow2": lambda n: 1 << max(n - 1, 0).bit_length(),
    "prev_pow2": lambda n: (1 << max(n, 0).bit_length()) // 2,
}
SIZES = [*range(200), *((1 << power) + shift for power in range(8, 24) for shift in range(-4, 5))]
ENDS = ["n", "n + 3", "n * 2", "n * 2 - 1", "n * 3", "n / 2", "n / 3", "(n + 1) / 2", "n * 4 + 1"]
LOOPS = list(product(["p < {}", "p * 2 <= {}"], ENDS, [1, 16]))


def evaluate(formula, **names):
    return eval(formula.replace("/", "//"), FUNCTIONS | names)


def scan(vyre, source):
    write("a.cu", f"__global__ void k() {{}}\n{source}")
    return vyre("scan", "a.cu", "-t", "t4", "-f", "json").json["sites"]


def test_a_doubling_loop_gets_a_short_formula_with_its_numbers(vyre):
    functions = (
        f"void f{number}(int n) {{ int p = {start}; while ({test.format(end)}) p *= 2; "
        "k<<<p, 32>>>(); }"
        for number, (test, end, start) in enumerate(LOOPS)
    )
    for site, (test, end, start) in zip(scan(vyre, "\n".join(functions)), LOOPS, strict=True):
        formula = site["grid"][0]
        assert site["read"] == "full" and len(formula) < 60, (test, end, start)
        for n in SIZES:
            p = start
            while evaluate(test.format(end), n=n, p=p):
                p *= 2
            assert evaluate(formula, n=n) == p, (formula, test, end, n)


def test_another_variable_that_overflows_ends_no_loop(vyre):
    loop = "int p = 1; long bytes = 1 << 28; while (p < n) p *= 2, bytes *= 2;"
    (site,) = scan(vyre, f"void f(int n) {{ {loop} k<<<p, 32>>>(); }}")
    assert site["grid"][0] == "next_pow2(n)"


def test_a_loop_that_only_stops_testing_a_size_keeps_its_last_turns(vyre):
    loop = "for (long s = 1 << 20; s <= 1 << 28; s *= 2)"
    body = "if (s <= 1 << 24 && s > n) break; k<<<dim3(1, s / 1024), 32>>>();"
    sites = scan(vyre, f"void f(long n) {{ {loop} {{ {body} }} }}")
    assert sorted(int(site["grid"][1]) for site in sites) == [1 << n for n in range(10, 19)]


def test_a_loop_over_three_axes_rounds_each(vyre):
    source = """
    static int round_up(int n) { int p = 1; while (p < n) p *= 2; return p; }
    void f(const int *sizes) {
        int p[3];
        for (int axis = 0; axis < 3; axis++) p[axis] = round_up(sizes[axis]);
        k<<<dim3(p[0], p[1], p[2]), 32>>>();
    }
    """
    (site,) = scan(vyre, source)
    assert site["grid"] == ["next_pow2(sizes)", "next_pow2(sizes[1])", "next_pow2(sizes[2])"]
