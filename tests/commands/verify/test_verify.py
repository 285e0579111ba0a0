"""`vyre verify`, against the stand-in driver."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.live.machine import A100, B200, H100, L4, M60, RTX5090, T4
from tests.schemas import validator
from tests.support import COMMAND

pytestmark = pytest.mark.full


def saved(path="answers.json"):
    document = json.loads(Path(path).read_text())
    validator("verify").validate(document)
    return document


@pytest.mark.parametrize(
    "gpu", [M60, T4, A100, L4, H100, B200, RTX5090], ids=lambda gpu: gpu["name"]
)
def test_an_independent_model_agrees_and_no_trial_does_harm(with_ptxas, machine, gpu):
    vyre = machine(gpu)
    run = vyre("verify", "-o", "answers.json")
    assert run.code == 0, run.out
    trials = [trial for kernel in saved()["kernels"] for trial in kernel["trials"]]
    assert len(trials) > 300 and f"{len(trials)} trials" in run.err
    ran = [line.replace(",", "").split() for line in vyre.calls if line.startswith("ran ")]
    assert len(ran) == sum(not trial["error"] for trial in trials)
    assert len(ran) == vyre.calls.count("cuCtxSynchronize")
    assert max(int(words[1]) for words in ran) <= 2**20
    assert {words[-1] for words in ran} == {"0"}


def test_every_rule_is_tried_on_both_sides(with_ptxas, machine):
    run = machine(B200, H100, T4, M60)("verify", "-o", "answers.json", "--verbose")
    answers = {}
    for kernel in saved()["kernels"]:
        answers.setdefault(kernel["family"], set()).update(t["error"] for t in kernel["trials"])
    assert answers == {
        "images": {0, 209, 218, 222},
        "invalid PTX": {0, 218},
        "stubs": {0},
        "parameters": {0, 200, 218},
        "axes": {0, 1},
        "zero sizes": {0, 1},
        "registers": {0, 1, 701},
        "launch bounds": {0, 1},
        "required block": {0, 1},
        "shared memory": {0, 1, 218},
        "occupancy": {0},
        "cooperative": {0, 1, 720, 801},
        "block size": {0, 1},
        "tensor memory": {0, 720},
        "dynamic parallelism": {0, 801},
        "clusters": {0, 720, 912},
        "stack": {0, 1, 2},
    }
    rules = """
        zero-block-size zero-grid-size block-axis-exceeded grid-axis-exceeded
        block-exceeds-device-max block-exceeds-kernel-max block-shape-mismatch
        register-budget-exceeded shared-memory-exceeded shared-memory-opt-in parameters-too-large
        local-memory-exceeded cooperative-unsupported cooperative-residency cluster-unsupported
        cluster-shape-mismatch cluster-grid-mismatch cluster-too-large no-kernel-image
        driver-too-old invalid-ptx-target cooperative-dynamic-parallelism invalid-ptx stub-kernel
    """
    # The M60 also breaks driver-too-new, since one driver serves all of these GPUs.
    said = run.out.replace("driver-too-new, ", "")
    assert [rule for rule in rules.split() if f"[{rule}]" not in said] == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ({"instead.701": 0}, "[register-budget-exceeded], and the driver accepts it"),
        (
            {"instead.720": 1},
            "error 720 [cooperative-residency], and the driver refuses it with error 1",
        ),
        ({"instead.0": 801}, "vyre says ok, and the driver refuses it with error 801"),
        ({"fail.cuModuleLoadData": 221}, "vyre says ok, and the driver refuses it with error 221"),
        ({"add.NUM_REGS": -1}, "registers is 255 by vyre, and 254 by the driver"),
        ({"add.SHARED_SIZE_BYTES": 1024}, "static_shared is 4096 by vyre, and 5120 by the driver"),
        ({"add.LOCAL_SIZE_BYTES": 8}, "stack_bytes is 1024 by vyre, and 1032 by the driver"),
        ({"add.MAX_THREADS_PER_BLOCK": 32}, "max_threads is 768 by vyre, and 800 by the driver"),
        ({"blocks_per_sm": 5}, "blocks_per_sm is 32 by vyre, and 5 by the driver"),
        ({"fail.cuOccupancyMaxActiveBlocksPerMultiprocessor": 1}, "and none by the driver"),
        ({"gpu0.MAX_GRID_DIM_Z": 70000}, "limits: max_grid_dim is 2147483647x65535x65535 by vyre"),
        ({"skips_siblings": 1}, "error 218 [invalid-ptx], and the driver accepts it"),
        ({"version": 13040, "newest_ptx": 904}, "driver is 13.5 by vyre, and 13.4 by the driver"),
        ({"loads_as": 89}, "disagrees: images: compute_90"),
    ],
)
def test_a_scripted_disagreement_fails_and_fails_again_on_replay(machine, vyre, script, said):
    run = machine(H100, script=script)("verify", "-o", "answers.json")
    assert run.code == 1 and said in run.out
    replay = vyre("verify", "answers.json")
    assert (replay.code, replay.out) == (1, run.out.replace("local: ", "answers.json: "))


def test_a_saved_run_replays_to_the_same_comparisons(with_ptxas, machine, vyre):
    run = machine(B200, T4)("verify", "-o", "answers.json", "--verbose")
    replay = vyre("verify", "answers.json", "--verbose", "-o", "again.json")
    assert (replay.code, replay.out) == (0, run.out.replace("local:", "answers.json:"))
    assert saved("again.json") == saved()
    assert "GPU-" not in Path("answers.json").read_text()


def test_an_older_driver_is_tried_with_what_it_knows(machine):
    script = {"version": 12000, "newest_ptx": 800, "driver_version": "525.60.13"}
    run = machine(H100, script=script)("verify", "-o", "-")
    assert run.code == 0, run.err
    targets = {build["image"]["sm"] for kernel in run.json["kernels"] for build in kernel["builds"]}
    assert max(targets) == 90


def test_a_full_gpu_leaves_a_large_stack_undecided(machine):
    run = machine(H100, script={"free_memory": 2**31})("verify")
    assert run.code == 0 and run.out.count("local: undecided: stack: ") == 1


@pytest.mark.parametrize(("limit", "errors"), [(4096, [0, 200, 200, 218]), (4352, [0, 0, 0, 218])])
def test_the_parameter_trials_tell_the_two_limits_of_old_ptx_apart(machine, limit, errors):
    run = machine(H100, script={"old_parameters": limit})("verify", "-o", "answers.json")
    kernels = [kernel for kernel in saved()["kernels"] if kernel["family"] == "parameters"][:4]
    sizes = [kernel["builds"][0]["resources"]["parameter_bytes"] for kernel in kernels]
    assert sizes == [4096, 4097, 4352, 4353]
    assert [kernel["trials"][0]["error"] for kernel in kernels] == errors
    assert run.code == 0 and run.out.count("local: undecided: parameters: ") == 2


def test_clusters_that_the_driver_counts_and_then_refuses_are_no_disagreement(machine):
    assert machine(B200, script={"counted_cluster": 20})("verify").code == 0


def test_the_memory_of_an_integrated_gpu_is_not_overdrawn(machine):
    machine(A100 | {"INTEGRATED": 1})("verify", "-o", "answers.json")
    assert 2 not in {trial["error"] for kernel in saved()["kernels"] for trial in kernel["trials"]}


def test_one_gpu_can_be_picked(machine):
    run = machine(H100, T4)("verify", "-t", "local:1", "-f", "table")
    assert run.out.split()[:4] == ["local:1", "agree", "disagree", "undecided"]
    assert run.code == 0 and "Tesla T4" in run.err and "H100" not in run.err


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ({"fail.cuCtxSynchronize": 719, "spare.cuCtxSynchronize": 40}, "launch did not run"),
        ({"fail.cuFuncSetAttribute": 999, "spare.cuFuncSetAttribute": 1}, "cuFuncSetAttribute"),
        ({"missing.cuLaunchKernelEx": 1}, "too old for cuLaunchKernelEx"),
    ],
)
def test_a_driver_that_breaks_down_ends_the_run_and_saves_nothing(machine, script, said):
    run = machine(H100, script=script)("verify", "-o", "answers.json")
    assert run.code == 2 and said in run.err
    assert not Path("answers.json").exists()


def test_a_call_that_cant_be_tried_is_undecided_and_saved_with_the_reason(machine):
    vyre = machine(H100, script={"missing.cuStreamCreate": 1})
    run = vyre("verify", "-o", "answers.json")
    calls = saved()["calls"]
    assert len(calls) > 50 and all("too old for cu" in c["untried"] for c in calls)
    for each in run, vyre("verify", "answers.json"):
        assert each.out.count(": not tried, since ") == len(calls)


def test_a_terminal_is_shown_progress(machine):
    program = "from vyre_cli.cli import main, output; output._PATIENCE_SECONDS = 0; main.main()"
    ours, theirs = pty.openpty()
    environment = machine(T4).environment | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen([COMMAND[0], "-c", program, "verify"], stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # which is how a pty ends
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert "━".encode() in shown and b"0 disagreements" in shown
