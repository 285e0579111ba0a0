"""A pytest suite. Each test's name ends in its verdict on an A100."""

import unittest

import pytest
import torch
from suite_testing import assert_trains

LARGE = 1 << 21


def attend(batch):
    x = torch.ones(batch, 2, 4, 16, dtype=torch.half, device="cuda")
    return torch.nn.functional.scaled_dot_product_attention(x, x, x)


def test_small_ok():
    assert torch.arange(4, device="cuda").sum().item() == 6


def test_repeat_ok():
    assert torch.arange(4, device="cuda").sum().item() == 6


def test_wrong_unknown():
    assert torch.arange(4, device="cuda").sum().item() == 7


def test_large_ok():
    x = torch.ones(LARGE, device="cuda")
    torch.testing.assert_close(x + x, 2 * x)
    assert torch.equal(x.cumsum(0), x.cumsum(0))
    assert (x - x).abs().max().item() < 1e-9


@pytest.mark.parametrize("turn", [1, 2])
def test_after_a_comparison_blocked(turn):
    x = torch.ones(LARGE, device="cuda")
    assert torch.allclose(x + x, 2 * x)
    attend(65536)  # refused


def test_in_a_helper_blocked():
    assert_trains(torch.ones(LARGE, device="cuda"), lambda: attend(65536))


def run_case(x):
    assert torch.allclose(x + x, 2 * x)


def test_other_spellings_ok():
    run_case(x := torch.ones(LARGE, device="cuda"))
    if not torch.equal(x + x, 2 * x):
        pytest.fail("they differ")


@pytest.fixture(scope="module")
def total():
    return torch.ones(LARGE, device="cuda").sum().item()


@pytest.mark.parametrize("turn", [1, 2])
def test_shared_fixture_ok(total, turn):
    assert total == LARGE


def launch_on_hopper(x):
    assert torch.cuda.get_device_capability() >= (9, 0), "needs Hopper"
    return x + x


def test_assertion_of_the_code_under_test_unknown():
    x = torch.ones(LARGE, device="cuda")
    assert torch.allclose(x + x, 2 * x)
    torch.testing.assert_close(launch_on_hopper(x), 2 * x)


def test_count_unknown():
    count = (torch.ones(LARGE, device="cuda") > 0).sum().item()
    torch.ones(count + 1, device="cuda")


def test_behind_a_made_up_or_unknown():
    x = torch.ones(LARGE, device="cuda")
    assert not torch.equal(x + x, x) or attend(65536).any()  # skips


def test_before_a_made_up_or_ok():
    x = torch.ones(LARGE, device="cuda")
    assert x is None or torch.equal(x + x, 2 * x)


def test_every_part_of_a_true_condition_ok():
    x, case, middle = torch.ones(LARGE, device="cuda"), unittest.TestCase(), 1.0
    assert middle - 0.1 < x.mean().item() < middle + 0.1
    case.assertTrue(torch.isfinite(x).all() and x.shape[0] == LARGE)
    case.assertTrue(all(torch.allclose(each, each * 1) for each in (x, x)))


def test_in_an_iterator_blocked():
    outputs = [map(attend, (32768, 65536)) for _ in range(2)]
    assert all(map(torch.equal, *outputs))


def are_equal(first, second):
    return torch.equal(attend(first), attend(first)) and torch.equal(attend(second), attend(second))


def test_behind_a_helpers_and_unknown():
    assert are_equal(32768, 65536)


def test_elsewhere_skipped():
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs Hopper")


def test_no_gpu_ok():
    assert True
