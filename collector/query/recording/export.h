/* A loaded recording as a file for another viewer. */
#pragma once

#include "query/recording/load.h"

typedef struct {
    sw_status (*write)(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error);
    const char *content_type;
    const char *suffix;
    bool only_samples;
} sw_recording_format;

/* They are in the same order, and the names end with NULL. */
extern const char *const sw_recording_format_names[];
extern const sw_recording_format sw_recording_formats[];

typedef struct {
    const sw_recording_format *format;
    sw_slice type; /* if empty, the first of the usual ones, or failing those of any, that the recording has some of */
    bool may_be_partial;
} sw_recording_export_spec;

/* Appends to `out`. `coverage` is that of the load. */
sw_status sw_recording_export(const sw_loaded_recording *loaded, const sw_coverage *coverage,
                              const sw_recording_export_spec *spec, sw_buffer *out, sw_error *error);
