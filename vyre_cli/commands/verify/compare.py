"""Comparing a GPU's answers with what vyre says without a GPU."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from vyre_cli.analysis.versions import parse_driver
from vyre_cli.checker.checker import Checker
from vyre_cli.checker.resolver import Resolver
from vyre_cli.commands.verify.call_trials import predict
from vyre_cli.commands.verify.compare_callbacks import compare_callbacks
from vyre_cli.commands.verify.records import (
    CallAnswer,
    Comparison,
    DriverAnswer,
    GpuTrials,
    KernelTrials,
    Prediction,
    VerifyReport,
)
from vyre_cli.model.cuda import (
    COOPERATIVE_LAUNCH_TOO_LARGE,
    INVALID_VALUE,
    OUT_OF_MEMORY,
)
from vyre_cli.model.device import Device, stated_limits
from vyre_cli.model.errors import InputError
from vyre_cli.model.findings import Status
from vyre_cli.model.gpu import Attributes
from vyre_cli.model.image import PtxFault, Stub
from vyre_cli.model.input_limits import MIB
from vyre_cli.model.kernel import FatbinKernel, ResolvedKernel, Resources
from vyre_cli.model.request import LaunchSource, config_from_shape
from vyre_cli.model.result import LaunchResult
from vyre_cli.model.shape import Shape
from vyre_cli.model.text import dotted
from vyre_cli.programs.memory import estimate_context_bytes
from vyre_cli.readers.capacities import list_product_totals
from vyre_cli.readers.catalog import device_of
from vyre_cli.readers.device_file import DEVICE_KEYS
from vyre_cli.rules import RULES, TENSOR_MAP_INVALID
from vyre_cli.rules.launch import function_limits
from vyre_cli.search.judge import judge

# What differs between the products of one architecture. Every other limit is the catalog's.
_OF_THE_PRODUCT = ("name", "sm_count", "memory_bytes", "driver", "mig", "tensor_cores")
_CONTEXT_TOLERANCE = 0.25


def compare(record: GpuTrials) -> VerifyReport:
    live = record.device
    product = {key: getattr(live, key) for key in _OF_THE_PRODUCT}
    offline = device_of(live.target, live.compute_capability, **product)
    comparisons = [
        _equal(key, getattr(offline, key), getattr(live, key))
        for key in DEVICE_KEYS
        if key in stated_limits(live) and key not in product
    ]
    comparisons += _driver(record)
    resolver = Checker().offline
    for tried in record.kernels:
        found = _of_kernel(tried, offline, resolver)
        comparisons += (c._replace(test_kernel=tried.test_kernel) for c in found)
    comparisons += (_call(answer, offline) for answer in record.calls)
    comparisons += (*_memory(record), *compare_callbacks(record))
    return VerifyReport(record, tuple(comparisons))


def _equal(what: str, predicted: object, answered: object) -> Comparison:
    return Comparison(what, predicted, answered, predicted == answered)


def _driver(record: GpuTrials) -> Iterator[Comparison]:
    """Compare the CUDA release of the driver's number with the one that the driver reports.

    It is undecided if the driver reports a later one, as it does with cuda-compat.
    """
    with suppress(InputError):
        if reported := record.device.driver:
            predicted = parse_driver(record.driver_version or "")
            agrees = None if predicted < reported else predicted == reported
            yield Comparison("driver", dotted(predicted), dotted(reported), agrees)


def _memory(record: GpuTrials) -> Iterator[Comparison]:
    """Neither can disagree: ECC, the driver's release and other processes all change them."""
    if (context := record.context_bytes) is None:
        return
    expected = estimate_context_bytes(record.device)
    is_near = abs(context - expected) <= expected * _CONTEXT_TOLERANCE
    yield Comparison("context_bytes", expected, context, is_near or None)
    total = record.device.memory_bytes or 0
    if totals := list_product_totals(record.device):
        least, most = min(totals, key=lambda each: abs(each.most - total))
        yield Comparison("memory_bytes", most, total, least <= total < most + MIB or None)


