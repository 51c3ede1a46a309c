#include "base/clock.h"
#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/service_check.h"
#include "cli/terminal.h"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *state;
    const char *limit;
    bool json;
} findings_settings;

#define AT(member) offsetof(findings_settings, member)

static const sw_option options[] = {
    {"state", SW_OPTION_WORD, AT(state), "STATE", NULL, "only those that are open, over or muted"},
    {"service", SW_OPTION_TEXT, AT(selection.service), "NAME", NULL, "only those of this service"},
    {"selector", SW_OPTION_TEXT, AT(selection.selector), "SELECTOR", NULL, "only those whose labels match"},
    {"from", SW_OPTION_TEXT, AT(selection.from), "TIME", NULL, "only those that were not over before this time"},
    {"until", SW_OPTION_TEXT, AT(selection.until), "TIME", NULL, "only those that began before this time"},
    {"limit", SW_OPTION_TEXT, AT(limit), "N", "50", "how many; 0 for all"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the collector's replies"},
    SW_REMOTE_OPTIONS(findings_settings),
};

static void print_finding(sw_json finding, const sw_remote *remote)
{
    char since[SW_TIME_TEXT_SIZE];
    sw_time_format(sw_time_floor(sw_json_integer(sw_json_get(finding, "since_ns"), 0), SW_SECOND), since);
    sw_print_line(stdout, "%.*s  %-5.*s  %.*s in %.*s, since %s", SW_QUOTE(sw_answer_text(finding, "id")),
                  SW_QUOTE(sw_answer_text(finding, "state")), SW_QUOTE(sw_answer_text(finding, "kind")),
                  SW_QUOTE(sw_answer_text(finding, "service_name")), since);
    printf("  ");
    sw_print_escaped(sw_answer_text(finding, "title"), stdout);
    sw_slice link = sw_answer_text(finding, "link");
    printf("\n  %s", sw_slice_starts_with(link, "/") ? (const char *)remote->shown_address.data : "");
    sw_print_escaped(link, stdout);
    putchar('\n');
}

static void print_list(sw_json reply, const findings_settings *settings, const sw_remote *remote)
{
    size_t shown = 0;
    SW_JSON_EACH (finding, sw_json_get(reply, "findings")) {
        print_finding(finding, remote);
        putchar('\n');
        shown++;
    }
    sw_json states = sw_json_get(reply, "states");
    double open = sw_answer_number(states, "open");
    double over = sw_answer_number(states, "over");
    double muted = sw_answer_number(states, "muted");
    double selected = settings->state ? sw_answer_number(states, settings->state) : open + over + muted;
    printf("%.0f open, %.0f over, %.0f muted%s\n", open, over, muted,
           (double)shown < selected ? "; --limit 0 shows the rest" : "");
}

static sw_status print_reply(const findings_settings *settings, const sw_remote *remote, bool is_list, sw_error *error)
{
    if (settings->json) {
        sw_answer_print_raw(sw_buffer_slice(&remote->reply));
        return SW_OK;
    }
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error);
    if (is_list)
        print_list(reply, settings, remote);
    else
        print_finding(reply, remote);
    return sw_answer_close(&document, error);
}

static sw_status list(const findings_settings *settings, sw_remote *remote, sw_buffer *target, sw_error *error)
{
    const sw_selection_settings *selection = &settings->selection;
    sw_buffer_printf(target, "/v1/findings");
    sw_selection_add_scope(selection, target);
    sw_target_add(target, "state", settings->state);
    sw_target_add(target, "limit", settings->limit);
    SW_TRY(sw_remote_get(remote, target, error));
    SW_TRY(sw_services_check(remote, selection->service, selection->selector, error));
    return print_reply(settings, remote, true, error);
}

static sw_status change(const findings_settings *settings, const sw_text_list *operands, sw_remote *remote,
                        sw_buffer *target, sw_error *error)
{
    for (size_t i = 1; i < operands->count; i++) {
        sw_buffer_clear(target);
        sw_buffer_printf(target, "/v1/findings/");
        sw_target_put(target, operands->items[i]);
        sw_buffer_printf(target, "/%s", operands->items[0]);
        SW_TRY(sw_remote_post(remote, target, sw_text(""), NULL, error));
        SW_TRY(print_reply(settings, remote, false, error));
    }
    return SW_OK;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    const findings_settings *settings = context;
    const char *action = operands->count ? operands->items[0] : "list";
    bool is_list = strcmp(action, "list") == 0;
    if (!is_list && strcmp(action, "mute") != 0 && strcmp(action, "unmute") != 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "\"%.120s\" is not list, mute or unmute", action);
    if (is_list == (operands->count > 1))
        return SW_FAIL(error, SW_EXIT_USAGE, "%s takes %s", action, is_list ? "only options" : "the ids of findings");

    sw_remote remote;
    sw_buffer target = {0};
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status =
            is_list ? list(settings, &remote, &target, error) : change(settings, operands, &remote, &target, error);
    sw_buffer_free(&target);
    sw_remote_close(&remote);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_findings = {
    .name = "findings",
    .summary = "List and mute what got worse",
    .operands = "[list] | mute|unmute ID...",
    .description = "Lists the regressions, leaks, stutter and crashes that the collector has found: the open ones\n"
                   "first, and the costliest first. Muting needs a token with the scope triage.\n",
    .examples = "  stackwell findings --state open\n"
                "  stackwell findings mute 9c41e07b5d2a48f3b6e1c0d97a3f5e28\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(findings_settings),
    .run = run,
};
