"""The launches of all the files of a scan, with what each file tells of the others' kernels."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from vyre_cli.commands.scan.hostcode.cache import ScanCache
from vyre_cli.commands.scan.hostcode.compiler import NvccCommand, make_command
from vyre_cli.commands.scan.hostcode.source_files import ReadSource, read_sources
from vyre_cli.commands.scan.inputs import HEADERS, ScanInputs
from vyre_cli.commands.scan.linked_calls import link_calls
from vyre_cli.commands.scan.records import NOT_FOLLOWED, NOT_REACHED, Figures, HostLaunch
from vyre_cli.commands.scan.report import ScanReport
from vyre_cli.commands.scan.written_launches import list_written_launches, may_opt_in
from vyre_cli.model.device import cc
from vyre_cli.model.errors import InputError
from vyre_cli.model.progress import Progress
from vyre_cli.model.text import join_some, pluralize
from vyre_cli.readers.files import relative_path

_NOT_IN_THE_DATABASE = "the compilation database doesn't compile it as CUDA: give it as a path"
_NOT_A_CUDA_FILE = "only a folder's .cu files are compiled: give it as a path"
_FROM_A_KERNEL = "a kernel makes this launch, and a scan reads only host code"

_BySm = Mapping[int, Figures | str]  # a kernel's figures, or why they can't be read


class FoundLaunch(NamedTuple):
    launch: HostLaunch
    figures: _BySm = {}
    source: str = ""  # the file that was compiled
    is_defined: bool = True  # false if the kernel's code is in none of the scanned files
    is_shared: bool = False  # other files can name the kernel
    why_no_figures: str | None = None  # if the sources can't give them for any GPU


class LaunchSet:
    """Reads the files of a scan. What is not read goes into the report."""

    def __init__(self, inputs: ScanInputs, report: ScanReport) -> None:
        self._inputs, self._report, self._show = inputs, report, cache(_show_path)
        self._found: dict[str, FoundLaunch] = {}
        self._unreached: dict[str, str] = {}
        self._files_read: dict[str, None] = {}
        self._compiled, self._failed = list[str](), list[str]()
        self._launching_files: dict[str, None] = {}
        # By symbol and then by file.
        self._defined: dict[str, dict[str, _BySm]] = {}
        self._opt_ins: dict[str, dict[str, str]] = {}
        self._large_clusters: dict[str, dict[str, str]] = {}
        self._functions: dict[str, set[str]] = {}  # the formulas that files give each symbol
        self._kernels: set[str] = set()
        self.alone: list[HostLaunch] = []

    def read(
        self,
        scan_cache: ScanCache,
        progress: Progress | None,
        is_built: Callable[[str], bool] | None = None,
    ) -> Iterator[list[FoundLaunch]]:
        """Read each file in turn, and yield its new launches as that file alone shows them.

        `is_built` tells by a kernel's symbol that its figures need not come from the source.
        """
        report, commands = self._report, self._list_commands()
        sms, jobs = sorted(set(map(cc, report.devices))), self._inputs.options.jobs
        results = read_sources(commands, scan_cache, sms, progress, jobs, not is_built)
        for command, first in zip(commands, results, strict=True):
            result = first
            if is_built and isinstance(first, ReadSource):
                launched = {launch.symbol for launch in first.host_file.launches}
                if not all(map(is_built, first.device_code.kernels.keys() & launched)):
                    (result,) = read_sources([command], scan_cache, sms, None, 1, True)
            if isinstance(result, InputError):
                report.errors.append(result)
                self._files_read[self._show(command.path)] = None
                self._failed.append(command.path)
                yield []
            else:
                self._compiled.append(command.path)
                yield self._add(self._show(command.path), result)
        report.errors = list({error.args: error for error in report.errors}.values())
        report.inputs = list(
            dict.fromkeys([*report.inputs, *self._files_read, *self._inputs.files])
        )

    def list_launches(self) -> list[FoundLaunch]:
        """Return the distinct launches of all the files that were read, in order."""
        functions = self._choose_functions()
        self._report.functions = sorted(functions)
        self.alone = [link_calls(each, functions) for each in self.alone]
        joined = map(self._join, self._found.values())
        found = [each._replace(launch=link_calls(each.launch, functions)) for each in joined]
        # A header's site or kernel may be idle in one file, and launched from another.
        read = [each for each in found if each.launch.read != "none"]
        lines, kernels = {each.launch[:2] for each in read}, {each.launch.kernel for each in read}
        unread = {
            each.launch[:2]: each
            for each in found
            if each.launch.read == "none"
            and (each.launch.reason != NOT_REACHED or each.launch[:2] not in lines)
        }
        self._report.unreached = [
            (path, name) for name, path in self._unreached.items() if name not in kernels
        ]
        left_out = map(FoundLaunch, self._list_left_out({each.launch[:2] for each in found}))
        return sorted([*read, *unread.values(), *left_out], key=lambda each: each.launch[:3])

    def _choose_functions(self) -> dict[str, str]:
        """Return the formulas of the functions that launches call, where no two files differ."""
        called = {call[0] for each in self._found.values() for call in each.launch.calls.values()}
        return {
            symbol: min(formulas)
            for symbol, formulas in self._functions.items()
            if symbol in called and len(formulas) == 1 and NOT_FOLLOWED not in formulas
        }

    def may_share_functions(self) -> bool:
        """Tell whether the files that were read define or call functions of numbers for others."""
        return bool(self._functions) or any(each.launch.calls for each in self._found.values())

    def find_unread_opt_in(self) -> str | None:
        """Return a file that was not read, and that may opt in for the kernels of the others."""
        unread = (*self._failed, *self._inputs.left_out, *self._list_not_included())
        return next(map(self._show, filter(may_opt_in, unread)), None)

    def _list_not_included(self) -> list[str]:
        return [path for path in self._inputs.beside if self._show(path) not in self._files_read]

    def _list_left_out(self, sites: set[tuple[str, int]]) -> Iterator[HostLaunch]:
        """Yield the launches that the files' text has besides `sites`, if a build may make them.

        Those that are in no compiled code get a notice.
        """
        reasons = dict.fromkeys(self._compiled, "")
        for path in self._list_not_included():
            reasons[path] = "" if path.lower().endswith(HEADERS) else _NOT_A_CUDA_FILE
        reasons |= dict.fromkeys(self._inputs.left_out, _NOT_IN_THE_DATABASE)
        reasons |= dict.fromkeys(self._launching_files, _FROM_A_KERNEL)
        idle = []
        for path, reason in {self._show(path): why for path, why in reasons.items()}.items():
            try:
                written = list(list_written_launches(path))
            except InputError as error:
                self._report.errors.append(error)
                continue
            for line, statement in written:
                if any((path, each) in sites for each in statement):
                    continue
                if reason:
                    yield HostLaunch(path, line, NOT_FOLLOWED, reason=reason)
                else:
                    idle.append(f"{path}:{line}")
        if idle:
            self._report.notices.append(
                f"no compiled code has {pluralize(len(idle), 'launch')} (a branch that is "
                "switched off, or an unused template, function or header): "
                f"{join_some(idle, 4)}"
            )

    def _list_commands(self) -> list[NvccCommand]:
        report, commands = self._report, dict[NvccCommand, None]()
        for job in self._inputs.list_jobs():
            try:
                commands[make_command(job)] = None
            except InputError as error:
                report.errors.append(error)
        report.files = len({command.path for command in commands})
        report.compiles = len(commands)
        report.left_out = list(map(self._show, self._inputs.left_out))
        if unknown := [flag for command in commands for flag in command.flags.unknown]:
            report.notices.append(f"not passed on to nvcc: {join_some(unknown, 8)}")
        if unlisted := self._inputs.unlisted:
            report.notices.append(
                f"no entry in the compilation database for {pluralize(len(unlisted), 'file')}, "
                f"so without the build's flags: {join_some(map(self._show, unlisted), 4)}"
            )
        return list(commands)

    def _add(self, path: str, source: ReadSource) -> list[FoundLaunch]:
        host_file = source.host_file
        self._files_read |= dict.fromkeys(map(self._show, source.dependencies))
        self._unreached |= dict.fromkeys(host_file.unreached, path)
        self._launching_files |= dict.fromkeys(source.device_code.launching_files)
        self._kernels.update(source.device_code.kernels)

        def find_figures(symbol: str | None) -> _BySm:
            return {sm: of[symbol] for sm, of in source.figures.items() if symbol and symbol in of}

        for symbol in source.device_code.exported:
            self._defined.setdefault(symbol, {})[path] = find_figures(symbol)
        for symbol, size in host_file.opt_ins:
            self._opt_ins.setdefault(symbol, {})[path] = size
        for symbol, formula in host_file.functions:
            self._functions.setdefault(symbol, set()).add(formula)
        for symbol in host_file.non_portable_clusters:
            self._large_clusters.setdefault(symbol, {})[path] = ""
        self.alone += (each._replace(path=self._show(each.path)) for each in host_file.alone)
        added = []
        for launch in host_file.launches:
            is_declared = (
                source.device_code.arch and launch.symbol not in source.device_code.kernels
            )
            found = FoundLaunch(
                launch=launch._replace(path=self._show(launch.path)),
                figures=find_figures(launch.symbol),
                source=path,
                is_defined=not is_declared or launch.read == "none",
            )
            key = repr((found.launch._replace(entry=""), found.figures))
            if self._found.setdefault(key, found) is found:
                added.append(found)
        return added

    def _join(self, found: FoundLaunch) -> FoundLaunch:
        """Add to a launch what the other files do with its kernel."""
        launch, figures, source, is_defined, *_ = found
        symbol = launch.symbol or ""
        definers = self._defined.get(symbol, {})
        why_no_figures = None
        if not is_defined and len(set(map(repr, definers.values()))) == 1:
            figures = next(iter(definers.values()))
        elif not is_defined:
            why_no_figures = self._explain_no_figures(symbol)

        def list_others(by_symbol: Mapping[str, Mapping[str, str]]) -> set[str]:
            # Two files that both define a kernel belong to different programs.
            return {
                value
                for path, value in by_symbol.get(symbol, {}).items()
                if path != source and not (path in definers and source in definers)
            }

        if list_others(self._large_clusters):
            launch = launch._replace(non_portable_cluster=True)
        sizes = list_others(self._opt_ins)
        if sizes and launch.max_dynamic_shared is None:
            opted_in = _add_opt_in(launch, sizes if len(definers) < 2 else {NOT_FOLLOWED})
            # A launch without dynamic shared memory needs none, but one that is refused is a fault.
            if launch.dynamic_shared != "0" or opted_in.max_dynamic_shared != NOT_FOLLOWED:
                launch = opted_in
        return FoundLaunch(
            launch=launch,
            figures=figures,
            source=source,
            is_defined=is_defined or symbol in self._kernels,
            is_shared=bool(definers),
            why_no_figures=why_no_figures,
        )

    def _explain_no_figures(self, symbol: str) -> str:
        if not symbol:
            return "its kernel comes from a pointer, so the kernel's own limits are not known"
        if definers := self._defined.get(symbol):
            return f"its kernel has different figures in {join_some(definers, 2)}"
        if symbol in self._kernels:
            return "its kernel is a template that another file instantiates: give --binary"
        return "its kernel's code is in no scanned file"


def _add_opt_in(launch: HostLaunch, sizes: set[str]) -> HostLaunch:
    """Give a launch the opt-in that other files make. Of several, the last would count."""
    if len(sizes) == 1 and NOT_FOLLOWED not in (size := min(sizes)):
        return launch._replace(max_dynamic_shared=size)
    reason = "can't follow an opt-in that another file makes"
    if len(sizes) > 1:
        reason = "other files opt in to different sizes, and only the last one counts"
    return launch._replace(
        max_dynamic_shared=NOT_FOLLOWED, read="partial", reason=launch.reason or reason
    )


def _show_path(path: str) -> str:
    """Return a path from the working folder, unless it climbs to the root and down again."""
    path, real = os.path.normpath(path), os.path.realpath(path)
    if real.startswith(os.getcwd() + os.sep) and not path.startswith(os.getcwd()):
        path = real
    is_apart = os.path.commonpath([path, os.getcwd()]) == os.sep != os.getcwd()
    return path if is_apart else relative_path(path)
