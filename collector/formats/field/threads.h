/* What Field leaves to be worked out from its spans: their parents, and the threads of render frames. */
#pragma once

#include "base/id_map.h"
#include "model/recording.h"

/* The row of the thread with this id, which is added if it is new; 0 for Field's -1. `threads` maps ids to rows. */
sw_id sw_field_thread(sw_recording *recording, sw_id_map *threads, int64_t thread_id);

/* Puts a render frame on a thread, which is thereby a main thread. */
void sw_field_place_render_frame(sw_recording *recording, size_t row, sw_id thread);

/* A span's parent is the next to end on its thread that is one level shallower. One on a later page is not found. */
void sw_field_find_parents(sw_recording *recording);

/* A box's code ends one render frame and begins the next from inside one of its spans. So its render frames get the
 * thread on which most spans of the box hold such a boundary or, failing that, the only one on which the box ran.
 * `boxes` gives each lane's box as a string's id, by the lane's row from 0. */
void sw_field_find_render_threads(sw_recording *recording, const sw_id *boxes);
