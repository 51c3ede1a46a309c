/* A service's releases, which are the values of its label `version`, and which of two is the newer.
 *
 * If they all look like 1.4.2, perhaps after "name@" or "v", their numbers decide. Otherwise, as with commit hashes,
 * the one whose first upload arrived later is the newer. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    sw_slice version;
    int64_t first_number; /* of its first upload that is still stored; 0 if that is not known */
    bool is_selected;
} sw_release;

/* A zeroed list is empty. */
typedef struct {
    sw_key_set versions;
    SW_VEC(sw_release) all;
    bool goes_by_arrival;
} sw_releases;

/* The number, from 1, of the release that packed labels name; 0 if they name none. False when memory runs out. */
bool sw_releases_add(sw_releases *releases, sw_slice labels, uint32_t *number);

/* Adds the releases of the uploads in a scan of one service. With `is_selection` it marks them as selected; without,
 * it learns when they first arrived. It adds nothing to the coverage. */
sw_status sw_releases_survey(sw_releases *releases, sw_scan *scan, bool is_selection, sw_error *error);

/* Negative if release `a` is the older. */
int sw_releases_compare(const sw_releases *releases, uint32_t a, uint32_t b);

/* The newest of those that are selected, or 0. */
uint32_t sw_releases_newest(const sw_releases *releases);

void sw_releases_free(sw_releases *releases);
