#include "http/route.h"

#include <strings.h>

#include "base/clock.h"
#include "base/quantity.h"

bool sw_request_next_parameter(const sw_request *request, const char *name, size_t *at, sw_slice *value)
{
    while (*at < request->parameter_count) {
        const sw_parameter *parameter = &request->parameters[(*at)++];
        if (sw_slice_is(parameter->name, name)) {
            *value = parameter->value;
            return true;
        }
    }
    return false;
}

sw_slice sw_request_parameter(const sw_request *request, const char *name)
{
    size_t at = 0;
    sw_slice value = sw_text("");
    sw_request_next_parameter(request, name, &at, &value);
    return value;
}

sw_slice sw_request_header(const sw_request *request, const char *name)
{
    for (size_t i = 0; i < request->header_count; i++) {
        if (strcasecmp((const char *)request->headers[i].name.data, name) == 0)
            return request->headers[i].value;
    }
    return sw_text("");
}

static sw_status located(sw_status status, const char *name, sw_error *error)
{
    if (status != SW_OK)
        sw_error_locate(error, "parameter %s", name);
    return status;
}

sw_status sw_request_integer(const sw_request *request, const char *name, int64_t least, int64_t most, int64_t *value,
                             sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    return text.size ? located(sw_parse_integer(text, least, most, value, error), name, error) : SW_OK;
}

sw_status sw_request_real(const sw_request *request, const char *name, double *value, sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    return text.size ? located(sw_parse_real(text, value, error), name, error) : SW_OK;
}

sw_status sw_request_flag(const sw_request *request, const char *name, bool *value, sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    return text.size ? located(sw_parse_flag(text, value, error), name, error) : SW_OK;
}

sw_status sw_request_duration(const sw_request *request, const char *name, int64_t *duration_ns, sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    return text.size ? located(sw_parse_duration(text, duration_ns, error), name, error) : SW_OK;
}

sw_status sw_request_time(const sw_request *request, const char *name, int64_t *time_ns, sw_error *error)
{
    sw_slice text = sw_request_parameter(request, name);
    return text.size ? located(sw_parse_time(text, request->now_ns, time_ns, NULL, error), name, error) : SW_OK;
}

sw_status sw_request_check(const void *request, sw_error *error)
{
    const sw_request *checked = request;
    if (checked->cancelled && atomic_load_explicit(checked->cancelled, memory_order_relaxed))
        return SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
    if (checked->deadline_ns && sw_clock_monotonic() > checked->deadline_ns)
        return SW_FAIL(error, SW_ERR_BUSY,
                       "the query took longer than --query-timeout allows; narrow its selector or its time range");
    if (checked->channel && checked->channel->peer_has_left(checked->channel))
        return SW_FAIL(error, SW_ERR_BUSY, "the client left before the answer");
    if (checked->job && !sw_job_may_go_on(checked->job, checked->heavy_lane))
        return SW_FAIL(error, SW_ERR_BUSY, "the query is heavy, and must wait for its turn");
    return SW_OK;
}
