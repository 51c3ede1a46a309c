/* This is the hottest path of an upload, so it does not deduplicate, which the store does anyway: the profile's tables
 * become the recording's as they are, and its strings stay in the input. Only stacks share their callers, as far as a
 * small cache remembers them, since that spares every later step most of its work.
 *
 * A first pass finds the messages, which may come in any order. They are then read in the order of their references. */
#include "formats/pprof.h"

#include <inttypes.h>

#include "base/key_set.h"
#include "base/utf8.h"
#include "formats/packed_ids.h"
#include "formats/pprof_fields.h"
#include "formats/wire.h"

/* Each sample repeats its locations' inlined calls, so a small file can stand for a great many code frames. */
#define CODE_FRAMES_IN_SAMPLES_MAX ((size_t)1 << 27)

#define NUMBERS_MAX (SW_PPROF_MAPPING_BUILD_ID + 1)
#define USUAL_INLINING 2
#define RECENT_CALL_BITS 11
#define NOT_FOUND SIZE_MAX

typedef SW_VEC(sw_slice) message_list;

/* From the ids that a profile gives its entries to their positions. Most count from 1, and need no table. */
typedef struct {
    size_t count;
    bool sparse;
    sw_key_set ids;
} id_map;

/* Its code frames are consecutive in the recording, innermost first. */
typedef struct {
    sw_id first_frame;
    uint32_t frame_count;
} location;

/* The stack that a location was found to make when called from `parent`. */
typedef struct {
    sw_id parent;
    uint32_t location; /* its position plus 1 */
    sw_id stack;
} recent_call;

typedef struct {
    sw_recording *recording;
    sw_symbols *symbols;
    sw_error *error;
    size_t string_count;
    size_t location_frames_max;
    message_list messages[SW_PPROF_STRING + 1];
    sw_slice period_type;
    id_map mapping_ids;
    id_map function_ids;
    id_map location_ids;
    bool functions_lack_ids;
    SW_VEC(uint64_t) load_biases; /* by mapping: what turns an address into a file offset */
    SW_VEC(location) locations;
    SW_VEC(uint32_t) callers;  /* the positions of the locations of the sample being read, innermost first */
    recent_call *recent_calls; /* by a hash of the locations from the root */
    SW_VEC(sw_wire_field) notes;
} reader;

static sw_status add_unusual_id(id_map *map, uint64_t id, sw_error *error)
{
    if (id == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its id is 0");
    for (uint64_t dense = 1; !map->sparse && dense <= map->count; dense++) {
        if (sw_key_set_add(&map->ids, sw_slice_of(&dense, sizeof dense)) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    map->sparse = true;
    size_t position = sw_key_set_add(&map->ids, sw_slice_of(&id, sizeof id));
    if (position == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    if (position != map->count++)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its id %" PRIu64 " was already used", id);
    return SW_OK;
}

static inline sw_status add_id(id_map *map, uint64_t id, sw_error *error)
{
    if (map->sparse || id != map->count + 1)
        return add_unusual_id(map, id, error);
    map->count++;
    return SW_OK;
}

static size_t find_sparse_id(const id_map *map, uint64_t id)
{
    size_t position = sw_key_set_find(&map->ids, sw_slice_of(&id, sizeof id));
    return position == SW_NO_KEY ? NOT_FOUND : position;
}

static inline size_t find_id(const id_map *map, uint64_t id)
{
    if (map->sparse)
        return find_sparse_id(map, id);
    return id - 1 < map->count ? id - 1 : NOT_FOUND;
}

static sw_status refuse_encoding(const reader *in)
{
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "it is cut short, or is not encoded as pprof encodes it");
}

static sw_status refuse_dangling(const reader *in, const char *target, uint64_t id)
{
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "it refers to %s id %" PRIu64 ", which the profile does not define",
                   target, id);
}

static sw_status read_unordered_numbers(const reader *in, sw_cursor at, uint64_t *numbers, size_t count)
{
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < count && field.type != SW_WIRE_VARINT)
            return refuse_encoding(in);
        if (field.number < count)
            numbers[field.number] = field.value;
    }
    return at.failed ? refuse_encoding(in) : SW_OK;
}

