// Prints CUDA's answers to calls that it may refuse: one line for each case, with each call's code.
// It runs on a real GPU as well: nvcc -arch=native answers.cu -lcuda && ./a.out [CASE...]
#include <algorithm>
#include <cstdio>
#include <cuda.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <tuple>
#include <unistd.h>
#include <vector>

__global__ void put(int *p) { p[threadIdx.x] = 1; }
__global__ void other(int *p) { p[threadIdx.x] = 2; }
#if __CUDA_ARCH__ >= 900 || !defined __CUDA_ARCH__
#define PAIRS __cluster_dims__(2, 1, 1)
#else
#define PAIRS
#endif
__global__ void PAIRS paired(int *p) { p[threadIdx.x] = 3; }
void not_a_kernel(int *) {}
const char PTX[] = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u64 p) { ret; }\n";

std::string line;
std::vector<std::tuple<std::string, int, void (*)()>> cases;
int *p, host[256];
void *arguments[] = {&p};
cudaStream_t s, t, lone;  // `lone` doesn't wait for the legacy stream
cudaEvent_t e, f;
cudaGraph_t g, h;
cudaGraphExec_t x;
CUcontext context;
CUmodule module;
CUfunction k;

void show(long code) { line += " " + std::to_string(code), cudaGetLastError(); }
void start() {
    cudaMalloc(&p, 1 << 20);
    cudaStreamCreate(&s), cudaStreamCreate(&t), cudaStreamCreateWithFlags(&lone, cudaStreamNonBlocking);
    cudaEventCreate(&e), cudaEventCreate(&f);
    put<<<1, 32>>>(p), other<<<1, 32>>>(p);
    cudaEventRecord(e), cudaEventRecord(f), cudaDeviceSynchronize();
    cuCtxGetCurrent(&context), cuModuleLoadData(&module, PTX), cuModuleGetFunction(&k, module, "k");
}
#define BARE(name, ...) int case_##name = (cases.push_back({#name, __LINE__, [] { __VA_ARGS__; }}), 0);
#define CASE(name, ...) BARE(name, start(); __VA_ARGS__)
#define LAUNCH(stream) cudaLaunchKernel((void *)put, 1, 32, arguments, 0, stream)
#define DRIVER_LAUNCH(stream) cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr)
#define BEGIN(stream, mode) cudaStreamBeginCapture(stream, cudaStreamCaptureMode##mode)
#define END(stream) show(cudaStreamEndCapture(stream, &g))
#define THREAD(...) std::thread([&] { __VA_ARGS__; }).join()
#define CHILD(...) if (!fork()) _exit((__VA_ARGS__) % 256); int status; wait(&status); show(WIFEXITED(status) ? WEXITSTATUS(status) : -1)

