/* Most series are filled in one pass. When the groups make too many points, a pass with a single step ranks them, and
 * a third fills only those within the limit, with a step that allows for their number. */
#include "query/profile/series.h"

#include "query/profile/series_fill.h"
#include "query/profile/series_step.h"

/* With a limit, ranking first is cheaper than making more points than this for groups that will be left out. */
#define UNRANKED_POINTS_MAX (SW_SERIES_POINTS_MAX / 8)

typedef struct {
    sw_scan *scan;
    const sw_series_spec *spec;
    sw_series *series;
    sw_sample_reader reader;
    sw_series_survey survey;
    sw_coverage coverage; /* before any upload was counted */
} series_query;

static sw_status fill(series_query *query, int64_t step_ns, sw_error *error)
{
    sw_series *series = query->series;
    sw_coverage *coverage = sw_scan_coverage(query->scan);
    query->coverage.unreadable = coverage->unreadable;
    *coverage = query->coverage;
    sw_series_points_clear(&series->points);
    series->points.step_ns = step_ns;
    series->runs.count = 0;
    return sw_series_fill(query->scan, query->spec, &query->reader, series, error);
}

static sw_status list_runs(sw_series *series, sw_type_kind kind, sw_error *error)
{
    return sw_series_points_finish(&series->points, &series->grouping, kind, &series->runs) ? SW_OK
                                                                                            : SW_FAIL_MEMORY(error);
}

static int64_t step_for(const series_query *query, size_t series_count)
{
    const sw_series_spec *spec = query->spec;
    if (spec->step_ns)
        return spec->step_ns;
    return spec->choose_step ? spec->choose_step(query->survey.extent)
                             : sw_series_choose_step(&query->survey, series_count);
}

static sw_status rank(series_query *query, sw_error *error)
{
    sw_series *series = query->series;
    SW_TRY(sw_type_search_settle(&query->reader.search, &series->type, error));
    SW_TRY(list_runs(series, series->type.kind, error));
    series->count = series->runs.count;
    if (query->spec->limit)
        series->runs.count = SW_MIN(series->count, query->spec->limit);
    return SW_OK;
}

static sw_status fill_largest(series_query *query, sw_error *error)
{
    sw_series *series = query->series;
    sw_series_points *points = &series->points;
    points->count_max = SW_SERIES_POINTS_MAX;
    SW_TRY(fill(query, SW_SERIES_SINGLE_STEP_NS, error));
    SW_TRY(rank(query, error));
    if (!SW_VEC_EXTEND(&points->dropped, series->grouping.groups.keys.count))
        return SW_FAIL_MEMORY(error);
    for (size_t i = series->runs.count; i < series->count; i++)
        points->dropped.items[points->points.items[series->runs.items[i].first].group] = true;

    /* The type is settled, and that search takes no more notes. */
    series->search = query->reader.search;
    query->reader.search = (sw_type_search){.text = query->spec->type};
    SW_TRY(fill(query, step_for(query, series->runs.count), error));
    return list_runs(series, series->type.kind, error);
}

static sw_status run(series_query *query, sw_error *error)
{
    const sw_series_spec *spec = query->spec;
    sw_series *series = query->series;
    SW_TRY(sw_sample_reader_prepare(&query->reader, query->scan, error));
    if (spec->step_ns == 0)
        SW_TRY(sw_series_survey_data(query->scan, &query->reader, &query->survey, error));
    query->coverage = *sw_scan_coverage(query->scan);

    bool is_grouped = spec->group_by.count > 0;
    series->points.count_max = is_grouped && spec->limit ? UNRANKED_POINTS_MAX : SW_SERIES_POINTS_MAX;
    sw_status status = fill(query, step_for(query, 1), error);
    if (series->points.is_full && is_grouped && (spec->limit || spec->step_ns == 0))
        return fill_largest(query, error);
    SW_TRY(status);
    SW_TRY(rank(query, error));
    series->search = query->reader.search;
    query->reader.search = (sw_type_search){0};
    return SW_OK;
}

sw_status sw_series_build(sw_scan *scan, const sw_series_spec *spec, sw_series *series, sw_error *error)
{
    series_query query = {.scan = scan,
                          .spec = spec,
                          .series = series,
                          .reader = {.search.text = spec->type,
                                     .filter = spec->filter,
                                     .level_rollups = true,
                                     .filters_rollups = spec->filter && spec->filter->kept_stacks}};
    series->points = (sw_series_points){.range = sw_scan_selection(scan)->range, .phase_ns = spec->phase_ns};
    sw_grouping_init(&series->grouping, &spec->group_by);
    sw_status status = run(&query, error);
    sw_sample_reader_free(&query.reader);
    return status;
}

void sw_series_free(sw_series *series)
{
    sw_series_points_free(&series->points);
    SW_VEC_FREE(&series->runs);
    sw_type_search_free(&series->search);
    sw_grouping_free(&series->grouping);
}
