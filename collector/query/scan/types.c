#include "query/scan/types.h"

#include "base/search.h"
#include "query/scan/type_selector.h"

const char *sw_type_kind_name(sw_type_kind kind)
{
    return kind == SW_KIND_LEVEL ? "level" : "amount";
}

bool sw_type_set_add(sw_type_set *set, const sw_layout *layout, size_t type, int64_t uploads)
{
    sw_buffer_clear(&set->scratch);
    sw_buffer_put_sized(&set->scratch, layout->profile);
    sw_buffer_put_sized(&set->scratch, layout->types[type].name);
    sw_buffer_put_sized(&set->scratch, layout->types[type].unit);
    sw_buffer_put_byte(&set->scratch, (uint8_t)layout->types[type].kind);
    if (set->scratch.failed || !SW_VEC_RESERVE(&set->choices, 1))
        return false;
    size_t index = sw_key_set_add(&set->keys, sw_buffer_slice(&set->scratch));
    if (index == SW_NO_KEY)
        return false;
    if (index == set->choices.count) {
        sw_cursor key = sw_cursor_over(set->keys.keys.items[index]);
        sw_type_choice *choice = &set->choices.items[set->choices.count++];
        *choice = (sw_type_choice){.profile = sw_cursor_sized(&key), .type.kind = layout->types[type].kind};
        choice->type.name = sw_cursor_sized(&key);
        choice->type.unit = sw_cursor_sized(&key);
    }
    set->choices.items[index].uploads += uploads;
    return true;
}

static int compare_but_kind(const sw_type_choice *a, const sw_type_choice *b)
{
    int order = sw_slice_compare(a->type.name, b->type.name);
    order = order ? order : sw_slice_compare(a->profile, b->profile);
    return order ? order : sw_slice_compare(a->type.unit, b->type.unit);
}

static int by_spelling(const void *a, const void *b)
{
    int order = compare_but_kind(a, b);
    return order ? order : SW_ORDER(((const sw_type_choice *)a)->type.kind, ((const sw_type_choice *)b)->type.kind);
}

/* The end of the run of sorted choices that have the name of the one at `first`. */
static size_t end_of_name(const sw_type_set *set, size_t first)
{
    const sw_type_choice *choices = set->choices.items;
    SW_SEARCH(end, first + 1, set->choices.count, sw_slice_equal(choices[end].type.name, choices[first].type.name));
    return end;
}

void sw_type_set_finish(sw_type_set *set)
{
    SW_VEC_SORT(&set->choices, by_spelling);
    sw_type_choice *choices = set->choices.items;
    size_t kept = 0;
    for (size_t first = 0; first < set->choices.count;) {
        size_t end = end_of_name(set, first);
        const sw_type_choice *plain = &choices[first];
        sw_type_choice *named = &choices[end - 1];
        if (end - first == 2 && plain->profile.size == 0 && plain->type.kind == named->type.kind &&
            sw_slice_equal(plain->type.unit, named->type.unit)) {
            named->uploads += plain->uploads;
            first++;
        }
        while (first < end)
            choices[kept++] = choices[first++];
    }
    set->choices.count = kept;
}

void sw_type_set_spell(const sw_type_set *set, size_t choice, sw_buffer *out)
{
    const sw_type_choice *own = &set->choices.items[choice];
    size_t end = end_of_name(set, choice);
    bool follows = choice > 0 && sw_slice_equal(own[-1].type.name, own->type.name);
    bool leads = choice + 1 < end;
    if (!follows && !leads) {
        sw_buffer_put(out, own->type.name);
        return;
    }
    if (set->choices.items[end - 1].profile.size) {
        sw_buffer_put(out, own->profile);
        sw_buffer_put_byte(out, ':');
    }
    sw_buffer_put(out, own->type.name);
    sw_buffer_put_byte(out, ':');
    sw_buffer_put(out, own->type.unit);
    if ((follows && compare_but_kind(own - 1, own) == 0) || (leads && compare_but_kind(own, own + 1) == 0))
        sw_buffer_printf(out, ":%s", sw_type_kind_name(own->type.kind));
}

void sw_type_set_list(const sw_type_set *set, sw_buffer *out)
{
    for (size_t i = 0; i < set->choices.count; i++) {
        sw_buffer_put(out, sw_text(i ? ", " : ""));
        sw_type_set_spell(set, i, out);
    }
}

void sw_type_set_free(sw_type_set *set)
{
    sw_key_set_free(&set->keys);
    SW_VEC_FREE(&set->choices);
    sw_buffer_free(&set->scratch);
}

