#include "crash/report/sentry_envelope.h"

#include "formats/sentry/values.h"
#include "model/validate.h"

static sw_slice take_line(sw_cursor *in)
{
    const uint8_t *end = memchr(in->next, '\n', sw_cursor_left(in));
    sw_slice line = sw_cursor_bytes(in, end ? (size_t)(end - in->next) : sw_cursor_left(in));
    sw_cursor_bytes(in, end != NULL);
    return line;
}

static void skip_line_ends(sw_cursor *in)
{
    while (sw_cursor_left(in) && (*in->next == '\n' || *in->next == '\r'))
        in->next++;
}

static sw_slice keep(sw_envelope *envelope, sw_json value)
{
    sw_slice kept = sw_arena_copy(&envelope->report.arena, sw_sentry_text(value));
    if (!kept.data && value.document)
        sw_json_fail_memory(value.document);
    return kept;
}

static sw_status read_header(sw_cursor *in, sw_envelope *envelope, sw_error *error)
{
    sw_json_document document;
    sw_json header = sw_json_open(&document, take_line(in), 0, error);
    if (sw_json_expect(header, SW_JSON_OBJECT)) {
        envelope->stated_event_id = keep(envelope, sw_json_get(header, "event_id"));
        envelope->sent_at = keep(envelope, sw_json_get(header, "sent_at"));
    }
    SW_TRY(sw_json_close(&document));
    return sw_crash_report_set_event_id(&envelope->report, envelope->stated_event_id) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status take_payload(sw_cursor *in, int64_t length, sw_slice *payload, sw_error *error)
{
    if (length == SW_ABSENT) {
        *payload = take_line(in);
        return SW_OK;
    }
    if (length < 0 || (uint64_t)length > sw_cursor_left(in))
        return SW_FAIL(error, SW_ERR_MALFORMED, "its length is %lld, but %zu bytes are left", (long long)length,
                       sw_cursor_left(in));
    *payload = sw_cursor_bytes(in, (uint64_t)length);
    if (sw_cursor_left(in) && *in->next != '\n' && *in->next != '\r')
        return SW_FAIL(error, SW_ERR_MALFORMED, "no line end follows its %lld bytes", (long long)length);
    return SW_OK;
}

static sw_status add_item(sw_envelope *envelope, sw_json header, sw_slice payload, sw_error *error)
{
    sw_json type = sw_json_get(header, "type");
    sw_report_file file = {SW_REPORT_EVENT, sw_text("event.json"), payload};
    if (sw_json_is(type, "profile") || sw_json_is(type, "profile_chunk"))
        return SW_VEC_PUSH(&envelope->profiles, payload) ? SW_OK : SW_FAIL_MEMORY(error);
    if (sw_json_is(type, "session") || sw_json_is(type, "sessions"))
        return SW_VEC_PUSH(&envelope->sessions, payload) ? SW_OK : SW_FAIL_MEMORY(error);
    if (sw_json_is(type, "transaction"))
        envelope->transaction = payload;
    if (sw_json_is(type, "attachment")) {
        bool is_dump = sw_json_is(sw_json_get(header, "attachment_type"), "event.minidump");
        file.kind = is_dump ? SW_REPORT_MINIDUMP : SW_REPORT_ATTACHMENT;
        file.name = keep(envelope, sw_json_get(header, "filename"));
    } else if (!sw_json_is(type, "event")) {
        return SW_OK;
    }
    return sw_crash_report_add_file(&envelope->report, file, error);
}

static sw_status read_item(sw_cursor *in, sw_envelope *envelope, sw_error *error)
{
    sw_json_document document;
    sw_json header = sw_json_open(&document, take_line(in), 0, error);
    sw_json_expect(header, SW_JSON_OBJECT);
    int64_t length = sw_json_integer(sw_json_get(header, "length"), SW_ABSENT);
    sw_slice payload = {0};
    sw_status status = document.status;
    if (status == SW_OK)
        status = take_payload(in, length, &payload, error);
    if (status == SW_OK)
        status = add_item(envelope, header, payload, error);
    sw_status closed = sw_json_close(&document);
    return closed == SW_OK ? status : closed;
}

sw_status sw_envelope_read(sw_slice body, sw_envelope *envelope, sw_error *error)
{
    sw_cursor in = sw_cursor_over(body);
    skip_line_ends(&in);
    SW_TRY_AT(read_header(&in, envelope, error), error, "the envelope's header");
    for (size_t number = 1; skip_line_ends(&in), sw_cursor_left(&in); number++) {
        size_t offset = body.size - sw_cursor_left(&in);
        SW_TRY(sw_empty_records_check_count(number, error)); /* only such items come in millions */
        SW_TRY_AT(read_item(&in, envelope, error), error, "envelope item %zu, at byte %zu", number, offset);
    }
    return SW_OK;
}

void sw_envelope_free(sw_envelope *envelope)
{
    sw_crash_report_free(&envelope->report);
    SW_VEC_FREE(&envelope->profiles);
    SW_VEC_FREE(&envelope->sessions);
}
