#include <inttypes.h>

#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/terminal.h"
#include "model/labels.h"

#define PAGE_RECORDINGS "10000"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *recording;
    bool is_confirmed;
    bool json;
} delete_settings;

#define AT(member) offsetof(delete_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(selection.service), "NAME", NULL, "this service's recordings"},
    {"selector", SW_OPTION_TEXT, AT(selection.selector), "SELECTOR", NULL,
     "those that match, also by a crash's annotation, as in '{user_id=\"42\"}'"},
    {"from", SW_OPTION_TEXT, AT(selection.from), "TIME", NULL, "only those that start at or after this time"},
    {"until", SW_OPTION_TEXT, AT(selection.until), "TIME", NULL, "only those that start before this time"},
    {"recording", SW_OPTION_TEXT, AT(recording), "ID", NULL, "this one recording"},
    {"yes", SW_OPTION_FLAG, AT(is_confirmed), NULL, NULL, "delete them; without it they are only listed"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the list, or the collector's reply, as JSON"},
    SW_REMOTE_OPTIONS(delete_settings),
};

/* The preview and the deletion both use it, so they mean the same recordings. */
static void write_target(const delete_settings *settings, sw_buffer *target)
{
    const sw_selection_settings *selection = &settings->selection;
    sw_buffer_clear(target);
    sw_buffer_printf(target, "/v1/recordings%s", settings->recording ? "/" : "");
    if (settings->recording) {
        sw_target_put(target, settings->recording);
        sw_target_add(target, "service", selection->service);
        return;
    }
    sw_selection_add_selector(selection->service, selection->selector, "selector", target);
    sw_target_add(target, "from", selection->from);
    sw_target_add(target, "until", selection->until);
}

typedef struct {
    const delete_settings *settings;
    uint64_t count;
    sw_buffer listed; /* for --json: an array that is still open */
    sw_buffer cursor; /* empty before the first page and after the last */
} preview;

static void list_recording(preview *self, sw_json recording)
{
    if (self->settings->json) {
        sw_buffer_printf(&self->listed, "%s", self->count++ ? "," : "");
        sw_buffer_put(&self->listed, sw_json_raw(recording));
        return;
    }
    self->count++;
    static const char *const columns[] = {"id", "start", "format", SW_SERVICE_LABEL};
    for (size_t i = 0; i < SW_COUNT(columns); i++) {
        fputs(i ? "  " : "", stdout);
        sw_print_escaped(sw_answer_text(recording, columns[i]), stdout);
    }
    SW_JSON_EACH_MEMBER (label, sw_json_get(recording, "labels")) {
        if (sw_slice_is(label.name, SW_SERVICE_LABEL))
            continue;
        putchar(' ');
        sw_print_escaped(label.name, stdout);
        putchar('=');
        sw_print_escaped(sw_json_text(label.value), stdout);
    }
    putchar('\n');
}

static sw_status list_page(preview *self, sw_remote *remote, sw_buffer *target, sw_error *error)
{
    write_target(self->settings, target);
    if (self->settings->recording) {
        sw_target_add(target, "tables", "tracks");
    } else {
        sw_target_add(target, "limit", PAGE_RECORDINGS);
        sw_target_add(target, self->cursor.size ? "cursor" : "deletable",
                      self->cursor.size ? sw_buffer_text(&self->cursor) : "true");
    }
    SW_TRY(self->cursor.failed ? SW_FAIL_MEMORY(error) : sw_remote_get(remote, target, error));
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error);
    if (!self->settings->recording) {
        SW_JSON_EACH (recording, sw_json_require(reply, "recordings"))
            list_recording(self, recording);
    } else if (sw_json_require(reply, "id").at) {
        list_recording(self, reply);
    }
    sw_buffer_clear(&self->cursor);
    sw_buffer_put(&self->cursor, sw_answer_text(reply, "next_cursor"));
    SW_TRY(sw_answer_close(&document, error));
    return self->cursor.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

static void end_preview(preview *self)
{
    if (!self->settings->json) {
        fflush(stdout);
        fprintf(stderr, "%" PRIu64 " recording%s would be deleted.%s\n", self->count, self->count == 1 ? "" : "s",
                self->count ? " Nothing was: add --yes to delete." : "");
        return;
    }
    sw_buffer_put_byte(&self->listed, ']');
    sw_buffer line = {.failed = self->listed.failed};
    sw_json_line_put_count(&line, "deleted", 0);
    sw_json_line_put_raw(&line, "recordings", sw_buffer_slice(&self->listed));
    sw_json_line_print(&line, stdout);
}

static sw_status show_preview(const delete_settings *settings, sw_remote *remote, sw_buffer *target, sw_error *error)
{
    preview self = {.settings = settings};
    sw_buffer_put_byte(&self.listed, '[');
    sw_status status = list_page(&self, remote, target, error);
    while (status == SW_OK && self.cursor.size)
        status = list_page(&self, remote, target, error);
    if (status == SW_OK)
        end_preview(&self);
    sw_buffer_free(&self.listed);
    sw_buffer_free(&self.cursor);
    return status;
}

static sw_status delete_all(const delete_settings *settings, sw_remote *remote, sw_buffer *target, sw_error *error)
{
    write_target(settings, target);
    SW_TRY(sw_remote_delete(remote, target, error));
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error);
    int64_t count = sw_json_integer(sw_json_require(reply, "deleted"), 0);
    SW_TRY(sw_answer_close(&document, error));
    if (settings->json)
        sw_answer_print_raw(sw_buffer_slice(&remote->reply));
    else
        printf("Deleted %" PRId64 " recording%s.\n", count, count == 1 ? "" : "s");
    return SW_OK;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const delete_settings *settings = context;
    const sw_selection_settings *selection = &settings->selection;
    if (settings->recording && (selection->selector || selection->from || selection->until))
        return SW_FAIL(error, SW_EXIT_USAGE, "--recording takes no --selector, --from or --until");
    if (!settings->recording && !selection->service && !selection->selector)
        return SW_FAIL(error, SW_EXIT_USAGE, "say what to delete, with --service, --selector or --recording");
    sw_remote remote;
    sw_buffer target = {0};
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status = (settings->is_confirmed ? delete_all : show_preview)(settings, &remote, &target, error);
    sw_buffer_free(&target);
    sw_remote_close(&remote);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_delete = {
    .name = "delete",
    .summary = "Preview and delete recordings",
    .description =
        "Lists the recordings that would be deleted, and changes nothing. With --yes it deletes them for good,\n"
        "with their crash reports' files, which needs a token with the scope admin.\n",
    .examples = "  stackwell delete --service api --until 2026-01-31\n"
                "  stackwell delete --selector '{user_id=\"42\"}' --yes\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(delete_settings),
    .run = run,
    .is_destructive = true,
};
