/* What all the C code uses: the lock, memory, growing text and a hash table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The body of CUDA's function NAME is vyre_NAME. Where the runtimes differ, it is vyre12_NAME or
 * vyre13_NAME. shims.py makes the libraries that export the real names. */
#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* One lock guards all state. It is never held while the program's code or the server is called. */
void lock_state(void);
void unlock_state(void);

/* These end the program if the host has no memory left. New memory is zeroed. */
void *allocate(size_t size);
void *reallocate(void *old, size_t size);
void *duplicate(const void *bytes, size_t size);

struct text {
    char *bytes;
    size_t size;
};

void append_bytes(struct text *text, const void *bytes, size_t size);
__attribute__((format(printf, 2, 3))) void append_format(struct text *text, const char *format,
                                                         ...);
bool append_file(struct text *text, const char *path);

/* A hash table whose keys are runs of bytes. Entries are never removed. */
struct table {
    struct entry *entries;
    size_t capacity, count;
};

uint64_t hash_bytes(const void *bytes, size_t size);
void *table_get(const struct table *table, const void *key, size_t size);
void table_put(struct table *table, const void *key, size_t size, void *value);

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
static inline bool has_any(uint64_t flags, uint64_t bits) { return (flags & bits) != 0; }
