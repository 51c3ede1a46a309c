#include "query/fleet/fleet_functions.h"

#include <stdlib.h>

#include "base/keyed_table.h"
#include "base/shares.h"
#include "query/fleet/function_sums.h"

/* Functions beyond the page that are gathered before the list is sorted and cut again. */
#define SLACK 1024

typedef struct {
    const sw_listing *listing;
    sw_fleet *fleet;
    sw_function_sums sums;
    SW_VEC(uint32_t) libraries; /* for each of a service's, its position among the fleet's */
    SW_VEC(sw_function_sum) best;
    size_t wanted; /* up to the end of the page */
    bool is_cut;
    sw_keyed_table_index page; /* the hashes of its rows */

    /* For the order of names. */
    sw_key_set first_names;      /* keys of functions. Those that the last cut left come first, in order */
    sw_keyed_table_index places; /* the hashes of those */
} ranking;

static bool is_overfull(const ranking *job, size_t count)
{
    return count > SLACK && (count - SLACK) / 2 > job->wanted;
}

static int by_name(const void *left, const void *right, void *context)
{
    bool reverse = ((const ranking *)context)->listing->reverse;
    sw_slice a = *(const sw_slice *)left;
    sw_slice b = *(const sw_slice *)right;
    int order = sw_cell_compare(sw_cell_text(sw_function_words_of(a).name), sw_cell_text(sw_function_words_of(b).name),
                                reverse);
    return order ? order : sw_slice_compare(a, b);
}

static bool keep_first_names(ranking *job)
{
    sw_key_set all = job->first_names;
    job->first_names = (sw_key_set){0};
    sw_keyed_table_index_free(&job->places);
    if (all.keys.count)
        qsort_r(all.keys.items, all.keys.count, sizeof *all.keys.items, by_name, job);
    bool good = true;
    for (size_t i = 0; good && i < SW_MIN(all.keys.count, job->wanted); i++)
        good = sw_key_set_add(&job->first_names, all.keys.items[i]) != SW_NO_KEY &&
               sw_keyed_table_find(&job->places, sw_checksum(all.keys.items[i]));
    sw_key_set_free(&all);
    return good;
}

static bool offer_name(ranking *job, sw_slice key)
{
    if (job->places.keys.count == job->wanted && by_name(&key, &job->first_names.keys.items[job->wanted - 1], job) > 0)
        return true;
    return sw_key_set_add(&job->first_names, key) != SW_NO_KEY &&
           (!is_overfull(job, job->first_names.keys.count) || keep_first_names(job));
}

static bool add_service(void *context, const sw_service_costs *costs)
{
    ranking *job = context;
    job->libraries.count = 0;
    for (size_t i = 0; i < costs->libraries.entries.count; i++) {
        size_t position = sw_key_set_add(&job->fleet->libraries, costs->libraries.keys.keys.items[i]);
        if (position == SW_NO_KEY || !SW_VEC_PUSH(&job->libraries, (uint32_t)position))
            return false;
    }
    for (size_t i = 1; i < costs->functions.entries.count; i++) {
        const sw_cost_entry *entry = &costs->functions.entries.items[i];
        sw_function_sum row = {
            entry->cost, sw_checksum(costs->functions.keys.keys.items[i]), 1, (uint32_t)costs->position,
            entry->library == SW_SEVERAL_LIBRARIES ? entry->library : job->libraries.items[entry->library]};
        if (!row.cost.self && !row.cost.total)
            continue;
        if (!sw_function_sums_add(&job->sums, &row) ||
            (job->listing->order == SW_FLEET_BY_NAME && !offer_name(job, costs->functions.keys.keys.items[i])))
            return false;
    }
    return true;
}

static int by_rank(const void *left, const void *right, void *context)
{
    const ranking *job = context;
    const sw_listing *listing = job->listing;
    const sw_function_sum *a = left;
    const sw_function_sum *b = right;
    if (listing->order == SW_FLEET_BY_NAME)
        return SW_ORDER(sw_keyed_table_probe(&job->places, a->hash), sw_keyed_table_probe(&job->places, b->hash));
    int order = listing->order == SW_FLEET_BY_SERVICES ? SW_ORDER(b->services, a->services)
                : listing->order == SW_FLEET_BY_TOTAL  ? SW_ORDER(b->cost.total, a->cost.total)
                                                       : 0;
    order = order ? order : SW_ORDER(b->cost.self, a->cost.self);
    order = order ? order : SW_ORDER(b->cost.total, a->cost.total);
    order = order ? order : SW_ORDER(a->hash, b->hash);
    return listing->reverse ? -order : order;
}

