"""PyTorch's values under `vyre run`. Each is held against the CPU's in the same program."""

import json

import pytest

from tests.commands.run.support import PROGRAMS, python, run, site

pytestmark = pytest.mark.full
EAGER = {
    "arithmetic": "right",
    "sized_by_values": "right",
    "pieces_of_an_empty_tensor": "right",
    "training": "right",
    "attention_under_autocast": "right",
    "attention_to_a_cache": "right",
    "recurrent_layers": "right",
    "recurrent_cells": "right",
    "recurrent_gradient": "marked",
    "recurrent_cell_gradient": "marked",
    "sampled_grid": "right",
    "loss_with_a_beta_of_zero": "right",
    "equality": "right",
    "replay": "right",
    "replay_with_a_number": "right",
    "custom_operators": "right",
    "known_beside_large": "right",
    "beside_a_kernel": "right",
    "known_part_of_a_pack": "right",
    "made_up_part_of_a_pack": "marked",
    "pack_that_starts_and_ends_known": "marked",
    "made_up_column": "marked",
    "large": "marked",
    "division_that_traps_the_cpu": "marked",
    "never_written": "marked",
    "given_to_a_kernel": "marked",
    "in_a_kernels_table": "marked",
    "in_a_computed_table": "marked",
    "replayed_kernel": "marked",
}
TRITON = {
    "softmax": "right",
    "tuned_in_bfloat16": "right",
    "read_by_a_large_launch": "right",
    "written_by_a_large_launch": "marked",
    "division_towards_zero": "right",
    "elementwise_min": "marked",
    "atomics_with_broadcasts": "right",
    "logic_on_blocks": "right",
    "compiled_argmax": "right",
    "annotated_scalar": "right",
    "long_loop_without_a_load": "marked",
    "named_like_another_function": "marked",
    "out_of_bounds": "marked",
}


def printed_json(done):
    return json.loads(next(line for line in done.err.splitlines() if line.startswith('{"')))


def compare(script, cases, *flags, environment="torch"):
    done = run("a100", *flags, "--", python(environment), PROGRAMS / script, *cases, timeout=900)
    assert done.json["runs"][0]["exit_code"] == 0, done.err
    return printed_json(done)


@pytest.mark.parametrize("environment", ["torch", "torch29"])
def test_a_value_is_the_cpus_or_is_marked(environment):
    assert compare("values.py", EAGER, environment=environment) == EAGER


def test_tritons_kernels_are_computed_or_mark_what_they_can_write():
    assert compare("triton_values.py", TRITON) == TRITON


def test_all_has_no_budget():
    assert compare("values.py", ["large"], "--values", "all") == {"large": "right"}


def test_a_marked_count_is_unknown_and_a_marked_loss_a_warning():
    done = run("a100", "--", python(), PROGRAMS / "reads.py")
    reads = {
        (each["location"]["line"], each["severity"])
        for each in done.findings
        if each["rule"] == "device-result-read"
    }
    expected = {"loss": "warning", "count": "unknown", "index": "unknown", "mask": "unknown"}
    expected |= {"printed": "warning", "cast": "unknown"}
    assert reads == {(site("reads.py", name)["line"], expected[name]) for name in expected}
    assert done.code == 3


def test_a_device_side_assert_is_unknown_and_a_batched_inverse_is_not():
    done = run("a100", "--", python(), PROGRAMS / "asserts.py")
    found = {each["location"]["line"]: each for each in done.findings}
    names = "embedding", "large embedding", "label", "large label", "index", "probability", "sample"
    assert set(found) == {site("asserts.py", name)["line"] for name in names}
    assert {(each["rule"], each["severity"]) for each in found.values()} == {
        ("launches-unseen", "unknown")
    }
    large = found[site("asserts.py", "large embedding")["line"]]
    assert "index 4096 is out of range for size 4096" in large["message"]
    assert done.code == 3


def test_an_older_pytorch_has_its_values_made_up_and_the_report_says_so():
    done = run("a100", "--", python("torch26"), PROGRAMS / "values.py", "pieces_of_an_empty_tensor")
    assert printed_json(done) == {"pieces_of_an_empty_tensor": "marked"}
    assert any("takes PyTorch 2.9, and this is 2.6.0" in each for each in done.json["notices"])


def test_each_test_gets_a_verdict_and_its_own_launches_under_xdist():
    suite = PROGRAMS / "suite.py"
    options = "-n", "1", "--noconftest", "-c", "/dev/null", "-p", "no:cacheprovider"
    command = python(), "-m", "pytest", *options, "--rootdir", PROGRAMS, suite
    done = run("a100", "--", *command, timeout=900)
    tests = {each["id"].partition("::test_")[2]: each for each in done.json["tests"]}
    assert len(tests) == 19
    for name, test in tests.items():
        assert test["status"] == name.partition("[")[0].rpartition("_")[2], name
    assert tests["repeat_ok"]["launches"] == tests["small_ok"]["launches"] == 2
    assert tests["no_gpu_ok"]["launches"] == 0
    assert tests["wrong_unknown"]["reason"] == "it failed: AssertionError: assert 6 == 7"
    compared = [name for name, test in tests.items() if test["compared_made_up"]]
    assert compared == [*list(tests)[3:11], *list(tests)[12:17]] and compared[0] == "large_ok"
    (skipping,) = (
        e for e in done.results if e["findings"] and "behind_a_made" in (e["test"] or "")
    )
    (read,) = skipping["findings"]
    assert read["location"].items() >= site("suite.py", "skips").items()
    assert sum("compares the CPU with itself" in each for each in done.json["notices"]) == 1
    assert done.code == 1
