"""Notes the status with which a Python program ends, where c/ending.c can't see it.

It also keeps PyTorch from aborting a program that ends just after a backward pass.

This file is not imported. c/ending.c runs its text inside the program, so it must suit any Python
from 3.9 on, and leave no name behind. process_notes.py appends the call.
"""


def _vyre_watch_exits(folder: str) -> None:
    import atexit
    import os
    import sys
    import time
    from contextlib import suppress
    from typing import Any

    def note_exit(status: int) -> None:
        """Do what note_exit of c/notes.c does."""
        with suppress(OSError, TypeError):
            running = f"{folder}/running.{os.getpid()}"
            if status % 256:
                os.rename(running, f"{folder}/failed.{os.getpid()}")
            else:
                os.unlink(running)

    def exit_at_once(status: int) -> None:
        note_exit(status)
        real_exit(status)

    def is_busy_in_autograd(thread: str) -> bool:
        with suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb") as file:
            name, _, fields = file.read().rpartition(b") ")
            return b"(pt_autograd" in name and not fields.startswith(b"S")
        return False

    @atexit.register
    def wait_for_autograd() -> None:
        """Let autograd's threads free their last task, which they do after `backward` returns.

        That takes the GIL, and aborts the process once Python finalizes. A thread that waits for
        the GIL counts as busy, since reading its state releases the GIL and so wakes it.
        """
        deadline = time.monotonic() + 5  # a daemon thread may train for ever
        with suppress(OSError):
            while time.monotonic() < deadline:
                if not any(map(is_busy_in_autograd, os.listdir("/proc/self/task"))):
                    return
                time.sleep(0.001)

    # The auditor doesn't see _exit in a Python that is built with -fno-plt, as conda's is.
    real_exit = os._exit
    vars(os)["_exit"] = exit_at_once
    # A pool kills its workers when it is done, and would hang if one of them died before.
    processes: Any = sys.modules.get("multiprocessing.process")
    if processes and "PoolWorker" in processes.current_process().name:
        note_exit(0)
