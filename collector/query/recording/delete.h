/* Deletes whole recordings. A recording is in a range if it starts there. */
#pragma once

#include "query/scan/scan.h"
#include "store/sink.h"

typedef struct {
    sw_sink *sink;
    const sw_identity *id; /* the one to delete, from a scan without a selector; or NULL for all that are selected */
    sw_slice search;       /* as in the list */
    /* Removes the files that are kept beside uploads that came as crash reports. */
    sw_status (*remove_files)(sw_source *source, sw_slice tenant, const sw_identity *uploads, size_t count,
                              sw_error *error);
} sw_deletion_spec;

typedef struct {
    int64_t recordings;
    int64_t uploads;
} sw_deletion;

/* Deletes what sw_recordings_list lists. It deletes nothing if the selector requires no label, or if that would take
 * records which the selector rules out. */
sw_status sw_recordings_delete(sw_scan *scan, const sw_deletion_spec *spec, sw_deletion *deleted, sw_error *error);

/* Fails as deleting the scan's selection would be refused, and changes nothing. */
sw_status sw_recordings_check_deletable(sw_scan *scan, sw_slice search, sw_error *error);
