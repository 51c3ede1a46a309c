/* Strings, modules and functions keep their ids. A location is a code frame with those that were inlined into it.
 *
 * The model has offsets in files where pprof has addresses, so each module is laid out at an address of its own, with a
 * file offset of 0: a reader's `address - start + offset` then gives the offset back. */
#include "formats/export/pprof.h"

#include <libdeflate.h>

#include "base/key_set.h"
#include "base/sum.h"
#include "encoding/protobuf/wire.h"
#include "formats/pprof/fields.h"

#define GZIP_LEVEL 4
#define MAPPING_ALIGNMENT (UINT64_C(1) << 32)

typedef struct {
    uint64_t start;
    uint64_t last_offset;
    bool lacks_functions;
    bool has_lines;
} mapping;

/* Values are rounded as a running sum, so that the total is off by half a unit at most. */
typedef struct {
    sw_sum divisor;
    sw_sum running;
    sw_sum written;
} scale;

typedef struct {
    const sw_recording *recording;
    const sw_symbols *symbols;
    size_t shown_type; /* or SIZE_MAX */
    sw_buffer profile; /* its `failed` stands for all failures */
    sw_buffer message;
    sw_buffer inner;
    sw_key_set added_strings;
    scale scales[SW_SAMPLE_TYPES_MAX];
    SW_VEC(mapping) mappings;
    sw_key_set locations; /* each key is the ids of its code frames, innermost first */
    SW_VEC(sw_id) code_frames;
    /* By stack: the location that it ends in (0 until known), and the stack that calls that. */
    SW_VEC(struct {
        sw_id location;
        sw_id caller;
    })
    ends;
} writer;

/* The index of a string that is not among the recording's. */
static uint64_t add_string(writer *out, sw_slice text)
{
    size_t number = sw_key_set_add(&out->added_strings, text);
    out->profile.failed |= number == SW_NO_KEY;
    return out->symbols->strings.count + number;
}

static void put_type(writer *out, unsigned field, sw_slice name, sw_slice unit)
{
    sw_wire_put_number(&out->message, SW_PPROF_TYPE_NAME, add_string(out, name));
    sw_wire_put_number(&out->message, SW_PPROF_TYPE_UNIT, add_string(out, unit));
    sw_wire_put_message(&out->profile, field, &out->message);
}

/* Appends a unit in which the values' magnitudes add up to an int64, with room for rounding. Returns its size. */
static sw_sum choose_unit(const sw_table *samples, size_t type, sw_slice unit, sw_buffer *name)
{
    static const char *const times[] = {"microseconds", "milliseconds", "seconds"};
    static const char *const sizes[] = {"kilobytes", "megabytes", "gigabytes"};
    sw_sum magnitude = 0;
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t value = sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + type, row));
        magnitude += value < 0 ? -value : value;
    }
    bool is_size = sw_slice_is(unit, "bytes");
    sw_sum divisor = 1;
    size_t steps = 0;
    for (; magnitude / divisor > (steps ? INT64_MAX / 2 : INT64_MAX); steps++)
        divisor *= is_size ? 1024 : 1000;

    char digits[SW_SUM_TEXT_SIZE];
    if (steps > 0 && steps <= SW_COUNT(times) && (is_size || sw_slice_is(unit, "nanoseconds"))) {
        sw_buffer_put(name, sw_text(is_size ? sizes[steps - 1] : times[steps - 1]));
    } else {
        sw_buffer_put(name, unit);
        if (steps > 0)
            sw_buffer_printf(name, "_x%s", sw_sum_format(divisor, digits));
    }
    return divisor;
}

