"""Reading every launch site of one compiled file. What can't be read is listed with the reason."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vyre_cli.analysis.names import kernel_name
from vyre_cli.commands.scan.hostcode.conditions import ScanLimitError
from vyre_cli.commands.scan.hostcode.dump import Dump, HostFunction
from vyre_cli.commands.scan.hostcode.functions import list_function_formulas
from vyre_cli.commands.scan.hostcode.interpreter import Interpreter
from vyre_cli.commands.scan.hostcode.launches import LaunchWriter
from vyre_cli.commands.scan.hostcode.object_file import HostObject
from vyre_cli.commands.scan.hostcode.operands import UID
from vyre_cli.commands.scan.hostcode.program import Program
from vyre_cli.commands.scan.hostcode.signatures import name_entry
from vyre_cli.commands.scan.hostcode.values import symbol_at
from vyre_cli.commands.scan.input_roles import mark_switches
from vyre_cli.commands.scan.records import (
    NOT_FOLLOWED,
    NOT_REACHED,
    HostFile,
    HostLaunch,
    list_names,
    list_sizes,
)
from vyre_cli.model.input_limits import SCAN_REREAD_STEPS, SCAN_SECONDS

_PYTHON_FRAMES = 20_000  # calls are inlined, and conditions built, by recursion
_STATIC = re.compile(r"_ZL|_ZN.*_GLOBAL__N_")  # a kernel that no other file can name
_LAMBDA = "_ZZ"  # whose captures have no names


def read_sites(text: str, host_object: HostObject, folder: str = "") -> HostFile:
    """Read a dump. The paths in it are relative to `folder`."""

    def locate(launches: list[HostLaunch]) -> tuple[HostLaunch, ...]:
        paths = (os.path.normpath(os.path.join(folder, each.path)) for each in launches)
        return tuple(each._replace(path=path) for each, path in zip(launches, paths, strict=True))

    with _deep_recursion():
        program = Program(Dump(text), host_object)
        reader = _SiteReader(program)
        launches = reader.read()
        reached = {launch.symbol for launch in launches}
        unreached = (kernel_name(each) for each in reader.kernels.values() if each not in reached)
        return HostFile(
            launches=locate(launches),
            unreached=tuple(sorted(unreached)),
            opt_ins=tuple(item for item in reader.opt_ins.items() if item[0] not in reader.static),
            non_portable_clusters=tuple(sorted(reader.non_portable_clusters - reader.static)),
            alone=locate(reader.read_alone(launches)),  # late, so that it changes none of the above
            functions=tuple(list_function_formulas(program, reader.deadline)),
        )


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _add_callers_opt_ins(launches: list[HostLaunch]) -> list[HostLaunch]:
    """Give an exported function's launch the fixed opt-in that all its callers in the file make."""
    made: dict[tuple[str, int, str], set[str | None]] = {}
    for each in (launch for launch in launches if launch.is_special_case):
        size = each.max_dynamic_shared or NOT_FOLLOWED
        is_fixed = NOT_FOLLOWED not in size and each.inputs.keys().isdisjoint(list_names(size))
        made.setdefault(each[:3], set()).add(size if is_fixed else None)
    agreed = {site: sizes.pop() for site, sizes in made.items() if len(sizes) == 1}
    return [
        each._replace(max_dynamic_shared=each.max_dynamic_shared or agreed.get(each[:3]))
        for each in launches
    ]


