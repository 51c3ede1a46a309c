/* Goes around longer work that the library does on a thread of the host, and leaves that thread as it was found. */
#pragma once

#include <errno.h>

#include "base/system.h"

typedef struct {
    int error_number;
    int cancel_state;
    bool was_inside;
} sw_host_state;

/* Cancelling the thread midway would leave our locks held. */
static inline sw_host_state sw_library_enter(void)
{
    sw_host_state host = {.error_number = errno, .was_inside = sw_inside_library};
    sw_inside_library = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &host.cancel_state);
    return host;
}

static inline void sw_library_leave(sw_host_state host)
{
    pthread_setcancelstate(host.cancel_state, NULL);
    sw_inside_library = host.was_inside;
    errno = host.error_number;
}
