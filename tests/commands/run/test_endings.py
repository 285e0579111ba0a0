"""However a run ends, it reports what it saw and leaves nothing behind."""

import json
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.commands.run.support import PROGRAMS, build, run
from tests.support import COMMAND

pytestmark = pytest.mark.full


@pytest.fixture
def scratch(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_crash_loses_no_launch(program, number):
    done = run("t4", program, "stops", int(number))
    assert (done.code, done.results[0]["count"]) == (3, 100)
    assert done.json["runs"][0]["exit_code"] == -number


def test_a_timeout_stops_children_that_ignore_it(program):
    run("t4", program, "repeats", 1)  # so that building takes none of the time
    script = '"$0" stops & echo $! > pid; wait'
    done = run("t4", "--timeout", 3, "--", "sh", "-c", script, program)
    assert (done.code, done.results[0]["count"], done.json["runs"][0]["timed_out"]) == (
        3,
        100,
        True,
    )
    command_line = Path(f"/proc/{Path('pid').read_text().strip()}/cmdline")
    assert not (command_line.exists() and command_line.read_bytes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_and_removes_its_private_folder(program, number):
    script = 'echo "$VYRE_RUN_FOLDER"; exec "$0" stops'
    arguments = ["run", "-t", "t4,h100", "-f", "json", "--", "sh", "-c", script, program]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as vyre:
        folder = Path(vyre.stderr.readline().strip()).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert vyre.stderr.readline() == "launched\n"
        vyre.send_signal(number)
        report, said = vyre.communicate(timeout=60)
    assert (vyre.returncode, json.loads(report)["results"][0]["count"]) == (3, 100)
    assert "h100: not run" in said
    assert not folder.exists()


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (["./absent"], "can't start `./absent`: No such file"),
        (["true"], "the program loaded no CUDA library"),
    ],
)
def test_a_run_that_checked_nothing_fails(scratch, command, why):
    done = run("t4", "--", *command)
    assert (done.code, why in done.err) == (2, True)
    assert list(scratch.iterdir()) == []


def test_odd_temporary_and_cache_folders(program, monkeypatch, tmp_path):
    (long := tmp_path / ("long: " * 20)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setenv("VYRE_CACHE_DIR", os.devnull)
    assert run("t4", program, "repeats", 1).code == 0


def test_two_first_runs_may_start_at_once(program, monkeypatch, tmp_path):
    monkeypatch.setenv("VYRE_CACHE_DIR", str(tmp_path / "a cache"))
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda count: run("t4", program, "repeats", count), [2, 3]))
    assert [done.results[0]["count"] for done in both] == [2, 3]
    assert not list(tmp_path.glob("a cache/run/*/tmp*"))  # the builds' scratch folders


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_the_c_is_clean_under_the_sanitizers(monkeypatch, tmp_path, sanitizer):
    flags = [f"-Xcompiler=-fsanitize={each}" for each in sanitizer.split(",")]
    # Only the link takes the flags, since nvcc's own host stubs race.
    compiled = build(PROGRAMS / "runtime.cu", tmp_path / "app.o", "-c", archs=[90])
    built = build(compiled, tmp_path / "app", *flags, archs=[90])
    monkeypatch.setenv("VYRE_CC", f"cc -g -fsanitize={sanitizer} -fno-sanitize-recover=all")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # modules and captures live until the end
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=1000000")  # for libtsan
    cases = "refusals device opt_in cooperative clusters graphs threads forks results sizes shares"
    cases += " edits resets pins"
    # Some kernels randomize addresses too much for a sanitizer, and some containers forbid -R.
    script = "setarch -R true && fixed='setarch -R'; "
    script += f'for case in {cases}; do $fixed "$0" $case || exit; done'
    done = run("h100", "sh", "-c", script, built)
    assert "Sanitizer" not in done.err and "runtime error" not in done.err, done.err
    assert done.json["runs"][0]["exit_code"] == 0, done.err
    assert done.json["runs"][0]["launches"] > 4000


STILL_BUSY = """
import hashlib, os, threading, workers
def finish():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("pt_autograd_0")
    named.set()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 500_000)  # without the GIL
    os.mkdir("finished")
workers.launch()
named = threading.Event()
threading.Thread(target=finish, daemon=True).start()
named.wait()
"""


def test_python_finalizes_only_once_autograds_threads_are_idle(monkeypatch):
    """One that takes the GIL any later aborts the program."""
    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS))
    assert run("t4", "--", sys.executable, "-B", "-c", STILL_BUSY).code == 0
    assert Path("finished").exists()
