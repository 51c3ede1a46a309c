/* Words of the machine's size and order: the header 0, 3, 0, the period in microseconds and 0; for each stack its
 * count, its depth and its addresses; and the trailer 0, 1, 0. The memory map follows as text. */
#include "base/clock.h"
#include "base/id_map.h"
#include "formats/legacy_pprof/legacy_pprof.h"
#include "formats/legacy_pprof/memory_map.h"

#define HEADER_WORDS 5
/* The signal's handler and its trampoline may stand between the sampled address and its callers. */
#define HANDLER_FRAMES_MAX 2

typedef struct {
    size_t size;
    bool is_big_endian;
} word_layout;

typedef struct {
    uint64_t count;
    uint64_t depth;
    sw_cursor addresses;
} entry;

typedef struct {
    word_layout words;
    SW_VEC(entry) entries;
    uint64_t handlers[HANDLER_FRAMES_MAX];
    size_t handler_count;
    sw_native_stacks stacks;
} reader;

static uint64_t take_word(sw_cursor *at, word_layout words)
{
    sw_slice bytes = sw_cursor_bytes(at, words.size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[words.is_big_endian ? i : bytes.size - 1 - i];
    return value;
}

/* The period in microseconds, or 0 if this is no such profile. */
static uint64_t read_header(sw_slice input, word_layout *words)
{
    for (unsigned kind = 0; kind < 4; kind++) {
        *words = (word_layout){kind & 1 ? 4 : 8, kind & 2};
        sw_cursor at = sw_cursor_over(input);
        uint64_t header[HEADER_WORDS];
        for (size_t i = 0; i < HEADER_WORDS; i++)
            header[i] = take_word(&at, *words);
        if (!at.failed && header[0] == 0 && header[1] == 3 && header[2] == 0 && header[3] <= UINT32_MAX && !header[4])
            return header[3];
    }
    return 0;
}

static sw_status find_entries(reader *in, sw_cursor *at, sw_error *error)
{
    for (;;) {
        entry next = {.count = take_word(at, in->words)};
        next.depth = take_word(at, in->words);
        if (next.depth > SW_STACK_DEPTH_MAX || next.count > INT64_MAX)
            return SW_FAIL(error, SW_ERR_MALFORMED, "the count or the depth of stack %zu cannot be right",
                           in->entries.count + 1);
        next.addresses = sw_cursor_over(sw_cursor_bytes(at, next.depth * in->words.size));
        if (at->failed)
            SW_RECORDING_SKIPPED(in->stacks.recording, 1,
                                 "it is cut short: its last samples and memory map are missing");
        if (at->failed || (next.count == 0 && next.depth == 1))
            return SW_OK;
        if (!SW_VEC_PUSH(&in->entries, next))
            return SW_FAIL_MEMORY(error);
    }
}

/* Leaves it at the first caller that is the program's own. Returns the sampled address. */
static uint64_t skip_handlers(const reader *in, sw_cursor *at)
{
    uint64_t sampled = take_word(at, in->words);
    for (size_t i = 0; i < in->handler_count; i++) {
        sw_cursor ahead = *at;
        if (take_word(&ahead, in->words) == in->handlers[i])
            *at = ahead;
    }
    return sampled;
}

/* pprof takes a first caller that all but one stack in 32 share for the profiler's own. So is it here, if the sampled
 * address comes again behind it: otherwise it is only a program with one busy loop. */
static bool find_handler(reader *in)
{
    sw_id_map counts = {0};
    bool found = false;
    for (size_t i = 0; i < in->entries.count && !found; i++) {
        sw_cursor at = in->entries.items[i].addresses;
        uint64_t sampled = skip_handlers(in, &at);
        uint64_t caller = take_word(&at, in->words);
        bool comes_again = false;
        for (size_t left = HANDLER_FRAMES_MAX - in->handler_count; left > 0; left--)
            comes_again |= take_word(&at, in->words) == sampled && !at.failed;
        uint32_t count = sw_id_map_get(&counts, caller) + comes_again;
        if (!sw_id_map_set(&counts, caller, count))
            sw_recording_fail(in->stacks.recording);
        found = comes_again && count >= in->entries.count - in->entries.count / 32;
        in->handlers[in->handler_count] = caller;
    }
    sw_id_map_free(&counts);
    return found;
}

static sw_id stack_of(reader *in, sw_cursor at)
{
    uint64_t sampled = skip_handlers(in, &at);
    if (!at.failed)
        sw_native_stacks_push(&in->stacks, (sw_native_frame){.address = sampled});
    for (bool is_first = true; sw_cursor_left(&at) > 0; is_first = false) {
        uint64_t address = take_word(&at, in->words);
        /* The handler records the sampled address, and the unwinder finds it too. */
        if (!is_first || address != sampled)
            sw_native_stacks_push(&in->stacks, (sw_native_frame){.address = address, .is_return = true});
    }
    return sw_native_stacks_take(&in->stacks, false);
}

static sw_status read_samples(reader *in, sw_slice input, sw_error *error)
{
    sw_recording *recording = in->stacks.recording;
    recording->period = (int64_t)read_header(input, &in->words) * SW_MICROSECOND;
    if (!recording->period)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it does not start as gperftools' CPU profiles do");
    recording->layout.period_type = sw_text("cpu");
    recording->layout.period_unit = sw_text("nanoseconds");
    size_t column = 0;
    SW_TRY(sw_recording_add_type(recording, (sw_sample_type){.name = sw_text("samples")}, &column, error));

    sw_cursor at = sw_cursor_over(sw_slice_after(input, HEADER_WORDS * in->words.size));
    SW_TRY(find_entries(in, &at, error));
    sw_memory_map_read(&in->stacks, sw_cursor_bytes(&at, sw_cursor_left(&at)));
    while (in->handler_count < HANDLER_FRAMES_MAX && find_handler(in))
        in->handler_count++;
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    for (size_t i = 0; i < in->entries.count; i++) {
        row.cells[SW_SAMPLE_STACK] = stack_of(in, in->entries.items[i].addresses);
        row.cells[column] = (int64_t)in->entries.items[i].count;
        sw_recording_add(recording, &row);
    }
    return SW_OK;
}

static sw_status read_cpu(sw_slice input, const sw_upload_options *options, sw_recording *recording, sw_error *error)
{
    reader in = {.stacks = {.recording = recording, .local = options->local_code}};
    sw_status status = read_samples(&in, input, error);
    SW_VEC_FREE(&in.entries);
    sw_legacy_stacks_close(&in.stacks);
    return status;
}

static bool recognises(sw_slice input)
{
    word_layout words;
    return read_header(input, &words) > 0;
}

const sw_format sw_format_legacy_cpu = {.name = "pprof-legacy", .recognises = recognises, .read = read_cpu};
