__global__ void any() {}
__global__ void __launch_bounds__(128) bounded() {}
void call_any(const dim3 &grid, const dim3 &block) { any<<<grid, block>>>(); }
void call_bounded(const dim3 &grid, const dim3 &block) { bounded<<<grid, block>>>(); }
void call_wide(int cols) { if (cols > 8192) bounded<<<cols, 256>>>(); }
