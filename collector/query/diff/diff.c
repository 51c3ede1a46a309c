#include "query/diff/diff.h"

#include <math.h>
#include <stdio.h>

#include "query/diff/moves.h"
#include "query/diff/scan.h"
#include "query/profile/top.h"

/* "Unchanged" needs this many independent samples a side. */
#define SAMPLES_MIN 100

const char *const sw_diff_measure_names[] = {
    [SW_PER_SHARE] = "share", [SW_PER_INSTANCE_SECOND] = "instance_second", [SW_PER_COUNTER] = "counter", NULL};
const char *const sw_diff_verdict_names[] = {[SW_VERDICT_TOO_LITTLE_DATA] = "too_little_data",
                                             [SW_VERDICT_UNCHANGED] = "unchanged",
                                             [SW_VERDICT_REGRESSED] = "regressed",
                                             [SW_VERDICT_IMPROVED] = "improved"};

static size_t measure_row(const sw_diff *diff)
{
    static const size_t rows[] = {
        [SW_PER_SHARE] = SW_ROW_TOTAL, [SW_PER_INSTANCE_SECOND] = SW_ROW_SECONDS, [SW_PER_COUNTER] = SW_ROW_COUNTER};
    return rows[diff->spec.measure];
}

/* What "the total" is for thresholds: the base's, unless it has none. */
static double reference_total(const sw_diff *diff)
{
    const double *values = diff->estimates.items[SW_ROW_TOTAL].values;
    return fabs(values[SW_BASE] != 0 ? values[SW_BASE] : values[SW_CANDIDATE]);
}

static bool find_dilution(const sw_diff *diff, sw_dilution *dilution)
{
    *dilution = (sw_dilution){.factor = 1};
    if (diff->spec.measure != SW_PER_SHARE)
        return true;
    size_t time_row = diff->table.undated_uploads ? SW_ROW_UPLOADS : SW_ROW_SECONDS;
    sw_estimate load = sw_diff_estimate_row(&diff->table, SW_ROW_TOTAL, time_row);
    if (!sw_dilution_find(&diff->functions, diff->estimates.items, diff->cohort_to_rest ? NULL : &load, dilution))
        return false;
    if (diff->cohort_to_rest && dilution->factor > 1)
        *dilution = (sw_dilution){.factor = 1};
    return true;
}

/* Gives the reason if a side has too few stretches of time for any interval. */
static bool lacks_stretches(sw_diff *diff, size_t side)
{
    const sw_diff_spec *spec = &diff->spec;
    size_t stretches = diff->noise.stretches[side];
    const char *name = sw_side_name(side);
    if (stretches >= SW_DIFF_STRETCHES_MIN)
        return false;
    if (sw_scan_coverage(diff->sides[side].scan)->uploads == 0 || (!stretches && spec->measure == SW_PER_SHARE))
        sw_error_set(&diff->reason, "The %s has no samples of type %.*s.", name, SW_QUOTE(spec->type));
    else if (stretches)
        sw_error_set(&diff->reason, "The %s has data from %zu %s%s, and telling change from noise takes %d.", name,
                     stretches, diff->sides[side].filter ? "period" : "upload", stretches == 1 ? "" : "s",
                     SW_DIFF_STRETCHES_MIN);
    else if (spec->measure == SW_PER_COUNTER)
        sw_error_set(&diff->reason, "The %s has no counts of \"%.*s\".", name, SW_QUOTE(spec->counter));
    else
        sw_error_set(&diff->reason, "The %s has no uploads that state a duration, so only shares can be compared.",
                     name);
    return true;
}

const char *sw_diff_describe_part(double part, char out[SW_DIFF_PART_TEXT_SIZE])
{
    if (part < 10)
        (void)snprintf(out, SW_DIFF_PART_TEXT_SIZE, "%.1f%% of the total", 100 * part);
    else
        (void)snprintf(out, SW_DIFF_PART_TEXT_SIZE, "%.0f times the base's total", part);
    return out;
}

