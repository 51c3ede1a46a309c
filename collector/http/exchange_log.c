#include "http/exchange_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "http/exchange_state.h"

static sw_log_limit warnings = {.period_ns = SW_SECOND, .lines_max = 10};

const int64_t sw_latency_bounds_us[SW_LATENCY_BUCKETS - 1] = {500,    1000,   2500,    5000,    10000,   25000,
                                                              100000, 250000, 1000000, 5000000, 30000000};

static void add_latency(sw_latencies *latencies, int64_t duration_ns)
{
    size_t bucket = 0;
    while (bucket < SW_COUNT(sw_latency_bounds_us) && duration_ns > sw_latency_bounds_us[bucket] * SW_MICROSECOND)
        bucket++;
    latencies->counts[bucket]++;
    latencies->total_ns += (uint64_t)duration_ns;
}

static void log_reply(const sw_exchange *self, int64_t now_ns)
{
    unsigned status = self->response.status;
    if (!self->failed) {
        sw_log(SW_LOG_DEBUG, "%s %.200s: %u in %.3f ms", self->request.method, self->request.path, status,
               (double)(now_ns - self->began_ns) / 1e6);
        return;
    }
    sw_slice service = self->upload.options.service;
    const char *method = self->request.method;
    if (status >= SW_HTTP_INTERNAL_SERVER_ERROR || sw_exchange_stores(self))
        sw_log_limited(&warnings, SW_LOG_WARN, "%.20s %.200s%s%.*s: %u %s", method, self->request.path,
                       service.size ? " for " : "", SW_QUOTE(service), status, self->error.detail);
    else
        sw_log(SW_LOG_DEBUG, "%.20s %.200s: %u %s", method, self->request.path, status, self->error.detail);
}

static sw_outcome outcome_of(const sw_exchange *self)
{
    unsigned status = self->response.status;
    if (!self->failed)
        return self->upload.duplicate ? SW_OUTCOME_DUPLICATE : SW_OUTCOME_STORED;
    bool lasting = status < SW_HTTP_INTERNAL_SERVER_ERROR && status != SW_HTTP_TOO_MANY_REQUESTS;
    return lasting ? SW_OUTCOME_REFUSED : SW_OUTCOME_TRY_AGAIN;
}

void sw_exchange_note_reply(sw_exchange *self, int64_t now_ns)
{
    sw_request_counts *counts = &self->server->counts;
    bool is_upload = sw_exchange_stores(self);
    self->answered = true;
    counts->responses[self->response.status % SW_HTTP_STATUS_END]++;
    if (is_upload) {
        counts->uploads[outcome_of(self)]++;
        counts->upload_bytes += self->body_bytes;
    }
    if (self->dispatched_ns)
        add_latency(is_upload ? &counts->upload_latencies : &counts->query_latencies, now_ns - self->dispatched_ns);
    log_reply(self, now_ns);
}

void sw_exchange_note_end(const sw_exchange *self)
{
    if (!self->answered && sw_exchange_stores(self))
        self->server->counts.uploads[SW_OUTCOME_ABANDONED]++;
}
