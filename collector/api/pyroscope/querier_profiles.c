#include "api/pyroscope/querier_profiles.h"

#include "api/pyroscope/querier_messages.h"
#include "base/clock.h"
#include "encoding/protobuf/wire.h"
#include "formats/export/pprof.h"
#include "query/profile/export.h"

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

sw_status sw_querier_flame_levels(const sw_request *request, sw_querier_call *call, sw_flame_levels *levels,
                                  sw_error *error)
{
    SW_TRY(open_call(request, call, error));
    sw_profile_spec spec = {.type = call->type_id,
                            .filter = call->filter,
                            .kind = SW_PROFILE_VIEW_FLAME,
                            .flame.nodes_max = nodes_max_of(call->nodes_max)};
    sw_profile_view view = {0};
    sw_status status = sw_profile_view_query(call->query.scan, &spec, &view, error);
    if (status == SW_OK)
        status = sw_querier_call_check(call, error);
    if (status == SW_OK)
        status = sw_flame_levels_build(&view.flame, levels, error);
    sw_profile_view_free(&view);
    return status;
}

static sw_status answer_flame_graph(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    sw_flame_levels levels = {0};
    sw_status status = sw_querier_flame_levels(request, call, &levels, error);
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

sw_status sw_querier_compare(const sw_request *request, sw_querier_comparison *work, sw_error *error)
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

bool sw_querier_comparison_is_complete(const sw_querier_comparison *work)
{
    return sw_coverage_is_complete(&work->calls[SW_BASE].query.coverage) &&
           sw_coverage_is_complete(&work->calls[SW_CANDIDATE].query.coverage);
}

void sw_querier_comparison_free(sw_querier_comparison *work)
{
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_querier_call_free(&work->calls[side]);
    sw_profile_pair_free(&work->pair);
    sw_flame_levels_free(&work->levels);
}

sw_status sw_querier_diff(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    sw_querier_comparison work = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++)
        status =
            sw_querier_call_read(&work.calls[side], call->sides[side], sw_merge_stacktraces_messages.request, error);
    if (status == SW_OK)
        status = sw_querier_compare(request, &work, error);
    if (status == SW_OK)
        put_flame_graph(&work.levels, true, reply);
    call->has_incomplete_side = !sw_querier_comparison_is_complete(&work);
    sw_querier_comparison_free(&work);
    return status;
}
