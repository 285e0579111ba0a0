"""Which causes `explain` keeps, given a message's numbers, its GPU and its source file."""

import re
from pathlib import Path

import pytest

from tests.tools import tool

LOGS = Path(__file__).with_name("logs")
TMA = (LOGS / "tma_dump.log").read_text()
ALIGNED = TMA.replace("264", "272")
CLUSTER = "CUDA error: a kernel launch error has occurred due to cluster misconfiguration"
ALLOCATION = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}."
EMPTY_VIEW = """\
__global__ void bound_points(int count, float *radii) {}
void bound_visible(int count, float *radii) {
  bound_points<<<(count + 255) / 256, THREADS>>>(count, radii);
}
"""


@pytest.fixture
def explain(vyre):
    def run(log, *words):
        Path("run.log").write_text(log)
        (error,) = vyre("explain", "--log", "run.log", *words, "-f", "json").json["cuda_errors"]
        return error | {"rules": [cause["rule"] for cause in error["causes"]]}

    return run


@pytest.mark.parametrize(
    ("log", "prints", "never"),
    [
        ("pallas_launch", "grid-axis-exceeded", "0x1x1"),
        ("tma_dump", "(?s)264.*tensor-map-invalid", "grid"),
        ("absurd_allocation", "(?s)no-kernel-image.*check /home.*rasterization -t", "vyre run -t"),
        ("thor_cluster", "cluster-too-large", "cluster-unsupported"),
        ("cupy", "vyre watch -- python /home/user/blur.py", "vyre run"),
        ("wrapped", "register-budget-exceeded", "grid"),
        ("coloured", "python /home/u/train.py", "SCRIPT"),
    ],
)
def test_a_sample_log(vyre, log, prints, never):
    run = vyre("explain", "--log", LOGS / f"{log}.log")
    assert (run.code, bool(re.search(prints, run.out)), never in run.out) == (0, True, False)


@pytest.mark.parametrize(
    "source",
    [
        "cuLaunchKernel(f, grid[0], grid[1], grid[2], block[0], 1, 1)",
        "k<<<1, 0 + n>>>(p)",
        "k<<<4, 2048 / width>>>(p)",
        "launch(grid=(0, n, 1), block=(2048 // k, 1, 1))",
        "launch(grid=0x7f00, block=2048 * scale)",
        "launch(cuda.grid(0))",
    ],
)
def test_source_text_is_not_read_as_sizes(explain, source):
    error = explain(f"{source} failed: CUDA_ERROR_INVALID_VALUE")
    assert (error["values"], len(error["rules"]) > 8) == ({}, True)


@pytest.mark.parametrize(
    ("line", "target"),
    [("Device: Jetson AGX Xavier", "Xavier"), ("on a GTX 1080", "gtx1080"), ("TITAN V", "titan-v")],
)
def test_a_gpu_is_found_on_a_line_without_its_maker(vyre, line, target):
    Path("run.log").write_text(f"{line}\n\nCUDA error: invalid configuration argument\n")
    assert re.search(rf"vyre run -t \S*{target} ", vyre("explain", "--log", "run.log").out)


def test_a_rust_program_is_not_taken_for_python(vyre):
    Path("run.log").write_text("Error: DriverError(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)\n")
    assert "vyre check BINARY" in vyre("explain", "--log", "run.log").out


def test_a_formula_is_not_read_as_shared_memory(explain):
    error = explain("launch(grid=(1, 1, 1), shared=999999 / 100) failed: CUDA_ERROR_INVALID_VALUE")
    assert error["values"] == {"grid": [1, 1, 1]}


def test_a_gpu_rules_out_the_causes_that_it_cannot_have(explain):
    with_clusters = ["cluster-shape-mismatch", "cluster-grid-mismatch", "cluster-too-large"]
    assert explain(f"NVIDIA H100 PCIe\n{CLUSTER}")["rules"] == with_clusters
    assert explain(f"Tesla T4\n{CLUSTER}")["rules"] == ["cluster-unsupported"]
    assert explain(f"NVIDIA H100 PCIe\n{CLUSTER}", "-t", "t4")["rules"] == ["cluster-unsupported"]
    assert len(explain(f"Tesla T4 and NVIDIA H100 PCIe\n{CLUSTER}")["rules"]) == 4
    assert len(explain(CLUSTER)["rules"]) == 4
    unsupported = "cuLaunchCooperativeKernel: CUDA_ERROR_NOT_SUPPORTED"
    assert "cooperative-unsupported" not in explain(f"Tesla T4\n{unsupported}")["rules"]


