/* NCCL's API. With a single rank every collective is a copy, and otherwise an exchange. */
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "capacity.h"
#include "captures.h"
#include "contexts.h"
#include "device.h"
#include "exchanges.h"
#include "graphs.h"
#include "libraries.h"
#include "nccl_abi.h"
#include "reductions.h"

struct unique_id {
    char bytes[UNIQUE_ID_BYTES];
};

static _Atomic uint64_t last_number;
static _Thread_local uint64_t group;
static _Thread_local size_t group_depth;

EXPORT const char *vyre_ncclGetErrorString(int code) {
    static const char *const texts[] = {"no error",
                                        "unhandled cuda error",
                                        "unhandled system error",
                                        "internal error",
                                        "invalid argument",
                                        "invalid usage",
                                        "a rank has ended or will never come"};
    return (size_t)code < COUNT(texts) ? texts[code] : "unknown result code";
}

EXPORT const char *vyre_ncclGetLastError(void) { return "see the report of vyre run"; }

EXPORT int vyre_ncclGroupStart(void) {
    group = group_depth++ ? group : ++last_number;
    return OK;
}

EXPORT int vyre_ncclGroupEnd(void) {
    if (!group_depth) {
        return COLLECTIVE_INVALID_USAGE;
    }
    if (--group_depth) {
        return OK;
    }
    group = 0;
    return wait_for_communicators();
}

/* Communicators. None is ever freed, since a graph may still name it. */

EXPORT int vyre_ncclGetUniqueId(struct unique_id *id) {
    if (!id) {
        return COLLECTIVE_INVALID_ARGUMENT;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *id = (struct unique_id){0};
    (void)snprintf(id->bytes, sizeof id->bytes, "vyre %d %ld.%ld %zu", getpid(), now.tv_sec,
                   now.tv_nsec, (size_t)++last_number);
    return OK;
}

static int make_communicator(struct exchange exchange) {
    int code = post_exchange(&exchange, NULL);
    return code || group_depth ? code : wait_for_communicators();
}

static int join(struct communicator **made, struct communicator wanted,
                const struct unique_id *id) {
    if (!made || !id || wanted.rank < 0 || wanted.rank >= wanted.size ||
        check_ordinal(wanted.ordinal)) {
        return COLLECTIVE_INVALID_ARGUMENT;
    }
    charge_nccl(wanted.ordinal);
    *made = duplicate(&wanted, sizeof wanted);
    return make_communicator(
        (struct exchange){JOIN, *made, (size_t)wanted.size, .peer = wanted.rank,
                          .input = {(char *)id->bytes, sizeof *id}, .made = *made});
}

EXPORT int vyre_ncclCommInitRankScalable(struct communicator **made, int size, int rank,
                                         UNUSED int id_count, const struct unique_id *ids) {
    enter_library("ncclCommInitRank");
    return join(made, (struct communicator){0, rank, size, .ordinal = get_ordinal()}, ids);
}

EXPORT int vyre_ncclCommInitRank(struct communicator **made, int size, struct unique_id id,
                                 int rank) {
    return vyre_ncclCommInitRankScalable(made, size, rank, 1, &id);
}

EXPORT int vyre_ncclCommInitAll(struct communicator **made, int size, const int *ordinals) {
    struct unique_id id;
    enter_library("ncclCommInitAll");
    vyre_ncclGetUniqueId(&id);
    int code = made && size > 0 ? OK : COLLECTIVE_INVALID_ARGUMENT;
    for (int rank = 0; rank < size && code == OK; rank++) {
        code = check_ordinal(ordinals ? ordinals[rank] : rank) ? COLLECTIVE_INVALID_ARGUMENT : OK;
    }
    vyre_ncclGroupStart();
    for (int rank = 0; rank < size && code == OK; rank++) {
        code = join(
            &made[rank],
            (struct communicator){0, rank, size, .ordinal = ordinals ? ordinals[rank] : rank}, &id);
    }
    int ending = vyre_ncclGroupEnd();
    return code ? code : ending;
}

EXPORT int vyre_ncclCommSplit(struct communicator *parent, int color, int key,
                              struct communicator **made) {
    if (!parent || !made) {
        return COLLECTIVE_INVALID_ARGUMENT;
    }
    struct communicator *part = duplicate(parent, sizeof *parent);
    part->peers = 0;
    *made = color == NO_COLOR ? NULL : part;
    if (*made) {
        charge_nccl(part->ordinal);
    }
    return make_communicator(
        (struct exchange){SPLIT, parent, .operation = color, .peer = key, .made = part});
}

EXPORT int vyre_ncclCommFinalize(const struct communicator *communicator) {
    return finish_exchanges(communicator);
}

EXPORT int vyre_ncclCommAbort(struct communicator *communicator) {
    if (communicator) {
        leave_communicator(communicator);
        refund_nccl(communicator->ordinal);
        int peers = __builtin_popcountll(atomic_exchange(&communicator->peers, 0));
        if (peers) {
            note_library_use(communicator->ordinal, NCCL_PEERS, -peers);
        }
    }
    return OK;
}

EXPORT int vyre_ncclCommDestroy(struct communicator *communicator) {
    int code = finish_exchanges(communicator);
    vyre_ncclCommAbort(communicator);
    return code;
}

#define GETTER(name, field)                                                                        \
    EXPORT int vyre_##name(const struct communicator *communicator, int *value) {                  \
        if (!communicator || !value) {                                                             \
            return COLLECTIVE_INVALID_ARGUMENT;                                                    \
        }                                                                                          \
        *value = communicator->field;                                                              \
        return OK;                                                                                 \
    }

