#include "base/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/slice.h"

/* A sanitizer's own memory is many times the program's. */
#ifdef __SANITIZE_ADDRESS__
#define CHARGES false
#else
#define CHARGES true
#endif

size_t sw_resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return read ? strtoull(strchrnul(line, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

void sw_resident_charge_rest(void)
{
    if (!CHARGES || !sw_memory_limit())
        return;
    size_t charged = sw_memory_standing();
    if (sw_resident_bytes() > sw_share_bytes(SW_SHARE_BEFORE_RECLAIM))
        sw_memory_trim();
    /* A large block may come or go during the reading, and must not be taken for part of the rest. */
    size_t before = sw_memory_in_use();
    size_t resident = sw_resident_bytes();
    size_t after = sw_memory_in_use();
    size_t counted = SW_MAX(before, after) - charged;
    /* Pages that were handed out and not yet touched hide some of the rest, so the charge falls only slowly. The margin
     * is for what the rest gains before the next call. The cap leaves a very small limit room to work in. */
    size_t rest = resident - SW_MIN(counted, resident) + sw_share_bytes(SW_SHARE_UNCOUNTED_MARGIN);
    sw_memory_set_standing(SW_MIN(SW_MAX(rest, charged - charged / 16), sw_share_bytes(SW_SHARE_UNCOUNTED)));
}
