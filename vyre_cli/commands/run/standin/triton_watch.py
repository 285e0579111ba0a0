"""Reports each OutOfResources of Triton's, which it raises before CUDA sees the launch.

This file is not imported. c/triton.c runs its text inside a program that has imported Triton, so
it must suit any Python from 3.9 on, and leave no name behind.
"""


def _vyre_watch_triton() -> None:
    import ctypes
    import json
    import sys
    from typing import Any

    error_class = sys.modules["triton.runtime.errors"].OutOfResources
    initialize, kernels = error_class.__init__, {}

    def report(error: Any, *arguments: Any, **keywords: Any) -> None:
        initialize(error, *arguments, **keywords)
        frames = [sys._getframe(1)]  # noqa: SLF001
        while frames[-1].f_back:
            frames.append(frames[-1].f_back)
        # Triton raises a copy of the error at each later launch, far from the kernel.
        key, kernel = (error.name, error.required), frames[0].f_locals.get("self")
        if metadata := getattr(kernel, "metadata", None):
            files = getattr(kernel, "metadata_group", {})
            kernels[key] = {
                "symbol": metadata.name,
                "warps": metadata.num_warps,
                "shared_bytes": metadata.shared,
                "tensor_memory_columns": getattr(metadata, "tmem_size", 0) or 0,
                "cubin": next((files[name] for name in files if name.endswith(".cubin")), ""),
            }
        if key in kernels:
            tuners = ("_bench", "_make_launchers", "_precompile_config", "benchmark_choice")
            is_tuning = any(frame.f_code.co_name in tuners for frame in frames)
            refusal = json.dumps(kernels[key] | {"is_tuning": is_tuning})
            ctypes.CDLL("libcuda.so.1").vyre_report_triton(refusal.encode())

    error_class.__init__ = report


_vyre_watch_triton()
del _vyre_watch_triton
