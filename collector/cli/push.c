#include "base/clock.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/local_code/local_code.h"
#include "cli/push_plan.h"
#include "cli/push_processes.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "store/store.h"

#define FILES_WORTH_ANNOUNCING 50
/* Enough for pages numbered up to the thousands, in the order that a shell lists them. */
#define ROUNDS_MAX 4

typedef struct {
    sw_remote_settings remote;
    const char *service;
    sw_text_list labels;
    const char *time;
    const char *duration;
    const char *format;
    const char *type;
    const char *rate;
    const char *profile;
    bool cumulative;
    bool separate;
    bool sources;
    bool json;
    int64_t patience_ns;
} push_settings;

#define AT(member) offsetof(push_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(service), "NAME", NULL, "whose they are; needed unless the files say"},
    {"label", SW_OPTION_LIST, AT(labels), "NAME=VALUE", NULL, "a label for them, such as instance=web-1"},
    {"time", SW_OPTION_TEXT, AT(time), "TIME", NULL,
     "when they began, as now-1h, Unix seconds or RFC 3339 (default their own time, or else they end now)"},
    {"duration", SW_OPTION_TEXT, AT(duration), "DURATION", NULL, "how long each lasted, if they do not say"},
    {"format", SW_OPTION_WORD, AT(format), "FORMAT", NULL, "needed only where the content is ambiguous"},
    {"type", SW_OPTION_TEXT, AT(type), "TYPE", NULL,
     "what folded stacks count: samples (the default), cpu, wall, alloc_space... or NAME:UNIT"},
    {"rate", SW_OPTION_TEXT, AT(rate), "HZ", NULL, "how often folded stacks were sampled, which gives them CPU time"},
    {"cumulative", SW_OPTION_FLAG, AT(cumulative), NULL, NULL,
     "their counters run from process start, as in scraped Go heap, mutex and block profiles"},
    {"separate", SW_OPTION_FLAG, AT(separate), NULL, NULL,
     "count each heap, mutex or block profile whole, even if they seem to be from one process"},
    {"profile", SW_OPTION_TEXT, AT(profile), "NAME", NULL,
     "tells apart profiles with the same sample types, such as mutex and block"},
    {"sources", SW_OPTION_FLAG, AT(sources), NULL, NULL, "keep source text that the files embed"},
    {"retry-for", SW_OPTION_DURATION, AT(patience_ns), "DURATION", "60s",
     "how long to keep trying a file while the collector is busy or away"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print a line of JSON for each file"},
    SW_REMOTE_OPTIONS(push_settings),
};

typedef struct {
    sw_upload_options options; /* for reading the files here */
    sw_buffer target;          /* without the format */
    const char *format;
    sw_push_plan plan;
    sw_remote remote;
    size_t stored;
    size_t duplicates;
    size_t skipped;
    size_t failed;
    bool as_json;
    bool finds_processes;
} pusher;

static sw_slice slice_or_empty(const char *text)
{
    return sw_text(text ? text : "");
}

/* "now-1h" is fixed here, so that a retry states the same time. Any other goes as it was written. */
static sw_status add_time(pusher *push, const char *time, sw_error *error)
{
    SW_TRY_AT(sw_parse_time(sw_text(time), push->options.arrival_ns, &push->options.start_ns, NULL, error), error,
              "--time");
    char fixed[SW_TIME_TEXT_SIZE];
    bool relative = sw_slice_starts_with(sw_text(time), "now");
    sw_target_add(&push->target, "time", relative ? sw_time_format(push->options.start_ns, fixed) : time);
    return SW_OK;
}

