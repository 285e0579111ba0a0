#include "captures.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "contexts.h"
#include "graphs.h"

/* Streams and events that joined a capture outlive it, so it is never freed. */
struct capture {
    struct graph *_Atomic graph; /* NULL once it has ended */
    atomic_bool is_invalid;
    bool has_own_edges; /* the program has set dependencies, so it may have joined any stream */
    bool has_blocking_stream;
    int mode, ordinal;
    uint64_t number;
    const void *thread;
    const struct stream *origin;
    size_t members;
    uint64_t work; /* of all members */
    struct capture *next;
};

static struct capture *_Atomic open_captures;
static _Thread_local int thread_mode; /* its address stands for the thread */

static struct capture *find_capture(const struct handle *handle) {
    struct capture *capture = open_captures ? handle->place.capture : NULL;
    return capture && capture->graph ? capture : NULL;
}

bool is_captured(const struct stream *stream) { return find_capture(&stream->handle) != NULL; }
bool is_any_captured(void) { return open_captures != NULL; }

/* Refuse a call for one capture's sake. What only follows from an earlier refusal isn't reported.
 */
static int spoil(struct capture *capture, const char *reason) {
    int code = capture->is_invalid ? CAPTURE_INVALIDATED : refuse(reason);
    if (code) {
        capture->is_invalid = true;
    }
    return code;
}

static int spoil_first(bool (*is_about)(const struct capture *), const char *reason) {
    if (!open_captures) {
        return OK;
    }
    lock_state();
    struct capture *capture = open_captures;
    while (capture && !is_about(capture)) {
        capture = capture->next;
    }
    unlock_state();
    return capture ? spoil(capture, reason) : OK;
}

static bool is_on_this_gpu(const struct capture *capture) {
    return capture->ordinal == get_ordinal();
}
static bool is_blocking(const struct capture *capture) {
    return capture->has_blocking_stream && is_on_this_gpu(capture);
}
static bool is_global(const struct capture *capture) { return capture->mode == CAPTURE_GLOBAL; }

static bool binds_this_thread(const struct capture *capture) {
    return capture->thread == &thread_mode && capture->mode != CAPTURE_RELAXED;
}

int check_unsafe_call(void) {
    if (!open_captures || thread_mode == CAPTURE_RELAXED) {
        return OK;
    }
    lock_state();
    struct capture *found = NULL;
    for (struct capture *each = open_captures; each; each = each->next) {
        if (binds_this_thread(each) ||
            (!found && thread_mode == CAPTURE_GLOBAL && is_global(each))) {
            found = each;
        }
    }
    unlock_state();
    if (!found) {
        return OK;
    }
    return spoil(found, binds_this_thread(found) ? "unsafe-in-capture" : "unsafe-beside-capture");
}

static int check_legacy(const struct stream *stream) {
    return stream->is_legacy ? spoil_first(is_blocking, "legacy-in-capture") : OK;
}

int check_wait_for_device(void) { return spoil_first(is_on_this_gpu, "wait-for-capture"); }

int check_wait_for_stream(const struct stream *stream) {
    struct capture *capture = find_capture(&stream->handle);
    if (capture) {
        return spoil(capture, "wait-for-capture");
    }
    int code = check_legacy(stream);
    return code ? code : check_unsafe_call();
}

int check_uncaptured(const struct event *event) {
    struct capture *capture = find_capture(&event->handle);
    return capture ? spoil(capture, "captured-event") : OK;
}

int check_uncapturable(void *handle) {
    const struct stream *stream = find_stream(handle);
    if (!stream) {
        return INVALID_HANDLE;
    }
    struct capture *capture = find_capture(&stream->handle);
    return capture ? spoil(capture, "not-capturable") : check_legacy(stream);
}

/* The caller holds the lock. */
static void widen_place(struct place *place, size_t members) {
    if (place->seen_count < members) {
        place->seen = reallocate(place->seen, members * sizeof *place->seen);
    }
    while (place->seen_count < members) {
        place->seen[place->seen_count++] = 0;
    }
}

