/* Blocks are files in two folders, the newer and the older. A block that is read moves into the newer. When that holds
 * half of what is allowed, the older is emptied and they change places. So what was not read for longest goes, and
 * nothing about blocks is kept in memory. A block that cannot be kept is only fetched again. */
#include "cluster/object_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

#define BLOCK_BYTES ((uint64_t)1 << 20)
#define DISK_BLOCK_BYTES 4096
/* Compaction soon reads a small chunk again. Of a large one only the end, with the footer, is sure to be read. */
#define KEPT_ON_UPLOAD_BYTES (16 * BLOCK_BYTES)

struct sw_object_cache {
    sw_bucket *bucket;
    sw_path root;
    int lock_file;
    uint64_t bytes_max;
    pthread_rwlock_t turning; /* read-locked while a folder is used */
    unsigned newer;
    _Atomic uint64_t bytes[2];
    _Atomic uint64_t misses;
};

sw_object_name sw_object_name_make(size_t shard, uint64_t manifest_number, uint64_t size)
{
    sw_object_name name;
    char random[SW_IDENTITY_TEXT_SIZE];
    snprintf(name.text, sizeof name.text, "%zu/%" PRIu64 "-%s-%" PRIu64, shard, manifest_number,
             sw_identity_format(sw_identity_random(), random), size);
    return name;
}

bool sw_object_name_parse(const char *name, uint64_t *manifest_number, uint64_t *size)
{
    const char *slash = strchr(name, '/');
    const char *dash = strrchr(name, '-');
    if (!slash || !dash || name[strspn(name, "0123456789abcdef/-")] || strlen(name) >= SW_OBJECT_NAME_SIZE)
        return false;
    *manifest_number = strtoull(slash + 1, NULL, 10);
    *size = strtoull(dash + 1, NULL, 10);
    return true;
}

static sw_path block_path(const sw_object_cache *cache, unsigned folder, const char *name, uint64_t block)
{
    return sw_path_make("%s/%u/%s.%" PRIu64, cache->root.text, folder, strchr(name, '/') + 1, block);
}

static uint64_t on_disk(uint64_t size)
{
    return (size / DISK_BLOCK_BYTES + 1) * DISK_BLOCK_BYTES;
}

static sw_status empty_folder(sw_object_cache *cache, unsigned folder, sw_error *error)
{
    const sw_files *files = &sw_real_files;
    sw_path path = sw_path_make("%s/%u", cache->root.text, folder);
    sw_key_set names = {0};
    int code = files->list(files, path.text, &names);
    for (size_t i = 0; code == 0 && i < names.keys.count; i++)
        code = files->remove(files, sw_path_make("%s/%s", path.text, names.keys.items[i].data).text);
    sw_key_set_free(&names);
    if (code == 0)
        cache->bytes[folder] = 0;
    return sw_files_check(code, "empty", path.text, error);
}

/* Takes room in the newer folder, and on success holds the read lock. */
static bool reserve(sw_object_cache *cache, uint64_t bytes)
{
    for (bool turned = false; bytes <= cache->bytes_max / 2; turned = true) {
        pthread_rwlock_rdlock(&cache->turning);
        unsigned newer = cache->newer;
        if (atomic_fetch_add(&cache->bytes[newer], bytes) + bytes <= cache->bytes_max / 2)
            return true;
        atomic_fetch_sub(&cache->bytes[newer], bytes);
        pthread_rwlock_unlock(&cache->turning);
        if (turned)
            break;
        pthread_rwlock_wrlock(&cache->turning);
        if (cache->newer == newer && empty_folder(cache, !newer, &(sw_error){0}) == SW_OK)
            cache->newer = !newer;
        pthread_rwlock_unlock(&cache->turning);
    }
    return false;
}

