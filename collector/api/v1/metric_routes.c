/* A tenant's own figures, in Prometheus's text format. */
#include "api/metrics.h"
#include "api/route_table.h"
#include "api/v1/query_params.h"
#include "base/clock.h"
#include "query/inventory/service_figures.h"
#include "watch/findings/findings.h"

#define WINDOW (5 * SW_MINUTE)
/* Uploads come after what they record, so a window that ended now would always fall short. */
#define WINDOW_LAG SW_MINUTE

static const struct {
    const char *name;
    const char *detail; /* the label that has it */
    const char *help;
} metrics[SW_FIGURE_KINDS] = {
    {"stackwell_service_cpu_cores", NULL, "CPU of all instances, as a mean over five minutes."},
    {"stackwell_service_memory_bytes", "source", "Memory in use by all instances, as a mean over five minutes."},
    {"stackwell_service_render_frames", NULL, "Render frames with a budget in five minutes."},
    {"stackwell_service_slow_render_frames", NULL, "Those that were over it."},
    {"stackwell_service_crashes", NULL, "Crashes and reported errors in five minutes."},
    {"stackwell_function_cpu_cores", "function", "CPU of a function and what it calls, as a mean over five minutes."},
};

static void put_sample(sw_buffer *out, const char *name, sw_slice service, const char *label, sw_slice detail,
                       double value)
{
    sw_buffer_printf(out, "%s{", name);
    sw_metrics_put_label(out, "service_name", service);
    if (label)
        sw_metrics_put_label(out, label, detail);
    sw_buffer_printf(out, "} %.15g\n", value);
}

static sw_status write_figures(const sw_request *request, int64_t until_ns, sw_buffer *out, sw_error *error)
{
    const sw_collector_options *options = &request->collector->options;
    sw_selection selection = sw_request_selection(request, (sw_range){until_ns - WINDOW, until_ns});
    sw_coverage coverage = {0};
    sw_service_figures figures = {0};
    sw_status status = sw_service_figures_query(&selection, options->metric_functions, options->metric_function_count,
                                                &coverage, &figures, error);
    for (sw_figure_kind kind = 0; status == SW_OK && kind < SW_FIGURE_KINDS; kind++) {
        sw_metrics_describe(out, metrics[kind].name, "gauge", metrics[kind].help);
        for (size_t i = 0; i < figures.items.count; i++) {
            const sw_service_figure *figure = &figures.items.items[i];
            if (figure->kind == kind)
                put_sample(out, metrics[kind].name, figure->service, metrics[kind].detail, figure->detail,
                           figure->value);
        }
    }
    sw_metrics_describe(out, "stackwell_services_complete", "gauge", "0 if the figures are known to lack something.");
    sw_buffer_printf(out, "stackwell_services_complete %d\n", sw_coverage_is_complete(&coverage));
    sw_service_figures_free(&figures);
    sw_coverage_free(&coverage);
    return status == SW_OK && out->failed ? SW_FAIL_MEMORY(error) : status;
}

/* The window moves once a minute, so however many scrape, and however often, it is read once. */
static sw_status write_latest_figures(const sw_request *request, sw_buffer *out, sw_error *error)
{
    sw_kept_metrics *kept = sw_registry_find(&request->collector->kept_metrics, request->tenant,
                                             &(sw_kept_metrics){.lock = PTHREAD_MUTEX_INITIALIZER}, sizeof *kept);
    if (!kept)
        return SW_FAIL_MEMORY(error);
    int64_t until_ns = sw_time_floor(request->now_ns, SW_MINUTE) - WINDOW_LAG;
    sw_status status = SW_OK;
    pthread_mutex_lock(&kept->lock);
    if (kept->until_ns != until_ns) {
        sw_buffer_clear(&kept->text);
        status = write_figures(request, until_ns, &kept->text, error);
        kept->until_ns = status == SW_OK ? until_ns : 0;
    }
    if (status == SW_OK)
        sw_buffer_put(out, sw_buffer_slice(&kept->text));
    pthread_mutex_unlock(&kept->lock);
    return status;
}

static int compare_series(const void *left, const void *right)
{
    const sw_finding_record *a = left;
    const sw_finding_record *b = right;
    int order = strcmp(a->service, b->service);
    return order ? order : SW_ORDER(a->kind, b->kind);
}

static sw_status write_open_findings(const sw_request *request, sw_buffer *out, sw_error *error)
{
    static const char name[] = "stackwell_service_open_findings";
    sw_findings_spec spec = {.range = SW_ALL_TIME, .states = SW_BIT(SW_STATE_OPEN), .listing.limit = SIZE_MAX};
    sw_finding_list list = {0};
    sw_status status = sw_findings_list(request->collector->findings, request->tenant, &spec, &list, error);
    SW_VEC_SORT(&list.findings, compare_series);
    sw_metrics_describe(out, name, "gauge", "Findings that are neither over nor muted.");
    for (size_t first = 0, end = 0; first < list.findings.count; first = end) {
        const sw_finding_record *finding = &list.findings.items[first];
        while (end < list.findings.count && compare_series(finding, &list.findings.items[end]) == 0)
            end++;
        put_sample(out, name, sw_text(finding->service), "kind", sw_text(sw_finding_kind_names[finding->kind]),
                   (double)(end - first));
    }
    sw_finding_list_free(&list);
    return status;
}

static sw_status get_metrics(const sw_request *request, sw_response *response, sw_error *error)
{
    response->content_type = SW_METRICS_CONTENT_TYPE;
    int64_t until_ns = SW_ABSENT;
    SW_TRY(sw_request_time(request, "until", &until_ns, error));
    SW_TRY(until_ns == SW_ABSENT ? write_latest_figures(request, &response->body, error)
                                 : write_figures(request, SW_MAX(until_ns, 0), &response->body, error));
    return write_open_findings(request, &response->body, error);
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/metrics", .parameters = "until", .handle = get_metrics},
};

const sw_route_group sw_metric_routes = {routes, SW_COUNT(routes)};
