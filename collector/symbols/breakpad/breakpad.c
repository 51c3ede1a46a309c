#include "symbols/breakpad/breakpad.h"

#include "base/id_map.h"
#include "encoding/text_fields.h"
#include "encoding/utf16.h"
#include "symbols/breakpad/rules.h"
#include "symbols/breakpad/windows_rules.h"

#define DETECTED_WITHIN 512

typedef struct {
    sw_index_builder builder;
    sw_id_map files; /* by their numbers in the file: the builder's strings */
    sw_id_map origins;
    SW_VEC(sw_cfi_record) cfi;
    SW_VEC(sw_windows_record) windows_records;
    bool is_elf;
    uint64_t first_code_address; /* both are 0 until they are known */
    uint64_t init_address;
    size_t line;
    sw_slice rest; /* of the line */
    bool bad;      /* the line does not have its record's fields */
} sym_reader;

static bool is_utf16(sw_slice bytes)
{
    return sw_slice_starts_with(bytes, "\xFF\xFE") || sw_slice_starts_with(bytes, "\xFE\xFF");
}

static sw_slice without_mark(sw_slice text)
{
    return sw_slice_after(text, sw_slice_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0);
}

bool sw_breakpad_detect(sw_slice bytes)
{
    uint8_t narrow[DETECTED_WITHIN];
    size_t size = 0;
    for (size_t i = 2; is_utf16(bytes) && i < bytes.size && size < sizeof narrow; i++) {
        if (bytes.data[i])
            narrow[size++] = bytes.data[i];
    }
    sw_slice text = size ? sw_slice_of(narrow, size) : without_mark(bytes);
    text.size = SW_MIN(text.size, DETECTED_WITHIN);
    sw_slice line = {0};
    while (text.size && !line.size)
        line = sw_take_line(&text);
    return sw_slice_is(sw_take_word(&line), "MODULE");
}

static uint64_t take_number(sym_reader *in, unsigned base)
{
    uint64_t number = 0;
    in->bad |= !sw_word_to_number(sw_take_word(&in->rest), base, &number);
    return number;
}

/* Producers write -1 for a line or a file that they do not know. */
static uint64_t take_decimal(sym_reader *in)
{
    bool negative = sw_slice_starts_with(in->rest, "-");
    in->rest = sw_slice_after(in->rest, negative);
    uint64_t number = take_number(in, 10);
    return negative ? UINT64_MAX : number;
}

