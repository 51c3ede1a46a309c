/* The orders that come back in the collector's replies, held within what the application allows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/options.h"

/* What the recorder should be doing now. */
typedef struct {
    bool enabled;
    int64_t rate_hz;
    int64_t upload_interval_ns;
} sw_orders;

#define SW_CLIENT_STATE_SIZE 200

typedef struct {
    bool allowed;
    int64_t rate_max_hz;
    sw_orders usual;
    sw_orders captured;
    int64_t capture_until_ns;
    char capture_id[65];
} sw_steering;

sw_steering sw_steering_begin(const sw_options *options);

/* Takes the text of a 200 reply. One that holds no orders, or none that make sense, changes nothing. */
void sw_steering_hear(sw_steering *steering, const char *reply, int64_t now_ns);

sw_orders sw_steering_orders(const sw_steering *steering, int64_t now_ns);

/* The value of the header Stackwell-Client. */
void sw_steering_describe(const sw_steering *steering, bool paused, int64_t now_ns, char text[SW_CLIENT_STATE_SIZE]);