/* Reads a message whose fields below `count` are all single varints into numbers[field]. */
static inline __attribute__((always_inline)) sw_status read_numbers(const reader *in, sw_slice message,
                                                                    uint64_t *numbers, size_t count)
{
    sw_cursor at = sw_cursor_over(message);
#pragma GCC unroll 8
    for (unsigned number = 1; number < count; number++) {
        if (sw_wire_take_tag(&at, number, SW_WIRE_VARINT))
            numbers[number] = sw_cursor_short_varint(&at);
    }
    if (__builtin_expect(sw_cursor_left(&at) == 0 && !at.failed, 1))
        return SW_OK;
    /* Through a copy, so that the usual case keeps the numbers in registers. */
    uint64_t copy[NUMBERS_MAX];
    memcpy(copy, numbers, count * sizeof *copy);
    sw_status status = read_unordered_numbers(in, at, copy, count);
    memcpy(numbers, copy, count * sizeof *copy);
    return status;
}

/* A string's id in the recording is its index in the profile. */
static inline sw_status take_string(const reader *in, uint64_t index, sw_id *string)
{
    if (index >= in->string_count && index != 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it refers to string %" PRId64 ", but there are only %zu",
                       (int64_t)index, in->string_count);
    *string = in->symbols->strings.items[index].size ? (sw_id)index : 0;
    return SW_OK;
}

