#include "symbols/source_map/source_map.h"

#include <nettle/base64.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "encoding/json/reader.h"
#include "encoding/text_fields.h"
#include "encoding/zstd_frame.h"
#include "symbols/source_map/address.h"
#include "symbols/source_map/functions.h"
#include "symbols/source_map/script.h"

#define SECTION_DEPTH_MAX 8
#define TEXT_COMPRESSION_LEVEL 3

enum {
    VERSION,
    SECTIONS,
    MAPPINGS,
    SOURCES,
    CONTENTS,
    ROOT,
    NAMES,
    MEMBERS
};

typedef struct {
    sw_index_builder builder;
    SW_VEC(sw_slice) texts; /* by source */
    SW_VEC(uint32_t) names; /* those of the section in hand */
    ZSTD_CCtx *compressor;
    sw_buffer scratch;
} reader;

static sw_slice without_guard(sw_slice text)
{
    text = sw_slice_after(text, sw_slice_starts_with(text, "\uFEFF") ? 3 : 0);
    if (sw_slice_starts_with(text, ")]}"))
        sw_take_line(&text);
    while (text.size && text.data[0] <= ' ')
        text = sw_slice_after(text, 1);
    return text;
}

bool sw_source_map_detect(sw_slice head)
{
    return sw_slice_starts_with(without_guard(head), "{");
}

sw_status sw_source_map_of_script(sw_slice script, sw_buffer *map, sw_error *error)
{
    sw_slice address = sw_script_comment(script, SW_MAP_COMMENT);
    const uint8_t *comma = sw_slice_starts_with(address, "data:") ? memchr(address.data, ',', address.size) : NULL;
    if (!comma)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the script holds no source map");
    sw_slice type = sw_slice_of(address.data, (size_t)(comma - address.data));
    sw_slice data = sw_slice_after(address, type.size + 1);
    if (!sw_slice_ends_with(type, ";base64")) {
        sw_address_put_decoded(map, data);
        return map->failed ? SW_FAIL_MEMORY(error) : SW_OK;
    }
    size_t size = BASE64_DECODE_LENGTH(data.size);
    if (!sw_buffer_reserve(map, size + 1))
        return SW_FAIL_MEMORY(error);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &size, map->data + map->size, data.size, (const char *)data.data))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the source map inside the script is not valid base64");
    map->size += size;
    return SW_OK;
}

static void add_text(reader *self, sw_slice text, sw_map_source *source)
{
    sw_index_strings *texts = &self->builder.index->texts;
    self->builder.failed |= !SW_VEC_PUSH(&self->texts, text);
    if (!sw_utf8_is_clean(text)) {
        sw_buffer_clear(&self->scratch);
        self->builder.failed |= !sw_buffer_reserve(&self->scratch, 3 * text.size);
        if (self->builder.failed)
            return;
        text = sw_slice_of(self->scratch.data, sw_utf8_repair(text, self->scratch.data, 3 * text.size));
    }
    source->text_size = (uint32_t)SW_MIN(text.size, INT32_MAX);
    if (text.size)
        sw_zstd_compress(&self->compressor, text, TEXT_COMPRESSION_LEVEL, &texts->bytes);
    self->builder.failed |= texts->bytes.failed || !SW_VEC_PUSH(&texts->ends, (uint32_t)texts->bytes.size);
}

static void read_sources(reader *self, const sw_json *members)
{
    sw_slice root = sw_json_text(members[ROOT]);
    root.size = SW_MIN(root.size, (size_t)SW_INDEX_NAME_SIZE * 4);
    sw_json content = sw_json_first(members[CONTENTS]);
    SW_JSON_EACH (each, members[SOURCES]) {
        sw_slice file = sw_json_text(each);
        sw_buffer_clear(&self->scratch);
        if (root.size && file.size && file.data[0] != '/' && !sw_slice_contains(file, "://")) {
            sw_buffer_put(&self->scratch, root);
            sw_buffer_put(&self->scratch, sw_text(sw_slice_ends_with(root, "/") ? "" : "/"));
        }
        sw_buffer_put(&self->scratch, file);
        self->builder.failed |= self->scratch.failed;
        sw_map_source source = {.file = sw_index_builder_string(&self->builder, sw_buffer_slice(&self->scratch))};
        add_text(self, sw_json_text(content), &source);
        self->builder.failed |= !SW_VEC_PUSH(&self->builder.index->maps.sources, source);
        content = content.at ? sw_json_next(content) : content;
    }
}

