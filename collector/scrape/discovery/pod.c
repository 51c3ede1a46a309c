/* Each profile is asked for at some scheme, port and path; the profiles at one scheme and port make a target. */
#include "scrape/discovery/pod.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "base/quantity.h"

#define PATH_BYTES_MAX 256
#define USUAL_PROFILE_COUNT 5

/* What annotations say of one profile. Empty means unsaid. */
typedef struct {
    sw_slice scheme;
    sw_slice port; /* a number or a name */
    sw_slice prefix;
    sw_slice path;
} wish;

typedef struct {
    sw_slice prefix;
    int64_t port;
    sw_json container; /* absent if none is known to have the port */
    unsigned profiles;
    bool is_tls;
    const char *paths[SW_SCRAPE_PROFILES];
} endpoint;

typedef struct {
    const sw_discovery_source *source;
    sw_json metadata;
    sw_json annotations;
    sw_json spec;
    sw_slice address;
    sw_arena arena;
    sw_error error;
} pod_reader;

static sw_slice text_at(sw_json object, const char *name)
{
    return sw_json_text(sw_json_get(object, name));
}

static sw_slice either(sw_slice first, sw_slice second)
{
    return first.size ? first : second;
}

/* Pyroscope's and Parca's rules see a name with every sign turned into "_", so pods spell it either way. */
static bool is_same_name(sw_slice given, const char *name)
{
    size_t i = 0;
    while (i < given.size && name[i] &&
           (isalnum(given.data[i]) ? given.data[i] == (uint8_t)name[i] : !isalnum(name[i])))
        i++;
    return i == given.size && !name[i];
}

static sw_slice annotation(const pod_reader *pod, const char *family, const char *name)
{
    char key[96];
    (void)snprintf(key, sizeof key, "%s%s", family, name);
    SW_JSON_EACH_MEMBER (given, pod->annotations) {
        if (is_same_name(given.name, key))
            return sw_json_text(given.value);
    }
    return (sw_slice){0};
}

static bool source_wants(const pod_reader *pod, size_t profile)
{
    const char *list = pod->source->template.profiles;
    if (!list)
        return profile < USUAL_PROFILE_COUNT;
    for (size_t size = 0; *(list += strspn(list, ", ")); list += size) {
        size = strcspn(list, ", ");
        if (sw_scrape_profile_find(sw_slice_of(list, size)) == profile)
            return true;
    }
    return false;
}

/* A pod may give the whole path of one of its profiles, since Parca's chart takes no notice of it. */
static sw_slice before_pprof(sw_slice path)
{
    static const char usual[] = "/debug/pprof/";
    const uint8_t *found = path.size ? memmem(path.data, path.size, usual, sizeof usual - 1) : NULL;
    return found ? sw_slice_of(path.data, (size_t)(found - path.data)) : path;
}

/* Grafana's annotations are for one profile each, and win over those that are for the whole pod. */
static bool read_wish(const pod_reader *pod, size_t profile, wish *out)
{
    char own[64];
    (void)snprintf(own, sizeof own, "profiles.grafana.com/%s.",
                   profile == 0 ? "cpu" : sw_scrape_profiles[profile].name);
    sw_slice said = annotation(pod, own, "scrape");
    if (said.size) {
        *out = (wish){.scheme = annotation(pod, own, "scheme"),
                      .port = either(annotation(pod, own, "port"), annotation(pod, own, "port_name")),
                      .path = annotation(pod, own, "path")};
        return sw_slice_is_word(said, "true");
    }
    static const char *const families[] = {"pyroscope.io/", "parca.dev/"};
    static const char *const names[SW_SCRAPE_PROFILES] = {"cpu", "mem", "goroutines", "mutex", "block"};
    for (size_t i = 0; i < SW_COUNT(families); i++) {
        if (!sw_slice_is_word(annotation(pod, families[i], "scrape"), "true"))
            continue;
        (void)snprintf(own, sizeof own, "%sprofile-%s-", families[i], names[profile] ? names[profile] : "");
        *out = (wish){.scheme = annotation(pod, families[i], "scheme"),
                      .port = annotation(pod, families[i], "port"),
                      .path = annotation(pod, own, "path")};
        if (!out->path.size)
            out->prefix = before_pprof(annotation(pod, families[i], "path"));
        said = annotation(pod, own, "enabled");
        return said.size ? sw_slice_is_word(said, "true") : source_wants(pod, profile);
    }
    return false;
}

