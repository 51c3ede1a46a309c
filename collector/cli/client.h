/* What `run` and `attach` share: libstackwell's supervisor in this process, and its options. Those reach the library
 * through the environment, which a program that is started inherits. */
#pragma once

#include "cli/remote.h"
#include "cli/run_library.h"
#include "cli/symbol_offers.h"

typedef struct {
    sw_remote_settings remote;
    const char *service;
    const char *instance;
    sw_text_list labels;
    const char *rate;
    const char *upload_interval;
    const char *spool_dir;
    sw_text_list options;
    int64_t flush_timeout_ns;
    const char *library;
    bool offers_symbols;
    bool json;
} sw_client_settings;

/* Rows for a table of options whose settings begin with those. */
/* clang-format off */
#define SW_CLIENT_AT(member) offsetof(sw_client_settings, member)
#define SW_CLIENT_OPTIONS(spool_help) \
    {"service", SW_OPTION_TEXT, SW_CLIENT_AT(service), "NAME", NULL, \
     "the label service_name; by default the command's name"}, \
    {"instance", SW_OPTION_TEXT, SW_CLIENT_AT(instance), "NAME", NULL, "the label instance; by default HOST:PID"}, \
    {"label", SW_OPTION_LIST, SW_CLIENT_AT(labels), "K=V", NULL, "another label, such as version=1.4.2"}, \
    {"rate", SW_OPTION_TEXT, SW_CLIENT_AT(rate), "HZ", "100", "samples per second of a thread's CPU, up to 1000"}, \
    {"upload-interval", SW_OPTION_TEXT, SW_CLIENT_AT(upload_interval), "TIME", "10s", \
     "how often each process uploads"}, \
    {"spool-dir", SW_OPTION_TEXT, SW_CLIENT_AT(spool_dir), "DIR", NULL, spool_help}, \
    {"option", SW_OPTION_LIST, SW_CLIENT_AT(options), "NAME=VALUE", NULL, \
     "any other option of libstackwell, such as max_rate=500"}, \
    {"flush-timeout", SW_OPTION_DURATION, SW_CLIENT_AT(flush_timeout_ns), "TIME", "10s", \
     "how long the last uploads may take"}, \
    {"library", SW_OPTION_TEXT, SW_CLIENT_AT(library), "FILE", NULL, \
     "libstackwell.so, if it is not in ../lib from this program"}, \
    {"offer-symbols", SW_OPTION_FLAG, SW_CLIENT_AT(offers_symbols), NULL, "true", \
     "send the symbols that this machine has for the sampled code, if the token allows"}, \
    {"json", SW_OPTION_FLAG, SW_CLIENT_AT(json), NULL, NULL, "end with a line of JSON that says whether all was stored"}, \
    SW_REMOTE_OPTIONS(sw_client_settings)
/* clang-format on */

typedef struct {
    sw_client_library library;
    void *supervisor;
    sw_symbol_offers offers;
    sw_buffer text; /* the caller frees it */
} sw_client;

sw_status sw_export_text(const char *variable, sw_buffer *value, sw_error *error);

/* Sets one of the library's options, unless the value is NULL. The library checks both. */
sw_status sw_client_set(sw_client *self, const char *name, const char *value, sw_error *error);

/* Sets them all. The last part of `command` is the service's name, unless one was given. */
sw_status sw_client_configure(sw_client *self, const sw_client_settings *settings, const char *command,
                              sw_error *error);

/* Once it is configured, and while the process has one thread. `program` is a file that is about to run, or NULL. The
 * result is the library's. */
int sw_client_start(sw_client *self, const sw_client_settings *settings, const char *program);

/* Perf events take many. A program that is started afterwards would inherit the limit. */
void sw_raise_descriptor_limit(void);

/* False if something was not delivered, which the library's result_detail explains. */
bool sw_client_stop(sw_client *self, const sw_client_settings *settings);

/* For --json, once it has stopped. `failure` is NULL if all was stored. */
void sw_client_print_outcome(const char *failure, FILE *out);
