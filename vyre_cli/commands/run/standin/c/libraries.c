/* What the functions that shims.py generates call, and the few library calls that need a body. */
#include "libraries.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "captures.h"
#include "contexts.h"
#include "cublas_abi.h"
#include "graphs.h"
#include "memo.h"
#include "results.h"

enum { WORKSPACE_BYTES = 256 }; /* as in calls.toml */

void note_library_used(const char *library) { ask_once_about("library_used", library); }

EXPORT int vyre_run_unseen(const char *library) {
    use_primary_context();
    note_library_used(library);
    note_kernel_ran(0, NULL, 0);
    return OK;
}

EXPORT void vyre_note_workspace(int is_sparse, double operand_bytes) {
    use_primary_context();
    note_library_use(get_ordinal(), is_sparse ? SPARSE_OPERAND : SOLVER_OPERAND, operand_bytes);
}

int run_blas_in(const char *library, void *stream) {
    struct graph *graph = NULL;
    return use_stream(stream, &graph) ? BLAS_EXECUTION_FAILED : vyre_run_unseen(library);
}

/* It allocates, so the first matmul of a program can't be in a capture. */
EXPORT int vyre_cublasCreate_v2(int64_t *handle) {
    enter_library("cublasCreate");
    *handle = vyre_make_handle();
    return check_unsafe_call() ? BLAS_NOT_INITIALIZED : OK;
}

static struct table blas_streams; /* by handle */

EXPORT int vyre_cublasSetStream_v2(const void *handle, void *stream) {
    lock_state();
    table_put(&blas_streams, (const void *)&handle, sizeof handle, stream);
    unlock_state();
    return OK;
}

EXPORT int vyre_cublasGetStream_v2(const void *handle, void **stream) {
    lock_state();
    *stream = table_get(&blas_streams, (const void *)&handle, sizeof handle);
    unlock_state();
    return OK;
}

/* The stream matters only to a capture. */
EXPORT int vyre_run_blas(const void *handle) {
    if (!is_any_captured()) {
        return vyre_run_unseen("cuBLAS");
    }
    void *stream = NULL;
    vyre_cublasGetStream_v2(handle, &stream);
    enter_library("cuBLAS");
    return run_blas_in("cuBLAS", stream);
}

/* Return a handle that nothing looks into. It fits an int, as cuFFT's must. */
EXPORT int64_t vyre_make_handle(void) {
    static _Atomic int64_t handles;
    use_primary_context(); /* as a library does when it makes its own */
    return ++handles * (int64_t)sizeof(void *);
}

static bool is_on_host(const void *address) {
    return address && describe_address(address).type != MEMORY_DEVICE;
}

/* Store a number in an output of any size. */
EXPORT void vyre_store(char *output, size_t size, int64_t value) {
    if (is_on_host(output)) {
        memset(output, 0, size);
        memcpy(output, &value, smaller(size, sizeof value));
    }
}

void store_workspace_size(size_t *size) { vyre_store((char *)size, sizeof *size, WORKSPACE_BYTES); }

/* Store what a kernel would have computed, if the program asked for it in host memory. */
EXPORT void vyre_store_result(char *output, size_t size) {
    if (is_on_host(output)) {
        write_fill(output, size);
        note_result_read();
    }
}

EXPORT int vyre_cublasSetMatrix(int rows, int columns, int element, const void *from, int from_rows,
                                void *to, int to_rows) {
    size_t size = (size_t)element;
    struct copy copy = {{to, size * (size_t)to_rows, 0},
                        {(char *)from, size * (size_t)from_rows, 0},
                        {size * (size_t)rows, (size_t)columns, 1}};
    return run_copy(&copy);
}

EXPORT int vyre_cublasSetVector(int count, int element, const void *from, int from_step, void *to,
                                int to_step) {
    return vyre_cublasSetMatrix(1, count, element, from, from_step, to, to_step);
}

/* Return the size of a cudaDataType. */
EXPORT double vyre_count_type_bytes(int type) {
    /* Float, double, half and int8, and their complex types. Later ones are short. */
    static const double sizes[] = {4, 8, 2, 1, 8, 16, 4, 2};
    return (size_t)type < COUNT(sizes) ? sizes[type] : sizeof(uint16_t);
}

static int store_typed_result(const void *handle, char *result, int type) {
    int status = vyre_run_blas(handle);
    if (status == OK) {
        vyre_store_result(result, (size_t)vyre_count_type_bytes(type));
    }
    return status;
}

/* A vector: its elements, their type and their stride. */
#define VECTOR(name) UNUSED const void *name, UNUSED int name##_type, UNUSED int name##_step

EXPORT int vyre_cublasDotEx(const void *handle, UNUSED int count, VECTOR(x), VECTOR(y),
                            char *result, int type) {
    return store_typed_result(handle, result, type);
}

EXPORT int vyre_cublasNrm2Ex(const void *handle, UNUSED int count, VECTOR(x), char *result,
                             int type) {
    return store_typed_result(handle, result, type);
}

struct sparse_matrix {
    int64_t rows, columns;
    double nonzeros;
};

static int create_sparse_matrix(struct sparse_matrix **made, struct sparse_matrix matrix) {
    *made = duplicate(&matrix, sizeof matrix);
    return OK;
}

EXPORT int vyre_cusparseCreateCsr(struct sparse_matrix **matrix, int64_t rows, int64_t columns,
                                  int64_t nonzeros) {
    return create_sparse_matrix(matrix, (struct sparse_matrix){rows, columns, (double)nonzeros});
}

EXPORT int vyre_cusparseCreateBsr(struct sparse_matrix **matrix, int64_t rows, int64_t columns,
                                  int64_t blocks, int64_t block_rows, int64_t block_columns) {
    double nonzeros = (double)blocks * (double)block_rows * (double)block_columns;
    return create_sparse_matrix(matrix, (struct sparse_matrix){rows, columns, nonzeros});
}

EXPORT int vyre_cusparseCreateBlockedEll(struct sparse_matrix **matrix, int64_t rows,
                                         int64_t columns, UNUSED int64_t block_side,
                                         int64_t stored_columns) {
    double nonzeros = (double)rows * (double)stored_columns;
    return create_sparse_matrix(matrix, (struct sparse_matrix){rows, columns, nonzeros});
}

EXPORT double vyre_count_nonzeros(const struct sparse_matrix *matrix) {
    return matrix ? matrix->nonzeros : 0;
}

EXPORT int vyre_cusparseDestroySpMat(struct sparse_matrix *matrix) {
    free(matrix);
    return OK;
}

EXPORT int vyre_cusparseSpMatGetSize(const struct sparse_matrix *matrix, int64_t *rows,
                                     int64_t *columns, int64_t *nonzeros) {
    *rows = matrix->rows;
    *columns = matrix->columns;
    vyre_store_result((char *)nonzeros, sizeof *nonzeros);
    return OK;
}
