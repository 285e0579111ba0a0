#include "launch_attributes.h"

#include "calls.h"
#include "captures.h"

#define EACH(sizes) (sizes)[0], (sizes)[1], (sizes)[2]

static int check_attribute(const struct launch_attribute *attribute, bool in_graph) {
    struct dims dims = attribute->value.dims;
    switch (attribute->id) {
    case LAUNCH_IGNORED:
    case LAUNCH_ACCESS_WINDOW: /* these hold addresses, which would make each question new */
    case LAUNCH_DEPENDENT_EVENT:
    case LAUNCH_COMPLETION_EVENT:
        return OK;
    case LAUNCH_CLUSTER:
        return CHECK_CALL("launch_attribute", LAUNCH_CLUSTER, in_graph, dims.x, dims.y, dims.z);
    default:
        return CHECK_CALL("launch_attribute", attribute->id, in_graph, attribute->value.number);
    }
}

int check_node_attribute(const struct launch_attribute *attribute) {
    return check_attribute(attribute, true);
}

int check_launch_attributes(const struct launch *launch, const struct launch_attribute *attributes,
                            size_t count, void *handle) {
    const struct stream *stream = count ? find_stream(handle) : NULL;
    int code = OK;
    for (size_t index = 0; stream && attributes && index < count && code == OK; index++) {
        const struct launch_attribute *attribute = &attributes[index];
        struct dims dims = attribute->value.dims;
        if (attribute->id == LAUNCH_PREFERRED_CLUSTER) {
            code = CHECK_CALL("preferred_cluster", launch->function, dims.x, dims.y, dims.z,
                              EACH(launch->settings.cluster), EACH(launch->grid));
        } else if (attribute->id == LAUNCH_DEPENDENT_EVENT ||
                   attribute->id == LAUNCH_COMPLETION_EVENT) {
            note_own_edges(stream);
            record_event(attribute->value.event, handle);
        } else {
            code = check_attribute(attribute, is_captured(stream));
        }
    }
    return code;
}