/* -1 for what is no digit of base 64. */
static int digit_of(unsigned byte)
{
    if (byte - 'A' < 26)
        return (int)byte - 'A';
    if (byte - 'a' < 26)
        return (int)byte - 'a' + 26;
    if (byte - '0' < 10)
        return (int)byte - '0' + 52;
    return byte == '+' ? 62 : byte == '/' ? 63 : -1;
}

/* Adds a segment's numbers to the running `fields`, and returns how many it has; -1 if it is not valid. */
static int take_segment(sw_slice text, size_t *at, int64_t fields[5])
{
    int count = 0;
    for (; *at < text.size && text.data[*at] != ',' && text.data[*at] != ';'; count++) {
        uint64_t value = 0;
        for (int shift = 0, digit = 32; digit & 32; shift += 5) {
            digit = *at < text.size ? digit_of(text.data[(*at)++]) : -1;
            if (digit < 0 || shift > 30 || count == 5)
                return -1;
            value |= (uint64_t)(digit & 31) << shift;
        }
        fields[count] += value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
        if (fields[count] < INT32_MIN || fields[count] >= INT32_MAX)
            return -1;
    }
    return count == 2 || count == 3 ? -1 : count;
}

/* The section's sources are those from `first_source` on. */
static void read_mappings(reader *self, sw_json mappings, sw_text_position offset, size_t first_source)
{
    sw_map_tables *maps = &self->builder.index->maps;
    sw_slice text = sw_json_text(mappings);
    size_t most = 1;
    for (size_t i = 1; i < text.size; i++)
        most += (text.data[i] == ',' || text.data[i] == ';') && text.data[i - 1] != ',' && text.data[i - 1] != ';';
    self->builder.failed |= !SW_VEC_RESERVE(&maps->segments, most);

    int64_t fields[5] = {offset.column};
    uint32_t line = offset.line;
    for (size_t at = 0; at < text.size && !self->builder.failed; at++) {
        int count = take_segment(text, &at, fields);
        const char *fault = count < 0 || fields[0] < 0 ? "is not valid" : NULL;
        if (count >= 4 && (uint64_t)fields[1] >= maps->sources.count - first_source)
            fault = "names a source that the map does not list";
        if (fault) {
            sw_json_fail(mappings, SW_ERR_MALFORMED, "the segment before character %zu %s", at + 1, fault);
            return;
        }
        sw_map_segment segment = {.at = {line, (uint32_t)fields[0]}};
        /* Some compilers give code of their own a line before the first. */
        if (count >= 4 && fields[2] >= 0) {
            segment.source = (uint32_t)(first_source + (size_t)fields[1] + 1);
            segment.original = (sw_text_position){(uint32_t)fields[2], (uint32_t)SW_MAX(fields[3], 0)};
        }
        if (count == 5 && (uint64_t)fields[4] < self->names.count)
            segment.name = self->names.items[fields[4]];
        self->builder.failed |= count && !SW_VEC_PUSH(&maps->segments, segment);
        if (at < text.size && text.data[at] == ';') {
            line++;
            fields[0] = 0;
        }
    }
}

