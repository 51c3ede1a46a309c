#include "query/timeline/crash_stats.h"

static bool add(void *context, sw_row_source *source, const uint32_t *rows, size_t count)
{
    sw_crash_stats *stats = context;
    const sw_table *crashes = source->tables[SW_TABLE_CRASHES];
    for (size_t i = 0; i < count; i++) {
        bool unhandled = !(sw_table_ref(crashes, SW_CRASH_FLAGS, rows[i]) & SW_CRASH_HANDLED);
        stats->count++;
        stats->unhandled += unhandled;
        if (source->totals_only)
            continue;
        uint32_t name = sw_row_source_string(source, sw_table_ref(crashes, SW_NAME, rows[i]));
        sw_share *share = sw_row_source_share(source, &stats->names, name, 0);
        if (!share)
            return false;
        share->all.count++;
        share->notable.count += unhandled;
    }
    return !source->failed;
}

const sw_aggregator sw_crash_aggregator = {
    .table = SW_TABLE_CRASHES,
    .columns = SW_BIT(SW_NAME) | SW_BIT(SW_CRASH_FLAGS),
    .stats_size = sizeof(sw_crash_stats),
    .add = add,
    .merge = sw_name_counts_merge,
    .finish = sw_name_counts_rank,
    .release = sw_name_counts_release,
    .weight = sw_name_counts_weight,
};
