#include "store/clock_record.h"

#include "base/log.h"
#include "base/quantity.h"
#include "base/trusted_clock.h"
#include "housekeeping.pb-c.h"
#include "store/data_directory.h"

#define MAGIC "SWCLOCK\n"

static sw_path path_of(const sw_store_options *options)
{
    return sw_path_make("%s/" SW_CLOCK_NAME, options->directory);
}

static bool resume(const sw_store_options *options)
{
    sw_buffer bytes = {0};
    Stackwell__Housekeeping__Clock *record = NULL;
    if (sw_files_load(options->files, path_of(options).text, MAGIC, SW_FORMAT_VERSION, &bytes, &(sw_error){0}) == SW_OK)
        record = stackwell__housekeeping__clock__unpack(NULL, bytes.size, bytes.data);
    bool is_sane = record && record->time_ns > 0 && record->time_ns < SW_TIME_MAX && record->jump_ns > -SW_TIME_MAX &&
                   record->lasted_ns >= 0 && record->lasted_ns <= SW_JUMP_TRUSTED_AFTER;
    if (is_sane)
        sw_trusted_clock_resume((sw_trusted_clock){record->time_ns, record->jump_ns, record->lasted_ns});
    stackwell__housekeeping__clock__free_unpacked(record, NULL);
    sw_buffer_free(&bytes);
    return is_sane;
}

sw_status sw_clock_record_restore(sw_catalog *catalog, sw_error *error)
{
    if (catalog->shared.options.shard.clock_ns || resume(&catalog->shared.options))
        return SW_OK;
    int64_t newest_ms = 0;
    sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        sw_snapshot *snapshot = sw_catalog_snapshot(catalog, partition);
        if (!snapshot)
            return SW_FAIL_MEMORY(error);
        for (size_t at = 0; at < snapshot->segment_count; at++)
            newest_ms = SW_MAX(newest_ms, sw_segment_summary(snapshot->segments[at])->last_arrival_ms);
        sw_snapshot_release(snapshot);
    }
    sw_trusted_clock_doubt_since(SW_MIN(newest_ms, SW_TIME_MAX / SW_MILLISECOND) * SW_MILLISECOND);
    return SW_OK;
}

void sw_clock_record_save(const sw_store_options *options)
{
    if (options->shard.clock_ns)
        return;
    sw_trusted_clock clock = sw_trusted_clock_read();
    Stackwell__Housekeeping__Clock record = STACKWELL__HOUSEKEEPING__CLOCK__INIT;
    record.time_ns = clock.time_ns;
    record.jump_ns = clock.jump_ns;
    record.lasted_ns = clock.lasted_ns;
    uint8_t bytes[64]; /* three tags and three varints */
    sw_slice packed = sw_slice_of(bytes, stackwell__housekeeping__clock__pack(&record, bytes));
    sw_error error;
    if (sw_files_save(options->files, path_of(options).text, MAGIC, SW_FORMAT_VERSION, packed, &error) != SW_OK)
        sw_log(SW_LOG_DEBUG, "%s", error.detail);
}
