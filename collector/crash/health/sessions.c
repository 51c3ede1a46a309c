#include "crash/health/sessions.h"

#include <ctype.h>

#include "base/clock.h"
#include "formats/common/words.h"
#include "formats/sentry/values.h"
#include "model/crash_words.h"
#include "model/finish.h"

/* Each is a write to wait for. An SDK has one release. */
#define SERIES_MAX 100
#define SESSION_ID_BYTES_MAX 64
#define COUNT_MAX UINT32_MAX
#define BELIEVABLE_FROM_NS (946684800 * SW_SECOND)

const char *const sw_session_status_names[] = {"healthy", "errored", "abnormal", "crashed"};

/* Made if it is the first of its release and environment. */
static sw_status find_recording(sw_session_batch *batch, sw_json attributes, sw_recording **recording, sw_error *error)
{
    sw_slice release = sw_sentry_text(sw_sentry_get(attributes, "release"));
    sw_slice environment = sw_sentry_text(sw_sentry_get(attributes, "environment"));
    sw_identity series = sw_identity_add(sw_identity_add((sw_identity){0}, release), environment);
    size_t position = sw_key_set_add(&batch->series, sw_slice_of(&series, sizeof series));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&batch->recordings, position + 1))
        return SW_FAIL_MEMORY(error);
    if (position >= SERIES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the envelope has sessions of over %d releases", SERIES_MAX);
    if ((*recording = batch->recordings.items[position]))
        return SW_OK;
    if (!(*recording = batch->recordings.items[position] = sw_recording_create()))
        return SW_FAIL_MEMORY(error);
    (*recording)->layout.format = sw_text(SW_SESSIONS_FORMAT);
    SW_TRY(sw_recording_set_label(*recording, sw_text(SW_VERSION_LABEL), release, error));
    return sw_recording_set_label(*recording, sw_text("environment"), environment, error);
}

/* A missing one is 0; and one that is no count, -1. */
static int64_t count_of(sw_json session, const char *name)
{
    sw_json value = sw_sentry_get(session, name);
    int64_t count = 0;
    if (!sw_json_is_set(value))
        return 0;
    return sw_json_parse_decimal(sw_sentry_text(value), 0, &count, NULL) && count >= 0 && count <= COUNT_MAX ? count
                                                                                                             : -1;
}

/* Until the batch is finished, a point's time is Unix time. */
static void add_point(const sw_session_batch *batch, sw_recording *recording, sw_json session, sw_id attributes,
                      sw_session_status status, int64_t count)
{
    int64_t arrival_ns = batch->options.arrival_ns;
    int64_t started_ns = sw_sentry_time(sw_sentry_get(session, "started"));
    bool is_believable = started_ns >= BELIEVABLE_FROM_NS && started_ns > arrival_ns - SW_OFFSET_MAX / 2 &&
                         started_ns <= SW_MAX(arrival_ns, batch->options.latest_ns) + SW_DAY;
    sw_id user = sw_recording_string(recording, sw_sentry_text(sw_sentry_get(session, "did")));
    sw_row point = sw_row_blank(SW_TABLE_POINTS);
    point.cells[SW_TIME] = is_believable ? started_ns : arrival_ns;
    point.cells[SW_NAME] = sw_word(recording, sw_session_status_names[status]);
    point.cells[SW_ATTRIBUTES] = sw_with_text(recording, attributes, SW_SESSION_USER_KEY, user);
    point.cells[SW_POINT_KIND] = SW_POINT_IS_SESSION;
    point.cells[SW_POINT_AMOUNT] = count;
    sw_recording_add(recording, &point);
}

