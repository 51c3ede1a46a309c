/* A head: uploads in memory that share one set of symbols, until they are sealed into a chunk.
 *
 * Only the holder of its partition's lock changes it, and only by appending. A view is what it held at one instant,
 * and is read without any lock: while a view exists, tables that outgrow their memory move and leave the old copy. */
#pragma once

#include <stdatomic.h>

#include "base/key_set.h"
#include "model/importer.h"
#include "store/journal/journal.h"
#include "store/segment.h"

#define SW_HEAD_BLOCK_UPLOADS 256

/* Every head's first code frame is the mark of a cut stack, which also stands for stacks that damage has lost. */
#define SW_HEAD_CUT_MARK 1

typedef struct {
    sw_upload header;
    sw_slice tables; /* packed one after another, in the order of their bits in the header; or see deferred.h */
    size_t total_count;
    int64_t totals[]; /* of each sample type, or SW_ABSENT; the tables' bytes follow */
} sw_head_upload;

typedef struct sw_head {
    atomic_size_t users; /* its partition, and each view */
    struct sw_head *newer;
    int64_t first_number;
    int64_t created_ns; /* monotonic */
    sw_journal_mark journal_mark;

    bool is_deferred; /* deferred.h; the next three are only for such a head */
    sw_journal_home journal;
    size_t body_bytes;         /* of its uploads, in the journal */
    atomic_size_t bodies_read; /* so far, by all readers */

    sw_interner interner;
    size_t journaled[SW_SYMBOL_KINDS]; /* how many of each kind the journal has, or has been given */
    size_t durable[SW_SYMBOL_KINDS];
    sw_key_set series;
    sw_key_set packed_layouts;
    SW_VEC(sw_layout) layouts;
    sw_key_set attribute_keys;

    SW_VEC(sw_head_upload *) uploads; /* the durable ones */
    SW_VEC(sw_summary) blocks;
    sw_summary summary;
    sw_arena upload_memory; /* apart from the short-lived blocks of requests, which it would otherwise fragment */
    size_t waiting;         /* uploads that are being made durable, for which there is room in the arrays above */
    SW_VEC(void *) old_tables;
    size_t pinned_bytes; /* once it is sealed */
} sw_head;

/* NULL when memory runs out. */
sw_head *sw_head_create(int64_t first_number, sw_journal_mark journal_mark);
void sw_head_release(sw_head *head);
size_t sw_head_bytes(const sw_head *head);

/* From now on its memory serves only its views. */
void sw_head_note_sealed(sw_head *head);

/* Symbols are imported between these two. If the first gives false, only the second is called. */
bool sw_head_begin_import(sw_head *head, const sw_symbols *source, sw_importer *importer);
sw_status sw_head_end_import(sw_head *head, sw_importer *importer, sw_error *error);

/* Interns the recording's symbols, rewrites its tables to match, and fills in the header's references. */
sw_status sw_head_intern(sw_head *head, sw_recording *recording, sw_upload *header, sw_error *error);

/* Finds or adds the series and the layout, and sets the header's positions of them. */
sw_status sw_head_place(sw_head *head, sw_slice series, sw_slice layout, sw_upload *header, sw_error *error);

/* Notes the keys of the attributes from `first` on. False when memory runs out. */
bool sw_head_note_keys(sw_head *head, size_t first);

/* It lives as long as the head, whether or not it is added. NULL when memory runs out. */
sw_head_upload *sw_head_upload_create(sw_head *head, const sw_upload *header, const int64_t *totals, size_t total_count,
                                      sw_slice tables);

/* Makes room for one more waiting upload. False when memory runs out. */
bool sw_head_expect(sw_head *head);

/* Ends one expectation by adding the upload, which is now durable. */
void sw_head_add(sw_head *head, sw_head_upload *upload);

typedef struct {
    sw_head *head;
    sw_summary summary;
    sw_symbols symbols;
    sw_directory directory;
    sw_head_upload *const *uploads;
    sw_arena copies;
} sw_head_view;

/* With the partition's lock held. False when memory runs out. The view must be released either way. */
bool sw_head_take_view(sw_head *head, sw_head_view *view);
void sw_head_view_release(sw_head_view *view);
