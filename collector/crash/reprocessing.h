/* Reprocessing: the stacks of minidumps that were walked again because symbols changed after the crash was stored.
 *
 * They are kept in memory, each distinct one once. A query writes those that it made to one of the store's files, so
 * that a restart need not read every dump again. Losing any of this costs only time. Any thread may call these. */
#pragma once

#include "crash/grouping/facts.h"
#include "model/recording.h"
#include "symbols/resolver.h"

typedef struct sw_crash_walks sw_crash_walks;

/* NULL when memory runs out. Past `bytes_max`, further walks are not kept. */
sw_crash_walks *sw_crash_walks_create(sw_source *source, size_t bytes_max);
void sw_crash_walks_destroy(sw_crash_walks *walks);

/* The last walk that was kept for the upload, which lives as long as the walks do, and its number from 1; or 0. A
 * number's walk never changes. */
sw_status sw_crash_walks_find(sw_crash_walks *walks, sw_slice tenant, const sw_upload *upload, uint32_t *number,
                              sw_slice *walk, sw_error *error);

/* Keeps it if there is room. An upload that has no walk may keep an event's reading (crash/regrouping.h) instead. */
void sw_crash_walks_keep(sw_crash_walks *walks, sw_slice tenant, const sw_upload *upload, sw_slice walk);

/* Fills an empty recording from the upload's report. SW_ERR_NOT_FOUND if that is gone or damaged, and SW_ERR_IO if it
 * cannot be read for now. */
sw_status sw_crash_walks_read_report(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload,
                                     sw_recording *recording, sw_error *error);

/* Walks the upload's dump, and replaces what `walk` holds. It fails as the call above does. A walk for which symbols
 * could not be read is not kept, and the resolver's `unreadable` gains their names. */
sw_status sw_crash_walks_redo(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload, sw_buffer *walk,
                              sw_error *error);

/* A flag that a scan raises when it has left old events unread. It is never lowered. */
void sw_crash_walks_set_behind(sw_crash_walks *walks);
bool sw_crash_walks_is_behind(const sw_crash_walks *walks);

/* Writes the tenant's walks that are not on disk yet. */
void sw_crash_walks_save(sw_crash_walks *walks, sw_slice tenant);

/* Whether a walk was made with the symbols that there are now. */
sw_status sw_crash_walk_is_current(sw_slice walk, const sw_resolver *resolver, bool *is_current, sw_error *error);

/* Gives the facts, which have one exception, the code frames of the walk. They borrow from the walk and the resolver.
 */
sw_status sw_crash_walk_name(sw_slice walk, sw_resolver *resolver, sw_crash_facts *facts, sw_error *error);
