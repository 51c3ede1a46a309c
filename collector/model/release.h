/* The order of a service's releases, which are the values of its label `version`. This is the only rule for it.
 *
 * Two numbered releases, such as 1.4.2, v2.0-rc.1 or Sentry's shop@1.4.2+77, go by their numbers. A pre-release comes
 * before its release, and builds and git's "1.4.2-14-g1a2b3c4" after it. Any other two, such as commit hashes, go by
 * when each was first seen. */
#pragma once

#include "base/slice.h"

typedef struct {
    sw_slice version;      /* followed by a NUL */
    int64_t first_seen_ns; /* when its first upload arrived */
} sw_release;

/* Negative if `a` is the older; 0 for two spellings of one number. Where only some of a service's releases are numbered
 * this is not transitive, so lists go through sw_releases_rank. */
int sw_release_compare(sw_release a, sw_release b);

/* Gives each release its place, from 0 for the oldest. They stand by first sighting, except that the numbered ones
 * trade places among themselves until they are in order. False when memory runs out. */
bool sw_releases_rank(const sw_release *releases, size_t count, uint32_t *ranks);
