"""Programs that use the runtime API. Limits are from the Programming Guide's tables."""

import json
from pathlib import Path

import pytest

from tests.commands.run.support import (
    PROGRAMS,
    build,
    refusals,
    run,
    site,
    wheel_folder,
    with_status,
)
from tests.support import CONFIGS, spawn

pytestmark = pytest.mark.full


def at(comment):
    return site("runtime.cu", comment)


def printed(done):
    return [line for line in done.err.splitlines() if not line.startswith("vyre: ")]


REFUSALS = [
    ("first site", "grid-axis-exceeded", 3),
    ("second site", "grid-axis-exceeded", 1),
    ("template", "block-exceeds-kernel-max", 1),
]


def test_each_refusal_is_at_its_line_and_the_program_gets_its_code(program):
    done = run("t4", program, "refusals")
    assert done.code == 1
    assert refusals(done) == [(at(where), rule, count) for where, rule, count in REFUSALS]
    assert [each["site"] for each in with_status(done, "ok")] == [at("fits")]
    assert done.findings[0]["location"] == at("first site") | {"column": None}
    assert printed(done) == ["0 1 cudaErrorInvalidValue 1"]
    (target,) = done.json["runs"]
    assert [each["launches"] for each in target.pop("devices")] == [6]
    assert target == {
        "target": "t4",
        "exit_code": 0,
        "timed_out": False,
        "interrupted": False,
        "failure": None,
        "launches": 6,
        "first_read": None,
        "unseen_libraries": [],
        "unsupported_calls": [],
    }


@pytest.mark.parametrize("flags", ["-O0", "-O2 -rdc=true --default-stream=per-thread"])
def test_other_ways_to_build_give_the_same_lines(tmp_path, flags):
    built = build(PROGRAMS / "runtime.cu", tmp_path / "app", "-g", *flags.split(), archs=[75])
    done = run("t4", built, "refusals")
    assert refusals(done) == [(at(where), rule, count) for where, rule, count in REFUSALS]


def test_keep_going_reports_the_same_and_hides_the_errors(program):
    done = run("t4", "--keep-going", "--", program, "refusals")
    assert (done.code, len(refusals(done)), printed(done)) == (1, 3, ["0 0 cudaSuccess 0"])


def test_an_excluded_kernel_is_skipped_and_succeeds(program):
    done = run("t4", "--exclude", "plain", "--", program, "refusals")
    assert refusals(done) == [(at("template"), "block-exceeds-kernel-max", 1)]
    assert printed(done) == ["0 0 cudaErrorInvalidValue 1"]
    assert run("t4", "--exclude", "*", "--", program, "refusals").code == 2


def test_the_program_sees_each_target(program):
    # 20000 bytes take 20224 of a T4's 65536, and 21120 of an H100's 233472.
    assert printed(run("t4,h100", program, "device")) == [
        *("1 Tesla T4 7.5 40 65536 65536 0", "2 0 101", "20000 256 29152 75 3"),
        *("1 NVIDIA H100 80GB HBM3 9.0 132 232448 232448 1", "0 30 101", "20000 256 29152 90 11"),
    ]


def test_an_architecture_borrows_the_size_of_a_product(program):
    done = run("sm_75", program, "cooperative")
    assert "the program was shown 40 SMs" in done.err
    assert set(done.statuses) == {"unknown"}


def test_a_refused_opt_in_is_a_warning_if_the_program_falls_back(program):
    done = run("t4,h100", program, "opt_in")
    assert printed(done) == ["40000 0", "200000 0"]
    assert (done.results[0]["site"], done.rules) == (at("opt in"), ["shared-memory-opt-in"])
    assert (done.code, [each["launches"] for each in done.json["runs"]]) == (0, [1, 1])


def test_a_grid_sized_by_occupancy_is_the_largest_cooperative_one(program):
    assert "40:0 41:720 264:0 265:720 " in run("t4,h100", program, "cooperative").err


def test_clusters(program):
    done = run("t4,h100", program, "clusters")
    assert [line.split()[2:] for line in printed(done)] == [["912", "912"], ["0", "912"]]
    assert printed(done)[1].startswith("8 132 ")  # two blocks of 1024 on each of 132 SMs
    assert done.rules == ["cluster-unsupported", "cluster-unsupported", "cluster-grid-mismatch"]


