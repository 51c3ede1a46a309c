#include "crash/health/health.h"

#include <stdlib.h>

#include "model/crash_words.h"
#include "query/inventory/releases.h"

/* A session, as all its updates describe it; or several that have no ids. */
typedef struct {
    uint64_t user; /* a hash; 0 for none */
    int64_t count;
    uint32_t release;
    sw_session_status status;
} session;

typedef struct {
    sw_health *health;
    SW_KEYED_TABLE(session) sessions;
    sw_key_set running; /* the series whose instances are counted */
    sw_buffer key;
    bool failed;
} counter;

static bool is_native(void *context, const sw_layout *layout)
{
    (void)context;
    return sw_slice_is(layout->format, "native");
}

static bool is_sessions(void *context, const sw_layout *layout)
{
    (void)context;
    return sw_slice_is(layout->format, SW_SESSIONS_FORMAT);
}

/* The upload's release; NULL when memory runs out. */
static sw_release_health *release_of(counter *job, const sw_visit *visit, bool from_instances)
{
    sw_health *health = job->health;
    job->key.size = 0;
    sw_buffer_put_sized(&job->key, visit->partition->service);
    sw_buffer_put_sized(&job->key, sw_labels_find(visit->labels, sw_text(SW_VERSION_LABEL)));
    sw_buffer_put_byte(&job->key, from_instances);
    size_t position = job->key.failed ? SW_NO_KEY : sw_key_set_add(&health->keys, sw_buffer_slice(&job->key));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&health->releases, position + 1)) {
        job->failed = true;
        return NULL;
    }
    sw_release_health *release = &health->releases.items[position];
    sw_cursor names = sw_cursor_over(health->keys.keys.items[position]);
    release->service = sw_cursor_sized(&names);
    release->version = sw_cursor_sized(&names);
    release->from_instances = from_instances;
    return release;
}

static void add_sessions(counter *job, const sw_release_health *release, sw_slice id, sw_slice user,
                         sw_session_status status, int64_t count)
{
    uint32_t position = (uint32_t)(release - job->health->releases.items);
    sw_identity scope = sw_identity_add_number((sw_identity){0}, position);
    uint64_t key = sw_identity_add(scope, id).low;
    uint64_t user_key = user.size ? sw_identity_add(scope, user).low : 0;
    session *kept = SW_KEYED_TABLE_AT(&job->sessions, key);
    job->failed |= !kept;
    if (kept)
        *kept = (session){SW_MAX(kept->user, user_key), count, position, SW_MAX(kept->status, status)};
}

static bool add_up(const counter *job)
{
    SW_KEYED_TABLE(bool) has_crashed = {0}; /* by user */
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < job->sessions.count; i++) {
        const session *each = &job->sessions.items[i];
        sw_release_health *release = &job->health->releases.items[each->release];
        release->sessions[each->status] += each->count;
        size_t known = has_crashed.count;
        bool *user = each->user ? SW_KEYED_TABLE_AT(&has_crashed, each->user) : NULL;
        has_memory = user || !each->user;
        release->users += has_crashed.count > known;
        if (user && !*user && each->status == SW_SESSION_CRASHED) {
            release->crashed_users++;
            *user = true;
        }
    }
    SW_KEYED_TABLE_FREE(&has_crashed);
    return has_memory;
}

static sw_slice text_attribute(const sw_symbols *symbols, sw_id list, const char *key)
{
    const sw_attribute *link = sw_attribute_find(symbols, list, sw_text(key));
    return link && link->kind == SW_ATTRIBUTE_TEXT ? sw_symbols_string(symbols, link->value) : sw_text("");
}

static sw_status count_sessions(void *context, sw_visit *visit, sw_error *error)
{
    counter *job = context;
    sw_rows rows;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_select(visit, SW_TABLE_POINTS, SW_BIT(SW_NAME) | SW_BIT(SW_ATTRIBUTES) | SW_BIT(SW_POINT_AMOUNT),
                           &rows, error));
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    sw_release_health *release = rows.count ? release_of(job, visit, false) : NULL;
    for (size_t i = 0; release && i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        sw_slice name = sw_symbols_string(symbols, sw_table_ref(rows.table, SW_NAME, row));
        sw_session_status status = SW_SESSION_CRASHED;
        while (status > SW_SESSION_HEALTHY && !sw_slice_is(name, sw_session_status_names[status]))
            status--;
        sw_id attributes = sw_table_ref(rows.table, SW_ATTRIBUTES, row);
        sw_slice id = text_attribute(symbols, attributes, SW_SESSION_ID_KEY);
        sw_identity place = sw_identity_add_number(visit->upload->identity, (int64_t)row);
        add_sessions(job, release, id.size ? id : sw_slice_of(&place, sizeof place),
                     text_attribute(symbols, attributes, SW_SESSION_USER_KEY), status,
                     sw_or_zero(sw_table_number(rows.table, SW_POINT_AMOUNT, row)));
    }
    return job->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static void add_instance(counter *job, const sw_visit *visit, sw_session_status status)
{
    sw_release_health *release = release_of(job, visit, true);
    if (release)
        add_sessions(job, release, sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL)),
                     sw_labels_find(visit->labels, sw_text(SW_SESSION_USER_KEY)), status, 1);
}

