#include "http/sniff.h"

#include <gnutls/gnutls.h>

enum {
    RECORD_HEAD_BYTES = 5,
    RECORD_HANDSHAKE = 22,
    HANDSHAKE_HEAD_BYTES = 4,
    EXTENSION_ALPN = 16,
};

typedef struct {
    bool http1;
    bool http2;
} offers;

/* ALPN is two bytes of length, and then names that each follow a byte of length. */
static int read_extension(void *context, unsigned type, const unsigned char *data, unsigned size)
{
    offers *offered = context;
    for (size_t at = 2; type == EXTENSION_ALPN && at < size && data[at] < size - at; at += 1 + (size_t)data[at]) {
        sw_slice name = sw_slice_of(data + at + 1, data[at]);
        offered->http1 |= sw_slice_is(name, "http/1.1");
        offered->http2 |= sw_slice_is(name, "h2");
    }
    return 0;
}

/* A hello may be spread over several records. */
static sw_sniffed sniff_hello(sw_slice bytes)
{
    uint8_t hello[SW_SNIFF_BYTES_MAX];
    size_t size = 0;
    while (bytes.size) {
        if (bytes.data[0] != RECORD_HANDSHAKE)
            return SW_SNIFFED_HTTP1;
        size_t record_size = bytes.size < RECORD_HEAD_BYTES ? 0 : (size_t)bytes.data[3] << 8 | bytes.data[4];
        if (bytes.size < RECORD_HEAD_BYTES + record_size)
            break;
        memcpy(hello + size, bytes.data + RECORD_HEAD_BYTES, record_size);
        size += record_size;
        bytes = sw_slice_after(bytes, RECORD_HEAD_BYTES + record_size);
        if (size < HANDSHAKE_HEAD_BYTES)
            continue;
        gnutls_datum_t content = {hello + HANDSHAKE_HEAD_BYTES, (unsigned)(hello[1] << 16 | hello[2] << 8 | hello[3])};
        if (size - HANDSHAKE_HEAD_BYTES < content.size)
            continue;
        offers offered = {0};
        gnutls_ext_raw_parse(&offered, read_extension, &content, GNUTLS_EXT_RAW_FLAG_TLS_CLIENT_HELLO);
        return offered.http2 && !offered.http1 ? SW_SNIFFED_HTTP2 : SW_SNIFFED_HTTP1;
    }
    return SW_SNIFFED_TOO_LITTLE;
}

sw_sniffed sw_sniff(sw_slice first_bytes, bool is_tls)
{
    if (is_tls) {
        sw_sniffed found = sniff_hello(sw_slice_of(first_bytes.data, SW_MIN(first_bytes.size, SW_SNIFF_BYTES_MAX)));
        return found == SW_SNIFFED_TOO_LITTLE && first_bytes.size >= SW_SNIFF_BYTES_MAX ? SW_SNIFFED_HTTP1 : found;
    }
    static const char preface[] = "PRI * HTTP/2.0\r\n";
    if (sw_slice_starts_with(first_bytes, preface))
        return SW_SNIFFED_HTTP2;
    bool may_become_it =
        first_bytes.size < strlen(preface) && sw_slice_equal(first_bytes, sw_slice_of(preface, first_bytes.size));
    return may_become_it ? SW_SNIFFED_TOO_LITTLE : SW_SNIFFED_HTTP1;
}
