#include "model/origin.h"

#include "base/id_map.h"
#include "model/crash_words.h"

bool sw_file_is_script(sw_slice file)
{
    static const char *const endings[] = {".js", ".mjs", ".cjs", ".bundle", ".jsbundle"};
    for (size_t i = 0; i < SW_COUNT(endings); i++) {
        if (sw_slice_ends_with(file, endings[i]))
            return true;
    }
    return false;
}

static bool has_dot(sw_slice text)
{
    return text.size && memchr(text.data, '.', text.size);
}

sw_mapped_kind sw_mapped_kind_of(const sw_symbols *symbols, const sw_code_frame *frame)
{
    const sw_function *function = &symbols->functions.items[frame->function];
    sw_slice file = sw_symbols_string(symbols, function->file);
    if (file.size && ((function->flags & SW_FUNCTION_LOCAL_NAME) || sw_file_is_script(file)))
        return frame->line || function->start_line ? SW_MAPPED_SCRIPT : SW_MAPPED_NEVER;
    /* A shrinker leaves no file, or a word such as "SourceFile". */
    if (has_dot(file) && !sw_slice_ends_with(file, ".java") && !sw_slice_ends_with(file, ".kt"))
        return SW_MAPPED_NEVER;
    return has_dot(sw_symbols_string(symbols, function->name)) ||
                   has_dot(sw_symbols_string(symbols, function->system_name))
               ? SW_MAPPED_JAVA
               : SW_MAPPED_NEVER;
}

static sw_slice take_part(sw_slice *text)
{
    const uint8_t *end = text->size ? memchr(text->data, '\n', text->size) : NULL;
    sw_slice part = sw_slice_of(text->data, end ? (size_t)(end - text->data) : text->size);
    *text = sw_slice_after(*text, part.size + (end != NULL));
    return part;
}

sw_origin sw_origin_parse(sw_slice build_id)
{
    sw_origin origin = {.debug_ids = take_part(&build_id)};
    origin.service = take_part(&build_id);
    origin.release = build_id;
    return origin;
}

static sw_id add_origin(sw_recording *recording, sw_id module_name, sw_origin origin)
{
    sw_buffer text = {0};
    sw_buffer_put(&text, take_part(&origin.debug_ids));
    sw_buffer_put_byte(&text, '\n');
    sw_buffer_put(&text, take_part(&origin.service));
    sw_buffer_put_byte(&text, '\n');
    sw_buffer_put(&text, origin.release);
    if (text.failed)
        sw_recording_fail(recording);
    sw_module module = {module_name, sw_recording_string(recording, sw_buffer_slice(&text))};
    sw_buffer_free(&text);
    return sw_intern_module(&recording->interner, module);
}

void sw_origins_settle(sw_recording *recording)
{
    sw_symbols *symbols = &recording->interner.symbols;
    sw_slice labelled = sw_labels_find(recording->series, sw_text(SW_PROGUARD_LABEL));
    sw_slice release = sw_labels_find(recording->series, sw_text(SW_VERSION_LABEL));
    bool states_ids = false;
    for (size_t id = 1; id < symbols->modules.count; id++)
        states_ids |= !symbols->modules.items[id].name && symbols->modules.items[id].build_id;
    if (!labelled.size && !release.size && !states_ids)
        return;

    sw_id_map origins = {0}; /* by the module that the reader gave */
    for (size_t id = 1; id < symbols->code_frames.count && !sw_recording_failed(recording); id++) {
        sw_code_frame *frame = &symbols->code_frames.items[id];
        sw_module module = symbols->modules.items[frame->module];
        if ((module.build_id && (module.name || frame->offset)) || sw_mapped_kind_of(symbols, frame) == SW_MAPPED_NEVER)
            continue;
        sw_slice ids = module.build_id ? sw_symbols_string(symbols, module.build_id) : labelled;
        if (!ids.size && !release.size)
            continue;
        sw_id origin = sw_id_map_get(&origins, frame->module);
        if (!origin) {
            origin = add_origin(recording, module.name, (sw_origin){ids, recording->service, release});
            if (!sw_id_map_set(&origins, frame->module, origin))
                sw_recording_fail(recording);
        }
        frame->module = origin;
    }
    sw_id_map_free(&origins);
}
