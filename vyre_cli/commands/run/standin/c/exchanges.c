#include "exchanges.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"
#include "contexts.h"
#include "device.h"
#include "nccl_abi.h"
#include "reductions.h"
#include "results.h"
#include "stack.h"
#include "streams.h"

enum request { POST, COLLECT, LEAVE };
/* At a TOUCH, a real GPU's host would go on. So the server may have this one go on too. */
enum wait { QUERY, TOUCH, SYNCHRONIZE };
enum outcome { DONE, PENDING, FAILED, GIVEN_UP };
enum { MOST_EARLIER = 8, MANY_PENDING = 64, POLL_NANOSECONDS = 200000000 };

struct pending {
    int64_t ticket;
    struct exchange exchange;
    const void *thread;
    const void **followers; /* the streams and events that come after it */
    size_t follower_count;
};

static struct pending *pendings; /* the oldest first */
static _Atomic size_t pending_count;
static _Thread_local char this_thread;

/* Each tells whether a call is among those to wait for. */
typedef bool (*selector)(const struct pending *pending, const void *subject);

static bool is_followed_by(const struct pending *pending, const void *handle) {
    for (size_t index = 0; index < pending->follower_count; index++) {
        if (pending->followers[index] == handle) {
            return true;
        }
    }
    return false;
}

static bool writes_to(const struct pending *pending, const void *span) {
    struct span output = pending->exchange.output;
    const struct span *range = span;
    return output.size && range->size && output.start < range->start + range->size &&
           range->start < output.start + output.size;
}

static bool is_on_gpu(const struct pending *pending, const void *ordinal) {
    return !pending->exchange.made &&
           pending->exchange.communicator->ordinal == *(const int *)ordinal;
}

static bool is_of(const struct pending *pending, const void *communicator) {
    return pending->exchange.communicator == communicator;
}

static bool makes_communicator(const struct pending *pending, const void *thread) {
    return pending->exchange.made && pending->thread == thread;
}

/* The caller holds the lock, down to `deliver`. */
static void add_follower(struct pending *pending, const void *handle) {
    if (!is_followed_by(pending, handle)) {
        size_t size = ++pending->follower_count * sizeof handle;
        pending->followers = (const void **)reallocate((void *)pending->followers, size);
        pending->followers[pending->follower_count - 1] = handle;
    }
}

static void remove_follower(struct pending *pending, const void *handle) {
    for (size_t index = 0; index < pending->follower_count; index++) {
        if (pending->followers[index] == handle) {
            pending->followers[index] = pending->followers[--pending->follower_count];
        }
    }
}

static struct pending *find_pending(int64_t ticket) {
    for (size_t index = 0; index < pending_count; index++) {
        if (pendings[index].ticket == ticket) {
            return &pendings[index];
        }
    }
    return NULL;
}

static void remove_pending(struct pending *pending) {
    free((void *)pending->followers);
    pending_count--;
    memmove(pending, pending + 1, (size_t)(&pendings[pending_count] - pending) * sizeof *pending);
}

/* The answer's numbers are the outcome, the count of payloads, and a new rank and size. */
static void deliver(struct exchange *exchange, struct answer answer) {
    size_t count = (size_t)answer.numbers[1];
    enum kind kind = exchange->kind;
    if (kind == SPLIT) {
        exchange->made->rank = (int)answer.numbers[2];
        exchange->made->size = (int)answer.numbers[3];
    } else if (exchange->output.size) {
        if (kind == ALL_REDUCE || kind == REDUCE || kind == REDUCE_SCATTER) {
            count = reduce_parts(answer.text, count, exchange->output.size, exchange->type,
                                 exchange->operation);
        }
        write_output(exchange->output, answer.text, count);
        exchange->output.size = 0;
    }
}

