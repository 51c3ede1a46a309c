/* From an upload's bytes to a valid recording. A new format is one new file, and one row in format_table.c. */
#pragma once

#include "base/cursor.h"
#include "model/recording.h"
#include "model/upload_options.h"

struct sw_decoded;
struct sw_json_outline;

/* Fills in an empty recording from bytes that are no longer compressed. It keeps no state and does no I/O. A failure
 * names the cause and the place. It need not check its own references: sw_recording_finish follows. */
typedef sw_status sw_format_reader(sw_slice input, const sw_upload_options *options, sw_recording *recording,
                                   sw_error *error);

/* The same for a file that holds any number of recordings. The first is there, and sw_decoded_append adds more. */
typedef sw_status sw_format_several_reader(sw_slice input, struct sw_decoded *first, sw_error *error);

typedef struct {
    const char *name; /* for `format=` and the reply */
    /* Exactly one of these is set. JSON formats are told apart by their top-level shape, which is found once. */
    bool (*recognises)(sw_slice input);
    bool (*recognises_json)(const struct sw_json_outline *outline);
    /* And one of these. */
    sw_format_reader *read;
    sw_format_several_reader *read_several;
} sw_format;

/* In the order in which they are tried. */
extern const sw_format *const sw_formats[];
extern const size_t sw_format_count;

/* How a step's input travels to the process that runs it. Both are NULL if the step follows from the recording. */
typedef struct {
    void (*write)(const sw_recording *recording, sw_buffer *out);
    /* Sets the recording's step, which borrows what is read. The recording has its capture and its valid tables. */
    sw_status (*read)(sw_cursor *in, sw_recording *recording, sw_error *error);
} sw_step_codec;

extern const sw_step_codec sw_step_codecs[SW_STEP_KINDS];
