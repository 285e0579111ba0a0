"""Running a command with the injected library, and collecting what it saw."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from vyre_cli.commands.watch.cupti import find_cupti
from vyre_cli.commands.watch.driver_log import DriverLog, read_log
from vyre_cli.commands.watch.journal import Journal, read_journals
from vyre_cli.model.cuda import LOG_FILE_VARIABLE
from vyre_cli.programs.building import LibraryBuilder, list_c_files, open_cache
from vyre_cli.programs.process import Supervisor
from vyre_cli.programs.pytest_log import add_pytest_plugin
from vyre_cli.programs.record import Ending
from vyre_cli.system.signals import uninterrupted

SOURCES = Path(__file__).with_name("c")
_INJECTION = "CUDA_INJECTION64_PATH"
_FOLDER_VARIABLE = "VYRE_WATCH_FOLDER"
# It is never unloaded, since a thread of its own may outlast a call.
_FLAGS = ("-O2", "-fvisibility=hidden", "-DFIRST_GIL_WAIT_MS=50", "-Wl,-z,nodelete")


class Watched(NamedTuple):
    ending: Ending
    journals: list[Journal]
    log: DriverLog


def explain_other_injection() -> str:
    return f"another tool has set {_INJECTION}" if os.environ.get(_INJECTION) else ""


def build_injection(cache: Path) -> Path:
    builder = LibraryBuilder(cache, SOURCES.iterdir(), "watch", "injected library")
    return builder.build("watch.so", [*_FLAGS, *list_c_files(SOURCES), "-pthread", "-ldl"])


class Watcher(ExitStack):
    """Watches one command. The images of its journals can be read until the watcher is closed."""

    def __init__(self) -> None:
        super().__init__()
        with uninterrupted():
            folder = tempfile.TemporaryDirectory(prefix="vyre-", ignore_cleanup_errors=True)
            self.folder = os.path.abspath(self.enter_context(folder))

    def run(
        self, command: Sequence[str], output: int | None, timeout: float | None, *, inject: bool
    ) -> Watched:
        environment = dict(os.environ) | {_FOLDER_VARIABLE: self.folder}
        log = os.environ.get(LOG_FILE_VARIABLE) or f"{self.folder}/log"
        environment[LOG_FILE_VARIABLE] = log
        if inject:
            environment["VYRE_WATCH_CUPTI"] = find_cupti(command[0])
            library = str(build_injection(open_cache(self.folder)))
            environment |= {_INJECTION: library, "VYRE_PYTEST_WATCHER": library}
            environment = add_pytest_plugin(environment, self.folder)
        before = read_log(log)
        with Supervisor(f"{_FOLDER_VARIABLE}={self.folder}") as supervisor:
            ending = supervisor.run(command, environment, output, timeout)
        journals, driver_log = read_journals(self.folder), DriverLog(log, before)
        for event in (each for journal in journals for each in journal.events):
            if place := event.fields.pop("log", None):
                position, thread = map(int, place.split())
                driver_log.explained_threads.add(thread)
                if reason := driver_log.find_reason(position, thread, event.code):
                    event.fields["reason"] = reason
        return Watched(ending, journals, driver_log)
