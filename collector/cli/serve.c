#include <malloc.h>
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/entrance.h"

/* By default glibc maps and unmaps a usual upload's buffers each time, and later, having raised its thresholds by
 * itself, keeps tens of megabytes for each thread. */
static void tune_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static sw_status open_store(const sw_serve_settings *settings, sw_store **store, sw_error *error)
{
    sw_store_options chosen = sw_store_options_default(settings->data, settings->memory_bytes_max);
    if (settings->head_bytes_max)
        chosen.head_bytes_max = settings->head_bytes_max;
    chosen.head_age_max_ns = settings->head_age_ns;
    chosen.retry_window_ns = settings->retry_window_ns;
    chosen.retention_ns = settings->retention_ns;
    chosen.disk_bytes_max = settings->disk_bytes_max;
    chosen.tenant_services_max = (size_t)settings->tenant_services;
    chosen.forwarding = settings->kafka_brokers != NULL;
    return sw_store_open(&chosen, store, error);
}

static sw_status start_forwarder(const sw_serve_settings *settings, const char *directory, sw_store *store,
                                 sw_forwarder **forwarder, sw_error *error)
{
    sw_forwarder_options chosen = {.directory = directory,
                                   .files = &sw_real_files,
                                   .brokers = settings->kafka_brokers,
                                   .topic = settings->kafka_topic,
                                   .properties = settings->kafka_properties.items,
                                   .property_count = settings->kafka_properties.count,
                                   .protobuf = strcmp(settings->kafka_format, "protobuf") == 0,
                                   .window_ns = settings->window_ns,
                                   .labels = settings->kafka_labels.items,
                                   .label_count = settings->kafka_labels.count,
                                   .top_functions = (size_t)settings->kafka_top_functions,
                                   .outbox_bytes_max = settings->kafka_outbox_bytes};
    return sw_forwarder_start(&chosen, store, forwarder, error);
}

static sw_status serve_until_signal(const sw_serve_settings *settings, sw_entrance *entrance, sw_store *store,
                                    sw_forwarder *forwarder, const sigset_t *signals, sw_error *error)
{
    sw_server_options chosen = {.store = store,
                                .forwarder = forwarder,
                                .limits = {.body_bytes_max = settings->body_bytes_max,
                                           .inflated_bytes_max = settings->inflated_bytes_max,
                                           .idle_timeout_ns = settings->idle_timeout_ns,
                                           .request_timeout_ns = settings->request_timeout_ns,
                                           .query_timeout_ns = settings->query_timeout_ns,
                                           .tenant = {settings->tenant_upload_rate, (size_t)settings->tenant_series}}};
    sw_entrance_hand_over(entrance, &chosen);
    sw_server *server = NULL;
    SW_TRY(sw_server_start(&chosen, &server, error));
    sw_log(SW_LOG_INFO, "stackwell " SW_VERSION " listening on %s://%s with its data in %s",
           settings->tls_key ? "https" : "http", entrance->listener.address, settings->data);

    int received = 0;
    while ((received = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1})) < 0 || received == SIGHUP) {
        if (received == SIGHUP)
            sw_entrance_reload(entrance);
        sw_server_tick(server);
    }
    sw_log(SW_LOG_INFO, "stopping on SIG%s", sigabbrev_np(received));
    sw_server_stop(server);
    return SW_OK;
}

static sw_status serve(const sw_serve_settings *settings, sw_entrance *entrance, const sigset_t *signals,
                       sw_error *error)
{
    sw_store *store = NULL;
    SW_TRY(open_store(settings, &store, error));
    sw_forwarder *forwarder = NULL;
    sw_path directory = sw_path_make("%s/forward", settings->data);
    sw_status status =
        settings->kafka_brokers ? start_forwarder(settings, directory.text, store, &forwarder, error) : SW_OK;
    if (status == SW_OK)
        status = serve_until_signal(settings, entrance, store, forwarder, signals, error);
    if (forwarder)
        sw_forwarder_stop(forwarder);
    sw_error closing;
    sw_status closed = sw_store_close(store, &closing);
    if (closed != SW_OK)
        sw_log(SW_LOG_ERROR, "the newest data stays in the journal until the next start: %s", closing.detail);
    return status != SW_OK ? status : closed;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const sw_serve_settings *settings = context;
    if (sw_serve_settings_check(settings, error) != SW_OK)
        return SW_EXIT_USAGE;
    tune_allocator();
    sw_memory_set_limit(settings->memory_bytes_max);

    /* Blocked before any thread starts, so that only this one takes them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    sw_entrance entrance;
    sw_status status = sw_entrance_open(&entrance, settings, error);
    if (status == SW_OK)
        status = serve(settings, &entrance, &signals, error);
    sw_entrance_close(&entrance);
    if (status != SW_OK)
        return SW_EXIT_FAILURE;
    sw_log(SW_LOG_INFO, "stopped");
    return 0;
}

const sw_command sw_command_serve = {
    .name = "serve",
    .summary = "Run the collector",
    .description = "Runs the collector: it stores uploads, answers queries, and can send aggregates to Kafka.\n"
                   "SIGTERM or Ctrl-C finishes open requests, seals the newest data and empties the journal.\n",
    .examples = "  stackwell serve\n"
                "  stackwell serve --listen 0.0.0.0:4040 --tokens tokens.txt --data /var/lib/stackwell\n"
                "  stackwell serve --kafka-brokers kafka:9093 --kafka-property security.protocol=ssl\n",
    .options = sw_serve_options,
    .option_count = SW_SERVE_OPTION_COUNT,
    .settings_size = sizeof(sw_serve_settings),
    .run = run,
};