static void keep_block(sw_object_cache *cache, const char *name, uint64_t block, sw_slice content)
{
    if (!reserve(cache, on_disk(content.size)))
        return;
    /* A reader that finds it before it is whole reads too little, and fetches it itself. */
    sw_path path = block_path(cache, cache->newer, name, block);
    int file = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool kept = file >= 0 && sw_real_files.write(&sw_real_files, file, 0, content) == 0;
    if (file >= 0)
        close(file);
    if (file >= 0 && !kept)
        unlink(path.text);
    if (!kept)
        atomic_fetch_sub(&cache->bytes[cache->newer], on_disk(content.size));
    pthread_rwlock_unlock(&cache->turning);
}

static void promote(sw_object_cache *cache, const char *name, uint64_t block, uint64_t block_size)
{
    if (!reserve(cache, on_disk(block_size)))
        return;
    unsigned newer = cache->newer;
    bool moved = rename(block_path(cache, !newer, name, block).text, block_path(cache, newer, name, block).text) == 0;
    atomic_fetch_sub(&cache->bytes[moved ? !newer : newer], on_disk(block_size));
    pthread_rwlock_unlock(&cache->turning);
}

typedef struct {
    uint64_t block;
    uint64_t block_size;
    uint64_t offset; /* within the block */
    size_t size;
} piece;

static bool read_kept(sw_object_cache *cache, const char *name, piece wanted, void *out)
{
    pthread_rwlock_rdlock(&cache->turning);
    int file = open(block_path(cache, cache->newer, name, wanted.block).text, O_RDONLY | O_CLOEXEC);
    bool is_old = file < 0;
    if (is_old)
        file = open(block_path(cache, !cache->newer, name, wanted.block).text, O_RDONLY | O_CLOEXEC);
    pthread_rwlock_unlock(&cache->turning);
    if (file < 0)
        return false;
    bool found = sw_real_files.read(&sw_real_files, file, wanted.offset, out, wanted.size) == 0;
    close(file);
    if (found && is_old)
        promote(cache, name, wanted.block, wanted.block_size);
    return found;
}

static sw_status fetch(sw_object_cache *cache, const char *name, piece wanted, void *out, sw_error *error)
{
    sw_buffer content = {0};
    cache->misses++;
    sw_status status = sw_bucket_get_range(cache->bucket, sw_path_make(SW_OBJECT_FOLDER "%s", name).text,
                                           wanted.block * BLOCK_BYTES, wanted.block_size, &content, error);
    if (status == SW_OK && content.size != wanted.block_size)
        status = SW_FAIL(error, SW_ERR_CORRUPT, "it is cut short");
    if (status == SW_OK) {
        memcpy(out, content.data + wanted.offset, wanted.size);
        keep_block(cache, name, wanted.block, sw_buffer_slice(&content));
    }
    sw_buffer_free(&content);
    return status;
}

sw_status sw_object_cache_read(sw_object_cache *cache, const char *name, uint64_t offset, void *out, size_t size,
                               sw_error *error)
{
    uint64_t object_size = 0;
    if (!sw_object_name_parse(name, &(uint64_t){0}, &object_size) || size > object_size || offset > object_size - size)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is cut short");
    for (size_t done = 0; done < size;) {
        piece wanted = {.block = (offset + done) / BLOCK_BYTES, .offset = (offset + done) % BLOCK_BYTES};
        wanted.block_size = SW_MIN(BLOCK_BYTES, object_size - wanted.block * BLOCK_BYTES);
        wanted.size = SW_MIN(size - done, wanted.block_size - wanted.offset);
        if (!read_kept(cache, name, wanted, (uint8_t *)out + done))
            SW_TRY(fetch(cache, name, wanted, (uint8_t *)out + done, error));
        done += wanted.size;
    }
    return SW_OK;
}

int sw_object_cache_scratch(sw_object_cache *cache, int *file)
{
    /* In a folder that the next start empties, in case this process dies before the name is gone. */
    sw_path path = sw_path_make("%s/0/scratch.XXXXXX", cache->root.text);
    pthread_rwlock_rdlock(&cache->turning);
    int code = (*file = mkostemp(path.text, O_CLOEXEC)) < 0 || unlink(path.text) != 0 ? errno : 0;
    pthread_rwlock_unlock(&cache->turning);
    return code;
}

