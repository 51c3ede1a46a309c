/* Functions, inlined calls and lines from DWARF. */
#include <dwarf.h>
#include <inttypes.h>

#include "symbols/elf/reader.h"

/* An entry that is still to be read, with its later siblings. */
typedef struct {
    Dwarf_Die die;
    uint32_t level; /* of the scope around it; SW_LEVEL_SYMBOL outside any function that has code */
} pending_entry;

typedef struct {
    sw_elf_reader *in;
    sw_id_map names; /* both by the address of libdw's text */
    sw_id_map paths;
    SW_VEC(pending_entry) pending;
    sw_buffer path;

    /* For the unit. */
    const char *directory;
    Dwarf_Files *files;
    sw_elf_ranges ranges;
} dwarf_reader;

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static uint32_t remember(dwarf_reader *self, sw_id_map *map, const char *text, uint32_t string)
{
    self->in->builder.failed |= !sw_id_map_set(map, (uintptr_t)text, string);
    return string;
}

static uint32_t path_string(dwarf_reader *self, const char *path)
{
    uint32_t known = path ? sw_id_map_get(&self->paths, (uintptr_t)path) : 0;
    if (known || !path)
        return known;
    self->path.size = 0;
    if (path[0] != '/' && self->directory && self->directory[0] == '/')
        sw_buffer_printf(&self->path, "%s/", self->directory);
    sw_buffer_put(&self->path, sw_text(path));
    self->in->builder.failed |= self->path.failed;
    return remember(self, &self->paths, path,
                    sw_index_builder_string(&self->in->builder, sw_buffer_slice(&self->path)));
}

/* `entry` is where a function starts, or 0 for an inlined call. GCC gives a function that is local to its file no
 * mangled name, but the symbol table does. */
static uint32_t name_string(dwarf_reader *self, Dwarf_Die *die, uint64_t entry)
{
    const char *name = text_of(die, DW_AT_linkage_name);
    name = name ? name : text_of(die, DW_AT_MIPS_linkage_name);
    bool is_mangled = name && sw_is_mangled(name);
    uint32_t known = is_mangled ? 0 : sw_id_map_get(&self->in->mangled_at, entry);
    if (known)
        return known;
    const char *plain = is_mangled ? NULL : text_of(die, DW_AT_name);
    name = plain ? plain : name;
    known = name ? sw_id_map_get(&self->names, (uintptr_t)name) : 0;
    if (known || !name)
        return known;
    return remember(self, &self->names, name,
                    is_mangled ? sw_elf_symbol_name(self->in, name)
                               : sw_index_builder_string(&self->in->builder, sw_text(name)));
}

static sw_scope_note describe_scope(dwarf_reader *self, Dwarf_Die *die, uint32_t level, uint64_t start)
{
    sw_scope_note note = {.level = level, .name = name_string(self, die, level == SW_LEVEL_FUNCTION ? start : 0)};
    Dwarf_Word number = 0;
    if (level >= SW_LEVEL_INLINED && number_of(die, DW_AT_call_file, &number))
        note.call_file = path_string(self, dwarf_filesrc(self->files, number, NULL, NULL));
    if (level >= SW_LEVEL_INLINED && number_of(die, DW_AT_call_line, &number) && number <= UINT32_MAX)
        note.call_line = (uint32_t)number;
    return note;
}

/* The linker leaves what it discarded at address 0, or at some other that is no code. */
static bool is_kept(const dwarf_reader *self, uint64_t start, uint64_t end)
{
    return start < end && sw_elf_ranges_end(&self->in->code, start);
}

/* False if it has no code. */
static bool add_scope(dwarf_reader *self, Dwarf_Die *die, uint32_t level)
{
    sw_scope_note note = {0};
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (!is_kept(self, start, end))
            continue;
        if (!note.level)
            note = describe_scope(self, die, level, start);
        sw_index_builder_scope(&self->in->builder, start - self->in->base, end - start, note);
    }
    return note.level != 0;
}

/* Both return false if libdw finds damage. */

