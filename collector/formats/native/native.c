/* The batch's own fields are walked here, and protobuf-c unpacks one entry at a time into memory that the next reuses.
 * So reading takes no more room than the largest entry, strings are borrowed, and a fault has a place. */
#include "formats/native/native.h"

#include <inttypes.h>
#include <stdalign.h>

#include "encoding/protobuf/wire.h"
#include "formats/native/reader.h"
#include "model/validate.h"
#include "recording.pb-c.h"

#define BATCH_ID_BYTES_MAX 128

/* The fields of Recording. */
enum {
    BATCH_ID = 201,
    SERVICE,
    INSTANCE,
    LABELS,
    START,
    DURATION,
    ATTRIBUTES,
    COVERAGE,
    STRINGS = 210,
    MODULES,
    FUNCTIONS,
    CODE_FRAMES,
    STACKS,
    ATTRIBUTE_TABLE,
    TRACKS,
    ADDRESSES,
    PROFILE = 220,
    SAMPLE_TYPES,
    PERIOD,
    SAMPLES,
    SPANS = 230,
    RENDER_FRAMES,
    PAUSES,
    WAITS,
    POINTS,
    CRASHES,
    BLIND_SPOTS,
    SOURCES,
    FIELDS_END,
};

/* Most entries fit in `nearby`. The rest come from the memory account, which bounds them. */
typedef struct {
    alignas(max_align_t) uint8_t nearby[2048];
    size_t used;
    sw_arena overflow;
    bool refused; /* protobuf-c reports this just as it does bad input */
} scratch;

typedef struct {
    sw_native_reader in;
    scratch memory;
    size_t entries_read[FIELDS_END - BATCH_ID];
    sw_slice service;
    sw_slice instance;
    /* The stretches of the batch whose samples and sources wait for the rest to be read. */
    sw_slice samples;
    sw_slice sources;
} batch;

static void *scratch_alloc(void *context, size_t size)
{
    scratch *memory = context;
    if (size > sizeof memory->nearby - memory->used) {
        void *block = sw_arena_alloc(&memory->overflow, size, 1);
        memory->refused |= !block;
        return block;
    }
    void *block = memory->nearby + memory->used;
    memory->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return block;
}

static void scratch_keep(void *context, void *block)
{
    (void)context;
    (void)block;
}

static sw_symbols *symbols_of(sw_native_reader *in)
{
    return &in->recording->interner.symbols;
}

static sw_status pushed(sw_native_reader *in, bool succeeded)
{
    return succeeded ? SW_OK : SW_FAIL_MEMORY(in->error);
}

static sw_status read_label(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Label *label = message;
    return sw_recording_set_label(in->recording, sw_native_bytes(label->name), sw_native_bytes(label->value),
                                  in->error);
}

/* A message that comes twice is merged, as protobuf has it. */
static sw_status read_coverage(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Coverage *coverage = message;
    sw_losses *losses = &in->recording->losses;
    if (coverage->has_dropped_samples)
        losses->dropped_samples = coverage->dropped_samples;
    if (coverage->has_dropped_spans)
        losses->dropped_spans = coverage->dropped_spans;
    if (coverage->has_dropped_other)
        losses->dropped_other = coverage->dropped_other;
    if (coverage->has_overhead_ns)
        losses->overhead_ns = coverage->overhead_ns;
    return SW_OK;
}

static sw_status read_period(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Period *period = message;
    if (period->has_type)
        in->recording->layout.period_type = sw_recording_keep(in->recording, sw_native_bytes(period->type));
    if (period->has_unit)
        in->recording->layout.period_unit = sw_recording_keep(in->recording, sw_native_bytes(period->unit));
    if (period->has_value)
        in->recording->period = period->value;
    return SW_OK;
}

static sw_status read_sample_type(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__SampleType *type = message;
    if ((unsigned)type->kind > SW_KIND_CUMULATIVE)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its kind of %d is out of range", (int)type->kind);
    size_t column = 0;
    sw_sample_type added = {sw_native_bytes(type->name), sw_native_bytes(type->unit), (sw_type_kind)type->kind};
    return sw_recording_add_type(in->recording, added, &column, in->error);
}

