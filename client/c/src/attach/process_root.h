/* Opens what another process sees at a path. That process may be less privileged, and may put anything there. */
#pragma once

#include <sys/types.h>

/* An O_PATH descriptor, or -1. Links and ".." are resolved within the process's root: /proc/PID/root alone would let an
 * absolute link lead out of a container. */
int sw_process_root_find(pid_t process_id, const char *path);

/* Closes `found`, an O_PATH descriptor or -1, and opens that very file for reading if it is a regular one: to open a
 * device can have effects. Otherwise -1. */
int sw_open_if_regular(int found);
