/* The health of scrape targets, at /v1/targets. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/v1/query_json.h"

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

typedef struct {
    sw_json_writer *json;
    sw_slice tenant;
    sw_slice health; /* empty for any */
} listing;

static void put_target(void *context, const sw_target_health *health)
{
    const listing *wanted = context;
    sw_json_writer *json = wanted->json;
    if (!sw_slice_is(wanted->tenant, health->target->tenant) ||
        (wanted->health.size && !sw_slice_is(wanted->health, health_word(health->profiles, health->profile_count))))
        return;
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", health->number);
    sw_json_put_text(json, "url", health->target->url);
    sw_labels_write(health->target->series, "labels", json);
    sw_json_put_integer(json, "interval_ns", health->target->interval_ns);
    sw_json_put_text(json, "health", health_word(health->profiles, health->profile_count));
    sw_json_open_array(json, "profiles");
    for (size_t i = 0; i < health->profile_count; i++)
        put_profile(json, &health->profiles[i]);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static void put_problem(void *json, const sw_target_group *group)
{
    sw_json_open_object(json, NULL);
    sw_json_put_text(json, "name", group->name);
    sw_json_put_integer(json, "count", group->skipped);
    sw_json_put_text(json, "reason", group->problem);
    sw_json_close_object(json);
}

static void put_source(sw_json_writer *json, sw_discovery_source *source)
{
    sw_found_state state = sw_found_get_state(&source->found);
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", source->number);
    sw_json_put_text(json, "kind", sw_discovery_kind_names[source->kind]);
    sw_json_put_text(json, "health",
                     health_word(&(sw_scrape_health){.scrapes = state.was_tried, .failed = state.failed}, 1));
    if (state.failed)
        sw_json_put_text(json, "error", state.error.detail);
    else
        sw_json_put_null(json, "error");
    sw_json_put_integer(json, "targets", state.targets);
    sw_json_open_array(json, "skipped");
    sw_found_visit_problems(&source->found, put_problem, json);
    sw_json_close_array(json);
    sw_json_close_object(json);
}

static void put_sources(sw_json_writer *json, sw_scraper *scraper, sw_slice tenant)
{
    if (!sw_scraper_source(scraper, 0))
        return;
    sw_json_open_array(json, "discovery");
    sw_discovery_source *source = NULL;
    for (size_t i = 0; (source = sw_scraper_source(scraper, i)); i++) {
        if (sw_slice_is(tenant, source->tenant))
            put_source(json, source);
    }
    sw_json_close_array(json);
}

static sw_status get_targets(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_slice wanted = sw_request_parameter(request, "health");
    if (wanted.size && !sw_slice_is(wanted, "up") && !sw_slice_is(wanted, "partial") && !sw_slice_is(wanted, "down") &&
        !sw_slice_is(wanted, "unknown"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "health is up, partial, down or unknown");
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_open_array(&json, "targets");
    sw_scraper_visit_targets(request->collector->scraper, put_target, &(listing){&json, request->tenant, wanted});
    sw_json_close_array(&json);
    put_sources(&json, request->collector->scraper, request->tenant);
    sw_json_close_object(&json);
    sw_json_end(&json);
    return SW_OK;
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/targets", .parameters = "health", .handle = get_targets},
};

const sw_route_group sw_scrape_routes = {routes, SW_COUNT(routes)};