GETTER(ncclCommCount, size)
GETTER(ncclCommUserRank, rank)
GETTER(ncclCommCuDevice, ordinal)

/* Collectives */

static void replay(void *exchange) { post_exchange(exchange, get_running_stream()); }

/* Set the sizes of a call's buffers, as they are on this rank. */
static bool size_buffers(struct exchange *exchange) {
    enum kind kind = exchange->kind;
    size_t one = 0;
    size_t all = 0;
    if (__builtin_mul_overflow(exchange->count, find_element_size(exchange->type), &one) ||
        __builtin_mul_overflow(one, (size_t)exchange->communicator->size, &all)) {
        return false;
    }
    bool is_root = exchange->peer == exchange->communicator->rank;
    bool is_in_place = exchange->input.start == exchange->output.start;
    if (kind != RECEIVE && (is_root || (kind != BROADCAST && kind != SCATTER))) {
        exchange->input.size =
            kind == REDUCE_SCATTER || kind == SCATTER || kind == ALL_TO_ALL ? all : one;
    }
    if (kind != SEND &&
        (is_root ? kind != BROADCAST || !is_in_place : kind != REDUCE && kind != GATHER)) {
        exchange->output.size =
            kind == ALL_GATHER || kind == GATHER || kind == ALL_TO_ALL ? all : one;
    }
    return true;
}

static uint64_t to_bit(int rank) { return (uint64_t)1 << ((unsigned)rank % MOST_GPUS); }

/* NCCL makes buffers for a peer when it first sends to it or receives from it directly. */
static void connect_peers(const struct exchange *exchange) {
    struct communicator *communicator = exchange->communicator;
    enum kind kind = exchange->kind;
    bool has_root = kind == GATHER || kind == SCATTER;
    uint64_t peers = has_root || kind == SEND || kind == RECEIVE ? to_bit(exchange->peer) : 0;
    if (kind == ALL_TO_ALL || (has_root && exchange->peer == communicator->rank)) {
        peers = communicator->size < MOST_GPUS ? to_bit(communicator->size) - 1 : UINT64_MAX;
    }
    peers &= ~to_bit(communicator->rank);
    int added = __builtin_popcountll(peers & ~atomic_fetch_or(&communicator->peers, peers));
    if (added) {
        note_library_use(communicator->ordinal, NCCL_PEERS, added);
    }
}

