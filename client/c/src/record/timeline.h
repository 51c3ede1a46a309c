/* Turns the instrumentation's events into a batch's spans, render frames, pauses and points. */
#pragma once

#include "record/batch.h"

void sw_timeline_add(sw_batch *batch, const sw_event *event);
