/* A recording: what one process did over an interval, and the calls that build one.
 *
 * A format's reader fills it in, sw_recording_finish validates it, and the store applies it. Running out of memory
 * is sticky: the calls here then return 0, and sw_recording_finish fails. A reader need only check
 * sw_recording_failed before it indexes a table with an id that it was given. */
#pragma once

#include "base/hash.h"
#include "base/status.h"
#include "model/interner.h"
#include "model/labels.h"
#include "model/layout.h"
#include "model/tables.h"

/* What is missing from a recording. Stored with it, and added up in every answer. */
typedef struct {
    int64_t dropped_samples;
    int64_t dropped_spans;
    int64_t dropped_other;
    int64_t paused_ns;   /* the recorder was paused */
    int64_t overhead_ns; /* what the recorder cost its host */
    int64_t repairs;
    int64_t skipped_records;  /* they were in the upload, and its reader left them out */
    int64_t left_out_uploads; /* its amounts could not be counted */
    int64_t baseline_uploads; /* it only set the baseline of cumulative counters */
} sw_losses;

/* The attribute of a whole recording that names the file from which it came. */
#define SW_FILE_NAME_KEY "file_name"

typedef struct sw_recording sw_recording;

/* The numbers are sent on the cluster's topic. */
typedef enum {
    SW_STEP_NONE = 0,
    SW_STEP_CUMULATIVE = 1,
    SW_STEP_FIELD_PAGE = 2,
    SW_STEP_KINDS,
} sw_step_kind;

/* Work that needs what earlier uploads left behind: a counter's baseline, or the pages of a capture seen so far.
 *
 * The store runs it once the upload is known not to be a repeat, with the state last saved under `key` in the same
 * service (empty if none). It may change the recording, which must stay valid. What it writes to `next`, if
 * anything, commits with the upload and is kept for `lifetime_ns`. On failure nothing is stored. */
typedef struct {
    sw_step_kind kind;
    sw_status (*run)(sw_recording *recording, sw_slice previous, sw_buffer *next, sw_error *error);
    sw_identity key;
    int64_t lifetime_ns;
    void *input;         /* whatever else `run` needs from the reader; lives in the recording's arena */
    bool may_lack_state; /* set by the store: there is no state, but one may have been lost to damage or for room */
} sw_step;

struct sw_recording {
    /* Set by the reader. */
    sw_interner interner;
    sw_table tables[SW_TABLES];
    sw_layout layout;
    SW_VEC(sw_label) labels;
    int64_t start_ns;    /* Unix time, or SW_ABSENT if the format states none */
    int64_t duration_ns; /* or SW_ABSENT, and then it lasts until its last record ends */
    int64_t period;      /* in layout.period_unit; or 0 */
    sw_id attributes;    /* facts about the whole recording */
    sw_losses losses;
    sw_identity key;     /* made from the format's own id for this upload, if it has one */
    sw_identity capture; /* made from the id that the pages of one capture share, if it is such a page */
    sw_step step;
    bool borrows_input;   /* its strings point into the bytes that it was read from */
    bool symbols_checked; /* the reader has checked every reference among its symbols itself */
    bool holds_nothing;   /* it is a valid reply that says "no recording": nothing is stored */

    /* Set by sw_recording_finish, which also scopes `capture` to the tenant and service. */
    sw_slice tenant;
    sw_slice service;
    sw_slice series; /* packed labels */
    int64_t arrival_ns;
    bool states_time; /* otherwise `start_ns` was made from the arrival */
    sw_identity identity;
    uint64_t content_hash; /* tells a retry from another upload under the same key; 0 if there is no key */
    bool repeatable;       /* a retry will have the same identity */
    bool once;             /* it is a repeat for as long as its original is kept, even if it states no time */
    bool admitted;         /* the sink has said that it takes it, with the rest of its upload */

    /* Set by the step for cumulative counters: its amounts built up over this long before `start_ns`. */
    int64_t accrued_ns;

    sw_arena arena;
    SW_VEC(const char *) warnings;
    SW_VEC(const char *) warning_formats;
};

/* NULL when memory runs out. */
sw_recording *sw_recording_create(void);
void sw_recording_destroy(sw_recording *recording);

static inline bool sw_recording_failed(const sw_recording *recording)
{
    return recording->interner.failed;
}

/* Records that memory ran out. */
static inline void sw_recording_fail(sw_recording *recording)
{
    recording->interner.failed = true;
}

/* Adds a warning to the reply. Only the first with each `format` is kept, so a loop may call it freely. */
void sw_recording_warn(sw_recording *recording, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A warning that also counts as a repair in `coverage`. */
#define SW_RECORDING_REPAIRED(recording, ...) \
    ((recording)->losses.repairs++, sw_recording_warn((recording), __VA_ARGS__))

/* A warning that `count` records were left out, which makes the answers that cover the recording incomplete. */
#define SW_RECORDING_SKIPPED(recording, count, ...) \
    ((recording)->losses.skipped_records += (int64_t)(count), sw_recording_warn((recording), __VA_ARGS__))

/* The text itself if it is valid UTF-8 of at most `bytes_max`; otherwise a repaired copy in the arena, with a warning.
 */
sw_slice sw_recording_clean(sw_recording *recording, sw_slice text, size_t bytes_max);

/* A clean copy of a name that lives as long as the recording, for its layout. */
sw_slice sw_recording_keep(sw_recording *recording, sw_slice text);

/* Cleans a name and interns it. Other symbols go through sw_intern_* on `interner`. */
sw_id sw_recording_string(sw_recording *recording, sw_slice text);

/* The root to hang a stack from when its outer callers are missing. */
sw_id sw_recording_cut_root(sw_recording *recording);

/* Each appends to `list`, which may be 0, and returns the longer list. `key` is a string's id. */
sw_id sw_recording_text_attribute(sw_recording *recording, sw_id list, sw_id key, sw_id text);
sw_id sw_recording_integer_attribute(sw_recording *recording, sw_id list, sw_id key, int64_t value);
sw_id sw_recording_real_attribute(sw_recording *recording, sw_id list, sw_id key, double value);
sw_id sw_recording_flag_attribute(sw_recording *recording, sw_id list, sw_id key, bool value);

/* Returns the row's number, counted from 1, which is how other rows refer to it. */
sw_id sw_recording_add(sw_recording *recording, const sw_row *row);

/* Replaces a label of the same name. An empty value removes it. */
sw_status sw_recording_set_label(sw_recording *recording, sw_slice name, sw_slice value, sw_error *error);

/* Adds the next sample type, whose values go in `*column` of the samples. Its name is made canonical, and times in any
 * unit become nanoseconds when the recording is finished. */
sw_status sw_recording_add_type(sw_recording *recording, sw_sample_type type, size_t *column, sw_error *error);

/* The earliest and latest instants of the recording and its records, as offsets from its start. */
void sw_recording_extent(const sw_recording *recording, int64_t *first_ns, int64_t *last_ns);
