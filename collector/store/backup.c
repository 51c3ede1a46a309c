/* Data moves one way: from the inbox to the journal, from there to chunks, and from those to the outbox. Each place
 * lets go only when the next has it. So they are copied in that order, and what leaves one too early for its copy is
 * met in the next. Recovery already counts once what is in two.
 *
 * The hard part is a service's folder, whose ledger and chunks must be of one instant: with a later ledger the
 * journal's uploads would count as sealed, or purged tombstones be missed, and with an earlier one baselines would be
 * stale. */
#include "store/backup.h"

#include <errno.h>

#include "base/clock.h"
#include "store/blobs/source.h"
#include "store/data_directory.h"
#include "store/journal/journal_file.h"
#include "store/ledger.h"
#include "store/state_files.h"

#define BLOCK_BYTES ((size_t)1 << 20)
#define PASSES_MAX 3
#define ATTEMPTS_MAX 2000
/* A running collector saves the ledger right after a seal. One that was killed between the two left both in the
 * journal. So after this many waits a ledger may lag, but only if no collector runs. */
#define LEDGER_WAITS_MAX 100
#define LEDGER_WAIT_NS (10 * SW_MILLISECOND)

typedef struct {
    const sw_files *files;
    const char *source;
    const char *target;
    sw_backup_report *report;
    uint8_t *block;
} backup;

static sw_path source_path(const backup *self, const char *folder, const char *name)
{
    return sw_path_make("%s/%s%s%s", self->source, folder, *folder ? "/" : "", name);
}

static sw_path target_path(const backup *self, const char *folder, const char *name)
{
    return sw_path_make("%s/%s%s%s", self->target, folder, *folder ? "/" : "", name);
}

static const char *name_at(const sw_key_set *names, size_t position)
{
    return (const char *)names->keys.items[position].data;
}

static sw_status list(const backup *self, const char *root, const char *folder, sw_key_set *names, sw_error *error)
{
    sw_key_set_free(names);
    return sw_files_list(self->files, sw_path_make("%s/%s", root, folder).text, names, error);
}

static sw_status make_folder(const backup *self, const char *folder, sw_error *error)
{
    return sw_files_make_directories(self->files, sw_path_make("%s/%s", self->target, folder).text, error);
}

static sw_status sync_folder(const backup *self, const char *folder, sw_error *error)
{
    sw_path path = sw_path_make("%s/%s", self->target, folder);
    return sw_files_check(self->files->sync_directory(self->files, path.text), "sync", path.text, error);
}

static sw_status open_source(const backup *self, const char *folder, const char *name, int *file, sw_error *error)
{
    sw_path path = source_path(self, folder, name);
    return sw_files_check(self->files->open(self->files, path.text, SW_OPEN_READ, file), "open", path.text, error);
}

static sw_status copy_bytes(const backup *self, int from, int to, const char *path, sw_error *error)
{
    const sw_files *files = self->files;
    uint64_t size = 0;
    SW_TRY(sw_files_check(files->size(files, from, &size), "measure the original of", path, error));
    for (uint64_t offset = 0; offset < size;) {
        size_t count = SW_MIN(size - offset, BLOCK_BYTES);
        int code = files->read(files, from, offset, self->block, count);
        /* The journal takes back a write that failed. */
        uint64_t before = size;
        if (code == ENODATA && files->size(files, from, &size) == 0 && size < before)
            continue;
        SW_TRY(sw_files_check(code, "read the original of", path, error));
        SW_TRY(sw_files_check(files->write(files, to, offset, sw_slice_of(self->block, count)), "write", path, error));
        offset += count;
    }
    self->report->files++;
    self->report->bytes += size;
    return sw_files_check(files->sync(files, to), "sync", path, error);
}

static sw_status copy_open_file(const backup *self, int from, const char *folder, const char *name, sw_error *error)
{
    sw_path path = target_path(self, folder, name);
    int to = -1;
    int code = self->files->open(self->files, path.text, SW_OPEN_REPLACE, &to);
    if (sw_files_check(code, "create", path.text, error) != SW_OK)
        return SW_ERR_IO;
    sw_status status = copy_bytes(self, from, to, path.text, error);
    self->files->close(self->files, to);
    return status;
}

/* SW_ERR_NOT_FOUND if the file has gone. */
static sw_status copy_file(const backup *self, const char *folder, const char *name, sw_error *error)
{
    int from = -1;
    SW_TRY(open_source(self, folder, name, &from, error));
    sw_status status = copy_open_file(self, from, folder, name, error);
    self->files->close(self->files, from);
    return status;
}

