#include "cli/verify.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "forward/outbox.h"
#include "store/verify.h"

typedef struct {
    const char *data;
} verify_settings;

static const sw_option options[] = {
    {"data", SW_OPTION_TEXT, offsetof(verify_settings, data), "DIR", SW_DEFAULT_DATA, "the collector's data"},
};

static void print_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    sw_print_line(stdout, "%s: %s", path, problem);
}

int sw_verify_and_print(const char *directory, sw_error *error)
{
    sw_verify_report report = {0};
    if (sw_store_verify(directory, &sw_real_files, print_problem, NULL, &report, error) != SW_OK ||
        sw_outbox_verify(&sw_real_files, directory, print_problem, NULL, &report.problems, error) != SW_OK)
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
    return sw_verify_and_print(settings->data, error);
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
