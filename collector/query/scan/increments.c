#include "query/scan/increments.h"

#include "store/mirror.h"
#include "store/partition.h"

static int64_t shard_base(int64_t number)
{
    return number & -(INT64_C(1) << SW_SHARD_NUMBER_BITS);
}

/* The mark of the number's shard, which is added if it is new. NULL when memory runs out. */
static int64_t *mark_of(sw_watermark *watermark, int64_t number)
{
    for (size_t i = 0; i < watermark->count; i++) {
        if (shard_base(watermark->items[i]) == shard_base(number))
            return &watermark->items[i];
    }
    return SW_VEC_PUSH(watermark, shard_base(number)) ? &watermark->items[watermark->count - 1] : NULL;
}

static bool raise_mark(sw_watermark *watermark, int64_t number)
{
    int64_t *mark = mark_of(watermark, number);
    if (mark)
        *mark = SW_MAX(*mark, number);
    return mark != NULL;
}

static void widen(sw_range *span, const sw_summary *summary)
{
    *span = (sw_range){SW_MIN(span->from_ns, summary->first_ns), SW_MAX(span->until_ns, summary->last_ns + 1)};
}

sw_status sw_extent_measure(const sw_snapshot *snapshot, sw_extent *extent, sw_error *error)
{
    *extent = (sw_extent){.span = {INT64_MAX, INT64_MIN}, .crash_span = {INT64_MAX, INT64_MIN}};
    /* Numbers that were given out, less the uploads that are there. A new upload adds one to each. */
    int64_t missing = 0;
    for (size_t at = 0; sw_snapshot_seek(snapshot, INT64_MIN, INT64_MAX, &at); at++) {
        sw_segment *segment = sw_snapshot_open(snapshot, at);
        if (!segment)
            return SW_FAIL_MEMORY(error);
        sw_summary summary = *sw_segment_summary(segment);
        sw_segment_destroy(segment);
        if (summary.upload_count == 0)
            continue;
        if (!raise_mark(&extent->end, summary.last_number))
            return SW_FAIL_MEMORY(error);
        missing -= summary.upload_count;
        widen(&extent->span, &summary);
        if (summary.tables & SW_BIT(SW_TABLE_CRASHES))
            widen(&extent->crash_span, &summary);
    }
    if (!raise_mark(&extent->end, snapshot->last_number))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < extent->end.count; i++)
        missing += extent->end.items[i] - shard_base(extent->end.items[i]);
    const sw_number_set *deleted = sw_snapshot_deleted(snapshot);
    extent->lineage = sw_identity_add(sw_identity_add_number((sw_identity){0}, missing),
                                      sw_slice_of(deleted->items, deleted->count * sizeof *deleted->items));
    return SW_OK;
}

sw_status sw_increments_read(const sw_scan_plan *plan, const sw_extent *extent, sw_watermark *watermark,
                             sw_coverage *coverage, sw_increment_reader *read, void *context, sw_error *error)
{
    for (size_t i = 0; i < extent->end.count; i++) {
        sw_scan_plan increment = *plan;
        increment.last_number = extent->end.items[i];
        int64_t *mark = mark_of(watermark, increment.last_number);
        if (!mark)
            return SW_FAIL_MEMORY(error);
        if (*mark >= increment.last_number)
            continue;
        increment.first_number = *mark + 1;
        sw_scan *cursor = NULL;
        SW_TRY(sw_scan_open_cursor(&increment, coverage, &cursor, error));
        sw_status status = read(context, cursor, error);
        sw_scan_close(cursor);
        SW_TRY(status);
        *mark = increment.last_number;
    }
    return SW_OK;
}
