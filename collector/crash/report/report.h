/* A crash report as its reporter sent it, whatever the protocol: files, annotations, and what the request said.
 *
 * It is stored as one zstd frame, or without that in a pack. Numbers are varints, and each text has its size in front:
 *
 *     1 (the version), arrival, stated time (both zigzag), service, event id, key, problem
 *     the number of labels, and each name and value; the same for the annotations
 *     the number of files, and each kind, name and size; then the files' bytes
 */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/status.h"
#include "base/vec.h"
#include "model/labels.h"

#define SW_REPORT_FILES_MAX 1024

/* The values are stored. */
typedef enum {
    SW_REPORT_ATTACHMENT,
    SW_REPORT_MINIDUMP,
    SW_REPORT_EVENT, /* a Sentry event, as JSON */
    SW_REPORT_FILE_KINDS,
} sw_report_file_kind;

typedef struct {
    sw_report_file_kind kind;
    sw_slice name;
    sw_slice content;
} sw_report_file;

typedef SW_VEC(sw_label) sw_report_pairs;

/* Its text need not be valid UTF-8. It borrows what is not in `arena` or `bytes`. A zeroed report is empty. */
typedef struct {
    int64_t arrival_ns;
    int64_t time_ns; /* what the request gave in place of the report's own; 0 for none */
    sw_slice service;
    sw_slice event_id; /* Sentry's: lower case, without dashes; or empty */
    sw_slice key;      /* the Idempotency-Key, or empty */
    sw_slice problem;  /* why its minidump could not be decompressed, or empty */
    sw_report_pairs labels;
    sw_report_pairs annotations;
    SW_VEC(sw_report_file) files;

    sw_arena arena;
    sw_buffer bytes;
} sw_crash_report;

/* A second minidump or event becomes an attachment. */
sw_status sw_crash_report_add_file(sw_crash_report *report, sw_report_file file, sw_error *error);

/* The first file of this kind, or NULL. */
const sw_report_file *sw_crash_report_file(const sw_crash_report *report, sw_report_file_kind kind);

/* The value of the last annotation with the first of these names that has one; `names` ends with NULL. */
sw_slice sw_crash_report_annotation(const sw_crash_report *report, const char *const *names);

/* Keeps the 32 hexadecimal digits of a UUID as the event id. Other text is ignored. False when memory runs out. */
bool sw_crash_report_set_event_id(sw_crash_report *report, sw_slice text);

/* Replaces a compressed minidump with its content. If that cannot be done it stays, and `problem` says why. */
sw_status sw_crash_report_decompress(sw_crash_report *report, size_t bytes_max, sw_error *error);

/* The same for a report and its retry: it leaves out the arrival. */
sw_identity sw_crash_report_digest(const sw_crash_report *report);

/* Appends to `out`. */
sw_status sw_crash_report_pack(const sw_crash_report *report, sw_buffer *out, sw_error *error);

/* Fills an empty report, which then borrows nothing. SW_ERR_CORRUPT if the bytes are not a report. */
sw_status sw_crash_report_unpack(sw_slice packed, sw_crash_report *report, sw_error *error);

/* The same two without compression. Writing fills an empty buffer, and is false if the report is too large or memory
 * runs out. A report that is read borrows the bytes. */
bool sw_crash_report_write(const sw_crash_report *report, size_t bytes_max, sw_buffer *out);
sw_status sw_crash_report_read(sw_slice plain, sw_crash_report *report, sw_error *error);

void sw_crash_report_free(sw_crash_report *report);
