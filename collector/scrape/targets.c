#include "scrape/targets.h"

#include <curl/curl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "base/words.h"
#include "ingest/tenant_name.h"
#include "store/sink.h"

#define PPROF_PATH "/debug/pprof"
#define USUAL_PROFILES "process_cpu,memory,goroutine,mutex,block"
/* Past five minutes a level no longer holds until the next snapshot. */
#define INTERVAL_MAX (5 * SW_MINUTE)

/* Grafana Alloy's names, from which Pyroscope's type ids follow. */
const sw_scrape_profile sw_scrape_profiles[] = {
    {"process_cpu", PPROF_PATH "/profile", "process_cpu", SW_SCRAPE_TIMED},
    {"memory", PPROF_PATH "/allocs", "memory", SW_SCRAPE_CUMULATIVE},
    {"goroutine", PPROF_PATH "/goroutine", "goroutine", SW_SCRAPE_AS_IS},
    {"mutex", PPROF_PATH "/mutex", "mutex", SW_SCRAPE_CUMULATIVE},
    {"block", PPROF_PATH "/block", "block", SW_SCRAPE_CUMULATIVE},
    {"fgprof", "/debug/fgprof", "fgprof", SW_SCRAPE_TIMED},
    {"godeltaprof_memory", PPROF_PATH "/delta_heap", "memory", SW_SCRAPE_AS_IS},
    {"godeltaprof_mutex", PPROF_PATH "/delta_mutex", "mutex", SW_SCRAPE_AS_IS},
    {"godeltaprof_block", PPROF_PATH "/delta_block", "block", SW_SCRAPE_AS_IS},
};

static bool has_label(const sw_target_draft *line, sw_slice name)
{
    for (size_t i = 0; i < line->label_count; i++) {
        if (sw_slice_equal(line->labels[i].name, name))
            return true;
    }
    return false;
}

static sw_status add_label(sw_target_draft *line, sw_label label)
{
    if (label.name.size == 0 || label.value.size == 0)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "a label is written label=NAME=VALUE");
    if (has_label(line, label.name))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "the label \"%.*s\" is given twice", SW_QUOTE(label.name));
    if (sw_slice_starts_with(label.name, "__"))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "a label's name cannot start with __");
    if (line->label_count == SW_LABELS_MAX || label.name.size > SW_LABEL_NAME_BYTES_MAX ||
        label.value.size > SW_LABEL_VALUE_BYTES_MAX)
        return SW_FAIL(line->error, SW_ERR_LIMIT, "the limit is %d labels, with names of %d bytes and values of %d",
                       SW_LABELS_MAX, SW_LABEL_NAME_BYTES_MAX, SW_LABEL_VALUE_BYTES_MAX);
    line->labels[line->label_count++] = label;
    return SW_OK;
}

sw_status sw_target_draft_offer_label(sw_target_draft *line, sw_slice name, sw_slice value)
{
    if (value.size == 0 || has_label(line, name))
        return SW_OK;
    if (!sw_utf8_is_clean(name) || !sw_utf8_is_clean(value))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "a label is not UTF-8 text");
    return add_label(line, (sw_label){name, value});
}

sw_status sw_target_draft_set(void *context, sw_slice name, const char *value, sw_error *error)
{
    sw_target_draft *line = context;
    const sw_setting settings[] = {
        {"service", &line->service},   {"tenant", &line->target.tenant},     {"profiles", &line->profiles},
        {"interval", &line->interval}, {"duration", &line->duration},        {"token", &line->target.token},
        {"user", &line->target.user},  {"password", &line->target.password}, {"ca_file", &line->target.ca_file},
    };
    if (sw_slice_is(name, "label")) {
        const char *equals = strchrnul(value, '=');
        return add_label(line, (sw_label){sw_slice_of(value, (size_t)(equals - value)), sw_text(equals + !!*equals)});
    }
    return sw_settings_set(settings, SW_COUNT(settings), SW_TARGET_SETTINGS, name, value, error);
}

