/* A file's names are used only if it is the one that ran: by its build id, or where the profile has none, by its inode.
 * Otherwise its code stays a module and an offset. */
#include "cli/local_code/local_code.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/keyed_table.h"
#include "cli/local_code/listings.h"
#include "cli/local_code/unwind.h"
#include "cli/local_symbols.h"
#include "cli/push_plan.h"
#include "cli/terminal.h"
#include "formats/export/native.h"
#include "model/names.h"
#include "symbols/resolver.h"

typedef struct {
    bool is_tried;
    sw_index *index;
} local_file;

typedef struct {
    sw_local_code hooks;
    const char *heading;
    bool is_used;
    SW_VEC(local_file) files; /* beside those of the stacks */
    SW_KEYED_TABLE(sw_symbol_list) perf_maps;
    sw_source_places places;

    sw_symbol_list kernel;
    bool has_examined_files; /* for the kernel, and for signs that it was recorded here */
    bool was_recorded_here;
    uint64_t recorded_text_address;
    bool is_same_kernel;
    bool states_kernel_build;
} local_code;

static sw_slice text_of(const sw_native_stacks *stacks, sw_id string)
{
    return sw_symbols_string(&stacks->recording->interner.symbols, string);
}

/* False unless it is absolute, and a regular file. */
static bool find_path(const sw_native_stacks *stacks, const sw_code_file *file, char path[PATH_MAX], struct stat *about)
{
    sw_slice text = text_of(stacks, file->path);
    snprintf(path, PATH_MAX, "%.*s", (int)text.size, text.size ? (const char *)text.data : "");
    return path[0] == '/' && stat(path, about) == 0 && S_ISREG(about->st_mode);
}

static bool has_same_inode(const sw_code_file *file, const char *path, const struct stat *about)
{
    /* overlayfs may put its layer in the upper half. */
    if ((uint32_t)file->inode != (uint32_t)about->st_ino)
        return false;
    long generation = 0;
    int opened = file->generation ? sw_regular_file_open(path) : -1;
    bool is_same = opened < 0 || ioctl(opened, FS_IOC_GETVERSION, &generation) != 0 ||
                   (uint32_t)generation == (uint32_t)file->generation;
    if (opened >= 0)
        close(opened);
    return is_same;
}

static sw_status read_index(const sw_native_stacks *stacks, const sw_code_file *file, sw_index *index, sw_error *error)
{
    char path[PATH_MAX];
    struct stat about;
    sw_build_id build_id = sw_build_id_parse(text_of(stacks, file->build_id));
    sw_status status = SW_FAIL(error, SW_ERR_NOT_FOUND, "it is not on this machine");
    if (find_path(stacks, file, path, &about))
        status = build_id.text[0] || !file->inode || has_same_inode(file, path, &about)
                     ? sw_local_index_read(path, &build_id, index, error)
                     : SW_FAIL(error, SW_ERR_CONFLICT, "it is not the file that was profiled");

    /* perf keeps a copy of each binary that it has sampled. */
    const char *home = getenv("HOME");
    if (status == SW_OK || !home || strlen(build_id.text) <= 2)
        return status;
    snprintf(path, sizeof path, "%s/.debug/.build-id/%.2s/%s/%s", home, build_id.text, build_id.text + 2,
             sw_slice_is(text_of(stacks, file->path), "[vdso]") ? "vdso" : "elf");
    sw_index_free(index);
    *index = (sw_index){0};
    return stat(path, &about) == 0 ? sw_local_index_read(path, &build_id, index, error) : status;
}

static const sw_index *find_index(void *context, sw_native_stacks *stacks, uint32_t number)
{
    local_code *self = context;
    const sw_code_file *file = &stacks->files.items[number - 1];
    if (file->kind != SW_CODE_IN_FILE)
        return NULL;
    if (!SW_VEC_EXTEND(&self->files, number)) {
        sw_recording_fail(stacks->recording);
        return NULL;
    }
    local_file *local = &self->files.items[number - 1];
    if (local->is_tried)
        return local->index;
    local->is_tried = true;
    sw_error error;
    if (!(local->index = sw_alloc(1, sizeof *local->index))) {
        sw_recording_fail(stacks->recording);
    } else if (read_index(stacks, file, local->index, &error) != SW_OK) {
        if (!sw_slice_starts_with(text_of(stacks, file->path), "["))
            sw_print_line(stderr, "%s: warning: %.*s is left without names: %s", self->heading,
                          SW_QUOTE(text_of(stacks, file->path)), error.detail);
        sw_index_free(local->index);
        sw_free(local->index);
        local->index = NULL;
    }
    return local->index;
}

static void examine_files(local_code *self, sw_native_stacks *stacks)
{
    self->has_examined_files = true;
    if (!sw_symbol_list_read_kernel(&self->kernel))
        sw_recording_fail(stacks->recording);
    for (size_t i = 0; i < stacks->files.count; i++) {
        const sw_code_file *file = &stacks->files.items[i];
        char path[PATH_MAX];
        struct stat about;
        if (file->kernel_address) {
            self->recorded_text_address = file->kernel_address;
            self->states_kernel_build = file->build_id != 0;
            self->is_same_kernel = file->build_id && sw_kernel_has_build_id(text_of(stacks, file->build_id));
        }
        self->was_recorded_here |= !self->was_recorded_here && file->inode && find_path(stacks, file, path, &about) &&
                                   has_same_inode(file, path, &about);
    }
}

