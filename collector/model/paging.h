/* Joins the pages of one capture, so that each record is stored once however the pages repeat, overlap or are ordered.
 *
 * A reader turns a page into a recording as if it stood alone, and gives it a step that calls sw_paging_join. That
 * leaves out what earlier pages brought, and puts every page on one clock:
 *
 *     spans, render frames   are known by their ids, which number them within the capture
 *     samples                are known by position or content: see paged_samples.h
 *     pauses, sources        come whole on a page, in lists that only grow
 *     counters, losses       are running totals, of which the increase is passed on
 */
#pragma once

#include "model/paged_samples.h"
#include "model/upload_options.h"

typedef struct {
    /* If it is still recording: how long the capture will have lasted at most. Otherwise 0. */
    int64_t longest_ns;
    sw_sample_page samples;
} sw_page;

/* Sets the recording's capture and key, and all of its step but `run` and `input`. */
void sw_paging_plan(sw_recording *recording, sw_slice capture_id, sw_slice input, const sw_upload_options *options);

/* Reads its part of the capture's state from `previous`, which is empty for the first page to arrive, and appends the
 * new state to `next`. The caller's own state may follow in both. `has_all_samples` says that no more can come. */
sw_status sw_paging_join(sw_recording *recording, const sw_page *page, sw_cursor *previous, sw_buffer *next,
                         bool *has_all_samples, sw_error *error);

/* The failure for state that cannot be read. */
sw_status sw_paging_refuse_state(sw_error *error);
