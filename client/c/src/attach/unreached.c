#include "attach/unreached.h"

#include <stdio.h>
#include <string.h>

#define FIRST_PAUSE_NS (100 * SW_MILLISECOND)
#define LONGEST_PAUSE_NS (10 * SW_SECOND)

/* Leaves out those that are only starting, or idle. */
#define CPU_LEAST_NS (20 * SW_MILLISECOND)

static bool lacks_glibc_loader(pid_t id)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", (int)id);
    FILE *listing = fopen(line, "re");
    if (!listing)
        return false;
    bool is_empty = true;
    bool has_loader = false;
    for (; !has_loader && fgets(line, sizeof line, listing); is_empty = false)
        has_loader = strstr(line, "/ld-linux") || strstr(line, "/ld-2.");
    fclose(listing);
    return !is_empty && !has_loader;
}

static void attach(sw_unreached_search *search, sw_tracer *tracer, pid_t id)
{
    if (!search->is_refused && sw_tracer_attach(tracer, id) == SW_RESULT_UNSUPPORTED)
        search->is_refused = !tracer->events.events.size;
}

void sw_unreached_attach(sw_unreached_search *search, sw_tracer *tracer)
{
    const sw_reader *reader = tracer->reader;
    const sw_descendants *descendants = reader->descendants;
    if (!descendants || *descendants->notice || search->is_refused)
        return;
    for (int64_t number = 0; number < sw_earlier(reader->area->entry_limit, SW_SLOT_COUNT); number++) {
        const sw_entry *entry = &reader->area->entries[number];
        /* Any descendant can write to the entries, so they only say when to look. */
        if (entry->state == SW_ENTRY_WITHDRAWN && !reader->processes[number].entry)
            search->due_ns = 0;
    }
    if (sw_now() < search->due_ns)
        return;
    search->pause_ns = sw_earlier(sw_later(search->pause_ns * 3 / 2, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
    search->due_ns = sw_now() + search->pause_ns;

    sw_bytes ids = {0};
    sw_list_children(getpid(), &ids);
    for (size_t at = 0; at < ids.size / sizeof(pid_t); at++) {
        pid_t id = ((const pid_t *)ids.data)[at];
        const sw_entry *entry = sw_area_find(reader->area, id, 0);
        uint32_t state = entry ? entry->state : SW_ENTRY_FREE;
        if (sw_tracer_follows(tracer, id))
            continue;
        if (state == SW_ENTRY_WITHDRAWN ||
            (state != SW_ENTRY_RUNNING && sw_clock_read(sw_process_clock(id)) >= CPU_LEAST_NS &&
             lacks_glibc_loader(id)))
            attach(search, tracer, id);
        else
            sw_list_children(id, &ids);
    }
    sw_bytes_free(&ids);
}