/* Whether the text is these parts with colons between them. The parts may hold colons too, so it is never split. */
static bool is_spelled(sw_slice text, const sw_slice *parts, size_t count)
{
    sw_cursor at = sw_cursor_over(text);
    for (size_t i = 0; i < count; i++) {
        if ((i > 0 && sw_cursor_byte(&at) != ':') || !sw_slice_equal(sw_cursor_bytes(&at, parts[i].size), parts[i]))
            return false;
    }
    return sw_cursor_left(&at) == 0;
}

/* A colon within a part of an id is written "_". */
static bool has_id(sw_slice text, const sw_layout *layout, size_t type)
{
    sw_profile_type id;
    if (!sw_profile_type_of(layout, type, &id))
        return false;
    const sw_slice parts[] = {id.name, id.sample_type, id.sample_unit, id.period_type, id.period_unit};
    sw_cursor at = sw_cursor_over(text);
    bool equal = true;
    for (size_t i = 0; equal && i < SW_COUNT(parts); i++) {
        equal = i == 0 || sw_cursor_byte(&at) == ':';
        for (size_t j = 0; equal && j < parts[i].size; j++)
            equal = sw_cursor_byte(&at) == (parts[i].data[j] == ':' ? '_' : parts[i].data[j]);
    }
    return equal && sw_cursor_left(&at) == 0;
}

int sw_type_search_find(const sw_type_search *search, const sw_layout *layout, sw_type_kind kind)
{
    int found = sw_layout_find(layout, sw_type_name_canonical(search->text));
    for (size_t i = 0; found < 0 && i < layout->type_count; i++) {
        const sw_sample_type *type = &layout->types[i];
        const sw_slice parts[] = {layout->profile, type->name, type->unit, sw_text(sw_type_kind_name(type->kind))};
        if (is_spelled(search->text, parts + 1, 2) || is_spelled(search->text, parts + 1, 3) ||
            is_spelled(search->text, parts, 3) || is_spelled(search->text, parts, 4) || has_id(search->text, layout, i))
            found = (int)i;
    }
    return found >= 0 && layout->types[found].kind == kind ? found : -1;
}

sw_status sw_type_search_note(sw_type_search *search, const sw_visit *visit, int type, sw_error *error)
{
    if (search->last_segment_serial == visit->segment_serial && search->last_layout == visit->layout)
        return SW_OK;
    search->last_segment_serial = visit->segment_serial;
    search->last_layout = visit->layout;
    /* All that has one id is one type, under whatever names it is stored. */
    sw_layout layout = *visit->layout;
    sw_profile_type id;
    if (has_id(search->text, &layout, (size_t)type) && sw_profile_type_of(visit->layout, (size_t)type, &id)) {
        layout.profile = id.name;
        layout.types[type].name = id.sample_type;
        layout.types[type].unit = id.sample_unit;
    }
    return sw_type_set_add(&search->noted, &layout, (size_t)type, 0) ? SW_OK : SW_FAIL_MEMORY(error);
}

bool sw_type_search_merge(sw_type_search *into, const sw_type_search *from)
{
    for (size_t i = 0; i < from->noted.choices.count; i++) {
        const sw_type_choice *choice = &from->noted.choices.items[i];
        if (!sw_type_set_add(&into->noted, &(sw_layout){.profile = choice->profile, .types = {choice->type}}, 0, 0))
            return false;
    }
    return true;
}

sw_status sw_type_search_settle(sw_type_search *search, sw_sample_type *type, sw_error *error)
{
    sw_type_set *noted = &search->noted;
    sw_type_set_finish(noted);
    if (noted->choices.count == 0) {
        sw_slice name = sw_type_name_canonical(search->text);
        sw_profile_type id;
        bool is_id = sw_profile_type_parse(search->text, &id);
        name = is_id ? id.sample_type : name;
        *type = (sw_sample_type){.name = name,
                                 .unit = is_id ? id.sample_unit : sw_type_usual_unit(name),
                                 .kind = sw_type_kind_by_name(name)};
        return SW_OK;
    }
    *type = noted->choices.items[0].type;
    if (noted->choices.count == 1)
        return SW_OK;

    sw_buffer_clear(&noted->scratch);
    sw_type_set_list(noted, &noted->scratch);
    const char *list = sw_buffer_text(&noted->scratch);
    if (!list)
        return SW_FAIL_MEMORY(error);
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "parameter type: \"%.*s\" is ambiguous in this selection; narrow the selector, or use one of: %s",
                   SW_QUOTE(search->text), list);
}

void sw_type_search_free(sw_type_search *search)
{
    sw_type_set_free(&search->noted);
}