/* After a restart the kernel itself has only moved, while its modules may be anywhere. */
static sw_slice kernel_name(local_code *self, sw_native_stacks *stacks, uint32_t file, uint64_t address)
{
    if (!self->has_examined_files)
        examine_files(self, stacks);
    uint64_t moved = self->kernel.text_address - self->recorded_text_address;
    bool is_known = self->states_kernel_build ? self->is_same_kernel : self->was_recorded_here && !moved;
    if (!is_known || (moved && !(file && stacks->files.items[file - 1].kernel_address))) {
        sw_recording_warn(stacks->recording, "the kernel's code is left without names: it is not the running kernel's, "
                                             "or /proc/kallsyms hides its addresses from this user");
        return sw_text("");
    }
    return sw_symbol_list_find(&self->kernel, address + moved);
}

static sw_slice compiled_name(local_code *self, sw_native_stacks *stacks, uint64_t address)
{
    size_t count = self->perf_maps.count;
    sw_symbol_list *map = SW_KEYED_TABLE_AT(&self->perf_maps, stacks->process_id);
    if (!map || (self->perf_maps.count != count && !sw_symbol_list_read_perf_map(map, stacks->process_id))) {
        sw_recording_fail(stacks->recording);
        return sw_text("");
    }
    if (map->is_untrusted)
        sw_recording_warn(stacks->recording,
                          "/tmp/perf-%" PRIu32
                          ".map is not used: it must be a regular file that belongs to you, to root "
                          "or to the running process's user",
                          stacks->process_id);
    return sw_symbol_list_find(map, address);
}

/* Returns false when memory runs out. */
static bool find_places(local_code *self, sw_native_stacks *stacks, uint32_t file, sw_native_frame frame,
                        sw_code_frame *bare)
{
    self->places.count = 0;
    sw_source_place listed = {0};
    if (frame.in_kernel)
        listed.function = kernel_name(self, stacks, file, frame.address - frame.is_return);
    else if (file && stacks->files.items[file - 1].kind == SW_CODE_COMPILED_AT_RUN_TIME)
        listed.function = compiled_name(self, stacks, frame.address - frame.is_return);
    if (listed.function.size) {
        bare->offset = 0;
        return SW_VEC_PUSH(&self->places, listed);
    }
    const sw_index *index = file ? find_index(self, stacks, file) : NULL;
    if (!index)
        return true;
    /* With its build id, better symbols can still add lines later. */
    sw_recording *recording = stacks->recording;
    bare->module = sw_native_module(recording, text_of(stacks, stacks->files.items[file - 1].path),
                                    sw_recording_string(recording, sw_text(index->facts.build_id.text)));
    return sw_index_name(index, bare->offset, 0, frame.is_return, &self->places) &&
           (self->places.count || SW_VEC_PUSH(&self->places, listed));
}

static void name(sw_local_code *hooks, sw_native_stacks *stacks, uint32_t file, sw_native_frame frame,
                 sw_code_frame bare, sw_code_frame_ids *named)
{
    local_code *self = (local_code *)hooks;
    sw_recording *recording = stacks->recording;
    self->is_used = true;
    bool is_kept = find_places(self, stacks, file, frame, &bare);
    for (size_t i = 0; is_kept && i < self->places.count; i++) {
        const sw_source_place *place = &self->places.items[i];
        sw_function function = {.name = sw_recording_string(recording, place->function)};
        function.file = sw_recording_string(recording, place->file);
        bare.function = sw_intern_function(&recording->interner, function);
        bare.line = place->line;
        is_kept = SW_VEC_PUSH(named, sw_intern_code_frame(&recording->interner, bare));
        bare.flags |= SW_CODE_FRAME_INLINED;
    }
    if (!is_kept)
        sw_recording_fail(recording);
}

static bool unwind(sw_local_code *hooks, sw_native_stacks *stacks, const sw_copied_stack *copy)
{
    return sw_copied_stack_unwind(stacks, copy, (sw_index_source){find_index, hooks});
}

static void free_local_code(local_code *self)
{
    for (size_t i = 0; i < self->files.count; i++) {
        if (self->files.items[i].index)
            sw_index_free(self->files.items[i].index);
        sw_free(self->files.items[i].index);
    }
    SW_VEC_FREE(&self->files);
    for (size_t i = 0; i < self->perf_maps.count; i++)
        sw_symbol_list_free(&self->perf_maps.items[i]);
    SW_KEYED_TABLE_FREE(&self->perf_maps);
    SW_VEC_FREE(&self->places);
    sw_symbol_list_free(&self->kernel);
}

bool sw_local_code_applies(sw_slice format)
{
    return sw_name_is_any(format, SW_WORDS("perf-data", "pprof-legacy"));
}

sw_status sw_local_code_convert(sw_buffer *content, const sw_upload_options *options, const char *heading,
                                sw_error *error)
{
    local_code self = {.hooks = {name, unwind}, .heading = heading};
    sw_upload_options local = *options;
    local.local_code = &self.hooks;
    sw_decoded decoded;
    sw_status status = sw_decode_read(content, &local, SW_PUSH_BYTES_MAX, &decoded, error);
    if (status == SW_OK && self.is_used) {
        for (size_t i = 0; i < decoded.recording->warnings.count; i++)
            sw_print_line(stderr, "%s: warning: %s", heading, decoded.recording->warnings.items[i]);
        sw_native_write_profile(decoded.recording, content);
    }
    sw_decoded_free(&decoded);
    free_local_code(&self);
    return content->failed ? SW_FAIL_MEMORY(error) : status;
}
