#include "forward/log_limit.h"

#include <inttypes.h>

#include "base/clock.h"

#define LINES_PER_MINUTE 3

void sw_log_limited(sw_log_limit *limit, sw_log_level level, const char *text)
{
    int64_t now = sw_clock_monotonic();
    if (now >= limit->period_end_ns) {
        limit->period_end_ns = now + SW_MINUTE;
        limit->written = 0;
    }
    if (limit->written == LINES_PER_MINUTE) {
        limit->left_out++;
        return;
    }
    if (limit->left_out)
        sw_log(level, "kafka: %s (and %" PRIu64 " earlier lines left out)", text, limit->left_out);
    else
        sw_log(level, "kafka: %s", text);
    limit->written++;
    limit->left_out = 0;
}
