#include "watch/service/release_verdict.h"

#include "query/inventory/inventory.h"
#include "watch/judge/comparison.h"

/* Rollups do not tell the length of the longest upload. A life is taken to have at least this many. */
#define UPLOADS_MIN 6

static sw_population population_of(sw_release_life life)
{
    return (sw_population){.environment = "",
                           .version = (char *)life.version.data,
                           .first_ns = life.first_ns,
                           .last_ns = life.last_ns,
                           .longest_upload_ns = SW_MIN((life.last_ns - life.first_ns) / UPLOADS_MIN + 1, SW_MINUTE)};
}

static sw_status open_side(sw_release_verdict *verdict, size_t side, sw_selection selection, sw_slice selector,
                           sw_window window, sw_error *error)
{
    sw_buffer own = {0};
    sw_population_selector(window.population, NULL, false, &own);
    const sw_slice texts[] = {selector, sw_buffer_slice(&own)};
    sw_status status = own.failed ? SW_FAIL_MEMORY(error)
                                  : sw_selector_parse_all(texts, SW_COUNT(texts), &verdict->selectors[side], error);
    sw_buffer_free(&own);
    SW_TRY(status);
    selection.selector = verdict->selectors[side];
    selection.range.from_ns = sw_time_floor(window.range.from_ns, SW_SECOND);
    selection.range.until_ns =
        sw_time_floor(SW_MAX(window.range.until_ns - 1, window.range.from_ns), SW_SECOND) + SW_SECOND;
    verdict->ranges[side] = selection.range;
    SW_TRY(sw_scan_open(&selection, &verdict->coverages[side], &verdict->scans[side], error));
    return sw_request_counter_find(verdict->scans[side], &verdict->counters[side], error);
}

static bool has_one(const sw_type_set *types, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < types->choices.count; i++)
        count += sw_slice_is(types->choices.items[i].type.name, name);
    return count == 1;
}

/* The best type of time that both sides have, in one spelling; or none. */
static sw_status choose_type(sw_release_verdict *verdict, sw_error *error)
{
    sw_type_set types[SW_SIDES] = {0};
    sw_status status = SW_OK;
    for (size_t side = 0; status == SW_OK && side < SW_SIDES; side++) {
        sw_coverage coverage = {0};
        sw_scan *scan = NULL;
        status = sw_scan_open_cursor(sw_scan_get_plan(verdict->scans[side]), &coverage, &scan, error);
        if (status == SW_OK)
            status = sw_inventory_types(scan, &types[side], error);
        sw_scan_close(scan);
        sw_coverage_free(&coverage);
    }
    for (sw_metric_id metric = SW_METRIC_CPU; !verdict->type && metric <= SW_METRIC_SAMPLES; metric++) {
        if (has_one(&types[SW_BASE], sw_metrics[metric].type) && has_one(&types[SW_CANDIDATE], sw_metrics[metric].type))
            verdict->type = sw_metrics[metric].type;
    }
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_type_set_free(&types[side]);
    return status;
}

static sw_status compare(sw_release_verdict *verdict, const sw_selection *selection, sw_slice selector,
                         sw_comparison sides, sw_error *error)
{
    SW_TRY(open_side(verdict, SW_BASE, *selection, selector, sides.base, error));
    SW_TRY(open_side(verdict, SW_CANDIDATE, *selection, selector, sides.candidate, error));
    SW_TRY(choose_type(verdict, error));
    if (!verdict->type)
        return SW_OK;
    sw_slice counter = sw_buffer_slice(&verdict->counters[SW_BASE]);
    bool is_counted = counter.size && sw_slice_equal(counter, sw_buffer_slice(&verdict->counters[SW_CANDIDATE]));
    sw_diff_spec spec = {.scans = {[SW_BASE] = verdict->scans[SW_BASE], [SW_CANDIDATE] = verdict->scans[SW_CANDIDATE]},
                         .base = SW_BASE_IS_SEPARATE,
                         .type = sw_text(verdict->type),
                         .wants_verdict = true,
                         .measure = is_counted ? SW_PER_COUNTER : SW_PER_SHARE,
                         .counter = is_counted ? counter : (sw_slice){0},
                         .confidence = SW_DIFF_USUAL_CONFIDENCE,
                         .change_min = SW_DIFF_USUAL_CHANGE_MIN,
                         .limit = 1};
    sw_status status = sw_diff_run(&verdict->diff, &spec, error);
    /* The two gave one name to different units. */
    if (status == SW_ERR_MALFORMED)
        verdict->type = NULL;
    return verdict->type ? status : SW_OK;
}

sw_status sw_release_verdict_find(sw_release_verdict *verdict, const sw_selection *selection, sw_slice selector,
                                  const sw_listed_release *release, sw_error *error)
{
    if (!release->previous.version.size)
        return SW_OK;
    sw_selection own = *selection;
    own.service = release->service;
    sw_population base = population_of(release->previous);
    sw_population candidate = population_of(release->life);
    SW_TRY(compare(verdict, &own, selector, sw_release_comparison(&base, &candidate), error));
    if (verdict->type)
        return SW_OK;
    /* A release with few uploads, far apart, may have none in its stretch. */
    sw_release_verdict_free(verdict);
    sw_comparison lives = {.base = {&base, {base.first_ns, base.last_ns + 1}},
                           .candidate = {&candidate, {candidate.first_ns, candidate.last_ns + 1}}};
    return compare(verdict, &own, selector, lives, error);
}

void sw_release_verdict_free(sw_release_verdict *verdict)
{
    sw_diff_free(&verdict->diff);
    for (size_t side = 0; side < SW_SIDES; side++) {
        sw_scan_close(verdict->scans[side]);
        sw_coverage_free(&verdict->coverages[side]);
        sw_selector_free(verdict->selectors[side]);
        sw_buffer_free(&verdict->counters[side]);
    }
    *verdict = (sw_release_verdict){0};
}
