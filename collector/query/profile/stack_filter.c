#include "query/profile/stack_filter.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define SPAN_ID_DIGITS 16
#define TRACE_ID_DIGITS 32

/* In lower case, and without the leading zeros that some tracers drop. Empty if it is not an id. */
static sw_slice normalize_id(sw_slice id, uint8_t out[TRACE_ID_DIGITS])
{
    while (id.size > 1 && id.data[0] == '0')
        id = sw_slice_after(id, 1);
    for (size_t i = 0; i < id.size; i++) {
        if (i == TRACE_ID_DIGITS || !isxdigit(id.data[i]))
            return (sw_slice){0};
        out[i] = (uint8_t)tolower(id.data[i]);
    }
    return sw_slice_of(out, id.size);
}

static sw_status add_ids(sw_key_set *set, const sw_slices *ids, size_t digits, const char *kind, sw_error *error)
{
    for (size_t i = 0; i < ids->count; i++) {
        uint8_t text[TRACE_ID_DIGITS];
        sw_slice id = normalize_id(ids->items[i], text);
        if (id.size == 0 || id.size > digits)
            return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a %s id of %zu hex digits",
                           SW_QUOTE(ids->items[i]), kind, digits);
        if (sw_key_set_add(set, id) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static bool match_stacks(sw_stack_filter *state)
{
    const sw_slices *names = &state->conditions->call_site;
    const sw_symbols *symbols = state->symbols;
    state->matched.count = state->kept.count = 0;
    if (!SW_VEC_EXTEND(&state->matched, symbols->stacks.count) || !SW_VEC_EXTEND(&state->kept, symbols->stacks.count))
        return false;
    uint32_t *matched = state->matched.items;
    matched[0] = 1;
    for (size_t id = 1; id < symbols->stacks.count; id++) {
        sw_stack stack = symbols->stacks.items[id];
        matched[id] = matched[stack.parent];
        if (matched[id] == 0 || matched[id] > names->count)
            continue;
        sw_slice name = sw_code_frame_name(symbols, stack.code_frame, &state->scratch);
        if (state->scratch.failed)
            return false;
        matched[id] = sw_slice_equal(name, names->items[matched[id] - 1]) ? matched[id] + 1 : 0;
    }
    for (size_t id = 1; id < symbols->stacks.count; id++)
        state->kept.items[id] = matched[id] > names->count;
    return true;
}

static const bool *kept_stacks(void *context)
{
    return ((const sw_stack_filter *)context)->verdicts.passes;
}

static sw_status judge_stacks(void *context, sw_visit *visit, const bool **by_stack, sw_error *error)
{
    sw_stack_filter *state = context;
    SW_TRY(
        sw_visit_symbols(visit, state->filter.kept_stacks ? SW_SYMBOLS_CODE : SW_SYMBOLS_ALL, &state->symbols, error));
    if (state->conditions->call_site.count && !match_stacks(state))
        return SW_FAIL_MEMORY(error);
    *by_stack = state->kept.items;
    return SW_OK;
}

static sw_status begin_upload(void *context, sw_visit *visit, bool *any, sw_error *error)
{
    sw_stack_filter *state = context;
    *any = true;
    return sw_stack_verdicts_prepare(&state->verdicts, visit, judge_stacks, state, error);
}

static bool has_id(const sw_key_set *ids, sw_slice given)
{
    uint8_t text[TRACE_ID_DIGITS];
    return sw_key_set_find(ids, normalize_id(given, text)) != SW_NO_KEY;
}

static bool has_attribute(const sw_stack_filter *state, sw_id attributes, const char *key, const sw_key_set *ids)
{
    const sw_attribute *found = sw_attribute_find(state->symbols, attributes, sw_text(key));
    return found && found->kind == SW_ATTRIBUTE_TEXT && has_id(ids, sw_symbols_string(state->symbols, found->value));
}

/* Older SDKs call a span's id profile_id, and a native batch keeps it as a number. */
static bool is_in_span(const sw_stack_filter *state, const sw_table *samples, size_t row)
{
    sw_id attributes = sw_table_ref(samples, SW_ATTRIBUTES, row);
    if (has_attribute(state, attributes, "span_id", &state->span_ids) ||
        has_attribute(state, attributes, "profile_id", &state->span_ids))
        return true;
    int64_t number = sw_or_zero(sw_table_number(samples, SW_SAMPLE_SPAN_ID, row));
    char digits[SPAN_ID_DIGITS + 1];
    return number && snprintf(digits, sizeof digits, "%" PRIx64, (uint64_t)number) > 0 &&
           has_id(&state->span_ids, sw_text(digits));
}

static bool keep(void *context, const sw_visit *visit, const sw_table *samples, size_t row, int64_t value)
{
    (void)visit;
    (void)value;
    const sw_stack_filter *state = context;
    const sw_stack_conditions *conditions = state->conditions;
    return (!conditions->call_site.count || state->kept.items[sw_table_ref(samples, SW_SAMPLE_STACK, row)]) &&
           (!conditions->span_ids.count || is_in_span(state, samples, row)) &&
           (!conditions->trace_ids.count ||
            has_attribute(state, sw_table_ref(samples, SW_ATTRIBUTES, row), "trace_id", &state->trace_ids));
}

sw_status sw_stack_filter_begin(sw_stack_filter *state, const sw_stack_conditions *conditions,
                                const sw_sample_filter **filter, sw_error *error)
{
    state->conditions = conditions;
    bool by_ids = conditions->span_ids.count || conditions->trace_ids.count;
    state->filter = (sw_sample_filter){.context = state,
                                       .columns = SW_BIT(SW_SAMPLE_STACK) |
                                                  (by_ids ? SW_BIT(SW_ATTRIBUTES) | SW_BIT(SW_SAMPLE_SPAN_ID) : 0),
                                       .begin_upload = begin_upload,
                                       .keep = by_ids ? keep : NULL,
                                       .kept_stacks = by_ids ? NULL : kept_stacks};
    bool any = conditions->call_site.count || by_ids;
    *filter = any ? &state->filter : NULL;
    SW_TRY(add_ids(&state->span_ids, &conditions->span_ids, SPAN_ID_DIGITS, "span", error));
    return add_ids(&state->trace_ids, &conditions->trace_ids, TRACE_ID_DIGITS, "trace", error);
}

void sw_stack_filter_free(sw_stack_filter *state)
{
    sw_key_set_free(&state->span_ids);
    sw_key_set_free(&state->trace_ids);
    sw_stack_verdicts_free(&state->verdicts);
    SW_VEC_FREE(&state->matched);
    SW_VEC_FREE(&state->kept);
    sw_buffer_free(&state->scratch);
}
