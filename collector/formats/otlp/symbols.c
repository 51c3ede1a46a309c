#include "formats/otlp/symbols.h"

#include <math.h>

#include "formats/common/trace_context.h"

/* What adding one code frame to a stack is charged. */
#define CODE_FRAME_WORK 4
#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

static bool failed(sw_otlp_symbols *symbols)
{
    if (sw_recording_failed(symbols->recording))
        sw_otlp_fail_memory(symbols->request);
    return symbols->request->status != SW_OK;
}

static bool recall(const sw_otlp_symbols *symbols, sw_otlp_table table, uint64_t index, sw_id *made)
{
    uint32_t known = sw_id_map_get(&symbols->copies[table], index);
    *made = known ? known - 1 : 0;
    return known != 0;
}

static sw_id remember(sw_otlp_symbols *symbols, sw_otlp_table table, uint64_t index, sw_id made)
{
    if (!sw_id_map_set(&symbols->copies[table], index, made + 1))
        sw_otlp_fail_memory(symbols->request);
    return made;
}

static sw_id intern_text(sw_otlp_symbols *symbols, sw_slice text)
{
    return sw_otlp_charge(symbols->request, text.size) ? sw_recording_string(symbols->recording, text) : 0;
}

static sw_id string_in(sw_otlp_symbols *symbols, const sw_otlp_message *message, unsigned number)
{
    uint64_t index = sw_otlp_number(symbols->request, message, number);
    sw_id made = 0;
    if (recall(symbols, SW_OTLP_STRINGS, index, &made))
        return made;
    made = intern_text(symbols, sw_otlp_entry(symbols->request, SW_OTLP_STRINGS, index));
    return remember(symbols, SW_OTLP_STRINGS, index, made);
}

static uint32_t position_in(sw_otlp_symbols *symbols, const sw_otlp_message *message, unsigned number)
{
    uint64_t position = sw_otlp_number(symbols->request, message, number);
    return position <= UINT32_MAX ? (uint32_t)position : 0;
}

static sw_id copy_function(sw_otlp_symbols *symbols, uint64_t index)
{
    sw_id made = 0;
    if (recall(symbols, SW_OTLP_FUNCTIONS, index, &made))
        return made;
    sw_otlp_message message;
    sw_otlp_parse(symbols->request, sw_otlp_entry(symbols->request, SW_OTLP_FUNCTIONS, index), &message);
    sw_function function = {.name = string_in(symbols, &message, SW_OTLP_FUNCTION_NAME)};
    function.system_name = string_in(symbols, &message, SW_OTLP_FUNCTION_SYSTEM_NAME);
    function.file = string_in(symbols, &message, SW_OTLP_FUNCTION_FILE);
    function.start_line = position_in(symbols, &message, SW_OTLP_FUNCTION_START_LINE);
    function.name = function.name ? function.name : function.system_name;
    function.system_name = function.system_name == function.name ? 0 : function.system_name;
    return remember(symbols, SW_OTLP_FUNCTIONS, index, sw_intern_function(&symbols->recording->interner, function));
}

/* Its position in `modules`, unless the request fails. */
static sw_id copy_mapping(sw_otlp_symbols *symbols, uint64_t index)
{
    static const char *const build_id_keys[] = {"process.executable.build_id.gnu", "process.executable.build_id.go",
                                                "process.executable.build_id.htlhash"};
    sw_otlp_request *request = symbols->request;
    sw_id made = 0;
    if (recall(symbols, SW_OTLP_MAPPINGS, index, &made))
        return made;
    sw_slice bytes = sw_otlp_entry(request, SW_OTLP_MAPPINGS, index);
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    sw_module module = {.name = string_in(symbols, &message, SW_OTLP_MAPPING_FILE)};
    for (size_t i = 0; !module.build_id && i < SW_COUNT(build_id_keys); i++)
        module.build_id =
            intern_text(symbols, sw_otlp_find_text(request, bytes, SW_OTLP_MAPPING_ATTRIBUTE, build_id_keys[i]));
    uint64_t bias = sw_otlp_number(request, &message, SW_OTLP_MAPPING_OFFSET) -
                    sw_otlp_number(request, &message, SW_OTLP_MAPPING_START);
    made = (sw_id)symbols->modules.count;
    if (!SW_VEC_PUSH(&symbols->modules, sw_intern_module(&symbols->recording->interner, module)) ||
        !SW_VEC_PUSH(&symbols->load_biases, bias))
        sw_otlp_fail_memory(request);
    return remember(symbols, SW_OTLP_MAPPINGS, index, made);
}

