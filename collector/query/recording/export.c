#include "query/recording/export.h"

#include <stdio.h>

#include "formats/export/chrome.h"
#include "formats/export/firefox.h"
#include "formats/export/folded.h"
#include "formats/export/pprof.h"
#include "formats/export/speedscope.h"

const char *const sw_recording_format_names[] = {"chrome", "speedscope", "firefox", "pprof", "folded", NULL};
const sw_recording_format sw_recording_formats[] = {
    {sw_chrome_write, "application/json", "trace.json", false},
    {sw_speedscope_write, "application/json", "speedscope.json", false},
    {sw_firefox_write, "application/json", "firefox.json", false},
    {sw_pprof_write_showing, "application/octet-stream", "pb.gz", true},
    {sw_folded_write, "text/plain; charset=utf-8", "folded", true},
};

static sw_status choose_type(const sw_loaded_recording *loaded, sw_slice asked, size_t *type, sw_error *error)
{
    static const char *const usual[] = {"cpu", "wall", "samples", "inuse_space", "alloc_space", "delay"};
    const sw_layout *layout = &loaded->recording->layout;
    if (asked.size && layout->type_count == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter type: the recording has no samples");
    if (asked.size) {
        char known[sizeof error->detail] = "";
        for (*type = 0; *type < layout->type_count; ++*type) {
            sw_slice name = layout->types[*type].name;
            if (sw_slice_equal(asked, name))
                return SW_OK;
            size_t size = strlen(known);
            (void)snprintf(known + size, sizeof known - size, "%s%s", *type ? ", " : "", (const char *)name.data);
        }
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter type: \"%.*s\" is not one of %s", SW_QUOTE(asked), known);
    }
    *type = layout->type_count ? 0 : SW_NO_TYPE;
    for (size_t i = layout->type_count; i > 0; i--) {
        if (loaded->totals[i - 1])
            *type = i - 1;
    }
    for (size_t i = SW_COUNT(usual); i > 0; i--) {
        int found = sw_layout_find(layout, sw_text(usual[i - 1]));
        if (found >= 0 && loaded->totals[found])
            *type = (size_t)found;
    }
    return SW_OK;
}

sw_status sw_recording_export(const sw_loaded_recording *loaded, const sw_coverage *coverage,
                              const sw_recording_export_spec *spec, sw_buffer *out, sw_error *error)
{
    size_t type = SW_NO_TYPE;
    SW_TRY(choose_type(loaded, spec->type, &type, error));
    if (spec->format->only_samples && type == SW_NO_TYPE)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "parameter format: the recording has no samples; export it as chrome, speedscope or firefox");
    /* A file has no place for coverage, so it must not lack data silently. */
    if (coverage->unreadable.keys.count && !spec->may_be_partial)
        return SW_FAIL(error, SW_ERR_CORRUPT, "%.*s cannot be read; add partial=true to export what can",
                       SW_QUOTE(coverage->unreadable.keys.items[0]));
    return spec->format->write(loaded->recording, type, out, error);
}