static void write_header(writer *out)
{
    const sw_recording *recording = out->recording;
    const sw_layout *layout = &recording->layout;
    for (size_t i = 0; i < layout->type_count; i++) {
        const sw_sample_type *type = &layout->types[i];
        out->scales[i].divisor = choose_unit(&recording->tables[SW_TABLE_SAMPLES], i, type->unit, &out->inner);
        put_type(out, SW_PPROF_SAMPLE_TYPE, type->name, sw_buffer_slice(&out->inner));
        if (out->scales[i].divisor > 1) {
            sw_buffer_printf(&out->inner, " were used, because the total in %.*s does not fit in 64 bits",
                             SW_QUOTE(type->unit));
            sw_wire_put_number(&out->profile, SW_PPROF_COMMENT, add_string(out, sw_buffer_slice(&out->inner)));
        }
        out->profile.failed |= out->inner.failed;
        sw_buffer_clear(&out->inner);
    }
    if (out->shown_type < layout->type_count)
        sw_wire_put_number(&out->profile, SW_PPROF_DEFAULT_TYPE, add_string(out, layout->types[out->shown_type].name));
    if (layout->period_type.size)
        put_type(out, SW_PPROF_PERIOD_TYPE, layout->period_type, layout->period_unit);
    sw_wire_put_number(&out->profile, SW_PPROF_PERIOD, (uint64_t)recording->period);
    sw_wire_put_number(&out->profile, SW_PPROF_TIME, (uint64_t)sw_or_zero(recording->start_ns));
    sw_wire_put_number(&out->profile, SW_PPROF_DURATION, (uint64_t)sw_or_zero(recording->duration_ns));
}

static void write_mappings(writer *out)
{
    const sw_symbols *symbols = out->symbols;
    for (size_t id = 1; id < symbols->code_frames.count; id++) {
        const sw_code_frame *frame = &symbols->code_frames.items[id];
        mapping *place = &out->mappings.items[frame->module];
        place->last_offset = SW_MAX(place->last_offset, frame->offset);
        place->lacks_functions |= !symbols->functions.items[frame->function].name;
        place->has_lines |= frame->line != 0;
    }

    uint64_t next = MAPPING_ALIGNMENT;
    for (size_t id = 1; id < symbols->modules.count; id++) {
        mapping *place = &out->mappings.items[id];
        /* Offsets that are really kernel addresses leave no room to move them, and need none. */
        bool fits = place->last_offset < (UINT64_C(1) << 48) && next < (UINT64_C(1) << 62);
        uint64_t limit = UINT64_MAX;
        if (fits) {
            place->start = next;
            limit = next += (place->last_offset / MAPPING_ALIGNMENT + 1) * MAPPING_ALIGNMENT;
        }
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_ID, id);
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_START, place->start);
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_LIMIT, limit);
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_FILE, symbols->modules.items[id].name);
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_BUILD_ID, symbols->modules.items[id].build_id);
        sw_wire_put_number(&out->message, SW_PPROF_MAPPING_HAS_FUNCTIONS, !place->lacks_functions);
        for (unsigned field = SW_PPROF_MAPPING_HAS_FILES; field <= SW_PPROF_MAPPING_HAS_INLINING; field++)
            sw_wire_put_number(&out->message, field, !place->lacks_functions && place->has_lines);
        sw_wire_put_message(&out->profile, SW_PPROF_MAPPING, &out->message);
    }
}

/* After the recording's functions come two: one for the mark of a cut stack, one for inlined code without a name. */
static void write_functions(writer *out)
{
    const sw_symbols *symbols = out->symbols;
    for (size_t id = 1; id < symbols->functions.count; id++) {
        const sw_function *function = &symbols->functions.items[id];
        sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_ID, id);
        sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_NAME, function->name);
        sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_SYSTEM_NAME,
                           function->system_name ? function->system_name : function->name);
        sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_FILE, function->file);
        sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_START_LINE, function->start_line);
        sw_wire_put_message(&out->profile, SW_PPROF_FUNCTION, &out->message);
    }
    sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_ID, symbols->functions.count);
    sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_NAME, add_string(out, sw_text("(truncated)")));
    sw_wire_put_message(&out->profile, SW_PPROF_FUNCTION, &out->message);
    sw_wire_put_number(&out->message, SW_PPROF_FUNCTION_ID, symbols->functions.count + 1);
    sw_wire_put_message(&out->profile, SW_PPROF_FUNCTION, &out->message);
}