static bool has_instance(void *context, sw_slice labels)
{
    (void)context;
    return sw_labels_find(labels, sw_text(SW_INSTANCE_LABEL)).size > 0;
}

/* One upload of a series says all there is to say, so a segment with no new series is not read. */
static bool has_new_instance(void *context, sw_slice labels)
{
    const counter *job = context;
    return has_instance(context, labels) && sw_key_set_find(&job->running, labels) == SW_NO_KEY;
}

static sw_status count_running(void *context, sw_visit *visit, sw_error *error)
{
    counter *job = context;
    if (!visit->counts || sw_key_set_find(&job->running, visit->labels) != SW_NO_KEY)
        return SW_OK;
    add_instance(job, visit, SW_SESSION_HEALTHY);
    return job->failed || sw_key_set_add(&job->running, visit->labels) == SW_NO_KEY ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status count_crashed(void *context, sw_visit *visit, sw_error *error)
{
    counter *job = context;
    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_CRASHES, SW_BIT(SW_CRASH_FLAGS), &rows, error));
    for (size_t i = 0; i < rows.count; i++) {
        bool is_handled = sw_table_ref(rows.table, SW_CRASH_FLAGS, sw_rows_at(&rows, i)) & SW_CRASH_HANDLED;
        add_instance(job, visit, is_handled ? SW_SESSION_ERRORED : SW_SESSION_CRASHED);
    }
    return job->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static int compare_releases(const void *left, const void *right)
{
    const sw_release_health *a = left;
    const sw_release_health *b = right;
    int order = sw_slice_compare(a->service, b->service);
    if (order || a->rank != b->rank)
        return order ? order : SW_ORDER(b->rank, a->rank);
    return SW_ORDER(a->from_instances, b->from_instances);
}

static sw_status rank_releases(sw_selection selection, sw_release_health *releases, size_t count, sw_error *error)
{
    selection.service = releases->service;
    sw_release_order order = {0};
    sw_status status = sw_release_order_find(&order, selection, error);
    for (size_t i = 0; status == SW_OK && i < count; i++)
        releases[i].rank = sw_release_order_place(&order, releases[i].version);
    sw_release_order_free(&order);
    return status;
}

static sw_status sort_releases(const sw_selection *selection, sw_health *health, sw_error *error)
{
    sw_release_health *releases = health->releases.items;
    SW_VEC_SORT(&health->releases, compare_releases);
    for (size_t start = 0, end = 0; start < health->releases.count; start = end) {
        while (end < health->releases.count && sw_slice_equal(releases[end].service, releases[start].service))
            end++;
        if (end - start > 1)
            SW_TRY(rank_releases(*selection, releases + start, end - start, error));
    }
    SW_VEC_SORT(&health->releases, compare_releases);
    return SW_OK;
}

sw_status sw_health_query(sw_scan *scan, sw_health *health, sw_error *error)
{
    counter job = {.health = health};
    /* The samples that an instance dropped take nothing from this answer, so its uploads stay out of the coverage. */
    const sw_pass passes[] = {
        {.context = &job, .wants_layout = is_sessions, .upload = count_sessions},
        {.context = &job,
         .uncounted = true,
         .wants_layout = is_native,
         .wants_series = has_new_instance,
         .upload = count_running},
        {.context = &job,
         .uncounted = true,
         .tables = SW_BIT(SW_TABLE_CRASHES),
         .wants_layout = is_native,
         .wants_series = has_instance,
         .upload = count_crashed},
    };
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < SW_COUNT(passes); i++)
        status = sw_scan_run(scan, &passes[i], error);
    if (status == SW_OK && !add_up(&job))
        status = SW_FAIL_MEMORY(error);
    SW_KEYED_TABLE_FREE(&job.sessions);
    sw_key_set_free(&job.running);
    sw_buffer_free(&job.key);
    return status == SW_OK ? sort_releases(sw_scan_selection(scan), health, error) : status;
}

void sw_health_free(sw_health *health)
{
    SW_VEC_FREE(&health->releases);
    sw_key_set_free(&health->keys);
}
