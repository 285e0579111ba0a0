"""The verdicts on a pytest suite that makes no launch, from a real pytest."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from vyre_cli.checker.checker import Checker
from vyre_cli.checker.targets import TargetLookup, from_flags
from vyre_cli.model.result import Report
from vyre_cli.programs import table
from vyre_cli.programs.pytest_log import add_pytest_plugin, list_pytest_cases, read_pytest_log
from vyre_cli.programs.record import Ending, RunRecord
from vyre_cli.programs.recorder import Recorder
from vyre_cli.programs.report import add_outcome
from vyre_cli.render.alerts import Alerts
from vyre_cli.render.pytest_verdicts import judge_tests
from vyre_cli.render.view import View

SUITE = """\
import os, pytest

def test_passes(): pass
def test_fails(): assert 1 == 2
def test_skips(): pytest.skip("needs Hopper")
@pytest.mark.xfail
def test_is_known_to_fail(): assert False
@pytest.mark.parametrize("name", ["<a & b>"])
def test_has_markup(name): pass
def test_dies(): os._exit(1)
def test_comes_too_late(): pass
"""


@pytest.mark.parametrize("entry", ["from _pytest.config import main", "from pytest import main"])
def test_the_plug_in_is_loaded_however_pytest_starts(tmp_path, entry):
    """The `pytest` script imports `_pytest.config` and not `pytest`."""
    (tmp_path / "test_one.py").write_text("def test_passes(): pass")
    environment = add_pytest_plugin(os.environ, str(tmp_path))
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = sys.executable, "-c", f"{entry}; exit(main(['-W', 'error', 'test_one.py']))"
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert [case.outcome for case in list_pytest_cases(str(tmp_path), "t4")] == ["passed"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_suite.py").write_text(SUITE)
    (folder / "test_whole.py").write_text(
        "import pytest\npytest.importorskip('absent', reason='no')"
    )
    environment = add_pytest_plugin(os.environ, str(folder))
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = sys.executable, "-m", "pytest", "-W", "error", "test_suite.py", "test_whole.py"
    code = subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode
    (device,) = TargetLookup(None).devices(from_flags(["t4"]))
    with Checker() as checker, Recorder(RunRecord(device=device), checker) as recorder:
        read_pytest_log(str(folder), recorder)
        add_outcome(report := Report(), recorder.finish(Ending(code)))
    return report


def test_a_test_is_ok_only_if_it_passed(report):
    verdicts = [
        (v.case.name.partition("::test_")[2], v.status, v.reason) for v in judge_tests(report)
    ]
    assert verdicts == [
        ("", "skipped", "no"),
        ("passes", "ok", None),
        ("fails", "unknown", "it failed: assert 1 == 2"),
        ("skips", "skipped", "needs Hopper"),
        ("is_known_to_fail", "skipped", "an expected failure"),
        ("has_markup[<a & b>]", "ok", None),
        ("dies", "unknown", "it didn't finish"),
        ("comes_too_late", "unknown", "it was not run"),
    ]


def test_the_table_has_tests_down(report):
    rows = [line.split() for line in table.render(report, View())]
    assert rows[0] == ["test", "t4"] and ["test_suite.py::test_skips", "skipped"] in rows


def test_junit_has_a_case_for_each_test(report):
    root = ElementTree.fromstring("".join(list(Alerts(report, View()).write("junit"))[1:]))
    cases = root.findall("testsuite[@name='test_suite.py']/testcase")
    verdicts = {case.get("name"): [each.tag for each in case] for case in cases}
    assert len(verdicts) == 7
    assert verdicts["test_has_markup[<a & b>] on t4"] == []
    assert verdicts["test_fails on t4"] == ["error"]
    assert verdicts["test_skips on t4"] == ["skipped"]


MADE_UP = """\
import asyncio, builtins, unittest, _vyre_pytest

_vyre_pytest._has_made_up_values = lambda: True

def test_every_part_runs():
    seen = []
    assert seen.append(1) and seen.append(2), "they differ"
    assert all(seen.append(n) for n in (3, 4))
    assert not any(not seen.append(n) for n in (5, 6))
    checks = (seen.append(n) for n in (7, 8))
    assert all(checks)
    assert all(map(seen.append, (9, 10)))
    case = unittest.TestCase()
    case.assertTrue(seen.append(11) and seen.append(12))
    case.assertTrue(all(seen.append(n) and seen.append(n + 1) for n in (13, 15)))
    case.assertFalse(not seen.append(17) or seen.append(18))
    case.assertTrue(1 < len(seen) - 18 < (seen.append(19) or 5))
    if not seen.append(20) or seen.append(21):
        raise AssertionError
    async def check():
        assert seen.append(22)
    asyncio.run(check())
    assert builtins.all(seen.append(n) for n in (23, 24))
    case.assertTrue(2 < 1 < 0 < (seen.append(25) or 5))
    print("seen", seen)

