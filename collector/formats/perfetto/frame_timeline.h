/* Android's frame timeline: for each frame of an app's layer or of the display, when it was expected and when it ran.
 */
#pragma once

#include "formats/perfetto/reader.h"

typedef struct sw_timeline_frame sw_timeline_frame;

/* Start zeroed. */
typedef struct {
    SW_VEC(sw_timeline_frame) frames;
    SW_KEYED_TABLE(int64_t) ends_ns; /* by cookie */
} sw_frame_timeline;

void sw_frame_timeline_read(sw_perfetto *in, sw_frame_timeline *timeline, sw_slice event);

/* Adds a render frame for each frame that ran, and frees the rest. */
void sw_frame_timeline_finish(sw_perfetto *in, sw_frame_timeline *timeline);
