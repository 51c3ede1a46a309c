/* Pyroscope's profile type ids, "name:sample_type:sample_unit:period_type:period_unit", which saved dashboards hold as
 * literal text.
 *
 * A recording that came as Pyroscope takes them states the ids that it would have there, in its layout's `type_ids`.
 * A type that Stackwell added, such as the `samples` that follow from `cpu` and the period, then has none. In any other
 * layout each type has an id, made from the layout's names. */
#pragma once

#include "model/recording.h"

typedef struct {
    sw_slice name;
    sw_slice sample_type;
    sw_slice sample_unit;
    sw_slice period_type; /* these two may be empty */
    sw_slice period_unit;
} sw_profile_type;

/* The parts of a type's id, which borrow from the layout. False if it has none. */
bool sw_profile_type_of(const sw_layout *layout, size_t type, sw_profile_type *id);

void sw_profile_type_write(const sw_profile_type *id, sw_buffer *out);

/* The name that Pyroscope gives a pprof profile with these types. `display_names` has one for each type, which may be
 * empty; NULL stands for those that apply when a sender states none. */
sw_slice sw_profile_name_guess(const sw_layout *layout, const sw_slice *display_names);

/* States the id of a type of a recording that is not yet finished. A colon within a part becomes "_". */
void sw_profile_type_state(sw_recording *recording, size_t type, sw_profile_type id);

/* Names the recording's profile, and states for each type that it has so far the id that its layout gives. */
void sw_profile_types_state(sw_recording *recording, sw_slice name);
