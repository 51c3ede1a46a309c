#include <errno.h>
#include <unistd.h>

#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/service_check.h"
#include "cli/terminal.h"

/* An export without samples is smaller than this in every format. */
#define EMPTY_BYTES_MAX 4096

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *format;
    const char *output;
    const char *recording;
    bool partial;
    bool json;
} export_settings;

#define AT(member) offsetof(export_settings, member)

static const sw_option options[] = {
    {"format", SW_OPTION_WORD, AT(format), "FORMAT", NULL,
     "pprof (the default), folded or speedscope; for one recording also chrome (its default) or firefox"},
    {"output", SW_OPTION_TEXT, AT(output), "FILE", NULL, "write here rather than to standard output"},
    {"recording", SW_OPTION_TEXT, AT(recording), "ID", NULL, "this one recording, with its timeline"},
    SW_SELECTION_OPTIONS(export_settings),
    {"partial", SW_OPTION_FLAG, AT(partial), NULL, NULL, "export the rest even if some stored data cannot be read"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print what was written to --output as JSON"},
    SW_REMOTE_OPTIONS(export_settings),
};

static void write_target(const export_settings *settings, sw_buffer *target)
{
    const sw_selection_settings *selection = &settings->selection;
    if (settings->recording) {
        sw_buffer_printf(target, "/v1/recordings/");
        sw_target_put(target, settings->recording);
        sw_buffer_printf(target, "/export");
        sw_target_add(target, "service", selection->service);
        sw_target_add(target, "type", selection->type);
        sw_target_add(target, "from", selection->from);
        sw_target_add(target, "until", selection->until);
    } else {
        sw_buffer_printf(target, "/v1/export");
        sw_selection_add_scope(selection, target);
        sw_selection_add_samples(selection, target);
    }
    sw_target_add(target, "format", settings->format);
    sw_target_add(target, "partial", settings->partial ? "true" : NULL);
}

/* Tools such as `go build -pgo` take an empty profile without a word. */
static sw_status refuse_emptiness(sw_remote *remote, const sw_selection_settings *selection, sw_error *error)
{
    sw_buffer target = {0};
    sw_buffer reply = {0};
    sw_buffer_printf(&target, "/v1/top?limit=1");
    sw_selection_add_scope(selection, &target);
    sw_selection_add_samples(selection, &target);
    bool is_empty = sw_remote_ask_aside(remote, &target, &reply) && sw_answer_top_is_empty(sw_buffer_slice(&reply));
    sw_buffer_free(&reply);
    sw_buffer_free(&target);
    if (!is_empty)
        return SW_OK;
    SW_TRY(sw_services_check(remote, selection->service, selection->selector, error));
    return SW_FAIL(
        error, SW_ERR_NOT_FOUND,
        "no %s samples match, so nothing was written; `stackwell top` with the same selection lists its types",
        selection->type ? selection->type : SW_DEFAULT_TYPE);
}

static sw_status write_file(const char *path, sw_slice content, sw_error *error)
{
    FILE *file = fopen(path, "wbe");
    bool written = file && (content.size == 0 || fwrite(content.data, content.size, 1, file) == 1);
    if (!file || fclose(file) != 0 || !written)
        return SW_FAIL(error, SW_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    char size[SW_AMOUNT_TEXT_SIZE];
    sw_print_line(stderr, "wrote %s to %s", sw_amount_format((double)content.size, sw_text("bytes"), size), path);
    return SW_OK;
}

static sw_status write_output(const char *path, sw_slice content, sw_error *error)
{
    if (path && strcmp(path, "-") != 0)
        return write_file(path, content, error);
    if (content.size == 0)
        return SW_OK;
    if (!isatty(STDOUT_FILENO)) {
        fwrite(content.data, content.size, 1, stdout);
        return SW_OK;
    }
    if (memchr(content.data, '\0', content.size))
        return SW_FAIL(error, SW_ERR_MALFORMED, "this export is binary; add --output FILE, or use --format folded");
    while (content.size) {
        const uint8_t *end = memchr(content.data, '\n', content.size);
        sw_slice line = sw_slice_of(content.data, end ? (size_t)(end - content.data) : content.size);
        sw_print_escaped(line, stdout);
        putchar('\n');
        content = sw_slice_after(content, line.size + (end != NULL));
    }
    return SW_OK;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const export_settings *settings = context;
    const sw_selection_settings *selection = &settings->selection;
    if (settings->recording && (selection->selector || selection->cohort || selection->span || selection->span_min ||
                                selection->span_max || selection->outside))
        return SW_FAIL(error, SW_EXIT_USAGE, "--recording exports a whole recording, and takes no selector or cohort");
    if (settings->json && (!settings->output || strcmp(settings->output, "-") == 0))
        return SW_FAIL(error, SW_EXIT_USAGE,
                       "--json needs --output FILE; for a profile in JSON use --format speedscope");

    sw_buffer target = {0};
    write_target(settings, &target);
    sw_remote remote;
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status = sw_remote_get(&remote, &target, error);
    if (status == SW_OK && !settings->recording && remote.reply.size < EMPTY_BYTES_MAX)
        status = refuse_emptiness(&remote, selection, error);
    if (status == SW_OK)
        status = write_output(settings->output, sw_buffer_slice(&remote.reply), error);
    if (status == SW_OK && sw_remote_is_incomplete(&remote))
        sw_print_line(stderr, "Note: the export is incomplete; the coverage of the same query says what it lacks.");
    if (status == SW_OK && settings->json) {
        sw_buffer line = {0};
        sw_json_line_put_text(&line, "path", settings->output);
        sw_json_line_put_count(&line, "bytes", remote.reply.size);
        sw_json_line_put_flag(&line, "complete", !sw_remote_is_incomplete(&remote));
        sw_json_line_print(&line, stdout);
    }
    sw_remote_close(&remote);
    sw_buffer_free(&target);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_export = {
    .name = "export",
    .summary = "Save a merged profile, or one recording, for other tools",
    .description = "Saves the selected samples as one merged profile, or one recording with its timeline.\n",
    .examples = "  stackwell export --service api --from now-1h --output cpu.pb.gz && go tool pprof cpu.pb.gz\n"
                "  stackwell export --service api --type samples --format folded | flamegraph.pl > api.svg\n"
                "  stackwell export --recording ID --format chrome --output trace.json\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(export_settings),
    .run = run,
};
