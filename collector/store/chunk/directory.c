#include "store/chunk/chunk_store.h"

#include <errno.h>

typedef struct {
    sw_chunk_store interface;
    const sw_files *files;
    sw_path root;
} chunk_directory;

struct sw_object_writer {
    const sw_files *files;
    sw_path path;
    int file;
    uint64_t size;
};

static const sw_files *files_of(const sw_chunk_store *store)
{
    return ((const chunk_directory *)store)->files;
}

static sw_path path_of(const sw_chunk_store *store, const char *key)
{
    return sw_path_make("%s/%s", ((const chunk_directory *)store)->root.text, key);
}

static sw_status list(sw_chunk_store *store, const char *folder, sw_key_set *names, sw_error *error)
{
    return sw_files_list(files_of(store), path_of(store, folder).text, names, error);
}

static sw_status size_of(sw_chunk_store *store, const char *key, uint64_t *size, sw_error *error)
{
    const sw_files *files = files_of(store);
    sw_path path = path_of(store, key);
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, path.text, SW_OPEN_READ, &file), "open", path.text, error));
    int code = files->size(files, file, size);
    files->close(files, file);
    return sw_files_check(code, "measure", path.text, error);
}

static sw_status read_range(sw_chunk_store *store, const char *key, uint64_t offset, uint64_t size, sw_buffer *out,
                            sw_error *error)
{
    const sw_files *files = files_of(store);
    sw_buffer_clear(out);
    if (!sw_buffer_reserve(out, size))
        return SW_FAIL_MEMORY(error);
    sw_path path = path_of(store, key);
    int file = -1;
    SW_TRY(sw_files_check(files->open(files, path.text, SW_OPEN_READ, &file), "open", path.text, error));
    int code = files->read(files, file, offset, out->data, size);
    files->close(files, file);
    if (code == ENODATA)
        return SW_FAIL(error, SW_ERR_CORRUPT, "it is cut short");
    out->size = code == 0 ? size : 0;
    return sw_files_check(code, "read", path.text, error);
}

static sw_status remove_object(sw_chunk_store *store, const char *key, sw_error *error)
{
    sw_path path = path_of(store, key);
    return sw_files_check(files_of(store)->remove(files_of(store), path.text), "remove", path.text, error);
}

static sw_path unfinished_path(const sw_object_writer *writer)
{
    return sw_path_make("%s" SW_UNFINISHED_SUFFIX, writer->path.text);
}

static sw_status begin(sw_chunk_store *store, const char *key, sw_object_writer **begun, sw_error *error)
{
    const sw_files *files = files_of(store);
    sw_path folder = path_of(store, sw_path_make("%.*s", (int)strcspn(key, "/"), key).text);
    SW_TRY(sw_files_make_directories(files, folder.text, error));
    sw_object_writer *writer = sw_alloc(1, sizeof *writer);
    if (!writer)
        return SW_FAIL_MEMORY(error);
    writer->files = files;
    writer->path = path_of(store, key);
    sw_path path = unfinished_path(writer);
    sw_status status =
        sw_files_check(files->open(files, path.text, SW_OPEN_REPLACE, &writer->file), "create", path.text, error);
    if (status == SW_OK)
        *begun = writer;
    else
        sw_free(writer);
    return status;
}

static sw_status append(sw_object_writer *writer, sw_slice bytes, sw_error *error)
{
    int code = writer->files->write(writer->files, writer->file, writer->size, bytes);
    writer->size += bytes.size;
    return sw_files_check(code, "write", writer->path.text, error);
}

static sw_status commit(sw_object_writer *writer, sw_error *error)
{
    sw_status status = sw_files_publish(writer->files, writer->file, writer->path.text, error);
    sw_free(writer);
    return status;
}

static void abandon(sw_object_writer *writer)
{
    writer->files->close(writer->files, writer->file);
    writer->files->remove(writer->files, unfinished_path(writer).text);
    sw_free(writer);
}

static void close_directory(sw_chunk_store *store)
{
    sw_free(store);
}

/* A killed run may also have renamed a chunk without syncing its folder. Recovery is about to rely on that chunk. */
static sw_status tidy_folder(sw_chunk_store *store, const char *folder, sw_error *error)
{
    sw_key_set names = {0};
    sw_status status = list(store, folder, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++) {
        const char *name = (const char *)names.keys.items[i].data;
        /* One that stays is an orphan, and no reason not to start. */
        if (sw_name_ends_with(name, SW_UNFINISHED_SUFFIX))
            remove_object(store, sw_path_make("%s/%s", folder, name).text, &(sw_error){0});
    }
    sw_path path = path_of(store, folder);
    if (status == SW_OK && names.keys.count > 0)
        status = sw_files_check(files_of(store)->sync_directory(files_of(store), path.text), "sync", path.text, error);
    sw_key_set_free(&names);
    return status;
}

sw_status sw_chunk_directory_tidy(sw_chunk_store *store, sw_error *error)
{
    const chunk_directory *directory = (const chunk_directory *)store;
    SW_TRY(sw_files_make_directories(directory->files, directory->root.text, error));
    sw_key_set folders = {0};
    sw_status status = list(store, "", &folders, error);
    for (size_t i = 0; status == SW_OK && i < folders.keys.count; i++)
        status = tidy_folder(store, (const char *)folders.keys.items[i].data, error);
    sw_key_set_free(&folders);
    return status;
}

sw_status sw_chunk_directory_open(const sw_files *files, const char *data_directory, sw_chunk_store **store,
                                  sw_error *error)
{
    chunk_directory *directory = sw_alloc(1, sizeof *directory);
    if (!directory)
        return SW_FAIL_MEMORY(error);
    directory->interface =
        (sw_chunk_store){list, size_of, read_range, remove_object, begin, append, commit, abandon, close_directory};
    directory->files = files;
    directory->root = sw_path_make("%s/" SW_CHUNK_DIRECTORY, data_directory);
    *store = &directory->interface;
    return SW_OK;
}
