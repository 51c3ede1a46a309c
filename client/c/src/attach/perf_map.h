/* The names that a runtime gives to the code that it compiles, in the file /tmp/perf-PID.map as the process sees it.
 * A zeroed one has none. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "attach/symbol_list.h"

typedef struct {
    bool is_current; /* clear it to have the next search look at the file again */

    bool has_directory;
    int directory; /* kept open, since Java may write its map only as it exits */
    pid_t inner_id;
    uid_t user;
    struct stat file;
    char last_bytes[64]; /* before where the reading stopped */
    sw_symbol_list symbols;
} sw_perf_map;

/* NULL if it names nothing at that address. Valid until the next call. */
const sw_symbol *sw_perf_map_find(sw_perf_map *map, pid_t process_id, uint64_t address);

void sw_perf_map_free(sw_perf_map *map);