/* What all the code frames of a location share. */
static sw_code_frame read_place(sw_otlp_symbols *symbols, sw_slice bytes)
{
    sw_otlp_request *request = symbols->request;
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    sw_code_frame place = {.offset = sw_otlp_number(request, &message, SW_OTLP_LOCATION_ADDRESS)};
    place.category = intern_text(
        symbols, sw_otlp_find_text(request, bytes, request->release->location_attribute, "profile.frame.type"));
    /* In v1.7 entry 0 is a real mapping, and a location without one leaves out the field. */
    if (sw_otlp_has(&message, SW_OTLP_LOCATION_MAPPING)) {
        sw_id mapping = copy_mapping(symbols, sw_otlp_number(request, &message, SW_OTLP_LOCATION_MAPPING));
        place.module = failed(symbols) ? 0 : symbols->modules.items[mapping];
        place.offset += place.module && place.offset ? symbols->load_biases.items[mapping] : 0;
    }
    return place;
}

/* Where its code frames begin in `code_frames`, unless the request fails. */
static sw_id copy_location(sw_otlp_symbols *symbols, uint64_t index)
{
    sw_otlp_request *request = symbols->request;
    sw_id first = 0;
    if (recall(symbols, SW_OTLP_LOCATIONS, index, &first))
        return first;
    first = (sw_id)symbols->code_frames.count;
    sw_slice bytes = sw_otlp_entry(request, SW_OTLP_LOCATIONS, index);
    sw_code_frame code_frame = read_place(symbols, bytes);
    sw_otlp_list lines = sw_otlp_each(request, bytes, SW_OTLP_LOCATION_LINE);
    sw_slice line;
    bool more = sw_otlp_next_bytes(&lines, &line);
    do {
        if (more) {
            sw_otlp_message message;
            sw_otlp_parse(request, line, &message);
            code_frame.function = copy_function(symbols, sw_otlp_number(request, &message, SW_OTLP_LINE_FUNCTION));
            code_frame.line = position_in(symbols, &message, SW_OTLP_LINE_NUMBER);
            code_frame.column = position_in(symbols, &message, SW_OTLP_LINE_COLUMN);
            more = sw_otlp_next_bytes(&lines, &line);
        }
        code_frame.flags = more ? SW_CODE_FRAME_INLINED : 0;
        if (!SW_VEC_PUSH(&symbols->code_frames, sw_intern_code_frame(&symbols->recording->interner, code_frame)))
            sw_otlp_fail_memory(request);
    } while (more);
    if (!SW_VEC_PUSH(&symbols->code_frames, 0))
        sw_otlp_fail_memory(request);
    return remember(symbols, SW_OTLP_LOCATIONS, index, first);
}

static void add_caller(sw_otlp_symbols *symbols, uint64_t location)
{
    for (size_t at = copy_location(symbols, location); !failed(symbols) && symbols->code_frames.items[at]; at++) {
        if (symbols->path.count == SW_STACK_DEPTH_MAX)
            SW_OTLP_FAIL(symbols->request, SW_ERR_LIMIT, "its stack is deeper than the limit of %d code frames",
                         SW_STACK_DEPTH_MAX);
        else if (!SW_VEC_PUSH(&symbols->path, symbols->code_frames.items[at]))
            sw_otlp_fail_memory(symbols->request);
    }
}

/* Empties the path. */
static sw_id take_stack(sw_otlp_symbols *symbols)
{
    sw_id stack = 0;
    sw_otlp_charge(symbols->request, symbols->path.count * CODE_FRAME_WORK);
    while (symbols->path.count > 0 && !failed(symbols))
        stack = sw_intern_stack(&symbols->recording->interner, stack, symbols->path.items[--symbols->path.count]);
    return stack;
}

sw_id sw_otlp_stack(sw_otlp_symbols *symbols, uint64_t index)
{
    sw_id made = 0;
    if (recall(symbols, SW_OTLP_STACKS, index, &made))
        return made;
    sw_slice bytes = sw_otlp_entry(symbols->request, SW_OTLP_STACKS, index);
    uint64_t location;
    for (sw_otlp_list at = sw_otlp_each(symbols->request, bytes, SW_OTLP_STACK_LOCATION);
         sw_otlp_next_number(&at, &location);)
        add_caller(symbols, location);
    return remember(symbols, SW_OTLP_STACKS, index, take_stack(symbols));
}

