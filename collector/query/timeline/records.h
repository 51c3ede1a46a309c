/* Lists single records of a selection: spans, marks, pauses, lock waits and render frames. It holds only the pages up
 * to the one that is asked for. */
#pragma once

#include "query/list/listing.h"
#include "query/scan/scan.h"

typedef enum {
    SW_RECORD_SPAN,
    SW_RECORD_MARK,
    SW_RECORD_PAUSE,
    SW_RECORD_WAIT,
    SW_RECORD_RENDER_FRAME,
    SW_RECORD_KINDS,
} sw_record_kind;

/* Both end with NULL. The first is by sw_record_kind, and the second has the orders of a listing. */
extern const char *const sw_record_kind_names[];
extern const char *const sw_record_columns[];

/* Each text narrows the list unless it is empty. */
typedef struct {
    uint32_t kinds;   /* SW_BIT of each */
    bool overlapping; /* also those that began before the range, and last into it */
    sw_slice name;    /* a wait's is its lock */
    sw_listing listing;

    /* Of waits, named as in their statistics. */
    sw_slice waiter;
    sw_slice holder;
    sw_slice root_holder;
    sw_slice chain;

    /* Of render frames. */
    sw_slice cause;
    bool uncaused;
} sw_records_spec;

typedef enum {
    SW_RECORD_NAME,
    SW_RECORD_HOLDER,
    SW_RECORD_WAITER,
    SW_RECORD_THREAD,
    SW_RECORD_HOLDER_THREAD,
    SW_RECORD_DETAIL, /* its category, causes and attributes, as one line */
    SW_RECORD_LABELS, /* packed */
    SW_RECORD_STATES, /* for sw_holder_state_next, longest first */
    SW_RECORD_TEXTS,
} sw_record_text;

typedef struct {
    sw_record_kind kind;
    sw_identity recording;
    int64_t time_ns;
    int64_t duration_ns; /* a render frame's work. This and the next may be SW_ABSENT */
    int64_t budget_ns;
    sw_slice texts[SW_RECORD_TEXTS];
    sw_buffer storage;
} sw_record;

/* What a wait's holder did meanwhile. The numbers may be SW_ABSENT. */
typedef struct {
    sw_slice name;
    bool in_kernel;
    int64_t duration_ns;
    int64_t count;
} sw_holder_state;

bool sw_holder_state_next(sw_cursor *states, sw_holder_state *state);

/* A zeroed list is empty. */
typedef struct {
    int64_t total;
    SW_VEC(sw_record) records; /* from the first, so the page begins at the listing's offset */
} sw_record_list;

/* Free the list whatever the result. */
sw_status sw_records_list(sw_scan *scan, const sw_records_spec *spec, sw_record_list *list, sw_error *error);
void sw_record_list_free(sw_record_list *list);
