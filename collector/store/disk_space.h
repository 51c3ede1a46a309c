/* What the file system allows the store. Any thread may call these. */
#pragma once

#include "store/partition.h"

/* Whether so little is free that the rest is needed to seal what the journal holds. Uploads are then refused. */
bool sw_disk_is_full(const sw_shared *shared);

/* SW_ERR_IO, with the reason, if it is. */
sw_status sw_disk_check_room(const sw_shared *shared, sw_error *error);

/* Whether that many bytes can be written without taking what sealing may need. */
bool sw_disk_has_room(const sw_shared *shared, uint64_t bytes);

/* The cap that suits the file system, for a store that holds `used_bytes`; UINT64_MAX if its size is unknown.
 *
 * That is three quarters of what is ours or free. But it is not less than `kept_bytes`, unless that is too much for
 * the whole file system: room that another program has taken is no reason to remove anything. */
uint64_t sw_disk_fitting_cap(const sw_shared *shared, uint64_t used_bytes, uint64_t kept_bytes, uint64_t *total_bytes);
