/* Writes JSON into a buffer, through yajl. Any failure shows as the buffer's `failed`.
 *
 * Each call takes the member's name inside an object, and NULL inside an array or at the top. Strings must be valid
 * UTF-8, as all stored text is. Nesting is limited to 127 levels. */
#pragma once

#include "base/buffer.h"
#include "base/sum.h"

typedef struct {
    struct yajl_gen_t *generator;
    sw_buffer *out;
} sw_json_writer;

void sw_json_begin(sw_json_writer *json, sw_buffer *out);
void sw_json_end(sw_json_writer *json);

void sw_json_open_object(sw_json_writer *json, const char *name);
void sw_json_close_object(sw_json_writer *json);
void sw_json_open_array(sw_json_writer *json, const char *name);
void sw_json_close_array(sw_json_writer *json);

/* A member's name that is data. Follow it with a value whose name is NULL. */
void sw_json_put_name(sw_json_writer *json, sw_slice name);

void sw_json_put_string(sw_json_writer *json, const char *name, sw_slice value);
void sw_json_put_text(sw_json_writer *json, const char *name, const char *value);
/* With every digit. */
void sw_json_put_integer(sw_json_writer *json, const char *name, sw_sum value);
/* Reads back as the same double; null if it is not finite. */
void sw_json_put_real(sw_json_writer *json, const char *name, double value);
void sw_json_put_bool(sw_json_writer *json, const char *name, bool value);
void sw_json_put_null(sw_json_writer *json, const char *name);
/* A value that another writer has written. */
void sw_json_put_written(sw_json_writer *json, const char *name, const char *value);
