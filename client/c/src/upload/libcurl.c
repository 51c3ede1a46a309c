#include "upload/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/fork_gate.h"
#include "stack/modules.h"

static sw_libcurl functions;
static char problem[SW_DETAIL_SIZE / 2];

static bool find_functions(void *library)
{
#define ROW(name) {"curl_" #name, &functions.name},
    static const struct {
        const char *name;
        void *member;
    } rows[] = {SW_LIBCURL_FUNCTIONS(ROW)};

    for (size_t at = 0; at < sizeof rows / sizeof *rows; at++) {
        void *address = dlsym(library, rows[at].name);
        if (!address)
            return false;
        memcpy(rows[at].member, &address, sizeof address);
    }
    return true;
}

static void load(void)
{
    void *library = sw_modules_load_for_ourselves("libcurl.so.4");
    if (!library || !find_functions(library)) {
        snprintf(problem, sizeof problem, "%s", dlerror());
        return;
    }
    CURLcode outcome = functions.global_init(CURL_GLOBAL_DEFAULT);
    if (outcome != CURLE_OK)
        snprintf(problem, sizeof problem, "%s", functions.easy_strerror(outcome));
}

sw_result sw_libcurl_load(const sw_libcurl **curl)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sw_fork_gate_enter();
    pthread_once(&once, load);
    sw_fork_gate_leave();
    if (*problem)
        return SW_FAILURE(SW_RESULT_UNSUPPORTED, "libcurl does not start: %s", problem);
    *curl = &functions;
    return SW_RESULT_OK;
}
