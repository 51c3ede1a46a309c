/* For tests of one format's reader: runs it as an upload would, and looks into the result. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "formats/format.h"

#define READING_ARRIVAL (INT64_C(1790000000) * SW_SECOND)

/* A service called "test", and READING_ARRIVAL. */
sw_upload_options reading_options(void);

bool reading_recognises(const sw_format *format, sw_slice input);

/* Reads and finishes a recording, and runs its step if `state` is given, which is then updated. The reader sees a
 * copy of exactly the input's size, freed before the step. `*recording` is NULL on failure. */
sw_status reading_try(const sw_format *format, sw_slice input, const sw_upload_options *options, sw_buffer *state,
                      sw_recording **recording, sw_error *error);

/* The input must be recognised and read. */
sw_recording *reading_accept(const sw_format *format, sw_slice input);

void reading_assert_refused(const sw_format *format, sw_slice input, sw_status status, const char *detail_part);
void reading_assert_warned(const sw_recording *recording, const char *part);

/* Rows count from 0. */
int64_t reading_cell(const sw_recording *recording, sw_table_id table, size_t row, size_t column);
const char *reading_text(const sw_recording *recording, sw_table_id table, size_t row, size_t column);

/* "key=value key=value", in order; and "root;leaf". Both last until the next call of either. */
const char *reading_attributes(const sw_recording *recording, int64_t list);
const char *reading_stack(const sw_recording *recording, size_t sample);

/* Every prefix of the input, and seeded changes to it, must be read or refused with a cause. */
void reading_survives_damage(const sw_format *format, sw_slice input);

/* Fails each allocation in turn, which must give SW_ERR_MEMORY and leak nothing. */
void reading_survives_lack_of_memory(const sw_format *format, sw_slice input, const sw_upload_options *options,
                                     sw_slice state);
