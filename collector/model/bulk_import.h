/* Finds a whole upload's symbols in a large interner at once.
 *
 * One lookup is two or three cache misses, each waiting for the one before. An upload has thousands, nearly all of
 * symbols that the head already has. So they are done in batches and in stages, and a batch's misses overlap. */
#pragma once

#include "model/importer.h"

/* Imports every string, module, function, code frame and attribute, and learns which of the stacks that `tables` use
 * the target already has. sw_import does the rest, and gives the same results with or without this. */
void sw_import_in_bulk(sw_importer *importer, const sw_table tables[SW_TABLES]);

/* That, and then sw_import_table of each. */
void sw_import_tables(sw_importer *importer, sw_table tables[SW_TABLES]);
