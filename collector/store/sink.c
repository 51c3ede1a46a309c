#include "store/waiter.h"

sw_upload_outcome sw_sink_apply_and_wait(sw_sink *sink, sw_recording *recording)
{
    sw_waiter waiter;
    sw_waiter_init(&waiter);
    sink->apply(sink, recording, false, sw_waiter_wake, &waiter);
    return sw_waiter_wait(&waiter);
}
