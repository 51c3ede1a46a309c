#include "symbols/source_map/lookup.h"

#include "base/search.h"
#include "base/utf8.h"
#include "encoding/zstd_frame.h"
#include "model/crash_words.h"
#include "symbols/source_map/script.h"

/* A minifier's names are no longer than this. */
#define MINIFIED_BYTES_MAX 3

/* How many segments do not start after the position. */
static size_t count_until(const sw_map_tables *maps, sw_text_position at)
{
    SW_SEARCH(after, 0, maps->segments.count, sw_position_rank(maps->segments.items[after].at) <= sw_position_rank(at));
    return after;
}

const sw_map_segment *sw_source_map_segment(const sw_map_tables *maps, sw_text_position at)
{
    size_t count = count_until(maps, at);
    const sw_map_segment *segment = count ? &maps->segments.items[count - 1] : NULL;
    return segment && segment->at.line == at.line && segment->source ? segment : NULL;
}

static const sw_script_function *function_at(const sw_map_tables *maps, sw_text_position at)
{
    const sw_script_function *functions = maps->functions.items;
    SW_SEARCH(number, 0, maps->functions.count, sw_position_rank(functions[number].start) <= sw_position_rank(at));
    for (size_t depth = 0; number && depth <= SW_SCRIPT_DEPTH_MAX; depth++) {
        if (sw_position_rank(at) < sw_position_rank(functions[number - 1].end))
            return &functions[number - 1];
        number = functions[number - 1].parent;
    }
    return NULL;
}

/* An arrow that opens a line may have its first segment after its start. */
static const sw_map_segment *segment_of_start(const sw_map_tables *maps, const sw_script_function *function)
{
    const sw_map_segment *segment = sw_source_map_segment(maps, function->start);
    size_t next = count_until(maps, function->start);
    if (segment || next == maps->segments.count)
        return segment;
    segment = &maps->segments.items[next];
    return segment->source && sw_position_rank(segment->at) < sw_position_rank(function->end) ? segment : NULL;
}

/* V8 counts samples by line of the script. That tells the original line only if the function has just one there. */
static uint32_t only_line(const sw_map_tables *maps, const sw_script_function *function, uint32_t line, uint32_t source)
{
    sw_text_position from = {line, 0};
    sw_text_position until = {line, UINT32_MAX};
    if (function && function->start.line == line)
        from = function->start;
    if (function && function->end.line == line && function->end.column)
        until.column = function->end.column - 1;
    size_t first = count_until(maps, from);
    size_t end = count_until(maps, until);
    first -= first && maps->segments.items[first - 1].at.line == line;
    if (first >= end)
        return 0;
    const sw_map_segment *ends[] = {&maps->segments.items[first], &maps->segments.items[end - 1]};
    return ends[0]->source == source && ends[1]->source == source && ends[0]->original.line == ends[1]->original.line
               ? ends[0]->original.line + 1
               : 0;
}

/* "b" for "async a.b [as c]". Empty where the engine knew no name, or gave it in a form of its own. */
static sw_slice bare_name(sw_slice name)
{
    const uint8_t *alias = name.size ? memmem(name.data, name.size, " [as ", 5) : NULL;
    name.size = alias ? (size_t)(alias - name.data) : name.size;
    size_t start = name.size;
    for (; start && !strchr("./* ", name.data[start - 1]); start--) {
        if (strchr("<>()?:", name.data[start - 1]))
            return (sw_slice){0};
    }
    return sw_slice_after(name, start);
}

static bool has_minified_part(sw_slice name)
{
    for (size_t i = 0, start = 0; i <= name.size; i++) {
        if (i < name.size && name.data[i] != '.' && name.data[i] != '/')
            continue;
        if (i - start <= MINIFIED_BYTES_MAX)
            return true;
        start = i + 1;
    }
    return false;
}

