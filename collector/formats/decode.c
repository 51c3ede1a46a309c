#include "formats/decode.h"

#include <inttypes.h>

#include "encoding/inflate.h"
#include "encoding/json/outline.h"
#include "formats/common/java_names.h"
#include "formats/empty_records.h"
#include "formats/folded/folded.h"
#include "formats/foreign.h"
#include "formats/format.h"
#include "model/finish.h"

_Static_assert(SW_JSON_DEPTH_MAX > 2 * SW_STACK_DEPTH_MAX, "JSON must have room for the deepest stack");
/* NOLINTNEXTLINE(misc-redundant-expression): the two are defined apart. */
_Static_assert(SW_JSON_TIME_MAX == SW_START_MAX, "readers take a time from JSON as a valid start");

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* A gzipped pprof may be compressed once more for the journey. */
#define COMPRESSION_LAYERS_MAX 2

sw_status sw_decode_inflate(sw_buffer *bytes, size_t inflated_bytes_max, sw_error *error)
{
    for (int layer = 0; layer < COMPRESSION_LAYERS_MAX && sw_is_compressed(sw_buffer_slice(bytes)); layer++) {
        sw_buffer plain = {0};
        sw_status status = sw_inflate(sw_buffer_slice(bytes), inflated_bytes_max, &plain, error);
        sw_buffer_free(bytes);
        *bytes = plain;
        SW_TRY(status);
    }
    return SW_OK;
}

/* Completes a refusal that `text` has begun with the names of the formats, and frees it. */
static sw_status refuse(sw_buffer *text, sw_error *error)
{
    for (size_t i = 0; i < sw_format_count; i++) {
        if (i == 0 || strcmp(sw_formats[i]->name, sw_formats[i - 1]->name) != 0)
            sw_buffer_printf(text, "%s%s", i ? ", " : "; the formats are ", sw_formats[i]->name);
    }
    const char *detail = sw_buffer_text(text);
    sw_status status = detail ? SW_FAIL(error, SW_ERR_UNSUPPORTED, "%s", detail) : SW_FAIL_MEMORY(error);
    sw_buffer_free(text);
    return status;
}

static sw_status refuse_content(sw_slice input, const sw_json_outline *outline, sw_error *error)
{
    const char *kind = sw_foreign_text_kind(input);
    if (outline && !kind) {
        sw_json_document document;
        sw_json_open(&document, input, 0, error);
        SW_TRY(sw_json_close(&document));
    }
    sw_buffer text = {0};
    sw_buffer_printf(&text, "the format is not known: it seems to be ");
    if (kind)
        sw_buffer_printf(&text, "%s", kind);
    else if (outline)
        sw_json_outline_describe(outline, &text);
    else
        sw_foreign_describe(input, &text);
    return refuse(&text, error);
}

/* `outline` is NULL unless the input looks like JSON. */
static bool recognises(const sw_format *format, sw_slice input, const sw_json_outline *outline)
{
    if (format->recognises_json)
        return outline && format->recognises_json(outline);
    /* Lines of indented JSON and of many reports end in numbers, as folded stacks do. */
    if (format == &sw_format_folded && (outline || sw_foreign_text_kind(input)))
        return false;
    return format->recognises(input);
}

static sw_status choose_among(sw_slice input, const sw_json_outline *outline, sw_slice name, const sw_format **chosen,
                              sw_error *error)
{
    *chosen = NULL;
    for (size_t i = 0; i < sw_format_count; i++) {
        const sw_format *format = sw_formats[i];
        if (name.size && !sw_slice_is(name, format->name))
            continue;
        if (recognises(format, input, outline)) {
            *chosen = format;
            break;
        }
        /* Of a format's several encodings, the one that can best say what is wrong. */
        if (name.size && (!*chosen || !format->recognises_json == !outline))
            *chosen = format;
    }
    if (*chosen)
        return SW_OK;
    if (name.size == 0)
        return refuse_content(input, outline, error);
    sw_buffer text = {0};
    sw_buffer_printf(&text, "there is no format called \"%.*s\"", SW_QUOTE(name));
    return refuse(&text, error);
}

static sw_status choose_format(sw_slice input, sw_slice name, const sw_format **chosen, sw_error *error)
{
    sw_json_outline outline;
    bool is_json = sw_json_outline_find(input, &outline);
    sw_status status = choose_among(input, is_json ? &outline : NULL, name, chosen, error);
    sw_json_outline_free(&outline);
    return status;
}

static bool has_records(const sw_recording *recording)
{
    for (sw_table_id table = 0; table < SW_TABLES; table++) {
        if (table != SW_TABLE_TRACKS && table != SW_TABLE_SOURCES && recording->tables[table].rows > 0)
            return true;
    }
    return false;
}

