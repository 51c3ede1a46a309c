#include "formats/common/sampled_time.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

sw_status sw_period_of_rate(double rate_hz, int64_t *period_ns, sw_error *error)
{
    if (!(rate_hz >= 1e-6 && rate_hz <= 1e9))
        return SW_FAIL(error, SW_ERR_MALFORMED, "a rate of %g Hz cannot be right", rate_hz);
    *period_ns = llround((double)SW_SECOND / rate_hz);
    return SW_OK;
}

sw_status sw_add_sampled_time(sw_recording *recording, sw_slice clock, double rate_hz, sw_error *error)
{
    size_t column = 0;
    SW_TRY(sw_period_of_rate(rate_hz, &recording->period, error));
    SW_TRY(sw_recording_add_type(recording, (sw_sample_type){.name = clock}, &column, error));
    recording->layout.period_type = recording->layout.types[1].name;
    recording->layout.period_unit = sw_text("nanoseconds");

    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    int64_t *times = sw_table_column(samples, SW_TABLE_SAMPLES, column);
    if (!times)
        return SW_FAIL_MEMORY(error);
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t count = samples->columns[SW_SAMPLE_VALUES][row];
        if (__builtin_mul_overflow(count, recording->period, &times[row]) || times[row] == SW_ABSENT)
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "%" PRId64 " samples at %g Hz are more nanoseconds than 64 bits hold", count, rate_hz);
    }
    return SW_OK;
}
