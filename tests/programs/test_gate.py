"""What fails the command after a run, and what a user can accept. No program is started."""

import json
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest

from tests.programs.test_recorder import KERNEL, launch, render
from tests.schemas import validator
from vyre_cli.checker.checker import Checker
from vyre_cli.model import input_limits
from vyre_cli.model.location import Location
from vyre_cli.model.pytest_cases import PytestCase
from vyre_cli.model.result import Report
from vyre_cli.model.shape import Shape
from vyre_cli.programs.calls import Call, Purpose
from vyre_cli.programs.exceptions import judge_exception
from vyre_cli.programs.gate import apply_gate
from vyre_cli.programs.record import Ending, RunRecord
from vyre_cli.programs.record_file import render_trace
from vyre_cli.programs.recorder import Recorder
from vyre_cli.programs.report import add_outcome
from vyre_cli.programs.sites import CallStack
from vyre_cli.readers.baselines import read_baseline
from vyre_cli.readers.catalog import catalog_device

SOUND, REFUSED = launch(1, 1), launch(70000, 3)
FLASH = "RuntimeError: FlashAttention only supports Ampere GPUs or newer."
INDUCTOR = (
    "InductorError: RuntimeError: No valid triton configs. OutOfMemoryError: out of resource: "
    "triton_tem_fused_0 Required: 98304 Hardware limit:65536 Reducing block sizes may help."
)


def at(line):
    return CallStack(python=Location("serve.py", line))


def read(line, **kind):
    return lambda recorder: recorder.add_read(at(line), 0, **kind)


def die(text):
    return lambda recorder: judge_exception(recorder, "RuntimeError", text, at(9))


def run(*steps, ending=None, target="t4", baseline=None, **facts):
    record, report = RunRecord(device=catalog_device(target), **facts), Report()
    with Checker() as checker, Recorder(record, checker) as recorder:
        for step in steps:
            if isinstance(step, Call):
                recorder.counts[recorder.add(step).slot] += 1
            else:
                step(recorder)
        add_outcome(report, recorder.finish(ending or Ending()))
    Path("calls.jsonl").write_text("\n".join(render_trace(report)) + "\n")
    if baseline:
        Path("old.json").write_text(render(baseline, "json"))
    apply_gate(report, baseline and read_baseline("old.json"))
    return report


def found(report):
    return [(each.rule, each.severity) for result in report.results for each in result.findings]


@pytest.mark.parametrize(
    ("kind", "is_fill_chosen", "code"),
    [
        ({}, False, 3),
        ({"is_floating_point": True}, False, 0),
        ({}, True, 0),
        ({"is_managed_or_mapped": True}, True, 3),
    ],
)
def test_a_read_is_unknown_unless_it_is_a_float_or_chosen(vyre, kind, is_fill_chosen, code):
    assert run(SOUND, read(2, **kind), is_fill_chosen=is_fill_chosen).exit_code() == code
    assert vyre("check", "calls.jsonl").code == vyre("check", "calls.jsonl", "-th100").code == code


@pytest.mark.parametrize(
    "facts",
    [
        {"ending": Ending(1)},
        {"ending": Ending(-11)},
        {"ending": Ending(-15, timed_out=True), "timeout": 1},
        {"ending": Ending(0, interrupted=True)},
        {"ending": Ending(still_running=(7,))},
        {"unsupported_calls": {"cuIpcGetMemHandle"}},
        {"losses": ["a process couldn't reach vyre"]},
    ],
)
def test_whatever_fails_the_command_is_an_error_for_ci_and_in_the_record(vyre, facts):
    report = run(SOUND, **facts)
    (alert,) = json.loads(render(report, "sarif"))["runs"][0]["results"]
    assert (report.exit_code(), alert["level"]) == (3, "error")
    assert fromstring(render(report, "junit")).get("errors") == "1"
    assert render(report, "github").count("::error ") == 1
    assert vyre("check", "calls.jsonl").code == 3


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("a()\n\nf(x)  # vyre: ignore[grid-axis-exceeded] the caller splits it", 0),
        ("a()\n# vyre: ignore[grid-axis-exceeded]\nf(x)", 0),
        ("a()\nf(\n  x,\n)  # vyre: ignore", 0),
        ("a()\nb()  # vyre: ignore[grid-axis-exceeded]\nf(x)", 1),
        ("a()\nif b:  # vyre: ignore\n    f(x)", 1),
        ("a()\n\nf(x)\n# vyre: ignore", 1),
        ("a()\n\nf('# vyre: ignore')", 1),
        ("a()\n\nf(x)  # vyre: ignore[zero-grid-size]", 1),
        ("a()\n\nf(x)  # vyre: ignore[grid-axis-exceded]", 2),
    ],
)
def test_a_comment_silences_only_its_own_statement_and_rule(vyre, source, code):
    Path("serve.py").write_text(source + "\n")
    assert run(SOUND, REFUSED).exit_code() == vyre("check", "calls.jsonl", "-tl4").code == code


