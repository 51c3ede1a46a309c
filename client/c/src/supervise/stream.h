/* The batches that a supervisor sends for one instance. It knows nothing of where their records come from. */
#pragma once

#include "record/cpu_balance.h"
#include "record/encode.h"

/* What all the streams of a supervisor share. Set the first two, and zero the rest. One thread uses it. */
typedef struct {
    const sw_options *options;
    sw_uploader *uploader;
    void (*on_module)(void *context, const char *path, const char *build_id); /* optional: those of each batch */
    void *on_module_context;
    sw_losses reported_losses;
    int64_t reported_cpu_ns; /* of that thread and the uploader's */
} sw_stream_outlet;

typedef struct {
    sw_stream_outlet *outlet;
    uint32_t sender;
    char *instance;
    sw_orders orders; /* under which the batch is being filled */
    sw_batch batch;

    /* The caller adds to these. */
    sw_cpu_balance balance;
    sw_drops drops;
    int64_t overhead_ns;
} sw_stream;

/* Takes over `instance`. */
void sw_stream_begin(sw_stream *stream, sw_stream_outlet *outlet, uint32_t sender, char *instance, int64_t start_ns);

/* Of its CPU samples, or 0 if it is disabled. */
int64_t sw_stream_period_ns(const sw_stream *stream);

/* When the upload interval ends, or now if other orders have come. */
int64_t sw_stream_due_ns(const sw_stream *stream);

typedef enum {
    SW_SEND_FULL,    /* as it is */
    SW_SEND_SETTLED, /* unless it is empty */
    SW_SEND_DUE,     /* settled, and even if it is empty, so that the collector can give orders */
    SW_SEND_LAST,    /* settled exactly, unless it is then empty */
} sw_send_reason;

/* Hands the batch to the uploader, and begins the next. Unless it was only full, new orders apply from then on. */
void sw_stream_send(sw_stream *stream, sw_send_reason reason);

/* The outlet's options with the stream's instance. They borrow from both. */
sw_options sw_stream_options(const sw_stream *stream);

void sw_stream_free(sw_stream *stream);
