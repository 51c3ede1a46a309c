/* A listing comes in pages of one snapshot, and a watch gives every change after it. Each event and bookmark moves the
 * version from which the next watch goes on. Once the server has forgotten that version (410), the pods are listed
 * again; until that is whole, none is dropped for being absent. */
#include "scrape/discovery/kubernetes.h"

#include <ctype.h>

#include "base/clock.h"
#include "scrape/discovery/pod.h"

#define PAGE_PODS 250
#define PAGE_TIMEOUT SW_MINUTE
#define WATCH_SECONDS 300
#define GONE 410

static void put_parameter(sw_buffer *url, const char *name, sw_slice value)
{
    if (value.size)
        sw_buffer_printf(url, "&%s=", name);
    for (size_t i = 0; i < value.size; i++)
        sw_buffer_printf(url, isalnum(value.data[i]) ? "%c" : "%%%02X", value.data[i]);
}

/* A pod that stops running leaves the selection, and a watch reports that as its deletion. */
static void put_pods_url(const sw_discovery_source *source, sw_buffer *url)
{
    sw_slice server = sw_text(source->location);
    sw_buffer_put(url, sw_slice_of(server.data, server.size - sw_slice_ends_with(server, "/")));
    sw_buffer_printf(url, "/api/v1%s%s/pods?fieldSelector=status.phase%%3DRunning",
                     source->namespace ? "/namespaces/" : "", source->namespace ? source->namespace : "");
    put_parameter(url, "labelSelector", sw_text(source->selector ? source->selector : ""));
}

static sw_status ask(sw_discovery_source *source, sw_buffer *url, sw_discovery_request *request, sw_error *error)
{
    request->url = sw_buffer_text(url);
    sw_status status = sw_requester_get(&source->requester, request, error);
    sw_buffer_free(url);
    if (request->code == 401)
        sw_error_locate(error, "the token is not accepted");
    if (request->code == 403)
        sw_error_locate(error, "it needs permission to list and watch pods");
    if (request->code == 400 && source->selector)
        sw_error_locate(error, "see the selector");
    return request->code == GONE ? SW_ERR_NOT_FOUND : status;
}

/* Fails only for what trying again could mend: a pod that cannot be scraped becomes a group with a problem. */
static sw_status take_pod(sw_discovery_source *source, sw_json pod, bool is_deleted, sw_error *error)
{
    sw_json metadata = sw_json_require(pod, "metadata");
    sw_slice namespace = sw_json_text(sw_json_require(metadata, "namespace"));
    sw_slice name = sw_json_text(sw_json_require(metadata, "name"));
    sw_target_group group = {0};
    if (!is_deleted)
        sw_pod_find_targets(pod, source, &group);
    sw_buffer key = {0};
    sw_buffer_put(&key, namespace);
    sw_buffer_put_byte(&key, '/');
    sw_buffer_put(&key, name);
    sw_status status = key.failed ? SW_FAIL_MEMORY(error) : pod.document->status;
    if (status == SW_OK)
        status = sw_found_put(&source->found, sw_buffer_slice(&key), &group, error);
    if (status == SW_ERR_LIMIT) {
        sw_target_group_add(&group, &(sw_target_draft){.error = error}, status, false);
        status = sw_found_put(&source->found, sw_buffer_slice(&key), &group, error);
    }
    sw_target_group_free(&group);
    sw_buffer_free(&key);
    return status;
}

/* Closes the document, and if all is well moves the source to the version of `object`. */
static sw_status advance(sw_discovery_source *source, sw_json_document *document, sw_json object, sw_status status,
                         sw_error *error)
{
    sw_slice version = status == SW_OK
                           ? sw_json_text(sw_json_require(sw_json_require(object, "metadata"), "resourceVersion"))
                           : (sw_slice){0};
    if (status == SW_OK && document->status == SW_OK) {
        sw_buffer_clear(&source->version);
        sw_buffer_put(&source->version, version);
        if (source->version.failed)
            status = SW_FAIL_MEMORY(error);
        else if (version.size == 0)
            status = SW_FAIL(error, SW_ERR_MALFORMED, "the reply has no resourceVersion");
    }
    sw_status closed = sw_json_close(document);
    return status == SW_OK ? closed : status;
}

