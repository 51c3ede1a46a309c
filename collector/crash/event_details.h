/* What a crash's Sentry event says beyond its stacks. It is read from the kept event when one crash is asked for, so it
 * costs nothing on arrival. */
#pragma once

#include "base/hash.h"
#include "encoding/json/reader.h"

/* Of one code frame. A zeroed one is empty. */
typedef struct {
    int64_t first_line;
    SW_VEC(sw_slice) lines; /* of source; they may not be valid UTF-8 */
    sw_json variables;      /* an object, or absent */
    bool is_described;      /* by the event */
} sw_frame_context;

typedef SW_VEC(sw_frame_context) sw_frame_contexts;

/* One of the event's stacks that no thread has been matched with yet. */
typedef struct {
    sw_json frames;
    size_t count;
    sw_identity lines;
} sw_event_stack;

/* A zeroed one has no event. It must not move, and borrows the event. */
typedef struct {
    sw_json root; /* absent without an event */
    sw_json_document document;
    sw_error problem;
    SW_VEC(sw_event_stack) stacks;
} sw_event_details;

/* False when memory runs out. An event that cannot be read is as none. */
bool sw_event_details_open(sw_event_details *details, sw_slice event);
void sw_event_details_close(sw_event_details *details);

/* Gives the code frames of a thread, whose line numbers are `lines`, innermost first, the source and variables that the
 * event has for them. Source that is there already stays. The event's stack is the one with the same lines; or, with
 * `by_depth`, for those whose lines a map has changed, the first that is as deep. False when memory runs out. */
bool sw_event_details_describe(sw_event_details *details, const uint32_t *lines, sw_frame_contexts *contexts,
                               bool by_depth);

/* Takes the lines around `line` from a whole file, which it borrows. False when memory runs out. */
bool sw_frame_context_cut(sw_frame_context *context, sw_slice file, uint32_t line);

void sw_frame_contexts_free(sw_frame_contexts *contexts);
