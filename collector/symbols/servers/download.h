/* One file from one symbol server, over HTTP. */
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "symbols/servers/server_list.h"

typedef struct {
    CURL *curl; /* keeps its connections from one download to the next */
    const sw_symbol_servers *servers;
    const sw_symbol_server *server;
    sw_slice tenant;
    int64_t timeout_ns;
    size_t bytes_max;
    const atomic_bool *stopping;
} sw_download;

/* Appends a slash and one segment of a path, whatever its text. False if it would not stay one segment. */
bool sw_url_put_segment(sw_buffer *path, sw_slice text);

/* Replaces `body` with the file at `path` under the server's URL. It fails with
 *
 *     SW_ERR_NOT_FOUND                  if the server lacks the file;
 *     SW_ERR_LIMIT, SW_ERR_UNSUPPORTED  if it is too large, or behind a redirect that is not allowed;
 *     SW_ERR_BUSY                       if the server cannot be reached, or asks to be left alone;
 *     SW_ERR_IO, SW_ERR_MEMORY          if it failed this time. */
sw_status sw_download_run(const sw_download *download, const char *path, sw_buffer *body, sw_error *error);
