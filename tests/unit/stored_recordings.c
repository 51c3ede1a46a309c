#include "stored_recordings.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/finish.h"
#include "store/catalog.h"

#define START_NS (1700000000 * SW_SECOND)

uint64_t next_random(uint64_t *state)
{
    *state += 0x9E3779B97F4A7C15;
    return sw_checksum(sw_slice_of(state, sizeof *state));
}

typedef struct {
    sw_recording *recording;
    uint64_t random;
} maker;

static uint32_t below(maker *make, uint64_t bound)
{
    return (uint32_t)(next_random(&make->random) % bound);
}

static sw_id some_string(maker *make)
{
    char text[32];
    (void)snprintf(text, sizeof text, "náme-%u", below(make, 60));
    return below(make, 8) ? sw_recording_string(make->recording, sw_text(text)) : 0;
}

static sw_id some_module(maker *make)
{
    sw_module module = {.name = some_string(make)};
    module.build_id = some_string(make);
    return sw_intern_module(&make->recording->interner, module);
}

/* Drawn from a small pool, so that uploads share code frames and stacks. */
static sw_id some_code_frame(maker *outer)
{
    maker make = {.recording = outer->recording, .random = below(outer, 50)};
    uint32_t n[10];
    for (size_t i = 0; i < SW_COUNT(n); i++)
        n[i] = i < 4 ? some_string(&make) : below(&make, i < 8 ? 3000 : 4);
    sw_id function = sw_intern_function(&make.recording->interner, (sw_function){n[0], n[1], n[2], n[4], n[5], n[8]});
    sw_code_frame frame = {
        .function = n[9] ? function : 0, .category = n[3], .line = n[6], .column = n[7], .flags = n[8]};
    frame.module = some_module(&make);
    frame.offset = n[8] ? next_random(&make.random) >> n[6] % 64 : 0;
    return sw_intern_code_frame(&make.recording->interner, frame);
}

static sw_id some_symbol(maker *make, sw_symbol_kind kind)
{
    sw_interner *interner = &make->recording->interner;
    if (kind == SW_SYMBOL_STRING)
        return some_string(make);
    if (kind == SW_SYMBOL_MODULE)
        return some_module(make);
    sw_id id = 0;
    for (uint32_t links = below(make, 5); links > 0; links--) {
        if (kind == SW_SYMBOL_STACK) {
            id = sw_intern_stack(interner, id, some_code_frame(make));
            continue;
        }
        sw_attribute attribute = {.previous = id, .kind = below(make, SW_ATTRIBUTE_KINDS)};
        attribute.key = some_string(make);
        attribute.unit = some_string(make);
        attribute.value = attribute.kind == SW_ATTRIBUTE_TEXT ? some_string(make) : (int64_t)next_random(&make->random);
        id = sw_intern_attribute(interner, attribute);
    }
    return id;
}

static int64_t some_cell(maker *make, const sw_column_info *info, size_t row, const size_t *row_counts, bool of_tracks)
{
    if (info->kind == SW_COLUMN_SYMBOL)
        return some_symbol(make, info->target);
    if (info->kind == SW_COLUMN_ROW)
        return below(make, (of_tracks ? row : row_counts[info->target]) + 1);
    if (info->kind == SW_COLUMN_CODE)
        return below(make, info->target);
    if (info->kind == SW_COLUMN_UNUSED || below(make, 10) == 0)
        return SW_ABSENT;
    unsigned shift = 20 + below(make, 44);
    int64_t magnitude = 1 + (int64_t)(next_random(&make->random) >> shift);
    return info->kind != SW_COLUMN_DURATION && below(make, 4) == 0 ? -magnitude : magnitude;
}

static void add_rows(maker *make, sw_table_id id, const size_t *row_counts)
{
    uint32_t used = (uint32_t)next_random(&make->random);
    used = (used | (uint32_t)next_random(&make->random)) &
           (SW_BIT(id == SW_TABLE_SAMPLES ? SW_SAMPLE_VALUES + 2 : 24) - 1);
    for (size_t i = 0; i < row_counts[id]; i++) {
        sw_row row = sw_row_blank(id);
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            if (used & SW_BIT(column))
                row.cells[column] =
                    some_cell(make, sw_column_describe(id, column), i, row_counts, id == SW_TABLE_TRACKS);
        }
        if (id == SW_TABLE_SAMPLES)
            row.cells[SW_SAMPLE_VALUES] = 1 + below(make, 9);
        sw_recording_add(make->recording, &row);
    }
}

