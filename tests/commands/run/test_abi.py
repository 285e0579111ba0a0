"""The layouts, numbers and signatures of the stand-ins, against the headers of CUDA 12 and 13."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.commands.run import headers
from vyre_cli.commands.run.standin.build import SOURCES
from vyre_cli.commands.run.standin.device_facts import describe_error, list_property_fields
from vyre_cli.commands.run.standin.libraries import find_driver_symbol, read_table
from vyre_cli.commands.run.standin.shims import find_body, find_outputs
from vyre_cli.programs.building import LANGUAGE_FLAGS

pytestmark = pytest.mark.full
TOOLKITS = pytest.mark.parametrize("toolkit", [12, 13])

# Our struct, CUDA's, and pairs of fields. A `<` means that ours is only the start of CUDA's.
LAYOUTS = """
dims, dim3, x=x y=y z=z;
fatbin_wrapper, __fatBinC_Wrapper_t, version=version fatbin=data unlinked=filename_or_fatbins;
launch_attribute, cudaLaunchAttribute, id=id value.number=val.cooperative value.dims=val.clusterDim;
launch_attribute, CUlaunchAttribute, id=id value.dims=value.clusterDim
    value.event=value.programmaticEvent.event;
runtime_launch_config, cudaLaunchConfig_t, grid=gridDim block=blockDim
    dynamic_shared=dynamicSmemBytes stream=stream attributes=attrs attribute_count=numAttrs;
driver_launch_config, CUlaunchConfig, grid.z=gridDimZ block.x=blockDimX
    dynamic_shared=sharedMemBytes stream=hStream attributes=attrs attribute_count=numAttrs;
runtime_function_attributes, struct cudaFuncAttributes, static_shared=sharedSizeBytes
    constant_bytes=constSizeBytes stack_bytes=localSizeBytes max_threads=maxThreadsPerBlock
    from_registers[0]=numRegs from_registers[2]=binaryVersion
    from_registers[4]=maxDynamicSharedSizeBytes from_registers[7]=requiredClusterWidth
    from_registers[11]=nonPortableClusterSizeAllowed;
runtime_pointer_attributes, <struct cudaPointerAttributes, type=type device=device
    on_device=devicePointer on_host=hostPointer;
kernel_node_params, struct cudaKernelNodeParams, function=func dynamic_shared=sharedMemBytes
    arguments=kernelParams extra=extra grid=gridDim block=blockDim;
kernel_node_params, CUDA_KERNEL_NODE_PARAMS_v1, function=func dynamic_shared=sharedMemBytes
    arguments=kernelParams extra=extra block.x=blockDimX;
driver_kernel_node_params, CUDA_KERNEL_NODE_PARAMS_v2, common.extra=extra kernel=kern;
memset_params, struct cudaMemsetParams, to=dst pitch=pitch value=value element_bytes=elementSize
    width=width height=height;
memset_params, CUDA_MEMSET_NODE_PARAMS, to=dst value=value width=width height=height;
host_node_params, struct cudaHostNodeParams, call=fn data=userData;
extent, struct cudaExtent, x=width y=height z=depth;
pitched_pointer, struct cudaPitchedPtr, address=ptr pitch=pitch width=xsize height=ysize;
runtime_copy_3d, struct cudaMemcpy3DParms, from.array=srcArray from.position=srcPos
    from.pointer=srcPtr to.array=dstArray to.pointer=dstPtr extent=extent;
driver_copy_2d, CUDA_MEMCPY2D, from.x=srcXInBytes from.y=srcY from.type=srcMemoryType
    from.host=srcHost from.device=srcDevice from.array=srcArray from.pitch=srcPitch to.x=dstXInBytes
    to.y=dstY to.type=dstMemoryType to.host=dstHost to.device=dstDevice to.array=dstArray
    to.pitch=dstPitch width=WidthInBytes height=Height;