static void keep_best(ranking *job)
{
    if (job->best.count)
        qsort_r(job->best.items, job->best.count, sizeof *job->best.items, by_rank, job);
    job->is_cut = job->best.count >= job->wanted;
    job->best.count = SW_MIN(job->best.count, job->wanted);
}

static bool rank_function(void *context, const sw_function_sum *sum)
{
    ranking *job = context;
    job->fleet->row_count++;
    if (job->listing->order == SW_FLEET_BY_NAME && !sw_keyed_table_probe(&job->places, sum->hash))
        return true;
    if (job->is_cut && by_rank(sum, &job->best.items[job->wanted - 1], job) > 0)
        return true;
    if (is_overfull(job, job->best.count))
        keep_best(job);
    return SW_VEC_PUSH(&job->best, *sum);
}

static bool name_functions(void *context, const sw_service_costs *costs)
{
    ranking *job = context;
    for (size_t i = 1; i < costs->functions.entries.count; i++) {
        sw_slice key = costs->functions.keys.keys.items[i];
        uint32_t number = sw_keyed_table_probe(&job->page, sw_checksum(key));
        if (!number || job->fleet->rows.items[number - 1].function.name.size)
            continue;
        key = sw_arena_copy(&job->fleet->text, key);
        if (!key.data)
            return false;
        job->fleet->rows.items[number - 1].function = sw_function_words_of(key);
    }
    return true;
}

/* Also marks a service for each row. */
static bool fill_page(ranking *job, bool *has_names)
{
    for (size_t i = job->listing->offset; i < job->best.count; i++) {
        const sw_function_sum *sum = &job->best.items[i];
        sw_fleet_row row = {.cost = sum->cost, .services = sum->services};
        if (sum->library != SW_SEVERAL_LIBRARIES)
            row.library = sum->library ? job->fleet->libraries.keys.items[sum->library]
                                       : sw_text(sw_library_kind_names[SW_LIBRARY_UNKNOWN]);
        has_names[sum->service] = true;
        if (!SW_VEC_PUSH(&job->fleet->rows, row) || !sw_keyed_table_find(&job->page, sum->hash))
            return false;
    }
    return true;
}

static sw_status rank(sw_scan *scan, sw_fleet_walk walk, ranking *job, bool *has_names, sw_error *error)
{
    for (sw_fleet_totals *totals = &job->fleet->totals; !sw_function_sums_are_done(&job->sums); totals = NULL) {
        SW_TRY(sw_fleet_walk_run(scan, &walk, totals, error));
        if (!keep_first_names(job) || !sw_function_sums_drain(&job->sums, rank_function, job))
            return SW_FAIL_MEMORY(error);
    }
    keep_best(job);
    if (!fill_page(job, has_names))
        return SW_FAIL_MEMORY(error);
    walk.wanted = has_names;
    walk.take = name_functions;
    SW_TRY(sw_fleet_walk_run(scan, &walk, NULL, error));
    for (size_t i = 0; i < job->fleet->rows.count; i++) {
        if (!job->fleet->rows.items[i].function.name.size)
            return SW_FAIL(error, SW_ERR_BUSY, "the names of functions changed while they were read; ask again");
    }
    return SW_OK;
}

sw_status sw_fleet_list_functions(sw_scan *scan, const sw_fleet_spec *spec, sw_fleet *fleet, sw_error *error)
{
    const sw_listing *listing = &spec->listing;
    ranking job = {.listing = listing,
                   .fleet = fleet,
                   .wanted = listing->offset + SW_MIN(listing->limit, SIZE_MAX - listing->offset)};
    sw_function_sums_init(&job.sums, sw_share_bytes(SW_SHARE_FUNCTION_SUMS));
    sw_fleet_walk walk = {.filter = spec->filter, .take = add_service, .context = &job};
    walk.filter.search = listing->search;
    bool *has_names = sw_alloc(sw_scan_get_plan(scan)->partitions.count + 1, sizeof *has_names);
    sw_status status = has_names ? rank(scan, walk, &job, has_names, error) : SW_FAIL_MEMORY(error);
    sw_free(has_names);
    sw_function_sums_free(&job.sums);
    SW_VEC_FREE(&job.libraries);
    SW_VEC_FREE(&job.best);
    sw_keyed_table_index_free(&job.page);
    sw_key_set_free(&job.first_names);
    sw_keyed_table_index_free(&job.places);
    return status;
}