// A call in a capture: its code, that of a later launch, and that of the end.
#define DURING(name, stream, mode, ...) CASE(name, BEGIN(stream, mode); LAUNCH(stream); __VA_ARGS__; show(LAUNCH(stream)); END(stream))
#define IN(name, call) DURING(capture_##name, lone, Global, show(call)) DURING(relaxed_##name, lone, Relaxed, show(call)) \
    DURING(thread_##name, lone, Global, THREAD(cudaSetDevice(0); show(call)))
void *q;
float ms;
size_t bytes, total;
cudaStreamCaptureStatus state;
cudaStreamCaptureMode relaxed = cudaStreamCaptureModeRelaxed;
IN(sync_stream, cudaStreamSynchronize(lone))
IN(query_stream, cudaStreamQuery(lone))
IN(sync_other_stream, cudaStreamSynchronize(t))
IN(query_other_stream, cudaStreamQuery(t))
IN(sync_device, cudaDeviceSynchronize())
IN(sync_context, cuCtxSynchronize())
IN(sync_old_event, cudaEventSynchronize(e))
IN(query_old_event, cudaEventQuery(e))
IN(time_old_events, cudaEventElapsedTime(&ms, e, f))
IN(malloc, cudaMalloc(&q, 64))
IN(driver_malloc, cuMemAlloc((CUdeviceptr *)&q, 64))
IN(malloc_host, cudaMallocHost(&q, 64))
IN(malloc_managed, cudaMallocManaged(&q, 64))
IN(malloc_async_elsewhere, cudaMallocAsync(&q, 64, t))
IN(host_register, cudaHostRegister(host, sizeof host, 0))
IN(free, cudaFree(p))
IN(free_null, cudaFree(nullptr))
IN(memcpy, cudaMemcpy(host, p, 4, cudaMemcpyDefault))
IN(memset, cudaMemset(p, 0, 4))
IN(memcpy_pageable, cudaMemcpyAsync(host, p, 4, cudaMemcpyDefault, lone))
IN(launch_on_legacy, LAUNCH(0))
IN(load_module, cuModuleLoadData(&module, PTX))
IN(unload_module, cuModuleUnload(module))
IN(set_limit, cudaDeviceSetLimit(cudaLimitStackSize, 2048))
IN(memory_info, cudaMemGetInfo(&bytes, &bytes))
IN(create_stream, cudaStreamCreate(&t))
IN(callback, cudaStreamAddCallback(lone, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0))
IN(begin_again, BEGIN(lone, Global))
IN(wait_old_event, cudaStreamWaitEvent(lone, e))
IN(wait_external_event, cudaStreamWaitEvent(lone, e, cudaEventWaitExternal))
IN(sync_event, (cudaEventRecord(e, lone), cudaEventSynchronize(e)))
IN(query_event, (cudaEventRecord(e, lone), cudaEventQuery(e)))
IN(time_event, (cudaEventRecord(f, lone), cudaEventElapsedTime(&ms, e, f)))
DURING(blocking_launch_on_legacy, s, Global, show(LAUNCH(0)))
DURING(blocking_relaxed_launch_on_legacy, s, Relaxed, show(LAUNCH(0)))
DURING(blocking_launch_per_thread, s, Global, show(LAUNCH(cudaStreamPerThread)))
DURING(blocking_memcpy, s, Global, show(cudaMemcpy(host, p, 4, cudaMemcpyDefault)))
DURING(blocking_memset, s, Global, show(cudaMemset(p, 0, 4)))
DURING(blocking_sync_legacy, s, Global, show(cudaStreamSynchronize(0)))
DURING(blocking_record_on_legacy, s, Global, show(cudaEventRecord(e, 0)))
DURING(blocking_ask_legacy, s, Global, show(cudaStreamIsCapturing(0, &state)))
DURING(legacy_waits_for_capture, lone, Global, cudaEventRecord(e, lone); show(cudaStreamWaitEvent(0, e)))
DURING(exchanged_mode_malloc, s, Global, cudaThreadExchangeStreamCaptureMode(&relaxed); show(cudaMalloc(&q, 64)))
DURING(thread_local_malloc, s, ThreadLocal, show(cudaMalloc(&q, 64)))
DURING(thread_local_malloc_elsewhere, s, ThreadLocal, THREAD(show(cudaMalloc(&q, 64))))
DURING(refused_launch_in_capture, s, Global, show(cudaLaunchKernel((void *)put, 1, 2048, arguments, 0, s)))
DURING(invalidated_status, s, Global, cudaStreamSynchronize(s); cudaStreamIsCapturing(s, &state); show(state))
#define FORK cudaEventRecord(e, s); cudaStreamWaitEvent(t, e)
#define JOIN cudaEventRecord(f, t); cudaStreamWaitEvent(s, f)
DURING(fork_joined, s, Global, FORK; LAUNCH(t); JOIN)
DURING(fork_joined_through_third, s, Global, FORK; LAUNCH(t); cudaEventRecord(f, t); cudaStreamWaitEvent(lone, f); cudaEventRecord(f, lone); cudaStreamWaitEvent(s, f))
DURING(fork_unjoined, s, Global, FORK; LAUNCH(t))
#define FORKS(joined) for (int i = 0; i < 200; i++) { cudaStreamCreate(&t); FORK; LAUNCH(t); if (i < joined) { JOIN; } }
DURING(many_forks_joined, s, Global, FORKS(200))
DURING(many_forks_last_unjoined, s, Global, FORKS(199))
DURING(fork_unjoined_with_own_edges, s, Global, FORK; LAUNCH(t); cudaStreamUpdateCaptureDependencies(s, nullptr, nullptr, 0))
DURING(fork_without_work, s, Global, FORK)
DURING(fork_works_after_join, s, Global, FORK; JOIN; LAUNCH(t))
DURING(fork_destroyed, s, Global, FORK; LAUNCH(t); JOIN; show(cudaStreamDestroy(t)))
DURING(end_on_fork, s, Global, FORK; END(t))
DURING(end_in_other_thread, s, Global, THREAD(END(s)))
DURING(relaxed_end_in_other_thread, lone, Relaxed, THREAD(END(lone)))
DURING(merge_captures, s, Global, BEGIN(t, Global); LAUNCH(t); cudaEventRecord(e, t); show(cudaStreamWaitEvent(s, e)); END(t))
CASE(capture_legacy, show(BEGIN(0, Global)); show(BEGIN(cudaStreamLegacy, Relaxed)))
CASE(capture_per_thread, show(BEGIN(cudaStreamPerThread, Global)); show(LAUNCH(cudaStreamPerThread)); END(cudaStreamPerThread))
CASE(capture_null_per_thread, decltype(&cuStreamBeginCapture) begin; cuGetProcAddress("cuStreamBeginCapture", (void **)&begin, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr); show(begin(0, CU_STREAM_CAPTURE_MODE_GLOBAL)); END(cudaStreamPerThread))
DURING(wait_for_running_work, lone, Global, LAUNCH(t); cudaEventRecord(e, t); show(cudaStreamWaitEvent(lone, e)))
CASE(end_without_begin, END(s))
CASE(event_after_capture, BEGIN(s, Global); LAUNCH(s); cudaEventRecord(e, s); END(s); show(cudaEventQuery(e)); show(cudaEventSynchronize(e)); show(cudaStreamWaitEvent(t, e)))

// Graphs
#define GRAPH(graph, ...) BEGIN(s, Global); __VA_ARGS__; cudaStreamEndCapture(s, &graph)
#define UPDATE(name, ...) CASE(update_##name, GRAPH(g, LAUNCH(s)); cudaGraphInstantiate(&x, g, 0); GRAPH(h, __VA_ARGS__); \
    cudaGraphExecUpdateResultInfo info; show(cudaGraphExecUpdate(x, h, &info)); show(info.result))