static bool shares_location(const sw_code_frame *callee, const sw_code_frame *caller)
{
    return (callee->flags & SW_CODE_FRAME_INLINED) && !(caller->flags & SW_CODE_FRAME_CUT) &&
           callee->module == caller->module && callee->offset == caller->offset;
}

static void find_location(writer *out, sw_id leaf)
{
    const sw_stack *stacks = out->symbols->stacks.items;
    const sw_code_frame *frames = out->symbols->code_frames.items;
    out->code_frames.count = 0;
    sw_id stack = leaf;
    sw_id callee = 0;
    do {
        callee = stacks[stack].code_frame;
        out->profile.failed |= !SW_VEC_PUSH(&out->code_frames, callee);
        stack = stacks[stack].parent;
    } while (stack && shares_location(&frames[callee], &frames[stacks[stack].code_frame]));

    size_t number =
        sw_key_set_add(&out->locations, sw_slice_of(out->code_frames.items, out->code_frames.count * sizeof(sw_id)));
    out->profile.failed |= number == SW_NO_KEY;
    out->ends.items[leaf].location = (sw_id)(number + 1);
    out->ends.items[leaf].caller = stack;
}

static void write_locations(writer *out)
{
    const sw_symbols *symbols = out->symbols;
    for (size_t number = 0; number < out->locations.keys.count; number++) {
        sw_slice ids = out->locations.keys.items[number];
        const sw_code_frame *frame = symbols->code_frames.items;
        for (size_t at = 0; at < ids.size; at += sizeof(sw_id)) {
            sw_id id = 0;
            memcpy(&id, ids.data + at, sizeof id);
            frame = &symbols->code_frames.items[id];
            uint64_t function = frame->flags & SW_CODE_FRAME_CUT ? symbols->functions.count : frame->function;
            if (!function && !frame->line && ids.size == sizeof id)
                break;
            sw_wire_put_number(&out->inner, SW_PPROF_LINE_FUNCTION, function ? function : symbols->functions.count + 1);
            sw_wire_put_number(&out->inner, SW_PPROF_LINE_NUMBER, frame->line);
            sw_wire_put_number(&out->inner, SW_PPROF_LINE_COLUMN, frame->column);
            sw_wire_put_message(&out->message, SW_PPROF_LOCATION_LINE, &out->inner);
        }
        sw_wire_put_number(&out->message, SW_PPROF_LOCATION_ID, number + 1);
        sw_wire_put_number(&out->message, SW_PPROF_LOCATION_MAPPING, frame->module);
        if (frame->offset)
            sw_wire_put_number(&out->message, SW_PPROF_LOCATION_ADDRESS,
                               out->mappings.items[frame->module].start + frame->offset);
        sw_wire_put_message(&out->profile, SW_PPROF_LOCATION, &out->message);
    }
}

static void write_labels(writer *out, sw_id list)
{
    for (; list; list = out->symbols->attributes.items[list].previous) {
        const sw_attribute *attribute = &out->symbols->attributes.items[list];
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_wire_put_number(&out->inner, SW_PPROF_LABEL_KEY, attribute->key);
        if (attribute->kind == SW_ATTRIBUTE_TEXT) {
            sw_wire_put_number(&out->inner, SW_PPROF_LABEL_TEXT, (uint64_t)attribute->value);
        } else if (attribute->kind == SW_ATTRIBUTE_INTEGER && (attribute->value || attribute->unit)) {
            sw_wire_put_number(&out->inner, SW_PPROF_LABEL_NUMBER, (uint64_t)attribute->value);
            sw_wire_put_number(&out->inner, SW_PPROF_LABEL_UNIT, attribute->unit);
        } else {
            sw_wire_put_number(&out->inner, SW_PPROF_LABEL_TEXT,
                               add_string(out, sw_attribute_text(out->symbols, attribute, digits)));
        }
        sw_wire_put_message(&out->message, SW_PPROF_SAMPLE_LABEL, &out->inner);
    }
}