/* An idle process sends such files in earnest, so they are not refused. */
static void warn_if_empty(const sw_format *format, sw_decoded *decoded)
{
    for (const sw_decoded *each = decoded; each; each = each->next) {
        /* A page of a capture may keep its records in its step. */
        if (has_records(each->recording) || each->recording->step.run)
            return;
    }
    if (!decoded->recording->holds_nothing || decoded->recording->warnings.count == 0)
        sw_recording_warn(decoded->recording,
                          "nothing was taken from this %s file: it holds no samples, spans or other records of a kind "
                          "that is read",
                          format->name);
}

static sw_status read_as(const sw_format *format, sw_slice input, const sw_upload_options *options, sw_decoded *decoded,
                         sw_error *error)
{
    if (!(decoded->recording = sw_recording_create()))
        return SW_FAIL_MEMORY(error);
    decoded->recording->layout.format = sw_text(format->name);
    sw_status status = format->read ? format->read(input, options, decoded->recording, error)
                                    : format->read_several(input, decoded, error);
    for (const sw_decoded *each = decoded; each && status == SW_OK; each = each->next)
        sw_java_settle_names(each->recording);
    if (status == SW_OK)
        warn_if_empty(format, decoded);
    /* A reader that was given 0 for an id may have blamed the input. */
    for (const sw_decoded *each = decoded; each; each = each->next) {
        if (sw_recording_failed(each->recording))
            return SW_FAIL_MEMORY(error);
    }
    if (status != SW_OK) {
        if (status != SW_ERR_MEMORY)
            sw_error_locate(error, "%s", format->name);
        return status;
    }

    sw_identity content = sw_identity_add((sw_identity){0}, input);
    int64_t position = 0;
    for (sw_decoded *each = decoded; each; each = each->next, position++) {
        each->content = position ? sw_identity_add_number(content, position) : content;
    }
    return SW_OK;
}

sw_status sw_decode_read(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                         sw_decoded *decoded, sw_error *error)
{
    *decoded = (sw_decoded){.input = *body};
    *body = (sw_buffer){0};
    if (decoded->input.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is empty");
    SW_TRY(sw_decode_inflate(&decoded->input, inflated_bytes_max, error));

    sw_slice input = sw_buffer_slice(&decoded->input);
    if (sw_slice_starts_with(input, BYTE_ORDER_MARK))
        input = sw_slice_after(input, strlen(BYTE_ORDER_MARK));
    if (input.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is an empty file");
    SW_TRY(sw_empty_records_check(input, error));
    const sw_format *format = NULL;
    sw_status status = choose_format(input, options->format, &format, error);
    if (!format)
        return status;
    sw_upload_options bounded = *options;
    bounded.inflated_bytes_max = inflated_bytes_max;
    SW_TRY(read_as(format, input, &bounded, decoded, error));
    if (!decoded->recording->borrows_input)
        sw_buffer_free(&decoded->input);
    return SW_OK;
}

sw_status sw_decode_finish(sw_decoded *decoded, const sw_upload_options *options, sw_error *error)
{
    if (!decoded->next)
        return sw_recording_finish(decoded->recording, options, decoded->content, error);
    for (int64_t number = 1; decoded; decoded = decoded->next, number++) {
        /* They may belong to one service, in which a key names a single recording. */
        if (options->idempotency_key.size)
            decoded->recording->key =
                sw_identity_add_number(sw_identity_add((sw_identity){0}, options->idempotency_key), number);
        SW_TRY_AT(sw_recording_finish(decoded->recording, options, decoded->content, error), error, "profile %" PRId64,
                  number);
    }
    return SW_OK;
}

sw_status sw_decode_upload(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                           sw_decoded *decoded, sw_error *error)
{
    SW_TRY(sw_decode_read(body, options, inflated_bytes_max, decoded, error));
    return sw_decode_finish(decoded, options, error);
}

sw_status sw_decoded_hold_nothing(sw_decoded *decoded, sw_error *error)
{
    if (!decoded->recording && !(decoded->recording = sw_recording_create()))
        return SW_FAIL_MEMORY(error);
    decoded->recording->holds_nothing = true;
    return SW_OK;
}

sw_status sw_decoded_append(sw_decoded *last, sw_decoded *added, sw_error *error)
{
    if (!(last->next = sw_alloc(1, sizeof *last->next)))
        return SW_FAIL_MEMORY(error);
    *last->next = *added;
    *added = (sw_decoded){0};
    return SW_OK;
}

static void free_own(sw_decoded *decoded)
{
    sw_recording_destroy(decoded->recording);
    sw_buffer_free(&decoded->input);
}

void sw_decoded_free(sw_decoded *decoded)
{
    while (decoded->next) {
        sw_decoded *second = decoded->next;
        decoded->next = second->next;
        free_own(second);
        sw_free(second);
    }
    free_own(decoded);
    *decoded = (sw_decoded){0};
}
