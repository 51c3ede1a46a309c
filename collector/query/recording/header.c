#include "query/recording/header.h"

#include "base/clock.h"
#include "formats/export/row_writer.h"
#include "query/scan/grouping.h"

static void add_loss(int64_t *into, int64_t more)
{
    *into = sw_sum_clamp((sw_sum)*into + more);
}

static void swap_buffers(sw_buffer *a, sw_buffer *b)
{
    sw_buffer held = *a;
    *a = *b;
    *b = held;
}

void sw_recording_header_merge(sw_recording_header *into, sw_recording_header *from)
{
    int64_t end_ns = SW_MAX(into->start_ns + into->duration_ns, from->start_ns + from->duration_ns);
    into->duration_ns = end_ns - into->start_ns;
    into->arrival_ms = SW_MAX(into->arrival_ms, from->arrival_ms);
    into->upload_count += from->upload_count;
    into->tables |= from->tables;
    add_loss(&into->losses.dropped_samples, from->losses.dropped_samples);
    add_loss(&into->losses.dropped_spans, from->losses.dropped_spans);
    add_loss(&into->losses.dropped_other, from->losses.dropped_other);
    add_loss(&into->losses.paused_ns, from->losses.paused_ns);
    add_loss(&into->losses.overhead_ns, from->losses.overhead_ns);
    add_loss(&into->losses.repairs, from->losses.repairs);
    if (from->type_count > into->type_count) {
        swap_buffers(&into->layout, &from->layout);
        into->type_count = from->type_count;
        into->period = from->period;
    }
    sw_recording_header_free(from);
}

bool sw_recording_header_add(sw_recording_header *header, const sw_visit *visit)
{
    const sw_upload *upload = visit->upload;
    sw_recording_header page = {.id = sw_upload_recording_id(upload),
                                .start_ns = upload->start_ns,
                                .duration_ns = upload->duration_ns,
                                .arrival_ms = upload->arrival_ms,
                                .upload_count = 1,
                                .tables = upload->tables,
                                .period = upload->period,
                                .losses = upload->losses,
                                .type_count = visit->layout->type_count};
    sw_buffer_put(&page.labels, visit->labels);
    sw_layout_pack(visit->layout, &page.layout);
    bool failed = page.labels.failed || page.layout.failed;
    if (header->upload_count)
        sw_recording_header_merge(header, &page);
    else
        *header = page;
    return !failed;
}

static void write_types(const sw_layout *layout, const sw_sum *totals, sw_json_writer *json)
{
    sw_json_open_array(json, "types");
    for (size_t type = 0; type < layout->type_count; type++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "name", layout->types[type].name);
        sw_json_put_string(json, "unit", layout->types[type].unit);
        sw_json_put_text(json, "kind", layout->types[type].kind == SW_KIND_LEVEL ? "level" : "amount");
        if (totals)
            sw_json_put_integer(json, "total", totals[type]);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_losses(const sw_losses *losses, sw_json_writer *json)
{
    sw_json_open_object(json, "losses");
    sw_json_put_integer(json, "dropped_samples", losses->dropped_samples);
    sw_json_put_integer(json, "dropped_spans", losses->dropped_spans);
    sw_json_put_integer(json, "dropped_other", losses->dropped_other);
    sw_json_put_integer(json, "paused_ns", losses->paused_ns);
    sw_json_put_integer(json, "overhead_ns", losses->overhead_ns);
    sw_json_put_integer(json, "repairs", losses->repairs);
    sw_json_close_object(json);
}

void sw_recording_header_write(const sw_recording_header *header, const sw_layout *layout, const sw_sum *totals,
                               sw_json_writer *json)
{
    sw_layout own;
    json->out->failed |= !sw_layout_unpack(sw_buffer_slice(&header->layout), &own);
    layout = layout ? layout : &own;
    char id[SW_IDENTITY_TEXT_SIZE];
    char time[SW_TIME_TEXT_SIZE];
    sw_json_put_text(json, "id", sw_identity_format(header->id, id));
    sw_json_put_string(json, SW_SERVICE_LABEL,
                       sw_labels_find(sw_buffer_slice(&header->labels), sw_text(SW_SERVICE_LABEL)));
    sw_labels_write(sw_buffer_slice(&header->labels), "labels", json);
    sw_json_put_string(json, "format", own.format);
    if (own.profile.size)
        sw_json_put_string(json, "profile", own.profile);
    sw_json_put_text(json, "start", sw_time_format(header->start_ns, time));
    sw_json_put_integer(json, "duration_ns", header->duration_ns);
    sw_json_put_text(json, "arrival", sw_time_format(header->arrival_ms * SW_MILLISECOND, time));
    sw_json_put_integer(json, "uploads", header->upload_count);
    write_types(layout, totals, json);
    if (header->period) {
        sw_json_open_object(json, "period");
        sw_json_put_string(json, "type", own.period_type);
        sw_json_put_string(json, "unit", own.period_unit);
        sw_json_put_integer(json, "value", header->period);
        sw_json_close_object(json);
    }
    sw_json_open_array(json, "tables");
    for (sw_table_id table = 0; table < SW_TABLES; table++) {
        if (header->tables & SW_BIT(table))
            sw_json_put_text(json, NULL, sw_table_member(table));
    }
    sw_json_close_array(json);
    write_losses(&header->losses, json);
}

void sw_recording_header_free(sw_recording_header *header)
{
    sw_buffer_free(&header->labels);
    sw_buffer_free(&header->layout);
}
