/* Which kind of head an upload goes to (head/deferred.h), and how much heads and the journal may hold. */
#pragma once

#include "store/partition.h"

/* The partition's open head, after opening one if none suits. With its lock. NULL when memory runs out. */
sw_head *sw_partition_head_for(sw_partition *partition, const sw_recording *recording);

bool sw_head_is_full(const sw_shared *shared, const sw_head *head);

/* Whether queries have spent as much on reading a deferred head's bodies as sealing it would cost. */
bool sw_head_is_read_often(const sw_head *head);

/* Past this, the heads that hold on to the journal's oldest file are sealed. */
uint64_t sw_journal_bytes_max(const sw_shared *shared);
