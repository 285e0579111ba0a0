"""Calls that CUDA refuses for the program's state or for an argument, whatever the kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from math import prod
from typing import ClassVar, NamedTuple

from vyre_cli.analysis.terms import vague
from vyre_cli.model.cuda import (
    FIRST_WITH_CLUSTERS,
    INVALID_CLUSTER_SIZE,
    INVALID_DEVICE_FUNCTION,
    INVALID_VALUE,
    LAUNCH_OUT_OF_RESOURCES,
    NOT_SUPPORTED,
    OUT_OF_MEMORY,
)
from vyre_cli.model.device import Device
from vyre_cli.model.findings import Finding
from vyre_cli.model.kernel import Resources
from vyre_cli.model.text import dotted
from vyre_cli.rules.base import Rule, Violation


class Error(IntEnum):
    """The errors that only these rules give. The driver and the runtime share their numbers."""

    NOT_INITIALIZED = 3
    INVALID_CONTEXT = 201
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_PERMITTED = 800
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_MERGE = 902
    CAPTURE_UNMATCHED = 903
    CAPTURE_UNJOINED = 904
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    CAPTURE_WRONG_THREAD = 908


class Reason(NamedTuple):
    """Why a call is refused. Its texts may name the finding's values."""

    error: int
    why: str
    fix: str
    doubt: str = ""  # why it is not known whether CUDA refuses it; `why` is then the question


class CallRule(Rule):
    """A rule about a call that only a running program makes."""

    needs_a_run = True
    confirmed_by = "vyre run -t GPU -- COMMAND"
    message = "CUDA refuses this call with error {error}"
    reasons: ClassVar[Mapping[str, Reason]] = {}

    def refuse(self, call: str, reason: str | Reason, **sides: object) -> Finding:
        """Return the finding for a call that is refused for one of `reasons`, or for another."""
        error, why, fix, doubt = self.reasons[reason] if isinstance(reason, str) else reason
        if doubt:
            violation = Violation(vague(doubt), call=call, error=int(error), **sides)
            return self.finding(violation.saying(why), None)
        violation = Violation(True, call=call, error=int(error), **sides)
        finding = self.finding(violation.saying(f"{why} (error {{error}})"), None)
        return replace(finding, fixes=(fix,))

    def refuse_with_error(self, call: str, error: int) -> Finding:
        """Return the finding for a call of which only CUDA's answer is known."""
        known = [each for each in self.reasons.values() if each.error == error and not each.doubt]
        if len(known) == 1 and error != INVALID_VALUE:
            return self.refuse(call, known[0])
        return self.finding(Violation(True, call=call, error=error), None)


