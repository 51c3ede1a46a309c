/* Self and total by source line, for one function. */
#pragma once

#include "query/profile/top.h"

typedef struct {
    sw_slice function; /* as for sw_function_is_meant */
    sw_slice file;     /* if not empty, only the functions of this name in that file are meant */
} sw_lines_spec;

/* A stack may pass through several of the lines, so the function's total is not the sum of theirs. */
typedef struct {
    sw_slice name;         /* without a place; borrowed from the profile. Empty if nothing was found */
    size_t function_count; /* of those that were meant, as a top list tells them apart */
    sw_sum self;
    sw_sum total;
    sw_top entries; /* in order of file and line */
} sw_lines;

/* For a listing by "line", "self" or "total". */
sw_list_rows sw_lines_rows(const sw_lines *lines);

/* Fills zeroed `lines`, whose entries must be freed whatever the result. The profile has SW_DETAIL_LINES. */
sw_status sw_lines_build(const sw_profile *profile, const sw_lines_spec *spec, sw_lines *lines, sw_error *error);