/* NULL if the URL has no such part. Sets `*failed` if memory runs out. */
static const char *url_part(sw_target_draft *line, CURLU *url, CURLUPart part, unsigned flags, bool *failed)
{
    char *text = NULL;
    *failed |= curl_url_get(url, part, &text, flags) == CURLUE_OUT_OF_MEMORY;
    const char *copy = text ? (const char *)sw_arena_copy(line->arena, sw_text(text)).data : NULL;
    *failed |= text && !copy;
    curl_free(text);
    return copy;
}

/* Without a closing slash or /debug/pprof, which people copy from a browser. */
static sw_slice path_prefix(const char *path)
{
    size_t size = strlen(path);
    while (size && path[size - 1] == '/')
        size--;
    size_t rest = size - SW_MIN(size, strlen(PPROF_PATH));
    return sw_slice_of(path, sw_slice_is(sw_slice_of(path + rest, size - rest), PPROF_PATH) ? rest : size);
}

static sw_status split_url(sw_target_draft *line, CURLU *url, const char *text)
{
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, strstr(text, "://") ? 0 : CURLU_GUESS_SCHEME);
    if (code != CURLUE_OK)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "it must start with a URL such as http://127.0.0.1:6060: %s",
                       curl_url_strerror(code));
    bool failed = false;
    const char *scheme = url_part(line, url, CURLUPART_SCHEME, 0, &failed);
    const char *host = url_part(line, url, CURLUPART_HOST, 0, &failed);
    const char *port = url_part(line, url, CURLUPART_PORT, CURLU_DEFAULT_PORT, &failed);
    const char *path = url_part(line, url, CURLUPART_PATH, 0, &failed);
    if (!line->target.user) {
        line->target.user = url_part(line, url, CURLUPART_USER, CURLU_URLDECODE, &failed);
        line->target.password = url_part(line, url, CURLUPART_PASSWORD, CURLU_URLDECODE, &failed);
    }
    if (failed)
        return SW_FAIL_MEMORY(line->error);
    if (!scheme || !host || !port || !path || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "it must start with an http:// or https:// URL");
    /* An "@" in the path is the end of a password with a slash in it. */
    if (strpbrk(text, "?#") || strchr(path, '@') ||
        memmem(path, path_prefix(path).size, PPROF_PATH "/", strlen(PPROF_PATH "/")))
        return SW_FAIL(line->error, SW_ERR_MALFORMED,
                       "its URL must end before /debug/pprof, and have no \"?\", \"#\" or \"@\" after the host; "
                       "use profiles=, token=, user= and password=");

    sw_buffer whole = {0};
    sw_buffer_printf(&whole, "%s://%s:%s", scheme, host, port);
    line->address = (const char *)sw_arena_copy(line->arena, sw_buffer_slice(&whole)).data;
    sw_buffer_put(&whole, path_prefix(path));
    line->target.url = (const char *)sw_arena_copy(line->arena, sw_buffer_slice(&whole)).data;
    failed = whole.failed || !line->address || !line->target.url;
    sw_buffer_free(&whole);
    if (failed)
        return SW_FAIL_MEMORY(line->error);
    line->address += strlen(scheme) + strlen("://");
    return SW_OK;
}

sw_status sw_target_draft_set_url(sw_target_draft *line, const char *text)
{
    CURLU *url = curl_url();
    sw_status status = url ? split_url(line, url, text) : SW_FAIL_MEMORY(line->error);
    curl_url_cleanup(url);
    return status;
}

static sw_status read_words(sw_target_draft *line, const char *given)
{
    if (!sw_utf8_is_clean(sw_text(given)))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "it is not UTF-8 text");
    char *text = (char *)sw_arena_copy(line->arena, sw_text(given)).data;
    if (!text)
        return SW_FAIL_MEMORY(line->error);
    char *word = NULL;
    SW_TRY(sw_words_take(&text, &word, line->error));
    SW_TRY(sw_target_draft_set_url(line, word));
    return sw_words_read_settings(text, sw_target_draft_set, line, line->error);
}

size_t sw_scrape_profile_find(sw_slice name)
{
    size_t i = 0;
    while (i < SW_SCRAPE_PROFILES && !sw_slice_is(name, sw_scrape_profiles[i].name))
        i++;
    return i;
}

