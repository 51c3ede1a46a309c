#include "api/pyroscope/querier_call.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "encoding/protobuf/wire.h"

typedef enum {
    NUMBER,
    TEXT,
    TEXTS,
    MESSAGE,
} member_kind;

#define MEMBER(name, kind, member)                    \
    {                                                 \
        name, kind, offsetof(sw_querier_call, member) \
    }

static const struct {
    const char *name;
    member_kind kind;
    size_t offset;
} members[] = {
    MEMBER("profileTypeID", TEXT, type_id),
    MEMBER("name", TEXT, label_name),
    MEMBER("labelSelector", TEXTS, selectors),
    MEMBER("matchers", TEXTS, selectors),
    MEMBER("labelNames", TEXTS, label_names),
    MEMBER("groupBy", TEXTS, label_names),
    MEMBER("profileIdSelector", TEXTS, profile_ids),
    MEMBER("spanSelector", TEXTS, conditions.span_ids),
    MEMBER("traceIdSelector", TEXTS, conditions.trace_ids),
    MEMBER("start", NUMBER, start_ms),
    MEMBER("end", NUMBER, end_ms),
    MEMBER("maxNodes", NUMBER, nodes_max),
    MEMBER("format", NUMBER, format),
    MEMBER("aggregation", NUMBER, aggregation),
    MEMBER("limit", NUMBER, limit),
    MEMBER("step", NUMBER, step_seconds),
    MEMBER("left", MESSAGE, sides[0]),
    MEMBER("right", MESSAGE, sides[1]),
};

static sw_status refuse_message(sw_error *error)
{
    return SW_FAIL(error, SW_ERR_MALFORMED, "the body is not the protobuf message that this method takes");
}

static sw_status add_text(sw_slices *texts, sw_slice text, sw_error *error)
{
    return SW_VEC_PUSH(texts, text) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* A stack trace selector's field 1 is a list of locations, whose field 1 is a name. */
static sw_status read_call_site(sw_querier_call *call, sw_slice wire, sw_error *error)
{
    sw_cursor selector = sw_cursor_over(wire);
    for (sw_wire_field location; sw_wire_next(&selector, &location);) {
        if (location.number != 1)
            continue;
        sw_slice name = {0};
        sw_cursor parts = sw_cursor_over(location.bytes);
        for (sw_wire_field part; sw_wire_next(&parts, &part);)
            name = part.number == 1 ? part.bytes : name;
        if (parts.failed)
            return refuse_message(error);
        SW_TRY(add_text(&call->conditions.call_site, name, error));
    }
    return selector.failed ? refuse_message(error) : SW_OK;
}

static sw_status read_field(sw_querier_call *call, const sw_proto_field *field, const sw_wire_field *found,
                            sw_error *error)
{
    sw_wire_type number_type = field->kind == SW_PROTO_DOUBLE ? SW_WIRE_FIXED64 : SW_WIRE_VARINT;
    if (found->type != (field->kind >= SW_PROTO_TEXT ? SW_WIRE_BYTES : number_type))
        return SW_FAIL(error, SW_ERR_MALFORMED, "%s (field %u) has the wrong wire type", field->name, field->number);
    if (field->kind == SW_PROTO_TEXT && !sw_utf8_is_clean(found->bytes))
        return SW_FAIL(error, SW_ERR_MALFORMED, "%s holds a NUL, or is not UTF-8", field->name);
    if (strcmp(field->name, "stackTraceSelector") == 0)
        return read_call_site(call, found->bytes, error);
    for (size_t i = 0; i < SW_COUNT(members); i++) {
        if (strcmp(members[i].name, field->name) != 0)
            continue;
        void *member = (char *)call + members[i].offset;
        if (members[i].kind == TEXTS)
            return add_text(member, found->bytes, error);
        if (members[i].kind == NUMBER)
            memcpy(member, &found->value, sizeof found->value);
        else
            *(sw_slice *)member = found->bytes;
    }
    return SW_OK;
}

sw_status sw_querier_call_read(sw_querier_call *call, sw_slice wire, const sw_proto_field *fields, sw_error *error)
{
    sw_cursor message = sw_cursor_over(wire);
    for (sw_wire_field found; sw_wire_next(&message, &found);) {
        for (const sw_proto_field *field = fields; field->name; field++) {
            if (field->number == found.number)
                SW_TRY(read_field(call, field, &found, error));
        }
    }
    return message.failed ? refuse_message(error) : SW_OK;
}

sw_status sw_querier_call_range(const sw_querier_call *call, sw_range *range, sw_error *error)
{
    const int64_t latest_ms = SW_TIME_MAX / SW_MILLISECOND - 1;
    if (call->start_ms < 0 || call->end_ms < 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "start and end are Unix milliseconds, and cannot be negative");
    if (call->end_ms && call->start_ms > call->end_ms)
        return SW_FAIL(error, SW_ERR_MALFORMED, "start is after end");
    range->from_ns = SW_MIN(call->start_ms, latest_ms) * SW_MILLISECOND;
    range->until_ns = (call->end_ms ? SW_MIN(call->end_ms, latest_ms) : latest_ms) * SW_MILLISECOND + 1;
    return SW_OK;
}

sw_status sw_querier_call_open(sw_querier_call *call, const sw_request *request, sw_range range, sw_error *error)
{
    sw_selector *others = NULL;
    sw_status status =
        sw_type_selector_parse(&call->types, &others, call->selectors.items, call->selectors.count, error);
    if (status != SW_OK) {
        sw_selector_free(others);
        sw_error_locate(error, "the label selector");
        return status;
    }
    /* A selector that rules the call's own type out selects nothing. */
    if (call->type_id.size && !sw_type_selector_test(&call->types, &call->type))
        range.until_ns = range.from_ns;
    SW_TRY(sw_query_start(&call->query, request, others, range, error));
    return sw_type_selector_check(&call->types, error);
}

sw_status sw_querier_call_open_typed(sw_querier_call *call, const sw_request *request, sw_range range, sw_error *error)
{
    if (!sw_profile_type_parse(call->type_id, &call->type))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "the profile type id \"%.*s\" is not name:sample_type:sample_unit:period_type:period_unit",
                       SW_QUOTE(call->type_id));
    if (call->profile_ids.count)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "selecting by profile id is not supported, as there are no exemplars");
    SW_TRY(sw_stack_filter_begin(&call->stack_filter, &call->conditions, &call->filter, error));
    return sw_querier_call_open(call, request, range, error);
}

sw_status sw_querier_call_check(const sw_querier_call *call, sw_error *error)
{
    return sw_query_check_readable(&call->query, "the routes under /v1 answer from the rest", error);
}

void sw_querier_call_free(sw_querier_call *call)
{
    sw_slices *lists[] = {&call->selectors,           &call->label_names,
                          &call->profile_ids,         &call->conditions.call_site,
                          &call->conditions.span_ids, &call->conditions.trace_ids};
    for (size_t i = 0; i < SW_COUNT(lists); i++)
        SW_VEC_FREE(lists[i]);
    sw_query_close(&call->query);
    sw_type_selector_free(&call->types);
    sw_stack_filter_free(&call->stack_filter);
}
