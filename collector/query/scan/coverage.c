#include "query/scan/coverage.h"

static void add_times(sw_coverage *coverage, const sw_losses *losses, sw_sum times)
{
    coverage->dropped_samples += times * losses->dropped_samples;
    coverage->dropped_spans += times * losses->dropped_spans;
    coverage->dropped_other += times * losses->dropped_other;
    coverage->paused_ns += times * losses->paused_ns;
    coverage->overhead_ns += times * losses->overhead_ns;
    coverage->repairs += times * losses->repairs;
    coverage->skipped_records += times * losses->skipped_records;
    coverage->left_out_uploads += times * losses->left_out_uploads;
    coverage->baseline_uploads += times * losses->baseline_uploads;
}

void sw_coverage_add(sw_coverage *coverage, int64_t upload_count, const sw_losses *losses)
{
    coverage->uploads += upload_count;
    add_times(coverage, losses, 1);
}

void sw_coverage_subtract(sw_coverage *coverage, const sw_losses *losses)
{
    coverage->uploads--;
    add_times(coverage, losses, -1);
}

void sw_coverage_add_losses(sw_coverage *into, const sw_coverage *from)
{
    into->uploads += from->uploads;
    into->dropped_samples += from->dropped_samples;
    into->dropped_spans += from->dropped_spans;
    into->dropped_other += from->dropped_other;
    into->paused_ns += from->paused_ns;
    into->overhead_ns += from->overhead_ns;
    into->repairs += from->repairs;
    into->skipped_records += from->skipped_records;
    into->left_out_uploads += from->left_out_uploads;
    into->baseline_uploads += from->baseline_uploads;
}

bool sw_coverage_add_unreadable(sw_coverage *coverage, const sw_key_set *names)
{
    for (size_t i = 0; i < names->keys.count; i++) {
        if (sw_key_set_add(&coverage->unreadable, names->keys.items[i]) == SW_NO_KEY)
            return false;
    }
    return true;
}

bool sw_coverage_is_complete(const sw_coverage *coverage)
{
    return !coverage->dropped_samples && !coverage->dropped_spans && !coverage->dropped_other && !coverage->paused_ns &&
           !coverage->skipped_records && !coverage->left_out_uploads && !coverage->removed_until_ns &&
           !coverage->pending_crashes && !coverage->failed_crashes && !coverage->truncated_value &&
           coverage->unsampled_value <= SW_MAX(coverage->total_value, 0) / 20 && coverage->unreadable.keys.count == 0;
}

void sw_coverage_free(sw_coverage *coverage)
{
    sw_key_set_free(&coverage->unreadable);
}
