#include "http/proxy.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <strings.h>

#include "base/arena.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "encoding/text_fields.h"

#define USER_BYTES_MAX 320
#define GROUP_PREFIX "group:"
#define HEADER_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* IPv4 is held as IPv6 maps it, which is also how a socket on [::] shows it. */
typedef struct {
    struct in6_addr address;
    int64_t bits;
} network;

typedef struct {
    sw_slice who;
    sw_grant grant;
} rule;

typedef struct {
    sw_slice user_header;
    sw_slice groups_header;
    SW_VEC(network) networks;
    SW_VEC(rule) rules;
    sw_arena memory;
} trust;

struct sw_proxy {
    pthread_rwlock_t lock;
    trust current;
};

static struct in6_addr map_ipv4(struct in_addr address)
{
    struct in6_addr mapped = {.s6_addr = {[10] = 0xFF, [11] = 0xFF}};
    memcpy(mapped.s6_addr + 12, &address, sizeof address);
    return mapped;
}

static bool parse_network(const char *text, network *out)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(text, "/");
    if (size >= sizeof address)
        return false;
    memcpy(address, text, size);
    struct in_addr ipv4;
    bool is_ipv4 = inet_pton(AF_INET, address, &ipv4) == 1;
    if (is_ipv4)
        out->address = map_ipv4(ipv4);
    else if (inet_pton(AF_INET6, address, &out->address) != 1)
        return false;
    int64_t bits = is_ipv4 ? 32 : 128;
    if (text[size] && sw_parse_integer(sw_text(text + size + 1), 1, bits, &bits, &(sw_error){0}) != SW_OK)
        return false;
    out->bits = bits + (is_ipv4 ? 96 : 0);
    return true;
}

/* A group's name may have spaces, so the last two words are taken first. */
static sw_status parse_rule(sw_slice line, rule *out, sw_error *error)
{
    sw_slice tenant = {0};
    sw_slice scopes = {0};
    out->who = (sw_slice){0};
    for (sw_slice word; (word = sw_take_word(&line)).size;) {
        const uint8_t *start = out->who.size ? out->who.data : tenant.data;
        if (tenant.size)
            out->who = sw_slice_of(start, (size_t)(tenant.data - start) + tenant.size);
        tenant = scopes;
        scopes = word;
    }
    if (!out->who.size || sw_slice_is(out->who, GROUP_PREFIX) || sw_slice_ends_with(tenant, ",") ||
        (memchr(out->who.data, '*', out->who.size) && !sw_slice_is(out->who, "*") &&
         !sw_slice_starts_with(out->who, "*@")))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "it is not 'WHO TENANT SCOPE,...', where WHO is a user, *@DOMAIN, group:NAME or *");
    return sw_grant_parse(tenant, scopes, &out->grant, error);
}

