#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/service_check.h"
#include "cli/terminal.h"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *limit;
    const char *sort;
    bool json;
} top_settings;

static const sw_option options[] = {
    SW_SELECTION_OPTIONS(top_settings),
    {"limit", SW_OPTION_TEXT, offsetof(top_settings, limit), "N", "20", "how many functions; 0 for all"},
    {"sort", SW_OPTION_WORD, offsetof(top_settings, sort), "COLUMN", "self", "self or total"},
    {"json", SW_OPTION_FLAG, offsetof(top_settings, json), NULL, NULL,
     "print the collector's reply, with exact values"},
    SW_REMOTE_OPTIONS(top_settings),
};

static void print_share(double value, double total, sw_slice unit)
{
    char amount[SW_AMOUNT_TEXT_SIZE];
    printf("%12s ", sw_amount_format(value, unit, amount));
    if (total != 0)
        printf("%6.1f%% ", 100 * value / total);
    else
        printf("%7s ", "-");
}

static void print_function(sw_json function, double total, sw_slice unit)
{
    print_share(sw_answer_number(function, "self"), total, unit);
    print_share(sw_answer_number(function, "total"), total, unit);
    putchar(' ');
    sw_answer_print_function(function);
    putchar('\n');
}

static void print_table(sw_json reply)
{
    sw_slice unit = sw_answer_text(reply, "unit");
    double total = sw_answer_number(reply, "total");
    double uploads = sw_answer_number(sw_json_get(reply, "coverage"), "uploads");
    char amount[SW_AMOUNT_TEXT_SIZE];
    char count[SW_AMOUNT_TEXT_SIZE];
    sw_print_line(stdout, "%.*s: %s %s, from %s upload%s", SW_QUOTE(sw_answer_text(reply, "type")),
                  sw_amount_format(total, unit, amount),
                  sw_json_is(sw_json_get(reply, "kind"), "level") ? "on average" : "in total",
                  sw_amount_format(uploads, sw_text(""), count), uploads == 1 ? "" : "s");
    printf("%12s %7s %12s %7s  %s\n", "SELF", "SELF%", "TOTAL", "TOTAL%", "FUNCTION");
    size_t shown = 0;
    SW_JSON_EACH (function, sw_json_get(reply, "functions")) {
        print_function(function, total, unit);
        shown++;
    }
    double more = sw_answer_number(reply, "function_count") - (double)shown;
    if (more > 0)
        printf("... and %s more; --limit 0 shows all.\n", sw_amount_format(more, sw_text(""), count));
}

/* Says what there is instead. It is only a hint, so a failure is not one of the command. */
static void explain_emptiness(sw_remote *remote, const sw_selection_settings *selection)
{
    sw_print_line(stdout, "No %s samples match.", selection->type ? selection->type : SW_DEFAULT_TYPE);
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/types");
    sw_selection_add_scope(selection, &target);
    sw_error ignored;
    if (sw_remote_get(remote, &target, &ignored) == SW_OK) {
        sw_json_document document;
        sw_json types = sw_json_get(sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, &ignored), "types");
        const char *separator = "The selection has these types, for --type: ";
        SW_JSON_EACH (type, types) {
            fputs(separator, stdout);
            sw_print_escaped(sw_answer_text(type, "type"), stdout);
            separator = ", ";
        }
        puts(sw_json_first(types).at ? "." : "The selection has no samples of any type.");
        sw_json_close(&document);
    }
    sw_buffer_free(&target);
}

static sw_status show(sw_remote *remote, const top_settings *settings, sw_error *error)
{
    bool is_empty = sw_answer_top_is_empty(sw_buffer_slice(&remote->reply));
    if (is_empty)
        SW_TRY(sw_services_check(remote, settings->selection.service, settings->selection.selector, error));
    if (settings->json) {
        sw_answer_print_raw(sw_buffer_slice(&remote->reply));
        return SW_OK;
    }
    sw_buffer body = remote->reply;
    remote->reply = (sw_buffer){0};
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&body), 0, error);
    if (is_empty)
        explain_emptiness(remote, &settings->selection);
    else if (sw_json_is_set(sw_json_require(reply, "functions")))
        print_table(reply);
    sw_answer_print_coverage(reply);
    sw_status status = sw_answer_close(&document, error);
    sw_buffer_free(&body);
    return status;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const top_settings *settings = context;
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/top");
    sw_selection_add_scope(&settings->selection, &target);
    sw_selection_add_samples(&settings->selection, &target);
    sw_target_add(&target, "limit", settings->limit);
    sw_target_add(&target, "sort", settings->sort);

    sw_remote remote;
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status = sw_remote_get(&remote, &target, error);
    if (status == SW_OK)
        status = show(&remote, settings, error);
    sw_remote_close(&remote);
    sw_buffer_free(&target);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_top = {
    .name = "top",
    .summary = "Show the hottest functions",
    .description =
        "Shows the functions that use the most. SELF is a function's own share; TOTAL includes what it calls.\n",
    .examples = "  stackwell top --service api\n"
                "  stackwell top --type inuse_space --selector '{zone=~\"eu.*\"}' --from now-1h\n"
                "  stackwell top --service editor --type samples --cohort over_budget\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(top_settings),
    .run = run,
};
