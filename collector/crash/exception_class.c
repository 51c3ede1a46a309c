#include "crash/exception_class.h"

#include "symbols/map_finder.h"

/* That of the innermost code frame that has one and is not native. */
static sw_slice build_of(const sw_symbols *symbols, sw_id stack)
{
    for (; stack; stack = symbols->stacks.items[stack].parent) {
        const sw_code_frame *frame = &symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
        if (symbols->modules.items[frame->module].build_id && !frame->offset)
            return sw_symbols_string(symbols, symbols->modules.items[frame->module].build_id);
    }
    return (sw_slice){0};
}

sw_status sw_exception_class_restore(sw_resolver *resolver, const sw_symbols *symbols, sw_id stack, sw_slice *package,
                                     sw_slice *name, sw_error *error)
{
    sw_slice build_id = build_of(symbols, stack);
    if (build_id.size == 0)
        return SW_OK;
    sw_buffer qualified = {0};
    sw_buffer_put(&qualified, *package);
    sw_buffer_put(&qualified, sw_text(package->size ? "." : ""));
    sw_buffer_put(&qualified, *name);
    sw_slice original = {0};
    sw_status status = qualified.failed
                           ? SW_FAIL_MEMORY(error)
                           : sw_resolver_class(resolver, build_id, sw_buffer_slice(&qualified), &original, error);
    if (original.size && !sw_slice_equal(original, sw_buffer_slice(&qualified))) {
        const uint8_t *dot = memrchr(original.data, '.', original.size);
        *package = sw_slice_of(original.data, dot ? (size_t)(dot - original.data) : 0);
        *name = sw_slice_after(original, dot ? package->size + 1 : 0);
    }
    sw_buffer_free(&qualified);
    return status;
}