static void write_sample(writer *out, size_t row)
{
    const sw_table *samples = &out->recording->tables[SW_TABLE_SAMPLES];
    for (sw_id stack = sw_table_ref(samples, SW_SAMPLE_STACK, row); stack; stack = out->ends.items[stack].caller) {
        if (!out->ends.items[stack].location)
            find_location(out, stack);
        sw_buffer_put_varint(&out->inner, out->ends.items[stack].location);
    }
    sw_wire_put_message(&out->message, SW_PPROF_SAMPLE_LOCATION, &out->inner);

    for (size_t type = 0; type < out->recording->layout.type_count; type++) {
        scale *values = &out->scales[type];
        values->running += sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + type, row));
        sw_sum value = sw_sum_divide(values->running, values->divisor) - values->written;
        values->written += value;
        sw_buffer_put_varint(&out->inner, (uint64_t)value);
    }
    sw_wire_put_message(&out->message, SW_PPROF_SAMPLE_VALUE, &out->inner);
    write_labels(out, sw_table_ref(samples, SW_ATTRIBUTES, row));
    sw_wire_put_message(&out->profile, SW_PPROF_SAMPLE, &out->message);
}

static bool write_profile(writer *out)
{
    if (!SW_VEC_EXTEND(&out->mappings, out->symbols->modules.count) ||
        !SW_VEC_EXTEND(&out->ends, out->symbols->stacks.count))
        return false;
    write_header(out);
    for (size_t row = 0; row < out->recording->tables[SW_TABLE_SAMPLES].rows && !out->profile.failed; row++)
        write_sample(out, row);
    write_mappings(out);
    write_locations(out);
    write_functions(out);
    for (size_t id = 0; id < out->symbols->strings.count; id++)
        sw_wire_put_bytes(&out->profile, SW_PPROF_STRING, out->symbols->strings.items[id]);
    for (size_t i = 0; i < out->added_strings.keys.count; i++)
        sw_wire_put_bytes(&out->profile, SW_PPROF_STRING, out->added_strings.keys.items[i]);
    return !out->profile.failed;
}

static bool put_gzipped(sw_slice bytes, sw_buffer *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor)
        return false;
    size_t bound = libdeflate_gzip_compress_bound(compressor, bytes.size);
    if (sw_buffer_reserve(out, bound))
        out->size += libdeflate_gzip_compress(compressor, bytes.data, bytes.size, out->data + out->size, bound);
    libdeflate_free_compressor(compressor);
    return !out->failed;
}

static sw_status write_plain(const sw_recording *recording, size_t shown_type, sw_buffer *out, sw_error *error)
{
    writer state = {
        .recording = recording, .symbols = &recording->interner.symbols, .shown_type = shown_type, .profile = *out};
    bool good = write_profile(&state);
    *out = state.profile;
    sw_buffer_free(&state.message);
    sw_buffer_free(&state.inner);
    sw_key_set_free(&state.added_strings);
    sw_key_set_free(&state.locations);
    SW_VEC_FREE(&state.mappings);
    SW_VEC_FREE(&state.code_frames);
    SW_VEC_FREE(&state.ends);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_pprof_write_showing(const sw_recording *recording, size_t type, sw_buffer *out, sw_error *error)
{
    sw_buffer plain = {0};
    bool good = write_plain(recording, type, &plain, error) == SW_OK && put_gzipped(sw_buffer_slice(&plain), out);
    sw_buffer_free(&plain);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_pprof_write_plain(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    return write_plain(recording, SIZE_MAX, out, error);
}

sw_status sw_pprof_write(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    return sw_pprof_write_showing(recording, SIZE_MAX, out, error);
}
