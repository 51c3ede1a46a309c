/* `lock` guards the index and is never held during I/O. Work on one name holds that name's stripe throughout, whatever
 * the kind, so two writers never share an unfinished file. */
#include "store/blobs/directory.h"

#include <errno.h>
#include <pthread.h>

#include "base/hash.h"
#include "base/trusted_clock.h"
#include "store/blobs/file.h"
#include "store/blobs/index.h"
#include "store/blobs/packs.h"
#include "store/blobs/source.h"

#define STRIPES 64

struct sw_blob_directory {
    sw_blobs source;
    const sw_files *files;
    sw_path data_directory;
    _Atomic uint64_t disk_bytes_max;
    pthread_mutex_t stripes[STRIPES];
    pthread_mutex_t lock;
    sw_blob_index index;
    sw_key_set leftovers; /* paths, until it is tidied */
};

static sw_path folder_of(const sw_blob_directory *blobs, sw_slice tenant, sw_blob_kind kind)
{
    return sw_path_make("%s/" SW_BLOB_DIRECTORY "/%.*s/%s", blobs->data_directory.text, (int)tenant.size, tenant.data,
                        sw_blob_kind_names[kind]);
}

static sw_path path_of(const sw_blob_directory *blobs, sw_blob_key key)
{
    return sw_path_make("%s/%s", folder_of(blobs, key.tenant, key.kind).text, key.name);
}

static sw_status sync_folder(const sw_blob_directory *blobs, sw_slice tenant, sw_blob_kind kind, sw_error *error)
{
    sw_path folder = folder_of(blobs, tenant, kind);
    return sw_files_check(blobs->files->sync_directory(blobs->files, folder.text), "sync", folder.text, error);
}

static pthread_mutex_t *lock_name(sw_blob_directory *blobs, const char *name)
{
    pthread_mutex_t *stripe = &blobs->stripes[sw_hash_bytes(sw_text(name)) % STRIPES];
    pthread_mutex_lock(stripe);
    return stripe;
}

static bool find(sw_blobs *source, sw_blob_key key, sw_blob_info *info)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_lock(&blobs->lock);
    const sw_blob_entry *entry = sw_blob_index_find(&blobs->index, key);
    if (entry && info)
        sw_blob_entry_describe(entry, info);
    pthread_mutex_unlock(&blobs->lock);
    return entry != NULL;
}

static sw_status look_up(sw_blobs *source, sw_blob_key key, sw_blob_info *info, sw_error *error)
{
    (void)error;
    return find(source, key, info) ? SW_OK : SW_ERR_NOT_FOUND;
}

static sw_status prepare(sw_blob_directory *blobs, sw_blob_key key, const sw_blob_header *header, sw_blob_entry **entry,
                         sw_error *error)
{
    pthread_mutex_lock(&blobs->lock);
    const sw_blob_group *group = sw_blob_index_group(&blobs->index, key.tenant, key.kind);
    bool has_folder = group && group->entries.count > 0;
    const sw_blob_entry *replaced = sw_blob_index_find(&blobs->index, key);
    bool has_room = replaced && replaced->arrival_ns == header->arrival_ns;
    sw_status status = has_room ? SW_OK
                                : sw_blob_check_room(key.kind, blobs->disk_bytes_max, blobs->index.bytes[key.kind],
                                                     group ? group->bytes : 0, header->size, error);
    if (status == SW_OK && !(*entry = sw_blob_index_prepare(&blobs->index, key, header)))
        status = SW_FAIL_MEMORY(error);
    pthread_mutex_unlock(&blobs->lock);
    if (status != SW_OK || has_folder)
        return status;
    /* One at a time, since each call makes sure only of the last folder of its path. */
    sw_path root = sw_path_make("%s/" SW_BLOB_DIRECTORY, blobs->data_directory.text);
    SW_TRY(sw_files_make_directories(blobs->files, root.text, error));
    SW_TRY(
        sw_files_make_directories(blobs->files, sw_path_make("%s/%s", root.text, (*entry)->tenant.data).text, error));
    return sw_files_make_directories(blobs->files, folder_of(blobs, key.tenant, key.kind).text, error);
}

