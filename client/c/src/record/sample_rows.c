#include "record/sample_rows.h"

static void add_row(sw_batch *batch, const sw_sample *sample, sw_profile profile, int64_t value, int64_t second_value)
{
    sw_batch_sample row = {.time_ns = sample->facts.time_ns,
                           .span_id = sample->facts.span_id,
                           .values = {value, second_value},
                           .profile = profile};
    row.track = sw_batch_thread_track(batch, sample->facts.thread_id);
    row.stack = sample->facts.kind == SW_SAMPLE_BLOCKED ? sw_batch_unsampled_stack(batch, "(signals blocked)")
                                                        : sw_batch_stack_of(batch, &sample->stack);
    row.attributes = sw_batch_labels(batch, sample->labels);
    sw_batch_add_sample(batch, &row);
}

uint32_t sw_sample_rows_add(sw_sample_rows *rows, const sw_sample *sample, const sw_options *options, sw_batch *batch)
{
    const sw_sample_facts *facts = &sample->facts;
    switch ((sw_sample_kind)facts->kind) {
    case SW_SAMPLE_CPU:
    case SW_SAMPLE_BLOCKED:
        add_row(batch, sample, SW_PROFILE_CPU, facts->weight, 0);
        return facts->weight;
    case SW_SAMPLE_WALL:
        add_row(batch, sample, SW_PROFILE_WALL, facts->weight * (SW_SECOND / options->numbers[SW_OPTION_WALL_RATE]), 0);
        break;
    case SW_SAMPLE_ALLOCATION:
        add_row(batch, sample, SW_PROFILE_ALLOCATIONS, facts->allocation.bytes, facts->allocation.objects);
        sw_live_heap_add(&rows->live_heap, sample);
        break;
    case SW_SAMPLE_WAIT:
        sw_waits_add_wait(&rows->waits, sample, batch);
        break;
    case SW_SAMPLE_RELEASE:
        sw_waits_add_release(&rows->waits, sample);
        break;
    case SW_SAMPLE_MODULE:
        break;
    }
    return 0;
}

void sw_sample_rows_free(sw_sample_rows *rows)
{
    sw_live_heap_free(&rows->live_heap);
    sw_waits_free(&rows->waits);
}
