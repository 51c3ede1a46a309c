#include "store/departure.h"

#include "store/data_directory.h"
#include "store/ledger.h"

#define MAGIC "SWNUMBER"

static sw_path path_of(const sw_store_options *options)
{
    return sw_path_make("%s/" SW_NUMBERS_NAME, options->directory);
}

sw_status sw_departure_restore(sw_catalog *catalog, int64_t *last_number, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    sw_buffer content = {0};
    sw_status status = sw_files_load(options->files, path_of(options).text, MAGIC, SW_FORMAT_VERSION, &content, error);
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&content));
    int64_t saved = status == SW_OK ? (int64_t)sw_cursor_below(&in, SW_START_MAX) : 0;
    *last_number = SW_MAX(options->shard.number_base, saved);
    sw_buffer_free(&content);
    if (status == SW_ERR_CORRUPT)
        return sw_damage_note(&catalog->damaged, SW_NUMBERS_NAME, "its checksum does not match", false)
                   ? SW_OK
                   : SW_FAIL_MEMORY(error);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static sw_status raise_base(sw_catalog *catalog, int64_t last_number, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    if (last_number <= catalog->number_base)
        return SW_OK;
    sw_buffer content = {0};
    sw_buffer_put_varint(&content, (uint64_t)last_number);
    sw_status status = content.failed ? SW_FAIL_MEMORY(error)
                                      : sw_files_save(options->files, path_of(options).text, MAGIC, SW_FORMAT_VERSION,
                                                      sw_buffer_slice(&content), error);
    sw_buffer_free(&content);
    SW_TRY(status);
    catalog->number_base = last_number;
    sw_damage_end(&catalog->damaged, SW_NUMBERS_NAME);
    return SW_OK;
}

/* With the partition's lock. */
static bool is_empty(const sw_partition *partition)
{
    return !partition->oldest_head && partition->chunks.count == 0 && partition->retired_chunks == 0 &&
           partition->states.count == 0 && partition->states.lost_until_ns <= sw_shared_now(partition->shared) &&
           !partition->ledger_outdated && sw_damage_count(&partition->damaged) == 0 &&
           (partition->visible_number == partition->number_base ||
            !sw_partition_owes_aggregates(partition, partition->visible_number));
}

/* With the partition's lock. A new head sets `journaled` again, and so starts the wait anew. */
static bool has_left_journal(sw_partition *partition)
{
    sw_journal *journal = partition->shared->journal;
    sw_journal_stats stats = journal->stats(journal);
    if (partition->journaled)
        partition->journal_end = stats.end;
    partition->journaled = false;
    if (stats.start < partition->journal_end && journal->mark(journal) < partition->journal_end)
        journal->advance(journal);
    return stats.start >= partition->journal_end;
}

static bool has_orphans(const sw_orphans *orphans, const sw_partition *partition)
{
    for (size_t i = 0; i < orphans->kept.count; i++) {
        if (orphans->kept.items[i].partition == partition)
            return true;
    }
    return false;
}

/* Whether it is gone, and its numbers are all at most `*last_number`, which is raised to that end if `raises`. */
static bool is_gone(sw_partition *partition, const sw_orphans *orphans, int64_t *last_number, bool raises)
{
    if (partition->chunk_count || partition->head_bytes)
        return false;
    sw_partition_lock(partition);
    bool gone = is_empty(partition) && has_left_journal(partition) && !has_orphans(orphans, partition);
    if (gone && raises)
        *last_number = SW_MAX(*last_number, partition->visible_number);
    gone = gone && partition->visible_number <= *last_number;
    sw_partition_unlock(partition);
    return gone;
}

/* An upload that comes meanwhile keeps the partition, and its seal makes the folder again. */
static sw_status remove_folder(sw_partition *partition, const sw_orphans *orphans, int64_t base, sw_error *error)
{
    const sw_shared *shared = partition->shared;
    const sw_files *files = shared->options.files;
    sw_status status = SW_OK;
    pthread_mutex_lock(&partition->ledger_lock);
    if (is_gone(partition, orphans, &base, false)) {
        status =
            shared->objects->remove(shared->objects, sw_path_make("%s/" SW_LEDGER_NAME, partition->folder).text, error);
        status = status == SW_ERR_NOT_FOUND ? SW_OK : status;
        if (status == SW_OK)
            partition->ledger_bytes -= partition->ledger_size;
        if (status == SW_OK)
            partition->ledger_size = 0;
        if (files->remove_directory)
            files->remove_directory(
                files, sw_path_make("%s/" SW_CHUNK_DIRECTORY "/%s", shared->options.directory, partition->folder).text);
        partition->departing = status == SW_OK;
    }
    pthread_mutex_unlock(&partition->ledger_lock);
    return status;
}

static bool is_still_gone(sw_partition *partition, void *base)
{
    return partition->departing && is_gone(partition, &(sw_orphans){0}, base, false);
}

sw_status sw_departure_free_partitions(sw_catalog *catalog, const sw_orphans *orphans, sw_error *error)
{
    int64_t base = catalog->number_base;
    bool any = false;
    sw_partition *partition = NULL;
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++)
        any |= is_gone(partition, orphans, &base, true);
    if (!any)
        return SW_OK;
    SW_TRY(raise_base(catalog, base, error));
    for (size_t i = 0; (partition = sw_catalog_at(catalog, i)); i++) {
        partition->departing = false;
        SW_TRY(remove_folder(partition, orphans, base, error));
    }
    sw_catalog_remove_if(catalog, is_still_gone, &base);
    return SW_OK;
}
