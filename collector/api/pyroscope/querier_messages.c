#include "api/pyroscope/querier_messages.h"

/* clang-format off */
#define ONE(number, name, kind) {name, number, SW_PROTO_##kind, false, NULL}
#define MANY(number, name, kind) {name, number, SW_PROTO_##kind, true, NULL}
#define ONE_OF(number, name, fields) {name, number, SW_PROTO_MESSAGE, false, fields}
#define MANY_OF(number, name, fields) {name, number, SW_PROTO_MESSAGE, true, fields}
#define CHOICE(number, name, choices) {name, number, SW_PROTO_ENUM, false, choices}
#define FIELDS(...) (const sw_proto_field[]){__VA_ARGS__, {0}}
#define TABLE(name, ...) static const sw_proto_field name[] = {__VA_ARGS__, {0}}

#define RANGE(first) ONE(first, "start", VARINT), ONE((first) + 1, "end", VARINT)
#define SELECTION ONE(1, "profileTypeID", TEXT), ONE(2, "labelSelector", TEXT)

static const sw_proto_field nothing[] = {{0}};

/* pprof's profile, as far as a merged one fills it. */
TABLE(value_type, ONE(1, "type", VARINT), ONE(2, "unit", VARINT));
TABLE(sample, MANY(1, "locationId", UNSIGNED), MANY(2, "value", VARINT));
TABLE(mapping, ONE(1, "id", UNSIGNED), ONE(2, "memoryStart", UNSIGNED), ONE(3, "memoryLimit", UNSIGNED),
      ONE(4, "fileOffset", UNSIGNED), ONE(5, "filename", VARINT), ONE(6, "buildId", VARINT),
      ONE(7, "hasFunctions", FLAG), ONE(8, "hasFilenames", FLAG), ONE(9, "hasLineNumbers", FLAG),
      ONE(10, "hasInlineFrames", FLAG));
TABLE(line, ONE(1, "functionId", UNSIGNED), ONE(2, "line", VARINT));
TABLE(location, ONE(1, "id", UNSIGNED), ONE(2, "mappingId", UNSIGNED), ONE(3, "address", UNSIGNED),
      MANY_OF(4, "line", line));
TABLE(function, ONE(1, "id", UNSIGNED), ONE(2, "name", VARINT), ONE(3, "systemName", VARINT),
      ONE(4, "filename", VARINT), ONE(5, "startLine", VARINT));
TABLE(pprof, MANY_OF(1, "sampleType", value_type), MANY_OF(2, "sample", sample), MANY_OF(3, "mapping", mapping),
      MANY_OF(4, "location", location), MANY_OF(5, "function", function), MANY(6, "stringTable", TEXT),
      ONE(9, "timeNanos", VARINT), ONE(10, "durationNanos", VARINT), ONE_OF(11, "periodType", value_type),
      ONE(12, "period", VARINT), MANY(13, "comment", VARINT));

TABLE(names, MANY(1, "names", TEXT));
TABLE(label, ONE(1, "name", TEXT), ONE(2, "value", TEXT));
TABLE(profile_type, ONE(1, "ID", TEXT), ONE(2, "name", TEXT), ONE(4, "sampleType", TEXT), ONE(5, "sampleUnit", TEXT),
      ONE(6, "periodType", TEXT), ONE(7, "periodUnit", TEXT));
TABLE(point, ONE(1, "value", DOUBLE), ONE(2, "timestamp", VARINT));
TABLE(level, MANY(1, "values", VARINT));
TABLE(flame_graph, MANY(1, "names", TEXT), MANY_OF(2, "levels", level), ONE(3, "total", VARINT),
      ONE(4, "maxSelf", VARINT), ONE(5, "leftTicks", VARINT), ONE(6, "rightTicks", VARINT));
TABLE(merged, ONE_OF(1, "flamegraph", flame_graph), ONE_OF(5, "pprof", FIELDS(ONE_OF(1, "profile", pprof))));

