#include "ingest/scrub/json.h"

#include <ctype.h>

#include "encoding/json/reader.h"
#include "ingest/scrub/keys.h"
#include "ingest/scrub/text.h"

/* Deeper values are all taken for secrets. SDKs cut theirs at about ten levels. */
#define DEPTH_MAX 128

/* What a value is, which its name and the zone around it decide. */
typedef enum {
    EVENT,
    KEPT,   /* the protocol's own */
    STACKS, /* exceptions, threads and code frames: the protocol's own, but for a few members */
    PATH,   /* of a source file, which may be a URL */
    CODE,
    TEXT,
    LOG_ENTRY,
    PARAMETERS, /* of a log entry's template */
    DATA,       /* the application's, names and all */
    QUERY,      /* the same, in a query string */
    ID,
    DOUBTFUL, /* a secret if it looks like one */
    COUNTED,  /* a secret unless it is a number */
    SECRET,
} zone;

typedef struct {
    zone zone;
    zone next; /* of the next value */
    bool is_array;
    bool is_name;      /* the next value is a member "name" or "key" */
    bool names_secret; /* that member has named one, so the member "value" is it */
    size_t position;
} level;

typedef struct {
    sw_slice input;
    size_t copied; /* how much of it `out` stands for */
    sw_buffer *out;
    sw_buffer clean;
    sw_known_secrets *learned;     /* in the first pass */
    const sw_known_secrets *known; /* in the second */
    uint64_t secret_parameters;
    sw_error error;
    size_t depth;
    level levels[DEPTH_MAX + 1];
} scrubber;

typedef struct {
    const char *name;
    size_t size;
    zone zone;
} member;

/* clang-format off */
#define MEMBER(name, zone) {name, sizeof(name) - 1, zone}
/* clang-format on */

/* Each list ends with the zone of any other member. */
static const member event_members[] = {
    MEMBER("exception", STACKS),   MEMBER("threads", STACKS),    MEMBER("stacktrace", STACKS),
    MEMBER("logentry", LOG_ENTRY), MEMBER("message", LOG_ENTRY), MEMBER("fingerprint", TEXT),
    MEMBER("event_id", KEPT),      MEMBER("timestamp", KEPT),    MEMBER("release", KEPT),
    MEMBER("dist", KEPT),          MEMBER("environment", KEPT),  MEMBER("server_name", KEPT),
    MEMBER("platform", KEPT),      MEMBER("level", KEPT),        MEMBER("sdk", KEPT),
    MEMBER("modules", KEPT),       MEMBER("debug_meta", KEPT),   {.zone = DATA}};
static const member stack_members[] = {
    MEMBER("vars", DATA),         MEMBER("data", DATA),     MEMBER("value", TEXT),        MEMBER("description", TEXT),
    MEMBER("abs_path", PATH),     MEMBER("filename", PATH), MEMBER("context_line", CODE), MEMBER("pre_context", CODE),
    MEMBER("post_context", CODE), {.zone = STACKS}};

static zone listed_zone(const member *members, sw_slice name)
{
    while (members->name && !sw_slice_equal(name, sw_slice_of(members->name, members->size)))
        members++;
    return members->zone;
}

static zone zone_of_data(zone around, sw_slice name)
{
    sw_key_kind kind = sw_key_kind_of(name, false);
    if (sw_key_is_secret(kind))
        return kind == SW_KEY_TOKENS ? COUNTED : SECRET;
    if (around == QUERY && kind == SW_KEY_PARAMETER)
        return DOUBTFUL;
    if (kind == SW_KEY_ID)
        return ID;
    return around == QUERY || sw_slice_is(name, "query_string") ? QUERY : DATA;
}