sw_status sw_kubernetes_read_page(sw_discovery_source *source, sw_slice page, sw_buffer *next, sw_error *error)
{
    sw_json_document document;
    sw_json root = sw_json_open(&document, page, 0, error);
    sw_status status = document.status;
    if (status == SW_OK && !sw_json_is(sw_json_get(root, "kind"), "PodList"))
        status = SW_FAIL(error, SW_ERR_MALFORMED, "the reply is not a list of pods");
    for (sw_json pod = sw_json_first(sw_json_get(root, "items")); pod.at && status == SW_OK; pod = sw_json_next(pod))
        status = take_pod(source, pod, false, error);
    sw_buffer_clear(next);
    sw_buffer_put(next, sw_json_text(sw_json_get(sw_json_get(root, "metadata"), "continue")));
    return advance(source, &document, root, next->failed ? SW_FAIL_MEMORY(error) : status, error);
}

sw_status sw_kubernetes_read_event(sw_discovery_source *source, sw_slice line, sw_error *error)
{
    sw_json_document document;
    sw_json root = sw_json_open(&document, line, 0, error);
    sw_json type = sw_json_require(root, "type");
    sw_json object = sw_json_require(root, "object");
    sw_status status = document.status;
    if (status == SW_OK && sw_json_is(type, "ERROR")) {
        int64_t code = sw_json_integer(sw_json_get(object, "code"), 0);
        status =
            SW_FAIL(error, code == GONE ? SW_ERR_NOT_FOUND : SW_ERR_IO, "the watch ended with %lld", (long long)code);
    } else if (status == SW_OK && !sw_json_is(type, "BOOKMARK")) {
        status = take_pod(source, object, sw_json_is(type, "DELETED"), error);
    }
    return advance(source, &document, object, status, error);
}

static sw_status list(sw_discovery_source *source, sw_error *error)
{
    sw_found_begin_listing(&source->found);
    sw_buffer next = {0};
    sw_status status = SW_OK;
    do {
        sw_buffer url = {0};
        put_pods_url(source, &url);
        sw_buffer_printf(&url, "&limit=%d", PAGE_PODS);
        put_parameter(&url, "continue", sw_buffer_slice(&next));
        sw_discovery_request request = {.timeout_ns = PAGE_TIMEOUT};
        status = ask(source, &url, &request, error);
        if (status == SW_OK)
            status = sw_kubernetes_read_page(source, sw_buffer_slice(&request.body), &next, error);
        sw_buffer_free(&request.body);
    } while (status == SW_OK && next.size);
    sw_buffer_free(&next);
    if (status == SW_OK)
        sw_found_end_listing(&source->found);
    else
        sw_buffer_clear(&source->version);
    return status;
}

static sw_status consume_events(void *context, sw_buffer *body, sw_error *error)
{
    sw_slice rest = sw_buffer_slice(body);
    for (const uint8_t *end; (end = memchr(rest.data, '\n', rest.size));) {
        size_t size = (size_t)(end - rest.data);
        if (size) {
            SW_TRY(sw_kubernetes_read_event(context, sw_slice_of(rest.data, size), error));
            sw_discovery_source_report(context, NULL);
        }
        rest = sw_slice_after(rest, size + 1);
    }
    memmove(body->data, rest.data, rest.size);
    body->size = rest.size;
    return SW_OK;
}

static sw_status watch(sw_discovery_source *source, sw_error *error)
{
    sw_buffer url = {0};
    put_pods_url(source, &url);
    sw_buffer_printf(&url, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d", WATCH_SECONDS);
    put_parameter(&url, "resourceVersion", sw_buffer_slice(&source->version));
    sw_discovery_request request = {
        .timeout_ns = WATCH_SECONDS * SW_SECOND + PAGE_TIMEOUT, .consume = consume_events, .context = source};
    sw_status status = ask(source, &url, &request, error);
    sw_buffer_free(&request.body);
    /* Besides a version that is gone: an event that cannot be taken would only come again, and a server that was
     * restored from a backup may never reach the version. */
    if (status != SW_OK && (status != SW_ERR_IO || request.code == 504))
        sw_buffer_clear(&source->version);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

sw_status sw_kubernetes_follow(sw_discovery_source *source, sw_error *error)
{
    if (source->version.size == 0) {
        SW_TRY(list(source, error));
        sw_discovery_source_report(source, NULL);
    }
    return watch(source, error);
}
