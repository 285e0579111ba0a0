"""PyTorch on several GPUs."""

import re
from pathlib import Path

import pytest

from tests.commands.run.support import PROGRAMS, python, refusals, run, site, torchrun
from tests.render.rule_examples import EXAMPLES
from tests.support import spawn

pytestmark = pytest.mark.full


@pytest.fixture(autouse=True)
def _on_this_machine(monkeypatch):
    for name, value in ("GLOO_SOCKET_IFNAME", "lo"), ("HF_HUB_OFFLINE", "1"):
        monkeypatch.setenv(name, value)


def run_jobs(*jobs, flags=("--gpus", 2)):
    return run("a100", *flags, "--", *torchrun(2), PROGRAMS / "ranks.py", *jobs, timeout=900)


def test_training_and_collectives_give_the_cpus_results():
    jobs = "reductions movements objects late_waits graph ddp fsdp2 tensor_parallel trainer"
    jobs += " sync_batch_norm"
    done = run_jobs(*jobs.split())
    assert (done.code, done.findings) == (0, []), done.err
    assert all(f"{job} ran on rank {rank}" in done.err for job in jobs.split() for rank in (0, 1))
    (ran,) = done.json["runs"]
    launches = [each["launches"] for each in ran["devices"]]
    assert sum(launches) == ran["launches"] and min(launches) > 100


def test_a_refusal_on_one_rank_is_at_its_line():
    done = run_jobs("refusal", 65536)
    assert refusals(done) == [(site("ranks.py", "refused"), "grid-axis-exceeded", 1)]
    (finding,) = (each for each in done.findings if each["rule"] != "launches-unseen")  # rank 0's
    assert done.code == 1 and finding["message"].startswith("on GPU 1, ")


def test_a_rank_that_leaves_is_named():
    done = run_jobs("leave_early")
    assert refusals(done) == [(site("ranks.py", "abandoned"), "collective-mismatch", 1)]
    assert "for rank 1, which ended" in done.findings[0]["message"]


def test_the_second_rank_is_told_of_the_flag():
    done = run_jobs(flags=())
    assert done.code != 0
    assert any("pass --gpus 2" in each for each in done.json["notices"]), done.err


def test_one_process_spreads_a_model_over_the_gpus_that_it_lists():
    done = run("a100", "--gpus", 3, "--", python(), PROGRAMS / "one_process.py", timeout=900)
    assert (done.code, done.findings) == (0, []), done.err
    assert [bool(each["launches"]) for each in done.json["runs"][0]["devices"]] == [0, 1, 1]


@pytest.mark.parametrize("rule", ["collective-mismatch", "duplicate-gpu"])
def test_a_rules_example_prints_what_the_manual_shows(rule, monkeypatch):
    monkeypatch.setenv("PET_MONITOR_INTERVAL", "15")  # or torchrun may kill the slower rank
    example = EXAMPLES[rule]
    Path("step.py").write_text(re.sub(r"(?m)^\+.*\n|^.", "", example["files"]["step.py"]))
    flags = example["fails"].partition(" torchrun")[0].split()
    done = spawn(*flags, *torchrun(2), "step.py")
    assert (done.code, done.out) == (1, example["shown"])
