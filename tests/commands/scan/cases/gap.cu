__global__ void layer_norm(float *out) {
    __shared__ float sums[64];
    sums[threadIdx.x] = *out;
    __syncthreads();
    *out = sums[63 - threadIdx.x];
}
void launch(float *out, int cols) {
    int bytes = cols * 2;
    if (bytes > 48 * 1024) cudaFuncSetAttribute(layer_norm, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    layer_norm<<<1, 64, bytes>>>(out);
}
