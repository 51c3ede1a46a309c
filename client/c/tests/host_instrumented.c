/* Uses the instrumentation calls as programs do. Usage: host_instrumented SCENARIO */
#include "host.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define SECOND_NS INT64_C(1000000000)
#define HOUR_NS (3600 * SECOND_NS)

static sw_profiler *profiler;

/* While it is set, this program and the library see clocks that are that far behind. */
static _Atomic time_t seconds_behind;

int read_clock_behind(clockid_t clock, struct timespec *now) __asm__("clock_gettime");

int read_clock_behind(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME)
        now->tv_sec -= seconds_behind;
    return result;
}

BURNER(burn_in_parse)
BURNER(burn_in_query)
BURNER(burn_in_download)
BURNER(burn_in_scheduler)
BURNER(burn_in_quick_layout)
BURNER(burn_in_slow_layout)
BURNER(burn_unrecorded)

static void serve(const char *route)
{
    SW_LABEL("route", route);
    SW_SPAN_WITH_CPU("request");
    {
        SW_SPAN("handler");
        sw_scope parse = sw_span_begin_with_cpu("parse");
        void *volatile block = malloc(3000);
        free(block);
        burn_in_parse(20);
        sw_span_end(parse);
    }
    sw_scope query = sw_span_begin_with_cpu("query");
    burn_in_query(40);
    sleep_ms(5);
    sw_span_end(query);
    sw_counter_add("requests", 1);
}

static void spans(void)
{
    for (int round = 0; round < 3; round++)
        serve("/cart");
    sw_scope trace = sw_trace_begin((const uint8_t *)"\x01\x23\x45\x67\x89\xab\xcd\xef\0\0\0\0\0\0\0\xff",
                                    (const uint8_t *)"\xfe\xdc\xba\x98\0\0\0\x01");
    serve("/search");
    sw_label_end(trace);
    serve("/search");
}

static void *leave_open(void *unused)
{
    sw_span_begin("left by its thread");
    sw_render_frame_begin(1);
    return unused;
}

static void misuse(void)
{
    errno = EDOM;
    sw_scope outer = sw_span_begin("outer");
    sw_scope inner = sw_span_begin("forgotten");
    sw_span_end(outer);
    sw_span_end(inner);
    sw_span_end(outer);
    sw_label_end(outer);
    sw_render_frame_end(outer);
    sw_pause_end(outer);
    sw_span_end(sw_span_begin(NULL));
    sw_label_end(sw_label_begin(NULL, NULL));
    sw_label_end(sw_trace_begin(NULL, NULL));
    sw_gauge_set("not a number", NAN);
    sw_lane_resume(NULL);
    sw_lane_suspend(NULL);
    sw_lane_destroy(NULL);

    char name[1000];
    for (int number = 0; number < 2; number++) {
        snprintf(name, sizeof name, "in a reused buffer %d", number);
        sw_span_end(sw_span_begin(name));
    }
    for (size_t at = 0; at < 900; at += 2)
        memcpy(name + at, "\xc3\xa9", 3);
    sw_scope label = sw_label_begin("long", name);
    sw_mark(name);
    sw_label_end(label);

    outer = sw_span_begin("deep");
    for (int depth = 1; depth < 300; depth++)
        sw_span_begin("deep");
    sw_span_end(outer);
    REQUIRE(errno == EDOM);
    pthread_join(start_thread(leave_open), NULL);
    sw_span_begin("open at the stop");
}

static ucontext_t scheduler;
static ucontext_t coroutine;
static sw_lane *lane;

static void download(void)
{
    {
        SW_LABEL("file", "atlas.png");
        SW_SPAN_WITH_CPU("download");
        burn_in_download(60);
        swapcontext(&coroutine, &scheduler);
        burn_in_download(60);
    }
    setcontext(&scheduler);
}

static void *run_coroutine(void *unused)
{
    SW_SPAN_WITH_CPU("schedule");
    sw_lane_resume(lane);
    swapcontext(&scheduler, &coroutine);
    sw_lane_suspend(lane);
    burn_in_scheduler(40);
    return unused;
}

