/* A crash is known by its upload's id, followed by "-N" if it is the Nth after the upload's first. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "encoding/json/writer.h"

typedef struct {
    sw_identity upload;
    uint64_t row;
} sw_crash_id;

static inline void sw_crash_id_write(sw_crash_id id, const char *name, sw_json_writer *json)
{
    char text[SW_IDENTITY_TEXT_SIZE + SW_SUM_TEXT_SIZE];
    sw_identity_format(id.upload, text);
    if (id.row)
        (void)snprintf(text + SW_IDENTITY_TEXT_SIZE - 1, SW_SUM_TEXT_SIZE, "-%" PRIu64, id.row);
    sw_json_put_text(json, name, text);
}

static inline void sw_identity_write(sw_identity id, const char *name, sw_json_writer *json)
{
    sw_crash_id_write((sw_crash_id){.upload = id}, name, json);
}
