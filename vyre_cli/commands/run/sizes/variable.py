"""The size that `--var` names, and its place in the command."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vyre_cli.model.errors import InputError
from vyre_cli.model.text import shorten

_NUMBER = r"\s*(\d[\d_]{0,30})\s*"
_VARIABLE = re.compile(rf"\s*([A-Za-z_]\w*)\s*={_NUMBER}\.\.{_NUMBER}", re.ASCII)
_LARGEST = 2**63 - 1


class Variable(NamedTuple):
    name: str
    least: int
    most: int

    @property
    def placeholder(self) -> str:
        return f"{{{self.name}}}"

    def fill_in(self, command: Sequence[str], size: int) -> tuple[str, ...]:
        """Replace the placeholder with a size. Other braces stay as they are."""
        return tuple(word.replace(self.placeholder, str(size)) for word in command)


def parse_variable(texts: Sequence[str], command: Sequence[str]) -> Variable:
    if len(texts) > 1:
        raise InputError("`vyre run` searches one size at a time: give --var once")
    if not (found := _VARIABLE.fullmatch(texts[0])):
        raise InputError(
            f"--var takes NAME=MIN..MAX, as in batch=1..4096, not `{shorten(texts[0], 80)}`"
        )
    name, least, most = found.groups()
    variable = Variable(name, int(least.replace("_", "")), int(most.replace("_", "")))
    if variable.least > variable.most:
        raise InputError(f"--var {name}: {variable.least} is over {variable.most}")
    if variable.most > _LARGEST:
        raise InputError(f"--var {name}: {variable.most} is over the largest size, {_LARGEST}")
    if not any(variable.placeholder in word for word in command):
        raise InputError(f"the command has no {variable.placeholder}: put it where the size goes")
    return variable
