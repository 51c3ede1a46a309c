/* stackwell run: starts a program with libstackwell preloaded, and uploads what it records. A program that
 * the library cannot enter is sampled from outside. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/run_program.h"
#include "cli/terminal.h"

static const sw_option options[] = {
    SW_CLIENT_OPTIONS("for what is unsent; by default ~/.local/state/stackwell/spool"),
};

typedef struct {
    sw_client client;
    sw_program_facts program;
} runner;

static sw_status export_preload(sw_client *self, sw_error *error)
{
    if (setenv("STACKWELL_SUPERVISOR", self->library.supervisor_address(self->supervisor), true) != 0)
        return SW_FAIL_MEMORY(error);
    const char *others = getenv("LD_PRELOAD");
    if (others && strstr(others, self->library.path))
        return SW_OK;
    sw_buffer_clear(&self->text);
    sw_buffer_printf(&self->text, "%s%s%s", others ? others : "", others && *others ? ":" : "", self->library.path);
    return sw_export_text("LD_PRELOAD", &self->text, error);
}

static sw_status start_supervisor(sw_client *self, const sw_client_settings *settings, const char *program,
                                  sw_error *error)
{
    int result = sw_client_start(self, settings, program);
    /* That is no reason to keep a service from starting. */
    if (result == SW_CLIENT_NO_RESOURCES)
        sw_print_line(stderr, "stackwell run: crashes will not be reported: %s", self->library.result_detail());
    else if (result != 0) {
        sw_symbol_offers_stop(&self->offers);
        return SW_FAIL(error, SW_ERR_MALFORMED, "%s", self->library.result_detail());
    }
    self->library.supervisor_count_descendants(self->supervisor);
    return SW_OK;
}

static void report_start(void *context, pid_t child)
{
    const runner *self = context;
    const sw_client_library *library = &self->client.library;
    sw_raise_descriptor_limit();
    /* Any other failure is that of a program which has ended already. */
    if (self->program.obstacle && library->supervisor_attach(self->client.supervisor, child) > SW_CLIENT_INVALID)
        sw_print_line(stderr, "stackwell run: %s %s; it runs without being profiled: %s", self->program.file,
                      self->program.obstacle, library->result_detail());
}

static void report_end(void *context, pid_t child, int signal_number)
{
    const sw_client *self = &((const runner *)context)->client;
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

static int supervise(runner *self, const sw_client_settings *settings, const sw_text_list *operands, sw_error *error)
{
    const char *command = operands->items[0];
    sw_client *client = &self->client;
    if (sw_client_library_load(&client->library, settings->library, error) != SW_OK)
        return SW_EXIT_FAILURE;
    if (strpbrk(client->library.path, " :"))
        return SW_FAIL(error, SW_EXIT_FAILURE,
                       "LD_PRELOAD cannot name %s, since a space or a colon ends a path there: copy the library "
                       "elsewhere, and name it with --library",
                       client->library.path);
    sw_program_inspect(command, &self->program);
    setenv("STACKWELL_CRASHES", "true", false);
    if (sw_client_configure(client, settings, command, error) != SW_OK ||
        start_supervisor(client, settings, self->program.file, error) != SW_OK)
        return SW_EXIT_USAGE;

    sw_text_list arguments = {0};
    int outcome = SW_EXIT_FAILURE;
    if (list_arguments(operands, &arguments, error) == SW_OK &&
        (self->program.refuses_library || export_preload(client, error) == SW_OK))
        outcome =
            sw_program_run((char *const *)arguments.items, (sw_child_listener){report_start, report_end, self}, error);
    SW_VEC_FREE(&arguments);

    bool is_complete = sw_client_stop(client, settings);
    if (settings->json) /* standard output is the program's */
        sw_client_print_outcome(is_complete ? NULL : client->library.result_detail(), stderr);
    else if (!is_complete)
        sw_print_line(stderr, "stackwell run: the profile is incomplete: %s", client->library.result_detail());
    return outcome;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    if (operands->count == 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "name the command to run, after --");
    runner self = {0};
    int outcome = supervise(&self, context, operands, error);
    sw_buffer_free(&self.client.text);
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
    .settings_size = sizeof(sw_client_settings),
    .run = run,
};
