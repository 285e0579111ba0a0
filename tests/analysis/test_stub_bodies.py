import pytest

from tests.rules.support import image
from vyre_cli.analysis.stubs import (
    find_new_stub,
    find_stub,
    has_newer_image,
    is_real_body,
    may_be_stub,
)
from vyre_cli.model.kernel import STUB_CODE_BYTES, CodeSize, Resources, SmallBody

REAL = Resources(parameter_bytes=8)
PRINTING = SmallBody(is_stub=False, prints=True, code_bytes=STUB_CODE_BYTES)


def stub(**body):
    return Resources(parameter_bytes=8, _small_body=SmallBody(is_stub=True, **body))


@pytest.mark.parametrize(
    ("other", "size", "expected"),
    [(1280, 512, False), (1281, 512, True), (None, 512, False), (9000, None, False)],
)
def test_a_like_body_is_real_past_twice_the_stubs_size_and_256_bytes(other, size, expected):
    bodies = SmallBody(is_stub=False, code_bytes=other), SmallBody(is_stub=True, code_bytes=size)
    assert is_real_body(*bodies) == expected


def test_a_stub_is_new_if_there_are_more_of_them_or_no_copy_keeps_its_body():
    assert find_new_stub([REAL, stub()], [REAL, stub()]) is None
    assert find_new_stub([REAL, stub()], [stub()]) == "empty"
    assert find_new_stub([REAL, REAL], [stub(), stub(returns=False)]) == "trap"


def test_ptx_of_the_same_architecture_is_not_a_newer_image():
    assert not has_newer_image(image("compute_80"), [image("sm_80"), image("sm_75")])
    assert has_newer_image(image("compute_90"), [image("sm_90a")])


def test_a_cubin_that_prints_is_no_stub_if_its_own_ptx_does_work():
    cubin = image("sm_80")
    assert find_stub(cubin, {cubin: stub(prints=True)}).kind == "empty"
    assert find_stub(cubin, {cubin: stub(prints=True), image("compute_80"): REAL}) is None


def code(instructions, registers, **more):
    return Resources(registers=registers, _code_size=CodeSize(instructions), **more)


@pytest.mark.parametrize(
    ("old", "new", "is_doubted"),
    [
        (code(10, 8), code(24, 16), True),
        (code(10, 8), code(23, 16), False),
        (code(20, 12), code(64, 16), True),
        (code(20, 12), code(63, 16), False),
        (code(42, 14), code(256, 32), False),  # a loop that only one architecture unrolls
        (code(6, 12), code(16, 16), True),
        (code(7, 12), code(18, 16), False),
        (code(24, 12), code(76, 16), True),
        (code(25, 12), code(200, 16), False),
        (code(10, 9), code(24, 16), False),
        (code(128, 8), code(260, 16), True),
        (code(129, 8), code(300, 16), False),
        (code(6, 12), code(40, 24, _small_body=PRINTING), True),
        (code(7, 12), code(40, 24, _small_body=PRINTING), False),
        (code(60, 5, barriers=1), code(12, 8), True),
        (code(12, 8, barriers=1), code(14, 8, barriers=1), False),
        (code(12, 8), code(20, 8, static_shared=128), True),
        (code(8, 24), code(12, 8), True),  # a call of a function that is not linked yet
    ],
)
def test_tiny_code_that_is_unlike_the_other_images_is_doubted(old, new, is_doubted):
    found = find_stub(image("sm_75"), {image("sm_75"): old, image("sm_80"): new})
    assert (found.is_sure if found else None) == (False if is_doubted else None)


@pytest.mark.parametrize(("registers", "times"), [(24, 3), (32, 1)])
def test_code_that_prints_may_be_longer_if_it_has_only_the_registers_of_a_call(registers, times):
    sizes = times * STUB_CODE_BYTES, times * STUB_CODE_BYTES + 1
    bodies = (PRINTING._replace(code_bytes=size) for size in sizes)
    assert [may_be_stub(Resources(registers=registers, _small_body=b)) for b in bodies] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("ptx", "is_doubted"), [("compute_75", False), ("compute_70", True)])
def test_only_its_own_ptx_shows_that_tiny_code_stores_something(ptx, is_doubted):
    stores = Resources(_code_size=CodeSize(10, has_store=True))
    images = {image("sm_75"): code(10, 8), image(ptx): stores, image("sm_80"): code(24, 16)}
    assert bool(find_stub(image("sm_75"), images)) is is_doubted


@pytest.mark.parametrize(
    ("other", "is_a_stub"), [("compute_80", False), ("compute_75", True), ("sm_75", True)]
)
def test_only_its_own_ptx_shows_that_a_cubin_which_prints_works_too(other, is_a_stub):
    cubin = image("sm_80")
    works = Resources(_small_body=PRINTING._replace(code_bytes=None))
    images = {cubin: stub(prints=True), image(other): works, image("sm_90"): REAL}
    assert bool(find_stub(cubin, images)) is is_a_stub


@pytest.mark.parametrize("returns", [True, False])
def test_a_stub_only_prints_if_it_returns_afterwards(returns):
    cubin = image("sm_80")
    assert find_stub(cubin, {cubin: stub(prints=True, returns=returns)}).only_prints is returns
