/* What there is to select. */
#pragma once

#include "query/scan/type_selector.h"
#include "query/scan/types.h"

/* Fills an empty set with the sample types of the selected uploads, and finishes it. */
sw_status sw_inventory_types(sw_scan *scan, sw_type_set *types, sw_error *error);
/* The same, with the uploads that only reach into the range, which have a share in its rates. */
sw_status sw_inventory_overlapping_types(sw_scan *scan, sw_type_set *types, sw_error *error);

/* These fill empty sets and sort them: the names of labels and of attributes, and the values of one of them. With
 * `types`, they look only at uploads that have a profile type which it accepts. */
sw_status sw_inventory_names(sw_scan *scan, sw_type_selector *types, sw_key_set *labels, sw_key_set *attributes,
                             sw_error *error);
sw_status sw_inventory_values(sw_scan *scan, sw_type_selector *types, sw_slice name, sw_key_set *values,
                              sw_error *error);

/* Puts the keys in byte order. Nothing can be found in the set afterwards. */
void sw_inventory_sort(sw_key_set *set);

/* Sets `visit->counts`: where the header does not show that the upload is selected, one of its records must. */
sw_status sw_inventory_settle_counts(sw_visit *visit, sw_error *error);

/* Whether a service has an upload that is not deleted, or may have one that cannot be read. `tables` is as in sw_pass.
 */
sw_status sw_inventory_has_uploads(sw_source *source, sw_slice tenant, sw_slice service, uint32_t tables, bool *has_any,
                                   sw_error *error);
