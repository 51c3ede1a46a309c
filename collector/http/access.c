#include "http/access.h"

#include <arpa/inet.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <strings.h>

#include "http/reply.h"

#define CREDENTIALS_BYTES_MAX 1024

static const char *header(const sw_request *request, const char *name)
{
    return (const char *)sw_request_header(request, name).data;
}

static unsigned scope_needed(const sw_route *route)
{
    if (route->scope != SW_SCOPE_USUAL)
        return route->scope;
    if (sw_route_stores(route))
        return SW_SCOPE_UPLOAD;
    return strcmp(route->method, "GET") == 0 ? SW_SCOPE_READ : SW_SCOPE_ADMIN;
}

static bool is_listed(const char *const *list, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(list[i]);
        size -= size && list[i][size - 1] == '/';
        if (strcmp(list[i], "*") == 0 || (strlen(text) == size && strncasecmp(list[i], text, size) == 0))
            return true;
    }
    return false;
}

/* Where a browser says so itself, that counts: a proxy may have rewritten Host. */
static bool comes_from_another_origin(const sw_request *request)
{
    const char *site = header(request, "Sec-Fetch-Site");
    if (*site)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    const char *origin = header(request, "Origin");
    const char *authority = strstr(origin, "://");
    return *origin && !(authority && strcasecmp(authority + 3, header(request, "Host")) == 0);
}

/* A person who follows a link sees the reply, and the page that held the link does not. */
static bool follows_link(const sw_request *request)
{
    return strcmp(request->method, "GET") == 0 && strcmp(header(request, "Sec-Fetch-Mode"), "navigate") == 0 &&
           strcmp(header(request, "Sec-Fetch-Dest"), "document") == 0;
}

static unsigned check_origin(const sw_access_rules *rules, const sw_route *route, const sw_request *request,
                             sw_access *access, sw_error *error)
{
    if (!comes_from_another_origin(request) || follows_link(request))
        return 0;
    const char *origin = header(request, "Origin");
    if (scope_needed(route) != SW_SCOPE_UPLOAD)
        return SW_FAIL(error, SW_HTTP_FORBIDDEN, "a page on another origin cannot use this route");
    if (!*origin || !is_listed(rules->cors_origins, rules->cors_origin_count, origin))
        return SW_FAIL(error, SW_HTTP_FORBIDDEN, "a page at %.200s can upload only if --cors-origin names it",
                       *origin ? origin : "another origin");
    access->cors_origin = origin;
    return 0;
}

/* An address, or a name that nobody can register in the public DNS. */
static bool is_private_name(const char *name)
{
    static const char *const endings[] = {".localhost", ".local", ".internal", ".svc"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < SW_COUNT(endings); i++) {
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    }
    return !ending || name[0] == '[' || inet_pton(AF_INET, name, &(struct in_addr){0}) == 1;
}

/* A page's own name can be made to resolve to this collector, and its requests then count as of the same origin. */
static unsigned check_host(const sw_access_rules *rules, const sw_request *request, sw_error *error)
{
    const char *host = header(request, "Host");
    char name[300];
    size_t size = strcspn(host, ":");
    snprintf(name, sizeof name, "%.*s", (int)(size - (size && host[size - 1] == '.')), host);
    if ((size < sizeof name && is_private_name(name)) || is_listed(rules->hosts, rules->host_count, name))
        return 0;
    return SW_FAIL(error, SW_HTTP_FORBIDDEN,
                   "without --tokens the collector answers to the name %.200s only if --allow-host has it", name);
}

/* Basic credentials are USER:PASSWORD in base 64. Some agents put the token in the user's place, with no password. */
static sw_slice basic_token(const char *encoded, uint8_t room[CREDENTIALS_BYTES_MAX])
{
    struct base64_decode_ctx decoder;
    size_t size = 0;
    base64_decode_init(&decoder);
    if (strlen(encoded) > CREDENTIALS_BYTES_MAX ||
        !base64_decode_update(&decoder, &size, room, strlen(encoded), encoded))
        return (sw_slice){0};
    const uint8_t *colon = memchr(room, ':', size);
    size_t user_size = colon ? (size_t)(colon - room) : size;
    return user_size + 1 < size ? sw_slice_of(colon + 1, size - user_size - 1) : sw_slice_of(room, user_size);
}

static sw_slice header_token(const sw_request *request, uint8_t room[CREDENTIALS_BYTES_MAX])
{
    const char *scheme = header(request, "Authorization");
    const char *value = scheme + strcspn(scheme, " ");
    value += strspn(value, " ");
    if (strncasecmp(scheme, "Bearer ", 7) == 0)
        return sw_slice_of(value, strcspn(value, " \t"));
    return strncasecmp(scheme, "Basic ", 6) == 0 ? basic_token(value, room) : (sw_slice){0};
}

