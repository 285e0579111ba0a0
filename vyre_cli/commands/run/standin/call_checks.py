"""The answers to `check_call` of c/calls.h: its numbers, as the rules take them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from vyre_cli.commands.run.standin import texture_limits
from vyre_cli.commands.run.standin.device_facts import list_attributes
from vyre_cli.commands.run.standin.protocol import Answer, Question
from vyre_cli.model.cuda import (
    FIRST_WITH_CLUSTERS,
    INSUFFICIENT_DRIVER,
    INVALID_VALUE,
    JIT_COMPILATION_DISABLED,
    NO_BINARY_FOR_GPU,
)
from vyre_cli.model.findings import Finding
from vyre_cli.model.kernel import Resources
from vyre_cli.programs.calls import Refusal
from vyre_cli.programs.recorder import Recorder
from vyre_cli.rules import (
    DRIVER_TOO_OLD,
    INVALID_CALL,
    LAUNCHES_UNSEEN,
    LIBRARY_UNSUPPORTED,
    NO_KERNEL_IMAGE,
    STREAM_CAPTURE,
    TENSOR_MAP_INVALID,
)
from vyre_cli.rules.libraries import Matmul, Matrix
from vyre_cli.rules.tensor_maps import TensorMap

_GRANULARITY = 2 << 20  # as calls.toml reports it
_STACK_LIMIT, _SYNC_DEPTH_LIMIT, _UNSUPPORTED_LIMIT = 0, 3, 215
_MAP_KINDS: tuple[Literal["tiled", "im2col", "wide"], ...] = "tiled", "im2col", "wide"
_MAP_AXES = 5
_FORCING_JIT = "", "CUDA_FORCE_JIT", "CUDA_FORCE_PTX_JIT"  # by `enum source` of c/jit.c
_DISABLING_JIT = "", "CUDA_DISABLE_JIT", "CUDA_DISABLE_PTX_JIT"
_SIZE_T = 2**64

# A finding with its error, an error that is only for the program, or nothing.
_Outcome = tuple[Finding | None, int] | Finding | int | None


class CallChecks:
    """Judges each subject with `_check_SUBJECT`. Any other subject is a key of a rule's reasons."""

    def __init__(self, recorder: Recorder, *, keep_going: bool) -> None:
        self._recorder, self._device = recorder, recorder.record.device
        self._keep_going = keep_going

    @cached_property
    def _attributes(self) -> list[int]:
        return list_attributes(self._recorder.record.posed or self._device)

    def answer(self, question: Question) -> Answer:
        """Give the call's error, and tell whether it has a finding. With a stack, keep that."""
        subject, name, rest = question.text.split(b"\0", 2)
        call = name.decode()
        finding, code = self._judge(subject.decode(), call, question.numbers)
        if not finding:
            return Answer(code)
        if rest:
            facts, _, stack = rest.partition(b"\0")
            after_read, gpu = map(int, facts.split())
            where = self._recorder.sites.read_stack(stack)
            if finding.rule == LAUNCHES_UNSEEN.name:  # a comment silences only one that has a site
                finding = replace(finding, _location=self._recorder.sites.find_site(where))
            self._recorder.add_refusal(Refusal(call, finding, where, bool(after_read), gpu))
        return Answer(code if finding.severity == "error" and not self._keep_going else 0, [1])

    def _judge(self, subject: str, call: str, numbers: Sequence[int]) -> tuple[Finding | None, int]:
        outcome: _Outcome
        if subject.startswith("crash:"):
            outcome = LAUNCHES_UNSEEN.describe_crash(subject.removeprefix("crash:"))
        elif rule := next(
            (r for r in (STREAM_CAPTURE, INVALID_CALL) if subject in r.reasons), None
        ):
            outcome = rule.refuse(call, subject)
        else:
            check: Callable[..., _Outcome] = getattr(self, f"_check_{subject}")
            outcome = check(call, *numbers)
        if isinstance(outcome, Finding):
            return outcome, outcome.values.get("error") or INVALID_VALUE
        return outcome if isinstance(outcome, tuple) else (None, outcome or 0)

    def _find_resources(self, function: int) -> Resources:
        return self._recorder.source.resolve(self._recorder.modules.kernels[function]).resources

    # The runtime, the driver and limits

    def _check_runtime(self, call: str, version: int) -> _Outcome:
        finding = DRIVER_TOO_OLD.check_runtime(version // 1000, self._device)
        return finding and (finding, INSUFFICIENT_DRIVER)

    def _check_jit(self, call: str, module: int, forced_by: int, disabled_by: int) -> _Outcome:
        forcing, disabling = _FORCING_JIT[forced_by], _DISABLING_JIT[disabled_by]
        modules, device = self._recorder.modules, self._device
        if forcing and (
            finding := NO_KERNEL_IMAGE.check_forced_jit(
                modules.list_images(module), device, forcing
            )
        ):
            return finding, NO_BINARY_FOR_GPU
        if not (disabling and (image := modules.select_image(module))):
            return None
        if image.kind == "ptx":
            return NO_KERNEL_IMAGE.refuse_jit(image, device, disabling), JIT_COMPILATION_DISABLED
        return NO_KERNEL_IMAGE.doubt_jit(image, device, forcing, disabling) if forcing else None

    def _check_limit(self, call: str, limit: int, value: int) -> _Outcome:
        if limit == _SYNC_DEPTH_LIMIT and self._device.compute_capability >= FIRST_WITH_CLUSTERS:
            return _UNSUPPORTED_LIMIT
        if limit == _STACK_LIMIT:
            return INVALID_CALL.check_stack_limit(call, self._device, value % _SIZE_T)
        return None

    def _check_granularity(self, call: str, size: int) -> _Outcome:
        return INVALID_VALUE if not size or size % _GRANULARITY else None

    # Arrays and textures, whose errors are only for the program

    def _check_array(self, call: str, flags: int, *extent: int) -> _Outcome:
        return (
            None
            if texture_limits.is_valid_array(self._attributes, flags, extent)
            else INVALID_VALUE
        )

    def _check_linear_texture(self, call: str, texels: int) -> _Outcome:
        return (
            None
            if texture_limits.is_valid_linear_texture(self._attributes, texels)
            else INVALID_VALUE
        )

    def _check_pitched_texture(self, call: str, address: int, *sizes: int) -> _Outcome:
        is_valid = texture_limits.is_valid_pitched_texture(self._attributes, address, sizes)
        return None if is_valid else INVALID_VALUE

    # Kernels' attributes and arguments

    def _check_function_attribute(
        self, call: str, function: int, attribute: int, value: int
    ) -> _Outcome:
        resources = self._find_resources(function)
        return INVALID_CALL.check_function_attribute(call, resources, attribute, value)

    def _check_cache_preference(self, call: str, preference: int) -> _Outcome:
        return INVALID_CALL.check_cache_preference(call, preference)

    def _check_launch_attribute(
        self, call: str, attribute: int, in_graph: int, *value: int
    ) -> _Outcome:
        return INVALID_CALL.check_launch_attribute(
            call, self._device, attribute, value, in_graph=bool(in_graph)
        )

    def _check_preferred_cluster(self, call: str, function: int, *sizes: int) -> _Outcome:
        resources = self._find_resources(function)
        return INVALID_CALL.check_preferred_cluster(
            call, resources, sizes[:3], sizes[3:6], sizes[6:]
        )

    def _check_packed_arguments(self, call: str, function: int, size: int) -> _Outcome:
        return INVALID_CALL.check_packed_arguments(call, self._find_resources(function), size)

    # Tensor maps

    def _check_tensor_map(self, call: str, *numbers: int) -> _Outcome:
        kind, data_type, rank, address, interleave, swizzle, promotion, fill = numbers[:8]
        map_address, channels, pixels = numbers[8:11]
        sizes, strides, box, steps, lower, upper = (
            numbers[at : at + _MAP_AXES] for at in range(11, len(numbers), _MAP_AXES)
        )
        tensor_map = TensorMap(
            data_type=data_type,
            rank=rank,
            address=address,
            sizes=tuple(size % _SIZE_T for size in sizes[:rank]),
            strides=tuple(stride % _SIZE_T for stride in strides[: rank - 1]),
            box=box[:rank],
            steps=steps[:rank],
            interleave=interleave,
            swizzle=swizzle,
            l2_promotion=promotion,
            oob_fill=fill,
            map_address=map_address,
            kind=_MAP_KINDS[kind],
            lower_corner=lower,
            upper_corner=upper,
            channels=channels,
            pixels=pixels,
        )
        finding = TENSOR_MAP_INVALID.check_map(tensor_map, self._device)
        return finding and (finding, TENSOR_MAP_INVALID.choose_error(self._device))

    def _check_map_address(self, call: str, address: int) -> _Outcome:
        return TENSOR_MAP_INVALID.check_address(address)

    # Libraries

    def _check_matmul(self, call: str, compute_type: int, *numbers: int) -> _Outcome:
        matmul = Matmul(
            compute_type=compute_type,
            transposes=(numbers[0], numbers[1]),
            scale_modes=(numbers[2], numbers[3]),
            a=Matrix(*numbers[4:10]),
            b=Matrix(*numbers[10:16]),
            d=Matrix(*numbers[16:]),
        )
        return LIBRARY_UNSUPPORTED.check_matmul(matmul, self._device)

    def _check_cudnn(self, call: str, convolution: int, attention: int) -> _Outcome:
        check, device = LIBRARY_UNSUPPORTED.check_cudnn, self._device
        return check("attention", _list_bits(attention), device) or check(
            "convolution", _list_bits(convolution), device
        )


def _list_bits(number: int) -> list[int]:
    return [bit for bit in range(64) if number >> bit & 1]
