#include "formats/otlp/otlp.h"

#include "formats/decode.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profile.h"

typedef struct {
    sw_otlp_request request;
    sw_decoded *last;
    size_t recording_count;
    bool samples_may_name_services;
    SW_VEC(sw_otlp_sample) samples; /* of the profile being read */
} reader;

static void add_recording(reader *in, const sw_otlp_profile *profile, const sw_otlp_sample *samples, size_t count)
{
    sw_otlp_request *request = &in->request;
    if (in->recording_count == SW_RECORDINGS_PER_UPLOAD_MAX) {
        SW_OTLP_FAIL(request, SW_ERR_LIMIT, "split by service, the request has more than the limit of %d profiles",
                     SW_RECORDINGS_PER_UPLOAD_MAX);
        return;
    }
    if (in->recording_count++ > 0) {
        sw_decoded added = {.recording = sw_recording_create()};
        if (!added.recording || sw_decoded_append(in->last, &added, request->error) != SW_OK) {
            sw_decoded_free(&added);
            sw_otlp_fail_memory(request);
            return;
        }
        in->last->next->recording->layout.format = in->last->recording->layout.format;
        in->last = in->last->next;
    }
    sw_otlp_read_profile(request, profile, samples, count, in->last->recording);
    sw_interner_drop_indexes(&in->last->recording->interner);
}

static int by_service(const void *a, const void *b)
{
    const sw_otlp_sample *left = a;
    const sw_otlp_sample *right = b;
    int order = sw_slice_compare(left->service, right->service);
    return order ? order : SW_ORDER(left->number, right->number);
}

static void find_samples(reader *in, const sw_otlp_profile *profile)
{
    sw_otlp_request *request = &in->request;
    in->samples.count = 0;
    sw_otlp_sample sample = {0};
    for (sw_otlp_list at = sw_otlp_each(request, profile->bytes, SW_OTLP_PROFILE_SAMPLE);
         sw_otlp_next_bytes(&at, &sample.bytes);) {
        sample.number++;
        if (in->samples_may_name_services)
            sample.service =
                sw_otlp_find_text(request, sample.bytes, request->release->sample_attribute, "service.name");
        sw_otlp_charge(request, sample.service.size);
        if (request->status != SW_OK)
            sw_error_locate(request->error, "sample %zu", sample.number);
        else if (!SW_VEC_PUSH(&in->samples, sample))
            sw_otlp_fail_memory(request);
    }
    if (in->samples_may_name_services && request->status == SW_OK)
        SW_VEC_SORT(&in->samples, by_service);
}

static void read_profile(reader *in, const sw_otlp_profile *profile)
{
    find_samples(in, profile);
    const sw_otlp_sample *samples = in->samples.items;
    /* A level without samples is a level of 0, so an empty profile is kept if it says of what. */
    sw_otlp_message message;
    sw_otlp_parse(&in->request, profile->bytes, &message);
    if (in->samples.count == 0 && sw_otlp_bytes(&in->request, &message, SW_OTLP_PROFILE_TYPE).size > 0)
        add_recording(in, profile, NULL, 0);
    for (size_t first = 0, end = 0; first < in->samples.count && in->request.status == SW_OK; first = end) {
        while (end < in->samples.count && sw_slice_equal(samples[end].service, samples[first].service))
            end++;
        add_recording(in, profile, samples + first, end - first);
    }
}

static bool dictionary_names_services(sw_otlp_request *request)
{
    for (size_t i = 0; i < request->tables[SW_OTLP_ATTRIBUTES].count && request->status == SW_OK; i++) {
        if (sw_slice_is(sw_otlp_attribute(request, i).key, "service.name"))
            return true;
        if (request->status != SW_OK)
            sw_error_locate(request->error, "attribute %zu of the dictionary", i);
    }
    return false;
}

static sw_status read_request(sw_slice input, bool is_current, sw_decoded *first, sw_error *error)
{
    reader in = {.last = first};
    sw_otlp_request *request = &in.request;
    sw_otlp_request_open(request, input, error);
    request->release = &sw_otlp_current_release;
    if (!is_current || !request->has_dictionary)
        sw_otlp_identify(request);
    in.samples_may_name_services = request->profiles.count > 0 && dictionary_names_services(request);
    for (size_t i = 0; i < request->profiles.count && request->status == SW_OK; i++) {
        const sw_otlp_profile *profile = &request->profiles.items[i];
        read_profile(&in, profile);
        if (request->status != SW_OK)
            sw_error_locate(error, "resource %zu, profile %zu", profile->resource_number, profile->number);
        if (request->status != SW_OK && !is_current)
            sw_error_locate(error, "read as %s", request->release->name);
    }
    sw_otlp_request_free(request);
    SW_VEC_FREE(&in.samples);
    if (request->status != SW_OK || in.recording_count > 0)
        return request->status;
    first->recording->holds_nothing = true;
    return sw_recording_set_label(first->recording, sw_text(SW_SERVICE_LABEL), sw_text("unknown_service"), error);
}

static sw_status read_protobuf(sw_slice input, sw_decoded *first, sw_error *error)
{
    return read_request(input, false, first, error);
}

static sw_status read_json(sw_slice input, sw_decoded *first, sw_error *error)
{
    sw_buffer wire = {0};
    sw_status status = sw_otlp_json_to_wire(input, &wire, error);
    if (status == SW_OK)
        status = read_request(sw_buffer_slice(&wire), true, first, error);
    sw_buffer_free(&wire);
    return status;
}

/* Nothing but resources and a dictionary, which is nothing but tables, among them strings. */
static bool recognises(sw_slice input)
{
    bool has_strings = false;
    sw_cursor at = sw_cursor_over(input);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number > SW_OTLP_REQUEST_DICTIONARY || field.type != SW_WIRE_BYTES)
            return false;
        sw_cursor tables = sw_cursor_over(field.number == SW_OTLP_REQUEST_DICTIONARY ? field.bytes : sw_text(""));
        for (sw_wire_field entry; sw_wire_next(&tables, &entry);) {
            if (entry.type != SW_WIRE_BYTES)
                return false;
            has_strings |= entry.number == SW_OTLP_STRINGS;
        }
    }
    return has_strings;
}

const sw_format sw_format_otlp = {.name = "otlp", .recognises = recognises, .read_several = read_protobuf};
const sw_format sw_format_otlp_json = {
    .name = "otlp", .recognises_json = sw_otlp_json_recognises, .read_several = read_json};
