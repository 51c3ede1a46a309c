#include "query/recording/canonical.h"

#include "model/importer.h"

/* For each kind of symbol, by id: a hash of what it says. */
typedef struct {
    uint64_t *of[SW_SYMBOL_KINDS];
} fingerprints;

typedef struct {
    uint64_t fingerprint; /* 0 for a timed sample */
    size_t row;
} sample_order;

#define MIX(...) sw_checksum(sw_slice_of((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})))

static uint64_t fingerprint(const fingerprints *prints, const sw_symbols *symbols, sw_symbol_kind kind, size_t id)
{
    const uint64_t *strings = prints->of[SW_SYMBOL_STRING];
    switch (kind) {
    case SW_SYMBOL_STRING:
        return sw_checksum(symbols->strings.items[id]);
    case SW_SYMBOL_MODULE:
        return MIX(strings[symbols->modules.items[id].name], strings[symbols->modules.items[id].build_id]);
    case SW_SYMBOL_FUNCTION: {
        const sw_function *function = &symbols->functions.items[id];
        return MIX(strings[function->name], strings[function->system_name], strings[function->file],
                   function->start_line, function->start_column, function->flags);
    }
    case SW_SYMBOL_CODE_FRAME: {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        return MIX(frame->offset, prints->of[SW_SYMBOL_FUNCTION][frame->function],
                   prints->of[SW_SYMBOL_MODULE][frame->module], strings[frame->category], frame->line, frame->column,
                   frame->flags);
    }
    case SW_SYMBOL_STACK:
        return MIX(prints->of[SW_SYMBOL_STACK][symbols->stacks.items[id].parent],
                   prints->of[SW_SYMBOL_CODE_FRAME][symbols->stacks.items[id].code_frame]);
    default: {
        const sw_attribute *link = &symbols->attributes.items[id];
        return MIX(prints->of[SW_SYMBOL_ATTRIBUTE][link->previous], strings[link->key], strings[link->unit], link->kind,
                   link->kind == SW_ATTRIBUTE_TEXT ? strings[link->value] : (uint64_t)link->value);
    }
    }
}

static bool take_fingerprints(fingerprints *prints, const sw_symbols *symbols)
{
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++) {
        size_t count = sw_symbols_count(symbols, kind);
        prints->of[kind] = sw_alloc(count, sizeof(uint64_t));
        if (!prints->of[kind])
            return false;
        for (size_t id = 1; id < count; id++)
            prints->of[kind][id] = fingerprint(prints, symbols, kind, id);
    }
    return true;
}

static uint64_t sample_fingerprint(const fingerprints *prints, const sw_table *samples, size_t row)
{
    sw_row sample = sw_table_get(samples, SW_TABLE_SAMPLES, row);
    for (size_t column = 0; column < SW_SAMPLE_VALUES; column++) {
        const sw_column_info *info = sw_column_describe(SW_TABLE_SAMPLES, column);
        if (info->kind == SW_COLUMN_SYMBOL)
            sample.cells[column] = (int64_t)prints->of[info->target][sample.cells[column]];
    }
    return sw_checksum(sw_slice_of(sample.cells, sizeof sample.cells)) | 1;
}

static int compare_samples(const void *left, const void *right)
{
    const sample_order *a = left;
    const sample_order *b = right;
    return a->fingerprint != b->fingerprint ? SW_ORDER(a->fingerprint, b->fingerprint) : SW_ORDER(a->row, b->row);
}

static bool has_untimed_rows(const sw_table *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        if (sw_table_number(table, SW_TIME, row) == SW_ABSENT)
            return true;
    }
    return false;
}

static bool sort_samples(sw_table *samples, const sw_symbols *symbols)
{
    fingerprints prints = {0};
    sample_order *order = sw_alloc(samples->rows, sizeof *order);
    int64_t *moved = sw_alloc(samples->rows, sizeof *moved);
    bool ready = order && moved && take_fingerprints(&prints, symbols);
    for (size_t row = 0; ready && row < samples->rows; row++) {
        order[row].row = row;
        if (sw_table_number(samples, SW_TIME, row) == SW_ABSENT)
            order[row].fingerprint = sample_fingerprint(&prints, samples, row);
    }
    sw_sort(order, ready ? samples->rows : 0, sizeof *order, compare_samples);
    for (size_t column = 0; ready && column < SW_COLUMNS_MAX; column++) {
        int64_t *cells = samples->columns[column];
        if (!cells)
            continue;
        for (size_t row = 0; row < samples->rows; row++)
            moved[row] = cells[order[row].row];
        memcpy(cells, moved, samples->rows * sizeof *cells);
    }
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        sw_free(prints.of[kind]);
    sw_free(order);
    sw_free(moved);
    return ready;
}

static bool renumber(sw_recording *recording)
{
    sw_interner old = recording->interner;
    sw_importer importer = {0};
    sw_interner_drop_indexes(&old);
    bool ready =
        sw_interner_init(&recording->interner) && sw_importer_init(&importer, &old.symbols, &recording->interner);
    for (sw_table_id id = 0; ready && id < SW_TABLES; id++)
        sw_import_table(&importer, id, &recording->tables[id]);
    if (ready)
        recording->attributes = sw_import(&importer, SW_SYMBOL_ATTRIBUTE, recording->attributes);
    sw_importer_free(&importer);
    sw_interner_free(&old);
    return ready && !sw_recording_failed(recording);
}

bool sw_recording_make_canonical(sw_recording *recording)
{
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    /* Without untimed samples, the symbols were already met in an order that storage keeps. */
    return !has_untimed_rows(samples) || (sort_samples(samples, &recording->interner.symbols) && renumber(recording));
}
