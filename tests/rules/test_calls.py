"""Both sides of the limits on attributes and arguments, with the numbers of cuda.h."""

import pytest

from tests.rules.support import gpu
from vyre_cli.model.kernel import Resources
from vyre_cli.rules import INVALID_CALL, STREAM_CAPTURE
from vyre_cli.rules.calls import Error

INT_MAX = 2**31 - 1
H100, A100 = gpu("h100"), gpu("a100")


def set_on_kernel(attribute, value, cluster=None):
    return INVALID_CALL.check_function_attribute(
        "set", Resources(cluster=cluster), attribute, value
    )


def set_on_launch(attribute, *value, device=H100, in_graph=True):
    return INVALID_CALL.check_launch_attribute(
        "launch", device, attribute, value, in_graph=in_graph
    )


def assert_range(check, least, most):
    assert [bool(check(n)) for n in (least - 1, least, most, most + 1)] == [
        True,
        False,
        False,
        True,
    ]


def test_the_errors_have_cudas_numbers():
    captures = [900, *range(902, 909)]
    assert list(map(int, Error)) == [3, 201, 400, 401, 800, *captures]
    assert sorted(STREAM_CAPTURE.errors) == [401, *range(900, 909)]


@pytest.mark.parametrize(
    ("attribute", "least", "most"),
    [
        (9, -1, 100),
        *((each, 0, INT_MAX) for each in (11, 12, 13, 17)),
        (14, -INT_MAX - 1, INT_MAX),
        (15, 0, 2),
    ],
)
def test_a_kernels_attribute_has_a_range(attribute, least, most):
    assert_range(lambda value: set_on_kernel(attribute, value), least, most)
    assert (
        set_on_kernel(attribute, least - 1)
        .values["allowed"]
        .endswith("or more" if most == INT_MAX else f"to {most}")
    )


@pytest.mark.parametrize("attribute", [0, 4, 10, 16, 18])
def test_the_others_cant_be_set(attribute):
    assert "can't be set" in set_on_kernel(attribute, 0).message


def test_a_compiled_cluster_cant_be_set():
    found = {
        n: f.values["error"] for n in (9, 11, 12, 13, 14) if (f := set_on_kernel(n, 2, (2, 1, 1)))
    }
    assert found == {11: 800, 12: 800, 13: 800}


@pytest.mark.parametrize(
    ("attribute", "least", "most"), [(5, 0, 2), (13, 0, 1), (14, -1, 100), (17, 0, 2)]
)
def test_a_launchs_attribute_has_a_range(attribute, least, most):
    assert_range(lambda value: set_on_launch(attribute, value, 0, 0), least, most)


def test_a_launch_takes_no_policy_of_streams_and_is_updatable_only_in_a_graph():
    assert [n for n in range(18) if set_on_launch(n, 1, 0, 0, in_graph=False)] == [3, 13]
    assert [n for n in range(18) if set_on_launch(n, 0, 1, 1, in_graph=False)] == [3]


@pytest.mark.parametrize(
    ("value", "doubted"), [((1, 1, 1), [4, 6]), ((1, 0, 0), [6]), ((0, 1, 1), []), ((2, 1, 1), [6])]
)
def test_before_hopper_two_attributes_are_unknown(value, doubted):
    found = {n: set_on_launch(n, *value, device=A100) for n in range(18)}
    assert [
        n for n, finding in found.items() if finding and finding.severity == "unknown"
    ] == doubted


@pytest.mark.parametrize(("size", "error"), [(-1, 1), (0, None), (20, None), (32, None), (33, 701)])
def test_packed_arguments_may_have_padding_up_to_16_bytes(size, error):
    finding = INVALID_CALL.check_packed_arguments("launch", Resources(parameter_bytes=20), size)
    assert (finding and finding.values["error"]) == error
    assert not finding or finding.values["requested"] == max(size, 0)


@pytest.mark.parametrize(
    ("sms", "memory", "size", "error"),
    [
        (1, 2**40, -1, 1),
        (1, 2**40, 0, None),
        (1, 2**40, 512 * 1024, None),
        (1, 1, 512 * 1024 + 1, 1),
        (1, 1, 512 * 1024, 2),
        (None, 2048 * 100, 100, None),
        (None, 2048 * 100, 101, 2),
        (2, 2048 * 100, 51, 2),
    ],
)
def test_a_stack_is_reserved_for_each_of_an_sms_2048_threads(sms, memory, size, error):
    device = gpu("a100", sm_count=sms, memory_bytes=memory)
    finding = INVALID_CALL.check_stack_limit("limit", device, size)
    assert (finding and finding.values["error"]) == error


def test_there_are_four_cache_preferences():
    assert_range(lambda value: INVALID_CALL.check_cache_preference("prefer", value), 0, 3)


def test_a_preferred_cluster_is_held_to_the_kernels_launch_bounds():
    def check(blocks):
        sizes = (blocks, 1, 1), (2, 1, 1), (24, 1, 1)
        return INVALID_CALL.check_preferred_cluster("launch", Resources(max_cluster=4), *sizes)

    assert (check(4), check(6).values["allowed"]) == (None, 4)


def test_a_call_of_which_only_the_error_is_known():
    assert "not joined" in STREAM_CAPTURE.refuse_with_error("cudaStreamEndCapture", 904).message
    finding = INVALID_CALL.refuse_with_error("cuLaunchKernel", 400)
    assert finding.values == {"call": "cuLaunchKernel", "error": 400}
