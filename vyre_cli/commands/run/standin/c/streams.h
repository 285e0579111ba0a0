/* Streams and events. All work is done at once, so only other ranks have to be waited for. */
#pragma once

#include "base.h"

/* Where a stream or an event stands in a capture. captures.c has the rest. */
struct place {
    struct capture *capture;
    size_t member;     /* a stream's number among those that have joined */
    uint32_t *seen;    /* how much of each member's work comes before this place */
    size_t seen_count; /* of members; no work of later ones does */
};

/* Handles are never freed, so that a late use gets an error. Old ones are used again. */
struct handle {
    uint32_t mark; /* tells a live one */
    struct handle *next_spare;
    struct place place;
};

struct stream {
    struct handle handle;
    struct context *context; /* NULL for the default streams, which are the current context's */
    unsigned resets;         /* of its context, when it was created */
    unsigned flags;
    int priority;
    bool is_legacy;
};

struct event {
    struct handle handle;
    unsigned flags;
    int ordinal;
    _Atomic uint64_t kernels_run;
    _Atomic uint64_t recorded_at; /* the count of synchronizations then, or 0 outside a stream */
};

/* Return a handle's stream, or NULL if it has none. What NULL stands for depends on the call. */
struct stream *find_stream(void *handle);
const struct stream *get_legacy_stream(int ordinal);
int find_stream_ordinal(const struct stream *stream);

int record_event(struct event *event, void *stream);
