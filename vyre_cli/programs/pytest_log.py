"""Having a program's pytest tell how each test ended, and reading what it told."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vyre_cli.model.pytest_cases import PytestCase
from vyre_cli.programs.exceptions import judge_exception
from vyre_cli.programs.recorder import Recorder

_PLUGIN = Path(__file__).with_name("pytest_plugin")
_LOG = "pytest.jsonl"
_EVENTS = ("collected", "started", "passed", "skipped", "failed")  # a later one outranks the others


def add_pytest_plugin(
    environment: Mapping[str, str], folder: str, standin: Path | None = None
) -> dict[str, str]:
    """Return an environment in which any pytest reports into a run's private folder.

    With `standin`, the library that counts made-up reads, comparisons of those pass.
    """
    link = os.path.join(folder, "python")  # PYTHONPATH can't hold every path
    os.symlink(_PLUGIN, link)
    changed = dict(environment) | {
        "PYTHONPATH": os.pathsep.join(filter(None, [link, environment.get("PYTHONPATH")])),
        "VYRE_PYTEST_LOG": os.path.join(folder, _LOG),
        "VYRE_PYTEST_STANDIN": str(standin or ""),
    }
    changed.pop("PYTEST_CURRENT_TEST", None)  # that of a test which runs vyre
    return changed


def read_pytest_log(folder: str, recorder: Recorder) -> None:
    """Give the record its tests, and the refusals that their exceptions tell of."""
    for name, event, detail in _read_entries(folder):
        if event == "raised":
            kind, text, frames = detail
            stack = recorder.sites.read_traceback(frames)
            judge_exception(recorder, kind, text, stack._replace(test=name))
    recorder.record.tests = list_pytest_cases(folder, recorder.record.device.target)


def list_pytest_cases(folder: str, target: str) -> list[PytestCase]:
    """Return the tests, in the order in which they were collected."""
    cases: dict[str, PytestCase] = {}
    for name, event, detail in _read_entries(folder):
        case = cases.setdefault(name, PytestCase(name, target, "collected"))
        if event == "compared_made_up":
            cases[name] = case._replace(has_compared_made_up=True)
        elif event in _EVENTS and _EVENTS.index(event) > _EVENTS.index(case.outcome):
            cases[name] = case._replace(outcome=event, detail=detail)
    return list(cases.values())


def _read_entries(folder: str) -> Iterator[tuple[str, Any, Any]]:
    with suppress(FileNotFoundError), open(os.path.join(folder, _LOG), "rb") as file:
        for line in file:
            with suppress(ValueError):  # a process may be killed in the middle of a line
                name, event, detail = json.loads(line)
                yield name, event, detail
