#include "cli/local_symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int sw_regular_file_open(const char *path)
{
    /* What is examined is what is opened, though the path's owner may swap it for a device. */
    int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0)
        return -1;
    char same[32];
    snprintf(same, sizeof same, "/proc/self/fd/%d", found);
    struct stat facts;
    int file = fstat(found, &facts) == 0 && S_ISREG(facts.st_mode) ? open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    close(found);
    return file;
}

__attribute__((format(printf, 2, 3))) static void try_debug_file(sw_local_symbols *local, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    bool fits = vsnprintf(path, sizeof path, format, arguments) < PATH_MAX;
    va_end(arguments);
    int file = fits && local->summary.detail < SW_NAMES_LINES ? sw_regular_file_open(path) : -1;
    sw_elf_summary found;
    if (file >= 0 && sw_elf_summarize(file, &found) && found.detail > local->summary.detail &&
        strcmp(found.build_id.text, local->summary.build_id.text) == 0) {
        int poorer = local->debug_file;
        local->debug_file = file;
        local->summary.detail = found.detail;
        file = poorer;
    }
    if (file >= 0)
        close(file);
}

bool sw_local_symbols_open(sw_local_symbols *local, int file, const char *path, const sw_build_id *build_id)
{
    *local = (sw_local_symbols){.file = file, .debug_file = -1};
    const char *id = local->summary.build_id.text;
    if (file < 0 || !sw_elf_summarize(file, &local->summary) || !id[0] ||
        (build_id->text[0] && strcmp(build_id->text, id) != 0))
        return false;
    const char *root = getenv("STACKWELL_DEBUG_DIR");
    root = root && *root ? root : "/usr/lib/debug";
    try_debug_file(local, "%s/.build-id/%.2s/%s.debug", root, id, id + 2);

    const char *link = local->summary.debug_link;
    char resolved[PATH_MAX];
    path = realpath(path, resolved) ? resolved : path;
    const char *slash = strrchr(path, '/');
    if (link[0] && slash) {
        int folder_size = (int)(slash - path);
        try_debug_file(local, "%.*s/%s", folder_size, path, link);
        try_debug_file(local, "%.*s/.debug/%s", folder_size, path, link);
        try_debug_file(local, "%s%.*s/%s", root, folder_size, path, link);
    }
    return true;
}

void sw_local_symbols_close(sw_local_symbols *local)
{
    if (local->file >= 0)
        close(local->file);
    if (local->debug_file >= 0)
        close(local->debug_file);
}

sw_status sw_local_symbols_read(const sw_local_symbols *local, const sw_elf_limits *limits, sw_index *index,
                                sw_error *error)
{
    *index = (sw_index){0};
    const int files[] = {local->file, local->debug_file};
    sw_status status = SW_OK;
    sw_buffer warnings = {0};
    for (size_t i = 0; i < SW_COUNT(files) && files[i] >= 0; i++) {
        sw_index part;
        status = sw_elf_process_run(files[i], limits, &part, &warnings, error);
        if (status == SW_OK)
            sw_index_absorb(index, &part);
        sw_index_free(&part);
    }
    sw_buffer_free(&warnings);
    return index->facts.debug_id.text[0] ? SW_OK : status;
}

sw_status sw_local_index_read(const char *path, const sw_build_id *build_id, sw_index *index, sw_error *error)
{
    *index = (sw_index){0};
    sw_local_symbols local;
    sw_status status = sw_local_symbols_open(&local, sw_regular_file_open(path), path, build_id)
                           ? sw_local_symbols_read(&local, &(sw_elf_limits){0}, index, error)
                           : SW_FAIL(error, SW_ERR_NOT_FOUND, "%.400s is no ELF file of that build", path);
    sw_local_symbols_close(&local);
    return status;
}
