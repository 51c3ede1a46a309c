#include "symbols/index_codec.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "encoding/zstd_frame.h"
#include "model/limits.h"
#include "symbols/unwind_rules.h"

#define MAGIC "\x89SWSYMS"
/* Only a map needs the later version, which adds its kind and its tables. */
#define VERSION_OF_NATIVE 1
#define VERSION 2
#define CHECKED_FROM 16 /* the magic, the version and the checksum come first */
#define BODY_BYTES_MAX INT32_MAX
#define COMPRESSION_LEVEL 3
#define WORD_BOUND (UINT64_C(1) << 32)

bool sw_index_detect(sw_slice bytes)
{
    return sw_slice_starts_with(bytes, MAGIC);
}

static void put_strings(sw_buffer *out, const sw_index_strings *strings)
{
    sw_buffer_put_varint(out, strings->ends.count);
    for (size_t i = 0; i < strings->ends.count; i++)
        sw_buffer_put_varint(out, sw_index_string(strings, (uint32_t)i + 1).size);
    sw_buffer_put(out, sw_buffer_slice(&strings->bytes));
}

static void put_rows(sw_buffer *out, const sw_index_rows *rows)
{
    sw_buffer_put_varint(out, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        sw_buffer_put_varint(out, rows->items[i].address - (i ? rows->items[i - 1].address : 0));
    for (size_t i = 0; i < rows->count; i++)
        sw_buffer_put_signed(out, (int64_t)rows->items[i].value - (i ? rows->items[i - 1].value : 0));
}

#define WORDS_OF(table) (sizeof *(table)->items / sizeof(uint32_t))

/* A column at a time, each word as its difference from the one above. */
static void put_records(sw_buffer *out, const void *records, size_t count, size_t width)
{
    const uint32_t *words = records;
    sw_buffer_put_varint(out, count);
    for (size_t column = 0; column < width; column++) {
        for (size_t at = column; at < count * width; at += width)
            sw_buffer_put_signed(out, (int64_t)words[at] - (at < width ? 0 : words[at - width]));
    }
}

static void put_map(sw_buffer *out, const sw_index *index)
{
#define PUT_TABLE(table) put_records(out, (table)->items, (table)->count, WORDS_OF(table))
    SW_EACH_MAP_TABLE(&index->maps, PUT_TABLE);
    sw_buffer_put_varint(out, index->maps.marker_file);
    put_strings(out, &index->texts);
}

static void put_body(sw_buffer *out, const sw_index *index)
{
    const sw_index_names *names = &index->names;
    put_strings(out, &names->strings);
    if (index->facts.kind != SW_INDEX_NATIVE) {
        put_map(out, index);
        return;
    }
    sw_buffer_put_varint(out, names->scopes.count);
    for (size_t i = 0; i < names->scopes.count; i++) {
        const sw_index_scope *scope = &names->scopes.items[i];
        sw_buffer_put_varint(out, scope->parent ? i + 1 - scope->parent : 0);
        sw_buffer_put_varint(out, scope->name);
        sw_buffer_put_varint(out, scope->call_file);
        sw_buffer_put_varint(out, scope->call_line);
    }
    put_rows(out, &names->scope_rows);
    put_rows(out, &names->file_rows);
    put_rows(out, &names->line_rows);
    put_strings(out, &index->unwinding.programs);
    put_rows(out, &index->unwinding.rows);

    sw_buffer_put_varint(out, index->segments.inferred);
    sw_buffer_put_varint(out, index->segments.count);
    for (size_t i = 0; i < index->segments.count; i++) {
        sw_buffer_put_varint(out, index->segments.items[i].file_offset);
        sw_buffer_put_varint(out, index->segments.items[i].size);
        sw_buffer_put_varint(out, index->segments.items[i].address);
    }
}

static void put_facts(sw_buffer *out, const sw_index_facts *facts)
{
    sw_buffer_put_sized(out, sw_text(facts->debug_id.text));
    sw_buffer_put_sized(out, sw_text(facts->build_id.text));
    sw_buffer_put_sized(out, sw_text(facts->name));
    const uint64_t numbers[] = {facts->cpu,   facts->detail,        facts->functions,
                                facts->lines, facts->inlined_calls, facts->unwind_rules};
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sw_buffer_put_varint(out, numbers[i]);
    if (facts->kind != SW_INDEX_NATIVE)
        sw_buffer_put_varint(out, facts->kind);
}

static sw_status put_file(sw_buffer *out, const sw_index_facts *facts, const sw_buffer *body, sw_error *error)
{
    if (body->size > BODY_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "its index would be larger than 2 GiB");
    size_t start = out->size;
    sw_buffer_put(out, sw_text(MAGIC));
    sw_buffer_put_byte(out, facts->kind == SW_INDEX_NATIVE ? VERSION_OF_NATIVE : VERSION);
    sw_buffer_put_fixed64(out, 0);
    put_facts(out, facts);
    sw_buffer_put_varint(out, body->size);
    out->failed |= body->failed;
    sw_zstd_compress(NULL, sw_buffer_slice(body), COMPRESSION_LEVEL, out);
    if (out->failed)
        return SW_FAIL_MEMORY(error);
    uint64_t checksum = htole64(sw_checksum(sw_slice_after(sw_buffer_slice(out), start + CHECKED_FROM)));
    memcpy(out->data + start + CHECKED_FROM - sizeof checksum, &checksum, sizeof checksum);
    return SW_OK;
}

sw_status sw_index_encode(const sw_index *index, sw_buffer *out, sw_error *error)
{
    sw_buffer body = {0};
    put_body(&body, index);
    sw_status status = put_file(out, &index->facts, &body, error);
    sw_buffer_free(&body);
    return status;
}

/* The readers of tables return false when memory runs out, and leave damage in the cursor. */

static bool take_strings(sw_cursor *in, size_t size_max, sw_index_strings *strings)
{
    size_t count = sw_cursor_count(in);
    if (!SW_VEC_EXTEND(&strings->ends, count))
        return false;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        end += sw_cursor_below(in, size_max + 1);
        strings->ends.items[i] = (uint32_t)end;
    }
    sw_buffer_put(&strings->bytes, sw_cursor_bytes(in, end));
    return !strings->bytes.failed;
}

