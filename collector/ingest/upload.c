#include "ingest/upload.h"

#include <inttypes.h>
#include <strings.h>

#include "api/collector.h"
#include "api/v1/events.h"
#include "base/clock.h"
#include "base/worker_pool.h"
#include "ingest/upload_several.h"
#include "steering/clients.h"

/* With this many uploads waiting for a worker, throughput matters more than one upload's wait for its sync. */
#define BACKLOG_MIN 8

/* Memory is taken as bytes arrive, since a sender may declare a body and never send it. This much is taken on trust,
 * so that a usual body needs one allocation. */
#define FIRST_ROOM_BYTES ((size_t)64 << 10)

/* The body's first bytes decide how it is inflated. This only spares a sender a puzzling message about them. */
static sw_status check_encoding(const sw_request *request, sw_error *error)
{
    static const char *const known[] = {"identity", "gzip", "x-gzip", "zstd"};
    const char *list = (const char *)sw_request_header(request, "Content-Encoding").data;
    for (size_t size = 0; *(list += strspn(list, ", \t")); list += size) {
        size = strcspn(list, ", \t");
        size_t i = 0;
        while (i < SW_COUNT(known) && !(strlen(known[i]) == size && strncasecmp(list, known[i], size) == 0))
            i++;
        if (i == SW_COUNT(known))
            return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                           "the Content-Encoding \"%.*s\" is not supported; use gzip or zstd",
                           SW_QUOTE(sw_slice_of(list, size)));
    }
    return SW_OK;
}

static sw_status check_size(const sw_request *request, uint64_t size, sw_error *error)
{
    size_t limit = request->collector->limits.body_bytes_max;
    if (size > limit)
        return SW_FAIL(error, SW_ERR_LIMIT, "the body is larger than the limit of %zu bytes (--max-body)", limit);
    if (size > sw_share_bytes(SW_SHARE_REQUESTS))
        return SW_FAIL(error, SW_ERR_LIMIT, "the body is larger than the %zu MiB that --max-memory leaves for requests",
                       sw_share_bytes(SW_SHARE_REQUESTS) >> 20);
    return SW_OK;
}

sw_status sw_incoming_begin(sw_incoming *upload, const sw_upload_protocol *protocol, const sw_request *request,
                            int64_t body_size, sw_error *error)
{
    upload->options = sw_upload_options_default(request->tenant, request->now_ns);
    upload->options.idempotency_key = sw_request_header(request, "Idempotency-Key");
    upload->body_size = body_size;
    if (protocol) {
        SW_TRY(protocol->prepare(request, upload, error));
        upload->options.labels = upload->labels.items;
        upload->options.label_count = upload->labels.count;
        SW_TRY(check_encoding(request, error));
    }
    return check_size(request, (uint64_t)SW_MAX(body_size, 0), error);
}

static bool make_room(sw_incoming *upload, size_t needed)
{
    size_t capacity = SW_MAX(needed + needed / 2, FIRST_ROOM_BYTES);
    if (upload->body_size >= 0)
        capacity = SW_MAX(SW_MIN(capacity, (size_t)upload->body_size), needed);
    else
        capacity = SW_MAX(SW_MIN(capacity, sw_share_bytes(SW_SHARE_UNSIZED_BODY)), needed);

    uint8_t *data = sw_resize(upload->body.data, capacity, 1);
    if (data) {
        upload->body.data = data;
        upload->body.capacity = capacity;
    }
    return data != NULL;
}

sw_status sw_incoming_receive(sw_incoming *upload, const sw_request *request, sw_slice bytes, sw_error *error)
{
    size_t needed = upload->body.size + bytes.size;
    SW_TRY(check_size(request, needed, error));
    if (needed > upload->body.capacity && !make_room(upload, needed))
        return SW_FAIL_MEMORY(error);
    sw_buffer_put(&upload->body, bytes);
    return SW_OK;
}