class StreamCapture(CallRule):
    """A call that a stream capture forbids, or a capture that ends with a fork unjoined.

    While a stream is captured into a graph, its work is recorded and doesn't run. So nothing may
    wait for it or ask about it, as `.item()` does. The legacy stream can't be used while a blocking
    stream is captured. Calls such as `cudaMalloc` are forbidden too, unless the mode is relaxed.
    After such a call the capture is invalid, and the rest of it fails with error 901.
    """

    name = "stream-capture"
    errors = (
        *range(Error.CAPTURE_UNSUPPORTED, Error.CAPTURE_WRONG_THREAD + 1),
        int(Error.ILLEGAL_STATE),
    )
    advice = "Move the call before or after the capture, and join every fork before it ends."
    _MOVE_IT = "move it before or after the capture"
    reasons: ClassVar[Mapping[str, Reason]] = {
        "capture-legacy": Reason(
            Error.CAPTURE_UNSUPPORTED,
            "the legacy default stream can't be captured",
            "capture a stream of your own",
        ),
        "wait-for-capture": Reason(
            Error.CAPTURE_UNSUPPORTED,
            "it waits for, or asks about, a stream that is being captured",
            "read results and synchronize only after the capture",
        ),
        "not-capturable": Reason(Error.CAPTURE_UNSUPPORTED, "it can't be captured", _MOVE_IT),
        "unsafe-in-capture": Reason(
            Error.CAPTURE_UNSUPPORTED,
            "it is forbidden while this thread captures a stream",
            "make it before the capture, as a warm-up run does, or capture in relaxed mode",
        ),
        "free-in-capture": Reason(
            INVALID_VALUE, "a capture can free only memory that a graph allocated", _MOVE_IT
        ),
        "unsafe-beside-capture": Reason(
            Error.CAPTURE_UNSUPPORTED,
            "it is forbidden while another thread captures a stream in global mode",
            f"{_MOVE_IT}, or capture in thread-local mode",
        ),
        "legacy-in-capture": Reason(
            Error.CAPTURE_IMPLICIT,
            "it uses the legacy default stream while a blocking stream is being captured",
            "pass the stream that is being captured",
        ),
        "legacy-joins": Reason(
            Error.CAPTURE_IMPLICIT,
            "it makes the legacy default stream wait for a capture",
            "run all of the captured work, and its warm-up, on streams of your own",
        ),
        "old-event": Reason(
            Error.CAPTURE_ISOLATION,
            "a captured stream may wait for a finished event from before the capture",
            "",
            doubt="NVIDIA's guide asks for cudaEventWaitExternal, but no work is left to wait for",
        ),
        "captured-event": Reason(
            Error.CAPTURED_EVENT, "its event was recorded in a capture", _MOVE_IT
        ),
        "merge": Reason(
            Error.CAPTURE_MERGE,
            "it would merge two captures",
            "begin one capture, and fork the other streams from it with events",
        ),
        "isolation": Reason(
            Error.CAPTURE_ISOLATION,
            "a captured stream waits for an event from outside the capture",
            "wait before the capture, or pass cudaEventWaitExternal",
        ),
        "unjoined": Reason(
            Error.CAPTURE_UNJOINED,
            "the capture ends with work on a forked stream that was not joined",
            "record an event after the fork's last work, and wait for it in the first stream",
        ),
        "maybe-unjoined": Reason(
            Error.CAPTURE_UNJOINED,
            "every forked stream is joined when the capture ends",
            "",
            doubt="no event joins one of them, and the edges that the program set are not followed",
        ),
        "unmatched": Reason(
            Error.CAPTURE_UNMATCHED,
            "the capture began on another stream",
            "end it on the stream that began it",
        ),
        "wrong-thread": Reason(
            Error.CAPTURE_WRONG_THREAD,
            "the capture began in another thread",
            "end it in that thread, or capture in relaxed mode",
        ),
        "already-capturing": Reason(
            Error.ILLEGAL_STATE, "the stream is already being captured", "end that capture first"
        ),
    }


class _Range(NamedTuple):
    name: str
    least: int
    most: int


_INT_MAX = 2**31 - 1
_CARVEOUT = _Range("a carve-out, which is in percent,", -1, 100)
_POLICY = _Range("a cluster scheduling policy", 0, 2)
_CLUSTER_SIZES = 11, 12, 13
# By CUfunction_attribute. The opt-in has a rule of its own.
_FUNCTION_ATTRIBUTES = {
    9: _CARVEOUT,
    **dict.fromkeys(_CLUSTER_SIZES, _Range("a cluster's size", 0, _INT_MAX)),
    14: _Range("the flag for non-portable clusters", -_INT_MAX - 1, _INT_MAX),
    15: _POLICY,
    17: _Range("a shared memory mode", 0, _INT_MAX),
}
# By CUlaunchAttributeID.
_OF_STREAMS, _CLUSTER, _DEPENDENT, _UPDATABLE = 3, 4, 6, 13
_LAUNCH_ATTRIBUTES = {
    5: _POLICY,
    _UPDATABLE: _Range("the flag for a device-updatable node", 0, 1),
    14: _CARVEOUT,
    17: _Range("a cluster size mode", 0, 2),
}


