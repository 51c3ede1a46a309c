#include "crash/last_seconds.h"

#include "query/profile/profile_query.h"

static sw_status build_profile(sw_scan *scan, sw_slice asked, sw_last_seconds *result, sw_error *error)
{
    static const char *const usual[] = {"cpu", "wall", "samples"};
    sw_coverage *coverage = sw_scan_coverage(scan);
    for (size_t i = 0; i < (asked.size ? 1 : SW_COUNT(usual)) && result->profile.total == 0; i++) {
        *coverage = (sw_coverage){.unreadable = coverage->unreadable};
        sw_profile_free(&result->profile);
        if (!sw_profile_init(&result->profile, SW_DETAIL_FUNCTIONS))
            return SW_FAIL_MEMORY(error);
        SW_TRY(sw_profile_query(scan, asked.size ? asked : sw_text(usual[i]), NULL, &result->profile, &result->type,
                                error));
    }
    return sw_top_build(&result->profile, SW_TOP_BY_SELF, &result->hot_functions, error);
}

/* A crash that names no instance is alone in its timeline. */
static sw_status load_alone(sw_selection selection, uint32_t tables, sw_last_seconds *result, sw_coverage *coverage,
                            sw_error *error)
{
    selection.selector = NULL;
    sw_loaded_recording_free(&result->timeline);
    sw_scan *scan = NULL;
    sw_load_options options = {.id = result->crash.recording, .tables = tables, .range = selection.range};
    sw_status status = sw_scan_open(&selection, coverage, &scan, error);
    if (status == SW_OK)
        status = sw_recording_load(scan, &options, &result->timeline, error);
    sw_scan_close(scan);
    return status;
}

sw_status sw_last_seconds_query(const sw_selection *within, const sw_last_seconds_spec *spec, sw_last_seconds *result,
                                sw_coverage *coverage, sw_error *error)
{
    const sw_crash_header *crash = &result->crash;
    SW_TRY(sw_crash_look_up(within, spec->crash, &result->crash, error));
    sw_selection selection = *within;
    selection.service = crash->service;
    selection.range = (sw_range){.from_ns = crash->time_ns - spec->last_ns, .until_ns = crash->until_ns};
    SW_TRY(sw_selector_parse(sw_buffer_slice(&crash->selector), &selection.selector, error));

    sw_scan *scan = NULL;
    sw_status status = sw_scan_open(&selection, coverage, &scan, error);
    if (status == SW_OK && spec->as_timeline) {
        sw_load_options options = {.joins_all = true, .tables = spec->tables, .range = selection.range};
        status = sw_recording_load(scan, &options, &result->timeline, error);
        if (status == SW_ERR_NOT_FOUND)
            status = load_alone(selection, spec->tables, result, coverage, error);
        result->timeline.header.id = crash->recording;
    } else if (status == SW_OK) {
        status = build_profile(scan, spec->type, result, error);
    }
    sw_scan_close(scan);
    sw_selector_free(selection.selector);
    return status;
}

void sw_last_seconds_free(sw_last_seconds *result)
{
    sw_crash_header_free(&result->crash);
    sw_loaded_recording_free(&result->timeline);
    sw_profile_free(&result->profile);
    SW_VEC_FREE(&result->hot_functions);
}
