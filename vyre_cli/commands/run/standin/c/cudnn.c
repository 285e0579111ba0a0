/* The cuDNN calls whose answers a program computes with: engines, shapes and weight layouts. */
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "capacity.h"
#include "contexts.h"
#include "cudnn_abi.h"
#include "device.h"
#include "libraries.h"

enum { MAX_DIMS = 8 };

/* A tensor, a filter, a convolution, an RNN or its input. */
struct descriptor {
    int type, count, dims[MAX_DIMS], strides[MAX_DIMS];
    int padding[MAX_DIMS], dilation[MAX_DIMS];
    struct {
        int gates, biases, directions, layers, input, hidden, output;
    } rnn;
};

EXPORT int vyre_cudnnCreateTensorDescriptor(struct descriptor **descriptor) {
    *descriptor = allocate(sizeof **descriptor);
    return OK;
}

EXPORT int vyre_cudnnDestroyTensorDescriptor(struct descriptor *descriptor) {
    free(descriptor);
    return OK;
}

/* Every graph has one engine, with one configuration, no knobs, no notes and no workspace. */
EXPORT int vyre_cudnnBackendGetAttribute(UNUSED void *descriptor, int attribute, int type,
                                         int64_t room, int64_t *count, void *values) {
    bool is_number = type == TYPE_INT64 || type == TYPE_INT32 || type == TYPE_BOOLEAN;
    bool is_engine =
        attribute == HEURISTIC_RESULTS || attribute == CONFIG_ENGINE || attribute == PLAN_CONFIG;
    if (count) {
        *count = is_number || is_engine || type == TYPE_CHAR;
    }
    if (values && room > 0 && (is_number || type == TYPE_CHAR)) {
        int64_t value = attribute == GRAPH_ENGINE_COUNT;
        size_t size = type == TYPE_INT32 ? sizeof(int32_t) : 1;
        memcpy(values, &value, type == TYPE_INT64 ? sizeof value : size);
    }
    return OK;
}

static void copy_ints(int *to, const int *from, int count) {
    if (to && from && count > 0) {
        memcpy(to, from, smaller((size_t)count, MAX_DIMS) * sizeof *to);
    }
}

EXPORT int vyre_cudnnSetTensorNdDescriptor(struct descriptor *tensor, int type, int count,
                                           const int *dims, const int *strides) {
    *tensor = (struct descriptor){.type = type, .count = (int)smaller((size_t)count, MAX_DIMS)};
    copy_ints(tensor->dims, dims, count);
    for (int axis = tensor->count - 1, stride = 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        (void)__builtin_mul_overflow(stride, tensor->dims[axis], &stride);
    }
    copy_ints(tensor->strides, strides, count);
    return OK;
}

EXPORT int vyre_cudnnGetTensorNdDescriptor(const struct descriptor *tensor, int room, int *type,
                                           int *count, int *dims, int *strides) {
    *type = tensor->type;
    *count = tensor->count;
    copy_ints(dims, tensor->dims, room < tensor->count ? room : tensor->count);
    copy_ints(strides, tensor->strides, room < tensor->count ? room : tensor->count);
    return OK;
}

EXPORT int vyre_cudnnSetFilterNdDescriptor(struct descriptor *filter, int type, UNUSED int format,
                                           int count, const int *dims) {
    return vyre_cudnnSetTensorNdDescriptor(filter, type, count, dims, NULL);
}

EXPORT int vyre_cudnnSetFilter4dDescriptor(struct descriptor *filter, int type, UNUSED int format,
                                           int outputs, int inputs, int height, int width) {
    const int dims[] = {outputs, inputs, height, width};
    return vyre_cudnnSetTensorNdDescriptor(filter, type, COUNT(dims), dims, NULL);
}

EXPORT int vyre_cudnnSetTensor4dDescriptor(struct descriptor *tensor, int format, int type,
                                           int images, int channels, int height, int width) {
    return vyre_cudnnSetFilter4dDescriptor(tensor, type, format, images, channels, height, width);
}

EXPORT int vyre_cudnnSetConvolutionNdDescriptor(struct descriptor *convolution, int count,
                                                const int *padding, const int *strides,
                                                const int *dilation) {
    copy_ints(convolution->padding, padding, count);
    copy_ints(convolution->strides, strides, count);
    copy_ints(convolution->dilation, dilation, count);
    return OK;
}

