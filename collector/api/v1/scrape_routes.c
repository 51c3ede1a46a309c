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

static void put_target(sw_json_writer *json, const sw_target_health *health)
{
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", health->target->number);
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
    sw_target_health health;
    for (size_t i = 0; sw_scraper_get_health(request->collector->scraper, i, &health); i++) {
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
