#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"
#include "http/server.h"

#define MEMORY_BYTES_MIN ((uint64_t)16 << 20)

typedef struct {
    const char *listen;
    const char *data;
    const char *tokens;
    const char *log_level;
    int64_t retention_ns;
    uint64_t disk_bytes_max;
    uint64_t memory_bytes_max;
    uint64_t head_bytes_max;
    int64_t head_age_ns;
    int64_t retry_window_ns;
    uint64_t body_bytes_max;
    uint64_t inflated_bytes_max;
    int64_t idle_timeout_ns;
    int64_t request_timeout_ns;
    int64_t query_timeout_ns;
    const char *kafka_brokers;
    const char *kafka_topic;
    const char *kafka_format;
    sw_text_list kafka_properties;
    sw_text_list kafka_labels;
    int64_t kafka_top_functions;
    uint64_t kafka_outbox_bytes;
    int64_t window_ns;
} serve_settings;

#define AT(member) offsetof(serve_settings, member)

static const sw_option options[] = {
    {"listen", SW_OPTION_TEXT, AT(listen), "HOST:PORT", "127.0.0.1:4040", "where to listen; port 0 picks a free one"},
    {"data", SW_OPTION_TEXT, AT(data), "DIR", SW_DEFAULT_DATA, "where to keep the data"},
    {"retention", SW_OPTION_DURATION, AT(retention_ns), "DURATION", "30d",
     "how long after its arrival data is kept; 0 for ever"},
    {"max-disk", SW_OPTION_SIZE, AT(disk_bytes_max), "SIZE", "50GiB", "past this the oldest data goes; 0 for no limit"},
    {"max-memory", SW_OPTION_SIZE, AT(memory_bytes_max), "SIZE", "1GiB", "near this, requests are told to try again"},
    {"log-level", SW_OPTION_TEXT, AT(log_level), "LEVEL", "info", "debug, info, warn, error or off"},
    {"kafka-brokers", SW_OPTION_TEXT, AT(kafka_brokers), "LIST", NULL,
     "HOST:PORT,... to send aggregates to; without it nothing is forwarded"},
    {"kafka-topic", SW_OPTION_TEXT, AT(kafka_topic), "NAME", "stackwell.aggregates", "their topic"},
    {"aggregate-window", SW_OPTION_DURATION, AT(window_ns), "DURATION", "60s", "the time that one aggregate covers"},
    {"kafka-format", SW_OPTION_TEXT, AT(kafka_format), "FORMAT", "json", "json or protobuf"},
    {"kafka-property", SW_OPTION_LIST, AT(kafka_properties), "NAME=VALUE", NULL,
     "a librdkafka property, as for SASL and TLS"},
    {"kafka-label", SW_OPTION_LIST, AT(kafka_labels), "NAME", NULL,
     "a label that aggregates keep besides service_name, or * for all"},
    {"kafka-top-functions", SW_OPTION_COUNT, AT(kafka_top_functions), "N", "100", "functions named in each aggregate"},
    {"kafka-outbox-size", SW_OPTION_SIZE, AT(kafka_outbox_bytes), "SIZE", "256MiB",
     "disk for aggregates that are not yet delivered"},
    {"max-body", SW_OPTION_SIZE, AT(body_bytes_max), "SIZE", "256MiB", "the largest upload, as it is sent"},
    {"max-inflated", SW_OPTION_SIZE, AT(inflated_bytes_max), "SIZE", "512MiB", "the largest upload, once inflated"},
    {"idle-timeout", SW_OPTION_DURATION, AT(idle_timeout_ns), "DURATION", "60s", "a silent connection is closed"},
    {"request-timeout", SW_OPTION_DURATION, AT(request_timeout_ns), "DURATION", "10m",
     "the time to send one request, or to read its reply"},
    {"query-timeout", SW_OPTION_DURATION, AT(query_timeout_ns), "DURATION", "60s",
     "a longer query gets 503; 0 for no limit"},
    {"retry-window", SW_OPTION_DURATION, AT(retry_window_ns), "DURATION", "1h",
     "how long a repeated upload is recognised, and counted once"},
    {"head-size", SW_OPTION_SIZE, AT(head_bytes_max), "SIZE", NULL,
     "a service's newest data is sealed into a chunk at this size (default 16MiB, or a sixteenth of --max-memory if "
     "that is less)"},
    {"head-age", SW_OPTION_DURATION, AT(head_age_ns), "DURATION", "15m", "or at this age"},
    {"tokens", SW_OPTION_TEXT, AT(tokens), "FILE", NULL, NULL},
};

static sw_status set_log_level(const char *name, sw_error *error)
{
    static const char *const names[] = {"debug", "info", "warn", "error", "off"};
    for (sw_log_level level = 0; name && level < SW_COUNT(names); level++) {
        if (strcmp(name, names[level]) == 0) {
            sw_log_set_level(level);
            return SW_OK;
        }
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "--log-level must be debug, info, warn, error or off");
}

