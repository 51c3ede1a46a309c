#include "api/sentry/reporter_routes.h"

#include "api/collector.h"
#include "crash/envelope_intake.h"
#include "crash/report/form.h"
#include "http/reply.h"
#include "http/upload.h"

#define SERVICE_PREFIX "/service/"
/* A report is worth keeping even if nothing says whose it is. */
#define UNNAMED_SERVICE "unknown"

/* Some senders compress a body and do not say so. */
static sw_status decode_body(const sw_request *request, sw_error *error)
{
    if (request->body->size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the body is empty");
    return sw_decode_inflate(request->body, request->inflated_bytes_max, error);
}

/* A DSN has no place for a parameter, so the service may also be its path's prefix: /service/NAME. */
static sw_slice service_in_url(const sw_request *request)
{
    sw_slice service = sw_request_parameter(request, "service");
    if (service.size || !sw_slice_starts_with(sw_text(request->path), SERVICE_PREFIX))
        return service;
    const char *name = request->path + strlen(SERVICE_PREFIX);
    size_t size = strcspn(name, "/");
    return strstr(name + size, "/api/") ? sw_slice_of(name, size) : service;
}

static sw_status read_head(const sw_request *request, sw_crash_report *report, sw_error *error)
{
    report->arrival_ns = request->now_ns;
    report->key = sw_request_header(request, "Idempotency-Key");
    const sw_slice choices[] = {service_in_url(request), sw_crash_form_product(report), request->path_part,
                                sw_text(UNNAMED_SERVICE)};
    for (size_t i = 0; !report->service.size; i++)
        report->service = choices[i];
    sw_label label;
    sw_slice text;
    for (size_t at = 0; sw_request_next_parameter(request, "label", &at, &text);) {
        SW_TRY(sw_label_parameter_parse(text, &label, error));
        if (!SW_VEC_PUSH(&report->labels, label))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

/* Crashpad repeats some annotations in the URL, and Sentry's users add theirs there. The form's own come later, and so
 * count for more. */
static sw_status read_url_annotations(const sw_request *request, sw_crash_report *report, sw_error *error)
{
    static const char *const names[] = {"product", "version", "guid", "sentry[release]", "sentry[environment]"};
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        sw_label annotation = {sw_text(names[i]), sw_request_parameter(request, names[i])};
        if (annotation.value.size && !SW_VEC_PUSH(&report->annotations, annotation))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_envelope_intake intake_of(const sw_request *request)
{
    sw_collector *collector = request->collector;
    return (sw_envelope_intake){collector->inbox, &collector->ingest, request->tenant,
                                sw_workers_queued(collector->server.workers[SW_ROUTE_REPORT]),
                                sw_request_header(request, "User-Agent")};
}

/* Minidumps. */

static sw_status take_form(const sw_request *request, sw_crash_report *report, sw_report_receipt *receipt,
                           sw_error *error)
{
    SW_TRY(decode_body(request, error));
    SW_TRY(read_url_annotations(request, report, error));
    SW_TRY(
        sw_crash_form_read(sw_request_header(request, "Content-Type"), sw_buffer_slice(request->body), report, error));
    SW_TRY(read_head(request, report, error));
    sw_envelope_intake intake = intake_of(request);
    return sw_report_store(&intake, report, receipt, error);
}

static void put_uuid(sw_buffer *out, const char *digits)
{
    sw_buffer_printf(out, "%.8s-%.4s-%.4s-%.4s-%.12s", digits, digits + 8, digits + 12, digits + 16, digits + 20);
}

/* The client keeps the whole reply as the report's id. */
static sw_status post_form(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_crash_report report = {0};
    sw_report_receipt receipt = {0};
    sw_status status = take_form(request, &report, &receipt, error);
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(receipt.id, id);
    response->content_type = "text/plain";
    bool is_sentry = request->path_part.size > 0;
    if (is_sentry) {
        put_uuid(&response->body, report.event_id.size ? (const char *)report.event_id.data : id);
    } else if (sw_crash_report_annotation(&report, (const char *const[]){"ProductName", NULL}).size) {
        /* Only Mozilla's clients spell it so. */
        sw_buffer_printf(&response->body, "CrashID=bp-");
        put_uuid(&response->body, id);
        sw_buffer_put_byte(&response->body, '\n');
    } else {
        sw_buffer_put(&response->body, sw_text(id));
    }
    sw_crash_report_free(&report);
    return status;
}

static sw_status take_bare_dump(const sw_request *request, sw_crash_report *report, sw_report_receipt *receipt,
                                sw_error *error)
{
    SW_TRY(decode_body(request, error));
    bool is_dry_run = false;
    SW_TRY(sw_request_flag(request, "dry_run", &is_dry_run, error));
    if (is_dry_run)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter dry_run: it is for profiles, and this is a minidump");
    sw_slice name = sw_upload_file_name(request);
    sw_report_file dump = {SW_REPORT_MINIDUMP, name.size ? name : sw_text("minidump.dmp"),
                           sw_buffer_slice(request->body)};
    SW_TRY(sw_crash_report_add_file(report, dump, error));
    if (sw_request_parameter(request, "service").size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the minidump names no service: add service=NAME to the URL");
    SW_TRY(sw_request_time(request, "time", &report->time_ns, error));
    SW_TRY(read_head(request, report, error));
    sw_envelope_intake intake = intake_of(request);
    return sw_report_store(&intake, report, receipt, error);
}

static sw_status post_bare_dump(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_crash_report report = {0};
    sw_report_receipt receipt = {0};
    sw_status status = take_bare_dump(request, &report, &receipt, error);
    sw_crash_report_free(&report);
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_buffer_printf(&response->body, "{\"id\":\"%s\",\"format\":\"minidump\",\"duplicate\":%s,\"warnings\":[]}",
                     sw_identity_format(receipt.id, id), receipt.duplicate ? "true" : "false");
    return status;
}

const sw_route *sw_divert_minidump(const sw_request *request)
{
    static const sw_route route = {.kind = SW_ROUTE_REPORT, .handle = post_bare_dump};
    sw_slice format = sw_request_parameter(request, "format");
    bool is_dump = format.size ? sw_slice_is(format, "minidump")
                               : sw_slice_starts_with(sw_buffer_slice(request->body), SW_MINIDUMP_MAGIC);
    return is_dump ? &route : NULL;
}

/* Sentry's events. */

typedef sw_status envelope_reader(sw_slice body, sw_envelope *envelope, sw_error *error);

static sw_status take_envelope(const sw_request *request, envelope_reader *read, sw_envelope *envelope,
                               sw_response *response, sw_error *error)
{
    SW_TRY(decode_body(request, error));
    SW_TRY(read(sw_buffer_slice(request->body), envelope, error));
    const sw_crash_report *report = &envelope->report;
    SW_TRY(read_head(request, &envelope->report, error));
    sw_envelope_intake intake = intake_of(request);
    bool profiles_shed = false;
    SW_TRY(sw_envelope_store(&intake, envelope, &profiles_shed, error));

    if (profiles_shed && report->files.count == 0)
        sw_response_set_problem(response, SW_HTTP_TOO_MANY_REQUESTS, "the collector is too busy for profiles");
    else if (report->event_id.size)
        sw_buffer_printf(&response->body, "{\"id\":\"%.*s\"}", SW_QUOTE(report->event_id));
    else
        sw_buffer_printf(&response->body, "{}");
    /* The SDK is to hold back profiles, and nothing else. */
    if (profiles_shed)
        response->headers[0] = (sw_header){"X-Sentry-Rate-Limits", "10:profile;profile_chunk;profile_chunk_ui:project"};
    return SW_OK;
}

static sw_status post_read_by(const sw_request *request, envelope_reader *read, sw_response *response, sw_error *error)
{
    sw_envelope envelope = {0};
    sw_status status = take_envelope(request, read, &envelope, response, error);
    sw_envelope_free(&envelope);
    return status;
}

static sw_status post_envelope(const sw_request *request, sw_response *response, sw_error *error)
{
    return post_read_by(request, sw_envelope_read, response, error);
}

static sw_status read_bare_event(sw_slice body, sw_envelope *envelope, sw_error *error)
{
    return sw_crash_report_add_file(&envelope->report, (sw_report_file){SW_REPORT_EVENT, sw_text("event.json"), body},
                                    error);
}

static sw_status post_event(const sw_request *request, sw_response *response, sw_error *error)
{
    return post_read_by(request, read_bare_event, response, error);
}

#define REPORT_ROUTE .method = "POST", .parameters = "*", .kind = SW_ROUTE_REPORT

/* Sentry's SDKs delete a report after any reply, and keep it only if the network failed. To Crashpad and Breakpad all
 * failures are alike, so they get the status. */
static const sw_route routes[] = {
    {REPORT_ROUTE, .path = "/submit", .handle = post_form},
    {REPORT_ROUTE, .path = "/api/{}/minidump", .any_prefix = true, .handle = post_form},
    {REPORT_ROUTE, .path = "/api/{}/envelope", .any_prefix = true, .hangs_up = true, .handle = post_envelope},
    {REPORT_ROUTE, .path = "/api/{}/store", .any_prefix = true, .hangs_up = true, .handle = post_event},
};

const sw_route_group sw_reporter_routes = {routes, SW_COUNT(routes)};