static zone zone_of_member(const level *object, sw_slice name)
{
    switch (object->zone) {
    case EVENT: {
        zone listed = listed_zone(event_members, name);
        return listed == DATA ? zone_of_data(DATA, name) : listed;
    }
    case STACKS:
        return listed_zone(stack_members, name);
    case LOG_ENTRY:
        return sw_slice_is(name, "params") ? PARAMETERS : LOG_ENTRY;
    case KEPT:
    case SECRET:
        return object->zone;
    default:
        return object->names_secret && sw_slice_is(name, "value") ? SECRET : zone_of_data(object->zone, name);
    }
}

static void replace(scrubber *job, sw_slice token, sw_slice text)
{
    size_t start = (size_t)(token.data - job->input.data);
    sw_buffer_put(job->out, sw_slice_of(job->input.data + job->copied, start - job->copied));
    sw_buffer_put_byte(job->out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '"' || byte == '\\')
            sw_buffer_put_byte(job->out, '\\');
        if (byte < ' ')
            sw_buffer_printf(job->out, "\\u%04x", byte);
        else
            sw_buffer_put_byte(job->out, byte);
    }
    sw_buffer_put_byte(job->out, '"');
    job->copied = start + token.size;
}

static void scrub_text(scrubber *job, sw_slice token, sw_slice text, zone in)
{
    sw_secret_finder finder = {.text = text, .is_code = in == CODE, .is_id = in == ID || in == PATH};
    finder.known = finder.is_id ? NULL : job->known;
    job->clean.size = 0;
    if (sw_scrub_text(&finder, job->learned, &job->clean))
        replace(job, token, sw_buffer_slice(&job->clean));
    if (in == LOG_ENTRY)
        job->secret_parameters |= finder.secret_placeholders;
}

/* Python's SDK sends a variable as its repr. */
static sw_slice without_quotes(sw_slice text)
{
    bool is_quoted = text.size >= 2 && text.data[0] == '\'' && text.data[text.size - 1] == '\'';
    return is_quoted ? sw_slice_of(text.data + 1, text.size - 2) : text;
}

static void scrub_scalar(scrubber *job, sw_slice token, sw_slice text, zone in)
{
    if (in == SECRET || (in == COUNTED && text.size && !isdigit(text.data[0])) ||
        (in == DOUBTFUL && sw_looks_secret(text))) {
        if (sw_secret_is_blank(without_quotes(text)))
            return;
        replace(job, token, sw_text(SW_FILTERED));
        if (job->learned)
            sw_known_secrets_add(job->learned, without_quotes(text));
    } else if (in != PATH || sw_slice_contains(text, "://")) {
        scrub_text(job, token, text, in);
    }
}

/* Moves on, and returns the zone of the value that was next. */
static zone take_value(scrubber *job)
{
    level *around = &job->levels[SW_MIN(job->depth, DEPTH_MAX)];
    zone in = job->depth >= DEPTH_MAX ? SECRET : around->next;
    if (around->is_array && around->zone == PARAMETERS && around->position < 64 &&
        job->secret_parameters >> around->position & 1)
        in = SECRET;
    around->next = around->zone;
    around->position++;
    return in;
}

/* A string may name the value after it: ["Cookie", "a=1"], ["--token", "x"] or {"name": "Cookie", "value": "a=1"}. */
static void look_ahead(level *around, sw_slice text)
{
    if (around->zone != DATA && around->zone != QUERY)
        return;
    bool is_option = text.size && text.data[0] == '-';
    bool is_pair = around->is_array && (around->position == 1 || is_option);
    if (!(is_pair || around->is_name) || sw_slice_contains(text, " ") || sw_slice_contains(text, "=") ||
        sw_slice_contains(text, "/"))
        return;
    if (is_pair)
        around->next = zone_of_data(around->zone, text);
    else
        around->names_secret = zone_of_data(around->zone, text) == SECRET;
}

