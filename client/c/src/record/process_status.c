#include "record/process_status.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "record/wire.h"

static int64_t number_after(const char *text, const char *heading)
{
    const char *line = strstr(text, heading);
    return line ? strtoll(line + strlen(heading), NULL, 10) : 0;
}

/* Of the numbers on that line, the one at `place` from 1, or else the last. */
static int64_t listed_number(const char *text, const char *heading, int place)
{
    char *at = strstr(text, heading);
    int64_t number = 0;
    for (at = at ? at + strlen(heading) : NULL; at && *at == '\t' && place; place--)
        number = strtoll(at + 1, &at, 10);
    return number;
}

sw_process_status sw_process_status_read(pid_t id)
{
    char text[8192] = "/proc/thread-self/status";
    if (id)
        snprintf(text, sizeof text, "/proc/%d/status", (int)id);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return (sw_process_status){0};
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    return (sw_process_status){.resident_bytes = number_after(text, "\nVmRSS:") << 10,
                               .heap_bytes = (number_after(text, "\nRssAnon:") + number_after(text, "\nVmSwap:")) << 10,
                               .process_id = (pid_t)number_after(text, "\nTgid:"),
                               .inner_id = (pid_t)listed_number(text, "\nNStgid:", INT32_MAX),
                               .user = (uid_t)listed_number(text, "\nUid:", 2),
                               .has_ended = strstr(text, "\nState:\tZ") && number_after(text, "\nThreads:") == 1,
                               .is_dumping_core = number_after(text, "\nCoreDumping:") != 0};
}

static void add_gauge(sw_batch *batch, const char *name, int64_t time_ns, int64_t level)
{
    Stackwell__V1__Point row = STACKWELL__V1__POINT__INIT;
    SW_SET(row, kind, STACKWELL__V1__POINT__KIND__KIND_GAUGE);
    SW_SET(row, time_ns, time_ns);
    SW_SET(row, name, sw_batch_string(batch, name));
    SW_SET(row, level, (double)level);
    SW_WIRE_ROW(&batch->gauges, points, row);
    batch->other_count++;
}

void sw_process_status_add_gauges(const sw_process_status *status, sw_batch *batch)
{
    if (!status->resident_bytes)
        return;
    int64_t time_ns = sw_now() - batch->start_ns;
    add_gauge(batch, "resident_bytes", time_ns, status->resident_bytes);
    add_gauge(batch, "heap_bytes", time_ns, status->heap_bytes);
}
