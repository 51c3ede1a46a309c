/* Carries symbols from one set of tables into an interner, on demand: only what is asked for, and what that needs. */
#pragma once

#include "model/interner.h"
#include "model/tables.h"

typedef struct {
    const sw_symbols *source;
    sw_interner *target;           /* its `failed` tells when memory ran out */
    sw_id *known[SW_SYMBOL_KINDS]; /* by source id: the target's id, or 0 if not imported yet */
    SW_VEC(sw_id) path;
    bool drops_origins; /* for an answer: see model/origin.h */
} sw_importer;

/* The source must be valid, and must not grow meanwhile. False when memory runs out; it must still be freed. */
bool sw_importer_init(sw_importer *importer, const sw_symbols *source, sw_interner *target);
void sw_importer_free(sw_importer *importer);

/* The target's id for the source's `id`. */
sw_id sw_import(sw_importer *importer, sw_symbol_kind kind, sw_id id);

/* Rewrites every reference to a symbol in the table, in place. */
void sw_import_table(sw_importer *importer, sw_table_id id, sw_table *table);
