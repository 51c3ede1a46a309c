#include "api/pyroscope/querier_profiles.h"

#include "api/pyroscope/querier_messages.h"
#include "base/clock.h"
#include "encoding/protobuf/wire.h"
#include "formats/export/pprof.h"
#include "query/profile/export.h"
#include "query/profile/flame_levels.h"

#define NODES_DEFAULT 8192

static sw_status open_call(const sw_request *request, sw_querier_call *call, sw_error *error)
{
    sw_range range;
    SW_TRY(sw_querier_call_range(call, &range, error));
    return sw_querier_call_open_typed(call, request, range, error);
}

/* A negative number asks for all. The root does not count. */
static size_t nodes_max_of(int64_t asked)
{
    return asked < 0 ? 0 : (size_t)(asked ? asked : NODES_DEFAULT) + 1;
}

static void put_flame_graph(const sw_flame_levels *levels, bool two_sided, sw_buffer *reply)
{
    sw_buffer graph = {0};
    sw_buffer level = {0};
    sw_buffer values = {0};
    for (size_t i = 0; i < levels->names.keys.count; i++)
        sw_wire_put_bytes(&graph, 1, levels->names.keys.items[i]);
    for (size_t depth = 0; depth < levels->levels.count; depth++) {
        for (size_t i = 0; i < levels->levels.items[depth].values.count; i++)
            sw_buffer_put_varint(&values, (uint64_t)levels->levels.items[depth].values.items[i]);
        sw_wire_put_message(&level, 1, &values);
        sw_wire_put_message(&graph, 2, &level);
    }
    sw_wire_put_number(&graph, 3, (uint64_t)(levels->totals[SW_BASE] + levels->totals[SW_CANDIDATE]));
    sw_wire_put_number(&graph, 4, (uint64_t)levels->self_max);
    for (size_t side = 0; two_sided && side < SW_SIDES; side++)
        sw_wire_put_number(&graph, 5 + side, (uint64_t)levels->totals[side]);
    sw_wire_put_message(reply, 1, &graph);
    sw_buffer_free(&graph);
    sw_buffer_free(&level);
    sw_buffer_free(&values);
}

static sw_status answer_flame_graph(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    SW_TRY(open_call(request, call, error));
    sw_profile_spec spec = {.type = call->type_id,
                            .filter = call->filter,
                            .kind = SW_PROFILE_VIEW_FLAME,
                            .flame.nodes_max = nodes_max_of(call->nodes_max)};
    sw_profile_view view = {0};
    sw_flame_levels levels = {0};
    sw_status status = sw_profile_view_query(call->query.scan, &spec, &view, error);
    if (status == SW_OK)
        status = sw_querier_call_check(call, error);
    if (status == SW_OK)
        status = sw_flame_levels_build(&view.flame, &levels, error);
    sw_profile_view_free(&view);
    if (status == SW_OK && levels.totals[SW_CANDIDATE])
        put_flame_graph(&levels, false, reply);
    sw_flame_levels_free(&levels);
    return status;
}

