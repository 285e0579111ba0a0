"""`vyre scan`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vyre_cli.cli.flags import Flags, options_of, with_flags
from vyre_cli.cli.output import format_for, progress_bar, view_for
from vyre_cli.cli.reporting import CommandOutput, deliver
from vyre_cli.model.errors import InputError

if TYPE_CHECKING:
    from vyre_cli.commands.scan.records import ScanOptions
    from vyre_cli.model.spec import Bound


_SHARED_FLAGS = (
    *("target", "driver", "binary", "exclude", "strict", "allow_unknown", "skip_unbuilt"),
    *("format", "verbose", "output", "depfile"),
)


def _scan(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="PATH... [-- NVCC FLAGS]",
            help=".cu files, folders or compile_commands.json. Default: the spec's [scan].",
        ),
    ] = None,
    bound: Annotated[
        list[str] | None,
        Option(
            "--bound",
            metavar="PATTERN=[MIN..]MAX",
            help="An input's sizes that must work. A limit within them is an error. Repeatable.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(
            "--baseline",
            metavar="FILE",
            help="An earlier JSON report. Only limits that are new or lower are errors.",
        ),
    ] = None,
    changed: Annotated[
        bool,
        Option("--changed", help="The paths are a commit's files: scan the sources they affect."),
    ] = False,
    torch: Annotated[
        bool, Option("--torch", help="Compile as a PyTorch extension, with the installed torch.")
    ] = False,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", metavar="N", min=1, help="Compile this many files at a time."),
    ] = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor write the cache.")
    ] = False,
) -> int:
    """Find where the launches in CUDA sources stop working.

    It compiles the host code with your nvcc and GCC, reads each launch's sizes as formulas, and
    reports the smallest inputs that a GPU refuses. It finds limits, and proves nothing.

    Exit codes: 0 no error, 1 an error, 2 could not scan, 3 a launch could not be read.
    """
    from vyre_cli.commands.scan.command import run_scan
    from vyre_cli.commands.scan.groups import summarize
    from vyre_cli.commands.scan.hostcode.nvcc_flags import split_paths_and_flags
    from vyre_cli.commands.scan.live import LiveLog
    from vyre_cli.commands.scan.output import render_scan, render_text
    from vyre_cli.commands.scan.report import ScanReport

    paths, nvcc_flags = split_paths_and_flags(words or ())

    def find() -> CommandOutput:
        report, form = ScanReport(), format_for(flags.format, flags.output)
        is_printed = flags.output in (None, "-")
        log = LiveLog(is_the_report=form == "text" and is_printed and not flags.verbose)
        try:
            options = _read_options(flags, bound or [])._replace(
                paths=paths,
                flags=nvcc_flags,
                baseline=baseline,
                changed=changed,
                jobs=jobs,
                torch=torch,
                use_cache=not no_cache,
            )
        except InputError as error:
            report.errors.append(error)
        else:
            with progress_bar() as bar:
                # A line on the terminal would break into the bar.
                is_live = not bar or (log.is_the_report and not sys.stdout.isatty())
                show_part = log.show_findings if is_live else None
                report = run_scan(options, bar or log.show_progress, show_part)
                if is_live and report.compiles > 1 and not log.is_the_report:
                    log.show_findings(report)  # those that had to wait
        view, code = view_for(flags.verbose, flags.output), report.exit_code()
        rest = render_text(report, view_for(False), log.is_new)
        shows_unknown = form not in ("json", "envelope") if is_printed else code != 0
        return CommandOutput(
            report=report,
            lines=rest if log.is_the_report else render_scan(report, view, form),
            code=code,
            text=rest,
            summary=summarize(report, verbose=flags.verbose, with_unknown=not shows_unknown),
        )

    return deliver(find, flags, paths)


scan = with_flags(_scan, _SHARED_FLAGS)


def _read_options(flags: Flags, bounds: list[str]) -> "ScanOptions":
    from vyre_cli.commands.scan.records import ScanOptions
    from vyre_cli.sources.flags import parse_flag

    shared = options_of(flags)
    return ScanOptions(
        targets=shared.targets,
        driver=shared.driver,
        binaries=shared.binaries,
        exclude=shared.exclude,
        bounds=dict(parse_flag("bound", each, _parse_bound) for each in bounds),
        skip_unbuilt=flags.skip_unbuilt,
        strict=flags.strict,
        allow_unknown=flags.allow_unknown,
    )


def _parse_bound(text: str) -> tuple[str, "Bound"]:
    from vyre_cli.readers.scan_settings import read_bound

    pattern, _, sizes = text.rpartition("=")
    if not pattern.strip():
        raise InputError(f"`{text}` is not PATTERN=MAX or PATTERN=MIN..MAX, as in cols=4096")
    return pattern.strip(), read_bound(sizes)
