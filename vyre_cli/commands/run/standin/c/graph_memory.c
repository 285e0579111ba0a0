#include "graph_memory.h"

#include <stdatomic.h>
#include <unistd.h>

#include "calls.h"
#include "captures.h"
#include "contexts.h"
#include "device.h"
#include "graphs.h"
#include "memory.h"

struct graph_memory {
    size_t size;
    int ordinal;
    atomic_bool is_taken;
};

static _Atomic uint64_t taken_bytes[MOST_GPUS], most_taken_bytes[MOST_GPUS];
static struct table by_address; /* the addresses are never given back */

static struct graph_memory *find_graph_memory(const void *address) {
    lock_state();
    struct graph_memory *memory = table_get(&by_address, (const void *)&address, sizeof address);
    unlock_state();
    return memory;
}

int add_allocation_node(struct node **node, struct graph *graph, void **address, size_t size) {
    size_t page = (size_t)getpagesize();
    int code = reserve_addresses(address, larger(round_up(size, page), page), page);
    if (code) {
        return code;
    }
    struct graph_memory *memory = allocate(sizeof *memory);
    memory->size = size;
    memory->ordinal = get_ordinal();
    lock_state();
    table_put(&by_address, (const void *)address, sizeof *address, memory);
    unlock_state();
    return add_node(node, graph, (struct work){NODE_ALLOCATE, .of.memory = memory});
}

int add_free_node(struct node **node, struct graph *graph, const void *address) {
    return add_node(node, graph, (struct work){NODE_FREE, .of.memory = find_graph_memory(address)});
}

int take_graph_memory(struct graph_memory *memory) {
    if (memory->is_taken) {
        return refuse("graph-memory-in-use");
    }
    int code = charge_memory(memory->ordinal, memory->size);
    memory->is_taken = code == OK;
    if (code == OK) {
        uint64_t taken = taken_bytes[memory->ordinal] += memory->size;
        most_taken_bytes[memory->ordinal] = larger(most_taken_bytes[memory->ordinal], taken);
    }
    return code;
}

void return_graph_memory(struct graph_memory *memory) {
    if (memory && atomic_exchange(&memory->is_taken, false)) {
        taken_bytes[memory->ordinal] -= memory->size;
        refund_memory(memory->ordinal, memory->size);
    }
}

static int free_any(void *address) {
    struct graph_memory *memory = find_graph_memory(address);
    return_graph_memory(memory);
    return memory ? OK : free_memory(address);
}

int free_at_once(void *address) {
    int code = address ? check_unsafe_call() : OK;
    return code ? code : free_any(address);
}

int allocate_in_stream(void **address, size_t size, void *stream) {
    struct graph *graph = NULL;
    int code = use_stream(stream, &graph);
    if (code) {
        return code;
    }
    return ON_DEVICE(find_stream_ordinal(find_stream(stream)),
                     graph && size ? add_allocation_node(NULL, graph, address, size)
                                   : allocate_memory(address, size, MEMORY_DEVICE));
}

int free_in_stream(void *address, void *stream) {
    struct graph *graph = NULL;
    int code = use_stream(stream, &graph);
    if (code) {
        return code;
    }
    if (!graph || !address) {
        return free_any(address);
    }
    code = find_graph_memory(address) ? OK : refuse("free-in-capture");
    return code ? code : add_free_node(NULL, graph, address);
}

/* The attributes are what is used and what is reserved, each now and at most. No more is reserved
 * than is used. */
static bool is_peak(int attribute) { return attribute == 1 || attribute == 3; }

EXPORT int vyre_cuDeviceGetGraphMemAttribute(int ordinal, int attribute, uint64_t *bytes) {
    int code = bytes && attribute >= 0 && attribute <= 3 ? check_ordinal(ordinal) : INVALID_VALUE;
    if (code == OK) {
        *bytes = is_peak(attribute) ? most_taken_bytes[ordinal] : taken_bytes[ordinal];
    }
    return code;
}

EXPORT int vyre_cuDeviceSetGraphMemAttribute(int ordinal, int attribute, const uint64_t *bytes) {
    int code = bytes && !*bytes && is_peak(attribute) ? check_ordinal(ordinal) : INVALID_VALUE;
    if (code == OK) {
        most_taken_bytes[ordinal] = taken_bytes[ordinal];
    }
    return code;
}