void sw_diff_explain_resolution(const sw_diff *diff, sw_error *text)
{
    bool by_instance = diff->noisiest == SW_BY_INSTANCE;
    sw_error hidden;
    if (diff->resolution < 1)
        sw_error_set(&hidden, "of %.1f%% of the total could hide, which is over %g%%", 100 * diff->resolution,
                     100 * SW_DIFF_RESOLUTION_MAX);
    else
        sw_error_set(&hidden, "as large as the total could hide");
    sw_error_set(text, "%s so much that a change %s. Compare %s.",
                 by_instance ? "The instances differ" : "The uploads vary over time", hidden.detail,
                 by_instance ? "more instances" : "longer ranges, or sides that ran at the same time");
}

/* A blamed change was not missed, however wide its margin. */
static void widen_resolution(sw_diff *diff, const sw_blame *blame, double whole)
{
    if (sw_blame_is_significant(blame) || blame->estimate.margin / whole <= diff->resolution)
        return;
    /* No share can change by more than all. */
    diff->resolution = fmin(blame->estimate.margin / whole, diff->spec.measure == SW_PER_SHARE ? 1 : INFINITY);
    diff->noisiest = blame->estimate.noisiest;
}

static sw_diff_verdict judge_without_findings(sw_diff *diff)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        double sum = fabs(sw_diff_row_sum(&diff->table, SW_ROW_TOTAL, side));
        if (sum < SAMPLES_MIN * diff->noise.dispersion) {
            sw_error_set(&diff->reason, "The %s holds the worth of about %.0f independent samples, and %d are needed.",
                         sw_side_name(side), sum / diff->noise.dispersion, SAMPLES_MIN);
            return SW_VERDICT_TOO_LITTLE_DATA;
        }
    }
    if (diff->resolution > SW_DIFF_RESOLUTION_MAX) {
        sw_diff_explain_resolution(diff, &diff->reason);
        return SW_VERDICT_TOO_LITTLE_DATA;
    }
    sw_error_set(&diff->reason, "No function changed beyond its margin, of which the widest is %.1f%% of the total.",
                 100 * diff->resolution);
    return SW_VERDICT_UNCHANGED;
}

static sw_diff_verdict judge(sw_diff *diff)
{
    diff->resolution = INFINITY;
    if (lacks_stretches(diff, SW_BASE) || lacks_stretches(diff, SW_CANDIDATE))
        return SW_VERDICT_TOO_LITTLE_DATA;

    double whole = reference_total(diff);
    size_t counts[SW_FINDINGS] = {0};
    double sums[SW_FINDINGS] = {0};
    bool has_suspect = false;
    diff->resolution = 0;
    for (size_t i = 0; whole > 0 && i < diff->blames.count; i++) {
        const sw_blame *blame = &diff->blames.items[i];
        counts[blame->finding]++;
        has_suspect |= blame->is_suspect;
        sums[blame->finding] += fabs(blame->blamed) / whole;
        widen_resolution(diff, blame, whole);
    }
    if (whole > 0)
        widen_resolution(diff, &diff->overall, whole);
    sw_finding overall = diff->overall.finding;
    sw_finding finding =
        counts[SW_FINDING_REGRESSED] || overall == SW_FINDING_REGRESSED ? SW_FINDING_REGRESSED : SW_FINDING_IMPROVED;
    /* What shrank beside a spike has most likely been crowded out. */
    if ((!counts[finding] && overall != finding) ||
        (finding == SW_FINDING_IMPROVED && has_suspect && diff->spec.measure == SW_PER_SHARE &&
         diff->resolution > SW_DIFF_RESOLUTION_MAX))
        return judge_without_findings(diff);

    bool worse = finding == SW_FINDING_REGRESSED;
    double of_total = overall == finding ? fabs(diff->overall.blamed) / whole : 0;
    diff->regression = worse ? fmax(sums[finding], of_total) : 0;
    char part[SW_DIFF_PART_TEXT_SIZE];
    if (counts[finding])
        sw_error_set(&diff->reason, "%zu function%s %s, by %s.", counts[finding], counts[finding] == 1 ? "" : "s",
                     worse ? "grew" : "shrank", sw_diff_describe_part(sums[finding], part));
    else if (of_total >= 10)
        sw_error_set(&diff->reason, "The total grew to %.0f times what it was.", 1 + of_total);
    else
        sw_error_set(&diff->reason, "The total %s by %.1f%%%s.", worse ? "grew" : "shrank", 100 * of_total,
                     has_suspect ? "" : ", and no function stands out");
    return worse ? SW_VERDICT_REGRESSED : SW_VERDICT_IMPROVED;
}

