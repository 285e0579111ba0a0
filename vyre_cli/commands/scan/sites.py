"""The launches of a scan's files, joined to their kernels' resources and their inputs' bounds."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from vyre_cli.analysis.names import signature
from vyre_cli.checker.checker import Checker
from vyre_cli.commands.scan.launch_formulas import keep_related_tests
from vyre_cli.commands.scan.launch_set import FoundLaunch
from vyre_cli.commands.scan.records import Figures, HostLaunch
from vyre_cli.commands.scan.site_limits import SiteProblem
from vyre_cli.model.device import Device, cc
from vyre_cli.model.image import Binary
from vyre_cli.model.kernel import Resources, at_lower_bounds
from vyre_cli.model.spec import Bound

T = TypeVar("T")

# An input's other values, as that of an earlier call, have the same bounds.
_AT_FIRST = " at the first call"
# The calls whose names say which property they ask for.
_QUERIES = {
    "warp_size": re.compile(r"([\w.]*[.]|\w*)warp_?size\w*\(\w*\)", re.I),
    "shared_optin": re.compile(
        r"\w*(get|max|device)\w*?(sh?mem|shared)(_|mem(ory)?|per|block|size)*opt_?in\((dev\w*|id)?\)",
        re.I,
    ),
}


class InputPatterns:
    """Values for inputs, by name or by a pattern with `*`. It remembers which patterns matched."""

    def __init__(self) -> None:
        self.used: set[str] = set()

    def match(self, launch: HostLaunch, values: Mapping[str, T]) -> dict[str, T]:
        """Return the value of each input that matches. The longest of several patterns counts."""
        found = {}
        for name, text in launch.inputs.items():
            plain = text.removesuffix(_AT_FIRST).rstrip("'")
            texts = text, plain, f"{plain}[0]" if name in launch.pointees else plain
            matching = [p for p in values if p == name or any(map(_compile(p).fullmatch, texts))]
            self.used.update(matching)
            if matching:
                found[name] = values[max(matching, key=lambda each: len(each.replace("*", "")))]
        return found

    def match_facts(self, launch: HostLaunch, formulas: Mapping[str, str]) -> dict[str, str]:
        """Return the formula of each input that is a property of the GPU."""
        known = {
            name: formula
            for name, text in launch.inputs.items()
            for formula, query in _QUERIES.items()
            if query.fullmatch(text)
        }
        return known | self.match(launch, formulas)


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    """A pattern may start at any field, so `batch` matches `params.batch`."""
    parts = re.sub(r"\*+", "*", pattern.replace("->", ".")).split("*")
    *middle, last = map(re.escape, parts)
    inner = "".join(f"(?>.*?{part})" for part in middle[1:])  # which never backtracks
    return re.compile(rf"(?:.*\.)??{middle[0]}{inner}.*{last}" if middle else rf"(?:.*\.)?{last}")


class SiteSource:
    """Makes the problem of each launch. A kernel's figures in a binary replace the source's."""

    def __init__(
        self, checker: Checker, binaries: Sequence[Binary], devices: Sequence[Device]
    ) -> None:
        self._checker, self._devices, self.patterns = checker, devices, InputPatterns()
        self._index = checker.index(binaries) if binaries else None
        self._by_signature: dict[str, str] = {}
        self._failures: dict[str, None] = {}  # why a file's device code can't be compiled

    def make_problem(
        self, found: FoundLaunch, bounds: Mapping[str, Bound], properties: Mapping[str, str]
    ) -> tuple[SiteProblem, dict[str, str]]:
        """Return a launch's problem and, by target, why its kernel's figures can't be read."""
        launch, resources, reasons = found.launch, list[tuple[Device, Resources | None]](), {}
        facts = self.patterns.match_facts(launch, properties)
        for device in self._devices:
            own = self._find_resources(found, device)
            if isinstance(own, str):
                reasons[device.target], own = own, None
            resources.append((device, own))
        # Without its place and its kernel, it is the same for most instances of a template.
        bounded = self.patterns.match(launch, bounds)
        related = keep_related_tests(launch, [*facts, *bounded])
        switch = next((launch.inputs[each] for each in launch.switches if each not in facts), None)
        nameless = related._replace(
            switches=(),
            pointees=(),
            calls={},
            argument_inputs={},
            guard=tuple(sorted(related.guard)),
            path="",
            line=0,
            kernel="",
            symbol=None,
            entry="",
            read="full" if launch.exact_guard or launch.read == "full" else "partial",
            reason=None,
            is_special_case=False,
        )
        return SiteProblem(nameless, resources, bounded, facts, switch), reasons

    def is_built(self, symbol: str) -> bool:
        return self._find_symbol(symbol) is not None

    def list_notices(self) -> list[str]:
        return list(self._failures)

    def _find_resources(self, found: FoundLaunch, device: Device) -> Resources | str | None:
        """Return a kernel's resources, or why they are not known, or None if none can matter."""
        if self._index and (symbol := self._find_symbol(found.launch.symbol or "")):
            resolved = self._checker.resolver(device).resolve(self._index.kernel(symbol), device)
            loaded = [
                each.resources for each in resolved if each.selection and each.selection.image
            ]
            if not loaded:
                return f"its kernel's binary can't load on {device.target} (see `vyre check`)"
            worst = max(loaded, key=lambda each: (each.registers or 0, each.static_shared))
            return at_lower_bounds(worst)
        figures = found.figures.get(cc(device))
        if isinstance(figures, str):
            self._failures[f"for sm_{cc(device)}, {found.source} {figures}"] = None
            return f"the kernel's own figures can't be read for sm_{cc(device)}"
        return _make_resources(figures) if figures else found.why_no_figures

    def _find_symbol(self, symbol: str) -> str | None:
        """Find a kernel. The symbol of a static one may hold the path that it was built at."""
        assert self._index
        if symbol in self._index.fatbins:
            return symbol
        if not self._by_signature:
            self._by_signature = {signature(each): each for each in self._index.fatbins}
        return self._by_signature.get(signature(symbol))


def _make_resources(figures: Figures) -> Resources:
    """Return a kernel's resources. Registers that are not given are too few to matter."""
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in figures.items()
    }
    return at_lower_bounds(Resources(**values))
