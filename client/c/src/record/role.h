/* What a process says that it is for, in the title that it has written over its arguments.
 *
 * Titles also hold users, addresses, queries and the arguments themselves, in no agreed form. So a role is never copied
 * from one: it is put together from a fixed list of words, as far as the title begins with those. */
#pragma once

#include <sys/types.h>

typedef struct {
    char text[48]; /* empty if there is none */
} sw_role;

/* Safe in a signal handler, as is the next. */
sw_role sw_role_of_title(const char *title);

/* None, until the program has changed its title. */
sw_role sw_role_of_this_process(void);

/* Of another process, whose name stands in for the title that it began with. Not safe in a signal handler. */
sw_role sw_role_of_process(pid_t id);
