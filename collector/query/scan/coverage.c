#include "query/scan/coverage.h"

void sw_coverage_add(sw_coverage *coverage, int64_t upload_count, const sw_losses *losses)
{
    coverage->uploads += upload_count;
    coverage->dropped_samples += losses->dropped_samples;
    coverage->dropped_spans += losses->dropped_spans;
    coverage->dropped_other += losses->dropped_other;
    coverage->paused_ns += losses->paused_ns;
    coverage->overhead_ns += losses->overhead_ns;
    coverage->repairs += losses->repairs;
}

bool sw_coverage_is_complete(const sw_coverage *coverage)
{
    return !coverage->dropped_samples && !coverage->dropped_spans && !coverage->dropped_other && !coverage->paused_ns &&
           !coverage->truncated_value && coverage->unreadable.keys.count == 0;
}

static void write_stack_value(const sw_coverage *coverage, const char *name, sw_sum value, sw_json_writer *json)
{
    if (coverage->has_stacks)
        sw_json_put_integer(json, name, value);
    else
        sw_json_put_null(json, name);
}

void sw_coverage_write(const sw_coverage *coverage, sw_json_writer *json)
{
    sw_json_open_object(json, "coverage");
    sw_json_put_bool(json, "complete", sw_coverage_is_complete(coverage));
    sw_json_put_integer(json, "uploads", coverage->uploads);
    sw_json_put_integer(json, "dropped_samples", coverage->dropped_samples);
    sw_json_put_integer(json, "dropped_spans", coverage->dropped_spans);
    sw_json_put_integer(json, "dropped_other", coverage->dropped_other);
    sw_json_put_integer(json, "paused_ns", coverage->paused_ns);
    sw_json_put_integer(json, "overhead_ns", coverage->overhead_ns);
    sw_json_put_integer(json, "repairs", coverage->repairs);
    write_stack_value(coverage, "truncated_value", coverage->truncated_value, json);
    write_stack_value(coverage, "unsymbolized_value", coverage->unsymbolized_value, json);
    if (coverage->lags)
        sw_json_put_integer(json, "complete_until_ns", coverage->complete_until_ns);
    sw_json_open_array(json, "unreadable");
    for (size_t i = 0; i < coverage->unreadable.keys.count; i++)
        sw_json_put_string(json, NULL, coverage->unreadable.keys.items[i]);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

void sw_coverage_free(sw_coverage *coverage)
{
    sw_key_set_free(&coverage->unreadable);
}