static int submit_exchange(struct exchange exchange, void *stream) {
    bool is_collective = exchange.kind != SEND && exchange.kind != RECEIVE;
    if (is_collective && exchange.communicator->size == 1 && exchange.operation <= AVERAGE) {
        bool is_done = exchange.input.start == exchange.output.start;
        return is_done || !submit_copy(stream, exchange.output.start, exchange.input.start,
                                       exchange.output.size)
                   ? OK
                   : COLLECTIVE_INVALID_ARGUMENT;
    }
    struct graph *graph = NULL;
    if (use_stream(stream, &graph)) {
        return COLLECTIVE_INVALID_ARGUMENT;
    }
    if (is_collective && !exchange.count) { /* NCCL skips it */
        return OK;
    }
    exchange.group = group;
    if (!graph) {
        return post_exchange(&exchange, find_stream(stream));
    }
    exchange.captured_on = find_stream(stream);
    struct host_node_params node = {replay, duplicate(&exchange, sizeof exchange)};
    return add_node(NULL, graph, (struct work){NODE_HOST, .of.host = node});
}

static int start(struct exchange exchange, const void *from, void *to, void *stream) {
    const struct communicator *communicator = exchange.communicator;
    enter_library("NCCL");
    note_library_used("NCCL");
    exchange.input.start = (char *)from;
    exchange.output.start = to;
    if (!communicator || !find_element_size(exchange.type) || exchange.operation < 0 ||
        exchange.peer < 0 || exchange.peer >= communicator->size || !size_buffers(&exchange)) {
        return COLLECTIVE_INVALID_ARGUMENT;
    }
    connect_peers(&exchange);
    return ON_DEVICE(communicator->ordinal, submit_exchange(exchange, stream));
}

#define REDUCTION(name, kind)                                                                      \
    EXPORT int vyre_##name(const void *from, void *to, size_t count, int type, int operation,      \
                           struct communicator *communicator, void *stream) {                      \
        return start((struct exchange){kind, communicator, count, type, .operation = operation},   \
                     from, to, stream);                                                            \
    }
#define AMONG_ALL(name, kind)                                                                      \
    EXPORT int vyre_##name(const void *from, void *to, size_t count, int type,                     \
                           struct communicator *communicator, void *stream) {                      \
        return start((struct exchange){kind, communicator, count, .type = type}, from, to,         \
                     stream);                                                                      \
    }
#define WITH_ROOT(name, kind)                                                                      \
    EXPORT int vyre_##name(const void *from, void *to, size_t count, int type, int root,           \
                           struct communicator *communicator, void *stream) {                      \
        return start((struct exchange){kind, communicator, count, type, .peer = root}, from, to,   \
                     stream);                                                                      \
    }
#define WITH_ONE_BUFFER(name, kind)                                                                \
    EXPORT int vyre_##name(void *buffer, size_t count, int type, int peer,                         \
                           struct communicator *communicator, void *stream) {                      \
        return start((struct exchange){kind, communicator, count, type, .peer = peer}, buffer,     \
                     buffer, stream);                                                              \
    }

REDUCTION(ncclAllReduce, ALL_REDUCE)
REDUCTION(ncclReduceScatter, REDUCE_SCATTER)
AMONG_ALL(ncclAllGather, ALL_GATHER)
AMONG_ALL(ncclAlltoAll, ALL_TO_ALL)
WITH_ROOT(ncclBroadcast, BROADCAST)
WITH_ROOT(ncclGather, GATHER)
WITH_ROOT(ncclScatter, SCATTER)
WITH_ONE_BUFFER(ncclBcast, BROADCAST)
WITH_ONE_BUFFER(ncclSend, SEND)
WITH_ONE_BUFFER(ncclRecv, RECEIVE)

EXPORT int vyre_ncclReduce(const void *from, void *to, size_t count, int type, int operation,
                           int root, struct communicator *communicator, void *stream) {
    return start((struct exchange){REDUCE, communicator, count, type, operation, .peer = root},
                 from, to, stream);
}
