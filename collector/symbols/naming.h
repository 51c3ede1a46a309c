/* Gives the addresses in a set of symbols their functions, lines and inlined calls.
 *
 * A code frame is named if it has a module and an offset but no line. One that came with a function keeps it unless the
 * debug file has a line there. The code frames that it becomes keep its module, offset and flags, and all but the
 * outermost get SW_CODE_FRAME_INLINED.
 *
 * A code frame of JavaScript or Java is named by a map (symbols/map_finder.h), which then becomes its module. One that
 * a shrinker made up is left out, unless a stack ends in it. */
#pragma once

#include "symbols/resolver.h"

/* A zeroed one is empty. It borrows text from its source and from the resolver. */
typedef struct {
    sw_symbols symbols; /* the source's ids hold, except those of stacks */
    sw_id *stacks;      /* by the source's stack: the named one. NULL if nothing was named, and `symbols` is empty */
} sw_named_symbols;

/* Whether a code frame that could be named has symbols. Of the strings, it reads only those of code. */
sw_status sw_naming_applies(sw_resolver *resolver, const sw_symbols *source, bool *applies, sw_error *error);

/* On failure the result must still be freed. */
sw_status sw_naming_run(sw_resolver *resolver, const sw_symbols *source, sw_named_symbols *named, sw_error *error);
void sw_named_symbols_free(sw_named_symbols *named);

/* Those of a table's `columns` (SW_BIT) that refer to stacks. */
uint32_t sw_stack_columns(sw_table_id table, uint32_t columns);

/* Names every stack of a valid recording in place. It borrows nothing afterwards. Queries do not need this, since a
 * scan names what it reads. */
sw_status sw_recording_name(sw_recording *recording, sw_resolver *resolver, sw_error *error);

/* Tells the store's finder of the builds that a new recording needs. Naming tells it of those that it finds lacking. */
void sw_recording_want_symbols(const sw_recording *recording, sw_symbol_store *symbols);