UPDATE(other_kernel, other<<<2, 64, 0, s>>>(p))
UPDATE(more_nodes, LAUNCH(s); LAUNCH(s))
UPDATE(other_type, cudaMemsetAsync(p, 0, 4, s))
UPDATE(cooperative, cudaLaunchCooperativeKernel((void *)put, 1, 32, arguments, 0, s))
#define ALLOCATING(flags, ...) GRAPH(g, cudaMallocAsync(&q, 1 << 20, s); __VA_ARGS__); show(cudaGraphInstantiate(&x, g, flags)); show(cudaGraphLaunch(x, s))
CASE(relaunch_unfreed, ALLOCATING(0, LAUNCH(s)); show(cudaGraphLaunch(x, s)))
CASE(relaunch_freed, ALLOCATING(0, LAUNCH(s)); show(cudaFree(q)); show(cudaGraphLaunch(x, s)))
CASE(relaunch_freed_inside, ALLOCATING(0, cudaFreeAsync(q, s)); show(cudaGraphLaunch(x, s)))
CASE(relaunch_auto_free, ALLOCATING(cudaGraphInstantiateFlagAutoFreeOnLaunch, LAUNCH(s)); show(cudaGraphLaunch(x, s)))
CASE(capture_frees_other_memory, BEGIN(s, Global); show(cudaFreeAsync(p, s)); END(s))
CASE(graph_launch_in_capture, GRAPH(g, LAUNCH(s)); cudaGraphInstantiate(&x, g, 0); BEGIN(s, Global); show(cudaGraphLaunch(x, s)); END(s))

