#include "cli/symbol_upload.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/answer.h"
#include "cli/input.h"
#include "cli/json_line.h"
#include "cli/symbol_scripts.h"
#include "cli/terminal.h"
#include "encoding/text_fields.h"
#include "model/names.h"
#include "symbols/debug_file.h"
#include "symbols/elf/file.h"
#include "symbols/index_codec.h"

#define FILE_BYTES_MAX ((size_t)16 << 30)

typedef struct {
    sw_remote *remote;
    const sw_map_settings *maps;
    sw_script_files scripts;
    bool as_json;
    size_t sent;
    size_t failed;
} upload_job;

static void report(const char *path, sw_slice reply)
{
    sw_error ignored;
    sw_json_document document;
    sw_json outcome = sw_json_open(&document, reply, 0, &ignored);
    sw_json file = sw_json_get(outcome, "file");
    sw_slice id = sw_answer_text(file, "build_id");
    id = id.size ? id : sw_answer_text(file, "debug_id");
    sw_print_line(stdout, "%s: %.*s %.*s (%.0f functions, %.0f lines, %.0f inlined calls, %.0f unwind rules)", path,
                  SW_QUOTE(sw_answer_text(outcome, "result")), SW_QUOTE(id), sw_answer_number(file, "functions"),
                  sw_answer_number(file, "lines"), sw_answer_number(file, "inlined_calls"),
                  sw_answer_number(file, "unwind_rules"));
    fflush(stdout);
    SW_JSON_EACH (warning, sw_json_get(outcome, "warnings")) {
        sw_slice text = sw_json_text(warning);
        sw_print_line(stderr, "%s: warning: %.*s", path, (int)text.size, text.size ? (const char *)text.data : "");
    }
    sw_json_close(&document);
}

static void report_as_json(const upload_job *job, const char *path, const char *failure)
{
    sw_buffer line = {0};
    sw_json_line_put_text(&line, "path", path);
    if (failure)
        sw_json_line_put_text(&line, "error", failure);
    else
        sw_json_line_put_raw(&line, "reply", sw_buffer_slice(&job->remote->reply));
    sw_json_line_print(&line, stdout);
}

/* `wanted` is false for a file that was only found in a folder. Then SW_ERR_UNSUPPORTED means "not a debug file". */
static sw_status read_index(const char *path, bool wanted, sw_index *index, sw_buffer *warnings, sw_error *error)
{
    const sw_elf_limits none = {0};
    struct stat facts;
    int file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    uint8_t bytes[SW_DEBUG_FILE_HEAD_BYTES];
    ssize_t size = file >= 0 ? pread(file, bytes, sizeof bytes, 0) : -1;
    sw_slice head = sw_slice_of(bytes, (size_t)SW_MAX(size, 0));
    const char *ending = strrchr(path, '.');
    bool looks_right = size < 0 || sw_debug_file_detect(head) || strstr(path, ".sym.") || strstr(path, ".debug.") ||
                       (ending && strcmp(ending, ".sym") == 0) || sw_slice_ends_with(sw_text(path), "mapping.txt");

    sw_buffer content = {0};
    sw_status status = SW_ERR_UNSUPPORTED;
    if (sw_elf_detect(head))
        status = sw_elf_process_run(file, &none, index, warnings, error);
    else if ((wanted || looks_right) && (status = sw_input_read(path, FILE_BYTES_MAX, &content, error)) == SW_OK)
        status = sw_debug_file_read(&content, FILE_BYTES_MAX, &none, index, warnings, error);
    sw_buffer_free(&content);
    if (file >= 0)
        close(file);
    return status;
}

static bool is_script_or_map(const char *path)
{
    return sw_path_is_script(path) || sw_path_is_script_map(path);
}

static sw_status send_index(upload_job *job, const sw_index *index, const char *address, sw_error *error)
{
    sw_buffer body = {0};
    sw_buffer target = {0};
    sw_status status = sw_index_encode(index, &body, error);
    sw_buffer_printf(&target, "/v1/symbols");
    if (index->facts.kind != SW_INDEX_NATIVE) {
        sw_target_add(&target, "name", address);
        sw_target_add(&target, "service", job->maps->service);
        sw_target_add(&target, "release", job->maps->release);
        sw_target_add(&target, "uuid", job->maps->uuid);
    }
    if (status == SW_OK)
        status = sw_remote_post(job->remote, &target, sw_buffer_slice(&body), NULL, error);
    sw_buffer_free(&body);
    sw_buffer_free(&target);
    return status;
}

