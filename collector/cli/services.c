#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/terminal.h"
#include "model/labels.h"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    bool json;
} services_settings;

#define AT(member) offsetof(services_settings, member)

static const sw_option options[] = {
    {"selector", SW_OPTION_TEXT, AT(selection.selector), "SELECTOR", NULL, "only those with data that matches"},
    {"from", SW_OPTION_TEXT, AT(selection.from), "TIME", NULL, "only those with data since then (default everything)"},
    {"until", SW_OPTION_TEXT, AT(selection.until), "TIME", NULL, "and before then (default now)"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the collector's reply"},
    SW_REMOTE_OPTIONS(services_settings),
};

static sw_status print_names(sw_slice body, sw_error *error)
{
    sw_json_document document;
    SW_JSON_EACH (name, sw_json_require(sw_json_open(&document, body, 0, error), "values")) {
        sw_print_escaped(sw_json_text(name), stdout);
        putchar('\n');
    }
    return sw_answer_close(&document, error);
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const services_settings *settings = context;
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/labels/" SW_SERVICE_LABEL "/values?limit=0");
    sw_selection_add_scope(&settings->selection, &target);
    sw_remote remote;
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status = sw_remote_get(&remote, &target, error);
    if (status == SW_OK && settings->json)
        sw_answer_print_raw(sw_buffer_slice(&remote.reply));
    else if (status == SW_OK)
        status = print_names(sw_buffer_slice(&remote.reply), error);
    sw_remote_close(&remote);
    sw_buffer_free(&target);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_services = {
    .name = "services",
    .summary = "List the services that have data",
    .description = "Prints the name of each service that has data, one to a line, in byte order.\n",
    .examples = "  stackwell services\n"
                "  stackwell services --from now-1h --selector '{zone=\"eu\"}' --json\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(services_settings),
    .run = run,
};
