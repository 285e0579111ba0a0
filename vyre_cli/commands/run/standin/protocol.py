"""The messages between the stand-ins and vyre. c/channel.c is the other side.

A question is a topic, some 64-bit numbers and some bytes. An answer has a CUDA error in place of
the topic.
"""

import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from vyre_cli.analysis.occupancy import NO_CARVEOUT
from vyre_cli.model.input_limits import MOST_GPUS
from vyre_cli.model.shape import Shape
from vyre_cli.programs.calls import Purpose

FOLDER_VARIABLE = "VYRE_RUN_FOLDER"
_QUESTION = struct.Struct("<16sQQ")
_ANSWER = struct.Struct("<qQQ")
_CREDENTIALS = struct.Struct("iII")
_ALLOW_NON_PORTABLE_SHARED, _ALLOW_OVERSIZED_SHARED = 2, 3  # of CUsharedMemoryMode


class Question(NamedTuple):
    topic: str
    numbers: tuple[int, ...]
    text: bytes
    pid: int = 0  # of the process that asks


class Answer(NamedTuple):
    code: int = 0
    numbers: Sequence[int] = ()
    text: bytes = b""


class LaunchCall(NamedTuple):
    """A `struct launch` of c/launch.h."""

    purpose: Purpose
    runtime: int  # its major version, or 0 for the driver API
    function: int
    shape: Shape
    may_oversize_shared: bool
    after_read: bool  # whether the program has seen made-up results
    gpu: int
    opted_in_on: tuple[int, ...]  # the other GPUs, if the kernel has no opt-in on this one


def parse_launch(numbers: Sequence[int]) -> LaunchCall:
    purpose, runtime, function = numbers[:3]
    dynamic, cooperative, opted_in, opt_in, carveout, non_portable, shared_mode = numbers[9:16]
    dynamic %= 2**64  # it is a size_t
    if shared_mode >= _ALLOW_NON_PORTABLE_SHARED:  # which stands for an opt-in
        opted_in, opt_in = True, dynamic
    shape = Shape(
        numbers[3:6],
        numbers[6:9],
        dynamic,
        max_dynamic_shared=opt_in if opted_in else None,
        cluster=numbers[16:19] if any(numbers[16:19]) else None,
        cooperative=bool(cooperative),
        non_portable_cluster=bool(non_portable),
        carveout=min(carveout, 100) if carveout > NO_CARVEOUT else None,
    )
    return LaunchCall(
        purpose=Purpose(purpose),
        runtime=runtime,
        function=function,
        shape=shape,
        may_oversize_shared=shared_mode >= _ALLOW_OVERSIZED_SHARED,
        after_read=bool(numbers[19]),
        gpu=numbers[20],
        opted_in_on=tuple(n for n in range(MOST_GPUS) if numbers[21] >> n & 1),
    )


def receive_question(connection: socket.socket) -> Question | None:
    """Read a question, or return None if its process ended before it was whole."""
    with connection.makefile("rb") as stream:
        if len(head := stream.read(_QUESTION.size)) < _QUESTION.size:
            return None
        topic, numbers_size, text_size = _QUESTION.unpack(head)
        numbers, text = stream.read(numbers_size), stream.read(text_size)
    if len(numbers) + len(text) < numbers_size + text_size:
        return None
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, _, _ = _CREDENTIALS.unpack(peer)
    return Question(topic.rstrip(b"\0").decode(), tuple(memoryview(numbers).cast("q")), text, pid)


def send_answer(connection: socket.socket, answer: Answer) -> None:
    numbers = struct.pack(f"<{len(answer.numbers)}q", *answer.numbers)
    head = _ANSWER.pack(answer.code, len(numbers), len(answer.text))
    connection.sendall(head + numbers + answer.text, socket.MSG_NOSIGNAL)