/* Producers write -1 or 0 for a line that they do not know. */
static uint32_t line_number(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

static sw_status read_type(const reader *in, sw_slice message, sw_sample_type *type)
{
    uint64_t numbers[SW_PPROF_TYPE_UNIT + 1] = {0};
    sw_id name = 0;
    sw_id unit = 0;
    SW_TRY(read_numbers(in, message, numbers, SW_COUNT(numbers)));
    SW_TRY(take_string(in, numbers[SW_PPROF_TYPE_NAME], &name));
    SW_TRY(take_string(in, numbers[SW_PPROF_TYPE_UNIT], &unit));
    *type =
        (sw_sample_type){.name = sw_symbols_string(in->symbols, name), .unit = sw_symbols_string(in->symbols, unit)};
    return SW_OK;
}

static sw_status read_sample_type(reader *in, sw_slice message)
{
    sw_sample_type type;
    size_t column = 0;
    SW_TRY(read_type(in, message, &type));
    SW_TRY(sw_recording_add_type(in->recording, type, &column, in->error));
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    return sw_table_column(samples, SW_TABLE_SAMPLES, column) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_mapping(reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_MAPPING_BUILD_ID + 1] = {0};
    sw_module module;
    SW_TRY(read_numbers(in, message, numbers, SW_COUNT(numbers)));
    /* A location's mapping id of 0 means none, so nothing can refer to a mapping that has it. */
    if (numbers[SW_PPROF_MAPPING_ID] == 0)
        return SW_OK;
    SW_TRY(add_id(&in->mapping_ids, numbers[SW_PPROF_MAPPING_ID], in->error));
    SW_TRY(take_string(in, numbers[SW_PPROF_MAPPING_FILE], &module.name));
    SW_TRY(take_string(in, numbers[SW_PPROF_MAPPING_BUILD_ID], &module.build_id));
    uint64_t bias = numbers[SW_PPROF_MAPPING_OFFSET] - numbers[SW_PPROF_MAPPING_START];
    return SW_VEC_PUSH(&in->symbols->modules, module) && SW_VEC_PUSH(&in->load_biases, bias)
               ? SW_OK
               : SW_FAIL_MEMORY(in->error);
}

static sw_status read_function(reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_FUNCTION_START_LINE + 1] = {0};
    SW_TRY(read_numbers(in, message, numbers, SW_COUNT(numbers)));
    if (in->symbols->functions.count == 1)
        in->functions_lack_ids = numbers[SW_PPROF_FUNCTION_ID] == 0;
    if (!in->functions_lack_ids)
        SW_TRY(add_id(&in->function_ids, numbers[SW_PPROF_FUNCTION_ID], in->error));
    else if (numbers[SW_PPROF_FUNCTION_ID] != 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has an id, although the first function's is 0");

    sw_function function = {.start_line = line_number(numbers[SW_PPROF_FUNCTION_START_LINE])};
    SW_TRY(take_string(in, numbers[SW_PPROF_FUNCTION_NAME], &function.name));
    SW_TRY(take_string(in, numbers[SW_PPROF_FUNCTION_SYSTEM_NAME], &function.system_name));
    SW_TRY(take_string(in, numbers[SW_PPROF_FUNCTION_FILE], &function.file));
    if (!function.name)
        function.name = function.system_name;
    return SW_VEC_PUSH(&in->symbols->functions, function) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static inline __attribute__((always_inline)) sw_status read_line(reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_LINE_COLUMN + 1] = {0};
    SW_TRY(read_numbers(in, message, numbers, SW_COUNT(numbers)));
    sw_code_frame frame = {.line = line_number(numbers[SW_PPROF_LINE_NUMBER]),
                           .column = line_number(numbers[SW_PPROF_LINE_COLUMN]),
                           .flags = SW_CODE_FRAME_INLINED};
    uint64_t id = numbers[SW_PPROF_LINE_FUNCTION];
    if (in->functions_lack_ids) {
        /* The old .NET profiler writes one function for each location, in the same order. */
        frame.function = (sw_id)in->locations.count + 1;
    } else if (id != 0) {
        size_t position = find_id(&in->function_ids, id);
        if (position == NOT_FOUND)
            return refuse_dangling(in, "function", id);
        frame.function = (sw_id)position + 1;
    }
    return SW_VEC_PUSH(&in->symbols->code_frames, frame) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_location(reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_LOCATION_ADDRESS + 1] = {0};
    size_t first = in->symbols->code_frames.count;
    sw_cursor at = sw_cursor_over(message);
    if (sw_wire_take_tag(&at, SW_PPROF_LOCATION_ID, SW_WIRE_VARINT))
        numbers[SW_PPROF_LOCATION_ID] = sw_cursor_short_varint(&at);
    if (sw_wire_take_tag(&at, SW_PPROF_LOCATION_MAPPING, SW_WIRE_VARINT))
        numbers[SW_PPROF_LOCATION_MAPPING] = sw_cursor_varint(&at);
    if (sw_wire_take_tag(&at, SW_PPROF_LOCATION_ADDRESS, SW_WIRE_VARINT))
        numbers[SW_PPROF_LOCATION_ADDRESS] = sw_cursor_varint(&at);
    while (sw_wire_take_tag(&at, SW_PPROF_LOCATION_LINE, SW_WIRE_BYTES))
        SW_TRY(read_line(in, sw_cursor_sized(&at)));
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < SW_COUNT(numbers) && field.type == SW_WIRE_VARINT)
            numbers[field.number] = field.value;
        else if (field.number == SW_PPROF_LOCATION_LINE && field.type == SW_WIRE_BYTES)
            SW_TRY(read_line(in, field.bytes));
        else if (field.number <= SW_PPROF_LOCATION_LINE)
            return refuse_encoding(in);
    }
    if (at.failed)
        return refuse_encoding(in);
    SW_TRY(add_id(&in->location_ids, numbers[SW_PPROF_LOCATION_ID], in->error));

    sw_id module = 0;
    uint64_t offset = numbers[SW_PPROF_LOCATION_ADDRESS];
    if (numbers[SW_PPROF_LOCATION_MAPPING] != 0) {
        size_t position = find_id(&in->mapping_ids, numbers[SW_PPROF_LOCATION_MAPPING]);
        if (position == NOT_FOUND)
            return refuse_dangling(in, "mapping", numbers[SW_PPROF_LOCATION_MAPPING]);
        module = (sw_id)position + 1;
        offset += offset ? in->load_biases.items[position] : 0;
    }

    if (!SW_VEC_EXTEND(&in->symbols->code_frames, first + 1))
        return SW_FAIL_MEMORY(in->error);
    sw_code_frame *frames = in->symbols->code_frames.items + first;
    size_t count = in->symbols->code_frames.count - first;
    for (size_t i = 0; i < count; i++) {
        frames[i].module = module;
        frames[i].offset = offset;
    }
    frames[count - 1].flags = 0; /* the outermost is the physical function */
    in->location_frames_max = SW_MAX(in->location_frames_max, count);
    location place = {.first_frame = (sw_id)first, .frame_count = (uint32_t)count};
    return SW_VEC_PUSH(&in->locations, place) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_label(reader *in, sw_slice message, sw_id *attributes)
{
    uint64_t numbers[SW_PPROF_LABEL_UNIT + 1] = {0};
    sw_attribute attribute = {.previous = *attributes};
    sw_id text = 0;
    SW_TRY(read_numbers(in, message, numbers, SW_COUNT(numbers)));
    SW_TRY(take_string(in, numbers[SW_PPROF_LABEL_KEY], &attribute.key));
    SW_TRY(take_string(in, numbers[SW_PPROF_LABEL_TEXT], &text));
    SW_TRY(take_string(in, numbers[SW_PPROF_LABEL_UNIT], &attribute.unit));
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

static sw_status read_callers(reader *in, sw_cursor ids)
{
    if (!SW_VEC_RESERVE(&in->callers, sw_cursor_left(&ids) + SW_PACKED_IDS_SLACK))
        return SW_FAIL_MEMORY(in->error);
    uint32_t *next = in->callers.items + in->callers.count;
    const size_t dense_count = in->location_ids.sparse ? 0 : in->location_ids.count;
    next += sw_packed_ids_take(&ids, dense_count, next);
    while (sw_cursor_left(&ids) > 0) {
        uint64_t id = sw_cursor_short_varint(&ids);
        size_t position = id - 1;
        if (__builtin_expect(position >= dense_count, 0) && (position = find_id(&in->location_ids, id)) == NOT_FOUND)
            return ids.failed ? refuse_encoding(in) : refuse_dangling(in, "location", id);
        *next++ = (uint32_t)position;
    }
    in->callers.count = (size_t)(next - in->callers.items);
    return ids.failed ? refuse_encoding(in) : SW_OK;
}

static sw_status read_values(reader *in, sw_cursor values, size_t *count)
{
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    for (; sw_cursor_left(&values) > 0; ++*count) {
        int64_t value = (int64_t)sw_cursor_varint(&values);
        if (value == SW_ABSENT)
            return SW_FAIL(in->error, SW_ERR_MALFORMED, "its value of %" PRId64 " is out of range", value);
        if (*count < in->recording->layout.type_count)
            samples->columns[SW_SAMPLE_VALUES + *count][samples->rows] = value;
    }
    return values.failed ? refuse_encoding(in) : SW_OK;
}

static inline uint32_t extend_call_hash(uint32_t hash, uint32_t position)
{
    return (hash + position + 1) * 0x9E3779B1;
}

static sw_status make_room_for_stack(reader *in)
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

static sw_status add_stack(reader *in, sw_id *stack)
{
    const uint32_t *callers = in->callers.items;
    const location *locations = in->locations.items;
    recent_call *recent_calls = in->recent_calls;
    SW_TRY(make_room_for_stack(in));

    size_t left = in->callers.count;
    sw_id parent = 0;
    uint32_t hash = 0;
    for (; left > 0; left--) {
        uint32_t extended = extend_call_hash(hash, callers[left - 1]);
        const recent_call *call = &recent_calls[extended >> (32 - RECENT_CALL_BITS)];
        if (call->parent != parent || call->location != callers[left - 1] + 1)
            break;
        parent = call->stack;
        hash = extended;
    }

    sw_stack *next = in->symbols->stacks.items + in->symbols->stacks.count;
    sw_id id = (sw_id)in->symbols->stacks.count;
    for (; left > 0; left--) {
        location place = locations[callers[left - 1]];
        sw_id outermost = place.first_frame + place.frame_count - 1;
        /* How many are inlined is hard to foresee, so one is written regardless, for the next to overwrite. */
        next[0] = (sw_stack){.parent = parent, .code_frame = outermost};
        next[1] = (sw_stack){.parent = id, .code_frame = outermost - 1};
        for (sw_id inner = USUAL_INLINING; inner < place.frame_count; inner++)
            next[inner] = (sw_stack){.parent = id + inner - 1, .code_frame = outermost - inner};
        next += place.frame_count;
        id += place.frame_count;
        hash = extend_call_hash(hash, callers[left - 1]);
        recent_calls[hash >> (32 - RECENT_CALL_BITS)] = (recent_call){parent, callers[left - 1] + 1, id - 1};
        parent = id - 1;
    }
    in->symbols->stacks.count = id;
    *stack = parent;
    return SW_OK;
}

static sw_status read_sample(reader *in, sw_slice message)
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
            SW_TRY(field.type == SW_WIRE_BYTES ? read_label(in, field.bytes, &attributes) : refuse_encoding(in));
    }
    if (at.failed)
        return refuse_encoding(in);
    if (value_count != in->recording->layout.type_count)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has %zu values, but the profile has %zu sample types",
                       value_count, in->recording->layout.type_count);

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

