#include "watch/judge/sites.h"

#include "model/stable_names.h"
#include "query/scan/intervals.h"
#include "query/timeline/frame_stats.h"

#define USUAL_UPLOAD_SECONDS 10
#define NO_SITE UINT32_MAX

sw_site_rule sw_site_rule_of(sw_metric_id metric)
{
    return metric >= SW_METRIC_WAITS ? SW_SITE_CALLER : SW_SITE_LEAF;
}

double sw_upload_seconds(const sw_visit *visit)
{
    double seconds = sw_upload_recorded_seconds(visit->upload, SW_ALL_TIME);
    return seconds > 0 ? seconds : USUAL_UPLOAD_SECONDS;
}

sw_status sw_upload_total(sw_visit *visit, sw_metric_id metric, double *total, sw_error *error)
{
    size_t type = (size_t)sw_metric_find(metric, visit->layout);
    const int64_t *totals = visit->block->totals[type];
    bool is_stated = totals && totals[visit->position] != SW_ABSENT;
    *total = is_stated ? (double)totals[visit->position] : 0;
    if (is_stated)
        return SW_OK;
    const sw_table *samples = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_SAMPLES, SW_BIT(SW_SAMPLE_VALUES + type), &samples, error));
    for (size_t row = 0; row < samples->rows; row++)
        *total += (double)sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + type, row));
    return SW_OK;
}

/* A new one has no name yet. NO_SITE when memory runs out, here and below. */
static uint32_t site_of_key(sw_sites *sites, sw_slice key)
{
    if (!SW_VEC_RESERVE(&sites->all, 1))
        return NO_SITE;
    size_t site = sites->scratch.failed ? SW_NO_KEY : sw_key_set_add(&sites->keys, key);
    if (site == sites->all.count)
        sites->all.items[sites->all.count++] = (sw_site){.hash = sw_checksum(key)};
    return site == SW_NO_KEY ? NO_SITE : (uint32_t)site;
}

static uint32_t name_site(sw_sites *sites, uint32_t site, sw_slice name)
{
    if (site != NO_SITE && !sites->all.items[site].name.data)
        sites->all.items[site].name = sw_arena_copy(&sites->names, name);
    return site != NO_SITE && sites->all.items[site].name.data ? site : NO_SITE;
}

/* Working out a key is most of what reading costs. Within one release a name will do, unless it is shared between
 * files, or was made up by the process. */
static sw_slice key_of_frame(sw_sites *sites, const sw_symbols *symbols, sw_id frame)
{
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[frame].function];
    if (sites->is_of_one_release && !(function->flags & SW_FUNCTION_LOCAL_NAME)) {
        sw_slice name = sw_code_frame_name(symbols, frame, &sites->scratch);
        if (!sw_name_contains_any(name, SW_WORDS("0x", "$")))
            return name;
    }
    return sw_code_key(symbols, frame, &sites->scratch);
}

static uint32_t site_of_frame(sw_sites *sites, const sw_symbols *symbols, sw_id frame)
{
    if (!sites->by_frame.items[frame]) {
        uint32_t site = site_of_key(sites, key_of_frame(sites, symbols, frame));
        sites->by_frame.items[frame] = name_site(sites, site, sw_code_frame_name(symbols, frame, &sites->scratch)) + 1;
    }
    return sites->by_frame.items[frame] - 1;
}

static uint32_t site_of_stack(sw_sites *sites, const sw_symbols *symbols, sw_id stack)
{
    if (sites->by_stack.items[stack])
        return sites->by_stack.items[stack] - 1;
    uint32_t found = 0;
    for (sw_id at = stack; at; at = symbols->stacks.items[at].parent) {
        uint32_t site = site_of_frame(sites, symbols, symbols->stacks.items[at].code_frame);
        if (site == NO_SITE)
            return NO_SITE;
        bool fits = sites->rule == SW_SITE_LEAF ||
                    (sites->rule == SW_SITE_CALLER ? !sw_is_runtime_code(sites->all.items[site].name)
                                                   : sw_slice_equal(sites->keys.keys.items[site], sites->through));
        if (fits || (at == stack && sites->rule == SW_SITE_CALLER))
            found = site;
        if (fits)
            break;
    }
    sites->by_stack.items[stack] = found + 1;
    return found;
}

