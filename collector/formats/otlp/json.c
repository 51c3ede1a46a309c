#include "formats/otlp/json.h"

#include "encoding/protobuf/from_json.h"
#include "formats/otlp/request.h"

/* clang-format off */
#define ONE(name, number, kind) {name, number, SW_PROTO_##kind, false, NULL}
#define LIST(name, number, kind) {name, number, SW_PROTO_##kind, true, NULL}
#define MESSAGE(name, number, fields) {name, number, SW_PROTO_MESSAGE, false, fields}
#define MESSAGES(name, number, fields) {name, number, SW_PROTO_MESSAGE, true, fields}
#define SCALARS \
    ONE("stringValue", SW_OTLP_ANY_TEXT, TEXT), ONE("boolValue", SW_OTLP_ANY_FLAG, FLAG), \
    ONE("intValue", SW_OTLP_ANY_INTEGER, VARINT), ONE("doubleValue", SW_OTLP_ANY_REAL, DOUBLE), \
    ONE("stringValueStrindex", SW_OTLP_ANY_TEXT_INDEX, VARINT)

static const sw_proto_field scalar[] = {SCALARS, {0}};
static const sw_proto_field array[] = {MESSAGES("values", SW_OTLP_ARRAY_VALUE, scalar), {0}};
static const sw_proto_field any_value[] = {SCALARS, MESSAGE("arrayValue", SW_OTLP_ANY_ARRAY, array), {0}};
static const sw_proto_field key_value[] = {
    ONE("key", SW_OTLP_PAIR_KEY, TEXT),
    MESSAGE("value", SW_OTLP_PAIR_VALUE, any_value),
    ONE("keyStrindex", SW_OTLP_PAIR_KEY_INDEX, VARINT),
    {0}};
static const sw_proto_field attribute[] = {
    ONE("keyStrindex", SW_OTLP_PAIR_KEY, VARINT),
    MESSAGE("value", SW_OTLP_PAIR_VALUE, any_value),
    ONE("unitStrindex", SW_OTLP_ATTRIBUTE_UNIT, VARINT),
    {0}};
static const sw_proto_field mapping[] = {
    ONE("memoryStart", SW_OTLP_MAPPING_START, VARINT),
    ONE("fileOffset", SW_OTLP_MAPPING_OFFSET, VARINT),
    ONE("filenameStrindex", SW_OTLP_MAPPING_FILE, VARINT),
    LIST("attributeIndices", SW_OTLP_MAPPING_ATTRIBUTE, VARINT),
    {0}};
static const sw_proto_field line[] = {
    ONE("functionIndex", SW_OTLP_LINE_FUNCTION, VARINT),
    ONE("line", SW_OTLP_LINE_NUMBER, VARINT),
    ONE("column", SW_OTLP_LINE_COLUMN, VARINT),
    {0}};
/* Lists had singular names until v1.9. */
static const sw_proto_field location[] = {
    ONE("mappingIndex", SW_OTLP_LOCATION_MAPPING, VARINT),
    ONE("address", SW_OTLP_LOCATION_ADDRESS, VARINT),
    MESSAGES("lines", SW_OTLP_LOCATION_LINE, line),
    MESSAGES("line", SW_OTLP_LOCATION_LINE, line),
    LIST("attributeIndices", SW_OTLP_LOCATION_ATTRIBUTE, VARINT),
    {0}};
static const sw_proto_field function[] = {
    ONE("nameStrindex", SW_OTLP_FUNCTION_NAME, VARINT),
    ONE("systemNameStrindex", SW_OTLP_FUNCTION_SYSTEM_NAME, VARINT),
    ONE("filenameStrindex", SW_OTLP_FUNCTION_FILE, VARINT),
    ONE("startLine", SW_OTLP_FUNCTION_START_LINE, VARINT),
    {0}};
static const sw_proto_field span_link[] = {
    ONE("traceId", SW_OTLP_LINK_TRACE, TRACE_ID),
    ONE("spanId", SW_OTLP_LINK_SPAN, TRACE_ID),
    {0}};
static const sw_proto_field stack[] = {LIST("locationIndices", SW_OTLP_STACK_LOCATION, VARINT), {0}};
static const sw_proto_field dictionary[] = {
    MESSAGES("mappingTable", SW_OTLP_MAPPINGS, mapping),
    MESSAGES("locationTable", SW_OTLP_LOCATIONS, location),
    MESSAGES("functionTable", SW_OTLP_FUNCTIONS, function),
    MESSAGES("linkTable", SW_OTLP_LINKS, span_link),
    LIST("stringTable", SW_OTLP_STRINGS, TEXT),
    MESSAGES("attributeTable", SW_OTLP_ATTRIBUTES, attribute),
    MESSAGES("stackTable", SW_OTLP_STACKS, stack),
    {0}};
