#include "model/importer.h"

#include "model/origin.h"

bool sw_importer_init(sw_importer *importer, const sw_symbols *source, sw_interner *target)
{
    *importer = (sw_importer){.source = source, .target = target};
    size_t total = 0;
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        total += sw_symbols_count(source, kind);
    sw_id *known = sw_alloc(total, sizeof *known);
    for (sw_symbol_kind kind = 0; known && kind < SW_SYMBOL_KINDS; kind++) {
        importer->known[kind] = known;
        known += sw_symbols_count(source, kind);
    }
    return known != NULL;
}

void sw_importer_free(sw_importer *importer)
{
    sw_free(importer->known[0]);
    SW_VEC_FREE(&importer->path);
    *importer = (sw_importer){0};
}

static sw_id import_string(sw_importer *importer, sw_id id)
{
    sw_id *known = &importer->known[SW_SYMBOL_STRING][id];
    if (id && !*known)
        *known = sw_intern_string(importer->target, importer->source->strings.items[id]);
    return *known;
}

static sw_id import_module(sw_importer *importer, sw_id id)
{
    sw_id *known = &importer->known[SW_SYMBOL_MODULE][id];
    if (id && !*known) {
        sw_module module =
            importer->drops_origins ? sw_module_shown(importer->source, id) : importer->source->modules.items[id];
        module.name = import_string(importer, module.name);
        module.build_id = import_string(importer, module.build_id);
        *known = sw_intern_module(importer->target, module);
    }
    return *known;
}

static sw_id import_function(sw_importer *importer, sw_id id)
{
    sw_id *known = &importer->known[SW_SYMBOL_FUNCTION][id];
    if (id && !*known) {
        sw_function function = importer->source->functions.items[id];
        function.name = import_string(importer, function.name);
        function.system_name = import_string(importer, function.system_name);
        function.file = import_string(importer, function.file);
        *known = sw_intern_function(importer->target, function);
    }
    return *known;
}

static sw_id import_code_frame(sw_importer *importer, sw_id id)
{
    sw_id *known = &importer->known[SW_SYMBOL_CODE_FRAME][id];
    if (id && !*known) {
        sw_code_frame frame = importer->source->code_frames.items[id];
        frame.function = import_function(importer, frame.function);
        frame.module = import_module(importer, frame.module);
        frame.category = import_string(importer, frame.category);
        *known = sw_intern_code_frame(importer->target, frame);
    }
    return *known;
}

static sw_id fail(sw_importer *importer)
{
    importer->target->failed = true;
    return 0;
}

static sw_id import_stack(sw_importer *importer, sw_id leaf)
{
    const sw_stack *stacks = importer->source->stacks.items;
    sw_id *known = importer->known[SW_SYMBOL_STACK];
    importer->path.count = 0;
    for (sw_id id = leaf; id && !known[id]; id = stacks[id].parent) {
        if (!SW_VEC_PUSH(&importer->path, id))
            return fail(importer);
    }
    while (importer->path.count > 0) {
        sw_id id = importer->path.items[--importer->path.count];
        sw_id code_frame = import_code_frame(importer, stacks[id].code_frame);
        if (importer->target->failed)
            return 0;
        known[id] = sw_intern_stack(importer->target, known[stacks[id].parent], code_frame);
    }
    return known[leaf];
}

static sw_id import_attributes(sw_importer *importer, sw_id last)
{
    const sw_attribute *attributes = importer->source->attributes.items;
    sw_id *known = importer->known[SW_SYMBOL_ATTRIBUTE];
    importer->path.count = 0;
    for (sw_id id = last; id && !known[id]; id = attributes[id].previous) {
        if (!SW_VEC_PUSH(&importer->path, id))
            return fail(importer);
    }
    while (importer->path.count > 0) {
        sw_id id = importer->path.items[--importer->path.count];
        sw_attribute attribute = attributes[id];
        attribute.previous = known[attribute.previous];
        attribute.key = import_string(importer, attribute.key);
        attribute.unit = import_string(importer, attribute.unit);
        if (attribute.kind == SW_ATTRIBUTE_TEXT)
            attribute.value = import_string(importer, (sw_id)attribute.value);
        known[id] = sw_intern_attribute(importer->target, attribute);
    }
    return known[last];
}

sw_id sw_import(sw_importer *importer, sw_symbol_kind kind, sw_id id)
{
    static sw_id (*const imports[])(sw_importer *, sw_id) = {import_string,     import_module, import_function,
                                                             import_code_frame, import_stack,  import_attributes};
    return imports[kind](importer, id);
}

void sw_import_table(sw_importer *importer, sw_table_id id, sw_table *table)
{
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        int64_t *cells = table->columns[column];
        const sw_column_info *info = sw_column_describe(id, column);
        if (!cells || info->kind != SW_COLUMN_SYMBOL)
            continue;
        const sw_id *known = importer->known[info->target];
        for (size_t row = 0; row < table->rows; row++)
            cells[row] = known[cells[row]] ? known[cells[row]] : sw_import(importer, info->target, (sw_id)cells[row]);
    }
}