static sw_status read_module(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Module *module = message;
    return pushed(in, SW_VEC_PUSH(&symbols_of(in)->modules, (sw_module){module->name, module->build_id}));
}

static sw_status read_function(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Function *from = message;
    sw_function function = {.name = from->name,
                            .system_name = from->system_name == from->name ? 0 : from->system_name,
                            .file = from->file,
                            .start_line = from->start_line,
                            .start_column = from->start_column,
                            .flags = (from->local_name ? SW_FUNCTION_LOCAL_NAME : 0) |
                                     (from->script ? SW_FUNCTION_SCRIPT : 0)};
    return pushed(in, SW_VEC_PUSH(&symbols_of(in)->functions, function));
}

static sw_status read_code_frame(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__CodeFrame *from = message;
    uint32_t trust = (uint32_t)from->trust;
    if (trust > STACKWELL__V1__CODE_FRAME__TRUST__TRUST_SCAN)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "its trust of %d is out of range", (int)from->trust);
    sw_code_frame code_frame = {.offset = from->offset,
                                .function = from->function,
                                .module = from->module,
                                .category = from->category,
                                .line = from->line,
                                .column = from->column,
                                .flags =
                                    (from->inlined ? SW_CODE_FRAME_INLINED : 0) | trust << SW_CODE_FRAME_TRUST_SHIFT};
    if (from->cut)
        code_frame = (sw_code_frame){.flags = SW_CODE_FRAME_CUT};
    return pushed(in, SW_VEC_PUSH(&symbols_of(in)->code_frames, code_frame));
}

static sw_status read_addresses(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Addresses *from = message;
    sw_symbols *symbols = symbols_of(in);
    if (from->n_offset_deltas != from->n_modules || from->n_name_deltas != from->n_modules)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "there are %zu offset_deltas and %zu name_deltas for %zu modules",
                       from->n_offset_deltas, from->n_name_deltas, from->n_modules);
    sw_code_frame code_frame = {0};
    sw_id name = 0;
    for (size_t i = 0; i < from->n_modules; i++) {
        code_frame.module = from->modules[i];
        code_frame.offset += (uint64_t)from->offset_deltas[i];
        name += (sw_id)from->name_deltas[i];
        if (from->name_deltas[i])
            code_frame.function = name ? (sw_id)symbols->functions.count : 0;
        if (from->name_deltas[i] && name)
            SW_TRY(pushed(in, SW_VEC_PUSH(&symbols->functions, (sw_function){.name = name})));
        SW_TRY(pushed(in, SW_VEC_PUSH(&symbols->code_frames, code_frame)));
    }
    return SW_OK;
}

/* Of stack `id`. A stack is at most one deeper than the one before, so all the returns take linear time. */
static sw_status find_parent(sw_native_reader *in, const Stackwell__V1__Stacks *from, size_t row, size_t id,
                             sw_id *parent)
{
    if (from->n_returns == 0) {
        uint32_t distance = from->parent_distances[row];
        if (distance == 0 || distance > id)
            return SW_FAIL(in->error, SW_ERR_MALFORMED,
                           "stack %zu has a parent distance of %" PRIu32 ", which is not from 1 to %zu", id, distance,
                           id);
        *parent = (sw_id)(id - distance);
        return SW_OK;
    }
    /* Only the stacks of this table may be returned from, or many small tables could each climb one deep stack. */
    *parent = row ? (sw_id)(id - 1) : 0;
    for (uint32_t depth = 0; depth < from->returns[row]; depth++) {
        if (*parent == 0)
            return SW_FAIL(in->error, SW_ERR_MALFORMED,
                           "stack %zu has %" PRIu32 " returns, but the stack before it is only %" PRIu32 " deep", id,
                           from->returns[row], depth);
        *parent = symbols_of(in)->stacks.items[*parent].parent;
    }
    return SW_OK;
}

