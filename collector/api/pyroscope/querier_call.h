/* A request to Pyroscope's querier service. Its methods' messages differ in how they number a few common fields, so
 * all are read into one struct. */
#pragma once

#include "api/v1/query_params.h"
#include "encoding/protobuf/from_json.h"
#include "query/profile/stack_filter.h"
#include "query/scan/type_selector.h"

/* A zeroed one is empty. Its text is valid UTF-8, and borrows from the message. */
typedef struct {
    sw_slice type_id;
    sw_slice label_name;
    sw_slices selectors;
    sw_slices label_names; /* to list, or to group by */
    sw_slices profile_ids;
    sw_stack_conditions conditions;
    int64_t start_ms;
    int64_t end_ms;
    int64_t nodes_max;
    int64_t format;
    int64_t aggregation;
    int64_t limit;
    double step_seconds;
    sw_slice sides[2];        /* of a Diff: two messages */
    bool has_incomplete_side; /* set by a Diff, which opens no query of its own */

    /* Set by sw_querier_call_open, after which it must not move. */
    sw_query query;
    sw_type_selector types;
    sw_profile_type type; /* if it has a `type_id` */
    sw_stack_filter stack_filter;
    const sw_sample_filter *filter;
} sw_querier_call;

/* Each field of the table goes to the member that its name stands for. */
sw_status sw_querier_call_read(sw_querier_call *call, sw_slice wire, const sw_proto_field *fields, sw_error *error);

/* Both ends are included. An end of 0 is open. */
sw_status sw_querier_call_range(const sw_querier_call *call, sw_range *range, sw_error *error);

/* Opens the scan of its selectors over a range. */
sw_status sw_querier_call_open(sw_querier_call *call, const sw_request *request, sw_range range, sw_error *error);

/* The same for a call about one profile type. */
sw_status sw_querier_call_open_typed(sw_querier_call *call, const sw_request *request, sw_range range, sw_error *error);

/* A reply has no place for coverage, so one that lacks unreadable data is a failure. */
sw_status sw_querier_call_check(const sw_querier_call *call, sw_error *error);

void sw_querier_call_free(sw_querier_call *call);

/* Answers a call, in protobuf's wire form. */
typedef sw_status sw_querier_method(const sw_request *request, sw_querier_call *call, sw_buffer *reply,
                                    sw_error *error);
