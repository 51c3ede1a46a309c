/* Notes of profiles that never reached the store, and that nobody will send again: a failed scrape, a profile that was
 * shed, or an upload that a builder refused after its gateway had acknowledged it.
 *
 * A note is an upload without records whose format is SW_MISSED_FORMAT. It has the labels, times and sample types that
 * the profiles would have had, so it reaches the coverage of just the answers that lack them. */
#pragma once

#include "ingest/ingest.h"

/* Stores a note of `count` profiles, and waits until it is durable. `options` has their labels, start and duration. */
sw_status sw_ingest_missed(sw_ingest *ingest, const sw_upload_options *options, const sw_layout *layout, int64_t count,
                           sw_error *error);

/* Stores a note in place of a finished recording that the sink has refused. Doing so again adds nothing. */
sw_upload_outcome sw_sink_apply_missed(sw_sink *sink, const sw_recording *refused);
