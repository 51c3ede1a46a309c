#include "formats/pyroscope/push.h"

#include "encoding/protobuf/from_json.h"
#include "encoding/protobuf/wire.h"
#include "formats/empty_records.h"
#include "formats/pyroscope/ingest.h"
#include "model/profile_type.h"

enum {
    REQUEST_SERIES = 1,
    SERIES_LABEL = 1,
    SERIES_SAMPLE = 2,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    SAMPLE_PROFILE = 1,
    SAMPLE_ID = 2
};

static const sw_proto_field label_fields[] = {
    {"name", LABEL_NAME, SW_PROTO_TEXT, false, NULL}, {"value", LABEL_VALUE, SW_PROTO_TEXT, false, NULL}, {0}};
static const sw_proto_field sample_fields[] = {
    {"rawProfile", SAMPLE_PROFILE, SW_PROTO_BASE64, false, NULL}, {"ID", SAMPLE_ID, SW_PROTO_TEXT, false, NULL}, {0}};
static const sw_proto_field series_fields[] = {{"labels", SERIES_LABEL, SW_PROTO_MESSAGE, true, label_fields},
                                               {"samples", SERIES_SAMPLE, SW_PROTO_MESSAGE, true, sample_fields},
                                               {0}};
static const sw_proto_field request_fields[] = {{"series", REQUEST_SERIES, SW_PROTO_MESSAGE, true, series_fields}, {0}};

typedef struct {
    const sw_upload_options *request_options;
    size_t inflated_bytes_max;
    sw_error *error;
    sw_decoded *last;
    size_t profile_count;
    size_t inflated_bytes;

    /* Of the series being read. */
    sw_upload_options options;
    sw_label labels[SW_LABELS_MAX];
} reader;

/* Takes the next field of this number, which must be a string or a message. */
static bool next_sized(sw_cursor *at, unsigned number, sw_slice *bytes)
{
    for (sw_wire_field field; sw_wire_next(at, &field);) {
        if (field.number != number)
            continue;
        if (field.type != SW_WIRE_BYTES)
            sw_cursor_fail(at);
        *bytes = field.bytes;
        return !at->failed;
    }
    return false;
}

static sw_status check_end(const reader *in, const sw_cursor *at)
{
    return at->failed ? SW_FAIL(in->error, SW_ERR_MALFORMED, "it is cut short, or is not encoded as a PushRequest is")
                      : SW_OK;
}

static sw_status read_member(const reader *in, sw_slice message, unsigned number, sw_slice *bytes)
{
    *bytes = sw_text("");
    sw_cursor at = sw_cursor_over(message);
    while (next_sized(&at, number, bytes))
        continue;
    return check_end(in, &at);
}

static sw_status read_labels(reader *in, sw_slice series)
{
    in->options = *in->request_options;
    in->options.format = sw_text("pprof");
    in->options.labels = in->labels;
    in->options.label_count = 0;
    in->options.service = sw_text("unknown_service");
    sw_cursor at = sw_cursor_over(series);
    for (sw_slice pair; next_sized(&at, SERIES_LABEL, &pair);) {
        sw_label label;
        SW_TRY(read_member(in, pair, LABEL_NAME, &label.name));
        SW_TRY(read_member(in, pair, LABEL_VALUE, &label.value));
        if (sw_slice_is(label.name, "__name__"))
            in->options.profile = label.value;
        /* Most senders leave this out and send amounts, so its absence does not ask for subtraction. */
        if (sw_slice_is(label.name, "__delta__"))
            in->options.cumulative = sw_slice_is(label.value, "true");
        if (sw_slice_is(label.name, SW_SERVICE_LABEL) && label.value.size)
            in->options.service = label.value;
        if (!sw_pyroscope_keeps_label(label.name) || label.value.size == 0)
            continue;
        if (in->options.label_count == SW_LABELS_MAX)
            return SW_FAIL(in->error, SW_ERR_LIMIT, "it has more than the limit of %d labels", SW_LABELS_MAX);
        /* Each of the series' profiles gets a copy. What lies past twice the limit would be cut from it anyway. */
        label.value.size = SW_MIN(label.value.size, (size_t)2 * SW_LABEL_VALUE_BYTES_MAX);
        in->labels[in->options.label_count++] = label;
    }
    in->options.profile.size = SW_MIN(in->options.profile.size, (size_t)2 * SW_LABEL_VALUE_BYTES_MAX);
    in->options.service.size = SW_MIN(in->options.service.size, (size_t)2 * SW_LABEL_VALUE_BYTES_MAX);
    return check_end(in, &at);
}