sw_id sw_otlp_stack_of(sw_otlp_symbols *symbols, const uint64_t *locations, size_t count)
{
    for (size_t i = 0; i < count && !failed(symbols); i++)
        add_caller(symbols, locations[i]);
    return take_stack(symbols);
}

sw_attribute sw_otlp_copy_pair(sw_otlp_symbols *symbols, sw_otlp_pair pair)
{
    double real = sw_cell_to_real((int64_t)pair.bits);
    if (!pair.kind || (pair.kind == SW_OTLP_ANY_REAL && !isfinite(real)))
        return (sw_attribute){0};
    sw_attribute attribute = {.key = intern_text(symbols, pair.key), .kind = SW_ATTRIBUTE_INTEGER};
    attribute.unit = intern_text(symbols, pair.unit);
    attribute.value = (int64_t)pair.bits;
    if (pair.kind == SW_OTLP_ANY_TEXT) {
        attribute.kind = SW_ATTRIBUTE_TEXT;
        attribute.value = intern_text(symbols, pair.text);
    } else if (pair.kind == SW_OTLP_ANY_FLAG) {
        attribute.kind = SW_ATTRIBUTE_FLAG;
        attribute.value = pair.bits != 0;
    } else if (pair.kind == SW_OTLP_ANY_REAL) {
        attribute.kind = SW_ATTRIBUTE_REAL;
        attribute.value = sw_real_to_cell(real);
    }
    return attribute;
}

sw_attribute sw_otlp_copy_attribute(sw_otlp_symbols *symbols, uint64_t index)
{
    sw_id position = 0;
    if (recall(symbols, SW_OTLP_ATTRIBUTES, index, &position))
        return symbols->attributes.items[position];
    sw_attribute attribute = sw_otlp_copy_pair(symbols, sw_otlp_attribute(symbols->request, index));
    if (SW_VEC_PUSH(&symbols->attributes, attribute))
        remember(symbols, SW_OTLP_ATTRIBUTES, index, (sw_id)symbols->attributes.count - 1);
    else
        sw_otlp_fail_memory(symbols->request);
    return attribute;
}

/* An id of the wrong size reads as 0, which is none. */
static sw_cursor id_in(sw_otlp_symbols *symbols, const sw_otlp_message *link, unsigned number, size_t size)
{
    sw_slice id = sw_otlp_bytes(symbols->request, link, number);
    if (id.size != 0 && id.size != size)
        SW_RECORDING_REPAIRED(symbols->recording, "a link has an id of %zu bytes, not %zu; it was left out", id.size,
                              size);
    return sw_cursor_over(id.size == size ? id : sw_text(""));
}

sw_id sw_otlp_append_link(sw_otlp_symbols *symbols, sw_id list, uint64_t index)
{
    sw_otlp_message link;
    sw_otlp_parse(symbols->request, sw_otlp_entry(symbols->request, SW_OTLP_LINKS, index), &link);
    sw_cursor trace = id_in(symbols, &link, SW_OTLP_LINK_TRACE, TRACE_ID_SIZE);
    sw_cursor span = id_in(symbols, &link, SW_OTLP_LINK_SPAN, SPAN_ID_SIZE);
    sw_trace_context context = {.span = __builtin_bswap64(sw_cursor_fixed64(&span))};
    context.trace_high = __builtin_bswap64(sw_cursor_fixed64(&trace));
    context.trace_low = __builtin_bswap64(sw_cursor_fixed64(&trace));
    return sw_trace_context_attributes(symbols->recording, list, context);
}

void sw_otlp_symbols_free(sw_otlp_symbols *symbols)
{
    for (size_t table = 0; table < SW_OTLP_TABLES_END; table++)
        sw_id_map_free(&symbols->copies[table]);
    SW_VEC_FREE(&symbols->code_frames);
    SW_VEC_FREE(&symbols->load_biases);
    SW_VEC_FREE(&symbols->modules);
    SW_VEC_FREE(&symbols->attributes);
    SW_VEC_FREE(&symbols->path);
}
