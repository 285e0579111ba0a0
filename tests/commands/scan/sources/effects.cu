// Code that changes a launch in ways that are easy to miss. hostcode/test_effects.py has the answers.
#include <cuda.h>
#include <cstring>

#include "sites.h"

struct shape { int x, y; };
struct holder { int *target; };
extern int setting;
int next_size();
bool has_more(const tensor *t);
void fill(int *out), grow(shape &s), inspect(const shape &s), fill_held(const holder &h);
void remember(int *out), poke(), may_throw(), prepare(const void *kernel);
#define CASE(name) KERNEL(k_##name) SITE(name)
#define OPT_IN(kernel, bytes) \
    cudaFuncSetAttribute((const void *)kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)

// Calls into other files
CASE(filled) { int size = 0; fill(&size); k_filled<<<size, 32>>>(); }
CASE(scanned) { int size = 0; scanf("%d", &size); k_scanned<<<size, 32>>>(); }
CASE(printed) { int size = 7; printf("%p", &size); k_printed<<<size, 32>>>(); }
CASE(grown) { shape s = {0, 0}; grow(s); k_grown<<<s.x, 32>>>(); }
CASE(inspected) { shape s = {7, 0}; inspect(s); k_inspected<<<s.x, 32>>>(); }
CASE(one_field) { shape s = {7, 0}; fill(&s.y); k_one_field<<<s.x, s.y>>>(); }
CASE(held) { int size = 0; fill_held({&size}); k_held<<<size, 32>>>(); }
CASE(kept) { int size; remember(&size); size = 0; poke(); k_kept<<<size, 32>>>(); }
CASE(global) { setting = 0; poke(); k_global<<<setting, 32>>>(); }
CASE(lazy) { if (setting) return; poke(); k_lazy<<<setting, 32>>>(); }
CASE(twice) { int first = next_size(); k_twice<<<next_size() - first, 32>>>(); }
CASE(callback) { int size = 0; ((void (*)(int *))t)(&size); k_callback<<<size, 32>>>(); }
KERNEL(k_argument)
void argument(shape &s) { if (s.x) return; grow(s); k_argument<<<s.x, 32>>>(); }
CASE(copied) {
    int size = 0, rows = 7;
    cudaMemcpy((void *)t, &rows, 4, cudaMemcpyDefault);
    cudaMemcpy(&size, t, 4, cudaMemcpyDefault);
    k_copied<<<rows, size>>>();
}
__global__ void k_counts(int *count) {}
CASE(managed) {
    int *count;
    cudaMallocManaged((void **)&count, 4, 1);
    *count = 0;
    k_counts<<<1, 32>>>(count);
    cudaDeviceSynchronize();
    k_managed<<<*count, 32>>>();
}
static int read_option(const char **words, const char *name) {
    int value = 0;
    for (; *words; words++) if (!strcmp(*words, name)) value = atoi(words[1]) + 1;
    return value;
}
KERNEL(k_option)
void option(const char **words) { k_option<<<read_option(words, "rows"), 32>>>(); }

// Stores
CASE(indexed) { int row[2] = {5, 6}; row[k] = n; k_indexed<<<row[0], 32>>>(); }
CASE(sparse) { int row[8] = {}; row[2] = 5; k_sparse<<<row[k], 32>>>(); }
KERNEL(k_first)
void first(int *row) { *row = 0; k_first<<<row[1], 32>>>(); }
CASE(structs) { shape all[2] = {{0, 0}, {0, 0}}, *p = all; p[k].x = 1; k_structs<<<all[1].x, 32>>>(); }
CASE(punned) { union { int a; unsigned b; } u; u.a = 0, u.b = n; k_punned<<<u.a, 32>>>(); }
CASE(moved) { int to[4] = {0, 0, 0, 7}, from[3] = {n, m}; memcpy(to, from, 12); k_moved<<<to[1], to[3]>>>(); }
CASE(cleared) { int row[2] = {5, 6}; memset(row, 0, k); k_cleared<<<row[1], 32>>>(); }
CASE(assembly) { int size = 0; asm volatile("" : "=m"(size)); k_assembly<<<size, 32>>>(); }
CASE(barrier) { int other; asm volatile("" : "=r"(other)); k_barrier<<<n, 32>>>(); }
struct on_exit_set { int *p; ~on_exit_set() { *p = 7; } };
CASE(destructor) { int size = 0; { on_exit_set guard = {&size}; } k_destructor<<<size, 32>>>(); }
static void count_up(int *p, int n) { if (n) count_up(p, n - 1), ++*p; }
CASE(recursive) { int size = 0; count_up(&size, n); k_recursive<<<size, 32>>>(); }

