/* `stackwell symbols upload`. Each file is made into an index here, so only that travels, and the collector's limits
 * on a body and on reading ELF files do not apply to the file itself. */
#pragma once

#include "cli/remote.h"

/* What a source map or a ProGuard map is for. Each may be NULL. */
typedef struct {
    const char *service;
    const char *release;
    const char *uuid;
} sw_map_settings;

/* Sends each file, and the debug files in and below each folder. Reports on each, and goes on after one that fails. */
sw_status sw_symbols_upload(sw_remote *remote, const sw_map_settings *maps, const char *const *paths, size_t count,
                            bool as_json, sw_error *error);
