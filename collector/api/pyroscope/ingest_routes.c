/* Pyroscope's POST /ingest, for a body that is one pprof profile. */
#include <stdio.h>

#include "api/route_table.h"
#include "base/quantity.h"
#include "formats/pyroscope/ingest.h"
#include "http/upload.h"

static sw_slice trimmed(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return sw_slice_of(start, (size_t)(end - start));
}

static sw_status add_label(sw_incoming *upload, sw_slice name, sw_slice value, sw_error *error)
{
    if (!sw_pyroscope_keeps_label(name) || value.size == 0)
        return SW_OK;
    return SW_VEC_PUSH(&upload->labels, (sw_label){name, value}) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* The labels of "app{key=value,...}", in which nothing is quoted or escaped. */
static sw_status read_labels(const char *name, sw_incoming *upload, sw_error *error)
{
    const char *at = strchrnul(name, '{');
    while (*at == '{' || *at == ',') {
        const char *start = at + 1;
        at = start + strcspn(start, ",}");
        const char *equals = memchr(start, '=', (size_t)(at - start));
        if (*at == '\0')
            return SW_FAIL(error, SW_ERR_MALFORMED, "parameter name: its labels do not end in \"}\"");
        if (equals)
            SW_TRY(add_label(upload, trimmed(start, equals), trimmed(equals + 1, at), error));
        else if (trimmed(start, at).size)
            return SW_FAIL(error, SW_ERR_MALFORMED, "parameter name: the label \"%.*s\" is not NAME=VALUE",
                           SW_QUOTE(trimmed(start, at)));
    }
    if (*at && trimmed(at + 1, at + strlen(at)).size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter name: text follows the \"}\" that ends its labels");
    return SW_OK;
}

/* Pyroscope also reads eight digits as a date. Its agents send 0 for a time that they lack. */
static sw_status read_time(const sw_request *request, const char *name, int64_t *time_ns, sw_error *error)
{
    const char *text = (const char *)sw_request_parameter(request, name).data;
    char date[sizeof "YYYY-MM-DD"] = "";
    if (strlen(text) == strlen("YYYYMMDD") && text[strspn(text, "0123456789")] == '\0')
        snprintf(date, sizeof date, "%.4s-%.2s-%.2s", text, text + 4, text + 6);
    *time_ns = 0;
    if (!date[0] || sw_parse_time(sw_text(date), request->now_ns, time_ns, NULL, error) != SW_OK)
        SW_TRY(sw_request_time(request, name, time_ns, error));
    *time_ns = *time_ns > 0 ? *time_ns : SW_ABSENT;
    return SW_OK;
}

static sw_status read_sender(const sw_request *request, sw_pyroscope_sender *sender, sw_error *error)
{
    const char *name = (const char *)sw_request_parameter(request, "name").data;
    sw_slice spy = sw_request_parameter(request, "spyName");
    *sender = (sw_pyroscope_sender){.application = trimmed(name, strchrnul(name, '{')),
                                    .format = sw_request_parameter(request, "format"),
                                    .content_type = sw_request_header(request, "Content-Type"),
                                    .spy = spy.size ? spy : sw_text("unknown")};
    if (sender->application.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter name: it must be SERVICE or SERVICE{NAME=VALUE,...}");
    SW_TRY(sw_request_real(request, "sampleRate", &sender->rate_hz, error));
    SW_TRY(read_time(request, "from", &sender->from_ns, error));
    return read_time(request, "until", &sender->until_ns, error);
}

static sw_status decode(const void *context, sw_incoming *upload, sw_error *error)
{
    const sw_request *request = context;
    sw_pyroscope_sender sender;
    SW_TRY(read_sender(request, &sender, error));
    return sw_pyroscope_decode(&upload->body, &sender, &upload->options, request->inflated_bytes_max, &upload->decoded,
                               error);
}

static sw_status prepare(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    upload->decode = decode;
    sw_pyroscope_sender sender;
    SW_TRY(read_sender(request, &sender, error));
    return read_labels((const char *)sw_request_parameter(request, "name").data, upload, error);
}

/* Its senders take any reply but an empty 200 for a failure. */
static void answer(const sw_request *request, const sw_incoming *upload, sw_response *response)
{
    (void)request;
    (void)upload;
    response->content_type = "text/plain";
}

static const sw_upload_protocol protocol = {prepare, answer};

static const sw_route routes[] = {
    {.method = "POST", .path = "/ingest", .parameters = "*", .kind = SW_ROUTE_UPLOAD, .upload = &protocol},
    /* Senders append their path to the address that they are given, which may end in a prefix such as /pyroscope. */
    {.method = "POST", .path = "/{}/ingest", .parameters = "*", .kind = SW_ROUTE_UPLOAD, .upload = &protocol},
};

const sw_route_group sw_pyroscope_routes = {routes, SW_COUNT(routes)};
