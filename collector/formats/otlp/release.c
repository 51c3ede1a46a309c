/* Nothing in a request names its release, and v1.10 swapped the numbers of a sample's fields, so that the wrong reading
 * takes values for the indices of attributes. Each reading is therefore tried on every sample, and a request is read
 * only when one of them is left. */
#include "formats/otlp/request.h"

#define V1_7_PROFILE_LOCATION 3
#define V1_8_PROFILE_ATTRIBUTE 12

const sw_otlp_release sw_otlp_current_release = {.name = "v1.10",
                                                 .profile_time = SW_OTLP_PROFILE_TIME,
                                                 .profile_attribute = SW_OTLP_PROFILE_ATTRIBUTE,
                                                 .sample_attribute = SW_OTLP_SAMPLE_ATTRIBUTE,
                                                 .sample_link = SW_OTLP_SAMPLE_LINK,
                                                 .sample_value = SW_OTLP_SAMPLE_VALUE,
                                                 .sample_time = SW_OTLP_SAMPLE_TIME,
                                                 .location_attribute = SW_OTLP_LOCATION_ATTRIBUTE};

static const sw_otlp_release v1_8 = {.name = "v1.8 or v1.9",
                                     .profile_time = SW_OTLP_PROFILE_TIME,
                                     .sample_value = 2,
                                     .sample_attribute = 3,
                                     .sample_link = 4,
                                     .sample_time = SW_OTLP_SAMPLE_TIME,
                                     .location_attribute = SW_OTLP_LOCATION_ATTRIBUTE};

static const sw_otlp_release v1_7 = {.name = "v1.7",
                                     .profile_location = V1_7_PROFILE_LOCATION,
                                     .profile_time = 4,
                                     .sample_value = 3,
                                     .sample_attribute = 4,
                                     .sample_link = 5,
                                     .sample_time = 6,
                                     .location_attribute = 5};

typedef struct {
    const sw_otlp_release *release;
    bool impossible; /* a field has the wrong wire type */
    bool invalid;    /* an index leads nowhere, or values and timestamps cannot be paired */
    bool weightless; /* a sample has neither */
    bool unlikely;   /* it would be valid, but no encoder is known to write it */
    bool explains;   /* its samples use attributes that nothing else does */
} reading;

typedef struct {
    sw_otlp_request *request;
    bool *used_elsewhere; /* by attribute */
    bool readings_differ;
    reading current;
    reading older;
} trial;

static bool is_sized(const sw_otlp_message *message, unsigned number)
{
    return message->fields[number].type == SW_WIRE_BYTES;
}

static bool is_varint(const sw_otlp_message *message, unsigned number)
{
    return sw_otlp_has(message, number) && message->fields[number].type == SW_WIRE_VARINT;
}

static bool has_v1_7_profile(sw_otlp_request *request)
{
    for (size_t i = 0; i < request->profiles.count; i++) {
        sw_otlp_message profile;
        sw_otlp_parse(request, request->profiles.items[i].bytes, &profile);
        if (is_sized(&profile, V1_7_PROFILE_LOCATION) || is_varint(&profile, V1_7_PROFILE_LOCATION) ||
            is_varint(&profile, SW_OTLP_PROFILE_PERIOD_TYPE) || is_sized(&profile, SW_OTLP_PROFILE_PERIOD))
            return true;
    }
    return false;
}

/* It is no fault if the field is something else in the request's release. */
static void mark_used(trial *tried, sw_slice message, unsigned number)
{
    sw_error ignored;
    sw_otlp_request lenient = {.work_left = SIZE_MAX, .error = &ignored};
    uint64_t index;
    for (sw_otlp_list at = sw_otlp_each(&lenient, message, number); sw_otlp_next_number(&at, &index);) {
        if (index < tried->request->tables[SW_OTLP_ATTRIBUTES].count)
            tried->used_elsewhere[index] = true;
    }
}

static void mark_other_uses(trial *tried)
{
    const sw_otlp_request *request = tried->request;
    tried->used_elsewhere[0] = true;
    for (size_t i = 0; i < request->tables[SW_OTLP_MAPPINGS].count; i++)
        mark_used(tried, request->tables[SW_OTLP_MAPPINGS].items[i], SW_OTLP_MAPPING_ATTRIBUTE);
    for (size_t i = 0; i < request->tables[SW_OTLP_LOCATIONS].count; i++)
        mark_used(tried, request->tables[SW_OTLP_LOCATIONS].items[i], SW_OTLP_LOCATION_ATTRIBUTE);
    for (size_t i = 0; i < request->profiles.count; i++) {
        mark_used(tried, request->profiles.items[i].bytes, SW_OTLP_PROFILE_ATTRIBUTE);
        mark_used(tried, request->profiles.items[i].bytes, V1_8_PROFILE_ATTRIBUTE);
    }
}

