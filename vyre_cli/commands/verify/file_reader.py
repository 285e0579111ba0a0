"""The files that `vyre verify -o` writes."""

import json
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, get_args

from vyre_cli.commands.verify.call_trials import (
    FUNCTION_ATTRIBUTE,
    LAUNCH_ATTRIBUTE,
    SEQUENCES,
    TILED,
)
from vyre_cli.commands.verify.records import (
    CallAnswer,
    CallTrial,
    DriverAnswer,
    Flaw,
    GpuTrials,
    KernelTrials,
    TestBuild,
    TestKernel,
)
from vyre_cli.commands.watch.journal import Event
from vyre_cli.model import input_limits
from vyre_cli.model.cuda import MAX_REGISTERS, VIRTUAL_RESOURCES_PER_SM
from vyre_cli.model.errors import InputError
from vyre_cli.model.gpu import Attributes
from vyre_cli.model.image import Image, Version
from vyre_cli.model.kernel import DriverOccupancy, Features, Resources, features_of
from vyre_cli.model.location import Location
from vyre_cli.model.shape import Shape
from vyre_cli.readers.device_file import device_in, three
from vyre_cli.readers.files import file_extent, read
from vyre_cli.readers.toml_document import Section, flag, one_of, text, within, wrong
from vyre_cli.rules.tensor_maps import TensorMap

_Keys = dict[str, Callable[[Any], object]]
_COUNT = within(0, 2**32)
_DIMS = partial(three, each=_COUNT)


def _version(value: object) -> Version:
    if not (found := re.fullmatch(r"(\d{1,3})\.(\d{1,3})", text(value))):
        raise wrong(value, 'a version, such as "8.4"')
    return int(found[1]), int(found[2])


IMAGE_KEYS: _Keys = {
    "kind": one_of("cubin", "ptx"),
    "sm": within(1, 999),
    "suffix": one_of("a", "f"),
    "ptx_version": _version,
    "toolkit_major": _COUNT,
    "invalid_target": flag,
}
_RESOURCE_KEYS: _Keys = {
    "registers": within(1, MAX_REGISTERS),
    **dict.fromkeys(("static_shared", "stack_bytes", "parameter_bytes", "barriers"), _COUNT),
    **dict.fromkeys(("launch_bounds", "max_cluster"), _COUNT),
    **dict.fromkeys(("required_block", "cluster"), three),
    **dict.fromkeys(("explicit_cluster", "blocks_are_clusters"), flag),
}
_FEATURE_KEYS: _Keys = {
    "dynamic_parallelism": flag,
    "virtual_resources": within(0, VIRTUAL_RESOURCES_PER_SM),
}
_ATTRIBUTE_KEYS: _Keys = dict.fromkeys(Attributes._fields, _COUNT)
_ATTRIBUTE_KEYS |= {"cluster": _DIMS, "explicit_cluster": flag}
_SHAPE_KEYS: _Keys = {
    **dict.fromkeys(("grid", "block", "cluster"), _DIMS),
    **dict.fromkeys(("cooperative", "non_portable_cluster"), flag),
    "dynamic_shared": _COUNT,
    "max_dynamic_shared": within(-(2**31), 2**31),
    "carveout": within(0, 100),
}


def _integers(value: object, lengths: Collection[int] = range(6)) -> tuple[int, ...]:
    if not (isinstance(value, list) and len(value) in lengths):
        raise wrong(value, f"a list of {min(lengths)} to {max(lengths)} integers")
    return tuple(map(within(-(2**63), 2**63), value))


MAP_KEYS: _Keys = {
    **dict.fromkeys(("data_type", "rank", "address", "interleave", "swizzle"), _COUNT),
    **dict.fromkeys(("l2_promotion", "oob_fill"), _COUNT),
    **dict.fromkeys(("sizes", "strides", "box", "steps"), _integers),
}


def resource_fields(resources: Resources) -> dict[str, object]:
    """Return a test kernel's resources under the file's keys. Unused features are left out."""
    features = {key: used for key, used in features_of(resources)._asdict().items() if used}
    return {key: getattr(resources, key) for key in _RESOURCE_KEYS} | features


def read_verify_file(path: str) -> list[GpuTrials]:
    extent = file_extent(path)
    input_limits.TOML_BYTES.enforce(extent.size, Location(path))
    try:
        content = json.loads(read(extent))
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", Location(path)) from None
    if not (isinstance(content, dict) and {"version", "gpus"} <= content.keys()):
        raise InputError("is not a file that `vyre verify -o` wrote", Location(path))
    document = Section(content, Location(path))
    document.check_version()
    gpus = document.only(("version", "gpus", "kernels", "calls", "callbacks")).sections("gpus")
    kernels, calls, callbacks = (
        _group_by_gpu(document.sections(key), len(gpus))
        for key in ("kernels", "calls", "callbacks")
    )
    if not (kernels and all(kernels)):
        raise InputError("nothing to verify: it holds no trials of a GPU", Location(path))
    names = [f"{path}:{number}" for number in range(len(gpus))] if len(gpus) > 1 else [path]
    return list(map(_record, gpus, names, kernels, calls, callbacks))