CASE(graph_twice, GRAPH(g, LAUNCH(s)); for (int i : {1, 2}) show(cudaGraphInstantiate(&x, g, 0)); show(cudaGraphClone(&h, g)))
CASE(allocating_graph_twice, ALLOCATING(0, cudaFreeAsync(q, s)); show(cudaGraphInstantiate(&x, g, 0) != 0))
CASE(allocating_graph_anew, ALLOCATING(0, cudaFreeAsync(q, s)); cudaGraphExecDestroy(x); show(cudaGraphInstantiate(&x, g, 0)); show(cudaGraphClone(&h, g) != 0))
CASE(graph_outlived, GRAPH(g, LAUNCH(s)); cudaGraphInstantiate(&x, g, 0); cudaGraphDestroy(g); show(cudaGraphLaunch(x, s)))
CASE(destroyed_graph, GRAPH(g, LAUNCH(s)); cudaGraphInstantiate(&x, g, 0); cudaGraphExecDestroy(x); show(cudaGraphLaunch(x, s)))
CASE(graph_footprint, ALLOCATING(0, cudaFreeAsync(q, s)); cudaStreamSynchronize(s); show(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &bytes)); show(bytes >= 1 << 20))
CASE(persisting_cache, int most; cudaDeviceGetAttribute(&most, cudaDevAttrMaxPersistingL2CacheSize, 0); show(most > 0); show(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, most)))
CASE(null_graph, show(cudaGraphLaunch(nullptr, s)))

