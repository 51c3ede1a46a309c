/* A make-believe photo gallery that uses all of the instrumentation, and has something for every query to find.
 *
 *     STACKWELL_SERVER=http://127.0.0.1:4040 gallery VERSION [SECONDS]
 *
 * Two threads serve requests, one draws, and two keep house, in under a tenth of a core. Version 1.1 is the bad
 * release: resize_image takes longer, so more render frames are late, and remember_session leaks.
 * It runs until SIGTERM or SIGINT. SIGUSR1 makes its next request follow a null pointer, and SIGUSR2 makes it abort. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <stackwell.h>

/* A function that is inlined, or jumped to, would be missing from stacks. */
#if defined(__clang__)
#define SEEN __attribute__((noinline, disable_tail_calls))
#else
#define SEEN __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define MILLISECOND_NS 1000000L
#define RENDER_BUDGET_NS (1000 * MILLISECOND_NS / 30)
#define THUMBNAIL_BYTES (192 << 10)
#define THUMBNAILS_MAX 256
#define SESSION_BYTES (16 << 10)
#define SESSIONS_MAX 16384

static bool is_bad_release;
static atomic_bool stopping;
static atomic_int crash_wanted;

static pthread_mutex_t catalog_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t disk_lock = PTHREAD_MUTEX_INITIALIZER;

/* The catalog's lock guards these. */
static void *thumbnails[THUMBNAILS_MAX];
static size_t thumbnail_count;
static void *volatile sessions[SESSIONS_MAX];
static size_t session_count;

static unsigned random_below(unsigned limit)
{
    return (unsigned)random() % limit; /* NOLINT(cert-msc30-c,cert-msc50-cpp): nothing is secret. */
}

static void rest(long duration_ms)
{
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * MILLISECOND_NS}, NULL);
}

/* Stands for real work, of about this many microseconds. It is a macro because debug information names even an inlined
 * function, which would then have all the time. */
#define WORK(duration_us)                                                        \
    do {                                                                         \
        uint64_t state = 1;                                                      \
        for (unsigned step = 400 * (duration_us); step > 0; step--)              \
            state = (state ^ state >> 29) * UINT64_C(0x9e3779b97f4a7c15) + step; \
        __asm__ volatile("" : : "r"(state));                                     \
    } while (0)

SEEN static void parse_request(void)
{
    SW_SPAN_WITH_CPU("parse");
    void *volatile headers = malloc(30000);
    WORK(250);
    free(headers);
}

SEEN static void decode_jpeg(void)
{
    WORK(900);
}

SEEN static void resize_image(void)
{
    WORK(is_bad_release ? 1700 : 700);
}

SEEN static void make_thumbnail(void)
{
    SW_SPAN_WITH_CPU("thumbnail");
    decode_jpeg();
    resize_image();
}

SEEN static void cache_thumbnail(void)
{
    pthread_mutex_lock(&catalog_lock);
    if (thumbnail_count < THUMBNAILS_MAX)
        thumbnails[thumbnail_count++] = malloc(THUMBNAIL_BYTES);
    pthread_mutex_unlock(&catalog_lock);
}

SEEN static void remember_session(void)
{
    void *session = malloc(SESSION_BYTES);
    pthread_mutex_lock(&catalog_lock);
    if (is_bad_release && session_count < SESSIONS_MAX)
        sessions[session_count++] = session;
    else
        free(session);
    pthread_mutex_unlock(&catalog_lock);
}

SEEN static void rank_results(void)
{
    WORK(900);
}

SEEN static void search_catalog(void)
{
    SW_SPAN_WITH_CPU("search");
    pthread_mutex_lock(&catalog_lock);
    WORK(400);
    pthread_mutex_unlock(&catalog_lock);
    rank_results();
}

SEEN static void encode_reply(void)
{
    SW_SPAN_WITH_CPU("encode");
    WORK(350);
}

SEEN __attribute__((no_sanitize("undefined"))) static void apply_filter(volatile int *strength)
{
    *strength = 1; /* NOLINT(clang-analyzer-core.NullDereference): the crash that was asked for. */
}

SEEN static void check_album(void)
{
    abort();
}

SEEN static void handle_request(void)
{
    uint8_t ids[24];
    for (size_t at = 0; at < sizeof ids; at++)
        ids[at] = (uint8_t)random_below(256);
    sw_scope trace = sw_trace_begin(ids, ids + 16);
    bool is_search = random_below(3) == 0;
    sw_label_begin("route", is_search ? "/search" : "/photo");
    sw_scope request = sw_span_begin_with_cpu("request");

    parse_request();
    remember_session();
    int crash = atomic_exchange(&crash_wanted, 0);
    if (crash == SIGUSR1)
        apply_filter(NULL);
    if (crash == SIGUSR2)
        check_album();
    if (is_search) {
        search_catalog();
    } else {
        make_thumbnail();
        cache_thumbnail();
    }
    encode_reply();

    sw_span_end(request);
    sw_label_end(trace); /* and the label that began after it */
    sw_counter_add("requests", 1);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "server");
    while (!stopping) {
        handle_request();
        rest(40 + random_below(160));
    }
    return unused;
}

SEEN static void lay_out(void)
{
    SW_SPAN_WITH_CPU("layout");
    WORK(200);
}

