#include "upload/transport.h"

#include <stdlib.h>

typedef struct {
    sw_carrier interface;
    sw_transport transport;
} adapter;

static void send_adapted(sw_carrier *carrier, const sw_request *request, const _Atomic int64_t *deadline_ns,
                         sw_reply *reply)
{
    (void)deadline_ns;
    const sw_transport *transport = &((adapter *)carrier)->transport;
    transport->send(transport->context, request, reply);
    reply->text[sizeof reply->text - 1] = '\0';
}

static void destroy_adapted(sw_carrier *carrier)
{
    const sw_transport *transport = &((adapter *)carrier)->transport;
    if (transport->close)
        transport->close(transport->context);
    free(carrier);
}

sw_result sw_carrier_adapt(const sw_transport *transport, sw_carrier **carrier)
{
    adapter *created = malloc(sizeof *created);
    if (!created)
        return SW_FAILURE_MEMORY();
    *created = (adapter){{send_adapted, destroy_adapted}, *transport};
    *carrier = &created->interface;
    return SW_RESULT_OK;
}