// Contexts and handles
int count;
BARE(without_init, show(cuDeviceGetCount(&count)); show(cuDriverGetVersion(&count)); show(cuModuleLoadData(&module, PTX)); show(cuCtxGetCurrent(&context)); show(cuInit(1)))
BARE(without_context, cuInit(0); show(cuModuleLoadData(&module, PTX)); show(cuMemAlloc((CUdeviceptr *)&q, 64)); show(cuStreamCreate(&s, 0)); show(cuCtxGetDevice(&count)); show(cuCtxSynchronize()))
BARE(library_without_context, cuInit(0); CUlibrary library; CUkernel kernel; show(cuLibraryLoadData(&library, PTX, 0, 0, 0, 0, 0, 0)); show(cuLibraryGetKernel(&kernel, library, "k")); show(cuKernelGetFunction(&k, kernel)))
#define AFTER(name, call) BARE(context_after_##name, call; show(cuCtxGetCurrent(&context)); show(context != nullptr))
AFTER(count, cudaGetDeviceCount(&count))
AFTER(get_device, cudaGetDevice(&count))
AFTER(stream, cudaStreamCreate(&s))
AFTER(last_error, cudaGetLastError())
AFTER(entry_point, cudaGetDriverEntryPointByVersion("cuInit", &q, 12000, 0))
CASE(thread_launch, THREAD(show(DRIVER_LAUNCH(0))))
CASE(thread_launch_on_stream, THREAD(show(DRIVER_LAUNCH(s))))
CASE(thread_attribute, THREAD(show(cuFuncSetAttribute(k, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64)); show(cuModuleGetFunction(&k, module, "k")); show(cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, k, 32, 0))))
CASE(thread_with_context, THREAD(cuCtxSetCurrent(context); show(DRIVER_LAUNCH(0))))
CASE(other_context, CUcontext second; cuCtxCreate(&second, nullptr, 0, 0); show(DRIVER_LAUNCH(0)); show(LAUNCH(0)); show(LAUNCH(s)))
CASE(unloaded_module, cuModuleUnload(module); show(DRIVER_LAUNCH(0)))
CASE(destroyed_stream, cudaStreamDestroy(s); show(LAUNCH(s)))
CASE(stream_after_reset, cudaDeviceReset(); cudaMalloc(&p, 256); show(LAUNCH(0)); show(LAUNCH(s)))
CASE(new_stream_after_reset, cudaDeviceReset(); start(); show(LAUNCH(s)); show(DRIVER_LAUNCH(s)))
CASE(module_after_reset, cudaDeviceReset(); cudaFree(0); show(DRIVER_LAUNCH(0)))
CASE(launch_in_callback, cudaLaunchHostFunc(s, [](void *) { show(LAUNCH(t)); }, nullptr); cudaStreamSynchronize(s); show(LAUNCH(t)))
CASE(runtime_without_arguments, show(cudaLaunchKernel((void *)put, 1, 32, nullptr, 0, 0)))
CASE(bad_flags, show(cudaStreamCreateWithFlags(&t, 2)); show(cudaStreamBeginCapture(s, (cudaStreamCaptureMode)3)))
CASE(event_without_timing, show(cudaEventElapsedTime(&ms, e, f)); cudaEventCreateWithFlags(&f, cudaEventDisableTiming); cudaEventRecord(f); show(cudaEventElapsedTime(&ms, e, f)))
CASE(fork_after_start, CHILD(LAUNCH(0)))
BARE(fork_after_count, cudaGetDeviceCount(&count); CHILD(cudaMalloc(&p, 64)))
BARE(fork_after_version, cudaDriverGetVersion(&count); CHILD(cudaMalloc(&p, 64)))
BARE(fork_before_start, CHILD((start(), LAUNCH(0))))
CASE(host_function, show(cudaLaunchKernel((void *)not_a_kernel, 1, 32, arguments, 0, 0)))
CASE(null_function, show(cudaLaunchKernel((void *)nullptr, 1, 32, arguments, 0, 0)); k = nullptr; show(DRIVER_LAUNCH(0)))
CASE(no_arguments, show(cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, nullptr)))
#define EXTRA(size) bytes = size; void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, host, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END}
CASE(packed_arguments, EXTRA(8); show(cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, extra)))
CASE(packed_too_long, EXTRA(64); show(cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, extra)))
CASE(packed_too_short, EXTRA(4); show(cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, extra)))
CASE(arguments_twice, EXTRA(8); show(cuLaunchKernel(k, 1, 1, 1, 32, 1, 1, 0, 0, arguments, extra)))

// Attributes and limits
#define SET(name, kernel, attribute, ...) CASE(set_##name, for (int value : {__VA_ARGS__}) show(cudaFuncSetAttribute(kernel, cudaFuncAttribute##attribute, value)))
SET(carveout, put, PreferredSharedMemoryCarveout, -2, -1, 0, 100, 101)
SET(cluster_width, put, RequiredClusterWidth, -1, 0, 2, 64)
SET(compiled_cluster, paired, RequiredClusterWidth, 2, 4)
SET(policy, put, ClusterSchedulingPolicyPreference, -1, 0, 2, 3)
SET(non_portable, put, NonPortableClusterSizeAllowed, -1, 0, 1, 2)
CASE(set_read_only, show(cuFuncSetAttribute(k, CU_FUNC_ATTRIBUTE_NUM_REGS, 32)))
CASE(set_cache, for (int value : {0, 3, 4}) show(cudaFuncSetCacheConfig(put, (cudaFuncCache)value)))
CASE(cache_occupancy, for (int value : {0, 1, 2, 3}) { cudaFuncSetCacheConfig(put, (cudaFuncCache)value); cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, put, 32, 20000); show(count); })
CASE(device_cache_occupancy, cudaDeviceSetCacheConfig(cudaFuncCachePreferL1); cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, put, 32, 20000); show(count))
cudaLaunchAttribute attribute(int id, int a, int b = 0, int c = 0) {
    cudaLaunchAttribute made = {(cudaLaunchAttributeID)id};
    made.val.clusterDim = {(unsigned)a, (unsigned)b, (unsigned)c};
    return made;
}
#define WITH(name, ...) CASE(attribute_##name, cudaLaunchAttribute list[] = {__VA_ARGS__}; \
    cudaLaunchConfig_t config = {12, 32, 0, s, list, sizeof list / sizeof *list}; show(cudaLaunchKernelExC(&config, (void *)put, arguments)))
