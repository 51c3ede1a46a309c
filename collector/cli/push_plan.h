/* Which files `push` sends, and in what order. */
#pragma once

#include "cli/options.h"
#include "model/upload_options.h"

/* The most that a file may hold, before and after inflating. The collector has limits of its own. */
#define SW_PUSH_BYTES_MAX ((size_t)2 << 30)

typedef struct {
    const char *path;
    size_t position;   /* as given */
    bool named;        /* on the command line, rather than found in a directory */
    sw_buffer content; /* kept only from a pipe, which cannot be read again */

    /* Found by reading it as the collector would. */
    int64_t start_ns;         /* SW_ABSENT if it states no time, or could not be read */
    bool repeatable;          /* the collector would recognise it if it came again */
    const char *local_format; /* its format, if that is one whose addresses are named here */
    const char *skip_reason;  /* set if it came from a directory and is no profile */
    const char *counters;     /* see sw_cumulative_kind */

    /* Set by sw_push_processes_find. */
    bool is_cumulative; /* it is one of several from one process */
    const char *origin; /* the path of that process's first file, if other processes' files are pushed too */

    bool settled; /* stored, skipped or failed for good */
} sw_push_file;

/* A zeroed plan is empty. */
typedef struct {
    SW_VEC(sw_push_file) files;
    sw_arena text;
} sw_push_plan;

/* Adds a file, or all that a directory holds but hidden files, in natural order. One that cannot be read is added
 * too, and fails in its turn. */
sw_status sw_push_plan_add(sw_push_plan *plan, const char *path, sw_error *error);

/* Reads each file, and puts those that state a time in order of it: counters and pages build on earlier ones. The
 * others keep their places. */
sw_status sw_push_plan_order(sw_push_plan *plan, const sw_upload_options *options, sw_error *error);

/* Appends the file's bytes. */
sw_status sw_push_file_read(sw_push_file *file, sw_buffer *out, sw_error *error);

void sw_push_plan_free(sw_push_plan *plan);
