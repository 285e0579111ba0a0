#include "results.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "device.h"
#include "memo.h"
#include "python.h"
#include "stack.h"
#include "values.h"

static _Atomic uint64_t kernels_run, uncovered_kernels_run, result_reads;
static _Atomic int64_t last_slot;
static _Atomic size_t unexposed_count, pinned_count;
static atomic_bool has_read, has_managed_or_mapped, has_tensors, has_uncovered_library_call;
static atomic_bool has_received, has_exposed_pinned;
static _Atomic(void **) unfilled_pointer; /* of a refused allocation, until a retry fills it */
static _Atomic uint64_t kernels_before_mapping;

void note_allocated(struct allocation *allocation) {
    allocation->contents =
        (struct contents){.start = (uintptr_t)allocation->address, .size = allocation->size};
    allocation->is_exposed = allocation->type != MEMORY_DEVICE;
    unexposed_count += !allocation->is_exposed;
    pinned_count += allocation->type == MEMORY_HOST;
}

void note_allocation_tried(void **pointer, bool is_refused) {
    if (is_refused && !has_python_module("torch.cuda")) { /* whose allocator checks for errors */
        unfilled_pointer = pointer;
    } else if (pointer == unfilled_pointer) {
        unfilled_pointer = NULL;
    }
}

void note_freed(struct allocation *allocation) {
    release_contents(&allocation->contents);
    unexposed_count -= !allocation->is_exposed;
    pinned_count -= allocation->type == MEMORY_HOST;
}

static void expose(struct allocation *allocation) {
    if (!allocation->is_exposed) {
        allocation->is_exposed = true;
        allocation->as_of = kernels_run;
        unexposed_count--;
    }
}

static void expose_all(void) {
    size_t count = 0;
    struct allocation *allocations = list_allocations(&count);
    for (size_t index = 0; index < count && unexposed_count; index++) {
        expose(&allocations[index]);
    }
}

void forget_all_tensors(void) {
    size_t count = 0;
    struct allocation *allocations = list_allocations(&count);
    for (size_t index = 0; index < count && has_tensors; index++) {
        if (allocations[index].contents.tensors.count) {
            forget_range(&allocations[index].contents, 0, UINTPTR_MAX);
        }
    }
}

/* Expose the tensor at an address or, if vyre hasn't seen one there, all up to the next ones. */
static void expose_tensor(struct allocation *allocation, uintptr_t address) {
    struct contents *contents = current_contents(allocation);
    struct ranges *tensors = &contents->tensors;
    size_t index = find_range(tensors, address);
    contents->was_exposed = true;
    if (index < tensors->count && tensors->items[index].start <= address) {
        tensors->items[index].value = true;
        return;
    }
    uintptr_t start = index ? tensors->items[index - 1].end : contents->start;
    uintptr_t end =
        index < tensors->count ? tensors->items[index].start : contents->start + contents->size;
    insert_range(tensors, (struct range){start, end, true}, false);
}

void note_tensor(struct allocation *allocation, uintptr_t start, uintptr_t end, bool is_new) {
    struct contents *contents = current_contents(allocation);
    struct ranges *tensors = &contents->tensors;
    size_t index = find_range(tensors, start);
    if (index < tensors->count && tensors->items[index].start == start &&
        tensors->items[index].end == end) {
        tensors->items[index].value = tensors->items[index].value && !is_new;
        return;
    }
    /* A kernel that was given it before vyre knew its size may have written more than was marked.
     */
    bool is_exposed = contents->was_exposed && !is_new;
    if (is_exposed) {
        forget_range(contents, start, end);
    }
    remove_ranges(tensors, start, end);
    insert_range(tensors, (struct range){start, end, is_exposed}, false);
    has_tensors = true;
}

static void expose_address(uintptr_t address, bool with_tensors, bool with_pinned) {
    struct allocation *allocation = find_allocation(address);
    if (allocation && allocation->type == MEMORY_DEVICE) {
        expose(allocation);
        if (with_tensors && allocation->contents.tensors.count) {
            expose_tensor(allocation, address);
        }
    } else if (allocation) {
        has_exposed_pinned |= with_pinned && allocation->type == MEMORY_HOST;
        expose_all(); /* the host writes this memory unseen, so it may hold any address */
        if (with_tensors) {
            forget_all_tensors();
        }
    }
    struct allocation *before = find_allocation(address - 1); /* whose end it may be */
    if (before && before->type == MEMORY_DEVICE) {
        expose(before);
    }
}

static bool seeks_pinned(void) {
    return pinned_count && !has_managed_or_mapped && !get_cover()->keeps_pinned;
}

static void expose_addresses(const char *bytes, size_t size, bool with_tensors, bool with_pinned) {
    size_t count = 0;
    const struct allocation *allocations = list_allocations(&count);
    if (!count) {
        return;
    }
    uintptr_t lowest = (uintptr_t)allocations[count - 1].address;
    uintptr_t span = (uintptr_t)allocations[0].address + allocations[0].size - lowest;
    uintptr_t word = 0;
    for (size_t at = 0;
         at + sizeof word <= size && (unexposed_count || with_tensors || with_pinned);
         at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word - lowest <= span) {
            expose_address(word, with_tensors, with_pinned);
        }
    }
}

