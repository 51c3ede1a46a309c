#include "store/orphans.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "store/blobs/source.h"
#include "store/data_directory.h"
#include "store/disk_space.h"
#include "store/journal/journal_file.h"
#include "store/ledger.h"
#include "store/state_files.h"

#define SURVEY_INTERVAL_NS (5 * SW_MINUTE)
/* Where nothing tells whether an unfinished file is still being written, it is left for this long. */
#define WRITING_TIME_MAX_NS SW_HOUR

typedef enum {
    IN_USE,
    WORTHLESS,
    WORTHLESS_IF_OLD,
    KEPT,
    KEPT_UNSENT,
} standing;

typedef struct {
    sw_orphans *orphans;
    sw_catalog *catalog;
    const sw_store_options *options;
    sw_key_set folders;      /* of the partitions, in the catalog's order */
    sw_partition *partition; /* whose folder is being looked at, or NULL */
    bool is_loss;            /* of the file that was just judged; see sw_orphan */
} survey;

typedef standing judge(survey *self, const char *path, const char *name);

static sw_path whole_path(const sw_store_options *options, const char *path)
{
    return sw_path_make("%s/%s", options->directory, path);
}

static bool describe(const sw_store_options *options, const char *path, sw_file_facts *facts)
{
    return options->files->describe(options->files, whole_path(options, path).text, facts) == 0;
}

static bool list(const sw_store_options *options, const char *folder, sw_key_set *names)
{
    return sw_files_list(options->files, whole_path(options, folder).text, names, &(sw_error){0}) == SW_OK;
}

static bool remove_file(const sw_store_options *options, const char *path)
{
    sw_error error;
    sw_path whole = whole_path(options, path);
    sw_status status = sw_files_check(options->files->remove(options->files, whole.text), "remove", whole.text, &error);
    if (status != SW_OK && status != SW_ERR_NOT_FOUND)
        sw_log(SW_LOG_WARN, "%s", error.detail);
    return status == SW_OK;
}

static void settle(survey *self, const char *path, standing verdict)
{
    sw_orphan found = {.partition = self->partition, .unsent = verdict == KEPT_UNSENT, .is_loss = self->is_loss};
    self->is_loss = false;
    if (verdict == IN_USE || !describe(self->options, path, &found.facts) || found.facts.is_directory)
        return;
    if (verdict == KEPT || verdict == KEPT_UNSENT) {
        found.path = (const char *)sw_arena_copy(&self->orphans->paths, sw_text(path)).data;
        if (found.path && SW_VEC_PUSH(&self->orphans->kept, found))
            self->orphans->kept_bytes += found.facts.size;
    } else if (verdict == WORTHLESS || found.facts.modified_ns < sw_clock_trusted() - WRITING_TIME_MAX_NS) {
        if (remove_file(self->options, path))
            sw_log(SW_LOG_INFO, "removed the leftover %s", path);
    }
}

static void judge_names(survey *self, const char *folder, const sw_key_set *names, judge *rule)
{
    for (size_t i = 0; i < names->keys.count; i++) {
        const char *name = (const char *)names->keys.items[i].data;
        sw_path path = sw_path_make("%s/%s", folder, name);
        settle(self, path.text, rule(self, path.text, name));
    }
}

static void judge_folder(survey *self, const char *folder, judge *rule)
{
    sw_key_set names = {0};
    if (list(self->options, folder, &names))
        judge_names(self, folder, &names, rule);
    sw_key_set_free(&names);
}

static standing judge_stray(survey *self, const char *path, const char *name)
{
    (void)self, (void)path;
    return sw_name_ends_with(name, SW_UNFINISHED_SUFFIX) ? WORTHLESS_IF_OLD : KEPT;
}

static standing judge_journal_file(survey *self, const char *path, const char *name)
{
    return sw_name_ends_with(name, ".log") ? IN_USE : judge_stray(self, path, name);
}

static standing judge_blob(survey *self, const char *path, const char *name)
{
    return sw_blob_name_is_valid(sw_text(name)) ? IN_USE : judge_stray(self, path, name);
}

static standing judge_outbox_file(survey *self, const char *path, const char *name)
{
    if (sw_name_ends_with(name, ".batch") || sw_name_ends_with(name, ".refused"))
        return self->options->forwarding ? IN_USE : KEPT_UNSENT;
    if (sw_name_ends_with(name, ".damaged"))
        return KEPT_UNSENT;
    /* Uploads that come while nothing forwards must not be taken for those of the last epoch. */
    if (strcmp(name, SW_OUTBOX_EPOCHS_NAME) == 0)
        return self->options->forwarding ? IN_USE : WORTHLESS;
    return strcmp(name, SW_OUTBOX_CURSORS_NAME) == 0 ? IN_USE : judge_stray(self, path, name);
}