/* A failed call stays until a synchronize has told the program of it. */
static enum outcome collect(int64_t ticket, enum wait wait) {
    static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER; /* an answer comes only once */
    pthread_mutex_lock(&collecting);
    struct answer answer = ask((struct question){"nccl", NUMBERS(COLLECT, ticket, wait)});
    enum outcome outcome = answer.code ? FAILED : (enum outcome)answer.numbers[0];
    lock_state();
    struct pending *pending = outcome == PENDING ? NULL : find_pending(ticket);
    if (pending) {
        deliver(&pending->exchange, answer);
    }
    if (pending && (outcome == DONE || wait == SYNCHRONIZE)) {
        remove_pending(pending);
    }
    unlock_state();
    pthread_mutex_unlock(&collecting);
    free(answer.text);
    return outcome;
}

static uint32_t *find_bell(void) {
    static uint32_t unshared;
    return get_gpu()->ledger ? &get_gpu()->ledger->bell : &unshared;
}

static void ring_bell(void) {
    __atomic_fetch_add(find_bell(), 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, find_bell(), FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Asking again and again lets the server notice a rank that will never come. */
static enum outcome wait_for_ticket(int64_t ticket, enum wait wait) {
    for (int program_errno = errno;; errno = program_errno) {
        uint32_t rings = __atomic_load_n(find_bell(), __ATOMIC_SEQ_CST);
        enum outcome outcome = collect(ticket, wait);
        if (outcome != PENDING || wait == QUERY) {
            return outcome;
        }
        struct timespec patience = {0, POLL_NANOSECONDS};
        syscall(SYS_futex, find_bell(), FUTEX_WAIT, rings, &patience, NULL, 0);
    }
}

static int64_t find_next_ticket(int64_t last, selector selects, const void *subject) {
    if (!pending_count) {
        return 0;
    }
    int64_t next = INT64_MAX;
    lock_state();
    for (size_t index = 0; index < pending_count; index++) {
        int64_t ticket = pendings[index].ticket;
        next = last < ticket && ticket < next && selects(&pendings[index], subject) ? ticket : next;
    }
    unlock_state();
    return next == INT64_MAX ? 0 : next;
}

static int wait_for_all(selector selects, const void *subject, enum wait wait) {
    int code = OK;
    for (int64_t ticket = find_next_ticket(0, selects, subject); ticket;
         ticket = find_next_ticket(ticket, selects, subject)) {
        enum outcome outcome = wait_for_ticket(ticket, wait);
        if (outcome == PENDING) {
            return NOT_READY;
        }
        code = outcome == FAILED && wait == SYNCHRONIZE ? WAIT_TIMED_OUT : code;
    }
    return code;
}

int wait_for_handle(const void *handle) {
    return wait_for_all(is_followed_by, handle, SYNCHRONIZE);
}
int query_handle(const void *handle) { return wait_for_all(is_followed_by, handle, QUERY); }
int wait_for_gpu(int ordinal) { return wait_for_all(is_on_gpu, &ordinal, SYNCHRONIZE); }

int wait_for_communicators(void) {
    return wait_for_all(makes_communicator, &this_thread, SYNCHRONIZE) ? COLLECTIVE_REMOTE_ERROR
                                                                       : OK;
}

int finish_exchanges(const struct communicator *communicator) {
    return wait_for_all(is_of, communicator, SYNCHRONIZE) ? COLLECTIVE_REMOTE_ERROR : OK;
}

void settle_range(const void *start, size_t size) {
    wait_for_all(writes_to, &(struct span){(char *)start, size}, TOUCH);
}

void drop_outputs(const void *start, size_t size) {
    for (size_t index = 0; index < pending_count; index++) {
        if (writes_to(&pendings[index], &(struct span){(char *)start, size})) {
            pendings[index].exchange.output.size = 0;
        }
    }
}

void leave_communicator(const struct communicator *communicator) {
    ask((struct question){"nccl", NUMBERS(LEAVE, communicator->member)});
    lock_state();
    for (size_t index = pending_count; index--;) {
        if (is_of(&pendings[index], communicator)) {
            deliver(&pendings[index].exchange, (struct answer){0});
            remove_pending(&pendings[index]);
        }
    }
    unlock_state();
}

void order_exchanges(const void *later, const void *earlier, bool is_event) {
    if (!pending_count) {
        return;
    }
    lock_state();
    for (size_t index = 0; index < pending_count; index++) {
        if (is_followed_by(&pendings[index], earlier)) {
            add_follower(&pendings[index], later);
        } else if (is_event) {
            remove_follower(&pendings[index], later);
        }
    }
    unlock_state();
}

/* A graph's edges are not kept, so only its calls from one stream have a known order. */
static bool may_run_together(const struct exchange *one, const struct exchange *other) {
    return (one->group && one->group == other->group) ||
           (one->captured_on && other->captured_on && one->captured_on != other->captured_on);
}

/* List the latest calls that must end before this one can start. */
static void list_earlier(int64_t *tickets, const struct exchange *exchange,
                         const struct stream *stream) {
    size_t count = 0;
    lock_state();
    for (size_t index = pending_count; index-- && count < MOST_EARLIER;) {
        const struct pending *pending = &pendings[index];
        if (is_followed_by(pending, stream) &&
            is_on_gpu(pending, &exchange->communicator->ordinal) &&
            !may_run_together(exchange, &pending->exchange)) {
            tickets[count++] = pending->ticket;
        }
    }
    unlock_state();
}

static struct text describe_input(const struct exchange *exchange) {
    struct text text = {0};
    const struct gpu *gpu = get_gpu();
    size_t most =
        exchange->type >= ELEMENT_HALF ? gpu->exchanged_float_bytes : gpu->exchanged_integer_bytes;
    if (exchange->kind == JOIN) {
        append_bytes(&text, exchange->input.start, exchange->input.size);
    } else if (exchange->input.size &&
               larger(exchange->input.size, exchange->output.size) <= most) {
        settle_range(exchange->input.start, exchange->input.size);
        text = read_payload(exchange->input);
    }
    return text;
}

static struct answer send_post(const struct exchange *exchange, const struct stream *stream) {
    struct text text = describe_input(exchange);
    settle_range(exchange->output.start, exchange->output.size);
    struct {
        int64_t request, kind, member, count, type, operation, peer, gpu, after_read, payload_size;
        int64_t earlier[MOST_EARLIER];
    } post = {.request = POST,
              .kind = exchange->kind,
              .member = exchange->communicator->member,
              .count = (int64_t)exchange->count,
              .type = exchange->type,
              .operation = exchange->operation,
              .peer = exchange->peer,
              .gpu = to_index(exchange->communicator->ordinal),
              .after_read = has_read_results(),
              .payload_size = (int64_t)text.size};
    list_earlier(post.earlier, exchange, stream);
    struct text stack = describe_stack();
    append_bytes(&text, stack.bytes, stack.size);
    free(stack.bytes);
    struct answer answer =
        ask((struct question){"nccl", &post, sizeof post, text.bytes, text.size});
    free(text.bytes);
    return answer;
}

/* The answer's numbers are the ticket, and whether some call can now end. */
int post_exchange(const struct exchange *exchange, const struct stream *stream) {
    struct answer answer = send_post(exchange, stream);
    if (answer.numbers[1]) {
        ring_bell();
    }
    if (answer.code) {
        return COLLECTIVE_INVALID_USAGE;
    }
    if (exchange->made) {
        exchange->made->member = answer.numbers[0];
    }
    struct pending pending = {answer.numbers[0], *exchange, .thread = &this_thread};
    lock_state();
    bool is_unseen = exchange->output.size && !reserve_output(exchange->output);
    if (stream) {
        add_follower(&pending, stream);
    }
    if (stream && !has_any(stream->flags, STREAM_NON_BLOCKING)) {
        add_follower(&pending, get_legacy_stream(exchange->communicator->ordinal));
    }
    pendings = reallocate(pendings, (pending_count + 1) * sizeof pending);
    pendings[pending_count++] = pending;
    int64_t oldest = pending_count > MANY_PENDING ? pendings[0].ticket : 0;
    unlock_state();
    if (is_unseen) {
        note_managed_or_mapped();
    }
    if (oldest) { /* a program that never waits would otherwise keep them all */
        collect(oldest, QUERY);
    }
    return OK;
}
