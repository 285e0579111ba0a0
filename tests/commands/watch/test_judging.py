"""Journals and the driver's log, written by hand and judged without a compiler."""

import struct
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import FIXTURES
from vyre_cli.commands.watch.driver_log import DriverLog
from vyre_cli.commands.watch.journal import Event, read_journals
from vyre_cli.commands.watch.judging import Judges
from vyre_cli.commands.watch.recovery import ProgramFate
from vyre_cli.programs.record import Ending
from vyre_cli.readers.catalog import device_of

A100, T4 = device_of("this A100", (8, 0), sm_count=108), device_of("t4", (7, 5), sm_count=40)
FATBIN = FIXTURES / "resources.fatbin"
SUCCEEDED, FAILED = ProgramFate(), ProgramFate(has_failed=True)


def launch(code=0, grid="1 1 1", block="32 1 1", shared=0):
    fields = {"call": "cuLaunchKernel", "code": str(code), "function": "2", "grid": grid}
    fields |= {"block": block, "cluster": "0 0 0", "attributes": "0 -1 0 0"}
    return Event("launch", fields | {"dynamic_shared": str(shared)})


def opt_in(size):
    return Event("setting", {"function": "2", "attribute": "8", "value": str(size)})


def failure(call, code, stack=b""):
    return Event("failure", {"call": call, "code": str(code)}, stack=stack)


def judge(*events, fate=SUCCEEDED, image=FATBIN, owner=FATBIN):
    """The errors and doubts on each GPU, and how often the rules disagree with the driver."""
    load = Event(
        "load", {"call": "cuModuleLoad", "made": "1", "owner": str(owner)}, [image.read_bytes()]
    )
    lookup = Event("lookup", {"made": "2", "of": "1", "symbol": "saxpy"})
    with Judges([T4], (), fate) as judges:
        judges.add_process([load, lookup, *events], lambda _: A100)
        records = [each.finish(Ending()) for each in (judges.judge_of(A100), *judges.others)]
    said = [
        {(f.severity, f.rule) for call in record.calls for f in call.result.findings}
        for record in records
    ]
    return *({each for each in found if each[0] != "warning"} for found in said), len(
        judges.disagreements
    )


GRID, SHARED = {("error", "grid-axis-exceeded")}, "shared-memory-exceeded"
OPT_IN = "shared-memory-opt-in"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([launch()], (set(), set(), 0)),
        ([launch(1, "1 65536 1")], (GRID, GRID, 0)),
        ([launch(0, "1 65536 1")], (set(), GRID, 1)),
        ([launch(701)], ({("error", "invalid-call")}, set(), 1)),
        ([opt_in(65537), launch(shared=65537)], (set(), {("error", SHARED), ("error", OPT_IN)}, 0)),
        ([opt_in(166912), launch()], (set(), {("unknown", OPT_IN)}, 0)),
        ([opt_in(166912), launch(shared=166912)], (set(), {("unknown", SHARED)}, 0)),
        ([launch(), failure("cudaGraphKernelNodeGetParams", 98)], (set(), set(), 0)),
        ([launch(), failure("cudaStreamIsCapturing", 906)], (set(), set(), 0)),
        ([launch(), failure("cudaGetLastError", 209)], (set(), set(), 0)),
        ([launch(700)], (*[{("unknown", "launches-unseen")}] * 2, 0)),
    ],
)
def test_the_driver_decides_for_its_gpu_and_the_rules_for_another(events, expected):
    assert judge(*events) == expected


@pytest.mark.parametrize(
    ("owner", "severity"),
    [
        ("/app/kernels/k.cubin", "error"),
        ("/tmp/torchinductor_ann/triton/0/AB/k.cubin", "unknown"),
        ("/home/ann/.cache/torch_extensions/py312_cu128/k/k.so", "unknown"),
    ],
)
def test_code_from_a_jit_cache_may_be_built_again_for_another_gpu(owner, severity):
    _, on_t4, _ = judge(launch(), image=FIXTURES / "resources.cuda13.sm_80.cubin", owner=owner)
    assert on_t4 == {(severity, "no-kernel-image")}


def test_a_librarys_trial_is_to_blame_only_if_it_launched_no_more():
    stack = b"native 1 /lib/libcublasLt.so.13"
    trial, launched = failure("cuFuncSetAttribute", 1, stack), replace(launch(), stack=stack)
    assert judge(trial, launched, fate=FAILED)[0] == set()
    assert judge(launched, trial, fate=FAILED)[0] == {("error", "invalid-call")}
    assert judge(launched, trial)[0] == set()


@pytest.mark.parametrize(("passed", "found"), [("a", set()), ("b", {("error", "out-of-memory")})])
@pytest.mark.parametrize("phase", [b"", b" (setup)", b" (call)", b" (teardown)"])
def test_a_test_that_passed_got_over_its_failed_allocation(passed, found, phase):
    fields = {"call": "cudaMalloc", "code": "2", "size": str(2**40)}
    allocation = Event("allocation", fields, stack=b"native 1 /app\0test 0 a" + phase)
    assert judge(launch(), allocation, fate=ProgramFate(True, {passed}))[0] == found


def test_a_gpu_that_only_got_an_opt_in_is_no_target():
    with Judges([], (), SUCCEEDED) as judges:
        judges.add_process([opt_in(1), launch()], lambda it: A100 if it.kind == "launch" else T4)
        assert [each.record.device for each in judges.list_used(T4)] == [A100]


def test_an_event_that_was_cut_short_counts_as_dropped():
    Path("process-7-a").write_bytes(struct.pack("<QqQQ", 0, 0, 0, 41))
    whole = b"\0event start\0status 0\0end \0\0event launch\0slot 0 0\0end \0"
    Path("process-7-a.events").write_bytes(whole + b"\0event launch\0gri")
    (journal,) = read_journals(".")
    assert ([each.repeats for each in journal.events], journal.dropped) == ([41], 1)


def test_the_log_keeps_each_threads_reason_apart():
    Path("log").write_text(
        "[10:00:00.001][11][CUDA][E] The grid is too large.\n"
        "[10:00:00.002][22][CUDA][E] The block is too large\n"
        "[10:00:00.003][11][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel\n"
    )
    log = DriverLog("log")
    assert [log.find_reason(1000, thread, 1) for thread in (11, 22)] == [
        "The grid is too large",
        "",
    ]
