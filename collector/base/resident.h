/* The process's resident memory, of which the account in base/memory.h sees only what it handed out. */
#pragma once

#include <stddef.h>

/* 0 if /proc is not there. */
size_t sw_resident_bytes(void);

/* Measures the resident memory that the account does not see, and makes that its standing charge, so that
 * --max-memory bounds the whole process. One thread calls it, about once a second. */
void sw_resident_charge_rest(void);
