"""A scan in each format, and as a first spec."""

import json
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.commands.scan.support import edit
from tests.render.snapshots import assert_current
from vyre_cli.commands.scan import groups as scan_groups
from vyre_cli.commands.scan.records import HostLaunch
from vyre_cli.commands.scan.site_limits import SiteProblem, SiteSearch
from vyre_cli.readers.catalog import catalog_device


@pytest.fixture
def report(vyre, compiler):
    return lambda *words: vyre("scan", "limits.cu", "-t", "t4,h100", *words)


@pytest.mark.parametrize("form", ["text", "table", "envelope", "github", "junit"])
def test_each_format(report, form):
    run = report("--format", form)
    assert_current(Path(__file__).with_name("snapshots") / f"{form}.txt", run.out + run.err)


def test_many_notes_fold_into_a_line_for_each_file(report, monkeypatch):
    monkeypatch.setattr(scan_groups, "_MOST_NOTES", 2)
    (line,) = (each for each in report().out.splitlines() if "43: note: k_batched, k_tiled" in each)
    assert line.endswith("(3 sites): grid y from heads = 65536 or others [grid-axis-exceeded]")
    assert "k_partial: grid z from slices = 65536" in report("-f", "table").out


def test_verbose_adds_the_hidden_limits_and_the_formulas(report):
    lines = report("--verbose").out.splitlines()
    assert "limits.cu:46: launch: k_tiled: grid (1, cdiv(height, 16)); block 256" in lines
    assert any(line.startswith("limits.cu:46: hidden: k_tiled") for line in lines)


def test_a_scan_never_says_ok(report):
    run = report("--exclude", "*")
    assert (run.code, run.out) == (0, "")
    assert "ok" not in run.err.split()


def test_sarif_and_junit_fail_where_the_command_does(report):
    (log,) = json.loads(report("-f", "sarif", "--strict").out)["runs"]
    levels = {result["properties"]["kernel"]: result["level"] for result in log["results"]}
    assert [levels[name] for name in ("k_always", "k_shared", "k_batched")] == [
        *("error", "error", "note")
    ]
    suites = ElementTree.fromstring(report("-f", "junit").out)
    assert [suites.get(total) for total in ("tests", "failures", "errors")] == ["12", "1", "1"]


def test_a_depfile_names_the_headers(report):
    run = report(
        "--exclude", "k_always", "--allow-unknown", "-o", "scan.txt", "--depfile", "scan.d"
    )
    assert run.code == 0
    assert {"limits.cu", "sites.h"} <= set(Path("scan.d").read_text().split())


def test_a_source_is_not_written_over(report):
    assert report("-o", "sites.h").code == 2
    assert "struct tensor" in Path("sites.h").read_text()


def test_init_writes_the_formulas_and_leaves_the_ranges(vyre, compiler):
    run = vyre("init", "idioms.cu", "-t", "t4,h100", "--", "-DX")
    spec = tomllib.loads(Path("vyre.toml").read_text())
    launches = {launch.pop("kernel"): launch for launch in spec["launch"]}
    assert launches["k_power"] == {
        "grid": "m",
        "block": "next_pow2(n)",
        "dynamic_shared": "next_pow2(n) * 4",
        "resources": {},
    }
    assert launches["k_fields"]["grid"] == ["t_ne_0", "t_source_ne_1 * t_ne_2", "count_rows_t"]
    assert spec["vars"]["t_ne_0"] == {"min": 1, "max": 1}
    assert "set the ranges in [vars]" in run.err
    assert "X" in compiler()
    assert vyre("check", "-f", "json").json["errors"] == []

    edit("vyre.toml", "t_ne_2 = { min = 1, max = 1 }", "t_ne_2 = { min = 1, max = 70000 }")
    findings = vyre("check", "-f", "json", "-k", "k_fields").findings
    assert [finding["vars"]["t_ne_2"] for finding in findings] == [65536, 65536]


def test_a_range_starts_at_1_unless_0_chooses_something():
    guard = "n % groups == 0", "n >= 64", "mode == 0"
    inputs = {name: name for name in ("n", "groups", "mode")}
    launch = HostLaunch("", 0, "k", grid=("n", "1", "1"), guard=guard, inputs=inputs)
    search = SiteSearch(SiteProblem(launch, (), {}, {}), catalog_device("t4"), None)
    assert search.find_start() == {"n": (1, 64), "groups": (1, 1), "mode": (0, 0)}


def test_init_comments_out_a_launch_that_is_read_in_part(vyre, compiler):
    run = vyre("init", "limits.cu", "-t", "t4", "-o", "-")
    assert '# grid = ["?", 1, "slices"]' in run.out
    assert "no launch was found for k_idle" in run.err
