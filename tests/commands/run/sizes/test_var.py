"""`vyre run --var` on whole programs."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.commands.run.support import PROGRAMS, python, run, site
from tests.support import spawn

pytestmark = pytest.mark.full
SIZED = sys.executable, PROGRAMS / "sized.py"
# A T4 reports 14,910 to 15,109 MiB, and a context takes about 100.
T4_SURELY_HAS, T4_SURELY_LACKS = 14_700, 15_020


def search(mode, sizes, *flags, target="t4", start=()):
    done = run(target, "--var", f"n={sizes}", *flags, "--", *start, *SIZED, mode, "{n}")
    return done, done.json["sizes"][0]


def list_findings(done):
    """All but the warning that the program has only PTX."""
    return [each for each in done.findings if each["rule"] != "jit-only"]


def summarize(limits):
    return [(stop["from"], stop["rule"]) for stop in limits["stops"]]


@pytest.mark.parametrize("start", [(), ("env",)], ids=["forked", "started anew"])
def test_each_limit_is_found_at_its_line(start):
    done, limits = search("limits", "1..100000", start=start)
    grid, memory = limits["stops"]
    assert (done.code, limits["works_up_to"]) == (1, 1023)
    assert (grid["from"], grid["rule"]) == (65536 // 64, "grid-axis-exceeded")
    assert (grid["site"], memory["site"]) == (
        site("sized.py", "rows"),
        site("sized.py", "allocate"),
    )
    assert memory["rule"] == "out-of-memory" and 14_910 < memory["from"] <= T4_SURELY_LACKS
    assert max(limits["sizes_run"]) == 16384
    assert [each["vars"] for each in list_findings(done)] == [{"n": 1024}, {"n": memory["from"]}]
    assert "own line" not in done.err and "new Python" not in done.err


def test_the_largest_size_leaves_room_for_what_is_not_known():
    done, limits = search("allocate", "14000..16000")
    assert T4_SURELY_HAS < limits["works_up_to"] < 14_910 - 100
    assert summarize(limits) == [(limits["works_up_to"] + 1, "out-of-memory")]
    assert done.code == 1
    assert search("allocate", "14000..14900")[0].code == 3


def test_the_table_has_gpus_down_and_limits_across():
    flags = "-t", "t4,a100", "--format", "table", "--var", "n=1000..20000"
    done = spawn("run", *flags, "--", *SIZED, "limits", "{n}")
    assert "t4: works up to n = 1023\n  from 1024: " in done.out
    header, _, t4, a100 = (line.split() for line in done.out.splitlines()[-4:])
    assert header == ["GPU", "largest", "n", "grid-axis-exceeded", "out-of-memory"]
    assert (t4[:5], a100) == (
        ["t4", "1023", "from", "1024", "from"],
        ["a100", "1023", "from", "1024"],
    )
    assert "the sizes that were not run are not checked" in done.err


def test_a_larger_size_that_works_again_is_named():
    done, limits = search("window", "1..200")
    assert (done.code, summarize(limits)) == (1, [(50, "grid-axis-exceeded")])
    assert limits["stops"][0]["works_again_at"] == 128


def test_an_ignored_refusal_is_no_stop():
    done, limits = search("ignored", "60000..70000")
    assert (done.code, limits["works_up_to"], limits["stops"]) == (0, 70000, [])


def test_a_grid_that_shrinks_is_warned_of():
    done, limits = search("wrap", "512..2048")
    (finding,) = list_findings(done)
    assert (finding["rule"], finding["vars"]) == ("count-overflow", {"n": 2048})
    assert finding["values"] == {"blocks": 24_000_000 - 2**24, "blocks_before": 12_000_000}
    done, limits = search("wrap-to-zero", "16..128")
    assert summarize(limits) == [(64, "zero-grid-size")]
    assert "wrapped" in limits["stops"][0]["message"]


def test_the_programs_own_error_is_a_stop_with_its_output():
    done, limits = search("raise", "1..100")
    (stop,) = limits["stops"]
    assert (done.code, summarize(limits)) == (3, [(21, None)])
    assert stop["site"] == site("sized.py", "raise")
    assert stop["output"][-1] == "ValueError: 21 is over the table's 20 rows"
    assert not any("fork_server" in line or "runpy" in line for line in stop["output"])
    done, limits = search("raise", "30..100")
    assert (done.code, limits["works_up_to"], limits["sizes_run"]) == (3, None, [30])


def test_an_edge_is_run_again():
    done, limits = search("flaky", "1..16")
    assert (done.code, limits["works_up_to"]) == (0, 16)
    assert "n = 8 failed once and then worked" in done.err


@pytest.mark.parametrize(
    ("mode", "flag"), [("slow", "--timeout=5"), ("greedy", "--host-memory=.2")]
)
def test_a_run_has_limits_on_time_and_host_memory(mode, flag):
    done, limits = search(mode, "4..1000", flag)
    assert (done.code, limits["works_up_to"], summarize(limits)) == (3, 4, [(8, None)])
    assert flag.partition("=")[0] in limits["stops"][0]["message"]


def install(name, code):
    Path("site-packages").mkdir(exist_ok=True)
    Path("site-packages", f"{name}.py").write_text(code)


def search_code(code):
    program = f"import sys\nsys.argv[1:] = 'limits', {{n}}\n{code}\n{SIZED[1].read_text()}"
    return run("t4", "--var", "n=512..2000", "--", sys.executable, "-c", program)


def test_a_library_is_imported_once_under_the_variables_that_the_program_sets(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    install("slow", "import os\nwith open('log', 'a') as log: log.write(os.environ['MARK'])")
    done = search_code("import os; os.environ['MARK'] = 'x'; import slow")
    (stop,) = done.json["sizes"][0]["stops"]
    line = site("sized.py", "rows")["line"] + 3
    assert (stop["from"], stop["site"]) == (1024, {"path": "<string>", "line": line})
    assert Path("log").read_text() == "xxxx"  # the first run, all forks, and 1023 and 1024 anew


def test_a_program_that_a_fork_would_change_is_started_anew(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    install("eager", "import sys\nARGUMENTS = sys.argv[1:]")
    done = search_code("import eager; sys.argv[1:] = eager.ARGUMENTS")
    assert done.json["sizes"][0]["works_up_to"] == 1023
    assert "each size got a new Python" in done.err


def test_a_size_that_a_library_reads_as_it_is_imported_is_not_frozen(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    install("settings", "import os\nSIZE = os.environ['SIZE']")
    program = (
        "import os, sys; os.environ['SIZE'] = '{n}'; import settings\n"
        f"sys.argv[1:] = 'limits', settings.SIZE\n{SIZED[1].read_text()}"
    )
    done = run("t4", "--var", "n=1022..1025", "--", sys.executable, "-c", program)
    assert (done.code, done.json["sizes"][0]["works_up_to"]) == (1, 1023)
    assert "each size got a new Python" in done.err


@pytest.mark.parametrize(
    ("use", "largest"),
    [("max(settings.SIZE * 4, {n})", 255), ("{n} if settings.SIZE < 1024 else 1", 1100)],
    ids=["a lower limit", "a library that avoids the limit"],
)
def test_a_size_in_a_file_is_not_frozen_below_a_stop(monkeypatch, use, largest):
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    install("settings", "import pathlib\nSIZE = int(pathlib.Path('size').read_text())")
    program = (
        "import pathlib, sys; pathlib.Path('size').write_text('{n}'); import settings\n"
        f"sys.argv[1:] = 'limits', {use}\n{SIZED[1].read_text()}"
    )
    done = run("t4", "--var", "n=250..1100", "--", sys.executable, "-c", program)
    assert done.json["sizes"][0]["works_up_to"] == largest


def test_a_refusal_that_does_not_come_again_is_still_a_stop():
    done, limits = search("cached", "65534..65537")
    assert (done.code, summarize(limits)) == (1, [(65536, "grid-axis-exceeded")])


def test_a_size_that_loses_launches_does_not_work():
    done, limits = search("loses-a-child", "4..8")
    assert (done.code, limits["works_up_to"], summarize(limits)) == (3, 5, [(6, "launches-unseen")])


@pytest.mark.parametrize(("flags", "code"), [([], 3), (["--allow-unknown"], 0)])
def test_a_made_up_read_is_reported_and_is_no_stop(flags, code):
    done, limits = search("reads", "4..16", *flags)
    assert (done.code, limits["works_up_to"], limits["stops"]) == (code, 16, [])
    assert limits["sizes_run"] == [4, 8, 16]
    (read,) = list_findings(done)
    assert (read["rule"], read["severity"]) == ("device-result-read", "unknown")
    assert read["location"].items() >= site("sized.py", "read").items()


def search_changed(mode, sizes, start="", end=""):
    program = f"import sys; sys.argv[1:] = {mode!r}, {{n}}\n{start}\n{SIZED[1].read_text()}\n{end}"
    done = run("t4", "--var", f"n={sizes}", "--", sys.executable, "-c", program)
    return done, done.json["sizes"][0]


@pytest.mark.parametrize(
    ("start", "end", "largest"),
    [
        ("if {n} > 8: sys.argv[1] = 'plain'", "", 16),
        ("if {n} <= 8: sys.argv[1] = 'plain'", "sys.exit(size == 8)", 7),
    ],
    ids=["below the largest", "at a size that works again"],
)
def test_a_made_up_read_is_reported_from_any_size_that_works(start, end, largest):
    done, limits = search_changed("reads", "4..16", start, end)
    assert (done.code, limits["works_up_to"]) == (3, largest)
    assert [each["rule"] for each in list_findings(done)] == ["device-result-read"]


@pytest.mark.parametrize(("flags", "code", "largest"), [([], 3, 5), (["--allow-unknown"], 0, 8)])
def test_a_size_at_which_a_test_fails_does_not_work_whatever_pytest_exits_with(
    flags, code, largest
):
    Path("test_size.py").write_text(
        "import os, runpy, sys\n"
        "def test_rows():\n"
        "    sys.argv[1:] = 'plain', 0\n"
        f"    runpy.run_path({str(SIZED[1])!r})\n"
        "    assert int(os.environ['N']) < 6\n"
    )
    command = f"N={{n}} {sys.executable} -m pytest -c {os.devnull} --rootdir . test_size.py; true"
    done = run("t4", *flags, "--var", "n=4..8", "--", "sh", "-c", command)
    (limits,) = done.json["sizes"]
    assert (done.code, limits["works_up_to"]) == (code, largest)
    assert all("test_rows" in stop["message"] for stop in limits["stops"])


def test_a_size_without_a_launch_does_not_work():
    done, limits = search("only-small", "4..8")
    assert (done.code, limits["works_up_to"], summarize(limits)) == (3, 5, [(6, None)])
    assert "no launch was checked" in limits["stops"][0]["message"]
    assert search("only-small", "6..8")[0].code == 2


def test_the_search_starts_at_the_first_size_that_launches():
    done, limits = search("only-large", "0..8")
    assert (done.code, limits["works_up_to"], limits["stops"]) == (0, 8, [])
    assert "no launch was checked at n = 0..3, so the search starts at n = 4" in done.err


def test_empty_sizes_do_not_work_if_the_first_launch_is_refused():
    done, limits = search_changed("window", "40..200", "if {n} < 60: sys.exit()")
    assert (done.code, limits["works_up_to"]) == (1, None)
    assert summarize(limits) == [(60, "grid-axis-exceeded")]


def test_a_misspelled_ignore_comment_does_not_make_a_refused_size_empty():
    Path("typo.py").write_text(
        f"{SIZED[1].read_text()}\nif size < 4: cuda.cuLaunchKernel(kernel, 1, 70000, *arguments)"
        "  # vyre: ignore[grid-axis-exceded]\n"
    )
    done = run("t4", "--var", "n=1..8", "--", sys.executable, "typo.py", "plain", "{n}")
    (limits,) = done.json["sizes"]
    assert (done.code, limits["works_up_to"]) == (2, None)
    assert summarize(limits) == [(1, "grid-axis-exceeded")] and "grid-axis-exceded" in done.err


@pytest.mark.parametrize("least", [0, 5])
def test_a_doubt_that_begins_above_the_first_launch_is_a_stop(least):
    lose = f"if size > 6: subprocess.call([sys.executable, {str(SIZED[1])!r}, 'killed', '0'])"
    done, limits = search_changed("plain", f"{least}..16", "if {n} < 5: sys.exit()", lose)
    assert (done.code, limits["works_up_to"]) == (3, 6)


def test_a_lowest_size_that_may_have_lost_its_launches_is_not_empty():
    child = "import ctypes, os; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0); "
    child += "cuda.cuDeviceTotalMem_v2(ctypes.byref(ctypes.c_size_t()), 0); os.kill(os.getpid(), 9)"
    call = f"import subprocess; subprocess.call([sys.executable, '-c', {child!r}])"
    done, limits = search_changed("plain", "1..4", f"if {{n}} == 1: {call}; sys.exit()")
    assert (done.code, limits["works_up_to"]) == (2, None)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT])
def test_a_crash_that_only_a_new_process_has_is_a_stop(monkeypatch, number):
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    install("settings", "import pathlib\nSIZE = int(pathlib.Path('size').read_text())")
    program = (
        "import pathlib, sys; pathlib.Path('size').write_text('{n}'); import settings\n"
        f"sys.argv[1:] = 'plain', 0\n{SIZED[1].read_text()}\n"
        f"if settings.SIZE > 5: os.kill(os.getpid(), {number:d})"
    )
    done = run("t4", "--var", "n=4..8", "--", sys.executable, "-c", program)
    assert (done.code, done.json["sizes"][0]["works_up_to"]) == (3, 5)


def test_an_abort_that_does_not_come_again_leaves_the_forks_confirmed():
    program = (
        f"import sys; sys.argv[1:] = 'plain', {{n}}\n{SIZED[1].read_text()}\n"
        "with open(f'runs{size}', 'a') as runs: count = runs.tell(); runs.write('x')\n"
        "if (size, count) == (8, 1): os.abort()"
    )
    done = run("t4", "--var", "n=4..8", "--", sys.executable, "-c", program)
    assert (done.code, done.json["sizes"][0]["works_up_to"]) == (0, 8)
    assert "new Python" not in done.err


def test_a_forked_script_has_the_whole_path_of_its_file():
    start = "import os; os.chdir(os.path.dirname(__file__))"
    Path("moves.py").write_text(f"{start}\n{SIZED[1].read_text()}")
    done = run("t4", "--var", "n=1..2", "--", sys.executable, "moves.py", "limits", "{n}")
    assert (done.code, done.json["sizes"][0]["works_up_to"]) == (0, 2)


def test_a_program_can_fall_back_from_a_refused_opt_in():
    done, limits = search("fall-back", "63..65")
    assert (done.code, limits["works_up_to"]) == (0, 65)
    assert [(each["severity"], each["vars"]) for each in list_findings(done)] == [
        ("warning", {"n": 65})
    ]


@pytest.mark.parametrize(
    ("call", "edge"),
    [
        ("F.local_response_norm(empty(2, 4, {n}, 4), 2)", 524_281),
        ("F.max_pool3d(empty(1, 1, 2, {n}, 2), 2)", 1_048_562),
        ("F.interpolate(empty(1, 1, {n}, 512, 512, dtype=torch.half), None, 2, 'trilinear')", 1024),
    ],
)
def test_three_limits_of_pytorch(call, edge):
    imports = "import functools, torch, torch.nn.functional as F"
    code = f"{imports}; empty = functools.partial(torch.empty, device='cuda'); {call}"
    sizes = f"n={edge * 2 // 3}..{edge * 5 // 4}"
    done = run("a100", "--var", sizes, "--", python(), "-c", code)
    (limits,) = done.json["sizes"]
    assert (done.code, limits["works_up_to"], limits["stops"][0]["from"]) == (1, edge - 1, edge)
    assert "new Python" not in done.err
