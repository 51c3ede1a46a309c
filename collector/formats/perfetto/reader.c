#include "formats/perfetto/reader.h"

void sw_perfetto_count_damaged(sw_perfetto *in)
{
    SW_RECORDING_SKIPPED(in->trace.recording, 1, "damaged packets or events were left out");
}

bool sw_perfetto_reach(sw_perfetto *in, int64_t time_ns)
{
    if (time_ns == SW_ABSENT)
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "events whose time is missing or out of range were left out");
    in->end_ns = SW_MAX(in->end_ns, time_ns);
    return time_ns != SW_ABSENT;
}

sw_id sw_perfetto_add_mark(sw_perfetto *in, sw_id track, const sw_slice_event *event)
{
    sw_row mark = sw_row_blank(SW_TABLE_POINTS);
    mark.cells[SW_TRACK] = track;
    mark.cells[SW_NAME] = event->name;
    mark.cells[SW_POINT_CATEGORY] = event->category;
    mark.cells[SW_ATTRIBUTES] = event->attributes;
    /* Chrome gives 0 to facts that have no time, which would stretch the recording back to the boot. */
    mark.cells[SW_TIME] = event->time_ns == 0 && in->started_ns > SW_MINUTE ? in->started_ns : event->time_ns;
    return sw_recording_add(in->trace.recording, &mark);
}
