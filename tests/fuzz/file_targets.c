/* The readers that take a file: the operator's config, and a user's ELF. */
#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/serve_options.h"
#include "symbols/elf/file.h"
#include "symbols/elf/go_table.h"
#include "symbols/elf/identity.h"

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
    sw_elf_summarize(file, &(sw_elf_summary){0});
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

#define GO_SECTION_ADDRESS 0x1000

/* One section holds the table, the module's description and the inlined calls. */
static void run_go_table(sw_slice input)
{
    sw_index index = {.facts.debug_id = {"000000000000000000000000000000010"}};
    sw_index_builder builder = {.index = &index};
    if (sw_go_table_read(&(sw_go_section){GO_SECTION_ADDRESS, input, true, true}, 1, 0, &builder) &&
        sw_index_builder_finish(&builder, &(sw_error){0}) == SW_OK)
        fuzz_store_index(&index);
    sw_index_builder_free(&builder);
    sw_index_free(&index);
}

/* f, of 8 bytes, has g inlined into its second half. The table and the calls are as in Go 1.20, with 32-bit words. */
static void make_go_table(size_t number, sw_buffer *out)
{
    const uint32_t header[] = {0xfffffff1, 0x04010000, 1, 1, 0, 40, 44, 48, 52, 68};
    const char parts[] = "f\0g\0"
                         "\0\0\0\0"
                         "a.c\0"
                         "\0\2\10\0\4\4\2\4\0\0\4\2\4\0\0";
    const uint32_t functions[] = {0, 12, 8, 0, 0, 0, 0, 0, 1, 4, 3, 0, 1, 0x04000000, 0, 0, 9, 0, 0, 0, 0};
    const uint32_t call[] = {0, 2, 0, 1};
    const uint32_t call_at = GO_SECTION_ADDRESS + sizeof header + sizeof parts + sizeof functions;
    const uint32_t module[41] = {GO_SECTION_ADDRESS,
                                 GO_SECTION_ADDRESS + 40, [22] = 0x100 + (uint32_t)number, [40] = call_at};
    sw_buffer_put(out, sw_slice_of(header, sizeof header));
    sw_buffer_put(out, sw_slice_of(parts, sizeof parts));
    sw_buffer_put(out, sw_slice_of(functions, sizeof functions));
    sw_buffer_put(out, sw_slice_of(call, sizeof call));
    sw_buffer_put(out, sw_slice_of(module, sizeof module));
}

const fuzz_target file_targets[] = {
    {"config", run_config, NULL},
    {"elf", run_elf, NULL},
    {"go-table", run_go_table, make_go_table},
    {0},
};
