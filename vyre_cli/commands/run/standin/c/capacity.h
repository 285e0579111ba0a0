/* The GPUs' memory. The server keeps the accounts, since all the processes of a run share them. */
#pragma once

#include "base.h"

/* Take bytes from a GPU's free memory, or give them back. The caller doesn't hold the lock. */
int charge_memory(int ordinal, size_t size);
void refund_memory(int ordinal, size_t size);

/* Count this process's context on a GPU, where it may never allocate. */
void charge_context(int ordinal);

/* Count the buffers of one of NCCL's communicators, or give them back. */
void charge_nccl(int ordinal);
void refund_nccl(int ordinal);

/* What a real library takes memory for. LibraryUse of programs/memory.py explains the amounts. */
enum library_use {
    NCCL_PEERS,
    FFT_PLAN,
    FFT_PLAN_WITHOUT_AREA,
    SOLVER_OPERAND,
    SPARSE_OPERAND,
    RNN_SPACE
};
void note_library_use(int ordinal, enum library_use use, double amount);

/* CUDA's answer, which counts this process's context, and NVML's, which makes none. */
int get_memory_sizes(size_t *free_bytes, size_t *total_bytes);
size_t peek_free_memory(int index);
