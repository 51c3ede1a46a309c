/* The releases that a service's uploads name, and when each was first seen. model/release.h orders them. */
#pragma once

#include "model/release.h"
#include "query/scan/scan.h"

/* A zeroed list is empty. A release's number is its position plus 1, and 0 stands for none. */
typedef struct {
    sw_key_set versions;
    SW_VEC(sw_release) all;
} sw_releases;

/* Copies the version if it is new, and keeps the earlier sighting. An empty version has the number 0. False when memory
 * runs out. */
bool sw_releases_add(sw_releases *releases, sw_release release, uint32_t *number);

/* The same for the release of the upload that a scan has reached. */
bool sw_releases_add_upload(sw_releases *releases, const sw_visit *visit, uint32_t *number);

uint32_t sw_releases_find(const sw_releases *releases, sw_slice version);

/* Adds the releases of the uploads that start in the range, in a scan of one service. It adds no uploads to the
 * coverage. */
sw_status sw_releases_survey(sw_releases *releases, sw_scan *scan, sw_range range, sw_error *error);

void sw_releases_free(sw_releases *releases);

/* A zeroed one is empty. */
typedef struct {
    sw_releases known;
    SW_VEC(uint32_t) ranks;
} sw_release_order;

/* Orders all the releases that the selection's `service` ever had, so that the order does not change with the selector
 * or the range. Free it whatever the result. */
sw_status sw_release_order_find(sw_release_order *order, sw_selection selection, sw_error *error);

/* From 1 for the oldest; 0 if it is not known. */
uint32_t sw_release_order_place(const sw_release_order *order, sw_slice version);

void sw_release_order_free(sw_release_order *order);

/* Puts versions of the one service that is selected in order, oldest first. Nothing can be found in the set
 * afterwards. SW_ERR_MALFORMED if several are, whose releases have no common order. */
sw_status sw_releases_sort(sw_selection selection, sw_key_set *versions, sw_error *error);
