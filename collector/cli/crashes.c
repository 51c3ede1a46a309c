#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/crash_text.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/service_check.h"
#include "cli/terminal.h"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *state;
    const char *search;
    const char *sort;
    const char *limit;
    const char *release;
    const char *note;
    bool only_new;
    bool json;
} crashes_settings;

#define AT(member) offsetof(crashes_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(selection.service), "NAME", NULL, "only this service"},
    {"selector", SW_OPTION_TEXT, AT(selection.selector), "SELECTOR", NULL, "only what matches, as in '{zone=\"eu\"}'"},
    {"from", SW_OPTION_TEXT, AT(selection.from), "TIME", NULL, "now-1h, Unix seconds or RFC 3339 (default everything)"},
    {"until", SW_OPTION_TEXT, AT(selection.until), "TIME", NULL, "the same (default now)"},
    {"state", SW_OPTION_WORD, AT(state), "STATE", NULL, "list only groups that are open, resolved or ignored"},
    {"search", SW_OPTION_TEXT, AT(search), "TEXT", NULL, "list only groups with this in their title or a message"},
    {"new", SW_OPTION_FLAG, AT(only_new), NULL, NULL, "list only groups that are new in the latest release"},
    {"sort", SW_OPTION_WORD, AT(sort), "ORDER", "count", "count, users, last_seen, first_seen or title"},
    {"limit", SW_OPTION_TEXT, AT(limit), "N", "50", "how many groups or releases; 0 for all"},
    {"release", SW_OPTION_TEXT, AT(release), "RELEASE", NULL, "resolve in this release: earlier ones may still crash"},
    {"note", SW_OPTION_TEXT, AT(note), "TEXT", NULL, "kept with the group, when you change it"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the collector's replies"},
    SW_REMOTE_OPTIONS(crashes_settings),
};

typedef struct {
    const crashes_settings *settings;
    const char *const *ids;
    size_t id_count;
    const char *state; /* that the action sets */
    sw_remote remote;
    sw_buffer target;
} job;

static void aim(job *work, const char *route, const char *id, const char *suffix)
{
    sw_buffer_clear(&work->target);
    sw_buffer_printf(&work->target, "%s", route);
    sw_target_put(&work->target, id);
    sw_buffer_printf(&work->target, "%s", suffix);
}

static sw_status print_reply(const job *work, void (*print)(sw_json), sw_error *error)
{
    sw_slice body = sw_buffer_slice(&work->remote.reply);
    if (work->settings->json) {
        sw_answer_print_raw(body);
        return SW_OK;
    }
    sw_json_document document;
    print(sw_json_open(&document, body, 0, error));
    return sw_answer_close(&document, error);
}

static sw_status list_selected(job *work, void (*print)(sw_json), sw_error *error)
{
    const sw_selection_settings *selection = &work->settings->selection;
    sw_selection_add_scope(selection, &work->target);
    sw_target_add(&work->target, "limit", work->settings->limit);
    SW_TRY(sw_remote_get(&work->remote, &work->target, error));
    SW_TRY(sw_services_check(&work->remote, selection->service, selection->selector, error));
    return print_reply(work, print, error);
}

static sw_status list(job *work, sw_error *error)
{
    const crashes_settings *settings = work->settings;
    aim(work, "/v1/crashes", "", "");
    sw_target_add(&work->target, "state", settings->state);
    sw_target_add(&work->target, "q", settings->search);
    sw_target_add(&work->target, "new", settings->only_new ? "true" : NULL);
    sw_target_add(&work->target, "sort", settings->sort);
    return list_selected(work, sw_crash_print_groups, error);
}

static sw_status list_health(job *work, sw_error *error)
{
    aim(work, "/v1/releases/health", "", "");
    return list_selected(work, sw_crash_print_health, error);
}

static sw_status show_crash(job *work, const char *id, sw_error *error)
{
    aim(work, "/v1/crashes/", id, "");
    SW_TRY(sw_remote_get(&work->remote, &work->target, error));
    return print_reply(work, sw_crash_print, error);
}

/* A group and then its latest crash; or else the crash of that id. */
static sw_status show(job *work, sw_error *error)
{
    aim(work, "/v1/crashes/groups/", work->ids[0], "");
    sw_selection_add_scope(&work->settings->selection, &work->target);
    sw_target_add(&work->target, "tags", "3");
    sw_status status = sw_remote_get(&work->remote, &work->target, error);
    if (status == SW_ERR_NOT_FOUND) {
        status = show_crash(work, work->ids[0], error);
        return status == SW_ERR_NOT_FOUND
                   ? SW_FAIL(error, status, "no group or crash has the id \"%.120s\"", work->ids[0])
                   : status;
    }
    SW_TRY(status);
    SW_TRY(print_reply(work, sw_crash_print_group, error));
    sw_json_document document;
    char latest[64];
    sw_json group = sw_json_open(&document, sw_buffer_slice(&work->remote.reply), 0, error);
    (void)snprintf(latest, sizeof latest, "%.*s", SW_QUOTE(sw_answer_text(group, "latest_crash")));
    SW_TRY(sw_answer_close(&document, error));
    if (!latest[0] || work->settings->json)
        return SW_OK;
    putchar('\n');
    return show_crash(work, latest, error);
}