static const sw_proto_field value_type[] = {
    ONE("typeStrindex", SW_OTLP_TYPE_NAME, VARINT),
    ONE("unitStrindex", SW_OTLP_TYPE_UNIT, VARINT),
    {0}};
static const sw_proto_field sample[] = {
    ONE("stackIndex", SW_OTLP_SAMPLE_STACK, VARINT),
    LIST("attributeIndices", SW_OTLP_SAMPLE_ATTRIBUTE, VARINT),
    ONE("linkIndex", SW_OTLP_SAMPLE_LINK, VARINT),
    LIST("values", SW_OTLP_SAMPLE_VALUE, VARINT),
    LIST("timestampsUnixNano", SW_OTLP_SAMPLE_TIME, FIXED64),
    {0}};
static const sw_proto_field profile[] = {
    MESSAGE("sampleType", SW_OTLP_PROFILE_TYPE, value_type),
    MESSAGES("samples", SW_OTLP_PROFILE_SAMPLE, sample),
    MESSAGES("sample", SW_OTLP_PROFILE_SAMPLE, sample),
    ONE("timeUnixNano", SW_OTLP_PROFILE_TIME, FIXED64),
    ONE("durationNano", SW_OTLP_PROFILE_DURATION, VARINT),
    MESSAGE("periodType", SW_OTLP_PROFILE_PERIOD_TYPE, value_type),
    ONE("period", SW_OTLP_PROFILE_PERIOD, VARINT),
    LIST("attributeIndices", SW_OTLP_PROFILE_ATTRIBUTE, VARINT),
    {0}};
static const sw_proto_field scope[] = {MESSAGES("attributes", SW_OTLP_SCOPE_ATTRIBUTE, key_value), {0}};
static const sw_proto_field scope_profiles[] = {
    MESSAGE("scope", SW_OTLP_GROUP_OWNER, scope),
    MESSAGES("profiles", SW_OTLP_GROUP_MEMBER, profile),
    {0}};
static const sw_proto_field resource[] = {MESSAGES("attributes", SW_OTLP_RESOURCE_ATTRIBUTE, key_value), {0}};
static const sw_proto_field resource_profiles[] = {
    MESSAGE("resource", SW_OTLP_GROUP_OWNER, resource),
    MESSAGES("scopeProfiles", SW_OTLP_GROUP_MEMBER, scope_profiles),
    {0}};
static const sw_proto_field request[] = {
    MESSAGES("resourceProfiles", SW_OTLP_REQUEST_RESOURCE, resource_profiles),
    MESSAGE("dictionary", SW_OTLP_REQUEST_DICTIONARY, dictionary),
    {0}};
/* clang-format on */

static sw_json either(sw_json object, const char *name, const char *other_name)
{
    sw_json found = sw_json_get(object, name);
    return found.at ? found : sw_json_get(object, other_name);
}

bool sw_otlp_json_recognises(const sw_json_outline *outline)
{
    return sw_json_outline_has(outline, "resourceProfiles", SW_JSON_ARRAY) ||
           sw_json_outline_has(outline, "resource_profiles", SW_JSON_ARRAY);
}

/* Before v1.8 a profile had a list of sample types. */
static bool is_before_v1_8(sw_slice json)
{
    sw_json_document document;
    sw_json root = sw_json_open_unchecked(&document, json);
    sw_json resources = either(root, "resourceProfiles", "resource_profiles");
    sw_json scopes = either(sw_json_first(resources), "scopeProfiles", "scope_profiles");
    sw_json first = sw_json_first(sw_json_get(sw_json_first(scopes), "profiles"));
    bool has_list = sw_json_kind_of(either(first, "sampleType", "sample_type")) == SW_JSON_ARRAY;
    sw_json_close(&document);
    return has_list;
}

sw_status sw_otlp_json_to_wire(sw_slice json, sw_buffer *wire, sw_error *error)
{
    sw_status status = sw_proto_from_json(json, request, wire, error);
    if (status == SW_ERR_MALFORMED && is_before_v1_8(json))
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "its sampleType is a list, as in opentelemetry-proto v1.7 and older, whose JSON is not read; "
                       "that of v1.8 and later is");
    return status;
}
