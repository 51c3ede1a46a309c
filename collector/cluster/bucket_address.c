#include "cluster/bucket_address.h"

#include <curl/curl.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-."
#define KEY_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_/"

/* What follows the scheme; empty if that is not HTTP's. */
static const char *host_of(const char *url)
{
    bool has_scheme = sw_slice_starts_with(sw_text(url), "http://") || sw_slice_starts_with(sw_text(url), "https://");
    return has_scheme ? strstr(url, "://") + 3 : "";
}

static sw_slice name_of(const char *host)
{
    return sw_slice_of(host, strcspn(host, ":/"));
}

static bool is_numeric(const char *host)
{
    return *host == '[' || strspn(host, "0123456789.") == name_of(host).size;
}

bool sw_url_is_loopback(const char *url)
{
    const char *host = host_of(url);
    return (is_numeric(host) && sw_slice_starts_with(sw_text(host), "127.")) ||
           sw_slice_starts_with(sw_text(host), "[::1]") || sw_slice_is(name_of(host), "localhost");
}

void sw_url_put_escaped(sw_buffer *out, sw_slice text)
{
    if (!text.size)
        return;
    char *escaped = curl_easy_escape(NULL, (const char *)text.data, (int)text.size);
    out->failed |= !escaped;
    sw_buffer_put(out, sw_text(escaped ? escaped : ""));
    curl_free(escaped);
}

sw_status sw_bucket_address_parse(const char *url, const char *addressing, sw_bucket_address *address, sw_error *error)
{
    bool is_virtual = addressing && strcmp(addressing, "virtual") == 0;
    if (!is_virtual && (!addressing || strcmp(addressing, "path") != 0))
        return SW_FAIL(error, SW_ERR_MALFORMED, "--s3-addressing must be path or virtual");
    const char *host = host_of(url);
    const char *path = strchrnul(host, '/');
    const char *prefix = strchrnul(path + (*path != '\0'), '/');
    if (path == host || prefix - path < 2 || path[strspn(path, KEY_CHARACTERS)] || strpbrk(host, "@?#") ||
        strstr(path, "//"))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "--bucket is not ENDPOINT/BUCKET or ENDPOINT/BUCKET/PREFIX, such as "
                       "https://s3.eu-west-1.amazonaws.com/profiles");
    const char *name = path + 1;
    if (is_virtual && (is_numeric(host) || name + strspn(name, HOST_CHARACTERS) != prefix))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "--s3-addressing virtual needs an endpoint with a host name, and a bucket whose name is made of "
                       "lower-case letters, digits, dashes and dots");
    *address = (sw_bucket_address){.is_virtual = is_virtual,
                                   .is_loopback = sw_url_is_loopback(url),
                                   .is_on_aws = sw_slice_ends_with(name_of(host), ".amazonaws.com")};
    if (is_virtual)
        sw_buffer_printf(&address->root, "%.*s%.*s.%.*s", (int)(host - url), url, (int)(prefix - name), name,
                         (int)(path - host), host);
    else
        sw_buffer_put(&address->root, sw_slice_of(url, (size_t)(prefix - url)));
    prefix += *prefix != '\0';
    sw_buffer_printf(&address->prefix, "%s%s", prefix, *prefix && prefix[strlen(prefix) - 1] != '/' ? "/" : "");
    return sw_buffer_text(&address->root) && sw_buffer_text(&address->prefix) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_bucket_address_free(sw_bucket_address *address)
{
    sw_buffer_free(&address->root);
    sw_buffer_free(&address->prefix);
}
