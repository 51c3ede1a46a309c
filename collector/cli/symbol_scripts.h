/* Pairs the scripts and source maps that `symbols upload` is given. */
#pragma once

#include "base/key_set.h"
#include "base/status.h"
#include "symbols/index.h"

/* Start with the operands. */
typedef struct {
    const char *const *operands;
    size_t operand_count;
    sw_key_set used_maps; /* by device and inode */
} sw_script_files;

/* Both go by the ending. */
bool sw_path_is_script(const char *path);
bool sw_path_is_script_map(const char *path);

/* Indexes a script with its map, or a map with the script beside it if there is one. SW_ERR_UNSUPPORTED for a script
 * that has no map, and SW_ERR_CONFLICT for a map that an earlier script has used. */
sw_status sw_script_files_read(sw_script_files *files, const char *path, sw_index *index, sw_error *error);

void sw_script_files_free(sw_script_files *files);