static sw_status read_stacks(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Stacks *from = message;
    sw_symbols *symbols = symbols_of(in);
    if (from->n_returns && from->n_parent_distances)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it has both parent_distances and returns");
    if (from->n_parent_distances + from->n_returns != from->n_code_frames)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "there are %zu %s for %zu code_frames",
                       from->n_parent_distances + from->n_returns, from->n_returns ? "returns" : "parent_distances",
                       from->n_code_frames);
    if (!SW_VEC_RESERVE(&symbols->stacks, from->n_code_frames))
        return SW_FAIL_MEMORY(in->error);
    for (size_t i = 0; i < from->n_code_frames; i++) {
        sw_id parent = 0;
        SW_TRY(find_parent(in, from, i, symbols->stacks.count, &parent));
        symbols->stacks.items[symbols->stacks.count++] = (sw_stack){parent, from->code_frames[i]};
    }
    return SW_OK;
}

static sw_status read_attribute(sw_native_reader *in, const void *message)
{
    const Stackwell__V1__Attribute *from = message;
    sw_attribute attribute = {.previous = from->previous, .key = from->key, .unit = from->unit};
    switch (from->value_case) {
    case STACKWELL__V1__ATTRIBUTE__VALUE_TEXT:
        attribute.value = from->text;
        break;
    case STACKWELL__V1__ATTRIBUTE__VALUE_INTEGER:
        attribute.kind = SW_ATTRIBUTE_INTEGER;
        attribute.value = from->integer;
        break;
    case STACKWELL__V1__ATTRIBUTE__VALUE_REAL:
        attribute.kind = SW_ATTRIBUTE_REAL;
        attribute.value = sw_real_to_cell(from->real);
        break;
    case STACKWELL__V1__ATTRIBUTE__VALUE_FLAG:
        attribute.kind = SW_ATTRIBUTE_FLAG;
        attribute.value = from->flag != 0;
        break;
    default:
        break;
    }
    return pushed(in, SW_VEC_PUSH(&symbols_of(in)->attributes, attribute));
}

typedef struct {
    const char *name; /* for messages */
    const ProtobufCMessageDescriptor *descriptor;
    sw_native_entry_reader *read;
} entry_kind;

#define ENTRY(field, name, message, read) [(field)-BATCH_ID] = {(name), &stackwell__v1__##message##__descriptor, (read)}

static const entry_kind entry_kinds[FIELDS_END - BATCH_ID] = {
    ENTRY(LABELS, "label", label, read_label),
    ENTRY(COVERAGE, "coverage", coverage, read_coverage),
    ENTRY(MODULES, "module", module, read_module),
    ENTRY(FUNCTIONS, "function", function, read_function),
    ENTRY(CODE_FRAMES, "code frame", code_frame, read_code_frame),
    ENTRY(STACKS, "table of stacks", stacks, read_stacks),
    ENTRY(ATTRIBUTE_TABLE, "attribute", attribute, read_attribute),
    ENTRY(TRACKS, "track", track, sw_native_read_track),
    ENTRY(ADDRESSES, "table of addresses", addresses, read_addresses),
    ENTRY(SAMPLE_TYPES, "sample type", sample_type, read_sample_type),
    ENTRY(PERIOD, "period", period, read_period),
    ENTRY(SAMPLES, "group of samples", samples, sw_native_read_samples),
    ENTRY(SPANS, "span", span, sw_native_read_span),
    ENTRY(RENDER_FRAMES, "render frame", render_frame, sw_native_read_render_frame),
    ENTRY(PAUSES, "pause", pause, sw_native_read_pause),
    ENTRY(WAITS, "wait", wait, sw_native_read_wait),
    ENTRY(POINTS, "point", point, sw_native_read_point),
    ENTRY(CRASHES, "crash", crash, sw_native_read_crash),
    ENTRY(BLIND_SPOTS, "blind spot", pause, sw_native_read_blind_spot),
    ENTRY(SOURCES, "source", source, sw_native_read_source),
};

