"""Judging a program's calls as they come, and keeping them for its `RunRecord`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from vyre_cli.checker.checker import Checker
from vyre_cli.model import input_limits
from vyre_cli.model.findings import Finding, as_unknown
from vyre_cli.model.kernel import Kernel
from vyre_cli.model.result import LaunchResult, Result
from vyre_cli.programs.calls import Call, ModuleLoad, Purpose, Refusal, TritonRefusal, Verdict
from vyre_cli.programs.gpus import explain_opt_in
from vyre_cli.programs.modules import ProgramModules
from vyre_cli.programs.record import Ending, MadeUpRead, RecordedCall, RunRecord
from vyre_cli.programs.sites import CallStack, SiteFinder
from vyre_cli.programs.verdicts import AFTER_READ, RunSource, error_code_of

_SPARE_SLOTS = 1000  # past the limit on launches, for refusals
Amendment = Callable[[LaunchResult], LaunchResult]


def count_slots() -> int:
    """Return how many slots a run can have, with slot 0."""
    return input_limits.RUN_LAUNCHES.most + _SPARE_SLOTS + 1


class _Entry(NamedTuple):
    result: Result
    stack: CallStack
    is_launch: bool


class Recorder(ExitStack):
    """Gives each distinct call a verdict and a slot, from 1.

    Whoever sees the calls adds each slot's repeats to `counts`, so a repeat needs no verdict.
    """

    def __init__(
        self,
        record: RunRecord,
        checker: Checker,
        exclude: Sequence[str] = (),
        modules: ProgramModules | None = None,
    ) -> None:
        """`modules` are those that earlier runs on this device have loaded."""
        super().__init__()
        self.record = record
        self.source = RunSource(checker, record.device, exclude)
        self.modules = modules or ProgramModules(checker, record.device)
        self.sites = self.enter_context(SiteFinder())
        self.counts: Counter[int] = Counter()
        self.entries: dict[int, _Entry] = {}
        # How often a slot has been counted so far. Whoever counts elsewhere replaces this.
        self.read_count: Callable[[int], int] = self.counts.__getitem__
        self._slots: dict[Hashable, int] = {}
        self._gpus: defaultdict[int, set[int]] = defaultdict(set)  # by slot
        self._accepted: dict[Kernel, list[int]] = {}  # the slots of each kernel's launches
        # Each with the counts of its kernel's accepted launches until then, by slot.
        self._refused_opt_ins: dict[int, tuple[Call, dict[int, int]]] = {}
        self._is_full = False
        self._reads: dict[tuple[CallStack, MadeUpRead], int] = {}
        self._has_unknown_read = False
        self._after_unknown_read: set[int] = set()  # the slots of such refusals

    @property
    def has_refusal(self) -> bool:
        return any(entry.result.status == "blocked" for entry in self.entries.values())

    def add(self, call: Call, amend: Amendment | None = None) -> Verdict:
        """Judge a call. An opt-in or a look-up is kept only if it is refused.

        `amend` is for someone who knows more than the rules, such as the driver's answer.
        """
        kernel, shape = call.kernel, call.shape
        if call.is_launch:
            result = self.source.check_launch(kernel, shape, call.may_oversize_shared)
        elif call.purpose == Purpose.OPT_IN:
            result = self.source.check_opt_in(kernel, shape.max_dynamic_shared or 0)
        else:
            result = self.source.check_lookup(kernel)
        result = amend(result) if amend else result
        result = explain_opt_in(result, call.opted_in_on) if call.opted_in_on else result
        is_refused = result.status == "blocked"
        if not (call.is_launch or is_refused) or self._waits_for_cluster(call):
            return Verdict()
        told = result  # the program goes on after a size that may be made up
        if is_refused and call.after_read:
            told = self.source.doubt_after_read(result)
            is_testable = self._reads and all(self._follows_fill(read) for _, read in self._reads)
            result = result.with_findings(result.findings, AFTER_READ) if is_testable else told
        where = (call.stack, call.after_read, call.opted_in_on) if is_refused else None
        key = kernel, shape, call.is_launch or call.purpose, where
        is_new = (key, call.stack.test) not in self._slots
        slot = self._keep(key, _Entry(result, call.stack, call.is_launch))
        self._gpus[slot].add(call.gpu)
        if slot and is_new and call.purpose == Purpose.OPT_IN:
            before = {each: self.read_count(each) for each in self._accepted.get(kernel, ())}
            self._refused_opt_ins[slot] = call, before
        elif slot and is_new and call.is_launch and not is_refused:
            self._accepted.setdefault(kernel, []).append(slot)
        return Verdict(error_code_of(told, call.runtime), is_refused, slot)

    def add_load(self, load: ModuleLoad) -> Verdict:
        """Judge the load of a module, and count it if it is refused or unreadable."""
        if not (result := self.source.check_module(load.kernels, is_lazy=load.is_lazy)):
            return Verdict()
        slot = self._keep((load.kernels, load.stack), _Entry(result, load.stack, False))
        self._gpus[slot].add(load.gpu)
        self.counts[slot] += 1
        return Verdict(error_code_of(result, runtime=0), result.status == "blocked", slot)

    def add_refusal(self, refusal: Refusal) -> Verdict:
        """Keep a refused call that has no kernel, and count it once."""
        result = self.source.describe_refusal(refusal)
        key = refusal.call, refusal.finding.rule, refusal.finding.message, refusal.stack
        slot = self._keep(key, _Entry(result, refusal.stack, False))
        self._gpus[slot].update(() if refusal.gpu is None else [refusal.gpu])
        self.counts[slot] += 1
        return Verdict(error_code_of(result, runtime=0), result.status == "blocked", slot)

    def add_triton_refusal(self, kernel: Kernel, refusal: TritonRefusal, stack: CallStack) -> None:
        entry = _Entry(self.source.check_triton(kernel, refusal), stack, False)
        self.counts[self._keep((refusal, stack.python), entry)] = 1

    def add_read(
        self,
        stack: CallStack,
        slot: int,
        *,
        is_managed_or_mapped: bool = False,
        is_floating_point: bool = False,
    ) -> None:
        """Note that the program read a made-up result, after the launch in `slot` (or 0)."""
        read = MadeUpRead(None, is_managed_or_mapped, is_floating_point)
        self._reads.setdefault((stack, read), slot)
        self._has_unknown_read |= self._follows_fill(read)

    def finish(self, ending: Ending) -> RunRecord:
        """Find the site of each call, and return the whole record."""
        record, find_site = self.record, self.sites.find_site
        self._allow_fallbacks()
        record.calls = [
            RecordedCall(
                result=replace(result, source=result.source._replace(test=stack.test)),
                site=find_site(stack),
                repeats=self.counts[slot],
                is_launch=is_launch,
                slots=(slot,),
                follows_unknown_read=slot in self._after_unknown_read,
                gpus=frozenset(self._gpus[slot]),
            )
            for slot, (result, stack, is_launch) in self.entries.items()
            if self.counts[slot] > 0  # which a graph's node isn't, once it is changed
        ]
        record.reads = [
            read._replace(site=find_site(stack), slot=slot, test=stack.test)
            for (stack, read), slot in self._reads.items()
        ]
        record.ending, record.lacks_addr2line = ending, self.sites.lacks_addr2line
        return record

    def _keep(self, key: Hashable, entry: _Entry) -> int:
        """Return the slot for a key, or 0 past the limit. A key's first entry is kept."""
        key = key, entry.stack.test
        if key not in self._slots:
            slot, limit = len(self._slots) + 1, input_limits.RUN_LAUNCHES.most
            if slot > limit and not self._is_full:
                self._is_full = True
                self.record.losses.append(f"the program made over {limit:,} distinct launches")
            if slot >= count_slots() or (slot > limit and entry.result.status != "blocked"):
                return 0
            self._slots[key], self.entries[slot] = slot, entry
            if self._has_unknown_read and entry.result.status == "blocked":
                self._after_unknown_read.add(slot)
        return self._slots[key]

    def _follows_fill(self, read: MadeUpRead) -> bool:
        """Tell whether a read is unknown, and would be another in a run with another fill."""
        return self.record.is_unknown(read) and not read.is_managed_or_mapped

    def _allow_fallbacks(self) -> None:
        """Make a warning of each refused opt-in that an accepted launch of its kernel followed.

        Another test's launch is no fallback for a test that failed.
        """
        failed = {case.name for case in self.record.tests if not case.has_ended_well}
        for slot, (call, before) in self._refused_opt_ins.items():
            test, entry = call.stack.test, self.entries[slot]
            if any(
                self.counts[each] > before.get(each, 0)
                for each in self._accepted.get(call.kernel, ())
                if test not in failed or self.entries[each].stack.test == test
            ):
                findings = (_note_fallback(each, call) for each in entry.result.findings)
                self.entries[slot] = entry._replace(result=entry.result.with_findings(findings))

    def _waits_for_cluster(self, call: Call) -> bool:
        """Tell whether a node's kernel demands a cluster, which the program has yet to set."""
        if call.purpose != Purpose.NODE or call.shape.cluster:
            return False
        resources = self.source.resolve(call.kernel).resources
        return resources.explicit_cluster and not resources.cluster


def _note_fallback(finding: Finding, opt_in: Call) -> Finding:
    message = f"{finding.message}; the program then launches it with less"
    if not opt_in.is_error_hidden:
        return replace(finding, severity="warning", message=message, fixes=())
    message += ", but may stop at the error that --keep-going hid"
    return as_unknown(finding, message)
