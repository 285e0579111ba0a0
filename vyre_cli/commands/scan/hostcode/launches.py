"""Turning the launches that the interpreter saw into formulas."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from vyre_cli.analysis.names import kernel_name
from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.assertions import Asserted
from vyre_cli.commands.scan.hostcode.conditions import ALWAYS, Condition
from vyre_cli.commands.scan.hostcode.cuda_calls import SeenLaunch
from vyre_cli.commands.scan.hostcode.gpu_facts import is_of_the_gpu
from vyre_cli.commands.scan.hostcode.interpreter import Interpreter
from vyre_cli.commands.scan.hostcode.launch_calls import CallConfiguration, Site
from vyre_cli.commands.scan.hostcode.opt_ins import OptIns
from vyre_cli.commands.scan.hostcode.powers import name_power
from vyre_cli.commands.scan.hostcode.printing import Printer
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of, op_of, symbol_at
from vyre_cli.commands.scan.records import NOT_FOLLOWED, HostLaunch

_MOST_VARIANTS = 100  # at one site
_SHORT_FORMULA = 60  # its weight
_BINARY_OPS = ("div", "mod", "cdiv", "min", "max", "and", "or", "xor", "shl", "shr")


class LaunchWriter:
    """Writes the launches of one run. `kernels` maps symbols on the host to those in the binary."""

    def __init__(self, interpreter: Interpreter, kernels: Mapping[str, str], entry: str) -> None:
        self._interpreter, self._kernels, self._entry = interpreter, kernels, entry
        self._algebra, self._statics = interpreter.algebra, interpreter.statics
        self._opt_ins = OptIns(self._algebra, interpreter.runtime, self._statics)

    def list_launches(self) -> Iterator[HostLaunch]:
        """Yield each distinct launch once, with the guards of all the paths that make it."""
        algebra, assertions = self._algebra, self._interpreter.assertions
        conditions, paths = algebra.conditions, dict[SeenLaunch, tuple[Condition, Asserted]]()
        counts = Counter[tuple[Site, HostValue]]()
        for seen in self._interpreter.runtime.launches:
            kind = seen.configuration.site, seen.kernel
            if counts[kind] > _MOST_VARIANTS:
                continue
            guard = self._choose_call(seen, self._opt_ins.ignore_refusals(seen.guard))
            if not (narrowed := assertions.narrow(guard, seen.asserted)[0]):
                continue
            launch, asserted = self._simplify_launch(seen._replace(guard=narrowed)), seen.asserted
            counts[kind] += launch not in paths
            if counts[kind] > _MOST_VARIANTS:
                launch, guard, asserted = self._stand_for_rest(launch), ALWAYS, frozenset()
            if earlier := paths.get(launch):
                either = conditions.either(guard, earlier[0])
                when = conditions.simplify(guard, either)
                guard, asserted = either, assertions.merge(when, asserted, earlier[1])
            paths[launch] = guard, asserted
        for launch, path in paths.items():
            guard, others = assertions.narrow(*path)
            cooperative = algebra.is_true(launch.configuration.cooperative)
            for is_cooperative in (False, True):
                when = cooperative if is_cooperative else conditions.negate(cooperative)
                if narrowed := algebra.assume(guard, when):
                    yield self._write(launch, [narrowed, *others], is_cooperative=is_cooperative)

    def _stand_for_rest(self, launch: SeenLaunch) -> SeenLaunch:
        size = self._algebra.unknown(f"more than {_MOST_VARIANTS} different launches of one kernel")
        sizes = size, size, size
        configuration = CallConfiguration(launch.configuration.site, sizes, sizes, size)
        return launch._replace(configuration=configuration, skipped=size)

    def list_opt_ins(self) -> Iterator[tuple[str, str]]:
        """Yield the kernels that this run opts in for and doesn't launch, each with the size."""
        launched = {launch.kernel for launch in self._interpreter.runtime.launches}
        for kernel, size in self._opt_ins.list_for_others():
            if kernel not in launched and (symbol := symbol_at(kernel)):
                printer = Printer(self._algebra, (), {})
                text = printer.format_value(self._simplify(size, self._first_call, {}))
                is_fixed = not (printer.list_inputs([text]) or printer.reasons)
                yield symbol, text if is_fixed else NOT_FOLLOWED

    def write_result(self, result: HostValue, parameters: Collection[Node]) -> str | None:
        """Return the formula of a function's result, if it reads no input but its parameters."""
        if not self._statics.changing:
            result = self._simplify(result, self._first_call, {})
        for leaf in self._algebra.list_leaves(result):
            is_given = leaf in parameters and leaf not in self._statics.remembered
            if not (is_given or is_of_the_gpu(leaf)):
                return None
        formula = Printer(self._algebra, (), {}).format_value(result)
        return None if NOT_FOLLOWED in formula else formula

    @property
    def _first_call(self) -> Condition:
        return self._statics.is_first_call if self._statics.inputs else ALWAYS

    def _choose_call(self, launch: SeenLaunch, guard: Condition) -> Condition:
        """Narrow a guard to the first call of the function, if that stands for the later ones."""
        sizes = launch.configuration.list_sizes() if self._statics.changing else ()
        if any(self._algebra.list_leaves(size) & self._statics.changing for size in sizes):
            return guard
        first = self._algebra.conditions.both(guard, self._first_call)
        return first if self._interpreter.assertions.narrow(first, launch.asserted)[0] else guard

    def _simplify_launch(self, launch: SeenLaunch) -> SeenLaunch:
        """Drop the choices in a launch's sizes that its guard has made already."""
        guard, old, last_turns = launch.guard, launch.configuration, self._algebra.last_turns
        leaves = {leaf for size in old.list_sizes() for leaf in self._algebra.list_leaves(size)}
        done = {turn: last_turns[turn] for turn in leaves - {*launch.turns} if turn in last_turns}

        def simplify(value: HostValue) -> HostValue:
            return self._simplify(value, guard, done)

        configuration = old._replace(
            grid=tuple(map(simplify, old.grid)),
            block=tuple(map(simplify, old.block)),
            dynamic_shared=simplify(old.dynamic_shared),
            cluster=tuple(map(simplify, old.cluster)),
            cooperative=simplify(old.cooperative),
        )
        return launch._replace(
            configuration=configuration,
            guard=ALWAYS,
            asserted=frozenset(),
            opt_in=simplify(self._opt_ins.resolve(launch)),
            non_portable_cluster=simplify(launch.non_portable_cluster),
            skipped=simplify(launch.skipped),
        )

    def _simplify(
        self, value: HostValue, guard: Condition, done: dict[Node, HostValue]
    ) -> HostValue:
        if isinstance(value, int):
            return value
        if value in done:
            return done[value]
        algebra, conditions = self._algebra, self._algebra.conditions

        def simplify(inner: HostValue) -> HostValue:
            return self._simplify(inner, guard, done)

        result: HostValue = value
        if value.op == "select" and (named := self._name_choice(value, guard)):
            result = named
        elif value.op == "select":
            when, then, otherwise = value.args
            cases = algebra.list_cases(value).items() if value.is_table else ()
            if len(possible := [case for case, at in cases if algebra.assume(guard, at)]) == 1:
                result = possible[0]
            elif not algebra.assume(guard, when):
                result = simplify(otherwise)
            elif not algebra.assume(guard, conditions.negate(when)):
                result = simplify(then)
            else:
                sides = (
                    self._simplify(side, conditions.both(guard, at), {})
                    if _may_lose_unknown(algebra, side)
                    else simplify(side)
                    for side, at in ((then, when), (otherwise, conditions.negate(when)))
                )
                result = name_power(
                    algebra, algebra.select(conditions.shortest(when, guard), *sides)
                )
        elif value.op == "sum":
            result = value.args[0]
            for term, coefficient in value.args[1:]:
                result = algebra.add(result, algebra.multiply(simplify(term), coefficient))
        elif value.op == "product":
            result = 1
            for factor in value.args:
                result = algebra.multiply(result, simplify(factor))
        elif value.op in _BINARY_OPS:
            result = algebra.apply(value.op, simplify(value.args[0]), simplify(value.args[1]))
        elif value.op == "first call":
            when = conditions.shortest(value.args[0], guard)
            result = algebra.make(value.op, when, simplify(value.args[1]))
        elif value.op in ("occupancy", "next_pow2", "prev_pow2"):
            result = algebra.make(value.op, *map(simplify, value.args))
        done[value] = result
        return result

    def _name_choice(self, value: Node, guard: Condition) -> HostValue | None:
        """Return one input for an unknown choice between values of it, as a file's parser makes."""
        algebra = self._algebra
        leaves = algebra.list_leaves(value)
        if not {"version", "unknown"} <= {leaf.op for leaf in leaves}:
            return None
        cases = [case for case in algebra.list_sides(value) if op_of(case) != "unset"]
        if {*map(op_of, cases)} != {"version"}:
            return None
        if len({*map(Printer(algebra, (), {}).describe, cases)}) > 1:
            return None
        tested = (algebra.tests[n].value for n in algebra.conditions.tests_in(guard))
        if any(not algebra.list_leaves(each).isdisjoint(cases) for each in tested):
            return None
        return cases[0]

    def _write(
        self, launch: SeenLaunch, guard: list[Condition], *, is_cooperative: bool
    ) -> HostLaunch:
        algebra, configuration = self._algebra, launch.configuration
        x, y, z = configuration.block
        threads = algebra.multiply(algebra.multiply(x, y), z)
        occupancy = algebra.make("occupancy", launch.kernel, threads, configuration.dynamic_shared)
        printer = Printer(algebra, launch.turns, {occupancy: "blocks_per_sm"})
        grid, block = (
            tuple(map(printer.format_value, sizes))
            for sizes in (configuration.grid, configuration.block)
        )
        dynamic_shared = printer.format_value(configuration.dynamic_shared)
        opt_in = None
        if op_of(launch.opt_in) != "none" and (
            configuration.dynamic_shared != 0 or op_of(launch.opt_in) != "unknown"
        ):
            opt_in = printer.format_value(launch.opt_in)
        cluster = (
            None
            if configuration.cluster == (0, 0, 0)
            else tuple(map(printer.format_value, configuration.cluster))
        )
        skipped = (args_of(case, "unknown") for case in algebra.list_sides(launch.skipped))
        reasons = [*(reason for each in skipped for reason in each), *printer.reasons]
        sizes = configuration.list_sizes()[1:]  # code doesn't check the grid's x
        checked = frozenset[Node]().union(*map(algebra.list_leaves, sizes))
        called = (each.args[2:] for each in checked if algebra.callees.get(each))
        checked = checked.union(
            *(algebra.list_leaves(a) for arguments in called for a in arguments)
        )
        conditions, dropped = self._write_guard(printer, guard, checked)
        checks = [
            f"{printer.explain(value)}, in a condition on the launch's sizes"
            for value in dropped
            if checked and not checked.isdisjoint(algebra.trace_leaves(value))
        ]
        reasons += checks
        host_symbol = symbol_at(launch.kernel)
        symbol = self._kernels.get(host_symbol, host_symbol) or None
        formulas = [*grid, *block, dynamic_shared, opt_in or "", *(cluster or ()), *conditions]
        inputs = printer.list_inputs(formulas)
        calls = printer.list_calls(inputs)
        return HostLaunch(
            path=configuration.site[0],
            line=configuration.site[1],
            kernel=kernel_name(symbol) if symbol else printer.describe(launch.kernel),
            symbol=symbol,
            entry=self._entry,
            grid=grid,
            block=block,
            dynamic_shared=dynamic_shared,
            max_dynamic_shared=opt_in,
            cluster=cluster,
            cooperative=is_cooperative,
            non_portable_cluster=any(
                args_of(case, "setting")[:1] not in ((), (0,))
                for case in algebra.list_sides(launch.non_portable_cluster)
            ),
            guard=conditions,
            exact_guard=not dropped and launch.skipped == 0,
            has_unread_check=bool(checks) or launch.skipped != 0,
            inputs=inputs,
            read="partial" if reasons else "full",
            reason=f"can't follow {reasons[0]}" if reasons else None,
            counters=printer.list_counters(),
            members=tuple(sorted(printer.members & inputs.keys())),
            pointees=tuple(sorted(printer.pointees)),
            calls=calls,
            argument_inputs=printer.list_inputs(a for call in calls.values() for a in call[1:]),
        )

    def _write_guard(
        self, printer: Printer, guard: list[Condition], checked: frozenset[Node]
    ) -> tuple[tuple[str, ...], list[HostValue]]:
        """Return the parts of a guard that can be written, and the values that the others test.

        Of a part that is too long, what it says about the inputs in `checked` is kept.
        """
        algebra, texts, dropped = self._algebra, list[str](), list[HostValue]()
        first_call = dict.fromkeys(algebra.conditions.tests_in(self._first_call), True)
        is_first = not algebra.conditions.choose(self._first_call, 0, guard[0])
        for part in guard:
            condition = algebra.conditions.restrict(part, first_call) if is_first else part
            condition = self._interpreter.runtime.statuses.assume_success(condition) or condition
            tests = {n: algebra.tests[n].value for n in algebra.conditions.tests_in(condition)}
            unknown = {n: value for n, value in tests.items() if not printer.is_known(value)}
            dropped += unknown.values()
            for each in algebra.factor(algebra.conditions.forget(condition, unknown), ALWAYS):
                if NOT_FOLLOWED in (text := printer.format_condition(each)):
                    others = {n for n, v in tests.items() if not algebra.list_leaves(v) <= checked}
                    shorter = algebra.conditions.forget(each, others)
                    text = printer.format_condition(shorter)
                    lost = algebra.from_condition(shorter) if NOT_FOLLOWED in text else 0
                    dropped.append(algebra.unknown("a condition that is too long", lost))
                if NOT_FOLLOWED not in text and text != "true":
                    texts.append(text)
        return tuple(dict.fromkeys(texts)), dropped


def _may_lose_unknown(algebra: Algebra, side: HostValue) -> bool:
    """Tell whether it is worth simplifying one side of a choice under that side's own condition."""
    if isinstance(side, int) or side.weight > _SHORT_FORMULA:
        return False
    return any(leaf.op in ("unknown", "unset") for leaf in algebra.list_leaves(side))