/* Under the partition's lock. */
static standing judge_chunk(const sw_partition *partition, const sw_chunk_facts *named, bool damaged, bool *is_loss)
{
    bool superseded = false;
    for (size_t i = 0; i < partition->chunks.count; i++) {
        const sw_chunk_facts *live = &partition->chunks.items[i]->footer.facts;
        if (live->first_number > named->first_number || live->last_number < named->last_number)
            continue;
        if (live->generation == named->generation)
            return IN_USE;
        superseded = live->generation > named->generation;
    }
    /* A query may still be reading it, or a seal writing it. */
    if (partition->retired_chunks > 0 || named->first_number > partition->sealed_number)
        return IN_USE;
    if (superseded && !damaged)
        return WORTHLESS;
    *is_loss = damaged && !superseded;
    return !superseded && sw_partition_owes_aggregates(partition, named->last_number) ? KEPT_UNSENT : KEPT;
}

/* Without a partition, it is of a service that began during this survey, or that no ledger was ever saved for. */
static standing judge_state_file(sw_partition *partition, int64_t number)
{
    if (!partition)
        return WORTHLESS_IF_OLD;
    pthread_mutex_lock(&partition->ledger_lock);
    bool used = number > partition->last_state_file || sw_state_file_find(partition, number);
    pthread_mutex_unlock(&partition->ledger_lock);
    return used ? IN_USE : WORTHLESS;
}

static standing judge_service_file(survey *self, const char *path, const char *name)
{
    if (sw_state_file_parse_name(name))
        return judge_state_file(self->partition, sw_state_file_parse_name(name));
    sw_chunk_facts named = {0};
    bool is_chunk = sw_chunk_parse_name(name, &named);
    if (!is_chunk && strcmp(name, SW_LEDGER_NAME) != 0)
        return judge_stray(self, path, name);
    /* Unless recovery could not read it, it is of a service that began during this survey. */
    if (!self->partition && !sw_damage_concerns(&self->catalog->damaged, path))
        return IN_USE;
    if (!self->partition)
        return is_chunk && self->options->forwarding ? KEPT_UNSENT : KEPT;
    if (!is_chunk)
        return IN_USE;
    bool damaged =
        sw_damage_concerns(&self->partition->damaged, path) || sw_damage_concerns(&self->catalog->damaged, path);
    sw_partition_lock(self->partition);
    standing verdict = judge_chunk(self->partition, &named, damaged, &self->is_loss);
    sw_partition_unlock(self->partition);
    return verdict;
}

static void survey_service(survey *self, sw_slice name)
{
    sw_path folder = sw_path_make(SW_CHUNK_DIRECTORY "/%s", name.data);
    size_t position = sw_key_set_find(&self->folders, name);
    self->partition = position == SW_NO_KEY ? NULL : sw_catalog_at(self->catalog, position);
    sw_key_set names = {0};
    if (list(self->options, folder.text, &names)) {
        judge_names(self, folder.text, &names, judge_service_file);
        /* A seal that loses its new folder to this tries again. */
        if (!self->partition && names.keys.count == 0)
            self->options->files->remove_directory(self->options->files, whole_path(self->options, folder.text).text);
    }
    sw_key_set_free(&names);
    self->partition = NULL;
}

static void survey_chunks(survey *self)
{
    sw_key_set names = {0};
    bool ready = list(self->options, SW_CHUNK_DIRECTORY, &names);
    const sw_partition *partition = NULL;
    for (size_t i = 0; ready && (partition = sw_catalog_at(self->catalog, i)); i++)
        ready = sw_key_set_add(&self->folders, sw_text(partition->folder)) == i;
    if (ready)
        judge_names(self, SW_CHUNK_DIRECTORY, &names, judge_stray);
    for (size_t i = 0; ready && i < names.keys.count; i++)
        survey_service(self, names.keys.items[i]);
    sw_key_set_free(&names);
    sw_key_set_free(&self->folders);
}

static void survey_blobs(survey *self)
{
    sw_key_set tenants = {0};
    bool ready = list(self->options, SW_BLOB_DIRECTORY, &tenants);
    for (size_t i = 0; ready && i < tenants.keys.count * SW_BLOB_KINDS; i++) {
        sw_path kind = sw_path_make(SW_BLOB_DIRECTORY "/%s/%s", tenants.keys.items[i / SW_BLOB_KINDS].data,
                                    sw_blob_kind_names[i % SW_BLOB_KINDS]);
        judge_folder(self, kind.text, judge_blob);
    }
    sw_key_set_free(&tenants);
}

