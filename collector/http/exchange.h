/* One request and its reply, from libmicrohttpd's first call to its last. Both take the sw_collector as `context`. */
#pragma once

#include <microhttpd.h>

/* Of one tenant, waiting for a thread. */
#define SW_UPLOADS_QUEUED_MAX 2048
#define SW_QUERIES_QUEUED_MAX 256

/* The access handler. */
enum MHD_Result sw_exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *data, size_t *size,
                                    void **state);

/* For MHD_OPTION_NOTIFY_COMPLETED. */
void sw_exchange_end(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason);
