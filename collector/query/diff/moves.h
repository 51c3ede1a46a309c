/* Cost that has only moved from one function to another: by a new name, by inlining, or by the reverse of that. */
#pragma once

#include "query/diff/blame.h"
#include "query/diff/matching.h"

/* Hands the base's part of such cost to the function that has it in the candidate, in the table's cells, and notes it
 * in the functions. If `*moved` is then set, the estimates are out of date. False when memory runs out. */
bool sw_moves_apply(const sw_evidence *evidence, const sw_matching *matching, sw_diff_functions *functions,
                    sw_diff_table *table, bool *moved);