sw_status sw_querier_merge_profile(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    SW_TRY(open_call(request, call, error));
    sw_recording *recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    sw_profile_spec spec = {.type = call->type_id, .detail = SW_DETAIL_EVERYTHING, .filter = call->filter};
    sw_status status = sw_profile_export(call->query.scan, &spec, recording, error);
    if (status == SW_OK)
        status = sw_querier_call_check(call, error);
    if (status == SW_OK) {
        sw_range range = call->query.selection.range;
        recording->layout.period_type = call->type.period_type;
        recording->layout.period_unit = call->type.period_unit;
        recording->start_ns = range.from_ns;
        recording->duration_ns = call->end_ms ? SW_MAX(range.until_ns - 1 - range.from_ns, 0) : 0;
        status = sw_pprof_write_plain(recording, reply, error);
    }
    sw_recording_destroy(recording);
    if (status == SW_OK && reply->size > INT32_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the profile is larger than protobuf's limit of 2 GiB");
    return status;
}

sw_status sw_querier_merge_stacktraces(const sw_request *request, sw_querier_call *call, sw_buffer *reply,
                                       sw_error *error)
{
    if (call->format == 0 || call->format == SW_QUERIER_FORMAT_FLAME_GRAPH)
        return answer_flame_graph(request, call, reply, error);
    if (call->format != SW_QUERIER_FORMAT_PPROF)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "format: only flame graphs and pprof are given, not trees or dot");
    sw_buffer profile = {0};
    sw_buffer wrapper = {0};
    sw_status status = sw_querier_merge_profile(request, call, &profile, error);
    sw_wire_put_message(&wrapper, 1, &profile);
    sw_wire_put_message(reply, 5, &wrapper);
    sw_buffer_free(&profile);
    sw_buffer_free(&wrapper);
    return status;
}

/* A zeroed one is empty. */
typedef struct {
    sw_querier_call calls[SW_SIDES];
    sw_profile_pair pair;
    sw_flame_levels levels;
} comparison;

static sw_status compare(const sw_request *request, comparison *work, sw_error *error)
{
    sw_querier_call *calls = work->calls;
    sw_side sides[SW_SIDES];
    for (size_t side = 0; side < SW_SIDES; side++) {
        sw_status status = open_call(request, &calls[side], error);
        if (status != SW_OK) {
            sw_error_locate(error, side == SW_BASE ? "left" : "right");
            return status;
        }
        sides[side] = (sw_side){.scan = calls[side].query.scan, .filter = calls[side].filter};
    }
    if (!sw_slice_equal(calls[SW_BASE].type_id, calls[SW_CANDIDATE].type_id))
        return SW_FAIL(error, SW_ERR_MALFORMED, "left and right must have the same profile type");
    if (!sw_profile_init(&work->pair.profile, SW_DETAIL_FUNCTIONS))
        return SW_FAIL_MEMORY(error);
    SW_TRY(sw_profile_pair_query(&work->pair, sides, calls[SW_BASE].type_id, error));
    for (size_t side = 0; side < SW_SIDES; side++)
        SW_TRY(sw_querier_call_check(&calls[side], error));
    int64_t asked = calls[SW_BASE].nodes_max ? calls[SW_BASE].nodes_max : calls[SW_CANDIDATE].nodes_max;
    sw_flame_spec spec = {.nodes_max = nodes_max_of(asked), .base = &work->pair.sums[SW_BASE]};
    sw_flame flame;
    sw_status status = sw_flame_build(&work->pair.profile, &spec, &flame, error);
    if (status == SW_OK)
        status = sw_flame_levels_build(&flame, &work->levels, error);
    SW_VEC_FREE(&flame.nodes);
    return status;
}

static bool is_complete(const comparison *work)
{
    return sw_coverage_is_complete(&work->calls[SW_BASE].query.coverage) &&
           sw_coverage_is_complete(&work->calls[SW_CANDIDATE].query.coverage);
}

static void free_comparison(comparison *work)
{
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_querier_call_free(&work->calls[side]);
    sw_profile_pair_free(&work->pair);
    sw_flame_levels_free(&work->levels);
}

sw_status sw_querier_diff(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    comparison work = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++)
        status =
            sw_querier_call_read(&work.calls[side], call->sides[side], sw_merge_stacktraces_messages.request, error);
    if (status == SW_OK)
        status = compare(request, &work, error);
    if (status == SW_OK)
        put_flame_graph(&work.levels, true, reply);
    call->has_incomplete_side = !is_complete(&work);
    free_comparison(&work);
    return status;
}

