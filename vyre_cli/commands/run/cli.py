"""`vyre run`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from vyre_cli.cli.flags import Flags, options_of, with_flags
from vyre_cli.cli.programs import (
    PROGRAM_FLAGS,
    CommandWords,
    ProgramFlags,
    RecordFile,
    Timeout,
    deliver_program,
)
from vyre_cli.model.errors import InputError
from vyre_cli.model.input_limits import MOST_GPUS

if TYPE_CHECKING:
    from vyre_cli.model.result import Report


def _run(
    flags: Flags,
    command: CommandWords = None,
    gpus: Annotated[
        int | None,
        Option("--gpus", metavar="N", help="Pose as N of each target, from 1 to 64. Default: 1."),
    ] = None,
    keep_going: Annotated[
        bool, Option("--keep-going", help="Tell the program that a refused launch succeeded.")
    ] = False,
    timeout: Timeout = None,
    fill: Annotated[
        int | None,
        Option(
            "--fill",
            metavar="N",
            help="The value that the program gets when it reads a kernel's result. Default: 0.",
        ),
    ] = None,
    values: Annotated[
        Literal["auto", "all", "none"],
        Option("--values", help="Which PyTorch results the CPU computes. auto: only small ones."),
    ] = "auto",
    allow_failure: Annotated[
        bool,
        Option(
            "--allow-failure",
            help="Accept a nonzero exit of a program that had read made-up values.",
        ),
    ] = False,
    record: RecordFile = None,
    var: Annotated[
        list[str] | None,
        Option(
            "--var",
            metavar="NAME=MIN..MAX",
            help="Find where this size stops working. {NAME} in the command stands for it.",
        ),
    ] = None,
    host_memory: Annotated[
        float | None,
        Option(
            "--host-memory",
            metavar="GIB",
            help="With --var, stop a run that takes more. Default: half of what is free.",
        ),
    ] = None,
) -> int:
    """Run a program without a GPU, and check every launch it makes.

    The program runs once for each target, against stand-in CUDA libraries that pose as that GPU.
    No kernel runs. The CPU computes PyTorch's results, and any other result is made up.
    """
    words = tuple(command or ())

    def start(output: int | None) -> "Report":
        from vyre_cli.programs.platforms import check_platform

        check_platform()
        from vyre_cli.commands.run.command import run_on_targets
        from vyre_cli.commands.run.options import RunOptions

        if not -(2**63) <= (fill or 0) < 2**63:
            raise InputError("--fill takes an integer that fits in 64 bits")
        if gpus is not None and not 1 <= gpus <= MOST_GPUS:
            raise InputError(f"--gpus takes a number from 1 to {MOST_GPUS}, not {gpus}")
        shared = options_of(flags)
        options = RunOptions(
            command=words,
            targets=shared.targets,
            driver=shared.driver,
            exclude=shared.exclude,
            gpus=gpus,
            keep_going=keep_going,
            timeout=timeout,
            fill=fill or 0,
            is_fill_chosen=fill is not None,
            values=values,
            output=output,
            strict=shared.strict,
            allow_unknown=shared.allow_unknown,
            allow_failure=allow_failure,
        )
        if var:
            from vyre_cli.commands.run.sizes.cli import search_size

            return search_size(options, var, host_memory, record=record, baseline=flags.baseline)
        if host_memory is not None:
            raise InputError("--host-memory limits the runs of a search: it needs --var")
        return run_on_targets(options)

    program = ProgramFlags(words, timeout, record, example="vyre run -t t4 -- ./app")
    if var:
        from vyre_cli.commands.run.sizes.output import RENDERERS

        return deliver_program(flags, program, start, RENDERERS)
    return deliver_program(flags, program, start)


run = with_flags(_run, ("driver", *PROGRAM_FLAGS))