WITH(ignored, attribute(0, 7))
WITH(of_a_stream, attribute(3, 1))
WITH(unheard_of, attribute(99, 1))
WITH(policy_2, attribute(5, 2))
WITH(policy_3, attribute(5, 3))
WITH(dependent, attribute(6, 1))
WITH(priority, attribute(8, -100))
WITH(domain_2, attribute(10, 2))
WITH(updatable, attribute(13, 1))
WITH(not_updatable, attribute(13, 0))
WITH(carveout_default, attribute(14, -1))
WITH(carveout_100, attribute(14, 100))
WITH(carveout_101, attribute(14, 101))
WITH(cluster_of_one, attribute(4, 1, 1, 1))
WITH(cluster_of_none, attribute(4, 0, 0, 0))
WITH(preferred, attribute(4, 2, 1, 1), attribute(11, 4, 1, 1))
WITH(preferred_none, attribute(4, 2, 1, 1), attribute(11, 0, 0, 0))
WITH(preferred_alone, attribute(11, 5, 1, 1))
WITH(preferred_no_multiple, attribute(4, 2, 1, 1), attribute(11, 3, 1, 1))
WITH(preferred_no_divisor, attribute(4, 2, 1, 1), attribute(11, 8, 1, 1))
CASE(clusters_without_size, cudaLaunchConfig_t config = {12, 32}; show(cudaOccupancyMaxActiveClusters(&count, put, &config)))
CASE(occupancy_of_kernel, CUlibrary library; CUkernel kernel; cuLibraryLoadData(&library, PTX, 0, 0, 0, 0, 0, 0); cuLibraryGetKernel(&kernel, library, "k"); show(cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, (CUfunction)kernel, 32, 0)))
CASE(stack_limit, for (size_t size : {4096, 400 << 10, 513 << 10}) show(cudaDeviceSetLimit(cudaLimitStackSize, size)))
CASE(sync_depth, show(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4)))
BARE(jit_disabled, setenv("CUDA_DISABLE_PTX_JIT", "1", 1); cudaFree(0); show(cuModuleLoadData(&module, PTX)))
BARE(jit_forced, setenv("CUDA_FORCE_PTX_JIT", "1", 1); cudaFree(0); show(LAUNCH(0)))
BARE(jit_forced_on_ptx, setenv("CUDA_FORCE_PTX_JIT", "1", 1); cudaFree(0); show(cuModuleLoadData(&module, PTX)))
#define ON(name) setenv("CUDA_" #name, "1", 1)
BARE(all_jit_disabled, ON(DISABLE_JIT); cudaFree(0); show(cuModuleLoadData(&module, PTX)))
BARE(all_jit_forced, ON(FORCE_JIT); cudaFree(0); show(LAUNCH(0)))
BARE(all_jit_disabled_but_ptx, ON(DISABLE_JIT); setenv("CUDA_DISABLE_PTX_JIT", "0", 1); cudaFree(0); show(cuModuleLoadData(&module, PTX)))
BARE(all_jit_forced_but_ptx, ON(FORCE_JIT); setenv("CUDA_FORCE_PTX_JIT", "0", 1); cudaFree(0); show(LAUNCH(0)))

