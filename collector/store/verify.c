#include "store/verify.h"

#include "store/chunk/table_codec.h"
#include "store/data_directory.h"
#include "store/recovery.h"
#include "store/state_files.h"

typedef struct {
    void (*found)(void *context, const char *path, const char *problem);
    void *context;
    sw_verify_report *report;
} checker;

static void report_problem(void *context, const char *path, const char *problem)
{
    const checker *check = context;
    check->found(check->context, path, problem);
    check->report->problems++;
}

static void report_damage(checker *check, const sw_damage_list *damaged)
{
    for (size_t i = 0; i < damaged->count; i++) {
        const char *note = damaged->items[i]->note;
        const char *problem = strstr(note, ": ");
        sw_path file = sw_path_make("%.*s", problem ? (int)(problem - note) : 0, note);
        report_problem(check, file.text, problem ? problem + 2 : note);
    }
}

static sw_status read_block(const checker *check, sw_segment *segment, size_t index, sw_error *error)
{
    const sw_block *block = NULL;
    SW_TRY(sw_segment_open_block(segment, index, &block, error));
    for (size_t position = 0; position < block->count; position++) {
        for (uint32_t left = (uint32_t)block->uploads[position].tables; left;) {
            const sw_table *rows = NULL;
            SW_TRY(sw_segment_read(segment, position, (sw_table_id)sw_take_bit(&left), SW_ALL_BITS, &rows, error));
            check->report->rows += rows->rows;
        }
        check->report->uploads += !sw_segment_is_deleted(segment, block->uploads[position].number);
    }
    return SW_OK;
}

static sw_status read_segment(const checker *check, sw_segment *segment, sw_error *error)
{
    const sw_directory *directory = NULL;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    SW_TRY(sw_segment_symbols(segment, SW_SYMBOLS_ALL, &symbols, error));
    for (size_t index = 0; index < directory->block_count; index++)
        SW_TRY(read_block(check, segment, index, error));
    for (size_t rollup = 0; rollup < directory->rollup_count; rollup++) {
        const sw_table *rows = NULL;
        size_t part_count = directory->rollups[rollup].has_stacks ? directory->rollups[rollup].part_count : 0;
        for (size_t part = 0; part < part_count; part++) {
            for (sw_rollup_half half = 0; half < SW_ROLLUP_HALVES; half++)
                SW_TRY(sw_segment_read_rollup(segment, rollup, part, half, SW_ALL_BITS, &rows, error));
        }
    }
    return SW_OK;
}

/* No reader needs a chunk's first bytes, and no checksum covers them. */
static sw_status read_magic(const sw_chunk *chunk, sw_error *error)
{
    sw_buffer magic = {0};
    sw_status status = chunk->objects->read(chunk->objects, chunk->name + sizeof SW_CHUNK_DIRECTORY, 0,
                                            strlen(SW_CHUNK_MAGIC), &magic, error);
    if (status == SW_OK && !sw_slice_is(sw_buffer_slice(&magic), SW_CHUNK_MAGIC))
        status = SW_FAIL(error, SW_ERR_CORRUPT, "its first bytes are not a chunk's");
    sw_buffer_free(&magic);
    return status;
}

static sw_status check_states(checker *check, sw_partition *partition, sw_error *error)
{
    sw_step_state_list states = {0};
    sw_buffer bytes = {0};
    sw_status status = sw_step_states_pin(&partition->states, &states) ? SW_OK : SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < states.count; i++) {
        const sw_step_state *state = states.items[i];
        status = state->file ? sw_state_file_read(partition, state, &bytes, error) : SW_OK;
        if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
            sw_path key = sw_state_file_key(partition, state->file);
            report_problem(check, sw_path_make(SW_CHUNK_DIRECTORY "/%s", key.text).text, error->detail);
            status = SW_OK;
        }
    }
    sw_step_states_unpin(&states);
    sw_buffer_free(&bytes);
    return status;
}

static sw_status check_partition(checker *check, sw_catalog *catalog, sw_partition *partition, sw_error *error)
{
    report_damage(check, &partition->damaged);
    SW_TRY(check_states(check, partition, error));
    check->report->partitions++;
    check->report->chunks += partition->chunks.count;
    sw_snapshot *snapshot = sw_catalog_snapshot(catalog, partition);
    sw_status status = snapshot ? SW_OK : SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < snapshot->segment_count; i++) {
        status = read_segment(check, snapshot->segments[i], error);
        if (status == SW_OK && i < partition->chunks.count)
            status = read_magic(partition->chunks.items[i], error);
        sw_segment_unload(snapshot->segments[i]);
        if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
            report_problem(check, sw_segment_name(snapshot->segments[i]), error->detail);
            status = SW_OK;
        }
    }
    sw_snapshot_release(snapshot);
    return status;
}

sw_status sw_store_verify(const char *directory, const sw_files *files,
                          void (*found)(void *context, const char *path, const char *problem), void *context,
                          sw_verify_report *report, sw_error *error)
{
    *report = (sw_verify_report){0};
    int lock_file = -1;
    SW_TRY(sw_data_directory_claim(files, directory, true, &lock_file, error));
    checker check = {.found = found, .context = context, .report = report};
    sw_catalog catalog;
    sw_catalog_init(&catalog, &(sw_store_options){.directory = directory, .files = files});

    sw_journal_replay replay = {0};
    sw_status status = sw_catalog_recover(&catalog, true, &replay, error);
    report->journal_records = replay.records;
    report->torn_bytes = replay.torn_bytes;
    report_damage(&check, &catalog.damaged);
    for (size_t i = 0; status == SW_OK && i < catalog.partitions.count; i++)
        status = check_partition(&check, &catalog, catalog.partitions.items[i], error);
    if (status == SW_OK)
        status = sw_blob_directory_verify(catalog.shared.blobs, report_problem, &check, &report->blobs, error);
    sw_catalog_free(&catalog);
    files->close(files, lock_file);
    return status;
}