/* Ends the reason with the function that leads the ranking, if that is the answer or the nearest thing to one. */
static void name_culprit(sw_diff *diff)
{
    const sw_blame *first = diff->blames.items;
    if (diff->blames.count == 0 || (!first->is_suspect && first->finding != SW_FINDING_REGRESSED))
        return;
    sw_error before = diff->reason;
    sw_slice name = sw_top_name(&diff->pair.profile, first->function->code_frame);
    const char *scope = first->by_total ? " with what it calls" : "";
    double growth = first->blamed / reference_total(diff);
    char part[SW_DIFF_PART_TEXT_SIZE];
    size_t regressed = 0;
    for (size_t i = 0; i < diff->blames.count; i++)
        regressed += diff->blames.items[i].finding == SW_FINDING_REGRESSED;
    if (!first->is_suspect && regressed == 1)
        sw_error_set(&diff->reason, "%s It is %.*s%s.", before.detail, SW_QUOTE(name), scope);
    else
        sw_error_set(&diff->reason, "%s The largest growth is in %.*s%s, by %s%s.", before.detail, SW_QUOTE(name),
                     scope, sw_diff_describe_part(growth, part), first->is_suspect ? ", but it may be passing" : "");
}

static bool weigh_evidence(sw_diff *diff, sw_evidence *evidence)
{
    if (!sw_diff_estimate(&diff->table, measure_row(diff), diff->spec.confidence, diff->estimates.items, &diff->noise))
        return false;
    *evidence = (sw_evidence){.pair = &diff->pair,
                              .functions = &diff->functions,
                              .estimates = diff->estimates.items,
                              .change_min = diff->spec.change_min * reference_total(diff),
                              .whole = reference_total(diff),
                              .is_cohort = diff->cohort_to_rest};
    return find_dilution(diff, &evidence->dilution);
}

static sw_status find_verdict(sw_diff *diff, sw_error *error)
{
    const sw_diff_spec *spec = &diff->spec;
    if (spec->measure == SW_PER_COUNTER && diff->pair.type.kind == SW_KIND_LEVEL)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter counter: %.*s is a level, which does not grow with a count; use per=instance_second",
                       SW_QUOTE(spec->type));
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_cohort_rewind(diff->cohorts[side]);
    SW_TRY(sw_diff_functions_build(&diff->functions, &diff->pair, error));
    SW_TRY(sw_diff_scan(diff, error));
    sw_evidence evidence;
    bool moved = false;
    if (!SW_VEC_EXTEND(&diff->estimates, diff->table.row_count) ||
        !SW_VEC_EXTEND(&diff->blames, diff->functions.list.count) || !weigh_evidence(diff, &evidence))
        return SW_FAIL_MEMORY(error);
    /* A cohort runs the same code as its rest. */
    if (!diff->cohort_to_rest && !sw_moves_apply(&evidence, &diff->matching, &diff->functions, &diff->table, &moved))
        return SW_FAIL_MEMORY(error);
    if ((moved && !weigh_evidence(diff, &evidence)) || !sw_blame_functions(&evidence, diff->blames.items))
        return SW_FAIL_MEMORY(error);
    diff->overall = sw_blame_estimate(&evidence, &diff->estimates.items[SW_ROW_TOTAL]);
    diff->verdict = judge(diff);
    sw_blames_rank(diff->blames.items, diff->blames.count, spec->limit);
    name_culprit(diff);
    return SW_OK;
}