static sw_status read_settings(pusher *push, const push_settings *settings, sw_error *error)
{
    if (settings->cumulative && settings->separate)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--cumulative and --separate exclude each other");
    push->finds_processes = !settings->cumulative && !settings->separate;
    sw_upload_options *local = &push->options;
    *local = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    local->service = sw_text("any");
    push->format = settings->format;
    local->format = slice_or_empty(settings->format);
    if (settings->rate &&
        (sw_parse_real(sw_text(settings->rate), &local->rate_hz, error) != SW_OK || local->rate_hz <= 0))
        return SW_FAIL(error, SW_ERR_MALFORMED, "--rate: \"%s\" is not a number above 0, such as 100", settings->rate);
    local->type = slice_or_empty(settings->type);
    if (settings->duration)
        SW_TRY_AT(sw_parse_duration(sw_text(settings->duration), &local->duration_ns, error), error, "--duration");

    sw_buffer *target = &push->target;
    sw_buffer_printf(target, "/v1/ingest");
    sw_target_add(target, "service", settings->service);
    for (size_t i = 0; i < settings->labels.count; i++) {
        const char *label = settings->labels.items[i];
        if (!strchr(label, '=') || label[0] == '=')
            return SW_FAIL(error, SW_ERR_MALFORMED, "--label: \"%s\" is not NAME=VALUE", label);
        sw_target_add(target, "label", label);
    }
    sw_target_add(target, "duration", settings->duration);
    sw_target_add(target, "type", settings->type);
    sw_target_add(target, "rate", settings->rate);
    sw_target_add(target, "profile", settings->profile);
    sw_target_add(target, "cumulative", settings->cumulative ? "true" : settings->separate ? "false" : NULL);
    sw_target_add(target, "sources", settings->sources ? "true" : NULL);
    return settings->time ? add_time(push, settings->time, error) : SW_OK;
}

static void print_as_json(const sw_push_file *file, const char *name, sw_slice value, bool is_json)
{
    sw_buffer line = {0};
    sw_json_line_put_text(&line, "path", file->path);
    (is_json ? sw_json_line_put_raw : sw_json_line_put_string)(&line, name, value);
    sw_json_line_print(&line, stdout);
}

/* `heading` is the progress and the path. */
static sw_status report_reply(pusher *push, const sw_push_file *file, const char *heading, sw_error *error)
{
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&push->remote.reply), 0, error);
    sw_slice format = file->local_format ? sw_text(file->local_format) : sw_json_text(sw_json_require(reply, "format"));
    sw_slice id = sw_answer_text(reply, "id");
    bool duplicate = sw_json_flag(sw_json_get(reply, "duplicate"));
    if (document.status == SW_OK)
        ++*(!id.size ? &push->skipped : duplicate ? &push->duplicates : &push->stored);
    if (document.status == SW_OK && push->as_json) {
        print_as_json(file, "reply", sw_json_raw(reply), true);
    } else if (document.status == SW_OK && id.size) {
        sw_print_line(stdout, "%s: %.*s%s  %s/?recording=%.*s", heading, SW_QUOTE(format),
                      duplicate ? ", already stored" : "", (const char *)push->remote.shown_address.data, SW_QUOTE(id));
    } else if (document.status == SW_OK) {
        sw_print_line(stdout, "%s: %.*s, with nothing to store", heading, SW_QUOTE(format));
    }
    SW_JSON_EACH (warning, sw_json_get(reply, "warnings")) {
        sw_slice text = sw_json_text(warning);
        sw_print_line(stderr, "%s: warning: %.*s", heading, (int)SW_MIN(text.size, 1024), (const char *)text.data);
    }
    return sw_answer_close(&document, error);
}

static void describe_file(const sw_push_file *file, sw_buffer *target)
{
    sw_target_add(target, "cumulative", file->is_cumulative ? "true" : NULL);
    if (file->origin) {
        sw_target_add(target, "label", "process=");
        sw_target_put(target, file->origin);
    }
}

