/* What Firefox records for a whole process: counters, paused ranges and the profiler's own cost. */
#include "base/clock.h"
#include "base/sum.h"
#include "formats/firefox/profile.h"
#include "formats/firefox/table.h"

static void add_amount(sw_trace *trace, sw_row point, sw_id name, int64_t amount)
{
    point.cells[SW_NAME] = name;
    point.cells[SW_POINT_KIND] = SW_POINT_IS_COUNTER;
    point.cells[SW_POINT_AMOUNT] = amount;
    sw_recording_add(trace->recording, &point);
}

static sw_id joined_name(sw_trace *trace, sw_slice name, const char *suffix)
{
    sw_buffer_clear(&trace->key);
    sw_buffer_put(&trace->key, name);
    sw_buffer_put(&trace->key, sw_text(suffix));
    sw_trace_allocated(trace, !trace->key.failed);
    return sw_recording_string(trace->recording, sw_buffer_slice(&trace->key));
}

typedef struct {
    sw_row point;
    sw_id operations;
    bool is_level;
} counter_kind;

static void read_counter_rows(sw_firefox_profile *profile, const counter_kind *counter, sw_json table)
{
    enum {
        COUNT,
        NUMBER,
        TIME,
        TIME_DELTA
    };
    static const char *const names[] = {"count", "number", "time", "timeDeltas"};
    sw_trace *trace = &profile->trace;
    sw_row point = counter->point;
    double level = 0;
    int64_t time_ns = 0;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows)) {
        if (sw_json_is_set(rows.cells[TIME_DELTA]))
            time_ns = sw_trace_time_add(time_ns, sw_json_time(rows.cells[TIME_DELTA], SW_MILLISECOND));
        else if (sw_firefox_table_require(&rows, TIME, names[TIME]))
            time_ns = sw_json_time(rows.cells[TIME], SW_MILLISECOND);
        point.cells[SW_TIME] = sw_trace_time_add(time_ns, profile->marker_shift_ns);

        int64_t change = sw_json_rounded(rows.cells[COUNT], 0);
        if (counter->is_level) {
            level += (double)change;
            sw_row reading = point;
            reading.cells[SW_POINT_KIND] = SW_POINT_IS_GAUGE;
            reading.cells[SW_POINT_LEVEL] = sw_real_to_cell(level);
            sw_recording_add(trace->recording, &reading);
        } else {
            add_amount(trace, point, (sw_id)point.cells[SW_NAME], change);
        }
        /* The first row's operations are all those since the process started. */
        int64_t operations = sw_json_rounded(rows.cells[NUMBER], 0);
        if (rows.count > 1 && operations)
            add_amount(trace, point, counter->operations, operations);
    }
}

