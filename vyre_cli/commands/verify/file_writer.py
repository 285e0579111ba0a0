"""The file of `vyre verify -o`: what was tried and what the driver answered, a kernel to a line."""

from collections.abc import Iterator, Mapping, Sequence

from vyre_cli.commands.verify.file_reader import IMAGE_KEYS, MAP_KEYS, resource_fields
from vyre_cli.commands.verify.records import (
    CallAnswer,
    DriverAnswer,
    GpuTrials,
    KernelTrials,
    TestBuild,
)
from vyre_cli.commands.watch.journal import Event
from vyre_cli.model.text import dotted
from vyre_cli.render.device_file import fields
from vyre_cli.render.json import document


def verify_file(records: Sequence[GpuTrials]) -> Iterator[str]:
    return document(
        gpus=map(_gpu, records),
        kernels=(
            {"gpu": number, **_kernel(tried)}
            for number, record in enumerate(records)
            for tried in record.kernels
        ),
        calls=({"gpu": n, **_call(it)} for n, record in enumerate(records) for it in record.calls),
        callbacks=(
            {"gpu": number, **_callback(event)}
            for number, record in enumerate(records)
            for event in record.callbacks
        ),
    )


def _gpu(record: GpuTrials) -> dict[str, object]:
    device = fields(record.device, stated_only=True)
    facts = {key: getattr(record, key) for key in ("driver_version", "context_bytes")}
    watch = {"unwatched": record.why_unwatched, "watch_failure": record.watch_failure}
    return _given({"device": device, **facts, **watch})


def _kernel(tried: KernelTrials) -> dict[str, object]:
    return _given(
        {
            "family": tried.test_kernel.family,
            "builds": list(map(_build, tried.test_kernel.builds)),
            "attributes": tried.attributes and _given(tried.attributes._asdict()),
            "trials": list(map(_trial, tried.answers)),
            "watched": tried.is_watched,
        }
    )


def _build(build: TestBuild) -> dict[str, object]:
    image = {key: getattr(build.image, key) for key in IMAGE_KEYS}
    image["ptx_version"] = build.image.ptx_version and dotted(build.image.ptx_version)
    resources = resource_fields(build.resources)
    return _given({"image": _given(image), "resources": _given(resources), "flaw": build.flaw})


def _trial(answer: DriverAnswer) -> dict[str, object]:
    shape, observed = _given(vars(answer.shape)), _given(answer.observed._asdict())
    return _given(answer._asdict() | {"shape": shape, "observed": observed or None})


def _call(answer: CallAnswer) -> dict[str, object]:
    trial = answer.trial
    arguments = trial.tensor_map and {key: getattr(trial.tensor_map, key) for key in MAP_KEYS}
    said = {"tensor_map": arguments, "error": answer.error, "log": answer.log}
    return _given(trial._asdict() | said | {"untried": answer.why_untried})


def _callback(event: Event) -> dict[str, object]:
    counts = {"repeats": event.repeats, "images": len(event.images) or None}
    return _given({"kind": event.kind, "fields": event.fields, **counts})


def _given(values: Mapping[str, object]) -> dict[str, object]:
    """Drop the values that are unknown, empty or off. A 0 stays."""
    return {k: v for k, v in values.items() if v is not None and v is not False and v != ""}
