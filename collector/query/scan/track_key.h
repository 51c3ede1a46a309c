/* What makes two tracks in different pages of one capture the same track. */
#pragma once

#include "model/tables.h"

/* Appends the key: the track's kind and ids, or for want of a thread id its attribute "lane_id", or else its name. */
void sw_track_key_put(sw_buffer *key, const sw_symbols *symbols, const sw_table *tracks, size_t row);
