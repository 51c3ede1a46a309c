/* libstackwell: samples every thread of this process, records what the program marks, and uploads both to a Stackwell
 * collector.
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

/* Records nothing until sw_profiler_resume; calls do not nest. Spans that are open are cut here, and a render frame is
 * left unfinished, so time in the background makes nothing look slow. Queries report the time as paused_ns. */
SW_PUBLIC void sw_profiler_pause(sw_profiler *profiler);
SW_PUBLIC void sw_profiler_resume(sw_profiler *profiler);

/* Totals since the start. A sample stands for 1/rate seconds of CPU. */
typedef enum {
    SW_STATISTIC_SAMPLES_RECORDED = 0,
    SW_STATISTIC_SAMPLES_DELIVERED = 1,
    SW_STATISTIC_SAMPLES_DROPPED = 2, /* had no room, or given up; the next batch tells the collector */
    SW_STATISTIC_FAILED_UPLOADS = 3,  /* attempts, so a batch may count several times */
    SW_STATISTIC_OVERHEAD_NS = 4      /* CPU that the library used, up to the latest batch */
} sw_statistic;

/* 0 for a statistic that this version does not know. */
SW_PUBLIC uint64_t sw_profiler_statistic(const sw_profiler *profiler, sw_statistic statistic);

/* Instrumentation. It needs no handle, and goes to whichever profiler is running, also a preloaded one. While none is
 * recording, each inline call costs a load and a branch. No call blocks, fails or changes errno.
 *
 * A name says what kind of thing happened: a process may use 4,096, of up to 255 bytes, and further ones become
 * "(other)". What differs with each request belongs in a label. */

/* What a begin call returns, to be given to its end call on the same thread or lane. 0 if nothing is being recorded.
 * Ending 0, or what has already ended, does nothing. */
typedef uint64_t sw_scope;

/* For the inline functions below, which are the ones to call. */
SW_PUBLIC extern int sw_recording_flag;
SW_PUBLIC sw_scope sw_record_span_begin(const char *name, int with_cpu);
SW_PUBLIC void sw_record_span_end(sw_scope span);
SW_PUBLIC sw_scope sw_record_label_begin(const char *name, const char *value);
SW_PUBLIC sw_scope sw_record_trace_begin(const uint8_t *trace_id, const uint8_t *span_id);
SW_PUBLIC void sw_record_label_end(sw_scope label);
SW_PUBLIC sw_scope sw_record_render_frame_begin(int64_t budget_ns);
SW_PUBLIC void sw_record_render_frame_cause(const char *name);
SW_PUBLIC void sw_record_render_frame_end(sw_scope render_frame);
SW_PUBLIC sw_scope sw_record_pause_begin(const char *name);
SW_PUBLIC void sw_record_pause_end(sw_scope pause);
SW_PUBLIC void sw_record_counter(const char *name, int64_t amount);
SW_PUBLIC void sw_record_gauge(const char *name, double level);
SW_PUBLIC void sw_record_mark(const char *name);

/* Not 0 while a profiler records. Saves working out an argument that would be ignored. */
static inline int sw_is_recording(void)
{
    return __atomic_load_n(&sw_recording_flag, __ATOMIC_RELAXED);
}

/* A span has its wall time and, with the option `heap`, the bytes that it allocated. Spans nest, 256 deep at most. */
static inline sw_scope sw_span_begin(const char *name)
{
    return sw_is_recording() ? sw_record_span_begin(name, 0) : 0;
}

/* Also measures the thread's CPU time, for two system calls more. */
static inline sw_scope sw_span_begin_with_cpu(const char *name)
{
    return sw_is_recording() ? sw_record_span_begin(name, 1) : 0;
}

/* Spans that are still open inside it end too, and are marked as cut. */
static inline void sw_span_end(sw_scope span)
{
    if (span)
        sw_record_span_end(span);
}

/* Until its end, this thread's or lane's samples, spans, render frames, pauses, waits, counters and marks have the
 * attribute `name`, by which queries select and group. A value keeps 128 bytes, and all labels in force about 500. */
static inline sw_scope sw_label_begin(const char *name, const char *value)
{
    return sw_is_recording() ? sw_record_label_begin(name, value) : 0;
}

/* Sets the labels trace_id and span_id, in lower-case hex, from a distributed trace's 16 and 8 bytes. Either may be
 * NULL. sw_label_end ends both. */
static inline sw_scope sw_trace_begin(const uint8_t *trace_id, const uint8_t *span_id)
{
    return sw_is_recording() ? sw_record_trace_begin(trace_id, span_id) : 0;
}

/* Labels that began after it end too. */
static inline void sw_label_end(sw_scope label)
{
    if (label)
        sw_record_label_end(label);
}

/* Goes around the work of one render frame, without the wait for the next. A budget of 0 means none. A thread has one
 * at a time: one that is still open is left unfinished. */
static inline sw_scope sw_render_frame_begin(int64_t budget_ns)
{
    return sw_is_recording() ? sw_record_render_frame_begin(budget_ns) : 0;
}

/* Says why this thread's open render frame runs, or else its next one. Each keeps 8 different causes. */
static inline void sw_render_frame_cause(const char *name)
{
    if (sw_is_recording())
        sw_record_render_frame_cause(name);
}

static inline void sw_render_frame_end(sw_scope render_frame)
{
    if (render_frame)
        sw_record_render_frame_end(render_frame);
}

