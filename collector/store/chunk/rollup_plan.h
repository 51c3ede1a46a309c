/* Decides, before any row is written, which rollups a new chunk gets and which of them have stacks.
 *
 * There are up to three ladders: all series as one group, groups by the labels that have few values, and each series
 * alone. A group's uploads are divided by their starts into aligned intervals, and those into the narrower ones of the
 * next rung for as long as they hold enough uploads. Totals are cheap, so every rollup has them. Stacks are not: they
 * go to the rollups that are expected to cut the most rows, within a share of the chunk's rows for each ladder. */
#pragma once

#include "store/chunk/plan.h"

#define SW_NO_ROLLUP UINT32_MAX
/* Stacks must have this many times fewer rows than their uploads, or more where a ladder's share runs out. */
#define SW_ROLLUP_CUT_MIN 4

typedef struct {
    uint32_t parent; /* or SW_NO_ROLLUP */
    uint32_t upload_count;
    uint64_t sample_rows;
} sw_planned_rollup;

/* A zeroed one is empty. */
typedef struct {
    size_t ladder_count;
    sw_ladder ladders[SW_LADDERS_MAX];
    uint32_t *leaves[SW_LADDERS_MAX];  /* by upload: the narrowest rollup that holds it */
    SW_VEC(sw_rollup) rollups;         /* with only their widths, groups, descendants and `has_stacks` */
    SW_VEC(sw_planned_rollup) planned; /* beside those */
    SW_VEC(sw_level_run) level_runs;
    int64_t hold_unit_ns; /* divides every own hold */
    sw_arena arena;
} sw_rollup_plan;

/* False when memory runs out; it must be freed either way. */
bool sw_rollup_plan_make(const sw_chunk_plan *chunk, sw_rollup_plan *plan);
void sw_rollup_plan_free(sw_rollup_plan *plan);