static uint32_t moved(sw_json distance, uint32_t from)
{
    return from + (uint32_t)SW_MAX(sw_json_index(distance, (size_t)INT32_MAX - from, "the longest script"), 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): SECTION_DEPTH_MAX bounds it. */
static void read_map(reader *self, sw_json map, sw_text_position offset, int depth)
{
    static const char *const names[MEMBERS] = {"version",        "sections",   "mappings", "sources",
                                               "sourcesContent", "sourceRoot", "names"};
    sw_json members[MEMBERS];
    sw_json_pick(map, names, members, MEMBERS);
    if (!sw_json_is_set(members[SECTIONS]) && !sw_json_is_set(members[MAPPINGS]))
        sw_json_fail(map, depth ? SW_ERR_MALFORMED : SW_ERR_UNSUPPORTED,
                     "it is JSON but no source map, since it has neither mappings nor sections");
    if (!sw_json_is(members[VERSION], "3") && sw_json_integer(members[VERSION], 3) != 3)
        sw_json_fail(members[VERSION], SW_ERR_MALFORMED, "only version 3 of source maps is read");
    if (depth > SECTION_DEPTH_MAX)
        sw_json_fail(map, SW_ERR_LIMIT, "sections are nested more than %d deep", SECTION_DEPTH_MAX);

    SW_JSON_EACH (section, members[SECTIONS]) {
        sw_json stated = sw_json_require(section, "offset");
        sw_text_position start = {.line = moved(sw_json_get(stated, "line"), offset.line)};
        start.column = moved(sw_json_get(stated, "column"), start.line == offset.line ? offset.column : 0);
        /* The section before ends here, even if this one's first segment comes later. */
        self->builder.failed |= !SW_VEC_PUSH(&self->builder.index->maps.segments, (sw_map_segment){.at = start});
        read_map(self, sw_json_require(section, "map"), start, depth + 1);
    }
    size_t first_source = self->builder.index->maps.sources.count;
    read_sources(self, members);
    self->names.count = 0;
    SW_JSON_EACH (name, members[NAMES]) {
        sw_slice text = sw_json_kind_of(name) == SW_JSON_STRING ? sw_json_text(name) : (sw_slice){0};
        self->builder.failed |= !SW_VEC_PUSH(&self->names, sw_index_builder_string(&self->builder, text));
    }
    read_mappings(self, members[MAPPINGS], offset, first_source);
}

/* A lookup takes the last at a position, so that is the one that tells most. */
static int compare_segments(const void *left, const void *right)
{
    const sw_map_segment *a = left;
    const sw_map_segment *b = right;
    int order = SW_ORDER(sw_position_rank(a->at), sw_position_rank(b->at));
    order = order ? order : SW_ORDER(a->name, b->name);
    order = order ? order : SW_ORDER(a->source, b->source);
    return order ? order : SW_ORDER(sw_position_rank(a->original), sw_position_rank(b->original));
}

/* Nearly every map is in order already. */
static void sort_segments(sw_map_tables *maps)
{
    for (size_t i = 1; i < maps->segments.count; i++) {
        if (compare_segments(&maps->segments.items[i - 1], &maps->segments.items[i]) > 0) {
            SW_VEC_SORT(&maps->segments, compare_segments);
            return;
        }
    }
}

static void set_facts(sw_json root, sw_slice map, sw_slice script, sw_index *index)
{
    static const char *const names[] = {"debugId", "debug_id", "file"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(root, names, members, SW_COUNT(names));
    char hash[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(sw_identity_add(sw_identity_add((sw_identity){0}, map), script), hash);
    const sw_slice ids[] = {sw_script_comment(script, "debugId="), sw_json_text(members[0]), sw_json_text(members[1]),
                            sw_text(hash)};
    for (size_t i = 0; i < SW_COUNT(ids) && !index->facts.debug_id.text[0]; i++)
        index->facts.debug_id = sw_debug_id_parse(ids[i]);
    index->facts.kind = SW_INDEX_SOURCE_MAP;
    sw_index_set_name(index, sw_json_text(members[2]));
}

sw_status sw_source_map_read(sw_slice map, sw_slice script, sw_index *index, sw_error *error)
{
    reader self = {.builder = {.index = index}};
    sw_json_document document;
    sw_json root = sw_json_open(&document, without_guard(map), 0, error);
    read_map(&self, root, (sw_text_position){0}, 0);
    set_facts(root, map, script, index);
    sw_status status = document.status;
    if (status == SW_OK && !self.builder.failed) {
        sort_segments(&index->maps);
        status = sw_script_name_functions(&self.builder, script, self.texts.items, error);
    }
    if (status == SW_OK)
        status = sw_index_builder_finish_map(&self.builder, error);
    else if (self.builder.failed)
        status = SW_FAIL_MEMORY(error);
    sw_json_close(&document);
    sw_index_builder_free(&self.builder);
    SW_VEC_FREE(&self.texts);
    SW_VEC_FREE(&self.names);
    ZSTD_freeCCtx(self.compressor);
    sw_buffer_free(&self.scratch);
    return status;
}