static sw_status add_string(reader *in, sw_slice text)
{
    if (in->string_count++ == 0)
        return text.size ? SW_FAIL(in->error, SW_ERR_MALFORMED, "the first string is not the empty one") : SW_OK;
    if (text.size > SW_NAME_BYTES_MAX || !sw_utf8_is_clean(text))
        text = sw_recording_clean(in->recording, text, SW_NAME_BYTES_MAX);
    return SW_VEC_PUSH(&in->symbols->strings, text) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static bool has_expected_type(const sw_wire_field *field)
{
    if (field->number <= SW_PPROF_STRING || field->number == SW_PPROF_PERIOD_TYPE)
        return field->type == SW_WIRE_BYTES;
    return field->number > SW_PPROF_DOC_URL || field->type == SW_WIRE_VARINT ||
           (field->number == SW_PPROF_COMMENT && field->type == SW_WIRE_BYTES);
}

static sw_status take_field(reader *in, const sw_wire_field *field)
{
    bool kept = true;
    if (!has_expected_type(field))
        return refuse_encoding(in);
    if (field->number <= SW_PPROF_STRING)
        kept = SW_VEC_PUSH(&in->messages[field->number], field->bytes);
    else if (field->number == SW_PPROF_TIME)
        in->recording->start_ns = field->value ? (int64_t)field->value : SW_ABSENT;
    else if (field->number == SW_PPROF_DURATION)
        in->recording->duration_ns = (int64_t)field->value;
    else if (field->number == SW_PPROF_PERIOD_TYPE)
        in->period_type = field->bytes;
    else if (field->number == SW_PPROF_PERIOD)
        in->recording->period = (int64_t)field->value;
    else if (field->number <= SW_PPROF_DOC_URL)
        kept = SW_VEC_PUSH(&in->notes, *field);
    return kept ? SW_OK : SW_FAIL_MEMORY(in->error);
}

/* Takes fields for as long as they are short messages or strings that have room in their lists, which nearly all are.
 * Producers mix the kinds freely, so nothing here branches on which it is. */
static void take_usual_fields(reader *in, sw_cursor *at)
{
    const uint8_t *next = at->next;
    while (at->end - next > 2) {
        size_t number = next[0] >> 3;
        size_t size = next[1];
        if ((next[0] & 7) != SW_WIRE_BYTES || number - 1 >= SW_PPROF_STRING || size >= 0x80 ||
            size > (size_t)(at->end - next - 2) || in->messages[number].count == in->messages[number].capacity)
            break;
        in->messages[number].items[in->messages[number].count++] = sw_slice_of(next + 2, size);
        next += 2 + size;
    }
    at->next = next;
}

static sw_status find_messages(reader *in, sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    sw_wire_field field;
    /* Room for what is usual in a profile of this size, so that the lists seldom move. */
    for (size_t number = SW_PPROF_SAMPLE; number <= SW_PPROF_STRING; number++) {
        if (number != SW_PPROF_MAPPING && !SW_VEC_RESERVE(&in->messages[number], SW_MIN(input.size / 32, 4096)))
            return SW_FAIL_MEMORY(in->error);
    }
    while (sw_cursor_left(&at) > 0) {
        size_t offset = input.size - sw_cursor_left(&at);
        sw_status status = sw_wire_next(&at, &field) ? take_field(in, &field) : refuse_encoding(in);
        if (status != SW_OK) {
            sw_error_locate(in->error, "the field at byte %zu", offset);
            return status;
        }
        take_usual_fields(in, &at);
    }
    if (in->messages[SW_PPROF_STRING].count == 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "there is no string table in its %zu bytes; is it cut short?",
                       input.size);
    return SW_OK;
}

static inline __attribute__((always_inline)) sw_status read_each(reader *in, size_t field, const char *name,
                                                                 sw_status (*read)(reader *, sw_slice))
{
    for (size_t i = 0; i < in->messages[field].count; i++) {
        sw_status status = read(in, in->messages[field].items[i]);
        if (status != SW_OK) {
            sw_error_locate(in->error, "%s %zu", name, i + 1);
            return status;
        }
    }
    return SW_OK;
}

static sw_status add_note(reader *in, uint64_t field, uint64_t index)
{
    static const char *const keys[] = {[SW_PPROF_DROP_FRAMES] = "drop_frames",
                                       [SW_PPROF_KEEP_FRAMES] = "keep_frames",
                                       [SW_PPROF_COMMENT] = "comment",
                                       [SW_PPROF_DEFAULT_TYPE] = "default_sample_type",
                                       [SW_PPROF_DOC_URL] = "doc_url"};
    sw_recording *recording = in->recording;
    sw_id text = 0;
    if (take_string(in, index, &text) != SW_OK) {
        sw_error_locate(in->error, "%s", keys[field]);
        return SW_ERR_MALFORMED;
    }
    if (text)
        recording->attributes = sw_recording_text_attribute(recording, recording->attributes,
                                                            sw_recording_string(recording, sw_text(keys[field])), text);
    return SW_OK;
}

/* Comments and the like become attributes of the recording. */
static sw_status read_notes(reader *in)
{
    for (size_t i = 0; i < in->notes.count; i++) {
        const sw_wire_field *field = &in->notes.items[i];
        SW_TRY(add_note(in, field->number, field->value));
        sw_cursor packed = sw_cursor_over(field->bytes);
        while (sw_cursor_left(&packed) > 0)
            SW_TRY(add_note(in, field->number, sw_cursor_varint(&packed)));
    }
    return SW_OK;
}

static sw_status read_period_type(reader *in)
{
    sw_sample_type type;
    if (read_type(in, in->period_type, &type) != SW_OK) {
        sw_error_locate(in->error, "period_type");
        return SW_ERR_MALFORMED;
    }
    in->recording->layout.period_type = type.name;
    in->recording->layout.period_unit = type.unit;
    return SW_OK;
}

static sw_status read_profile(reader *in, sw_slice input)
{
    SW_TRY(find_messages(in, input));
    sw_table *samples = &in->recording->tables[SW_TABLE_SAMPLES];
    size_t sample_count = in->messages[SW_PPROF_SAMPLE].count;
    size_t location_count = in->messages[SW_PPROF_LOCATION].count;
    size_t function_count = in->messages[SW_PPROF_FUNCTION].count;
    if (!sw_table_reserve(samples, sample_count) || !sw_table_column(samples, SW_TABLE_SAMPLES, SW_SAMPLE_STACK) ||
        !SW_VEC_RESERVE(&in->symbols->functions, function_count) || !SW_VEC_RESERVE(&in->locations, location_count) ||
        !SW_VEC_RESERVE(&in->symbols->code_frames, location_count + location_count / 2) ||
        !SW_VEC_RESERVE(&in->symbols->strings, in->messages[SW_PPROF_STRING].count) ||
        !SW_VEC_RESERVE(&in->symbols->stacks, SW_MIN(sample_count * 16, 16384)) ||
        !(in->recent_calls = sw_alloc((size_t)1 << RECENT_CALL_BITS, sizeof *in->recent_calls)))
        return SW_FAIL_MEMORY(in->error);

    SW_TRY(read_each(in, SW_PPROF_STRING, "string", add_string));
    SW_TRY(read_each(in, SW_PPROF_SAMPLE_TYPE, "sample type", read_sample_type));
    SW_TRY(read_period_type(in));
    SW_TRY(read_each(in, SW_PPROF_MAPPING, "mapping", read_mapping));
    SW_TRY(read_each(in, SW_PPROF_FUNCTION, "function", read_function));
    if (in->functions_lack_ids && function_count != location_count)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "function 1: its id is 0");
    if (in->functions_lack_ids)
        SW_RECORDING_REPAIRED(in->recording,
                              "every function's id is 0, so functions were paired with locations in order");
    SW_TRY(read_each(in, SW_PPROF_LOCATION, "location", read_location));
    SW_TRY(read_each(in, SW_PPROF_SAMPLE, "sample", read_sample));
    return read_notes(in);
}

