/* Plays perf.data's records in order of time, keeping each process's mappings and each thread's name as they were when
 * a sample was taken. */
#include "formats/common/native_stacks.h"
#include "formats/perf/data_file.h"
#include "formats/perf/perf.h"
#include "formats/perf/samples.h"
#include "model/names.h"

#define KERNEL_PATH "[kernel.kallsyms]"

/* In a record's flags. */
#define MODE_MASK 7U
#define MODE_KERNEL 1U
#define MODE_USER 2U
#define MAPS_DATA (1U << 13)
#define IS_EXEC (1U << 13)
#define FORKED_EARLIER (1U << 13)
#define STATES_BUILD_ID (1U << 14)

/* In a call chain, these say whose addresses follow. */
#define FIRST_CONTEXT ((uint64_t)-4095)
#define KERNEL_CONTEXT ((uint64_t)-128)
#define USER_CONTEXT ((uint64_t)-512)

/* In an event's counter format. */
enum {
    COUNTS_TIME_ENABLED = 1,
    COUNTS_TIME_RUNNING = 2,
    COUNTS_WITH_ID = 4,
    COUNTS_GROUP = 8,
    COUNTS_LOST = 16,
};

#define BRANCHES_HAVE_INDEX (1U << 17)
#define BRANCHES_HAVE_COUNTERS (1U << 19)

typedef struct {
    sw_perf_file file;
    sw_perf_samples samples;
    sw_native_stacks stacks;
    SW_KEYED_TABLE(const sw_address_space *) spaces; /* by process */
    sw_id_map commands;                              /* by thread */
    SW_KEYED_TABLE(uint64_t) counts;                 /* by id: the last reading of a group's counter */
} player;

/* What is read of a sample besides sw_perf_sample. */
typedef struct {
    uint64_t address;
    sw_slice counters;
    sw_slice chain;
    sw_slice registers;
    sw_slice stack;
    bool has_user_part;
} sample_parts;

/* Valid until the next call. NULL when memory runs out. */
static const sw_address_space **space_of(player *self, uint64_t process_id)
{
    const sw_address_space **space = SW_KEYED_TABLE_AT(&self->spaces, process_id);
    if (!space)
        sw_recording_fail(self->file.recording);
    return space;
}

static void set_command(player *self, uint64_t thread_id, sw_id name)
{
    if (!sw_id_map_set(&self->commands, thread_id, name))
        sw_recording_fail(self->file.recording);
}

static void play_command(player *self, const sw_perf_record *record, sw_cursor at)
{
    const sw_address_space **space = space_of(self, sw_perf_number(&at, 4));
    uint64_t thread_id = sw_perf_number(&at, 4);
    set_command(self, thread_id,
                sw_recording_string(self->file.recording, sw_perf_text(sw_cursor_bytes(&at, sw_cursor_left(&at)))));
    if (space && (record->flags & IS_EXEC))
        *space = NULL;
}

static void play_fork(player *self, const sw_perf_record *record, sw_cursor at)
{
    uint64_t process_id = sw_perf_number(&at, 4);
    uint64_t parent_id = sw_perf_number(&at, 4);
    uint64_t thread_id = sw_perf_number(&at, 4);
    sw_id command = sw_id_map_get(&self->commands, sw_perf_number(&at, 4));
    /* Of a process that was running already, perf gives the name and the mappings itself. */
    if (record->flags & FORKED_EARLIER)
        return;
    if (command)
        set_command(self, thread_id, command);
    const sw_address_space **space = space_of(self, parent_id);
    const sw_address_space *inherited = space ? *space : NULL;
    if ((space = space_of(self, process_id)))
        *space = inherited;
}

static bool is_anonymous(sw_slice path)
{
    return sw_name_starts_with_any(
        path, SW_WORDS("//anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV", "[anon", "[heap]", "[stack"));
}

