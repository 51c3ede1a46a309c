#include "encoding/message_pack.h"

#include "base/cursor.h"
#include "base/utf8.h"
#include "encoding/json/writer.h"

typedef struct {
    uint64_t left; /* values; a map's keys count too */
    bool is_map;
} container;

typedef struct {
    sw_cursor in;
    sw_json_writer json;
    sw_buffer text;
    size_t depth;
    container open[SW_MESSAGE_PACK_DEPTH_MAX + 1]; /* the first stands for the document */
} converter;

static uint64_t take_big_endian(sw_cursor *in, unsigned size)
{
    uint64_t value = 0;
    for (; size > 0; size--)
        value = value << 8 | sw_cursor_byte(in);
    return value;
}

static void put_string(converter *job, uint64_t size)
{
    sw_slice text = sw_cursor_bytes(&job->in, size);
    if (sw_buffer_reserve(&job->text, 3 * text.size + 1))
        text = sw_slice_of(job->text.data, sw_utf8_repair(text, job->text.data, job->text.capacity));
    else
        job->json.out->failed = true;
    if (!job->json.out->failed)
        sw_json_put_string(&job->json, NULL, text);
}

static void open_container(converter *job, bool is_map, uint64_t count)
{
    if (job->depth == SW_MESSAGE_PACK_DEPTH_MAX) {
        sw_cursor_fail(&job->in);
        return;
    }
    job->open[++job->depth] = (container){.left = is_map ? 2 * count : count, .is_map = is_map};
    (is_map ? sw_json_open_object : sw_json_open_array)(&job->json, NULL);
}

static void put_number(converter *job, uint8_t tag)
{
    unsigned size = 1U << (tag & 3);
    uint64_t bits = take_big_endian(&job->in, size);
    if (tag == 0xCA) {
        float real = 0;
        memcpy(&real, &(uint32_t){(uint32_t)bits}, sizeof real);
        sw_json_put_real(&job->json, NULL, real);
    } else if (tag == 0xCB) {
        double real = 0;
        memcpy(&real, &bits, sizeof real);
        sw_json_put_real(&job->json, NULL, real);
    } else {
        sw_sum range = (sw_sum)1 << 8 * size;
        bool is_negative = tag >= 0xD0 && bits >= range / 2;
        sw_json_put_integer(&job->json, NULL, bits - (is_negative ? range : 0));
    }
}

/* The size of what follows the tag of a binary or extension value, once its own size has been taken. */
static uint64_t take_opaque_size(sw_cursor *in, uint8_t tag)
{
    if (tag >= 0xD4)
        return 1 + (1U << (tag - 0xD4));
    return tag >= 0xC7 ? 1 + take_big_endian(in, 1U << (tag - 0xC7)) : take_big_endian(in, 1U << (tag - 0xC4));
}

static void convert_value(converter *job, bool is_key)
{
    sw_cursor *in = &job->in;
    uint8_t tag = sw_cursor_byte(in);
    if (tag >> 5 == 5 || (tag >= 0xD9 && tag <= 0xDB)) {
        put_string(job, tag < 0xD9 ? tag & 31 : take_big_endian(in, 1U << (tag - 0xD9)));
    } else if (is_key || tag == 0xC1) {
        sw_cursor_fail(in);
    } else if (tag < 0x80 || tag >= 0xE0) {
        sw_json_put_integer(&job->json, NULL, tag < 0x80 ? tag : tag - 256);
    } else if (tag < 0xA0) {
        open_container(job, tag < 0x90, tag & 15);
    } else if (tag >= 0xDC) {
        open_container(job, tag >= 0xDE, take_big_endian(in, 2U << (tag & 1)));
    } else if (tag == 0xC2 || tag == 0xC3) {
        sw_json_put_bool(&job->json, NULL, tag & 1);
    } else if (tag >= 0xCA && tag <= 0xD3) {
        put_number(job, tag);
    } else {
        sw_cursor_bytes(in, tag == 0xC0 ? 0 : take_opaque_size(in, tag));
        sw_json_put_null(&job->json, NULL);
    }
}

static sw_status convert(sw_slice input, bool is_sequence, sw_buffer *out, sw_error *error)
{
    converter job = {.in = sw_cursor_over(input), .open = {{.left = 1}}};
    sw_json_begin(&job.json, out);
    if (is_sequence)
        sw_json_open_array(&job.json, NULL);
    while (!job.in.failed && !out->failed &&
           (job.depth || (is_sequence ? sw_cursor_left(&job.in) : job.open[0].left))) {
        job.open[0].left += is_sequence && job.open[0].left == 0;
        container *inner = &job.open[job.depth];
        if (inner->left == 0) {
            (inner->is_map ? sw_json_close_object : sw_json_close_array)(&job.json);
            job.depth--;
        } else {
            inner->left--;
            convert_value(&job, inner->is_map && inner->left % 2 == 1);
        }
    }
    if (is_sequence && job.depth == 0)
        sw_json_close_array(&job.json);
    sw_json_end(&job.json);
    sw_buffer_free(&job.text);
    if (job.in.failed)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the MessagePack is damaged, cut short or nested past %d levels",
                       SW_MESSAGE_PACK_DEPTH_MAX);
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_message_pack_to_json(sw_slice input, sw_buffer *out, sw_error *error)
{
    return convert(input, false, out, error);
}

sw_status sw_message_pack_sequence_to_json(sw_slice input, sw_buffer *out, sw_error *error)
{
    return convert(input, true, out, error);
}