static sw_status read_pprof(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    (void)options;
    reader in = {.recording = recording, .symbols = &recording->interner.symbols, .error = error};
    recording->borrows_input = true;
    sw_status status = read_profile(&in, input);

    for (size_t field = 0; field < SW_COUNT(in.messages); field++)
        SW_VEC_FREE(&in.messages[field]);
    sw_key_set_free(&in.mapping_ids.ids);
    sw_key_set_free(&in.function_ids.ids);
    sw_key_set_free(&in.location_ids.ids);
    SW_VEC_FREE(&in.load_biases);
    SW_VEC_FREE(&in.locations);
    SW_VEC_FREE(&in.callers);
    sw_free(in.recent_calls);
    SW_VEC_FREE(&in.notes);
    return status;
}

/* A sample type is at most two small varints, which no text and no other format's first message looks like. */
static bool is_sample_type(sw_slice message)
{
    sw_cursor at = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.type != SW_WIRE_VARINT || field.number > SW_PPROF_TYPE_UNIT + 1)
            return false;
    }
    return !at.failed;
}

/* pprof has no magic. Its fields may come in any order, so look until a sample type, or the empty first string. */
static bool recognises(sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number > SW_PPROF_DOC_URL || !has_expected_type(&field))
            return false;
        if (field.number == SW_PPROF_SAMPLE_TYPE)
            return is_sample_type(field.bytes);
        if (field.number == SW_PPROF_STRING)
            return field.bytes.size == 0;
    }
    return false;
}

const sw_format sw_format_pprof = {.name = "pprof", .recognises = recognises, .read = read_pprof};
