/* The readers that take a file: the operator's config, lists of targets, and a user's ELF. */
#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/serve_options.h"
#include "scrape/discovery/kubernetes.h"
#include "scrape/discovery/prometheus.h"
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

/* A target's URL is a scheme, a host, a port and a path, and holds no credentials. */
static void check_target(void *context, const sw_scrape_target *target)
{
    (void)context;
    FUZZ_REQUIRE(!strpbrk(target->url, "@?# \r\n") && !target->user && target->profiles);
    for (size_t i = 0; i < SW_SCRAPE_PROFILES; i++)
        FUZZ_REQUIRE(!target->paths[i] || (target->paths[i][0] == '/' && !strpbrk(target->paths[i], "@?# \r\n")));
}

/* As each of the things that a source may be sent. */
static void run_discovery(sw_slice input)
{
    const sw_scrape_settings settings = {
        .sources = (const char *[]){"targets.json"}, .source_count = 1, .interval_ns = 1000000000};
    sw_discovery_source source;
    sw_error error;
    sw_buffer next = {0};
    if (sw_discovery_source_parse(&source, &settings, 0, &error) == SW_OK) {
        sw_kubernetes_read_page(&source, input, &next, &error);
        sw_kubernetes_read_event(&source, input, &error);
        sw_prometheus_read_list(&source, sw_text("targets.json"), input, &error);
        sw_prometheus_read_list(&source, sw_text("targets.yaml"), input, &error);
        sw_found_visit_targets(&source.found, check_target, NULL);
    }
    sw_buffer_free(&next);
    sw_discovery_source_free(&source);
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
    {"discovery", run_discovery, NULL},
    {"elf", run_elf, NULL},
    {"go-table", run_go_table, make_go_table},
    {0},
};