/* `name` is the end of `path`: what lies inside the folder that it was found in, or else its last part. */
static void upload_file(upload_job *job, const char *path, const char *name, bool wanted)
{
    sw_index index = {0};
    sw_buffer warnings = {0};
    sw_error error;
    bool is_input = strcmp(path, "-") == 0;
    sw_status status = is_script_or_map(path) ? sw_script_files_read(&job->scripts, path, &index, &error)
                                              : read_index(path, wanted, &index, &warnings, &error);
    bool is_skipped = (status == SW_ERR_UNSUPPORTED && !wanted) || status == SW_ERR_CONFLICT;
    if (status == SW_OK && !index.facts.name[0] && !is_input)
        sw_index_set_name(&index, sw_text(path));
    if (status == SW_OK)
        status = send_index(job, &index, is_script_or_map(path) ? name : NULL, &error);
    sw_index_free(&index);

    if (job->as_json && !is_skipped)
        report_as_json(job, path, status == SW_OK ? NULL : error.detail);
    else if (status == SW_OK)
        report(path, sw_buffer_slice(&job->remote->reply));
    else if (!is_skipped)
        sw_print_line(stderr, "%s: %s", path, error.detail);
    for (sw_slice rest = sw_buffer_slice(&warnings); rest.size;) {
        sw_slice line = sw_take_line(&rest);
        sw_print_line(stderr, "%s: warning: %.*s", path, (int)line.size, (const char *)line.data);
    }
    job->sent += status == SW_OK;
    job->failed += status != SW_OK && !is_skipped;
    sw_buffer_free(&warnings);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links inside the folder are not followed: they mostly give one library several names. */
static void upload_folder(upload_job *job, const char *path, bool maps_only)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
    for (FTSENT *entry = NULL; tree && !job->remote->gave_up && (entry = fts_read(tree));) {
        const char *inside = entry->fts_path + SW_MIN(strlen(path), entry->fts_pathlen);
        inside += *inside == '/';
        if (entry->fts_info == FTS_F) {
            /* Packages come with maps of their own, by the thousand. */
            if (sw_path_is_script_map(inside) == maps_only &&
                !(is_script_or_map(inside) && strstr(inside, "node_modules/")))
                upload_file(job, entry->fts_path, inside, false);
        } else if (!maps_only &&
                   (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)) {
            sw_print_line(stderr, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
            job->failed++;
        }
    }
    if (tree)
        fts_close(tree);
}

/* A script is sent with its map, so maps come last: only those that no script has named are left. */
static void upload_operand(upload_job *job, const char *path, bool lone_maps)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode)) {
        if (sw_path_is_script_map(path) == lone_maps)
            upload_file(job, path, (const char *)sw_path_file_name(sw_text(path)).data, true);
        return;
    }
    if (lone_maps)
        return;
    size_t before = job->sent + job->failed;
    upload_folder(job, path, false);
    upload_folder(job, path, true);
    if (job->sent + job->failed == before) {
        sw_print_line(
            stderr, "%s: it holds no ELF program, library or debug file, and no .sym file, source map or ProGuard map",
            path);
        job->failed++;
    }
}

sw_status sw_symbols_upload(sw_remote *remote, const sw_map_settings *maps, const char *const *paths, size_t count,
                            bool as_json, sw_error *error)
{
    upload_job job = {
        .remote = remote, .maps = maps, .as_json = as_json, .scripts = {.operands = paths, .operand_count = count}};
    for (size_t i = 0; i < 2 * count && !remote->gave_up; i++)
        upload_operand(&job, paths[i < count ? i : i - count], i >= count);
    sw_script_files_free(&job.scripts);
    if (job.failed)
        return SW_FAIL(error, SW_ERR_MALFORMED, "%zu sent, %zu failed%s", job.sent, job.failed,
                       remote->gave_up ? "; any others were not tried" : "");
    return SW_OK;
}
