/* A pprof's samples become rows. Their stacks share callers as far as a small cache remembers them, which spares every
 * later step most of its work. */
#include "formats/pprof/packed_ids.h"
#include "formats/pprof/reader.h"

/* Each sample repeats its locations' inlined calls, so a small file can stand for a great many code frames. */
#define CODE_FRAMES_IN_SAMPLES_MAX ((size_t)1 << 27)

#define USUAL_INLINING 2
#define RECENT_CALL_BITS 11

/* The stack that a location was found to make when called from `parent`. */
typedef struct sw_pprof_call {
    sw_id parent;
    uint32_t location; /* its position plus 1 */
    sw_id stack;
} sw_pprof_call;

static sw_status read_label(sw_pprof_reader *in, sw_slice message, sw_id *attributes)
{
    uint64_t numbers[SW_PPROF_LABEL_UNIT + 1] = {0};
    sw_attribute attribute = {.previous = *attributes};
    sw_id text = 0;
    SW_TRY(sw_pprof_read_numbers(in, message, numbers, SW_COUNT(numbers)));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_LABEL_KEY], &attribute.key));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_LABEL_TEXT], &text));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_LABEL_UNIT], &attribute.unit));
    bool numeric = !text && (numbers[SW_PPROF_LABEL_NUMBER] || attribute.unit);
    attribute.kind = numeric ? SW_ATTRIBUTE_INTEGER : SW_ATTRIBUTE_TEXT;
    attribute.value = numeric ? (int64_t)numbers[SW_PPROF_LABEL_NUMBER] : text;
    *attributes = (sw_id)in->symbols->attributes.count;
    return SW_VEC_PUSH(&in->symbols->attributes, attribute) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

/* The numbers of a repeated field, whether it is packed or this is one of them. `start` is where the field began. */
static inline sw_cursor repeated_numbers(const sw_wire_field *field, const uint8_t *start, const uint8_t *end)
{
    if (field->type == SW_WIRE_BYTES)
        return sw_cursor_over(field->bytes);
    sw_cursor numbers = {.next = start, .end = end};
    sw_cursor_varint(&numbers);
    if (field->type != SW_WIRE_VARINT)
        sw_cursor_fail(&numbers);
    return numbers;
}

static sw_status read_callers(sw_pprof_reader *in, sw_cursor ids)
{
    if (!SW_VEC_RESERVE(&in->callers, sw_cursor_left(&ids) + SW_PACKED_IDS_SLACK))
        return SW_FAIL_MEMORY(in->error);
    uint32_t *next = in->callers.items + in->callers.count;
    const size_t dense_count = in->location_ids.sparse ? 0 : in->location_ids.count;
    next += sw_packed_ids_take(&ids, dense_count, next);
    while (sw_cursor_left(&ids) > 0) {
        uint64_t id = sw_cursor_short_varint(&ids);
        size_t position = id - 1;
        if (__builtin_expect(position >= dense_count, 0) &&
            (position = sw_pprof_find_id(&in->location_ids, id)) == SW_NO_KEY)
            return ids.failed ? sw_pprof_refuse_encoding(in) : sw_pprof_refuse_dangling(in, "location", id);
        *next++ = (uint32_t)position;
    }
    in->callers.count = (size_t)(next - in->callers.items);
    return ids.failed ? sw_pprof_refuse_encoding(in) : SW_OK;
}

static sw_status read_values(sw_pprof_reader *in, sw_cursor values, size_t *count)
{
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    for (; sw_cursor_left(&values) > 0; ++*count) {
        int64_t value = (int64_t)sw_cursor_varint(&values);
        if (value == SW_ABSENT)
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "its value of %" PRId64 " is out of range", value);
        if (*count < in->recording->layout.type_count)
            samples->columns[SW_SAMPLE_VALUES + *count][samples->rows] = value;
    }
    return values.failed ? sw_pprof_refuse_encoding(in) : SW_OK;
}

static inline uint32_t extend_call_hash(uint32_t hash, uint32_t position)
{
    return (hash + position + 1) * 0x9E3779B1;
}

