/* cuFFT's plans. Only their sizes matter, for the work areas that the real library needs. */
#include "abi.h"
#include "capacity.h"
#include "contexts.h"
#include "cufft_abi.h"
#include "libraries.h"

struct plan {
    bool lacks_area; /* the program provides it */
    int ordinal;
    int64_t noted_bytes; /* while it has an area of its own */
};

static const double most_bytes = 0x1p56; /* so that no product overflows */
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
    if (plan->noted_bytes) {
        note_library_use(plan->ordinal, FFT_PLAN, -plan->noted_bytes);
        plan->noted_bytes = 0;
    }
    return OK;
}

static int make_plan(int handle, double elements, bool is_double, size_t *area_size) {
    struct plan *plan = find_plan(handle);
    double wanted = elements * 2 * (double)(is_double ? sizeof(double) : sizeof(float));
    int64_t bytes = wanted > 0 ? (int64_t)(wanted < most_bytes ? wanted : most_bytes) : 0;
    vyre_cufftDestroy(handle);
    use_primary_context();
    plan->ordinal = get_ordinal();
    plan->noted_bytes = plan->lacks_area ? 0 : bytes;
    note_library_use(plan->ordinal, plan->lacks_area ? FFT_PLAN_WITHOUT_AREA : FFT_PLAN, bytes);
    store_workspace_size(area_size);
    return OK;
}

static bool has_doubles(int type) { return type == FFT_D2Z || type == FFT_Z2D || type == FFT_Z2Z; }

static double count_elements(int rank, const int64_t *sizes, int64_t batch) {
    double elements = (double)batch;
    for (int axis = 0; sizes && axis < rank; axis++) {
        elements *= (double)sizes[axis];
    }
    return elements;
}

/* Where the input or the output lies: its sizes in memory, its stride, and that of the batch. */
#define LAYOUT(name, integer)                                                                      \
    UNUSED const void *name, UNUSED integer name##_stride, UNUSED integer name##_distance

EXPORT int vyre_cufftMakePlan1d(int handle, int x, int type, int batch, size_t *area_size) {
    return make_plan(handle, (double)x * batch, has_doubles(type), area_size);
}

EXPORT int vyre_cufftMakePlan2d(int handle, int x, int y, int type, size_t *area_size) {
    return make_plan(handle, (double)x * y, has_doubles(type), area_size);
}

EXPORT int vyre_cufftMakePlan3d(int handle, int x, int y, int z, int type, size_t *area_size) {
    return make_plan(handle, (double)x * y * z, has_doubles(type), area_size);
}

EXPORT int vyre_cufftMakePlanMany(int handle, int rank, const int *sizes, LAYOUT(input, int),
                                  LAYOUT(output, int), int type, int batch, size_t *area_size) {
    double elements = batch;
    for (int axis = 0; sizes && axis < rank; axis++) {
        elements *= sizes[axis];
    }
    return make_plan(handle, elements, has_doubles(type), area_size);
}

EXPORT int vyre_cufftMakePlanMany64(int handle, int rank, const int64_t *sizes,
                                    LAYOUT(input, int64_t), LAYOUT(output, int64_t), int type,
                                    int64_t batch, size_t *area_size) {
    return make_plan(handle, count_elements(rank, sizes, batch), has_doubles(type), area_size);
}

EXPORT int vyre_cufftXtMakePlanMany(int handle, int rank, const int64_t *sizes,
                                    LAYOUT(input, int64_t), UNUSED int input_type,
                                    LAYOUT(output, int64_t), UNUSED int output_type, int64_t batch,
                                    size_t *area_size, int type) {
    bool is_double = type == REAL_DOUBLE || type == COMPLEX_DOUBLE;
    return make_plan(handle, count_elements(rank, sizes, batch), is_double, area_size);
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
