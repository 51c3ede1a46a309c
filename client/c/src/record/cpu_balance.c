#include "record/cpu_balance.h"

#include <stdlib.h>

#include "base/system.h"

/* When the time was used is not known, so it is spread over the batch in up to this many rows. */
#define ROWS_MAX 16

static void add_unsampled(sw_batch *batch, const char *reason, int64_t periods)
{
    int64_t rows = sw_earlier(periods, ROWS_MAX);
    int64_t duration_ns = sw_now() - batch->start_ns;
    for (int64_t at = 0; at < rows; at++) {
        sw_batch_sample row = {.time_ns = batch->start_ns + duration_ns / (2 * rows) * (2 * at + 1),
                               .values = {(periods + at) / rows},
                               .stack = sw_batch_unsampled_stack(batch, reason)};
        row.attributes = sw_batch_labels(batch, (sw_label_list){0});
        sw_batch_add_sample(batch, &row);
    }
}

/* Takes whole periods from `known_ns`, and returns how many. */
static int64_t add_known(sw_batch *batch, const char *reason, int64_t *known_ns, int64_t period_ns, int64_t periods_max)
{
    int64_t periods = sw_earlier(periods_max, *known_ns / period_ns);
    add_unsampled(batch, reason, periods);
    *known_ns -= periods * period_ns;
    return periods;
}

/* Returns how many periods it took, which is all that the batch has at most. */
static int64_t thin_out(sw_batch *batch, int64_t periods)
{
    if (!batch->weight || batch->samples.failed)
        return 0;
    double share = (double)sw_earlier(periods, (int64_t)batch->weight) / (double)batch->weight;
    double due = (double)(sw_random() % 1024) / 1024 + 1e-6;
    int64_t taken = 0;
    sw_batch_sample *rows = batch->samples.data;
    size_t kept = 0;
    for (size_t at = 0; at < batch->samples.size / sizeof *rows; at++) {
        if (rows[at].profile == SW_PROFILE_CPU) {
            due += share * (double)rows[at].values[0];
            int64_t here = sw_earlier((int64_t)due - taken, rows[at].values[0]);
            taken += here;
            rows[at].values[0] -= here;
            if (!rows[at].values[0])
                continue;
        }
        rows[kept++] = rows[at];
    }
    batch->samples.size = kept * sizeof *rows;
    batch->weight -= (uint64_t)taken;
    return taken;
}

int64_t sw_periods_in(int64_t time_ns, int64_t period_ns)
{
    return (time_ns + (int64_t)(sw_random() % (uint64_t)period_ns)) / period_ns;
}

int64_t sw_cpu_balance_settle(sw_cpu_balance *balance, sw_batch *batch, int64_t period_ns, bool exactly)
{
    int64_t periods = sw_periods_in(llabs(balance->unexplained_ns), period_ns);
    int64_t beyond = sw_later(0, sw_earlier(periods - 2, INT32_MAX));
    if (!exactly && beyond * beyond <= batch->tracks.count)
        return 0;
    if (balance->unexplained_ns < 0) {
        periods = -thin_out(batch, periods);
    } else {
        int64_t left = periods - add_known(batch, "(profiler)", &balance->profiler_ns, period_ns, periods);
        left -= add_known(batch, "(process exit)", &balance->exit_ns, period_ns, left);
        add_unsampled(batch, NULL, left);
    }
    balance->unexplained_ns -= periods * period_ns;
    return periods;
}
