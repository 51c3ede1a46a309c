#include "base/trusted_clock.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/slice.h"

#define JITTER_MAX SW_SECOND
/* A longer gap between two readings means that the process stood still, or that the monotonic clock jumped too. */
#define GAP_MAX SW_MINUTE
/* An upload is stamped when its request begins, and stored a little later. */
#define ARRIVAL_DELAY_MAX (10 * SW_SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sw_trusted_clock own; /* without what tests have skipped; zeroed until the first reading */
static int64_t last_monotonic_ns;

void sw_trusted_clock_advance(sw_trusted_clock *clock, int64_t elapsed_ns, int64_t system_ns)
{
    if (elapsed_ns < 0 || elapsed_ns > GAP_MAX)
        elapsed_ns = 0;
    clock->time_ns += elapsed_ns;
    int64_t jump_ns = system_ns - clock->time_ns;
    if (llabs(jump_ns) <= JITTER_MAX) {
        *clock = (sw_trusted_clock){.time_ns = system_ns};
    } else if (clock->jump_ns == 0 || (jump_ns > 0) != (clock->jump_ns > 0)) {
        *clock = (sw_trusted_clock){.time_ns = clock->time_ns, .jump_ns = jump_ns};
    } else {
        clock->jump_ns = llabs(jump_ns) < llabs(clock->jump_ns) ? jump_ns : clock->jump_ns;
        clock->lasted_ns += elapsed_ns;
        if (clock->lasted_ns >= SW_MIN(llabs(clock->jump_ns), SW_JUMP_TRUSTED_AFTER))
            *clock = (sw_trusted_clock){.time_ns = clock->time_ns + clock->jump_ns};
    }
}

/* With the lock held. */
static void catch_up(void)
{
    int64_t monotonic_ns = sw_clock_monotonic() - sw_clock_skipped();
    int64_t system_ns = sw_clock_now() - sw_clock_skipped();
    if (own.time_ns == 0)
        own.time_ns = system_ns;
    else
        sw_trusted_clock_advance(&own, monotonic_ns - last_monotonic_ns, system_ns);
    last_monotonic_ns = monotonic_ns;
}

sw_trusted_clock sw_trusted_clock_read(void)
{
    pthread_mutex_lock(&lock);
    catch_up();
    sw_trusted_clock reading = own;
    pthread_mutex_unlock(&lock);
    reading.time_ns += sw_clock_skipped();
    return reading;
}

void sw_trusted_clock_resume(sw_trusted_clock earlier)
{
    earlier.time_ns -= sw_clock_skipped();
    pthread_mutex_lock(&lock);
    catch_up();
    own = earlier;
    pthread_mutex_unlock(&lock);
}

void sw_trusted_clock_doubt_since(int64_t time_ns)
{
    if (time_ns > 0 && time_ns < sw_clock_trusted())
        sw_trusted_clock_resume((sw_trusted_clock){.time_ns = time_ns});
}

int64_t sw_clock_latest(void)
{
    int64_t trusted_ns = sw_clock_trusted();
    int64_t system_ns = sw_clock_now();
    return SW_MAX(trusted_ns, system_ns);
}

int64_t sw_clock_correct_arrival(int64_t arrival_ns)
{
    int64_t trusted_ns = sw_clock_trusted();
    return arrival_ns < trusted_ns - ARRIVAL_DELAY_MAX ? trusted_ns : arrival_ns;
}
