#include "store/recovery.h"

#include "store/clock_record.h"
#include "store/data_directory.h"
#include "store/departure.h"
#include "store/disk_space.h"
#include "store/head/journal_record.h"
#include "store/ledger.h"
#include "store/repeats.h"
#include "store/state_files.h"

typedef SW_VEC(sw_chunk *) chunk_list;

/* One folder of the chunk store, being read. */
typedef struct {
    sw_catalog *catalog;
    const char *name;
    chunk_list *superseded;
    sw_partition *partition; /* NULL until a ledger or chunk names it */
    chunk_list chunks;
    sw_damage_list damaged;
    int64_t last_number; /* that any chunk's name states, readable or not */
    int64_t last_generation;
} folder;

static sw_status identify(folder *found, sw_slice tenant, sw_slice service, sw_error *error)
{
    if (strcmp(sw_partition_folder(tenant, service).text, found->name) != 0)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it belongs in another folder");
    found->partition = sw_catalog_find_or_add(found->catalog, tenant, service);
    return found->partition ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status read_ledger(folder *found, sw_error *error)
{
    sw_buffer bytes = {0};
    sw_slice tenant;
    sw_slice service;
    sw_cursor rest;
    sw_status status =
        sw_ledger_read(found->catalog->shared.objects, found->name, &bytes, &tenant, &service, &rest, error);
    if (status == SW_OK)
        status = identify(found, tenant, service, error);
    if (status == SW_OK)
        status = sw_ledger_restore(sw_buffer_slice(&bytes), rest, found->partition, &found->damaged, error);
    sw_buffer_free(&bytes);
    return status;
}

static sw_status read_chunk(folder *found, const char *key, const sw_chunk_facts *named, sw_error *error)
{
    sw_shared *shared = &found->catalog->shared;
    sw_chunk *chunk = NULL;
    found->last_number = SW_MAX(found->last_number, named->last_number);
    found->last_generation = SW_MAX(found->last_generation, named->generation);
    SW_TRY(sw_chunk_open(shared->objects, &shared->cache, key, &chunk, error));
    sw_status status = identify(found, chunk->footer.tenant, chunk->footer.service, error);
    if (status == SW_OK && strcmp(sw_chunk_key(found->name, &chunk->footer.facts).text, key) != 0)
        status = SW_FAIL(error, SW_ERR_CORRUPT, "its name does not match its content");
    if (status == SW_OK && !SW_VEC_PUSH(&found->chunks, chunk))
        status = SW_FAIL_MEMORY(error);
    if (status != SW_OK)
        sw_chunk_release(chunk);
    return status;
}

/* Their names come after the ledger's. One that it does not list goes with the next ledger. */
static sw_status note_state_file(folder *found, int64_t number, sw_error *error)
{
    if (!found->partition || sw_state_file_find(found->partition, number))
        return SW_OK;
    found->partition->ledger_outdated = true;
    return sw_state_file_restore(found->partition, number, (sw_slice){0}, error);
}

static sw_status read_object(folder *found, const char *name, sw_error *error)
{
    sw_path key = sw_path_make("%s/%s", found->name, name);
    sw_chunk_facts named = {0};
    sw_status status = SW_OK;
    bool is_ledger = strcmp(name, SW_LEDGER_NAME) == 0;
    if (is_ledger)
        status = read_ledger(found, error);
    else if (sw_chunk_parse_name(name, &named))
        status = read_chunk(found, key.text, &named, error);
    else if (sw_state_file_parse_name(name))
        status = note_state_file(found, sw_state_file_parse_name(name), error);

    sw_path file = sw_path_make(SW_CHUNK_DIRECTORY "/%s", key.text);
    if (status == SW_ERR_CORRUPT)
        return sw_damage_note(&found->damaged, file.text, error->detail, is_ledger) ? SW_OK : SW_FAIL_MEMORY(error);
    if (status == SW_ERR_UNSUPPORTED)
        sw_error_locate(error, "%s", file.text);
    return status;
}

static int newest_first(const void *a, const void *b)
{
    return SW_ORDER((*(sw_chunk *const *)b)->footer.facts.generation, (*(sw_chunk *const *)a)->footer.facts.generation);
}

/* A crash can leave a compacted chunk beside those that it replaces. The later one counts. */
static bool adopt_chunks(folder *found)
{
    sw_partition *partition = found->partition;
    if (!SW_VEC_RESERVE(&partition->chunks, found->chunks.count) ||
        !SW_VEC_RESERVE(found->superseded, found->chunks.count))
        return false;
    SW_VEC_SORT(&found->chunks, newest_first);
    for (size_t i = 0; i < found->chunks.count; i++) {
        sw_chunk *chunk = found->chunks.items[i];
        sw_chunk **adopted = partition->chunks.items;
        size_t position = 0;
        while (position < partition->chunks.count &&
               adopted[position]->footer.facts.last_number < chunk->footer.facts.first_number)
            position++;
        if (position == partition->chunks.count ||
            adopted[position]->footer.facts.first_number > chunk->footer.facts.last_number) {
            sw_partition_replace_chunks(partition, position, 0, chunk);
            partition->ledger_outdated |= chunk->footer.facts.last_number > partition->sealed_number;
        } else {
            found->superseded->items[found->superseded->count++] = chunk;
        }
    }
    found->chunks.count = 0;
    partition->sealed_number = SW_MAX(partition->sealed_number, found->last_number);
    partition->next_generation = found->last_generation + 1;
    return true;
}

static sw_status recover_folder(sw_catalog *catalog, const char *name, chunk_list *superseded, sw_error *error)
{
    folder found = {.catalog = catalog, .name = name, .superseded = superseded};
    sw_key_set names = {0};
    sw_status status = catalog->shared.objects->list(catalog->shared.objects, name, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++)
        status = read_object(&found, (const char *)names.keys.items[i].data, error);
    if (status == SW_OK && found.partition && !adopt_chunks(&found))
        status = SW_FAIL_MEMORY(error);

    sw_damage_list *damaged = found.partition ? &found.partition->damaged : &catalog->damaged;
    if (!SW_VEC_RESERVE(damaged, found.damaged.count))
        status = SW_FAIL_MEMORY(error);
    for (size_t i = 0; status == SW_OK && i < found.damaged.count; i++) {
        damaged->items[damaged->count++] = found.damaged.items[i];
        found.damaged.items[i] = NULL;
    }
    for (size_t i = 0; i < found.chunks.count; i++)
        sw_chunk_release(found.chunks.items[i]);
    SW_VEC_FREE(&found.chunks);
    sw_damage_list_free(&found.damaged);
    sw_key_set_free(&names);
    return status;
}

static sw_status restore_state(sw_partition *partition, const sw_record_label *label, sw_error *error)
{
    if (label->state.size == 0 || label->header.number <= partition->states_number)
        return SW_OK;
    sw_cursor in = sw_cursor_over(label->state);
    partition->ledger_outdated |= label->header.number <= partition->sealed_number;
    return sw_step_states_read(&partition->states, &in) ? SW_OK : SW_FAIL_MEMORY(error);
}

typedef struct {
    sw_catalog *catalog;
    bool out_of_memory;
} replayer;

static sw_status replay_record(void *context, sw_slice record, sw_journal_place place, sw_error *error)
{
    sw_cursor in = sw_cursor_over(record);
    sw_record_label label;
    if (!sw_record_read_label(&in, &label))
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's record does not decode");
    sw_partition *partition = sw_catalog_find_or_add(((replayer *)context)->catalog, label.tenant, label.service);
    if (!partition)
        return SW_FAIL_MEMORY(error);
    partition->journaled = true;
    if (label.header.number <= partition->sealed_number)
        return restore_state(partition, &label, error);
    /* Its head was sealed without it, so its write had failed, and it was refused. */
    if (label.head_number <= partition->sealed_number)
        return SW_OK;
    if (label.header.number <= partition->visible_number)
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's record is out of order");

    const sw_head *open = partition->open_head;
    if ((!open || open->first_number != label.head_number || open->is_deferred != label.is_deferred) &&
        !sw_partition_add_head(partition, label.head_number, 0, label.is_deferred))
        return SW_FAIL_MEMORY(error);
    place.offset += record.size;
    SW_TRY(sw_record_restore(&in, &label, place, partition->open_head, error));
    partition->visible_number = label.header.number;
    return restore_state(partition, &label, error);
}

static void note_journal_damage(void *context, const char *file, const char *problem)
{
    replayer *state = context;
    state->out_of_memory |= !sw_damage_note(&state->catalog->damaged, file, problem, true);
}

/* Replayed heads have no indexes, so they take no more uploads, and are sealed as they are. */
static void resume(sw_partition *partition, int64_t newest_base)
{
    sw_partition_freeze_head(partition);
    /* A number that the ledger knows of is not given out again, even if damage took its record. */
    partition->visible_number = SW_MAX(partition->visible_number, partition->states_number);
    int64_t base = partition->number_base;
    /* Without a ledger, its first upload tells its base. */
    if (partition->ledger_size == 0 && partition->chunks.count)
        base = SW_MIN(newest_base, partition->chunks.items[0]->footer.facts.first_number - 1);
    else if (partition->ledger_size == 0)
        base = partition->oldest_head ? SW_MIN(newest_base, partition->oldest_head->first_number - 1) : newest_base;
    sw_partition_number_from(partition, SW_MAX(base, partition->number_base));
}

/* A note about a ledger is for its service alone. */
static sw_damage_list *list_for_note(sw_catalog *catalog, sw_slice note)
{
    for (size_t i = 0; i < catalog->partitions.count; i++) {
        sw_partition *partition = catalog->partitions.items[i];
        if (sw_slice_starts_with(note, sw_path_make(SW_CHUNK_DIRECTORY "/%s/", partition->folder).text))
            return &partition->damaged;
    }
    return &catalog->damaged;
}

static sw_status restore_notes(sw_catalog *catalog, const sw_key_set *notes, sw_error *error)
{
    for (size_t i = 0; i < notes->keys.count; i++) {
        if (!sw_damage_add(list_for_note(catalog, notes->keys.items[i]), (const char *)notes->keys.items[i].data))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status read_folders(sw_catalog *catalog, chunk_list *superseded, sw_error *error)
{
    sw_key_set folders = {0};
    sw_status status = catalog->shared.objects->list(catalog->shared.objects, "", &folders, error);
    for (size_t i = 0; status == SW_OK && i < folders.keys.count; i++)
        status = recover_folder(catalog, (const char *)folders.keys.items[i].data, superseded, error);
    sw_key_set_free(&folders);
    return status;
}

static sw_status replay_journal(sw_catalog *catalog, bool read_only, sw_journal_replay *replay, sw_error *error)
{
    sw_shared *shared = &catalog->shared;
    if (shared->options.shard.clock_ns) {
        shared->journal = sw_upstream_journal();
        return SW_OK;
    }
    replayer state = {.catalog = catalog};
    *replay = (sw_journal_replay){.record = replay_record, .damage = note_journal_damage, .context = &state};
    sw_status status = sw_file_journal_open(shared->options.files, shared->options.directory, replay,
                                            read_only ? NULL : &shared->journal, error);
    replay->context = NULL;
    catalog->damage_unsaved = true;
    return status == SW_OK && state.out_of_memory ? SW_FAIL_MEMORY(error) : status;
}

static sw_status read_removals(sw_catalog *catalog, sw_error *error)
{
    const sw_store_options *options = &catalog->shared.options;
    sw_status status = sw_removals_load(&catalog->removals, options->files, options->directory, error);
    if (status == SW_ERR_UNSUPPORTED)
        sw_error_locate(error, SW_REMOVALS_NAME);
    if (status != SW_ERR_CORRUPT)
        return status;
    catalog->removals.unsaved = true;
    return sw_damage_note(&catalog->damaged, SW_REMOVALS_NAME, error->detail, true) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The journal comes last, since it is ready for appending once it has been read. */
static sw_status read_everything(sw_catalog *catalog, bool read_only, sw_journal_replay *replay, chunk_list *superseded,
                                 sw_error *error)
{
    sw_shared *shared = &catalog->shared;
    const sw_store_options *options = &shared->options;
    SW_TRY(sw_chunk_directory_open(options->files, options->directory, &shared->objects, error));
    SW_TRY(sw_blob_directory_open(options->files, options->directory, options->disk_bytes_max, read_only,
                                  &shared->blobs, error));
    SW_TRY(read_folders(catalog, superseded, error));
    SW_TRY(read_removals(catalog, error));
    sw_key_set notes = {0};
    sw_status status = sw_damage_load(options->files, options->directory, &notes, error);
    if (status == SW_OK)
        status = replay_journal(catalog, read_only, replay, error);
    if (status == SW_OK)
        status = restore_notes(catalog, &notes, error);
    sw_key_set_free(&notes);
    return status;
}

static sw_status tidy(sw_shared *shared, sw_error *error)
{
    sw_blob_directory_tidy(shared->blobs);
    /* On a full disk it must still start, to answer and to make room. Every file states its own version too. */
    sw_status stamped = sw_data_directory_stamp(shared->options.files, shared->options.directory, error);
    if (stamped != SW_OK && !sw_disk_is_full(shared))
        return stamped;
    return sw_chunk_directory_tidy(shared->objects, error);
}

sw_status sw_catalog_recover(sw_catalog *catalog, bool read_only, sw_journal_replay *replay, sw_error *error)
{
    chunk_list superseded = {0};
    int64_t newest_base = 0;
    SW_TRY(sw_departure_restore(catalog, &newest_base, error));
    sw_status status = read_everything(catalog, read_only, replay, &superseded, error);
    if (status == SW_OK && !read_only)
        status = sw_clock_record_restore(catalog, error);
    if (status == SW_OK && !read_only)
        status = tidy(&catalog->shared, error);
    atomic_size_t retired = 0;
    for (size_t i = 0; i < superseded.count; i++) {
        if (status == SW_OK && !read_only)
            sw_chunk_retire(superseded.items[i], &retired);
        sw_chunk_release(superseded.items[i]);
    }
    SW_VEC_FREE(&superseded);

    for (size_t i = 0; status == SW_OK && i < catalog->partitions.count; i++) {
        resume(catalog->partitions.items[i], newest_base);
        if (!read_only)
            status = sw_repeats_recall(catalog->partitions.items[i], error);
    }
    catalog->number_base = newest_base;
    return status;
}
