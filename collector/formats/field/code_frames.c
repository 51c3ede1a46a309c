/* A packed table, in varints: a count of strings, each with its size; then, for each code frame to the end, its id, its
 * function's name and file as positions among the strings, and its line. */
#include "formats/field/code_frames.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/id_map.h"
#include "base/key_set.h"

#define LAMBDA "$$Lambda"

typedef struct {
    sw_recording *recording;
    sw_key_set strings;
    sw_id_map paths; /* from source ids to positions among the strings, plus 1 */
    sw_buffer name;
    sw_buffer rows;
} packer;

/* The JVM names a hidden class after its address, and before Java 21 numbered its lambdas in order of first use:
 * "a.B$$Lambda$17.0x0000000800c01234". Both change with each run. */
static sw_slice without_address(sw_slice name)
{
    for (size_t at = 1; at + 3 < name.size; at++) {
        bool is_separator = name.data[at] == '.' || name.data[at] == '/' || name.data[at] == '+';
        if (is_separator && name.data[at + 1] == '0' && name.data[at + 2] == 'x' && isxdigit(name.data[at + 3]))
            name.size = at;
    }
    const uint8_t *lambda = name.size ? memmem(name.data, name.size, LAMBDA, strlen(LAMBDA)) : NULL;
    if (!lambda)
        return name;
    size_t end = (size_t)(lambda - name.data) + strlen(LAMBDA);
    if (end + 1 < name.size && name.data[end] == '$' && isdigit(name.data[end + 1]))
        name.size = end;
    return name;
}

static size_t add_string(packer *pack, sw_slice text)
{
    size_t position = sw_key_set_add(&pack->strings, sw_recording_clean(pack->recording, text, SW_NAME_BYTES_MAX));
    pack->rows.failed |= position == SW_NO_KEY;
    return position;
}

static void pack_code_frame(packer *pack, sw_json code_frame)
{
    sw_slice class_name = without_address(sw_json_text(sw_json_require(code_frame, "className")));
    sw_buffer_clear(&pack->name);
    sw_buffer_put(&pack->name, class_name);
    if (class_name.size)
        sw_buffer_put_byte(&pack->name, '.');
    sw_buffer_put(&pack->name, sw_json_text(sw_json_require(code_frame, "method")));
    pack->rows.failed |= pack->name.failed;

    uint32_t path = sw_id_map_get(&pack->paths, (uint64_t)sw_json_integer(sw_json_get(code_frame, "sourceId"), -1));
    int64_t line = sw_json_integer(sw_json_get(code_frame, "line"), -1);
    sw_buffer_put_varint(&pack->rows, (uint64_t)sw_json_integer(sw_json_require(code_frame, "id"), 0));
    sw_buffer_put_varint(&pack->rows, add_string(pack, sw_buffer_slice(&pack->name)));
    sw_buffer_put_varint(&pack->rows, path ? path - 1 : add_string(pack, sw_text("")));
    sw_buffer_put_varint(&pack->rows, line > 0 && line <= UINT32_MAX ? (uint64_t)line : 0);
}

void sw_field_pack_code_frames(sw_recording *recording, sw_json code_frames, sw_json sources, sw_buffer *out)
{
    packer pack = {.recording = recording};
    SW_JSON_EACH (source, sources) {
        size_t path = add_string(&pack, sw_json_text(sw_json_get(source, "path")));
        int64_t id = sw_json_integer(sw_json_require(source, "id"), 0);
        pack.rows.failed |= !sw_id_map_set(&pack.paths, (uint64_t)id, (uint32_t)(path + 1));
    }
    SW_JSON_EACH (code_frame, code_frames)
        pack_code_frame(&pack, code_frame);

    sw_buffer_put_varint(out, pack.strings.keys.count);
    for (size_t i = 0; i < pack.strings.keys.count; i++)
        sw_buffer_put_sized(out, pack.strings.keys.items[i]);
    sw_buffer_put(out, sw_buffer_slice(&pack.rows));
    out->failed |= pack.rows.failed;
    sw_key_set_free(&pack.strings);
    sw_id_map_free(&pack.paths);
    sw_buffer_free(&pack.name);
    sw_buffer_free(&pack.rows);
}

/* A placeholder is the one kind of code frame here that has an offset. */
sw_id sw_field_placeholder(sw_recording *recording, int64_t id)
{
    return sw_intern_code_frame(&recording->interner, (sw_code_frame){.offset = (uint64_t)id + 1});
}

static void fill_from_rows(sw_recording *recording, const sw_id_map *placeholders, const sw_slice *strings,
                           size_t string_count, sw_cursor *rows)
{
    while (sw_cursor_left(rows)) {
        sw_id placeholder = sw_id_map_get(placeholders, sw_cursor_varint(rows));
        size_t name = sw_cursor_below(rows, string_count);
        size_t file = sw_cursor_below(rows, string_count);
        uint32_t line = (uint32_t)sw_cursor_varint(rows);
        if (!placeholder || rows->failed)
            continue;
        sw_function function = {.name = sw_recording_string(recording, strings[name]),
                                .file = sw_recording_string(recording, strings[file])};
        recording->interner.symbols.code_frames.items[placeholder] =
            (sw_code_frame){.function = sw_intern_function(&recording->interner, function), .line = line};
    }
}

sw_status sw_field_fill_code_frames(sw_recording *recording, sw_slice packed, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_id_map placeholders = {0};
    for (sw_id id = 1; id < symbols->code_frames.count; id++) {
        uint64_t offset = symbols->code_frames.items[id].offset;
        if (offset && !sw_id_map_set(&placeholders, offset - 1, id))
            sw_recording_fail(recording);
    }
    sw_cursor table = sw_cursor_over(packed);
    size_t string_count = sw_cursor_count(&table);
    sw_slice *strings = sw_alloc(string_count, sizeof *strings);
    if (strings) {
        for (size_t i = 0; i < string_count; i++)
            strings[i] = sw_cursor_sized(&table);
        fill_from_rows(recording, &placeholders, strings, string_count, &table);
    }
    bool ran_out = !strings || sw_recording_failed(recording);
    sw_free(strings);
    sw_id_map_free(&placeholders);
    if (ran_out)
        return SW_FAIL_MEMORY(error);

    for (sw_id id = 1; id < symbols->code_frames.count; id++) {
        if (symbols->code_frames.items[id].offset)
            return SW_FAIL(error, SW_ERR_NOT_FOUND,
                           "a stack in stackSamples refers to code frame %" PRIu64
                           ", which the capture's stackFrames lack",
                           symbols->code_frames.items[id].offset - 1);
    }
    return SW_OK;
}
