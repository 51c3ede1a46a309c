/* libstackwell: samples the CPU of every thread of this process, and uploads the samples to a Stackwell collector.
 *
 *     sw_profiler *profiler;
 *     if (sw_profiler_start(NULL, &profiler) != SW_RESULT_OK)
 *         fprintf(stderr, "not profiling: %s\n", sw_result_detail());
 *     ...
 *     sw_profiler_stop(profiler, 2000);
 *
 * The library never aborts, prints, or waits without a deadline. What it cannot keep, it drops and counts.
 * Calls may come from any thread, but not from a signal handler. Strings are UTF-8, and are copied.
 * Later versions only add functions, options and enum values. */
#ifndef STACKWELL_H
#define STACKWELL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SW_VERSION "0.1.0"
#define SW_PUBLIC __attribute__((visibility("default")))

/* The version of the library in use, which may be later than the SW_VERSION that a program was built with. */
SW_PUBLIC const char *sw_version(void);

typedef enum {
    SW_RESULT_OK = 0,
    SW_RESULT_INVALID = 1,       /* a bad argument, option or environment variable */
    SW_RESULT_NO_RESOURCES = 2,  /* memory, a thread or a timer could not be had */
    SW_RESULT_UNSUPPORTED = 3,   /* this system cannot be sampled */
    SW_RESULT_RUNNING = 4,       /* this process already has a profiler */
    SW_RESULT_SIGNAL_IN_USE = 5, /* the program has its own handler for SIGPROF */
    SW_RESULT_UNDELIVERED = 6,   /* the collector refused a batch, or did not acknowledge it in time */
    SW_RESULT_NOT_RUNNING = 7    /* the handle came through fork(), or the process is exiting */
} sw_result;

/* Why the calling thread's latest failed call failed, in words. Valid until its next call into the library. */
SW_PUBLIC const char *sw_result_detail(void);

/* Options. One that is not set comes from its environment variable, or else has its default.
 *
 *     server           STACKWELL_SERVER           the collector's URL; http://127.0.0.1:4040
 *     token            STACKWELL_TOKEN            sent as a bearer token; none
 *     service          STACKWELL_SERVICE          the label service_name; the program's name
 *     instance         STACKWELL_INSTANCE         the label instance; HOST:PID
 *     labels           STACKWELL_LABELS           more labels, as zone=eu,version=1.2; none
 *     rate             STACKWELL_RATE             samples per second of a thread's CPU, 1 to 1000; 100
 *     upload_interval  STACKWELL_UPLOAD_INTERVAL  100ms to 5m; 10s
 *     proxy            STACKWELL_PROXY            a proxy's URL, or "none"; libcurl's variables, except for loopback
 *     ca_file          STACKWELL_CA_FILE          the certificates that vouch for an https server; the system's
 *
 * One set of options belongs to one thread at a time. */
typedef struct sw_options sw_options;

/* NULL when memory runs out, which the setters then report. */
SW_PUBLIC sw_options *sw_options_create(void);
SW_PUBLIC void sw_options_destroy(sw_options *options);

/* On failure the option keeps its value. */
SW_PUBLIC sw_result sw_options_set(sw_options *options, const char *name, const char *value);

/* Adds one label, whose value may hold commas. It replaces one of the same name, also one from `labels`. */
SW_PUBLIC sw_result sw_options_set_label(sw_options *options, const char *name, const char *value);

/* A process has at most one profiler at a time. Every function takes NULL for one, and then does nothing.
 * A child of fork() is not sampled and sends nothing, until it starts a profiler of its own. */
typedef struct sw_profiler sw_profiler;

/* Starts sampling, without waiting for the collector. `options` may be NULL, and may be destroyed afterwards.
 * On failure *profiler is NULL. A profiler that still runs at exit() is stopped then, with a timeout of 2 s. */
SW_PUBLIC sw_result sw_profiler_start(const sw_options *options, sw_profiler **profiler);

/* Uploads all samples so far, and waits until the collector has stored them. After a timeout the retries go on. */
SW_PUBLIC sw_result sw_profiler_flush(sw_profiler *profiler, uint32_t timeout_ms);

/* Stops sampling, uploads what is left, and frees the handle, whatever the result: no other call may be using it.
 * Returns within half a second of the timeout, and much sooner if the collector is down. */
SW_PUBLIC sw_result sw_profiler_stop(sw_profiler *profiler, uint32_t timeout_ms);

/* Totals since the start. A sample stands for 1/rate seconds of CPU. */
typedef enum {
    SW_STATISTIC_SAMPLES_RECORDED = 0,
    SW_STATISTIC_SAMPLES_DELIVERED = 1,
    SW_STATISTIC_SAMPLES_DROPPED = 2, /* missed or given up; the next batch tells the collector */
    SW_STATISTIC_FAILED_UPLOADS = 3,  /* attempts, so a batch may count several times */
    SW_STATISTIC_OVERHEAD_NS = 4      /* CPU that the library used, up to the latest batch */
} sw_statistic;

/* 0 for a statistic that this version does not know. */
SW_PUBLIC uint64_t sw_profiler_statistic(const sw_profiler *profiler, sw_statistic statistic);

#ifdef __cplusplus
}
#endif

#endif