sw_recording *seeded_recording(size_t seed, size_t rows_max)
{
    maker make = {.recording = sw_recording_create(), .random = seed << 32};
    sw_recording *recording = make.recording;
    sw_error error;
    size_t column = 0;
    sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, &error);
    sw_recording_add_type(recording, (sw_sample_type){.name = sw_text(seed % 3 ? "cpu" : "inuse_space")}, &column,
                          &error);
    size_t row_counts[SW_TABLES];
    for (size_t id = 0; id < SW_TABLES; id++)
        row_counts[id] = below(&make, 3) ? below(&make, rows_max + 1) : 0;
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        add_rows(&make, id, row_counts);
    recording->attributes = some_symbol(&make, SW_SYMBOL_ATTRIBUTE);
    recording->start_ns = START_NS + (int64_t)seed * SW_SECOND;
    recording->period = (int64_t)seed;
    recording->losses.dropped_spans = below(&make, 3);
    recording->key = sw_identity_add_number((sw_identity){0}, (int64_t)seed);

    sw_label label = {sw_text("zone"), sw_text(seed % 5 ? "eu" : "us")};
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    options.service = sw_text(seed % 2 ? "odd" : "even");
    options.labels = &label;
    options.label_count = 1;
    if (sw_recording_finish(recording, &options, recording->key, &error) != SW_OK)
        abort();
    return recording;
}

sw_upload_outcome store_seeded(sw_store *store, size_t seed, size_t rows_max)
{
    sw_recording *recording = seeded_recording(seed, rows_max);
    sw_upload_outcome outcome = sw_sink_apply_and_wait(sw_store_sink(store), recording);
    sw_recording_destroy(recording);
    return outcome;
}

/* Digests follow content, and never ids. */

static uint64_t digest_words(const uint64_t *words, size_t count)
{
    return sw_checksum(sw_slice_of(words, count * sizeof *words));
}

#define DIGEST(...) digest_words((const uint64_t[]){__VA_ARGS__}, SW_COUNT(((const uint64_t[]){__VA_ARGS__})))

static uint64_t digest_string(const sw_symbols *symbols, int64_t id)
{
    return sw_checksum(sw_symbols_string(symbols, id));
}

static uint64_t digest_module(const sw_symbols *symbols, sw_id id)
{
    sw_module module = symbols->modules.items[id];
    return DIGEST(digest_string(symbols, module.name), digest_string(symbols, module.build_id));
}

static uint64_t digest_symbol(const sw_symbols *symbols, sw_symbol_kind kind, sw_id id)
{
    if (kind == SW_SYMBOL_STRING || kind == SW_SYMBOL_MODULE)
        return kind == SW_SYMBOL_STRING ? digest_string(symbols, id) : digest_module(symbols, id);
    uint64_t digest = 0;
    for (; id && kind == SW_SYMBOL_STACK; id = symbols->stacks.items[id].parent) {
        sw_code_frame c = symbols->code_frames.items[symbols->stacks.items[id].code_frame];
        sw_function f = symbols->functions.items[c.function];
        digest = DIGEST(digest, c.offset, digest_module(symbols, c.module), digest_string(symbols, c.category), c.line,
                        c.column, c.flags, digest_string(symbols, f.name), digest_string(symbols, f.system_name),
                        digest_string(symbols, f.file), f.start_line, f.start_column, f.flags);
    }
    for (; id; id = symbols->attributes.items[id].previous) {
        sw_attribute a = symbols->attributes.items[id];
        digest = DIGEST(digest, a.kind, digest_string(symbols, a.key), digest_string(symbols, a.unit),
                        a.kind == SW_ATTRIBUTE_TEXT ? digest_string(symbols, a.value) : (uint64_t)a.value);
    }
    return digest;
}

static uint64_t digest_table(const sw_symbols *symbols, sw_table_id id, const sw_table *table)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < table->rows; i++) {
        sw_row row = sw_table_get(table, id, i);
        uint64_t words[SW_COLUMNS_MAX];
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            const sw_column_info *info = sw_column_describe(id, column);
            words[column] = info->kind == SW_COLUMN_SYMBOL
                                ? digest_symbol(symbols, info->target, (sw_id)row.cells[column])
                                : (uint64_t)row.cells[column];
        }
        bool any_order = id == SW_TABLE_SAMPLES && !table->columns[SW_TIME];
        sum += DIGEST(id, any_order ? 0 : i, digest_words(words, SW_COLUMNS_MAX));
    }
    return sum;
}

