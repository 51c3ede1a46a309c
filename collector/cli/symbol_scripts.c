#include "cli/symbol_scripts.h"

#include <sys/stat.h>

#include "cli/input.h"
#include "model/names.h"
#include "model/origin.h"
#include "symbols/source_map/address.h"
#include "symbols/source_map/script.h"
#include "symbols/source_map/source_map.h"

#define TEXT_BYTES_MAX ((size_t)INT32_MAX)
#define MAP_ENDING ".map"

bool sw_path_is_script(const char *path)
{
    return sw_file_is_script(sw_text(path));
}

bool sw_path_is_script_map(const char *path)
{
    sw_slice text = sw_text(path);
    return sw_slice_ends_with(text, MAP_ENDING) && !sw_slice_ends_with(text, ".css" MAP_ENDING) &&
           !sw_slice_ends_with(text, ".d.ts" MAP_ENDING);
}

typedef struct {
    uint64_t device;
    uint64_t inode; /* 0 if it is no file */
} file_key;

static file_key key_of(const char *path)
{
    struct stat facts;
    return path && stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? (file_key){facts.st_dev, facts.st_ino}
                                                                     : (file_key){0};
}

/* Sets `found` to the first that exists: where the script's comment says, beside the script, or among the operands. */
static bool find_map(const sw_script_files *files, const char *path, sw_slice script, sw_buffer *found)
{
    sw_slice stated = sw_script_comment(script, SW_MAP_COMMENT);
    const uint8_t *query = stated.size ? memchr(stated.data, '?', stated.size) : NULL;
    stated.size = query ? (size_t)(query - stated.data) : stated.size;
    if (sw_slice_contains(stated, "://") || sw_slice_starts_with(stated, "/"))
        stated = sw_path_file_name(stated);
    sw_buffer_put(found, sw_slice_of(path, strlen(path) - sw_path_file_name(sw_text(path)).size));
    sw_address_put_decoded(found, stated);
    if (key_of(sw_buffer_text(found)).inode)
        return true;

    sw_buffer_clear(found);
    sw_buffer_printf(found, "%s" MAP_ENDING, path);
    if (key_of(sw_buffer_text(found)).inode)
        return true;

    sw_slice name = sw_path_file_name(stated.size ? stated : sw_buffer_slice(found));
    for (size_t i = 0; i < files->operand_count; i++) {
        if (sw_slice_equal(sw_path_file_name(sw_text(files->operands[i])), name)) {
            sw_buffer_clear(found);
            sw_buffer_put(found, sw_text(files->operands[i]));
            return key_of(sw_buffer_text(found)).inode != 0;
        }
    }
    return false;
}

static sw_status read_with_map(sw_script_files *files, const char *path, sw_buffer *script, sw_buffer *map,
                               sw_buffer *map_path, sw_error *error)
{
    SW_TRY(sw_input_read(path, TEXT_BYTES_MAX, script, error));
    sw_status status = sw_source_map_of_script(sw_buffer_slice(script), map, error);
    if (status != SW_ERR_NOT_FOUND)
        return status;
    if (!find_map(files, path, sw_buffer_slice(script), map_path))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "no source map is inside the script, beside it, or where it says");
    file_key key = key_of(sw_buffer_text(map_path));
    if (sw_key_set_add(&files->used_maps, sw_slice_of(&key, sizeof key)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    return sw_input_read(sw_buffer_text(map_path), TEXT_BYTES_MAX, map, error);
}

static sw_status read_with_script(const sw_script_files *files, const char *path, sw_buffer *script, sw_buffer *map,
                                  sw_buffer *script_path, sw_error *error)
{
    file_key key = key_of(path);
    if (sw_key_set_find(&files->used_maps, sw_slice_of(&key, sizeof key)) != SW_NO_KEY)
        return SW_FAIL(error, SW_ERR_CONFLICT, "it has been sent with its script");
    SW_TRY(sw_input_read(path, TEXT_BYTES_MAX, map, error));
    /* Linkers write files with this ending too. */
    if (!sw_source_map_detect(sw_buffer_slice(map)))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "it is not JSON, and so no source map");
    sw_buffer_put(script_path, sw_slice_of(path, strlen(path) - strlen(MAP_ENDING)));
    const char *beside = sw_buffer_text(script_path);
    return key_of(beside).inode ? sw_input_read(beside, TEXT_BYTES_MAX, script, error) : SW_OK;
}

sw_status sw_script_files_read(sw_script_files *files, const char *path, sw_index *index, sw_error *error)
{
    sw_buffer script = {0};
    sw_buffer map = {0};
    sw_buffer other_path = {0};
    sw_status status = sw_path_is_script(path) ? read_with_map(files, path, &script, &map, &other_path, error)
                                               : read_with_script(files, path, &script, &map, &other_path, error);
    if (status == SW_OK)
        status = sw_source_map_read(sw_buffer_slice(&map), sw_buffer_slice(&script), index, error);
    sw_buffer_free(&script);
    sw_buffer_free(&map);
    sw_buffer_free(&other_path);
    return status;
}

void sw_script_files_free(sw_script_files *files)
{
    sw_key_set_free(&files->used_maps);
}