/* Among the containers' TCP ports: that of the number or name; with neither, the one named pprof, or the first. */
static bool find_declared_port(const pod_reader *pod, sw_slice name, endpoint *place)
{
    static const char *const lists[] = {"containers", "initContainers"};
    int64_t number = place->port;
    bool is_any = !number && !name.size;
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        SW_JSON_EACH (container, sw_json_get(pod->spec, lists[i])) {
            SW_JSON_EACH (port, sw_json_get(container, "ports")) {
                if (!sw_slice_is(either(text_at(port, "protocol"), sw_text("TCP")), "TCP"))
                    continue;
                int64_t declared = sw_json_integer(sw_json_get(port, "containerPort"), 0);
                bool matches =
                    number ? declared == number : sw_slice_equal(text_at(port, "name"), either(name, sw_text("pprof")));
                if (matches || (is_any && !place->container.at)) {
                    place->port = declared;
                    place->container = container;
                }
                if (matches)
                    return true;
            }
        }
    }
    return place->container.at != NULL;
}

static sw_status find_port(pod_reader *pod, sw_slice said, endpoint *place)
{
    bool is_number = sw_parse_integer(said, 1, UINT16_MAX, &place->port, &pod->error) == SW_OK;
    if (!is_number)
        place->port = 0;
    if (find_declared_port(pod, said, place))
        return SW_OK;
    if (!said.size)
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED, "neither its annotations nor its containers give a port");
    if (!is_number)
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED,
                       "its port is neither from 1 to 65535 nor the name of a container's");
    if (sw_json_flag(sw_json_get(pod->spec, "hostNetwork")))
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED,
                       "it has its node's address, so a container must declare the port");
    sw_json containers = sw_json_get(pod->spec, "containers");
    sw_slice usual = text_at(pod->annotations, "kubectl.kubernetes.io/default-container");
    SW_JSON_EACH (container, containers) {
        if (!place->container.at || sw_slice_equal(text_at(container, "name"), usual))
            place->container = container;
    }
    return SW_OK;
}

/* Nothing in such a path can reach into a URL's host, its query or a header. */
static bool is_plain_path(sw_slice path)
{
    for (size_t i = 0; i < path.size; i++) {
        if (!isalnum(path.data[i]) && (!path.data[i] || !strchr("/-._~", path.data[i])))
            return false;
    }
    return path.size == 0 || (path.data[0] == '/' && path.size <= PATH_BYTES_MAX);
}

static sw_status find_endpoint(pod_reader *pod, const wish *wished, endpoint *place)
{
    *place = (endpoint){.prefix = wished->prefix, .is_tls = sw_slice_is_word(wished->scheme, "https")};
    if (wished->scheme.size && !place->is_tls && !sw_slice_is_word(wished->scheme, "http"))
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED, "its scheme is neither http nor https");
    if (!is_plain_path(wished->prefix) || !is_plain_path(wished->path))
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED,
                       "its path must start with a slash, and have at most %d letters, digits and signs of /-._~",
                       PATH_BYTES_MAX);
    return find_port(pod, wished->port, place);
}

/* "1.4" of "registry:5000/shop:1.4@sha256:...". */
static sw_slice image_tag(sw_slice image)
{
    const uint8_t *digest = image.size ? memchr(image.data, '@', image.size) : NULL;
    if (digest)
        image.size = (size_t)(digest - image.data);
    for (size_t i = image.size; i > 0 && image.data[i - 1] != '/'; i--) {
        if (image.data[i - 1] == ':')
            return sw_slice_after(image, i);
    }
    return (sw_slice){0};
}

static sw_status offer_labels(pod_reader *pod, sw_json container, sw_target_draft *draft)
{
    sw_json labels = sw_json_get(pod->metadata, "labels");
    sw_slice namespace = text_at(pod->metadata, "namespace");
    sw_slice name = text_at(container, "name");
    char inferred[256];
    (void)snprintf(inferred, sizeof inferred, "%.*s/%.*s", SW_QUOTE(namespace), SW_QUOTE(name));
    const struct {
        const char *name;
        sw_slice value;
    } offers[] = {
        {SW_SERVICE_LABEL, annotation(pod, "profiles.grafana.com/", "service_name")},
        {SW_SERVICE_LABEL, annotation(pod, "pyroscope.io/", "service_name")},
        {SW_SERVICE_LABEL, annotation(pod, "pyroscope.io/", "application-name")},
        {SW_SERVICE_LABEL, sw_arena_copy(&pod->arena, sw_text(draft->service ? draft->service : inferred))},
        {"namespace", namespace},
        {"pod", text_at(pod->metadata, "name")},
        {"container", name},
        {"version", text_at(labels, "app.kubernetes.io/version")},
        {"version", text_at(labels, "version")},
        {"version", image_tag(text_at(container, "image"))},
    };
    draft->service = NULL;
    for (size_t i = 0; i < SW_COUNT(offers); i++) {
        if (offers[i].value.size && !offers[i].value.data)
            return SW_FAIL_MEMORY(&pod->error);
        SW_TRY(sw_target_draft_offer_label(draft, sw_text(offers[i].name), offers[i].value));
    }
    return SW_OK;
}

