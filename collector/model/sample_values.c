#include "model/sample_values.h"

#include <inttypes.h>

static int64_t *values_of(sw_recording *recording, int type)
{
    return recording->tables[SW_TABLE_SAMPLES].columns[SW_SAMPLE_VALUES + type];
}

static sw_status multiply(sw_recording *recording, int type, int64_t factor, sw_error *error)
{
    int64_t *values = values_of(recording, type);
    for (size_t row = 0; values && row < recording->tables[SW_TABLE_SAMPLES].rows; row++) {
        int64_t value = values[row];
        if (value != SW_ABSENT && (__builtin_mul_overflow(value, factor, &values[row]) || values[row] == SW_ABSENT))
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "sample %zu: its %.*s of %" PRId64 " times %" PRId64 " ns does not fit in 64 bits", row + 1,
                           SW_QUOTE(recording->layout.types[type].name), value, factor);
    }
    return SW_OK;
}

static sw_status convert_times(sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    for (size_t type = 0; type < layout->type_count; type++) {
        int64_t scale = sw_unit_nanoseconds(layout->types[type].unit);
        if (scale > 1)
            SW_TRY(multiply(recording, (int)type, scale, error));
        if (scale)
            layout->types[type].unit = sw_text("nanoseconds");
    }
    int64_t scale = sw_unit_nanoseconds(layout->period_unit);
    if (recording->period < 0 || (scale && __builtin_mul_overflow(recording->period, scale, &recording->period))) {
        SW_RECORDING_REPAIRED(recording, "the sampling period cannot be right, and was ignored");
        recording->period = 0;
    }
    if (scale)
        layout->period_unit = sw_text("nanoseconds");
    if (layout->period_type.size)
        layout->period_type = sw_type_name_canonical(layout->period_type);
    return SW_OK;
}

/* Adds a last type that starts as a copy of `source`. */
static sw_status add_copy(sw_recording *recording, int source, sw_slice name, sw_error *error)
{
    sw_sample_type type = {.name = name, .kind = recording->layout.types[source].kind};
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, type, &column, error));
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    if (!values_of(recording, source))
        return SW_OK;
    int64_t *values = sw_table_column(samples, SW_TABLE_SAMPLES, column);
    if (!values)
        return SW_FAIL_MEMORY(error);
    memcpy(values, values_of(recording, source), samples->rows * sizeof *values);
    return SW_OK;
}

/* Counts follow from times only when every time is a whole number of periods. */
static sw_status derive_counts(sw_recording *recording, int clock, sw_error *error)
{
    size_t rows = recording->tables[SW_TABLE_SAMPLES].rows;
    const int64_t *times = values_of(recording, clock);
    for (size_t row = 0; times && row < rows; row++) {
        if (sw_or_zero(times[row]) % recording->period != 0)
            return SW_OK;
    }
    SW_TRY(add_copy(recording, clock, sw_text("samples"), error));
    int64_t *counts = values_of(recording, (int)recording->layout.type_count - 1);
    for (size_t row = 0; counts && row < rows; row++) {
        if (counts[row] != SW_ABSENT)
            counts[row] /= recording->period;
    }
    return SW_OK;
}

static bool is_count(sw_slice unit)
{
    return sw_slice_is(unit, "count") || sw_slice_is(unit, "samples");
}

static sw_status derive_types(sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    bool period_is_time = (sw_slice_is(layout->period_type, "cpu") || sw_slice_is(layout->period_type, "wall")) &&
                          sw_unit_nanoseconds(layout->period_unit);
    if (!period_is_time || layout->type_count == SW_SAMPLE_TYPES_MAX)
        return SW_OK;

    int clock = sw_layout_find(layout, layout->period_type);
    int counts = sw_layout_find(layout, sw_text("samples"));
    int time = sw_layout_find(layout, sw_text("time"));
    if (clock < 0 && time >= 0 && sw_unit_nanoseconds(layout->types[time].unit))
        return add_copy(recording, time, layout->period_type, error);
    /* A period of 1 is what producers write when they have none. */
    if (recording->period <= 1)
        return SW_OK;
    if (clock >= 0 && counts < 0 && is_count(layout->types[clock].unit)) {
        layout->types[clock].name = sw_text("samples");
        layout->types[clock].unit = sw_text("count");
        counts = clock;
        clock = -1;
    }
    if (clock < 0 && counts >= 0 && is_count(layout->types[counts].unit)) {
        SW_TRY(add_copy(recording, counts, layout->period_type, error));
        return multiply(recording, (int)layout->type_count - 1, recording->period, error);
    }
    if (clock >= 0 && counts < 0 && sw_unit_nanoseconds(layout->types[clock].unit))
        return derive_counts(recording, clock, error);
    return SW_OK;
}

sw_status sw_sample_values_settle(sw_recording *recording, sw_error *error)
{
    SW_TRY(convert_times(recording, error));
    return derive_types(recording, error);
}
