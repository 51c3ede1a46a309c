/* Which stacks pass a test that looks only at their functions. Where a segment's rows hold call paths, the verdicts of
 * the service's earlier segments carry over, so its symbols are loaded only if it has a path that is new. */
#pragma once

#include "base/keyed_table.h"
#include "query/scan/scan.h"

/* Gives the verdict on every stack of the visit's segment, valid until it is called again. */
typedef sw_status sw_stack_judge(void *context, sw_visit *visit, const bool **by_stack, sw_error *error);

typedef struct {
    uint64_t identity_high;
    bool passes;
} sw_path_verdict;

/* For one scan and one test. A zeroed one is ready. */
typedef struct {
    const bool *passes; /* by what the segment's rows hold */

    uint64_t segment_serial;
    const sw_snapshot *partition;
    SW_KEYED_TABLE(sw_path_verdict) known; /* by the low half of the identity */
    SW_VEC(bool) by_path;
} sw_stack_verdicts;

/* Brings `passes` to the visit's segment. */
sw_status sw_stack_verdicts_prepare(sw_stack_verdicts *verdicts, sw_visit *visit, sw_stack_judge *judge, void *context,
                                    sw_error *error);
void sw_stack_verdicts_free(sw_stack_verdicts *verdicts);