typedef struct {
    uint64_t process_id;
    uint64_t start;
    uint64_t end;
    sw_code_mapping code; /* its file is 0 if the record maps no code */
} mapping_record;

static mapping_record read_mapping(player *self, const sw_perf_record *record, sw_cursor at)
{
    sw_recording *recording = self->file.recording;
    uint64_t process_id = sw_perf_number(&at, 4);
    sw_cursor_bytes(&at, 4);
    uint64_t start = sw_cursor_fixed64(&at);
    uint64_t size = sw_cursor_fixed64(&at);
    uint64_t offset = sw_cursor_fixed64(&at);
    sw_code_file file = {.kind = SW_CODE_IN_FILE};
    if (record->type == SW_PERF_MMAP2) {
        sw_cursor identity = sw_cursor_over(sw_perf_words(&at, 4));
        if (record->flags & STATES_BUILD_ID) {
            file.build_id = sw_perf_build_id(recording, sw_cursor_bytes(&identity, sw_perf_number(&identity, 4) & 31));
        } else {
            sw_perf_words(&identity, 1);
            file.inode = sw_cursor_fixed64(&identity);
            file.generation = sw_cursor_fixed64(&identity);
        }
    }
    sw_slice path = sw_perf_text(sw_cursor_bytes(&at, sw_cursor_left(&at)));
    if (!path.size || (record->flags & MAPS_DATA))
        return (mapping_record){0};

    uint64_t bias = offset - start;
    if ((record->flags & MODE_MASK) == MODE_KERNEL) {
        file.kind = SW_CODE_IN_KERNEL;
        bias = 0 - start;
    } else if (is_anonymous(path)) {
        file = (sw_code_file){.kind = SW_CODE_COMPILED_AT_RUN_TIME};
        bias = 0;
    }
    /* The symbol that it is placed by follows the kernel's name, and its address stands in place of an offset. */
    if (sw_slice_starts_with(path, KERNEL_PATH)) {
        file.kernel_address = sw_slice_is(path, KERNEL_PATH "_text") ? offset : 0;
        path = sw_text(KERNEL_PATH);
    }
    size_t listed = sw_key_set_find(&self->file.paths, path);
    if (!file.build_id && listed < self->file.build_ids.count)
        file.build_id = self->file.build_ids.items[listed];
    file.path = sw_recording_string(recording, path);
    return (mapping_record){process_id,
                            start,
                            start + SW_MIN(size, UINT64_MAX - start),
                            {bias, sw_native_stacks_add_file(&self->stacks, file)}};
}

static void play_mapping(player *self, const sw_perf_record *record, sw_cursor at)
{
    mapping_record mapping = read_mapping(self, record, at);
    const sw_address_space **space =
        (record->flags & MODE_MASK) == MODE_KERNEL ? &self->stacks.kernel : space_of(self, mapping.process_id);
    if (space)
        *space = sw_native_stacks_map(&self->stacks, *space, mapping.start, mapping.end, mapping.code);
}

static uint64_t count_bits(uint64_t bits)
{
    return (uint64_t)__builtin_popcountll(bits);
}

/* Returns the counters if they are a group's: each is a value, an id and perhaps a count of losses. */
static sw_slice take_counters(sw_cursor *at, uint64_t format)
{
    uint64_t count = format & COUNTS_GROUP ? (uint32_t)sw_cursor_fixed64(at) : 1;
    sw_perf_words(at, count_bits(format & (COUNTS_TIME_ENABLED | COUNTS_TIME_RUNNING)));
    sw_slice counters = sw_perf_words(at, count * (1 + count_bits(format & (COUNTS_WITH_ID | COUNTS_LOST))));
    return (format & COUNTS_GROUP) && (format & COUNTS_WITH_ID) ? counters : (sw_slice){0};
}

