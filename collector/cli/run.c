/* stackwell run: starts a program with libstackwell preloaded, and uploads what it records. All settings reach
 * the library through the environment, which the program's children inherit. */
#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/run_library.h"
#include "cli/run_program.h"
#include "cli/terminal.h"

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
} run_settings;

#define AT(member) offsetof(run_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(service), "NAME", NULL, "the label service_name; by default the command's name"},
    {"instance", SW_OPTION_TEXT, AT(instance), "NAME", NULL, "the label instance; by default HOST:PID"},
    {"label", SW_OPTION_LIST, AT(labels), "K=V", NULL, "another label, such as version=1.4.2"},
    {"rate", SW_OPTION_TEXT, AT(rate), "HZ", "100", "samples per second of a thread's CPU, up to 1000"},
    {"upload-interval", SW_OPTION_TEXT, AT(upload_interval), "TIME", "10s", "how often each process uploads"},
    {"spool-dir", SW_OPTION_TEXT, AT(spool_dir), "DIR", NULL,
     "for what is unsent; by default ~/.local/state/stackwell/spool"},
    {"option", SW_OPTION_LIST, AT(options), "NAME=VALUE", NULL,
     "any other option of libstackwell, such as crashes=false"},
    {"flush-timeout", SW_OPTION_DURATION, AT(flush_timeout_ns), "TIME", "10s", "how long the last uploads may take"},
    {"library", SW_OPTION_TEXT, AT(library), "FILE", NULL, "libstackwell.so, if it is not in ../lib from this program"},
    SW_REMOTE_OPTIONS(run_settings),
};

typedef struct {
    sw_client_library library;
    void *supervisor;
    sw_buffer text;
} runner;

static sw_status export_text(const char *variable, sw_buffer *value, sw_error *error)
{
    const char *text = sw_buffer_text(value);
    return text && setenv(variable, text, true) == 0 ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The library checks the name and the value. */
static sw_status export_option(runner *self, const char *name, const char *value, sw_error *error)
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

static sw_status export_pairs(runner *self, const sw_text_list *pairs, sw_error *error)
{
    for (size_t i = 0; i < pairs->count; i++) {
        const char *equals = strchr(pairs->items[i], '=');
        if (!equals)
            return SW_FAIL(error, SW_ERR_MALFORMED, "--option must be NAME=VALUE");
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)(equals - pairs->items[i]), pairs->items[i]);
        for (char *dash; (dash = strchr(name, '-'));)
            *dash = '_';
        SW_TRY(export_option(self, name, equals + 1, error));
    }
    return SW_OK;
}

static sw_status export_labels(runner *self, const sw_text_list *labels, sw_error *error)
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
    return labels->count ? export_option(self, "labels", list, error) : SW_OK;
}

/* The program may change its directory before it starts another. */
static sw_status anchor_path(runner *self, const char *variable, sw_error *error)
{
    const char *path = getenv(variable);
    char directory[PATH_MAX];
    if (!path || !*path || *path == '/' || !getcwd(directory, sizeof directory))
        return SW_OK;
    sw_buffer_clear(&self->text);
    sw_buffer_printf(&self->text, "%s/%s", directory, path);
    return export_text(variable, &self->text, error);
}

static sw_status export_settings(runner *self, const run_settings *settings, const char *command, sw_error *error)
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
                              {"spool_dir", settings->spool_dir},
                              {"crashes", getenv("STACKWELL_CRASHES") ? NULL : "true"}};
    for (size_t i = 0; i < SW_COUNT(pairs); i++)
        SW_TRY(export_option(self, pairs[i][0], pairs[i][1], error));
    unsetenv("STACKWELL_INSTANCE_PID");
    SW_TRY(export_pairs(self, &settings->options, error));
    SW_TRY(export_labels(self, &settings->labels, error));
    SW_TRY(anchor_path(self, "STACKWELL_SPOOL_DIR", error));
    return anchor_path(self, "STACKWELL_CA_FILE", error);
}

