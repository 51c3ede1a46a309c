#include "cluster/shard_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/search.h"

#define HELD_BYTES_MAX 2048

/* Never changed but for `path`, and shared with the handles that read it. */
typedef struct {
    size_t users;
    char *path;
    sw_object_name object; /* empty if `content` has the bytes */
    uint64_t size;
    uint8_t content[];
} stored_file;

typedef struct {
    bool in_use;
    stored_file *read; /* for reading */
    char *path;        /* for writing, with the bytes so far */
    int scratch;
} handle;

struct sw_shard_files {
    sw_files seam;
    sw_shard_files_options options;
    pthread_mutex_t lock;        /* never held during I/O */
    SW_VEC(stored_file *) files; /* in order of path */
    SW_VEC(handle) handles;
    uint64_t manifest_number;
    bool abandoned;
    uint64_t decisions; /* changes of the decisive file, which may come while another thread publishes */
    uint64_t decisions_published;
};

static sw_shard_files *lock(const sw_files *seam)
{
    sw_shard_files *disk = (sw_shard_files *)seam;
    pthread_mutex_lock(&disk->lock);
    return disk;
}

static int unlock(sw_shard_files *disk, int code)
{
    pthread_mutex_unlock(&disk->lock);
    return code;
}

/* The seam carries only errno values, so the cause goes to the log. */
static int code_of(sw_status status, const sw_error *error)
{
    if (status == SW_OK || status == SW_ERR_MEMORY)
        return status == SW_OK ? 0 : ENOMEM;
    sw_log(SW_LOG_WARN, "%s", error->detail);
    return status == SW_ERR_CORRUPT || status == SW_ERR_NOT_FOUND ? ENODATA : EIO;
}

static void release(stored_file *file)
{
    if (!file || --file->users > 0)
        return;
    sw_free(file->path);
    sw_free(file);
}

static size_t seek(const sw_shard_files *disk, const char *path)
{
    SW_SEARCH(at, 0, disk->files.count, strcmp(disk->files.items[at]->path, path) < 0);
    return at;
}

static stored_file *find(const sw_shard_files *disk, const char *path)
{
    size_t at = seek(disk, path);
    return at < disk->files.count && strcmp(disk->files.items[at]->path, path) == 0 ? disk->files.items[at] : NULL;
}

/* Gives the caller the list's use of the file; NULL if there is none. */
static stored_file *take_out(sw_shard_files *disk, const char *path)
{
    stored_file *file = find(disk, path);
    size_t at = seek(disk, path);
    stored_file **items = disk->files.items;
    if (file)
        memmove((void *)(items + at), (void *)(items + at + 1), (--disk->files.count - at) * sizeof(void *));
    return file;
}

/* Takes over the file, which may be NULL, in place of any with its path. */
static int put_in(sw_shard_files *disk, stored_file *file)
{
    if (!file || !SW_VEC_RESERVE(&disk->files, 1)) {
        release(file);
        return ENOMEM;
    }
    release(take_out(disk, file->path));
    size_t at = seek(disk, file->path);
    stored_file **items = disk->files.items;
    memmove((void *)(items + at + 1), (void *)(items + at), (disk->files.count++ - at) * sizeof(void *));
    items[at] = file;
    return 0;
}

static stored_file *make_file(const char *path, const char *object, sw_slice content)
{
    stored_file *file = sw_alloc(1, sizeof *file + content.size);
    if (!file || !(file->path = sw_copy_text(path))) {
        sw_free(file);
        return NULL;
    }
    file->users = 1;
    file->size = content.size;
    snprintf(file->object.text, sizeof file->object.text, "%s", object);
    if (*object)
        sw_object_name_parse(object, &(uint64_t){0}, &file->size);
    else if (content.size)
        memcpy(file->content, content.data, content.size);
    return file;
}

static int open_file(const sw_files *seam, const char *path, sw_open_mode mode, int *number)
{
    handle opened = {.in_use = true, .scratch = -1};
    int code = 0;
    if (mode == SW_OPEN_REPLACE)
        code = (opened.path = sw_copy_text(path))
                   ? sw_object_cache_scratch(((const sw_shard_files *)seam)->options.cache, &opened.scratch)
                   : ENOMEM;
    sw_shard_files *disk = lock(seam);
    size_t at = 0;
    while (at < disk->handles.count && disk->handles.items[at].in_use)
        at++;
    if (code == 0 && !SW_VEC_EXTEND(&disk->handles, at + 1))
        code = ENOMEM;
    if (code == 0 && mode == SW_OPEN_READ && !(opened.read = find(disk, path)))
        code = ENOENT;
    if (code != 0) {
        sw_free(opened.path);
        if (opened.scratch >= 0)
            close(opened.scratch);
        return unlock(disk, code);
    }
    if (opened.read)
        opened.read->users++;
    disk->handles.items[at] = opened;
    *number = (int)at;
    return unlock(disk, 0);
}

