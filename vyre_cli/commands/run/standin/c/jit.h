/* The options of the driver's compiler. The server writes those that matter into the PTX. */
#pragma once

#include "base.h"

/* jit.py has the same fields. */
struct jit_options {
    int64_t max_registers, threads_per_block, max_threads_per_block, overrides_directives;
};

/* Read a call's options, and leave its logs empty. */
struct jit_options read_jit_options(unsigned count, const int *options, void **values);

/* Return the PTX that the GPU would compile, with the options in it, or NULL if they change
 * nothing. The caller frees it. */
char *apply_jit_options(const struct jit_options *options, const void *image, size_t size);

/* Fail if a variable such as CUDA_DISABLE_PTX_JIT forbids the module's only code for the GPU. */
struct module;
int check_jit_allowed(struct module *module);
