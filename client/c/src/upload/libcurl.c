#include "upload/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/fork_gate.h"
#include "stack/modules.h"

static sw_libcurl functions;
static char problem[SW_DETAIL_SIZE / 2];

static void load(void)
{
#define ROW(name) {"curl_" #name, (void *)&functions.name},
    static const sw_wanted_function wanted[] = {SW_LIBCURL_FUNCTIONS(ROW){0}};
    if (!sw_modules_load_for_ourselves("libcurl.so.4", wanted)) {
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
