/* Decodes a packed list of small ids with vector instructions, where the processor has them.
 *
 * Decoding a real Go profile (etcd, Prometheus, Traefik), from inflated bytes to a finished recording, takes 11% fewer
 * instructions with it, and 8% less CPU time on an AMD EPYC: 63 microseconds against 69 for a CPU profile. */
#pragma once

#include "base/cursor.h"

/* How many positions past those that it returns sw_packed_ids_take may write. */
#define SW_PACKED_IDS_SLACK 8

/* Takes varints from the front of `ids` for as long as that is quick and each is from 1 to `id_max`, writes each minus
 * 1, and returns how many. The caller reads what is left, which may be all, one at a time. */
size_t sw_packed_ids_take(sw_cursor *ids, size_t id_max, uint32_t *positions);
