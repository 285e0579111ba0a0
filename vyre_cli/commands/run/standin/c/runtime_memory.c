/* The runtime API: memory. A call with a stream differs from one without only under a capture. */
#include "graphs.h"
#include "libraries.h"
#include "results.h"
#include "variables.h"

EXPORT int vyre_cudaMalloc(void **address, size_t size) {
    return allocate_memory(address, size, MEMORY_DEVICE);
}

EXPORT int vyre_cudaMalloc3D(struct pitched_pointer *pointer, struct extent extent) {
    *pointer = (struct pitched_pointer){.width = extent.x, .height = extent.y};
    return allocate_pitched((void **)&pointer->address, &pointer->pitch, extent.x,
                            extent.y * extent.z);
}

EXPORT int vyre_cudaPointerGetAttributes(struct runtime_pointer_attributes *attributes,
                                         const void *address) {
    struct allocation allocation = describe_address(address);
    enum memory_type type = allocation.type;
    *attributes = (struct runtime_pointer_attributes){
        .type = (int)type,
        .device = type == MEMORY_UNREGISTERED ? -2 : allocation.ordinal, /* cudaInvalidDeviceId */
        .on_device = type == MEMORY_UNREGISTERED ? NULL : address,
        .on_host = type == MEMORY_DEVICE ? NULL : address,
    };
    return OK;
}

EXPORT int vyre_cudaMemcpyAsync(void *to, const void *from, size_t size, UNUSED int kind,
                                void *stream) {
    return submit_copy(stream, to, from, size);
}

EXPORT int vyre_cudaMemcpy(void *to, const void *from, size_t size, int kind) {
    return vyre_cudaMemcpyAsync(to, from, size, kind, NO_STREAM);
}

EXPORT int vyre_cudaMemcpyPeerAsync(void *to, UNUSED int to_device, const void *from,
                                    UNUSED int from_device, size_t size, void *stream) {
    return vyre_cudaMemcpyAsync(to, from, size, 0, stream);
}

EXPORT int vyre_cudaMemcpyPeer(void *to, UNUSED int to_device, const void *from,
                               UNUSED int from_device, size_t size) {
    return vyre_cudaMemcpy(to, from, size, 0);
}

EXPORT int vyre_cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                  size_t width, size_t height, UNUSED int kind, void *stream) {
    struct copy copy = {
        {to, to_pitch, height}, {(char *)from, from_pitch, height}, {width, height, 1}};
    if (height && width > smaller(to_pitch, from_pitch)) {
        return INVALID_PITCH;
    }
    return submit(stream, (struct work){NODE_COPY, .of.copy = copy});
}

EXPORT int vyre_cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, int kind) {
    return vyre_cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NO_STREAM);
}

EXPORT int vyre_cudaMemcpy3DAsync(const struct runtime_copy_3d *params, void *stream) {
    struct work work = {.type = NODE_COPY};
    int code = describe_runtime_copy(&work.of.copy, params);
    return code ? code : submit(stream, work);
}

EXPORT int vyre_cudaMemcpy3D(const struct runtime_copy_3d *params) {
    return vyre_cudaMemcpy3DAsync(params, NO_STREAM);
}

EXPORT int vyre_cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                                  void *stream) {
    struct memset_params set = {to, pitch, (unsigned)value, 1, width, height};
    return submit(stream, (struct work){NODE_MEMSET, .of.set = set});
}

EXPORT int vyre_cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
    return vyre_cudaMemset2DAsync(to, pitch, value, width, height, NO_STREAM);
}

EXPORT int vyre_cudaMemsetAsync(void *to, int value, size_t size, void *stream) {
    return vyre_cudaMemset2DAsync(to, size, value, size, 1, stream);
}

EXPORT int vyre_cudaMemset(void *to, int value, size_t size) {
    return vyre_cudaMemsetAsync(to, value, size, NO_STREAM);
}

EXPORT int vyre_cudaMemset3DAsync(struct pitched_pointer to, int value, struct extent extent,
                                  void *stream) {
    int code = OK;
    for (size_t layer = 0; layer < extent.z && code == OK; layer++) {
        code = vyre_cudaMemset2DAsync(to.address + (layer * to.height * to.pitch), to.pitch, value,
                                      extent.x, extent.y, stream);
    }
    return code;
}

EXPORT int vyre_cudaMemset3D(struct pitched_pointer to, int value, struct extent extent) {
    return vyre_cudaMemset3DAsync(to, value, extent, NO_STREAM);
}

EXPORT int vyre_cudaGetSymbolAddress(void **address, const void *symbol) {
    return locate_registered_variable(address, NULL, symbol);
}

EXPORT int vyre_cudaGetSymbolSize(size_t *size, const void *symbol) {
    return locate_registered_variable(NULL, size, symbol);
}

static int locate_part(char **part, const void *symbol, size_t size, size_t offset) {
    size_t whole = 0;
    int code = locate_registered_variable((void **)part, &whole, symbol);
    if (code || offset > whole || size > whole - offset) {
        return code ? code : INVALID_VALUE;
    }
    *part += offset;
    return OK;
}

EXPORT int vyre_cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                        size_t offset, UNUSED int kind, void *stream) {
    char *to = NULL;
    int code = locate_part(&to, symbol, size, offset);
    return code ? code : submit_copy(stream, to, from, size);
}

EXPORT int vyre_cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                                   int kind) {
    return vyre_cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, NO_STREAM);
}

EXPORT int vyre_cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                          UNUSED int kind, void *stream) {
    char *from = NULL;
    int code = locate_part(&from, symbol, size, offset);
    return code ? code : submit_copy(stream, to, from, size);
}

EXPORT int vyre_cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                     int kind) {
    return vyre_cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, NO_STREAM);
}

EXPORT int vyre13_cudaMemcpyBatchAsync(void *const *to, const void *const *from,
                                       const size_t *sizes, size_t count,
                                       UNUSED const void *attributes, UNUSED const size_t *starts,
                                       UNUSED size_t attribute_count, void *stream) {
    int code = OK;
    for (size_t index = 0; index < count && code == OK; index++) {
        code = vyre_cudaMemcpyAsync(to[index], from[index], sizes[index], 0, stream);
    }
    return code;
}

EXPORT int vyre12_cudaMemcpyBatchAsync(void *const *to, const void *const *from,
                                       const size_t *sizes, size_t count, const void *attributes,
                                       const size_t *starts, size_t attribute_count,
                                       UNUSED size_t *failed, void *stream) {
    return vyre13_cudaMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count,
                                       stream);
}
