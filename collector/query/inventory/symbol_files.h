/* The debug files that a tenant has uploaded. */
#pragma once

#include "query/scan/plan.h"

/* A zeroed one is empty. */
typedef struct {
    size_t count; /* of them all, whatever the limit */
    sw_sum bytes;
    SW_VEC(sw_symbol_file) files;
    sw_blob_list unreadable;
} sw_symbol_files;

/* Describes the first `limit`. Of the selection, only `symbols`, `tenant` and `check` are used. Free the two lists
 * whatever the result. */
sw_status sw_symbol_files_query(const sw_selection *selection, size_t limit, sw_symbol_files *found, sw_error *error);