/* `entry` may be NULL. */
static void conclude(sw_blob_directory *blobs, sw_blob_kind kind, sw_blob_entry *entry, bool stored)
{
    pthread_mutex_lock(&blobs->lock);
    if (entry && stored)
        sw_blob_index_commit(&blobs->index, kind, entry);
    else if (entry)
        sw_blob_index_abandon(&blobs->index, kind, entry);
    pthread_mutex_unlock(&blobs->lock);
}

static void forget(sw_blob_directory *blobs, sw_blob_key key)
{
    pthread_mutex_lock(&blobs->lock);
    sw_blob_index_remove(&blobs->index, key);
    pthread_mutex_unlock(&blobs->lock);
}

static sw_status write_blob(sw_blob_directory *blobs, sw_blob_key key, uint32_t owner, int64_t arrival_ns,
                            sw_slice content, sw_error *error)
{
    sw_blob_header header = {
        .size = content.size, .arrival_ns = arrival_ns ? arrival_ns : sw_clock_latest(), .owner = owner};
    sw_blob_entry *entry = NULL;
    sw_status status = prepare(blobs, key, &header, &entry, error);
    if (status == SW_OK)
        status = sw_blob_file_write(blobs->files, path_of(blobs, key).text, content, header.arrival_ns, owner, error);
    conclude(blobs, key.kind, entry, status == SW_OK);
    return status == SW_ERR_NOT_FOUND ? SW_ERR_IO : status;
}

static sw_status put(sw_blobs *source, sw_blob_key key, uint32_t owner, sw_slice content, bool *existed,
                     sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_t *stripe = lock_name(blobs, key.name);
    bool stays = existed && (*existed = find(source, key, NULL));
    sw_status status = stays ? SW_OK : write_blob(blobs, key, owner, 0, content, error);
    pthread_mutex_unlock(stripe);
    return status;
}

sw_status sw_blob_directory_write(sw_blob_directory *blobs, sw_blob_key key, uint32_t owner, int64_t arrival_ns,
                                  sw_slice content, sw_error *error)
{
    pthread_mutex_t *stripe = lock_name(blobs, key.name);
    sw_status status = write_blob(blobs, key, owner, arrival_ns, content, error);
    /* Only the folder's sync may have failed, and no deletion would reach a file that is not listed. */
    if (status != SW_OK && !find(&blobs->source, key, NULL))
        blobs->files->remove(blobs->files, path_of(blobs, key).text);
    pthread_mutex_unlock(stripe);
    return status;
}

sw_status sw_blob_directory_read_start(sw_blob_directory *blobs, sw_blob_key key, void *out, size_t size,
                                       sw_error *error)
{
    return sw_blob_file_read_start(blobs->files, path_of(blobs, key).text, out, size, error);
}

static sw_status get(sw_blobs *source, sw_blob_key key, sw_buffer *content, sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    if (!find(&blobs->source, key, NULL))
        return sw_blob_refuse_missing(key, error);
    sw_blob_header header;
    sw_status status = sw_blob_file_read(blobs->files, path_of(blobs, key).text, &header, content, error);
    if (status == SW_ERR_CORRUPT)
        sw_error_locate(error, SW_BLOB_DIRECTORY "/%.*s/%s/%s", SW_QUOTE(key.tenant), sw_blob_kind_names[key.kind],
                        key.name);
    return status == SW_ERR_NOT_FOUND ? sw_blob_refuse_missing(key, error) : status;
}

static sw_status move_blob(sw_blob_directory *blobs, sw_blob_key from, sw_blob_key to, sw_error *error)
{
    sw_blob_info info;
    if (!find(&blobs->source, from, &info))
        return sw_blob_refuse_missing(from, error);
    sw_blob_entry *entry = NULL;
    sw_path path = path_of(blobs, from);
    sw_blob_header header = {.size = info.size, .arrival_ns = info.arrival_ns, .owner = info.owner};
    sw_status status = prepare(blobs, to, &header, &entry, error);
    if (status == SW_OK)
        status = sw_files_check(blobs->files->rename(blobs->files, path.text, path_of(blobs, to).text), "move",
                                path.text, error);
    conclude(blobs, to.kind, entry, status == SW_OK);
    SW_TRY(status);
    forget(blobs, from);
    SW_TRY(sync_folder(blobs, to.tenant, to.kind, error));
    return sync_folder(blobs, from.tenant, from.kind, error);
}

