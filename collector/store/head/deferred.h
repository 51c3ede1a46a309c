/* Deferred heads. A head's symbols take a megabyte or more, so only a few hundred services can have theirs in memory,
 * and sealing them again for every upload or two costs ten times what the upload does.
 *
 * So a deferred head holds only what lists its uploads: headers, series, layouts, totals, the uploads' own attributes
 * and the keys of all others. Each upload's body, which is its symbols and its tables as they came, stays in its
 * journal record. Bodies are interned together when a query wants rows or symbols, and once more to be sealed.
 * The journal must keep a deferred head's records for as long as there is a view of it. */
#pragma once

#include "store/head/head.h"

/* What a deferred upload has in place of its tables. */
typedef struct {
    sw_journal_place place;
    uint64_t size;
    uint64_t checksum;
} sw_deferred_body;

/* In place of sw_head_intern: interns only what the head keeps. */
sw_status sw_deferred_intern(sw_head *head, const sw_recording *recording, sw_upload *header, sw_error *error);

/* The body's place counts from the start of its record, until this is told where the journal has put that. */
void sw_deferred_locate(sw_head_upload *upload, sw_journal_place record);

/* What a view of a deferred head lacks. A zeroed one is empty. */
typedef struct {
    sw_interner interner; /* begins with the view's symbols, under the same ids */
    sw_slice *tables;     /* by upload, as in an ordinary head; `data` is NULL for one that was given up */
    sw_arena memory;
} sw_deferred_content;

/* A damaged body gives SW_ERR_CORRUPT; or with `salvage`, is logged and given up. It must be freed either way. */
sw_status sw_deferred_read(const sw_head_view *view, bool salvage, sw_deferred_content *content, sw_error *error);
void sw_deferred_content_free(sw_deferred_content *content);
