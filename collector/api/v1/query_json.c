#include "api/v1/query_json.h"

#include <inttypes.h>
#include <stdio.h>

void sw_type_write(const sw_sample_type *type, sw_json_writer *json)
{
    sw_json_put_string(json, "type", type->name);
    sw_json_put_string(json, "unit", type->unit);
    sw_json_put_text(json, "kind", sw_type_kind_name(type->kind));
}

void sw_number_write(int64_t number, const char *member, sw_json_writer *json)
{
    if (number == SW_ABSENT)
        sw_json_put_null(json, member);
    else
        sw_json_put_integer(json, member, number);
}

void sw_labels_write(sw_slice packed, const char *member, sw_json_writer *json)
{
    sw_json_open_object(json, member);
    sw_label label;
    for (sw_cursor at = sw_cursor_over(packed); sw_labels_next(&at, &label);) {
        sw_json_put_name(json, label.name);
        sw_json_put_string(json, NULL, label.value);
    }
    sw_json_close_object(json);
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
    sw_json_put_integer(json, "skipped_records", coverage->skipped_records);
    sw_json_put_integer(json, "left_out_uploads", coverage->left_out_uploads);
    sw_json_put_integer(json, "baseline_uploads", coverage->baseline_uploads);
    sw_json_put_integer(json, "pending_crashes", coverage->pending_crashes);
    sw_json_put_integer(json, "failed_crashes", coverage->failed_crashes);
    write_stack_value(coverage, "truncated_value", coverage->truncated_value, json);
    write_stack_value(coverage, "unsymbolized_value", coverage->unsymbolized_value, json);
    write_stack_value(coverage, "unsampled_value", coverage->unsampled_value, json);
    if (coverage->removed_until_ns)
        sw_json_put_integer(json, "removed_until_ns", coverage->removed_until_ns);
    if (coverage->lags)
        sw_json_put_integer(json, "complete_until_ns", coverage->complete_until_ns);
    sw_json_open_array(json, "unreadable");
    for (size_t i = 0; i < coverage->unreadable.keys.count; i++)
        sw_json_put_string(json, NULL, coverage->unreadable.keys.items[i]);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static void put_known_string(const sw_symbols *symbols, const char *member, sw_id string, sw_json_writer *json)
{
    if (string)
        sw_json_put_string(json, member, sw_symbols_string(symbols, string));
}

static void put_known_number(const char *member, uint32_t number, sw_json_writer *json)
{
    if (number)
        sw_json_put_integer(json, member, number);
}

void sw_code_frame_write(const sw_profile *profile, sw_id code_frame, sw_json_writer *json)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    bool by_function = profile->detail == SW_DETAIL_FUNCTIONS;
    sw_json_put_string(json, "name", sw_symbols_string(symbols, function->name));
    put_known_string(symbols, "file", function->file, json);
    put_known_number("line", by_function ? function->start_line : frame->line, json);
    put_known_number(by_function ? "column" : "function_column", function->start_column, json);
    put_known_number("function_line", by_function ? 0 : function->start_line, json);
    put_known_string(symbols, "module", symbols->modules.items[frame->module].name, json);
    put_known_string(symbols, "build_id", symbols->modules.items[frame->module].build_id, json);
    if (frame->offset) {
        char digits[sizeof "0x" + 16];
        (void)snprintf(digits, sizeof digits, "0x%" PRIx64, frame->offset);
        sw_json_put_text(json, "offset", digits);
    }
}

void sw_top_write(const sw_profile *profile, const sw_top *top, size_t limit, sw_json_writer *json)
{
    sw_json_open_array(json, "functions");
    for (size_t i = 0; i < top->count && i < limit; i++) {
        sw_json_open_object(json, NULL);
        sw_code_frame_write(profile, top->items[i].code_frame, json);
        sw_json_put_integer(json, "self", top->items[i].self);
        sw_json_put_integer(json, "total", top->items[i].total);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}
