/* The driver API: memory. A device address is passed as a pointer is. */
#include <string.h>

#include "contexts.h"
#include "graph_memory.h"
#include "graphs.h"
#include "memo.h"
#include "results.h"

EXPORT int vyre_cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    return get_memory_sizes(free_bytes, total_bytes);
}

EXPORT int vyre_cuMemAlloc_v2(void **address, size_t size) {
    return size ? allocate_memory(address, size, MEMORY_DEVICE) : INVALID_VALUE;
}

EXPORT int vyre_cuMemAllocAsync(void **address, size_t size, void *stream) {
    return allocate_in_stream(address, size, stream);
}

EXPORT int vyre_cuMemAllocFromPoolAsync(void **address, size_t size, UNUSED void *pool,
                                        void *stream) {
    return allocate_in_stream(address, size, stream);
}

EXPORT int vyre_cuMemAllocPitch_v2(void **address, size_t *pitch, size_t width, size_t height) {
    return allocate_pitched(address, pitch, width, height);
}

EXPORT int vyre_cuMemAllocManaged(void **address, size_t size, UNUSED unsigned flags) {
    note_managed_or_mapped();
    return allocate_memory(address, size, MEMORY_MANAGED);
}

EXPORT int vyre_cuMemHostAlloc(void **address, size_t size, unsigned flags) {
    return allocate_pinned(address, size, flags);
}

EXPORT int vyre_cuMemAllocHost_v2(void **address, size_t size) {
    return allocate_pinned(address, size, 0);
}

EXPORT int vyre_cuMemHostRegister_v2(void *address, size_t size, UNUSED unsigned flags) {
    return register_memory(address, size);
}

EXPORT int vyre_cuMemHostGetDevicePointer_v2(void **on_device, void *on_host,
                                             UNUSED unsigned flags) {
    return get_mapped_address(on_device, on_host);
}

EXPORT int vyre_cuMemFree_v2(void *address) { return free_at_once(address); }
EXPORT int vyre_cuMemAddressFree(void *address) { return free_memory(address); }
EXPORT int vyre_cuMemFreeAsync(void *address, void *stream) {
    return free_in_stream(address, stream);
}

/* A pool has no settings and holds nothing back. Its first attributes are ints. */
EXPORT int vyre_cuMemPoolGetAttribute(UNUSED void *pool, int attribute, void *value) {
    memset(value, 0, attribute < POOL_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t));
    return OK;
}

EXPORT int vyre_cuMemGetAddressRange_v2(void **start, size_t *size, const void *address) {
    struct allocation allocation = describe_address(address);
    if (start) {
        *start = allocation.address;
    }
    if (size) {
        *size = allocation.size;
    }
    return allocation.size ? OK : NOT_FOUND;
}

static struct context *find_owner(struct allocation allocation) {
    return allocation.ordinal == get_ordinal() ? get_context()
                                               : get_primary_context(allocation.ordinal);
}

static int get_pointer_attribute(void *value, int attribute, const void *address) {
    struct allocation allocation = describe_address(address);
    switch (attribute) {
    case POINTER_CONTEXT:
        *(void **)value = allocation.size ? find_owner(allocation) : NULL;
        return OK;
    case POINTER_MEMORY_TYPE:
        *(unsigned *)value = allocation.type == MEMORY_MANAGED ? MEMORY_DEVICE : allocation.type;
        return OK;
    case POINTER_ON_DEVICE:
        *(const void **)value = allocation.size ? address : NULL;
        return OK;
    case POINTER_ON_HOST:
        *(const void **)value = allocation.type == MEMORY_DEVICE ? NULL : address;
        return OK;
    case POINTER_IS_MANAGED:
        *(unsigned *)value = allocation.type == MEMORY_MANAGED;
        return OK;
    case POINTER_ORDINAL:
        *(int *)value = allocation.size ? allocation.ordinal : -2; /* CU_DEVICE_INVALID */
        return OK;
    case POINTER_RANGE_START:
        *(void **)value = allocation.address;
        return OK;
    case POINTER_RANGE_SIZE:
        *(size_t *)value = allocation.size;
        return OK;
    default:
        return refuse_unmodelled("an attribute of cuPointerGetAttribute");
    }
}

