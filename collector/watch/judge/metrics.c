#include "watch/judge/metrics.h"

#include "base/clock.h"

const sw_metric sw_metrics[SW_METRICS] = {
    [SW_METRIC_SLOW_FRAMES] = {SW_TABLE_RENDER_FRAMES, NULL, "render frames", 0.01, 0.01, 1},
    [SW_METRIC_CPU] = {SW_TABLE_SAMPLES, "cpu", "CPU", 0.005, 100 * SW_MICROSECOND, 1},
    [SW_METRIC_WALL] = {SW_TABLE_SAMPLES, "wall", "time", 0.005, 100 * SW_MICROSECOND, 1},
    [SW_METRIC_SAMPLES] = {SW_TABLE_SAMPLES, "samples", "time", 0.005, 0, 1},
    [SW_METRIC_ALLOCATION] = {SW_TABLE_SAMPLES, "alloc_space", "memory", 0.02, 10 << 10, 1},
    [SW_METRIC_MUTEX_DELAY] = {SW_TABLE_SAMPLES, "delay", "time waiting for locks", 0.05, 2 * SW_MILLISECOND, 2},
    [SW_METRIC_WAITS] = {SW_TABLE_WAITS, NULL, "time waiting for locks", 0.2, 10 * SW_MILLISECOND, 2},
    [SW_METRIC_GOROUTINES] = {SW_TABLE_SAMPLES, "goroutine", "goroutines", 0.02, 20, 1},
    [SW_METRIC_HEAP] = {SW_TABLE_SAMPLES, "inuse_space", "memory", 0.01, 2 << 20, 1},
};

int sw_metric_find(sw_metric_id metric, const sw_layout *layout)
{
    if (!sw_metrics[metric].type)
        return -1;
    sw_type_kind kind = metric >= SW_FIRST_LEVEL_METRIC ? SW_KIND_LEVEL : SW_KIND_AMOUNT;
    int found = sw_layout_find(layout, sw_text(sw_metrics[metric].type));
    if (found < 0 && metric == SW_METRIC_GOROUTINES)
        found = sw_layout_find(layout, sw_text("goroutines"));
    /* Go's block profile is mostly goroutines that wait for work. */
    if (found < 0 || layout->types[found].kind != kind ||
        (metric == SW_METRIC_MUTEX_DELAY && sw_slice_is(layout->profile, "block")))
        return -1;
    return found;
}

uint32_t sw_metrics_prefer(uint32_t metrics)
{
    uint32_t times = metrics & SW_TIME_METRICS;
    if (metrics & SW_BIT(SW_METRIC_MUTEX_DELAY))
        metrics &= ~SW_BIT(SW_METRIC_WAITS);
    return (metrics & ~times) | (times & -times);
}

uint32_t sw_metrics_of(const sw_visit *visit)
{
    uint32_t metrics = 0;
    for (sw_metric_id metric = 0; metric < SW_METRICS; metric++) {
        if (sw_metrics[metric].type ? sw_metric_find(metric, visit->layout) >= 0
                                    : (visit->upload->tables & SW_BIT(sw_metrics[metric].table)) != 0)
            metrics |= SW_BIT(metric);
    }
    return sw_metrics_prefer(metrics);
}

bool sw_is_runtime_code(sw_slice name)
{
    static const char *const prefixes[] = {"runtime.",
                                           "runtime/",
                                           "internal/",
                                           "sync.",
                                           "time.Sleep",
                                           "gcBgMarkWorker",
                                           "(garbage collector)",
                                           "operator new",
                                           "__libc_",
                                           "_int_",
                                           "pthread_",
                                           "__pthread_",
                                           "__rust_",
                                           "alloc::",
                                           "std::",
                                           "__gnu_cxx::",
                                           "java.util.concurrent.",
                                           "jdk.internal."};
    static const char *const names[] = {"malloc",         "calloc",        "realloc", "free",
                                        "posix_memalign", "aligned_alloc", "strdup"};
    for (size_t i = 0; i < SW_COUNT(prefixes); i++) {
        if (sw_slice_starts_with(name, prefixes[i]))
            return true;
    }
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        if (sw_slice_is(name, names[i]))
            return true;
    }
    return false;
}

bool sw_is_idle_code(sw_metric_id metric, sw_slice name)
{
    static const char *const endings[] = {"sleep", "Sleep", "wait", "Wait", "poll", "select", "park", "accept"};
    for (size_t i = 0; (metric == SW_METRIC_WALL || metric == SW_METRIC_SAMPLES) && i < SW_COUNT(endings); i++) {
        if (sw_slice_ends_with(name, endings[i]))
            return true;
    }
    return sw_slice_is(name, "(idle)") || sw_slice_is(name, SW_NOT_SAMPLED);
}
