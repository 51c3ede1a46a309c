/* The readers that take a file: the operator's config, and a user's ELF. */
#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/serve_options.h"
#include "symbols/elf/file.h"

static int open_in_memory(sw_slice content)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    FUZZ_REQUIRE(file >= 0 && write(file, content.data, content.size) == (ssize_t)content.size);
    return file;
}

/* As far as `serve` goes before it starts anything, which takes in the targets to scrape. */
static void run_config(sw_slice input)
{
    int file = open_in_memory(input);
    sw_path option = sw_path_make("--config=/proc/self/fd/%d", file);
    sw_invocation invocation;
    sw_error error = {0};
    if (sw_invocation_parse(&invocation, &sw_command_serve, (char *[]){option.text, NULL}, &error) != SW_OK ||
        sw_serve_settings_check(invocation.settings, &error) != SW_OK)
        FUZZ_REQUIRE(error.detail[0]);
    sw_log_set_level(SW_LOG_OFF);
    sw_invocation_free(&invocation);
    close(file);
}

static void run_elf(sw_slice input)
{
    int file = open_in_memory(input);
    sw_index index;
    sw_buffer warnings = {0};
    sw_error error = {0};
    if (sw_elf_read(file, &index, &warnings, &error) == SW_OK)
        fuzz_store_index(&index);
    else
        FUZZ_REQUIRE(error.detail[0]);
    sw_index_free(&index);
    sw_buffer_free(&warnings);
    close(file);
}

const fuzz_target file_targets[] = {
    {"config", run_config, NULL},
    {"elf", run_elf, NULL},
    {0},
};