SEEN static void paint(void)
{
    SW_SPAN_WITH_CPU("paint");
    WORK(350);
}

/* The stutter: a new row's thumbnails are made on the drawing thread. */
SEEN static void load_visible_row(void)
{
    SW_SPAN_WITH_CPU("load row");
    for (unsigned count = 8 + random_below(18); count; count--)
        make_thumbnail();
}

SEEN static void draw(void)
{
    static const char *const causes[] = {"animation", "animation", "scroll", "hover"};
    bool has_new_row = random_below(75) == 0;
    sw_scope render_frame = sw_render_frame_begin(RENDER_BUDGET_NS);
    sw_render_frame_cause(has_new_row ? "new row" : causes[random_below(4)]);
    if (has_new_row)
        load_visible_row();
    lay_out();
    paint();
    sw_render_frame_end(render_frame);
}

static void *render(void *unused)
{
    pthread_setname_np(pthread_self(), "render");
    while (!stopping) {
        draw();
        rest(RENDER_BUDGET_NS / MILLISECOND_NS);
    }
    return unused;
}

/* The contention: the catalog stays locked while this waits for the disk. */
SEEN static void save_catalog(void)
{
    pthread_mutex_lock(&catalog_lock);
    pthread_mutex_lock(&disk_lock);
    rest(30);
    pthread_mutex_unlock(&disk_lock);
    pthread_mutex_unlock(&catalog_lock);
}

SEEN static void evict_thumbnails(void)
{
    sw_scope pause = sw_pause_begin("cache eviction");
    pthread_mutex_lock(&catalog_lock);
    while (thumbnail_count > 16) {
        free(thumbnails[--thumbnail_count]);
        WORK(200);
    }
    pthread_mutex_unlock(&catalog_lock);
    sw_pause_end(pause);
}

static void *keep_house(void *unused)
{
    pthread_setname_np(pthread_self(), "housekeeper");
    for (unsigned round = 1; !stopping; round++) {
        save_catalog();
        pthread_mutex_lock(&catalog_lock);
        sw_gauge_set("cache_bytes", (double)thumbnail_count * THUMBNAIL_BYTES);
        pthread_mutex_unlock(&catalog_lock);
        if (round % 8 == 0)
            evict_thumbnails();
        rest(300 + random_below(300));
    }
    return unused;
}

SEEN static void back_up_photos(void)
{
    pthread_mutex_lock(&disk_lock);
    rest(150);
    pthread_mutex_unlock(&disk_lock);
    sw_mark("backup done");
}

static void *back_up(void *unused)
{
    pthread_setname_np(pthread_self(), "backup");
    while (!stopping) {
        back_up_photos();
        rest(200 + random_below(400));
    }
    return unused;
}

static sw_profiler *start_profiler(const char *version)
{
    /* Options that are not set here, such as the server, come from the environment. */
    sw_options *options = sw_options_create();
    sw_options_set_label(options, "version", version);
    sw_options_set(options, "heap", "true");
    sw_options_set(options, "contention", "true");
    sw_options_set(options, "crashes", "true");
    sw_profiler *profiler;
    if (sw_profiler_start(options, &profiler) != SW_RESULT_OK)
        fprintf(stderr, "gallery: running without a profiler: %s\n", sw_result_detail());
    sw_options_destroy(options);
    sw_mutex_set_name(&catalog_lock, "catalog");
    sw_mutex_set_name(&disk_lock, "disk");
    return profiler;
}

static void take_signal(int number)
{
    if (number == SIGUSR1 || number == SIGUSR2)
        crash_wanted = number;
    else
        stopping = true;
}

int main(int argc, char **argv)
{
    char *rest_of_number = "";
    long seconds = argc > 2 ? strtol(argv[2], &rest_of_number, 10) : 0;
    if (argc < 2 || argc > 3 || *argv[1] == '-' || *rest_of_number || seconds < 0 || seconds > 86400) {
        fprintf(stderr, "usage: gallery VERSION [SECONDS]\nVersion 1.1 is slower than any other, and leaks.\n");
        return 2;
    }
    is_bad_release = strcmp(argv[1], "1.1") == 0;
    srandom((unsigned)getpid());
    const int signals[] = {SIGTERM, SIGINT, SIGALRM, SIGUSR1, SIGUSR2};
    for (size_t at = 0; at < sizeof signals / sizeof *signals; at++)
        sigaction(signals[at], &(struct sigaction){.sa_handler = take_signal}, NULL);
    alarm((unsigned)seconds);

    sw_profiler *profiler = start_profiler(argv[1]);
    void *(*const jobs[])(void *) = {serve, serve, render, keep_house, back_up};
    pthread_t threads[sizeof jobs / sizeof *jobs];
    size_t started = 0;
    while (started < sizeof jobs / sizeof *jobs && pthread_create(&threads[started], NULL, jobs[started], NULL) == 0)
        started++;
    for (size_t at = 0; at < started; at++)
        pthread_join(threads[at], NULL);

    if (sw_profiler_stop(profiler, 5000) != SW_RESULT_OK)
        fprintf(stderr, "gallery: the profile is incomplete: %s\n", sw_result_detail());
    return started == sizeof jobs / sizeof *jobs ? 0 : 1;
}