static sw_status settle_profiles(sw_target_draft *line)
{
    if (line->target.profiles)
        return SW_OK;
    const char *list = line->profiles ? line->profiles : USUAL_PROFILES;
    for (size_t size = 0; *(list += strspn(list, ", ")); list += size) {
        size = strcspn(list, ", ");
        size_t i = sw_scrape_profile_find(sw_slice_of(list, size));
        if (i == SW_SCRAPE_PROFILES)
            break;
        line->target.profiles |= 1U << i;
    }
    if (*list || !line->target.profiles)
        return SW_FAIL(line->error, SW_ERR_MALFORMED,
                       "there is no profile \"%.*s\"; they are process_cpu, memory, goroutine, mutex, block, fgprof, "
                       "godeltaprof_memory, godeltaprof_mutex and godeltaprof_block",
                       SW_QUOTE(sw_slice_of(list, strcspn(list, ", "))));
    return SW_OK;
}

static sw_status settle_times(sw_target_draft *line)
{
    sw_scrape_target *target = &line->target;
    if (line->interval)
        SW_TRY(sw_parse_duration(sw_text(line->interval), &target->interval_ns, line->error));
    if (target->interval_ns < SW_SECOND || target->interval_ns > INTERVAL_MAX)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "its interval must be from 1s to 5m");

    /* Go records one CPU profile at a time, and needs a moment to end it. */
    int64_t duration_ns = SW_MAX(target->interval_ns / SW_SECOND - 1, 1) * SW_SECOND;
    if (line->duration)
        SW_TRY(sw_parse_duration(sw_text(line->duration), &duration_ns, line->error));
    if (duration_ns == 0 || duration_ns % SW_SECOND || duration_ns > target->interval_ns)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "its duration must be whole seconds, from 1s to its interval");
    target->timed_seconds = duration_ns / SW_SECOND;
    return SW_OK;
}

static sw_status settle_series(sw_target_draft *line)
{
    if (line->service)
        SW_TRY(add_label(line, (sw_label){sw_text(SW_SERVICE_LABEL), sw_text(line->service)}));
    if (!has_label(line, sw_text(SW_SERVICE_LABEL)))
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "it names no service: add service=NAME after the URL");
    if (!has_label(line, sw_text(SW_INSTANCE_LABEL)))
        SW_TRY(add_label(line, (sw_label){sw_text(SW_INSTANCE_LABEL), sw_text(line->address)}));
    sw_buffer packed = {0};
    sw_labels_pack(line->labels, line->label_count, &packed);
    line->target.series = sw_arena_copy(line->arena, sw_buffer_slice(&packed));
    bool failed = packed.failed || !line->target.series.data;
    sw_buffer_free(&packed);
    return failed ? SW_FAIL_MEMORY(line->error) : SW_OK;
}

static sw_status settle_access(sw_target_draft *line, bool has_tenants)
{
    sw_scrape_target *target = &line->target;
    if (!target->tenant)
        target->tenant = SW_DEFAULT_TENANT;
    SW_TRY(sw_tenant_name_check(sw_text(target->tenant), line->error));
    if (!has_tenants && strcmp(target->tenant, SW_DEFAULT_TENANT) != 0)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "without --tokens nobody could read its tenant's profiles");
    if (target->token && target->user)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "it takes a token or a user, not both");
    if (target->password && !target->user)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "its password needs a user");
    if (target->ca_file && access(target->ca_file, R_OK) != 0)
        return SW_FAIL(line->error, SW_ERR_MALFORMED, "its ca_file %s cannot be read: %m", target->ca_file);
    return SW_OK;
}

sw_status sw_scrape_target_claim(const sw_scrape_target *target, sw_key_set *claimed, sw_error *error)
{
    sw_identity series = sw_identity_add(sw_identity_add((sw_identity){0}, sw_text(target->tenant)), target->series);
    for (size_t i = 0; i < SW_SCRAPE_PROFILES; i++) {
        if (!(target->profiles >> i & 1))
            continue;
        sw_identity key = sw_identity_add(series, sw_text(sw_scrape_profiles[i].stored_name));
        size_t earlier = claimed->keys.count;
        size_t number = sw_key_set_add(claimed, sw_slice_of(&key, sizeof key));
        if (number == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
        if (number < earlier)
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "%s is already scraped under the same labels; leave one out, or add label=instance=NAME",
                           sw_scrape_profiles[i].stored_name);
    }
    return SW_OK;
}