static bool add_update(const sw_session_batch *batch, sw_recording *recording, sw_json session)
{
    /* A UUID comes with or without dashes. */
    sw_slice stated = sw_sentry_text(sw_sentry_get(session, "sid"));
    char id[SESSION_ID_BYTES_MAX];
    size_t size = 0;
    for (size_t i = 0; i < stated.size && size < sizeof id; i++) {
        if (stated.data[i] != '-')
            id[size++] = (char)tolower(stated.data[i]);
    }
    if (size == 0 && !sw_json_is_set(sw_sentry_get(session, "started")))
        return false;
    sw_json word = sw_sentry_get(session, "status");
    bool has_errors = count_of(session, "errors") > 0 || sw_json_is(word, "errored") || sw_json_is(word, "unhandled");
    sw_session_status status = sw_json_is(word, "crashed")    ? SW_SESSION_CRASHED
                               : sw_json_is(word, "abnormal") ? SW_SESSION_ABNORMAL
                               : has_errors                   ? SW_SESSION_ERRORED
                                                              : SW_SESSION_HEALTHY;
    sw_id attributes =
        sw_with_text(recording, 0, SW_SESSION_ID_KEY, sw_recording_string(recording, sw_slice_of(id, size)));
    add_point(batch, recording, session, attributes, status, 1);
    return true;
}

static bool add_aggregate(const sw_session_batch *batch, sw_recording *recording, sw_json aggregate)
{
    static const struct {
        const char *member;
        sw_session_status status;
    } counts[] = {{"exited", SW_SESSION_HEALTHY},
                  {"errored", SW_SESSION_ERRORED},
                  {"unhandled", SW_SESSION_ERRORED},
                  {"abnormal", SW_SESSION_ABNORMAL},
                  {"crashed", SW_SESSION_CRASHED}};
    bool is_whole = sw_json_kind_of(aggregate) == SW_JSON_OBJECT;
    for (size_t i = 0; i < SW_COUNT(counts); i++) {
        int64_t count = count_of(aggregate, counts[i].member);
        is_whole &= count >= 0;
        if (count > 0)
            add_point(batch, recording, aggregate, 0, counts[i].status, count);
    }
    return is_whole;
}

sw_status sw_session_batch_add(sw_session_batch *batch, sw_slice payload, sw_error *error)
{
    batch->content = sw_identity_add(batch->content, payload);
    sw_json_document document;
    sw_json root = sw_json_open(&document, payload, 0, &(sw_error){0});
    sw_recording *recording = NULL;
    sw_status status = find_recording(batch, sw_sentry_get(root, "attrs"), &recording, error);
    if (status == SW_OK) {
        sw_json aggregates = sw_sentry_list(sw_sentry_get(root, "aggregates"));
        size_t skipped = !aggregates.at && !add_update(batch, recording, root);
        SW_JSON_EACH (aggregate, aggregates)
            skipped += !add_aggregate(batch, recording, aggregate);
        recording->losses.skipped_records += (int64_t)skipped;
        batch->unreadable += skipped > 0;
    }
    return sw_json_close(&document) == SW_ERR_MEMORY ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_session_batch_finish(sw_session_batch *batch, sw_identity sending, sw_error *error)
{
    sw_identity content = sw_identity_add(batch->content, sw_slice_of(&sending, sizeof sending));
    for (size_t i = 0; i < batch->recordings.count; i++) {
        sw_recording *recording = batch->recordings.items[i];
        const sw_table *points = &recording->tables[SW_TABLE_POINTS];
        int64_t *times = points->columns[SW_TIME];
        for (size_t row = 0; row < points->rows; row++)
            recording->start_ns = row ? SW_MIN(recording->start_ns, times[row]) : times[row];
        for (size_t row = 0; row < points->rows; row++)
            times[row] -= recording->start_ns;
        SW_TRY(sw_recording_finish(recording, &batch->options, sw_identity_add_number(content, (int64_t)i), error));
    }
    return SW_OK;
}

void sw_session_batch_free(sw_session_batch *batch)
{
    for (size_t i = 0; i < batch->recordings.count; i++)
        sw_recording_destroy(batch->recordings.items[i]);
    SW_VEC_FREE(&batch->recordings);
    sw_key_set_free(&batch->series);
}
