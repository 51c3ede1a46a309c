#include "http/request_head.h"

#include <strings.h>

#include "base/quantity.h"
#include "base/utf8.h"
#include "encoding/text_fields.h"

/* NULL when memory runs out. */
static sw_parameter *list_fields(sw_channel *channel, sw_field_kind kind, sw_arena *arena, size_t *count)
{
    sw_parameter *fields = sw_arena_alloc(arena, channel->list_fields(channel, kind, NULL) + 1, sizeof *fields);
    *count = fields ? channel->list_fields(channel, kind, fields) : 0;
    return fields;
}

sw_status sw_request_read_headers(sw_request *request, sw_channel *channel, sw_arena *arena, sw_error *error)
{
    request->headers = list_fields(channel, SW_FIELDS_HEADERS, arena, &request->header_count);
    return request->headers ? SW_OK : SW_FAIL_MEMORY(error);
}

size_t sw_percent_decode(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        uint64_t byte = 0;
        bool is_escape = at[0] == '%' && at[1] && sw_word_to_number(sw_slice_of(at + 1, 2), 16, &byte);
        *out++ = (char)(is_escape ? byte : (uint8_t)*at);
        at += is_escape ? 3 : 1;
    }
    *out = '\0';
    return (size_t)(out - text);
}

/* An error names the `place` and never quotes the text, which may be a token. */
static sw_status decode(sw_slice *text, sw_slice place, bool must_be_utf8, sw_arena *arena, sw_error *error)
{
    char *copy = (char *)sw_arena_copy(arena, *text).data;
    if (!copy)
        return SW_FAIL_MEMORY(error);
    sw_slice decoded = sw_slice_of(copy, sw_percent_decode(copy));
    if (strlen(copy) != decoded.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "in the URL, %.*s holds a NUL", SW_QUOTE(place));
    if (must_be_utf8 && !sw_utf8_is_clean(decoded))
        return SW_FAIL(error, SW_ERR_MALFORMED, "in the URL, %.*s is not UTF-8", SW_QUOTE(place));
    *text = decoded;
    return SW_OK;
}

sw_status sw_request_read_url(sw_request *request, sw_channel *channel, sw_slice path_part, bool must_be_utf8,
                              sw_arena *arena, sw_error *error)
{
    request->path_part = path_part;
    SW_TRY(decode(&request->path_part, sw_text("the path"), must_be_utf8, arena, error));
    size_t count = 0;
    sw_parameter *parameters = list_fields(channel, SW_FIELDS_QUERY, arena, &count);
    if (!parameters)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        SW_TRY(decode(&parameters[i].name, sw_text("a parameter's name"), must_be_utf8, arena, error));
        SW_TRY(decode(&parameters[i].value, parameters[i].name, must_be_utf8, arena, error));
    }
    request->parameters = parameters;
    request->parameter_count = count;
    return SW_OK;
}

sw_status sw_request_body_size(const sw_request *request, int64_t *size, sw_error *error)
{
    size_t lengths = 0;
    size_t codings = 0;
    *size = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        const char *name = (const char *)request->headers[i].name.data;
        sw_slice value = request->headers[i].value;
        if (strcasecmp(name, "Content-Length") == 0) {
            int64_t earlier = *size;
            if (sw_parse_integer(value, 0, INT64_MAX, size, error) != SW_OK) {
                sw_error_locate(error, "Content-Length");
                return SW_ERR_MALFORMED;
            }
            if (lengths++ && *size != earlier)
                return SW_FAIL(error, SW_ERR_MALFORMED, "there are two Content-Length headers, and they differ");
        } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
            if (codings++ || strcasecmp((const char *)value.data, "chunked") != 0)
                return SW_FAIL(error, SW_ERR_MALFORMED, "the only Transfer-Encoding allowed is a single \"chunked\"");
        }
    }
    if (codings && lengths)
        return SW_FAIL(error, SW_ERR_MALFORMED, "there is both a Content-Length and a Transfer-Encoding");
    if (codings)
        *size = SW_BODY_SIZE_UNKNOWN;
    return SW_OK;
}
