#include "formats/decode.h"

#include "formats/folded.h"
#include "formats/foreign.h"
#include "formats/format.h"
#include "formats/inflate.h"
#include "formats/json_outline.h"
#include "model/finish.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* A gzipped pprof may be compressed once more for the journey. */
#define COMPRESSION_LAYERS_MAX 2

static sw_status inflate_in_place(sw_buffer *bytes, size_t inflated_bytes_max, sw_error *error)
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
    if (outline) {
        sw_json_document document;
        sw_json_open(&document, input, 0, error);
        SW_TRY(sw_json_close(&document));
    }
    sw_buffer text = {0};
    sw_buffer_printf(&text, "the format is not known: it seems to be ");
    if (outline)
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
    /* Lines of indented JSON may end in numbers, as folded stacks do. */
    return !(outline && format == &sw_format_folded) && format->recognises(input);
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

sw_status sw_decode_upload_during(sw_buffer *body, const sw_upload_options *options, sw_fallback_time fallback,
                                  size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error)
{
    *decoded = (sw_decoded){.input = *body};
    *body = (sw_buffer){0};
    if (decoded->input.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is empty");
    SW_TRY(inflate_in_place(&decoded->input, inflated_bytes_max, error));

    sw_slice input = sw_buffer_slice(&decoded->input);
    if (sw_slice_starts_with(input, BYTE_ORDER_MARK))
        input = sw_slice_after(input, strlen(BYTE_ORDER_MARK));
    if (input.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is an empty file");
    const sw_format *format = NULL;
    sw_status status = choose_format(input, options->format, &format, error);
    if (!format)
        return status;

    sw_recording *recording = decoded->recording = sw_recording_create();
    if (!recording)
        return SW_FAIL_MEMORY(error);
    recording->layout.format = sw_text(format->name);
    status = format->read(input, options, recording, error);
    /* A reader that was given 0 for an id may have blamed the input. */
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(error);
    if (status != SW_OK) {
        if (status != SW_ERR_MEMORY)
            sw_error_locate(error, "%s", format->name);
        return status;
    }

    sw_identity content = sw_identity_add((sw_identity){0}, input);
    if (!recording->borrows_input)
        sw_buffer_free(&decoded->input);
    sw_upload_options settled = *options;
    if (settled.start_ns == SW_ABSENT && recording->start_ns == SW_ABSENT)
        settled.start_ns = fallback.start_ns;
    if (settled.duration_ns == SW_ABSENT && sw_or_zero(recording->duration_ns) == 0)
        settled.duration_ns = fallback.duration_ns;
    return sw_recording_finish(recording, &settled, content, error);
}

sw_status sw_decode_upload(sw_buffer *body, const sw_upload_options *options, size_t inflated_bytes_max,
                           sw_decoded *decoded, sw_error *error)
{
    sw_fallback_time none = {SW_ABSENT, SW_ABSENT};
    return sw_decode_upload_during(body, options, none, inflated_bytes_max, decoded, error);
}

void sw_decoded_free(sw_decoded *decoded)
{
    sw_recording_destroy(decoded->recording);
    sw_buffer_free(&decoded->input);
    decoded->recording = NULL;
}