// Loops
CASE(walked) { int row[4] = {}; for (int *p = row; p != row + k; p++) *p = 1; k_walked<<<row[3], 32>>>(); }
CASE(chained) {
    int a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0;
    while (next_size()) a = b, b = c, c = d, d = e, e = f, f = g, g = 1;
    k_chained<<<a, 32>>>();
}
CASE(waited) { volatile bool done = false; while (!done) poke(); k_waited<<<n, 32>>>(); }
CASE(summed) {
    int size = 0;
    for (int i = 0; i < k; i++) { if (n > 2000000000) return; size += t->ne[i]; }
    k_summed<<<size, 32>>>();
}

// Paths
CASE(exits) { k_exits<<<n, 32>>>(); exit(0); }
CASE(aborts) { k_aborts<<<n, 32>>>(); abort(); }
CASE(caught) { try { may_throw(); } catch (int) { k_caught<<<n, 32>>>(); } }
CASE(thrown) { try { if (n > 9) throw 1; } catch (...) { k_thrown<<<n, 32>>>(); } }
CASE(tried) { try { may_throw(); k_tried<<<n, 32>>>(); } catch (...) { puts("failed"); } }
CASE(no_memory) { void *p; if (cudaMalloc(&p, n) != cudaSuccess) k_no_memory<<<n, 32>>>(); }
CASE(asked_again) { if (has_more(t) && !has_more(t)) k_asked_again<<<n, 32>>>(); }
CASE(later) { static bool is_warm; if (is_warm) k_later<<<n, 32>>>(); is_warm = true; }
CASE(counted) { static int calls; k_counted<<<calls++, 32>>>(); }
CASE(cached) { static int size; if (!size) size = 7; k_cached<<<size, 32>>>(); }

// Opt-ins
CASE(returns) { if (OPT_IN(k_returns, n)) return; k_returns<<<1, 32, n>>>(); }
CASE(logs) { if (OPT_IN(k_logs, m)) puts("failed"); k_logs<<<1, 32, n>>>(); }
KERNEL(k_small)
CASE(stale) {
    if (OPT_IN(k_stale, n)) k_small<<<1, 32>>>();
    else k_stale<<<1, 32, n>>>();
    REQUIRE(!cudaGetLastError());
}
CASE(once) { static bool done; if (!done) OPT_IN(k_once, n), done = true; k_once<<<1, 32, n>>>(); }
CASE(initial) { static int status = OPT_IN(k_initial, n); k_initial<<<1, 32, n>>>(); }
static bool is_configured;
CASE(flagged) {
    if (!is_configured) OPT_IN(k_flagged, n), is_configured = true;
    k_flagged<<<1, 32, n>>>();
}
CASE(growing) { static int most; if (n > most) OPT_IN(k_growing, most = n); k_growing<<<1, 32, n>>>(); }
CASE(each_gpu) { for (int i = 0; i < k; i++) OPT_IN(k_each_gpu, n); k_each_gpu<<<1, 32, n>>>(); }
CASE(prepared) { prepare((const void *)k_prepared); k_prepared<<<1, 32, n>>>(); }
__global__ void k_elsewhere();
void set_up() {
    int major;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    if (major >= 8) OPT_IN(k_elsewhere, 90000);
    cudaFuncSetAttribute((const void *)k_elsewhere, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
}

// Conditions that can't be followed
CASE(rooted) { if (__builtin_sqrt(n) <= 32) k_rooted<<<1, n>>>(); }
CASE(digits) { int digits = 0; for (int i = n; i; i /= 10) poke(), digits++; if (digits < 4) k_digits<<<1, n>>>(); }
CASE(unrelated) { if (__builtin_sqrt(m) <= 32) k_unrelated<<<1, n>>>(); }

// Launches through the driver, and in graphs
CASE(driver) {
    CUfunction function;
    cudaGetFuncBySymbol(&function, (const void *)k_driver);
    cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, k);
    cuLaunchKernel(function, n, 2, 1, m, 1, 4, k, 0, nullptr, nullptr);
}
void loaded(CUfunction k_loaded, int n) { cuLaunchKernel(k_loaded, 1, 1, 1, 32, 1, 1, n, 0, nullptr, nullptr); }
void clustered(CUfunction k_clustered, unsigned n) {
    CUlaunchAttribute attribute;
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attribute.value.clusterDim = {2, 1, 1};
    CUlaunchConfig config = {n, 1, 1, 64, 2, 1, 0, 0, &attribute, 1};
    cuLaunchKernelEx(&config, k_clustered, nullptr, nullptr);
}
CASE(node) {
    cudaGraphNode_t node;
    cudaKernelNodeParams parameters = {0};
    parameters.func = (void *)k_node, parameters.gridDim = dim3(n), parameters.blockDim = dim3(m, 2);
    cudaGraphAddKernelNode(&node, (cudaGraph_t)t, nullptr, 0, &parameters);
}
CASE(any_node) {
    cudaGraphNodeParams other = {cudaGraphNodeTypeEmpty}, node = {cudaGraphNodeTypeKernel};
    node.kernel.func = (void *)k_any_node, node.kernel.gridDim = n, node.kernel.blockDim = m;
    cudaGraphNodeSetParams((cudaGraphNode_t)t, &other);
    cudaGraphNodeSetParams((cudaGraphNode_t)t, &node);
}