int use_stream(void *handle, struct graph **graph) {
    struct stream *stream = find_stream(handle);
    *graph = NULL;
    if (!stream) {
        return fail_call("bad-stream", INVALID_HANDLE);
    }
    struct capture *capture = find_capture(&stream->handle);
    if (!capture) {
        return check_legacy(stream);
    }
    struct place *place = &stream->handle.place;
    lock_state();
    widen_place(place, place->member + 1);
    place->seen[place->member]++;
    capture->work++;
    unlock_state();
    *graph = capture->graph;
    return capture->is_invalid ? CAPTURE_INVALIDATED : OK;
}

/* For the next three the caller holds the lock. */
static void enter_capture(struct place *place, struct capture *capture) {
    free(place->seen);
    *place = (struct place){.capture = capture};
}

static void follow_place(struct place *later, const struct place *earlier) {
    widen_place(later, earlier->seen_count);
    for (size_t member = 0; member < earlier->seen_count; member++) {
        later->seen[member] = (uint32_t)larger(later->seen[member], earlier->seen[member]);
    }
}

static void join_capture(struct stream *stream, struct capture *capture) {
    enter_capture(&stream->handle.place, capture);
    stream->handle.place.member = capture->members++;
    capture->has_blocking_stream =
        capture->has_blocking_stream || !has_any(stream->flags, STREAM_NON_BLOCKING);
}

int place_event(struct event *event, const struct stream *stream) {
    struct capture *capture = stream ? find_capture(&stream->handle) : NULL;
    if (capture || event->handle.place.capture) {
        lock_state();
        enter_capture(&event->handle.place, capture);
        if (capture) {
            follow_place(&event->handle.place, &stream->handle.place);
        }
        unlock_state();
    }
    if (capture) {
        return capture->is_invalid ? CAPTURE_INVALIDATED : OK;
    }
    return stream ? check_legacy(stream) : OK;
}

/* A stream that waits for a captured event joins the capture. */
int follow_event(struct stream *stream, const struct event *event, bool is_done) {
    struct capture *capture = find_capture(&event->handle);
    struct capture *joined = find_capture(&stream->handle);
    if (!capture && joined && event->recorded_at) {
        return spoil(joined, is_done ? "old-event" : "isolation");
    }
    if (!capture) {
        return check_legacy(stream);
    }
    if (stream->is_legacy || (joined && joined != capture)) {
        return joined ? spoil(joined, "merge") : spoil(capture, "legacy-joins");
    }
    lock_state();
    if (!joined) {
        join_capture(stream, capture);
    }
    follow_place(&stream->handle.place, &event->handle.place);
    unlock_state();
    return capture->is_invalid ? CAPTURE_INVALIDATED : OK;
}

EXPORT int vyre_cuThreadExchangeStreamCaptureMode(int *mode) {
    if (!mode || *mode < CAPTURE_GLOBAL || *mode > CAPTURE_RELAXED) {
        return INVALID_VALUE;
    }
    int before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return OK;
}

static int begin_capture(void *handle, struct graph *graph, int mode) {
    static _Atomic uint64_t captures;
    struct stream *stream = find_stream(handle);
    if (!stream) {
        return fail_call("bad-stream", INVALID_HANDLE);
    }
    if (mode < CAPTURE_GLOBAL || mode > CAPTURE_RELAXED) {
        return INVALID_VALUE;
    }
    if (stream->is_legacy) {
        return fail_call("capture-legacy", CAPTURE_UNSUPPORTED);
    }
    if (is_captured(stream)) {
        return fail_call("already-capturing", ILLEGAL_STATE);
    }
    struct capture *capture = allocate(sizeof *capture);
    capture->graph = graph ? graph : allocate(sizeof *graph);
    capture->mode = mode;
    capture->ordinal = find_stream_ordinal(stream);
    capture->number = ++captures;
    capture->thread = &thread_mode;
    capture->origin = stream;
    lock_state();
    join_capture(stream, capture);
    capture->next = open_captures;
    open_captures = capture;
    unlock_state();
    return OK;
}

EXPORT int vyre_cuStreamBeginCaptureToGraph(void *stream, struct graph *graph,
                                            UNUSED const void *after, UNUSED const void *edges,
                                            UNUSED size_t after_count, int mode) {
    return graph ? begin_capture(stream, graph, mode) : INVALID_VALUE;
}

EXPORT int vyre_cuStreamBeginCapture_v2(void *stream, int mode) {
    return begin_capture(stream, NULL, mode);
}

