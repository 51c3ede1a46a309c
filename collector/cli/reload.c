#include "cli/reload.h"

#include <sys/stat.h>

#include "base/hash.h"
#include "base/log.h"
#include "forward/kafka_login.h"

enum {
    TOKENS,
    CERTIFICATE,
    KAFKA_LOGIN,
    CONFIG
};

/* The parts of the collector that options in --config can change. */

static sw_status set_routes(sw_reloader *self, sw_collector *collector, const sw_serve_settings *fresh, sw_error *error)
{
    (void)self;
    sw_notify_settings notifying = sw_serve_notifying(fresh);
    notifying.kafka = collector->options.notifying.kafka;
    return collector->notifier ? sw_notifier_set_routes(collector->notifier, &notifying, error) : SW_OK;
}

static sw_status set_targets(sw_reloader *self, sw_collector *collector, const sw_serve_settings *fresh,
                             sw_error *error)
{
    (void)self;
    sw_scrape_settings scraping = collector->options.scraping;
    scraping.lines = fresh->scrape_targets.items;
    scraping.line_count = fresh->scrape_targets.count;
    return collector->scraper ? sw_scraper_reload(collector->scraper, &scraping, error) : SW_OK;
}

static sw_status set_proxy(sw_reloader *self, sw_collector *collector, const sw_serve_settings *fresh, sw_error *error)
{
    (void)collector;
    sw_proxy_settings settings = sw_serve_proxy(fresh);
    if (self->endpoint->proxy)
        return sw_proxy_configure(self->endpoint->proxy, &settings, error);
    sw_log(SW_LOG_WARN, "sign-in through a proxy begins only with a restart");
    return SW_OK;
}

static const struct {
    const char *options[5];
    /* NULL for what checking the settings has done already. */
    sw_status (*apply)(sw_reloader *self, sw_collector *collector, const sw_serve_settings *fresh, sw_error *error);
} parts[] = {
    {{"proxy-address", "proxy-user-header", "proxy-groups-header", "proxy-grant"}, set_proxy},
    {{"notify-url", "notify-secret", "alertmanager-url"}, set_routes},
    {{"scrape"}, set_targets},
    {{"log-level"}, NULL},
};

/* The count of parts if it belongs to none. */
static size_t part_of(const sw_option *option)
{
    for (size_t part = 0; part < SW_COUNT(parts); part++) {
        for (const char *const *name = parts[part].options; *name; name++) {
            if (strcmp(*name, option->name) == 0)
                return part;
        }
    }
    return SW_COUNT(parts);
}

/* A part whose options are as they were is left alone, so that it is not interrupted. */
static sw_status apply_options(sw_reloader *self, sw_collector *collector, const sw_invocation *fresh, sw_error *error)
{
    const sw_invocation *before = self->latest.settings ? &self->latest : self->first;
    bool is_due[SW_COUNT(parts)] = {false};
    for (size_t i = 0; i < fresh->command->option_count; i++) {
        const sw_option *option = &fresh->command->options[i];
        size_t part = part_of(option);
        if (part < SW_COUNT(parts))
            is_due[part] |= self->sources[CONFIG].is_failing || sw_option_differs(option, before, fresh);
        else if (sw_option_differs(option, self->first, fresh))
            sw_log(SW_LOG_WARN, "--%s has changed, which takes a restart", option->name);
    }
    for (size_t part = 0; part < SW_COUNT(parts); part++) {
        if (is_due[part] && parts[part].apply)
            SW_TRY(parts[part].apply(self, collector, fresh->settings, error));
    }
    return SW_OK;
}

static sw_status read_options(sw_reloader *self, sw_collector *collector, sw_error *error)
{
    sw_invocation fresh;
    sw_status status = sw_invocation_parse(&fresh, self->first->command, self->first->arguments, error);
    if (status == SW_OK)
        status = sw_serve_settings_check(fresh.settings, error);
    if (status == SW_OK)
        status = apply_options(self, collector, &fresh, error);
    if (status != SW_OK) {
        sw_invocation_free(&fresh);
        return status;
    }
    sw_invocation_free(&self->latest);
    self->latest = fresh;
    sw_log(SW_LOG_INFO, "read the options from %s", self->first->config);
    return SW_OK;
}