static bool take_rows(sw_cursor *in, uint64_t value_bound, sw_index_rows *rows)
{
    size_t count = sw_cursor_count(in);
    if (!SW_VEC_EXTEND(rows, count))
        return false;
    uint64_t address = 0;
    for (size_t i = 0; i < count; i++) {
        address += sw_cursor_below(in, WORD_BOUND - address);
        rows->items[i].address = (uint32_t)address;
    }
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        value += (uint64_t)sw_cursor_signed(in);
        rows->items[i].value = (uint32_t)(value < value_bound ? value : sw_cursor_fail(in));
    }
    return true;
}

static bool take_scopes(sw_cursor *in, sw_index_names *names)
{
    size_t count = sw_cursor_count(in);
    uint8_t *depths = sw_alloc(count + 1, 1);
    bool ready = depths && SW_VEC_EXTEND(&names->scopes, count);
    for (size_t i = 0; ready && i < count; i++) {
        sw_index_scope *scope = &names->scopes.items[i];
        uint64_t distance = sw_cursor_below(in, i + 1);
        scope->parent = (uint32_t)(distance ? i + 1 - distance : 0);
        scope->name = (uint32_t)sw_cursor_below(in, names->strings.ends.count + 1);
        scope->call_file = (uint32_t)sw_cursor_below(in, names->strings.ends.count + 1);
        scope->call_line = (uint32_t)sw_cursor_below(in, WORD_BOUND);
        depths[i + 1] = (uint8_t)(depths[scope->parent] + 1);
        if (depths[i + 1] > SW_INLINE_DEPTH_MAX + 1 || scope->name == 0)
            sw_cursor_fail(in);
    }
    sw_free(depths);
    return ready;
}