// Memory
CASE(register_twice, for (int i : {1, 2}) show(cudaHostRegister(host, sizeof host, 0)))
CASE(write_value, cudaMalloc(&q, 8); show(cuStreamWriteValue64(0, (CUdeviceptr)q, 7ul << 32 | 5, 0)); cudaMemcpy(host, q, 8, cudaMemcpyDefault); show(host[0]); show(host[1]))
#define ARRAY(name, flags, ...) CASE(array_##name, auto kind = cudaCreateChannelDesc<char>(); cudaArray_t made; for (cudaExtent size : std::vector<cudaExtent>{__VA_ARGS__}) show(cudaMalloc3DArray(&made, &kind, size, flags)))
ARRAY(3d, 0, {16384, 2, 2}, {16385, 2, 2}, {2, 2, 32768}, {2, 2, 32769}, {2, 0, 2}, {0, 0, 0})
ARRAY(layered, cudaArrayLayered, {8, 0, 2048}, {8, 8, 2049}, {32769, 8, 2})
ARRAY(cubemap, cudaArrayCubemap, {8, 8, 6}, {8, 4, 6}, {8, 8, 12})
CASE(array_memory, CUarray made; CUDA_ARRAY3D_DESCRIPTOR of = {4096, 4096, 768, CU_AD_FORMAT_FLOAT, 1}; show(cuArray3DCreate(&made, &of)); cudaMemGetInfo(&bytes, &total); show(bytes < total / 2); cuArrayDestroy(made); cudaMemGetInfo(&bytes, &total); show(bytes < total / 2))
#define TEXTURE cudaTextureObject_t made; cudaTextureDesc reading = {}; cudaResourceDesc of = {}; auto kind = cudaCreateChannelDesc<char>()
CASE(linear_texture, TEXTURE; cudaMalloc(&q, 1ul << 32); of.resType = cudaResourceTypeLinear; for (size_t size : {1ul << 27, 1ul << 32}) { of.res.linear = {q, kind, size}; show(cudaCreateTextureObject(&made, &of, &reading, nullptr)); })
CASE(pitched_texture, TEXTURE; of.resType = cudaResourceTypePitch2D; for (size_t pitch : {128, 100}) { of.res.pitch2D = {p, kind, 100, 8, pitch}; show(cudaCreateTextureObject(&made, &of, &reading, nullptr)); })
CASE(granularity, CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}}; CUmemGenericAllocationHandle made; for (size_t size : {0, 4096, 2 << 20}) show(cuMemCreate(&made, size, &kind, 0)))
CASE(mapped_after_release, CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}}; CUmemGenericAllocationHandle made; CUdeviceptr at; \
    size_t size = 50ul << 30; cuMemAddressReserve(&at, size, 0, 0, 0); show(cuMemCreate(&made, size, &kind, 0)); cuMemMap(at, size, 0, made, 0); cuMemRelease(made); \
    cudaMemGetInfo(&bytes, &total); show(bytes < size); cuMemUnmap(at, size); cudaMemGetInfo(&bytes, &total); show(bytes < size))
CASE(pitch, for (int rows : {1, 2}) show(cudaMemcpy2D(p, 8, host, 64, 16, rows, cudaMemcpyDefault)))
CASE(array_size, auto kind = cudaCreateChannelDesc<char>(); cudaArray_t made; for (int width : {131072, 131073}) show(cudaMallocArray(&made, &kind, width, 2)))

