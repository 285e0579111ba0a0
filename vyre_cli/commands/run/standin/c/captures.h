/* Stream captures, and what they forbid. A refusal invalidates the captures that it is about. */
#pragma once

#include "streams.h"

struct graph;

/* Begin to put work into a stream. `graph` is the one that it is being captured into, or NULL. */
int use_stream(void *handle, struct graph **graph);
bool is_captured(const struct stream *stream);
bool is_any_captured(void);

/* Note that the stream's capture has edges that aren't modelled, so it may be joined by them. */
void note_own_edges(const struct stream *stream);

/* Each returns the error that the captures give the current call. */
int check_unsafe_call(void); /* such as cudaMalloc */
int check_uncapturable(void *handle);
int check_wait_for_device(void);
int check_wait_for_stream(const struct stream *stream);
int check_uncaptured(const struct event *event);

/* Give an event the stream's place in its capture, or none if `stream` is NULL. */
int place_event(struct event *event, const struct stream *stream);

/* Make a stream wait. `is_done` tells that the program has synchronized since the event. */
int follow_event(struct stream *stream, const struct event *event, bool is_done);
