/* The symbolizer for ProGuard maps. Functions are "CLASS.METHOD", with dots or slashes inside the class. */
#pragma once

#include "base/key_set.h"
#include "symbols/index.h"
#include "symbols/place.h"

/* Start zeroed. */
typedef struct {
    sw_key_set texts; /* the names that were put together; they live until it is freed */
    sw_buffer scratch;
    bool failed; /* memory ran out */
} sw_retracer;

typedef struct {
    bool is_synthesized; /* the outermost place is the compiler's own, and not the program's */
    bool is_outline;     /* the code was moved out of its caller: see sw_proguard_outline_line */
} sw_retraced;

/* Replaces `places`; with nothing if the map lacks the class. Where the method could be any of several, its name lists
 * them with "|" between. */
sw_retraced sw_proguard_name(sw_retracer *self, const sw_index *index, const sw_source_place *given,
                             sw_source_places *places);

/* The line that `caller` counts as being at while an outline that it called is at `line`; or 0. */
uint32_t sw_proguard_outline_line(sw_retracer *self, const sw_index *index, const sw_source_place *caller,
                                  uint32_t line);

/* The original name of a class that is written with dots; empty if the map lacks it. */
sw_slice sw_proguard_class(const sw_index *index, sw_slice obfuscated);

void sw_retracer_free(sw_retracer *self);