/* Its files never change in place, so they are measured only when their folder has changed. */
static void measure_outbox(survey *self, bool anyway)
{
    sw_file_facts folder;
    if (!describe(self->options, SW_OUTBOX_DIRECTORY, &folder) ||
        (folder.modified_ns == self->orphans->outbox_modified_ns && !anyway))
        return;
    sw_key_set names = {0};
    if (list(self->options, SW_OUTBOX_DIRECTORY, &names)) {
        self->orphans->outbox_modified_ns = folder.modified_ns;
        self->orphans->outbox_bytes = 0;
    }
    for (size_t i = 0; self->orphans->outbox_modified_ns == folder.modified_ns && i < names.keys.count; i++) {
        const char *name = (const char *)names.keys.items[i].data;
        sw_path path = sw_path_make(SW_OUTBOX_DIRECTORY "/%s", name);
        sw_file_facts file;
        if (judge_outbox_file(self, path.text, name) == IN_USE && describe(self->options, path.text, &file))
            self->orphans->outbox_bytes += file.size;
    }
    sw_key_set_free(&names);
}

static int newest_first(const void *a, const void *b)
{
    return SW_ORDER(((const sw_orphan *)b)->facts.modified_ns, ((const sw_orphan *)a)->facts.modified_ns);
}

void sw_orphans_survey(sw_orphans *orphans, sw_catalog *catalog, bool at_once)
{
    survey self = {.orphans = orphans, .catalog = catalog, .options = &catalog->shared.options};
    if (!self.options->files->describe)
        return;
    bool due = at_once || sw_clock_monotonic() >= orphans->next_survey_ns;
    if (self.options->disk_bytes_max)
        measure_outbox(&self, due);
    if (!due)
        return;
    orphans->next_survey_ns = sw_clock_monotonic() + SURVEY_INTERVAL_NS;
    sw_orphans_free(orphans);
    survey_chunks(&self);
    survey_blobs(&self);
    judge_folder(&self, SW_JOURNAL_DIRECTORY, judge_journal_file);
    judge_folder(&self, SW_OUTBOX_DIRECTORY, judge_outbox_file);
    judge_folder(&self, SW_DAMAGE_DIRECTORY, judge_stray);
    SW_VEC_SORT(&orphans->kept, newest_first);
}

/* Its note of damage ends with the file, so answers must learn of the hole from the record of removals. Nothing tells
 * when its uploads began. On a full disk the record may fit only once the file has gone, and is saved later. */
static bool record_loss(sw_catalog *catalog, const sw_orphan *orphan)
{
    const sw_store_options *options = &catalog->shared.options;
    sw_removed_spans spans = {.count = 1, .items = {{0, SW_MAX(orphan->facts.modified_ns, 0)}}};
    if (!sw_removals_note(&catalog->removals, orphan->partition->tenant, orphan->partition->service, &spans))
        return false;
    sw_error error;
    if (sw_removals_save(&catalog->removals, options->files, options->directory, &error) == SW_OK)
        return true;
    sw_log(SW_LOG_WARN, "%s", error.detail);
    return sw_disk_is_full(&catalog->shared);
}

bool sw_orphans_remove_oldest(sw_orphans *orphans, sw_catalog *catalog, int64_t before_ns, const char *reason)
{
    const sw_store_options *options = &catalog->shared.options;
    if (orphans->kept.count == 0 || orphans->kept.items[orphans->kept.count - 1].facts.modified_ns >= before_ns)
        return false;
    sw_orphan oldest = orphans->kept.items[--orphans->kept.count];
    orphans->kept_bytes -= oldest.facts.size;
    /* A note is tiny, and must last as long as the data around its loss. */
    bool is_note = sw_slice_starts_with(sw_text(oldest.path), SW_DAMAGE_DIRECTORY "/");
    if (is_note && before_ns == INT64_MAX)
        return true;
    /* A service that lost all its files to damage starts anew, and may have used the name again. */
    sw_file_facts now;
    if (!describe(options, oldest.path, &now) || now.modified_ns != oldest.facts.modified_ns ||
        (oldest.is_loss && !record_loss(catalog, &oldest)) || !remove_file(options, oldest.path))
        return true;

    sw_log(oldest.unsent ? SW_LOG_ERROR : SW_LOG_WARN, "removed the orphaned file %s (%" PRIu64 " bytes) under %s%s",
           oldest.path, oldest.facts.size, reason, oldest.unsent ? ", BEFORE Kafka was sent all that it held" : "");
    sw_damage_end(&catalog->damaged, oldest.path);
    if (oldest.partition)
        sw_damage_end(&oldest.partition->damaged, oldest.path);
    const sw_partition *partition = NULL;
    for (size_t i = 0; is_note && (partition = sw_catalog_at(catalog, i)); i++)
        sw_damage_end(&partition->damaged, oldest.path);
    return true;
}

void sw_orphans_free(sw_orphans *orphans)
{
    SW_VEC_FREE(&orphans->kept);
    sw_arena_free(&orphans->paths);
    orphans->kept_bytes = 0;
}
