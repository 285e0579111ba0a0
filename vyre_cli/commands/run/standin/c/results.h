/* What kernels may have written, and when the program reads it. No kernel runs, so it is made up.
 *
 * An allocation is exposed once its address has been among a kernel's arguments, or among bytes
 * that were copied to the GPU. From then on, every kernel may have written all of it.
 *
 * Where values/ computes PyTorch's operators, it answers for the kernels under its cover, and tells
 * where each tensor is. Any other kernel may have written the tensors that are exposed. */
#pragma once

#include "memory.h"

/* Note that a kernel ran. Without `arguments`, it may have reached any allocation. */
void note_kernel_ran(int64_t function, void **arguments, int64_t slot);
void note_graph_launched(void);
/* A program that ignores a refused allocation gives its kernels the null in `*pointer`. */
void note_allocation_tried(void **pointer, bool is_refused);
void note_bytes_received(void); /* from another rank, whose kernels may have written them */
uint64_t count_kernels_run(void);

/* Note that the program has read made-up bytes, or has memory in which it can do so unseen. */
void note_result_read(void);
void report_result_read(bool is_floating_point);
void note_managed_or_mapped(void);
bool has_read_results(void);

/* Write the --fill value, or the cover's answer: once if the size is an integer's, and otherwise as
 * 32-bit integers. */
void write_fill(char *bytes, size_t size);

/* For these the caller holds the lock. */
void note_allocated(struct allocation *allocation);
void note_freed(struct allocation *allocation);
void expose_addresses_in(const char *bytes, size_t size);
struct contents *current_contents(struct allocation *allocation);
void forget_all_tensors(void);

/* Note a storage of PyTorch's. One that `is_new` has just been allocated. */
void note_tensor(struct allocation *allocation, uintptr_t start, uintptr_t end, bool is_new);