static void take_user_state(sw_cursor *at, const sw_perf_attribute *event, sample_parts *parts)
{
    if (event->fields & SW_PERF_HAS_RAW)
        sw_cursor_bytes(at, sw_perf_number(at, 4));
    if (event->fields & SW_PERF_HAS_BRANCHES) {
        uint64_t count = (uint32_t)sw_cursor_fixed64(at);
        sw_perf_words(at, count * (event->branch_format & BRANCHES_HAVE_COUNTERS ? 4 : 3) +
                              count_bits(event->branch_format & BRANCHES_HAVE_INDEX));
    }
    const uint64_t wide_registers = 2;
    uint64_t kind = event->fields & SW_PERF_HAS_USER_REGISTERS ? sw_cursor_fixed64(at) : 0;
    sw_slice registers = sw_perf_words(at, kind ? count_bits(event->register_mask) : 0);
    parts->registers = kind == wide_registers ? registers : parts->registers;
    parts->has_user_part = kind || !(event->fields & SW_PERF_HAS_USER_REGISTERS);
    if (event->fields & SW_PERF_HAS_USER_STACK) {
        parts->stack = sw_cursor_bytes(at, sw_cursor_fixed64(at));
        uint64_t filled = parts->stack.size ? sw_cursor_fixed64(at) : 0;
        parts->stack.size = SW_MIN(parts->stack.size, filled);
    }
}

static bool take_sample(sw_cursor at, const sw_perf_attribute *event, sw_perf_sample *sample, sample_parts *parts)
{
    uint64_t fields = event->fields;
    sw_perf_words(&at, count_bits(fields & SW_PERF_HAS_FIRST_ID));
    parts->address = fields & SW_PERF_HAS_IP ? sw_cursor_fixed64(&at) : 0;
    sample->process_id = fields & SW_PERF_HAS_THREAD ? (int32_t)sw_perf_number(&at, 4) : SW_ABSENT;
    sample->thread_id = fields & SW_PERF_HAS_THREAD ? (int32_t)sw_perf_number(&at, 4) : SW_ABSENT;
    uint64_t time_ns = fields & SW_PERF_HAS_TIME ? sw_cursor_fixed64(&at) : UINT64_MAX;
    sample->time_ns = time_ns <= SW_START_MAX ? (int64_t)time_ns : SW_ABSENT;
    sw_perf_words(&at, count_bits(fields & (SW_PERF_HAS_DATA_ADDRESS | SW_PERF_HAS_ID | SW_PERF_HAS_STREAM_ID |
                                            SW_PERF_HAS_CPU)));
    sample->period = (int64_t)(fields & SW_PERF_HAS_PERIOD ? sw_cursor_fixed64(&at) : event->fixed_period);
    if (sample->period <= 0)
        sample->period = SW_ABSENT;
    if (fields & SW_PERF_HAS_COUNTERS)
        parts->counters = take_counters(&at, event->counter_format);
    if (fields & SW_PERF_HAS_CALL_CHAIN)
        parts->chain = sw_perf_words(&at, sw_cursor_fixed64(&at));
    take_user_state(&at, event, parts);
    return !at.failed;
}