def _group_by_gpu(sections: list[Section], gpus: int) -> list[list[Section]]:
    groups: list[list[Section]] = [[] for _ in range(gpus)]
    for section in sections:
        groups[section.need("gpu", within(0, gpus - 1))].append(section)
    return groups


def _record(
    section: Section,
    target: str,
    kernels: list[Section],
    calls: list[Section],
    callbacks: list[Section],
) -> GpuTrials:
    section.only(("device", "driver_version", "context_bytes", "unwatched", "watch_failure"))
    return GpuTrials(
        device=device_in(section.section("device"), target),
        driver_version=section.get("driver_version", text, None),
        kernels=tuple(map(_tried, kernels)),
        calls=tuple(map(_call, calls)),
        context_bytes=section.get("context_bytes", within(0, 2**63), None),
        callbacks=tuple(map(_callback, callbacks)),
        why_unwatched=section.get("unwatched", text, ""),
        watch_failure=section.get("watch_failure", text, ""),
    )


def _call(section: Section) -> CallAnswer:
    case = section.need("case", one_of(*SEQUENCES, FUNCTION_ATTRIBUTE, LAUNCH_ATTRIBUTE, TILED))
    trial = CallTrial(section.need("family", text), case)
    if case == TILED:
        arguments = _values(section.section("tensor_map"), MAP_KEYS, MAP_KEYS)
        trial = trial._replace(tensor_map=TensorMap(**arguments))
    elif case not in SEQUENCES:
        attribute, value = section.need("setting", partial(_integers, lengths=(2,)))
        trial = trial._replace(setting=(attribute, value))
    section.only(("gpu", "error", "log", "untried", *CallTrial._fields))
    log, why_untried = (section.get(key, text, "") for key in ("log", "untried"))
    return CallAnswer(trial, section.need("error", _COUNT), log, why_untried)


def _callback(section: Section) -> Event:
    fields = section.only(("gpu", "kind", "fields", "repeats", "images")).section("fields")
    return Event(
        kind=section.need("kind", text),
        fields={name: str(value) for name, value in fields.data.items()},
        images=[b""] * section.get("images", within(0, 1000), 0),
        repeats=section.get("repeats", _COUNT, 1),
    )


def _tried(section: Section) -> KernelTrials:
    section.only(("gpu", "family", "builds", "attributes", "trials", "watched"))
    builds = tuple(map(_build, section.sections("builds")))
    answers = tuple(map(_answer, section.sections("trials")))
    if not (builds and answers):
        raise InputError("a kernel has no `builds` or no `trials`", section.location)
    attributes = None
    if "attributes" in section.data:
        needed = _ATTRIBUTE_KEYS.keys() - Attributes._field_defaults.keys()
        attributes = Attributes(**_values(section.section("attributes"), _ATTRIBUTE_KEYS, needed))
    test_kernel = TestKernel(section.need("family", text), builds)
    return KernelTrials(test_kernel, attributes, answers, section.get("watched", flag, False))


def _build(section: Section) -> TestBuild:
    section.only(TestBuild._fields)
    image = Image("", **_values(section.section("image"), IMAGE_KEYS, ("kind", "sm")))
    figures = _values(section.section("resources"), _RESOURCE_KEYS | _FEATURE_KEYS)
    figures.setdefault("stack_bytes", None)
    features = Features(**{key: figures.pop(key) for key in _FEATURE_KEYS if key in figures})
    flaw: Any = section.get("flaw", one_of(*get_args(Flaw)), None)
    return TestBuild(image, Resources(**figures, _features=features), flaw)


def _answer(section: Section) -> DriverAnswer:
    section.only(DriverAnswer._fields)
    return DriverAnswer(
        Shape(**_values(section.section("shape"), _SHAPE_KEYS, ("grid", "block"))),
        section.need("error", _COUNT),
        DriverOccupancy(
            **_values(section.section("observed"), dict.fromkeys(DriverOccupancy._fields, _COUNT))
        ),
        section.get("log", text, ""),
    )


def _values(section: Section, keys: _Keys, needed: Collection[str] = ()) -> dict[str, Any]:
    return {
        key: section.need(key, keys[key]) for key in (*sorted(needed), *section.only(keys).data)
    }
