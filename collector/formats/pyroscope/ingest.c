#include "formats/pyroscope/ingest.h"

#include "base/clock.h"
#include "encoding/multipart.h"
#include "formats/jfr/jfr.h"
#include "formats/pprof/pprof.h"
#include "formats/pyroscope/pprof.h"
#include "model/profile_type.h"

#define USUAL_RATE_HZ 100
#define END_OF_1970 (365 * SW_DAY)

/* Stacks in text do not say what they count: the last dotted part of the application's name does. */
typedef struct {
    const char *suffix;
    const char *profile;
    const char *type;
    const char *unit; /* NULL where the counts are samples of time */
} text_kind;

static const text_kind text_kinds[] = {
    {"cpu", "process_cpu", "cpu", NULL},
    {"wall", "wall", "wall", NULL},
    {"itimer", "process_cpu", "cpu", NULL},
    {"alloc_objects", "memory", "alloc_objects", "count"},
    {"alloc_space", "memory", "alloc_space", "bytes"},
    {"inuse_objects", "memory", "inuse_objects", "count"},
    {"inuse_space", "memory", "inuse_space", "bytes"},
    {"goroutines", "goroutine", "goroutines", "count"},
    {"mutex_count", "mutex", "contentions", "count"},
    {"mutex_duration", "mutex", "delay", "nanoseconds"},
    {"block_count", "block", "contentions", "count"},
    {"block_duration", "block", "delay", "nanoseconds"},
    {"lock_count", "block", "contentions", "count"},
    {"lock_duration", "block", "delay", "nanoseconds"},
    {"alloc_in_new_tlab_objects", "memory", "alloc_in_new_tlab_objects", "count"},
    {"alloc_in_new_tlab_bytes", "memory", "alloc_in_new_tlab_bytes", "bytes"},
    {"alloc_outside_tlab_objects", "memory", "alloc_outside_tlab_objects", "count"},
    {"alloc_outside_tlab_bytes", "memory", "alloc_outside_tlab_bytes", "bytes"},
    {"live", "memory", "live", "count"},
    {"exceptions", "exceptions", "samples", "count"},
};
static const text_kind *const cpu_kind = &text_kinds[0];
static const text_kind *const wall_kind = &text_kinds[1];

typedef struct {
    const sw_pyroscope_sender *sender;
    sw_upload_options options;
    size_t inflated_bytes_max;
    sw_error *error;
    /* The body, or its parts. */
    sw_buffer profile;
    sw_buffer previous;
    sw_buffer config;
    sw_buffer contexts;
} upload;

static sw_status take_part(upload *in, const sw_multipart *form, const char *name, sw_buffer *out)
{
    const sw_part *part = sw_multipart_find(form, name);
    if (!part || part->content.size == 0)
        return SW_OK;
    sw_buffer_put(out, part->content);
    sw_status status =
        out->failed ? SW_FAIL_MEMORY(in->error) : sw_decode_inflate(out, in->inflated_bytes_max, in->error);
    if (status != SW_OK)
        sw_error_locate(in->error, "the part %s", name);
    return status;
}

static sw_status take_parts(upload *in, const sw_multipart *form)
{
    if (sw_multipart_find(form, "jfr")) {
        in->options.format = sw_text("jfr");
        SW_TRY(take_part(in, form, "jfr", &in->profile));
        return take_part(in, form, "labels", &in->contexts);
    }
    if (!sw_multipart_find(form, "profile"))
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "the form has no part called profile or jfr");
    if (in->options.format.size == 0)
        in->options.format = sw_text("pprof");
    SW_TRY(take_part(in, form, "profile", &in->profile));
    SW_TRY(take_part(in, form, "prev_profile", &in->previous));
    return take_part(in, form, "sample_type_config", &in->config);
}

static sw_status open_form(upload *in)
{
    sw_buffer body = in->profile;
    in->profile = (sw_buffer){0};
    sw_multipart form = {0};
    sw_status status = sw_multipart_parse(in->sender->content_type, sw_buffer_slice(&body), &form, in->error);
    if (status == SW_OK)
        status = take_parts(in, &form);
    sw_multipart_free(&form);
    sw_buffer_free(&body);
    return status;
}

