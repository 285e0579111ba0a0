"""Which library a recorded kernel belongs to, and whether it would choose another elsewhere."""

import re

from vyre_cli.model.device import Device, cc, model_of
from vyre_cli.model.request import CheckRequest

# The first that matches the start of a name counts: cuDNN and cuBLAS carry CUTLASS kernels.
_LIBRARIES = {
    "PyTorch": r"(?:at|at_cuda_detail|c10|c10d|caffe2|pytorch_flash)::|fmha_cutlass|cunn_"
    r"|(?:softmax_warp_\w+|elementwise_kernel_with_index|multi_tensor_apply_kernel)<"
    r"|triton_(?:poi|red|per|tem|for)_fused",
    "NCCL": r"nccl[A-Z]",
    "cuDNN": r"(?:cask_|cutlass_)?cudnn[\w:]|[a-z]+_[shd]\d*cudnn_|(?:im|ex)plicit_convolve_"
    r"|sm\d+_xmma_(?:fprop|dgrad|wgrad)|fft[12]d_[rc]2[rc]_",
    "cuBLAS": r"cublas\w*::|nvjet_|sm\d+_xmma_|splitKreduce_kernel|gemv2[NT]_kernel|gemmk1_kernel"
    r"|(?:maxwell|volta|turing|ampere|hopper)_\w*gemm|internal::gemvx|epilogue::impl::globalKernel",
    "CUTLASS": r"cutlass(?:::|_\d|3x_)",
    "CUB": r"cub::",
    "Thrust": r"thrust::",
    "cuSPARSE": r"cusparse\w*::",
    "cuFFT": r"(?:regular|vector|composite_2way|prime)_fft(?:_factor|_[rc]2[rc])?<",
    "MAGMA": r"magma_",
    "FlashAttention": r"flash::",
    "FlashInfer": r"flashinfer::",
    "FBGEMM": r"fbgemm_gpu::|split_embedding_\w*codegen",
    "TensorRT-LLM": r"tensorrt_llm::|moe::dev::|fmhaSm\d+|bmm_\w+_t\d+x\d+",
    "vLLM": r"vllm::",
}
_ANY = re.compile(
    r"(?:\(anonymous namespace\)::|<unnamed>::)?(?:{})".format(
        "|".join(f"({start})" for start in _LIBRARIES.values())
    )
)
# Whoever calls these has picked the kernel. Other libraries look at the GPU, and then pick one.
_PICKED_BY_CALLER = frozenset({"CUTLASS", "PyTorch", "vLLM"})
# But cuBLAS and cuDNN carry CUTLASS's generated kernels, and PyTorch picks attention by GPU too.
_PICKED_BY_GPU = re.compile(r"\bcutlass(?:_\d|3x_)|pytorch_flash::|fmha_cutlass|\Atriton_")


def library_of(name: str) -> str | None:
    found = _ANY.match(name)
    return list(_LIBRARIES)[found.lastindex - 1] if found and found.lastindex else None


def is_picked_by_gpu(name: str, library: str | None) -> bool:
    return bool(library and (library not in _PICKED_BY_CALLER or _PICKED_BY_GPU.search(name)))


def allow_for_library_choice(request: CheckRequest, ran_on: Device | None) -> CheckRequest:
    """Mark the targets on which a library may choose another kernel or launch than it did here.

    A refusal is then `unknown` on those. `ran_on` is None if the recorded GPU isn't known.
    """
    library = request.source.library
    if not is_picked_by_gpu(request.kernel.name, library):
        return request
    chooser = "the library" if library == "CUTLASS" else library
    recorded = f"sm_{cc(ran_on)}" if ran_on else "the recorded GPU"
    if ran_on and ran_on.sm_count:
        recorded += f" with {ran_on.sm_count} SMs"
    reason = f"{chooser} chose this launch for {recorded}, and may choose another for this GPU"
    model = model_of(ran_on) if ran_on else None  # a library sizes its grids by the number of SMs
    others = (device for device in request.devices if model_of(device) != model)
    return request._replace(may_differ={device.target: reason for device in others})
