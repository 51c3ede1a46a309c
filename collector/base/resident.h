/* The process's resident memory, of which the account in base/memory.h sees only what it handed out. */
#pragma once

#include <stddef.h>

/* 0 if /proc is not there. */
size_t sw_resident_bytes(void);

/* Charges the account with the rest: code, stacks, libraries' own memory, and the gaps in the allocator's pages. So
 * --max-memory holds for the process as the kernel counts it. Call it about once a second, with the previous result or
 * 0, which it takes back first. */
size_t sw_resident_charge_rest(size_t charged);