void expose_addresses_in(const char *bytes, size_t size) {
    if (!get_cover()->is_floating) {
        expose_addresses(bytes, size, has_tensors, seeks_pinned());
    }
}

struct contents *current_contents(struct allocation *allocation) {
    struct contents *contents = &allocation->contents;
    if (!contents->tensors.count && allocation->is_exposed && !allocation->is_constant &&
        allocation->as_of != kernels_run) {
        forget_range(contents, 0, UINTPTR_MAX);
        allocation->as_of = kernels_run;
    }
    if (contents->was_exposed && contents->tensors_as_of != uncovered_kernels_run) {
        for (size_t index = 0; index < contents->tensors.count; index++) {
            struct range tensor = contents->tensors.items[index];
            if (tensor.value) {
                forget_range(contents, tensor.start, tensor.end);
            }
        }
    }
    contents->tensors_as_of = uncovered_kernels_run;
    return contents;
}

static const struct answer *find_parameters(int64_t function) {
    static _Thread_local int64_t last_function;
    static _Thread_local const struct answer *last_answer;
    if (!last_answer || function != last_function) {
        last_answer = ask_once((struct question){"parameters", NUMBERS(function)});
        last_function = function;
    }
    return last_answer;
}

static void expose_arguments(int64_t function, void **arguments, bool with_tensors) {
    const struct answer *parameters = arguments ? find_parameters(function) : NULL;
    bool has_null = false;
    lock_state();
    if (!parameters || parameters->code) {
        expose_all();
        if (with_tensors) {
            forget_all_tensors();
        }
    } else {
        size_t place[2]; /* an offset and a size */
        for (size_t index = 0; index < parameters->text_size / sizeof place; index++) {
            memcpy(place, parameters->text + (index * sizeof place), sizeof place);
            size_t size = arguments[index] ? place[1] : 0;
            bool is_word = size == sizeof(void *);
            /* The padding of an operator's structs may hold an old address. */
            bool with_pinned = seeks_pinned() && (is_word || !get_cover()->is_active);
            expose_addresses(arguments[index], size, with_tensors, with_pinned);
            has_null = has_null || (is_word && !memcmp(arguments[index], &(uint64_t){0}, size));
        }
    }
    unlock_state();
    if (has_null && atomic_exchange(&unfilled_pointer, NULL)) {
        report_crash("a kernel is given a null pointer after an allocation was refused");
    }
}

void note_kernel_ran(int64_t function, void **arguments, int64_t slot) {
    struct cover *cover = get_cover();
    bool marks_tensors = has_tensors && !cover->is_active;
    if (marks_tensors || unexposed_count || seeks_pinned() || unfilled_pointer) {
        expose_arguments(function, arguments, marks_tensors);
    }
    if (has_exposed_pinned) {
        note_managed_or_mapped();
    }
    cover->launches++;
    if (marks_tensors) {
        uncovered_kernels_run++;
        has_uncovered_library_call |= !function;
    }
    if (slot) {
        atomic_store_explicit(&last_slot, slot, memory_order_relaxed);
    }
    kernels_run++;
}

/* A library's kernels leave no node, so any graph may hold some. */
void note_graph_launched(void) {
    lock_state();
    expose_all();
    if (has_uncovered_library_call) {
        forget_all_tensors();
    }
    unlock_state();
    kernels_run++;
}

void note_bytes_received(void) { has_received = true; }
uint64_t count_kernels_run(void) { return kernels_run; }

/* Tell the server of a read, once for each stack. */
static void report_read(bool is_managed_or_mapped, bool is_floating_point) {
    static struct table reported;
    struct text stack = describe_stack();
    uint64_t key[] = {hash_bytes(stack.bytes, stack.size), is_managed_or_mapped, is_floating_point};
    lock_state();
    bool is_first = !table_get(&reported, key, sizeof key);
    table_put(&reported, key, sizeof key, &reported);
    unlock_state();
    if (is_first) {
        ask((struct question){"read", NUMBERS(is_managed_or_mapped, last_slot, is_floating_point),
                              .text = stack.bytes, .text_size = stack.size});
    }
    free(stack.bytes);
}

void report_result_read(bool is_floating_point) {
    has_read = true;
    result_reads++;
    report_read(false, is_floating_point);
}

/* For pytest's plug-in, which lets a comparison of made-up values pass. */
EXPORT uint64_t vyre_count_made_up_reads(void) { return result_reads; }

void note_result_read(void) {
    struct cover *cover = get_cover();
    if (cover->has_answer) {
        cover->answers++;
    } else if (kernels_run || has_received) {
        report_result_read(false);
    }
}

void note_managed_or_mapped(void) {
    if (!has_managed_or_mapped) {
        kernels_before_mapping = kernels_run;
        has_managed_or_mapped = true;
        report_read(true, false);
    }
}

bool has_read_results(void) {
    return has_read || (has_managed_or_mapped && kernels_run > kernels_before_mapping);
}

void write_fill(char *bytes, size_t size) {
    int64_t fill = get_cover()->has_answer ? get_cover()->answer : get_gpu()->fill;
    size_t width = size == sizeof fill ? sizeof fill : sizeof(int32_t);
    size_t done = smaller(width, size);
    memcpy(bytes, &fill, done); /* the low bytes come first */
    for (; done < size; done *= 2) {
        memcpy(bytes + done, bytes, smaller(done, size - done));
    }
}