static void warn_of_time_unit(const sw_incoming *upload, const sw_request *request)
{
    char used[SW_TIME_TEXT_SIZE];
    sw_recording_warn(upload->decoded.recording, "the time %.*s is too large for seconds; it was read as %s, giving %s",
                      SW_QUOTE(sw_request_parameter(request, "time")), upload->time_unit,
                      sw_time_format(upload->options.start_ns, used));
}

static bool only_asks_for_orders(const sw_request *request, const sw_recording *recording)
{
    const sw_losses *losses = &recording->losses;
    bool has_content = recording->layout.type_count || losses->dropped_samples || losses->dropped_spans ||
                       losses->dropped_other || losses->overhead_ns;
    for (size_t table = 0; table < SW_TABLES; table++)
        has_content |= recording->tables[table].rows > 0;
    return !has_content && sw_request_header(request, SW_CLIENT_HEADER).size;
}

static sw_status admit_series(sw_collector *collector, const sw_recording *recording, sw_error *error)
{
    sw_tenant *tenant = sw_tenants_find(collector->tenants, recording->tenant);
    return tenant ? sw_tenant_admit_series(tenant, recording, error) : SW_FAIL_MEMORY(error);
}

/* Every recording of the upload is valid and admitted before any is stored. */
static sw_status decode_and_admit(sw_incoming *upload, const sw_request *request, sw_error *error)
{
    size_t bytes_max = request->collector->limits.inflated_bytes_max;
    SW_TRY(upload->decode ? upload->decode(request, upload, error)
                          : sw_decode_upload(&upload->body, &upload->options, bytes_max, &upload->decoded, error));
    sw_recording *first = upload->decoded.recording;
    if (first->holds_nothing)
        return SW_OK;
    first->holds_nothing = !upload->decoded.next && only_asks_for_orders(request, first);
    for (const sw_decoded *each = &upload->decoded; each; each = each->next)
        SW_TRY(admit_series(request->collector, each->recording, error));
    return SW_OK;
}

void sw_incoming_store(sw_incoming *upload, const sw_request *request, sw_upload_done *done, void *context)
{
    sw_upload_outcome outcome = {0};
    outcome.status = sw_request_check(request, &outcome.error);
    if (outcome.status == SW_OK)
        outcome.status = decode_and_admit(upload, request, &outcome.error);
    if (outcome.status != SW_OK || upload->decoded.recording->holds_nothing) {
        done(context, &outcome);
        return;
    }
    if (upload->time_unit)
        warn_of_time_unit(upload, request);
    if (upload->decoded.next) {
        sw_upload_store_several(request->sink, &upload->decoded, done, context);
        return;
    }
    bool more_coming = sw_workers_queued(request->collector->upload_workers) >= BACKLOG_MIN;
    /* The reply needs none of the input. Freed here, and not after the sync, its memory is still in this core's cache
     * for the next upload. `upload` itself may be gone by then. */
    sw_buffer input = upload->decoded.input;
    upload->decoded.input = (sw_buffer){0};
    request->sink->apply(request->sink, upload->decoded.recording, more_coming, done, context);
    sw_buffer_free(&input);
}

void sw_incoming_answer(const sw_incoming *upload, const sw_upload_protocol *protocol, const sw_request *request,
                        sw_response *response)
{
    for (const sw_decoded *each = &upload->decoded; each; each = each->next) {
        if (!upload->duplicate && !each->recording->holds_nothing)
            sw_events_announce(request->collector->events, each->recording);
    }
    protocol->answer(request, upload, response);
}

sw_status sw_collector_store(sw_collector *collector, sw_recording *recording, bool *duplicate, sw_error *error)
{
    SW_TRY(admit_series(collector, recording, error));
    sw_upload_outcome outcome = sw_sink_apply_and_wait(collector->sink, recording);
    if (duplicate)
        *duplicate = outcome.duplicate;
    if (outcome.status != SW_OK)
        *error = outcome.error;
    else if (!outcome.duplicate && !recording->holds_nothing)
        sw_events_announce(collector->events, recording);
    return outcome.status;
}

void sw_incoming_free(sw_incoming *upload)
{
    SW_VEC_FREE(&upload->labels);
    sw_buffer_free(&upload->body);
    sw_decoded_free(&upload->decoded);
}
