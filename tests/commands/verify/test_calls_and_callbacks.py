"""The trials of calls, and `watch` within `verify`: under `vyre run`, and from a saved file."""

import errno
import json
import sys
from pathlib import Path

import pytest

from tests.commands.watch.fake import build_interposer
from tests.schemas import validator
from tests.support import COMMAND, spawn
from vyre_cli.commands.verify.records import GpuTrials
from vyre_cli.commands.verify.watching import watch_trials
from vyre_cli.readers.catalog import catalog_device

DEVICE = {"name": "NVIDIA H100 80GB HBM3", "compute_capability": "9.0", "sm_count": 132}
DEVICE |= {"memory_bytes": 85029158912, "driver": "13.0"}
SHAPE = {"grid": [1, 70000, 1], "block": [32, 1, 1]}
KERNEL = {
    "gpu": 0,
    "family": "axes",
    "builds": [{"image": {"kind": "ptx", "sm": 90, "ptx_version": "8.4"}, "resources": {}}],
    "trials": [{"shape": SHAPE, "error": 1, "log": "too large"}],
}
LAUNCH = {"call": "cuLaunchKernelEx", "code": "1", "function": "2", "grid": "1 70000 1"}
LAUNCH |= {"block": "32 1 1", "cluster": "0 0 0", "dynamic_shared": "0", "attributes": "0 -1 0 0"}
MAP = {"data_type": 6, "rank": 2, "sizes": [132, 64], "strides": [264], "box": [64, 32]}
MAP |= {"steps": [1, 1], "address": 0, "interleave": 0, "swizzle": 0}
MAP |= {"l2_promotion": 0, "oob_fill": 0}


def replay(vyre, gpu=(), kernel=(), **more):
    gpus, kernels = [{"device": DEVICE, **dict(gpu)}], [KERNEL | dict(kernel)]
    Path("gpu.json").write_text(json.dumps({"version": 1, "gpus": gpus, "kernels": kernels} | more))
    return vyre("verify", "gpu.json", "--format", "text")


def callbacks(images=1, **launch):
    events = [
        {"kind": "load", "fields": {"made": "1"}, "images": images},
        {"kind": "lookup", "fields": {"made": "2", "of": "1", "symbol": "trial"}},
        {"kind": "launch", "fields": LAUNCH | launch},
    ]
    return [{"gpu": 0, "repeats": 1} | each for each in events]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ({"case": "a joined fork"}, 0),
        ({"case": "an unjoined fork"}, 904),
        ({"case": "a launch without a context"}, 201),
        ({"case": "function attribute", "setting": [9, 100]}, 0),
        ({"case": "function attribute", "setting": [9, 101]}, 1),
        ({"case": "launch attribute", "setting": [14, 101]}, 1),
        ({"case": "tiled", "tensor_map": MAP}, 1),
        ({"case": "tiled", "tensor_map": MAP | {"strides": [272]}}, 0),
    ],
)
def test_only_the_documented_answer_to_a_call_agrees(vyre, call, error):
    def codes(answer):
        return replay(vyre, calls=[{"gpu": 0, "family": "f", "error": answer} | call]).code

    assert {each: codes(each) for each in (error, 999)} == {error: 0, 999: 1}


@pytest.mark.parametrize(
    ("events", "code"),
    [
        (callbacks(), 0),
        (callbacks(code="0"), 1),
        (callbacks(grid="1 1 1"), 1),
        (callbacks(images=0), 1),
        ([], 1),
        (callbacks(grid="many"), 2),
    ],
)
def test_a_watched_launch_must_be_in_the_callbacks_with_its_image(vyre, events, code):
    assert replay(vyre, kernel={"watched": True}, callbacks=events).code == code


def test_a_watched_process_that_failed_is_a_disagreement_whatever_its_callbacks(vyre):
    gpu = {"watch_failure": "exited with 1"}
    done = replay(vyre, gpu, {"watched": True}, callbacks=callbacks())
    assert done.code == 1 and "that it exited with 1" in done.out


@pytest.mark.skipif(sys.platform != "linux", reason="watch needs Linux")
def test_a_full_disk_keeps_the_trials_and_says_why_watch_was_not_tried(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    record = watch_trials(GpuTrials(catalog_device("t4"), None, ()))
    assert "No space left on device" in record.why_unwatched


def test_a_large_context_is_noted_and_fails_nothing(vyre):
    done = replay(vyre, gpu={"context_bytes": 2**32})
    assert done.code == 0 and "undecided: limits: context_bytes" in done.out


@pytest.mark.parametrize("call", [{"case": "unheard of"}, {"case": "launch attribute"}])
def test_a_damaged_call_is_bad_input(vyre, call):
    assert replay(vyre, calls=[{"gpu": 0, "family": "f", "error": 0} | call]).code == 2


def verify_under_run(folder, *variables):
    """Only the axes are tried: `run` would assemble each of the other kernels."""
    fake = build_interposer(folder)
    only_axes = (
        "import vyre_cli.commands.verify.on_gpu as it; plan = it.plan_trials\n"
        "it.plan_trials = lambda gpu: [each for each in plan(gpu) if each[0].family == 'axes']\n"
        "from vyre_cli.__main__ import run; run()"
    )
    command = ["env", f"VYRE_CUPTI={fake}", f"LD_PRELOAD={fake}", *variables, COMMAND[0], "-c"]
    flags = "-t", "h100", "--format", "json"
    done = spawn("run", *flags, "--", *command, only_axes, "verify", "-ogpu.json", timeout=600)
    return done.json["runs"][0]["exit_code"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("ending", "code"), [("os.abort()", 1), ("os.kill(os.getppid(), 2) or time.sleep(9)", 130)]
)
def test_a_watched_child_that_ends_badly_after_its_launches_is_no_pass(
    vyre, tmp_path, ending, code
):
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, os, time\n"
        f"if 'VYRE_WATCH_FOLDER' in os.environ: atexit.register(lambda: {ending})"
    )
    assert verify_under_run(tmp_path, f"PYTHONPATH={tmp_path}") == code
    if code == 1:
        validator("verify").validate(json.loads(Path("gpu.json").read_text()))
        done = vyre("verify", "gpu.json", "--format", "text")
        assert done.code == 1 and "died of signal 6" in done.out


@pytest.mark.full
def test_the_stand_ins_answer_each_call_as_predicted_and_every_launch_is_watched(vyre, tmp_path):
    verify_under_run(tmp_path)
    saved = json.loads(Path("gpu.json").read_text())
    validator("verify").validate(saved)
    done = vyre("verify", "gpu.json", "--verbose", "--format", "text")
    assert done.code == 0, [line for line in done.out.splitlines() if "disagrees" in line]
    for family in "captures", "contexts", "attributes", "tensor maps", "watch":
        assert f"agrees: {family}: " in done.out
    assert len(saved["calls"]) > 50 and "context_bytes" in saved["gpus"][0]
    assert all("dislikes" in it["log"] for it in saved["kernels"][0]["trials"] if it["error"])
