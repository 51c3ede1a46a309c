#include "model/anchor.h"

#include <inttypes.h>

#include "base/clock.h"

/* A recording's own time is believed from 2000 until a day after its arrival. */
#define BELIEVABLE_FROM (946684800 * SW_SECOND)
#define BELIEVABLE_AHEAD SW_DAY
#define SKEW_WORTH_A_WARNING (10 * SW_MINUTE)

/* Reads the recording's own time in the unit that makes it believable. False if none does. */
static bool adopt_own_time(sw_recording *recording, int64_t arrival_ns)
{
    static const struct {
        const char *name;
        int64_t nanoseconds;
    } units[] = {
        {"nanoseconds", 1}, {"microseconds", SW_MICROSECOND}, {"milliseconds", SW_MILLISECOND}, {"seconds", SW_SECOND}};

    int64_t stated = recording->start_ns;
    for (size_t i = 0; i < SW_COUNT(units); i++) {
        int64_t scale = units[i].nanoseconds;
        if (stated < BELIEVABLE_FROM / scale || stated > (arrival_ns + BELIEVABLE_AHEAD) / scale)
            continue;
        recording->start_ns = stated * scale;
        if (scale == 1)
            return true;

        /* A producer that gets the time's unit wrong may get the duration's wrong too; then it looks very short. */
        int64_t duration = sw_or_zero(recording->duration_ns);
        bool scale_duration = duration > 0 && duration < SW_SECOND / 10 && duration <= SW_HOUR / scale;
        if (scale_duration)
            recording->duration_ns *= scale;
        char used[SW_TIME_TEXT_SIZE];
        SW_RECORDING_REPAIRED(recording, "the time %" PRId64 " is not in nanoseconds; it was read as %s, giving %s%s",
                              stated, units[i].name, sw_time_format(recording->start_ns, used),
                              scale_duration ? ", and so was the duration" : "");
        return true;
    }
    return false;
}

static void warn_if_out_of_sight(sw_recording *recording)
{
    char used[SW_TIME_TEXT_SIZE];
    if (recording->start_ns < BELIEVABLE_FROM)
        sw_recording_warn(recording, "the time given is %s, and was used; a time is RFC 3339 or Unix seconds",
                          sw_time_format(recording->start_ns, used));
    else if (recording->start_ns > recording->arrival_ns + SKEW_WORTH_A_WARNING)
        sw_recording_warn(recording,
                          "the time %s is in the future, and was used; queries see it only with a later until",
                          sw_time_format(recording->start_ns, used));
}

sw_status sw_anchor_settle(sw_recording *recording, const sw_upload_options *options, sw_error *error)
{
    recording->arrival_ns = options->arrival_ns;
    int64_t own_time = recording->start_ns;
    if (options->start_ns != SW_ABSENT && (options->start_ns < 0 || options->start_ns > SW_START_MAX))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the time given is before 1970 or after 2116");
    if (options->start_ns != SW_ABSENT)
        recording->start_ns = options->start_ns;
    recording->states_time =
        options->start_ns != SW_ABSENT ||
        (own_time != SW_ABSENT && adopt_own_time(recording, SW_MAX(options->arrival_ns, options->latest_ns)));

    if (options->duration_ns != SW_ABSENT)
        recording->duration_ns = options->duration_ns;
    if (recording->duration_ns != SW_ABSENT && (recording->duration_ns < 0 || recording->duration_ns > SW_OFFSET_MAX)) {
        SW_RECORDING_REPAIRED(recording, "the duration of %" PRId64 " ns cannot be right, and was ignored",
                              recording->duration_ns);
        recording->duration_ns = SW_ABSENT;
    }
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    sw_recording_extent(recording, &first_ns, &last_ns);
    if (recording->duration_ns == SW_ABSENT)
        recording->duration_ns = SW_MIN(last_ns, SW_OFFSET_MAX);

    if (recording->states_time) {
        warn_if_out_of_sight(recording);
    } else {
        recording->start_ns = SW_MAX(options->arrival_ns - last_ns, 0);
        char used[SW_TIME_TEXT_SIZE];
        if (own_time != SW_ABSENT)
            SW_RECORDING_REPAIRED(recording,
                                  "the time %" PRId64 " is not between 2000 and tomorrow in any unit; %s was used, "
                                  "so that the recording ends at its arrival",
                                  own_time, sw_time_format(recording->start_ns, used));
    }
    return SW_OK;
}
