"""The GPU's memory, in whole programs."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.commands.run.support import PROGRAMS, build, python, run, site, wheel_folder
from tests.render.rule_examples import EXAMPLES
from tests.support import spawn

pytestmark = pytest.mark.full
MIB, GIB = 2**20, 2**30


def run_sized(mode, size, target="t4"):
    return run(target, "--", sys.executable, PROGRAMS / "sized.py", mode, size)


def list_severities(done):
    findings = (each for each in done.findings if each["rule"] != "jit-only")
    return [(each["rule"], each["severity"]) for each in findings]


@pytest.mark.parametrize(("gib", "code"), [(15.5, 1), (13, 0)])
def test_pytorch_gets_what_a_t4_has(gib, code):
    program = f"import torch\ntorch.zeros({int(gib * GIB)}, dtype=torch.uint8, device='cuda')"
    done = run("t4", "--", python(), "-c", program)
    (device,) = done.json["runs"][0]["devices"]
    assert done.code == code
    if code:
        (finding,) = done.findings
        assert (finding["rule"], finding["location"]["line"]) == ("out-of-memory", 2)
        sides = {"requested": gib * GIB, "in_use": 0, "device_max": device["capacity_bytes"]}
        assert finding["values"] == sides
    else:
        assert (device["peak_bytes"], device["peak_site"]["line"]) == (13 * GIB, 2)
        assert "t4: peak memory 13.00 GiB of 14.66 GiB, at <string>:2" in done.err


def test_the_example_prints_what_the_manual_shows():
    example = EXAMPLES["out-of-memory"]
    Path("step.py").write_text(re.sub(r"(?m)^\+.*\n|^.", "", example["files"]["step.py"]))
    done = spawn("run", "-t", "t4", "--", python(), "step.py")
    assert (done.code, done.out) == (1, example["shown"])


def test_expandable_segments_run_out_too():
    program = "import torch\nheld = [torch.zeros(2**28, device='cuda') for _ in range(20)]"
    environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    done = run("t4", "--", python(), "-c", program, env=environment)
    assert (done.code, list_severities(done)) == (1, [("out-of-memory", "error")])


def test_a_program_that_recovers_gets_a_warning():
    done = run_sized("halve", 40_000)
    assert (done.code, list_severities(done)) == (0, [("out-of-memory", "warning")])
    assert done.results[-1]["site"] == site("sized.py", "allocate")
    assert done.json["runs"][0]["devices"][0]["peak_bytes"] == 10_000 * MIB


def test_a_program_that_recovers_and_fails_of_something_else_is_not_blocked():
    done = run_sized("halve-and-fail", 40_000)
    assert (done.code, list_severities(done)) == (3, [("out-of-memory", "warning")])


def test_the_context_of_a_process_that_allocates_nothing_may_take_the_room():
    """A T4 has 14,910 MiB or more, and each context takes about 100."""
    assert [run_sized(mode, 14_740).code for mode in ("allocate", "beside")] == [0, 3]


def test_a_test_that_expects_to_run_out_is_not_blocked_by_anothers_failure():
    Path("test_sizes.py").write_text(
        "import contextlib, runpy, sys\n"
        "def allocate(mib):\n"
        "    sys.argv[1:] = 'allocate', mib\n"
        "    with contextlib.suppress(SystemExit):\n"
        f"        runpy.run_path({str(PROGRAMS / 'sized.py')!r})\n"
        "def test_copes(): allocate(20000)\n"
        "def test_fails(): allocate(30000); assert False\n"
    )
    done = run("t4", "--", sys.executable, "-m", "pytest", "-c", os.devnull, "test_sizes.py")
    statuses = {each["id"].rpartition("::")[2]: each["status"] for each in done.json["tests"]}
    assert statuses == {"test_copes": "ok", "test_fails": "blocked"}


def test_processes_share_the_gpu_while_they_live():
    together, in_turn = run_sized("together", 8000), run_sized("in-turn", 8000)
    (refusal,) = (each for each in together.findings if each["rule"] == "out-of-memory")
    assert (together.code, refusal["values"]["in_use"]) == (1, 8000 * MIB)
    assert (in_turn.code, in_turn.json["runs"][0]["devices"][0]["peak_bytes"]) == (0, 8000 * MIB)


def test_small_allocations_share_pages_and_give_them_back():
    (line,) = re.findall(r"^\[.*\]$", run_sized("small", 100_000).err, re.M)
    taken, kept = json.loads(line)
    assert (taken, kept) == (96, 2)  # 1000 times 100,352 bytes, in pages of 2 MiB


def test_a_refusal_on_an_architecture_is_unknown():
    done = run_sized("allocate", 50_000, target="sm_80")
    assert (done.code, list_severities(done)) == (3, [("out-of-memory", "unknown")])


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    flags = ["-Xlinker=--allow-shlib-undefined"]
    for name in "cu13", "cudnn", "nccl":
        flags += (
            f"-Xcompiler=-idirafter,{wheel_folder(name)}/include",
            f"-L{wheel_folder(name)}/lib",
        )
    names = "cufft.so.12", "cusolver.so.12", "cusparse.so.12", "cudnn.so.9", "nccl.so.2"
    program = tmp_path_factory.mktemp("workspaces") / "workspaces"
    return build(PROGRAMS / "workspaces.cu", program, *flags, *(f"-l:lib{n}" for n in names))


@pytest.mark.parametrize(
    ("case", "library", "mib"),
    [
        *((f"{kind}fft", "cuFFT", 512) for kind in ("", "double-", "real-", "radix-127-")),
        *((case, "cuFFT", 512) for case in ("two-ffts", "callers-area")),
        ("prime-fft", "cuFFT", 8 * 512),
        *((f"{kind}solver", "cuSOLVER", 4 * 512) for kind in ("", "typed-", "batched-")),
        *((case, "cuSPARSE", 4 * 512) for case in ("sparse", "sparse-descriptor")),
        ("lstm", "cuDNN", (1 + 4) * (1 + 2) * 512),
        ("three-lstms", "cuDNN", (1 + 4) * (1 + 3 * 2) * 256),
        ("three-lstm-steps", "cuDNN", (1 + 4) * (1 + 2) * 256),
        ("all-to-all", "NCCL", 3300),
    ],
)
def test_a_peak_that_leaves_no_room_for_a_librarys_own_memory_is_unknown(
    workspaces, case, library, mib
):
    """A T4 has 14,910 MiB or more, of which a context and NCCL may take 500."""
    held = 14_400 - mib - 100, 14_910 - mib
    fits, may_not = (run("t4", "--gpus=8", workspaces, case, each) for each in held)
    assert (fits.code, may_not.code) == (0, 3)
    assert list_severities(may_not) == [("out-of-memory", "unknown")]
    assert any(f"more ({library} " in each["message"] for each in may_not.findings)


@pytest.mark.parametrize("case", ["destroyed-fft", "all-reduce", "small-solver", "small-lstm"])
def test_a_library_that_holds_no_more_adds_no_doubt(workspaces, case):
    assert run("t4", "--gpus=8", workspaces, case, 14_300).code == 0


BESIDE_MUCH_DATA = """
import torch
torch.set_default_device("cuda")
torch.fft.rfft(torch.ones(2**18, 1024))
data = torch.empty(9 * 2**30, dtype=torch.uint8)
torch.linalg.qr(torch.ones(8, 8))
torch.linalg.qr(torch.ones(2048, 2048))  # in a part of a cached block of 1 GiB
torch.nn.LSTM(1024, 256, 4)(torch.ones(20, 8, 1024))[0].sum().backward()
"""


def test_pytorchs_libraries_are_doubted_by_their_own_operands():
    assert run("t4", "--", python(), "-c", BESIDE_MUCH_DATA).code == 0


@pytest.mark.parametrize(
    ("call", "library"),
    [
        ("torch.fft.fft(torch.ones(2**16, 4099, dtype=torch.cfloat))", "cuFFT"),
        ("torch.linalg.qr(torch.ones(2**15, 2**15), 'r')", "cuSOLVER"),
        ("torch.nn.LSTM(8, 1024, 4)(torch.ones(512, 512, 8))", "cuDNN"),
        ("y = [torch.nn.LSTM(8, 1024)(torch.ones(256, 256, 8)) for _ in range(12)]", "cuDNN"),
    ],
)
def test_a_large_operand_of_pytorchs_may_leave_no_room_for_its_workspace(call, library):
    program = f"import torch; torch.set_default_device('cuda'); {call}"
    done = run("t4", "--", python(), "-c", program)
    assert done.code == 3
    assert any(f"more ({library} " in each["message"] for each in done.findings)
