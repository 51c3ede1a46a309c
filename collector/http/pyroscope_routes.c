#include "http/pyroscope_routes.h"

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
    /* Such names are instructions to Pyroscope, except the one that tells a Go process from its siblings. */
    if (sw_slice_starts_with(name, "__") && !sw_slice_is(name, "__session_id__"))
        return SW_OK;
    return SW_VEC_PUSH(&upload->labels, (sw_label){name, value}) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* "app{key=value,...}", in which nothing is quoted or escaped. A service_name among the labels replaces the app. */
static sw_status read_name(const char *name, sw_incoming *upload, sw_error *error)
{
    const char *at = strchrnul(name, '{');
    if (trimmed(name, at).size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter name: it must be SERVICE or SERVICE{NAME=VALUE,...}");
    SW_TRY(add_label(upload, sw_text(SW_SERVICE_LABEL), trimmed(name, at), error));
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

static sw_status prepare(const sw_request *request, sw_incoming *upload, sw_error *error)
{
    upload->options.format = sw_request_parameter(request, "format");
    if (!sw_slice_is(upload->options.format, "pprof") ||
        sw_slice_starts_with(sw_request_header(request, "Content-Type"), "multipart/"))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "/ingest takes only format=pprof with the profile as the body; /v1/ingest takes the others");
    SW_TRY(read_name((const char *)sw_request_parameter(request, "name").data, upload, error));
    sw_slice spy = sw_request_parameter(request, "spyName");
    if (spy.size)
        SW_TRY(add_label(upload, sw_text("pyroscope_spy"), spy, error));

    int64_t from_ns = 0;
    int64_t until_ns = 0;
    SW_TRY(sw_request_time(request, "from", &from_ns, error));
    SW_TRY(sw_request_time(request, "until", &until_ns, error));
    if (from_ns > 0)
        upload->fallback_time.start_ns = from_ns;
    if (from_ns > 0 && until_ns > from_ns)
        upload->fallback_time.duration_ns = until_ns - from_ns;
    return SW_OK;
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
};

const sw_route_group sw_pyroscope_routes = {routes, SW_COUNT(routes)};
