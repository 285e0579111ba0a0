"""A verdict on a GPU that the program didn't run on, where it may have done something else."""

import re
from functools import lru_cache

from vyre_cli.commands.watch.handles import SeenCall
from vyre_cli.model.device import Device, cc, model_of
from vyre_cli.model.findings import Finding, as_unknown
from vyre_cli.model.result import LaunchResult
from vyre_cli.programs.sites import is_installed
from vyre_cli.rules import RULES
from vyre_cli.rules.cooperative import CooperativeResidency
from vyre_cli.rules.resources import SharedMemoryExceeded, SharedMemoryOptIn
from vyre_cli.sources.trace_libraries import is_picked_by_gpu, library_of

_NVIDIA_LIBRARIES = {
    **{name.lower(): name for name in ("cuBLAS", "cuDNN", "cuFFT", "cuRAND", "cuSOLVER")},
    **{name.lower(): name for name in ("cuSPARSE", "cuTENSOR", "NCCL", "NPP", "nvJPEG")},
    "nvinfer": "TensorRT",
}
_LIBRARY_FRAME = re.compile(
    rf"native \d+ [^\0]*/lib({'|'.join(_NVIDIA_LIBRARIES)})[^/\0]*\.so".encode()
)
_RESERVED_SHARED = 1024  # which programs often take off the device's figure


@lru_cache(maxsize=1024)
def find_calling_library(stack: bytes) -> str | None:
    """Return the library of NVIDIA's that made a call."""
    found = _LIBRARY_FRAME.search(stack)
    return _NVIDIA_LIBRARIES[found[1].decode()] if found else None


def allow_for_choices(result: LaunchResult, call: SeenCall, ran_on: Device) -> LaunchResult:
    """Make `unknown` of each error that the program might avoid on that GPU."""
    if model_of(result.device) == model_of(ran_on) or result.status != "blocked":
        return result
    findings = []
    for finding in result.findings:
        if finding.severity == "error" and (why := _explain_choice(finding, result, call, ran_on)):
            findings.append(doubt_finding(finding, why))
        else:
            findings.append(finding)
    return result.with_findings(findings)


def doubt_finding(finding: Finding, why: str) -> Finding:
    return as_unknown(finding, f"{finding.message}; {why}")


def _explain_choice(finding: Finding, result: LaunchResult, call: SeenCall, ran_on: Device) -> str:
    rule, here = RULES[finding.rule], ran_on.target
    module = call.function and call.function.module
    library = find_calling_library(call.event.stack)
    if call.event.code and rule.decided_by and not library:  # every GPU has the same limit
        return ""
    if not library and is_picked_by_gpu(result.name, library_of(result.name)):
        library = library_of(result.name)
    if library:
        return f"{library} chose this kernel for {here}, and may choose another there"
    if module and module.is_made_at_run_time and cc(result.device) != cc(ran_on):
        return f"its code was made at run time for {here}, and may be made again there"
    is_for_every_gpu = rule.seen_by_loading and library_of(result.name) == "PyTorch"
    if module and module.owner and is_installed(module.owner) and not is_for_every_gpu:
        return f"its package chose this launch for {here}, and may choose another there"
    if _is_sized_for(ran_on, finding, result, call):
        return f"the program may have sized it for {here}"
    return ""


def _is_sized_for(device: Device, finding: Finding, result: LaunchResult, call: SeenCall) -> bool:
    """Tell whether a size looks like the answer to a query about the device."""
    shape = call.shape
    if finding.rule == CooperativeResidency.name:
        return bool(device.sm_count and not (result.grid_blocks or 1) % device.sm_count)
    if finding.rule not in (SharedMemoryExceeded.name, SharedMemoryOptIn.name):
        return False
    static = result.resources.static_shared if result.resources else 0
    spare = device.max_shared_per_block_optin - (shape.max_dynamic_shared or 0)
    return spare in (0, static, _RESERVED_SHARED)