static bool read_scopes(dwarf_reader *self, Dwarf_Die *unit)
{
    pending_entry first = {0};
    int found = dwarf_child(unit, &first.die);
    self->pending.count = 0;
    self->in->builder.failed |= found == 0 && !SW_VEC_PUSH(&self->pending, first);
    while (self->pending.count && found >= 0 && !self->in->builder.failed) {
        pending_entry *next = &self->pending.items[self->pending.count - 1];
        pending_entry entry = *next;
        found = dwarf_siblingof(&entry.die, &next->die);
        if (found < 0)
            break;
        self->pending.count -= found != 0;

        int tag = dwarf_tag(&entry.die);
        pending_entry child = {.level = entry.level};
        if (tag == DW_TAG_subprogram)
            child.level = add_scope(self, &entry.die, SW_LEVEL_FUNCTION) ? SW_LEVEL_FUNCTION : SW_LEVEL_SYMBOL;
        else if (tag == DW_TAG_inlined_subroutine && entry.level != SW_LEVEL_SYMBOL)
            add_scope(self, &entry.die, ++child.level);
        found = dwarf_child(&entry.die, &child.die);
        self->in->builder.failed |= found == 0 && !SW_VEC_PUSH(&self->pending, child);
    }
    return found >= 0;
}

static void read_unit_ranges(dwarf_reader *self, Dwarf_Die *unit, bool *states_any)
{
    Dwarf_Addr base = 0;
    sw_elf_range range = {0};
    self->ranges.count = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &range.start, &range.end)) > 0;) {
        *states_any = true;
        self->in->builder.failed |= is_kept(self, range.start, range.end) && !SW_VEC_PUSH(&self->ranges, range);
    }
    SW_VEC_SORT(&self->ranges, sw_compare_addresses);
}

/* libdw sorts a unit's rows by address, which loses where some of its sequences end. The unit's ranges still tell. */
static bool read_lines(dwarf_reader *self, Dwarf_Die *unit)
{
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    self->files = NULL;
    if (!dwarf_hasattr(unit, DW_AT_stmt_list))
        return true;
    if (dwarf_getsrclines(unit, &lines, &count) != 0 || dwarf_getsrcfiles(unit, &self->files, NULL) != 0)
        return false;
    bool states_ranges = false;
    read_unit_ranges(self, unit, &states_ranges);
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        bool ends_sequence = false;
        int line = 0;
        dwarf_lineaddr(row, &start);
        dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end);
        dwarf_lineendsequence(row, &ends_sequence);
        dwarf_lineno(row, &line);
        if (ends_sequence || end <= start)
            continue;
        uint64_t bound = sw_elf_ranges_end(states_ranges ? &self->ranges : &self->in->code, start);
        if (bound)
            sw_index_builder_line(&self->in->builder, start - self->in->base, SW_MIN(end, bound) - start,
                                  path_string(self, dwarf_linesrc(row, NULL, NULL)), (uint32_t)SW_MAX(line, 0));
    }
    return true;
}

static sw_status read_units(dwarf_reader *self, Dwarf *dwarf, sw_error *error)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t kind = 0;
    bool is_split = false;
    int found = 0;
    /* Asking for the unit's second entry would make libdw look for .dwo files. */
    while (!self->in->builder.failed && (found = dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &die, NULL)) == 0) {
        if (kind != DW_UT_compile && kind != DW_UT_partial && kind != DW_UT_skeleton)
            continue;
        is_split |= kind == DW_UT_skeleton;
        self->directory = text_of(&die, DW_AT_comp_dir);
        if ((kind != DW_UT_partial && !read_lines(self, &die)) || !read_scopes(self, &die))
            return SW_FAIL(error, SW_ERR_MALFORMED, "its DWARF is damaged in the unit at byte %" PRIu64 ": %s",
                           (uint64_t)dwarf_dieoffset(&die), dwarf_errmsg(-1));
    }
    if (is_split)
        sw_buffer_printf(self->in->warnings,
                         "its inlined calls are in .dwo files, which are not read; build without -gsplit-dwarf\n");
    return found < 0 ? SW_FAIL(error, SW_ERR_MALFORMED, "its DWARF is damaged: %s", dwarf_errmsg(-1)) : SW_OK;
}

sw_status sw_elf_read_dwarf(sw_elf_reader *in, Dwarf *dwarf, sw_error *error)
{
    dwarf_reader self = {.in = in};
    sw_status status = read_units(&self, dwarf, error);
    sw_id_map_free(&self.names);
    sw_id_map_free(&self.paths);
    SW_VEC_FREE(&self.pending);
    SW_VEC_FREE(&self.ranges);
    sw_buffer_free(&self.path);
    return status;
}
