#include "formats/jfr/types.h"

#define MEMORY(name, unit)                                 \
    {                                                      \
        name, unit, "memory:" name ":" unit ":space:bytes" \
    }

static const struct {
    const char *name;
    const char *unit;
    const char *id; /* in Pyroscope */
} types[SW_JFR_COLUMNS_END] = {
    [SW_JFR_SAMPLE_COUNT] = {"samples", "count", ""},
    [SW_JFR_CPU] = {"cpu", "nanoseconds", "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
    [SW_JFR_WALL] = {"wall", "nanoseconds", "wall:wall:nanoseconds:wall:nanoseconds"},
    [SW_JFR_NATIVE_SAMPLE_COUNT] = {"native_samples", "count", ""},
    [SW_JFR_ALLOCATED] = {"alloc_space", "bytes", ""},
    [SW_JFR_IN_NEW_TLAB] = MEMORY("alloc_in_new_tlab_objects", "count"),
    [SW_JFR_IN_NEW_TLAB + 1] = MEMORY("alloc_in_new_tlab_bytes", "bytes"),
    [SW_JFR_OUTSIDE_TLAB] = MEMORY("alloc_outside_tlab_objects", "count"),
    [SW_JFR_OUTSIDE_TLAB + 1] = MEMORY("alloc_outside_tlab_bytes", "bytes"),
    [SW_JFR_ALLOCATION_SAMPLES] = MEMORY("alloc_sample_objects", "count"),
    [SW_JFR_ALLOCATION_SAMPLES + 1] = MEMORY("alloc_sample_bytes", "bytes"),
    [SW_JFR_MALLOCS] = {"malloc_objects", "count", "memory:malloc_objects:count::"},
    [SW_JFR_MALLOCS + 1] = {"malloc_bytes", "bytes", "memory:malloc_bytes:bytes::"},
    [SW_JFR_CONTENTIONS] = {"contentions", "count", "mutex:contentions:count:mutex:count"},
    [SW_JFR_CONTENTIONS + 1] = {"delay", "nanoseconds", "mutex:delay:nanoseconds:mutex:count"},
    [SW_JFR_PARKS] = {"park_count", "count", "block:contentions:count:block:count"},
    [SW_JFR_PARKS + 1] = {"park_time", "nanoseconds", "block:delay:nanoseconds:block:count"},
    [SW_JFR_LIVE_OBJECTS] = {"live", "count", "memory:live:count:objects:count"},
};

_Static_assert(SW_JFR_COLUMNS_END <= SW_SAMPLE_VALUES + SW_SAMPLE_TYPES_MAX, "every type has a column");

sw_status sw_jfr_types_settle(sw_recording *recording, sw_error *error)
{
    int64_t **columns = recording->tables[SW_TABLE_SAMPLES].columns;
    for (size_t source = SW_SAMPLE_VALUES; source < SW_JFR_COLUMNS_END; source++) {
        int64_t *values = columns[source];
        if (!values)
            continue;
        size_t column = 0;
        sw_sample_type type = {.name = sw_text(types[source].name), .unit = sw_text(types[source].unit)};
        SW_TRY(sw_recording_add_type(recording, type, &column, error));
        recording->layout.type_ids[column - SW_SAMPLE_VALUES] = sw_text(types[source].id);
        columns[source] = NULL;
        columns[column] = values;
    }
    return SW_OK;
}