async def check_later():
    assert False

def test_async():
    asyncio.run(check_later())
"""


def run_with_plugin(tests, **modules):
    for name, source in (modules | {"test_it": tests}).items():
        Path(f"{name}.py").write_text(source)
    environment = add_pytest_plugin(os.environ, os.getcwd(), Path("not-loaded.so").absolute())
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = sys.executable, "-m", "pytest", "-s", "test_it.py"
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def list_steered(done):
    return [each == "True" for each in re.findall(r"steered (True|False)", done.stdout)]


def test_a_made_up_comparison_hides_no_other_part_of_its_assertion():
    done = run_with_plugin(MADE_UP)
    assert (done.returncode, f"seen {[*range(1, 26)]}" in done.stdout) == (0, True), done.stdout


BRANCHES = """\
import _vyre_pytest, pytest

reads, steered = [], []
_vyre_pytest._count_made_up_reads = lambda: len(reads)
_vyre_pytest._report_steering_read = lambda: steered.append(1)
launch = assert_true = lambda *_: True

def read(value):
    reads.append(value)
    return value
"""
SKIPS_BY_A_READ = {
    "assert read(True) or launch()": True,
    "assert read(False) or launch()": False,
    "assert read(True) or steered": False,
    "assert reads is not None or read(True)": False,
    "assert launch() and (read(True) or launch())": True,
    "assert not (read(False) and launch())": True,
    "assert not (read(True) or launch())": False,
    "assert launch() if read(False) else True": True,
    "assert launch() if read(True) else True": False,
    "assert read(1) < 0 < launch()": False,
    "assert not read(1) < 0 < launch()": True,
    "assert 0 < read(-1) < 1": False,
    "assert any(read(n) for n in (1, 2))": True,
    "assert any(map(read, (1, 2)))": True,
    "assert not all(read(n) for n in (0, 1))": True,
    "assert all(read(n) for n in (0, 1))": False,
    "assert all(launch() for n in (0, 1) if read(n))": True,
    "assert_true(read(False) and launch())": True,
    "if read(True) or launch(): pytest.fail()": False,
    "if read(False) and launch(): pytest.fail()": True,
}


def test_a_made_up_value_that_skips_a_part_of_an_assertion_is_reported():
    tests = (
        f"def test_{n}():\n    steered.clear()\n    {line}\n    print('steered', bool(steered))\n"
        for n, line in enumerate(SKIPS_BY_A_READ)
    )
    told = list_steered(run_with_plugin(BRANCHES + "".join(tests)))
    assert dict(zip(SKIPS_BY_A_READ, told, strict=True)) == SKIPS_BY_A_READ


READ = """\
import sys, _vyre_pytest

steered = []
launch = lambda *_: True

def equal():
    steered.append(not _vyre_pytest.is_comparing(sys._getframe(1), is_flag=True))
    return False
