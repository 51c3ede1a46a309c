/* Adds up a new chunk's samples into rollups.
 *
 * The uploads are divided by their starts into a few intervals of about equal numbers, so one stray time cannot spoil
 * the rest. An interval's rollup is kept only if it has a quarter of the rows that it stands for, or fewer. */
#pragma once

#include "store/chunk/table_codec.h"
#include "store/segment.h"

#define SW_ROLLUPS_MAX 8

typedef struct sw_rollup_builder sw_rollup_builder;

/* `starts` has every upload's, and is sorted here. Stacks are handles below `stack_count`. The layouts must outlive
 * the builder. NULL when memory runs out. */
sw_rollup_builder *sw_rollup_builder_create(int64_t *starts, size_t upload_count, uint64_t sample_rows,
                                            size_t stack_count, const sw_layout *layouts, size_t layout_count);
void sw_rollup_builder_destroy(sw_rollup_builder *builder);

/* An interval whose sums overflow, or do not fit in memory, just gets no rollup. */
void sw_rollup_builder_add(sw_rollup_builder *builder, const sw_upload *upload, const sw_table *samples);

/* Encodes the rollup of one interval, below SW_ROLLUPS_MAX, if it is worth keeping. `rollup` borrows from the builder.
 */
bool sw_rollup_builder_finish(sw_rollup_builder *builder, size_t interval, sw_rollup *rollup,
                              sw_table_streams *streams);
