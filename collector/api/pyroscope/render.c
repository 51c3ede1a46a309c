#include "api/pyroscope/render.h"

#include "api/pyroscope/querier_messages.h"
#include "api/pyroscope/querier_profiles.h"
#include "api/pyroscope/querier_series.h"
#include "base/clock.h"

#define TIMELINE_STEP_MIN (15 * SW_SECOND)
#define TIMELINE_STEPS_MAX 1500

/* `names` are those of its query, its start and its end. A query is a profile type id with a selector after it. */
static sw_status read_call(const sw_request *request, const char *const names[3], sw_querier_call *call,
                           sw_error *error)
{
    sw_slice query = sw_request_parameter(request, names[0]);
    if (query.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter %s is missing; it takes TYPE_ID{selector}", names[0]);
    call->type_id = sw_slice_of(query.data, strcspn((const char *)query.data, "{"));
    if (!SW_VEC_PUSH(&call->selectors, sw_slice_after(query, call->type_id.size)))
        return SW_FAIL_MEMORY(error);
    int64_t from_ns = request->now_ns - SW_HOUR;
    int64_t until_ns = request->now_ns;
    SW_TRY(sw_request_time(request, names[1], &from_ns, error));
    SW_TRY(sw_request_time(request, names[2], &until_ns, error));
    call->start_ms = from_ns / SW_MILLISECOND;
    call->end_ms = until_ns / SW_MILLISECOND;
    SW_TRY(sw_request_integer(request, "maxNodes", -1, INT32_MAX, &call->nodes_max, error));
    return sw_request_integer(request, "max-nodes", -1, INT32_MAX, &call->nodes_max, error);
}

/* The viewer divides times by the rate, and calls counts objects. */
static void write_metadata(const sw_profile_type *type, const char *format, sw_json_writer *json)
{
    bool is_cpu = sw_slice_is(type->sample_type, "cpu");
    bool is_count = sw_slice_is(type->sample_type, "inuse_objects") ||
                    sw_slice_is(type->sample_type, "alloc_objects") || sw_slice_is(type->sample_type, "goroutine") ||
                    sw_slice_is(type->sample_type, "samples");
    sw_slice units = is_count ? sw_text("objects") : type->sample_unit;
    sw_json_open_object(json, "metadata");
    sw_json_put_text(json, "format", format);
    sw_json_put_string(json, "name", type->sample_type);
    sw_json_put_string(json, "units", is_cpu ? sw_text("samples") : units);
    sw_json_put_integer(json, "sampleRate", is_cpu ? SW_SECOND : 100);
    sw_json_close_object(json);
}

/* It leaves the reply's object open. */
static void write_graph(const sw_flame_levels *levels, sw_json_writer *json)
{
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
}

static const char *const single_names[3] = {"query", "from", "until"};

/* It has a number for every step. `run` may be NULL. */
static void write_timeline(const sw_querier_call *call, const sw_series *series, const sw_series_run *run,
                           int64_t step_ns, const char *member, sw_json_writer *json)
{
    sw_range range = call->query.selection.range;
    int64_t first_ns = range.from_ns - range.from_ns % step_ns;
    sw_json_open_object(json, member);
    sw_json_put_integer(json, "startTime", first_ns / SW_SECOND);
    sw_json_put_integer(json, "durationDelta", step_ns / SW_SECOND);
    sw_json_open_array(json, "samples");
    size_t at = run ? run->first : 0;
    for (int64_t step = 0; step <= (range.until_ns - 1 - first_ns) / step_ns; step++) {
        const sw_series_point *point = run && at < run->end ? &series->points.points.items[at] : NULL;
        bool has_data = point && point->start_ns <= first_ns + step * step_ns;
        at += has_data;
        sw_json_put_integer(json, NULL, has_data ? (sw_sum)(sw_querier_point_value(call, series, point) + 0.5L) : 0);
    }
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static sw_status write_groups(const sw_querier_call *call, const sw_series *series, const sw_series_spec *spec,
                              sw_json_writer *json, sw_error *error)
{
    sw_buffer name = {0};
    sw_json_open_object(json, "groups");
    for (size_t i = 0; i < series->runs.count && !name.failed; i++) {
        sw_slice value = sw_labels_find(series->runs.items[i].labels, spec->group_by.names[0]);
        name.size = 0;
        sw_buffer_put(&name, value.size ? value : sw_text("*"));
        if (sw_buffer_text(&name))
            write_timeline(call, series, &series->runs.items[i], spec->step_ns, sw_buffer_text(&name), json);
    }
    sw_json_close_object(json);
    bool failed = name.failed;
    sw_buffer_free(&name);
    return failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status query_timelines(const sw_request *request, sw_querier_call *call, sw_series_spec *spec,
                                 sw_series *series, sw_error *error)
{
    SW_TRY(read_call(request, single_names, call, error));
    sw_slice aggregation = sw_request_parameter(request, "aggregation");
    call->aggregation = sw_slice_is(aggregation, "avg") ? SW_QUERIER_AVERAGE : 0;
    if (aggregation.size && !call->aggregation && !sw_slice_is(aggregation, "sum"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter aggregation: it takes sum or avg");
    sw_range range;
    SW_TRY(sw_querier_call_range(call, &range, error));
    SW_TRY(sw_querier_call_open_typed(call, request, range, error));
    spec->type = call->type_id;
    spec->step_ns = ((range.until_ns - range.from_ns) / TIMELINE_STEPS_MAX / TIMELINE_STEP_MIN + 1) * TIMELINE_STEP_MIN;
    SW_TRY(sw_series_build(call->query.scan, spec, series, error));
    return sw_querier_call_check(call, error);
}

/* "groups" by a label's values, or with no label "timeline". */
static sw_status write_timelines(const sw_request *request, sw_slice label, sw_json_writer *json, sw_error *error)
{
    sw_querier_call call = {0};
    sw_series series = {0};
    sw_series_spec spec = {.without_rates = true};
    sw_group_by_add(&spec.group_by, label);
    sw_status status = query_timelines(request, &call, &spec, &series, error);
    if (status == SW_OK && label.size)
        status = write_groups(&call, &series, &spec, json, error);
    else if (status == SW_OK)
        write_timeline(&call, &series, series.runs.count ? series.runs.items : NULL, spec.step_ns, "timeline", json);
    sw_series_free(&series);
    sw_querier_call_free(&call);
    return status;
}

sw_status sw_querier_render(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_slice format = sw_request_parameter(request, "format");
    if (format.size && !sw_slice_is(format, "json"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter format: only json is given; /v1/export has other formats");
    sw_querier_call call = {0};
    sw_flame_levels levels = {0};
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_status status = read_call(request, single_names, &call, error);
    if (status == SW_OK)
        status = sw_querier_flame_levels(request, &call, &levels, error);
    if (status == SW_OK) {
        write_graph(&levels, &json);
        write_metadata(&call.type, "single", &json);
        sw_response_set_complete(response, sw_coverage_is_complete(&call.query.coverage));
    }
    sw_flame_levels_free(&levels);
    sw_querier_call_free(&call);
    sw_slice label = sw_request_parameter(request, "groupBy");
    if (status == SW_OK)
        status = write_timelines(request, sw_text(""), &json, error);
    if (status == SW_OK && label.size)
        status = write_timelines(request, label, &json, error);
    if (status == SW_OK)
        sw_json_close_object(&json);
    sw_json_end(&json);
    return status;
}

sw_status sw_querier_render_diff(const sw_request *request, sw_response *response, sw_error *error)
{
    static const char *const names[SW_SIDES][3] = {{"leftQuery", "leftFrom", "leftUntil"},
                                                   {"rightQuery", "rightFrom", "rightUntil"}};
    sw_querier_comparison work = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++)
        status = read_call(request, names[side], &work.calls[side], error);
    if (status == SW_OK)
        status = sw_querier_compare(request, &work, error);
    if (status == SW_OK) {
        sw_json_writer json;
        sw_json_begin(&json, &response->body);
        write_graph(&work.levels, &json);
        write_metadata(&work.calls[SW_BASE].type, "double", &json);
        sw_json_put_integer(&json, "leftTicks", work.levels.totals[SW_BASE]);
        sw_json_put_integer(&json, "rightTicks", work.levels.totals[SW_CANDIDATE]);
        sw_json_close_object(&json);
        sw_json_end(&json);
        sw_response_set_complete(response, sw_querier_comparison_is_complete(&work));
    }
    sw_querier_comparison_free(&work);
    return status;
}
