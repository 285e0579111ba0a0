"""Computing PyTorch's results on the CPU. docs/values.md describes the method.

vyre doesn't import this package. The user's Python loads it by its path when PyTorch starts CUDA,
so it imports nothing else of vyre's. This file and standin.py must suit Python 3.9, the rest 3.10.
"""

from __future__ import annotations


def start(budget: int | None, integer_budget: int, fill: int, forces_fill: bool) -> None:
    """Compute from now on, or have the report say why that isn't possible."""
    import torch

    from . import standin

    try:
        if not hasattr(torch.library, "get_kernel"):
            standin.report_no_values(f"that takes PyTorch 2.9, and this is {torch.__version__}")
            return
        from . import kernels, settings, triton_launches

        settings.budget, settings.integer_budget = budget, integer_budget
        settings.fill, settings.forces_fill = fill, forces_fill
        kernels.install()
        triton_launches.install()
    except Exception as error:  # a release whose private names differ
        standin.report_no_values(f"vyre doesn't know PyTorch {torch.__version__}: {error!r}")
