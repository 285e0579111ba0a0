#include "memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "contexts.h"
#include "device.h"
#include "exchanges.h"
#include "results.h"

static struct allocation *allocations; /* in falling order, as mmap hands addresses out */
static size_t allocation_count;

/* Return the index of the first allocation that begins at or below an address. */
static size_t find_index(uintptr_t address) {
    size_t low = 0;
    for (size_t high = allocation_count; low < high;) {
        size_t middle = low + ((high - low) / 2);
        if ((uintptr_t)allocations[middle].address > address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct allocation *find_allocation(uintptr_t address) {
    size_t index = find_index(address);
    if (index == allocation_count) {
        return NULL;
    }
    struct allocation *allocation = &allocations[index];
    return address - (uintptr_t)allocation->address < allocation->size ? allocation : NULL;
}

struct allocation *list_allocations(size_t *count) {
    *count = allocation_count;
    return allocations;
}

struct allocation describe_address(const void *address) {
    lock_state();
    const struct allocation *found = find_allocation((uintptr_t)address);
    struct allocation allocation = found ? *found : (struct allocation){0};
    unlock_state();
    allocation.contents = (struct contents){0};
    return allocation;
}

static void add_allocation(struct allocation allocation) {
    allocation.ordinal = get_ordinal();
    lock_state();
    size_t index = find_index((uintptr_t)allocation.address);
    allocations = reallocate(allocations, (allocation_count + 1) * sizeof allocation);
    memmove(&allocations[index + 1], &allocations[index],
            (allocation_count - index) * sizeof allocation);
    allocations[index] = allocation;
    allocation_count++;
    note_allocated(&allocations[index]);
    unlock_state();
}

/* The allocations stay, since a module's variables are among them. */
void refund_all_memory(int ordinal) {
    lock_state();
    size_t count = allocation_count;
    size_t *sizes = allocate(count * sizeof *sizes);
    for (size_t index = 0; index < count; index++) {
        if (allocations[index].ordinal == ordinal) {
            sizes[index] = allocations[index].charged;
            allocations[index].charged = 0;
        }
    }
    unlock_state();
    while (count--) {
        refund_memory(ordinal, sizes[count]);
    }
    free(sizes);
}

static char *map_memory(size_t size, enum memory_type type) {
    int access = type == MEMORY_DEVICE ? PROT_NONE : PROT_READ | PROT_WRITE;
    char *address = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address == MAP_FAILED ? NULL : address;
}

int allocate_memory(void **address, size_t size, enum memory_type type) {
    if (!address) {
        return INVALID_VALUE;
    }
    *address = NULL;
    size_t charged = type == MEMORY_DEVICE ? size : 0; /* managed memory spills to the host */
    int code = size ? charge_memory(get_ordinal(), charged) : OK;
    note_allocation_tried(address, code != OK);
    if (code || !size) {
        return code;
    }
    *address = map_memory(size, type);
    if (!*address) {
        refund_memory(get_ordinal(), charged);
        return OUT_OF_MEMORY;
    }
    add_allocation(
        (struct allocation){.address = *address, .size = size, .charged = charged, .type = type});
    return OK;
}

int allocate_pitched(void **address, size_t *pitch, size_t width, size_t height) {
    if (!pitch) {
        return INVALID_VALUE;
    }
    *pitch = round_up(width, (size_t)device_attribute(DEVICE_TEXTURE_ALIGNMENT));
    size_t size = 0;
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size)) {
        return OUT_OF_MEMORY;
    }
    return allocate_memory(address, size, MEMORY_DEVICE);
}

int allocate_pinned(void **address, size_t size, unsigned flags) {
    if (has_any(flags, HOST_ALLOC_MAPPED)) {
        note_managed_or_mapped();
    }
    return allocate_memory(address, size, MEMORY_HOST);
}

int reserve_addresses(void **address, size_t size, size_t alignment) {
    size_t page = (size_t)getpagesize();
    alignment = larger(alignment, page);
    if (!address || !size || size % page || alignment % page || size > SIZE_MAX - alignment) {
        return INVALID_VALUE;
    }
    char *mapped = map_memory(size + alignment, MEMORY_DEVICE);
    if (!mapped) {
        return OUT_OF_MEMORY;
    }
    size_t before = round_up((uintptr_t)mapped, alignment) - (uintptr_t)mapped;
    munmap(mapped, before);
    munmap(mapped + before + size, alignment - before);
    *address = mapped + before;
    add_allocation((struct allocation){.address = *address, .size = size, .type = MEMORY_DEVICE});
    return OK;
}

int register_memory(void *address, size_t size) {
    if (!address || !size) {
        return INVALID_VALUE;
    }
    struct allocation old = describe_address(address);
    if (old.size) {
        return old.is_borrowed ? ALREADY_REGISTERED : INVALID_VALUE;
    }
    add_allocation((struct allocation){
        .address = address, .size = size, .type = MEMORY_HOST, .is_borrowed = true});
    return OK;
}

int free_memory(void *address) {
    lock_state();
    struct allocation *found = find_allocation((uintptr_t)address);
    if (!found || found->address != address) {
        unlock_state();
        return address ? INVALID_VALUE : OK;
    }
    drop_outputs(found->address, found->size);
    note_freed(found);
    size_t charged = found->charged;
    int ordinal = found->ordinal;
    if (!found->is_borrowed) {
        munmap(address, found->size);
    }
    allocation_count--;
    memmove(found, found + 1, (size_t)(&allocations[allocation_count] - found) * sizeof *found);
    unlock_state();
    refund_memory(ordinal, charged);
    return OK;
}

int get_mapped_address(void **on_device, void *on_host) {
    if (!on_device || !describe_address(on_host).size) {
        return INVALID_VALUE;
    }
    note_managed_or_mapped();
    *on_device = on_host;
    return OK;
}