sw_status sw_object_cache_upload(sw_object_cache *cache, const char *name, int file, sw_error *error)
{
    uint64_t size = 0;
    sw_object_name_parse(name, &(uint64_t){0}, &size);
    SW_TRY(sw_bucket_put_file(cache->bucket, sw_path_make(SW_OBJECT_FOLDER "%s", name).text, file, size, error));
    uint8_t *content = sw_resize(NULL, SW_MIN(size, BLOCK_BYTES), 1);
    uint64_t first = size > KEPT_ON_UPLOAD_BYTES ? (size - 1) / BLOCK_BYTES : 0;
    for (uint64_t block = first; content && block * BLOCK_BYTES < size; block++) {
        size_t block_size = SW_MIN(BLOCK_BYTES, size - block * BLOCK_BYTES);
        if (sw_real_files.read(&sw_real_files, file, block * BLOCK_BYTES, content, block_size) == 0)
            keep_block(cache, name, block, sw_slice_of(content, block_size));
    }
    sw_free(content);
    return SW_OK;
}

static sw_path name_by_digest(sw_identity digest)
{
    char text[SW_IDENTITY_TEXT_SIZE];
    return sw_path_make("/%s", sw_identity_format(digest, text));
}

void sw_object_cache_keep(sw_object_cache *cache, sw_identity digest, sw_slice content)
{
    keep_block(cache, name_by_digest(digest).text, 0, content);
}

bool sw_object_cache_recall(sw_object_cache *cache, sw_identity digest, uint64_t size, sw_buffer *out)
{
    bool found = size <= cache->bytes_max && sw_buffer_reserve(out, size) &&
                 read_kept(cache, name_by_digest(digest).text, (piece){.block_size = size, .size = size}, out->data);
    out->size = found ? size : 0;
    return found;
}

sw_object_cache_stats sw_object_cache_get_stats(sw_object_cache *cache)
{
    return (sw_object_cache_stats){cache->bytes[0] + cache->bytes[1], cache->misses};
}

static sw_status claim(sw_object_cache *cache, sw_error *error)
{
    const sw_files *files = &sw_real_files;
    for (unsigned folder = 0; folder < 2; folder++)
        SW_TRY(sw_files_make_directories(files, sw_path_make("%s/%u", cache->root.text, folder).text, error));
    sw_path lock = sw_path_make("%s/lock", cache->root.text);
    SW_TRY(sw_files_check(files->open(files, lock.text, SW_OPEN_UPDATE, &cache->lock_file), "open", lock.text, error));
    if (files->lock(files, cache->lock_file) != 0)
        return SW_FAIL(error, SW_ERR_CONFLICT, "%s is in use by another process; give each its own --data",
                       cache->root.text);
    SW_TRY(empty_folder(cache, 0, error));
    return empty_folder(cache, 1, error);
}

sw_status sw_object_cache_open(sw_bucket *bucket, const char *directory, uint64_t bytes_max, sw_object_cache **opened,
                               sw_error *error)
{
    sw_object_cache *cache = sw_alloc(1, sizeof *cache);
    if (!cache)
        return SW_FAIL_MEMORY(error);
    *cache = (sw_object_cache){.bucket = bucket,
                               .root = sw_path_make("%s/cache", directory),
                               .lock_file = -1,
                               .bytes_max = bytes_max,
                               .turning = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    sw_status status = claim(cache, error);
    if (status == SW_OK)
        *opened = cache;
    else
        sw_object_cache_close(cache);
    return status;
}

void sw_object_cache_close(sw_object_cache *cache)
{
    if (cache && cache->lock_file >= 0)
        close(cache->lock_file);
    sw_free(cache);
}
