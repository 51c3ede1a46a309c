/* A pprof's mappings, functions and locations become the recording's modules, functions and code frames. */
#include "formats/pprof/reader.h"

static sw_status add_id(sw_pprof_ids *map, uint64_t id, sw_error *error)
{
    if (!map->sparse && id == map->count + 1) {
        map->count++;
        return SW_OK;
    }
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

/* Producers write -1 or 0 for a line that they do not know. */
static uint32_t line_number(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

static sw_status read_mapping(sw_pprof_reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_MAPPING_BUILD_ID + 1] = {0};
    sw_module module;
    SW_TRY(sw_pprof_read_numbers(in, message, numbers, SW_COUNT(numbers)));
    /* A location's mapping id of 0 means none, so nothing can refer to a mapping that has it. */
    if (numbers[SW_PPROF_MAPPING_ID] == 0)
        return SW_OK;
    SW_TRY(add_id(&in->mapping_ids, numbers[SW_PPROF_MAPPING_ID], in->error));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_MAPPING_FILE], &module.name));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_MAPPING_BUILD_ID], &module.build_id));
    uint64_t bias = numbers[SW_PPROF_MAPPING_OFFSET] - numbers[SW_PPROF_MAPPING_START];
    return SW_VEC_PUSH(&in->symbols->modules, module) && SW_VEC_PUSH(&in->load_biases, bias)
               ? SW_OK
               : SW_FAIL_MEMORY(in->error);
}

__attribute__((noinline)) static sw_status read_function(sw_pprof_reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_FUNCTION_START_LINE + 1] = {0};
    SW_TRY(sw_pprof_read_numbers(in, message, numbers, SW_COUNT(numbers)));
    if (in->symbols->functions.count == 1)
        in->functions_lack_ids = numbers[SW_PPROF_FUNCTION_ID] == 0;
    if (!in->functions_lack_ids)
        SW_TRY(add_id(&in->function_ids, numbers[SW_PPROF_FUNCTION_ID], in->error));
    else if (numbers[SW_PPROF_FUNCTION_ID] != 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has an id, although the first function's is 0");

    sw_function function = {.start_line = line_number(numbers[SW_PPROF_FUNCTION_START_LINE])};
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_FUNCTION_NAME], &function.name));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_FUNCTION_SYSTEM_NAME], &function.system_name));
    SW_TRY(sw_pprof_take_string(in, numbers[SW_PPROF_FUNCTION_FILE], &function.file));
    if (!function.name)
        function.name = function.system_name;
    return SW_VEC_PUSH(&in->symbols->functions, function) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_line(sw_pprof_reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_LINE_COLUMN + 1] = {0};
    SW_TRY(sw_pprof_read_numbers(in, message, numbers, SW_COUNT(numbers)));
    sw_code_frame frame = {.line = line_number(numbers[SW_PPROF_LINE_NUMBER]),
                           .column = line_number(numbers[SW_PPROF_LINE_COLUMN]),
                           .flags = SW_CODE_FRAME_INLINED};
    uint64_t id = numbers[SW_PPROF_LINE_FUNCTION];
    if (in->functions_lack_ids) {
        /* The old .NET profiler writes one function for each location, in the same order. */
        frame.function = (sw_id)in->locations.count + 1;
    } else if (id != 0) {
        size_t position = sw_pprof_find_id(&in->function_ids, id);
        if (position == SW_NO_KEY)
            return sw_pprof_refuse_dangling(in, "function", id);
        frame.function = (sw_id)position + 1;
    }
    return SW_VEC_PUSH(&in->symbols->code_frames, frame) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