/* Examples and scripts reuse one id, so it names an upload only together with all else that was sent. */
static sw_identity key_of(const reader *in, sw_slice id, sw_identity content)
{
    if (in->options.idempotency_key.size)
        return sw_identity_add_number(sw_identity_add((sw_identity){0}, in->options.idempotency_key),
                                      (int64_t)in->profile_count);
    if (id.size == 0)
        return (sw_identity){0};
    sw_identity key = sw_identity_add(sw_identity_add(content, id), in->options.profile);
    for (size_t i = 0; i < in->options.label_count; i++)
        key = sw_identity_add(sw_identity_add(key, in->labels[i].name), in->labels[i].value);
    return sw_identity_add_number(key, in->options.cumulative);
}

static sw_status decode_profile(reader *in, sw_slice profile, sw_slice id, sw_decoded *decoded)
{
    sw_buffer bytes = {0};
    sw_buffer_put(&bytes, profile);
    if (bytes.failed)
        return SW_FAIL_MEMORY(in->error);
    SW_TRY(sw_decode_read(&bytes, &in->options, in->inflated_bytes_max, decoded, in->error));
    if ((in->inflated_bytes += decoded->input.size) > in->inflated_bytes_max)
        return SW_FAIL(in->error, SW_ERR_LIMIT,
                       "the profiles so far inflate to more than the limit of %zu bytes (--max-inflated)",
                       in->inflated_bytes_max);
    sw_recording *recording = decoded->recording;
    sw_slice name = in->options.profile;
    sw_profile_types_state(recording, name.size ? name : sw_profile_name_guess(&recording->layout, NULL));
    recording->key = key_of(in, id, decoded->content);
    return sw_decode_finish(decoded, &in->options, in->error);
}

static sw_status read_sample(reader *in, sw_slice sample)
{
    sw_slice profile;
    sw_slice id;
    SW_TRY(read_member(in, sample, SAMPLE_PROFILE, &profile));
    SW_TRY(read_member(in, sample, SAMPLE_ID, &id));
    if (profile.size == 0)
        return SW_OK;
    if (in->profile_count == SW_RECORDINGS_PER_UPLOAD_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "the request has more than the limit of %d profiles",
                       SW_RECORDINGS_PER_UPLOAD_MAX);
    if (in->profile_count++ > 0) {
        SW_TRY(sw_decoded_append(in->last, &(sw_decoded){0}, in->error));
        in->last = in->last->next;
    }
    return decode_profile(in, profile, id, in->last);
}

static sw_status read_each(reader *in, sw_slice message, unsigned number, const char *name,
                           sw_status (*read)(reader *, sw_slice))
{
    sw_cursor at = sw_cursor_over(message);
    sw_slice bytes;
    for (size_t count = 1; sw_cursor_left(&at) > 0; count++) {
        SW_TRY_AT(next_sized(&at, number, &bytes) ? read(in, bytes) : check_end(in, &at), in->error, "%s %zu", name,
                  count);
    }
    return SW_OK;
}

static sw_status read_series(reader *in, sw_slice series)
{
    SW_TRY(read_labels(in, series));
    return read_each(in, series, SERIES_SAMPLE, "profile", read_sample);
}

sw_status sw_pyroscope_push_decode(sw_slice message, bool is_json, const sw_upload_options *options,
                                   size_t inflated_bytes_max, sw_decoded *decoded, sw_error *error)
{
    *decoded = (sw_decoded){0};
    SW_TRY(sw_empty_records_check(message, error));
    reader in = {.request_options = options, .inflated_bytes_max = inflated_bytes_max, .error = error, .last = decoded};
    sw_buffer wire = {0};
    sw_status status = is_json ? sw_proto_from_json(message, request_fields, &wire, error) : SW_OK;
    if (status == SW_OK)
        status = read_each(&in, is_json ? sw_buffer_slice(&wire) : message, REQUEST_SERIES, "series", read_series);
    sw_buffer_free(&wire);
    return status == SW_OK && in.profile_count == 0 ? sw_decoded_hold_nothing(decoded, error) : status;
}