static uint32_t take_line_number(sym_reader *in)
{
    uint64_t number = take_decimal(in);
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static bool skip_word(sym_reader *in, const char *word)
{
    sw_slice rest = in->rest;
    bool found = sw_slice_is(sw_take_word(&rest), word);
    if (found)
        in->rest = rest;
    return found;
}

static bool is_one_of(sw_slice word, const char *const *names)
{
    for (; *names; names++) {
        if (sw_slice_is_word(word, *names))
            return true;
    }
    return false;
}

static void read_module(sym_reader *in)
{
    sw_index *index = in->builder.index;
    in->is_elf = is_one_of(sw_take_word(&in->rest), (const char *const[]){"linux", "android", NULL});
    sw_slice cpu = sw_take_word(&in->rest);
    if (is_one_of(cpu, (const char *const[]){"x86_64", "x86_64h", "amd64", NULL}))
        index->facts.cpu = SW_CPU_X86_64;
    else if (is_one_of(cpu, (const char *const[]){"arm64", "arm64e", "aarch64", NULL}))
        index->facts.cpu = SW_CPU_ARM64;
    else if (is_one_of(cpu, (const char *const[]){"x86", "i386", NULL}))
        index->facts.cpu = SW_CPU_X86;
    sw_debug_id id = sw_debug_id_parse(sw_take_word(&in->rest));
    in->bad |= !id.text[0] || index->facts.debug_id.text[0];
    index->facts.debug_id = id;
    sw_index_set_name(index, in->rest);
}

/* A code id is a build id only where the debug id was made from it: on Windows it is something else. */
static void read_info(sym_reader *in)
{
    sw_index_facts *facts = &in->builder.index->facts;
    sw_build_id id = skip_word(in, "CODE_ID") ? sw_build_id_parse(sw_take_word(&in->rest)) : (sw_build_id){0};
    if (strcmp(sw_debug_id_of_build(&id).text, facts->debug_id.text) == 0)
        facts->build_id = id;
}

static void name_number(sym_reader *in, sw_id_map *map, uint64_t number)
{
    in->builder.failed |= !sw_id_map_set(map, number, sw_index_builder_string(&in->builder, in->rest));
}

static void read_file(sym_reader *in)
{
    name_number(in, &in->files, take_decimal(in));
}

static void read_origin(sym_reader *in)
{
    uint64_t number = take_decimal(in);
    /* The older form has a file's number before the name. */
    sw_slice name = in->rest;
    sw_slice word = sw_take_word(&name);
    uint64_t file = 0;
    if (name.size && (sw_slice_is(word, "-1") || sw_word_to_number(word, 10, &file)))
        in->rest = name;
    name_number(in, &in->origins, number);
}

static void read_symbol(sym_reader *in, uint32_t level)
{
    skip_word(in, "m");
    uint64_t address = take_number(in, 16);
    uint64_t size = level == SW_LEVEL_FUNCTION ? take_number(in, 16) : SW_UNSIZED;
    take_number(in, 16);
    if (address && (!in->first_code_address || address < in->first_code_address))
        in->first_code_address = address;
    if (level == SW_LEVEL_SYMBOL && sw_slice_is(in->rest, "_init"))
        in->init_address = address;
    sw_scope_note note = {.level = level, .name = sw_index_builder_string(&in->builder, in->rest)};
    sw_index_builder_scope(&in->builder, address, size, note);
}

static void read_function(sym_reader *in)
{
    in->builder.has_all_symbols = true;
    read_symbol(in, SW_LEVEL_FUNCTION);
}

static void read_public(sym_reader *in)
{
    read_symbol(in, SW_LEVEL_SYMBOL);
}

static void read_inline(sym_reader *in)
{
    size_t words = 0;
    for (sw_slice rest = in->rest; rest.size; words++)
        sw_take_word(&rest);
    uint64_t depth = take_number(in, 10);
    sw_scope_note note = {.level = SW_LEVEL_INLINED + (uint32_t)SW_MIN(depth, SW_INLINE_DEPTH_MAX)};
    note.call_line = take_line_number(in);
    if (words % 2 == 0)
        note.call_file = sw_id_map_get(&in->files, take_decimal(in));
    note.name = sw_id_map_get(&in->origins, take_decimal(in));
    do {
        uint64_t address = take_number(in, 16);
        sw_index_builder_scope(&in->builder, address, take_number(in, 16), note);
    } while (in->rest.size);
}

static void read_line(sym_reader *in)
{
    uint64_t address = take_number(in, 16);
    uint64_t size = take_number(in, 16);
    uint32_t line = take_line_number(in);
    sw_index_builder_line(&in->builder, address, size, sw_id_map_get(&in->files, take_decimal(in)), line);
    in->bad |= in->rest.size > 0;
}

static void read_stack(sym_reader *in)
{
    sw_slice kind = sw_take_word(&in->rest);
    in->bad |= !sw_word_is_plain(kind);
    sw_windows_record windows;
    if (sw_slice_is(kind, "WIN") && in->builder.index->facts.cpu == SW_CPU_X86 &&
        sw_windows_record_read(in->rest, in->line, &windows))
        in->builder.failed |= !SW_VEC_PUSH(&in->windows_records, windows);
    if (!sw_slice_is(kind, "CFI") || in->builder.index->facts.cpu == SW_CPU_OTHER)
        return;
    bool initial = skip_word(in, "INIT");
    sw_cfi_record record = {.address = take_number(in, 16), .line = in->line};
    record.size = initial ? take_number(in, 16) : 0;
    record.rules = in->rest;
    if (!initial || record.size)
        in->builder.failed |= !SW_VEC_PUSH(&in->cfi, record);
}

/* The first pass reads what other records refer to. */
typedef struct {
    const char *keyword;
    int pass;
    void (*read)(sym_reader *in);
    const char *form;
} record_kind;

static const record_kind line_kind = {"", 2, read_line, "ADDRESS SIZE LINE FILE"};
static const record_kind kinds[] = {
    {"STACK", 2, read_stack, "STACK CFI [INIT] ADDRESS [SIZE] RULES"},
    {"INLINE", 2, read_inline, "INLINE DEPTH LINE FILE ORIGIN ADDRESS SIZE..."},
    {"FUNC", 2, read_function, "FUNC ADDRESS SIZE PARAMETERS NAME"},
    {"PUBLIC", 2, read_public, "PUBLIC ADDRESS PARAMETERS NAME"},
    {"FILE", 1, read_file, "FILE NUMBER NAME"},
    {"INLINE_ORIGIN", 1, read_origin, "INLINE_ORIGIN NUMBER NAME"},
    {"INFO", 2, read_info, "INFO TEXT"},
    {"MODULE", 1, read_module, "the file's only MODULE OS CPU DEBUG_ID NAME"},
};

/* NULL for a blank line or an unknown record. */
static const record_kind *take_kind(sym_reader *in)
{
    sw_slice rest = in->rest;
    sw_slice word = sw_take_word(&rest);
    uint64_t address = 0;
    if (sw_word_to_number(word, 16, &address))
        return &line_kind;
    in->rest = rest;
    for (size_t i = 0; i < SW_COUNT(kinds); i++) {
        if (sw_slice_is(word, kinds[i].keyword))
            return &kinds[i];
    }
    in->bad |= !sw_word_is_plain(word);
    return NULL;
}

static sw_status read_pass(sym_reader *in, sw_slice text, int pass, sw_error *error)
{
    for (in->line = 1; text.size && !in->builder.failed; in->line++) {
        sw_slice line = in->rest = sw_take_line(&text);
        const record_kind *kind = take_kind(in);
        if (in->bad)
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "line %zu: the first word of \"%.*s\" holds a control character, or one that is not ASCII",
                           in->line, SW_QUOTE(line));
        if (!kind || kind->pass != pass)
            continue;
        kind->read(in);
        if (in->bad)
            return SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: \"%.*s\" is not %s", in->line, SW_QUOTE(line),
                           kind->form);
    }
    return SW_OK;
}