// Counted loops
CASE(stepped) { int size = 0; for (int i = 0; i < 200; i++) size += 2; k_stepped<<<1, size>>>(); }
CASE(padded) { int size = 0; while (size < n) size += 32; k_padded<<<1, size>>>(); }
CASE(falling) { int size = 0; for (int i = n; i > m; i -= 2) size++; k_falling<<<1, size>>>(); }
CASE(until) { for (int i = 0; i != 1024; i++) k_until<<<1, i + 1>>>(); }
CASE(broken) { for (int i = 1;; i++) { k_broken<<<1, i>>>(); if (i == 1000) break; } }
CASE(repeated) { int i = 1; do k_repeated<<<1, i>>>(); while (++i < 1000); }

// Writes that the caller doesn't show
static void set_each(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    *__builtin_va_arg(list, int *) = 5;
    __builtin_va_end(list);
}
CASE(variadic) { int size = 0; set_each(1, &size); k_variadic<<<size, 32>>>(); }
static int width, height;
void set_width(int size) { width = size; }
CASE(called_back) { width = 0; poke(); k_called_back<<<1, width>>>(); }
CASE(hidden) { height = 7; poke(); k_hidden<<<1, height>>>(); }
CASE(narrow) { unsigned char size = 250; size += n; k_narrow<<<1, size>>>(); }
CASE(second_gpu) { int id; cudaGetDevice(&id); if (id == 1) k_second_gpu<<<1, n>>>(); }
CASE(one_byte) { int size = 0; ((char *)&size)[1] = 1; k_one_byte<<<size, 32>>>(); }
CASE(half_cleared) { shape s = {7, 7}; memset(&s, 0, 4); k_half_cleared<<<s.y, 32>>>(); }
__global__ void k_sets(int *size) {}
CASE(mapped) {
    int size = 0, *alias;
    cudaHostGetDevicePointer((void **)&alias, &size, 0);
    k_sets<<<1, 32>>>(alias);
    k_mapped<<<size, 32>>>();
}
void fatal(const char *message);
CASE(ended) { if (n > 1024) fatal("too wide"); k_ended<<<1, n>>>(); }
CASE(not_ended) { if (m > 1024) fatal("too high"); k_not_ended<<<1, n>>>(); }
CASE(low_byte) { int size = 2048; *(char *)&size = 1; k_low_byte<<<size, 32>>>(); }
CASE(two_cleared) { int row[4] = {5, 6, 7, 8}; memset(row, 0, 8); k_two_cleared<<<row[1] + 1, row[2]>>>(); }
CASE(wide) { int to[4] = {}, from[5] = {1, n, m}; memcpy(to, from + 1, 16); k_wide<<<to[1], 32>>>(); }
CASE(parsed) {
    int size;
    if (__builtin_sqrt(m) > 2) scanf("%d", &size);
    else fill(&size);
    k_parsed<<<size, 32>>>();
}
CASE(tiled) {
    int tile = k ? m : 8;
    for (int done = 0; done < n; done += tile) k_tiled<<<n - done, 32>>>();
}
CASE(paged) {
    long page = count_rows(t);
    for (long done = 0; done < n; done += page) k_paged<<<n - done, 32>>>();
}
CASE(polled) { int size = 0; while (has_more(t)) size = next_size(); k_polled<<<size, 32>>>(); }

