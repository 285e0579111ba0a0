"""Running the command at one size after another, for one target."""

import os
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from vyre_cli.checker.checker import Checker
from vyre_cli.commands.run.options import RunOptions
from vyre_cli.commands.run.runner import StandInRunner, run_and_settle, start_command
from vyre_cli.commands.run.sizes.forking import ForkServer, can_fork, parse_python_command
from vyre_cli.commands.run.sizes.supervision import LimitedSupervisor
from vyre_cli.commands.run.sizes.variable import Variable
from vyre_cli.model.device import Device
from vyre_cli.programs.modules import ProgramModules
from vyre_cli.programs.process import Supervisor
from vyre_cli.programs.record import Ending, RunRecord

FIRST_RUN_SECONDS = 600
LEAST_SECONDS, TIME_FACTOR = 60, 10  # for later runs, against the first
_OUTPUT_BYTES = 1 << 16
_RAN_DIFFERENTLY = "it ran differently once its libraries were imported before it"


class SizeRun(NamedTuple):
    record: RunRecord
    output: str  # the end of its standard error or, if that is empty, of its standard output
    host_limit: int | None  # in bytes, if the run was killed for passing it


class SizeRunner(ExitStack):
    """All its runs share a folder, which a fork inherits, and the modules that vyre has read."""

    def __init__(
        self,
        runner: StandInRunner,
        device: Device,
        options: RunOptions,
        variable: Variable,
        host_bytes: int,
    ) -> None:
        super().__init__()
        self._runner, self._variable = runner, variable
        self._options = options._replace(keep_going=True, refuses_opt_ins=not options.keep_going)
        self._host_bytes = host_bytes
        self._timeout = options.timeout or FIRST_RUN_SECONDS
        self._modules = ProgramModules(self.enter_context(Checker()), device)
        self._folder = runner.make_folder(options)
        self._lasting = {*os.listdir(self._folder.path), "counts", "imports"}
        self._server: ForkServer | None = None
        self._is_over_limit = False
        self.runs = 0
        self.why_not_forked: str | None = None

    def run(self, size: int, *, is_edge: bool = False) -> SizeRun:
        """Run one size. At an edge, a refusal that follows a made-up read is also put to a test."""
        if self.runs:
            return self._run_size(size, is_edge=is_edge)
        command, started = self._options.command, time.monotonic()
        if (python := parse_python_command(command)) and can_fork(command, self._variable):
            imports = os.path.join(self._folder.path, "imports")
            self._server = self.enter_context(ForkServer(python, self._folder.environment, imports))
        first = self._run_size(size)
        patience = max(LEAST_SECONDS, round(TIME_FACTOR * (time.monotonic() - started)))
        self._timeout = self._options.timeout or patience
        return self._prepare_forks(size, first) if self._server else first

    def confirm_forks(self, forked: Mapping[int, SizeRun]) -> bool:
        """Tell whether new processes do what the forks of these sizes did. No fork follows.

        A library that reads the size as it is imported would act at every size as at the lowest.
        """
        if not self._server:
            return True
        self._stop_forking()
        for size, run in forked.items():
            fresh = self._run_size(size)
            if fresh.record.ending.exit_code == -signal.SIGABRT:
                fresh = self._run_size(size)  # PyTorch sometimes aborts as Python ends
            if fresh.record.ending.interrupted:
                raise KeyboardInterrupt
            if _summarize(fresh.record) != _summarize(run.record):
                self.why_not_forked = _RAN_DIFFERENTLY
                return False
        return True

    def _prepare_forks(self, size: int, first: SizeRun) -> SizeRun:
        """Import the program's libraries, and go on forking only if that changes nothing."""
        assert self._server
        server, ending = self._server, first.record.ending
        if ending.exit_code or ending.timed_out or ending.interrupted:
            self._stop_forking()
            return first
        imported = self._observe(
            self._options, lambda each: each.follow(server.import_libraries, FIRST_RUN_SECONDS)
        )
        if imported.ending.interrupted:
            return first._replace(record=imported)
        if imported.ending.exit_code:
            self._stop_forking("its libraries can't be imported before it starts")
            return first
        forked = self._run_size(size)
        if forked.record.ending.interrupted:
            return forked
        if _summarize(forked.record) != _summarize(first.record):
            self._stop_forking(_RAN_DIFFERENTLY)
        return first

    def _stop_forking(self, why: str | None = None) -> None:
        assert self._server
        self._server.close()
        self._server, self.why_not_forked = None, why

    def _run_size(self, size: int, *, is_edge: bool = False) -> SizeRun:
        self.runs += 1
        self._is_over_limit = False
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            options = self._options._replace(
                command=self._variable.fill_in(self._options.command, size),
                timeout=self._timeout,
                output=output.fileno(),
                errors=errors.fileno(),
            )
            record = run_and_settle(options, self._start) if is_edge else self._start(options)
            said = _read_end(errors) or _read_end(output)
        return SizeRun(record, said, self._host_bytes if self._is_over_limit else None)

    def _start(self, options: RunOptions) -> RunRecord:
        server, output, errors = self._server, options.output, options.errors
        with self._runner.input.replay(is_unattended=True) as source:

            def follow(supervisor: Supervisor) -> Ending:
                # A fork may inherit the fill, if a library asked about the GPU as it was imported.
                if not (server and output and errors) or options.fill != self._options.fill:
                    return start_command(supervisor, options, self._folder, source)
                fork = partial(server.fork, options.command, [source or 0, output, errors])
                return supervisor.follow(fork, options.timeout)

            return self._observe(options, follow)

    def _observe(self, options: RunOptions, follow: Callable[[Supervisor], Ending]) -> RunRecord:
        for left in Path(self._folder.path).iterdir():  # by the run before
            if left.name not in self._lasting and (left.is_symlink() or not left.is_dir()):
                left.unlink()
        server = self._server.process.pid if self._server else None
        with LimitedSupervisor(self._folder.mark, self._host_bytes, server) as supervisor:
            record = self._runner.observe(
                self._modules, options, self._folder, supervisor, partial(follow, supervisor)
            )
        self._is_over_limit |= supervisor.is_over_limit and options.fill == self._options.fill
        return record


def _summarize(record: RunRecord) -> list[object]:
    calls = Counter[Hashable]()
    for call in record.calls:
        calls[call.result.name, call.result.envelope.shape] += call.repeats
    peaks = [each.peak_bytes for each in record.devices]
    ending = record.ending.exit_code, record.ending.timed_out, len(record.ending.still_running)
    tests = {case.name: case.outcome for case in record.tests}
    reads = {read.site for read in record.reads if record.is_unknown(read)}
    unseen = len(record.losses), len(record.failed_children), record.unsupported_calls, reads
    return [ending, tests, unseen, peaks, calls]


def _read_end(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _OUTPUT_BYTES, 0))
    return file.read().decode(errors="replace").strip()
