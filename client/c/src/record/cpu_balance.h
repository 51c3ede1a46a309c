/* Makes the CPU in a process's batches add up to what the kernel charged it. Samples alone do not: a thread may block
 * the signal or have no timer, and short ones are sampled by chance. What they leave unexplained becomes the stack
 * "(not sampled)", and if they claim too much, some are taken out evenly. A zeroed balance is even. */
#pragma once

#include "record/batch.h"

typedef struct {
    int64_t unexplained_ns; /* the caller adds what the process's clock shows, and subtracts each sample */
    int64_t profiler_ns;    /* the caller adds the part of that clock which is the library's own work */
    int64_t exit_ns;        /* and the part that came after the program's end, as the kernel took the process apart */
} sw_cpu_balance;

/* Rounded at random, which keeps the sum over many short times right. */
int64_t sw_periods_in(int64_t time_ns, int64_t period_ns);

/* Returns how many periods it has added to the batch, or taken out. Each thread is a little ahead of its samples or
 * behind them, which evens out by itself: so a difference of that size waits for the next batch, unless `exactly`. */
int64_t sw_cpu_balance_settle(sw_cpu_balance *balance, sw_batch *batch, int64_t period_ns, bool exactly);
