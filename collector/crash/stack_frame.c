#include "crash/stack_frame.h"

#include "model/crash_words.h"

sw_slice sw_path_file_name(sw_slice path)
{
    size_t start = path.size;
    while (start > 0 && path.data[start - 1] != '/' && path.data[start - 1] != '\\')
        start--;
    return sw_slice_after(path, start);
}

sw_crash_frame sw_crash_frame_of(const sw_symbols *symbols, sw_id code_frame)
{
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    return (sw_crash_frame){
        .function = sw_symbols_string(symbols, function->name),
        .file = sw_symbols_string(symbols, function->file),
        .module = sw_path_file_name(sw_symbols_string(symbols, symbols->modules.items[frame->module].name)),
        .line = frame->line,
        .column = frame->column,
        .offset = frame->offset,
        .flags = frame->flags,
        .is_script = function->flags & SW_FUNCTION_SCRIPT,
        .is_library = sw_slice_is(sw_symbols_string(symbols, frame->category), SW_LIBRARY_CATEGORY)};
}
