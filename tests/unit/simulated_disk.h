/* A disk in memory behind the file seam. It can fail any call, and lose what was never synced. */
#pragma once

#include "store/files.h"

typedef struct simulated_disk simulated_disk;

simulated_disk *disk_create(void);
void disk_destroy(simulated_disk *disk);
const sw_files *disk_files(simulated_disk *disk);

/* Of the calls that change the disk, lets `successes` more succeed and then fails `failures` of them; a failed write
 * leaves half its bytes. Returns whether the failure set by the previous call happened. */
bool disk_fail_after(simulated_disk *disk, long successes, long failures);

/* Only what was synced remains, in files whose names were synced too. */
void disk_lose_power(simulated_disk *disk);

/* The live content of the `index`th file whose path holds `part`, for a test to damage; NULL past the last. */
uint8_t *disk_file(simulated_disk *disk, const char *part, size_t index, size_t *size);
size_t disk_count_files(simulated_disk *disk, const char *part);
