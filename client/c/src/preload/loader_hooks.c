/* A process without a thread of ours can pick up new libraries only in calls that it makes itself.
 *
 * The loader's functions act for whoever calls them: with its search path, its namespace, and the library after it. So
 * the work comes first, and each hook ends in a jump, for which the build always optimises this file. What dlopen loads
 * is picked up at the dlsym that nearly always follows. */
#include "preload/preload.h"

#include <dlfcn.h>

#include "base/imports.h"
#include "supervise/writer.h"

static __typeof__(dlopen) *original_dlopen;
static __typeof__(dlsym) *original_dlsym;
static __typeof__(dlerror) *original_dlerror;

static void *hooked_dlopen(const char *name, int flags)
{
    sw_writer_refresh();
    return original_dlopen(name, flags);
}

static void *hooked_dlsym(void *library, const char *name)
{
    sw_writer_refresh();
    return original_dlsym(library, name);
}

static char *hooked_dlerror(void)
{
    sw_writer_refresh();
    return original_dlerror();
}

void sw_preload_hook_loader(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(dlopen), SW_IMPORT_HOOK(dlsym), SW_IMPORT_HOOK(dlerror)};
    sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
}
