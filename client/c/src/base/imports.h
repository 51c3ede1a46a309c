/* Redirects calls that the program and its libraries make to the C library, by rewriting the slots through which the
 * loader binds them. So the library hooks functions without exporting their names, whether linked or preloaded.
 *
 * Calls that the C library makes to itself without such a slot are not seen, nor are those of a static program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void (*sw_function)(void);

typedef struct {
    const char *name;
    sw_function replacement;
    sw_function *original; /* set before the first call is redirected */
} sw_import_hook;

/* A row for `static __typeof__(name) *original_NAME` and a function `hooked_NAME`. */
#define SW_IMPORT_HOOK(function)                                                       \
    {                                                                                  \
#function, (sw_function)hooked_##function, (sw_function *)&original_##function \
    }

/* Redirects the imports of every loaded file but libstackwell.so, for good. The table must be static; giving it again
 * changes nothing. A name that no library defines is skipped. False if there are too many tables. */
bool sw_imports_hook(const sw_import_hook *hooks, size_t count);

/* Whether any loaded file was linked with libstackwell.so. */
bool sw_imports_need_library(void);

/* Covers the files that were loaded since. Cheap if there are none. */
void sw_imports_refresh(void);
