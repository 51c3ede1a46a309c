#include "encoding/json/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <yajl/yajl_gen.h>

static void print(void *out, const char *text, size_t size)
{
    /* Most pieces are one quote, comma or colon. */
    sw_buffer *buffer = out;
    if (size == 1 && buffer->size < buffer->capacity)
        buffer->data[buffer->size++] = (uint8_t)*text;
    else
        sw_buffer_put(buffer, sw_slice_of(text, size));
}

void sw_json_begin(sw_json_writer *json, sw_buffer *out)
{
    *json = (sw_json_writer){.generator = yajl_gen_alloc(NULL), .out = out};
    if (!json->generator || !yajl_gen_config(json->generator, yajl_gen_print_callback, print, out))
        out->failed = true;
}

void sw_json_end(sw_json_writer *json)
{
    if (json->generator)
        yajl_gen_free(json->generator);
    json->generator = NULL;
}

static void check(sw_json_writer *json, yajl_gen_status status)
{
    if (status != yajl_gen_status_ok)
        json->out->failed = true;
}

void sw_json_put_name(sw_json_writer *json, sw_slice name)
{
    if (!json->out->failed)
        check(json, yajl_gen_string(json->generator, name.size ? name.data : (const uint8_t *)"", name.size));
}

/* Writes the name, if there is one, and says whether to go on. */
static bool start_value(sw_json_writer *json, const char *name)
{
    if (name)
        sw_json_put_name(json, sw_text(name));
    return !json->out->failed;
}

static void put_token(sw_json_writer *json, const char *name, yajl_gen_status (*write)(yajl_gen))
{
    if (start_value(json, name))
        check(json, write(json->generator));
}

static void put_literal(sw_json_writer *json, const char *name, const char *literal)
{
    if (start_value(json, name))
        check(json, yajl_gen_number(json->generator, literal, strlen(literal)));
}

void sw_json_open_object(sw_json_writer *json, const char *name)
{
    put_token(json, name, yajl_gen_map_open);
}

void sw_json_close_object(sw_json_writer *json)
{
    put_token(json, NULL, yajl_gen_map_close);
}

void sw_json_open_array(sw_json_writer *json, const char *name)
{
    put_token(json, name, yajl_gen_array_open);
}

void sw_json_close_array(sw_json_writer *json)
{
    put_token(json, NULL, yajl_gen_array_close);
}

void sw_json_put_string(sw_json_writer *json, const char *name, sw_slice value)
{
    if (start_value(json, name))
        sw_json_put_name(json, value);
}

void sw_json_put_text(sw_json_writer *json, const char *name, const char *value)
{
    sw_json_put_string(json, name, sw_text(value));
}

void sw_json_put_integer(sw_json_writer *json, const char *name, sw_sum value)
{
    char digits[SW_SUM_TEXT_SIZE];
    put_literal(json, name, sw_sum_format(value, digits));
}

void sw_json_put_real(sw_json_writer *json, const char *name, double value)
{
    /* The same digits, much sooner. */
    if (value >= 1 && value < 1e15 && value == (double)(int64_t)value) {
        sw_json_put_integer(json, name, (int64_t)value);
        return;
    }
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        (void)snprintf(digits, sizeof digits, "%.17g", value);
    put_literal(json, name, isfinite(value) ? digits : "null");
}

void sw_json_put_bool(sw_json_writer *json, const char *name, bool value)
{
    put_literal(json, name, value ? "true" : "false");
}

void sw_json_put_written(sw_json_writer *json, const char *name, const char *value)
{
    put_literal(json, name, value);
}

void sw_json_put_null(sw_json_writer *json, const char *name)
{
    put_token(json, name, yajl_gen_null);
}