/* A crash reporter can be given only a URL. */
static sw_slice take_reporter_key(sw_request *request)
{
    const char *stated = strstr(header(request, "X-Sentry-Auth"), "sentry_key=");
    stated = stated ? stated + strlen("sentry_key=") : "";
    sw_slice key = sw_slice_of(stated, strcspn(stated, ", "));
    sw_parameter *parameters = (sw_parameter *)request->parameters;
    size_t kept = 0;
    for (size_t i = 0; i < request->parameter_count; i++) {
        sw_slice name = parameters[i].name;
        if (sw_slice_is(name, "key") || sw_slice_is(name, "token") || sw_slice_is(name, "sentry_key"))
            key = key.size ? key : parameters[i].value;
        else
            parameters[kept++] = parameters[i];
    }
    request->parameter_count = kept;
    return key;
}

static unsigned check_token(sw_tokens *tokens, const sw_route *route, const sw_request *request, sw_slice key,
                            sw_grant *grant, sw_error *error)
{
    uint8_t room[CREDENTIALS_BYTES_MAX];
    sw_slice token = key.size ? key : header_token(request, room);
    if (token.size == 0)
        return SW_FAIL(error, SW_HTTP_UNAUTHORIZED, "a token is needed: send it as \"Authorization: Bearer TOKEN\"%s",
                       route->kind == SW_ROUTE_REPORT ? ", or in the URL as key=TOKEN" : ", or give --token");
    if (!sw_tokens_check(tokens, token, grant))
        return SW_FAIL(error, SW_HTTP_UNAUTHORIZED, "the token is not known");
    return 0;
}

static bool is_at(const char *url, const char *host)
{
    const char *authority = strstr(url, "://");
    return authority && *host && strcspn(authority + 3, "/") == strlen(host) &&
           strncasecmp(authority + 3, host, strlen(host)) == 0;
}

/* A browser sends the proxy's cookie whichever page asks, so neither a link nor --cors-origin is an exception here.
 * Over plain HTTP, only Referer tells of another page's GET. */
static bool may_be_another_sites(const sw_request *request)
{
    const char *referrer = header(request, "Referer");
    return comes_from_another_origin(request) ||
           (*referrer && !*header(request, "Sec-Fetch-Site") && !is_at(referrer, header(request, "Host")) &&
            !is_at(referrer, header(request, "X-Forwarded-Host")));
}

/* For a request that has no known token, and so has `refusal`: a proxy may send an Authorization of its own. */
static unsigned check_proxy(sw_proxy *proxy, sw_request *request, int socket, unsigned refusal, sw_grant *grant,
                            sw_error *error)
{
    sw_slice user = sw_proxy_identify(proxy, socket, request, grant);
    if (!user.size)
        return refusal;
    if (may_be_another_sites(request))
        return SW_FAIL(error, SW_HTTP_FORBIDDEN, "a request from another site needs a token of its own");
    if (!grant->scopes)
        return SW_FAIL(error, SW_HTTP_FORBIDDEN, "%.*s is signed in, but no --proxy-grant fits", SW_QUOTE(user));
    request->user = user;
    return 0;
}

static unsigned check_scope(const sw_route *route, const sw_request *request, const sw_grant *grant, sw_error *error)
{
    unsigned implied = grant->scopes & SW_SCOPE_ADMIN ? SW_SCOPE_SYMBOLS | SW_SCOPE_TRIAGE : 0;
    if (!((grant->scopes | implied) & scope_needed(route)))
        return SW_FAIL(error, SW_HTTP_FORBIDDEN, "this needs a %s with the scope %s",
                       request->user.size ? "--proxy-grant" : "token", sw_scope_name(scope_needed(route)));
    return 0;
}

sw_access sw_access_decide(const sw_access_rules *rules, const sw_route *route, sw_request *request, int socket,
                           sw_error *error)
{
    sw_access access = {0};
    if (route->scope == SW_SCOPE_PUBLIC)
        return access;
    if (route->kind == SW_ROUTE_REPORT || route->takes_key)
        request->key = take_reporter_key(request);
    access.refusal = check_origin(rules, route, request, &access, error);
    if (access.refusal)
        return access;
    if (rules->tokens) {
        access.refusal = check_token(rules->tokens, route, request, request->key, &access.grant, error);
        if (access.refusal && rules->proxy)
            access.refusal = check_proxy(rules->proxy, request, socket, access.refusal, &access.grant, error);
        if (!access.refusal)
            access.refusal = check_scope(route, request, &access.grant, error);
    } else {
        access.refusal = check_host(rules, request, error);
        access.grant = (sw_grant){SW_DEFAULT_TENANT, SW_SCOPE_ANY};
    }
    return access;
}

sw_access sw_access_preflight(const sw_access_rules *rules, const sw_route *route, const sw_request *request,
                              sw_error *error)
{
    sw_access access = {0};
    access.refusal = check_origin(rules, route, request, &access, error);
    return access;
}
