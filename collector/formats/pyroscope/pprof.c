#include "formats/pyroscope/pprof.h"

#include "encoding/json/reader.h"
#include "model/profile_type.h"

#define NAME_BYTES_PER_INPUT_BYTE 64

static void use_underscores(sw_recording *recording)
{
    for (size_t i = 0; i < recording->layout.type_count; i++) {
        sw_slice name = recording->layout.types[i].name;
        uint8_t *renamed = sw_arena_bytes(&recording->arena, name.size);
        if (!renamed) {
            sw_recording_fail(recording);
            return;
        }
        for (size_t at = 0; at < name.size; at++)
            renamed[at] = name.data[at] == '-' ? '_' : name.data[at];
        if (sw_layout_find(&recording->layout, sw_slice_of(renamed, name.size)) < 0)
            recording->layout.types[i].name = sw_slice_of(renamed, name.size);
    }
}

/* "file function", which tells apart the many functions called `<module>` or `block in call`. */
static sw_status prefix_files(sw_recording *recording, bool only_relative, sw_error *error)
{
    sw_symbols *symbols = &recording->interner.symbols;
    size_t bytes_left = symbols->functions.count;
    for (size_t id = 1; id < symbols->strings.count; id++)
        bytes_left += symbols->strings.items[id].size;
    bytes_left *= NAME_BYTES_PER_INPUT_BYTE;

    sw_buffer name = {0};
    for (size_t id = 1; id < symbols->functions.count && bytes_left > 0 && !name.failed; id++) {
        sw_function *function = &symbols->functions.items[id];
        sw_slice file = sw_symbols_string(symbols, function->file);
        if (file.size == 0 || (only_relative && file.data[0] == '/'))
            continue;
        name.size = 0;
        sw_buffer_put(&name, file);
        sw_buffer_put_byte(&name, ' ');
        sw_buffer_put(&name, sw_symbols_string(symbols, function->name));
        function->name = sw_recording_string(recording, sw_buffer_slice(&name));
        bytes_left -= SW_MIN(name.size, bytes_left);
    }
    if (name.failed)
        sw_recording_fail(recording);
    sw_buffer_free(&name);
    return bytes_left
               ? SW_OK
               : SW_FAIL(
                     error, SW_ERR_LIMIT,
                     "with their files in front, the functions' names pass the limit of %d times the profile's text",
                     NAME_BYTES_PER_INPUT_BYTE);
}

static sw_status apply_config(sw_recording *recording, sw_slice spy, sw_slice config, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    sw_json_document document;
    sw_json root = sw_json_open(&document, config, 0, error);
    if (sw_slice_is(spy, "unknown") && sw_json_is_set(sw_json_get(root, "inuse-space")))
        use_underscores(recording);
    sw_slice display_names[SW_SAMPLE_TYPES_MAX] = {0};
    SW_JSON_EACH_MEMBER (member, root) {
        int type = sw_layout_find(layout, sw_type_name_canonical(member.name));
        if (type < 0)
            continue;
        display_names[type] = sw_json_text(sw_json_get(member.value, "display-name"));
        if (sw_json_is(sw_json_get(member.value, "aggregation"), "average"))
            layout->types[type].kind = SW_KIND_LEVEL;
        if (sw_json_flag(sw_json_get(member.value, "cumulative")) && layout->types[type].kind == SW_KIND_AMOUNT)
            layout->types[type].kind = SW_KIND_CUMULATIVE;
    }
    sw_profile_types_state(recording, sw_profile_name_guess(layout, sw_json_is_set(root) ? display_names : NULL));
    SW_TRY_AT(sw_json_close(&document), error, "sample_type_config");
    return SW_OK;
}

sw_status sw_pyroscope_describe_pprof(sw_recording *recording, sw_slice spy, sw_slice config, sw_error *error)
{
    if (sw_slice_is(spy, "dotnetspy"))
        use_underscores(recording);
    if (sw_slice_is(spy, "rbspy") || sw_slice_is(spy, "pyspy") || sw_slice_is(spy, "scripting"))
        SW_TRY(prefix_files(recording, sw_slice_is(spy, "pyspy"), error));
    if (config.size)
        return apply_config(recording, spy, config, error);
    sw_profile_types_state(recording, sw_profile_name_guess(&recording->layout, NULL));
    return SW_OK;
}

sw_status sw_pyroscope_subtract(sw_recording *recording, sw_recording *previous, sw_error *error)
{
    const sw_step step = recording->step;
    if (!step.run)
        return SW_OK;
    /* The key is made from the series and the cumulative types. */
    if (!sw_identity_equal(step.key, previous->step.key))
        return SW_FAIL(error, SW_ERR_MALFORMED, "prev_profile has other sample types than profile");
    previous->start_ns = SW_MIN(previous->start_ns, recording->start_ns);
    recording->step = (sw_step){0};

    sw_buffer baseline = {0};
    sw_buffer unused = {0};
    sw_status status = step.run(previous, sw_text(""), &baseline, error);
    if (status == SW_OK)
        status =
            baseline.failed ? SW_FAIL_MEMORY(error) : step.run(recording, sw_buffer_slice(&baseline), &unused, error);
    sw_buffer_free(&baseline);
    sw_buffer_free(&unused);
    return status;
}
