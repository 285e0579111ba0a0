"""What a launch's formulas say before any search: its config, and the most that it can ask."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from vyre_cli.analysis.terms import (
    most,
)
from vyre_cli.commands.scan.input_roles import drop_free_tests, may_be_of_the_gpu
from vyre_cli.commands.scan.records import (
    NOT_FOLLOWED,
    HostLaunch,
    list_names,
    list_sizes,
)
from vyre_cli.model.errors import InputError
from vyre_cli.model.kernel import ResolvedKernel, Resources
from vyre_cli.model.request import Formula3, LaunchConfig, Let
from vyre_cli.readers.catalog import architecture_device, architectures
from vyre_cli.search.bindings import Bindings
from vyre_cli.search.space import variables

LARGEST_INPUT = 2**40
OF_THE_KERNEL = frozenset({"registers", "max_threads", "blocks_per_sm"})


class LaunchDemand(NamedTuple):
    """The most that a launch can ask of its kernel."""

    threads: int
    shared_bytes: int  # dynamic, or opted in to
    needs_all_figures: bool  # it is cooperative, or its sizes come from the kernel's


def measure_demand(launch: HostLaunch) -> LaunchDemand:
    words = list_names(" ".join([*list_sizes(launch), *launch.guard]))
    needs_all = launch.cooperative or not {*OF_THE_KERNEL, "static_shared"}.isdisjoint(words)
    sizes = launch.block, launch.dynamic_shared, launch.max_dynamic_shared
    return LaunchDemand(*_measure_block(*sizes, tuple(launch.inputs)), needs_all)


@lru_cache(maxsize=256)
def _measure_block(
    block: tuple[str, ...], shared: str, opt_in: str | None, inputs: tuple[str, ...]
) -> tuple[int, int]:
    """Return the most threads and shared bytes that formulas give, on any GPU."""
    launch = HostLaunch("", 0, "", block=block, dynamic_shared=shared, max_dynamic_shared=opt_in)
    config, threads, size = make_config(launch, {}), 0, 0
    point = variables(dict.fromkeys(inputs, range(LARGEST_INPUT + 1)))
    kernel = ResolvedKernel("kernel", Resources(), "given")
    by_gpu = any(
        name not in inputs for name in list_names(" ".join([*block, shared, opt_in or ""]))
    )
    for capability in architectures() if by_gpu else [max(architectures())]:
        try:
            found = Bindings(config, kernel, architecture_device(capability), point).block()
        except InputError:  # a formula is past the limits of those in specs
            return LARGEST_INPUT, LARGEST_INPUT
        threads = max(threads, most(found.threads))
        size = max(size, most(found.dynamic_shared), most(found.opt_in))
    return threads, size


def keep_related_tests(launch: HostLaunch, named: Collection[str] = ()) -> HostLaunch:
    """Drop the parts of a guard, such as `data != 0`, on neither a size, the GPU nor `named`."""
    names = launch.inputs.keys() & list_names(" ".join(list_sizes(launch)))
    names |= {name for name, text in launch.inputs.items() if may_be_of_the_gpu(text)}
    names.update(named)
    # A name that is no input, such as `cc`, is the GPU's and can't be chosen.
    fixed = set(list_names(" ".join(launch.guard))) - launch.inputs.keys()
    tests = drop_free_tests(launch.guard, names | fixed)
    reads = {test: launch.inputs.keys() & list_names(test) for test in tests}
    while more := {name for read in reads.values() if read & names for name in read} - names:
        names |= more
    return launch._replace(
        guard=tuple(test for test, read in reads.items() if read <= names),
        inputs={name: text for name, text in launch.inputs.items() if name in names},
    )


def make_config(launch: HostLaunch, facts: Mapping[str, str]) -> LaunchConfig:
    """Return a launch's sizes. A `?` becomes a name with no value, and so a vague term."""
    serials = count()

    def convert(formula: str) -> str:
        return re.sub(re.escape(NOT_FOLLOWED), lambda _: f"__unknown{next(serials)}", formula)

    def convert_dims(formulas: Sequence[str]) -> Formula3:
        x, y, z = map(convert, formulas)
        return x, y, z

    return LaunchConfig(
        grid=convert_dims(launch.grid),
        block=convert_dims(launch.block),
        dynamic_shared=convert(launch.dynamic_shared),
        max_dynamic_shared=launch.max_dynamic_shared and convert(launch.max_dynamic_shared),
        cluster=convert_dims(launch.cluster) if launch.cluster else None,
        cooperative=launch.cooperative,
        non_portable_cluster=launch.non_portable_cluster,
        lets={name: Let(formula) for name, formula in facts.items()},
    )