/* False unless they are all those of x86-64 or of arm64. A killed perf does not say which, so the mask must. */
static bool read_registers(sw_slice bytes, uint64_t mask, sw_copied_stack *copy)
{
    /* perf has ax, bx, cx, dx, si, di, bp, sp, ip, the flags, six segments, and r8 to r15. */
    static const int8_t x86_64[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                    -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint64_t all_of_arm64 = 0x1FFFFFFFF;
    const uint64_t all_of_x86_64 = 0xFF0FFF;
    copy->is_arm64 = mask == all_of_arm64 || mask == (all_of_arm64 | UINT64_C(1) << 46);
    if (!bytes.size || (!copy->is_arm64 && (uint32_t)mask != all_of_x86_64))
        return false;
    sw_cursor at = sw_cursor_over(bytes);
    for (size_t bit = 0; bit < (copy->is_arm64 ? SW_COUNT(copy->registers) : SW_COUNT(x86_64)); bit++) {
        uint64_t value = mask >> bit & 1 ? sw_cursor_fixed64(&at) : 0;
        if (copy->is_arm64 || x86_64[bit] >= 0)
            copy->registers[copy->is_arm64 ? bit : (size_t)x86_64[bit]] = value;
    }
    return true;
}

/* Returns whether the chain is whole. */
static bool push_chain(sw_native_stacks *stacks, sw_slice chain, uint64_t depth_max)
{
    sw_native_frame frame = {0};
    for (sw_cursor at = sw_cursor_over(chain); sw_cursor_left(&at) > 0;) {
        frame.address = sw_cursor_fixed64(&at);
        if (frame.address < FIRST_CONTEXT) {
            sw_native_stacks_push(stacks, frame);
            frame.is_return = true;
        } else if (frame.address == KERNEL_CONTEXT || frame.address == USER_CONTEXT) {
            frame = (sw_native_frame){.in_kernel = frame.address == KERNEL_CONTEXT};
        } else {
            return false;
        }
    }
    return stacks->frames.count < depth_max;
}

/* With --call-graph dwarf, the user's part of the stack is a copy of memory. Returns whether it became whole. */
static bool push_copied_stack(sw_native_stacks *stacks, const sw_perf_attribute *event, const sample_parts *parts)
{
    sw_copied_stack copy = {.bytes = parts->stack};
    if (!read_registers(parts->registers, event->register_mask, &copy)) {
        sw_recording_warn(stacks->recording, "its call graphs are of a kind or a processor that is not unwound, so its "
                                             "stacks are not whole; send the output of `perf script`");
        return false;
    }
    sw_native_stacks_push(stacks, (sw_native_frame){.address = copy.registers[copy.is_arm64 ? 32 : 16]});
    if (stacks->local)
        return stacks->local->unwind(stacks->local, stacks, &copy);
    sw_recording_warn(stacks->recording, "it was recorded with --call-graph dwarf, so its stacks are not whole; "
                                         "`stackwell push` unwinds them where the binaries are");
    return false;
}

static sw_id make_stack(player *self, const sw_perf_record *record, const sample_parts *parts)
{
    const sw_perf_attribute *event = &self->file.attributes.items[record->attribute];
    sw_native_stacks *stacks = &self->stacks;
    bool is_whole = push_chain(stacks, parts->chain, event->depth_max);
    sw_native_frame sampled = {.address = parts->address, .in_kernel = (record->flags & MODE_MASK) != MODE_USER};
    if (stacks->frames.count == 0 && sampled.in_kernel && sampled.address)
        sw_native_stacks_push(stacks, sampled);
    if (event->lacks_user_chain && (event->fields & SW_PERF_HAS_CALL_CHAIN) && parts->has_user_part)
        is_whole &= push_copied_stack(stacks, event, parts);
    if (stacks->frames.count == 0 && sampled.address)
        sw_native_stacks_push(stacks, sampled);
    return sw_native_stacks_take(stacks, !is_whole);
}

/* With -e '{a,b}:S', a sample reads every counter of the group, and stands for what each has gained. */
static sw_status add_group(player *self, sw_perf_sample sample, sw_slice counters, uint64_t format)
{
    for (sw_cursor at = sw_cursor_over(counters); sw_cursor_left(&at) > 0;) {
        uint64_t value = sw_cursor_fixed64(&at);
        uint64_t id = sw_cursor_fixed64(&at);
        sw_perf_words(&at, count_bits(format & COUNTS_LOST));
        uint32_t number = sw_id_map_get(&self->file.attributes_by_id, id);
        uint64_t *last = SW_KEYED_TABLE_AT(&self->counts, id);
        if (!last)
            return SW_FAIL_MEMORY(self->file.error);
        sample.period = (int64_t)(value - *last);
        *last = value;
        if (!number || sample.period <= 0)
            continue;
        sample.event = self->file.attributes.items[number - 1].name;
        SW_TRY(sw_perf_samples_add(&self->samples, &sample, self->file.error));
    }
    return SW_OK;
}

static sw_status play_sample(player *self, const sw_perf_record *record, sw_cursor at)
{
    sw_recording *recording = self->file.recording;
    const sw_perf_attribute *event = &self->file.attributes.items[record->attribute];
    sw_perf_sample sample = {.event = event->name};
    sample_parts parts = {0};
    if (!take_sample(at, event, &sample, &parts)) {
        SW_RECORDING_SKIPPED(recording, 1, "samples that are shorter than their event says were left out");
        return SW_OK;
    }
    self->stacks.process_id = (uint32_t)sample.process_id;
    const sw_address_space **space = space_of(self, self->stacks.process_id);
    self->stacks.user = space ? *space : NULL;
    sample.stack = make_stack(self, record, &parts);
    sw_id command = sw_id_map_get(&self->commands, (uint32_t)sample.thread_id);
    sample.command = sample.thread_id ? sw_symbols_string(&recording->interner.symbols, command) : sw_text("swapper");
    return parts.counters.size ? add_group(self, sample, parts.counters, event->counter_format)
                               : sw_perf_samples_add(&self->samples, &sample, self->file.error);
}

static sw_status play(player *self, sw_slice input, const sw_upload_options *options)
{
    sw_recording *recording = self->file.recording;
    SW_TRY(sw_perf_file_read(&self->file, input, options->inflated_bytes_max));
    /* Local code tells by all the files whether the recording is of its machine, before it names the first sample. */
    for (size_t i = 0; options->local_code && i < self->file.records.count; i++) {
        const sw_perf_record *record = &self->file.records.items[i];
        if (record->type == SW_PERF_MMAP || record->type == SW_PERF_MMAP2)
            read_mapping(self, record, sw_cursor_over(sw_slice_of(record->body, record->size)));
    }
    for (size_t i = 0; i < self->file.records.count && !sw_recording_failed(recording); i++) {
        const sw_perf_record *record = &self->file.records.items[i];
        sw_cursor body = sw_cursor_over(sw_slice_of(record->body, record->size));
        if (record->type == SW_PERF_SAMPLE)
            SW_TRY(play_sample(self, record, body));
        else if (record->type == SW_PERF_COMM)
            play_command(self, record, body);
        else if (record->type == SW_PERF_FORK)
            play_fork(self, record, body);
        else
            play_mapping(self, record, body);
    }
    if (self->stacks.lacks_build_ids && !options->local_code)
        sw_recording_warn(recording, "it lacks build ids, so symbols cannot name all of it later; use `stackwell push` "
                                     "where the binaries are, or `perf record --buildid-mmap`");
    if (sw_recording_failed(recording))
        return SW_FAIL_MEMORY(self->file.error);
    return sw_perf_samples_finish(&self->samples, options, self->file.clock_offset_ns, self->file.error);
}

static sw_status read_data(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    player self = {.file = {.recording = recording, .error = error},
                   .samples = {.recording = recording},
                   .stacks = {.recording = recording, .local = options->local_code}};
    sw_status status = play(&self, input, options);
    sw_perf_file_free(&self.file);
    sw_perf_samples_free(&self.samples);
    sw_native_stacks_free(&self.stacks);
    SW_KEYED_TABLE_FREE(&self.spaces);
    sw_id_map_free(&self.commands);
    SW_KEYED_TABLE_FREE(&self.counts);
    return status;
}

static bool recognises(sw_slice input)
{
    return sw_slice_starts_with(input, "PERFILE2") || sw_slice_starts_with(input, "2ELIFREP");
}

const sw_format sw_format_perf_data = {.name = "perf-data", .recognises = recognises, .read = read_data};