// Base classes and unions
struct base { int size, other; int get() { return size; } };
struct shadow : base { int size; };
struct wider : base { int more; };
template <int N> struct slot { int size; };
struct slots : slot<1>, slot<2> {};
CASE(shadowed) { shadow s; s.base::size = n, s.size = m; k_shadowed<<<s.get(), s.size>>>(); }
CASE(two_bases) {
    slots s;
    s.slot<1>::size = n, s.slot<2>::size = m;
    k_two_bases<<<s.slot<1>::size, s.slot<2>::size>>>();
}
KERNEL(k_given)
void given(shadow &s) { k_given<<<s.size - s.get(), 32>>>(); }
KERNEL(k_half_set)
void half_set(shadow &s) { s.size = 1; k_half_set<<<s.get(), 32>>>(); }
CASE(sliced) { wider w; base b; w.more = n, b.size = m, (base &)w = b; k_sliced<<<w.more, w.size>>>(); }
static void assign(base *to, base from) { *to = from; }
CASE(sliced_twice) { wider w; w.more = n, w.size = 1; assign(&w, {m}); k_sliced_twice<<<w.size, 32>>>(); }
CASE(replaced) { wider w, v, *p = &w; w.size = w.more = 1, v.more = w.get() + n, *p = v; k_replaced<<<w.more, 32>>>(); }
union either { int a; unsigned b; };
CASE(pointed) { either u, *p = &u; p->a = 0, p->b = n; k_pointed<<<p->a, 32>>>(); }

static int first_size(int size) { static int kept = size; return kept; }
CASE(kept_first) { first_size(32); k_kept_first<<<1, first_size(2048)>>>(); }
CASE(capped) { int size = n < m ? n : m; if (size <= m && size <= k) k_capped<<<size, 32>>>(); }
CASE(raised) { static int size = n; k_raised<<<1, size>>>(); size += 32; }
CASE(reset) { OPT_IN(k_reset, n); cudaDeviceReset(); k_reset<<<1, 32, n>>>(); }

struct tagged { int tag; union { int whole; struct { short low, high; }; }; either u, list[2]; };
struct apart { int a, b; };
CASE(anonymous) { tagged s; s.whole = n, s.low = m; k_anonymous<<<s.whole, 32>>>(); }
CASE(member) { tagged s; s.u.a = n, s.u.b = m; k_member<<<s.u.a, 32>>>(); }
CASE(element) { tagged s; s.list[1].a = n; unsigned *p = &s.list[1].b; *p = m; k_element<<<s.list[1].a, 32>>>(); }
CASE(last_member) { tagged s; s.tag = n, s.u.b = 1, s.u.a = m, s.whole = k; k_last_member<<<s.tag, s.u.a>>>(); }
CASE(halves) { tagged s; s.whole = n, s.low = 2, s.high = 64; k_halves<<<s.low, s.high>>>(); }
CASE(same_names) { apart s; s.a = n, s.b = m; k_same_names<<<s.a, s.b>>>(); }

static void use_gpu(int id) { int now; cudaGetDevice(&now); if (now != id) cudaSetDevice(id); }
CASE(set_first) { cudaSetDevice(k); OPT_IN(k_set_first, n); use_gpu(k); k_set_first<<<1, 32, n>>>(); }
CASE(switched) { cudaSetDevice(0); OPT_IN(k_switched, n); cudaSetDevice(1); k_switched<<<1, 32, n>>>(); }
CASE(by_global) { OPT_IN(k_by_global, n); use_gpu(setting); k_by_global<<<1, 32, n>>>(); }
CASE(came_back) { use_gpu(1); OPT_IN(k_came_back, n); use_gpu(2); OPT_IN(k_came_back, m); use_gpu(1); k_came_back<<<1, 32, n>>>(); }
CASE(only_first) { OPT_IN(k_only_first, n); for (int i = 0; i < k; i++) { cudaSetDevice(i); k_only_first<<<1, 32, n>>>(); } }
CASE(in_turn) { for (int i = 0; i < k; i++) { cudaSetDevice(i); OPT_IN(k_in_turn, n); k_in_turn<<<1, 32, n>>>(); } }
CASE(one_flag) { static bool done; use_gpu(k); if (!done) OPT_IN(k_one_flag, 90000), done = true; k_one_flag<<<1, 32, n>>>(); }
CASE(one_static) { cudaSetDevice(k); static int status = OPT_IN(k_one_static, 90000); k_one_static<<<1, 32, n>>>(); }
CASE(own_flag) { static bool done[8]; cudaSetDevice(k); if (!done[k]) OPT_IN(k_own_flag, 90000), done[k] = true; k_own_flag<<<1, 32, n>>>(); }
CASE(one_gpu) { static bool done; cudaSetDevice(1); if (!done) OPT_IN(k_one_gpu, 90000), done = true; k_one_gpu<<<1, 32, n>>>(); }

