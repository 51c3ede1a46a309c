#include "store/data_directory.h"

#include <errno.h>

#include "base/cursor.h"

#define FORMAT_MAGIC "STACKWEL"

/* Every other file states its own version too, so nothing is misread while this one is missing or damaged. */
static sw_status read_format(const sw_files *files, const char *directory, bool *stated, sw_error *error)
{
    sw_path path = sw_path_make("%s/" SW_FORMAT_NAME, directory);
    sw_buffer bytes = {0};
    sw_status status = sw_files_read_all(files, path.text, &bytes, error);
    if (status == SW_OK)
        status = sw_envelope_unwrap(sw_buffer_slice(&bytes), FORMAT_MAGIC, SW_FORMAT_VERSION, &(sw_slice){0}, error);
    if (status == SW_ERR_UNSUPPORTED)
        sw_error_locate(error, "%s", path.text);
    *stated = status == SW_OK && sw_envelope_version(sw_buffer_slice(&bytes)) == SW_FORMAT_VERSION;
    sw_buffer_free(&bytes);
    return status == SW_ERR_NOT_FOUND || status == SW_ERR_CORRUPT ? SW_OK : status;
}

/* Any other fault of the file is for the forwarder to report. */
static sw_status check_outbox_file(const sw_files *files, const char *path, sw_error *error)
{
    char start[16];
    int file = -1;
    if (files->open(files, path, SW_OPEN_READ, &file) != 0)
        return SW_OK;
    int code = files->read(files, file, 0, start, sizeof start);
    files->close(files, file);
    sw_cursor version = sw_cursor_over(sw_slice_of(start + 8, 8));
    if (code != 0 || sw_cursor_fixed64(&version) <= SW_OUTBOX_VERSION)
        return SW_OK;
    sw_buffer content = {0};
    sw_status status = sw_files_load(files, path, start, SW_OUTBOX_VERSION, &content, error);
    sw_buffer_free(&content);
    return status == SW_ERR_UNSUPPORTED ? status : SW_OK;
}

sw_status sw_data_directory_check(const sw_files *files, const char *directory, sw_error *error)
{
    if (sw_files_exists(files, sw_path_make("%s/" SW_UNFINISHED_BACKUP_NAME, directory).text))
        return SW_FAIL(error, SW_ERR_CORRUPT, "%s is a backup that was never finished", directory);
    SW_TRY(read_format(files, directory, &(bool){0}, error));
    sw_path outbox = sw_path_make("%s/" SW_OUTBOX_DIRECTORY, directory);
    sw_key_set names = {0};
    sw_status status = sw_files_list(files, outbox.text, &names, error);
    for (size_t i = 0; status == SW_OK && i < names.keys.count; i++)
        status = check_outbox_file(files, sw_path_make("%s/%s", outbox.text, names.keys.items[i].data).text, error);
    sw_key_set_free(&names);
    return status;
}

sw_status sw_data_directory_claim(const sw_files *files, const char *directory, bool read_only, int *lock_file,
                                  sw_error *error)
{
    if (!read_only)
        SW_TRY(sw_files_make_directories(files, directory, error));
    SW_TRY(sw_data_directory_check(files, directory, error));
    sw_path path = sw_path_make("%s/" SW_LOCK_NAME, directory);
    int code = files->open(files, path.text, read_only ? SW_OPEN_READ : SW_OPEN_UPDATE, lock_file);
    if (code == ENOENT && read_only)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "%s is not a Stackwell data directory: it has no file called lock",
                       directory);
    SW_TRY(sw_files_check(code, "open", path.text, error));

    code = files->lock(files, *lock_file);
    if (code != 0)
        files->close(files, *lock_file);
    if (code == EWOULDBLOCK)
        return SW_FAIL(error, SW_ERR_CONFLICT, "the data directory %s is locked: it is in use by another process",
                       directory);
    return sw_files_check(code, "lock", path.text, error);
}

sw_status sw_data_directory_stamp(const sw_files *files, const char *directory, sw_error *error)
{
    bool stated = false;
    SW_TRY(read_format(files, directory, &stated, error));
    return stated ? SW_OK
                  : sw_files_save(files, sw_path_make("%s/" SW_FORMAT_NAME, directory).text, FORMAT_MAGIC,
                                  SW_FORMAT_VERSION, (sw_slice){0}, error);
}
