"""The answers to the stand-ins' questions about memory. c/capacity.c is the other side."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count

from vyre_cli.commands.run.standin.protocol import Answer, Question
from vyre_cli.model.cuda import OUT_OF_MEMORY
from vyre_cli.model.device import Device
from vyre_cli.model.result import DeviceUse
from vyre_cli.programs.memory import LibraryUse, MemoryAccount, Moment, doubt_capacity
from vyre_cli.programs.record import Ending
from vyre_cli.programs.recorder import Recorder
from vyre_cli.readers.capacities import TotalMemory

_JOIN, _ALLOCATE, _RELEASE, _GIVE_STACK, _START_NCCL, _END_NCCL = range(6)
_ASK_FREE, _PEEK_FREE, _MAKE_CONTEXT, _FIRST_LIBRARY_USE = range(6, 10)


class MemoryDesk(ExitStack):
    """Keeps an account for each device index.

    Each process locks its own byte of one file. The kernel drops that lock when the process ends
    or execs, however it does so, and its memory is then free again.
    """

    def __init__(self, recorder: Recorder, posed: Device, total: TotalMemory, folder: str) -> None:
        super().__init__()
        self._recorder = recorder
        self._accounts = [MemoryAccount(posed, total) for _ in range(recorder.record.gpus)]
        self._locks = self.enter_context(open(os.path.join(folder, "holders"), "wb"))  # noqa: SIM115
        self._numbers = count(1)
        self._awaiting_stack: dict[int, tuple[MemoryAccount, Moment]] = {}

    def answer(self, question: Question) -> Answer:
        """Answer a question, whose numbers are its kind, the holder, the device and a value."""
        kind, holder, index, value = question.numbers
        if kind == _JOIN:
            return Answer(0, [next(self._numbers)], os.fsencode(self._locks.name))
        if kind == _GIVE_STACK:
            account, moment = self._awaiting_stack.pop(abs(value))
            account.set_stack(moment, self._recorder.sites.read_stack(question.text))
            moment.after_read = value < 0
            return Answer()
        account, size = self._accounts[index], value % 2**64
        if kind == _RELEASE:
            account.release(holder, size)
            return Answer()
        if kind == _END_NCCL:
            account.drop_communicator(holder)
            return Answer()
        for other in filter(self._has_ended, account.contexts - {holder}):
            account.drop_holder(other)
        if kind == _MAKE_CONTEXT:
            account.add_context(holder)
            return Answer()
        if kind != _PEEK_FREE:  # NVML makes no context
            account.add_holder(holder)
        if kind in (_ASK_FREE, _PEEK_FREE):
            return Answer(0, [account.free_bytes])
        if kind == _START_NCCL:
            fits, wanted = True, account.add_communicator(holder)
        elif kind >= _FIRST_LIBRARY_USE:
            use = LibraryUse(kind - _FIRST_LIBRARY_USE)
            fits, wanted = True, account.add_library_use(holder, use, value)
        else:
            fits, wanted = account.allocate(holder, size)
        if wanted:
            self._awaiting_stack[ticket := next(self._numbers)] = account, wanted
        return Answer(0 if fits else OUT_OF_MEMORY, [ticket] if wanted else ())

    def finish(self, ending: Ending, launches: Sequence[int]) -> None:
        """Give the recorder the findings about memory, and each GPU's peak and launches."""
        record = self._recorder.record
        has_failed = bool(ending.exit_code) and not (ending.timed_out or ending.interrupted)
        libraries = record.unseen_libraries
        passed = {case.name for case in record.tests if case.has_ended_well}
        for index, account in enumerate(self._accounts):
            for refusal in account.list_refusals(
                has_failed=has_failed, libraries=libraries, passed_tests=passed
            ):
                is_sure = record.device.memory_bytes or refusal.finding.severity != "error"
                told = refusal if is_sure else doubt_capacity(refusal)
                self._recorder.add_refusal(told._replace(gpu=index))
            record.devices.append(
                DeviceUse(
                    ordinal=index,
                    peak_bytes=account.peak.in_use,
                    capacity_bytes=account.peak.capacity,
                    total_bytes=account.total.most,
                    peak_site=self._recorder.sites.find_site(account.peak.stack),
                    launches=launches[index],
                )
            )

    def _has_ended(self, holder: int) -> bool:
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, holder)
        except (BlockingIOError, PermissionError):
            return False
        return True
