#include "scrape/discovery/prometheus.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>

#include "base/clock.h"
#include "encoding/json/reader.h"
#include "encoding/yaml.h"

#define REPLY_TIMEOUT (30 * SW_SECOND)
#define ADDRESS_BYTES_MAX 300

bool sw_prometheus_is_yaml(sw_slice path)
{
    return sw_slice_ends_with(path, ".yaml") || sw_slice_ends_with(path, ".yml");
}

/* What a group's labels say of all its targets. Those that start with "__" are for relabelling, and are not stored. */
static sw_status draft_labels(sw_json labels, sw_target_draft *draft)
{
    SW_JSON_EACH_MEMBER (label, labels) {
        if (!sw_slice_starts_with(label.name, "__"))
            SW_TRY(sw_target_draft_offer_label(draft, label.name, sw_json_text(label.value)));
    }
    sw_slice service = draft->service ? sw_text(draft->service) : sw_json_text(sw_json_get(labels, "job"));
    draft->service = NULL;
    return sw_target_draft_offer_label(draft, sw_text(SW_SERVICE_LABEL), service);
}

static sw_status draft_address(sw_slice scheme, sw_slice address, sw_target_draft *draft)
{
    size_t plain = 0;
    while (plain < address.size && address.data[plain] &&
           (isalnum(address.data[plain]) || strchr(".-_:[]", address.data[plain])))
        plain++;
    if (plain == 0 || plain < address.size || plain > ADDRESS_BYTES_MAX)
        return SW_FAIL(draft->error, SW_ERR_MALFORMED, "a target must be HOST:PORT");
    if (scheme.size && !sw_slice_is(scheme, "http") && !sw_slice_is(scheme, "https"))
        return SW_FAIL(draft->error, SW_ERR_MALFORMED, "__scheme__ is neither http nor https");
    char url[ADDRESS_BYTES_MAX + 16];
    (void)snprintf(url, sizeof url, "%s://%.*s", sw_slice_is(scheme, "https") ? "https" : "http", (int)plain,
                   (const char *)address.data);
    return sw_target_draft_set_url(draft, url);
}

static void read_group(const sw_discovery_source *source, sw_json listed, sw_target_group *group)
{
    sw_json labels = sw_json_get(listed, "labels");
    sw_slice scheme = sw_json_text(sw_json_get(labels, "__scheme__"));
    sw_error error;
    sw_target_draft shared = source->template;
    shared.error = &error;
    sw_status status = draft_labels(labels, &shared);
    SW_JSON_EACH (address, sw_json_require(listed, "targets")) {
        if (group->targets.count + group->skipped == SW_DISCOVERED_TARGETS_MAX)
            sw_json_fail(address, SW_ERR_LIMIT, "the limit is %d targets from one source", SW_DISCOVERED_TARGETS_MAX);
        sw_arena arena = {0};
        sw_target_draft draft = shared;
        draft.arena = &arena;
        sw_target_group_add(group, &draft,
                            status == SW_OK ? draft_address(scheme, sw_json_text(address), &draft) : status,
                            source->has_tenants);
        sw_arena_free(&arena);
    }
}

static sw_status read_json(sw_discovery_source *source, sw_slice name, sw_slice text, sw_error *error)
{
    sw_json_document document;
    sw_target_group group = {0};
    SW_JSON_EACH (listed, sw_json_open(&document, text, 0, error))
        read_group(source, listed, &group);
    sw_status status = sw_json_close(&document);
    if (status == SW_OK)
        status = sw_found_put(&source->found, name, &group, error);
    sw_target_group_free(&group);
    return status;
}

sw_status sw_prometheus_read_list(sw_discovery_source *source, sw_slice name, sw_slice text, sw_error *error)
{
    if (!sw_prometheus_is_yaml(name))
        return read_json(source, name, text, error);
    sw_buffer json = {0};
    sw_status status = sw_yaml_to_json(text, SW_DISCOVERY_BYTES_MAX, &json, error);
    if (status == SW_OK)
        status = read_json(source, name, sw_buffer_slice(&json), error);
    sw_buffer_free(&json);
    return status;
}

static sw_status read_file(sw_discovery_source *source, const char *path, sw_error *error)
{
    sw_found_keep(&source->found, sw_text(path));
    sw_buffer text = {0};
    sw_status status = sw_discovery_read_file(path, &text, error);
    if (status == SW_OK)
        status = sw_prometheus_read_list(source, sw_text(path), sw_buffer_slice(&text), error);
    sw_buffer_free(&text);
    if (status != SW_OK)
        sw_error_locate(error, "%s", path);
    return status;
}

sw_status sw_prometheus_read_files(sw_discovery_source *source, sw_error *error)
{
    glob_t paths = {0};
    int result = glob(source->location, 0, NULL, &paths);
    sw_status status = result == 0 || result == GLOB_NOMATCH ? SW_OK : SW_FAIL_MEMORY(error);
    if (status == SW_OK) {
        sw_found_begin_listing(&source->found);
        for (size_t i = 0; i < paths.gl_pathc; i++) {
            sw_status one = read_file(source, paths.gl_pathv[i], status == SW_OK ? error : &(sw_error){0});
            status = status == SW_OK ? one : status;
        }
        sw_found_end_listing(&source->found);
    }
    globfree(&paths);
    return result == GLOB_NOMATCH ? SW_FAIL(error, SW_ERR_NOT_FOUND, "no file matches %s", source->location) : status;
}

sw_status sw_prometheus_read_url(sw_discovery_source *source, sw_error *error)
{
    sw_discovery_request request = {.url = source->location, .timeout_ns = REPLY_TIMEOUT};
    sw_status status = sw_requester_get(&source->requester, &request, error);
    if (status == SW_OK)
        status = sw_prometheus_read_list(source, sw_text("the reply"), sw_buffer_slice(&request.body), error);
    sw_buffer_free(&request.body);
    return status;
}
