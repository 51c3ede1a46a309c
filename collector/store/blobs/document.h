/* A tenant's small durable records of one kind, as one protobuf message that any process of a cluster may replace.
 *
 * Each revision is the blob settings/NAME-REVISION, which is only ever added, so of two writers that read the same
 * revision one wins. The other reads again and repeats its change. The highest revision counts, and its writer removes
 * the rest. A document belongs to one thread at a time. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "store/blobs/blobs.h"

typedef struct {
    sw_blobs *blobs;
    sw_slice tenant;
    const char *name;
    const ProtobufCMessageDescriptor *type;
    uint64_t revision; /* the last that was read or written; 0 for none */
} sw_document;

/* Touches neither disk nor bucket. In a cluster it learns of other processes' writes within --max-delay. */
sw_status sw_document_has_changed(const sw_document *document, bool *has_changed, sw_error *error);

/* The message lives in `memory`, and is NULL if none was ever written. SW_ERR_CORRUPT if it is damaged. */
sw_status sw_document_read(sw_document *document, sw_arena *memory, void **message, sw_error *error);

/* SW_ERR_CONFLICT if another writer came between. Theirs may have been built on this one, so a change must be safe to
 * make twice. */
sw_status sw_document_write(sw_document *document, const ProtobufCMessage *message, sw_error *error);
