#include "http/request_head.h"

#include <strings.h>

#include "base/quantity.h"
#include "base/utf8.h"

typedef struct {
    sw_parameter *items;
    size_t count;
} pair_list;

size_t sw_request_keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static enum MHD_Result collect(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                               const char *value, size_t value_size)
{
    (void)kind;
    pair_list *pairs = context;
    /* "a=1&&b=2" has an empty parameter, which means nothing. */
    if (name_size || value_size)
        pairs->items[pairs->count++] =
            (sw_parameter){sw_slice_of(name, name_size), value ? sw_slice_of(value, value_size) : sw_text("")};
    return MHD_YES;
}

/* `items` is NULL when memory runs out. */
static pair_list list_pairs(struct MHD_Connection *connection, enum MHD_ValueKind kind, sw_arena *arena)
{
    int count = MHD_get_connection_values_n(connection, kind, NULL, NULL);
    pair_list pairs = {.items = sw_arena_alloc(arena, (size_t)count + 1, sizeof *pairs.items)};
    if (pairs.items)
        MHD_get_connection_values_n(connection, kind, collect, &pairs);
    return pairs;
}

sw_status sw_request_read_headers(sw_request *request, struct MHD_Connection *connection, sw_arena *arena,
                                  sw_error *error)
{
    pair_list headers = list_pairs(connection, MHD_HEADER_KIND, arena);
    request->headers = headers.items;
    request->header_count = headers.count;
    return headers.items ? SW_OK : SW_FAIL_MEMORY(error);
}

/* An error names the `place` and never quotes the text, which may be a token. */
static sw_status decode(sw_slice *text, sw_slice place, bool must_be_utf8, sw_arena *arena, sw_error *error)
{
    char *copy = (char *)sw_arena_copy(arena, *text).data;
    if (!copy)
        return SW_FAIL_MEMORY(error);
    sw_slice decoded = sw_slice_of(copy, MHD_http_unescape(copy));
    if (strlen(copy) != decoded.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "in the URL, %.*s holds a NUL", SW_QUOTE(place));
    if (must_be_utf8 && !sw_utf8_is_clean(decoded))
        return SW_FAIL(error, SW_ERR_MALFORMED, "in the URL, %.*s is not UTF-8", SW_QUOTE(place));
    *text = decoded;
    return SW_OK;
}

sw_status sw_request_read_url(sw_request *request, struct MHD_Connection *connection, sw_slice path_part,
                              bool must_be_utf8, sw_arena *arena, sw_error *error)
{
    request->path_part = path_part;
    SW_TRY(decode(&request->path_part, sw_text("the path"), must_be_utf8, arena, error));
    pair_list parameters = list_pairs(connection, MHD_GET_ARGUMENT_KIND, arena);
    if (!parameters.items)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < parameters.count; i++) {
        SW_TRY(decode(&parameters.items[i].name, sw_text("a parameter's name"), must_be_utf8, arena, error));
        SW_TRY(decode(&parameters.items[i].value, parameters.items[i].name, must_be_utf8, arena, error));
    }
    request->parameters = parameters.items;
    request->parameter_count = parameters.count;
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
        if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0) {
            int64_t earlier = *size;
            if (sw_parse_integer(value, 0, INT64_MAX, size, error) != SW_OK) {
                sw_error_locate(error, MHD_HTTP_HEADER_CONTENT_LENGTH);
                return SW_ERR_MALFORMED;
            }
            if (lengths++ && *size != earlier)
                return SW_FAIL(error, SW_ERR_MALFORMED, "there are two Content-Length headers, and they differ");
        } else if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0) {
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