driver_copy_3d, CUDA_MEMCPY3D, from.position.x=srcXInBytes from.position.y=srcY
    from.type=srcMemoryType from.host=srcHost from.device=srcDevice from.array=srcArray
    from.pitch=srcPitch to.position.x=dstXInBytes to.position.y=dstY to.type=dstMemoryType
    to.host=dstHost to.device=dstDevice to.array=dstArray to.pitch=dstPitch from.height=srcHeight
    to.height=dstHeight extent.z=Depth;
node_params, <struct cudaGraphNodeParams, type=type of.kernel.grid=kernel.gridDim
    of.copy.params=memcpy.copyParams of.set.height=memset.height of.host.data=host.userData
    of.child=graph.graph of.freed=free.dptr;
node_params, <CUgraphNodeParams, of.driver_kernel.kernel=kernel.kern
    of.driver_copy.params=memcpy.copyParams;
allocation_node_params, struct cudaMemAllocNodeParams, size=bytesize address=dptr;
allocation_node_params, CUDA_MEM_ALLOC_NODE_PARAMS, size=bytesize address=dptr;
conditional_node_params, <struct cudaConditionalNodeParams, count=size bodies=phGraph_out;
conditional_node_params, <CUDA_CONDITIONAL_NODE_PARAMS, count=size bodies=phGraph_out;
update_result, cudaGraphExecUpdateResultInfo, outcome=result from_node=errorFromNode;
channel_format, struct cudaChannelFormatDesc, w=w kind=f;
physical_properties, <CUmemAllocationProp, location_type=location.type ordinal=location.id;
driver_array_2d, CUDA_ARRAY_DESCRIPTOR, height=Height format.channels=NumChannels;
driver_array_3d, CUDA_ARRAY3D_DESCRIPTOR, extent.z=Depth format.type=Format flags=Flags;
runtime_resource, <struct cudaResourceDesc, address=res.linear.devPtr format=res.linear.desc
    sizes.width=res.linear.sizeInBytes sizes.pitch=res.pitch2D.pitchInBytes;
driver_resource, <CUDA_RESOURCE_DESC, address=res.linear.devPtr format.type=res.linear.format
    sizes.width=res.linear.sizeInBytes sizes.pitch=res.pitch2D.pitchInBytes;
