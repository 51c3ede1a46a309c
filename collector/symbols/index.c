#include "symbols/index.h"

#include "base/search.h"
#include "base/utf8.h"

const char *const sw_names_details[SW_NAMES_DETAILS] = {"none", "exports", "functions", "lines", "inlined"};

static void free_strings(sw_index_strings *strings)
{
    sw_buffer_free(&strings->bytes);
    SW_VEC_FREE(&strings->ends);
}

void sw_index_free(sw_index *index)
{
    free_strings(&index->names.strings);
    SW_VEC_FREE(&index->names.scopes);
    SW_VEC_FREE(&index->names.scope_rows);
    SW_VEC_FREE(&index->names.file_rows);
    SW_VEC_FREE(&index->names.line_rows);
    free_strings(&index->unwinding.programs);
    SW_VEC_FREE(&index->unwinding.rows);
    SW_EACH_MAP_TABLE(&index->maps, SW_VEC_FREE);
    free_strings(&index->texts);
}

static size_t strings_bytes(const sw_index_strings *strings)
{
    return strings->bytes.size + strings->ends.count * sizeof(uint32_t);
}

size_t sw_index_bytes(const sw_index *index)
{
    const sw_index_names *names = &index->names;
    size_t rows =
        names->scope_rows.count + names->file_rows.count + names->line_rows.count + index->unwinding.rows.count;
    size_t maps = strings_bytes(&index->texts);
#define ADD_BYTES(table) (maps += (table)->count * sizeof *(table)->items)
    SW_EACH_MAP_TABLE(&index->maps, ADD_BYTES);
    return sizeof *index + maps + strings_bytes(&names->strings) + strings_bytes(&index->unwinding.programs) +
           names->scopes.count * sizeof(sw_index_scope) + rows * sizeof(sw_index_row);
}

static uint64_t count_filled(const sw_index_rows *rows)
{
    uint64_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        count += rows->items[i].value != 0;
    return count;
}

static void count_map(const sw_map_tables *maps, sw_index_facts *facts)
{
    facts->lines = maps->segments.count;
    facts->inlined_calls = 0;
    for (size_t i = 0; i < maps->methods.count; i++) {
        facts->lines += (maps->methods.items[i].flags & SW_METHOD_HAS_RANGE) != 0;
        facts->inlined_calls += (maps->methods.items[i].flags & SW_METHOD_INLINED) != 0;
    }
    facts->functions = maps->functions.count + maps->methods.count - facts->inlined_calls;
}

void sw_index_count(sw_index *index)
{
    sw_index_facts *facts = &index->facts;
    if (facts->kind != SW_INDEX_NATIVE) {
        count_map(&index->maps, facts);
        return;
    }
    facts->functions = 0;
    for (size_t i = 0; i < index->names.scopes.count; i++)
        facts->functions += index->names.scopes.items[i].parent == 0;
    facts->inlined_calls = index->names.scopes.count - facts->functions;
    facts->lines = count_filled(&index->names.line_rows);
    facts->unwind_rules = count_filled(&index->unwinding.rows);
}

void sw_index_set_name(sw_index *index, sw_slice path)
{
    size_t start = path.size;
    while (start > 0 && path.data[start - 1] != '/' && path.data[start - 1] != '\\')
        start--;
    char *name = index->facts.name;
    name[sw_utf8_repair(sw_slice_after(path, start), (uint8_t *)name, SW_INDEX_NAME_SIZE - 1)] = '\0';
}

uint32_t sw_index_find(const sw_index_rows *rows, uint64_t address)
{
    SW_SEARCH(after, 0, rows->count, rows->items[after].address <= address);
    return after && address < UINT32_MAX ? rows->items[after - 1].value : 0;
}

uint64_t sw_index_address_of_offset(const sw_index *index, uint64_t file_offset)
{
    for (size_t i = 0; i < index->segments.count; i++) {
        const sw_index_segment *segment = &index->segments.items[i];
        if (file_offset - segment->file_offset < segment->size)
            return file_offset - segment->file_offset + segment->address;
    }
    return index->segments.count ? UINT64_MAX : file_offset;
}

uint32_t sw_index_function_at(const sw_index *index, uint64_t address)
{
    uint32_t scope = sw_index_find(&index->names.scope_rows, address);
    while (scope && index->names.scopes.items[scope - 1].parent)
        scope = index->names.scopes.items[scope - 1].parent;
    return scope;
}

static bool has_richer_names(const sw_index_facts *a, const sw_index_facts *b)
{
    if (a->detail != b->detail)
        return a->detail > b->detail;
    return a->functions + a->lines + a->inlined_calls > b->functions + b->lines + b->inlined_calls;
}

static int rank_segments(const sw_index_segments *segments)
{
    if (sw_segments_are_unknown(segments))
        return 1;
    return segments->count ? 3 - segments->inferred : 0;
}

sw_index_merging sw_index_merge(sw_index *fresh, sw_index *stored)
{
    sw_index_merging merging = {0};
    /* A map replaces the one before, unless it has come again without its script. */
    if (fresh->facts.kind != SW_INDEX_NATIVE) {
        if (fresh->facts.kind != stored->facts.kind || fresh->facts.functions || !stored->facts.functions)
            return merging;
        sw_index poorer = *fresh;
        *fresh = *stored;
        *stored = poorer;
        return (sw_index_merging){.kept_names = true, .kept_any = true};
    }
    if (has_richer_names(&stored->facts, &fresh->facts)) {
        merging = (sw_index_merging){.kept_names = fresh->facts.detail != SW_NAMES_NONE, .kept_any = true};
        sw_index_names poorer = fresh->names;
        fresh->names = stored->names;
        stored->names = poorer;
        fresh->facts.detail = stored->facts.detail;
    }
    if (stored->facts.unwind_rules > fresh->facts.unwind_rules) {
        merging.kept_any = true;
        sw_index_unwinding poorer = fresh->unwinding;
        fresh->unwinding = stored->unwinding;
        stored->unwinding = poorer;
        fresh->facts.cpu = stored->facts.cpu;
    }
    if (rank_segments(&stored->segments) > rank_segments(&fresh->segments)) {
        merging.kept_any = true;
        fresh->segments = stored->segments;
    }
    if (!fresh->facts.build_id.text[0])
        fresh->facts.build_id = stored->facts.build_id;
    if (stored->facts.name[0])
        memcpy(fresh->facts.name, stored->facts.name, sizeof fresh->facts.name);
    sw_index_count(fresh);
    return merging;
}

void sw_index_absorb(sw_index *whole, sw_index *part)
{
    sw_index_merge(part, whole);
    sw_index rest = *whole;
    *whole = *part;
    *part = rest;
}

bool sw_index_is_of(const sw_index_facts *facts, sw_slice build_id)
{
    sw_build_id wanted = sw_build_id_parse(build_id);
    bool is_elf_id = strcmp(sw_debug_id_of_build(&wanted).text, facts->debug_id.text) == 0;
    if (facts->kind != SW_INDEX_NATIVE || !is_elf_id)
        return facts->kind == SW_INDEX_NATIVE && strcmp(sw_debug_id_parse(build_id).text, facts->debug_id.text) == 0;
    /* Either may be only the 16 bytes that a debug id holds. */
    return strncmp(facts->build_id.text, wanted.text, SW_MIN(strlen(facts->build_id.text), strlen(wanted.text))) == 0;
}