__attribute__((noinline)) static sw_status read_location(sw_pprof_reader *in, sw_slice message)
{
    uint64_t numbers[SW_PPROF_LOCATION_ADDRESS + 1] = {0};
    size_t first = in->symbols->code_frames.count;
    sw_cursor at = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < SW_COUNT(numbers) && field.type == SW_WIRE_VARINT)
            numbers[field.number] = field.value;
        else if (field.number == SW_PPROF_LOCATION_LINE && field.type == SW_WIRE_BYTES)
            SW_TRY(read_line(in, field.bytes));
        else if (field.number <= SW_PPROF_LOCATION_LINE)
            return sw_pprof_refuse_encoding(in);
    }
    if (at.failed)
        return sw_pprof_refuse_encoding(in);
    SW_TRY(add_id(&in->location_ids, numbers[SW_PPROF_LOCATION_ID], in->error));

    sw_id module = 0;
    uint64_t offset = numbers[SW_PPROF_LOCATION_ADDRESS];
    if (numbers[SW_PPROF_LOCATION_MAPPING] != 0) {
        size_t position = sw_pprof_find_id(&in->mapping_ids, numbers[SW_PPROF_LOCATION_MAPPING]);
        if (position == SW_NO_KEY)
            return sw_pprof_refuse_dangling(in, "mapping", numbers[SW_PPROF_LOCATION_MAPPING]);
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
    sw_pprof_location place = {.first_frame = (sw_id)first, .frame_count = (uint32_t)count};
    return SW_VEC_PUSH(&in->locations, place) ? SW_OK : SW_FAIL_MEMORY(in->error);
}

/* Nearly every function and location is written the same way: fields in order, ids that count from 1, and numbers of
 * one or two bytes. The two functions below read those without looking at the message's end until they are done, which
 * is safe while the input goes on for this many bytes. They change nothing if they meet anything else, and return
 * false; the general readers above then accept or refuse it. */
#define OVERREAD_BYTES 32

typedef struct {
    const uint8_t *next;
    uint32_t longer; /* bit 15 is set if a number had more than two bytes */
} quick_cursor;

static inline __attribute__((always_inline)) uint32_t quick_field(quick_cursor *at, unsigned number)
{
    if (at->next[0] != number << 3)
        return 0;
    uint16_t ordered;
    memcpy(&ordered, at->next + 1, sizeof ordered);
    uint32_t bytes = le16toh(ordered);
    uint32_t second_byte = bytes >> 7 & 1;
    at->longer |= bytes & bytes << 8;
    at->next += 2 + second_byte;
    return (bytes & 0x7F) | (bytes >> 1 & 0x3F80 & (0 - second_byte));
}

static inline bool quick_ends_at(const quick_cursor *at, const uint8_t *end)
{
    return at->next == end && !(at->longer & 0x8000);
}

static inline bool read_usual_function(sw_pprof_reader *in, sw_slice message)
{
    quick_cursor at = {.next = message.data};
    uint32_t id = quick_field(&at, SW_PPROF_FUNCTION_ID);
    sw_function function = {.name = quick_field(&at, SW_PPROF_FUNCTION_NAME)};
    function.system_name = quick_field(&at, SW_PPROF_FUNCTION_SYSTEM_NAME);
    function.file = quick_field(&at, SW_PPROF_FUNCTION_FILE);
    function.start_line = quick_field(&at, SW_PPROF_FUNCTION_START_LINE);
    if (!quick_ends_at(&at, message.data + message.size) || id != in->function_ids.count + 1 ||
        SW_MAX(SW_MAX(function.name, function.system_name), function.file) >= in->string_count ||
        in->symbols->strings.items[function.name].size == 0)
        return false;
    in->function_ids.count++;
    in->symbols->functions.items[in->symbols->functions.count++] = function;
    return true;
}