static handle handle_of(const sw_files *seam, int number)
{
    sw_shard_files *disk = lock(seam);
    handle found = disk->handles.items[number];
    unlock(disk, 0);
    return found;
}

static void close_file(const sw_files *seam, int number)
{
    sw_shard_files *disk = lock(seam);
    handle closed = disk->handles.items[number];
    disk->handles.items[number] = (handle){0};
    release(closed.read);
    unlock(disk, 0);
    sw_free(closed.path);
    if (closed.scratch >= 0)
        close(closed.scratch);
}

static int size_of(const sw_files *seam, int number, uint64_t *size)
{
    const stored_file *file = handle_of(seam, number).read;
    *size = file ? file->size : 0;
    return file ? 0 : EBADF;
}

static int read_file(const sw_files *seam, int number, uint64_t offset, void *out, size_t size)
{
    const stored_file *file = handle_of(seam, number).read;
    if (!file || size > file->size || offset > file->size - size)
        return file ? ENODATA : EBADF;
    sw_error error;
    if (file->object.text[0])
        return code_of(sw_object_cache_read(((const sw_shard_files *)seam)->options.cache, file->object.text, offset,
                                            out, size, &error),
                       &error);
    if (size)
        memcpy(out, file->content + offset, size);
    return 0;
}

static int write_file(const sw_files *seam, int number, uint64_t offset, sw_slice bytes)
{
    return sw_real_files.write(&sw_real_files, handle_of(seam, number).scratch, offset, bytes);
}

static int truncate_file(const sw_files *seam, int number, uint64_t size)
{
    return sw_real_files.truncate(&sw_real_files, handle_of(seam, number).scratch, size);
}

/* The file is listed before its object is sent, so that a sweep spares that. */
static int sync_file(const sw_files *seam, int number)
{
    handle written = handle_of(seam, number);
    uint8_t content[HELD_BYTES_MAX];
    uint64_t size = 0;
    int code = sw_real_files.size(&sw_real_files, written.scratch, &size);
    /* Queriers read chunks from objects alone. */
    bool is_held = size <= sizeof content && !strstr(written.path, ".chunk");
    if (code == 0 && is_held)
        code = sw_real_files.read(&sw_real_files, written.scratch, 0, content, size);
    sw_shard_files *disk = lock(seam);
    sw_object_name object =
        is_held ? (sw_object_name){0} : sw_object_name_make(disk->options.shard, disk->manifest_number, size);
    if (code == 0)
        code = disk->abandoned
                   ? ECANCELED
                   : put_in(disk, make_file(written.path, object.text, sw_slice_of(content, is_held ? size : 0)));
    if (unlock(disk, code) != 0 || is_held)
        return code;
    sw_error error;
    return code_of(sw_object_cache_upload(disk->options.cache, object.text, written.scratch, &error), &error);
}

static int succeed_on_handle(const sw_files *seam, int number)
{
    (void)seam, (void)number;
    return 0;
}

static int succeed_on_path(const sw_files *seam, const char *path)
{
    (void)seam, (void)path;
    return 0;
}

static int rename_file(const sw_files *seam, const char *from, const char *to)
{
    char *path = sw_copy_text(to);
    sw_shard_files *disk = lock(seam);
    stored_file *file = path ? take_out(disk, from) : NULL;
    if (!file) {
        int code = path ? ENOENT : ENOMEM;
        sw_free(path);
        return unlock(disk, code);
    }
    sw_free(file->path);
    file->path = path;
    disk->decisions += strcmp(to, disk->options.decisive_path) == 0;
    return unlock(disk, put_in(disk, file));
}

static int remove_file(const sw_files *seam, const char *path)
{
    sw_shard_files *disk = lock(seam);
    stored_file *file = take_out(disk, path);
    int code = file ? 0 : ENOENT;
    release(file);
    return unlock(disk, code);
}

