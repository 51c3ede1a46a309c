#include "cli/push_processes.h"

#include "cli/terminal.h"
#include "formats/decode.h"
#include "model/cumulative.h"

/* A file is compared with this many processes, those that were seen last. */
#define PROCESSES_MAX 256

/* The processes of one kind of profile, from the one that was seen longest ago. */
typedef struct {
    sw_buffer baselines[PROCESSES_MAX];
    sw_push_file *first_files[PROCESSES_MAX];
    size_t count;
} processes;

static void forget(processes *seen, size_t index)
{
    sw_buffer_free(&seen->baselines[index]);
    for (seen->count--; index < seen->count; index++) {
        seen->baselines[index] = seen->baselines[index + 1];
        seen->first_files[index] = seen->first_files[index + 1];
    }
}

/* A file that fails here stands alone, and gets its error when it is sent. */
static void follow(processes *seen, sw_push_file *file, const sw_upload_options *options)
{
    sw_buffer content = {0};
    sw_buffer baseline = {0};
    sw_decoded decoded = {0};
    sw_error error;
    size_t found = 0;
    if (sw_push_file_read(file, &content, &error) == SW_OK &&
        sw_decode_upload(&content, options, SW_PUSH_BYTES_MAX, &decoded, &error) == SW_OK &&
        sw_cumulative_trace(decoded.recording, seen->baselines, seen->count, &found, &baseline, &error) == SW_OK) {
        sw_push_file *first = found < seen->count ? seen->first_files[found] : file;
        first->is_cumulative = file->is_cumulative = first != file;
        file->origin = first->path;
        if (first != file || seen->count == PROCESSES_MAX)
            forget(seen, first != file ? found : 0);
        seen->first_files[seen->count] = first;
        seen->baselines[seen->count++] = baseline;
    } else {
        sw_buffer_free(&baseline);
    }
    sw_decoded_free(&decoded);
    sw_buffer_free(&content);
}

static bool is_of_kind(const sw_push_file *file, const char *kind)
{
    return file->counters && strcmp(file->counters, kind) == 0;
}

static void find_kind(sw_push_plan *plan, const char *kind, const sw_upload_options *options)
{
    processes seen = {0};
    size_t marked = 0;
    size_t series = 0;
    size_t alone = 0;
    for (size_t i = 0; i < plan->files.count; i++) {
        if (is_of_kind(&plan->files.items[i], kind))
            follow(&seen, &plan->files.items[i], options);
    }
    while (seen.count)
        forget(&seen, seen.count - 1);
    for (size_t i = 0; i < plan->files.count; i++) {
        const sw_push_file *file = &plan->files.items[i];
        if (!is_of_kind(file, kind))
            continue;
        marked += file->is_cumulative;
        alone += !file->is_cumulative;
        series += file->is_cumulative && file->origin == file->path;
    }
    for (size_t i = 0; i < plan->files.count; i++) {
        sw_push_file *file = &plan->files.items[i];
        if (is_of_kind(file, kind) && (series == 1 || !file->is_cumulative))
            file->origin = NULL;
    }
    if (marked)
        sw_print_line(stderr,
                      "%zu %s profiles count from the start of %zu process%s, so each adds only its growth since the "
                      "one before; --separate counts each whole",
                      marked, kind, series, series == 1 ? "" : "es");
    if (alone && marked + alone > 1)
        sw_print_line(stderr, "%zu %s profile%s from a process of its own, and counted whole", alone, kind,
                      alone == 1 ? " is" : "s are each");
}

void sw_push_processes_find(sw_push_plan *plan, const sw_upload_options *options)
{
    static const char *const kinds[] = {"heap", "mutex", "block"};
    for (size_t i = 0; i < SW_COUNT(kinds); i++)
        find_kind(plan, kinds[i], options);
}