static sw_status draft_target(pod_reader *pod, const endpoint *place, sw_target_draft *draft)
{
    char address[INET6_ADDRSTRLEN] = "";
    if (pod->address.size < sizeof address)
        memcpy(address, pod->address.data, pod->address.size);
    struct in6_addr parsed;
    bool is_v6 = inet_pton(AF_INET6, address, &parsed) == 1;
    if (!is_v6 && inet_pton(AF_INET, address, &parsed) != 1)
        return SW_FAIL(&pod->error, SW_ERR_MALFORMED, "its podIP is not an IP address");
    char url[PATH_BYTES_MAX + 128];
    (void)snprintf(url, sizeof url, "%s://%s%s%s:%lld%.*s", place->is_tls ? "https" : "http", is_v6 ? "[" : "", address,
                   is_v6 ? "]" : "", (long long)place->port, (int)place->prefix.size,
                   place->prefix.size ? (const char *)place->prefix.data : "");
    SW_TRY(sw_target_draft_set_url(draft, url));
    draft->target.profiles = place->profiles;
    memcpy((void *)draft->target.paths, (const void *)place->paths, sizeof place->paths);
    return offer_labels(pod, place->container, draft);
}

/* Returns how many endpoints there are now. */
static size_t add_profile(endpoint *places, size_t count, const endpoint *place, size_t profile, const char *path)
{
    size_t i = 0;
    while (i < count && (places[i].port != place->port || places[i].is_tls != place->is_tls ||
                         !sw_slice_equal(places[i].prefix, place->prefix)))
        i++;
    if (i == count)
        places[count++] = *place;
    /* godeltaprof's profiles come last, and replace those whose series they would share. */
    for (size_t earlier = 0; earlier < profile; earlier++) {
        if (strcmp(sw_scrape_profiles[earlier].stored_name, sw_scrape_profiles[profile].stored_name) == 0)
            places[i].profiles &= ~(1U << earlier);
    }
    places[i].profiles |= 1U << profile;
    places[i].paths[profile] = path;
    return count;
}

void sw_pod_find_targets(sw_json pod, const sw_discovery_source *source, sw_target_group *group)
{
    sw_json status = sw_json_get(pod, "status");
    pod_reader self = {.source = source,
                       .metadata = sw_json_get(pod, "metadata"),
                       .spec = sw_json_get(pod, "spec"),
                       .address = text_at(status, "podIP")};
    self.annotations = sw_json_get(self.metadata, "annotations");
    if (!sw_json_is(sw_json_get(status, "phase"), "Running") || self.address.size == 0)
        return;
    endpoint places[SW_SCRAPE_PROFILES];
    size_t count = 0;
    for (size_t profile = 0; profile < SW_SCRAPE_PROFILES; profile++) {
        wish wished;
        if (!read_wish(&self, profile, &wished))
            continue;
        endpoint place;
        sw_status found = find_endpoint(&self, &wished, &place);
        const char *path = wished.path.size ? (const char *)sw_arena_copy(&self.arena, wished.path).data : NULL;
        group->lacks_memory |= wished.path.size && !path;
        if (found == SW_OK)
            count = add_profile(places, count, &place, profile, path);
        else if (group->skipped == 0)
            sw_target_group_add(group, &(sw_target_draft){.error = &self.error}, found, false);
    }
    for (size_t i = 0; i < count; i++) {
        sw_target_draft draft = source->template;
        draft.arena = &self.arena;
        draft.error = &self.error;
        sw_target_group_add(group, &draft, draft_target(&self, &places[i], &draft), source->has_tenants);
    }
    sw_arena_free(&self.arena);
}
