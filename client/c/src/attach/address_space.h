/* The code that another process has mapped. A zeroed one is empty. */
#pragma once

#include "attach/code_file.h"
#include "attach/perf_map.h"
#include "record/batch.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset; /* of `start` */
    sw_code_file *file;   /* NULL for what a runtime has compiled */
} sw_mapping;

typedef struct {
    pid_t process_id;  /* 0 unless it runs on this machine now */
    sw_bytes mappings; /* in order of address */
    sw_perf_map perf_map;
} sw_address_space;

/* Whether some of that range now holds a file's code, whose addresses would get another meaning. */
bool sw_address_space_has_file_in(const sw_address_space *space, uint64_t start, uint64_t end);

/* Takes over the use of the mapping's file. It replaces what was in that range. */
void sw_address_space_add(sw_address_space *space, sw_mapping mapping);

/* Adds what /proc lists for its process. False, with errno set, if that cannot be read. */
bool sw_address_space_read(sw_address_space *space, sw_code_files *files);

void sw_address_space_inherit(sw_address_space *child, const sw_address_space *parent);

/* NULL if the address holds no code. Valid until the next change. */
const sw_mapping *sw_address_space_find(const sw_address_space *space, uint64_t address);

/* The address as its file numbers it, or 0. */
uint64_t sw_mapping_address_in_file(const sw_mapping *mapping, uint64_t address);

/* See sw_batch_source. */
bool sw_address_space_locate(sw_address_space *space, uint64_t address, sw_code_place *place);

/* Leaves it empty, for the same process. */
void sw_address_space_clear(sw_address_space *space);
