/* Recordings in replies. Each function writes members of the open object. */
#pragma once

#include "encoding/json/writer.h"
#include "query/recording/load.h"

/* `layout` and `totals`, by type, stand in for the header's own if they are not NULL. */
void sw_recording_header_write(const sw_recording_header *header, const sw_layout *layout, const sw_sum *totals,
                               sw_json_writer *json);

/* The header, "attributes", "counts", "tracks" and "timeline". */
void sw_recording_write(const sw_loaded_recording *loaded, sw_json_writer *json);