EXPORT int vyre_cuPointerGetAttribute(void *value, int attribute, const void *address) {
    bool is_known = describe_address(address).size != 0;
    return value && is_known ? get_pointer_attribute(value, attribute, address) : INVALID_VALUE;
}

EXPORT int vyre_cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                       const void *address) {
    int code = OK;
    for (unsigned index = 0; index < count && code == OK; index++) {
        code = get_pointer_attribute(values[index], attributes[index], address);
    }
    return code;
}

EXPORT int vyre_cuMemcpyAsync(void *to, const void *from, size_t size, void *stream) {
    return submit_copy(stream, to, from, size);
}

EXPORT int vyre_cuMemcpy(void *to, const void *from, size_t size) {
    return submit_copy(NO_STREAM, to, from, size);
}

EXPORT int vyre_cuMemcpyPeerAsync(void *to, UNUSED void *to_context, const void *from,
                                  UNUSED void *from_context, size_t size, void *stream) {
    return submit_copy(stream, to, from, size);
}

EXPORT int vyre_cuMemcpyPeer(void *to, UNUSED void *to_context, const void *from,
                             UNUSED void *from_context, size_t size) {
    return submit_copy(NO_STREAM, to, from, size);
}

EXPORT int vyre_cuMemcpy3DAsync_v2(const struct driver_copy_3d *params, void *stream) {
    struct work work = {.type = NODE_COPY};
    int code = describe_driver_copy(&work.of.copy, params);
    return code ? code : submit(stream, work);
}

EXPORT int vyre_cuMemcpy3D_v2(const struct driver_copy_3d *params) {
    return vyre_cuMemcpy3DAsync_v2(params, NO_STREAM);
}

static struct driver_side_3d add_depth(const struct driver_side_2d *side) {
    return (struct driver_side_3d){.position = {side->x, side->y, 0},
                                   .type = side->type,
                                   .host = side->host,
                                   .device = side->device,
                                   .pitch = side->pitch};
}

EXPORT int vyre_cuMemcpy2DAsync_v2(const struct driver_copy_2d *params, void *stream) {
    struct driver_copy_3d deep = {
        add_depth(&params->from), add_depth(&params->to), {params->width, params->height, 1}};
    return vyre_cuMemcpy3DAsync_v2(&deep, stream);
}

EXPORT int vyre_cuMemcpy2D_v2(const struct driver_copy_2d *params) {
    return vyre_cuMemcpy2DAsync_v2(params, NO_STREAM);
}

/* The four memsets of one element size. */
#define MEMSETS(bits)                                                                              \
    EXPORT int vyre_cuMemsetD2D##bits##Async(void *to, size_t pitch, uint##bits##_t value,         \
                                             size_t width, size_t height, void *stream) {          \
        struct memset_params set = {to, pitch, value, sizeof value, width, height};                \
        return submit(stream, (struct work){NODE_MEMSET, .of.set = set});                          \
    }                                                                                              \
    EXPORT int vyre_cuMemsetD2D##bits##_v2(void *to, size_t pitch, uint##bits##_t value,           \
                                           size_t width, size_t height) {                          \
        return vyre_cuMemsetD2D##bits##Async(to, pitch, value, width, height, NO_STREAM);          \
    }                                                                                              \
    EXPORT int vyre_cuMemsetD##bits##Async(void *to, uint##bits##_t value, size_t count,           \
                                           void *stream) {                                         \
        return vyre_cuMemsetD2D##bits##Async(to, 0, value, count, 1, stream);                      \
    }                                                                                              \
    EXPORT int vyre_cuMemsetD##bits##_v2(void *to, uint##bits##_t value, size_t count) {           \
        return vyre_cuMemsetD##bits##Async(to, value, count, NO_STREAM);                           \
    }

MEMSETS(8)
MEMSETS(16)
MEMSETS(32)

EXPORT int vyre_cuStreamWriteValue32(void *stream, uint32_t *to, uint32_t value) {
    return vyre_cuMemsetD32Async(to, value, 1, stream);
}

EXPORT int vyre_cuStreamWriteValue64(void *stream, uint32_t *to, uint64_t value) {
    int code = vyre_cuStreamWriteValue32(stream, to, (uint32_t)value);
    return code ? code : vyre_cuStreamWriteValue32(stream, to + 1, (uint32_t)(value >> 32U));
}
