/* Points lie at start, start + step and so on up to end, and each covers the step that ends with its millisecond. */
#include "api/pyroscope/querier_series.h"

#include <math.h>

#include "api/pyroscope/querier_listings.h"
#include "api/pyroscope/querier_messages.h"
#include "base/clock.h"
#include "encoding/protobuf/wire.h"

static sw_status read_steps(const sw_querier_call *call, sw_series_spec *spec, sw_range *range, sw_error *error)
{
    double step_ms = round(call->step_seconds * 1000);
    if (!(step_ms >= 1 && step_ms * SW_MILLISECOND <= (double)SW_OFFSET_MAX))
        return SW_FAIL(error, SW_ERR_MALFORMED, "step is in seconds, and must be between a millisecond and 36 years");
    SW_TRY(sw_querier_call_range(call, range, error));
    spec->step_ns = (int64_t)step_ms * SW_MILLISECOND;
    int64_t last_point_ns = range->until_ns - 1 - (range->until_ns - 1 - range->from_ns) % spec->step_ns;
    *range = (sw_range){range->from_ns - spec->step_ns + SW_MILLISECOND, last_point_ns + SW_MILLISECOND};
    spec->phase_ns = range->until_ns % spec->step_ns;
    return SW_OK;
}

long double sw_querier_point_value(const sw_querier_call *call, const sw_series *series, const sw_series_point *point)
{
    long double divisor = call->aggregation == SW_QUERIER_AVERAGE ? SW_MAX(point->uploads, 1) : 1;
    if (series->type.kind == SW_KIND_LEVEL)
        divisor = point->covered_ns;
    return (long double)point->value / divisor;
}

static void put_point(const sw_querier_call *call, const sw_series *series, const sw_series_point *point,
                      sw_buffer *message)
{
    sw_buffer_put_varint(message, 1 << 3 | SW_WIRE_FIXED64);
    sw_buffer_put_fixed64(message, (uint64_t)sw_real_to_cell((double)sw_querier_point_value(call, series, point)));
    sw_wire_put_number(message, 2, (uint64_t)((point->start_ns + series->points.step_ns) / SW_MILLISECOND - 1));
}

static int by_labels(const void *a, const void *b)
{
    return sw_labels_compare(((const sw_series_run *)a)->labels, ((const sw_series_run *)b)->labels);
}

static void put_series(const sw_querier_call *call, sw_series *series, sw_buffer *reply)
{
    sw_series_runs *runs = &series->runs;
    SW_VEC_SORT(runs, by_labels);
    sw_buffer message = {0};
    sw_buffer inner = {0};
    for (size_t i = 0; i < runs->count; i++) {
        sw_querier_put_labels(runs->items[i].labels, &message);
        for (size_t at = runs->items[i].first; at < runs->items[i].end; at++) {
            put_point(call, series, &series->points.points.items[at], &inner);
            sw_wire_put_message(&message, 2, &inner);
        }
        sw_wire_put_message(reply, 1, &message);
        sw_buffer_clear(&message);
    }
    sw_buffer_free(&message);
    sw_buffer_free(&inner);
}

sw_status sw_querier_select_series(const sw_request *request, sw_querier_call *call, sw_buffer *reply, sw_error *error)
{
    sw_series_spec spec = {.type = call->type_id, .limit = (size_t)SW_MAX(call->limit, 0), .without_rates = true};
    sw_range range;
    SW_TRY(read_steps(call, &spec, &range, error));
    for (size_t i = 0; i < call->label_names.count; i++) {
        if (!sw_group_by_add(&spec.group_by, call->label_names.items[i]))
            return SW_FAIL(error, SW_ERR_LIMIT, "group_by: the limit is %d names", SW_GROUP_NAMES_MAX);
    }
    SW_TRY(sw_querier_call_open_typed(call, request, range, error));
    spec.filter = call->filter;

    sw_series series = {0};
    sw_status status = sw_series_build(call->query.scan, &spec, &series, error);
    if (status == SW_OK)
        put_series(call, &series, reply);
    sw_series_free(&series);
    return status == SW_OK ? sw_querier_call_check(call, error) : status;
}