/* Goes around a stop of the program's own work, such as a garbage collection. One inside another is part of that. */
static inline sw_scope sw_pause_begin(const char *name)
{
    return sw_is_recording() ? sw_record_pause_begin(name) : 0;
}

static inline void sw_pause_end(sw_scope pause)
{
    if (pause)
        sw_record_pause_end(pause);
}

/* Amounts are added up in the process, so a counter may be called at any rate. */
static inline void sw_counter_add(const char *name, int64_t amount)
{
    if (sw_is_recording())
        sw_record_counter(name, amount);
}

/* One reading of a level of the whole process. A level that is not finite is ignored. */
static inline void sw_gauge_set(const char *name, double level)
{
    if (sw_is_recording())
        sw_record_gauge(name, level);
}

/* Something happened on this thread, now. */
static inline void sw_mark(const char *name)
{
    if (sw_is_recording())
        sw_record_mark(name);
}

/* Statements that begin a span or a label, and end it with the enclosing block, also when an exception leaves that. */
#define SW_SPAN(name) SW_SCOPED(sw_span_cleanup, __COUNTER__, sw_span_begin(name))
#define SW_SPAN_WITH_CPU(name) SW_SCOPED(sw_span_cleanup, __COUNTER__, sw_span_begin_with_cpu(name))
#define SW_LABEL(name, value) SW_SCOPED(sw_label_cleanup, __COUNTER__, sw_label_begin(name, value))

#define SW_SCOPED(end, number, begin) SW_SCOPED_VARIABLE(end, number, begin)
#define SW_SCOPED_VARIABLE(end, number, begin) \
    const sw_scope sw_scope_##number __attribute__((cleanup(end), unused)) = (begin)

static inline void sw_span_cleanup(const sw_scope *span)
{
    sw_span_end(*span);
}

static inline void sw_label_cleanup(const sw_scope *label)
{
    sw_label_end(*label);
}

/* A lane holds the open spans and the labels of one coroutine, so that they follow it from thread to thread, and its
 * spans count only the time that it runs. Lanes outlive profilers. Every function takes NULL for one. */
typedef struct sw_lane sw_lane;

/* Starts suspended. Many may have one name. NULL when memory runs out. */
SW_PUBLIC sw_lane *sw_lane_create(const char *name);

/* The calling thread runs the lane from now until it suspends it. It may resume another meanwhile. */
SW_PUBLIC void sw_lane_resume(sw_lane *lane);
SW_PUBLIC void sw_lane_suspend(sw_lane *lane);

/* The lane must not be running on another thread. */
SW_PUBLIC void sw_lane_destroy(sw_lane *lane);

/* With the option `contention`, waits for the pthread mutex at this address show `name` in place of the address.
 * 256 mutexes can have a name at once, and NULL takes it away. May be called before a profiler starts. */
SW_PUBLIC void sw_mutex_set_name(const void *mutex, const char *name);

/* A supervisor, such as `stackwell run`, names and uploads the samples of processes that have the library preloaded, so
 * that they need no thread for it. It also uploads what other processes leave in the spool. It records nothing of
 * itself. Its options must be the same as theirs. */
typedef struct sw_supervisor sw_supervisor;

/* On failure *supervisor is NULL. */
SW_PUBLIC sw_result sw_supervisor_start(const sw_options *options, sw_supervisor **supervisor);

/* For a caller all of whose children are to be profiled: the CPU of descendants that the library does not reach then
 * counts too, and they are sampled from outside if they can be. Call it before sw_supervisor_address. */
SW_PUBLIC void sw_supervisor_count_descendants(sw_supervisor *supervisor);

/* Hears of each file with a build id that has code in a batch, for every batch. `readable_path` opens that file in this
 * process, during the call. It is called on the supervisor's thread, must not wait, and must not call the library. */
typedef void sw_code_listener(void *context, const char *path, const char *readable_path, const char *build_id);
SW_PUBLIC void sw_supervisor_watch_code(sw_supervisor *supervisor, sw_code_listener *listener, void *context);

/* The value of the variable STACKWELL_SUPERVISOR for those processes. Valid until the supervisor stops. */
SW_PUBLIC const char *sw_supervisor_address(const sw_supervisor *supervisor);

/* These sample running processes from outside, through perf events, which the kernel must permit: a process with all
 * the threads and descendants that it has or will have, or whatever runs in a cgroup's directory and below it. Each may
 * be called several times, but one supervisor takes either processes or cgroups. They keep a descriptor for each
 * present thread on each processor. After a failure the detail says what is needed. */
SW_PUBLIC sw_result sw_supervisor_attach(sw_supervisor *supervisor, int32_t process_id);
SW_PUBLIC sw_result sw_supervisor_attach_cgroup(sw_supervisor *supervisor, const char *directory);

/* 0 once all the processes that it was attached to have ended, or the cgroups have been removed. */
SW_PUBLIC int sw_supervisor_is_attached(sw_supervisor *supervisor);

/* Says that a process has just ended, by that signal or else with 0. Call it before the process is waited for (see
 * WNOWAIT), while its CPU clock can be read. With `crashes` on, one that crashed or was killed and saved no report gets
 * one without a stack. */
SW_PUBLIC void sw_supervisor_report_signal(sw_supervisor *supervisor, int32_t process_id, int signal_number);

/* Uploads what is there now, and frees the handle, whatever the result. What is not delivered stays in the spool.
 * Processes that still run are left to a supervisor in the background, which ends after them. */
SW_PUBLIC sw_result sw_supervisor_stop(sw_supervisor *supervisor, uint32_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
