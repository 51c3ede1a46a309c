/* What there is to select. Each function writes members of the open object. */
#pragma once

#include "query/types.h"

/* Fills an empty set with the sample types of the selected uploads, and finishes it. */
sw_status sw_inventory_types(sw_scan *scan, sw_type_set *types, sw_error *error);

/* "types", at most `limit` of them; and their "count". */
sw_status sw_inventory_write_types(sw_scan *scan, size_t limit, sw_json_writer *json, sw_error *error);

/* "labels" and "attributes": names in byte order, at most `limit` of each; and "label_count" and "attribute_count". */
sw_status sw_inventory_write_names(sw_scan *scan, size_t limit, sw_json_writer *json, sw_error *error);

/* "values" of a label or attribute, in byte order, at most `limit` of them; and their "count". */
sw_status sw_inventory_write_values(sw_scan *scan, sw_slice name, size_t limit, sw_json_writer *json, sw_error *error);