void sw_firefox_read_counter(sw_firefox_profile *profile, sw_id process, sw_json counter)
{
    enum {
        NAME,
        CATEGORY,
        DISPLAY,
        SAMPLES,
        GECKO_GROUPS,
        PROCESSED_GROUPS
    };
    static const char *const names[] = {"name", "category", "display", "samples", "sample_groups", "sampleGroups"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(counter, names, members, SW_COUNT(names));

    sw_trace *trace = &profile->trace;
    counter_kind kind = {.point = sw_row_blank(SW_TABLE_POINTS),
                         .operations = joined_name(trace, sw_json_text(members[NAME]), ".operations"),
                         .is_level = sw_json_is(members[CATEGORY], "Memory") ||
                                     sw_json_is(sw_json_get(members[DISPLAY], "graphType"), "line-accumulated")};
    kind.point.cells[SW_TRACK] = process;
    kind.point.cells[SW_NAME] = sw_trace_string(trace, members[NAME]);
    kind.point.cells[SW_POINT_CATEGORY] = sw_trace_string(trace, members[CATEGORY]);
    read_counter_rows(profile, &kind, members[SAMPLES]);

    /* Older versions have a list of groups, and the oldest a single one. */
    sw_json groups = members[members[GECKO_GROUPS].at ? GECKO_GROUPS : PROCESSED_GROUPS];
    if (sw_json_kind_of(groups) == SW_JSON_OBJECT) {
        read_counter_rows(profile, &kind, sw_json_get(groups, "samples"));
        return;
    }
    SW_JSON_EACH (group, groups)
        read_counter_rows(profile, &kind, sw_json_get(group, "samples"));
}

void sw_firefox_read_paused_ranges(sw_firefox_profile *profile, sw_id process, sw_json ranges, int64_t shift_ns)
{
    SW_JSON_EACH (range, ranges) {
        int64_t start_ns = sw_trace_time_add(sw_json_time(sw_json_get(range, "startTime"), SW_MILLISECOND), shift_ns);
        int64_t end_ns = sw_trace_time_add(sw_json_time(sw_json_get(range, "endTime"), SW_MILLISECOND), shift_ns);
        /* A range that is open at one end reaches as far as the samples do. */
        if (start_ns == SW_ABSENT)
            start_ns = sw_trace_earlier(profile->first_sample_ns, end_ns);
        if (end_ns == SW_ABSENT) {
            start_ns = sw_trace_earlier(profile->last_sample_ns, start_ns);
            end_ns = SW_MAX(profile->last_sample_ns, start_ns);
        }

        sw_row spot = sw_row_blank(SW_TABLE_BLIND_SPOTS);
        spot.cells[SW_TIME] = start_ns;
        spot.cells[SW_DURATION] = start_ns == SW_ABSENT ? SW_ABSENT : end_ns - start_ns;
        spot.cells[SW_TRACK] = process;
        spot.cells[SW_NAME] = sw_trace_string(&profile->trace, sw_json_get(range, "reason"));
        sw_recording_add(profile->trace.recording, &spot);
    }
}

/* Firefox changed these times from microseconds to milliseconds without a new version, and the Firefox Profiler still
 * divides them. So a time counts only if one of the units puts it among the samples. */
static int64_t overhead_time(const sw_firefox_profile *profile, sw_json time)
{
    int64_t stated_ns = sw_json_time(time, SW_MICROSECOND);
    if (stated_ns == SW_ABSENT || profile->first_sample_ns == SW_ABSENT)
        return SW_ABSENT;
    const int64_t readings_ns[] = {sw_sum_clamp((sw_sum)stated_ns * 1000), stated_ns};
    for (size_t i = 0; i < SW_COUNT(readings_ns); i++) {
        int64_t time_ns = sw_trace_time_add(readings_ns[i], profile->marker_shift_ns);
        if (time_ns >= profile->first_sample_ns - SW_SECOND / 10 && time_ns <= profile->last_sample_ns + SW_SECOND / 10)
            return time_ns;
    }
    return SW_ABSENT;
}

void sw_firefox_read_overhead(sw_firefox_profile *profile, sw_id process, sw_json overhead)
{
    enum {
        PARTS = 4,
        TIME = PARTS
    };
    static const char *const names[] = {"locking", "expiredMarkerCleaning", "counters", "threads", "time"};
    static const char *const counters[PARTS] = {"profiler_overhead.locking_ns", "profiler_overhead.cleaning_ns",
                                                "profiler_overhead.counters_ns", "profiler_overhead.threads_ns"};
    sw_trace *trace = &profile->trace;
    sw_row point = sw_row_blank(SW_TABLE_POINTS);
    point.cells[SW_TRACK] = process;
    sw_sum total_ns = trace->recording->losses.overhead_ns;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, sw_json_get(overhead, "samples"), names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows)) {
        point.cells[SW_TIME] = overhead_time(profile, rows.cells[TIME]);
        for (size_t part = 0; part < PARTS; part++) {
            int64_t cost_ns = sw_json_time(rows.cells[part], SW_MICROSECOND);
            if (cost_ns <= 0)
                continue;
            add_amount(trace, point, sw_trace_word(trace, counters[part]), cost_ns);
            total_ns += cost_ns;
        }
    }
    trace->recording->losses.overhead_ns = sw_sum_clamp(total_ns);

    sw_id statistics = sw_payload_read(&profile->payloads, 0, "profilerOverhead", sw_json_get(overhead, "statistics"));
    sw_trace_set(trace, SW_TABLE_TRACKS, process, SW_ATTRIBUTES, statistics);
}
