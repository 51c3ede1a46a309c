#include "formats/chrome/v8_heap.h"

#include "encoding/json/outline.h"
#include "formats/chrome/v8_profile.h"

typedef struct {
    sw_json source;
    sw_id parent;
} pending_node;

static sw_status read_heap(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    sw_trace trace;
    sw_json head = sw_json_require(sw_trace_unwrap(sw_trace_open(&trace, input, 0, recording, error)), "head");
    size_t column = sw_trace_sample_column(&trace, "inuse_space", "bytes");
    SW_VEC(pending_node) pending = {0};
    sw_trace_allocated(&trace, SW_VEC_PUSH(&pending, (pending_node){.source = head}));
    while (pending.count > 0 && !sw_trace_failed(&trace)) {
        static const char *const names[] = {"callFrame", "selfSize", "children"};
        pending_node next = pending.items[--pending.count];
        sw_json members[SW_COUNT(names)];
        sw_json_pick(next.source, names, members, SW_COUNT(names));
        sw_id stack = next.parent;
        if (next.source.at != head.at)
            stack = sw_intern_stack(&recording->interner, stack, sw_v8_code_frame(&trace, next.source, members[0]));
        int64_t bytes = sw_json_rounded(members[1], 0);
        if (bytes < 0)
            sw_json_fail(members[1], SW_ERR_MALFORMED, "a size cannot be negative");
        if (bytes > 0) {
            sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
            row.cells[SW_SAMPLE_STACK] = stack;
            row.cells[column] = bytes;
            sw_recording_add(recording, &row);
        }
        SW_JSON_EACH (child, members[2])
            sw_trace_allocated(&trace, SW_VEC_PUSH(&pending, (pending_node){child, stack}));
    }
    SW_VEC_FREE(&pending);
    return sw_trace_close(&trace);
}

static bool recognises(const sw_json_outline *outline)
{
    static const char *const paths[] = {"profile", "result.profile"};
    sw_json head = sw_json_outline_get(outline, "head");
    for (size_t i = 0; i < SW_COUNT(paths) && !head.at; i++)
        head = sw_json_get(sw_json_outline_get(outline, paths[i]), "head");
    return sw_json_get(head, "selfSize").at != NULL;
}

const sw_format sw_format_v8_heap = {.name = "v8-heap", .recognises_json = recognises, .read = read_heap};
