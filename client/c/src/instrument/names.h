/* The names that the program gives to spans, counters and the like. Each is copied once, for the life of the process,
 * so that a record needs only its number. Any thread may use them, without locks or allocation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SW_NAMES_MAX 4096
#define SW_NAME_BYTES_MAX 255

/* 0 stands for an empty name, and for those that did not fit. */
typedef uint16_t sw_name;

/* Quickest when the same pointer is given for the same text again. */
sw_name sw_name_of(const char *text);

const char *sw_name_text(sw_name name);

/* How much of `text` to keep: at most `limit` bytes, and no part of a character. */
size_t sw_text_kept_size(const char *text, size_t limit);

/* Each name has a sum, which serves its counter. */
void sw_name_add(sw_name name, int64_t amount);

/* Gives each sum that is not 0 to `take`, unless that is NULL, and starts it afresh. */
void sw_names_take_sums(void (*take)(void *context, sw_name name, int64_t sum), void *context);
