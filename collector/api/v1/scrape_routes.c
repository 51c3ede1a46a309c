#include "api/v1/scrape_routes.h"

#include "api/metrics.h"
#include "encoding/json/writer.h"
#include "scrape/scraper.h"

static const char *health_word(const sw_scrape_health *profiles, size_t count)
{
    bool any_up = false;
    bool any_down = false;
    for (size_t i = 0; i < count; i++) {
        any_up |= profiles[i].scrapes && !profiles[i].failed;
        any_down |= profiles[i].failed;
    }
    if (any_down)
        return any_up ? "partial" : "down";
    return any_up ? "up" : "unknown";
}

static void put_if_known(sw_json_writer *json, const char *name, bool known, int64_t value)
{
    if (known)
        sw_json_put_integer(json, name, value);
    else
        sw_json_put_null(json, name);
}

static void put_profile(sw_json_writer *json, const sw_scrape_health *health)
{
    sw_json_open_object(json, NULL);
    sw_json_put_text(json, "name", health->profile->name);
    sw_json_put_text(json, "health", health_word(health, 1));
    if (health->failed)
        sw_json_put_text(json, "error", health->error.detail);
    else
        sw_json_put_null(json, "error");
    put_if_known(json, "last_scrape_ns", health->scrapes, health->began_ns);
    put_if_known(json, "last_success_ns", health->last_success_ns, health->last_success_ns);
    put_if_known(json, "duration_ns", health->scrapes, health->duration_ns);
    put_if_known(json, "bytes", health->scrapes, (int64_t)health->body_bytes);
    sw_json_put_integer(json, "scrapes", health->scrapes);
    sw_json_put_integer(json, "failures", health->failures);
    sw_json_close_object(json);
}

static void put_target(sw_json_writer *json, const sw_target_health *health)
{
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", health->target->number);
    sw_json_put_text(json, "url", health->target->url);
    sw_json_open_object(json, "labels");
    sw_label label;
    for (sw_cursor at = sw_cursor_over(health->target->series); sw_labels_next(&at, &label);) {
        sw_json_put_name(json, label.name);
        sw_json_put_string(json, NULL, label.value);
    }
    sw_json_close_object(json);
    sw_json_put_integer(json, "interval_ns", health->target->interval_ns);
    sw_json_put_text(json, "health", health_word(health->profiles, health->profile_count));
    sw_json_open_array(json, "profiles");
    for (size_t i = 0; i < health->profile_count; i++)
        put_profile(json, &health->profiles[i]);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static sw_status get_targets(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_slice wanted = sw_request_parameter(request, "health");
    if (wanted.size && !sw_slice_is(wanted, "up") && !sw_slice_is(wanted, "partial") && !sw_slice_is(wanted, "down") &&
        !sw_slice_is(wanted, "unknown"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "health is up, partial, down or unknown");
    sw_scraper *scraper = sw_subsystem_state(request->collector, &sw_scrape_subsystem);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_open_array(&json, "targets");
    sw_target_health health;
    for (size_t i = 0; sw_scraper_get_health(scraper, i, &health); i++) {
        if (sw_slice_is(request->tenant, health.target->tenant) &&
            (wanted.size == 0 || sw_slice_is(wanted, health_word(health.profiles, health.profile_count))))
            put_target(&json, &health);
    }
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/targets", .parameters = "health", .handle = get_targets},
};

const sw_route_group sw_scrape_routes = {routes, SW_COUNT(routes)};

/* A target's text holds no control characters. */
static void put_metric_label(sw_buffer *out, const char *name, sw_slice value)
{
    sw_buffer_printf(out, ",%s=\"", name);
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] == '"' || value.data[i] == '\\')
            sw_buffer_put_byte(out, '\\');
        sw_buffer_put_byte(out, value.data[i]);
    }
    sw_buffer_put_byte(out, '"');
}

/* /metrics is the same for every tenant, so where there are several a target is only a number. */
static void write_health(sw_scraper *scraper, sw_buffer *out)
{
    sw_metric_describe(out, "stackwell_scrape_up", "gauge",
                       "Whether the last scrape of a target's profile was stored.");
    sw_target_health health;
    for (size_t i = 0; sw_scraper_get_health(scraper, i, &health); i++) {
        for (const sw_scrape_health *each = health.profiles; each < health.profiles + health.profile_count; each++) {
            if (each->scrapes == 0)
                continue;
            sw_buffer_printf(out, "stackwell_scrape_up{target=\"%zu\",profile=\"%s\"", health.target->number,
                             each->profile->name);
            if (!sw_scraper_has_tenants(scraper)) {
                put_metric_label(out, "service", sw_labels_find(health.target->series, sw_text(SW_SERVICE_LABEL)));
                put_metric_label(out, "url", sw_text(health.target->url));
            }
            sw_buffer_printf(out, "} %d\n", !each->failed);
        }
    }
}

static void write_metrics(void *state, sw_buffer *out)
{
    if (!state)
        return;
    size_t count = 0;
    uint64_t scrapes = 0;
    uint64_t failures = 0;
    for (sw_target_health health; sw_scraper_get_health(state, count, &health); count++) {
        for (size_t i = 0; i < health.profile_count; i++) {
            scrapes += health.profiles[i].scrapes;
            failures += health.profiles[i].failures;
        }
    }
    sw_metric_put(out, "stackwell_scrape_targets", count, "Targets that are scraped.");
    sw_metric_put(out, "stackwell_scrapes_total", scrapes, "Scrapes of one profile that have ended.");
    sw_metric_put(out, "stackwell_scrape_failures_total", failures, "Scrapes of which nothing was stored.");
    write_health(state, out);
}

static sw_status start(struct sw_collector *collector, void **state, sw_error *error)
{
    sw_scraper *scraper = NULL;
    sw_status status = sw_scraper_start(collector, &scraper, error);
    *state = scraper;
    return status;
}

static void stop(void *state)
{
    sw_scraper_stop(state);
}

const sw_subsystem sw_scrape_subsystem = {.start = start, .stop = stop, .write_metrics = write_metrics};
