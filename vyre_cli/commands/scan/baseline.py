"""The baseline of a scan, which is the JSON report of an earlier one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from vyre_cli.checker.targets import TargetLookup, from_flags
from vyre_cli.commands.scan.records import NOT_FOLLOWED, HostLaunch, LaunchLimit, ScannedSite
from vyre_cli.model import input_limits
from vyre_cli.model.device import Device
from vyre_cli.model.errors import InputError
from vyre_cli.model.location import Location
from vyre_cli.readers.files import read_json
from vyre_cli.readers.toml_document import FORMAT_VERSION


class ScanBaseline(NamedTuple):
    sites: list[ScannedSite]  # with no more of each than a comparison needs
    functions: frozenset[str]  # the symbols of those that it followed into other files


def read_baseline(path: str, devices: Sequence[Device], lookup: TargetLookup) -> ScanBaseline:
    """Read an earlier report. Its GPUs get the names that `devices` have for them."""

    @cache
    def rename(target: str) -> list[str]:
        with suppress(InputError):
            if target not in (device.target for device in devices):
                known = lookup.devices(from_flags([target]))
                return [d.target for d in devices if any(_is_same(d, each) for each in known)]
        return [target]

    match read_json(path, input_limits.COMPILE_COMMANDS_BYTES):
        case {"version": version} if version != FORMAT_VERSION:
            problem = f"format version {version!r} is not the {FORMAT_VERSION} that this vyre reads"
        case {"sites": [*sites], **rest}:
            try:
                functions = _read_functions(rest.get("functions", []))
                return ScanBaseline([_read_site(site, rename) for site in sites], functions)
            except ValueError as error:
                problem = str(error)
        case _:
            problem = "is no report of a scan: write one with `vyre scan --format json -o FILE`"
    raise InputError(problem, Location(path))


def _is_same(device: Device, other: Device) -> bool:
    return replace(other, target=device.target) == device


def _read_site(site: Any, rename: Callable[[str], list[str]]) -> ScannedSite:
    match site:
        case {"path": str(path), "line": int(line), "kernel": str(kernel), "limits": [*limits]}:
            launch = HostLaunch(
                path=path,
                line=line,
                kernel=kernel,
                entry=str(site.get("function") or ""),
                grid=_read_sizes(site.get("grid")),
                block=_read_sizes(site.get("block")),
                dynamic_shared=str(site.get("dynamic_shared")),
                read=site["read"] if site.get("read") in ("partial", "none") else "full",
            )
            undecided = ("a rule",) if site.get("undecided") else ()
            return ScannedSite(launch, tuple(_read_limits(limits, rename)), undecided)
    raise ValueError("a site needs `path`, `line`, `kernel` and `limits`")


def _read_functions(symbols: object) -> frozenset[str]:
    if isinstance(symbols, list) and all(isinstance(each, str) for each in symbols):
        return frozenset(symbols)
    raise ValueError("`functions` must be a list of symbols")


def _read_sizes(sizes: object) -> tuple[str, ...]:
    is_whole = isinstance(sizes, list) and len(sizes) == 3
    return tuple(map(str, sizes)) if isinstance(sizes, list) and is_whole else (NOT_FOLLOWED,) * 3


def _read_limits(limits: list[Any], rename: Callable[[str], list[str]]) -> Iterator[LaunchLimit]:
    for limit in limits:
        match limit:
            case {"rule": str(rule), "part": str(part), "targets": [*on], "vars": dict(point)} if (
                all(isinstance(size, int) for size in point.values())
            ):
                targets = tuple(name for target in on for name in rename(str(target)))
                yield LaunchLimit(rule, "hidden", targets, "", point, part)
            case _:
                raise ValueError("a limit needs `rule`, `part`, `targets` and `vars` of numbers")