static int sync_folder(const sw_files *seam, const char *path)
{
    sw_shard_files *disk = lock(seam);
    const char *decisive = disk->options.decisive_path;
    uint64_t decisions = disk->decisions;
    bool must_publish = decisions > disk->decisions_published &&
                        sw_slice_is(sw_slice_of(decisive, (size_t)(strrchr(decisive, '/') - decisive)), path);
    bool abandoned = disk->abandoned;
    unlock(disk, 0);
    if (!must_publish || abandoned)
        return must_publish ? ECANCELED : 0;
    sw_error error;
    int code = code_of(disk->options.publish(disk->options.context, &error), &error);
    lock(seam);
    if (code == 0)
        disk->decisions_published = SW_MAX(disk->decisions_published, decisions);
    return unlock(disk, code);
}

static int list_folder(const sw_files *seam, const char *path, sw_key_set *names)
{
    sw_path prefix = sw_path_make("%s%s", path, *path && path[strlen(path) - 1] == '/' ? "" : "/");
    sw_shard_files *disk = lock(seam);
    for (size_t at = seek(disk, prefix.text); at < disk->files.count; at++) {
        const char *found = disk->files.items[at]->path;
        if (!sw_slice_starts_with(sw_text(found), prefix.text))
            break;
        const char *name = found + strlen(prefix.text);
        if (sw_key_set_add(names, sw_slice_of(name, strcspn(name, "/"))) == SW_NO_KEY)
            return unlock(disk, ENOMEM);
    }
    return unlock(disk, 0);
}

sw_shard_files *sw_shard_files_create(const sw_shard_files_options *options, const sw_manifest *manifest)
{
    sw_shard_files *disk = sw_alloc(1, sizeof *disk);
    if (!disk)
        return NULL;
    *disk = (sw_shard_files){.seam = {.open = open_file,
                                      .close = close_file,
                                      .size = size_of,
                                      .read = read_file,
                                      .write = write_file,
                                      .truncate = truncate_file,
                                      .sync = sync_file,
                                      .lock = succeed_on_handle,
                                      .rename = rename_file,
                                      .remove = remove_file,
                                      .make_directory = succeed_on_path,
                                      .sync_directory = sync_folder,
                                      .list = list_folder},
                             .options = *options,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .manifest_number = manifest->number};
    for (size_t i = 0; i < manifest->files.count; i++) {
        const sw_manifest_file *file = &manifest->files.items[i];
        if (put_in(disk, make_file((const char *)file->path.data, (const char *)file->object.data, file->content)) !=
            0) {
            sw_shard_files_destroy(disk);
            return NULL;
        }
    }
    return disk;
}

void sw_shard_files_destroy(sw_shard_files *disk)
{
    if (!disk)
        return;
    for (size_t i = 0; i < disk->files.count; i++)
        release(disk->files.items[i]);
    SW_VEC_FREE(&disk->files);
    SW_VEC_FREE(&disk->handles);
    sw_free(disk);
}

const sw_files *sw_shard_files_seam(sw_shard_files *disk)
{
    return &disk->seam;
}

void sw_shard_files_published(sw_shard_files *disk, uint64_t manifest_number)
{
    lock(&disk->seam)->manifest_number = manifest_number;
    unlock(disk, 0);
}

void sw_shard_files_abandon(sw_shard_files *disk)
{
    lock(&disk->seam)->abandoned = true;
    unlock(disk, 0);
}

bool sw_shard_files_list(sw_shard_files *disk, sw_manifest *manifest)
{
    bool copied = true;
    lock(&disk->seam);
    for (size_t i = 0; copied && i < disk->files.count; i++) {
        const stored_file *file = disk->files.items[i];
        if (sw_name_ends_with(file->path, SW_UNFINISHED_SUFFIX))
            continue;
        sw_arena *arena = &manifest->arena;
        sw_manifest_file copy = {
            sw_arena_copy(arena, sw_text(file->path)), sw_arena_copy(arena, sw_text(file->object.text)),
            sw_arena_copy(arena, sw_slice_of(file->content, file->object.text[0] ? 0 : file->size))};
        copied = copy.path.data && copy.object.data && copy.content.data && SW_VEC_PUSH(&manifest->files, copy);
    }
    unlock(disk, 0);
    return copied;
}

bool sw_shard_files_objects(sw_shard_files *disk, sw_key_set *names)
{
    bool added = true;
    lock(&disk->seam);
    for (size_t i = 0; added && i < disk->files.count; i++)
        added = sw_key_set_add(names, sw_text(disk->files.items[i]->object.text)) != SW_NO_KEY;
    unlock(disk, 0);
    return added;
}
