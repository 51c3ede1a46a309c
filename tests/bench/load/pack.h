/* A pack is a file of uploads, made before anything is timed: their count, an index, then targets and bodies. */
#pragma once

#include <stdatomic.h>

#include "encoding/json/writer.h"

typedef struct {
    int file;
    size_t count;
    atomic_size_t end;
    atomic_size_t body_bytes;
    const uint8_t *mapped; /* when reading */
} pack;

typedef struct {
    sw_slice target; /* the path and query to POST to */
    sw_slice body;
} packed_upload;

void pack_create(pack *uploads, const char *path, size_t count);

/* Any thread may put any upload, in any order. */
void pack_put(pack *uploads, size_t number, packed_upload upload);

/* Closes a pack that was written, and adds "uploads" and "body_bytes" to the reply. */
void pack_finish(pack *uploads, sw_json_writer *reply);

/* The pack stays mapped until the process ends. */
void pack_open(pack *uploads, const char *path);
packed_upload pack_get(const pack *uploads, size_t number);
