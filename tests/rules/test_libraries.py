"""The types and layouts of cuBLASLt and cuDNN on each GPU, from their manuals and headers."""

import pytest

from vyre_cli.readers.catalog import catalog_device
from vyre_cli.rules import LIBRARY_UNSUPPORTED
from vyre_cli.rules.libraries import Matmul, Matrix

F32, F16, BF16, E4M3, E5M2, E2M1 = 0, 2, 14, 28, 29, 33
FP8 = Matrix(E4M3, 0, 256, 256, 256)
MATMUL = Matmul(68, (1, 0), (0, 0), FP8, FP8, FP8._replace(data_type=BF16))


def refuse(gpu="h100", **changes):
    finding = LIBRARY_UNSUPPORTED.check_matmul(MATMUL._replace(**changes), catalog_device(gpu))
    return finding and finding.values


@pytest.mark.parametrize(
    ("data_type", "transposes", "scales", "gpus"),
    [
        (BF16, (0, 0), (0, 0), "t4 a100 l4 h100 b200 rtx5090"),
        (E4M3, (1, 0), (0, 0), "l4 h100 b200 rtx5090"),
        (E4M3, (0, 0), (0, 0), "b200"),
        (E5M2, (1, 0), (0, 0), ""),
        (E4M3, (1, 0), (3, 3), "h100"),
        (E4M3, (1, 0), (4, 4), "h100"),
        (E4M3, (1, 0), (4, 5), "h100"),
        (E4M3, (1, 0), (0, 3), "h100"),
        (E4M3, (1, 0), (5, 5), ""),
        (E4M3, (1, 0), (2, 2), "b200 rtx5090"),
        (E4M3, (0, 1), (2, 2), "b200"),
        (E2M1, (1, 0), (1, 1), "b200 rtx5090"),
        (E2M1, (0, 0), (1, 1), ""),
    ],
)
def test_the_gpus_that_have_a_matmul(data_type, transposes, scales, gpus):
    matrix = Matrix(data_type, 0, 256, 256, 256)
    matmul = Matmul(68, transposes, scales, matrix, matrix, matrix._replace(data_type=BF16))
    names = ["t4", "a100", "l4", "h100", "b200", "rtx5090"]
    check = LIBRARY_UNSUPPORTED.check_matmul
    assert [name for name in names if not check(matmul, catalog_device(name))] == gpus.split()


@pytest.mark.parametrize(
    ("order", "transposes", "gpus"),
    [(3, (0, 1), "t4 a100 l4"), (4, (0, 1), "a100 l4"), (3, (1, 0), "")],
)
def test_the_gpus_that_have_int8_in_col32_order(order, transposes, gpus):
    """bitsandbytes' 8-bit matmul, which failed on a V100 and an H100."""
    a = Matrix(3, 2, 256, 256, 8192)
    matmul = Matmul(72, transposes, (0, 0), a, a._replace(order=order), a._replace(data_type=10))
    names, check = ["v100", "t4", "a100", "l4", "h100", "b200"], LIBRARY_UNSUPPORTED.check_matmul
    assert [name for name in names if not check(matmul, catalog_device(name))] == gpus.split()


def test_fp8_takes_the_compute_types_that_are_32f():
    assert [n for n in range(64, 82) if not refuse(compute_type=n)] == [68, 69, 74, 75, 77, 78]


@pytest.mark.parametrize(
    ("data_type", "bits"), [(F32, 32), (F16, 16), (BF16, 16), (E4M3, 8), (E5M2, 8), (E2M1, 4)]
)
def test_a_leading_dimension_is_a_multiple_of_16_bytes(data_type, bits):
    output = FP8._replace(data_type=data_type)
    assert refuse(d=output._replace(leading=128 // bits)) is None
    assert float(refuse(d=output._replace(leading=1))["actual"]) == bits / 8


def test_a_type_of_unknown_size_is_not_refused():
    assert refuse(d=FP8._replace(data_type=99, leading=1)) is None


@pytest.mark.parametrize(("order", "is_refused"), [(0, True), (1, False)])
def test_the_contiguous_dimension_follows_the_order(order, is_refused):
    assert bool(refuse(d=MATMUL.d._replace(order=order, rows=1))) is is_refused


@pytest.mark.parametrize(("address", "is_refused"), [(16, False), (15, True), (17, True)])
def test_a_matrix_is_aligned_to_16_bytes(address, is_refused):
    assert bool(refuse(a=FP8._replace(address=address))) is is_refused


@pytest.mark.parametrize("other", ["a", "b"])
def test_a_matmul_is_fp8_only_if_both_inputs_are(other):
    assert refuse("a100", **{other: MATMUL.d}) is None


def test_only_blocks_of_128_need_multiples_of_4():
    small = MATMUL.d._replace(columns=2)
    assert refuse(scale_modes=(3, 3), d=small) is None
    assert refuse(scale_modes=(3, 4), d=small)["actual"] == "256 and 2"


@pytest.mark.parametrize(
    ("changes", "first"),
    [
        ({}, "8.9"),
        ({"scale_modes": (2, 2)}, "10.0"),
        ({"a": Matrix(3, 2, 32, 32, 32), "b": Matrix(3, 3, 32, 32, 32)}, "7.2"),
        ({"a": Matrix(3, 2, 32, 32, 32), "b": Matrix(3, 4, 32, 32, 32)}, "8.0"),
    ],
)
def test_the_first_gpu_that_has_a_matmul_is_named(changes, first):
    assert refuse("v100", **changes)["needs"] == f"compute capability {first} or more"


@pytest.mark.parametrize(("gpu", "types"), [("t4", [9, 12, 13]), ("a100", [12, 13]), ("h100", [])])
@pytest.mark.parametrize(
    ("operation", "severity"), [("attention", "error"), ("convolution", "unknown")]
)
def test_the_types_that_cudnn_lacks(gpu, types, operation, severity):
    check, device = LIBRARY_UNSUPPORTED.check_cudnn, catalog_device(gpu)
    found = {n: finding.severity for n in range(16) if (finding := check(operation, [n], device))}
    assert found == dict.fromkeys(types, severity)
