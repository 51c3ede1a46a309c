#include "supervise/stream.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stack/elf_file.h"

static sw_orders latest_orders(const sw_stream *stream)
{
    return sw_uploader_orders(stream->outlet->uploader, stream->sender, false);
}

void sw_stream_begin(sw_stream *stream, sw_stream_outlet *outlet, uint32_t sender, char *instance, int64_t start_ns)
{
    *stream = (sw_stream){.outlet = outlet, .sender = sender};
    stream->instance = instance;
    stream->orders = latest_orders(stream);
    sw_batch_begin(&stream->batch, start_ns);
}

int64_t sw_stream_period_ns(const sw_stream *stream)
{
    return stream->orders.enabled ? SW_SECOND / stream->orders.rate_hz : 0;
}

int64_t sw_stream_due_ns(const sw_stream *stream)
{
    sw_orders orders = latest_orders(stream);
    bool has_changed = orders.enabled != stream->orders.enabled || orders.rate_hz != stream->orders.rate_hz;
    return stream->batch.start_ns + (has_changed ? 0 : orders.upload_interval_ns);
}

sw_options sw_stream_options(const sw_stream *stream)
{
    sw_options options = *stream->outlet->options;
    options.texts[SW_OPTION_INSTANCE] = stream->instance;
    return options;
}

/* What the supervisor itself has lost and spent goes with whichever batch is next. */
static void take_shared_facts(sw_stream *stream)
{
    sw_stream_outlet *outlet = stream->outlet;
    sw_upload_totals uploads = sw_uploader_totals(outlet->uploader);
    int64_t cpu_ns = sw_clock_read(CLOCK_THREAD_CPUTIME_ID) + uploads.cpu_ns;
    stream->drops.samples += uploads.unreported.samples - outlet->reported_losses.samples;
    stream->drops.spans += uploads.unreported.spans - outlet->reported_losses.spans;
    stream->drops.other += uploads.unreported.other - outlet->reported_losses.other;
    stream->overhead_ns += cpu_ns - outlet->reported_cpu_ns;
    outlet->reported_losses = uploads.unreported;
    outlet->reported_cpu_ns = cpu_ns;
}

/* False if it does not fit. */
static bool copy_string(const sw_batch *batch, uint32_t number, char *out, size_t capacity)
{
    size_t size = 0;
    const char *text = number ? sw_intern_key(&batch->strings, number, &size) : NULL;
    return text && size < capacity && snprintf(out, capacity, "%.*s", (int)size, text) > 0;
}

static void announce_modules(const sw_stream_outlet *outlet, const sw_batch *batch)
{
    for (uint32_t number = 1; outlet->on_module && number <= batch->modules.count; number++) {
        sw_batch_module module;
        memcpy(&module, sw_intern_key(&batch->modules, number, &(size_t){0}), sizeof module);
        char path[PATH_MAX];
        char build_id[SW_BUILD_ID_TEXT_SIZE];
        if (copy_string(batch, module.name, path, sizeof path) &&
            copy_string(batch, module.build_id, build_id, sizeof build_id))
            outlet->on_module(outlet->on_module_context, path, build_id);
    }
}

void sw_stream_send(sw_stream *stream, sw_send_reason reason)
{
    sw_batch *batch = &stream->batch;
    int64_t period_ns = SW_SECOND / stream->orders.rate_hz;
    if (reason != SW_SEND_FULL && stream->orders.enabled)
        sw_cpu_balance_settle(&stream->balance, batch, period_ns, reason == SW_SEND_LAST);
    announce_modules(stream->outlet, batch);
    take_shared_facts(stream);
    sw_options options = sw_stream_options(stream);
    sw_batch_facts facts = {&options, period_ns, sw_now() - batch->start_ns, stream->drops, stream->overhead_ns};
    if (!sw_batch_is_empty(batch) || facts.drops.samples || facts.drops.spans || facts.drops.other) {
        sw_batch_send(batch, &facts, stream->outlet->uploader, stream->sender);
        stream->drops = (sw_drops){0};
        stream->overhead_ns = 0;
    } else if (reason == SW_SEND_DUE) {
        sw_bytes body = sw_idle_encode(&options);
        sw_uploader_add(stream->outlet->uploader, &body, (sw_batch_tally){0},
                        (sw_batch_origin){.sender = stream->sender});
    }
    sw_batch_begin(batch, batch->start_ns + facts.duration_ns);
    if (reason != SW_SEND_FULL)
        stream->orders = latest_orders(stream);
}

void sw_stream_free(sw_stream *stream)
{
    sw_batch_free(&stream->batch);
    free(stream->instance);
    *stream = (sw_stream){0};
}
