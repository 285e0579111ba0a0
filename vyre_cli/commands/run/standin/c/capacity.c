/* memory_desk.py is the other side. */
#include "capacity.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "channel.h"
#include "contexts.h"
#include "device.h"
#include "results.h"
#include "stack.h"

enum request {
    JOIN,
    ALLOCATE,
    RELEASE,
    GIVE_STACK,
    START_NCCL,
    END_NCCL,
    ASK_FREE,
    PEEK_FREE,
    MAKE_CONTEXT,
    FIRST_LIBRARY_USE
};

/* The driver packs allocations of up to half a page into shared pages. */
static const size_t page_bytes = (size_t)2 << 20U;
static const size_t packed_unit = 512;
static size_t packing_room[MOST_GPUS];
static _Atomic int64_t holder; /* this process's number, once it has a context */

static void forget_parent(void) {
    holder = 0;
    memset(packing_room, 0, sizeof packing_room);
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_parent);
}

static struct answer send_request(int request, int index, int64_t value, struct text text) {
    return ask((struct question){"memory", NUMBERS(request, holder, index, value),
                                 .text = text.bytes, .text_size = text.size});
}

/* Lock this process's byte of the server's file, which stays open as long as the process lives. */
static void join(void) {
    if (holder) {
        return;
    }
    struct answer answer = send_request(JOIN, 0, 0, (struct text){0});
    int file = answer.text ? open(answer.text, O_WRONLY | O_CLOEXEC) : -1;
    struct flock byte = {.l_type = F_WRLCK, .l_start = answer.numbers[0], .l_len = 1};
    (void)fcntl(file, F_SETLK, &byte);
    int64_t none = 0; /* another thread may have been faster */
    atomic_compare_exchange_strong(&holder, &none, answer.numbers[0]);
    free(answer.text);
}

static int take(int request, int ordinal, size_t size) {
    join();
    struct answer answer =
        send_request(request, to_index(ordinal), (int64_t)size, (struct text){0});
    int64_t ticket = answer.numbers[0];
    if (ticket) {
        struct text stack = describe_stack();
        send_request(GIVE_STACK, 0, has_read_results() ? -ticket : ticket, stack);
        free(stack.bytes);
    }
    return answer.code == OUT_OF_MEMORY ? OUT_OF_MEMORY : OK;
}

static size_t pack(size_t size) { return round_up(size, packed_unit); }

int charge_memory(int ordinal, size_t size) {
    if (size > page_bytes / 2) {
        return take(ALLOCATE, ordinal, size);
    }
    for (;;) {
        lock_state();
        bool fits = pack(size) <= packing_room[ordinal];
        packing_room[ordinal] -= fits ? pack(size) : 0;
        unlock_state();
        int code = fits ? OK : take(ALLOCATE, ordinal, size);
        if (fits || code) {
            return code;
        }
        lock_state();
        packing_room[ordinal] += page_bytes;
        unlock_state();
    }
}

void refund_memory(int ordinal, size_t size) {
    if (size <= page_bytes / 2) {
        lock_state();
        packing_room[ordinal] += pack(size);
        size =
            packing_room[ordinal] > page_bytes ? page_bytes : 0; /* one page stays for the next */
        packing_room[ordinal] -= size;
        unlock_state();
    }
    if (size) {
        send_request(RELEASE, to_index(ordinal), (int64_t)size, (struct text){0});
    }
}

void charge_context(int ordinal) {
    join();
    send_request(MAKE_CONTEXT, to_index(ordinal), 0, (struct text){0});
}

void charge_nccl(int ordinal) { take(START_NCCL, ordinal, 0); }
void refund_nccl(int ordinal) { send_request(END_NCCL, to_index(ordinal), 0, (struct text){0}); }

void note_library_use(int ordinal, enum library_use use, double amount) {
    const double most = 0x1p56; /* a product of a call's dimensions may be any number */
    double below = amount < most ? amount : most;
    take(FIRST_LIBRARY_USE + (int)use, ordinal, (size_t)(int64_t)(below > -most ? below : -most));
}

size_t peek_free_memory(int index) {
    return (size_t)send_request(PEEK_FREE, index, 0, (struct text){0}).numbers[0];
}

int get_memory_sizes(size_t *free_bytes, size_t *total_bytes) {
    join();
    struct answer answer = send_request(ASK_FREE, to_index(get_ordinal()), 0, (struct text){0});
    if (free_bytes) {
        *free_bytes = (size_t)answer.numbers[0];
    }
    if (total_bytes) {
        *total_bytes = get_gpu()->memory_bytes;
    }
    return OK;
}
