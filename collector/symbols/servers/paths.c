#include "symbols/servers/paths.h"

#include "symbols/servers/download.h"

/* Dot segments are resolved here, so that none can lead out of the build's folder. debuginfod knows both forms. */
static bool put_source_path(sw_slice file, sw_buffer *path)
{
    size_t start = path->size;
    for (sw_slice rest = file; rest.size && !path->failed;) {
        const uint8_t *slash = memchr(rest.data, '/', rest.size);
        sw_slice segment = sw_slice_of(rest.data, slash ? (size_t)(slash - rest.data) : rest.size);
        rest = sw_slice_after(rest, SW_MIN(segment.size + 1, rest.size));
        if (!sw_url_put_segment(path, segment) && sw_slice_is(segment, "..") && path->size > start)
            path->size = (size_t)((const uint8_t *)memrchr(path->data, '/', path->size) - path->data);
    }
    return sw_slice_starts_with(file, "/") && path->size > start;
}

bool sw_debuginfod_path(const sw_wanted *wanted, const char *part, sw_buffer *path)
{
    sw_build_id id = sw_build_id_parse(wanted->build_id);
    size_t digits = strlen(id.text);
    /* Otherwise it is a debug id, or Go's own. */
    if (digits != wanted->build_id.size || digits % 2)
        return false;
    sw_buffer_printf(path, "/buildid/%s/%s", id.text, part);
    return wanted->kind != SW_WANTED_SOURCE || put_source_path(wanted->name, path);
}

bool sw_breakpad_path(const sw_wanted *wanted, sw_buffer *path)
{
    /* On Windows the folder is named after the PDB file, which linkers name after the program. */
    static const char *const windows_endings[] = {".exe", ".dll", ".pdb", ".sys", ".node"};
    sw_slice name = wanted->name;
    sw_debug_id id = sw_debug_id_of_text(wanted->build_id);
    bool is_debug_id = strcmp(id.text, sw_debug_id_parse(wanted->build_id).text) == 0;
    for (size_t i = 0; is_debug_id && i < SW_COUNT(windows_endings); i++) {
        size_t size = strlen(windows_endings[i]);
        if (wanted->name.size > size &&
            sw_slice_is_word(sw_slice_after(wanted->name, wanted->name.size - size), windows_endings[i]))
            name.size -= size;
    }
    if (!id.text[0] || !sw_url_put_segment(path, name))
        return false;
    sw_buffer_printf(path, "%s/%s", name.size < wanted->name.size ? ".pdb" : "", id.text);
    sw_url_put_segment(path, name);
    sw_buffer_printf(path, ".sym");
    return true;
}