static void visit_string(scrubber *job, sw_slice token, bool is_name)
{
    level *around = &job->levels[SW_MIN(job->depth, DEPTH_MAX)];
    zone in = is_name ? around->zone : take_value(job);
    if (in == KEPT || (in == STACKS && !is_name))
        return;
    sw_slice text = sw_slice_of(token.data + 1, token.size - 2);
    sw_json_document escaped = {0};
    if (memchr(text.data, '\\', text.size)) {
        sw_json value = sw_json_open_unchecked(&escaped, token);
        escaped.error = &job->error;
        text = sw_json_text(value);
        job->out->failed |= escaped.status == SW_ERR_MEMORY;
    }
    if (is_name) {
        around->next = zone_of_member(around, text);
        around->is_name = sw_slice_is(text, "name") || sw_slice_is(text, "key");
        /* A body that was taken for a form has all its text in a name. */
        if (in >= DATA && text.size > 12)
            scrub_text(job, token, text, TEXT);
    } else {
        scrub_scalar(job, token, text, in);
        look_ahead(around, text);
    }
    if (escaped.input.data)
        sw_json_close(&escaped);
}

static void open_container(scrubber *job, bool is_array)
{
    zone in = take_value(job);
    if (!is_array && (in == ID || in == DOUBTFUL))
        in = DATA;
    if (++job->depth <= DEPTH_MAX)
        job->levels[job->depth] = (level){.zone = in, .next = in, .is_array = is_array};
}

/* Past the closing quote, or NULL. */
static const uint8_t *end_of_string(const uint8_t *at, const uint8_t *end)
{
    for (at++; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const uint8_t *slash = at;
        while (slash[-1] == '\\')
            slash--;
        if ((at - slash) % 2 == 0)
            return at + 1;
    }
    return NULL;
}

static bool is_before_colon(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at <= ' ')
        at++;
    return at < end && *at == ':';
}

static bool run(scrubber *job, zone top)
{
    const uint8_t *end = job->input.data + job->input.size;
    job->copied = job->depth = 0;
    job->levels[0] = (level){.zone = top, .next = top};
    for (const uint8_t *at = job->input.data, *after; at < end; at = after) {
        after = at + 1;
        if (*at == '"') {
            after = end_of_string(at, end);
            if (!after) {
                sw_slice cut = sw_slice_of(at, (size_t)(end - at));
                scrub_scalar(job, cut, sw_slice_after(cut, 1), take_value(job));
                break;
            }
            visit_string(job, sw_slice_of(at, (size_t)(after - at)), is_before_colon(after, end));
        } else if (*at == '{' || *at == '[') {
            open_container(job, *at == '[');
        } else if (*at == '}' || *at == ']') {
            job->depth -= job->depth > 0;
        } else if (*at > ' ' && *at != ',' && *at != ':' && *at < 0x80) {
            while (after < end && (isalnum(*after) || *after == '.' || *after == '+' || *after == '-'))
                after++;
            sw_slice token = sw_slice_of(at, (size_t)(after - at));
            zone in = take_value(job);
            if (in != KEPT && in != STACKS)
                scrub_scalar(job, token, token, in);
        }
    }
    if (job->copied)
        sw_buffer_put(job->out, sw_slice_after(job->input, job->copied));
    return job->copied > 0;
}

/* A secret that its name gave away in one place, such as a variable, may stand alone in another, such as the message.
 * Only then is there a second pass. */
bool sw_scrub_json(sw_slice json, bool is_event, sw_buffer *out)
{
    if (json.size == 0)
        return false;
    sw_known_secrets secrets;
    secrets.count = 0;
    sw_buffer first = {0};
    scrubber job = {.input = json, .out = &first, .learned = &secrets};
    bool changed = run(&job, is_event ? EVENT : DATA);
    job.input = changed && !first.failed ? sw_buffer_slice(&first) : json;
    job.out = out;
    job.learned = NULL;
    job.known = &secrets;
    bool changed_again =
        (job.secret_parameters || sw_known_secrets_occur(&secrets, job.input)) && run(&job, is_event ? EVENT : DATA);
    if (changed && !changed_again)
        sw_buffer_put(out, job.input);
    out->failed |= first.failed || job.clean.failed;
    sw_buffer_free(&first);
    sw_buffer_free(&job.clean);
    return changed || changed_again;
}