static sw_status open_side(sw_diff *diff, size_t side, const sw_cohort_spec *cohort, sw_error *error)
{
    sw_scan *scan = diff->spec.scans[side];
    SW_TRY(sw_cohort_build(scan, cohort, &diff->cohorts[side], error));
    diff->sides[side] = (sw_side){.scan = scan, .filter = sw_cohort_filter(diff->cohorts[side])};
    return SW_OK;
}

static sw_status choose_sides(sw_diff *diff, sw_error *error)
{
    const sw_diff_spec *spec = &diff->spec;
    const sw_cohort_spec *candidate = &spec->cohorts[SW_CANDIDATE];
    sw_cohort_spec base = spec->base == SW_BASE_IS_SEPARATE ? spec->cohorts[SW_BASE] : *candidate;
    base.outside = spec->base == SW_BASE_IS_REST ? !candidate->outside : spec->cohorts[SW_BASE].outside;
    diff->cohort_to_rest = spec->base != SW_BASE_IS_SEPARATE && sw_cohort_is_chosen(candidate);

    SW_TRY(open_side(diff, SW_CANDIDATE, candidate, error));
    sw_status status = open_side(diff, SW_BASE, &base, error);
    if (status != SW_OK)
        sw_error_locate(error, "the base");
    return status;
}

static sw_status merge_coverage(sw_diff *diff, sw_error *error)
{
    const sw_coverage *base = sw_scan_coverage(diff->spec.scans[SW_BASE]);
    const sw_coverage *candidate = sw_scan_coverage(diff->spec.scans[SW_CANDIDATE]);
    sw_coverage *both = &diff->coverage;
    *both = *candidate;
    both->truncated_value += base->truncated_value;
    both->unsymbolized_value += base->unsymbolized_value;
    both->unsampled_value += base->unsampled_value;
    both->total_value += base->total_value;
    both->removed_until_ns = SW_MAX(both->removed_until_ns, base->removed_until_ns);
    /* A cohort and its rest have the same uploads, which count once. */
    if (!diff->cohort_to_rest)
        sw_coverage_add_losses(both, base);
    both->unreadable = (sw_key_set){0};
    const sw_key_set *unreadable[] = {&candidate->unreadable, &base->unreadable};
    for (size_t set = 0; set < SW_COUNT(unreadable); set++) {
        for (size_t i = 0; i < unreadable[set]->keys.count; i++) {
            if (sw_key_set_add(&both->unreadable, unreadable[set]->keys.items[i]) == SW_NO_KEY)
                return SW_FAIL_MEMORY(error);
        }
    }
    return SW_OK;
}

sw_status sw_diff_run(sw_diff *diff, const sw_diff_spec *spec, sw_error *error)
{
    *diff = (sw_diff){.spec = *spec};
    SW_TRY(choose_sides(diff, error));
    if (!sw_profile_init(&diff->pair.profile, spec->detail))
        return SW_FAIL_MEMORY(error);
    diff->pair.profile.script_leaves = spec->script_leaves;
    SW_TRY(sw_profile_pair_query(&diff->pair, diff->sides, spec->type, error));
    if (!diff->cohort_to_rest)
        SW_TRY(sw_matching_apply(&diff->matching, &diff->pair, error));
    if (spec->measure_by_type)
        diff->spec.measure = diff->pair.type.kind == SW_KIND_LEVEL ? SW_PER_INSTANCE_SECOND : SW_PER_SHARE;
    if (spec->wants_verdict)
        SW_TRY(find_verdict(diff, error));
    return merge_coverage(diff, error);
}

void sw_diff_free(sw_diff *diff)
{
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_cohort_close(diff->cohorts[side]);
    sw_coverage_free(&diff->coverage);
    sw_matching_free(&diff->matching);
    sw_profile_pair_free(&diff->pair);
    sw_diff_functions_free(&diff->functions);
    sw_free(diff->table.cells);
    SW_VEC_FREE(&diff->estimates);
    SW_VEC_FREE(&diff->blames);
}
