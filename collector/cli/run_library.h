/* The libstackwell that `stackwell run` preloads. The command loads the same file, to check the options and to
 * supervise the program, so the two always agree. `stackwell attach` loads it too. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/slice.h"
#include "base/status.h"

/* Two of the library's results. */
enum {
    SW_CLIENT_INVALID = 1,
    SW_CLIENT_NO_RESOURCES = 2,
};

typedef struct {
    char path[PATH_MAX];

    /* As stackwell.h declares them, without the prefix sw_. Results are 0 for success. */
    const char *(*result_detail)(void);
    void *(*options_create)(void);
    void (*options_destroy)(void *options);
    int (*options_set)(void *options, const char *name, const char *value);
    int (*supervisor_start)(const void *options, void **supervisor);
    void (*supervisor_count_descendants)(void *supervisor);
    void (*supervisor_watch_code)(void *supervisor, void (*listener)(void *, const char *, const char *, const char *),
                                  void *context);
    const char *(*supervisor_address)(const void *supervisor);
    void (*supervisor_report_signal)(void *supervisor, int32_t process_id, int signal_number);
    int (*supervisor_attach)(void *supervisor, int32_t process_id);
    int (*supervisor_attach_cgroup)(void *supervisor, const char *directory);
    int (*supervisor_is_attached)(void *supervisor);
    int (*supervisor_stop)(void *supervisor, uint32_t timeout_ms);
} sw_client_library;

/* Without a `path`, looks in ../lib from this program, and then where the loader does. It is never unloaded. */
sw_status sw_client_library_load(sw_client_library *library, const char *path, sw_error *error);
