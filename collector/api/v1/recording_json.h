/* One recording as a reply. docs/recordings.md describes it. */
#pragma once

#include "query/recording/load.h"

/* Writes the header, "attributes", "counts", "tracks" and "timeline" into the open object. */
void sw_recording_write(const sw_loaded_recording *loaded, sw_json_writer *json);