class _SiteReader:
    def __init__(self, program: Program) -> None:
        self._program, self.kernels = program, program.dump.kernels
        self.deadline = time.process_time() + SCAN_SECONDS.most
        self._too_long: set[HostFunction] = set()
        self._called_by_pointer: set[HostFunction] = set()
        self._stopped: dict[HostFunction, str] = {}  # with the limit that a caller ran into
        self.opt_ins: dict[str, str] = {}  # made by functions that don't launch the kernel
        self.non_portable_clusters: set[str] = set()
        self.static = {self.kernels[each] for each in self.kernels if _STATIC.match(each)}

    def read(self) -> list[HostLaunch]:
        launches, entries = list[HostLaunch](), list[HostFunction]()
        for function, is_exported in self._program.list_entries():
            if is_exported or function not in self._called_by_pointer:
                entries.append(function)
                nearest = self._program.find_nearest_sites(function)
                launches += (
                    each._replace(is_special_case=each[:2] not in nearest)
                    for each in self._run(function)
                )
        launches += self._read_missing(entries, {launch[:2] for launch in launches})
        # Where a caller ran into a limit, the site's own function may still give its formulas.
        found = {(launch.path, launch.line) for launch in launches}
        holders = (
            f for site, some in self._program.sites.items() if site not in found for f in some
        )
        for function in dict.fromkeys(f for f in holders if f in self._stopped):
            alone = self._run(function)
            launches += (each._replace(exact_guard=False, has_unread_check=True) for each in alone)
        launches = _add_callers_opt_ins(list(map(self._complete, launches)))
        found = {(launch.path, launch.line) for launch in launches}
        for (path, line), functions in self._program.sites.items():
            if (path, line) not in found:
                reason = self._find_stop(functions) or NOT_REACHED
                launches.append(HostLaunch(path, line, NOT_FOLLOWED, reason=reason))
        distinct: dict[str, HostLaunch] = {}
        for launch in sorted(launches, key=lambda each: each.is_special_case):
            distinct.setdefault(repr(launch._replace(entry="", is_special_case=False)), launch)
        return sorted(distinct.values(), key=lambda each: (each.path, each.line, each.kernel))

    def read_alone(self, launches: list[HostLaunch]) -> list[HostLaunch]:
        """Read the functions that hold a site, where their callers give it different sizes."""
        sizes: dict[tuple[str, int, str], set[str]] = {}
        for launch in (each for each in launches if not each.is_special_case):
            sizes.setdefault(launch[:3], set()).add(repr(list_sizes(launch)))
        varied = [key for key, found in sizes.items() if len(found) > 1]
        holders = {f: None for key in varied for f in self._program.sites.get(key[:2], ())}
        entries = {launch.entry for launch in launches}
        return [
            self._complete(launch)
            for function in holders
            if not (function.symbol.startswith(_LAMBDA) or name_entry(function.symbol) in entries)
            for launch in self._run(function)
            if launch[:3] in varied
        ]

    def _read_missing(
        self, entries: list[HostFunction], found: set[tuple[str, int]]
    ) -> Iterator[HostLaunch]:
        """Look again for the sites that no path led to, and take less for granted."""
        sites = self._program.sites
        holders = {f for site in sites.keys() - found for f in sites[site]} - self._stopped.keys()
        for entry in entries if holders else ():
            if holders & self._program.find_callees([entry]):
                new = (each for each in self._run(entry, doubts=True) if each[:2] not in found)
                yield from (each._replace(exact_guard=False) for each in new)

    def _run(self, function: HostFunction, *, doubts: bool = False) -> list[HostLaunch]:
        interpreter = Interpreter(self._program, self.deadline, self._too_long, doubts=doubts)
        writer = LaunchWriter(interpreter, self.kernels, name_entry(function.symbol))
        launches: list[HostLaunch] = []
        stopped = dict(self._stopped)
        with self._noting_limits(function):
            interpreter.run(function)
        is_long = interpreter.steps > SCAN_REREAD_STEPS.most and not interpreter.runtime.opt_ins
        if is_long and not doubts and function in self._program.list_exported():
            self._too_long.add(function)
        for skipped in sorted(interpreter.skipped_launchers, key=lambda each: each.symbol):
            reason = f"{name_entry(skipped.symbol)} is too long to be read again for each caller"
            self._stopped |= dict.fromkeys(self._program.find_callees([skipped]), reason)
        with self._noting_limits(function):
            interpreter.algebra.conditions.clear_cache()
            launches.extend(writer.list_launches())
            for host_symbol, size in () if doubts else writer.list_opt_ins():
                symbol = self.kernels.get(host_symbol, host_symbol)
                is_agreed = self.opt_ins.get(symbol, size) == size
                self.opt_ins[symbol] = size if is_agreed else NOT_FOLLOWED
        if doubts:  # its limits say nothing of the sites that were read without
            self._stopped = stopped
        symbols = filter(None, map(symbol_at, interpreter.runtime.non_portable_clusters))
        self.non_portable_clusters.update(self.kernels.get(each, each) for each in symbols)
        self._called_by_pointer |= interpreter.called_by_pointer
        return mark_switches(launches, {UID.sub("", name) for name in function.parameters})

    @contextmanager
    def _noting_limits(self, function: HostFunction) -> Iterator[None]:
        try:
            yield
        except ScanLimitError as error:
            limit = error.args[0]
            reason = f"{name_entry(function.symbol)} is past the limit of {limit.most} {limit.what}"
        except RecursionError:
            reason = f"{name_entry(function.symbol)} has formulas that are nested too deeply"
        else:
            return
        self._stopped |= dict.fromkeys(self._program.find_callees([function]), reason)

    def _find_stop(self, functions: list[HostFunction]) -> str | None:
        return next((self._stopped[each] for each in functions if each in self._stopped), None)

    def _complete(self, launch: HostLaunch) -> HostLaunch:
        """Add what other functions tell about a launch."""
        reason = self._find_stop(self._program.sites.get((launch.path, launch.line), []))
        opt_in = self.opt_ins.get(launch.symbol or "") if not launch.max_dynamic_shared else None
        if opt_in and (opt_in != NOT_FOLLOWED or launch.dynamic_shared != "0"):
            launch = launch._replace(max_dynamic_shared=opt_in)
            if opt_in == NOT_FOLLOWED:
                reason = reason or "can't follow an opt-in that another function makes"
        if launch.symbol in self.non_portable_clusters:
            launch = launch._replace(non_portable_cluster=True)
        if reason and launch.read == "full":
            return launch._replace(read="partial", reason=reason)
        return launch
