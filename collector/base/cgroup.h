/* The memory that the process's control group allows it. */
#pragma once

#include <stdint.h>

/* The lowest limit of its group and that group's ancestors, under cgroup v1 or v2; UINT64_MAX if there is none.
 * `proc` is "/proc/self", or a folder with the same files `cgroup` and `mountinfo`. */
uint64_t sw_cgroup_memory_limit(const char *proc);
