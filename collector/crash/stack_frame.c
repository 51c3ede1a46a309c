#include "crash/stack_frame.h"

#include "model/crash_words.h"
#include "model/names.h"

static sw_slice scope_of(sw_slice name, sw_slice system_name)
{
    size_t size = system_name.size > name.size ? system_name.size - name.size - 1 : 0;
    bool is_qualified =
        size && system_name.data[size] == '.' && sw_slice_equal(sw_slice_after(system_name, size + 1), name);
    return sw_slice_of(system_name.data, is_qualified ? size : 0);
}

sw_crash_frame sw_crash_frame_of(const sw_symbols *symbols, sw_id code_frame)
{
    const sw_code_frame *frame = &symbols->code_frames.items[code_frame];
    const sw_function *function = &symbols->functions.items[frame->function];
    sw_slice module_path = sw_symbols_string(symbols, symbols->modules.items[frame->module].name);
    return (sw_crash_frame){
        .function = sw_symbols_string(symbols, function->name),
        .scope =
            scope_of(sw_symbols_string(symbols, function->name), sw_symbols_string(symbols, function->system_name)),
        .file = sw_symbols_string(symbols, function->file),
        .module = sw_path_file_name(module_path),
        .module_path = module_path,
        .line = frame->line,
        .column = frame->column,
        .offset = frame->offset,
        .flags = frame->flags,
        .is_script = function->flags & SW_FUNCTION_SCRIPT,
        .is_application = sw_slice_is(sw_symbols_string(symbols, frame->category), SW_APPLICATION_CATEGORY),
        .is_library = sw_slice_is(sw_symbols_string(symbols, frame->category), SW_LIBRARY_CATEGORY)};
}
