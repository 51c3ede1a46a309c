/* `stackwell symbols upload`. Each file is made into an index here, so only that travels, and the collector's limits
 * on a body and on reading ELF files do not apply to the file itself. */
#pragma once

#include "cli/remote.h"

/* Sends each file, and the debug files in and below each folder. Reports on each, and goes on after one that fails. */
sw_status sw_symbols_upload(sw_remote *remote, const char *const *paths, size_t count, sw_error *error);