// Functions of numbers, for and from other files
int div_up(int a, int b), round_there(int n);
CASE(called) { k_called<<<div_up(round_there(n), m + 1), 32>>>(); }
CASE(named_twice) { int size; asm("" : "=r"(size)); k_named_twice<<<round_there(size + 1), size>>>(); }
extern "C" int warps_for(int n, bool is_wide) { return is_wide ? (n + 31) / 32 : 1; }
extern "C" int count_sms() {
    static int count;
    if (!count) cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
    return count;
}
extern "C" int count_calls() { static int count; return ++count; }
extern "C" int add_setting(int n) { return n + setting; }
extern "C" int current_gpu() { int id; cudaGetDevice(&id); return id; }
extern "C" bool has_room(int n) { void *room; return cudaMalloc(&room, n) == cudaSuccess; }

// The GPU's properties, out of a container that is not followed
CASE(looked_up) {
    const cudaDeviceProp *properties;
    asm("" : "=r"(properties));
    k_looked_up<<<properties->multiProcessorCount, properties->maxThreadsDim[2]>>>();
}
KERNEL(k_method)
struct layer { int size; void forward() const; };
void layer::forward() const { k_method<<<size, 32>>>(); }
CASE(inner) { k_inner<<<n, 32>>>(); }
SITE(outer) { inner(7, m, k, t); }
CASE(two_calls) { k_two_calls<<<round_there(k ? 1 : 2), round_there(m ? 3 : 4)>>>(); }
CASE(once_there) { static int status = OPT_IN(k_once_there, round_there(n)); k_once_there<<<1, 32, round_there(n)>>>(); }
extern "C" int keep_first(int n) { static int first = n; return first; }
extern "C" int refuse_large(int n) { REQUIRE(n <= 1024); return n; }
CASE(scaled) {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    asm("" : "=r"(k));
    properties.multiProcessorCount *= k;
    k_scaled<<<properties.multiProcessorCount, 32>>>();
}
CASE(asked_gpu) { cudaSetDevice(next_size()); static int status = OPT_IN(k_asked_gpu, 90000); k_asked_gpu<<<1, 32, n>>>(); }
CASE(all_gpus) {
    static bool done;
    if (!done) for (int i = 0; i < k; i++) cudaSetDevice(i), OPT_IN(k_all_gpus, 90000);
    done = true;
    k_all_gpus<<<1, 32, n>>>();
}
CASE(after_caller) { k_after_caller<<<1, 32, 90000>>>(); }
SITE(opting_caller) { OPT_IN(k_after_caller, 90000); after_caller(n, m, k, t); }

// Objects that are inputs
struct extents {
    int rank, sizes[8];
    int elements() const { int all = 1; for (int i = 0; i < rank; i++) all *= sizes[i]; return all; }
    int capped() const { int all = 1; for (int i = 0; i < rank; i++) all = all * sizes[i] < 64 ? all * sizes[i] : 64; return all; }
    template <class T> int bytes() const { int all = sizeof(T); for (int i = 0; i < rank; i++) all *= sizes[i]; return all; }
    int scaled(int by) const { for (int i = 0; i < rank; i++) by *= sizes[i]; return by; }
};
struct array { virtual int rank() = 0; virtual extents &shape(); virtual int next_row(), resize(int n), grow(), size() const; int rows; };
#define ON_ARRAY(name) KERNEL(k_##name) void name(array *a, int n)
ON_ARRAY(measured) { k_measured<<<a->shape().elements(), a->rank()>>>(); }
ON_ARRAY(measured_with) { k_measured_with<<<a->shape().scaled(n), 32>>>(); }
ON_ARRAY(advanced) { int first = a->next_row(); k_advanced<<<a->next_row() - first, 32>>>(); }
ON_ARRAY(resized) { if (a->rows == 1 && a->resize(n)) k_resized<<<a->rows, 32>>>(); }
KERNEL(k_of_members)
struct filter { int width; void apply(int rows); };
void filter::apply(int rows) { k_of_members<<<rows, 32, width>>>(); }
ON_ARRAY(measured_capped) { k_measured_capped<<<1, a->shape().capped()>>>(); }
ON_ARRAY(two_types) { k_two_types<<<a->shape().bytes<char>(), a->shape().bytes<int>()>>>(); }
ON_ARRAY(same_size) { k_same_size<<<a->size(), a->size()>>>(); }
ON_ARRAY(stored_between) { int old = a->size(); a->rows = n; k_stored_between<<<old, a->size()>>>(); }
ON_ARRAY(grown_by_itself) { a->rows = 32; if (a->grow()) k_grown_by_itself<<<1, a->rows>>>(); }
CASE(laundered) { k_laundered<<<__builtin_launder(t)->type, 32>>>(); }
