/* The head of a request in HTTP/2, kept in the form that transport.h asks for. */
#pragma once

#include "base/buffer.h"
#include "http/transport.h"

/* As for HTTP/1.1. Each header and each query parameter counts 32 bytes more than its text. */
#define SW_HTTP2_HEAD_BYTES_MAX ((size_t)32 << 10)

/* A zeroed one is empty. */
typedef struct {
    sw_buffer text;
    size_t counted_bytes; /* past the limit, fields are counted and not kept */
} sw_http2_fields;

/* Neither has a NUL in it. ":authority" becomes the header Host, and ":path" gives the query parameters. */
void sw_http2_fields_add(sw_http2_fields *fields, sw_slice name, sw_slice value);

/* ":method", or ":path" without its query; empty if there is none. */
const char *sw_http2_fields_pseudo(const sw_http2_fields *fields, const char *name);

/* As a channel's `list_fields`. */
size_t sw_http2_fields_list(const sw_http2_fields *fields, sw_field_kind kind, sw_parameter *out);
