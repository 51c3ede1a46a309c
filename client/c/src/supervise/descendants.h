/* The CPU that the kernel has charged to all of the supervisor's descendants. Not every one of them takes an entry in
 * the area: a child of a raw clone does not, nor a static program, nor one whose environment was cleared.
 *
 * Others report their CPU by themselves, and it must not count twice. They may belong to any user, so they cannot say
 * so in the area. They set the one byte of a second segment, the notice, which holds nothing else. */
#pragma once

#include "supervise/area.h"

typedef struct {
    _Atomic uint8_t *notice;
    int64_t earlier_cpu_ns; /* of children that had ended before */
} sw_descendants;

/* Writes the notice's part of the supervisor's address after the area's. False if the system has no room. */
bool sw_descendants_begin(sw_descendants *descendants, char address[SW_AREA_ADDRESS_SIZE]);
void sw_descendants_free(sw_descendants *descendants);

/* Never too much: it misses those that end during the call, and those that nobody has waited for. 0 after a notice. */
int64_t sw_descendants_cpu_ns(const sw_descendants *descendants);

/* Tells the supervisor that the environment names, if any, that this process or its children report elsewhere. */
void sw_descendants_give_notice(void);

/* These append a pid_t for each that the process has now. */
void sw_list_threads(pid_t id, sw_bytes *ids);
void sw_list_children(pid_t id, sw_bytes *ids);