EXPORT int vyre_cudnnSetConvolution2dDescriptor(struct descriptor *convolution, int padding_y,
                                                int padding_x, int stride_y, int stride_x,
                                                int dilation_y, int dilation_x) {
    return vyre_cudnnSetConvolutionNdDescriptor(convolution, 2, (int[]){padding_y, padding_x},
                                                (int[]){stride_y, stride_x},
                                                (int[]){dilation_y, dilation_x});
}

EXPORT int vyre_cudnnGetConvolutionNdForwardOutputDim(const struct descriptor *convolution,
                                                      const struct descriptor *input,
                                                      const struct descriptor *filter, int count,
                                                      int *dims) {
    dims[0] = input->dims[0];
    dims[1] = filter->dims[0];
    for (int axis = 0; axis + 2 < count && axis + 2 < MAX_DIMS; axis++) {
        int reach = ((filter->dims[axis + 2] - 1) * convolution->dilation[axis]) + 1;
        int padded = input->dims[axis + 2] + (2 * convolution->padding[axis]);
        dims[axis + 2] =
            1 + ((padded - reach) / (int)larger((size_t)convolution->strides[axis], 1));
    }
    return OK;
}

EXPORT int vyre_cudnnGetConvolution2dForwardOutputDim(const struct descriptor *convolution,
                                                      const struct descriptor *input,
                                                      const struct descriptor *filter, int *images,
                                                      int *channels, int *height, int *width) {
    int dims[4];
    vyre_cudnnGetConvolutionNdForwardOutputDim(convolution, input, filter, COUNT(dims), dims);
    *images = dims[0];
    *channels = dims[1];
    *height = dims[2];
    *width = dims[3];
    return OK;
}

EXPORT int vyre_cudnnSetRNNDescriptor_v8(struct descriptor *network, UNUSED int algorithm, int cell,
                                         int bias_mode, int is_bidirectional, UNUSED int input_mode,
                                         int type, UNUSED int precision, UNUSED int math, int input,
                                         int hidden, int projection, int layers) {
    static const int gates[] = {1, 1, [CELL_LSTM] = 4, [CELL_GRU] = 3};
    network->type = type;
    network->rnn.gates = gates[(size_t)cell % COUNT(gates)];
    network->rnn.biases = bias_mode != NO_BIAS;
    network->rnn.directions = 1 + is_bidirectional;
    network->rnn.layers = layers;
    network->rnn.input = input;
    network->rnn.hidden = hidden;
    network->rnn.output = projection ? projection : hidden;
    return OK;
}

EXPORT int vyre_cudnnSetRNNDataDescriptor(struct descriptor *data, int type, UNUSED int layout,
                                          int steps, int batch, int width) {
    const int dims[] = {steps, batch, width};
    return vyre_cudnnSetTensorNdDescriptor(data, type, COUNT(dims), dims, NULL);
}

static size_t count_element_bytes(const struct descriptor *network) {
    if (network->type == DATA_DOUBLE) {
        return sizeof(double);
    }
    return network->type == DATA_FLOAT ? sizeof(float) : sizeof(uint16_t);
}

/* A layer has a state for each step, and as much for each gate. The workspace is taken to hold
 * those of one layer, and the reserve space those of all, for the backward pass. */
static double count_layer_bytes(const struct descriptor *network, const struct descriptor *data) {
    double states = (double)data->dims[0] * data->dims[1] * network->rnn.directions;
    double elements = states * network->rnn.hidden * (1 + network->rnn.gates);
    return elements * (double)count_element_bytes(network);
}

EXPORT int vyre_cudnnGetRNNTempSpaceSizes(UNUSED void *handle, const struct descriptor *network,
                                          int is_training, const struct descriptor *data,
                                          size_t *workspace, size_t *reserve) {
    store_workspace_size(workspace);
    store_workspace_size(reserve);
    if (network && data) {
        double layers = 1.0 + (is_training ? network->rnn.layers : 0);
        note_library_use(get_ordinal(), RNN_SPACE, layers * count_layer_bytes(network, data));
    }
    return OK;
}

/* Say how much a reserve space would hold, and return what all those on this GPU would. */
static double hold_reserve(const void *reserve, double bytes) {
    static struct table reserves;
    static double totals[MOST_GPUS];
    double *total = &totals[get_ordinal()];
    lock_state();
    double *held = table_get(&reserves, (const void *)&reserve, sizeof reserve);
    if (!held) {
        held = allocate(sizeof *held);
        table_put(&reserves, (const void *)&reserve, sizeof reserve, held);
    }
    double now = *total += bytes - *held;
    *held = bytes;
    unlock_state();
    return now;
}

