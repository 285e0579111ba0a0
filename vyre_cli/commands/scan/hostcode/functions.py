"""The formulas of a file's exported functions of numbers, such as `div_up`, for other files."""

from collections.abc import Iterator
from contextlib import suppress

from vyre_cli.commands.scan.hostcode.budget import LongHelperError
from vyre_cli.commands.scan.hostcode.conditions import ScanLimitError
from vyre_cli.commands.scan.hostcode.dump import HostFunction
from vyre_cli.commands.scan.hostcode.interpreter import Interpreter
from vyre_cli.commands.scan.hostcode.launches import LaunchWriter
from vyre_cli.commands.scan.hostcode.operands import is_number, parse_type
from vyre_cli.commands.scan.hostcode.program import Program
from vyre_cli.commands.scan.records import NOT_FOLLOWED, name_parameter

_MOST_STEPS = 5000


def list_function_formulas(program: Program, deadline: float) -> Iterator[tuple[str, str]]:
    """Yield each one's symbol and result: `?` if it reads more than its parameters and the GPU."""
    for function in filter(_may_give_a_number, program.list_exported()):
        formula = None if function in program.launchers else _evaluate(program, function, deadline)
        yield function.symbol, formula or NOT_FOLLOWED


def _evaluate(program: Program, function: HostFunction, deadline: float) -> str | None:
    # What is only taken for granted, such as that GPU 0 is current, would hide the other branch.
    interpreter = Interpreter(program, deadline, set(), doubts=True)
    names = map(name_parameter, range(len(function.parameters)))
    parameters = [interpreter.algebra.make("input", name, False) for name in names]
    with suppress(LongHelperError, ScanLimitError, RecursionError):
        if (result := interpreter.evaluate(function, parameters, _MOST_STEPS)) is not None:
            return LaunchWriter(interpreter, {}, "").write_result(result, parameters)
    return None


def _may_give_a_number(function: HostFunction) -> bool:
    is_void = function.symbol == "main" or " return;" in function.text
    return not is_void and all(map(is_number, map(parse_type, function.parameters.values())))
