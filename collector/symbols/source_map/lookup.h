/* The symbolizer for source maps. */
#pragma once

#include "base/status.h"
#include "symbols/index.h"
#include "symbols/place.h"

/* How sure it is that a map is of the script that a code frame ran. A wrong map would give wrong names, so the less
 * sure that is, the better the code frame must fit the script. */
typedef enum {
    SW_MATCH_FILE,     /* it must be at the start of a mapped token, in a function that is not called otherwise */
    SW_MATCH_POSSIBLE, /* the same, or anywhere in a function of its own name */
    SW_MATCH_LIKELY,   /* it must not be in a function that is called otherwise */
    SW_MATCH_CERTAIN,
} sw_map_match;

/* The segment that covers a position, or NULL if that has no source. */
const sw_map_segment *sw_source_map_segment(const sw_map_tables *maps, sw_text_position at);

/* False if the map says nothing of the place. `found` borrows from the index and from `given`. */
bool sw_source_map_name(const sw_index *index, sw_map_match match, const sw_source_place *given,
                        sw_source_place *found);

/* Replaces `text` with that of an original file, as valid UTF-8; with nothing if the map has none. */
sw_status sw_source_map_text(const sw_index *index, sw_slice file, sw_buffer *text, sw_error *error);