sw_status sw_target_draft_settle(sw_target_draft *line, bool has_tenants)
{
    SW_TRY(settle_series(line));
    SW_TRY(settle_profiles(line));
    SW_TRY(settle_times(line));
    return settle_access(line, has_tenants);
}

static sw_status read_target(sw_target_draft *line, const char *text, bool has_tenants, sw_key_set *claimed)
{
    SW_TRY(read_words(line, text));
    SW_TRY(sw_target_draft_settle(line, has_tenants));
    return sw_scrape_target_claim(&line->target, claimed, line->error);
}

typedef struct {
    const char **at[6 + SW_SCRAPE_PROFILES];
} text_members;

static text_members texts_of(sw_scrape_target *target)
{
    text_members texts = {
        {&target->url, &target->tenant, &target->token, &target->user, &target->password, &target->ca_file}};
    for (size_t i = 0; i < SW_SCRAPE_PROFILES; i++)
        texts.at[SW_COUNT(texts.at) - 1 - i] = &target->paths[i];
    return texts;
}

sw_scrape_target *sw_scrape_target_copy(const sw_scrape_target *target)
{
    sw_scrape_target parts = *target;
    text_members texts = texts_of(&parts);
    size_t size = sizeof parts + parts.series.size;
    for (size_t i = 0; i < SW_COUNT(texts.at); i++)
        size += *texts.at[i] ? strlen(*texts.at[i]) + 1 : 0;
    sw_scrape_target *copy = sw_alloc(1, size);
    if (!copy)
        return NULL;
    parts.series.data = memcpy(copy + 1, parts.series.data, parts.series.size);
    char *next = (char *)(copy + 1) + parts.series.size;
    for (size_t i = 0; i < SW_COUNT(texts.at); i++) {
        const char *text = *texts.at[i];
        if (text) {
            *texts.at[i] = next;
            next = stpcpy(next, text) + 1;
        }
    }
    *copy = parts;
    return copy;
}

sw_identity sw_scrape_target_identity(const sw_scrape_target *target)
{
    sw_scrape_target parts = *target;
    text_members texts = texts_of(&parts);
    const int64_t numbers[] = {parts.profiles, parts.interval_ns, parts.timed_seconds};
    sw_identity identity =
        sw_identity_add(sw_identity_add((sw_identity){0}, parts.series), sw_slice_of(numbers, sizeof numbers));
    for (size_t i = 0; i < SW_COUNT(texts.at); i++) {
        if (*texts.at[i])
            identity = sw_identity_add(sw_identity_add_number(identity, (int64_t)i), sw_text(*texts.at[i]));
    }
    return identity;
}

sw_status sw_scrape_targets_parse(const sw_scrape_settings *settings, sw_scrape_targets *targets, sw_error *error)
{
    *targets = (sw_scrape_targets){0};
    if (settings->line_count > SW_SCRAPE_TARGETS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "there are %zu scrape targets; the limit is %d", settings->line_count,
                       SW_SCRAPE_TARGETS_MAX);
    sw_key_set claimed = {0};
    sw_status status = SW_OK;
    for (size_t i = 0; i < settings->line_count && status == SW_OK; i++) {
        sw_target_draft line = {
            .target = {.interval_ns = settings->interval_ns}, .arena = &targets->arena, .error = error};
        status = read_target(&line, settings->lines[i], settings->has_tenants, &claimed);
        if (status == SW_OK && !SW_VEC_PUSH(&targets->list, line.target))
            status = SW_FAIL_MEMORY(error);
        if (status != SW_OK)
            sw_error_locate(error, "scrape target %zu", i + 1);
    }
    sw_key_set_free(&claimed);
    return status;
}

void sw_scrape_targets_free(sw_scrape_targets *targets)
{
    SW_VEC_FREE(&targets->list);
    sw_arena_free(&targets->arena);
}
