#include "query/recording/header.h"

static void add_loss(int64_t *into, int64_t more)
{
    *into = sw_sum_clamp((sw_sum)*into + more);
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
    add_loss(&into->losses.skipped_records, from->losses.skipped_records);
    add_loss(&into->losses.left_out_uploads, from->losses.left_out_uploads);
    add_loss(&into->losses.baseline_uploads, from->losses.baseline_uploads);
    if (from->type_count > into->type_count) {
        sw_buffer_free(&into->layout);
        into->layout = from->layout;
        from->layout = (sw_buffer){0};
        into->type_count = from->type_count;
        into->period = from->period;
    }
    if (into->file_name.size == 0) {
        into->file_name = from->file_name;
        from->file_name = (sw_buffer){0};
    }
    sw_recording_header_free(from);
}

sw_status sw_visit_file_name(sw_visit *visit, sw_slice *name, sw_error *error)
{
    *name = (sw_slice){0};
    if (!(visit->upload->flags & SW_UPLOAD_FILE_NAME))
        return SW_OK;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    const sw_attribute *found = sw_attribute_find(symbols, (sw_id)visit->upload->attributes, sw_text(SW_FILE_NAME_KEY));
    if (found && found->kind == SW_ATTRIBUTE_TEXT)
        *name = sw_symbols_string(symbols, (sw_id)found->value);
    return SW_OK;
}

sw_status sw_recording_header_add(sw_recording_header *header, sw_visit *visit, sw_error *error)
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
    sw_slice file_name;
    SW_TRY(sw_visit_file_name(visit, &file_name, error));
    sw_buffer_put(&page.file_name, file_name);
    sw_buffer_put(&page.labels, visit->labels);
    sw_layout_pack(visit->layout, &page.layout);
    bool failed = page.labels.failed || page.layout.failed || page.file_name.failed;
    if (header->upload_count)
        sw_recording_header_merge(header, &page);
    else
        *header = page;
    return failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

void sw_recording_header_free(sw_recording_header *header)
{
    sw_buffer_free(&header->labels);
    sw_buffer_free(&header->layout);
    sw_buffer_free(&header->file_name);
}
