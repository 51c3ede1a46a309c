/* Adds up a new chunk's uploads into the rollups that rollup_plan.h chooses.
 *
 * On each ladder, an upload's rows go only into the narrowest rollup that has stacks. When a rollup's last upload has
 * come, its stacks are written, added to the next wider one's, and freed. Uploads arrive roughly in order of time, so
 * few are open at once. One whose sums overflow, or do not fit in memory, just has no stacks. */
#pragma once

#include "store/chunk/format.h"
#include "store/chunk/plan.h"
#include "store/chunk/table_codec.h"

typedef struct sw_rollup_builder sw_rollup_builder;

/* Writes one rollup's tables as a section. */
typedef sw_status sw_rollup_output(void *context, sw_table_streams *streams, sw_section_place *place, sw_error *error);

/* The plan must outlive the builder. NULL when memory runs out. */
sw_rollup_builder *sw_rollup_builder_create(const sw_chunk_plan *plan, sw_rollup_output *output, void *context);
void sw_rollup_builder_destroy(sw_rollup_builder *builder);

/* Takes each of the plan's uploads in order, with the new chunk's positions and handles. */
sw_status sw_rollup_builder_add(sw_rollup_builder *builder, const sw_upload *upload, const sw_table *samples,
                                sw_error *error);

/* After the last upload: sets the directory's rollups, ladders and level runs, which borrow from the builder. */
void sw_rollup_builder_list(const sw_rollup_builder *builder, sw_chunk_directory *directory);
