#include "formats/perfetto/stacks.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <stdlib.h>

enum {
    CALLSTACK_FRAMES = 2
};
enum {
    FRAME_NAME = 2,
    FRAME_MAPPING,
    FRAME_ADDRESS,
    FRAME_SOURCE,
    FRAME_LINE
};
enum {
    MAPPING_BUILD_ID = 2,
    MAPPING_PATH = 7
};
enum {
    MODULE_PATH = 1,
    MODULE_BUILD_ID,
    MODULE_ADDRESSES
};
enum {
    ADDRESS_VALUE = 1,
    ADDRESS_LINES
};
enum {
    LINE_FUNCTION = 1,
    LINE_FILE,
    LINE_NUMBER
};

#define INLINED_MAX 64
#define BUILD_ID_BYTES_MAX ((size_t)64)
#define TEXT_BUILD_ID_BYTES_MIN 32
#define PATH_BYTES_MAX 4096

/* Android writes a build id's bytes, and Chrome writes it in hexadecimal. */
static sw_id build_id_of(sw_perfetto *in, sw_slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char text[2 * BUILD_ID_BYTES_MAX];
    size_t size = 0;
    bytes.size = SW_MIN(bytes.size, BUILD_ID_BYTES_MAX);
    for (; size < bytes.size && isxdigit(bytes.data[size]); size++)
        text[size] = (char)tolower(bytes.data[size]);
    if (size < bytes.size || size < TEXT_BUILD_ID_BYTES_MIN) {
        for (size = 0; size < 2 * bytes.size; size++)
            text[size] = digits[bytes.data[size / 2] >> (size % 2 ? 0 : 4) & 15];
    }
    return sw_perfetto_string(in, sw_slice_of(text, size));
}

static sw_id add_module(sw_perfetto *in, sw_slice path, sw_slice build_id)
{
    sw_module module = {.name = sw_perfetto_string(in, path), .build_id = build_id_of(in, build_id)};
    return sw_intern_module(&in->trace.recording->interner, module);
}

void sw_stacks_note_symbols(sw_perfetto *in, sw_stacks *stacks, sw_slice module)
{
    sw_fields fields;
    if (!sw_perfetto_fields(in, &fields, module))
        return;
    uint64_t key[] = {add_module(in, sw_fields_bytes(&fields, MODULE_PATH), sw_fields_bytes(&fields, MODULE_BUILD_ID)),
                      0};
    SW_REPEATED_EACH(address, module, MODULE_ADDRESSES)
    {
        sw_fields_read(&fields, address);
        key[1] = sw_fields_number(&fields, ADDRESS_VALUE);
        size_t number = sw_key_set_add(&stacks->addresses, sw_slice_of(key, sizeof key));
        if (sw_perfetto_allocated(in, number != SW_NO_KEY && SW_VEC_EXTEND(&stacks->symbols, number + 1)))
            stacks->symbols.items[number] = (sw_definition){.message = address};
    }
}

/* A path comes in parts, each of which follows a slash unless it has its own or is a name such as "[vdso]". */
static sw_id module_of(sw_perfetto *in, sw_stacks *stacks, uint64_t id)
{
    sw_definition *mapping = sw_sequences_find(&in->sequences, in->sequence, SW_INTERNED_MAPPING, id);
    if (!mapping || !mapping->message.size)
        return mapping ? mapping->made : 0;
    sw_buffer_clear(&stacks->text);
    sw_numbers parts = sw_numbers_of(mapping->message, MAPPING_PATH);
    for (uint64_t part_id; stacks->text.size < PATH_BYTES_MAX && sw_numbers_next(&parts, &part_id);) {
        sw_slice part = sw_sequences_text(&in->sequences, in->sequence, SW_INTERNED_MAPPING_PATH, part_id);
        if (!sw_slice_starts_with(part, "/") && (stacks->text.size || !sw_slice_starts_with(part, "[")))
            sw_buffer_put_byte(&stacks->text, '/');
        sw_buffer_put(&stacks->text, sw_slice_of(part.data, SW_MIN(part.size, PATH_BYTES_MAX)));
    }
    sw_perfetto_allocated(in, !stacks->text.failed);
    sw_fields fields;
    sw_fields_read(&fields, mapping->message);
    mapping->made = add_module(in, sw_buffer_slice(&stacks->text),
                               sw_sequences_text(&in->sequences, in->sequence, SW_INTERNED_BUILD_ID,
                                                 sw_fields_number(&fields, MAPPING_BUILD_ID)));
    mapping->message.size = 0;
    return mapping->made;
}

/* Android's profilers write the linker's names. */
static sw_id readable_name(sw_perfetto *in, sw_stacks *stacks, sw_id name)
{
    sw_slice text = sw_perfetto_text(in, name);
    if (!sw_slice_starts_with(text, "_Z") && !sw_slice_starts_with(text, "_R"))
        return name;
    sw_id readable = sw_id_map_get(&stacks->readable_names, name);
    if (readable)
        return readable;
    sw_buffer_clear(&stacks->text);
    sw_buffer_put(&stacks->text, text);
    const char *mangled = sw_buffer_text(&stacks->text);
    char *demangled = mangled ? cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
    readable = demangled ? sw_perfetto_string(in, sw_text(demangled)) : name;
    free(demangled);
    sw_perfetto_allocated(in, mangled && sw_id_map_set(&stacks->readable_names, name, readable));
    return readable;
}