static inline bool read_usual_location(sw_pprof_reader *in, sw_slice message)
{
    const uint8_t *end = message.data + message.size;
    quick_cursor at = {.next = message.data};
    uint32_t id = quick_field(&at, SW_PPROF_LOCATION_ID);
    sw_id module = quick_field(&at, SW_PPROF_LOCATION_MAPPING);
    sw_cursor address = {.next = at.next, .end = at.next + 1 + SW_VARINT_BYTES_MAX};
    uint64_t offset =
        sw_wire_take_tag(&address, SW_PPROF_LOCATION_ADDRESS, SW_WIRE_VARINT) ? sw_cursor_varint(&address) : 0;
    at.next = address.next;
    if (id != in->location_ids.count + 1 || address.failed)
        return false;

    sw_code_frame *first = in->symbols->code_frames.items + in->symbols->code_frames.count;
    sw_code_frame *frame = first;
    for (; at.next < end && at.next[0] == (SW_PPROF_LOCATION_LINE << 3 | SW_WIRE_BYTES); frame++) {
        size_t size = at.next[1];
        const uint8_t *start = at.next += 2;
        *frame = (sw_code_frame){.flags = SW_CODE_FRAME_INLINED};
        frame->function = quick_field(&at, SW_PPROF_LINE_FUNCTION);
        frame->line = quick_field(&at, SW_PPROF_LINE_NUMBER);
        frame->column = quick_field(&at, SW_PPROF_LINE_COLUMN);
        if ((size_t)(at.next - start) != size || frame->function > in->function_ids.count)
            return false;
    }
    if (at.next < end) /* Go writes the mapping last */
        module = quick_field(&at, SW_PPROF_LOCATION_MAPPING);
    if (!quick_ends_at(&at, end) || frame == first || module > in->mapping_ids.count)
        return false;
    offset += module && offset ? in->load_biases.items[module - 1] : 0;
    for (sw_code_frame *each = first; each < frame; each++) {
        each->offset = offset;
        each->module = module;
    }
    frame[-1].flags = 0;
    sw_pprof_location place = {.first_frame = (sw_id)in->symbols->code_frames.count,
                               .frame_count = (uint32_t)(frame - first)};
    in->locations.items[in->locations.count++] = place;
    in->location_ids.count++;
    in->symbols->code_frames.count += place.frame_count;
    in->location_frames_max = SW_MAX(in->location_frames_max, place.frame_count);
    return true;
}

static inline bool may_overread(const sw_pprof_reader *in, sw_slice message)
{
    return in->input_end - (message.data + message.size) >= OVERREAD_BYTES && !in->functions_lack_ids &&
           !in->mapping_ids.sparse && !in->function_ids.sparse && !in->location_ids.sparse;
}

static inline sw_status read_any_function(sw_pprof_reader *in, sw_slice message)
{
    return may_overread(in, message) && read_usual_function(in, message) ? SW_OK : read_function(in, message);
}

static inline sw_status read_any_location(sw_pprof_reader *in, sw_slice message)
{
    /* A line takes two bytes at least. */
    bool has_room = message.size < 128 && SW_VEC_RESERVE(&in->symbols->code_frames, 64);
    return has_room && may_overread(in, message) && read_usual_location(in, message) ? SW_OK
                                                                                     : read_location(in, message);
}

sw_status sw_pprof_read_tables(sw_pprof_reader *in)
{
    size_t location_count = in->messages[SW_PPROF_LOCATION].count;
    size_t function_count = in->messages[SW_PPROF_FUNCTION].count;
    if (!SW_VEC_RESERVE(&in->symbols->functions, function_count) || !SW_VEC_RESERVE(&in->locations, location_count) ||
        !SW_VEC_RESERVE(&in->symbols->code_frames, location_count + location_count / 2 + 64))
        return SW_FAIL_MEMORY(in->error);

    SW_TRY(sw_pprof_read_each(in, SW_PPROF_MAPPING, "mapping", read_mapping));
    SW_TRY(sw_pprof_read_each(in, SW_PPROF_FUNCTION, "function", read_any_function));
    if (in->functions_lack_ids && function_count != location_count)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "function 1: its id is 0");
    if (in->functions_lack_ids)
        SW_RECORDING_REPAIRED(in->recording,
                              "every function's id is 0, so functions were paired with locations in order");
    return sw_pprof_read_each(in, SW_PPROF_LOCATION, "location", read_any_location);
}
