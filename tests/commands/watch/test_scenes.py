"""What `vyre watch` makes of each answer of the driver, and that the program comes to no harm."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.run.support import wheel_folder
from tests.commands.watch.fake import SOURCES, build_scenes
from tests.live.machine import A100, H100, T4
from tests.support import FIXTURES, spawn

pytestmark = pytest.mark.full
FATBIN = FIXTURES / "resources.fatbin"


def failures(done):
    """The target, severity and rule of each finding that is no warning."""
    return [
        (result["target"], finding["severity"], finding["rule"])
        for result in done.results
        for finding in result["findings"]
        if finding["severity"] != "warning"
    ]


def counts(done):
    return {tuple(each["grid"]): each["count"] for each in done.results if each.get("grid")}


def test_a_refusal_has_its_kernel_rule_sides_line_and_fix(watch):
    done = watch("refused")
    (result,) = (each for each in done.results if each["status"] == "blocked")
    (finding,) = result["findings"]
    assert (done.code, result["kernel"], result["target"]) == (1, "saxpy", "this A100")
    assert finding["rule"] == "grid-axis-exceeded" and finding["fixes"]
    assert (finding["values"]["requested"], finding["values"]["device_max"]) == (70000, 65535)
    source = (SOURCES / "scenes.c").read_text().splitlines()
    assert "cuLaunchKernel" in source[result["site"]["line"] - 1]


@pytest.mark.parametrize(
    ("scene", "code", "rule"),
    [
        ("accepted", 0, None),
        ("polls", 0, None),
        ("opted_in", 0, None),
        ("enumerated", 0, None),
        ("falls_back", 0, None),
        ("unexplained", 1, "invalid-call"),
        ("capture", 1, "stream-capture"),
        ("no_image", 1, "invalid-call"),
        ("out_of_memory", 1, "out-of-memory"),
        ("pool_is_full", 1, "out-of-memory"),
        ("reset", 1, "shared-memory-opt-in"),
        ("finalized", 1, "invalid-call"),
        ("fork_launches", 3, "launches-unseen"),
        ("frees_and_retries", 3, None),
        ("crashed", 3, "launches-unseen"),
        ("old_launch", 3, "launches-unseen"),
    ],
)
def test_the_verdict_follows_the_driver(watch, scene, code, rule):
    done = watch(scene)
    assert (done.code, [each[2] for each in failures(done)]) == (code, [rule] if rule else [])
    assert "disagree" not in done.err + done.out


def test_a_refused_load_names_both_sides(watch):
    done = watch("no_image", gpus=[T4])
    assert failures(done) == [("this T4", "error", "no-kernel-image")]
    assert done.findings[0]["values"]["required"] == "sm_75"


def test_a_refusal_that_no_rule_explains_has_the_reason_from_the_log(watch):
    (finding,) = watch("unexplained").findings
    assert finding["values"] == {"call": "cuLaunchKernel", "error": 400}
    assert finding["message"].endswith("the driver says: The fake driver dislikes cuLaunchKernel")


def test_a_refused_tensor_map_names_its_field(watch):
    done = watch("tensor_map", gpus=[H100], image=FATBIN)
    (values,) = (each["values"] for each in done.findings if each["severity"] == "error")
    assert (values["field"], values["requested"]) == ("globalStrides[0]", 264)


@pytest.mark.parametrize(("scene", "code"), [("wrongly_accepted", 0), ("wrongly_refused", 1)])
def test_a_disagreement_is_vyres_fault_and_gives_a_file(watch, scene, code):
    done = watch(scene)
    said = re.search(r"vyre's fault.* send (\S+)", done.err + done.out)
    (saved,) = json.loads(Path(said[1]).read_text())["disagreements"]
    assert done.code == code
    assert (saved["driver"]["code"], bool(saved["vyre"])) == (("0", True), ("701", False))[code]


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("opted_in", ("error", "shared-memory-exceeded")),
        ("opted_in_to_all", ("unknown", "shared-memory-exceeded")),
        ("node_with_cluster", ("error", "cluster-unsupported")),
        ("good_tensor_map", ("unknown", "tensor-map-invalid")),
        ("dependent", ("unknown", "invalid-call")),
    ],
)
def test_the_same_launches_are_checked_for_other_gpus(watch, scene, expected):
    gpu = A100 if scene.startswith("opted_in") else H100
    done = watch(scene, "-t", "t4", gpus=[gpu], image=FATBIN, FAKE_CUPTI="from_file")
    assert ("t4", *expected) in failures(done)
    assert {each[0] for each in failures(done)} == {"t4"}


def test_the_driver_flag_is_about_the_other_gpus(watch):
    flags = ["-t", "a10", "--driver", "12.4"]  # the image is CUDA 13's
    done = watch("accepted", *flags, image=FATBIN, FAKE_CUPTI="from_file")
    assert {each[:2] for each in failures(done)} == {("a10", "error")}


def test_code_that_is_made_at_run_time_may_be_made_again_for_another_gpu(watch):
    done = watch("accepted", "-t", "t4")
    assert (done.code, failures(done)) == (3, [("t4", "unknown", "no-kernel-image")])


def test_a_launch_is_judged_for_the_gpu_that_it_ran_on(watch):
    done = watch("refused", gpus=[T4, A100], FAKE_CUPTI="second_gpu")
    assert {each["target"] for each in done.results} == {"this A100"}


def test_every_repeat_is_counted(watch):
    assert counts(watch("refused_often")) == {(1, 1, 1): 1, (1, 70000, 1): 1000}


def test_a_record_gives_check_the_same_verdict_and_a_baseline_accepts_it(watch, vyre):
    first = watch("refused", "--record", "launches.jsonl")
    assert "grid-axis-exceeded" in vyre("check", "launches.jsonl", "-t", "a100", "-f", "json").rules
    Path("baseline.json").write_text(first.out)
    assert watch("refused", "--baseline", "baseline.json").code == 0


HARMS = {
    "threads": (0, {(1, n, 1): 800 + (n == 1) for n in range(1, 11)}),
    "forks": (0, {(1, 1, 1): 1, (1, 3, 1): 1}),
    "execs": (1, {(1, 1, 1): 2, (1, 70000, 1): 1}),
    "closes_all": (0, {(1, 1, 1): 1, (1, 2, 1): 1}),
    "fills_up": (3, {(1, 1, 1): 1}),
    "no_room": (3, {}),
    "subscribes": (0, {(1, 1, 1): 1}),
    "wild": (1, {(1, 1, 1): 2}),
}


@pytest.fixture(scope="session")
def sanitized(tmp_path_factory):
    """The scenes, for each set of sanitizers. Any report of theirs ends the program."""
    return {
        flags: build_scenes(tmp_path_factory.mktemp("sanitized"), *flags.split())
        for flags in ("", "-fsanitize=address,undefined -fno-sanitize-recover=all")
    }


@pytest.mark.parametrize("scene", HARMS)
@pytest.mark.parametrize("is_sanitized", [False, True])
def test_the_program_comes_to_no_harm(watch, sanitized, scene, is_sanitized):
    flags = list(sanitized)[is_sanitized]
    done = watch(
        scene, built=sanitized[flags], VYRE_CC=f"cc {flags}", ASAN_OPTIONS="detect_leaks=0"
    )
    assert done.json["runs"][0]["exit_code"] == 0 and "done\n" in done.err, done.err
    found = {}
    for each in done.results:
        if grid := tuple(each.get("grid") or ()):
            found[grid] = found.get(grid, 0) + each["count"]
    assert (done.code, found) == HARMS[scene]


def test_a_refusal_survives_sigkill(watch):
    done = watch("killed")
    assert (done.code, done.json["runs"][0]["exit_code"]) == (1, -signal.SIGKILL)


@pytest.mark.parametrize(
    ("flags", "variables", "why"),
    [
        ((), {"FAKE_CUPTI": "taken"}, "one subscription"),
        ((), {"FAKE_CUPTI": "incompatible"}, "doesn't fit the driver"),
        ((), {"CUDA_INJECTION64_PATH": "/theirs.so"}, "another tool has set"),
        (("--log-only",), {"VYRE_CUPTI": "", "VYRE_CC": "none"}, "only the driver's log"),
    ],
)
def test_without_cupti_the_log_gives_refusals_and_nothing_passes(watch, flags, variables, why):
    quiet, refused = (watch(scene, *flags, **variables) for scene in ("accepted", "refused"))
    assert quiet.code == 3 and why in quiet.findings[0]["message"]
    assert refused.code == 1 and "dislikes cuLaunchKernel" in refused.out


def test_a_real_libcupti_finds_no_driver_and_the_program_goes_on(watch):
    real = wheel_folder("cu13") / "lib" / "libcupti.so.13"
    done = watch("accepted", VYRE_CUPTI=str(real))
    assert (done.code, done.rules) == (3, ["launches-unseen"]) and "done\n" in done.err, done.err


def test_a_launch_without_an_exit_callback_is_not_lost(watch):
    done = watch("refused", FAKE_CUPTI="no_exit")
    said = " ".join(each["message"] for each in done.findings)
    assert done.code == 1 and "never returned" in said and "dislikes cuLaunchKernel" in said


def test_the_log_gives_a_forks_refusal(watch):
    done = watch("fork_is_refused")
    assert done.code == 1 and {"call": "cuLaunchKernel", "error": 3} in [
        each["values"] for each in done.findings
    ]


def test_what_triton_refuses_before_cuda_sees_it_has_its_line_and_sides(watch):
    text = "out of resource: shared memory, Required: 196608, Hardware limit: 166912."
    Path("serve.py").write_text(
        f"class OutOfResources(Exception): ...\nraise OutOfResources({text!r})"
    )
    done = watch("accepted", before=[sys.executable, "serve.py"])
    (result,) = (each for each in done.results if each["status"] == "blocked")
    values = result["findings"][0]["values"]
    assert (done.code, result["site"]["line"]) == (1, 2)
    assert (values["total"], values["device_max"]) == (196608, 166912)


def test_a_tests_exception_is_no_refusal_on_another_gpu(watch):
    text = "FlashAttention only supports Ampere GPUs or newer."
    entries = [["t", "raised", ["RuntimeError", text, []]], ["t", "failed", text]]
    Path("told").write_text("".join(f"{json.dumps(each)}\n" for each in entries))
    before = ["sh", "-c", 'cp told "$VYRE_PYTEST_LOG"; exec "$@"', "sh"]
    done = watch("accepted", "-t", "a100", gpus=[T4], image=FATBIN, before=before)
    assert [each for each in failures(done) if each[1] == "error"] == [
        ("this T4", "error", "sm-version")
    ]


def test_a_thread_of_pythons_that_dies_is_unknown(watch):
    script = "import subprocess, sys, threading; subprocess.run(sys.argv[1:]); "
    script += "threading.Thread(target=lambda: 1 / 0).start()"
    done = watch("accepted", before=[sys.executable, "-c", script])
    assert done.code == 3 and "a thread died of ZeroDivisionError" in done.out


def test_the_users_own_log_is_kept_and_its_old_lines_are_not_read(watch):
    log = Path("mine.log").absolute()
    assert watch("refused", "--log-only", CUDA_LOG_FILE=str(log)).code == 1
    assert watch("accepted", "--log-only", CUDA_LOG_FILE=str(log)).code == 3
    assert log.read_text().count("Returning 1") == 1


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"VYRE_CUPTI": "/no/such.so"}, "VYRE_CUPTI names"),
        ({"VYRE_CC": "no-such-cc"}, "install a C compiler"),
        ({"standin.count": "0"}, "needs a GPU"),
    ],
)
def test_what_is_missing_is_named_before_the_command_starts(watch, variables, said):
    done = watch("accepted", **variables)
    assert done.code == 2 and said in done.err and "done\n" not in done.err


@pytest.mark.parametrize("before", [(), ("env", "-i")])
def test_seeing_nothing_is_no_pass(watch, before):
    done = watch("accepted" if before else "idle", before=before)
    assert done.code == 2 and "never started CUDA" in done.err


def test_the_library_imports_no_cuda_function(watch, tmp_path_factory):
    watch("accepted")
    library = next((tmp_path_factory.getbasetemp() / "cache").glob("run/*/watch.so"))
    imported = subprocess.check_output(["nm", "-Du", library], text=True)
    assert "process_vm_readv" in imported and not re.search(r" cu", imported)


def test_local_is_no_other_target():
    done = spawn("watch", "-t", "local", "--", "true")
    assert done.code == 2 and "-t names only others" in done.err


def test_a_failure_is_told_only_of_the_gpu_that_the_program_ran_on(watch):
    notices = watch("out_of_memory", "-t", "t4").json["notices"]
    assert [each for each in notices if "exited" in each] == [
        "this A100: the program exited with 1"
    ]
