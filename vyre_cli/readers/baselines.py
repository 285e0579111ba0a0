"""The baseline of `check`, `run` or `watch`, which is the JSON report of an earlier one."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from vyre_cli.model import input_limits
from vyre_cli.model.errors import InputError
from vyre_cli.model.findings import Finding
from vyre_cli.model.location import Location
from vyre_cli.readers.files import read_json
from vyre_cli.readers.toml_document import FORMAT_VERSION

GpuModel = tuple[str, int | None]  # its compute capability and SM count


class ReportedFinding(NamedTuple):
    """A finding, with what its result says of it in a JSON report."""

    finding: Finding
    target: str
    kernel: str | None  # None in a load check
    launch: str | None  # its name in a spec
    origin: str | None
    package: str | None  # the distribution that owns the file, in a load check
    path: str | None
    line: int | None


class ReportedRun(NamedTuple):
    target: str
    exit_code: int
    launches: int
    unsupported_calls: frozenset[str]


class ReportedTest(NamedTuple):
    name: str
    target: str
    outcome: str
    launches: int


class Baseline(NamedTuple):
    path: str
    findings: list[ReportedFinding]
    runs: list[ReportedRun]
    tests: list[ReportedTest]
    gpus: Mapping[str, GpuModel]  # by target. Older reports have none


def read_baseline(path: str) -> Baseline:
    match read_json(path, input_limits.COMPILE_COMMANDS_BYTES):
        case {"version": version} if version != FORMAT_VERSION:
            problem = f"format version {version!r} is not the {FORMAT_VERSION} that this vyre reads"
        case {"results": list(results)} as report:
            try:
                owners = dict(each for entry in _list(report, "packages") for each in _own(entry))
                findings = [each for result in results for each in _read_result(result, owners)]
                runs = list(map(_read_run, _list(report, "runs")))
                tests = list(map(_read_test, _list(report, "tests")))
                gpus = dict(map(_read_gpu, _list(report, "gpus")))
                return Baseline(path=path, findings=findings, runs=runs, tests=tests, gpus=gpus)
            except ValueError as error:
                problem = str(error)
        case _:
            problem = "is no report of `check`, `run` or `watch`: write one with `-f json -o FILE`"
    raise InputError(problem, Location(path))


def read_finding(entry: Any) -> Finding:
    """Read a finding as JSON has it, without its location. Raise ValueError if it is none."""
    match entry:
        case {
            "rule": str(rule),
            "severity": "error" | "unknown" | "warning" as severity,
            "message": str(message),
            "values": dict(values),
            "vars": dict(point),
            "fixes": list(fixes),
        } if all(isinstance(size, int) for size in point.values()):
            if "kernels" in values:
                values["kernels"] = list(map(str, _list(values, "kernels")))
            return Finding(rule, severity, message, values, point, tuple(map(str, fixes)))
    raise ValueError(
        "a finding needs `rule`, `severity`, `message`, `values`, `vars` of numbers and `fixes`"
    )


def read_site(entry: Any) -> Location | None:
    match entry:
        case None:
            return None
        case {"path": str(path), "line": int() | None as line}:
            return Location(path, line)
    raise ValueError("a location needs `path` and `line`")


def _list(entry: Any, key: str) -> list[Any]:
    if not isinstance(found := entry.get(key, []), list):
        raise ValueError(f"`{key}` must be a list")
    return found


def _own(package: Any) -> Iterator[tuple[str, str]]:
    match package:
        case {"kind": "distribution", "name": str(name), "files": list(files)}:
            yield from ((str(file), name) for file in files)


def _read_result(result: Any, owners: Mapping[str, str]) -> Iterator[ReportedFinding]:
    match result:
        case {
            "target": str(target),
            "kernel": str() | None as kernel,
            "launch": str() | None as launch,
            "origin": str() | None as origin,
            "findings": list(findings),
        }:
            package = None if kernel else owners.get(origin or "")
            for entry in *findings, *_list(result, "silenced"):
                finding, site = read_finding(entry), read_site(entry.get("location"))
                path, line = site[:2] if site else (None, None)
                yield ReportedFinding(finding, target, kernel, launch, origin, package, path, line)
        case _:
            raise ValueError("a result needs `target`, `kernel`, `launch`, `origin` and `findings`")


def _read_run(run: Any) -> ReportedRun:
    match run:
        case {"target": str(target), "exit_code": int(code), "launches": int(launches)}:
            calls = frozenset(map(str, _list(run, "unsupported_calls")))
            return ReportedRun(target, code, launches, calls)
    raise ValueError("a run needs `target`, `exit_code` and `launches`")


def _read_test(test: Any) -> ReportedTest:
    match test:
        case {"id": str(name), "target": str(target), "outcome": str(outcome), "launches": int(n)}:
            return ReportedTest(name, target, outcome, n)
    raise ValueError("a test needs `id`, `target`, `outcome` and `launches`")


def _read_gpu(gpu: Any) -> tuple[str, GpuModel]:
    match gpu:
        case {"target": str(target), "compute_capability": str(cc), "sm_count": int() | None as n}:
            return target, (cc, n)
    raise ValueError("a GPU needs `target`, `compute_capability` and `sm_count`")