static bool is_wanted(const backup *self, const char *folder, const char *name)
{
    sw_file_facts facts = {0};
    self->files->describe(self->files, source_path(self, folder, name).text, &facts);
    return !facts.is_directory && !sw_name_ends_with(name, SW_UNFINISHED_SUFFIX) &&
           !sw_files_exists(self->files, target_path(self, folder, name).text);
}

/* A file that goes meanwhile may have a successor, such as the order that replaced it, so that calls for another pass.
 */
static sw_status copy_folder(const backup *self, const char *folder, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status = SW_OK;
    bool made = false;
    for (size_t pass = 0, gone = 1; status == SW_OK && gone > 0 && pass < PASSES_MAX; pass++) {
        gone = 0;
        status = list(self, self->source, folder, &names, error);
        if (status == SW_OK && names.keys.count > 0 && !made)
            made = (status = make_folder(self, folder, error)) == SW_OK;
        for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
            if (is_wanted(self, folder, name_at(&names, i)))
                status = copy_file(self, folder, name_at(&names, i), error);
            gone += status == SW_ERR_NOT_FOUND;
            status = status == SW_ERR_NOT_FOUND ? SW_OK : status;
        }
    }
    sw_key_set_free(&names);
    return status == SW_OK && made ? sync_folder(self, folder, error) : status;
}

static sw_status copy_blobs(const backup *self, sw_blob_kind first, sw_blob_kind last, sw_error *error)
{
    sw_key_set tenants = {0};
    sw_status status = list(self, self->source, SW_BLOB_DIRECTORY, &tenants, error);
    for (size_t i = 0; i < tenants.keys.count; i++) {
        for (sw_blob_kind kind = first; status == SW_OK && kind <= last; kind++) {
            sw_path folder = sw_path_make(SW_BLOB_DIRECTORY "/%s/%s", name_at(&tenants, i), sw_blob_kind_names[kind]);
            status = copy_folder(self, folder.text, error);
        }
    }
    sw_key_set_free(&tenants);
    return status;
}

/* Newest first: files go oldest first, so the copy has no hole, and only its last file can end in half a batch. */
static sw_status copy_journal(const backup *self, sw_error *error)
{
    sw_key_set names = {0};
    SW_TRY(make_folder(self, SW_JOURNAL_DIRECTORY, error));
    sw_status status = list(self, self->source, SW_JOURNAL_DIRECTORY, &names, error);
    for (size_t i = names.keys.count; status == SW_OK && i-- > 0;) {
        if (sw_name_ends_with(name_at(&names, i), ".log"))
            status = copy_file(self, SW_JOURNAL_DIRECTORY, name_at(&names, i), error);
    }
    sw_key_set_free(&names);
    return status == SW_OK || status == SW_ERR_NOT_FOUND ? sync_folder(self, SW_JOURNAL_DIRECTORY, error) : status;
}

typedef struct {
    const char *name;
    int file;
} held_file;

/* A service's folder at one instant. Files that are open can be read whatever becomes of their names. */
typedef struct {
    sw_key_set chunks; /* and files of states, which also never change */
    int64_t last_number;
    SW_VEC(held_file) held; /* the ledger, and the chunks that are not copied yet */
    bool has_ledger;        /* it is the first that is held */
} instant;

static void let_go(const backup *self, instant *taken)
{
    for (size_t i = 0; i < taken->held.count; i++)
        self->files->close(self->files, taken->held.items[i].file);
    SW_VEC_FREE(&taken->held);
    sw_key_set_free(&taken->chunks);
    *taken = (instant){0};
}