/* The same for every run, so it is worked out once. */
static uint64_t digest_sent(size_t seed, size_t rows_max)
{
    static uint64_t digests[STORED_SEEDS_MAX];
    static size_t digests_rows_max[STORED_SEEDS_MAX];
    if (digests_rows_max[seed] == rows_max)
        return digests[seed];
    sw_recording *sent = seeded_recording(seed, rows_max);
    const sw_symbols *symbols = &sent->interner.symbols;
    digests[seed] = DIGEST(digest_symbol(symbols, SW_SYMBOL_ATTRIBUTE, sent->attributes), sw_checksum(sent->series),
                           sw_checksum(sent->layout.types[1].name), (uint64_t)sent->start_ns,
                           (uint64_t)sent->duration_ns, sent->identity.low, (uint64_t)sent->losses.dropped_spans);
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        digests[seed] += digest_table(symbols, id, &sent->tables[id]);
    digests_rows_max[seed] = rows_max;
    sw_recording_destroy(sent);
    return digests[seed];
}

static sw_status read_upload(sw_segment *segment, const sw_block *block, size_t position, stored_contents *contents)
{
    sw_error error;
    const sw_upload *upload = &block->uploads[position];
    const sw_directory *directory = NULL;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, &error));
    SW_TRY(sw_segment_symbols(segment, SW_SYMBOLS_ALL, &symbols, &error));
    uint64_t digest =
        DIGEST(digest_symbol(symbols, SW_SYMBOL_ATTRIBUTE, (sw_id)upload->attributes),
               sw_checksum(directory->series[upload->series]),
               sw_checksum(directory->layouts[upload->layout].types[1].name), (uint64_t)upload->start_ns,
               (uint64_t)upload->duration_ns, upload->identity.low, (uint64_t)upload->losses.dropped_spans);
    int64_t count = 0;
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        const sw_table *table = NULL;
        SW_TRY(sw_segment_read(segment, position, id, SW_ALL_BITS, &table, &error));
        digest += digest_table(symbols, id, table);
        for (size_t row = 0; id == SW_TABLE_SAMPLES && row < table->rows; row++)
            count += sw_table_number(table, SW_SAMPLE_VALUES, row);
    }
    size_t seed = (size_t)upload->period;
    contents->altered += digest != digest_sent(seed, contents->rows_max) || block->totals[0][position] != count;
    contents->headers[seed] = *upload;
    contents->copies[seed]++;
    contents->total++;
    return SW_OK;
}

static sw_status read_segment(sw_segment *segment, stored_contents *contents)
{
    sw_error error;
    const sw_directory *directory = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, &error));
    for (size_t index = 0; index < directory->block_count; index++) {
        const sw_block *block = NULL;
        SW_TRY(sw_segment_open_block(segment, index, &block, &error));
        for (size_t position = 0; position < block->count; position++) {
            if (!sw_segment_is_deleted(segment, block->uploads[position].number))
                SW_TRY(read_upload(segment, block, position, contents));
        }
    }
    return SW_OK;
}

stored_contents *read_stored(sw_store *store, size_t rows_max)
{
    stored_contents *contents = calloc(1, sizeof *contents);
    if (!contents)
        abort();
    contents->rows_max = rows_max;
    for (int odd = 0; odd < 2; odd++) {
        sw_snapshot *snapshot = NULL;
        if (sw_source_snapshot(sw_store_source(store), sw_text(SW_DEFAULT_TENANT), sw_text(odd ? "odd" : "even"),
                               &snapshot, &(sw_error){0}) != SW_OK)
            abort();
        contents->damaged += snapshot->damaged_count;
        for (size_t i = 0; i < snapshot->segment_count; i++)
            contents->damaged += read_segment(snapshot->segments[i], contents) != SW_OK;
        sw_snapshot_release(snapshot);
    }
    return contents;
}

void crowd_store(sw_store *store)
{
    if (!sw_memory_limit())
        sw_memory_set_limit((size_t)1 << 30);
    sw_store_source(store)->catalog.shared.head_bytes += sw_share_bytes(SW_SHARE_HEADS) / 4 * 3;
}
