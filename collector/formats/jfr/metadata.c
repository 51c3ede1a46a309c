/* A chunk describes its types in a list of strings and a tree of elements, like XML. Only the elements "class", and
 * their children "field", matter here. */
#include "formats/jfr/chunk.h"

#include <inttypes.h>

#include "base/quantity.h"

#define ID_DIGITS_MAX 20

typedef struct {
    sw_jfr_chunk *chunk;
    sw_cursor at;
    SW_VEC(sw_slice) strings;
    sw_buffer scratch;
    sw_error *error;
} reader;

typedef struct {
    sw_slice tag;
    sw_slice name;
    sw_slice id; /* a class's own, or that of a field's class */
    bool pooled;
    bool array;
} element;

static sw_jfr_role role_of(sw_slice name)
{
    static const struct {
        const char *name;
        sw_jfr_role role;
    } roles[] = {
        {"startTime", SW_JFR_START_TIME},
        {"duration", SW_JFR_DURATION},
        {"eventThread", SW_JFR_THREAD},
        {"sampledThread", SW_JFR_THREAD},
        {"stackTrace", SW_JFR_STACK_TRACE},
        {"state", SW_JFR_STATE},
        {"samples", SW_JFR_SAMPLES},
        {"lostSamples", SW_JFR_SAMPLES},
        {"samplingPeriod", SW_JFR_SAMPLING_PERIOD},
        {"tlabSize", SW_JFR_TLAB_SIZE},
        {"allocationSize", SW_JFR_SIZE},
        {"weight", SW_JFR_SIZE},
        {"size", SW_JFR_SIZE},
        {"objectClass", SW_JFR_CLASS},
        {"monitorClass", SW_JFR_CLASS},
        {"parkedClass", SW_JFR_CLASS},
        {"type", SW_JFR_CLASS},
        {"previousOwner", SW_JFR_PREVIOUS_OWNER},
        {"sumOfPauses", SW_JFR_SUM_OF_PAUSES},
        {"id", SW_JFR_ID},
        {"name", SW_JFR_NAME},
        {"string", SW_JFR_NAME},
        {"value", SW_JFR_VALUE},
        {"contextId", SW_JFR_CONTEXT_ID},
        {"spanId", SW_JFR_SPAN_ID},
        {"spanName", SW_JFR_SPAN_NAME},
        {"traceIdHi", SW_JFR_TRACE_ID_HIGH},
        {"traceIdLo", SW_JFR_TRACE_ID_LOW},
        {"truncated", SW_JFR_TRUNCATED},
        {"frames", SW_JFR_CODE_FRAMES},
        {"method", SW_JFR_METHOD},
        {"lineNumber", SW_JFR_LINE},
        {"osName", SW_JFR_OS_NAME},
        {"osThreadId", SW_JFR_OS_THREAD_ID},
        {"javaName", SW_JFR_JAVA_NAME},
        {"javaThreadId", SW_JFR_JAVA_THREAD_ID},
    };
    for (size_t i = 0; i < SW_COUNT(roles); i++) {
        if (sw_slice_is(name, roles[i].name))
            return roles[i].role;
    }
    return SW_JFR_NO_ROLE;
}

static sw_jfr_shape shape_of(sw_slice name)
{
    static const struct {
        const char *name;
        sw_jfr_shape shape;
    } shapes[] = {
        {"boolean", SW_JFR_IS_BYTE},  {"byte", SW_JFR_IS_BYTE},     {"char", SW_JFR_IS_INTEGER},
        {"short", SW_JFR_IS_INTEGER}, {"int", SW_JFR_IS_INTEGER},   {"long", SW_JFR_IS_INTEGER},
        {"float", SW_JFR_IS_FLOAT},   {"double", SW_JFR_IS_DOUBLE}, {"java.lang.String", SW_JFR_IS_STRING},
    };
    for (size_t i = 0; i < SW_COUNT(shapes); i++) {
        if (sw_slice_is(name, shapes[i].name))
            return shapes[i].shape;
    }
    return SW_JFR_IS_RECORD;
}

static sw_status read_strings(reader *in)
{
    for (uint64_t left = sw_jfr_integer(&in->at); left > 0 && !in->at.failed; left--) {
        sw_buffer_clear(&in->scratch);
        sw_jfr_string(&in->at, &in->scratch);
        sw_slice text = sw_arena_copy(&in->chunk->text, sw_buffer_slice(&in->scratch));
        if (in->scratch.failed || !text.data || !SW_VEC_PUSH(&in->strings, text))
            return SW_FAIL_MEMORY(in->error);
    }
    return SW_OK;
}

