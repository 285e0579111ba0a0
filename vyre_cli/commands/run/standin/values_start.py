"""What starts values/ in a program, and its limits."""

from pathlib import Path

from vyre_cli.commands.run.options import RunOptions

BUDGET_BYTES = 4 << 20  # under --values auto, for each tensor of an operator
_INTEGER_BUDGET_BYTES = 16 * BUDGET_BYTES  # integers set sizes, and are cheap to compute
_LARGEST_EXCHANGE = 256 << 20  # under --values all
_PACKAGE = Path(__file__).with_name("values")
_START = """\
import importlib.util, sys
spec = importlib.util.spec_from_file_location("_vyre_values", {path!a})
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
module.start({budget}, {integer_budget}, {fill}, {forces_fill})
"""


def find_exchange_limits(options: RunOptions) -> tuple[int, int]:
    """Return the largest buffers of floats and of integers whose bytes NCCL passes on."""
    if options.values == "all":
        return _LARGEST_EXCHANGE, _LARGEST_EXCHANGE
    return BUDGET_BYTES, _INTEGER_BUDGET_BYTES


def make_start_code(options: RunOptions) -> bytes:
    """Return Python that leaves no name in the program's `__main__`. Nothing, for `none`."""
    if options.values == "none":
        return b""
    code = _START.format(
        path=str(_PACKAGE / "__init__.py"),
        budget=BUDGET_BYTES if options.values == "auto" else None,
        integer_budget=_INTEGER_BUDGET_BYTES,
        fill=options.fill,
        forces_fill=options.is_fill_chosen or options.fill != 0,
    )
    return f"exec({code!r}, {{}})".encode()