static sw_status read_entry(batch *whole, const sw_wire_field *field)
{
    sw_native_reader *in = &whole->in;
    const entry_kind *kind = &entry_kinds[field->number - BATCH_ID];
    size_t number = ++whole->entries_read[field->number - BATCH_ID];
    ProtobufCAllocator allocator = {scratch_alloc, scratch_keep, &whole->memory};
    const void *message = protobuf_c_message_unpack(kind->descriptor, &allocator, field->bytes.size, field->bytes.data);

    sw_status status = SW_OK;
    if (whole->memory.refused)
        status = SW_FAIL_MEMORY(in->error);
    else if (!message)
        status = SW_FAIL(in->error, SW_ERR_MALFORMED, "it is not a valid %s message", kind->descriptor->short_name);
    else
        status = kind->read(in, message);
    if (status == SW_OK && in->out_of_range)
        status = SW_ERR_MALFORMED;
    if (status != SW_OK)
        sw_error_locate(in->error, "%s %zu", kind->name, number);
    whole->memory.used = 0;
    sw_arena_free(&whole->memory.overflow);
    return status;
}

static sw_status read_batch_id(sw_native_reader *in, sw_slice id)
{
    if (id.size > BATCH_ID_BYTES_MAX)
        return SW_FAIL(in->error, SW_ERR_LIMIT, "the batch_id has %zu bytes; the limit is %d", id.size,
                       BATCH_ID_BYTES_MAX);
    in->recording->key = id.size ? sw_identity_add((sw_identity){0}, id) : (sw_identity){0};
    return SW_OK;
}

static sw_status read_header_number(sw_native_reader *in, const char *name, uint64_t value, int64_t *number)
{
    *number = (int64_t)value;
    if (*number == SW_ABSENT)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "the %s of %" PRId64 " is out of range", name, *number);
    return SW_OK;
}

/* Widens `stretch` to end with `bytes`. */
static void defer(sw_slice *stretch, sw_slice bytes)
{
    const uint8_t *start = stretch->size ? stretch->data : bytes.data;
    *stretch = sw_slice_of(start, (size_t)(bytes.data - start) + bytes.size);
}

/* `encoded` is the whole field, with its tag. */
static sw_status read_field(batch *whole, const sw_wire_field *field, sw_slice encoded)
{
    sw_native_reader *in = &whole->in;
    sw_recording *recording = in->recording;
    switch (field->number) {
    case BATCH_ID:
        return read_batch_id(in, field->bytes);
    case SERVICE:
        whole->service = field->bytes;
        return SW_OK;
    case INSTANCE:
        whole->instance = field->bytes;
        return SW_OK;
    case START:
        return read_header_number(in, "start_unix_ns", field->value, &recording->start_ns);
    case DURATION:
        return read_header_number(in, "duration_ns", field->value, &recording->duration_ns);
    case ATTRIBUTES:
        recording->attributes = (sw_id)SW_MIN(field->value, UINT32_MAX);
        return SW_OK;
    case PROFILE:
        recording->layout.profile = sw_recording_keep(recording, field->bytes);
        return SW_OK;
    case STRINGS:
        return pushed(
            in, SW_VEC_PUSH(&symbols_of(in)->strings, sw_recording_clean(recording, field->bytes, SW_NAME_BYTES_MAX)));
    case SAMPLES:
    case SOURCES:
        defer(field->number == SAMPLES ? &whole->samples : &whole->sources, encoded);
        return SW_OK;
    default:
        return read_entry(whole, field);
    }
}

/* NULL for a field that this version does not know. */
static const ProtobufCFieldDescriptor *describe(const sw_wire_field *field)
{
    if (field->number < BATCH_ID || field->number >= FIELDS_END)
        return NULL;
    return protobuf_c_message_descriptor_get_field(&stackwell__v1__recording__descriptor, (unsigned)field->number);
}

