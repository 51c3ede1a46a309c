/* A disk in memory behind the file seam. It can fail any call, and lose what was never synced. */
#pragma once

#include "base/files.h"

typedef struct simulated_disk simulated_disk;

simulated_disk *disk_create(void);
void disk_destroy(simulated_disk *disk);
const sw_files *disk_files(simulated_disk *disk);

/* Of the calls that change the disk, lets `successes` more succeed and then fails `failures` of them; a failed write
 * leaves half its bytes. Returns whether the failure set by the previous call happened. */
bool disk_fail_after(simulated_disk *disk, long successes, long failures);

/* A write past this many bytes in all fills what room there is, and fails as those above do. 0 for no limit. */
void disk_set_capacity(simulated_disk *disk, size_t bytes);

/* From now on it tells how large and how full it is. Until then a user finds that out only by writing. */
void disk_tell_space(simulated_disk *disk);

/* Lets that many more calls of any kind pass, and runs `hook`, unless it is NULL, before the next. Returns whether the
 * hook set by the previous call ran. */
bool disk_interrupt_after(simulated_disk *disk, long calls, void (*hook)(void *context), void *context);

/* A power cut after which every name is as it was, but a file holds only what was synced. */
void disk_lose_content(simulated_disk *disk);

/* Only what was synced remains, in files whose names were synced too. */
void disk_lose_power(simulated_disk *disk);

/* The live content of the `index`th file whose path holds `part`, for a test to damage; NULL past the last. */
uint8_t *disk_file(simulated_disk *disk, const char *part, size_t index, size_t *size);
size_t disk_count_files(simulated_disk *disk, const char *part);