static void take_segments(sw_cursor *in, sw_index_segments *segments)
{
    segments->inferred = sw_cursor_below(in, 2);
    segments->count = sw_cursor_below(in, SW_INDEX_SEGMENTS_MAX + 1);
    for (size_t i = 0; i < segments->count; i++) {
        segments->items[i].file_offset = sw_cursor_varint(in);
        segments->items[i].size = sw_cursor_varint(in);
        segments->items[i].address = sw_cursor_varint(in);
    }
}

static size_t take_record_count(sw_cursor *in, size_t width)
{
    return sw_cursor_below(in, sw_cursor_left(in) / width + 1);
}

static void take_records(sw_cursor *in, void *records, size_t count, size_t width)
{
    uint32_t *words = records;
    for (size_t column = 0; column < width; column++) {
        for (size_t at = column; at < count * width; at += width)
            words[at] = (at < width ? 0 : words[at - width]) + (uint32_t)sw_cursor_signed(in);
    }
}

/* Lookups rely on these. Tables that are out of order only give wrong names. */
static bool refers_within(const sw_index *index)
{
    const sw_map_tables *maps = &index->maps;
    uint32_t string = maps->marker_file; /* the highest that is named */
    bool good = index->texts.ends.count == maps->sources.count;
    for (size_t i = 0; i < maps->sources.count; i++) {
        string = SW_MAX(string, maps->sources.items[i].file);
        good &= maps->sources.items[i].text_size <= INT32_MAX;
    }
    for (size_t i = 0; i < maps->segments.count; i++) {
        string = SW_MAX(string, maps->segments.items[i].name);
        good &= maps->segments.items[i].source <= maps->sources.count;
    }
    for (size_t i = 0; i < maps->functions.count; i++) {
        const sw_script_function *each = &maps->functions.items[i];
        string = SW_MAX(SW_MAX(string, each->minified), SW_MAX(each->name, each->full_name));
        good &= each->parent <= i;
    }
    for (size_t i = 0; i < maps->methods.count; i++) {
        const sw_java_method *each = &maps->methods.items[i];
        string = SW_MAX(string, SW_MAX(SW_MAX(each->obfuscated, each->class_name), SW_MAX(each->name, each->file)));
    }
    for (size_t i = 0; i < maps->classes.count; i++) {
        const sw_java_class *each = &maps->classes.items[i];
        string = SW_MAX(SW_MAX(string, each->obfuscated), SW_MAX(each->name, each->file));
        good &= (uint64_t)each->first_method + each->method_count <= maps->methods.count;
    }
    return good && string <= index->names.strings.ends.count;
}

static bool take_map(sw_cursor *in, sw_index *index)
{
    size_t count = 0;
#define TAKE_TABLE(table)                           \
    count = take_record_count(in, WORDS_OF(table)); \
    if (!SW_VEC_EXTEND(table, count))               \
        return false;                               \
    take_records(in, (table)->items, count, WORDS_OF(table))
    SW_EACH_MAP_TABLE(&index->maps, TAKE_TABLE);
    index->maps.marker_file = (uint32_t)sw_cursor_below(in, WORD_BOUND);
    if (!take_strings(in, BODY_BYTES_MAX, &index->texts))
        return false;
    if (!refers_within(index))
        sw_cursor_fail(in);
    return true;
}

static bool take_native(sw_cursor *in, sw_index *index)
{
    sw_index_names *names = &index->names;
    sw_index_unwinding *unwinding = &index->unwinding;
    if (!take_scopes(in, names) || !take_rows(in, names->scopes.count + 1, &names->scope_rows) ||
        !take_rows(in, names->strings.ends.count + 1, &names->file_rows) ||
        !take_rows(in, WORD_BOUND, &names->line_rows) ||
        !take_strings(in, SW_UNWIND_PROGRAM_BYTES_MAX, &unwinding->programs) ||
        !take_rows(in, unwinding->programs.ends.count + 1, &unwinding->rows))
        return false;
    take_segments(in, &index->segments);
    return true;
}

