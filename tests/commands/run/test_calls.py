"""Each call answers as CUDA's headers say, and a refusal about launching is a finding."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.commands.run.support import (
    PROGRAMS,
    build,
    python,
    refusals,
    run,
    site,
    wheel_folder,
    with_status,
)
from tests.render.rule_examples import EXAMPLES
from tests.support import spawn
from tests.tools import CUDA, tool

pytestmark = pytest.mark.full

ANSWERS = tomllib.loads(Path(__file__).with_name("answers.toml").read_text("utf-8"))
FAULTS = PROGRAMS / "faults"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """It links to an empty driver, as it would to the toolkit's stub."""
    folder = tmp_path_factory.mktemp("answers")
    stub = ["cc", "-shared", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so", "-xc", "-"]
    names = set(re.findall(r"\bcu[A-Z]\w+", (CUDA / "include/cuda.h").read_text("utf-8")))
    subprocess.run(
        stub, input="".join(f"void {n}(void) {{}}" for n in names), text=True, check=True
    )
    flags = "-w", "-g", "-std=c++17", "-lcuda"
    return build(PROGRAMS / "answers.cu", folder / "answers", *flags, archs=(80, 90))


def ask(target, answers, *arguments):
    """The report, each case's codes, and each case's line."""
    flags = [each for each in arguments if each.startswith("-")]
    done = run(target, "--fill=0", *flags, answers, *(set(arguments) - set(flags)))
    printed = re.findall(r"^(\w+), line (\d+): (.*)", done.err, re.M)
    return done, {n: codes for n, _, codes in printed}, {int(line) for _, line, _ in printed}


@pytest.mark.parametrize("rule", ANSWERS)
def test_each_case_gets_cudas_codes_and_a_finding_at_its_line(answers, rule):
    done, codes, lines = ask("h100", answers, *ANSWERS[rule])
    assert codes == ANSWERS[rule]
    found = {(where["line"], broken) for where, broken, _ in refusals(done)}
    assert found == (set() if rule == "sound" else {(line, rule) for line in lines})
    assert done.code == (rule != "sound")


def test_an_older_gpu_refuses_tensor_maps_and_may_refuse_hoppers_attributes(answers):
    cases = "attribute_dependent", "attribute_cluster_of_one", "clusters_without_size", "sync_depth"
    done, codes, _ = ask("a100", answers, *cases)
    assert (done.code, set(codes.values()), len(with_status(done, "unknown"))) == (3, {"0"}, 2)
    done, _, _ = ask("a100", answers, "map_first_step")
    (finding,) = with_status(done, "blocked")[0]["findings"]
    assert (finding["values"]["requested"], finding["values"]["allowed"]) == ("8.0", "9.0 or more")


def test_a_fork_that_only_the_programs_own_edges_could_join_is_unknown(answers):
    done, codes, _ = ask("h100", answers, "fork_unjoined_with_own_edges")
    (result,) = with_status(done, "unknown")
    assert (done.code, *codes.values()) == (3, "0 0")
    assert result["findings"][0]["rule"] == "stream-capture"


def test_keep_going_leaves_the_capture_valid(answers):
    done, codes, _ = ask("h100", answers, "--keep-going", "capture_malloc", "fork_unjoined")
    assert (codes, len(refusals(done))) == ({"capture_malloc": "0 0 0", "fork_unjoined": "0 0"}, 2)


@pytest.mark.parametrize(
    ("code", "status"),
    [("compute_80", "blocked"), ("sm_80", "blocked"), ("[sm_80,compute_80]", "unknown")],
)
def test_a_forced_and_disabled_compiler_needs_both_images_and_may_take_neither(
    tmp_path, code, status
):
    Path("one.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    program = build("one.cu", tmp_path / "one", f"-gencode=arch=compute_80,code={code}", archs=())
    both = "CUDA_FORCE_PTX_JIT=1", "CUDA_DISABLE_PTX_JIT=1"
    done = run("a100", "--", "env", *both, program)
    (result,) = with_status(done, status)
    assert (done.code, result["findings"][0]["rule"]) == (
        1 if status == "blocked" else 3,
        "no-kernel-image",
    )


def test_a_runtime_needs_a_driver_of_its_own_major_version(answers):
    done, codes, _ = ask("a100", answers, "--driver=570", "fork_after_version")
    assert (done.code, done.rules, codes) == (1, ["driver-too-old"], {"fork_after_version": "35"})


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return build(FAULTS / "calls.cu", tmp_path_factory.mktemp("calls") / "calls", "-w", "-g")


@pytest.mark.parametrize(
    ("mode", "line", "rule", "values"),
    [
        ("default-stream-in-capture", 23, "stream-capture", {"error": 906}),
        ("synchronize-in-capture", 24, "stream-capture", {"call": "cudaStreamSynchronize"}),
        ("not-a-kernel", 29, "invalid-call", {"call": "cudaLaunchKernel", "error": 98}),
        ("carve-out-in-bytes", 32, "invalid-call", {"requested": 65536, "allowed": "-1 to 100"}),
        ("launch-after-fork", 51, "invalid-call", {"error": 3}),
    ],
)
def test_a_refusal_that_the_program_ignores_is_a_finding(calls, mode, line, rule, values):
    done = run("h100", calls, mode)
    (result,) = with_status(done, "blocked")
    (finding,) = result["findings"]
    assert (done.code, result["site"]["line"], finding["rule"]) == (1, line, rule)
    assert values.items() <= finding["values"].items()


def test_a_tensor_map_names_its_field_and_both_sides():
    done = run("h100", build(FAULTS / "tma_row_stride.cu", Path("tma").absolute(), archs=[90]))
    (finding,) = with_status(done, "blocked")[0]["findings"]
    sides = {"field": "globalStrides[0]", "requested": 264, "allowed": "a multiple of 16"}
    assert (finding["values"], "returned 1" in done.err) == (sides, True)


def test_a_graph_takes_its_memory_at_each_launch():
    sound = build(FAULTS / "sound.cu", Path("sound").absolute(), archs=[75])
    for mode in "graph-reuses-memory", "graph-allocates-each-time":
        assert run("t4", sound, mode).code == 0


def test_the_null_stream_can_be_captured_where_it_is_the_threads_own():
    flags = "-w", "--default-stream=per-thread"
    calls = build(FAULTS / "calls.cu", Path("calls").absolute(), *flags, archs=[90])
    assert run("h100", calls, "default-stream-in-capture").code == 0


def test_ptx_version_is_the_virtual_architecture():
    code = "-gencode=arch=compute_80,code=sm_86"
    done = run("rtx3090", build(FAULTS / "virtual_arch.cu", Path("a").absolute(), code, archs=[]))
    assert (done.code, done.results[0]["threads_per_block"]) == (0, 256)


def test_the_driver_api_applies_a_register_cap_and_needs_a_context(with_ptxas):
    subprocess.run([tool("nvcc"), "-ptx", "-arch=compute_80", FAULTS / "wide.cu"], check=True)
    assert run("a100", sys.executable, FAULTS / "driver.py", "register-cap").code == 0
    done = run("a100", sys.executable, FAULTS / "driver.py", "thread-without-context")
    assert (done.code, done.rules, "code 201" in done.err) == (1, ["invalid-call"], True)


def test_a_launch_under_a_mutex_does_not_wait_for_the_gil():
    flags = "-g", "-shared", "-Xcompiler=-fPIC"
    build(FAULTS / "locked.cu", Path("locked.so").absolute(), *flags, archs=[75])
    done = run("t4", "--timeout", 120, sys.executable, FAULTS / "locked.py")
    assert (done.rules, done.json["runs"][0]["timed_out"]) == (["grid-axis-exceeded"], False)


def test_cublaslt_refuses_in_its_query_for_algorithms():
    library = wheel_folder("cu13/lib/libcublasLt.so.13")
    done = run("h100", sys.executable, PROGRAMS / "matmuls.py", library)
    refused = re.findall(r"^(\w+): 15 0", done.err, re.M)
    assert " ".join(refused) == (
        "fp8_e5m2 fp8_nn fp8_nt fp8_half_compute fp8_k_24 fp8_k_24_padded fp8_padded_8 fp8_m_4 "
        "rows_fp8_out blocks_both_square blocks_n_3 blocks_fp8_out mx mx_nn fp4 fp4_nn int8_col32"
    )
    assert set(done.rules) == {"library-unsupported"} and "fp8: 0 1" in done.err


@pytest.mark.parametrize(
    ("target", "graph", "status", "verdicts"),
    [
        ("l4", (12, 19, 19), 3000, ["blocked"]),  # fp8 attention, as two matmuls
        ("t4", (9, 41), 3000, ["blocked"]),  # bf16 attention
        ("t4", (9, 10), 0, ["unknown"]),  # a bf16 convolution
        ("l4", (12, 19), 0, []),  # an fp8 matmul
    ],
)
def test_cudnn_refuses_a_graph(target, graph, status, verdicts):
    library = wheel_folder("cudnn/lib/libcudnn.so.9")
    done = run(target, sys.executable, PROGRAMS / "dnn_graph.py", library, *graph)
    assert (done.statuses, f"{status}" in done.err.splitlines()) == (verdicts, True)


def test_pytorchs_refused_captures_and_types_are_at_their_lines():
    done = run("h100", "--keep-going", "--fill=0", python(), PROGRAMS / "captures.py", "refused")
    assert [each[:2] for each in refusals(done)] == [
        (site("captures.py", "cold"), "stream-capture"),
        (site("captures.py", "item"), "stream-capture"),
        (site("captures.py", "fp4"), "library-unsupported"),
        (site("captures.py", "fp4"), "library-unsupported"),
    ]


def test_pytorchs_sound_capture_and_fp8_pass():
    done = run("l4", python(), PROGRAMS / "captures.py", "sound")
    assert done.code == 0, done.err


@pytest.mark.parametrize(
    "rule", ["stream-capture", "tensor-map-invalid", "invalid-call", "library-unsupported"]
)
def test_a_rules_example_prints_what_the_manual_shows(rule):
    example = EXAMPLES[rule]
    Path("step.py").write_text(re.sub(r"(?m)^\+.*\n|^.", "", example["files"]["step.py"]))
    done = spawn(*(python() if word == "python" else word for word in example["fails"].split()))
    assert (done.code, done.out) == (1, example["shown"])


def test_pytorch_preloads_nvrtc_and_the_libraries_bring_nvjitlink():
    loaded = "print(*sorted(set(re.findall('libnvrtc.so|libnvJitLink', open(MAPS).read()))))"
    code = f"import re, torch; MAPS = '/proc/self/maps'; {loaded}"
    assert "libnvJitLink libnvrtc.so\n" in run("t4", python("torch26"), "-c", code).err
    sparse = os.fspath(wheel_folder("cu13/lib/libcusparse.so.12"))
    code = f"import re, ctypes; MAPS = '/proc/self/maps'; ctypes.CDLL({sparse!r}); {loaded}"
    assert "libnvJitLink\n" in run("t4", sys.executable, "-c", code).err
