/* The health of scrape targets, at /v1/targets. */
#include "api/collector.h"
#include "api/route_table.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "model/labels.h"

typedef enum {
    UP,
    PARTIAL,
    DOWN,
    UNKNOWN,
    HEALTHS,
} health_kind;

static const char *const health_names[] = {"up", "partial", "down", "unknown", NULL};

static health_kind health_of(const sw_scrape_health *profiles, size_t count)
{
    bool any_up = false;
    bool any_down = false;
    for (size_t i = 0; i < count; i++) {
        any_up |= profiles[i].scrapes && !profiles[i].failed;
        any_down |= profiles[i].failed;
    }
    if (any_down)
        return any_up ? PARTIAL : DOWN;
    return any_up ? UP : UNKNOWN;
}

static const char *health_word(const sw_scrape_health *profiles, size_t count)
{
    return health_names[health_of(profiles, count)];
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

/* A target's state at one moment, copied so that the scraper's lock is soon given back. */
typedef struct {
    size_t number;
    sw_slice url;
    sw_slice series;
    int64_t interval_ns;
    health_kind health;
    sw_slice error; /* of its first profile that fails */
    int64_t last_scrape_ns;
    const char *profiles; /* as JSON */
} target_row;

typedef struct {
    sw_slice tenant;
    health_kind wanted; /* HEALTHS for any */
    size_t counts[HEALTHS];
    SW_VEC(target_row) rows;
    sw_arena text;
    sw_buffer scratch;
    bool failed;
} listing;

static sw_slice keep(listing *list, sw_slice text)
{
    sw_slice copy = sw_arena_copy(&list->text, text);
    list->failed |= !copy.data;
    return copy;
}

static void add_target(void *context, const sw_target_health *health)
{
    listing *list = context;
    const sw_scrape_target *target = health->target;
    target_row row = {.number = health->number,
                      .interval_ns = target->interval_ns,
                      .health = health_of(health->profiles, health->profile_count),
                      .last_scrape_ns = SW_ABSENT};
    if (!sw_slice_is(list->tenant, target->tenant))
        return;
    list->counts[row.health]++;
    if (list->wanted != HEALTHS && list->wanted != row.health)
        return;
    sw_json_writer json;
    sw_buffer_clear(&list->scratch);
    sw_json_begin(&json, &list->scratch);
    sw_json_open_array(&json, NULL);
    for (const sw_scrape_health *profile = health->profiles; profile < health->profiles + health->profile_count;
         profile++) {
        put_profile(&json, profile);
        if (profile->failed && row.error.size == 0)
            row.error = keep(list, sw_text(profile->error.detail));
        if (profile->scrapes)
            row.last_scrape_ns = SW_MAX(row.last_scrape_ns, profile->began_ns);
    }
    sw_json_close_array(&json);
    sw_json_end(&json);
    row.url = keep(list, sw_text(target->url));
    row.series = keep(list, target->series);
    row.profiles = (const char *)keep(list, sw_buffer_slice(&list->scratch)).data;
    list->failed |= list->scratch.failed || !SW_VEC_PUSH(&list->rows, row);
}

static const char *const columns[] = {"number", "url", "service", "labels", "health", "error", "last_scrape", NULL};

static sw_cell cell_of(const void *context, size_t position, size_t column)
{
    static const int trouble[] = {[DOWN] = 3, [PARTIAL] = 2, [UNKNOWN] = 1, [UP] = 0};
    const target_row *row = (const target_row *)context + position;
    const sw_cell cells[] = {sw_cell_integer(-(int64_t)position),
                             sw_cell_text(row->url),
                             sw_cell_text(sw_labels_find(row->series, sw_text(SW_SERVICE_LABEL))),
                             sw_cell_labels(row->series),
                             sw_cell_integer(trouble[row->health]),
                             sw_cell_text(row->error),
                             sw_cell_integer(row->last_scrape_ns)};
    return cells[column];
}

static void put_target(sw_json_writer *json, const target_row *row)
{
    sw_json_open_object(json, NULL);
    sw_json_put_integer(json, "number", row->number);
    sw_json_put_string(json, "url", row->url);
    sw_labels_write(row->series, "labels", json);
    sw_json_put_integer(json, "interval_ns", row->interval_ns);
    sw_json_put_text(json, "health", health_names[row->health]);
    put_if_known(json, "last_scrape_ns", row->last_scrape_ns != SW_ABSENT, row->last_scrape_ns);
    sw_json_put_written(json, "profiles", row->profiles);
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

static void put_targets(sw_json_writer *json, const listing *list, const sw_list_page *page)
{
    sw_json_put_integer(json, "target_count", page->total);
    sw_json_open_object(json, "health_counts");
    for (size_t health = 0; health < HEALTHS; health++)
        sw_json_put_integer(json, health_names[health], list->counts[health]);
    sw_json_close_object(json);
    sw_json_open_array(json, "targets");
    for (size_t i = 0; i < page->rows.count; i++)
        put_target(json, &list->rows.items[page->rows.items[i]]);
    sw_json_close_array(json);
}

static sw_status get_targets(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t wanted = HEALTHS;
    if (sw_request_parameter(request, "health").size)
        SW_TRY(sw_query_choice(request, "health", health_names, &wanted, error));
    listing list = {.tenant = request->tenant, .wanted = (health_kind)wanted};
    sw_scraper_visit_targets(request->collector->scraper, add_target, &list);
    sw_list_rows rows = {list.rows.items, list.rows.count, columns, cell_of};
    sw_list_page page = {0};
    sw_status status = list.failed ? SW_FAIL_MEMORY(error) : sw_request_page(request, &rows, 0, &page, error);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    put_targets(&json, &list, &page);
    put_sources(&json, request->collector->scraper, request->tenant);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_list_page_free(&page);
    SW_VEC_FREE(&list.rows);
    sw_arena_free(&list.text);
    sw_buffer_free(&list.scratch);
    return status;
}

static const sw_route routes[] = {
    {.method = "GET", .path = "/v1/targets", .parameters = "health " SW_LIST_PARAMETERS, .handle = get_targets},
};

const sw_route_group sw_scrape_routes = {routes, SW_COUNT(routes)};
