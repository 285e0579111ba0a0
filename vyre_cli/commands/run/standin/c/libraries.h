/* What the stand-ins for cuBLAS, cuDNN and the other libraries share. */
#pragma once

#include "base.h"

/* Note that a library would have launched kernels, which vyre doesn't see. */
void note_library_used(const char *library);

/* The same for work on the GPU, whose results are then made up. */
EXPORT int vyre_run_unseen(const char *library);

/* The same for work of cuBLAS's in a stream. Return its status. */
int run_blas_in(const char *library, void *stream);

EXPORT int64_t vyre_make_handle(void);

void store_workspace_size(size_t *size);
