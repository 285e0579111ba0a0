"""Requests from a running program: its launches, opt-ins and module loads."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from vyre_cli.checker.checker import Checker
from vyre_cli.checker.kernel_index import KernelIndex
from vyre_cli.model.cuda import (
    COOPERATIVE_LAUNCH_TOO_LARGE,
    INVALID_CONFIGURATION,
)
from vyre_cli.model.device import Device
from vyre_cli.model.findings import Finding, as_unknown, diagnose
from vyre_cli.model.kernel import Kernel, ResolvedKernel
from vyre_cli.model.request import (
    CheckRequest,
    Exclusion,
    LaunchConfig,
    LaunchSource,
    LoadRequest,
    config_from_shape,
)
from vyre_cli.model.result import LaunchResult, LoadResult, Result
from vyre_cli.model.shape import Shape
from vyre_cli.programs.calls import Refusal, TritonRefusal
from vyre_cli.rules import COUNT_OVERFLOW, LOAD_RULES, RULES
from vyre_cli.rules.geometry import ZeroBlockSize, ZeroGridSize
from vyre_cli.rules.resources import SharedMemoryOptIn
from vyre_cli.sources.trace_libraries import library_of

AFTER_READ = "the launch doesn't depend on the made-up results that the program had read"
_ONE_THREAD = LaunchConfig((1, 1, 1), (1, 1, 1))
_WRAPPED = 2**31  # as a size, a negative int is at least this
_LAST_RUNTIME_WITH_ERROR_9 = 12
_REFUSED_LOADS = frozenset(rule.name for rule in LOAD_RULES if rule.errors)


class RunSource:
    """Has the checker judge each call of a program on one GPU."""

    def __init__(self, checker: Checker, device: Device, exclude: Sequence[str]) -> None:
        self._checker, self._device = checker, device
        self._exclude = list(map(Exclusion, exclude))

    def resolve(self, kernel: Kernel) -> ResolvedKernel:
        return self._checker.resolver(self._device).resolve(kernel, self._device)[0]

    def check_launch(self, kernel: Kernel, shape: Shape, may_oversize: bool) -> LaunchResult:
        return self._check(
            kernel, config_from_shape(shape)._replace(may_oversize_shared=may_oversize)
        )

    def check_lookup(self, kernel: Kernel) -> LaunchResult:
        """Check that a kernel loads, as it must for any call about it."""
        return _narrow(self._check(kernel, _ONE_THREAD), _REFUSED_LOADS)

    def check_opt_in(self, kernel: Kernel, size: int) -> LaunchResult:
        result = self._check(kernel, _ONE_THREAD._replace(max_dynamic_shared=size))
        result = _narrow(result, [SharedMemoryOptIn.name])
        static = result.resources.static_shared if result.resources else 0
        room = self._device.max_shared_per_block_optin - static
        fix = f"opt in to at most {room} bytes, and use a smaller tile on this GPU"
        values = {"requested": size, "allowed": room}
        return result.with_findings(
            replace(each, fixes=(fix,), values={**each.values, **values})
            for each in result.findings
        )

    def check_module(self, index: KernelIndex, *, is_lazy: bool) -> LoadResult | None:
        """Return the result for a module that is refused or unreadable, or else None.

        A lazy load succeeds even so. Its kernels are refused when they are first used.
        """
        request = LoadRequest([self._device], LaunchSource("run"), exclude=self._exclude)
        for result in self._checker.check_loading(index, request):
            # A stub kernel is an error too, but its module loads.
            errors = [each for each in result.findings if each.severity == "error"]
            if not is_lazy and (refusals := [f for f in errors if f.rule in _REFUSED_LOADS]):
                return result.with_findings(refusals)
            if result.status == "unknown" and not result.kernels:
                return result
        return None

    def check_triton(self, kernel: Kernel, refusal: TritonRefusal) -> LaunchResult:
        config = LaunchConfig(
            grid=None,
            block=(refusal.warps * self._device.warp_size, 1, 1),
            dynamic_shared=refusal.shared_bytes,
            max_dynamic_shared=refusal.shared_bytes,
            tensor_memory_columns=refusal.tensor_memory_columns,
        )
        result = self._check(kernel, config)
        fix = "smaller blocks, or fewer `num_stages` or `num_warps`"
        findings = [
            replace(each, message=f"Triton raises OutOfResources: {each.message}", fixes=(fix,))
            for each in result.findings
        ]
        if refusal.is_tuning and findings:
            return result.skipped(f"the autotuner skips it: {findings[0].message}")
        return result.with_findings(findings) if findings else result

    def describe_refusal(self, refusal: Refusal) -> LaunchResult:
        return LaunchResult(
            device=self._device,
            diagnostic=diagnose([refusal.finding], [AFTER_READ] if refusal.after_read else []),
            source=LaunchSource("run"),
            kernel=refusal.call,
        )

    def doubt_after_read(self, result: LaunchResult) -> LaunchResult:
        """Qualify a refusal that came after the program had read made-up results."""
        return result.with_findings(map(_doubt_made_up_size, result.findings), AFTER_READ)

    def _check(self, kernel: Kernel, config: LaunchConfig) -> LaunchResult:
        source = LaunchSource("run", library=library_of(kernel.name))
        request = CheckRequest(kernel, config, [self._device], source, exclude=self._exclude)
        (result,) = self._checker.check(request)
        return result


def error_code_of(result: Result, runtime: int) -> int:
    """Return the error that CUDA gives for a result: 0, unless it is refused.

    `runtime` is the major version of the runtime, or 0 for a call of the driver API.
    """
    rules = (RULES[each.rule] for each in result.findings if each.severity == "error")
    if not (codes := next((rule.errors for rule in rules if rule.errors), ())):
        return 0
    if INVALID_CONFIGURATION in codes and 0 < runtime <= _LAST_RUNTIME_WITH_ERROR_9:
        return INVALID_CONFIGURATION
    shape = result.envelope.shape
    if COOPERATIVE_LAUNCH_TOO_LARGE in codes and shape and shape.cooperative:
        return COOPERATIVE_LAUNCH_TOO_LARGE
    return codes[0]


def _narrow(result: LaunchResult, rules: Collection[str]) -> LaunchResult:
    """Keep what some rules say about a call that launches nothing."""
    if result.status == "skipped":
        return result
    unlaunched = replace(
        result, shape=None, grid_blocks=None, threads_per_block=None, blocks_per_sm=None
    )
    return unlaunched.with_findings(each for each in result.findings if each.rule in rules)


def _doubt_made_up_size(finding: Finding) -> Finding:
    is_zero = finding.rule in (ZeroGridSize.name, ZeroBlockSize.name)
    sizes = (finding.values.get(name) for name in ("requested", "dynamic_bytes", "block_size"))
    is_wrapped = any(isinstance(size, int) and size >= _WRAPPED for size in sizes)
    if finding.severity != "error" or not (
        is_zero or is_wrapped or finding.rule == COUNT_OVERFLOW.name
    ):
        return finding
    message = f"{finding.message}, but that size may come from a made-up result"
    return as_unknown(finding, message)