static void add_code_frame(sw_perfetto *in, sw_stacks *stacks, sw_code_frame code_frame, sw_function function)
{
    sw_interner *interner = &in->trace.recording->interner;
    sw_id stated = function.name;
    function.name = readable_name(in, stacks, stated);
    function.system_name = function.name == stated ? 0 : stated;
    code_frame.function = function.name ? sw_intern_function(interner, function) : 0;
    sw_perfetto_allocated(in, SW_VEC_PUSH(&stacks->code_frames, sw_intern_code_frame(interner, code_frame)));
}

/* Ends the code frames that were added from `first` on. Returns where they start, counted from 1; 0 on failure. */
static uint32_t end_frame(sw_perfetto *in, sw_stacks *stacks, size_t first)
{
    return sw_perfetto_allocated(in, SW_VEC_PUSH(&stacks->code_frames, 0)) ? (uint32_t)first + 1 : 0;
}

/* As end_frame, and 0 if the trace has no symbols for its address. They are listed from the innermost. */
static uint32_t add_symbolized(sw_perfetto *in, sw_stacks *stacks, sw_code_frame code_frame)
{
    const uint64_t key[] = {code_frame.module, code_frame.offset};
    size_t number = sw_key_set_find(&stacks->addresses, sw_slice_of(key, sizeof key));
    if (number >= stacks->symbols.count)
        return 0;
    sw_definition *address = &stacks->symbols.items[number];
    size_t first = stacks->code_frames.count;
    sw_slice lines[INLINED_MAX];
    size_t count = 0;
    sw_cursor at = sw_cursor_over(address->message);
    address->message.size = 0;
    while (count < INLINED_MAX && sw_repeated_next(&at, ADDRESS_LINES, &lines[count]))
        count++;
    for (size_t i = count; i-- > 0; code_frame.flags |= SW_CODE_FRAME_INLINED) {
        sw_fields line;
        sw_fields_read(&line, lines[i]);
        code_frame.line = (uint32_t)sw_fields_number(&line, LINE_NUMBER);
        add_code_frame(in, stacks, code_frame,
                       (sw_function){.name = sw_perfetto_string(in, sw_fields_bytes(&line, LINE_FUNCTION)),
                                     .file = sw_perfetto_string(in, sw_fields_bytes(&line, LINE_FILE))});
    }
    if (count > 0)
        address->made = end_frame(in, stacks, first);
    return address->made;
}

/* Returns where its code frames start, counted from 1. */
static uint32_t add_frame(sw_perfetto *in, sw_stacks *stacks, sw_slice frame)
{
    size_t first = stacks->code_frames.count;
    sw_fields fields;
    sw_fields_read(&fields, frame);
    sw_code_frame code_frame = {.module = module_of(in, stacks, sw_fields_number(&fields, FRAME_MAPPING)),
                                .offset = sw_fields_number(&fields, FRAME_ADDRESS),
                                .line = (uint32_t)sw_fields_number(&fields, FRAME_LINE)};
    code_frame.flags = code_frame.module ? SW_CODE_FRAME_FROM_BASE : 0;
    uint32_t symbolized = add_symbolized(in, stacks, code_frame);
    if (symbolized)
        return symbolized;
    add_code_frame(
        in, stacks, code_frame,
        (sw_function){
            .name = sw_perfetto_interned(in, SW_INTERNED_FUNCTION_NAME, sw_fields_number(&fields, FRAME_NAME)),
            .file = sw_perfetto_interned(in, SW_INTERNED_SOURCE_PATH, sw_fields_number(&fields, FRAME_SOURCE))});
    return end_frame(in, stacks, first);
}

/* Where Android's unwinder gives up, it adds an outermost frame that says why, such as "ERROR INVALID_MAP". */
static bool tells_of_failure(sw_perfetto *in, sw_stacks *stacks, sw_id code_frame)
{
    return code_frame &&
           sw_slice_starts_with(sw_code_frame_name(&in->trace.recording->interner.symbols, code_frame, &stacks->text),
                                "ERROR ");
}

sw_id sw_stacks_find(sw_perfetto *in, sw_stacks *stacks, uint64_t id)
{
    sw_recording *recording = in->trace.recording;
    sw_definition *callstack = sw_sequences_find(&in->sequences, in->sequence, SW_INTERNED_CALLSTACK, id);
    if (!callstack)
        return id ? sw_recording_cut_root(recording) : 0;
    sw_numbers frames = sw_numbers_of(callstack->message, CALLSTACK_FRAMES);
    callstack->message.size = 0;
    /* One that is too deep goes just past the limit, for the recording to be refused. */
    size_t depth = 0;
    for (uint64_t frame_id; depth <= SW_STACK_DEPTH_MAX && sw_numbers_next(&frames, &frame_id);) {
        sw_definition unknown = {0};
        sw_definition *frame = sw_sequences_find(&in->sequences, in->sequence, SW_INTERNED_FRAME, frame_id);
        frame = frame ? frame : &unknown;
        if (!frame->made)
            frame->made = add_frame(in, stacks, frame->message);
        if (sw_trace_failed(&in->trace))
            return 0;
        const sw_id *code_frame = &stacks->code_frames.items[frame->made - 1];
        if (depth == 0 && tells_of_failure(in, stacks, *code_frame))
            callstack->made = sw_recording_cut_root(recording);
        for (; *code_frame; code_frame++, depth++)
            callstack->made = sw_intern_stack(&recording->interner, callstack->made, *code_frame);
    }
    return callstack->made;
}

void sw_stacks_free(sw_stacks *stacks)
{
    sw_key_set_free(&stacks->addresses);
    SW_VEC_FREE(&stacks->symbols);
    SW_VEC_FREE(&stacks->code_frames);
    sw_id_map_free(&stacks->readable_names);
    sw_buffer_free(&stacks->text);
}