// Tensor maps: a sound one of halves, with one thing changed.
struct {
    int type = 6, rank = 3, offset = 0, interleave = 0, swizzle = 0, promotion = 0, fill = 0, shift = 0;
    cuuint64_t sizes[6] = {128, 16, 4, 1, 1, 1}, strides[5] = {256, 4096, 16384, 16384, 16384};
    cuuint32_t box[6] = {64, 8, 1, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1}, channels = 64, pixels = 64;
    int lower[3] = {}, upper[3] = {};
    alignas(128) char map[256];
} m;
#define HEAD (CUtensorMap *)(m.map + m.shift), (CUtensorMapDataType)m.type, m.rank, (char *)p + m.offset, m.sizes, m.strides
#define TAIL m.steps, (CUtensorMapInterleave)m.interleave, (CUtensorMapSwizzle)m.swizzle, (CUtensorMapL2promotion)m.promotion, (CUtensorMapFloatOOBfill)m.fill
#define ENCODE cuTensorMapEncodeTiled(HEAD, m.box, TAIL)
#define MAP(name, change, ...) CASE(map_##name, for (long v : {__VA_ARGS__}) { change; show(ENCODE); })
#define IM2COL(name, change, ...) CASE(im2col_##name, for (long v : {__VA_ARGS__}) { change; show(cuTensorMapEncodeIm2col(HEAD, m.lower, m.upper, m.channels, m.pixels, TAIL)); })
MAP(type, m.type = v, 0, 12, 13, 16)
MAP(rank, m.rank = v, 0, 1, 5, 6)
MAP(place, m.shift = v, 8, 16, 64)
MAP(address, m.offset = v, 8, 16)
MAP(null_address, p = nullptr; m.offset = v, 0)
MAP(host_address, p = (int *)m.map; m.offset = v, 0)
MAP(size, m.sizes[2] = v, 0L, 1L << 31, (1L << 31) + 1, 1L << 32, (1L << 32) + 1)
MAP(stride, m.strides[0] = v, 0, 16, 264, 272)
MAP(long_stride, m.strides[1] = v, (1L << 40) - 16, 1L << 40)
MAP(box, m.box[1] = v, 0, 32, 256, 257)
MAP(box_row, m.box[0] = v, 4, 8, 256)
MAP(box_bytes, m.box[0] = m.box[1] = 64; m.box[2] = v, 16, 28, 29, 32, 256)
MAP(step, m.steps[1] = v, 0, 8, 9)
MAP(first_step, m.steps[0] = v, 0, 2, 9)
MAP(swizzle, m.swizzle = v, 1, 2, 3, 4, 9)
MAP(interleave, m.interleave = v, 1, 2, 3)
MAP(interleave_32, m.interleave = 2; m.swizzle = 1; m.offset = v, 16, 32)
MAP(interleave_rank, m.interleave = 1; m.rank = v, 2, 3)
MAP(promotion, m.promotion = v, 3, 4)
MAP(fill, m.fill = v, 1, 2)
MAP(fill_type, m.fill = 1; m.type = v, 1, 9)
CASE(map_replace, ENCODE; for (int offset : {8, 16}) show(cuTensorMapReplaceAddress((CUtensorMap *)m.map, (char *)p + offset)))
CASE(map_in_thread, THREAD(show(ENCODE)))
IM2COL(rank, m.rank = v, 2, 3, 5)
IM2COL(corner, m.rank = 4; m.lower[0] = v, -129, -128)
IM2COL(area, m.lower[0] = v, 15, 16, 17)
IM2COL(channels, m.channels = v, 0, 4, 256, 264)
IM2COL(pixels, m.pixels = v, 0, 1024, 1025)

// Each case has a process of its own, and a few run at once.
int main(int argc, char **argv) {
    int running = 0;
    for (auto &[name, number, run] : cases) {
        if (argc > 1 && std::find(argv + 1, argv + argc, name) == argv + argc) continue;
        if (++running > 12) wait(nullptr);
        if (fork()) continue;
        alarm(60);
        run();
        dprintf(1, "%s, line %d:%s\n", name.c_str(), number, line.c_str());
        _exit(0);
    }
    while (wait(nullptr) > 0) {}
}