/* Watching the files. */

/* 0 for what is not a plain file. */
static uint64_t stamp_of_file(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return 0;
    const uint64_t facts[] = {about.st_dev, about.st_ino, (uint64_t)about.st_size, (uint64_t)about.st_ctim.tv_sec,
                              (uint64_t)about.st_ctim.tv_nsec};
    return sw_checksum(sw_slice_of(facts, sizeof facts));
}

static uint64_t stamp_of(const sw_reload_source *source)
{
    return stamp_of_file(source->paths[0]) + (source->paths[1] ? 3 * stamp_of_file(source->paths[1]) : 0);
}

void sw_reloader_open(sw_reloader *self, const sw_invocation *invocation, sw_endpoint *endpoint)
{
    const sw_serve_settings *settings = invocation->settings;
    *self = (sw_reloader){
        .first = invocation,
        .endpoint = endpoint,
        .sources = {[TOKENS] = {.paths = {settings->tokens}},
                    [CERTIFICATE] = {.paths = {settings->tls_certificate, settings->tls_key}},
                    [KAFKA_LOGIN] = {.paths = {settings->kafka_username_file, settings->kafka_password_file}},
                    [CONFIG] = {.paths = {invocation->config}}}};
    for (size_t i = 0; i < SW_RELOAD_SOURCES; i++) {
        sw_reload_source *source = &self->sources[i];
        /* A pipe gives its text only once. */
        if (!source->paths[0] || !stamp_of_file(source->paths[0]) ||
            (source->paths[1] && !stamp_of_file(source->paths[1])))
            *source = (sw_reload_source){0};
        else
            source->seen = source->taken = stamp_of(source);
    }
}

void sw_reloader_close(sw_reloader *self)
{
    sw_invocation_free(&self->latest);
}

static void read_source(sw_reloader *self, sw_collector *collector, size_t which)
{
    static const char *const outcomes[] = {[TOKENS] = "tokens stay",
                                           [CERTIFICATE] = "certificate stays",
                                           [KAFKA_LOGIN] = "login to Kafka stays",
                                           [CONFIG] = "options stay"};
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL); /* a token must be revocable under any load */
    const char *const *paths = self->sources[which].paths;
    sw_error error;
    sw_status status = which == TOKENS        ? sw_endpoint_load_tokens(self->endpoint, &error)
                       : which == CERTIFICATE ? sw_endpoint_load_certificate(self->endpoint, &error)
                       : which == KAFKA_LOGIN ? sw_kafka_login_load(paths[0], paths[1], &error)
                                              : read_options(self, collector, &error);
    if (status != SW_OK)
        sw_log(SW_LOG_ERROR, "the earlier %s in force: %s", outcomes[which], error.detail);
    self->sources[which].is_failing = status != SW_OK;
    unsigned failing = 0;
    for (size_t i = 0; i < SW_RELOAD_SOURCES; i++)
        failing += self->sources[i].is_failing;
    collector->reloads.failing = failing;
    ++*(status == SW_OK ? &collector->reloads.done : &collector->reloads.failed);
}

void sw_reloader_look(sw_reloader *self, sw_collector *collector, bool is_asked)
{
    bool has_files = false;
    for (size_t i = 0; i < SW_RELOAD_SOURCES; i++) {
        sw_reload_source *source = &self->sources[i];
        if (!source->paths[0])
            continue;
        has_files = true;
        uint64_t stamp = stamp_of(source);
        if (is_asked || (stamp != source->taken && stamp == source->seen)) {
            source->taken = stamp;
            read_source(self, collector, i);
        }
        source->seen = stamp;
    }
    if (is_asked && !has_files)
        sw_log(SW_LOG_INFO, "SIGHUP reads the files of --tokens, --tls-cert and --config again, and there are none");
}
