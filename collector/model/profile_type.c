#include "model/profile_type.h"

static sw_slice take_part(sw_slice *rest)
{
    const uint8_t *colon = rest->size ? memchr(rest->data, ':', rest->size) : NULL;
    sw_slice part = sw_slice_of(rest->data, colon ? (size_t)(colon - rest->data) : rest->size);
    *rest = sw_slice_after(*rest, part.size + (colon != NULL));
    return part;
}

static sw_profile_type made_from(const sw_layout *layout, size_t type)
{
    return (sw_profile_type){.name = layout->profile.size ? layout->profile : sw_profile_name_guess(layout, NULL),
                             .sample_type = layout->types[type].name,
                             .sample_unit = layout->types[type].unit,
                             .period_type = layout->period_type,
                             .period_unit = layout->period_unit};
}

bool sw_profile_type_of(const sw_layout *layout, size_t type, sw_profile_type *id)
{
    if (!sw_layout_has_type_ids(layout)) {
        *id = made_from(layout, type);
        return true;
    }
    sw_slice rest = layout->type_ids[type];
    id->name = take_part(&rest);
    id->sample_type = take_part(&rest);
    id->sample_unit = take_part(&rest);
    id->period_type = take_part(&rest);
    id->period_unit = rest;
    return layout->type_ids[type].size > 0;
}

void sw_profile_type_write(const sw_profile_type *id, sw_buffer *out)
{
    const sw_slice parts[] = {id->name, id->sample_type, id->sample_unit, id->period_type, id->period_unit};
    for (size_t i = 0; i < SW_COUNT(parts); i++) {
        if (i > 0)
            sw_buffer_put_byte(out, ':');
        size_t start = out->size;
        sw_buffer_put(out, parts[i]);
        for (size_t at = start; at < out->size; at++)
            out->data[at] = out->data[at] == ':' ? '_' : out->data[at];
    }
}

static sw_slice usual_display_name(sw_slice type)
{
    static const char *const names[][2] = {
        {"samples", "cpu"}, {"goroutine", "goroutines"}, {"contentions", "mutex_count"}, {"delay", "mutex_duration"}};
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        if (sw_slice_is(type, names[i][0]))
            return sw_text(names[i][1]);
    }
    return type;
}

sw_slice sw_profile_name_guess(const sw_layout *layout, const sw_slice *display_names)
{
    if (sw_layout_find(layout, sw_text("wall")) >= 0)
        return sw_text("wall");
    sw_slice shown = sw_text("");
    for (size_t i = 0; i < layout->type_count; i++) {
        shown = display_names ? display_names[i] : usual_display_name(layout->types[i].name);
        shown = shown.size ? shown : layout->types[i].name;
        if (sw_slice_contains(shown, "cpu"))
            return sw_text("process_cpu");
        if (sw_slice_contains(shown, "alloc_") || sw_slice_contains(shown, "inuse_") || sw_slice_is(shown, "space") ||
            sw_slice_is(shown, "objects"))
            return sw_text("memory");
        if (sw_slice_contains(shown, "mutex_"))
            return sw_text("mutex");
        if (sw_slice_contains(shown, "block_"))
            return sw_text("block");
        if (sw_slice_contains(shown, "goroutines"))
            return sw_text("goroutines");
    }
    return shown;
}

void sw_profile_type_state(sw_recording *recording, size_t type, sw_profile_type id)
{
    /* The values will be in nanoseconds, and a dashboard takes their unit from the id. */
    if (sw_unit_nanoseconds(id.sample_unit) > 1)
        id.sample_unit = sw_text("nanoseconds");
    sw_buffer text = {0};
    sw_profile_type_write(&id, &text);
    if (text.failed)
        sw_recording_fail(recording);
    else
        recording->layout.type_ids[type] = sw_recording_keep(recording, sw_buffer_slice(&text));
    sw_buffer_free(&text);
}

void sw_profile_types_state(sw_recording *recording, sw_slice name)
{
    recording->layout.profile = sw_recording_keep(recording, name);
    for (size_t type = 0; type < recording->layout.type_count; type++)
        sw_profile_type_state(recording, type, made_from(&recording->layout, type));
}