nvml_memory, nvmlMemory_t, total=total free=free used=used;
nvml_memory_v2, nvmlMemory_v2_t, version=version total=total free=free used=used;
"""
_BARE_ENUMS = ("cudaFuncCache", "cudaSharedMemConfig")
NUMBERS = """
OK=CUDA_SUCCESS INVALID_VALUE=cudaErrorInvalidValue OUT_OF_MEMORY=CUDA_ERROR_OUT_OF_MEMORY
SHUTTING_DOWN=CUDA_ERROR_DEINITIALIZED INVALID_PITCH=cudaErrorInvalidPitchValue
INVALID_SYMBOL=cudaErrorInvalidSymbol MISSING_CONFIGURATION=cudaErrorMissingConfiguration
INVALID_DEVICE_FUNCTION=cudaErrorInvalidDeviceFunction INVALID_DEVICE=CUDA_ERROR_INVALID_DEVICE
INVALID_CONTEXT=CUDA_ERROR_INVALID_CONTEXT UNSUPPORTED_LIMIT=CUDA_ERROR_UNSUPPORTED_LIMIT
FILE_NOT_FOUND=CUDA_ERROR_FILE_NOT_FOUND INVALID_HANDLE=CUDA_ERROR_INVALID_HANDLE
ILLEGAL_STATE=CUDA_ERROR_ILLEGAL_STATE NOT_FOUND=CUDA_ERROR_NOT_FOUND
NOT_SUPPORTED=CUDA_ERROR_NOT_SUPPORTED LAUNCH_COOPERATIVE=cudaLaunchAttributeCooperative
ALREADY_REGISTERED=cudaErrorHostMemoryAlreadyRegistered EVENT_WITHOUT_TIMING=cudaEventDisableTiming
ARRAY_SPARSE=cudaArraySparse ARRAY_DEFERRED=CUDA_ARRAY3D_DEFERRED_MAPPING
RESOURCE_LINEAR=cudaResourceTypeLinear RESOURCE_PITCHED=CU_RESOURCE_TYPE_PITCH2D
FORMAT_U16=CU_AD_FORMAT_UNSIGNED_INT16 FORMAT_U32=CU_AD_FORMAT_UNSIGNED_INT32
FORMAT_S16=CU_AD_FORMAT_SIGNED_INT16 FORMAT_S32=CU_AD_FORMAT_SIGNED_INT32
FORMAT_HALF=CU_AD_FORMAT_HALF FORMAT_FLOAT=CU_AD_FORMAT_FLOAT
LAUNCH_CLUSTER=CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
LAUNCH_CARVEOUT=cudaLaunchAttributePreferredSharedMemoryCarveout
FUNCTION_MAX_THREADS=CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
FUNCTION_STATIC_SHARED=CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
FUNCTION_CONSTANT_BYTES=CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES
FUNCTION_STACK_BYTES=CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
FUNCTION_REGISTERS=CU_FUNC_ATTRIBUTE_NUM_REGS
FUNCTION_MAX_DYNAMIC_SHARED=cudaFuncAttributeMaxDynamicSharedMemorySize
FUNCTION_CARVEOUT=cudaFuncAttributePreferredSharedMemoryCarveout
FUNCTION_CLUSTER_X=cudaFuncAttributeRequiredClusterWidth
FUNCTION_CLUSTER_Y=CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
FUNCTION_CLUSTER_Z=cudaFuncAttributeRequiredClusterDepth
FUNCTION_NON_PORTABLE_CLUSTER=cudaFuncAttributeNonPortableClusterSizeAllowed
FUNCTION_CLUSTER_POLICY=cudaFuncAttributeClusterSchedulingPolicyPreference
DEVICE_WARP_SIZE=cudaDevAttrWarpSize DEVICE_TEXTURE_ALIGNMENT=cudaDevAttrTextureAlignment
DEVICE_SM_COUNT=cudaDevAttrMultiProcessorCount DEVICE_MAJOR=cudaDevAttrComputeCapabilityMajor
DEVICE_MINOR=cudaDevAttrComputeCapabilityMinor
DEVICE_SHARED_OPT_IN=CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
POINTER_CONTEXT=CU_POINTER_ATTRIBUTE_CONTEXT POINTER_MEMORY_TYPE=CU_POINTER_ATTRIBUTE_MEMORY_TYPE
POINTER_ON_DEVICE=CU_POINTER_ATTRIBUTE_DEVICE_POINTER
POINTER_ON_HOST=CU_POINTER_ATTRIBUTE_HOST_POINTER POINTER_IS_MANAGED=CU_POINTER_ATTRIBUTE_IS_MANAGED
POINTER_ORDINAL=CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
POINTER_RANGE_START=CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
POINTER_RANGE_SIZE=CU_POINTER_ATTRIBUTE_RANGE_SIZE MEMORY_UNREGISTERED=cudaMemoryTypeUnregistered
MEMORY_HOST=CU_MEMORYTYPE_HOST MEMORY_DEVICE=cudaMemoryTypeDevice
MEMORY_MANAGED=cudaMemoryTypeManaged TENSOR_MAP_BYTES=sizeof(CUtensorMap)
POOL_RELEASE_THRESHOLD=CU_MEMPOOL_ATTR_RELEASE_THRESHOLD DRIVER_MEMORY_ARRAY=CU_MEMORYTYPE_ARRAY
HOST_ALLOC_MAPPED=cudaHostAllocMapped NODE_KERNEL=cudaGraphNodeTypeKernel
NODE_COPY=cudaGraphNodeTypeMemcpy NODE_MEMSET=cudaGraphNodeTypeMemset
NODE_HOST=cudaGraphNodeTypeHost
NODE_GRAPH=CU_GRAPH_NODE_TYPE_GRAPH NODE_EMPTY=CU_GRAPH_NODE_TYPE_EMPTY
NODE_WAIT_EVENT=cudaGraphNodeTypeWaitEvent NODE_RECORD_EVENT=cudaGraphNodeTypeEventRecord
NODE_ALLOCATE=cudaGraphNodeTypeMemAlloc NODE_FREE=cudaGraphNodeTypeMemFree
NODE_CONDITIONAL=CU_GRAPH_NODE_TYPE_CONDITIONAL
NOT_INITIALIZED=CUDA_ERROR_NOT_INITIALIZED CAPTURE_UNSUPPORTED=cudaErrorStreamCaptureUnsupported
CAPTURE_INVALIDATED=cudaErrorStreamCaptureInvalidated UPDATE_FAILED=cudaErrorGraphExecUpdateFailure
CAPTURE_IMPLICIT=cudaErrorStreamCaptureImplicit LAUNCH_IGNORED=cudaLaunchAttributeIgnore
LAUNCH_ACCESS_WINDOW=cudaLaunchAttributeAccessPolicyWindow
LAUNCH_DEPENDENT_EVENT=cudaLaunchAttributeProgrammaticEvent
LAUNCH_PREFERRED_CLUSTER=cudaLaunchAttributePreferredClusterDimension
LAUNCH_COMPLETION_EVENT=cudaLaunchAttributeLaunchCompletionEvent
JIT_MAX_REGISTERS=CU_JIT_MAX_REGISTERS
JIT_THREADS_PER_BLOCK=CU_JIT_THREADS_PER_BLOCK JIT_INFO_LOG=CU_JIT_INFO_LOG_BUFFER
JIT_ERROR_LOG=CU_JIT_ERROR_LOG_BUFFER JIT_MAX_THREADS_PER_BLOCK=CU_JIT_MAX_THREADS_PER_BLOCK
JIT_OVERRIDE_DIRECTIVES=CU_JIT_OVERRIDE_DIRECTIVE_VALUES LEGACY_STREAM=(long)cudaStreamLegacy
PER_THREAD_STREAM=(long)CU_STREAM_PER_THREAD STREAM_NON_BLOCKING=cudaStreamNonBlocking
EVENT_EXTERNAL=cudaEventRecordExternal EVENT_EXTERNAL=cudaEventWaitExternal
CAPTURE_GLOBAL=cudaStreamCaptureModeGlobal CAPTURE_RELAXED=cudaStreamCaptureModeRelaxed
CAPTURE_IS_ACTIVE=cudaStreamCaptureStatusActive EXTRA_END=CU_LAUNCH_PARAM_END_AS_INT
UPDATE_TOPOLOGY_CHANGED=cudaGraphExecUpdateErrorTopologyChanged
UPDATE_TYPE_CHANGED=cudaGraphExecUpdateErrorNodeTypeChanged
INSTANTIATE_AUTO_FREE=cudaGraphInstantiateFlagAutoFreeOnLaunch
EXTRA_BUFFER_SIZE=CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT
LOOK_UP_PER_THREAD=CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
NO_DEVICE=cudaErrorNoDevice NOT_READY=cudaErrorNotReady WAIT_TIMED_OUT=CUDA_ERROR_TIMEOUT
PEER_ALREADY_ENABLED=cudaErrorPeerAccessAlreadyEnabled DEVICE_PCI_BUS=cudaDevAttrPciBusId
PEER_NOT_ENABLED=cudaErrorPeerAccessNotEnabled LOCATION_DEVICE=CU_MEM_LOCATION_TYPE_DEVICE
PEER_ACCESS_SUPPORTED=cudaDevP2PAttrAccessSupported
FATBIN_WRAPPER_MAGIC=FATBINC_MAGIC FATBIN_WRAPPER_LINKED=FATBINC_LINK_VERSION
"""
NUMBERS_OF_13 = """
LAUNCH_CLUSTER_MODE=cudaLaunchAttributePortableClusterSizeMode
LAUNCH_SHARED_MODE=cudaLaunchAttributeSharedMemoryMode
CLUSTER_MODE_NON_PORTABLE=cudaLaunchPortableClusterModeAllowNonPortable
FUNCTION_SHARED_MODE=CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE FUNCTION_ATTRIBUTES=CU_FUNC_ATTRIBUTE_MAX
RUNTIME_FUNCTION_SHARED_MODE=cudaFuncAttributeSharedMemoryMode
TYPE_BOOLEAN=CUDNN_TYPE_BOOLEAN TYPE_INT64=CUDNN_TYPE_INT64 TYPE_INT32=CUDNN_TYPE_INT32
TYPE_CHAR=CUDNN_TYPE_CHAR HEURISTIC_RESULTS=CUDNN_ATTR_ENGINEHEUR_RESULTS
CONFIG_ENGINE=CUDNN_ATTR_ENGINECFG_ENGINE PLAN_CONFIG=CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
GRAPH_ENGINE_COUNT=CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT DATA_FLOAT=CUDNN_DATA_FLOAT
DATA_DOUBLE=CUDNN_DATA_DOUBLE CELL_LSTM=CUDNN_LSTM CELL_GRU=CUDNN_GRU NO_BIAS=CUDNN_RNN_NO_BIAS
TYPE_DESCRIPTOR=CUDNN_TYPE_BACKEND_DESCRIPTOR TENSOR_DATA_TYPE=CUDNN_ATTR_TENSOR_DATA_TYPE
DNN_NOT_SUPPORTED=CUDNN_STATUS_NOT_SUPPORTED BACKEND_GRAPH=CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
BACKEND_CONVOLUTION_FORWARD=CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
BACKEND_CONVOLUTION_FILTER=CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR
BACKEND_CONVOLUTION_DATA=CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
BACKEND_TENSOR=CUDNN_BACKEND_TENSOR_DESCRIPTOR
BACKEND_MATMUL=CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR
BACKEND_ATTENTION_FORWARD=CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR
BACKEND_ATTENTION_BACKWARD=CUDNN_BACKEND_OPERATION_SDPA_BWD_DESCRIPTOR
BLAS_INVALID_VALUE=CUBLAS_STATUS_INVALID_VALUE BLAS_EXECUTION_FAILED=CUBLAS_STATUS_EXECUTION_FAILED
BLAS_NOT_SUPPORTED=CUBLAS_STATUS_NOT_SUPPORTED LAYOUT_TYPE=CUBLASLT_MATRIX_LAYOUT_TYPE
LAYOUT_ORDER=CUBLASLT_MATRIX_LAYOUT_ORDER LAYOUT_ROWS=CUBLASLT_MATRIX_LAYOUT_ROWS
LAYOUT_COLUMNS=CUBLASLT_MATRIX_LAYOUT_COLS LAYOUT_LEADING=CUBLASLT_MATRIX_LAYOUT_LD
MATMUL_COMPUTE_TYPE=CUBLASLT_MATMUL_DESC_COMPUTE_TYPE MATMUL_TRANSPOSE_A=CUBLASLT_MATMUL_DESC_TRANSA
MATMUL_TRANSPOSE_B=CUBLASLT_MATMUL_DESC_TRANSB MATMUL_A_SCALE_MODE=CUBLASLT_MATMUL_DESC_A_SCALE_MODE
MATMUL_B_SCALE_MODE=CUBLASLT_MATMUL_DESC_B_SCALE_MODE FIRST_NARROW_FLOAT=CUDA_R_8F_E4M3
BLAS_NOT_INITIALIZED=CUBLAS_STATUS_NOT_INITIALIZED
COLLECTIVE_INVALID_ARGUMENT=ncclInvalidArgument COLLECTIVE_INVALID_USAGE=ncclInvalidUsage
COLLECTIVE_REMOTE_ERROR=ncclRemoteError UNIQUE_ID_BYTES=sizeof(ncclUniqueId)
NO_COLOR=NCCL_SPLIT_NOCOLOR ELEMENT_INT8=ncclInt8 ELEMENT_INT32=ncclInt32 ELEMENT_INT64=ncclInt64
ELEMENT_HALF=ncclHalf ELEMENT_FLOAT=ncclFloat ELEMENT_DOUBLE=ncclDouble ELEMENT_BFLOAT=ncclBfloat16
ELEMENT_TYPES=ncclNumTypes SUM=ncclSum PRODUCT=ncclProd MAXIMUM=ncclMax MINIMUM=ncclMin
AVERAGE=ncclAvg
FFT_D2Z=CUFFT_D2Z FFT_Z2D=CUFFT_Z2D FFT_Z2Z=CUFFT_Z2Z REAL_DOUBLE=CUDA_R_64F
COMPLEX_DOUBLE=CUDA_C_64F
HEURISTIC_RESULT_BYTES=sizeof(cublasLtMatmulHeuristicResult_t)
"""
LIMITS = {
    "max_threads_per_block": "MaxThreadsPerBlock",
    "max_block_dim": "MaxBlockDimX",
    "max_grid_dim": "MaxGridDimX",
    "max_shared_per_block": "MaxSharedMemoryPerBlock",
    "warp_size": "WarpSize",
    "max_regs_per_block": "MaxRegistersPerBlock",
    "sm_count": "MultiProcessorCount",
    "integrated": "Integrated",
    "max_threads_per_sm": "MaxThreadsPerMultiProcessor",
    "compute_capability": "ComputeCapabilityMajor",
    "max_shared_per_sm": "MaxSharedMemoryPerMultiprocessor",
    "max_regs_per_sm": "MaxRegistersPerMultiprocessor",
    "cooperative": "CooperativeLaunch",
    "max_shared_per_block_optin": "MaxSharedMemoryPerBlockOptin",
    "max_blocks_per_sm": "MaxBlocksPerMultiprocessor",
    "reserved_shared_per_block": "ReservedSharedMemoryPerBlock",
    "clusters": "ClusterLaunch",
}


def assert_in_c(toolkit, conditions):
    """Have the compiler test each condition. CUDA 12's wheel lacks the header of the wrapper."""
    wanted = ["cuda_runtime_api.h", "cuda.h", "nvml.h", *headers.LIBRARY_HEADERS * (toolkit == 13)]
    wanted += [headers.CUDA / "include/fatbinary_section.h", *SOURCES.glob("*abi.h")]
    lines = [f'#include "{header}"' for header in wanted]
    lines += [f'_Static_assert({each}, "{each}");' for each in conditions]
    Path("abi.c").write_text("\n".join(lines))
    command = ["cc", "-w", "-fsyntax-only", *headers.include_flags(toolkit), "abi.c"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, "\n".join(re.findall(r"error: .*", done.stderr))


def same_field(ours, theirs, field, their_field):
    yield f"offsetof({ours}, {field}) == offsetof({theirs}, {their_field})"
    yield f"sizeof((({ours} *)0)->{field}) == sizeof((({theirs} *)0)->{their_field})"


@TOOLKITS
def test_structs(toolkit):
    conditions, layouts = [], [entry.strip().split(", ") for entry in LAYOUTS.split(";")[:-1]]
    for ours, theirs, fields in layouts:
        comparison = "<=" if theirs[0] == "<" else "=="
        ours, theirs = f"struct {ours}", theirs.lstrip("<")
        conditions.append(f"sizeof({ours}) {comparison} sizeof({theirs})")
        for pair in fields.split():
            conditions += same_field(ours, theirs, *pair.split("="))
    assert_in_c(toolkit, conditions)
    declared = re.findall(r"^struct (\w+) {", (SOURCES / "abi.h").read_text(), re.M)
    parts = {"array_format", "texture_sizes"}  # which CUDA has only as fields of other structs
    assert set(declared) - parts == {ours for ours, _, _ in layouts}


@TOOLKITS
def test_numbers(toolkit):
    pairs = (NUMBERS + NUMBERS_OF_13 * (toolkit == 13)).split()
    assert_in_c(toolkit, [pair.replace("=", " == ") for pair in pairs])
    text = "".join(path.read_text() for path in SOURCES.glob("*abi.h"))
    declared = re.findall(r"\b[A-Z][A-Z_\d]+\b", " ".join(re.findall(r"enum[^{;]*{([^}]*)}", text)))
    assert set(declared) == set(re.findall(r"(\w+)=", NUMBERS + NUMBERS_OF_13))


@TOOLKITS
def test_device_properties_and_attributes(toolkit):
    table, kind = read_table("device.toml"), "struct cudaDeviceProp"
    conditions = [f"sizeof({kind}) == {table['property_bytes'][str(toolkit)]}"]
    conditions += [f"offsetof({kind}, uuid) == 256", f"offsetof({kind}, totalGlobalMem) == 288"]
    for name, offset, form, attributes in list_property_fields(toolkit):
        size = 8 if form == "<Q" else 4 * len(attributes)
        conditions += [f"offsetof({kind}, {name}) == {offset}"]
        conditions += [f"sizeof((({kind} *)0)->{name}) == {size}"]
    conditions += [f"cudaDevAttr{LIMITS[name]} == {n}" for name, n in table["limits"].items()]
    assert_in_c(toolkit, conditions)


def test_the_errors_that_the_c_gives_have_cudas_names():
    text = (SOURCES / "abi.h").read_text().partition("};")[0]
    numbers = list(map(int, re.findall(r"= (\d+),", text)))
    assert_in_c(13, [f"{describe_error(n, is_runtime=True)[0]} == {n}" for n in numbers])


def test_the_list_of_functions_is_current():
    assert headers.FUNCTIONS.read_text() == headers.functions_file()


def test_the_newest_version_of_each_driver_function_is_a_symbol_of_cuda_h():
    declared = headers.declarations(13)
    for name in headers.driver_versions().keys() & {re.sub(r"_v\d$", "", n) for n in declared}:
        assert find_driver_symbol(name, 99_000) in declared


def size_of(parameter, sizes):
    """A parameter's size, or the name of its struct."""
    size = 8 if parameter.is_pointer else sizes.get(parameter.type, "struct")
    return 8 if size == "handle" else size


@TOOLKITS
def test_each_body_takes_the_first_parameters_of_its_function(toolkit):
    command = ["cc", "-E", "-P", *LANGUAGE_FLAGS, "-D__attribute__(x)=", *SOURCES.glob("*.c")]
    source = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    bodies, sizes = headers.parse_functions(source, r"vyre\w+", "{"), headers.type_sizes(toolkit)
    sizes = sizes | {"uint16_t": 2}
    wrong, compared = [], 0
    for name, parameters in headers.declarations(toolkit).items():
        if body := find_body(name, toolkit, bodies):
            ours = [size_of(each, sizes) for each in bodies[body]]
            theirs = [size_of(each, sizes) for each in parameters]
            compared += 1
            if ours != theirs[: len(ours)]:
                wrong.append((name, ours, theirs))
    assert wrong == [] and compared > 250
    assert {f"vyre_{body}" for body in read_table("calls.toml")["same"].values()} <= bodies.keys()


@TOOLKITS
def test_each_output_is_a_pointer_to_that_many_bytes(toolkit):
    conditions = []
    for name, parameters in headers.declarations(toolkit).items():
        for position, size, _ in find_outputs(name):
            output = headers.integer_parameters(parameters)[position]
            assert output.is_pointer and not output.is_const, name
            kind = f"enum {output.type}" if output.type in _BARE_ENUMS else output.type
            conditions.append(f"sizeof({kind}) == {size} /* {name} */")
    assert len(conditions) > 30
    assert_in_c(toolkit, conditions)
