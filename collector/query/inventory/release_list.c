#include "query/inventory/release_list.h"

#include "model/crash_words.h"
#include "query/inventory/inventory.h"
#include "query/inventory/releases.h"

static sw_slice version_of(sw_slice labels)
{
    return sw_labels_find(labels, sw_text(SW_VERSION_LABEL));
}

/* The search for what ran in the range. */
typedef struct {
    sw_release_list *list;
    sw_key_set series;
    sw_key_set instances;
    sw_buffer key;
} census;

/* One upload of a series says all there is to say, so a segment with no new series is not read. */
static bool is_uncounted(void *context, sw_slice labels)
{
    return version_of(labels).size && sw_key_set_find(&((census *)context)->series, labels) == SW_NO_KEY;
}

static sw_status count_instance(void *context, sw_visit *visit, sw_error *error)
{
    census *job = context;
    sw_release_list *list = job->list;
    if (!is_uncounted(job, visit->labels))
        return SW_OK;
    SW_TRY(sw_inventory_settle_counts(visit, error));
    if (!visit->counts)
        return SW_OK;
    sw_buffer_clear(&job->key);
    sw_buffer_put_sized(&job->key, visit->partition->service);
    sw_buffer_put(&job->key, version_of(visit->labels));
    size_t position = job->key.failed ? SW_NO_KEY : sw_key_set_add(&list->keys, sw_buffer_slice(&job->key));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&list->releases, position + 1))
        return SW_FAIL_MEMORY(error);
    sw_listed_release *release = &list->releases.items[position];
    sw_cursor key = sw_cursor_over(list->keys.keys.items[position]);
    release->service = sw_cursor_sized(&key);
    release->life.version = sw_cursor_bytes(&key, sw_cursor_left(&key));

    sw_slice instance = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    sw_buffer_clear(&job->key);
    sw_buffer_put_varint(&job->key, position);
    sw_buffer_put(&job->key, instance);
    size_t known = job->instances.keys.count;
    if (job->key.failed || sw_key_set_add(&job->instances, sw_buffer_slice(&job->key)) == SW_NO_KEY ||
        sw_key_set_add(&job->series, visit->labels) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    release->instances += instance.size && job->instances.keys.count > known;
    release->nameless_series += !instance.size;
    return SW_OK;
}

/* One service's releases, by their places in its order. Those that the selector leaves out have no version. */
typedef struct {
    sw_release_order order;
    SW_VEC(sw_release_life) lives;
} history;

static void extend_life(history *past, sw_slice labels, int64_t first_ns, int64_t last_ns)
{
    uint32_t number = sw_releases_find(&past->order.known, version_of(labels));
    if (!number)
        return;
    sw_release_life *life = &past->lives.items[past->order.ranks.items[number - 1]];
    if (!life->version.size)
        *life = (sw_release_life){past->order.known.all.items[number - 1].version, first_ns, last_ns};
    life->first_ns = SW_MIN(life->first_ns, first_ns);
    life->last_ns = SW_MAX(life->last_ns, last_ns);
}

static sw_status add_upload(void *past, sw_visit *visit, sw_error *error)
{
    (void)error;
    extend_life(past, visit->labels, visit->upload->start_ns, sw_upload_last_ns(visit->upload));
    return SW_OK;
}

static sw_status add_rollup(void *past, sw_visit *visit, size_t rollup, size_t position, sw_error *error)
{
    (void)error;
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[position];
    extend_life(past, visit->labels, part->first_start_ns, part->last_ns);
    return SW_OK;
}

static bool have_same_version(void *context, sw_slice labels, sw_slice other_labels)
{
    (void)context;
    return sw_slice_equal(version_of(labels), version_of(other_labels));
}

static sw_status read_history(sw_scan *scan, sw_slice service, history *past, sw_error *error)
{
    sw_selection selection = *sw_scan_selection(scan);
    selection.service = service;
    selection.range = SW_ALL_TIME;
    SW_TRY(sw_release_order_find(&past->order, selection, error));
    if (!SW_VEC_EXTEND(&past->lives, past->order.ranks.count))
        return SW_FAIL_MEMORY(error);
    sw_pass pass = {.context = past,
                    .anonymous = true,
                    .upload = add_upload,
                    .rollup = add_rollup,
                    .same_group = have_same_version};
    sw_coverage coverage = {0};
    sw_scan *whole = NULL;
    sw_status status = sw_scan_open(&selection, &coverage, &whole, error);
    if (status == SW_OK)
        status = sw_scan_run(whole, &pass, error);
    if (status == SW_OK && !sw_coverage_add_unreadable(sw_scan_coverage(scan), &coverage.unreadable))
        status = SW_FAIL_MEMORY(error);
    sw_scan_close(whole);
    sw_coverage_free(&coverage);
    return status;
}

/* False when memory runs out. */
static bool describe(sw_listed_release *release, const history *past, sw_arena *text)
{
    release->instances = release->instances ? release->instances : release->nameless_series;
    /* A release has no place if it was deleted after the range was read. */
    release->place = sw_release_order_place(&past->order, release->life.version);
    if (!release->place)
        return true;
    sw_slice version = release->life.version;
    release->life = past->lives.items[release->place - 1];
    release->life.version = version;
    for (size_t at = release->place - 1; at > 0 && !release->previous.version.size; at--)
        release->previous = past->lives.items[at - 1];
    release->previous.version = sw_arena_copy(text, release->previous.version);
    return release->previous.version.data != NULL;
}

static sw_status describe_service(sw_scan *scan, sw_listed_release *releases, size_t count, sw_arena *text,
                                  sw_error *error)
{
    history past = {0};
    sw_status status = read_history(scan, releases->service, &past, error);
    for (size_t i = 0; status == SW_OK && i < count; i++)
        status = describe(&releases[i], &past, text) ? SW_OK : SW_FAIL_MEMORY(error);
    sw_release_order_free(&past.order);
    SW_VEC_FREE(&past.lives);
    return status;
}

static int newest_first(const void *left, const void *right)
{
    const sw_listed_release *a = left;
    const sw_listed_release *b = right;
    int order = sw_slice_compare(a->service, b->service);
    return order ? order : SW_ORDER(b->place, a->place);
}

sw_status sw_release_list_query(sw_scan *scan, size_t offset, size_t limit, sw_release_list *list, sw_error *error)
{
    census job = {.list = list};
    sw_pass pass = {
        .context = &job, .anonymous = true, .uncounted = true, .wants_series = is_uncounted, .upload = count_instance};
    sw_status status = sw_scan_run(scan, &pass, error);
    sw_key_set_free(&job.series);
    sw_key_set_free(&job.instances);
    sw_buffer_free(&job.key);
    SW_TRY(status);

    sw_listed_release *releases = list->releases.items;
    list->count = list->releases.count;
    offset = SW_MIN(offset, list->count);
    limit = SW_MIN(limit, list->count - offset);
    SW_VEC_SORT(&list->releases, newest_first);
    for (size_t start = 0, end = 0; start < offset + limit; start = end) {
        while (end < list->count && sw_slice_equal(releases[end].service, releases[start].service))
            end++;
        if (end > offset)
            SW_TRY(describe_service(scan, releases + start, end - start, &list->text, error));
    }
    SW_VEC_SORT(&list->releases, newest_first);
    for (size_t i = 0; i < limit; i++)
        releases[i] = releases[offset + i];
    list->releases.count = limit;
    return SW_OK;
}

void sw_release_list_free(sw_release_list *list)
{
    SW_VEC_FREE(&list->releases);
    sw_key_set_free(&list->keys);
    sw_arena_free(&list->text);
}
