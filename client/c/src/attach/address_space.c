#include "attach/address_space.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JIT_MODULE "[jit]"

static size_t count_of(const sw_address_space *space)
{
    return space->mappings.size / sizeof(sw_mapping);
}

/* The place of the first mapping that ends after the address. */
static size_t place_of(const sw_address_space *space, uint64_t address)
{
    size_t place = 0;
    for (size_t left = count_of(space); left;) {
        bool is_later = ((const sw_mapping *)space->mappings.data)[place + left / 2].end <= address;
        place += is_later ? left / 2 + 1 : 0;
        left = is_later ? (left - 1) / 2 : left / 2;
    }
    return place;
}

bool sw_address_space_has_file_in(const sw_address_space *space, uint64_t start, uint64_t end)
{
    const sw_mapping *mappings = space->mappings.data;
    for (size_t at = place_of(space, start); at < count_of(space) && mappings[at].start < end; at++) {
        if (mappings[at].file)
            return true;
    }
    return false;
}

static sw_mapping part_of(sw_mapping whole, uint64_t start, uint64_t end)
{
    if (whole.file)
        whole.file->user_count++;
    return (sw_mapping){start, end, whole.file_offset + (start - whole.start), whole.file};
}

void sw_address_space_add(sw_address_space *space, sw_mapping mapping)
{
    size_t count = count_of(space);
    size_t first = place_of(space, mapping.start);
    if (mapping.end <= mapping.start || !sw_bytes_extend(&space->mappings, 2 * sizeof mapping)) {
        sw_code_file_release(mapping.file);
        return;
    }
    sw_mapping *mappings = space->mappings.data;
    size_t after = first;
    while (after < count && mappings[after].start < mapping.end)
        after++;
    sw_mapping parts[3];
    size_t part_count = 0;
    if (first < after && mappings[first].start < mapping.start)
        parts[part_count++] = part_of(mappings[first], mappings[first].start, mapping.start);
    parts[part_count++] = mapping;
    if (first < after && mappings[after - 1].end > mapping.end)
        parts[part_count++] = part_of(mappings[after - 1], mapping.end, mappings[after - 1].end);
    for (size_t at = first; at < after; at++)
        sw_code_file_release(mappings[at].file);
    memmove(mappings + first + part_count, mappings + after, (count - after) * sizeof mapping);
    memcpy(mappings + first, parts, part_count * sizeof mapping);
    space->mappings.size = (count - (after - first) + part_count) * sizeof mapping;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH" */
static void add_line(sw_address_space *space, sw_code_files *files, char *line)
{
    sw_mapping_facts facts = {.process_id = space->process_id};
    facts.start = strtoull(line, &line, 16);
    facts.end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < sizeof " r-xp" || line[3] != 'x')
        return;
    facts.file_offset = strtoull(line + 5, &line, 16);
    line += strspn(line, " ");
    facts.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line[strcspn(line, "\n")] = '\0';
    facts.path = line + strspn(line, " ");
    sw_address_space_add(space,
                         (sw_mapping){facts.start, facts.end, facts.file_offset, sw_code_files_open(files, &facts)});
}

bool sw_address_space_read(sw_address_space *space, sw_code_files *files)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)space->process_id);
    FILE *listing = fopen(path, "re");
    if (!listing)
        return false;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, listing) > 0;)
        add_line(space, files, line);
    free(line);
    fclose(listing);
    return true;
}

void sw_address_space_inherit(sw_address_space *child, const sw_address_space *parent)
{
    sw_address_space_clear(child);
    const sw_mapping *mappings = parent->mappings.data;
    for (size_t at = 0; at < count_of(parent); at++)
        sw_address_space_add(child, part_of(mappings[at], mappings[at].start, mappings[at].end));
}

const sw_mapping *sw_address_space_find(const sw_address_space *space, uint64_t address)
{
    const sw_mapping *mappings = space->mappings.data;
    size_t place = place_of(space, address);
    return place < count_of(space) && mappings[place].start <= address ? &mappings[place] : NULL;
}

uint64_t sw_mapping_address_in_file(const sw_mapping *mapping, uint64_t address)
{
    return mapping->file ? sw_code_file_address(mapping->file, address - mapping->start + mapping->file_offset) : 0;
}

bool sw_address_space_locate(sw_address_space *space, uint64_t address, sw_code_place *place)
{
    const sw_mapping *mapping = sw_address_space_find(space, address);
    if (!mapping || !place)
        return mapping != NULL;
    if (mapping->file) {
        *place = (sw_code_place){mapping->file->path, mapping->file->build_id,
                                 address - mapping->start + mapping->file_offset,
                                 sw_code_file_name(mapping->file, sw_mapping_address_in_file(mapping, address))};
        return true;
    }
    /* Such addresses mean nothing later on, and would make new code frames without end. */
    const sw_symbol *symbol = sw_perf_map_find(&space->perf_map, space->process_id, address);
    *place = (sw_code_place){.path = JIT_MODULE,
                             .function = symbol ? sw_symbol_list_name(&space->perf_map.symbols, symbol) : NULL};
    return true;
}

void sw_address_space_clear(sw_address_space *space)
{
    for (size_t at = 0; at < count_of(space); at++)
        sw_code_file_release(((const sw_mapping *)space->mappings.data)[at].file);
    sw_bytes_free(&space->mappings);
    sw_perf_map_free(&space->perf_map);
}
