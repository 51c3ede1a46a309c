/* One libFuzzer program for every target. libFuzzer leaves alone the options that start with two dashes:
 *
 *     fuzz --list
 *     fuzz --target=NAME [--write-seeds=FOLDER] [libFuzzer's options and folders]
 */
#include "targets.h"

#include "base/log.h"
#include "formats/format.h"

#define MEMORY_BYTES ((size_t)256 << 20)
#define SEEDS_MADE 6

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const fuzz_target *const lists[] = {text_targets,      store_targets,   request_targets, crash_targets,
                                           map_targets,       cluster_targets, file_targets,    outbox_targets,
                                           transport_targets, watch_targets};
static fuzz_target chosen;

static const char *find_option(char *const *arguments, const char *prefix)
{
    while (*arguments && !sw_slice_starts_with(sw_text(*arguments), prefix))
        arguments++;
    return *arguments ? *arguments + strlen(prefix) : NULL;
}

static void offer(fuzz_target target, const char *wanted)
{
    if (!wanted)
        puts(target.name);
    else if (strcmp(target.name, wanted) == 0)
        chosen = target;
}

static void write_seeds(const char *folder)
{
    for (size_t number = 0; chosen.make_seed && number < SEEDS_MADE; number++) {
        sw_buffer seed = {0};
        chosen.make_seed(number, &seed);
        FILE *file = fopen(sw_path_make("%s/written-%zu", folder, number).text, "wbe");
        FUZZ_REQUIRE(file && fwrite(seed.data, seed.size, 1, file) == 1 && fclose(file) == 0);
        sw_buffer_free(&seed);
    }
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    (void)count;
    const char *wanted = find_option(*arguments, "--target=");
    for (size_t i = 0; i < sw_format_count; i++) {
        if (i == 0 || strcmp(sw_formats[i]->name, sw_formats[i - 1]->name) != 0)
            offer((fuzz_target){.name = sw_formats[i]->name}, wanted);
    }
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        for (const fuzz_target *target = lists[i]; target->name; target++)
            offer(*target, wanted);
    }
    if (!chosen.name)
        exit(find_option(*arguments, "--list") ? 0 : 2);

    sw_log_set_level(SW_LOG_OFF);
    sw_memory_set_limit(MEMORY_BYTES);
    const char *folder = find_option(*arguments, "--write-seeds=");
    if (folder)
        write_seeds(folder);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_REQUEST);
    if (chosen.run)
        chosen.run(sw_slice_of(data, size));
    else
        fuzz_format(chosen.name, sw_slice_of(data, size));
    return 0;
}
