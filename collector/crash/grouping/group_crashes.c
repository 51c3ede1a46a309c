/* The crashes of one group, one by one. */
#include <stdlib.h>

#include "crash/grouping/groups.h"

typedef struct {
    sw_crash_groups *result;
    const sw_id_map *signatures;
    sw_crash_classifier classifier;
    bool is_full; /* the list was cut, so only a crash before its last can still get in */
} lister;

static int compare_listed(const void *left, const void *right, void *spec)
{
    int order = sw_crash_moment_compare(((const sw_listed_crash *)left)->at, ((const sw_listed_crash *)right)->at);
    return ((const sw_crash_groups_spec *)spec)->reverse ? -order : order;
}

static void prune(sw_crash_groups *result)
{
    if (result->listed.count)
        qsort_r(result->listed.items, result->listed.count, sizeof(sw_listed_crash), compare_listed, &result->spec);
    while (result->listed.count > result->spec.listed_max) {
        sw_listed_crash *crash = &result->listed.items[--result->listed.count];
        sw_buffer_free(&crash->labels);
        sw_buffer_free(&crash->message);
    }
}

static bool add_to_list(lister *job, const sw_visit *visit, const sw_table *crashes, size_t row)
{
    sw_crash_groups *result = job->result;
    size_t most = result->spec.listed_max;
    sw_listed_crash crash = {.at = {{visit->upload->identity, row}, sw_visit_time(visit, crashes, row)},
                             .handled = sw_crash_filter_takes(SW_CRASHES_HANDLED, crashes, row)};
    if (most == 0 || (job->is_full && compare_listed(&crash, &result->listed.items[most - 1], &result->spec) > 0))
        return true;
    if (result->listed.count / 2 > most) {
        prune(result);
        job->is_full = true;
    }
    if (!SW_VEC_RESERVE(&result->listed, 1))
        return false;
    sw_buffer_put(&crash.labels, visit->labels);
    sw_buffer_put(&crash.message,
                  sw_symbols_string(job->classifier.symbols, sw_table_ref(crashes, SW_CRASH_MESSAGE, row)));
    result->listed.items[result->listed.count++] = crash;
    return !crash.labels.failed && !crash.message.failed;
}

static sw_status list_upload(void *context, sw_visit *visit, sw_error *error)
{
    lister *job = context;
    const sw_crash_groups_spec *spec = &job->result->spec;
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_CRASHES, SW_CLASSIFIER_COLUMNS | SW_BIT(SW_CRASH_FLAGS), &rows, error));
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        size_t variant = 0;
        if (!sw_crash_filter_takes(spec->filter, rows.table, row))
            continue;
        SW_TRY(sw_crash_classify(&job->classifier, visit, rows.table, row, &variant, error));
        if (!sw_id_map_get(job->signatures, job->classifier.variants.items[variant].signature.id.low))
            continue;
        if (!add_to_list(job, visit, rows.table, row))
            return SW_FAIL_MEMORY(error);
        if (spec->visitor)
            SW_TRY(spec->visitor(spec->visitor_context, visit, rows.table, row, error));
    }
    return SW_OK;
}

sw_status sw_crash_group_list(sw_crash_groups *groups, const sw_crash_source *source, const sw_id_map *signatures,
                              sw_coverage *coverage, sw_error *error)
{
    const sw_selection *selection = &source->plan.selection;
    lister job = {.result = groups,
                  .signatures = signatures,
                  .classifier = {.walks = groups->spec.walks,
                                 .resolver = {.symbols = selection->symbols, .tenant = selection->tenant}}};
    sw_pass pass = {.context = &job, .tables = SW_BIT(SW_TABLE_CRASHES), .uncounted = true, .upload = list_upload};
    sw_scan *scan = NULL;
    SW_TRY(sw_scan_open_cursor(&source->plan, coverage, &scan, error));
    sw_status status = sw_scan_run(scan, &pass, error);
    sw_scan_close(scan);
    sw_crash_classifier_free(&job.classifier);
    prune(groups);
    return status;
}
