/* The bytes of one blob's file:
 *
 *     "SWBLOB\0\0"  fixed32 version  fixed32 owner  fixed64 arrival in Unix nanoseconds
 *     fixed64 checksum of the content  fixed64 checksum of the 32 bytes before it  content
 */
#pragma once

#include "base/files.h"

typedef struct {
    uint64_t size; /* of the content */
    int64_t arrival_ns;
    uint32_t owner; /* a hash of the name of the service whose it is; or 0 */
    uint64_t checksum;
} sw_blob_header;

sw_status sw_blob_file_write(const sw_files *files, const char *path, sw_slice content, int64_t arrival_ns,
                             uint32_t owner, sw_error *error);

/* `content` may be NULL, to read the header alone. `header->size` is set even if the file is damaged. */
sw_status sw_blob_file_read(const sw_files *files, const char *path, sw_blob_header *header, sw_buffer *content,
                            sw_error *error);

/* The first bytes of the content, unchecked. */
sw_status sw_blob_file_read_start(const sw_files *files, const char *path, void *out, size_t size, sw_error *error);