EXPORT int vyre_cuStreamBeginCapture(void *stream) {
    return begin_capture(stream, NULL, CAPTURE_GLOBAL);
}

static struct graph *close_capture(struct capture *capture) {
    lock_state();
    if (open_captures == capture) {
        open_captures = capture->next;
    }
    for (struct capture *each = open_captures; each; each = each->next) {
        each->next = each->next == capture ? capture->next : each->next;
    }
    unlock_state();
    return atomic_exchange(&capture->graph, NULL);
}

static bool follows_all_work(const struct place *place) {
    uint64_t seen = 0;
    lock_state();
    for (size_t member = 0; member < place->seen_count; member++) {
        seen += place->seen[member];
    }
    bool is_all = seen == place->capture->work;
    unlock_state();
    return is_all;
}

EXPORT int vyre_cuStreamEndCapture(void *handle, struct graph **graph) {
    const struct stream *stream = find_stream(handle);
    struct capture *capture = stream ? find_capture(&stream->handle) : NULL;
    if (graph) {
        *graph = NULL;
    }
    if (!capture) {
        return stream ? ILLEGAL_STATE : INVALID_HANDLE;
    }
    int code = capture->origin == stream ? OK : spoil(capture, "unmatched");
    if (code) {
        return code;
    }
    if (capture->mode != CAPTURE_RELAXED && capture->thread != &thread_mode) {
        code = spoil(capture, "wrong-thread");
    } else if (capture->is_invalid || !follows_all_work(&stream->handle.place)) {
        code = spoil(capture, capture->has_own_edges ? "maybe-unjoined" : "unjoined");
    }
    struct graph *captured = close_capture(capture);
    if (graph && code == OK) {
        *graph = captured;
    }
    return code;
}

void note_own_edges(const struct stream *stream) {
    struct capture *capture = find_capture(&stream->handle);
    if (capture) {
        capture->has_own_edges = true;
    }
}

EXPORT int vyre_cuStreamUpdateCaptureDependencies(void *handle) {
    const struct stream *stream = find_stream(handle);
    if (!stream || !is_captured(stream)) {
        return stream ? ILLEGAL_STATE : INVALID_HANDLE;
    }
    note_own_edges(stream);
    return OK;
}

static bool is_legacy_unusable(void) {
    bool is_unusable = false;
    lock_state();
    for (const struct capture *each = open_captures; each; each = each->next) {
        is_unusable = is_unusable || is_blocking(each);
    }
    unlock_state();
    return is_unusable;
}

EXPORT int vyre_cuStreamGetCaptureInfo_v3(void *handle, int *status, uint64_t *number,
                                          struct graph **graph, const void **after,
                                          const void **edges, size_t *after_count) {
    const struct stream *stream = find_stream(handle);
    if (!stream || !status) {
        return stream ? INVALID_VALUE : INVALID_HANDLE;
    }
    const struct capture *capture = find_capture(&stream->handle);
    *status = capture ? CAPTURE_IS_ACTIVE + capture->is_invalid : 0;
    if (number && capture) {
        *number = capture->number;
    }
    if (graph) {
        *graph = capture ? capture->graph : NULL;
    }
    if (after) {
        *after = NULL;
    }
    if (edges) {
        *edges = NULL;
    }
    if (after_count) {
        *after_count = 0;
    }
    /* Asking spoils nothing, so this is no finding. */
    return stream->is_legacy && open_captures && is_legacy_unusable() ? CAPTURE_IMPLICIT : OK;
}

EXPORT int vyre_cuStreamGetCaptureInfo_v2(void *stream, int *status, uint64_t *number,
                                          struct graph **graph, const void **after,
                                          size_t *after_count) {
    return vyre_cuStreamGetCaptureInfo_v3(stream, status, number, graph, after, NULL, after_count);
}

EXPORT int vyre_cuStreamGetCaptureInfo(void *stream, int *status, uint64_t *number) {
    return vyre_cuStreamGetCaptureInfo_v2(stream, status, number, NULL, NULL, NULL);
}

EXPORT int vyre_cuStreamIsCapturing(void *stream, int *status) {
    return vyre_cuStreamGetCaptureInfo(stream, status, NULL);
}
