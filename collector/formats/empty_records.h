/* Refuses an upload of more than SW_EMPTY_RECORDS_MAX empty or nearly empty records. A few kilobytes inflate to a
 * hundred million of them, which would cost seconds to read and every query as much again.
 *
 * They are counted by their syntax alone, before any reader has seen them, so it does not matter which format or table
 * they belong to, where they stand, or whether the reader would keep them:
 *
 *   protobuf   a message or string of up to 3 bytes or of a single number, past the first 32 in the message around it
 *   JSON       in an array, an empty array, or an object of up to 16 bytes without its spaces
 *   text       a line of 1 to 3 bytes; a blank one is no record
 *   kui        a record of up to 1 byte
 *
 * Records that are spread over columns have no syntax of their own. sw_recording_finish counts those. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* `input` is inflated. An input too small to pass the limit costs nothing. */
sw_status sw_empty_records_check(sw_slice input, sw_error *error);