static sw_slice take_string(reader *in)
{
    uint64_t index = sw_jfr_integer(&in->at);
    if (index < in->strings.count)
        return in->strings.items[index];
    sw_cursor_fail(&in->at);
    return sw_text("");
}

static element take_element(reader *in)
{
    element taken = {.tag = take_string(in)};
    for (uint64_t left = sw_jfr_integer(&in->at); left > 0 && !in->at.failed; left--) {
        sw_slice key = take_string(in);
        sw_slice value = take_string(in);
        if (sw_slice_is(key, "name"))
            taken.name = value;
        else if (sw_slice_is(key, "id") || sw_slice_is(key, "class"))
            taken.id = value;
        else if (sw_slice_is(key, "constantPool"))
            taken.pooled = sw_slice_is(value, "true");
        else if (sw_slice_is(key, "dimension"))
            taken.array = !sw_slice_is(value, "0");
    }
    return taken;
}

static sw_status parse_id(reader *in, const element *source, uint64_t *id)
{
    int64_t number = 0;
    if (source->id.size > ID_DIGITS_MAX || sw_parse_integer(source->id, 0, INT64_MAX, &number, in->error) != SW_OK)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "the %.*s \"%.*s\" has \"%.*s\" for a type's id",
                       SW_QUOTE(source->tag), SW_QUOTE(source->name), SW_QUOTE(source->id));
    *id = (uint64_t)number;
    return SW_OK;
}

static sw_status add_type(reader *in, const element *source)
{
    sw_jfr_chunk *chunk = in->chunk;
    uint64_t id = 0;
    SW_TRY(parse_id(in, source, &id));
    sw_jfr_type type = {.name = source->name, .shape = shape_of(source->name), .first_field = chunk->fields.count};
    return SW_VEC_PUSH(&chunk->types, type) && sw_id_map_set(&chunk->type_positions, id, (uint32_t)chunk->types.count)
               ? SW_OK
               : SW_FAIL_MEMORY(in->error);
}

static sw_status add_field(reader *in, const element *source)
{
    sw_jfr_chunk *chunk = in->chunk;
    sw_jfr_field field = {.role = role_of(source->name), .pooled = source->pooled, .array = source->array};
    SW_TRY(parse_id(in, source, &field.type_id));
    if (!SW_VEC_PUSH(&chunk->fields, field))
        return SW_FAIL_MEMORY(in->error);
    chunk->types.items[chunk->types.count - 1].field_count++;
    return SW_OK;
}

static sw_status read_tree(reader *in)
{
    uint64_t children_left[SW_JFR_NESTING_MAX] = {1};
    size_t class_depth = 0; /* of the class that is open, or 0 */
    for (size_t depth = 1; depth > 0 && !in->at.failed;) {
        if (children_left[depth - 1] == 0) {
            depth--;
            continue;
        }
        children_left[depth - 1]--;
        if (depth == SW_JFR_NESTING_MAX)
            return SW_FAIL(in->error, SW_ERR_LIMIT, "it nests deeper than the limit of %d", SW_JFR_NESTING_MAX);
        element taken = take_element(in);
        if (in->at.failed)
            break;
        if (depth <= class_depth)
            class_depth = 0;
        if (!class_depth && sw_slice_is(taken.tag, "class")) {
            SW_TRY(add_type(in, &taken));
            class_depth = depth;
        } else if (class_depth && depth == class_depth + 1 && sw_slice_is(taken.tag, "field")) {
            SW_TRY(add_field(in, &taken));
        }
        children_left[depth++] = sw_jfr_integer(&in->at);
    }
    return in->at.failed ? SW_FAIL(in->error, SW_ERR_MALFORMED, "it is cut short or damaged") : SW_OK;
}

static sw_status link_fields(sw_jfr_chunk *chunk, sw_error *error)
{
    for (size_t i = 0; i < chunk->fields.count; i++) {
        sw_jfr_field *field = &chunk->fields.items[i];
        if (!(field->type = sw_jfr_find_type(chunk, field->type_id)))
            return SW_FAIL(error, SW_ERR_MALFORMED, "a field is of type %" PRIu64 ", which it does not describe",
                           field->type_id);
    }
    return SW_OK;
}

sw_status sw_jfr_read_metadata(sw_jfr_chunk *chunk, sw_cursor at, sw_error *error)
{
    /* Its time, its duration and its id. */
    for (int skipped = 0; skipped < 3; skipped++)
        sw_jfr_integer(&at);
    reader in = {.chunk = chunk, .at = at, .error = error};
    sw_status status = read_strings(&in);
    if (status == SW_OK)
        status = read_tree(&in);
    SW_VEC_FREE(&in.strings);
    sw_buffer_free(&in.scratch);
    return status == SW_OK ? link_fields(chunk, error) : status;
}
