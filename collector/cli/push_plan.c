#include "cli/push_plan.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "cli/input.h"
#include "cli/local_code/local_code.h"
#include "crash/report/form.h"
#include "formats/decode.h"
#include "model/cumulative.h"

static sw_status add_file(sw_push_plan *plan, const char *path, bool named, sw_error *error)
{
    sw_push_file file = {.path = (const char *)sw_arena_copy(&plan->text, sw_text(path)).data,
                         .position = plan->files.count,
                         .named = named,
                         .start_ns = SW_ABSENT};
    return file.path && SW_VEC_PUSH(&plan->files, file) ? SW_OK : SW_FAIL_MEMORY(error);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

sw_status sw_push_plan_add(sw_push_plan *plan, const char *path, sw_error *error)
{
    struct stat about;
    if (strcmp(path, "-") == 0 || stat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return add_file(plan, path, true, error);

    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!walk)
        return SW_FAIL(error, SW_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    sw_status status = SW_OK;
    for (FTSENT *entry; status == SW_OK && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_F || kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            status = add_file(plan, entry->fts_path, false, error);
    }
    fts_close(walk);
    return status;
}

sw_status sw_push_file_read(sw_push_file *file, sw_buffer *out, sw_error *error)
{
    struct stat about;
    if (strcmp(file->path, "-") != 0 && (stat(file->path, &about) != 0 || S_ISREG(about.st_mode)))
        return sw_input_read(file->path, SW_PUSH_BYTES_MAX, out, error);
    if (!file->content.data)
        file->content.failed = sw_input_read(file->path, SW_PUSH_BYTES_MAX, &file->content, error) != SW_OK;
    if (file->content.failed)
        return SW_FAIL(error, SW_ERR_IO, "cannot read it to its end");
    sw_buffer_put(out, sw_buffer_slice(&file->content));
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* A file that fails here is still sent if the user named it: the collector has the last word, and may be newer. */
static void examine(sw_push_plan *plan, sw_push_file *file, const sw_upload_options *options)
{
    sw_buffer content = {0};
    sw_decoded decoded = {0};
    sw_error error;
    sw_status status = sw_push_file_read(file, &content, &error);
    bool is_minidump = sw_slice_starts_with(sw_buffer_slice(&content), SW_MINIDUMP_MAGIC);
    if (status == SW_OK && !is_minidump)
        status = sw_decode_upload(&content, options, SW_PUSH_BYTES_MAX, &decoded, &error);
    if (is_minidump) {
        file->repeatable = true;
    } else if (status == SW_OK) {
        if (sw_local_code_applies(decoded.recording->layout.format))
            file->local_format = (const char *)sw_arena_copy(&plan->text, decoded.recording->layout.format).data;
        file->counters = sw_cumulative_kind(decoded.recording);
        file->repeatable = decoded.recording->repeatable;
        file->start_ns = decoded.recording->states_time ? decoded.recording->start_ns : SW_ABSENT;
    } else if (status == SW_ERR_UNSUPPORTED && !file->named && !decoded.recording && options->format.size == 0) {
        const char *list = strstr(error.detail, "; the formats are");
        sw_slice reason = sw_slice_of(error.detail, list ? (size_t)(list - error.detail) : strlen(error.detail));
        file->skip_reason = (const char *)sw_arena_copy(&plan->text, reason).data;
    }
    sw_decoded_free(&decoded);
    sw_buffer_free(&content);
}

static int compare_times(const void *left, const void *right)
{
    const sw_push_file *a = left;
    const sw_push_file *b = right;
    return a->start_ns != b->start_ns ? SW_ORDER(a->start_ns, b->start_ns) : SW_ORDER(a->position, b->position);
}

sw_status sw_push_plan_order(sw_push_plan *plan, const sw_upload_options *options, sw_error *error)
{
    sw_push_file *timed = sw_alloc(plan->files.count, sizeof *timed);
    if (!timed)
        return SW_FAIL_MEMORY(error);
    size_t count = 0;
    for (size_t i = 0; i < plan->files.count; i++) {
        examine(plan, &plan->files.items[i], options);
        if (plan->files.items[i].start_ns != SW_ABSENT)
            timed[count++] = plan->files.items[i];
    }
    sw_sort(timed, count, sizeof *timed, compare_times);
    for (size_t i = 0, next = 0; i < plan->files.count; i++) {
        if (plan->files.items[i].start_ns != SW_ABSENT)
            plan->files.items[i] = timed[next++];
    }
    sw_free(timed);
    return SW_OK;
}

void sw_push_plan_free(sw_push_plan *plan)
{
    for (size_t i = 0; i < plan->files.count; i++)
        sw_buffer_free(&plan->files.items[i].content);
    SW_VEC_FREE(&plan->files);
    sw_arena_free(&plan->text);
}