static sw_status decide(job *work, sw_error *error)
{
    sw_target_add(&work->target, "note", work->settings->note);
    SW_TRY(sw_remote_post(&work->remote, &work->target, sw_text(""), NULL, error));
    return print_reply(work, sw_crash_print_state, error);
}

static sw_status set_state(job *work, sw_error *error)
{
    for (size_t i = 0; i < work->id_count; i++) {
        aim(work, "/v1/crashes/groups/", work->ids[i], "");
        sw_target_add(&work->target, "state", work->state);
        sw_target_add(&work->target, "release", work->settings->release);
        SW_TRY(decide(work, error));
    }
    return SW_OK;
}

static sw_status regroup(job *work, const char *action, sw_error *error)
{
    aim(work, "/v1/crashes/groups/", work->ids[0], action);
    for (size_t i = 1; i < work->id_count; i++)
        sw_target_add(&work->target, "group", work->ids[i]);
    return decide(work, error);
}

static sw_status merge(job *work, sw_error *error)
{
    return regroup(work, "/merge", error);
}

static sw_status unmerge(job *work, sw_error *error)
{
    return regroup(work, "/unmerge", error);
}

static const struct {
    const char *name;
    sw_status (*run)(job *work, sw_error *error);
    size_t ids_min, ids_max;
    const char *takes;
    const char *state;
} actions[] = {
    {"list", list, 0, 0, "only options", NULL},
    {"health", list_health, 0, 0, "only options", NULL},
    {"show", show, 1, 1, "the id of one group or crash", NULL},
    {"resolve", set_state, 1, SIZE_MAX, "the ids of groups", "resolved"},
    {"ignore", set_state, 1, SIZE_MAX, "the ids of groups", "ignored"},
    {"reopen", set_state, 1, SIZE_MAX, "the ids of groups", "open"},
    {"merge", merge, 2, SIZE_MAX, "the ids of two or more groups", NULL},
    {"unmerge", unmerge, 1, SIZE_MAX, "a group's id", NULL},
};

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    job work = {.settings = context};
    const char *name = "list";
    if (operands->count) {
        name = operands->items[0];
        work.ids = operands->items + 1;
        work.id_count = operands->count - 1;
    }
    size_t chosen = 0;
    while (chosen < SW_COUNT(actions) && strcmp(actions[chosen].name, name) != 0)
        chosen++;
    if (chosen == SW_COUNT(actions))
        return SW_FAIL(error, SW_EXIT_USAGE,
                       "\"%.120s\" is not list, health, show, resolve, ignore, reopen, merge or unmerge", name);
    if (work.id_count < actions[chosen].ids_min || work.id_count > actions[chosen].ids_max)
        return SW_FAIL(error, SW_EXIT_USAGE, "%s takes %s", name, actions[chosen].takes);
    if (work.settings->release && strcmp(name, "resolve") != 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "--release goes only with resolve");

    work.state = actions[chosen].state;
    sw_status status = sw_remote_open(&work.remote, &work.settings->remote, error);
    if (status == SW_OK)
        status = actions[chosen].run(&work, error);
    sw_remote_close(&work.remote);
    sw_buffer_free(&work.target);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_crashes = {
    .name = "crashes",
    .summary = "List, show and resolve groups of crashes",
    .operands = "[list] | health | show ID | resolve|ignore|reopen GROUP... | merge|unmerge GROUP [GROUP...]",
    .description = "A group is the crashes of one bug. Changing one needs a token with the scope triage.\n"
                   "\n"
                   "  list     shows the groups, the largest first\n"
                   "  health   shows each release's crash-free sessions and users\n"
                   "  show     shows a group and its latest crash, or one crash\n"
                   "  resolve  marks groups as fixed; they open again if they come back\n"
                   "  ignore   sets groups aside, whatever comes\n"
                   "  reopen   undoes either\n"
                   "  merge    moves the other groups into the first\n"
                   "  unmerge  takes the other groups, or all that were merged, out of the first\n",
    .examples =
        "  stackwell crashes --service shop --state open\n"
        "  stackwell crashes show 5f1d7a0c9b3e4d2f8a6c1e0b7d9f3a24\n"
        "  stackwell crashes resolve 5f1d7a0c9b3e4d2f8a6c1e0b7d9f3a24 --release 1.4.3 --note 'checks for null'\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(crashes_settings),
    .run = run,
};
