/* The text of an original file that a profile's code frames are in, from the build that named them. */
#pragma once

#include "query/scan/scan.h"
#include "symbols/debug_id.h"

typedef struct {
    sw_debug_id debug_id; /* with several builds, the one whose samples in that file weigh most */
    size_t builds;
    sw_buffer text;
    bool is_pending; /* a symbol server is being asked for it */
} sw_source_text;

/* Fills an empty result, whose text must be freed either way. That stays empty if it is not known. */
sw_status sw_source_text_query(sw_scan *scan, sw_slice type, sw_slice file, sw_source_text *found, sw_error *error);