/* Engines qualify a method's name in some places and not in others, and the result does as the given name did. */
static sw_slice name_in_script(const sw_index *index, const sw_script_function *function, sw_slice given)
{
    if (!function || !function->name)
        return has_minified_part(given) ? sw_text(SW_ANONYMOUS_NAME) : given;
    bool is_qualified = sw_slice_contains(given, ".") || sw_slice_starts_with(given, "new ");
    return sw_index_string(&index->names.strings, is_qualified ? function->full_name : function->name);
}

/* Without the script, only a function that starts right after its name can be told. */
static sw_slice name_before(const sw_index *index, sw_text_position at, sw_slice given)
{
    size_t size = bare_name(given).size;
    sw_text_position name_at = {at.line, at.column - (uint32_t)size};
    const sw_map_segment *segment = size && size <= at.column ? sw_source_map_segment(&index->maps, name_at) : NULL;
    return segment && segment->name && segment->at.column == name_at.column
               ? sw_index_string(&index->names.strings, segment->name)
               : given;
}

static bool fits(const sw_index *index, sw_map_match match, const sw_script_function *function, sw_slice given,
                 bool is_at_token)
{
    const sw_index_strings *strings = &index->names.strings;
    sw_slice bare = bare_name(given);
    bool can_compare = bare.size && function && function->minified;
    bool is_same = can_compare && (sw_slice_equal(bare, bare_name(sw_index_string(strings, function->minified))) ||
                                   sw_slice_equal(bare, bare_name(sw_index_string(strings, function->name))));
    if (match == SW_MATCH_CERTAIN)
        return true;
    if (can_compare && !is_same)
        return false;
    return is_at_token || match == SW_MATCH_LIKELY || (match == SW_MATCH_POSSIBLE && is_same);
}

bool sw_source_map_name(const sw_index *index, sw_map_match match, const sw_source_place *given, sw_source_place *found)
{
    const sw_map_tables *maps = &index->maps;
    bool has_column = given->line && given->column;
    if (!has_column && !(given->start_line && given->start_column))
        return false;
    sw_text_position at = has_column ? (sw_text_position){given->line - 1, given->column - 1}
                                     : (sw_text_position){given->start_line - 1, given->start_column - 1};
    const sw_script_function *function = function_at(maps, at);
    const sw_map_segment *start = function ? segment_of_start(maps, function) : NULL;
    bool is_start = function && sw_position_rank(function->start) == sw_position_rank(at);
    const sw_map_segment *segment = is_start ? start : sw_source_map_segment(maps, at);
    if (!segment)
        return false;
    bool has_script = maps->functions.count > 0;
    sw_slice name =
        has_script ? name_in_script(index, function, given->function) : name_before(index, at, given->function);
    bool is_at_token = has_script ? is_start : name.data != given->function.data;
    is_at_token |= (has_column || !has_script) && segment->at.column == at.column;
    if (!fits(index, match, function, given->function, is_at_token))
        return false;

    *found = (sw_source_place){
        .function = name,
        .file = sw_index_string(&index->names.strings, maps->sources.items[segment->source - 1].file)};
    start = has_column || start ? start : segment;
    if (start && start->source == segment->source) {
        found->start_line = start->original.line + 1;
        found->start_column = start->original.column + 1;
    }
    if (has_column) {
        found->line = segment->original.line + 1;
        found->column = segment->original.column + 1;
    } else if (given->line) {
        found->line = only_line(maps, function, given->line - 1, segment->source);
    }
    return true;
}

sw_status sw_source_map_text(const sw_index *index, sw_slice file, sw_buffer *text, sw_error *error)
{
    sw_buffer_clear(text);
    for (size_t i = 0; i < index->maps.sources.count; i++) {
        const sw_map_source *source = &index->maps.sources.items[i];
        if (!source->text_size || !sw_slice_equal(sw_index_string(&index->names.strings, source->file), file))
            continue;
        sw_status status =
            sw_zstd_decompress(sw_index_string(&index->texts, (uint32_t)i + 1), source->text_size, text, error);
        if (status != SW_OK || !sw_utf8_is_clean(sw_buffer_slice(text)))
            text->size = 0;
        return status == SW_ERR_CORRUPT ? SW_OK : status;
    }
    return SW_OK;
}
