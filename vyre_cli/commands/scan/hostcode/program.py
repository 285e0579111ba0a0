"""One compiled file as a whole: which functions lead to a launch, and where a scan starts."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from vyre_cli.analysis.names import signature
from vyre_cli.commands.scan.hostcode.dead_code import drop_dead_code
from vyre_cli.commands.scan.hostcode.dump import BasicBlock, Dump, HostFunction
from vyre_cli.commands.scan.hostcode.flow import ControlFlow
from vyre_cli.commands.scan.hostcode.object_file import GlobalData, HostObject
from vyre_cli.commands.scan.hostcode.statements import POSITION
from vyre_cli.commands.scan.records import NOT_FOLLOWED

# Also the C++ overloads of cuda_runtime.h, whose symbols hold the same names.
_LAUNCH_CALL = re.compile(
    r"(?:__cudaPushCallConfiguration|(?:\b|_ZL?\d\d)cu(?:da)?"
    r"(?:Launch(?:Cooperative)?Kernel|Graph(?:AddKernelNode|(?:Exec)?KernelNodeSetParams))\w*)"
    r"D\.\d+ \("
)
_NAME = re.compile(r"\b(\w+)D\.\d")
# The calls that may be an opt-in or a launch, as their arguments decide.
_OTHER_CALL = re.compile(r"cu(da)?((Func|Kernel)SetAttribute|GraphAddNode|Graph(Exec)?NodeSetP)")
_GENERATED = re.compile(r"__device_stub_|__wrapper__device_stub_|__nv_cudaEntity|__sti____cuda")
_RUNTIME_HEADER = re.compile(r"(^|/)(cuda_runtime\.h|crt/\w+\.hp?p?)$")
_CUB_OR_THRUST = re.compile(r"/(cub|thrust)/(?!.*\.cu$)")
_LIBRARY_HEADER = re.compile(r"/c\+\+/|/include/(ATen|c10|torch|pybind11)/.*\.h$")


def is_runtime_header(path: str) -> bool:
    return bool(_RUNTIME_HEADER.search(path))


def is_library(function: HostFunction) -> bool:
    """Tell whether a function belongs to the C++ library, PyTorch, CUB or Thrust."""
    return bool(_LIBRARY_HEADER.search(function.path) or _CUB_OR_THRUST.search(function.path))


class Program:
    def __init__(self, dump: Dump, host_object: HostObject) -> None:
        self.dump, self._object = dump, host_object
        self._exported = host_object.exported | dump.instantiated
        self._flows: dict[HostFunction, ControlFlow] = {}
        self._writers: dict[str, list[HostFunction]] = {}
        self._setters: dict[str, list[HostFunction]] = {}
        self._named: dict[HostFunction, set[str]] = {}
        unmangled = [re.escape(name) for name in dump.functions if not name.startswith("_Z")]
        self._mangled = re.compile(r"(_Z\w+)D\.\d+( \()?")
        self._unmangled = re.compile(rf"[ &(]({'|'.join(unmangled) or '_Z'})D\.\d+( \()?")
        self._functions = [each for each in dump.functions.values() if self.is_followed(each)]
        self._callees: dict[HostFunction, set[HostFunction]] = {}
        self._callers: dict[HostFunction, list[HostFunction]] = {}
        self._called: set[HostFunction] = set()
        self._address_taken = {
            function
            for data in host_object.data.values()
            for symbol in data.pointers.values()
            if (function := dump.find(symbol))
        }
        self.launchers = self._find_launchers()  # the functions that may lead to a launch

    @cached_property
    def sites(self) -> dict[tuple[str, int], list[HostFunction]]:
        """The lines that launch a kernel, each with the functions that hold it."""
        sites: dict[tuple[str, int], list[HostFunction]] = {}
        for function in self._functions:
            if not any(word in function.text for word in ("Launch", "__cudaPush", "KernelNode")):
                continue
            text = drop_dead_code(function) if _LAUNCH_CALL.search(function.text) else ""
            for call in _LAUNCH_CALL.finditer(text):
                start = text.rfind("\n", 0, call.start())
                position = POSITION.search(text, start + 1, call.start())
                path, line = (position[1], int(position[2])) if position else (function.path, 0)
                if not is_runtime_header(path or ""):
                    sites.setdefault((path or NOT_FOLLOWED, line), []).append(function)
        return sites

    def list_entries(self) -> Iterator[tuple[HostFunction, bool]]:
        """Yield the functions that other files can call, callers first.

        With each comes whether it is exported. The others are reached only through pointers.
        """
        launchers = [each for each in self._functions if each in self.launchers]
        yield from ((each, True) for each in self.list_exported() if each in self.launchers)
        others = [
            each
            for each in launchers
            if (each not in self._called or each in self._address_taken)
            and each.symbol not in self._exported
        ]
        # A library's wrapper, such as that of std::function, has no names for the inputs.
        holders = {function for functions in self.sites.values() for function in functions}
        wrapped = self.find_callees(filter(is_library, others), only_through=is_library)
        wrapped.update(others)
        others = [
            each
            for each in launchers
            if each in wrapped and (not is_library(each) or each in holders)
        ]
        others.sort(key=lambda each: -len(self.find_callees([each])))
        yield from ((each, False) for each in others)

    def list_exported(self) -> list[HostFunction]:
        return [each for each in self._functions if each.symbol in self._exported]

    def find_callees(
        self,
        functions: Iterable[HostFunction],
        only_through: Callable[[HostFunction], bool] = lambda function: True,
    ) -> set[HostFunction]:
        """Return these functions, and all that they call on the way to a launch."""
        pending = list(functions)
        found = set(pending)
        while pending:
            new = (self._callees.get(pending.pop(), set()) & self.launchers) - found
            found |= new
            pending += filter(only_through, new)
        return found

    def find_nearest_sites(self, entry: HostFunction) -> set[tuple[str, int]]:
        """Return the sites that a function leads to, other than through an exported function."""

        def is_inner(function: HostFunction) -> bool:
            return function is entry or function.symbol not in self._exported

        inner = set(filter(is_inner, self.find_callees([entry], only_through=is_inner)))
        return {site for site, holders in self.sites.items() if inner.intersection(holders)}

    def flow_of(self, function: HostFunction) -> ControlFlow:
        if function not in self._flows:
            self._flows[function] = ControlFlow(function, self._may_launch)
        return self._flows[function]

    def find_constant(self, symbol: str) -> GlobalData | None:
        """Return a global's first value, if it never changes or is a function's own."""
        data = self._object.data.get(symbol)
        if not data or data.is_constant or symbol.startswith("_ZZ"):
            return data
        return data if data.is_static and not self.is_written(symbol) else None

    def is_written(self, symbol: str) -> bool:
        """Tell whether the file stores to a global, or takes its address."""
        return symbol in self._in_tables or bool(self._list_writers(symbol))

    @cached_property
    def _in_tables(self) -> set[str]:
        return {symbol for data in self._object.data.values() for symbol in data.pointers.values()}

    def _list_writers(self, symbol: str) -> list[HostFunction]:
        if symbol not in self._writers:
            name = re.escape(symbol)
            write = re.compile(rf"&(?:\[[^\]\n]*\] )?{name}D\.|{name}D\.\S* =[ {{]")
            self._writers[symbol] = [
                each
                for each in self._functions
                if symbol in each.text
                and write.search(each.text.partition("\n;;   basic block")[2])
            ]
        return self._writers[symbol]

    def list_setters(self, symbol: str) -> list[HostFunction]:
        """Return the functions that other files can call, and that may write a static global."""
        if symbol not in self._setters:
            writers = () if symbol.startswith(("_ZZ", "_ZGV")) else self._list_writers(symbol)
            self._setters[symbol] = [
                each
                for each in self._find_callers(writers)
                if each in self._address_taken or each.symbol in self._exported
                if each.symbol != "main"
            ]
        return self._setters[symbol]

    def is_kept(self, symbol: str) -> bool:
        """Tell whether a global is a function's own, and is stored to after its initializer."""
        data = self._object.data.get(symbol)
        if not data or data.is_constant or not symbol.startswith("_ZZ"):
            return False
        return f"_ZGV{symbol[2:]}" not in self._object.data and self.is_written(symbol)

    def is_stored_again(self, symbol: str) -> bool:
        """Tell whether a function's static is assigned to after its initializer."""
        store = re.compile(rf"{re.escape(symbol)}D\.\d+ =[ {{]")
        return sum(len(store.findall(each.text)) for each in self._list_writers(symbol)) > 1

    def is_shared(self, symbol: str) -> bool:
        """Tell whether other files can write a global."""
        data = self._object.data.get(symbol)
        return not (symbol.startswith(("_ZZ", "_ZGV")) or (data and data.is_static))

    def is_read_only(self, symbol: str) -> bool:
        data = self._object.data.get(symbol)
        return data.is_constant if data else self.is_function(symbol)

    def find_named_globals(self, function: HostFunction) -> set[str]:
        """Return the globals that a function names, itself or in all that it calls."""
        if function not in self._named:
            found, pending = {function}, [function]
            while pending:
                new = self._callees.get(pending.pop(), set()) - found
                found |= new
                pending += new
            self._named[function] = {name for f in found for name in _NAME.findall(f.text)}
        return self._named[function]

    def is_function(self, symbol: str) -> bool:
        """Tell a function from a variable. Of those in other files, only C++ ones can be told."""
        return bool(self.dump.find(symbol)) or signature(symbol).endswith(")")

    def is_followed(self, function: HostFunction) -> bool:
        """Tell whether a function is run: those that nvcc writes are not, nor CUB's or Thrust's."""
        if function.symbol in self.dump.kernels or _GENERATED.search(function.symbol):
            return False
        return not _CUB_OR_THRUST.search(function.path)

    def is_own(self, function: HostFunction) -> bool:
        return self.is_followed(function) and not is_library(function)

    def _list_references(self, text: str) -> Iterator[tuple[HostFunction, bool]]:
        """Yield each function that a text names, and whether it is called there."""
        for symbol, call in {*self._mangled.findall(text), *self._unmangled.findall(text)}:
            if function := self.dump.find(symbol):
                yield function, bool(call)
            elif (table := self._object.data.get(symbol)) and not symbol.startswith("_ZT"):
                listed = filter(None, map(self.dump.find, table.pointers.values()))
                yield from ((function, False) for function in listed)

    def _may_launch(self, block: BasicBlock) -> bool:
        references = self._list_references(block.text)
        if _LAUNCH_CALL.search(block.text) or _OTHER_CALL.search(block.text):
            return True
        return any(f in self.launchers or f.symbol in self.dump.kernels for f, _ in references)

    def _find_launchers(self) -> set[HostFunction]:
        for function in self._functions:
            for callee, is_called in self._list_references(function.text.partition("\n{\n")[2]):
                (self._called if is_called else self._address_taken).add(callee)
                if is_called or not is_library(function) or "/c++/" in function.path:
                    self._callees.setdefault(function, set()).add(callee)
                    self._callers.setdefault(callee, []).append(function)
        holders = [function for functions in self.sites.values() for function in functions]
        holders += [each for each in self._functions if _OTHER_CALL.search(each.text)]
        return self._find_callers(holders)

    def _find_callers(self, functions: Iterable[HostFunction]) -> set[HostFunction]:
        """Return these functions, and all that may lead to one."""
        pending = list(functions)
        found = set(pending)
        while pending:
            new = set(self._callers.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found