static sw_status send_file(pusher *push, sw_push_file *file, const char *heading, sw_error *error)
{
    /* A key on a file that has an identity would hide it, and pushing the file again would then count it twice. */
    char key[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(sw_identity_random(), key);
    sw_buffer content = {0};
    sw_status status = sw_push_file_read(file, &content, error);
    bool is_converted = status == SW_OK && file->local_format;
    if (is_converted)
        status = sw_local_code_convert(&content, &push->options, heading, error);
    if (is_converted && status == SW_OK && content.size == 0) {
        is_converted = false;
        status = sw_push_file_read(file, &content, error);
    }
    sw_buffer target = {0};
    sw_buffer_put(&target, sw_buffer_slice(&push->target));
    sw_target_add(&target, "format", is_converted ? NULL : push->format);
    describe_file(file, &target);
    sw_remote_file headers = {file->path, file->repeatable ? NULL : key};
    if (status == SW_OK)
        status = sw_remote_post(&push->remote, &target, sw_buffer_slice(&content), &headers, error);
    sw_buffer_free(&target);
    sw_buffer_free(&content);
    return status == SW_OK ? report_reply(push, file, heading, error) : status;
}

/* With `may_wait`, a 409 leaves the file unsettled: it may be a page that needs one from later in the list. */
static void push_file(pusher *push, size_t index, bool may_wait)
{
    sw_push_file *file = &push->plan.files.items[index];
    char heading[1024];
    if (push->plan.files.count > 1)
        snprintf(heading, sizeof heading, "[%zu/%zu] %s", index + 1, push->plan.files.count, file->path);
    else
        snprintf(heading, sizeof heading, "%s", file->path);

    sw_error error;
    sw_status status = file->skip_reason ? SW_OK : send_file(push, file, heading, &error);
    file->settled = !may_wait || status != SW_ERR_CONFLICT;
    if (file->skip_reason) {
        sw_print_line(stderr, "%s: skipped: %s", heading, file->skip_reason);
        if (push->as_json)
            print_as_json(file, "skipped", sw_text(file->skip_reason), false);
        push->skipped++;
    } else if (status != SW_OK && file->settled) {
        bool lacks_service = strstr(error.detail, "names no service");
        sw_print_line(stderr, "%s: error: %s", heading,
                      lacks_service ? "the file names no service: add --service NAME" : error.detail);
        if (push->as_json)
            print_as_json(file, "error", sw_text(error.detail), false);
        push->failed++;
    }
}

/* Returns how many files are still unsettled. */
static size_t push_round(pusher *push, bool may_wait)
{
    size_t left = 0;
    for (size_t i = 0; i < push->plan.files.count; i++) {
        if (!push->plan.files.items[i].settled && !push->remote.gave_up)
            push_file(push, i, may_wait);
        left += !push->plan.files.items[i].settled;
    }
    return left;
}

static sw_status push_all(pusher *push, const sw_text_list *paths, sw_error *error)
{
    for (size_t i = 0; i < paths->count; i++)
        SW_TRY(sw_push_plan_add(&push->plan, paths->items[i], error));
    size_t count = push->plan.files.count;
    if (count >= FILES_WORTH_ANNOUNCING)
        fprintf(stderr, "reading %zu files, to send them in order of time\n", count);
    SW_TRY(sw_push_plan_order(&push->plan, &push->options, error));
    if (push->finds_processes && count > 1)
        sw_push_processes_find(&push->plan, &push->options);

    size_t left = count;
    for (int round = 1; round <= ROUNDS_MAX && left > 0; round++)
        left = push_round(push, count > 1 && round < ROUNDS_MAX);
    if (count > 1)
        fprintf(stderr, "%zu files: %zu stored, %zu already stored, %zu skipped, %zu failed\n", count, push->stored,
                push->duplicates, push->skipped, push->failed);
    error->detail[0] = '\0';
    if (left > 0)
        return SW_FAIL(error, SW_ERR_IO, "gave up with %zu of the files not sent", left);
    if (push->stored + push->duplicates + push->failed == 0 && !push->remote.reached)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "no profiles were found");
    return push->failed ? SW_ERR_MALFORMED : SW_OK;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    const push_settings *settings = context;
    if (operands->count == 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "name the files or directories to push");
    pusher push = {.as_json = settings->json};
    int status = SW_EXIT_USAGE;
    if (sw_remote_open(&push.remote, &settings->remote, error) == SW_OK &&
        read_settings(&push, settings, error) == SW_OK) {
        push.remote.patience_ns = settings->patience_ns;
        status = push_all(&push, operands, error) == SW_OK ? 0 : SW_EXIT_FAILURE;
    }
    sw_remote_close(&push.remote);
    sw_push_plan_free(&push.plan);
    sw_buffer_free(&push.target);
    return status;
}

const sw_command sw_command_push = {
    .name = "push",
    .summary = "Upload profiles and timelines",
    .operands = "FILE...",
    .description = "Uploads files of any supported format, plain or compressed, in order of their times, and prints a\n"
                   "link to each. A FILE may be a directory, or - for standard input. It goes on past a file that is\n"
                   "refused, and then exits with 1. The addresses in perf.data and in gperftools' profiles are named,\n"
                   "and copied stacks are unwound, with this machine's binaries.\n",
    .examples = "  stackwell push cpu.pb.gz --service api\n"
                "  stackwell push heap/ --service api --label instance=web-1 --cumulative\n"
                "  stackwell push perf.data --service indexer\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(push_settings),
    .run = run,
};