/* The coroutine begins on one thread and ends on another. */
static void lanes(void)
{
    static char stack[256 << 10];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, download, 0);
    lane = sw_lane_create("downloader");
    run_coroutine(NULL);
    pthread_join(start_thread(run_coroutine), NULL);
    sw_lane_destroy(lane);
}

/* However busy the machine, one with the budget of an hour is within it. */
static void draw(const char *cause, void (*lay_out)(long), long duration_ms, int64_t budget_ns)
{
    sw_render_frame_cause(cause);
    sw_scope render_frame = sw_render_frame_begin(budget_ns);
    sw_render_frame_cause("vsync");
    sw_render_frame_cause("vsync");
    lay_out(duration_ms);
    sw_render_frame_end(render_frame);
}

static void slow_render_frame(void)
{
    for (int number = 0; number < 20; number++) {
        if (number == 12)
            draw("resize", burn_in_slow_layout, 120, SECOND_NS / 60);
        else
            draw("scroll", burn_in_quick_layout, 8, HOUR_NS);
    }
}

/* Rendering stops for a minute twice: between render frames, and in the middle of one, where the program says so. */
static void background(void)
{
    int64_t budget_ns = SECOND_NS * 3 / 4;
    draw("scroll", burn_in_quick_layout, 0, budget_ns);
    seconds_behind -= 60;
    draw("scroll", burn_in_quick_layout, 0, budget_ns);

    sw_scope render_frame = sw_render_frame_begin(budget_ns);
    sw_scope span = sw_span_begin("interrupted");
    sw_profiler_pause(profiler);
    seconds_behind -= 60;
    sw_profiler_resume(profiler);
    sw_span_end(span);
    sw_render_frame_end(render_frame);

    draw("scroll", burn_in_quick_layout, 0, budget_ns);
    draw("stall", sleep_ms, 800, budget_ns);
    draw("scroll", burn_in_quick_layout, 0, budget_ns);
}

static void paused(void)
{
    sw_profiler_pause(profiler);
    REQUIRE(!sw_is_recording() && !sw_span_begin("unrecorded"));
    sw_counter_add("unrecorded", 1);
    burn_unrecorded(300);
    sw_profiler_resume(profiler);
    burn_in_query(100);
}

static void *count_often(void *unused)
{
    for (int round = 0; round < 100000; round++)
        sw_counter_add("bytes", 3);
    SW_LABEL("route", "/hot");
    for (int round = 0; round < 100000; round++)
        sw_counter_add("bytes", 3);
    sw_gauge_set("queue", 4);
    return unused;
}

static void points(void)
{
    sw_mark("ready");
    sw_gauge_set("queue", 2);
    sw_scope pause = sw_pause_begin("gc");
    sw_pause_end(sw_pause_begin("inside the other"));
    sleep_ms(20);
    sw_pause_end(pause);
    pthread_t threads[] = {start_thread(count_often), start_thread(count_often)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *make_spans(void *unused)
{
    for (int round = 0; round < 50000; round++)
        sw_span_end(sw_span_begin("tiny"));
    return unused;
}

static void flood(void)
{
    pthread_t other = start_thread(make_spans);
    make_spans(NULL);
    pthread_join(other, NULL);
}

static void idle(void)
{
    getchar();
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"spans", spans},
        {"misuse", misuse},
        {"lanes", lanes},
        {"slow-render-frame", slow_render_frame},
        {"background", background},
        {"paused", paused},
        {"points", points},
        {"flood", flood},
        {"idle", idle},
        {NULL, NULL},
    };
    REQUIRE(argc >= 2 && !sw_span_begin("before the start"));
    seconds_behind = strcmp(argv[1], "background") == 0 ? 120 : 0;
    profiler = start_profiler();
    run_scenario(scenarios, argv[1]);
    stop_profiler(profiler);
    return 0;
}
