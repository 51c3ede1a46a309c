/* Numbers, durations, sizes and times as people write them in options and URLs.
 *
 * Each parser takes the whole text or fails with SW_ERR_MALFORMED, quoting it and saying what would do. The caller
 * adds the place with sw_error_locate. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Times outside these, about 1933 and 2207, become the nearer one. Their difference fits in int64. */
#define SW_TIME_MIN (-(INT64_C(1) << 60))
#define SW_TIME_MAX (INT64_C(13) << 59)

/* Decimal, from `least` to `most`. */
sw_status sw_parse_integer(sw_slice text, int64_t least, int64_t most, int64_t *value, sw_error *error);

/* Finite, in decimal or with an exponent. */
sw_status sw_parse_real(sw_slice text, double *value, sw_error *error);

/* true, yes, on or 1; false, no, off or 0. */
sw_status sw_parse_flag(sw_slice text, bool *value, sw_error *error);

/* "90s", "1h30m", "16.7ms", or bare seconds. The units are ns, us, ms, s, m, h, d, w and y. Never negative. */
sw_status sw_parse_duration(sw_slice text, int64_t *duration_ns, sw_error *error);

/* "50GiB", "1.5GB", or bare bytes. K, M, G and T alone count in 1,024s. */
sw_status sw_parse_size(sw_slice text, uint64_t *bytes, sw_error *error);

/* RFC 3339 (or a date alone, in UTC), Unix seconds with an optional fraction, "now", "now-1h" or "now+5m". A space may
 * stand for "+", which is what a query string makes of it.
 *
 * A number too large for seconds is read as milliseconds, microseconds or nanoseconds, by its magnitude. `*unit` is
 * then that word, and otherwise NULL. `unit` itself may be NULL. */
sw_status sw_parse_time(sw_slice text, int64_t now_ns, int64_t *time_ns, const char **unit, sw_error *error);