@pytest.mark.parametrize(("gpu", "is_too_large"), [("t4", True), ("h100", False)])
def test_an_opt_in_that_surely_fits_failed_for_another_reason(explain, gpu, is_too_large):
    error = explain("Failed to set maximum shared memory size (requested 114688 bytes)", "-t", gpu)
    assert ("shared-memory-exceeded" in error["rules"]) == is_too_large


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (TMA, "264, and must be a multiple of 16"),
        (ALIGNED.replace("(64,32", "(64,512"), "512, and must be 1 to 256"),
        (ALIGNED.replace("0x7f0000200000", "0x7f0000200008"), "modulo 16 is 8"),
        (ALIGNED.replace("0x7f0000200000", "0"), "address is null"),
        (f"Tesla T4\n{ALIGNED}", "7.5, and must be 9.0"),
        (ALIGNED, "passes as printed"),
        ("Failed to initialize the TMA descriptor A_desc\n" + TMA.rpartition("Error")[0], "264"),
        ("cuTensorMapEncodeTiled failed: CUDA_ERROR_INVALID_VALUE", "cuTensorMapEncodeTiled"),
    ],
    ids=["stride", "box", "address", "null", "GPU", "sound", "printed after", "not printed"],
)
def test_a_tensor_map_is_judged_by_its_fields(explain, log, said):
    error = explain(log)
    assert (error["rules"], said in error["notes"][0]) == (["tensor-map-invalid"], True)


def test_a_tensor_map_that_reports_an_earlier_fault_is_not_blamed(explain):
    error = explain(TMA.replace("descriptor 1", "descriptor 700"))
    assert (error["kind"], error["rules"]) == ("fault", [])


def test_a_launch_is_not_blamed_on_a_tensor_map(explain):
    assert "tensor-map-invalid" not in explain("cuLaunchKernel: CUDA_ERROR_INVALID_VALUE")["rules"]


def test_the_errors_of_one_capture_are_explained_together(explain):
    error = explain(
        "RuntimeError: CUDA error: operation not permitted when stream is capturing\n"
        "RuntimeError: CUDA error: operation failed due to a previous error during capture",
        *("-t", "t4"),
    )
    assert (error["number"], error["rules"]) == (900, ["stream-capture"])
    assert error["command"] == "vyre run -t t4 -- python SCRIPT"


@pytest.mark.parametrize(
    ("size", "is_absurd"),
    [("20.00 MiB", False), ("120.00 GiB", False), ("1024.00 GiB", True), ("more than 1EB", True)],
)
def test_only_an_absurd_allocation_points_at_a_kernel(explain, size, is_absurd):
    error = explain(ALLOCATION.format(size))
    rules = ["no-kernel-image", "out-of-memory"] if is_absurd else ["out-of-memory"]
    assert (error["rules"], error["kind"], error["certain"]) == (rules, "memory", not is_absurd)


@pytest.mark.parametrize(
    ("log", "command", "watch"),
    [
        ("RuntimeError: CUDA error: invalid argument", "vyre run -t t4 --", "vyre watch -- python"),
        ("XlaRuntimeError: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "vyre watch -- python", None),
        ("Warp CUDA error 701: too many resources requested for launch", "vyre watch --", None),
        (
            "ERROR: Number of threads per block exceeds kernel limit (896 > 768).",
            "vyre watch",
            None,
        ),
        ("cupy.cuda.memory.OutOfMemoryError: CUDA_ERROR_OUT_OF_MEMORY", "nvidia-smi", None),
        ('File "C:\\a.py", line 1, in <module>\nCUDA error 701', "vyre check BINARY", None),
        ("RuntimeError: CUDA error 209", "vyre check", None),
    ],
)
def test_the_command_is_one_that_can_work(explain, log, command, watch):
    error = explain(log, "-t", "t4")
    assert error["command"].startswith(command)
    assert error["watch_command"] == (watch and f"{watch} SCRIPT")


@pytest.mark.parametrize(
    ("frames", "program"),
    [
        (["train.py", "/p/model.py"], "python train.py"),
        (["/e/site-packages/pytest/__main__.py", "/p/test_a.py"], "python /p/test_a.py"),
        (["/tmp/ipykernel_12/3456.py"], "python SCRIPT"),
        ([], "COMMAND  # built with nvcc -cudart shared"),
    ],
)
def test_the_program_is_one_that_can_be_run(explain, frames, program):
    def write(paths):
        lines = [f'  File "{path}", line 1, in <module>\n    f()\n' for path in paths]
        return "".join(["Traceback (most recent call last):\n", *lines]) if paths else ""

    earlier = write(["setup.py"]) + "KeyError: 1\n" if frames[1:] else ""
    error = explain(f"{earlier}{write(frames)}CUDA error 701", "-t", "t4")
    assert error["command"] == f"vyre run -t t4 -- {program}"


@pytest.mark.full
@pytest.mark.parametrize(("name", "threads", "code"), [("view.cu", 256, 3), ("VIEW.CU", 2048, 1)])
def test_a_source_file_gets_each_limit_that_gives_the_error(vyre, monkeypatch, name, threads, code):
    monkeypatch.setenv("VYRE_NVCC", str(tool("nvcc")))
    Path(name).write_text(EMPTY_VIEW)
    words = "explain", "invalid configuration argument", name, "-t", "rtx3090"
    run = vyre(*words, "--", f"-DTHREADS={threads}")
    assert run.code == code
    assert re.search(rf"may apply: zero-grid-size\n +{name}:3: .*count = 0", run.out)
    assert ("applies: block-exceeds-device-max" in run.out) == (threads > 1024)
    (error,) = vyre(*words, "-f", "json", "--", f"-DTHREADS={threads}").json["cuda_errors"]
    assert {c["rule"]: c["applies"] for c in error["causes"]}["zero-block-size"] == "no"