TABLE(stack_selector, MANY_OF(1, "callSite", FIELDS(ONE(1, "name", TEXT))));
TABLE(formats, ONE(0, "PROFILE_FORMAT_UNSPECIFIED", VARINT),
      ONE(SW_QUERIER_FORMAT_FLAME_GRAPH, "PROFILE_FORMAT_FLAMEGRAPH", VARINT), ONE(2, "PROFILE_FORMAT_TREE", VARINT),
      ONE(3, "PROFILE_FORMAT_DOT", VARINT), ONE(SW_QUERIER_FORMAT_PPROF, "PROFILE_FORMAT_PPROF", VARINT));
TABLE(aggregations, ONE(0, "TIME_SERIES_AGGREGATION_TYPE_SUM", VARINT),
      ONE(SW_QUERIER_AVERAGE, "TIME_SERIES_AGGREGATION_TYPE_AVERAGE", VARINT));
TABLE(stacktraces_request, SELECTION, RANGE(3), ONE(5, "maxNodes", VARINT), CHOICE(6, "format", formats),
      ONE_OF(7, "stackTraceSelector", stack_selector), MANY(8, "profileIdSelector", TEXT),
      MANY(10, "traceIdSelector", TEXT), MANY(11, "spanSelector", TEXT));

const sw_connect_messages sw_profile_types_messages = {
    FIELDS(RANGE(1)),
    FIELDS(MANY_OF(1, "profileTypes", profile_type))};
const sw_connect_messages sw_label_names_messages = {
    FIELDS(MANY(1, "matchers", TEXT), RANGE(2)),
    names};
const sw_connect_messages sw_label_values_messages = {
    FIELDS(ONE(1, "name", TEXT), MANY(2, "matchers", TEXT), RANGE(3)),
    names};
const sw_connect_messages sw_series_messages = {
    FIELDS(MANY(1, "matchers", TEXT), MANY(2, "labelNames", TEXT), RANGE(3)),
    FIELDS(MANY_OF(2, "labelsSet", FIELDS(MANY_OF(1, "labels", label))))};
const sw_connect_messages sw_profile_stats_messages = {
    nothing,
    FIELDS(ONE(1, "dataIngested", FLAG), ONE(2, "oldestProfileTime", VARINT), ONE(3, "newestProfileTime", VARINT))};
const sw_connect_messages sw_merge_stacktraces_messages = {
    stacktraces_request,
    merged};
const sw_connect_messages sw_merge_span_profile_messages = {
    FIELDS(SELECTION, MANY(3, "spanSelector", TEXT), RANGE(4), ONE(6, "maxNodes", VARINT), CHOICE(7, "format", formats)),
    merged};
const sw_connect_messages sw_merge_profile_messages = {
    FIELDS(SELECTION, RANGE(3), ONE(5, "maxNodes", VARINT), ONE_OF(6, "stackTraceSelector", stack_selector),
           MANY(7, "profileIdSelector", TEXT), MANY(8, "traceIdSelector", TEXT)),
    pprof};
const sw_connect_messages sw_select_series_messages = {
    FIELDS(SELECTION, RANGE(3), MANY(5, "groupBy", TEXT), ONE(6, "step", DOUBLE), CHOICE(7, "aggregation", aggregations),
           ONE_OF(8, "stackTraceSelector", stack_selector), ONE(9, "limit", VARINT)),
    FIELDS(MANY_OF(1, "series", FIELDS(MANY_OF(1, "labels", label), MANY_OF(2, "points", point))))};
const sw_connect_messages sw_diff_messages = {
    FIELDS(ONE_OF(1, "left", stacktraces_request), ONE_OF(2, "right", stacktraces_request)),
    merged};
const sw_connect_messages sw_feature_flags_messages = {
    nothing,
    FIELDS(MANY_OF(1, "featureFlags", FIELDS(ONE(1, "name", TEXT), ONE(2, "enabled", FLAG))))};
/* clang-format on */
