#include "api/v1/diff_json.h"

#include <math.h>

#include "api/v1/cohort_params.h"
#include "api/v1/query_json.h"
#include "query/profile/top.h"

static void write_blame(const sw_diff *diff, const sw_blame *blame, sw_json_writer *json)
{
    static const char *const findings[] = {[SW_FINDING_NONE] = "none",
                                           [SW_FINDING_REGRESSED] = "regressed",
                                           [SW_FINDING_IMPROVED] = "improved",
                                           [SW_FINDING_DISPLACED] = "displaced",
                                           [SW_FINDING_MOVED] = "moved"};
    const sw_estimate *estimate = &blame->estimate;
    double change = sw_estimate_change(estimate);
    double bound = diff->spec.measure == SW_PER_SHARE ? fmax(fabs(change), 1) : INFINITY;
    sw_json_put_real(json, "change", change);
    sw_json_put_real(json, "low", fmax(change - estimate->margin, -bound));
    sw_json_put_real(json, "high", fmin(change + estimate->margin, bound));
    sw_json_put_bool(json, "significant", sw_blame_is_significant(blame));
    sw_json_put_text(json, "finding", findings[blame->finding]);
    sw_json_put_real(json, "base_value", estimate->values[SW_BASE]);
    sw_json_put_real(json, "value", estimate->values[SW_CANDIDATE]);
}

static void write_function(const sw_diff *diff, const sw_blame *blame, sw_json_writer *json)
{
    const sw_diff_function *function = blame->function;
    sw_json_open_object(json, NULL);
    sw_code_frame_write(&diff->pair.profile, function->code_frame, json);
    write_blame(diff, blame, json);
    sw_json_put_bool(json, "spike", blame->is_suspect);
    sw_json_put_text(json, "scope", blame->by_total ? "total" : "self");
    if (function->moved_from)
        sw_json_put_string(json, "moved_from", sw_top_name(&diff->pair.profile, function->moved_from));
    else
        sw_json_put_null(json, "moved_from");
    sw_json_put_integer(json, "base_self", function->self[SW_BASE]);
    sw_json_put_integer(json, "self", function->self[SW_CANDIDATE]);
    sw_json_put_integer(json, "base_total", function->total[SW_BASE]);
    sw_json_put_integer(json, "total", function->total[SW_CANDIDATE]);
    sw_json_close_object(json);
}

static void write_notes(const sw_diff *diff, sw_json_writer *json)
{
    const size_t *cells = diff->noise.instance_cells;
    sw_json_open_array(json, "notes");
    if (isfinite(diff->resolution) && cells[SW_BASE] == 1 && cells[SW_CANDIDATE] == 1)
        sw_json_put_text(json, NULL,
                         "Each side has one instance, so the intervals cannot allow for how instances differ.");
    if (diff->verdict != SW_VERDICT_TOO_LITTLE_DATA && diff->resolution > SW_DIFF_RESOLUTION_MAX) {
        sw_error note;
        sw_diff_explain_resolution(diff, &note);
        sw_json_put_text(json, NULL, note.detail);
    }
    if (diff->spec.measure == SW_PER_INSTANCE_SECOND && diff->table.undated_uploads) {
        sw_error note;
        sw_error_set(&note, "Uploads that state no duration were left out: %zu.", diff->table.undated_uploads);
        sw_json_put_text(json, NULL, note.detail);
    }
    sw_json_close_array(json);
}

void sw_diff_write(const sw_diff *diff, const sw_list_page *page, sw_json_writer *json)
{
    const sw_diff_spec *spec = &diff->spec;
    sw_json_put_text(json, "per", sw_diff_measure_names[spec->measure]);
    if (spec->counter.size)
        sw_json_put_string(json, "counter", spec->counter);
    else
        sw_json_put_null(json, "counter");
    sw_json_put_real(json, "confidence", spec->confidence);
    sw_json_put_text(json, "verdict", sw_diff_verdict_names[diff->verdict]);
    sw_json_put_text(json, "reason", diff->reason.detail);
    write_notes(diff, json);
    sw_json_put_real(json, "regression", diff->regression);
    sw_json_put_real(json, "resolution", diff->resolution);
    sw_json_open_object(json, "overall");
    write_blame(diff, &diff->overall, json);
    sw_json_close_object(json);

    sw_json_put_integer(json, "function_count", page->total);
    sw_json_open_array(json, "functions");
    for (size_t i = 0; i < page->rows.count; i++)
        write_function(diff, &diff->blames.items[page->rows.items[i]], json);
    sw_json_close_array(json);
}

void sw_diff_write_side(const sw_diff *diff, size_t side, sw_json_writer *json)
{
    const sw_profile_sums *sums = &diff->pair.sums[side];
    const sw_coverage *coverage = sw_scan_coverage(diff->spec.scans[side]);
    sw_json_put_integer(json, "total", sw_sum_divide(sums->total, sums->divisor));
    sw_json_put_integer(json, "uploads", coverage->uploads);
    if (diff->spec.wants_verdict) {
        sw_json_put_integer(json, "instances", diff->table.instances[side]);
        sw_json_put_real(json, "seconds", sw_diff_row_sum(&diff->table, SW_ROW_SECONDS, side));
        sw_json_put_real(json, "counted",
                         diff->spec.counter.size ? sw_diff_row_sum(&diff->table, SW_ROW_COUNTER, side) : NAN);
    }
    sw_cohort_write(diff->cohorts[side], json);
    sw_coverage_write(coverage, json);
}