static bool is_text(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static sw_status check(const serve_settings *settings, sw_error *error)
{
    const struct {
        bool holds;
        const char *otherwise;
    } rules[] = {
        {!settings->tokens, "--tokens: this release cannot check tokens, and will not run as if it did; listen on "
                            "loopback behind a proxy that authenticates"},
        {settings->listen && settings->data && settings->kafka_topic,
         "--listen, --data and --kafka-topic cannot be empty"},
        {settings->memory_bytes_max >= MEMORY_BYTES_MIN, "--max-memory must be at least 16MiB"},
        {settings->disk_bytes_max == 0 || settings->disk_bytes_max >= 1024,
         "--max-disk counts bytes unless it has a unit, as in 50GiB"},
        {settings->body_bytes_max > 0 && settings->inflated_bytes_max > 0,
         "--max-body and --max-inflated must be above 0"},
        {settings->idle_timeout_ns >= SW_SECOND && settings->idle_timeout_ns <= SW_DAY,
         "--idle-timeout must be from 1s to 1d"},
        {settings->request_timeout_ns >= SW_SECOND, "--request-timeout must be at least 1s"},
        {settings->head_age_ns > 0 && settings->retry_window_ns > 0, "--head-age and --retry-window must be above 0"},
        {settings->window_ns > 0 && settings->window_ns % SW_SECOND == 0,
         "--aggregate-window must be a whole number of seconds"},
        {is_text(settings->kafka_format, "json") || is_text(settings->kafka_format, "protobuf"),
         "--kafka-format must be json or protobuf"},
    };
    for (size_t i = 0; i < SW_COUNT(rules); i++) {
        if (!rules[i].holds)
            return SW_FAIL(error, SW_ERR_MALFORMED, "%s", rules[i].otherwise);
    }
    return set_log_level(settings->log_level, error);
}

/* By default glibc maps and unmaps a usual upload's buffers each time, and later, having raised its thresholds by
 * itself, keeps tens of megabytes for each thread. */
static void tune_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static sw_status open_store(const serve_settings *settings, sw_store **store, sw_error *error)
{
    sw_store_options chosen = sw_store_options_default(settings->data, settings->memory_bytes_max);
    if (settings->head_bytes_max)
        chosen.head_bytes_max = settings->head_bytes_max;
    chosen.head_age_max_ns = settings->head_age_ns;
    chosen.retry_window_ns = settings->retry_window_ns;
    chosen.retention_ns = settings->retention_ns;
    chosen.disk_bytes_max = settings->disk_bytes_max;
    chosen.forwarding = settings->kafka_brokers != NULL;
    return sw_store_open(&chosen, store, error);
}

static sw_status start_forwarder(const serve_settings *settings, const char *directory, sw_store *store,
                                 sw_forwarder **forwarder, sw_error *error)
{
    sw_forwarder_options chosen = {.directory = directory,
                                   .files = &sw_real_files,
                                   .brokers = settings->kafka_brokers,
                                   .topic = settings->kafka_topic,
                                   .properties = settings->kafka_properties.items,
                                   .property_count = settings->kafka_properties.count,
                                   .protobuf = is_text(settings->kafka_format, "protobuf"),
                                   .window_ns = settings->window_ns,
                                   .labels = settings->kafka_labels.items,
                                   .label_count = settings->kafka_labels.count,
                                   .top_functions = (size_t)settings->kafka_top_functions,
                                   .outbox_bytes_max = settings->kafka_outbox_bytes};
    return sw_forwarder_start(&chosen, store, forwarder, error);
}

static sw_status serve_until_signal(const serve_settings *settings, sw_store *store, sw_forwarder *forwarder,
                                    const sigset_t *signals, sw_error *error)
{
    sw_server_options chosen = {.listen = settings->listen,
                                .store = store,
                                .forwarder = forwarder,
                                .limits = {.body_bytes_max = settings->body_bytes_max,
                                           .inflated_bytes_max = settings->inflated_bytes_max,
                                           .idle_timeout_ns = settings->idle_timeout_ns,
                                           .request_timeout_ns = settings->request_timeout_ns,
                                           .query_timeout_ns = settings->query_timeout_ns}};
    sw_server *server = NULL;
    SW_TRY(sw_server_start(&chosen, &server, error));
    const char *address = sw_server_address(server);
    sw_log(SW_LOG_INFO, "stackwell " SW_VERSION " listening on http://%s with its data in %s", address, settings->data);
    if (strncmp(address, "127.", 4) != 0 && strncmp(address, "[::1]", 5) != 0)
        sw_log(SW_LOG_WARN, "anyone who can reach %s can upload, read and delete", address);

    int received = 0;
    while ((received = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1})) < 0)
        sw_server_tick(server);
    sw_log(SW_LOG_INFO, "stopping on SIG%s", sigabbrev_np(received));
    sw_server_stop(server);
    return SW_OK;
}

static sw_status serve_store(const serve_settings *settings, sw_store *store, const sigset_t *signals, sw_error *error)
{
    sw_forwarder *forwarder = NULL;
    sw_path directory = sw_path_make("%s/forward", settings->data);
    if (settings->kafka_brokers)
        SW_TRY(start_forwarder(settings, directory.text, store, &forwarder, error));
    sw_status status = serve_until_signal(settings, store, forwarder, signals, error);
    if (forwarder)
        sw_forwarder_stop(forwarder);
    return status;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const serve_settings *settings = context;
    if (check(settings, error) != SW_OK)
        return SW_EXIT_USAGE;
    tune_allocator();
    sw_memory_set_limit(settings->memory_bytes_max);

    /* Blocked before any thread starts, so that only this one takes them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    sw_store *store = NULL;
    if (open_store(settings, &store, error) != SW_OK)
        return SW_EXIT_FAILURE;
    sw_status served = serve_store(settings, store, &signals, error);
    sw_error closing;
    if (sw_store_close(store, &closing) != SW_OK) {
        sw_log(SW_LOG_ERROR, "the newest data stays in the journal until the next start: %s", closing.detail);
        return SW_EXIT_FAILURE;
    }
    if (served != SW_OK)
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
                "  stackwell serve --listen 0.0.0.0:4040 --data /var/lib/stackwell --retention 14d\n"
                "  stackwell serve --kafka-brokers kafka:9093 --kafka-property security.protocol=ssl\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(serve_settings),
    .run = run,
};