static size_t count_numbers(sw_otlp_request *request, sw_slice sample, unsigned number, bool fixed)
{
    size_t count = 0;
    uint64_t value;
    sw_otlp_list at = sw_otlp_each(request, sample, number);
    for (at.fixed = fixed; sw_otlp_next_number(&at, &value);)
        count++;
    return count;
}

static void try_reading(trial *tried, reading *way, sw_slice bytes, const sw_otlp_message *sample)
{
    sw_otlp_request *request = tried->request;
    const sw_otlp_release *release = way->release;
    way->impossible |= is_sized(sample, release->sample_link);
    uint64_t link = sample->fields[release->sample_link].value;
    way->invalid |= link > 0 && link >= request->tables[SW_OTLP_LINKS].count;
    size_t values = count_numbers(request, bytes, release->sample_value, false);
    size_t times = count_numbers(request, bytes, release->sample_time, true);
    way->invalid |= values > 1 && times > 0 && values != times;
    way->weightless |= values == 0 && times == 0;

    uint64_t index;
    for (sw_otlp_list at = sw_otlp_each(request, bytes, release->sample_attribute); sw_otlp_next_number(&at, &index);) {
        if (index >= request->tables[SW_OTLP_ATTRIBUTES].count)
            way->invalid = true;
        else
            way->explains |= !tried->used_elsewhere[index];
    }
    /* An encoder packs all its lists or none. */
    way->unlikely |= sw_otlp_has(sample, release->sample_value) && sw_otlp_has(sample, release->sample_attribute) &&
                     is_sized(sample, release->sample_value) != is_sized(sample, release->sample_attribute);
}

static void try_samples(trial *tried)
{
    sw_otlp_request *request = tried->request;
    for (size_t i = 0; i < request->profiles.count; i++) {
        sw_slice bytes;
        for (sw_otlp_list at = sw_otlp_each(request, request->profiles.items[i].bytes, SW_OTLP_PROFILE_SAMPLE);
             sw_otlp_next_bytes(&at, &bytes);) {
            sw_otlp_message sample;
            sw_otlp_parse(request, bytes, &sample);
            for (unsigned number = SW_OTLP_SAMPLE_ATTRIBUTE; number <= SW_OTLP_SAMPLE_VALUE; number++)
                tried->readings_differ |= sw_otlp_has(&sample, number);
            try_reading(tried, &tried->current, bytes, &sample);
            try_reading(tried, &tried->older, bytes, &sample);
            if (request->status == SW_OK && (tried->current.impossible || tried->older.impossible))
                return;
        }
    }
}

/* NULL if nothing tells them apart. Where both are faulty, the current one goes on to say what the fault is. */
static const sw_otlp_release *choose(const trial *tried)
{
    const reading *current = &tried->current;
    const reading *older = &tried->older;
    if (!tried->readings_differ || older->impossible)
        return current->release;
    if (current->impossible)
        return older->release;
    if (older->invalid || older->weightless)
        return current->release;
    if (current->invalid)
        return older->release;
    if (current->weightless)
        return current->explains && !older->explains ? NULL : older->release;
    if (current->unlikely != older->unlikely)
        return current->unlikely ? older->release : current->release;
    if (current->explains != older->explains)
        return current->explains ? current->release : older->release;
    return NULL;
}

void sw_otlp_identify(sw_otlp_request *request)
{
    request->release = &sw_otlp_current_release;
    if (request->status != SW_OK || request->profiles.count == 0)
        return;
    if (!request->has_dictionary) {
        SW_OTLP_FAIL(request, SW_ERR_MALFORMED,
                     "the request has no dictionary, as in opentelemetry-proto v1.6 and older, which are not read; "
                     "v1.7 and later are");
        return;
    }
    if (has_v1_7_profile(request)) {
        request->release = &v1_7;
        return;
    }

    trial tried = {.request = request, .current.release = &sw_otlp_current_release, .older.release = &v1_8};
    if (!(tried.used_elsewhere = sw_alloc(request->tables[SW_OTLP_ATTRIBUTES].count + 1, sizeof(bool)))) {
        sw_otlp_fail_memory(request);
        return;
    }
    mark_other_uses(&tried);
    try_samples(&tried);
    sw_free(tried.used_elsewhere);
    const sw_otlp_release *chosen = choose(&tried);
    if (chosen)
        request->release = chosen;
    else
        SW_OTLP_FAIL(request, SW_ERR_MALFORMED,
                     "the samples could follow opentelemetry-proto v1.8 or v1.9 as well as v1.10, which differ in "
                     "their values; send v1.10 with `values` in the samples, or JSON");
}
