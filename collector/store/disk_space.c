#include "store/disk_space.h"

#include <inttypes.h>

/* Heads are sealed one at a time, and a chunk is smaller than its records in the journal. */
#define SEALING_BYTES_MAX ((uint64_t)64 << 20)
/* For a ledger, the record of removals, and the blocks that small files begin. */
#define SMALL_FILES_BYTES ((uint64_t)256 << 10)
/* A large file system need not keep a quarter free. */
#define SPARE_BYTES_MAX ((uint64_t)4 << 30)

static bool measure(const sw_shared *shared, sw_disk_space *space)
{
    const sw_files *files = shared->options.files;
    return files->space && files->space(files, shared->options.directory, space) == 0 && space->total_bytes > 0;
}

static uint64_t reserved_bytes(const sw_shared *shared, const sw_disk_space *space)
{
    uint64_t journal_bytes = shared->journal->stats(shared->journal).bytes;
    return SW_MIN(journal_bytes, SEALING_BYTES_MAX) + SW_MIN(SMALL_FILES_BYTES, space->total_bytes / 8);
}

bool sw_disk_has_room(const sw_shared *shared, uint64_t bytes)
{
    sw_disk_space space;
    return !measure(shared, &space) || space.free_bytes >= reserved_bytes(shared, &space) + bytes;
}

sw_status sw_disk_check_room(const sw_shared *shared, sw_error *error)
{
    sw_disk_space space;
    if (!measure(shared, &space) || space.free_bytes >= reserved_bytes(shared, &space))
        return SW_OK;
    return SW_FAIL(error, SW_ERR_IO,
                   "No space left on the data directory's file system: %" PRIu64
                   " bytes are free, and sealing needs them",
                   space.free_bytes);
}

bool sw_disk_is_full(const sw_shared *shared)
{
    return sw_disk_check_room(shared, &(sw_error){0}) != SW_OK;
}

static uint64_t usable_part(uint64_t bytes)
{
    return bytes - SW_MIN(bytes / 4, SPARE_BYTES_MAX);
}

uint64_t sw_disk_fitting_cap(const sw_shared *shared, uint64_t used_bytes, uint64_t kept_bytes, uint64_t *total_bytes)
{
    sw_disk_space space;
    if (!measure(shared, &space))
        return *total_bytes = UINT64_MAX;
    *total_bytes = space.total_bytes;
    uint64_t fitting = SW_MAX(usable_part(used_bytes + space.free_bytes), kept_bytes);
    return SW_MAX(SW_MIN(fitting, usable_part(space.total_bytes)), 1);
}
