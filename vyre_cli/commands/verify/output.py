"""`vyre verify`: where the driver and the rules disagree, and how much was compared."""

from collections import Counter
from collections.abc import Iterator, Sequence

from vyre_cli.commands.verify.compare_callbacks import WATCH
from vyre_cli.commands.verify.file_reader import resource_fields
from vyre_cli.commands.verify.records import (
    CallTrial,
    Comparison,
    Prediction,
    TestBuild,
    VerifyReport,
)
from vyre_cli.model.shape import Shape
from vyre_cli.model.text import dotted, pluralize, printable
from vyre_cli.render.view import View

_OUTCOMES = {True: "agrees", False: "disagrees", None: "undecided"}


def text(reports: Sequence[VerifyReport], view: View) -> Iterator[str]:
    for record, comparisons in reports:
        for each in comparisons:
            if view.verbose or not each.agrees:
                yield printable(f"{record.device.target}: {_sentence(each)}")


def table(reports: Sequence[VerifyReport], view: View) -> Iterator[str]:
    from vyre_cli.render.terminal import STYLES, Cell, grid, render_lines

    for number, report in enumerate(reports):
        families: dict[str, Counter[bool | None]] = {}
        for each in report.comparisons:
            families.setdefault(_family(each), Counter())[each.agrees] += 1
        styles = {True: STYLES["ok"], False: STYLES["error"], None: STYLES["unknown"]}
        rows: list[list[Cell]] = [
            [family, *((str(counts[key] or ""), style) for key, style in styles.items())]
            for family, counts in families.items()
        ]
        header = [report.record.device.target, "agree", "disagree", "undecided"]
        if number:
            yield ""
        yield from render_lines(grid(header, rows, view, right=True), view)
        if lines := list(text([report], view)):
            yield from ("", *lines)


def summary(report: VerifyReport) -> str:
    record, comparisons = report
    device = record.device
    about = [device.name, f"compute capability {dotted(device.compute_capability)}"]
    about += [f"CUDA {dotted(device.driver)}"] if device.driver else []
    about += [f"driver {record.driver_version}"] if record.driver_version else []
    counts = Counter(each.agrees for each in comparisons)
    calls = f", and {pluralize(len(record.calls), 'other call')}" if record.calls else ""
    unwatched = f"; watch was not tried: {record.why_unwatched}" if record.why_unwatched else ""
    trials = pluralize(sum(len(tried.answers) for tried in record.kernels), "trial")
    undecided = f", {counts[None]:,} undecided" if counts[None] else ""
    return (
        f"vyre: {device.target} ({', '.join(about)}): {trials} of "
        f"{pluralize(len(record.kernels), 'kernel')}{calls}; "
        f"{pluralize(len(comparisons), 'comparison')}, "
        f"{pluralize(counts[False], 'disagreement')}{undecided}{printable(unwatched)}"
    )


def _family(comparison: Comparison) -> str:
    if comparison.what == WATCH:
        return WATCH
    tried = comparison.test_kernel or comparison.call
    return tried.family if tried else "limits"


def _sentence(comparison: Comparison) -> str:
    what, predicted, answered, agrees, test_kernel, shape, call = comparison
    about = [" and ".join(map(_build, test_kernel.builds))] if test_kernel else []
    about += [_shape(shape)] if shape else []
    about += [_call(call)] if call else []
    sides = f"{what} is {_spelled(predicted)} by vyre, and {_spelled(answered)} by the driver"
    if what == WATCH:
        witness = "the callbacks show" if test_kernel else "finds"
        sides = f"vyre expects {predicted}, and {witness} {answered}"
    if isinstance(predicted, Prediction):
        outcome = f"refuses it with error {answered}" if answered else "accepts it"
        sides = f"vyre says {_prediction(predicted)}, and the driver {outcome}"
        if isinstance(answered, str):
            sides = f"not tried, since {answered}"
    return ": ".join(
        filter(None, [_OUTCOMES[agrees], _family(comparison), "; ".join(about), sides])
    )


def _prediction(prediction: Prediction) -> str:
    status, rules, errors = prediction
    codes = f" with error {' or '.join(map(str, errors))}" if status == "blocked" and errors else ""
    return f"{status}{codes} [{', '.join(rules)}]" if rules else status


def _build(build: TestBuild) -> str:
    image, resources, flaw = build
    facts = [f"PTX {dotted(image.ptx_version)}"] if image.ptx_version else []
    facts += _stated(resource_fields(resources))
    facts += [flaw] if flaw else []
    return f"{image.arch} ({', '.join(facts)})"


def _call(trial: CallTrial) -> str:
    if trial.tensor_map:
        return ", ".join(_stated(trial.tensor_map._asdict()))
    return "{} {} of {}".format(trial.case, *trial.setting) if trial.setting else trial.case


def _shape(shape: Shape) -> str:
    return ", ".join(_stated(vars(shape), zeros=("max_dynamic_shared", "carveout")))


def _stated(values: dict[str, object], zeros: Sequence[str] = ()) -> Iterator[str]:
    for key, value in values.items():
        if value or (value == 0 and key in zeros):
            yield key if value is True else f"{key} {_spelled(value)}"


def _spelled(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


FORMATS = {"table": table, "text": text}
