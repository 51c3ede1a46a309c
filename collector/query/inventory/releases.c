#include "query/inventory/releases.h"

#include <stdlib.h>

#include "base/clock.h"
#include "model/crash_words.h"
#include "query/inventory/inventory.h"

bool sw_releases_add(sw_releases *releases, sw_release release, uint32_t *number)
{
    *number = 0;
    if (release.version.size == 0)
        return true;
    size_t position =
        SW_VEC_RESERVE(&releases->all, 1) ? sw_key_set_add(&releases->versions, release.version) : SW_NO_KEY;
    if (position == SW_NO_KEY)
        return false;
    if (position == releases->all.count)
        releases->all.items[releases->all.count++] = (sw_release){releases->versions.keys.items[position], INT64_MAX};
    sw_release *known = &releases->all.items[position];
    known->first_seen_ns = SW_MIN(known->first_seen_ns, release.first_seen_ns);
    *number = (uint32_t)position + 1;
    return true;
}

bool sw_releases_add_upload(sw_releases *releases, const sw_visit *visit, uint32_t *number)
{
    /* Arrivals are kept to the millisecond, within which the uploads' numbers order them. */
    uint64_t seen_ns =
        (uint64_t)visit->upload->arrival_ms * SW_MILLISECOND + (uint64_t)(visit->upload->number % SW_MILLISECOND);
    return sw_releases_add(
        releases, (sw_release){sw_labels_find(visit->labels, sw_text(SW_VERSION_LABEL)), (int64_t)seen_ns}, number);
}

uint32_t sw_releases_find(const sw_releases *releases, sw_slice version)
{
    size_t position = sw_key_set_find(&releases->versions, version);
    return position == SW_NO_KEY ? 0 : (uint32_t)position + 1;
}

/* Segments come in order of arrival, so most of them have nothing new, and their uploads are not read. */
static bool has_news(void *releases, sw_slice labels)
{
    sw_slice version = sw_labels_find(labels, sw_text(SW_VERSION_LABEL));
    return version.size && !sw_releases_find(releases, version);
}

static sw_status survey_upload(void *releases, sw_visit *visit, sw_error *error)
{
    uint32_t number = 0;
    return !visit->counts || sw_releases_add_upload(releases, visit, &number) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_releases_survey(sw_releases *releases, sw_scan *scan, sw_range range, sw_error *error)
{
    sw_pass pass = {
        .context = releases, .range = &range, .uncounted = true, .wants_series = has_news, .upload = survey_upload};
    return sw_scan_run(scan, &pass, error);
}

void sw_releases_free(sw_releases *releases)
{
    sw_key_set_free(&releases->versions);
    SW_VEC_FREE(&releases->all);
}

sw_status sw_release_order_find(sw_release_order *order, sw_selection selection, sw_error *error)
{
    selection.selector = NULL;
    selection.range = SW_ALL_TIME;
    sw_coverage coverage = {0};
    sw_scan *scan = NULL;
    sw_status status = sw_scan_open(&selection, &coverage, &scan, error);
    if (status == SW_OK)
        status = sw_releases_survey(&order->known, scan, SW_ALL_TIME, error);
    size_t count = order->known.all.count;
    if (status == SW_OK && count &&
        !(SW_VEC_EXTEND(&order->ranks, count) && sw_releases_rank(order->known.all.items, count, order->ranks.items)))
        status = SW_FAIL_MEMORY(error);
    sw_scan_close(scan);
    sw_coverage_free(&coverage);
    return status;
}

uint32_t sw_release_order_place(const sw_release_order *order, sw_slice version)
{
    uint32_t number = sw_releases_find(&order->known, version);
    return number ? order->ranks.items[number - 1] + 1 : 0;
}

void sw_release_order_free(sw_release_order *order)
{
    sw_releases_free(&order->known);
    SW_VEC_FREE(&order->ranks);
}

static int by_place(const void *a, const void *b, void *order)
{
    const sw_slice *left = a;
    const sw_slice *right = b;
    int found = SW_ORDER(sw_release_order_place(order, *left), sw_release_order_place(order, *right));
    return found ? found : sw_slice_compare(*left, *right);
}

sw_status sw_releases_sort(sw_selection selection, sw_key_set *versions, sw_error *error)
{
    sw_key_set services = {0};
    sw_release_order order = {0};
    sw_coverage coverage = {0};
    sw_scan *own = NULL;
    sw_status status = sw_scan_open(&selection, &coverage, &own, error);
    if (status == SW_OK)
        status = sw_inventory_values(own, NULL, sw_text(SW_SERVICE_LABEL), &services, error);
    if (status == SW_OK && services.keys.count > 1)
        status = SW_FAIL(error, SW_ERR_MALFORMED, "releases are in order only within a service, and %zu are selected",
                         services.keys.count);
    if (status == SW_OK && services.keys.count && versions->keys.count > 1) {
        selection.service = services.keys.items[0];
        status = sw_release_order_find(&order, selection, error);
        if (status == SW_OK)
            qsort_r(versions->keys.items, versions->keys.count, sizeof(sw_slice), by_place, &order);
    }
    sw_scan_close(own);
    sw_coverage_free(&coverage);
    sw_release_order_free(&order);
    sw_key_set_free(&services);
    return status;
}