/* A query is a profile type id with a selector after it. */
static sw_status read_rendered_side(const sw_request *request, size_t side, sw_querier_call *call, sw_error *error)
{
    static const char *const names[SW_SIDES][3] = {{"leftQuery", "leftFrom", "leftUntil"},
                                                   {"rightQuery", "rightFrom", "rightUntil"}};
    sw_slice query = sw_request_parameter(request, names[side][0]);
    if (query.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter %s is missing; it takes TYPE_ID{selector}", names[side][0]);
    call->type_id = sw_slice_of(query.data, strcspn((const char *)query.data, "{"));
    if (!SW_VEC_PUSH(&call->selectors, sw_slice_after(query, call->type_id.size)))
        return SW_FAIL_MEMORY(error);
    int64_t from_ns = request->now_ns - SW_HOUR;
    int64_t until_ns = request->now_ns;
    SW_TRY(sw_request_time(request, names[side][1], &from_ns, error));
    SW_TRY(sw_request_time(request, names[side][2], &until_ns, error));
    call->start_ms = from_ns / SW_MILLISECOND;
    call->end_ms = until_ns / SW_MILLISECOND;
    SW_TRY(sw_request_integer(request, "maxNodes", -1, INT32_MAX, &call->nodes_max, error));
    return sw_request_integer(request, "max-nodes", -1, INT32_MAX, &call->nodes_max, error);
}

/* The viewer divides times by the rate, and calls counts objects. */
static void write_metadata(const sw_profile_type *type, sw_json_writer *json)
{
    bool is_cpu = sw_slice_is(type->sample_type, "cpu");
    bool is_count = sw_slice_is(type->sample_type, "inuse_objects") ||
                    sw_slice_is(type->sample_type, "alloc_objects") || sw_slice_is(type->sample_type, "goroutine") ||
                    sw_slice_is(type->sample_type, "samples");
    sw_slice units = is_count ? sw_text("objects") : type->sample_unit;
    sw_json_open_object(json, "metadata");
    sw_json_put_text(json, "format", "double");
    sw_json_put_string(json, "name", type->sample_type);
    sw_json_put_string(json, "units", is_cpu ? sw_text("samples") : units);
    sw_json_put_integer(json, "sampleRate", is_cpu ? SW_SECOND : 100);
    sw_json_close_object(json);
}

static void write_rendering(const comparison *work, sw_json_writer *json)
{
    const sw_flame_levels *levels = &work->levels;
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "version", 1);
    sw_json_open_object(json, "flamebearer");
    sw_json_open_array(json, "names");
    for (size_t i = 0; i < levels->names.keys.count; i++)
        sw_json_put_string(json, NULL, levels->names.keys.items[i]);
    sw_json_close_array(json);
    sw_json_open_array(json, "levels");
    for (size_t depth = 0; depth < levels->levels.count; depth++) {
        sw_json_open_array(json, NULL);
        for (size_t i = 0; i < levels->levels.items[depth].values.count; i++)
            sw_json_put_integer(json, NULL, levels->levels.items[depth].values.items[i]);
        sw_json_close_array(json);
    }
    sw_json_close_array(json);
    sw_json_put_integer(json, "numTicks", levels->totals[SW_BASE] + levels->totals[SW_CANDIDATE]);
    sw_json_put_integer(json, "maxSelf", levels->self_max);
    sw_json_close_object(json);
    write_metadata(&work->calls[SW_BASE].type, json);
    sw_json_put_integer(json, "leftTicks", levels->totals[SW_BASE]);
    sw_json_put_integer(json, "rightTicks", levels->totals[SW_CANDIDATE]);
    sw_json_close_object(json);
}

sw_status sw_querier_render_diff(const sw_request *request, sw_response *response, sw_error *error)
{
    comparison work = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++)
        status = read_rendered_side(request, side, &work.calls[side], error);
    if (status == SW_OK)
        status = compare(request, &work, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        write_rendering(&work, &json);
        sw_json_end(&json);
        sw_response_set_complete(response, is_complete(&work));
    }
    free_comparison(&work);
    return status;
}
