#include "formats/chrome/v8.h"

#include "encoding/json/outline.h"
#include "formats/chrome/v8_profile.h"

static sw_status read_v8(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    sw_trace trace;
    sw_json root = sw_trace_open(&trace, input, 0, recording, error);
    sw_v8_profile profile = {.track =
                                 sw_trace_add_thread(&trace, 0, sw_trace_word(&trace, "main"), (sw_json){0}, true)};
    sw_v8_read_whole(&trace, &profile, sw_trace_unwrap(root));
    sw_v8_finish(&trace, &profile);

    sw_trace_set_origin(&trace, profile.start_ns);
    sw_trace_keep_clock(&trace, profile.start_ns);
    if (profile.end_ns > profile.start_ns)
        recording->duration_ns = profile.end_ns - profile.start_ns;
    return sw_trace_close(&trace);
}

static bool is_profile(sw_json value)
{
    static const char *const names[] = {"nodes", "head", "startTime", "samples"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(value, names, members, SW_COUNT(names));
    bool has_times = members[2].at || members[3].at;
    sw_json node = sw_json_first(members[0]);
    if (sw_json_kind_of(members[0]) == SW_JSON_ARRAY)
        return node.at ? sw_json_get(node, "callFrame").at != NULL : has_times;
    /* A sampling heap profile has a head and samples too. */
    if (sw_json_get(members[1], "selfSize").at)
        return false;
    return sw_json_get(members[1], "functionName").at || (has_times && sw_json_get(members[1], "children").at);
}

static bool recognises(const sw_json_outline *outline)
{
    if (sw_json_outline_get(outline, "nodes").at || sw_json_outline_get(outline, "head").at)
        return is_profile(outline->root);
    return is_profile(sw_json_outline_get(outline, "profile")) ||
           is_profile(sw_json_outline_get(outline, "result.profile"));
}

const sw_format sw_format_v8 = {.name = "v8", .recognises_json = recognises, .read = read_v8};
