/* Times spans and clock reads, in bursts that fit libstackwell's ring. Prints the nanoseconds of each burst, as JSON.
 *
 *     spans BURSTS */
#include <stdio.h>
#include <stdlib.h>

#include <stackwell.h>

#include "clock.h"

#define BURST 2000
#define PATIENCE_MS 600000

static int64_t time_spans(void)
{
    int64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int count = 0; count < BURST; count++)
        sw_span_end(sw_span_begin("decode image"));
    return read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static int64_t time_clock_reads(void)
{
    int64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int count = 0; count < BURST; count++)
        read_ns(CLOCK_MONOTONIC);
    return read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

int main(int argc, char **argv)
{
    long bursts = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    sw_profiler *profiler;
    sw_result result = sw_profiler_start(NULL, &profiler);
    printf("{\"burst\": %d, \"times\": [", BURST);
    for (long burst = 0; burst < bursts && result == SW_RESULT_OK; burst++) {
        int64_t clock_ns = time_clock_reads();
        int64_t on_ns = time_spans();
        sw_profiler_pause(profiler);
        int64_t off_ns = time_spans();
        sw_profiler_resume(profiler);
        printf("%s[%lld, %lld, %lld]", burst ? ", " : "", (long long)clock_ns, (long long)on_ns, (long long)off_ns);
        result = sw_profiler_flush(profiler, PATIENCE_MS);
    }
    printf("]}\n");
    if (result != SW_RESULT_OK || sw_profiler_stop(profiler, PATIENCE_MS) != SW_RESULT_OK) {
        fprintf(stderr, "%s\n", sw_result_detail());
        return 1;
    }
    return 0;
}
