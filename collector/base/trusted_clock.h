/* The clock by which things expire.
 *
 * The system's clock may be wrong for a moment: before it is first synchronised, or after a slip of the hand. So the
 * trusted clock runs on by the monotonic one, and follows a jump of the system's only once that has lasted as long as
 * it is large, or an hour if that is less. Time in which the process did not run looks the same, and is a jump too. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

#define SW_JUMP_TRUSTED_AFTER SW_HOUR

typedef struct {
    int64_t time_ns;
    int64_t jump_ns;   /* the least by which the system's clock has differed throughout `lasted_ns`; or 0 */
    int64_t lasted_ns; /* in running time */
} sw_trusted_clock;

/* Moves a clock on by `elapsed_ns` of the monotonic one, after which the system's shows `system_ns`. */
void sw_trusted_clock_advance(sw_trusted_clock *clock, int64_t elapsed_ns, int64_t system_ns);

/* The calls below are about the process's own trusted clock, and for any thread. It starts as the system's, and must
 * be read at least once a minute. */

sw_trusted_clock sw_trusted_clock_read(void);

/* Goes on from where an earlier run left off. */
void sw_trusted_clock_resume(sw_trusted_clock earlier);

/* Where there is no such record: `time_ns` is the latest time that stored data vouches for, and any time since then
 * becomes a jump. */
void sw_trusted_clock_doubt_since(int64_t time_ns);

static inline int64_t sw_clock_trusted(void)
{
    return sw_trusted_clock_read().time_ns;
}

/* The later of the two clocks. What is stamped with it does not expire early, whichever of them proves right. */
int64_t sw_clock_latest(void);

/* `arrival_ns`, which was just read from the system's clock, or the trusted time if that clock was behind. */
int64_t sw_clock_correct_arrival(int64_t arrival_ns);
