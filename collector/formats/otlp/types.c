/* A profile's sample type is kept as its sender named it. Where Stackwell has a usual name for the same thing, such as
 * `cpu` for async-profiler's `itimer`, that type is added. */
#include "formats/otlp/profile.h"

#include "model/profile_type.h"

static bool is_cpu_clock(sw_slice name)
{
    return sw_slice_is(name, "cpu") || sw_slice_is(name, "itimer") || sw_slice_is(name, "ctimer") ||
           sw_slice_is(name, "cpu-clock");
}

/* async-profiler names both its counts and its times after its engine. */
static bool counts_ticks(sw_sample_type type)
{
    return sw_slice_is(type.unit, "count") && (is_cpu_clock(type.name) || sw_slice_is(type.name, "wall"));
}

static sw_sample_type read_type(sw_otlp_request *request, sw_slice bytes)
{
    sw_otlp_message message;
    sw_otlp_parse(request, bytes, &message);
    sw_sample_type type = {0};
    type.name = sw_otlp_entry(request, SW_OTLP_STRINGS, sw_otlp_number(request, &message, SW_OTLP_TYPE_NAME));
    type.unit = sw_otlp_entry(request, SW_OTLP_STRINGS, sw_otlp_number(request, &message, SW_OTLP_TYPE_UNIT));
    sw_otlp_charge(request, type.name.size + type.unit.size);
    return type;
}

void sw_otlp_add_sent_types(sw_otlp_request *request, const sw_otlp_profile *profile, sw_recording *recording)
{
    size_t column = 0;
    sw_slice bytes;
    for (sw_otlp_list at = sw_otlp_each(request, profile->bytes, SW_OTLP_PROFILE_TYPE);
         sw_otlp_next_bytes(&at, &bytes);) {
        sw_sample_type type = read_type(request, bytes);
        if (request->release->profile_location && counts_ticks(type))
            type.name = sw_text("samples");
        if (request->status == SW_OK)
            request->status = sw_recording_add_type(recording, type, &column, request->error);
    }
    if (recording->layout.type_count == 0)
        SW_OTLP_FAIL(request, SW_ERR_MALFORMED, "it has no sample type");

    sw_otlp_message message;
    sw_otlp_parse(request, profile->bytes, &message);
    unsigned shift = request->release->profile_time - SW_OTLP_PROFILE_TIME;
    sw_sample_type period = read_type(request, sw_otlp_bytes(request, &message, SW_OTLP_PROFILE_PERIOD_TYPE + shift));
    recording->period = (int64_t)sw_otlp_number(request, &message, SW_OTLP_PROFILE_PERIOD + shift);
    recording->layout.period_type = sw_recording_keep(recording, period.name);
    recording->layout.period_unit = sw_recording_keep(recording, period.unit);
}

/* Adds a type whose values are those of `source` times `factor`, unless there is one of that name. */
static sw_status add_multiple(sw_recording *recording, const char *name, sw_slice unit, size_t source, int64_t factor,
                              sw_error *error)
{
    if (sw_layout_find(&recording->layout, sw_text(name)) >= 0)
        return SW_OK;
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text(name), .unit = unit}, &column, error));
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t product = 0;
        if (__builtin_mul_overflow(sw_table_number(samples, SW_SAMPLE_VALUES + source, row), factor, &product))
            return SW_FAIL(error, SW_ERR_MALFORMED, "a sample's count times the period does not fit in 64 bits");
        if (!sw_table_set(samples, SW_TABLE_SAMPLES, column, row, product))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status add_off_cpu(sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    sw_slice name = layout->profile = sw_text("off_cpu");
    SW_TRY(add_multiple(recording, "off_cpu", layout->types[0].unit, 0, 1, error));
    sw_profile_type_state(recording, layout->type_count - 1,
                          (sw_profile_type){.name = name, .sample_type = name, .sample_unit = layout->types[0].unit});
    return SW_OK;
}

static sw_status add_cpu(sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    bool has_cpu_period = is_cpu_clock(layout->period_type) && sw_unit_nanoseconds(layout->period_unit);
    if (has_cpu_period) {
        layout->profile = sw_text("process_cpu");
        layout->period_type = sw_text("cpu");
    }
    for (size_t i = 0, sent = layout->type_count; i < sent; i++) {
        const sw_sample_type type = layout->types[i];
        if (is_cpu_clock(type.name))
            layout->profile = sw_text("process_cpu");
        if (is_cpu_clock(type.name) && sw_unit_nanoseconds(type.unit))
            SW_TRY(add_multiple(recording, "cpu", type.unit, i, 1, error));
        /* With a period, sw_recording_finish makes the counts of `cpu` and `wall` the samples. */
        bool is_renamed_later = recording->period > 1 && sw_slice_equal(type.name, layout->period_type);
        if (counts_ticks(type) && !is_renamed_later)
            SW_TRY(add_multiple(recording, "samples", type.unit, i, 1, error));
    }
    int counts = sw_layout_find(layout, sw_text("samples"));
    if (!has_cpu_period || recording->period <= 0 || counts < 0 || !sw_slice_is(layout->types[counts].unit, "count"))
        return SW_OK;
    return add_multiple(recording, "cpu", layout->period_unit, (size_t)counts, recording->period, error);
}

sw_status sw_otlp_add_usual_types(sw_recording *recording, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    const sw_sample_type sent = layout->types[0];
    bool is_alone = layout->type_count == 1;
    /* The eBPF profiler once called its off-CPU time `events`. */
    if (is_alone && sw_unit_nanoseconds(sent.unit) && !recording->period &&
        (sw_slice_is(sent.name, "off_cpu") || sw_slice_is(sent.name, "events")))
        return add_off_cpu(recording, error);

    /* Pyroscope names a profile after its period's type, where it has a period. Counts of CPU samples are the
     * exception: it keeps only the time that they stand for. */
    bool has_period = recording->period && layout->period_type.size;
    sw_profile_types_state(recording, has_period ? layout->period_type : sw_profile_name_guess(layout, NULL));
    SW_TRY(add_cpu(recording, error));
    if (is_alone && layout->type_count == 2 && sw_slice_is(layout->type_ids[0], "cpu:samples:count:cpu:nanoseconds")) {
        layout->type_ids[0] = (sw_slice){0};
        layout->type_ids[1] = sw_text("process_cpu:cpu:nanoseconds:cpu:nanoseconds");
    }
    return SW_OK;
}