/* The file has no program headers. GNU ld and gold load code at its offset in the file, and begin it with `_init`. lld
 * and mold do neither, and how far they move it depends on their options. */
static bool has_moved_code(const sym_reader *in)
{
    return in->is_elf && in->init_address > in->first_code_address;
}

static sw_status read_text(sym_reader *in, sw_slice text, sw_error *error)
{
    SW_TRY(read_pass(in, text, 1, error));
    if (!in->builder.index->facts.debug_id.text[0])
        return SW_FAIL(error, SW_ERR_MALFORMED, "it has no MODULE line");
    SW_TRY(read_pass(in, text, 2, error));
    if (has_moved_code(in))
        in->builder.index->segments = SW_SEGMENTS_UNKNOWN;
    sw_breakpad_add_windows_rules(&in->builder, in->windows_records.items, in->windows_records.count);
    SW_VEC_FREE(&in->windows_records);
    SW_TRY(sw_breakpad_add_rules(&in->builder, in->cfi.items, in->cfi.count, error));
    SW_VEC_FREE(&in->cfi);
    return sw_index_builder_finish(&in->builder, error);
}

sw_status sw_breakpad_read(sw_slice bytes, sw_index *index, sw_error *error)
{
    *index = (sw_index){0};
    sym_reader in = {.builder.index = index};
    sw_buffer narrow = {0};
    if (is_utf16(bytes)) {
        sw_utf16_decode(bytes, bytes.data[0] == 0xFE, &narrow);
        bytes = sw_buffer_slice(&narrow);
    }
    sw_status status = narrow.failed ? SW_FAIL_MEMORY(error) : read_text(&in, without_mark(bytes), error);
    sw_buffer_free(&narrow);
    sw_index_builder_free(&in.builder);
    sw_id_map_free(&in.files);
    sw_id_map_free(&in.origins);
    SW_VEC_FREE(&in.cfi);
    SW_VEC_FREE(&in.windows_records);
    return status;
}