static bool add(sw_sites *sites, uint32_t site, int64_t value)
{
    if (site == NO_SITE || (sites->all.items[site].value == 0 && !SW_VEC_PUSH(&sites->touched, site)))
        return false;
    sites->all.items[site].value += (double)value;
    sites->total += (double)value;
    return true;
}

static sw_status read_frames(sw_sites *sites, sw_visit *visit, sw_error *error)
{
    const sw_table *frames = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_RENDER_FRAMES,
                         SW_BIT(SW_DURATION) | SW_BIT(SW_RENDER_FRAME_WORK) | SW_BIT(SW_RENDER_FRAME_BUDGET), &frames,
                         error));
    sites->extent = 0;
    for (size_t row = 0; row < frames->rows; row++) {
        sites->extent += sw_table_number(frames, SW_RENDER_FRAME_BUDGET, row) != SW_ABSENT;
        if (sw_frame_is_over_budget(frames, row) && !add(sites, 0, 1))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status read_stacks(sw_sites *sites, sw_visit *visit, sw_metric_id metric, sw_error *error)
{
    bool of_waits = metric == SW_METRIC_WAITS;
    size_t stacks = of_waits ? SW_WAIT_WAITER_STACK : SW_SAMPLE_STACK;
    size_t values = of_waits ? SW_DURATION : SW_SAMPLE_VALUES + (size_t)sw_metric_find(metric, visit->layout);
    const sw_symbols *symbols = NULL;
    const sw_table *table = NULL;
    SW_TRY(sw_visit_symbols(visit, of_waits ? SW_SYMBOLS_ALL : SW_SYMBOLS_CODE, &symbols, error));
    SW_TRY(sw_visit_read(visit, sw_metrics[metric].table,
                         SW_BIT(stacks) | SW_BIT(values) | (of_waits ? SW_BIT(SW_WAIT_WAITER_METHOD) : 0), &table,
                         error));
    if (sites->segment_serial != visit->segment_serial)
        sites->by_frame.count = sites->by_stack.count = 0;
    sites->segment_serial = visit->segment_serial;
    if (!SW_VEC_EXTEND(&sites->by_frame, symbols->code_frames.count) ||
        !SW_VEC_EXTEND(&sites->by_stack, symbols->stacks.count))
        return SW_FAIL_MEMORY(error);
    for (size_t row = 0; row < table->rows; row++) {
        int64_t value = sw_or_zero(sw_table_number(table, values, row));
        if (value <= 0)
            continue;
        uint32_t site = site_of_stack(sites, symbols, sw_table_ref(table, stacks, row));
        if (of_waits && site == 0) {
            sw_slice method = sw_symbols_string(symbols, sw_table_ref(table, SW_WAIT_WAITER_METHOD, row));
            site = name_site(sites, site_of_key(sites, method), method);
        }
        if (!add(sites, site, value))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_sites_read(sw_sites *sites, sw_visit *visit, sw_metric_id metric, sw_error *error)
{
    if (!sites->all.count && name_site(sites, site_of_key(sites, sw_text("")), sw_text("")) == NO_SITE)
        return SW_FAIL_MEMORY(error);
    while (sites->touched.count)
        sites->all.items[sites->touched.items[--sites->touched.count]].value = 0;
    sites->total = 0;
    sites->extent = sw_upload_seconds(visit);
    if (metric == SW_METRIC_SLOW_FRAMES)
        return read_frames(sites, visit, error);
    return visit->upload->tables & SW_BIT(sw_metrics[metric].table) ? read_stacks(sites, visit, metric, error) : SW_OK;
}

void sw_sites_free(sw_sites *sites)
{
    sw_key_set_free(&sites->keys);
    SW_VEC_FREE(&sites->all);
    SW_VEC_FREE(&sites->touched);
    SW_VEC_FREE(&sites->by_frame);
    SW_VEC_FREE(&sites->by_stack);
    sw_arena_free(&sites->names);
    sw_buffer_free(&sites->scratch);
}
