/* How large compressed data is once inflated, found without room for the result, so that a bomb is known for one
 * however little memory is free.
 *
 * Each stops soon after `bytes_max`. Of data that is damaged, or that needs too large a window, it gives the size of
 * what comes before. No checksum is checked. */
#pragma once

#include "base/slice.h"

uint64_t sw_gzip_measure(sw_slice bytes, uint64_t bytes_max);
uint64_t sw_deflate_measure(sw_slice bytes, uint64_t bytes_max); /* with or without zlib's wrapping */
uint64_t sw_zstd_measure(sw_slice bytes, uint64_t bytes_max);
uint64_t sw_brotli_measure(sw_slice bytes, uint64_t bytes_max);
