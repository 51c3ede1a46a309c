/* A kept-alive connection for uploads. It speaks just enough HTTP to take two system calls an upload, since it shares
 * the machine's cores with the server that it measures. `number` names the upload in messages. */
#pragma once

#include "pack.h"

typedef struct {
    int socket;
    const char *host;
    const char *port;
    bool tolerates_busy;
} connection;

connection connection_open(const char *host, const char *port);
void connection_send(const connection *link, packed_upload upload, size_t number);

/* Ends the process on any answer other than 200, except that with `tolerates_busy` it gives false for a 503. */
bool connection_await(const connection *link, size_t number);