static sw_status copy_header(trust *self, const char *name, sw_slice *copy, sw_error *error)
{
    if (!name || name[strspn(name, HEADER_LETTERS)])
        return SW_FAIL(error, SW_ERR_MALFORMED, "--proxy-user-header and --proxy-groups-header take a header's name");
    *copy = sw_arena_copy(&self->memory, sw_text(name));
    return copy->data ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status parse_trust(trust *self, const sw_proxy_settings *settings, sw_error *error)
{
    SW_TRY(copy_header(self, settings->user_header, &self->user_header, error));
    if (settings->groups_header)
        SW_TRY(copy_header(self, settings->groups_header, &self->groups_header, error));
    for (size_t i = 0; i < settings->address_count; i++) {
        network parsed;
        if (!parse_network(settings->addresses[i], &parsed))
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "--proxy-address takes an IP address, or a network such as 10.1.2.0/24 that is not /0");
        if (!SW_VEC_PUSH(&self->networks, parsed))
            return SW_FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < settings->grant_count; i++) {
        rule parsed;
        sw_slice line = sw_arena_copy(&self->memory, sw_text(settings->grants[i]));
        SW_TRY_AT(line.data ? parse_rule(line, &parsed, error) : SW_FAIL_MEMORY(error), error,
                  "--proxy-grant number %zu", i + 1);
        if (sw_slice_starts_with(parsed.who, GROUP_PREFIX) && !settings->groups_header)
            return SW_FAIL(error, SW_ERR_MALFORMED, "a --proxy-grant for a group needs --proxy-groups-header");
        if (!SW_VEC_PUSH(&self->rules, parsed))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static void free_trust(trust *self)
{
    SW_VEC_FREE(&self->networks);
    SW_VEC_FREE(&self->rules);
    sw_arena_free(&self->memory);
}

sw_proxy *sw_proxy_create(void)
{
    sw_proxy *proxy = sw_alloc(1, sizeof *proxy);
    if (proxy)
        proxy->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return proxy;
}

void sw_proxy_destroy(sw_proxy *proxy)
{
    if (proxy)
        free_trust(&proxy->current);
    sw_free(proxy);
}

sw_status sw_proxy_configure(sw_proxy *proxy, const sw_proxy_settings *settings, sw_error *error)
{
    trust next = {0};
    sw_status status = parse_trust(&next, settings, error);
    trust unused = next;
    if (status == SW_OK) {
        pthread_rwlock_wrlock(&proxy->lock);
        unused = proxy->current;
        proxy->current = next;
        pthread_rwlock_unlock(&proxy->lock);
    }
    free_trust(&unused);
    return status;
}

static bool contains(const network *range, const struct in6_addr *address)
{
    size_t bytes = (size_t)range->bits / 8;
    int rest = (int)(range->bits % 8);
    return memcmp(range->address.s6_addr, address->s6_addr, bytes) == 0 &&
           (rest == 0 || (range->address.s6_addr[bytes] ^ address->s6_addr[bytes]) >> (8 - rest) == 0);
}

static bool is_trusted(const trust *self, int socket)
{
    union {
        struct sockaddr_in6 ipv6;
        struct sockaddr_in ipv4;
        struct sockaddr any;
    } peer = {0};
    if (getpeername(socket, &peer.any, &(socklen_t){sizeof peer}) != 0 ||
        (peer.any.sa_family != AF_INET && peer.any.sa_family != AF_INET6))
        return false;
    struct in6_addr address = peer.any.sa_family == AF_INET ? map_ipv4(peer.ipv4.sin_addr) : peer.ipv6.sin6_addr;
    for (size_t i = 0; i < self->networks.count; i++) {
        if (contains(&self->networks.items[i], &address))
            return true;
    }
    return false;
}

static bool is_same_but_for_case(sw_slice a, sw_slice b)
{
    return a.size == b.size && a.size && strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0;
}

static sw_slice without_spaces(sw_slice text)
{
    while (sw_slice_starts_with(text, " "))
        text = sw_slice_after(text, 1);
    while (sw_slice_ends_with(text, " "))
        text.size--;
    return text;
}

/* A proxy that adds to the client's header, where it should replace it, sends two, or one with a comma. */
static sw_slice user_in(const trust *self, const sw_request *request)
{
    sw_slice user = {0};
    size_t count = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        if (is_same_but_for_case(request->headers[i].name, self->user_header)) {
            user = without_spaces(request->headers[i].value);
            count++;
        }
    }
    bool is_one_name = count == 1 && user.size && user.size <= USER_BYTES_MAX && !memchr(user.data, ',', user.size);
    return is_one_name && sw_utf8_is_clean(user) ? user : (sw_slice){0};
}

static bool is_in_group(const trust *self, const sw_request *request, sw_slice group)
{
    for (size_t i = 0; i < request->header_count; i++) {
        if (!is_same_but_for_case(request->headers[i].name, self->groups_header))
            continue;
        for (sw_slice rest = request->headers[i].value; rest.size;) {
            const uint8_t *comma = memchr(rest.data, ',', rest.size);
            size_t size = comma ? (size_t)(comma - rest.data) : rest.size;
            if (sw_slice_equal(without_spaces(sw_slice_of(rest.data, size)), group))
                return true;
            rest = sw_slice_after(rest, size + (comma != NULL));
        }
    }
    return false;
}

static bool fits(const trust *self, sw_slice who, const sw_request *request, sw_slice user)
{
    if (sw_slice_starts_with(who, GROUP_PREFIX))
        return is_in_group(self, request, sw_slice_after(who, strlen(GROUP_PREFIX)));
    const uint8_t *at = memchr(user.data, '@', user.size);
    if (sw_slice_starts_with(who, "*@"))
        return at && is_same_but_for_case(sw_slice_after(user, (size_t)(at - user.data)), sw_slice_after(who, 1));
    return sw_slice_is(who, "*") || (at ? is_same_but_for_case(who, user) : sw_slice_equal(who, user));
}

sw_slice sw_proxy_identify(sw_proxy *proxy, int socket, const sw_request *request, sw_grant *grant)
{
    *grant = (sw_grant){0};
    pthread_rwlock_rdlock(&proxy->lock);
    const trust *self = &proxy->current;
    sw_slice user = user_in(self, request);
    if (user.size && !is_trusted(self, socket))
        user = (sw_slice){0};
    for (size_t i = 0; user.size && !grant->scopes && i < self->rules.count; i++) {
        if (fits(self, self->rules.items[i].who, request, user))
            *grant = self->rules.items[i].grant;
    }
    pthread_rwlock_unlock(&proxy->lock);
    return user;
}
