#include "query/scan/type_selector.h"

const char *const sw_type_label_names[SW_TYPE_LABEL_COUNT] = {
    SW_PROFILE_TYPE_LABEL, "__name__", "__type__", "__unit__", "__period_type__", "__period_unit__"};

static size_t find_label(sw_slice name)
{
    size_t at = 0;
    while (at < SW_TYPE_LABEL_COUNT && !sw_slice_is(name, sw_type_label_names[at]))
        at++;
    return at;
}

bool sw_is_type_label(sw_slice name)
{
    return find_label(name) < SW_TYPE_LABEL_COUNT;
}

sw_status sw_type_selector_parse(sw_type_selector *types, sw_selector **others, const sw_slice *texts, size_t count,
                                 sw_error *error)
{
    SW_TRY(sw_selector_parse_all(texts, count, &types->matchers, error));
    SW_TRY(sw_selector_parse_all(texts, count, others, error));
    for (size_t i = sw_selector_count(*others); i-- > 0;)
        sw_selector_remove(sw_is_type_label(sw_selector_name(*others, i)) ? *others : types->matchers, i);
    return SW_OK;
}

bool sw_type_selector_test(sw_type_selector *types, const sw_profile_type *id)
{
    sw_buffer_clear(&types->id);
    sw_profile_type_write(id, &types->id);
    if (types->id.failed)
        types->status = SW_FAIL_MEMORY(&types->error);
    const sw_slice values[SW_TYPE_LABEL_COUNT] = {
        sw_buffer_slice(&types->id), id->name, id->sample_type, id->sample_unit, id->period_type, id->period_unit};
    for (size_t i = 0; i < SW_TYPE_LABEL_COUNT; i++)
        types->labels[i] = (sw_label){sw_text(sw_type_label_names[i]), values[i]};

    bool matches = true;
    for (size_t i = 0; types->status == SW_OK && matches && i < sw_selector_count(types->matchers); i++) {
        sw_slice value = values[SW_MIN(find_label(sw_selector_name(types->matchers, i)), SW_TYPE_LABEL_COUNT - 1)];
        types->status = sw_selector_test(types->matchers, i, value, &matches, &types->error);
    }
    return matches && types->status == SW_OK;
}

bool sw_type_selector_accepts(sw_type_selector *types, const sw_layout *layout, size_t type)
{
    sw_profile_type id;
    return sw_profile_type_of(layout, type, &id) && sw_type_selector_test(types, &id);
}

bool sw_type_selector_accepts_any(sw_type_selector *types, const sw_layout *layout)
{
    for (size_t type = 0; type < layout->type_count; type++) {
        if (sw_type_selector_accepts(types, layout, type))
            return true;
    }
    return false;
}

sw_status sw_type_selector_check(const sw_type_selector *types, sw_error *error)
{
    if (types->status != SW_OK)
        *error = types->error;
    return types->status;
}

void sw_type_selector_free(sw_type_selector *types)
{
    sw_selector_free(types->matchers);
    sw_buffer_free(&types->id);
}

bool sw_profile_type_parse(sw_slice text, sw_profile_type *id)
{
    sw_slice *parts[] = {&id->name, &id->sample_type, &id->sample_unit, &id->period_type, &id->period_unit};
    for (size_t i = 0; i < SW_COUNT(parts); i++) {
        const uint8_t *colon = text.size ? memchr(text.data, ':', text.size) : NULL;
        if ((colon == NULL) != (i + 1 == SW_COUNT(parts)))
            return false;
        *parts[i] = sw_slice_of(text.data, colon ? (size_t)(colon - text.data) : text.size);
        text = sw_slice_after(text, parts[i]->size + (colon != NULL));
    }
    return true;
}
