/* The program that `stackwell run` starts: finding it, and running it so that its caller notices no difference. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/status.h"

/* As shells number them. */
enum {
    SW_EXIT_CANNOT_EXECUTE = 126,
    SW_EXIT_NOT_FOUND = 127,
};

typedef struct {
    /* Why a preloaded library cannot reach it, to follow its name in a sentence; or NULL. */
    const char *obstacle;
    bool refuses_library; /* it would fail or complain if one were named */
    char file[PATH_MAX];  /* the program, or the interpreter of a script */
} sw_program_facts;

/* Looks for `name` as execvp would. One that is not found has no obstacle. */
void sw_program_inspect(const char *name, sw_program_facts *facts);

typedef struct {
    /* Once the program has replaced the child. */
    void (*started)(void *context, pid_t child);
    /* For each child that has ended, before its id is free again. The signal is 0 if it exited. */
    void (*ended)(void *context, pid_t child, int signal_number);
    void *context;
} sw_child_listener;

/* Runs it with this process's environment, passes signals on, and waits for it. Those signals stay blocked afterwards.
 * Returns its exit status, or minus the signal that ended it. Sets `error` if it could not be started. */
int sw_program_run(char *const *arguments, sw_child_listener listener, sw_error *error);

/* Ends this process by the signal, without a core file. Returns the status that stands for it if that fails. */
int sw_program_imitate_signal(int signal_number);