/* The weight space, the workspace and the reserve space, each with its size. */
#define RNN_SPACES                                                                                 \
    UNUSED size_t weight_bytes, UNUSED void *weights, UNUSED size_t workspace_bytes,               \
        UNUSED void *workspace, UNUSED size_t reserve_bytes, void *reserve

EXPORT int vyre_cudnnRNNForward(UNUSED void *handle, const struct descriptor *network,
                                int is_training, UNUSED void *lengths,
                                const struct descriptor *data, UNUSED void *x,
                                UNUSED void *y_layout, UNUSED void *y, UNUSED void *h_layout,
                                UNUSED void *hx, UNUSED void *hy, UNUSED void *c_layout,
                                UNUSED void *cx, UNUSED void *cy, RNN_SPACES) {
    int status = vyre_run_unseen("cuDNN");
    if (network && data && is_training) {
        double layer = count_layer_bytes(network, data);
        double reserved = hold_reserve(reserve, layer * network->rnn.layers);
        note_library_use(get_ordinal(), RNN_SPACE, layer + reserved);
    }
    return status;
}

EXPORT int vyre_cudnnRNNBackwardData_v8(UNUSED void *handle, UNUSED void *network,
                                        UNUSED void *lengths, UNUSED void *y_layout, UNUSED void *y,
                                        UNUSED void *dy, UNUSED void *x_layout, UNUSED void *dx,
                                        UNUSED void *h_layout, UNUSED void *hx, UNUSED void *dhy,
                                        UNUSED void *dhx, UNUSED void *c_layout, UNUSED void *cx,
                                        UNUSED void *dcy, UNUSED void *dcx, RNN_SPACES) {
    hold_reserve(reserve, 0);
    return vyre_run_unseen("cuDNN");
}

/* A layer's matrices are those of the input's gates, of the state's gates, and the projection.
 * Its biases follow them. Give the shape of part `index`; it has no rows if it doesn't exist. */
static void find_shape(const struct descriptor *network, int layer, int index, int shape[3]) {
    int gates = network->rnn.gates;
    int hidden = network->rnn.hidden;
    int output = network->rnn.output;
    int directions = network->rnn.directions;
    shape[0] = 1;
    shape[1] = hidden;
    if (index < gates) {
        shape[2] = layer < directions ? network->rnn.input : output * directions;
    } else if (index < 2 * gates) {
        shape[2] = output;
    } else if (index == 2 * gates) {
        shape[1] = output == hidden ? 0 : output;
        shape[2] = hidden;
    } else {
        shape[1] = network->rnn.biases && index <= 4 * gates ? hidden : 0;
        shape[2] = 1;
    }
}

static size_t find_offset(const struct descriptor *network, int layer, int index) {
    int parts = (4 * network->rnn.gates) + 1;
    size_t elements = 0;
    for (int part = 0; part < (layer * parts) + index; part++) {
        int shape[3];
        find_shape(network, part / parts, part % parts, shape);
        elements += (size_t)shape[1] * (size_t)shape[2];
    }
    return elements * count_element_bytes(network);
}

EXPORT int vyre_cudnnGetRNNWeightSpaceSize(UNUSED void *handle, const struct descriptor *network,
                                           size_t *size) {
    *size = find_offset(network, network->rnn.layers * network->rnn.directions, 0);
    return OK;
}

static void locate_part(const struct descriptor *network, int layer, int index, char *weights,
                        struct descriptor *part, void **address) {
    int shape[3];
    find_shape(network, layer, index, shape);
    if (part) {
        vyre_cudnnSetTensorNdDescriptor(part, network->type, shape[1] ? 3 : 0, shape, NULL);
    }
    if (address) {
        *address = shape[1] ? weights + find_offset(network, layer, index) : NULL;
    }
}

EXPORT int vyre_cudnnGetRNNWeightParams(UNUSED void *handle, const struct descriptor *network,
                                        int layer, UNUSED size_t size, char *weights, int index,
                                        struct descriptor *matrix, void **matrix_address,
                                        struct descriptor *bias, void **bias_address) {
    locate_part(network, layer, index, weights, matrix, matrix_address);
    locate_part(network, layer, (2 * network->rnn.gates) + 1 + index, weights, bias, bias_address);
    return OK;
}
