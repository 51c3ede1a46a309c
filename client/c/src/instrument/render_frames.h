/* Render frames and pauses: the intervals of which a thread has one at a time. */
#pragma once

#include "instrument/context.h"

/* Records the thread's open render frame, if it has one, as unfinished. */
void sw_render_frame_abandon(sw_thread_context *context);