/* Leaves the format empty if the sender named none of Pyroscope's. */
static sw_status choose_format(upload *in)
{
    static const char *const names[] = {"pprof", "jfr", "speedscope", "lines", "folded"};
    sw_slice named = in->sender->format;
    sw_slice content_type = in->sender->content_type;
    if (sw_slice_is(named, "trie") || sw_slice_is(named, "tree") ||
        sw_slice_starts_with(content_type, "binary/octet-stream+tr"))
        return SW_FAIL(
            in->error, SW_ERR_UNSUPPORTED,
            "the trie and tree formats of Pyroscope's earliest agents are not read; send pprof, jfr, folded, "
            "lines or speedscope");
    for (size_t i = 0; i < SW_COUNT(names); i++)
        in->options.format = sw_slice_is(named, names[i]) ? named : in->options.format;
    return SW_OK;
}

/* Where the labels name the service, Pyroscope keeps the application's name as `app_name`, except for pprof. */
static sw_status name_service(const upload *in, sw_slice application, sw_recording *recording)
{
    bool is_named = false;
    for (size_t i = 0; i < in->options.label_count; i++)
        is_named |= sw_slice_is(in->options.labels[i].name, SW_SERVICE_LABEL);
    if (is_named && sw_slice_is(in->options.format, "pprof"))
        return SW_OK;
    return sw_recording_set_label(recording, sw_text(is_named ? "app_name" : SW_SERVICE_LABEL), application, in->error);
}

static sw_status finish(const upload *in, sw_slice application, bool has_own_time, sw_decoded *decoded)
{
    const sw_pyroscope_sender *sender = in->sender;
    sw_recording *recording = decoded->recording;
    SW_TRY(name_service(in, application, recording));
    SW_TRY(sw_recording_set_label(recording, sw_text("pyroscope_spy"), sender->spy, in->error));
    sw_upload_options options = in->options;
    if (!has_own_time)
        options.start_ns = sender->from_ns;
    if (sw_or_zero(recording->duration_ns) == 0 && sender->from_ns != SW_ABSENT && sender->until_ns > sender->from_ns)
        options.duration_ns = sender->until_ns - sender->from_ns;
    /* Two profiles with equal bytes, such as an empty mutex and an empty block profile, are still two. */
    options.profile = recording->layout.profile;
    return sw_decode_finish(decoded, &options, in->error);
}

static bool has_cumulative_type(const sw_layout *layout)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (layout->types[i].kind == SW_KIND_CUMULATIVE)
            return true;
    }
    return false;
}

static sw_status decode_one_pprof(upload *in, sw_buffer *bytes, const sw_decoded *previous, sw_decoded *decoded)
{
    SW_TRY(sw_decode_read(bytes, &in->options, in->inflated_bytes_max, decoded, in->error));
    sw_recording *recording = decoded->recording;
    SW_TRY(sw_pyroscope_describe_pprof(recording, in->sender->spy, sw_buffer_slice(&in->config), in->error));
    /* A previous profile is sent only for counters, whether or not the config says which they are. */
    in->options.cumulative = previous && !has_cumulative_type(&recording->layout);
    return finish(in, in->sender->application, recording->start_ns >= END_OF_1970, decoded);
}

static sw_status decode_pprof(upload *in, sw_decoded *decoded)
{
    if (in->previous.size == 0)
        return decode_one_pprof(in, &in->profile, NULL, decoded);
    sw_decoded previous = {0};
    sw_status status = decode_one_pprof(in, &in->previous, &previous, &previous);
    if (status != SW_OK)
        sw_error_locate(in->error, "the part prev_profile");
    if (status == SW_OK)
        status = decode_one_pprof(in, &in->profile, &previous, decoded);
    if (status == SW_OK)
        status = sw_pyroscope_subtract(decoded->recording, previous.recording, in->error);
    sw_decoded_free(&previous);
    return status;
}

static sw_status decode_jfr(upload *in, sw_decoded *decoded)
{
    const sw_pyroscope_sender *sender = in->sender;
    in->options.rate_hz = sender->rate_hz;
    in->options.contexts = sw_buffer_slice(&in->contexts);
    SW_TRY(sw_decode_read(&in->profile, &in->options, in->inflated_bytes_max, decoded, in->error));
    sw_recording *recording = decoded->recording;
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_attribute *engine = sw_attribute_find(symbols, recording->attributes, sw_text(SW_JFR_EVENT_ATTRIBUTE));
    if (engine)
        SW_TRY(sw_recording_set_label(recording, sw_text("jfr_event"), sw_symbols_string(symbols, engine->value),
                                      in->error));
    recording->attributes = 0;
    /* The agent rounds `from` down to a second, so the file's own start is the better one where they agree. */
    bool agrees = recording->start_ns >= sender->from_ns && recording->start_ns < sender->until_ns;
    return finish(in, sender->application, agrees, decoded);
}

