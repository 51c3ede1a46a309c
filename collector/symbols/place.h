/* What every symbolizer gives for a code frame. */
#pragma once

#include "base/slice.h"
#include "base/vec.h"

/* One function at a code frame. The text is valid UTF-8. Lines and columns count from 1, and 0 is unknown. */
typedef struct {
    sw_slice function;
    sw_slice file; /* empty if unknown */
    uint32_t line;
    uint32_t column;
    uint32_t start_line; /* of the function */
    uint32_t start_column;
} sw_source_place;

/* The function that holds a code frame, and then each call that is inlined there: outermost first. */
typedef SW_VEC(sw_source_place) sw_source_places;
