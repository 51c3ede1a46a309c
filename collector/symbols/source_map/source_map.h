/* Makes an index of a source map (ECMA-426) and the script that it describes. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"

/* Whether a file that starts so may be a source map: a JSON object, perhaps after a guard against its being run. */
bool sw_source_map_detect(sw_slice head);

/* Appends the map that a script holds as a `data:` address. SW_ERR_NOT_FOUND if it has none. */
sw_status sw_source_map_of_script(sw_slice script, sw_buffer *map, sw_error *error);

/* Without `script`, which may be empty, the index has no functions. Its debug id is the first that there is of the one
 * that it has already, the script's, the map's, and a hash of the two. Its name is the map's `file`. JSON that is no
 * source map is SW_ERR_UNSUPPORTED. */
sw_status sw_source_map_read(sw_slice map, sw_slice script, sw_index *index, sw_error *error);