static sw_status move(sw_blobs *source, sw_blob_key key, sw_blob_kind to, sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_t *stripe = lock_name(blobs, key.name);
    sw_status status = move_blob(blobs, key, (sw_blob_key){key.tenant, to, key.name}, error);
    pthread_mutex_unlock(stripe);
    return status;
}

static sw_status unlink_blob(sw_blob_directory *blobs, sw_blob_key key, sw_error *error)
{
    pthread_mutex_t *stripe = lock_name(blobs, key.name);
    sw_status status = sw_blob_refuse_missing(key, error);
    if (find(&blobs->source, key, NULL)) {
        sw_path path = path_of(blobs, key);
        int code = blobs->files->remove(blobs->files, path.text);
        status = sw_files_check(code == ENOENT ? 0 : code, "remove", path.text, error);
    }
    if (status == SW_OK)
        forget(blobs, key);
    pthread_mutex_unlock(stripe);
    return status;
}

static sw_status remove_blob(sw_blobs *source, sw_blob_key key, sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    SW_TRY(unlink_blob(blobs, key, error));
    return sync_folder(blobs, key.tenant, key.kind, error);
}

sw_status sw_blob_directory_remove_files(sw_blob_directory *blobs, sw_slice tenant, sw_blob_kind kind,
                                         const sw_blob_info *files, size_t count, sw_error *error)
{
    for (size_t i = 0; i < count; i++) {
        sw_status status = unlink_blob(blobs, (sw_blob_key){tenant, kind, files[i].name}, error);
        SW_TRY(status == SW_ERR_NOT_FOUND ? SW_OK : status);
    }
    sw_status status = sync_folder(blobs, tenant, kind, error);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

static sw_status list_blobs(sw_blobs *source, sw_blob_key prefix, sw_blob_list *list, sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_lock(&blobs->lock);
    bool listed = sw_blob_index_list(&blobs->index, prefix, SIZE_MAX, list);
    pthread_mutex_unlock(&blobs->lock);
    return listed ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status list_tenants(sw_blobs *source, sw_blob_kind kind, sw_key_set *tenants, sw_error *error)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_lock(&blobs->lock);
    bool listed = sw_blob_index_list_tenants(&blobs->index, kind, tenants);
    pthread_mutex_unlock(&blobs->lock);
    return listed ? SW_OK : SW_FAIL_MEMORY(error);
}

static uint64_t generation(sw_blobs *source, sw_slice tenant, sw_blob_kind kind)
{
    sw_blob_directory *blobs = (sw_blob_directory *)source;
    pthread_mutex_lock(&blobs->lock);
    const sw_blob_group *group = sw_blob_index_group(&blobs->index, tenant, kind);
    uint64_t generation = group ? group->generation : 0;
    pthread_mutex_unlock(&blobs->lock);
    return generation;
}

sw_blobs *sw_blob_directory_blobs(sw_blob_directory *blobs)
{
    return &blobs->source;
}

uint64_t sw_blob_directory_bytes(sw_blob_directory *blobs)
{
    uint64_t bytes = 0;
    pthread_mutex_lock(&blobs->lock);
    for (size_t kind = 0; kind < SW_BLOB_KINDS; kind++)
        bytes += blobs->index.bytes[kind];
    pthread_mutex_unlock(&blobs->lock);
    return bytes;
}

void sw_blob_directory_set_cap(sw_blob_directory *blobs, uint64_t disk_bytes_max)
{
    blobs->disk_bytes_max = disk_bytes_max;
}

static int64_t oldest_arrival_ns(const sw_report_queue *queue)
{
    return queue && !TAILQ_EMPTY(&queue->entries) ? TAILQ_FIRST(&queue->entries)->arrival_ns : INT64_MAX;
}

bool sw_blob_directory_list_holders(sw_blob_directory *blobs, sw_blob_holder_list *holders)
{
    bool fits = true;
    pthread_mutex_lock(&blobs->lock);
    for (size_t i = 0; fits && i < blobs->index.tenants.keys.count; i++) {
        const sw_blob_group *groups = &blobs->index.groups.items[i * SW_BLOB_KINDS];
        sw_blob_holder rest = {.tenant = blobs->index.tenants.keys.items[i], .oldest_report_ns = INT64_MAX};
        for (size_t kind = 0; kind < SW_BLOB_KINDS; kind++)
            rest.bytes += kind == SW_BLOBS_REPORTS ? 0 : groups[kind].bytes;
        fits = SW_VEC_PUSH(holders, rest);
        for (size_t at = 0; fits && at < groups[SW_BLOBS_REPORTS].queues.count; at++) {
            const sw_report_queue *queue = groups[SW_BLOBS_REPORTS].queues.items[at];
            fits = SW_VEC_PUSH(holders,
                               (sw_blob_holder){rest.tenant, queue->owner, queue->bytes, oldest_arrival_ns(queue)});
        }
    }
    pthread_mutex_unlock(&blobs->lock);
    return fits;
}

/* No sync: a report that a power cut brings back is removed again. */
sw_status sw_blob_directory_remove_oldest_report(sw_blob_directory *blobs, sw_blob_holder *holder, sw_error *error)
{
    sw_blob_info info = {0};
    pthread_mutex_lock(&blobs->lock);
    const sw_report_queue *queue =
        sw_blob_group_queue(sw_blob_index_group(&blobs->index, holder->tenant, SW_BLOBS_REPORTS), holder->owner);
    const sw_blob_entry *oldest = queue ? TAILQ_FIRST(&queue->entries) : NULL;
    /* The one that the caller judged may have been deleted since. */
    bool is_judged = oldest && oldest->arrival_ns <= holder->oldest_report_ns;
    const sw_blob_entry *next = is_judged ? TAILQ_NEXT(oldest, by_arrival) : oldest;
    holder->oldest_report_ns = next ? next->arrival_ns : INT64_MAX;
    if (is_judged) {
        sw_blob_entry_describe(oldest, &info);
        holder->bytes -= SW_MIN(holder->bytes, sw_blob_entry_disk_bytes(oldest));
    }
    pthread_mutex_unlock(&blobs->lock);
    sw_status status =
        is_judged ? unlink_blob(blobs, (sw_blob_key){holder->tenant, SW_BLOBS_REPORTS, info.name}, error) : SW_OK;
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

typedef struct {
    sw_blob_entry *entry;
    sw_blob_kind kind;
} found_blob;

typedef SW_VEC(found_blob) found_list;

/* A damaged file is listed too, so that reading it says so, and as new, so that retention removes it in time. */
static sw_status load_blob(sw_blob_directory *blobs, sw_blob_key key, found_list *found, sw_error *error)
{
    sw_blob_header header;
    sw_status status = sw_blob_file_read(blobs->files, path_of(blobs, key).text, &header, NULL, error);
    if (status == SW_ERR_CORRUPT)
        header.arrival_ns = sw_clock_latest();
    else
        SW_TRY(status);
    sw_blob_entry *entry = SW_VEC_RESERVE(found, 1) ? sw_blob_index_prepare(&blobs->index, key, &header) : NULL;
    if (!entry)
        return SW_FAIL_MEMORY(error);
    found->items[found->count++] = (found_blob){entry, key.kind};
    return SW_OK;
}

static sw_status load_folder(sw_blob_directory *blobs, sw_slice tenant, sw_blob_kind kind, bool read_only,
                             found_list *found, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status = sw_files_list(blobs->files, folder_of(blobs, tenant, kind).text, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        sw_blob_key key = {tenant, kind, (const char *)names.keys.items[i].data};
        if (sw_blob_name_is_valid(names.keys.items[i]))
            status = load_blob(blobs, key, found, error);
        else if (sw_name_ends_with(key.name, SW_UNFINISHED_SUFFIX) &&
                 sw_key_set_add(&blobs->leftovers, sw_text(path_of(blobs, key).text)) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
    }
    /* A killed run may have renamed a file without syncing its folder, and a repeat of it will now be acknowledged. */
    if (status == SW_OK && !read_only && names.keys.count > 0)
        status = sync_folder(blobs, tenant, kind, error);
    sw_key_set_free(&names);
    return status;
}

static int by_arrival(const void *a, const void *b)
{
    return SW_ORDER(((const found_blob *)a)->entry->arrival_ns, ((const found_blob *)b)->entry->arrival_ns);
}

static sw_status load(sw_blob_directory *blobs, bool read_only, sw_error *error)
{
    sw_key_set tenants = {0};
    found_list found = {0};
    sw_status status = sw_files_list(
        blobs->files, sw_path_make("%s/" SW_BLOB_DIRECTORY, blobs->data_directory.text).text, &tenants, error);
    for (size_t i = 0; status == SW_OK && i < tenants.keys.count * SW_BLOB_KINDS; i++)
        status = load_folder(blobs, tenants.keys.items[i / SW_BLOB_KINDS], i % SW_BLOB_KINDS, read_only, &found, error);
    SW_VEC_SORT(&found, by_arrival);
    for (size_t i = 0; i < found.count; i++)
        sw_blob_index_commit(&blobs->index, found.items[i].kind, found.items[i].entry);
    SW_VEC_FREE(&found);
    sw_key_set_free(&tenants);
    return status;
}

sw_status sw_blob_directory_open(const sw_files *files, const char *data_directory, uint64_t disk_bytes_max,
                                 bool read_only, sw_blob_directory **opened, sw_error *error)
{
    sw_blob_directory *blobs = sw_alloc(1, sizeof *blobs);
    if (!blobs)
        return SW_FAIL_MEMORY(error);
    blobs->source = (sw_blobs){put, get, look_up, move, remove_blob, list_blobs, list_tenants, generation, NULL};
    blobs->files = files;
    blobs->data_directory = sw_path_make("%s", data_directory);
    blobs->disk_bytes_max = disk_bytes_max;
    pthread_mutex_init(&blobs->lock, NULL);
    for (size_t i = 0; i < STRIPES; i++)
        pthread_mutex_init(&blobs->stripes[i], NULL);
    sw_status status = load(blobs, read_only, error);
    if (status == SW_OK)
        status = sw_packs_open(blobs, &blobs->source.packs, error);
    if (status == SW_OK)
        *opened = blobs;
    else
        sw_blob_directory_close(blobs);
    return status;
}

void sw_blob_directory_tidy(sw_blob_directory *blobs)
{
    for (size_t i = 0; i < blobs->leftovers.keys.count; i++)
        blobs->files->remove(blobs->files, (const char *)blobs->leftovers.keys.items[i].data);
    sw_key_set_free(&blobs->leftovers);
}

void sw_blob_directory_close(sw_blob_directory *blobs)
{
    if (!blobs)
        return;
    sw_packs_close(blobs->source.packs);
    sw_blob_index_free(&blobs->index);
    sw_key_set_free(&blobs->leftovers);
    sw_free(blobs);
}

sw_status sw_blob_directory_verify(sw_blob_directory *blobs,
                                   void (*found)(void *context, const char *path, const char *problem), void *context,
                                   uint64_t *file_count, sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; i < blobs->index.groups.count; i++) {
        const sw_blob_group *group = &blobs->index.groups.items[i];
        for (size_t at = 0; status == SW_OK && at < group->entries.count; at++, ++*file_count) {
            sw_blob_key key = {group->entries.items[at]->tenant, i % SW_BLOB_KINDS, group->entries.items[at]->name};
            sw_path path = path_of(blobs, key);
            sw_blob_header header;
            status = sw_blob_file_read(blobs->files, path.text, &header, &content, error);
            if (status == SW_ERR_CORRUPT || status == SW_ERR_IO) {
                found(context, path.text + strlen(blobs->data_directory.text) + 1, error->detail);
                status = SW_OK;
            }
        }
    }
    sw_buffer_free(&content);
    return status;
}
