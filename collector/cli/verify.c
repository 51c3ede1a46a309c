#include "cli/verify.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/terminal.h"
#include "forward/outbox.h"
#include "store/verify.h"

typedef struct {
    const char *data;
    bool json;
} verify_settings;

static const sw_option options[] = {
    {"data", SW_OPTION_TEXT, offsetof(verify_settings, data), "DIR", SW_DEFAULT_DATA, "the collector's data"},
    {"json", SW_OPTION_FLAG, offsetof(verify_settings, json), NULL, NULL, "print the counts and the problems as JSON"},
};

static void print_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    sw_print_line(stdout, "%s: %s", path, problem);
}

static void list_problem(void *context, const char *path, const char *problem)
{
    sw_buffer *list = context;
    sw_buffer item = {0};
    sw_json_line_put_text(&item, "path", path);
    sw_json_line_put_text(&item, "problem", problem);
    sw_buffer_printf(list, "%s", list->size > 1 ? "," : "");
    sw_buffer_put(list, sw_buffer_slice(&item));
    sw_buffer_put_byte(list, '}');
    list->failed |= item.failed;
    sw_buffer_free(&item);
}

static bool verify(const char *directory, void (*note)(void *, const char *, const char *), void *context,
                   sw_verify_report *report, sw_error *error)
{
    return sw_store_verify(directory, &sw_real_files, note, context, report, error) == SW_OK &&
           sw_outbox_verify(&sw_real_files, directory, note, context, &report->problems, error) == SW_OK;
}

static int verify_as_json(const char *directory, sw_buffer *line, sw_error *error)
{
    sw_verify_report report = {0};
    sw_buffer problems = {0};
    sw_buffer_put_byte(&problems, '[');
    bool is_checked = verify(directory, list_problem, &problems, &report, error);
    sw_buffer_put_byte(&problems, ']');
    sw_json_line_put_count(line, "services", report.partitions);
    sw_json_line_put_count(line, "chunks", report.chunks);
    sw_json_line_put_count(line, "journal_records", report.journal_records);
    sw_json_line_put_count(line, "uploads", report.uploads);
    sw_json_line_put_count(line, "rows", report.rows);
    sw_json_line_put_count(line, "torn_bytes", report.torn_bytes);
    sw_json_line_put_raw(line, "problems", sw_buffer_slice(&problems));
    line->failed |= problems.failed;
    if (is_checked)
        sw_json_line_print(line, stdout);
    sw_buffer_free(line);
    sw_buffer_free(&problems);
    return is_checked && !report.problems ? 0 : SW_EXIT_FAILURE;
}

int sw_verify_and_print(const char *directory, sw_buffer *json_line, sw_error *error)
{
    if (json_line)
        return verify_as_json(directory, json_line, error);
    sw_verify_report report = {0};
    if (!verify(directory, print_problem, NULL, &report, error))
        return SW_EXIT_FAILURE;

    printf("services: %" PRIu64 ", chunks: %" PRIu64 ", journal records: %" PRIu64 ", uploads: %" PRIu64
           ", rows: %" PRIu64 "\n",
           report.partitions, report.chunks, report.journal_records, report.uploads, report.rows);
    if (report.torn_bytes)
        printf("The journal ends in %" PRIu64 " bytes of an unfinished write, which was never acknowledged.\n",
               report.torn_bytes);
    if (report.problems == 0)
        printf("No problems found.\n");
    else
        printf("%" PRIu64 " problem%s found.\n", report.problems, report.problems == 1 ? "" : "s");
    return report.problems ? SW_EXIT_FAILURE : 0;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const verify_settings *settings = context;
    if (!settings->data)
        return SW_FAIL(error, SW_EXIT_USAGE, "--data cannot be empty");
    return sw_verify_and_print(settings->data, settings->json ? &(sw_buffer){0} : NULL, error);
}

const sw_command sw_command_verify = {
    .name = "verify",
    .summary = "Check a stopped collector's data",
    .description = "Checks every checksum and reference in a data directory that no collector is using, and changes\n"
                   "nothing. Prints each problem with its file, and exits with 1 if there is any.\n",
    .examples = "  stackwell verify --data /var/lib/stackwell\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(verify_settings),
    .run = run,
};