def test_a_comment_hides_neither_a_later_read_nor_a_lost_process():
    Path("serve.py").write_text("a()  # vyre: ignore\nb()  # vyre: ignore\nc()\n")
    assert run(SOUND, read(2)).exit_code() == 0
    assert run(SOUND, read(2), read(3)).exit_code() == 3
    assert run(SOUND, ending=Ending(still_running=(7,))).exit_code() == 3


@pytest.mark.parametrize(
    ("steps", "exit_code", "code"),
    [([SOUND, REFUSED], 1, 0), ([SOUND, REFUSED], 2, 3), ([SOUND], 1, 3), ([SOUND], 0, 0)],
)
def test_a_baseline_accepts_the_same_failure_but_not_an_earlier_one(steps, exit_code, code):
    before = run(SOUND, REFUSED, ending=Ending(1))
    assert run(*steps, ending=Ending(exit_code), baseline=before).exit_code() == code


def test_a_baseline_never_accepts_a_signal():
    before = run(SOUND, ending=Ending(-11))
    assert run(SOUND, ending=Ending(-11), baseline=before).exit_code() == 3


def test_what_a_comment_silences_leaves_no_room_in_the_baseline():
    Path("serve.py").write_text("a()\n\nf(x)  # vyre: ignore\nf(x)\n")
    before = run(SOUND, REFUSED)
    validator("check").validate(json.loads(render(before, "json")))
    assert run(SOUND, REFUSED, baseline=before).exit_code() == 0
    assert run(SOUND, REFUSED, launch(70000, 4), baseline=before).exit_code() == 1


def in_test(name, call):
    return call._replace(stack=call.stack._replace(test=name))


def cases(**outcomes):
    return [PytestCase(name, "t4", outcome) for name, outcome in outcomes.items()]


def statuses(report):
    document = json.loads(render(report, "json"))
    validator("check").validate(document)
    return [each["status"] for each in document["tests"]]


@pytest.mark.parametrize(
    ("outcome", "status", "code"), [("passed", "ok", 0), ("failed", "unknown", 3)]
)
def test_a_baseline_accepts_only_the_tests_that_failed_in_it(outcome, status, code):
    steps, failed = (in_test("a", REFUSED), in_test("b", SOUND)), Ending(1)
    first = run(*steps, ending=failed, tests=cases(a="failed", b="passed"))
    second = run(*steps, ending=failed, tests=cases(a="failed", b="passed"), baseline=first)
    for before in first, second:
        report = run(*steps, ending=failed, tests=cases(a="failed", b=outcome), baseline=before)
        assert (statuses(report), report.exit_code()) == (["skipped", status], code)
        assert bool(report.runs[0].failure) == bool(code)


def test_a_baseline_doesnt_accept_a_test_that_now_fails_before_its_launches():
    facts = {"ending": Ending(1), "tests": cases(a="failed", b="passed")}
    before = run(in_test("a", SOUND), in_test("b", SOUND), **facts)
    report = run(in_test("b", SOUND), in_test("b", SOUND), baseline=before, **facts)
    assert (statuses(report), report.exit_code()) == (["unknown", "ok"], 3)


def test_a_test_whose_refusal_is_silenced_is_not_ok():
    Path("serve.py").write_text("a()\n\nf(x)  # vyre: ignore\n")
    assert statuses(run(in_test("a", REFUSED), tests=cases(a="passed"))) == ["skipped"]


@pytest.mark.parametrize("facts", [{}, {"ending": Ending(1), "allow_failure": True}])
def test_a_failed_test_counts_whatever_became_of_pytests_exit_code(vyre, facts):
    loss = read(2, is_floating_point=True)
    assert run(SOUND, loss, tests=cases(a="failed"), **facts).exit_code() == 3
    assert vyre("check", "calls.jsonl").code == 3


def test_a_read_counts_only_for_its_own_test(vyre):
    def read_in_b(recorder):
        recorder.add_read(at(2)._replace(test="b"), 1)

    steps, tests = (in_test("a", SOUND), read_in_b), cases(a="passed", b="passed")
    report = run(*steps, tests=tests)
    assert (statuses(report), report.exit_code()) == (["ok", "unknown"], 3)
    assert vyre("check", "calls.jsonl").code == 3
    Path("serve.py").write_text("a()\nb()  # vyre: ignore[device-result-read]\n")
    assert statuses(run(*steps, tests=tests)) == ["ok", "ok"]


def test_a_record_keeps_that_a_target_made_no_launch(vyre):
    report = run(SOUND)
    add_outcome(report, RunRecord(device=catalog_device("h100"), ending=Ending(1)))
    Path("calls.jsonl").write_text("\n".join(render_trace(report)) + "\n")
    checked = vyre("check", "calls.jsonl")
    assert (checked.code, "h100: no launch was checked" in checked.out) == (3, True)


