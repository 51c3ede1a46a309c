/* A reading is the event's platform, template and error code, and the number of its exceptions, which is 0 if it is
 * gone. Each exception is its module, role, parent and depth, and then its code frames from the outermost: six texts
 * and five numbers. Numbers are varints, and text has its size in front. */
#include "crash/regrouping.h"

#include "base/cursor.h"

static void pack_frame(const sw_symbols *symbols, const sw_code_frame *frame, sw_buffer *out)
{
    const sw_function *function = &symbols->functions.items[frame->function];
    const sw_module *module = &symbols->modules.items[frame->module];
    const sw_id texts[] = {function->name, function->system_name, function->file,
                           module->name,   module->build_id,      frame->category};
    const uint64_t numbers[] = {function->flags, frame->offset, frame->line, frame->column, frame->flags};
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        sw_buffer_put_sized(out, sw_symbols_string(symbols, texts[i]));
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sw_buffer_put_varint(out, numbers[i]);
}

static sw_id take_frame(sw_cursor *in, sw_recording *recording)
{
    sw_id texts[6];
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        texts[i] = sw_recording_string(recording, sw_cursor_sized(in));
    sw_function function = {
        .name = texts[0], .system_name = texts[1], .file = texts[2], .flags = (uint32_t)sw_cursor_varint(in)};
    sw_code_frame frame = {.function = sw_intern_function(&recording->interner, function), .category = texts[5]};
    frame.module = sw_intern_module(&recording->interner, (sw_module){texts[3], texts[4]});
    frame.offset = sw_cursor_varint(in);
    frame.line = (uint32_t)sw_cursor_varint(in);
    frame.column = (uint32_t)sw_cursor_varint(in);
    frame.flags = (uint32_t)sw_cursor_varint(in);
    return sw_intern_code_frame(&recording->interner, frame);
}

static void pack(const sw_crash_facts *facts, sw_buffer *out)
{
    sw_buffer_clear(out);
    sw_buffer_put_sized(out, facts->platform);
    sw_buffer_put_sized(out, facts->template);
    sw_buffer_put_sized(out, facts->error_code);
    sw_buffer_put_varint(out, facts->exceptions.count);
    for (size_t i = 0; i < facts->exceptions.count; i++) {
        const sw_crash_exception *exception = &facts->exceptions.items[i];
        const sw_stack *stacks = facts->symbols->stacks.items;
        sw_id frames[SW_SIGNATURE_DEPTH_MAX];
        size_t depth = 0;
        for (sw_id at = exception->stack; at && depth < SW_SIGNATURE_DEPTH_MAX; at = stacks[at].parent)
            frames[depth++] = stacks[at].code_frame;
        sw_buffer_put_sized(out, exception->module);
        sw_buffer_put_varint(out, exception->role);
        sw_buffer_put_varint(out, exception->parent);
        sw_buffer_put_varint(out, depth);
        while (depth)
            pack_frame(facts->symbols, &facts->symbols->code_frames.items[frames[--depth]], out);
    }
}

sw_status sw_event_read_again(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload, sw_buffer *reading,
                              sw_error *error)
{
    sw_recording *recording = sw_recording_create();
    sw_crash_facts facts = {0};
    sw_status status =
        recording ? sw_crash_walks_read_report(walks, resolver, upload, recording, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK) {
        sw_crash_rows rows = sw_crash_rows_of_report(recording);
        status = sw_crash_facts_read(&facts, &rows) ? SW_OK : SW_FAIL_MEMORY(error);
    }
    if (status == SW_OK || status == SW_ERR_NOT_FOUND) {
        pack(&facts, reading);
        status = reading->failed ? SW_FAIL_MEMORY(error) : SW_OK;
    }
    if (status == SW_OK)
        sw_crash_walks_keep(walks, resolver->tenant, upload, sw_buffer_slice(reading));
    sw_crash_facts_free(&facts);
    sw_recording_destroy(recording);
    return status;
}

sw_status sw_event_reading_apply(sw_slice reading, sw_resolver *resolver, sw_crash_facts *facts,
                                 sw_applied_reading *applied, sw_error *error)
{
    sw_cursor in = sw_cursor_over(reading);
    sw_slice texts[3];
    for (size_t i = 0; i < SW_COUNT(texts); i++)
        texts[i] = sw_cursor_sized(&in);
    if (sw_cursor_varint(&in) != facts->exceptions.count)
        return SW_OK;
    sw_recording *recording = applied->recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    facts->platform = texts[0];
    facts->template = sw_recording_keep(recording, texts[1]);
    facts->error_code = texts[2];
    for (size_t i = 0; i < facts->exceptions.count; i++) {
        sw_crash_exception *exception = &facts->exceptions.items[i];
        exception->module = sw_cursor_sized(&in);
        exception->role = (sw_exception_role)sw_cursor_below(&in, SW_EXCEPTION_ROLES);
        exception->parent = (uint32_t)sw_cursor_below(&in, SW_MAX(i, 1));
        exception->stack = 0;
        for (size_t left = sw_cursor_below(&in, SW_SIGNATURE_DEPTH_MAX + 1); left; left--) {
            sw_id frame = take_frame(&in, recording);
            exception->stack = frame ? sw_intern_stack(&recording->interner, exception->stack, frame) : 0;
        }
    }
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    if (in.failed)
        return SW_FAIL(error, SW_ERR_CORRUPT, "what was kept of a crash's event is damaged");
    SW_TRY(sw_naming_run(resolver, &recording->interner.symbols, &applied->named, error));
    applied->symbols = applied->named.stacks ? &applied->named.symbols : &recording->interner.symbols;
    for (size_t i = 0; applied->named.stacks && i < facts->exceptions.count; i++)
        facts->exceptions.items[i].stack = applied->named.stacks[facts->exceptions.items[i].stack];
    return SW_OK;
}

void sw_applied_reading_free(sw_applied_reading *applied)
{
    sw_named_symbols_free(&applied->named);
    sw_recording_destroy(applied->recording);
}