def test_captures_and_nodes_are_checked_and_counted_at_each_replay(program):
    done = run("t4", program, "graphs")
    assert refusals(done) == [
        (at("bad node"), "block-axis-exceeded", 1),
        (at("bad update"), "grid-axis-exceeded", 1),
    ]
    assert {each["grid"][0]: each["count"] for each in with_status(done, "ok")} == {11: 5, 12: 5}
    assert (done.results[0]["site"], printed(done)) == (at("captured"), ["1 0 1"])


def test_a_captured_node_can_be_read_and_changed_and_a_condition_runs_its_body(program):
    done = run("t4", program, "edits")
    assert printed(done) == ["1 21 1 1 0"]
    assert refusals(done) == [(at("bad edit"), "block-axis-exceeded", 1)]
    assert {each["grid"][0]: each["count"] for each in with_status(done, "ok")} == {21: 2, 22: 2}


def test_a_reset_undoes_an_opt_in(program):
    done = run("t4", program, "resets")
    assert refusals(done) == [(at("after the reset"), "shared-memory-opt-in", 1)]


def test_threads_and_forks_lose_no_launch(program):
    done = run("t4", program, "threads")
    assert refusals(done) == [(at("in a thread"), "block-axis-exceeded", 100)] * 5
    assert [done.json["runs"][0][key] for key in ("launches", "exit_code")] == [4000, 0]
    done = run("t4", program, "forks")
    assert refusals(done) == [
        (at(each), "invalid-call", 1) for each in ("forked", "after the fork")
    ]
    assert sorted(each["count"] for each in with_status(done, "ok")) == [1, 2]


def test_child_processes_share_the_counts(program):
    done = run("t4", "sh", "-c", '"$0" repeats 1000 & "$0" repeats 234; wait', program)
    assert (done.code, [each["count"] for each in done.results]) == (0, [1234])


def test_a_kernel_without_code_for_the_gpu_is_refused(program):
    done = run("a100", program, "repeats", 2)
    assert (done.code, done.rules) == (1, ["no-kernel-image"])
    assert run("t4", "--driver", "12.4", program, "repeats", 2).rules == ["driver-too-old"]


@pytest.mark.parametrize("fill", [0, 9, -2])
def test_only_what_a_kernel_can_have_written_reads_as_the_fill(program, fill):
    done = run("t4", "--fill", fill, "--", program, "results")
    assert printed(done) == [f"3 7 3 1010101 12 {fill} {fill} {fill}"]
    assert (done.code, set(done.rules)) == (0, {"device-result-read"})
    assert done.json["runs"][0]["first_read"] == at("first read")
    assert done.findings[0]["location"] == at("first read") | {"column": None}


def test_managed_memory_is_unknown(program):
    done = run("t4", program, "shares")
    assert (done.code, done.rules, printed(done)) == (3, ["device-result-read"], ["4 5"])
    assert done.json["runs"][0]["first_read"] == at("managed")


def test_pinned_memory_is_a_read_once_a_kernel_is_given_it(program):
    assert run("t4", program, "pins").json["runs"][0]["first_read"] == at("pinned")


@pytest.mark.parametrize("way", ["struct", "table", "end", "none"])
def test_a_kernel_may_write_through_any_pointer_that_it_can_reach(program, way):
    done = run("t4", program, "hides", way)
    assert (done.code, done.rules) == ((0, []) if way == "none" else (3, ["device-result-read"]))


def test_a_null_argument_is_unknown_if_a_refused_allocation_was_not_made_again(program):
    ignored, retried = run("t4", program, "runs_out"), run("t4", program, "runs_out", "retry")
    assert (ignored.code, set(ignored.rules)) == (3, {"out-of-memory", "launches-unseen"})
    assert (retried.code, retried.rules) == (0, ["out-of-memory"])
    (crash,) = (each for each in ignored.findings if each["rule"] == "launches-unseen")
    assert crash["location"] == at("null") | {"column": None}


def test_a_size_that_may_be_made_up_is_unknown(program):
    done = run("t4", program, "sizes")
    unknown, blocked = with_status(done, "unknown"), with_status(done, "blocked")
    assert [each["site"] for each in unknown] == [
        at(each) for each in ("before the read", "empty after", "negative after")
    ]
    assert [each["site"] for each in blocked] == [at("empty before"), at("long after")]
    assert ["made-up" in " ".join(each["assumptions"]) for each in blocked] == [False, True]


def test_a_call_that_is_not_modelled_fails_and_is_named(program):
    done = run("t4", program, "unmodelled")
    assert (done.code, printed(done)) == (3, ["801"])
    assert done.json["runs"][0]["unsupported_calls"] == ["cudaIpcGetMemHandle"]


