#include "store/backup.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/terminal.h"
#include "cli/verify.h"

typedef struct {
    const char *data;
    const char *to;
    bool json;
} backup_settings;

static const sw_option options[] = {
    {"data", SW_OPTION_TEXT, offsetof(backup_settings, data), "DIR", SW_DEFAULT_DATA, "the collector's data"},
    {"to", SW_OPTION_TEXT, offsetof(backup_settings, to), "DIR", NULL, "a new or empty directory for the copy"},
    {"json", SW_OPTION_FLAG, offsetof(backup_settings, json), NULL, NULL, "print the counts and the problems as JSON"},
};

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const backup_settings *settings = context;
    if (!settings->data)
        return SW_FAIL(error, SW_EXIT_USAGE, "--data cannot be empty");
    if (!settings->to)
        return SW_FAIL(error, SW_EXIT_USAGE, "say where the copy goes, with --to DIR");
    sw_backup_report report;
    if (sw_store_back_up(&sw_real_files, settings->data, settings->to, &report, error) != SW_OK)
        return SW_EXIT_FAILURE;
    if (settings->json) {
        sw_buffer line = {0};
        sw_json_line_put_count(&line, "files", report.files);
        sw_json_line_put_count(&line, "bytes", report.bytes);
        return sw_verify_and_print(settings->to, &line, error);
    }
    char size[SW_AMOUNT_TEXT_SIZE];
    sw_print_line(stdout, "Copied %" PRIu64 " file%s, %s, to %s.", report.files, report.files == 1 ? "" : "s",
                  sw_amount_format((double)report.bytes, sw_text("bytes"), size), settings->to);
    return sw_verify_and_print(settings->to, NULL, error);
}

const sw_command sw_command_backup = {
    .name = "backup",
    .summary = "Copy a collector's data, even while it runs",
    .description =
        "Copies a data directory, and then checks the copy as 'verify' does. The copy has every upload that\n"
        "was acknowledged before the command began. To restore it, start a collector with it as --data.\n",
    .examples = "  stackwell backup --data /var/lib/stackwell --to /mnt/backups/monday\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(backup_settings),
    .run = run,
};
