/* Stored forms of upload headers and of summaries. Both are structs of 64-bit fields, stored in the order declared. */
#pragma once

#include <stddef.h>

#include "store/chunk/table_codec.h"
#include "store/segment.h"

#define SW_FIELDS(type) (sizeof(type) / sizeof(int64_t))
#define SW_FIELDS_BEFORE(type, member) (offsetof(type, member) / sizeof(int64_t))

/* `count` fields from `fields`, each as a signed varint. */
void sw_fields_write(const void *fields, size_t count, sw_buffer *out);
void sw_fields_read(sw_cursor *in, void *fields, size_t count);

/* Losses are stored as minus the number of their fields, and then those. Six fields with nothing before them are read
 * too, since no loss is negative. Fields that are not stored are 0. */
void sw_losses_write(const sw_losses *losses, sw_buffer *out);
void sw_losses_read(sw_cursor *in, sw_losses *losses);

void sw_header_write(const sw_upload *upload, sw_buffer *out);
void sw_header_read(sw_cursor *in, sw_upload *upload);

/* The `fields` (SW_BIT) of the headers, as a packed table with one column for each. */
void sw_headers_pack(const sw_upload *uploads, size_t count, uint32_t fields, sw_buffer *out);

#define SW_HEADER_TABLES_MAX 2

/* Sets the `fields` of `count` headers from such tables, which must have them between them, and zeroes the others.
 * An empty slice is no table. */
sw_status sw_headers_unpack(const sw_slice packed[SW_HEADER_TABLES_MAX], uint32_t fields, size_t count,
                            sw_decoded_table *scratch, sw_upload *uploads, sw_error *error);

/* Those that say which upload it is and when it came: `identity`, `capture`, `content_hash` and `arrival_ms`. */
#define SW_HEADER_IDENTITY_FIELDS \
    (SW_BIT(SW_FIELDS_BEFORE(sw_upload, series)) - SW_BIT(SW_FIELDS_BEFORE(sw_upload, identity)))

/* Whether its times and counts are ones that an upload can have. */
bool sw_header_is_sane(const sw_upload *upload);

/* A zeroed summary is empty. */
void sw_summary_add(sw_summary *summary, const sw_upload *upload);

/* False, with `total` no longer of use, if a sum does not fit. */
bool sw_losses_add(sw_losses *total, const sw_losses *losses);
