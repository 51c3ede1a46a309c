#include "cli/client.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/json_line.h"

sw_status sw_export_text(const char *variable, sw_buffer *value, sw_error *error)
{
    const char *text = sw_buffer_text(value);
    return text && setenv(variable, text, true) == 0 ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_client_set(sw_client *self, const char *name, const char *value, sw_error *error)
{
    if (!value)
        return SW_OK;
    void *scratch = self->library.options_create();
    int result = self->library.options_set(scratch, name, value);
    self->library.options_destroy(scratch);
    if (result != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "%s", self->library.result_detail());
    char variable[80];
    snprintf(variable, sizeof variable, "STACKWELL_%s", name);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return setenv(variable, value, true) == 0 ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status export_pairs(sw_client *self, const sw_text_list *pairs, sw_error *error)
{
    for (size_t i = 0; i < pairs->count; i++) {
        const char *equals = strchr(pairs->items[i], '=');
        if (!equals)
            return SW_FAIL(error, SW_ERR_MALFORMED, "--option must be NAME=VALUE");
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)(equals - pairs->items[i]), pairs->items[i]);
        for (char *dash; (dash = strchr(name, '-'));)
            *dash = '_';
        SW_TRY(sw_client_set(self, name, equals + 1, error));
    }
    return SW_OK;
}

static sw_status export_labels(sw_client *self, const sw_text_list *labels, sw_error *error)
{
    const char *inherited = getenv("STACKWELL_LABELS");
    sw_buffer_clear(&self->text);
    sw_buffer_printf(&self->text, "%s", inherited ? inherited : "");
    for (size_t i = 0; i < labels->count; i++) {
        if (!strchr(labels->items[i], '=') || strchr(labels->items[i], ','))
            return SW_FAIL(error, SW_ERR_MALFORMED, "--label must be K=V, without a comma");
        sw_buffer_printf(&self->text, "%s%s", self->text.size ? "," : "", labels->items[i]);
    }
    const char *list = sw_buffer_text(&self->text);
    if (!list)
        return SW_FAIL_MEMORY(error);
    return labels->count ? sw_client_set(self, "labels", list, error) : SW_OK;
}

/* The program may change its directory before it starts another. */
static sw_status anchor_path(sw_client *self, const char *variable, sw_error *error)
{
    const char *path = getenv(variable);
    char directory[PATH_MAX];
    if (!path || !*path || *path == '/' || !getcwd(directory, sizeof directory))
        return SW_OK;
    sw_buffer_clear(&self->text);
    sw_buffer_printf(&self->text, "%s/%s", directory, path);
    return sw_export_text(variable, &self->text, error);
}

sw_status sw_client_configure(sw_client *self, const sw_client_settings *settings, const char *command, sw_error *error)
{
    const char *last_slash = strrchr(command, '/');
    const char *command_name = last_slash && last_slash[1] ? last_slash + 1 : command;
    const char *pairs[][2] = {{"server", settings->remote.server},
                              {"token", settings->remote.token},
                              {"ca_file", settings->remote.ca_file},
                              {"service", settings->service ? settings->service : command_name},
                              {"instance", settings->instance},
                              {"rate", settings->rate},
                              {"upload_interval", settings->upload_interval},
                              {"spool_dir", settings->spool_dir}};
    for (size_t i = 0; i < SW_COUNT(pairs); i++)
        SW_TRY(sw_client_set(self, pairs[i][0], pairs[i][1], error));
    unsetenv("STACKWELL_INSTANCE_PID");
    SW_TRY(export_pairs(self, &settings->options, error));
    SW_TRY(export_labels(self, &settings->labels, error));
    SW_TRY(anchor_path(self, "STACKWELL_SPOOL_DIR", error));
    return anchor_path(self, "STACKWELL_CA_FILE", error);
}

int sw_client_start(sw_client *self, const sw_client_settings *settings, const char *program)
{
    if (settings->offers_symbols)
        sw_symbol_offers_start(
            &self->offers,
            &(sw_remote_settings){getenv("STACKWELL_SERVER"), getenv("STACKWELL_TOKEN"), getenv("STACKWELL_CA_FILE")});
    /* It may crash before it is ever sampled. */
    if (program)
        sw_symbol_offers_add(&self->offers, program, program, "");
    int result = self->library.supervisor_start(NULL, &self->supervisor);
    self->library.supervisor_watch_code(self->supervisor, sw_symbol_offers_add, &self->offers);
    return result;
}

void sw_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool sw_client_stop(sw_client *self, const sw_client_settings *settings)
{
    int64_t timeout_ms = settings->flush_timeout_ns / 1000000;
    int result =
        self->library.supervisor_stop(self->supervisor, timeout_ms < UINT32_MAX ? (uint32_t)timeout_ms : UINT32_MAX);
    sw_symbol_offers_stop(&self->offers);
    return result == 0;
}

void sw_client_print_outcome(const char *failure, FILE *out)
{
    const char *service = getenv("STACKWELL_SERVICE");
    sw_buffer line = {0};
    sw_json_line_put_text(&line, "service", service ? service : "");
    sw_json_line_put_flag(&line, "complete", !failure);
    if (failure)
        sw_json_line_put_text(&line, "error", failure);
    sw_json_line_print(&line, out);
}
