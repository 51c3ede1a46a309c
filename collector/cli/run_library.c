#include "cli/run_library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_NAME "libstackwell.so.0"

static bool find_beside_program(char path[PATH_MAX])
{
    char program[PATH_MAX];
    char *last_slash = realpath("/proc/self/exe", program) ? strrchr(program, '/') : NULL;
    return last_slash &&
           snprintf(path, PATH_MAX, "%.*s/../lib/" FILE_NAME, (int)(last_slash - program), program) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static sw_status find_functions(sw_client_library *library, void *handle, sw_error *error)
{
#define ROW(name)                   \
    {                               \
        "sw_" #name, &library->name \
    }
    const struct {
        const char *name;
        void *member;
    } rows[] = {ROW(result_detail),        ROW(options_create),           ROW(options_destroy),
                ROW(options_set),          ROW(supervisor_start),         ROW(supervisor_count_descendants),
                ROW(supervisor_address),   ROW(supervisor_report_signal), ROW(supervisor_stop),
                ROW(supervisor_attach),    ROW(supervisor_attach_cgroup), ROW(supervisor_is_attached),
                ROW(supervisor_watch_code)};

    for (size_t i = 0; i < SW_COUNT(rows); i++) {
        void *address = dlsym(handle, rows[i].name);
        if (!address)
            return SW_FAIL(error, SW_ERR_NOT_FOUND, "%.300s is not libstackwell: it has no %s", library->path,
                           rows[i].name);
        memcpy(rows[i].member, &address, sizeof address);
    }
    return SW_OK;
}

sw_status sw_client_library_load(sw_client_library *library, const char *path, sw_error *error)
{
    char beside[PATH_MAX];
    if (!path)
        path = find_beside_program(beside) ? beside : FILE_NAME;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct link_map *file = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &file) != 0)
        return SW_FAIL(error, SW_ERR_NOT_FOUND,
                       "cannot load libstackwell (%s): install it in the lib directory beside this program's bin, or "
                       "name it with --library",
                       dlerror());
    if (!realpath(file->l_name, library->path))
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "cannot find the path of %s", file->l_name);
    return find_functions(library, handle, error);
}