/* NULL if the name has a dot, and what follows the last one is no kind. */
static const text_kind *take_kind(sw_slice *application)
{
    const uint8_t *dot = memrchr(application->data, '.', application->size);
    if (!dot)
        return cpu_kind;
    size_t size = (size_t)(dot - application->data);
    for (size_t i = 0; i < SW_COUNT(text_kinds); i++) {
        if (sw_slice_is(sw_slice_after(*application, size + 1), text_kinds[i].suffix)) {
            application->size = size;
            return &text_kinds[i];
        }
    }
    return NULL;
}

static void state_ids(sw_recording *recording, const text_kind *kind)
{
    sw_layout *layout = &recording->layout;
    layout->profile = sw_text(kind->profile);
    for (size_t i = 0; i < layout->type_count; i++) {
        sw_profile_type id = {layout->profile, layout->types[i].name, layout->types[i].unit, {0}, {0}};
        if (!kind->unit && sw_unit_nanoseconds(id.sample_unit)) {
            id.period_type = sw_text("cpu");
            id.period_unit = sw_text("nanoseconds");
        } else if (sw_slice_is(id.sample_type, "bytes")) {
            id = (sw_profile_type){sw_text("memory"), sw_text("samples"), id.sample_unit, {0}, {0}};
        } else if (!sw_slice_is(id.sample_type, kind->type)) {
            continue;
        }
        sw_profile_type_state(recording, i, id);
    }
}

/* Pyroscope takes a speedscope file with several profiles for wall time, whatever the application is called. */
static const text_kind *settle_speedscope(sw_recording *recording, const text_kind *kind)
{
    int cpu = sw_layout_find(&recording->layout, sw_text("cpu"));
    if (recording->tables[SW_TABLE_TRACKS].rows < 2 || cpu < 0 || recording->period)
        return kind;
    recording->layout.types[cpu].name = sw_text("wall");
    return wall_kind;
}

static sw_status decode_text(upload *in, sw_decoded *decoded)
{
    bool is_speedscope = sw_slice_is(in->options.format, "speedscope");
    sw_slice application = in->sender->application;
    const text_kind *kind = take_kind(&application);
    if (!kind && !is_speedscope)
        return SW_FAIL(
            in->error, SW_ERR_MALFORMED,
            "parameter name: with stacks in text, what follows the last dot of \"%.*s\" says what they count; "
            "add .cpu, .wall, .alloc_space, .inuse_space or the like",
            SW_QUOTE(application));
    kind = kind ? kind : cpu_kind;
    in->options.type = sw_text(kind->type);
    if (!kind->unit)
        in->options.rate_hz = in->sender->rate_hz != 0 ? in->sender->rate_hz : USUAL_RATE_HZ;
    SW_TRY(sw_decode_read(&in->profile, &in->options, in->inflated_bytes_max, decoded, in->error));
    state_ids(decoded->recording, is_speedscope ? settle_speedscope(decoded->recording, kind) : kind);
    return finish(in, application, false, decoded);
}

static sw_status decode(upload *in, sw_decoded *decoded)
{
    SW_TRY(choose_format(in));
    SW_TRY(sw_decode_inflate(&in->profile, in->inflated_bytes_max, in->error));
    bool is_form = sw_multipart_is_named_by(in->sender->content_type);
    if (is_form)
        SW_TRY(open_form(in));
    sw_slice *format = &in->options.format;
    sw_slice bytes = sw_buffer_slice(&in->profile);
    if (format->size == 0)
        *format = sw_text(sw_format_jfr.recognises(bytes)     ? "jfr"
                          : sw_format_pprof.recognises(bytes) ? "pprof"
                                                              : "folded");

    /* An agent that took no samples sends an empty part, or no lines. */
    if (bytes.size == 0 && (is_form || sw_slice_is(*format, "folded") || sw_slice_is(*format, "lines")))
        return sw_decoded_hold_nothing(decoded, in->error);
    if (sw_slice_is(*format, "pprof"))
        return decode_pprof(in, decoded);
    return sw_slice_is(*format, "jfr") ? decode_jfr(in, decoded) : decode_text(in, decoded);
}

sw_status sw_pyroscope_decode(sw_buffer *body, const sw_pyroscope_sender *sender, const sw_upload_options *options,
                              size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error)
{
    upload in = {.sender = sender,
                 .options = *options,
                 .inflated_bytes_max = inflated_bytes_max,
                 .error = error,
                 .profile = *body};
    *body = (sw_buffer){0};
    *decoded = (sw_decoded){0};
    sw_status status = decode(&in, decoded);
    sw_buffer_free(&in.profile);
    sw_buffer_free(&in.previous);
    sw_buffer_free(&in.config);
    sw_buffer_free(&in.contexts);
    return status;
}