static sw_status export_preload(runner *self, const char *command, sw_error *error)
{
    sw_program_facts program;
    sw_program_inspect(command, &program);
    if (program.obstacle)
        sw_print_line(stderr, "stackwell run: %s %s; it runs without being profiled", program.file, program.obstacle);
    if (program.refuses_library)
        return SW_OK;

    if (setenv("STACKWELL_SUPERVISOR", self->library.supervisor_address(self->supervisor), true) != 0)
        return SW_FAIL_MEMORY(error);
    const char *others = getenv("LD_PRELOAD");
    if (others && strstr(others, self->library.path))
        return SW_OK;
    sw_buffer_clear(&self->text);
    sw_buffer_printf(&self->text, "%s%s%s", others ? others : "", others && *others ? ":" : "", self->library.path);
    return export_text("LD_PRELOAD", &self->text, error);
}

static sw_status start_supervisor(runner *self, sw_error *error)
{
    enum {
        NO_RESOURCES = 2
    };
    int result = self->library.supervisor_start(NULL, &self->supervisor);
    /* That is no reason to keep a service from starting. */
    if (result == NO_RESOURCES)
        sw_print_line(stderr, "stackwell run: crashes will not be reported: %s", self->library.result_detail());
    else if (result != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "%s", self->library.result_detail());
    self->library.supervisor_count_descendants(self->supervisor);
    return SW_OK;
}

static void report_end(void *context, pid_t child, int signal_number)
{
    const runner *self = context;
    self->library.supervisor_report_signal(self->supervisor, child, signal_number);
}

/* With a NULL at the end. */
static sw_status list_arguments(const sw_text_list *operands, sw_text_list *arguments, sw_error *error)
{
    for (size_t i = 0; i <= operands->count; i++) {
        if (!SW_VEC_PUSH(arguments, i < operands->count ? operands->items[i] : NULL))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static int supervise(runner *self, const run_settings *settings, const sw_text_list *operands, sw_error *error)
{
    const char *command = operands->items[0];
    if (sw_client_library_load(&self->library, settings->library, error) != SW_OK)
        return SW_EXIT_FAILURE;
    if (export_settings(self, settings, command, error) != SW_OK || start_supervisor(self, error) != SW_OK)
        return SW_EXIT_USAGE;

    sw_text_list arguments = {0};
    int outcome = SW_EXIT_FAILURE;
    if (list_arguments(operands, &arguments, error) == SW_OK && export_preload(self, command, error) == SW_OK)
        outcome = sw_program_run((char *const *)arguments.items, report_end, self, error);
    SW_VEC_FREE(&arguments);

    int64_t timeout_ms = settings->flush_timeout_ns / 1000000;
    if (self->library.supervisor_stop(self->supervisor, timeout_ms < UINT32_MAX ? (uint32_t)timeout_ms : UINT32_MAX) !=
        0)
        sw_print_line(stderr, "stackwell run: the profile is incomplete: %s", self->library.result_detail());
    return outcome;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    if (operands->count == 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "name the command to run, after --");
    runner self = {0};
    int outcome = supervise(&self, context, operands, error);
    sw_buffer_free(&self.text);
    /* The program's status 2 is not a mistake in this command line, and must not bring the advice for one. */
    if (outcome == SW_EXIT_USAGE && !error->detail[0])
        exit(outcome);
    return outcome < 0 ? sw_program_imitate_signal(-outcome) : outcome;
}

const sw_command sw_command_run = {
    .name = "run",
    .summary = "Profile an unmodified program, and report its crashes",
    .operands = "-- COMMAND [ARGUMENT...]",
    .description =
        "Runs COMMAND with libstackwell preloaded, so that it and its children are sampled. It passes signals\n"
        "on, uploads the last samples and any crash report, and ends as COMMAND did.\n",
    .examples = "  stackwell run --service api --label version=1.4.2 -- ./server --port 8080\n"
                "  stackwell run --service backup --rate 250 -- xz -T2 dump.sql\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(run_settings),
    .run = run,
};
