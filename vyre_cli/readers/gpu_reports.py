"""GPUs and drivers in text: in the report of a tool that lists them, or anywhere in a log."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise

from vyre_cli.analysis.log_layout import recover_lines
from vyre_cli.analysis.versions import parse_driver
from vyre_cli.model import input_limits
from vyre_cli.model.device import Device
from vyre_cli.model.errors import InputError, with_location
from vyre_cli.model.image import Version
from vyre_cli.model.location import Location
from vyre_cli.readers.catalog import named_device, products_named
from vyre_cli.readers.device_file import name_targets, read_devices
from vyre_cli.readers.files import reading
from vyre_cli.readers.gpu_identity import identify_gpu
from vyre_cli.readers.gpu_listings import CUT, ListedGpu, holds_several_rows, list_gpus
from vyre_cli.readers.logs import open_text

_TOOLS = "nvidia-smi, deviceQuery or collect_env"
_LINE_CHARACTERS = 1000  # no listing has a longer line
_DEVICE_FILE = re.compile(r"""^[ \t]*+(?:\[\[[ "']*+device|device *+= *+\[)""", re.MULTILINE)
_MENTIONS_DRIVER = re.compile("driver|version", re.IGNORECASE)
_DRIVER = re.compile(
    r"CUDA Driver Version / Runtime Version +(?P<release>\d+\.\d+)"
    r"|(?:\b(?:driver|kmd)[ _]version|\bnvidia[ -]driver|kernel reported version is|NVRM version"
    r"|libcuda reported version is|\bdriver(?=: ))"
    r"(?:\W{1,60}|: NVIDIA UNIX [\w ]{1,60} )(?P<number>[3-9]\d\d\.\d{1,3}(?:\.\d{1,3})?)\b"
    r"(?:.{0,80}?(?:\n.{0,40}?)?(?-i:CUDA (?:UMD )?Version) {0,60}: (?P<supports>\d+\.\d+))?"
    r"|\b(?:CUDA driver version|CUDA Toolkit [\d.]+, Driver)\W{1,40}(?P<named>[12]?\d\.\d)\b"
    r"|too old \(found version (?P<encoded>\d{4,5})\)",
    re.IGNORECASE,
)
_STATES_DRIVER = re.compile(r"NVIDIA-SMI \d|Driver Version {3,}:")
_MIXED = (
    "mixes the lines of several machines, so vyre can't tell whose GPU and driver is which: "
    "label them, as pdsh and `srun --label` do, or give a file for each machine"
)
_ONE_LINE = (
    "lists several GPUs on one line: save it with its line breaks, as `nvidia-smi > FILE` does"
)
_NAME_START = re.compile(
    r"(?:\b|(?<=\dx))(?:(?:NVIDIA|GeForce|Tesla|Quadro|GRID|TITAN|Jetson|DGX)\b|[RG]TX(?:\b|(?=\d)))"
    r"|\bA100-(?=SXM|PCIE)|(?:(?<=[\"'])|(?<=\d: )|(?<=name: ))(?:Orin|Xavier)\b"
)
_NAME_WORDS = re.compile(r"[\w+-]+(?:\.[\w+-]+)*(?: (?:\(Pascal\)|[\w+-]+(?:\.[\w+-]+)*)){0,9}")
_NAME_GOES_ON = re.compile(r" ?\.\.\.| (?:Ti|SUPER|Super|Laptop|Mobile|Ada|D|MIG|NVL|SFF)\b")
_SAME_MEMORY = 0.9  # tools count ECC and the driver's share differently
_MOST_NAMES = 256  # distinct phrases that are looked up in one log


def read_target_file(path: str, target: str) -> list[Device]:
    """Return the GPUs of a device file or a report, named `target`, or `target:N` if several."""
    limit = input_limits.TOML_BYTES
    with reading(path), open(path, "rb") as data, open_text(data, path) as file:
        text = file.read(limit.most + 1)  # it may be a pipe, as in -t <(ssh lab nvidia-smi)
    limit.enforce(len(text), Location(path))
    if _DEVICE_FILE.search(text):
        return read_devices(path, target)
    if not (devices := read_report(text, path)):
        problem = f"lists no GPU: give a device file, or the output of {_TOOLS}"
        raise InputError(problem, Location(path))
    names = name_targets(target, len(devices))
    return [replace(device, target=name) for device, name in zip(devices, names, strict=True)]


def read_report(text: str, path: str) -> list[Device]:
    """Return every GPU that nvidia-smi, deviceQuery or collect_env lists, with its driver.

    A GPU that is split by MIG gives its slices. One that can't be identified is an error.
    """
    devices: list[Device] = []
    printed = recover_lines(text.splitlines(keepends=True))
    if joined := next((line for line in printed if holds_several_rows(line.text)), None):
        raise InputError(_ONE_LINE, Location(path, joined.at + 1, 1))
    printed = [line._replace(text=_shorten_line(line.text)) for line in printed]
    is_labelled = any(line.source for line in printed)
    unlabelled = [line.text for line in printed if is_labelled and not line.source]
    stated = {driver for _, driver in _find_drivers(unlabelled)}
    for source, group in groupby(printed, lambda line: line.source):
        lines = list(group)
        texts = [line.text for line in lines]
        if (at := _find_mixed_line(texts)) is not None:
            raise InputError(_MIXED, Location(path, lines[at].at + 1, 1))
        for gpu in _list_once(texts):
            if source and len(stated) == 1:
                gpu.facts.setdefault("driver", min(stated))
            try:
                devices += identify_gpu(gpu, path)
            except InputError as error:
                raise with_location(error, Location(path, lines[gpu.line].at + 1, 1)) from None
            input_limits.TRACE_DEVICES.enforce(len(devices))
    return devices


def _find_mixed_line(lines: list[str]) -> int | None:
    """Return a line that shows the output of several machines to be mixed, with no labels."""
    gpus = [gpu for gpu in list_gpus(lines) if not gpu.guessed]
    if len(gpus) < 2:
        return None
    starts = [gpu.line for gpu in gpus]
    drivers = [each for each in _find_drivers(lines) if _STATES_DRIVER.search(lines[each[0]])]
    for (first, one), (second, other) in pairwise(drivers):
        if one != other and bisect_left(starts, first) == bisect_left(starts, second) < len(starts):
            return second
    for gpu, following in pairwise(gpus):  # whose rows would get each other's memory
        is_next = (following.line, following.number) == (gpu.line + 1, gpu.number)
        if is_next and "memory_bytes" in following.facts.keys() - gpu.facts.keys():
            return following.line
    return None


def find_gpus(text: str) -> list[Device]:
    """Return each kind of GPU that a log names, once, without its driver.

    A device's `target` can be given to `-t`. Names that the catalog lacks are passed over.
    """
    found: list[Device] = []
    with suppress(InputError):
        for gpu in _list_once(_split_lines(text)):
            with suppress(InputError):
                found += identify_gpu(gpu, "the log")
    listed = {device.name.partition(" MIG")[0] for device in found}
    found += (device for device in _find_names(text) if device.name not in listed)
    kinds: dict[str, Device] = {}
    for device in found:
        target = _choose_target(device)
        kinds.setdefault(target, replace(device, target=target, driver=None))
    return list(kinds.values())


def find_driver(text: str) -> Version | None:
    """Return the CUDA release that the driver in a log supports; of several, the oldest.

    A toolkit's or runtime's version is never taken for it.
    """
    drivers = []
    for _, driver in _find_drivers(_split_lines(text)):
        with suppress(InputError):
            drivers.append(parse_driver(driver))
    return min(drivers, default=None)


def _split_lines(text: str) -> list[str]:
    return list(map(_shorten_line, text.splitlines()))


def _shorten_line(line: str) -> str:
    return line[:_LINE_CHARACTERS].rstrip()


def _find_drivers(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each line that states a driver, and the driver.

    nvidia-smi's CUDA version wins over the driver's number, since cuda-compat can raise it.
    """
    supported: dict[str, str] = {}
    stated = []
    for at, line in enumerate(lines):
        if not _MENTIONS_DRIVER.search(line):
            continue
        found = _DRIVER.search("\n".join(lines[at : at + 2]))
        if not found or found.start() >= len(line):
            continue
        if found["encoded"]:
            major, minor = divmod(int(found["encoded"]) // 10, 100)
            stated.append((at, f"{major}.{minor}"))
        else:
            stated.append((at, found["number"] or found["release"] or found["named"]))
        if found["supports"] and _is_from_nvidia_smi(found[0]):
            supported[found["number"]] = found["supports"]
    return ((at, supported.get(driver, driver)) for at, driver in stated)


def _is_from_nvidia_smi(versions: str) -> bool:
    """Tell nvidia-smi's pair of versions from a person's, whose "CUDA Version" is the toolkit's."""
    return bool(re.search(r"\d   +CUDA|Version   +:", versions))


def _list_once(lines: list[str]) -> list[ListedGpu]:
    """List the GPUs with their drivers, joining what several listings say of one GPU."""
    drivers = list(_find_drivers(lines))
    by_number: dict[int, list[ListedGpu]] = {}
    gpus: list[ListedGpu] = []
    passed = 0
    listed = list_gpus(lines)
    if not all(gpu.guessed for gpu in listed):
        listed = [gpu for gpu in listed if not gpu.guessed or products_named(gpu.name)]
    for gpu in listed:
        while passed < len(drivers) and drivers[passed][0] <= gpu.line:
            passed += 1
        if gpu.driver_follows and passed < len(drivers):
            gpu.facts.setdefault("driver", drivers[passed][1])
        elif drivers:  # the last one above the GPU, or else the first below
            gpu.facts.setdefault("driver", drivers[max(passed - 1, 0)][1])
        rivals = by_number.setdefault(gpu.number, [])
        if known := next((rival for rival in rivals if _is_same_gpu(rival, gpu)), None):
            _join_listings(known, gpu)
        else:
            rivals.append(gpu)
            gpus.append(gpu)
            input_limits.TRACE_DEVICES.enforce(len(gpus))
    return gpus


def _is_same_gpu(first: ListedGpu, second: ListedGpu) -> bool:
    """Tell whether two listings with one number show one GPU, and not those of two machines."""
    drivers = set()
    for gpu in first, second:
        with suppress(InputError):
            drivers.add(parse_driver(gpu.facts.get("driver", "")))
    return (
        len(drivers) < 2
        and not _have_unlike_facts(first, second)
        and any(
            one.name == other.name
            or (one.name.endswith(CUT) and other.name.startswith(one.name[:-3]))
            for one, other in ((first, second), (second, first))
        )
    )


def _have_unlike_facts(first: ListedGpu, second: ListedGpu) -> bool:
    """Tell whether two listings differ by more than two tools can, about one GPU."""
    stated = {
        key: (text, second.facts[key]) for key, text in first.facts.items() if key in second.facts
    }
    less, more = sorted(map(int, stated.get("memory_bytes", (0, 0))))
    return (
        less < _SAME_MEMORY * more
        or any(len(set(stated.get(key, ()))) > 1 for key in ("compute_capability", "sm_count"))
        or any(
            _have_unlike_facts(part, other)
            or (part.name and other.name and part.name != other.name)
            for number, part in first.slices.items()
            if (other := second.slices.get(number))
        )
    )


def _join_listings(known: ListedGpu, other: ListedGpu) -> None:
    if not known.name or known.name.endswith(CUT):
        known.name = other.name
    known.facts |= other.facts
    known.mig_enabled |= other.mig_enabled
    for number, part in other.slices.items():
        _join_listings(known.slices.setdefault(number, part), part)


def _find_names(text: str) -> Iterator[Device]:
    """Yield the catalog's GPUs that are named in running text. The longest name wins."""
    known: dict[str, tuple[int, Device | None]] = {}
    end = 0
    for start in _NAME_START.finditer(text):
        at = start.start()
        if at < end or not (words := _NAME_WORDS.match(text, at, at + 120)):
            continue
        if words[0] not in known and len(known) < _MOST_NAMES:
            known[words[0]] = _find_longest_name(words[0])
        length, device = known.get(words[0], (0, None))
        end = at + length
        if device and not _NAME_GOES_ON.match(text, end):
            yield device


def _find_longest_name(phrase: str) -> tuple[int, Device | None]:
    while phrase:
        if device := named_device(phrase):
            return len(phrase), device
        phrase = phrase.rpartition(" ")[0]
    return 0, None


def _choose_target(device: Device) -> str:
    """Return the shortest name for `-t`: an alias, else the GPU's name, else its architecture."""
    models = products_named(device.name)
    if device.sm_count and not device.mig:
        models = [model for model in models if model.get("sm_count") == device.sm_count] or models
    if len(models) == 1:
        return str(models[0]["alias"])
    if models:
        return device.name.removeprefix("NVIDIA ").removeprefix("GeForce ")
    return "sm_{}{}".format(*device.compute_capability)