static sw_status refuse(sw_error *error, const char *what)
{
    return SW_FAIL(error, SW_ERR_MALFORMED, "the symbol index is cut or damaged: %s", what);
}

static sw_status take_body(sw_cursor in, sw_index *index, sw_error *error)
{
    sw_index_names *names = &index->names;
    if (!take_strings(&in, SW_NAME_BYTES_MAX, &names->strings) ||
        !(index->facts.kind == SW_INDEX_NATIVE ? take_native : take_map)(&in, index))
        return SW_FAIL_MEMORY(error);
    if (in.failed || sw_cursor_left(&in))
        return refuse(error, "its tables contradict each other");
    for (size_t i = 0; i < names->strings.ends.count; i++) {
        sw_slice text = sw_index_string(&names->strings, (uint32_t)i + 1);
        if (text.size == 0 || !sw_utf8_is_clean(text))
            return refuse(error, "a name is empty, or not UTF-8");
    }
    sw_index_count(index);
    return SW_OK;
}

static sw_status take_facts(sw_slice bytes, sw_cursor *in, sw_index_facts *facts, sw_error *error)
{
    if (!sw_index_detect(bytes) || bytes.size < CHECKED_FROM)
        return refuse(error, "it has no header");
    *in = sw_cursor_over(sw_slice_after(bytes, sizeof MAGIC - 1));
    unsigned version = sw_cursor_byte(in);
    uint64_t checksum = sw_cursor_fixed64(in);
    if (version != VERSION && version != VERSION_OF_NATIVE)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "the symbol index has version %u, and this release reads version %d",
                       version, VERSION);
    if (checksum != sw_checksum(sw_slice_after(bytes, CHECKED_FROM)))
        return refuse(error, "its checksum is wrong");

    *facts = (sw_index_facts){.debug_id = sw_debug_id_parse(sw_cursor_sized(in))};
    facts->build_id = sw_build_id_parse(sw_cursor_sized(in));
    sw_utf8_repair(sw_cursor_sized(in), (uint8_t *)facts->name, sizeof facts->name - 1);
    facts->cpu = (sw_cpu)sw_cursor_below(in, SW_CPUS);
    facts->detail = (sw_names_detail)sw_cursor_below(in, SW_NAMES_DETAILS);
    facts->functions = sw_cursor_varint(in);
    facts->lines = sw_cursor_varint(in);
    facts->inlined_calls = sw_cursor_varint(in);
    facts->unwind_rules = sw_cursor_varint(in);
    facts->kind = version == VERSION_OF_NATIVE ? SW_INDEX_NATIVE : (sw_index_kind)sw_cursor_below(in, SW_INDEX_KINDS);
    return in->failed || !facts->debug_id.text[0] ? refuse(error, "its header is not valid") : SW_OK;
}

sw_status sw_index_decode_facts(sw_slice bytes, sw_index_facts *facts, sw_error *error)
{
    sw_cursor in;
    return take_facts(bytes, &in, facts, error);
}

sw_status sw_index_decode(sw_slice bytes, sw_index *index, sw_error *error)
{
    *index = (sw_index){0};
    sw_cursor in;
    SW_TRY(take_facts(bytes, &in, &index->facts, error));
    size_t size = sw_cursor_below(&in, (uint64_t)BODY_BYTES_MAX + 1);
    if (in.failed || ZSTD_getFrameContentSize(in.next, sw_cursor_left(&in)) != size)
        return refuse(error, "its size is wrong");
    sw_buffer body = {0};
    sw_status status = sw_zstd_decompress(sw_slice_of(in.next, sw_cursor_left(&in)), size, &body, error);
    if (status == SW_OK)
        status = take_body(sw_cursor_over(sw_buffer_slice(&body)), index, error);
    else if (status == SW_ERR_CORRUPT)
        status = refuse(error, "it cannot be decompressed");
    sw_buffer_free(&body);
    return status;
}
