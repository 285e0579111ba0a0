"""CUDA's error numbers, and the limits that are the same on every GPU.

Limits that differ between GPUs are in the catalog. A test holds these to it.
"""

LOG_FILE_VARIABLE = "CUDA_LOG_FILE"  # the driver says there why it refuses a call

WARP_SIZE = 32
MAX_THREADS_PER_BLOCK = 1024
MAX_REGISTERS = 255  # per thread
MAX_BARRIERS = 16  # per block
SHARED_BYTES_WITHOUT_OPT_IN = 49_152
PORTABLE_CLUSTER_BLOCKS = 8
SMALL_PARAMETER_BYTES = 4096  # what every GPU, driver and toolkit takes
LARGE_PARAMETERS_CUDA = (12, 1)  # the first release that takes more
OLD_PTXAS_PARAMETER_BYTES = 4352  # what ptxas compiles in the PTX of earlier releases
FIRST_WITH_CLUSTERS = (9, 0)
FIRST_CUDA_WITH_BLOCK_SIZE = (13, 0)  # `__block_size__`
CLUSTERED_BLOCKS_PER_SM = 8  # the most that one measurement, on a B200, found in a cluster launch
FIRST_WITH_VIRTUAL_RESOURCES = (10, 0)
VIRTUAL_RESOURCES_PER_SM = 128  # from cuda_occupancy.h
TENSOR_MEMORY_SMS = range(100, 120)
TENSOR_MEMORY_COLUMNS = 512
TENSOR_MEMORY_COLUMNS_BY_SM = {107: 576}  # where Triton 3.8 allows more
OVERSIZED_SHARED_BYTES_BY_SM = {107: 334_848}  # per block, in the mode of that name
FIRST_SM_WITH_SUFFIX = {"": 0, "a": 90, "f": 100}
FIRST_CUDA_WITH_SUFFIX = {"": (0, 0), "a": (12, 0), "f": (12, 9)}
OLDEST_SM_IN_CUDA_13 = 75
ORIN_SM = 87
TEGRA_SMS = frozenset({53, 62, 72, ORIN_SM})  # Jetsons that share no cubins with their family

# The driver and the runtime share these numbers.
INVALID_VALUE = 1
OUT_OF_MEMORY = 2
INVALID_CONFIGURATION = 9
INSUFFICIENT_DRIVER = 35
INVALID_DEVICE_FUNCTION = 98
INVALID_IMAGE = 200
NO_BINARY_FOR_GPU = 209
INVALID_PTX = 218
JIT_COMPILER_NOT_FOUND = 221
UNSUPPORTED_PTX_VERSION = 222
JIT_COMPILATION_DISABLED = 223
INSUFFICIENT_LOADER_VERSION = 227
INVALID_SOURCE = 300
NOT_FOUND = 500
LAUNCH_OUT_OF_RESOURCES = 701
COOPERATIVE_LAUNCH_TOO_LARGE = 720
NOT_SUPPORTED = 801
INVALID_CLUSTER_SIZE = 912
