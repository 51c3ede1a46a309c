/* Turns one process's samples of every kind into rows of a batch, and keeps what later ones refer to. */
#pragma once

#include "base/options.h"
#include "record/live_heap.h"
#include "record/waits.h"

/* Set the live heap's table, and zero the rest. */
typedef struct {
    sw_live_heap live_heap;
    sw_waits waits;
} sw_sample_rows;

/* Returns the periods of CPU that it stands for. */
uint32_t sw_sample_rows_add(sw_sample_rows *rows, const sw_sample *sample, const sw_options *options, sw_batch *batch);

void sw_sample_rows_free(sw_sample_rows *rows);