"""
# A helper's body, and whether its first read may skip a launch: in a test module, and in a library.
HELPERS = {
    "return equal()": (False, False),
    "return launch() and equal()": (False, False),
    "return equal() and launch()": (True, True),
    "same = equal()\nfine = same\nreturn fine and launch()": (True, True),
    "same = equal()\nif launch(): launch()\nreturn same": (False, False),
    "for n in (1, 2):\n  if not equal(): return False\nreturn True": (True, True),
    "for n in (1, 2):\n  if not equal(): break": (True, True),
    "x = equal()\nif isinstance(x, bool): launch()\nreturn x": (False, False),
    "seen = []\nseen.append(equal())\nif seen[0]: launch()": (True, True),
    "if equal(): launch()": (True, True),
    "while equal(): launch()": (True, True),
    "return all(equal() for n in (1, 2))": (True, True),
    "return all([equal() for n in (1, 2)])": (False, False),
    "return all([equal() and launch() for n in (1, 2)])": (True, True),
    "if equal(): return\nlaunch()\nraise AssertionError": (False, False),
    "same = equal()\nif not same:\n  launch()\n  raise AssertionError": (False, False),
    "assert equal()": (False, False),
    "assert equal() and launch()": (False, True),
    "assert equal()\nlaunch()": (False, True),
    "for n in (1, 2): assert equal()": (False, True),
    "for n in range(equal()): launch()": (True, True),
    "return [launch() for n in range(equal())]": (True, True),
    "match equal():\n  case True: launch()": (True, True),
    "try: assert equal()\nexcept AssertionError: pass\nelse: launch()": (False, True),
    "return [*(all(equal() for m in (1,)) and launch() for n in (1, 2))]": (True, True),
    "return [*([equal() for m in (1,)][0] and launch() for n in (1, 2))]": (True, True),
    "if (\n  equal()\n): launch()": (True, True),
}


def test_a_read_that_may_make_a_helper_skip_a_launch_is_no_mere_comparison():
    helpers = "from reading import *\n" + "".join(
        f"def compare_{n}():\n{textwrap.indent(body, '  ')}\n" for n, body in enumerate(HELPERS)
    )
    tests = (
        f"def test_{n}_{len(module)}():\n  steered.clear()\n  assert [{module}compare_{n}()]\n"
        "  print('steered', steered[0])\n"
        for n in range(len(HELPERS))
        for module in ("", "library.")
    )
    start = "import library, _vyre_pytest\n_vyre_pytest._has_made_up_values = lambda: True\n"
    start += "_vyre_pytest._report_steering_read = lambda: steered.append(True)\n"
    told = list_steered(
        run_with_plugin(start + helpers + "".join(tests), reading=READ, library=helpers)
    )
    assert dict(zip(HELPERS, zip(told[::2], told[1::2], strict=True), strict=True)) == HELPERS


def test_a_line_without_columns_stands_for_its_whole_condition(monkeypatch):
    """Before Python 3.11, the truth of a condition is tested on the line of its `if`."""
    monkeypatch.setenv("PYTHONNODEBUGRANGES", "1")
    source = (
        "from reading import *\nimport _vyre_syntax as syntax, os\n"
        "def compare():\n  if (\n    equal()\n  ): launch()\n"
        "def test_it():\n"
        "  code = compare.__code__\n"
        "  print('steered', syntax._may_skip_launches(__file__, code, 0, code.co_firstlineno + 1))"
    )
    assert list_steered(run_with_plugin(source, reading=READ)) == [True]


def test_a_number_that_an_iterator_reads_for_the_code_under_test_is_no_mere_comparison():
    source = READ + (
        "def read(_):\n  return not _vyre_pytest.is_comparing(sys._getframe(1), is_flag=False)\n"
        "def test_it():\n  assert all(map(print, ['steered'], map(read, [0]))) or True\n"
    )
    assert list_steered(run_with_plugin(source)) == [True]


# The body of a helper in which a library's assertion fails, and whether a launch is then lost.
LEFT_EARLY = {
    "launch()\ncompare()": False,
    "compare()\nreturn True": False,
    "compare(*[launch() for n in ()])": False,
    "if launch():\n  compare()\nelse:\n  launch()": False,
    "compare()\nlaunch()": True,
    "if launch():\n  compare()\nlaunch()": True,
    "for n in (1, 2): compare()": True,
    "[compare() for n in (1, 2)]": True,
    "try: compare()\nexcept OSError: pass\nelse: launch()": True,
    "assert equal(1) or True\nassert read(False)\nlaunch()": False,
}


def test_a_failure_that_leaves_a_helper_before_its_launches_is_reported():
    tests = (
        f"def outputs_equal_{n}():\n{textwrap.indent(body, '  ')}\n"
        f"def test_{n}():\n  steered.clear()\n  read(0)\n  assert [outputs_equal_{n}()]\n"
        "  print('steered', bool(steered))\n"
        for n, body in enumerate(LEFT_EARLY)
    )
    start = f"{BRANCHES}from library import compare\nequal = lambda _: 0\n"
    told = list_steered(run_with_plugin(start + "".join(tests), library="def compare(): assert 0"))
    assert dict(zip(LEFT_EARLY, told, strict=True)) == LEFT_EARLY


def test_a_chain_of_real_values_stops_where_python_stops_it():
    source = (
        "import pytest\n"
        "def check(n):\n  if not 0 < n <= 4096 // n: raise AssertionError\n"
        "def test_it():\n  check(64)\n  pytest.raises(AssertionError, check, 0)\n"
        "def test_explains():\n  n = 7\n  assert n < 5 < n + 1\n"
    )
    done = run_with_plugin(source)
    assert "1 failed, 1 passed" in done.stdout and "assert 7 < 5" in done.stdout


def test_the_programs_own_sitecustomize_runs_and_its_path_is_as_without_vyre(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('its own')")
    plain = os.environ | {"PYTHONPATH": str(tmp_path)}
    Path("run").mkdir()
    command = sys.executable, "-c", "import sys, sitecustomize as s; print(sys.path, s.__file__)"
    with_plugin = add_pytest_plugin(plain, os.path.abspath("run"))
    outputs = [subprocess.check_output(command, env=each) for each in (plain, with_plugin)]
    assert outputs[0] == outputs[1] and outputs[0].startswith(b"its own")
