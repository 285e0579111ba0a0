// workspaces CASE MIB: a library works on 512 MiB, in a process that holds MIB in all.
#include <cudnn.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>
#include <string>

__global__ void idle() {}

int main(int, char **words) {
    const std::string name = words[1];
    const int side = 8192;  // squared, so many doubles or complex floats take 512 MiB
    double *data, *other;
    size_t bytes;
    cufftHandle plan;
    cudaMalloc(&data, 512 << 20);
    idle<<<1, 1>>>();
    if (name == "fft" || name == "destroyed-fft") cufftPlan2d(&plan, side, side, CUFFT_C2C);
    if (name == "destroyed-fft") cufftDestroy(plan);
    if (name == "double-fft") cufftPlan1d(&plan, side, CUFFT_Z2Z, side / 2);
    for (int turn = 0; turn < 2; turn++) {
        long long length = side;
        if (name == "two-ffts") cufftPlan3d(&plan, side, side / 4, 2, CUFFT_C2C);
        if (name != "callers-area") continue;
        cufftCreate(&plan), cufftSetAutoAllocation(plan, 0);
        cufftXtMakePlanMany(plan, 1, &length, nullptr, 1, 1, CUDA_C_32F, nullptr, 1, 1, CUDA_C_32F,
                            side, &bytes, CUDA_C_32F);
    }
    if (name == "real-fft") cufftPlan1d(&plan, side, CUFFT_R2C, side);
    if (name == "prime-fft") cufftPlan1d(&plan, 131 * 64, CUFFT_C2C, 8004);
    if (name == "radix-127-fft") cufftPlan1d(&plan, 127 * 64, CUFFT_C2C, 8256);
    if (name.find("solver") != name.npos) {
        cusolverDnHandle_t solver;
        cusolverDnCreate(&solver);
        int count, n = name == "small-solver" ? 8 : side;
        if (name == "typed-solver")
            cusolverDnXpotrf_bufferSize(solver, nullptr, CUBLAS_FILL_MODE_LOWER, n, CUDA_C_32F, data, n,
                                        CUDA_C_32F, &bytes, &bytes);
        else if (name == "batched-solver")
            cusolverDnSsyevjBatched_bufferSize(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER,
                                               32, nullptr, 32, nullptr, &count, nullptr, 1 << 17);
        else
            cusolverDnDgetrf_bufferSize(solver, 2 * n, n / 2, data, 2 * n, &count);
    }
    if (name == "sparse" || name == "sparse-descriptor") {
        cusparseHandle_t sparse;
        cusparseSpMatDescr_t matrix;
        cusparseCreate(&sparse);
        cusparseCreateCoo(&matrix, 1 << 20, 1 << 20, side * side, data, data, data, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
        if (name == "sparse")
            cusparseXcoosort_bufferSizeExt(sparse, 1 << 20, 1 << 20, side * side, nullptr, nullptr, &bytes);
        else
            cusparseSpMV_bufferSize(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, nullptr, matrix, nullptr,
                                    nullptr, nullptr, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes);
    }
    if (name.find("lstm") != name.npos) {  // whose 64 floats of state take 512 MiB in all
        cudnnRNNDataDescriptor_t input;
        cudnnCreateRNNDataDescriptor(&input);
        cudnnSetRNNDataDescriptor(input, CUDNN_DATA_FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, 256,
                                  name == "small-lstm" ? 1 : name == "lstm" ? side : side / 2, 64, nullptr, nullptr);
        cudnnRNNDescriptor_t network;
        cudnnCreateRNNDescriptor(&network);
        cudnnSetRNNDescriptor_v8(network, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM, CUDNN_RNN_NO_BIAS,
                                 CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT,
                                 CUDNN_DATA_FLOAT, CUDNN_DEFAULT_MATH, 64, 64, 64, 2, nullptr, 0);
        cudnnGetRNNTempSpaceSizes(nullptr, network, CUDNN_FWD_MODE_TRAINING, input, &bytes, &bytes);
        for (int call = 0; call < 3 && name.find("three") != name.npos; call++) {  // of half that each
            cudnnRNNForward(nullptr, network, CUDNN_FWD_MODE_TRAINING, nullptr, input, data, input, data,
                            nullptr, data, data, nullptr, data, data, 0, data, 0, data, bytes,
                            data + 64 * call);
            if (name == "three-lstm-steps")
                cudnnRNNBackwardData_v8(nullptr, network, nullptr, input, data, data, input, data, nullptr,
                                        data, data, data, nullptr, data, data, data, 0, data, 0, data,
                                        bytes, data + 64 * call);
        }
    }
    if (name == "all-to-all" || name == "all-reduce") {
        ncclComm_t ranks[8];
        ncclCommInitAll(ranks, 8, nullptr);
        ncclGroupStart();
        for (int rank = 0; rank < 8; rank++) {
            cudaSetDevice(rank), cudaMalloc(&other, 1024);
            if (name == "all-reduce") ncclAllReduce(other, other, 1, ncclInt, ncclSum, ranks[rank], 0);
            for (int peer = 0; name == "all-to-all" && peer < 8; peer++) {
                ncclSend(other, 1, ncclDouble, peer, ranks[rank], 0);
                ncclRecv(other + 1 + peer, 1, ncclDouble, peer, ranks[rank], 0);
            }
        }
        ncclGroupEnd();
        for (int rank = 7; rank >= 0; rank--) cudaSetDevice(rank), cudaDeviceSynchronize();
    }
    return cudaMalloc(&other, (std::stoul(words[2]) - 512) << 20);
}
