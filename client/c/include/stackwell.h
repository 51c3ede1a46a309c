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

#include <stddef.h>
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
 *     wall             STACKWELL_WALL             also sample threads that wait, which may give them EINTR; false
 *     wall_rate        STACKWELL_WALL_RATE        such samples per second and thread, 1 to 1000; 20
 *     heap             STACKWELL_HEAP             sample allocations, and follow the live heap; false
 *     heap_period      STACKWELL_HEAP_PERIOD      the mean distance between such samples, 1B to 1GiB; 512KiB
 *     contention       STACKWELL_CONTENTION       record waits for mutexes, with their holders; false
 *     contention_min   STACKWELL_CONTENTION_MIN   the shortest wait to record, 1us to 5m; 100us
 *     steering         STACKWELL_STEERING         follow the collector's orders; true
 *     max_rate         STACKWELL_MAX_RATE         the highest rate that an order may set, 1 to 1000; 1000
 *     spool_dir        STACKWELL_SPOOL_DIR        where batches wait for the collector, also across restarts; none
 *     spool_size       STACKWELL_SPOOL_SIZE       its cap, 64KiB to 4GiB; 32MiB
 *     crashes          STACKWELL_CRASHES          report the signals that kill the program; false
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

/* A transport takes the place of HTTP. It carries each batch, a Recording compressed with zstd, towards /v1/ingest. */
typedef struct {
    const void *body;
    size_t size;
    const char *client_state; /* for the header Stackwell-Client; NULL for a batch that another process left */
    uint32_t timeout_ms;
} sw_request;

#define SW_STATUS_NO_ANSWER 0   /* the batch may have arrived */
#define SW_STATUS_NOT_SENT (-1) /* it certainly has not */

typedef struct {
    int status; /* HTTP's, or one of the two above */
    uint32_t retry_after_ms;
    char text[4096]; /* the start of the collector's reply, which may hold orders, or else what went wrong */
} sw_reply;

/* Both functions run on the library's upload thread, which has the program's descriptors and no signals. `reply` starts
 * zeroed. `close`, which may be NULL, comes last, once for each profiler that started. */
typedef struct {
    void (*send)(void *context, const sw_request *request, sw_reply *reply);
    void (*close)(void *context);
    void *context;
} sw_transport;

/* Copies `transport`. NULL goes back to HTTP. */
SW_PUBLIC sw_result sw_options_set_transport(sw_options *options, const sw_transport *transport);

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

/* For a program that supervises others, such as `stackwell run`. The options name their spool, server, token and
 * service. */

/* Uploads the batches and crash reports that ended processes left in the spool. A running profiler does so by itself.
 */
SW_PUBLIC sw_result sw_spool_deliver(const sw_options *options, uint32_t timeout_ms);

/* Notes that a signal ended a process that had `crashes` on. Unless it saved a report, it gets one without a stack. */
SW_PUBLIC sw_result sw_spool_report_signal(const sw_options *options, int32_t process_id, int signal_number);

#ifdef __cplusplus
}
#endif

#endif
