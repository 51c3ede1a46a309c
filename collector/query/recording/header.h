/* What is known about a recording without reading its records. The pages of a capture add up to one header. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    sw_identity id;
    int64_t start_ns;
    int64_t duration_ns;
    int64_t arrival_ms; /* of its last upload */
    int64_t upload_count;
    int64_t tables;
    int64_t period;
    sw_losses losses;
    sw_buffer labels; /* packed */
    sw_buffer layout; /* packed; that of the upload with the most sample types */
    size_t type_count;
    sw_buffer file_name; /* empty if none was given */
} sw_recording_header;

/* Empty if none was given. It is valid until the segment ends. */
sw_status sw_visit_file_name(sw_visit *visit, sw_slice *name, sw_error *error);

/* Adds the visit's upload to a header, which starts zeroed. */
sw_status sw_recording_header_add(sw_recording_header *header, sw_visit *visit, sw_error *error);

/* Adds a header of later uploads of the same recording, and frees it. */
void sw_recording_header_merge(sw_recording_header *into, sw_recording_header *from);

void sw_recording_header_free(sw_recording_header *header);