def test_libraries_succeed_and_are_named(tmp_path):
    wheels = wheel_folder("cu13")
    names = "cublas.so.13", "cufft.so.12", "curand.so.10", "cusolver.so.12"
    flags = [f"-Xcompiler=-idirafter,{wheels}/include", "-Xlinker=--allow-shlib-undefined"]
    flags += [f"-L{wheels}/lib", *(f"-l:lib{name}" for name in names)]
    built = build(PROGRAMS / "libraries.cu", tmp_path / "app", "-g", *flags, archs=[80])
    done = run("a100", "--fill", 0x40000000, built)  # which is 2.0
    assert (done.code, printed(done)) == (0, ["0 2 1"])
    (target,) = done.json["runs"]
    assert target["unseen_libraries"] == ["cuBLAS", "cuFFT", "cuRAND"]
    assert target["first_read"] == site("libraries.cu", "norm")
    assert done.results[-1]["site"] == site("libraries.cu", "sort")


IN_A_CAPTURE = """
#include <cublas_v2.h>
int main() {
    float *x;
    cublasHandle_t blas;
    cudaStream_t stream;
    cudaMalloc(&x, 64), cublasCreate(&blas), cudaStreamCreate(&stream);
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    CALL;
}
"""


@pytest.mark.parametrize(
    "call",
    [
        "cublasSdot(blas, 8, x, 1, x, 1, x)",
        "cublasNrm2Ex(blas, 8, x, CUDA_R_32F, 1, x, CUDA_R_32F, CUDA_R_32F)",
    ],
)
def test_a_cublas_reduction_on_the_legacy_stream_spoils_a_capture(tmp_path, call):
    wheels, source = wheel_folder("cu13"), tmp_path / "app.cu"
    source.write_text(IN_A_CAPTURE.replace("CALL", call))
    flags = [f"-Xcompiler=-idirafter,{wheels}/include", "-Xlinker=--allow-shlib-undefined"]
    flags += [f"-L{wheels}/lib", "-l:libcublas.so.13"]
    done = run("a100", build(source, tmp_path / "app", *flags, archs=[80]))
    assert (done.code, [each["rule"] for each in done.findings]) == (1, ["stream-capture"])


def test_a_static_cudart_is_named_with_the_flag_that_fixes_it(tmp_path):
    done = run("t4", build(CONFIGS / "run/rows.cu", tmp_path / "rows", runtime="static"))
    assert done.code == 2
    assert "rows has a static cudart" in done.err and "-cudart shared" in done.err


def test_the_example_without_lines_asks_for_them(tmp_path):
    done = run("t4,h100", build(CONFIGS / "run/rows.cu", tmp_path / "rows"))
    assert [each["site"] for each in done.results] == [None] * 7
    assert done.statuses.count("blocked") == 4
    assert "build with -g" in done.err


@pytest.mark.parametrize("case", ["refusals", "clusters", "cooperative", "sizes"])
def test_a_record_gets_the_same_verdicts_from_check(program, case):
    ran = run("h100", "--record", "launches.jsonl", "--", program, case)
    checked = spawn("check", "launches.jsonl", "--binary", program, "--format", "json")
    assert sum(each["count"] for each in checked.results) == ran.json["runs"][0]["launches"]
    assert set(checked.rules) == set(ran.rules)


def test_a_record_makes_a_spec_that_passes(program):
    assert run("t4,h100", "--record", "launches.jsonl", "--", program, "repeats", 3).code == 0
    records = map(json.loads, Path("launches.jsonl").read_text().splitlines())
    assert [each.get("gridX") for each in records] == [None, None, *[8] * 6]
    assert spawn("init", "launches.jsonl").code == 0
    assert spawn("check").code == 0


def test_make_is_told_to_run_again_when_the_program_changes(program):
    done = run("t4", "-o", "run.json", "--depfile", "run.d", program, "repeats", 1)
    assert (done.code, program.name in Path("run.d").read_text()) == (0, True)


@pytest.mark.parametrize("form", ["text", "table", "envelope", "sarif", "github", "junit"])
def test_the_programs_output_stays_out_of_formats_for_machines(program, form):
    done = spawn("run", "-t", "t4", "--format", form, "--", program, "refusals")
    assert done.code == 1
    assert ("0 1 cudaError" in done.out) == (form in ("text", "table"))
    assert "plain" in done.out and "65536" in done.out