def _call(answer: CallAnswer, device: Device) -> Comparison:
    prediction, agrees = Prediction("ok", (), ()), not answer.error
    if finding := predict(answer.trial, device):
        error = finding.values.get("error", INVALID_VALUE)
        if answer.trial.tensor_map:
            error = TENSOR_MAP_INVALID.choose_error(device)
        status: Status = "blocked" if finding.severity == "error" else "unknown"
        prediction, agrees = Prediction(status, (finding.rule,), (error,)), answer.error == error
    verdict = None if prediction.status == "unknown" or answer.why_untried else agrees
    return Comparison(
        "call", prediction, answer.why_untried or answer.error, verdict, call=answer.trial
    )


def _of_kernel(tried: KernelTrials, device: Device, resolver: Resolver) -> Iterator[Comparison]:
    builds, told = {build.image: build for build in tried.test_kernel.builds}, tried.attributes
    fatbin = FatbinKernel(None, tuple(builds), (True,) * len(builds))
    selection = resolver.select_image(fatbin, "", device)
    _, meant, flaw = builds[selection.image or next(iter(builds))]
    if flaw == "stub":
        real = tuple(image for image, build in builds.items() if not build.flaw)
        selection = selection._replace(stub=Stub("empty", real))
    elif flaw:
        selection = selection._replace(ptx_fault=PtxFault(flaw, None))
    # Registers and spills are the compiler's to decide, as they are for any PTX.
    resources = replace(meant, stack_bytes=meant.stack_bytes or 0)
    if told:
        resources = replace(resources, registers=told.registers)
    kernel = ResolvedKernel("", resources, "", selection=selection)
    if told and selection.image and not selection.unknown_reason:
        yield from _attributes(meant, kernel, device, told)
    for answer in tried.answers:
        yield from (each._replace(shape=answer.shape) for each in _launch(kernel, device, answer))


def _attributes(
    meant: Resources, kernel: ResolvedKernel, device: Device, told: Attributes
) -> Iterator[Comparison]:
    expected = {
        "registers": meant.registers,
        "static_shared": meant.static_shared,
        "stack_bytes": meant.stack_bytes,
        **function_limits(kernel, device)._asdict(),
    }
    for name, predicted in expected.items():
        if predicted is not None:
            yield _equal(name, predicted, getattr(told, name))
    if device.clusters and not meant.blocks_are_clusters:  # of which nothing is documented
        yield _equal("cluster", meant.cluster, told.cluster)
        yield _equal("explicit_cluster", meant.explicit_cluster, told.explicit_cluster)


def _launch(kernel: ResolvedKernel, device: Device, answer: DriverAnswer) -> Iterator[Comparison]:
    shape, error, observed, _ = answer
    result = _judge_shape(shape, kernel, device)
    if error in (0, COOPERATIVE_LAUNCH_TOO_LARGE) and result.blocks_per_sm:
        clustered = shape.cluster or kernel.resources.cluster  # the catalog has no word on those
        # The driver is asked about the block as given, and the rules see the required one.
        if not clustered and result.shape and result.shape.block == shape.block:
            yield _equal("blocks_per_sm", result.blocks_per_sm, observed.blocks_per_sm)
    if result.status == "unknown":  # which leaves the answer of `-t local` to be tested
        result = _judge_shape(shape, kernel._replace(observed=observed), device)
    rules = tuple(dict.fromkeys(f.rule for f in result.findings if f.severity != "warning"))
    errors = sorted({code for rule in rules for code in RULES[rule].errors})
    # A stub is blocked by vyre alone: the driver launches it without an error.
    agrees: bool | None = error in errors if errors and result.status == "blocked" else not error
    # An `ok` with a large stack assumes that the memory for it is free.
    crowded = result.status == "ok" and error == OUT_OF_MEMORY and kernel.resources.stack_bytes
    if result.status == "unknown" or crowded:
        agrees = None
    yield Comparison("launch", Prediction(result.status, rules, tuple(errors)), error, agrees)


def _judge_shape(shape: Shape, kernel: ResolvedKernel, device: Device) -> LaunchResult:
    (result,) = judge(
        config_from_shape(shape), [(kernel, device)], LaunchSource("library"), fix=False
    )
    return result