class InvalidCall(CallRule):
    """CUDA refuses a launch, a load or an attribute for a reason that no other rule covers.

    The thread may have no context, or the process may be a fork of one that had started CUDA. A
    handle may be no kernel's, or its module, stream or graph may be gone. A stream's host function
    may have launched a kernel. Or a value is out of range.
    """

    name = "invalid-call"
    errors = (
        INVALID_DEVICE_FUNCTION,
        INVALID_VALUE,
        int(Error.INVALID_CONTEXT),
        int(Error.INVALID_HANDLE),
    )
    advice = "Check the code that each CUDA call returns, and its handles and attributes."
    reasons: ClassVar[Mapping[str, Reason]] = {
        "not-initialized": Reason(
            Error.NOT_INITIALIZED, "the driver is not initialized", "call cuInit first"
        ),
        "forked": Reason(
            Error.NOT_INITIALIZED,
            "this process was forked from one that had started CUDA",
            "fork before the first CUDA call, or start the child with `spawn` or exec",
        ),
        "no-context": Reason(
            Error.INVALID_CONTEXT,
            "this thread has no current context",
            "call cudaSetDevice or cuCtxSetCurrent in the thread first",
        ),
        "not-a-kernel": Reason(
            INVALID_DEVICE_FUNCTION,
            "the function is not a kernel",
            "pass the address of a __global__ function",
        ),
        "bad-function": Reason(
            Error.INVALID_HANDLE,
            "the handle is no kernel's, or its module was unloaded or its context reset",
            "check the calls that load it, and keep its module loaded",
        ),
        "other-context": Reason(
            Error.INVALID_HANDLE,
            "the kernel was loaded in another context than the stream's",
            "load the module in each context that launches it",
        ),
        "other-device": Reason(
            Error.INVALID_HANDLE,
            "the stream belongs to another GPU than the current one",
            "call cudaSetDevice for the stream's GPU before the launch",
        ),
        "bad-stream": Reason(
            Error.INVALID_HANDLE,
            "the stream was never created, or was destroyed, as a reset does",
            "keep the stream until its last use",
        ),
        "bad-graph": Reason(
            INVALID_VALUE,
            "the executable graph was destroyed, or never instantiated",
            "check that it was instantiated, and keep it until its last launch",
        ),
        "second-instance": Reason(
            NOT_SUPPORTED,
            "a graph that allocates or frees memory can have only one executable graph at a time",
            "destroy the first one, or capture the graph again",
        ),
        "in-callback": Reason(
            Error.NOT_PERMITTED,
            "a host function that a stream calls must not call CUDA",
            "have it wake another thread, and make the call there",
        ),
        "arguments-twice": Reason(
            INVALID_VALUE, "both `kernelParams` and `extra` give arguments", "pass one of them"
        ),
        "graph-memory-in-use": Reason(
            INVALID_VALUE,
            "the graph allocates memory that its last launch left unfreed",
            "free it first, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch",
        ),
    }

    def check_function_attribute(
        self, call: str, resources: Resources, attribute: int, value: int
    ) -> Finding | None:
        if attribute not in _FUNCTION_ATTRIBUTES:
            why = "attribute {attribute} of a kernel can't be set"
            return self.refuse(
                call, Reason(INVALID_VALUE, why, "drop the call"), attribute=attribute
            )
        if attribute in _CLUSTER_SIZES and resources.cluster:
            why = "the cluster is compiled as {allowed}, so it can't be set to {requested}"
            reason = Reason(Error.NOT_PERMITTED, why, "drop the call, or `__cluster_dims__`")
            return self.refuse(call, reason, requested=value, allowed=resources.cluster)
        return self._check_range(call, _FUNCTION_ATTRIBUTES[attribute], value)

    def check_launch_attribute(
        self, call: str, device: Device, attribute: int, value: Sequence[int], *, in_graph: bool
    ) -> Finding | None:
        if attribute == _OF_STREAMS:
            why = "a synchronization policy is an attribute of streams, not of launches"
            return self.refuse(call, Reason(INVALID_VALUE, why, "use cudaStreamSetAttribute"))
        if attribute == _UPDATABLE and value[0] == 1 and not in_graph:
            why = "a device-updatable launch needs a stream that is being captured"
            return self.refuse(call, Reason(INVALID_VALUE, why, "set it only in a capture"))
        if (what := _name_hopper_attribute(attribute, value)) and not device.clusters:
            why = f"compute capability {{actual}} takes {what}"
            doubt = f"CUDA documents it only from {dotted(FIRST_WITH_CLUSTERS)} on"
            reason = Reason(INVALID_VALUE, why, "", doubt)
            return self.refuse(call, reason, actual=dotted(device.compute_capability))
        allowed = _LAUNCH_ATTRIBUTES.get(attribute)
        return allowed and self._check_range(call, allowed, value[0])

    def check_preferred_cluster(
        self,
        call: str,
        resources: Resources,
        preferred: tuple[int, ...],
        cluster: tuple[int, ...],
        grid: tuple[int, ...],
    ) -> Finding | None:
        cluster = cluster if any(cluster) else resources.cluster or cluster
        if not (any(preferred) and all(cluster)):  # it then has no effect
            return None
        allowed: object
        if any(not size or size % part for size, part in zip(preferred, cluster, strict=True)):
            why, allowed = "is not a multiple of the cluster of {allowed}", cluster
        elif any(whole % size for size, whole in zip(preferred, grid, strict=True)):
            why, allowed = "doesn't divide the grid of {allowed}", grid
        elif resources.max_cluster and prod(preferred) > resources.max_cluster:
            why, allowed = "is over the kernel's {allowed} blocks", resources.max_cluster
        else:
            return None
        why = f"the preferred cluster of {{requested}} {why}"
        reason = Reason(INVALID_CLUSTER_SIZE, why, "prefer another cluster, or none")
        return self.refuse(call, reason, requested=preferred, allowed=allowed)

    def check_packed_arguments(self, call: str, resources: Resources, size: int) -> Finding | None:
        """Check the bytes in `extra`. A launch without any arguments has -1."""
        allowed = resources.parameter_bytes
        if not allowed or 0 <= size <= allowed + -allowed % 16:  # a struct of them has padding
            return None
        why = "{requested} bytes of arguments are passed for {allowed} bytes of parameters"
        error = INVALID_VALUE if size < 0 else LAUNCH_OUT_OF_RESOURCES
        reason = Reason(error, why, "pass the arguments that the kernel declares")
        return self.refuse(call, reason, requested=max(size, 0), allowed=allowed)

    def check_stack_limit(self, call: str, device: Device, size: int) -> Finding | None:
        allowed = _Range("a stack size, in bytes,", 0, device.max_local_per_thread)
        # The driver reserves it at once, for every thread that the GPU can hold.
        reserved = size * device.max_threads_per_sm * (device.sm_count or 1)
        if size > allowed.most or not device.memory_bytes or reserved <= device.memory_bytes:
            return self._check_range(call, allowed, size)
        why = "{stack} bytes of stack per thread reserve {requested} of the GPU's {allowed} bytes"
        reason = Reason(OUT_OF_MEMORY, why, "ask for a smaller stack")
        return self.refuse(
            call, reason, stack=size, requested=reserved, allowed=device.memory_bytes
        )

    def check_cache_preference(self, call: str, preference: int) -> Finding | None:
        return self._check_range(call, _Range("a cache preference", 0, 3), preference)

    def _check_range(self, call: str, allowed: _Range, value: int) -> Finding | None:
        if allowed.least <= value <= allowed.most:
            return None
        span = f"{allowed.least} " + (
            "or more" if allowed.most == _INT_MAX else f"to {allowed.most}"
        )
        why = f"{{requested}} is out of range: {allowed.name} is {{allowed}}"
        reason = Reason(INVALID_VALUE, why, f"pass {span}")
        return self.refuse(call, reason, requested=value, allowed=span)


def _name_hopper_attribute(attribute: int, value: Sequence[int]) -> str | None:
    """Name an attribute that an older GPU may either ignore or refuse."""
    if attribute == _CLUSTER and tuple(value) == (1, 1, 1):
        return "a cluster of 1x1x1"
    return "a programmatic dependent launch" if attribute == _DEPENDENT and value[0] else None
