#include "upload/steering.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/system.h"

#define UPLOAD_INTERVAL_MIN_MS 100
#define DURATION_MAX_MS (INT64_C(24) * 3600 * 1000)

sw_steering sw_steering_begin(const sw_options *options)
{
    int64_t rate_hz = options->numbers[SW_OPTION_RATE];
    return (sw_steering){.allowed = options->numbers[SW_OPTION_STEERING],
                         .rate_max_hz = sw_later(options->numbers[SW_OPTION_MAX_RATE], rate_hz),
                         .usual = {true, rate_hz, options->numbers[SW_OPTION_UPLOAD_INTERVAL]}};
}

static yajl_val member(yajl_val object, const char *name)
{
    return yajl_tree_get(object, (const char *[]){name, NULL}, yajl_t_any);
}

/* 0 unless it is a positive whole number. */
static int64_t positive_member(yajl_val object, const char *name, int64_t ceiling)
{
    yajl_val value = member(object, name);
    return YAJL_IS_INTEGER(value) ? sw_later(0, sw_earlier(YAJL_GET_INTEGER(value), ceiling)) : 0;
}

static void hear_capture(sw_steering *steering, yajl_val capture, int64_t now_ns)
{
    int64_t rate_hz = positive_member(capture, "rate", steering->rate_max_hz);
    if (!rate_hz)
        return;
    int64_t interval_ms = positive_member(capture, "upload_interval_ms", DURATION_MAX_MS);
    steering->captured = steering->usual;
    steering->captured.rate_hz = rate_hz;
    if (interval_ms)
        steering->captured.upload_interval_ns = sw_earlier(
            sw_later(interval_ms, UPLOAD_INTERVAL_MIN_MS) * SW_MILLISECOND, steering->usual.upload_interval_ns);
    steering->capture_until_ns = now_ns + positive_member(capture, "remaining_ms", DURATION_MAX_MS) * SW_MILLISECOND;

    /* The id goes back in a header. */
    yajl_val id = member(capture, "id");
    const char *text = YAJL_IS_STRING(id) ? id->u.string : "";
    size_t size = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_");
    snprintf(steering->capture_id, sizeof steering->capture_id, "%s", text[size] ? "" : text);
}

void sw_steering_hear(sw_steering *steering, const char *reply, int64_t now_ns)
{
    yajl_val root = steering->allowed ? yajl_tree_parse(reply, NULL, 0) : NULL;
    yajl_val orders = member(root, "steering");
    yajl_val enabled = member(orders, "enabled");
    yajl_val capture = member(orders, "capture");
    if (YAJL_IS_TRUE(enabled) || YAJL_IS_FALSE(enabled))
        steering->usual.enabled = YAJL_IS_TRUE(enabled);
    if (YAJL_IS_NULL(capture) || !steering->usual.enabled)
        steering->capture_until_ns = 0;
    else
        hear_capture(steering, capture, now_ns);
    yajl_tree_free(root);
}

sw_orders sw_steering_orders(const sw_steering *steering, int64_t now_ns)
{
    return now_ns < steering->capture_until_ns ? steering->captured : steering->usual;
}

void sw_steering_describe(const sw_steering *steering, bool paused, int64_t now_ns, char text[SW_CLIENT_STATE_SIZE])
{
    sw_orders orders = sw_steering_orders(steering, now_ns);
    char ceiling[32] = "steering=off";
    if (steering->allowed)
        snprintf(ceiling, sizeof ceiling, "max_rate=%" PRId64, steering->rate_max_hz);
    bool following = now_ns < steering->capture_until_ns && *steering->capture_id;
    const char *state = paused ? "paused" : "recording";
    snprintf(text, SW_CLIENT_STATE_SIZE, "library=c/" SW_VERSION "; state=%s; rate=%" PRId64 "; %s%s%s",
             orders.enabled ? state : "disabled", orders.rate_hz, ceiling, following ? "; order=" : "",
             following ? steering->capture_id : "");
}