OPT_IN = Call(Purpose.OPT_IN, KERNEL, Shape(None, 1, max_dynamic_shared=120000), at(2))


@pytest.mark.parametrize(("is_hidden", "code"), [(False, 0), (True, 3)])
def test_a_program_can_fall_back_only_from_an_error_that_it_got(is_hidden, code):
    assert run(OPT_IN._replace(is_error_hidden=is_hidden), SOUND).exit_code() == code


@pytest.mark.parametrize(
    ("outcome", "launcher", "status"),
    [("failed", "b", "blocked"), ("failed", "a", "unknown"), ("passed", "b", "ok")],
)
def test_another_tests_launch_is_no_fallback_for_a_test_that_failed(outcome, launcher, status):
    steps = in_test("a", OPT_IN), in_test(launcher, SOUND)
    assert statuses(run(*steps, tests=cases(a=outcome, b="passed")))[0] == status


def test_past_the_limit_on_launches_refusals_are_still_reported(monkeypatch):
    monkeypatch.setattr(input_limits, "RUN_LAUNCHES", input_limits.Limit("launches", 3))
    many = [launch(rows, 1) for rows in range(1, 6)]
    assert found(run(*many[:3])) == []
    assert found(run(*many)) == [("launches-unseen", "unknown")]
    assert run(*many, REFUSED).exit_code() == 1


@pytest.mark.parametrize(
    ("text", "rule", "sides"),
    [
        (FLASH, "sm-version", ("sm_80", "sm_75")),
        (INDUCTOR, "shared-memory-exceeded", ("98304", "65536")),
        ("RuntimeError: Cannot re-initialize CUDA in forked subprocess.", "invalid-call", ()),
        ("AssertionError: strides must be 16-byte aligned", "tensor-map-invalid", ("16-byte",)),
    ],
)
def test_a_librarys_exception_is_a_finding_on_that_gpu_alone(vyre, text, rule, sides):
    report = run(die(text), ending=Ending(1))
    line = render(report, "text")
    assert line.startswith("serve.py:9: error") and all(word in line for word in (rule, *sides))
    assert "status=blocked" in render(report, "envelope")
    assert [vyre("check", "calls.jsonl", "-t", gpu).code for gpu in ("t4", "h100")] == [1, 3]


@pytest.mark.parametrize(
    "text", ["KeyError: 'shared memory'", "RuntimeError: CUDA error: operation not supported"]
)
def test_another_exception_is_no_finding(text):
    assert found(run(SOUND, die(text), ending=Ending(1))) == []


def test_an_exception_that_passes_a_refusal_on_adds_nothing():
    text = "RuntimeError: CUDA error: invalid configuration argument"
    assert len(found(run(REFUSED, die(text), ending=Ending(1)))) == 1


def test_a_recorded_opt_in_is_judged_again_for_another_gpu(vyre):
    run(OPT_IN)
    codes = [vyre("check", "calls.jsonl", "-t", gpu).code for gpu in ("t4", "l4", "a100")]
    assert codes == [1, 1, 0]


@pytest.mark.parametrize(("dynamic", "code"), [(60000, 1), (40000, 0)])
def test_a_recorded_launch_keeps_the_size_of_its_opt_in(vyre, dynamic, code):
    shape = Shape(1, 32, dynamic, max_dynamic_shared=120000)
    assert run(Call(Purpose.LAUNCH, KERNEL, shape, at(2)), target="a100").exit_code() == 0
    assert vyre("check", "calls.jsonl", "-t", "t4").code == code


def test_jax_is_told_why_it_cannot_run():
    (error,) = run(uses_jax=True).errors
    assert "JAX" in error.message and "vyre watch" in error.message


def test_each_gpu_of_a_record_is_held_to_its_own_launches(vyre):
    report = Report()
    for target, dynamic in ("t4", 60000), ("a100", 120000):
        shape = Shape(1, 32, dynamic, max_dynamic_shared=dynamic)
        report.results += run(Call(Purpose.LAUNCH, KERNEL, shape, at(2)), target=target).results
    Path("calls.jsonl").write_text("\n".join(render_trace(report)) + "\n")
    codes = [vyre("check", "calls.jsonl", "-t", gpus).code for gpus in ("t4,a100", "t4", "l4")]
    assert codes == [0, 0, 1]


@pytest.mark.parametrize(("call", "is_hinted"), [(SOUND, True), (REFUSED, False)])
def test_a_failure_is_put_down_to_made_up_values_only_if_nothing_was_refused(call, is_hinted):
    report = run(call, read(2, is_floating_point=True), ending=Ending(1))
    assert any("--allow-failure" in each for each in report.notices) == is_hinted