static sw_status list_chunks(const backup *self, const char *root, const char *folder, instant *taken, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status = list(self, root, folder, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        sw_chunk_facts named = {0};
        if (!sw_state_file_parse_name(name_at(&names, i)) && !sw_chunk_parse_name(name_at(&names, i), &named))
            continue;
        taken->last_number = SW_MAX(taken->last_number, named.last_number);
        if (sw_key_set_add(&taken->chunks, names.keys.items[i]) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
    }
    sw_key_set_free(&names);
    return status;
}

static sw_status hold(const backup *self, const char *folder, const char *name, instant *taken, sw_error *error)
{
    held_file opened = {.name = name};
    if (!SW_VEC_RESERVE(&taken->held, 1))
        return SW_FAIL_MEMORY(error);
    SW_TRY(open_source(self, folder, name, &opened.file, error));
    taken->held.items[taken->held.count++] = opened;
    return SW_OK;
}

/* Names are never used twice, so if the chunks are the same before and after, they were so when the ledger was opened.
 * SW_ERR_NOT_FOUND if they were not. */
static sw_status take_instant(const backup *self, const char *folder, instant *taken, sw_error *error)
{
    SW_TRY(list_chunks(self, self->source, folder, taken, error));
    sw_status status = hold(self, folder, SW_LEDGER_NAME, taken, error);
    taken->has_ledger = status == SW_OK;
    SW_TRY(status == SW_ERR_NOT_FOUND ? SW_OK : status);
    for (size_t i = 0; i < taken->chunks.keys.count; i++) {
        if (!sw_files_exists(self->files, target_path(self, folder, name_at(&taken->chunks, i)).text))
            SW_TRY(hold(self, folder, name_at(&taken->chunks, i), taken, error));
    }
    instant after = {0};
    status = list_chunks(self, self->source, folder, &after, error);
    bool same = after.chunks.keys.count == taken->chunks.keys.count;
    for (size_t i = 0; same && i < after.chunks.keys.count; i++)
        same = sw_slice_equal(after.chunks.keys.items[i], taken->chunks.keys.items[i]);
    let_go(self, &after);
    return status == SW_OK && !same ? SW_ERR_NOT_FOUND : status;
}

static bool ledger_lags(const backup *self, const instant *taken)
{
    const sw_files *files = self->files;
    uint64_t size = 0;
    if (!taken->has_ledger || files->size(files, taken->held.items[0].file, &size) != 0)
        return taken->last_number > 0;
    size = SW_MIN(size, BLOCK_BYTES);
    return files->read(files, taken->held.items[0].file, 0, self->block, size) == 0 &&
           sw_ledger_peek_sealed_number(sw_slice_of(self->block, size)) < taken->last_number;
}

static bool collector_may_run(const backup *self)
{
    int file = -1;
    sw_status status = open_source(self, "", SW_LOCK_NAME, &file, &(sw_error){0});
    if (status != SW_OK)
        return status != SW_ERR_NOT_FOUND;
    int code = self->files->lock(self->files, file);
    self->files->close(self->files, file);
    return code == EWOULDBLOCK;
}

static sw_status find_instant(const backup *self, const char *folder, instant *taken, sw_error *error)
{
    for (size_t attempts = 0, waits = 0; attempts < ATTEMPTS_MAX; attempts++) {
        let_go(self, taken);
        bool may_lag = waits >= LEDGER_WAITS_MAX && !collector_may_run(self);
        sw_status status = take_instant(self, folder, taken, error);
        if (status == SW_ERR_NOT_FOUND)
            continue;
        if (status != SW_OK || may_lag || !ledger_lags(self, taken))
            return status;
        waits++;
        nanosleep(&(struct timespec){.tv_nsec = LEDGER_WAIT_NS}, NULL);
    }
    return SW_FAIL(error, SW_ERR_BUSY,
                   "%s/%s cannot be copied now: it changes too quickly, or the collector has not saved its ledger",
                   self->source, folder);
}

/* Most chunks never change, and copying them beforehand leaves few to hold open. */
static sw_status copy_present_chunks(const backup *self, const char *folder, sw_error *error)
{
    instant present = {0};
    sw_status status = list_chunks(self, self->source, folder, &present, error);
    for (size_t i = 0; (status == SW_OK || status == SW_ERR_NOT_FOUND) && i < present.chunks.keys.count; i++)
        status = copy_file(self, folder, name_at(&present.chunks, i), error);
    let_go(self, &present);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static sw_status remove_other_copies(const backup *self, const char *folder, const sw_key_set *wanted, sw_error *error)
{
    instant copied = {0};
    sw_status status = list_chunks(self, self->target, folder, &copied, error);
    for (size_t i = 0; status == SW_OK && i < copied.chunks.keys.count; i++) {
        if (sw_key_set_find(wanted, copied.chunks.keys.items[i]) != SW_NO_KEY)
            continue;
        sw_path path = target_path(self, folder, name_at(&copied.chunks, i));
        sw_file_facts facts = {0};
        self->files->describe(self->files, path.text, &facts);
        self->report->files--;
        self->report->bytes -= facts.size;
        status = sw_files_check(self->files->remove(self->files, path.text), "remove", path.text, error);
    }
    let_go(self, &copied);
    return status;
}

static sw_status copy_service(const backup *self, const char *folder, sw_error *error)
{
    SW_TRY(make_folder(self, folder, error));
    SW_TRY(copy_present_chunks(self, folder, error));
    instant taken = {0};
    sw_status status = find_instant(self, folder, &taken, error);
    for (size_t i = 0; status == SW_OK && i < taken.held.count; i++)
        status = copy_open_file(self, taken.held.items[i].file, folder, taken.held.items[i].name, error);
    if (status == SW_OK)
        status = remove_other_copies(self, folder, &taken.chunks, error);
    let_go(self, &taken);
    return status == SW_OK ? sync_folder(self, folder, error) : status;
}

static sw_status copy_services(const backup *self, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status = list(self, self->source, SW_CHUNK_DIRECTORY, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        sw_file_facts facts = {.is_directory = true};
        self->files->describe(self->files, source_path(self, SW_CHUNK_DIRECTORY, name_at(&names, i)).text, &facts);
        if (facts.is_directory)
            status = copy_service(self, sw_path_make(SW_CHUNK_DIRECTORY "/%s", name_at(&names, i)).text, error);
    }
    sw_key_set_free(&names);
    return status;
}

/* The cursors come first, since a batch is written before the cursors that count it. Until there are cursors,
 * only the epochs matter. */
static sw_status copy_outbox(const backup *self, sw_error *error)
{
    bool has_cursors =
        sw_files_exists(self->files, source_path(self, SW_OUTBOX_DIRECTORY, SW_OUTBOX_CURSORS_NAME).text);
    const char *first = has_cursors ? SW_OUTBOX_CURSORS_NAME : SW_OUTBOX_EPOCHS_NAME;
    if (!sw_files_exists(self->files, source_path(self, SW_OUTBOX_DIRECTORY, first).text))
        return SW_OK;
    SW_TRY(make_folder(self, SW_OUTBOX_DIRECTORY, error));
    SW_TRY(copy_file(self, SW_OUTBOX_DIRECTORY, first, error));
    return has_cursors ? copy_folder(self, SW_OUTBOX_DIRECTORY, error) : sync_folder(self, SW_OUTBOX_DIRECTORY, error);
}

static sw_status create_empty(const backup *self, const char *name, sw_error *error)
{
    sw_path path = sw_path_make("%s/%s", self->target, name);
    int file = -1;
    SW_TRY(
        sw_files_check(self->files->open(self->files, path.text, SW_OPEN_REPLACE, &file), "create", path.text, error));
    self->files->close(self->files, file);
    return sync_folder(self, "", error);
}

static sw_status prepare_target(const backup *self, sw_error *error)
{
    if (!sw_files_exists(self->files, sw_path_make("%s/" SW_FORMAT_NAME, self->source).text))
        return SW_FAIL(error, SW_ERR_NOT_FOUND,
                       "%s is not a Stackwell data directory, or not yours to read: no file called format opens there",
                       self->source);
    SW_TRY(sw_data_directory_check(self->files, self->source, error));
    sw_key_set names = {0};
    sw_status status = sw_files_list(self->files, self->target, &names, error);
    bool empty = names.keys.count == (sw_key_set_find(&names, sw_text("lost+found")) != SW_NO_KEY);
    sw_key_set_free(&names);
    SW_TRY(status);
    if (!empty)
        return SW_FAIL(error, SW_ERR_CONFLICT, "%s is not empty; a backup needs a new directory", self->target);
    SW_TRY(sw_files_make_directories(self->files, self->target, error));
    return create_empty(self, SW_UNFINISHED_BACKUP_NAME, error);
}

/* After the services, so that these cover any chunk or service that went before they were copied. */
static sw_status copy_records(const backup *self, sw_error *error)
{
    static const char *const names[] = {SW_NUMBERS_NAME, SW_REMOVALS_NAME, SW_CLOCK_NAME};
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        sw_status status = copy_file(self, "", names[i], error);
        SW_TRY(status == SW_ERR_NOT_FOUND ? SW_OK : status);
    }
    return SW_OK;
}

static sw_status run(const backup *self, sw_error *error)
{
    SW_TRY(prepare_target(self, error));
    SW_TRY(copy_blobs(self, SW_BLOBS_INBOX, SW_BLOBS_INBOX, error));
    SW_TRY(copy_journal(self, error));
    SW_TRY(copy_services(self, error));
    SW_TRY(copy_records(self, error));
    SW_TRY(copy_outbox(self, error));
    SW_TRY(copy_blobs(self, SW_BLOBS_REPORTS, SW_BLOBS_SETTINGS, error));
    SW_TRY(copy_folder(self, SW_DAMAGE_DIRECTORY, error));
    /* Copied, so that the release that wrote the data can open its backup; and last, in case it was upgraded meanwhile.
     */
    SW_TRY(copy_file(self, "", SW_FORMAT_NAME, error));
    SW_TRY(create_empty(self, SW_LOCK_NAME, error));
    sw_path marker = sw_path_make("%s/" SW_UNFINISHED_BACKUP_NAME, self->target);
    SW_TRY(sw_files_check(self->files->remove(self->files, marker.text), "remove", marker.text, error));
    return sync_folder(self, "", error);
}

sw_status sw_store_back_up(const sw_files *files, const char *source, const char *target, sw_backup_report *report,
                           sw_error *error)
{
    *report = (sw_backup_report){0};
    backup self = {files, source, target, report, sw_resize(NULL, BLOCK_BYTES, 1)};
    sw_status status = self.block ? run(&self, error) : SW_FAIL_MEMORY(error);
    sw_free(self.block);
    return status;
}
