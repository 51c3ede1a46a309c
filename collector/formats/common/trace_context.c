#include "formats/common/trace_context.h"

#include <inttypes.h>
#include <stdio.h>

static sw_id add(sw_recording *recording, sw_id list, const char *key, const char *digits)
{
    sw_id key_id = sw_recording_string(recording, sw_text(key));
    return sw_recording_text_attribute(recording, list, key_id, sw_recording_string(recording, sw_text(digits)));
}

sw_id sw_trace_context_attributes(sw_recording *recording, sw_id list, sw_trace_context context)
{
    char digits[33];
    if (context.trace_high || context.trace_low) {
        snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64, context.trace_high, context.trace_low);
        list = add(recording, list, "trace_id", digits);
    }
    if (context.span) {
        snprintf(digits, sizeof digits, "%016" PRIx64, context.span);
        list = add(recording, list, "span_id", digits);
    }
    return list;
}
