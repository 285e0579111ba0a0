"""The opt-in that is in force at a launch, and those that a function makes for other launches."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from vyre_cli.commands.scan.hostcode.algebra import Algebra
from vyre_cli.commands.scan.hostcode.conditions import Condition
from vyre_cli.commands.scan.hostcode.cuda_calls import CudaRuntime, SeenLaunch, fits_without_opt_in
from vyre_cli.commands.scan.hostcode.pointers import list_owners
from vyre_cli.commands.scan.hostcode.statics import Statics
from vyre_cli.commands.scan.hostcode.values import HostValue, Node, args_of, op_of


class OptIns:
    def __init__(self, algebra: Algebra, runtime: CudaRuntime, statics: Statics) -> None:
        self._algebra, self._runtime, self._statics = algebra, runtime, statics
        self._statuses = runtime.statuses

    @cached_property
    def _survived(self) -> set[int]:
        """The tests of the opt-ins whose refusal leads to another launch, or to other sizes."""
        statuses, survived = self._statuses, set[int]()
        for launch in self._runtime.launches if self._runtime.opt_ins else ():
            tests = statuses.list_opt_in_tests([launch.guard]) - survived
            survived |= {test for test in tests if statuses.is_fallback(launch.guard, test)}
            for size in launch.configuration.list_sizes():
                survived |= statuses.list_opt_in_tests(self._algebra.list_choices(size))
        return survived - statuses.fatal_opt_ins

    def ignore_refusals(self, guard: Condition) -> Condition:
        """Drop from a guard that an opt-in is granted, unless the code has a fallback for it."""
        tests = self._statuses.list_opt_in_tests([guard]) - self._survived
        limits = {test for test in tests if not self._statuses.is_fallback(guard, test)}
        return self._algebra.conditions.forget(guard, limits)

    def resolve(self, launch: SeenLaunch) -> HostValue:
        """Return the size that a kernel has opted in to, or a `none` node."""
        algebra, conditions = self._algebra, self._algebra.conditions
        result: HostValue = algebra.make("none")
        cases = algebra.list_cases(launch.opt_in)
        for setting in sorted(cases, key=_is_unknown):  # where cases overlap, the last one counts
            when = cases[setting]
            if not isinstance(setting, Node):
                continue
            size, once_flag = args_of(setting, "setting") or (setting, 0)
            # A flag such as `is_configured` skips the call only when it was made before.
            reads = {
                n: algebra.list_leaves(algebra.tests[n].value) for n in conditions.tests_in(when)
            }
            flags = {n: leaves for n, leaves in reads.items() if self._is_flag(leaves, size)}
            when = self.ignore_refusals(conditions.forget(when, flags))
            granted = algebra.test_opt_in(size)
            if conditions.tests_in(granted) <= self._survived:
                when = conditions.both(when, granted)
            tested = frozenset[Node]().union(*flags.values())
            arguments = set(filter(algebra.reads_argument, algebra.list_leaves(size)))
            is_once = once_flag != 0 or any(map(_is_kept_between_calls, tested))
            if is_once and self._may_skip_a_gpu(launch, setting, [once_flag, *tested]):
                size = algebra.unknown("an opt-in that an earlier call made on another GPU")
            # Code that remembers the size, or compares it, repeats the call as the size grows.
            elif is_once and arguments and not arguments & (tested | self._statics.remembered):
                size = algebra.make("first call", when, size)
            result = algebra.select(when, size, result)
        return result

    def list_for_others(self) -> Iterator[tuple[HostValue, HostValue]]:
        """Yield each kernel with an opt-in, and its size on the GPUs for which one is made."""
        algebra, conditions = self._algebra, self._algebra.conditions
        for kernel, made in self._runtime.opt_ins.items():
            result: HostValue = algebra.make("none")
            for guard, size in made:
                others = {n for n in conditions.tests_in(guard) if not self._tests_the_gpu(n)}
                result = algebra.select(conditions.forget(guard, others), size, result)
            yield kernel, result

    def _may_skip_a_gpu(
        self, launch: SeenLaunch, setting: HostValue, flags: Iterable[HostValue]
    ) -> bool:
        """Tell whether each launch chooses its GPU, and one flag stands for the opt-ins on all."""
        if fits_without_opt_in(launch.configuration.dynamic_shared):
            return False
        chosen = {
            leaf
            for gpu in self._runtime.gpus_of.get(setting, ())
            for leaf in self._algebra.list_leaves(gpu)
            if (leaf in launch.turns if leaf.op == "turn" else not _is_kept_between_calls(leaf))
        }
        return bool(chosen) and chosen.isdisjoint(self._algebra.list_mentioned(flags))

    def _tests_the_gpu(self, number: int) -> bool:
        test = self._algebra.tests[number]
        leaves = self._algebra.list_leaves(test.value)
        return test.kind != "opt-in" and all(leaf.op == "fact" for leaf in leaves)

    def _is_flag(self, leaves: frozenset[Node], size: HostValue) -> bool:
        """Tell whether a test reads what earlier calls left behind, and at most the size too."""
        kept = {leaf for leaf in leaves if leaf.op == "unknown" or _is_kept_between_calls(leaf)}
        return bool(kept) and leaves - kept <= self._algebra.list_leaves(size)


def _is_unknown(setting: HostValue) -> bool:
    return "unknown" in map(op_of, args_of(setting, "setting"))


def _is_kept_between_calls(leaf: Node) -> bool:
    *_, owner = list_owners(leaf)
    name, is_global, *_ = args_of(owner, "input") or ("", False)
    return bool(is_global or name == "this")
