/* What the journal holds for one upload: all that must be added to its head, as it was after the upload before it.
 * So a symbol is written once for each head, and the record of a typical profile is a kilobyte or two.
 * The record of a deferred head (deferred.h) has the upload's own symbols before its tables, which refer to those. */
#pragma once

#include "store/chunk/table_codec.h"
#include "store/head/head.h"
#include "store/step_states.h"

/* The start of a record: enough to tell whether the rest is needed. */
typedef struct {
    sw_slice tenant;
    sw_slice service;
    int64_t head_number; /* the first number of its head */
    bool is_deferred;    /* stored as the sign of that */
    sw_upload header;
    sw_slice series; /* packed, since the header's positions of them are not kept */
    sw_slice layout;
    sw_slice state; /* sw_step_state_write of what its step saved; or empty */
} sw_record_label;

/* Appends the record, with the head's symbols that are not journaled yet, and makes the upload that it stands for.
 * The recording's tables are freed as they are packed. NULL when memory runs out. */
sw_head_upload *sw_record_write(const sw_record_label *label, sw_head *head, sw_recording *recording, sw_buffer *out);

/* Borrows from the record. False if it is damaged. */
bool sw_record_read_label(sw_cursor *record, sw_record_label *label);

/* Validates the rest of the record and adds it to a head that recovery is rebuilding. Symbols that belonged to records
 * lost to damage become placeholders, so that later uploads keep their totals. `end` is the place just past the record.
 */
sw_status sw_record_restore(sw_cursor *record, const sw_record_label *label, sw_journal_place end, sw_head *head,
                            sw_error *error);

/* Decodes and validates the `present` tables (SW_BIT) that a record ends with, each into its place in `decoded`. With
 * NULL for that, it only validates. */
sw_status sw_record_read_tables(sw_cursor tables, uint32_t present, const sw_symbols *symbols,
                                sw_decoded_table decoded[SW_TABLES], sw_error *error);
