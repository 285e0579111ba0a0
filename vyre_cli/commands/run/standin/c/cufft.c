/* cuFFT's plans. Only their sizes matter, for the work areas that the real library needs. */
#include "abi.h"
#include "capacity.h"
#include "contexts.h"
#include "cufft_abi.h"
#include "libraries.h"

struct plan {
    bool lacks_area; /* the program provides it */
    int ordinal;
    double noted_bytes; /* while it has an area of its own */
};

/* By cuFFT's manual, a length with a prime factor over 127 takes Bluestein's algorithm, and a work
 * area has from 1 to 8 complex numbers for each element. */
enum { MOST_AXES = 3, LARGEST_RADIX = 127, WORST_CASE = 8 };

static struct table plans;

static struct plan *find_plan(int handle) {
    lock_state();
    struct plan *plan = table_get(&plans, &handle, sizeof handle);
    if (!plan) {
        plan = allocate(sizeof *plan);
        table_put(&plans, &handle, sizeof handle, plan);
    }
    unlock_state();
    return plan;
}

EXPORT int vyre_cufftSetAutoAllocation(int handle, int is_automatic) {
    find_plan(handle)->lacks_area = !is_automatic;
    return OK;
}

EXPORT int vyre_cufftDestroy(int handle) {
    struct plan *plan = find_plan(handle);
    if (plan->noted_bytes > 0) {
        note_library_use(plan->ordinal, FFT_PLAN, -plan->noted_bytes);
        plan->noted_bytes = 0;
    }
    return OK;
}

static bool has_large_prime(int64_t length) {
    for (int factor = 2; factor <= LARGEST_RADIX; factor++) {
        while (length > 1 && length % factor == 0) {
            length /= factor;
        }
    }
    return length > 1;
}

static double estimate_area_bytes(int rank, const int64_t *sizes, int64_t batch, bool is_double) {
    double bytes = (double)batch * 2 * (double)(is_double ? sizeof(double) : sizeof(float));
    bool is_worst_case = false;
    for (int axis = 0; sizes && axis < rank && axis < MOST_AXES; axis++) {
        bytes *= (double)sizes[axis];
        is_worst_case |= has_large_prime(sizes[axis]);
    }
    return is_worst_case ? bytes * WORST_CASE : bytes;
}

static int make_plan(int handle, int rank, const int64_t *sizes, int64_t batch, bool is_double,
                     size_t *area_size) {
    struct plan *plan = find_plan(handle);
    double wanted = estimate_area_bytes(rank, sizes, batch, is_double);
    double bytes = wanted > 0 ? wanted : 0;
    vyre_cufftDestroy(handle);
    use_primary_context();
    plan->ordinal = get_ordinal();
    plan->noted_bytes = plan->lacks_area ? 0 : bytes;
    note_library_use(plan->ordinal, plan->lacks_area ? FFT_PLAN_WITHOUT_AREA : FFT_PLAN, bytes);
    store_workspace_size(area_size);
    return OK;
}

static bool is_double_type(int type) {
    return type == FFT_D2Z || type == FFT_Z2D || type == FFT_Z2Z;
}

/* Where the input or the output lies: its sizes in memory, its stride, and that of the batch. */
#define LAYOUT(name, integer)                                                                      \
    UNUSED const void *name, UNUSED integer name##_stride, UNUSED integer name##_distance

EXPORT int vyre_cufftMakePlan1d(int handle, int x, int type, int batch, size_t *area_size) {
    return make_plan(handle, 1, (int64_t[]){x}, batch, is_double_type(type), area_size);
}

EXPORT int vyre_cufftMakePlan2d(int handle, int x, int y, int type, size_t *area_size) {
    return make_plan(handle, 2, (int64_t[]){x, y}, 1, is_double_type(type), area_size);
}

EXPORT int vyre_cufftMakePlan3d(int handle, int x, int y, int z, int type, size_t *area_size) {
    return make_plan(handle, 3, (int64_t[]){x, y, z}, 1, is_double_type(type), area_size);
}

EXPORT int vyre_cufftMakePlanMany(int handle, int rank, const int *sizes, LAYOUT(input, int),
                                  LAYOUT(output, int), int type, int batch, size_t *area_size) {
    int64_t lengths[MOST_AXES] = {0};
    for (int axis = 0; sizes && axis < rank && axis < MOST_AXES; axis++) {
        lengths[axis] = sizes[axis];
    }
    return make_plan(handle, rank, lengths, batch, is_double_type(type), area_size);
}

EXPORT int vyre_cufftMakePlanMany64(int handle, int rank, const int64_t *sizes,
                                    LAYOUT(input, int64_t), LAYOUT(output, int64_t), int type,
                                    int64_t batch, size_t *area_size) {
    return make_plan(handle, rank, sizes, batch, is_double_type(type), area_size);
}

EXPORT int vyre_cufftXtMakePlanMany(int handle, int rank, const int64_t *sizes,
                                    LAYOUT(input, int64_t), UNUSED int input_type,
                                    LAYOUT(output, int64_t), UNUSED int output_type, int64_t batch,
                                    size_t *area_size, int type) {
    bool is_double = type == REAL_DOUBLE || type == COMPLEX_DOUBLE;
    return make_plan(handle, rank, sizes, batch, is_double, area_size);
}

static int create_plan(int *made) {
    int handle = (int)vyre_make_handle();
    if (made) {
        *made = handle;
    }
    return handle;
}

EXPORT int vyre_cufftPlan1d(int *made, int x, int type, int batch) {
    return vyre_cufftMakePlan1d(create_plan(made), x, type, batch, NULL);
}

EXPORT int vyre_cufftPlan2d(int *made, int x, int y, int type) {
    return vyre_cufftMakePlan2d(create_plan(made), x, y, type, NULL);
}

EXPORT int vyre_cufftPlan3d(int *made, int x, int y, int z, int type) {
    return vyre_cufftMakePlan3d(create_plan(made), x, y, z, type, NULL);
}

EXPORT int vyre_cufftPlanMany(int *made, int rank, const int *sizes, LAYOUT(input, int),
                              LAYOUT(output, int), int type, int batch) {
    return vyre_cufftMakePlanMany(create_plan(made), rank, sizes, NULL, 0, 0, NULL, 0, 0, type,
                                  batch, NULL);
}
