/* Gives the functions of a minified script their original names. */
#pragma once

#include "symbols/index_builder.h"

/* Fills in the functions of the builder's index, which has its segments. `texts` has one for each of its sources. */
sw_status sw_script_name_functions(sw_index_builder *builder, sw_slice script, const sw_slice *texts, sw_error *error);
