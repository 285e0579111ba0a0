/* NCCL's calls between ranks. nccl/desk.py matches them, and is the other side.
 *
 * A call posts its input and returns, as on a GPU. Its output is collected only when the program
 * synchronizes or something touches that buffer: waiting sooner would deadlock correct programs. */
#pragma once

#include "payloads.h"

struct stream;

/* nccl/rounds.py has the same numbers. */
enum kind {
    JOIN,
    SPLIT,
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER,
    BROADCAST,
    ALL_GATHER,
    GATHER,
    SCATTER,
    ALL_TO_ALL,
    SEND,
    RECEIVE,
};

struct communicator {
    int64_t member; /* the server's number for this rank of it */
    int rank, size, ordinal;
    _Atomic uint64_t peers; /* a bit for each rank that it has sent to or received from */
};

struct exchange {
    enum kind kind;
    struct communicator *communicator;
    size_t count;
    int type, operation; /* a split's operation is its color */
    int peer;            /* or the root; a join's own rank; a split's key */
    struct span input, output;
    struct communicator *made;        /* by a join or a split */
    uint64_t group;                   /* calls of one group don't wait for each other; 0 for none */
    const struct stream *captured_on; /* or NULL outside a graph */
};

/* These return an ncclResult_t. `stream` is NULL for a join or a split. */
int post_exchange(const struct exchange *exchange, const struct stream *stream);
int wait_for_communicators(void); /* that this thread has begun to make */
int finish_exchanges(const struct communicator *communicator);
void leave_communicator(const struct communicator *communicator);

/* Have `later`, a stream or an event, come after all that `earlier` does. An event forgets the
 * rest.
 */
void order_exchanges(const void *later, const void *earlier, bool is_event);

/* These return CUDA's error. A handle is a stream's or an event's. */
int wait_for_handle(const void *handle);
int query_handle(const void *handle);
int wait_for_gpu(int ordinal);

/* Get the bytes that other ranks owe to a range. The caller doesn't hold the lock. */
void settle_range(const void *start, size_t size);

/* Expect no more bytes in a range that is freed. The caller holds the lock. */
void drop_outputs(const void *start, size_t size);