static bool has_expected_type(const sw_wire_field *field, const ProtobufCFieldDescriptor *description)
{
    bool sized = description->type == PROTOBUF_C_TYPE_BYTES || description->type == PROTOBUF_C_TYPE_MESSAGE;
    return field->type == (sized ? SW_WIRE_BYTES : SW_WIRE_VARINT);
}

static sw_status read_fields(batch *whole, sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    const uint8_t *start = at.next;
    bool any_known = false;
    for (sw_wire_field field; sw_wire_next(&at, &field); start = at.next) {
        const ProtobufCFieldDescriptor *description = describe(&field);
        if (!description) {
            SW_RECORDING_SKIPPED(whole->in.recording, 1,
                                 "field %" PRIu64 " is not known to this collector, and was ignored", field.number);
            continue;
        }
        if (!has_expected_type(&field, description))
            return SW_FAIL(whole->in.error, SW_ERR_MALFORMED, "the field %s at byte %td has the wrong wire type",
                           description->name, start - input.data);
        any_known = true;
        SW_TRY(read_field(whole, &field, sw_slice_of(start, (size_t)(at.next - start))));
    }
    if (at.failed)
        return SW_FAIL(whole->in.error, SW_ERR_MALFORMED, "the field at byte %td of %zu is damaged or cut short",
                       start - input.data, input.size);
    return any_known ? SW_OK : SW_FAIL(whole->in.error, SW_ERR_MALFORMED, "it has none of a Recording's fields");
}

static sw_status read_deferred(batch *whole, sw_slice stretch, uint64_t number)
{
    sw_cursor at = sw_cursor_over(stretch);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number == number)
            SW_TRY(read_entry(whole, &field));
    }
    return SW_OK;
}

/* For use before sources lengthen the table of strings, after which a dangling reference would find one of them. */
static sw_status check_string_references(const sw_recording *recording, sw_error *error)
{
    SW_TRY(sw_symbols_validate(&recording->interner.symbols, NULL, error));
    sw_bounds bounds = {.symbols[SW_SYMBOL_STRING] = recording->interner.symbols.strings.count};
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        sw_table strings_only = recording->tables[id];
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            const sw_column_info *info = sw_column_describe(id, column);
            if (info->kind != SW_COLUMN_SYMBOL || info->target != SW_SYMBOL_STRING)
                strings_only.columns[column] = NULL;
        }
        SW_TRY(sw_table_validate(&strings_only, id, &bounds, error));
    }
    return SW_OK;
}

static sw_status read_batch(batch *whole, sw_slice input, bool keep_sources)
{
    sw_native_reader *in = &whole->in;
    SW_TRY(read_fields(whole, input));
    SW_TRY(read_deferred(whole, whole->samples, SAMPLES));
    SW_TRY(sw_native_link_waits(in));
    if (whole->service.size)
        SW_TRY(sw_recording_set_label(in->recording, sw_text(SW_SERVICE_LABEL), whole->service, in->error));
    if (whole->instance.size)
        SW_TRY(sw_recording_set_label(in->recording, sw_text(SW_INSTANCE_LABEL), whole->instance, in->error));
    if (!keep_sources || whole->sources.size == 0)
        return SW_OK;
    SW_TRY(check_string_references(in->recording, in->error));
    return read_deferred(whole, whole->sources, SOURCES);
}

static sw_status read_native(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    batch whole = {.in = {.recording = recording, .error = error, .blank = sw_row_blank(SW_TABLE_SPANS)}};
    recording->borrows_input = true;
    sw_status status = read_batch(&whole, input, options->sources);
    SW_VEC_FREE(&whole.in.edges);
    return status;
}

/* Only the first tag is looked at, so that a batch that was cut short is still recognised. */
static bool recognises(sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    uint64_t tag = sw_cursor_varint(&at);
    sw_wire_field first = {.number = tag >> 3, .type = (sw_wire_type)(tag & 7)};
    const ProtobufCFieldDescriptor *description = describe(&first);
    return description && has_expected_type(&first, description);
}

const sw_format sw_format_native = {.name = "native", .recognises = recognises, .read = read_native};