static sw_status make_room_for_stack(sw_pprof_reader *in)
{
    /* A bound will do, unless it is past the limit. */
    size_t depth = in->callers.count * in->location_frames_max;
    if (depth > SW_STACK_DEPTH_MAX) {
        depth = 0;
        for (size_t i = 0; i < in->callers.count; i++)
            depth += in->locations.items[in->callers.items[i]].frame_count;
    }
    if (depth > SW_STACK_DEPTH_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "its stack has %zu code frames; the depth limit is %d", depth,
                       SW_STACK_DEPTH_MAX);
    if (in->symbols->stacks.count > CODE_FRAMES_IN_SAMPLES_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "the samples so far pass the limit of %zu code frames in one profile",
                       CODE_FRAMES_IN_SAMPLES_MAX);
    return SW_VEC_RESERVE(&in->symbols->stacks, depth + USUAL_INLINING) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status add_stack(sw_pprof_reader *in, sw_id *stack)
{
    const uint32_t *callers = in->callers.items;
    const sw_pprof_location *locations = in->locations.items;
    sw_pprof_call *recent_calls = in->recent_calls;
    SW_TRY(make_room_for_stack(in));

    size_t left = in->callers.count;
    sw_id parent = 0;
    uint32_t hash = 0;
    for (; left > 0; left--) {
        uint32_t extended = extend_call_hash(hash, callers[left - 1]);
        const sw_pprof_call *call = &recent_calls[extended >> (32 - RECENT_CALL_BITS)];
        if (call->parent != parent || call->location != callers[left - 1] + 1)
            break;
        parent = call->stack;
        hash = extended;
    }

    sw_stack *next = in->symbols->stacks.items + in->symbols->stacks.count;
    sw_id id = (sw_id)in->symbols->stacks.count;
    for (; left > 0; left--) {
        sw_pprof_location place = locations[callers[left - 1]];
        sw_id outermost = place.first_frame + place.frame_count - 1;
        /* How many are inlined is hard to foresee, so one is written regardless, for the next to overwrite. */
        next[0] = (sw_stack){.parent = parent, .code_frame = outermost};
        next[1] = (sw_stack){.parent = id, .code_frame = outermost - 1};
        for (sw_id inner = USUAL_INLINING; inner < place.frame_count; inner++)
            next[inner] = (sw_stack){.parent = id + inner - 1, .code_frame = outermost - inner};
        next += place.frame_count;
        id += place.frame_count;
        hash = extend_call_hash(hash, callers[left - 1]);
        recent_calls[hash >> (32 - RECENT_CALL_BITS)] = (sw_pprof_call){parent, callers[left - 1] + 1, id - 1};
        parent = id - 1;
    }
    in->symbols->stacks.count = id;
    *stack = parent;
    return SW_OK;
}

static sw_status read_sample(sw_pprof_reader *in, sw_slice message)
{
    size_t value_count = 0;
    sw_id attributes = 0;
    in->callers.count = 0;
    sw_cursor at = sw_cursor_over(message);
    sw_wire_field field;
    for (const uint8_t *start = at.next; sw_wire_next(&at, &field); start = at.next) {
        if (field.number == SW_PPROF_SAMPLE_LOCATION)
            SW_TRY(read_callers(in, repeated_numbers(&field, start, at.next)));
        else if (field.number == SW_PPROF_SAMPLE_VALUE)
            SW_TRY(read_values(in, repeated_numbers(&field, start, at.next), &value_count));
        else if (field.number == SW_PPROF_SAMPLE_LABEL)
            SW_TRY(field.type == SW_WIRE_BYTES ? read_label(in, field.bytes, &attributes)
                                               : sw_pprof_refuse_encoding(in));
    }
    if (at.failed)
        return sw_pprof_refuse_encoding(in);
    if (value_count != in->recording->layout.type_count)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has %zu values, but the profile has %zu sample types",
                       value_count, in->recording->layout.type_count);

    if (in->prunings.count)
        sw_pprof_prune_callers(in);
    sw_id stack = 0;
    SW_TRY(add_stack(in, &stack));
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    samples->columns[SW_SAMPLE_STACK][samples->rows] = stack;
    if ((attributes || samples->columns[SW_ATTRIBUTES]) &&
        !sw_table_set(samples, SW_TABLE_SAMPLES, SW_ATTRIBUTES, samples->rows, attributes))
        return SW_FAIL_MEMORY(in->error);
    samples->rows++;
    return SW_OK;
}

sw_status sw_pprof_read_samples(sw_pprof_reader *in)
{
    size_t count = in->messages[SW_PPROF_SAMPLE].count;
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    if (!sw_table_reserve(samples, count) || !sw_table_column(samples, SW_TABLE_SAMPLES, SW_SAMPLE_STACK) ||
        !SW_VEC_RESERVE(&in->symbols->stacks, SW_MIN(count * 16, 16384)) ||
        !(in->recent_calls = sw_alloc((size_t)1 << RECENT_CALL_BITS, sizeof *in->recent_calls)))
        return SW_FAIL_MEMORY(in->error);
    return sw_pprof_read_each(in, SW_PPROF_SAMPLE, "sample", read_sample);
}
