/* A top list and a flame graph from packed stacks. Each is what the whole profile would have given, and takes memory
 * only for what is shown. `profile` has the totals and the divisor, and is given the code frames that are shown. */
#pragma once

#include "query/profile/flame.h"
#include "query/profile/packed_stacks.h"
#include "query/profile/top.h"

/* These add a profile's part of the answer. They are false when memory runs out. */
bool sw_packed_top_add(sw_packed_stacks *packed, const sw_profile *part);
bool sw_packed_flame_add(sw_packed_stacks *packed, const sw_profile *part, const sw_flame_spec *spec);

/* Like sw_top_list, but keeps only the entries up to the end of the page. `count` is how many there are in all. */
sw_status sw_packed_top_build(const sw_packed_stacks *packed, sw_profile *profile, const sw_listing *listing,
                              sw_top *top, size_t *count, sw_error *error);

/* Like sw_flame_build, for a spec without a base. */
sw_status sw_packed_flame_build(const sw_packed_stacks *packed, sw_profile *profile, const sw_flame_spec *spec,
                                sw_flame *flame, sw_error *error);
