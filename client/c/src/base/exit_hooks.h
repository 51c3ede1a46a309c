/* Tells of the ends of a program that run no exit handlers: _exit, quick_exit and the exec family. */
#pragma once

typedef enum {
    SW_ABOUT_TO_EXIT,
    SW_ABOUT_TO_EXEC,
    SW_EXEC_HAS_FAILED,
} sw_exit_event;

/* May be called in a signal handler, or in a child of vfork or clone. Such a child may have no thread-local storage, as
 * in Chromium's sandbox: so check the process id before touching any, errno included. */
typedef void sw_exit_listener(sw_exit_event event);

/* For good. There is room for three: the profiler's, the crash handler's, and that of preloading. */
void sw_exit_hooks_add(sw_exit_listener *listener);
