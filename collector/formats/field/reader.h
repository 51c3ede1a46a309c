/* What the parts of the Field reader share. A value that is out of range fails the snapshot's document. */
#pragma once

#include "base/id_map.h"
#include "encoding/json/reader.h"
#include "formats/field/step.h"

typedef struct {
    sw_recording *recording;
    const sw_upload_options *options;
    sw_json snapshot;
    bool is_saved_file;
    sw_field_page *page;
    sw_id_map lanes; /* both from Field's ids to tracks */
    sw_id_map threads;
    sw_id *lane_boxes; /* both by track, from 0 */
    sw_id *lane_kinds;
    sw_id tick_key;
    size_t sample_columns[4];
    SW_VEC(sw_id) path;
} sw_field_reader;

/* A member of the snapshot. */
sw_json sw_field_member(const sw_field_reader *in, const char *name);

/* Room for one item for each element of the array; or NULL, which ends the reading. */
void *sw_field_allocate_for(sw_field_reader *in, sw_json array, size_t item_size);

/* Looks up the names, of which the first `required` must be there. */
bool sw_field_pick(sw_json object, const char *const *names, sw_json *values, size_t count, size_t required);

/* In nanoseconds; SW_ABSENT if not set. */
int64_t sw_field_time(sw_json milliseconds);

/* A count or an id, which is not negative; 0 if not set. */
int64_t sw_field_count(sw_json value);

/* The interned string, or `fallback` if it is not set. */
sw_id sw_field_text(sw_field_reader *in, sw_json value, const char *fallback);

/* Reads `stackFrames` and `stackSamples`. */
void sw_field_read_samples(sw_field_reader *in);
