"""Putting the formulas of other files' functions in the place of a launch's calls to them."""

import ast
from collections.abc import Callable, Mapping
from contextlib import suppress

from vyre_cli.commands.scan.records import (
    NOT_FOLLOWED,
    HostLaunch,
    list_names,
    list_sizes,
    name_parameter,
)
from vyre_cli.model.input_limits import FORMULA_CHARACTERS


class _TooLongError(Exception):
    pass


def link_calls(launch: HostLaunch, functions: Mapping[str, str]) -> HostLaunch:
    """Return a launch in which `div_up(n, 16)` is `cdiv(n, 16)`, if `functions` has its symbol."""
    if not any(call[0] in functions for call in launch.calls.values()):
        return launch

    def expand(name: str) -> str | None:
        symbol, *arguments = launch.calls.get(name, [""])
        if symbol not in functions:
            return None
        values = {name_parameter(n): link(each) for n, each in enumerate(arguments)}
        return _substitute(functions[symbol], values.get)

    def link(formula: str) -> str:
        return _substitute(formula, expand)

    def link_test(test: str) -> str:
        linked = link(test)
        is_loose = linked != test and not {"or", "if"}.isdisjoint(list_names(linked))
        return f"({linked})" if is_loose else linked

    with suppress(_TooLongError, RecursionError):
        linked = launch._replace(
            grid=tuple(map(link, launch.grid)),
            block=tuple(map(link, launch.block)),
            dynamic_shared=link(launch.dynamic_shared),
            max_dynamic_shared=launch.max_dynamic_shared and link(launch.max_dynamic_shared),
            cluster=launch.cluster and tuple(map(link, launch.cluster)),
            guard=tuple(map(link_test, launch.guard)),
        )
        texts = {**launch.argument_inputs, **launch.inputs}
        names = list_names(" ".join([*list_sizes(linked), *linked.guard]))
        inputs = {name: texts[name] for name in names if name in texts}
        return linked._replace(
            inputs=inputs,
            switches=tuple(name for name in launch.switches if name in inputs),
            calls={name: call for name, call in launch.calls.items() if name in inputs},
        )
    return launch


def _substitute(formula: str, find: Callable[[str], str | None]) -> str:
    """Replace the names for which `find` has a formula, with no more brackets than it needs."""
    found = {name: text for name in set(list_names(formula)) if (text := find(name))}
    if not found:
        return formula

    class Replacing(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.parse(found.get(node.id, node.id), mode="eval").body

    tree = Replacing().visit(ast.parse(formula.replace(NOT_FOLLOWED, "..."), mode="eval"))
    if len(text := ast.unparse(tree)) > FORMULA_CHARACTERS.most:
        raise _TooLongError
    return text.replace("...", NOT_FOLLOWED)
