#include "store/chunk/stack_codec.h"

#include "store/chunk/table_section.h"

enum {
    STEPS,
    POPULARITIES,
    FIRST_CALLS,
    LATER_CALLS = FIRST_CALLS + 3
};

/* Each stack is one byte of STEPS. Its flags are differences from what is expected, so that most bytes are alike. */
enum {
    RANK_MASK = 31,
    NEW_CALL = RANK_MASK,  /* as a rank */
    MORE_SIBLINGS = 32,    /* its parent has another callee after it */
    LEAFNESS_CHANGED = 64, /* whether it is a leaf differs from the last stack with its code frame */
    USE_UNEXPECTED = 128,  /* rows use it although it is not a leaf, or do not although it is */
};

typedef struct {
    sw_id code_frame;
    uint32_t next;
} callee;

/* What the encoder and the decoder both know of the stacks so far. */
typedef struct {
    uint32_t *first_callees; /* by code frame: a list, most recent first */
    bool *was_leaf;          /* by code frame */
    callee *callees;         /* position 0 ends a list */
    uint32_t callee_count;
} history;

static bool start_history(history *past, size_t frame_count, size_t stack_count)
{
    *past = (history){.first_callees = sw_alloc(frame_count, sizeof *past->first_callees),
                      .was_leaf = sw_alloc(frame_count, sizeof *past->was_leaf),
                      .callees = sw_resize(NULL, stack_count + 1, sizeof *past->callees),
                      .callee_count = 1};
    return past->first_callees && past->was_leaf && past->callees;
}

static void free_history(history *past)
{
    sw_free(past->first_callees);
    sw_free(past->was_leaf);
    sw_free(past->callees);
}

static void move_to_front(history *past, sw_id caller, uint32_t *link)
{
    uint32_t moved = *link;
    *link = past->callees[moved].next;
    past->callees[moved].next = past->first_callees[caller];
    past->first_callees[caller] = moved;
}

static void add_callee(history *past, sw_id caller, sw_id code_frame)
{
    past->callees[past->callee_count] = (callee){.code_frame = code_frame, .next = past->first_callees[caller]};
    past->first_callees[caller] = past->callee_count++;
}

/* A new call is written as a difference: from the caller's last callee, which is mostly in the same function, or for a
 * first call from the caller, which inlined code frames follow. */
static sw_id expected_callee(const history *past, sw_id caller)
{
    uint32_t last = past->first_callees[caller];
    return last ? past->callees[last].code_frame : caller;
}

typedef struct {
    history past;
    sw_buffer steps;
    sw_buffer popularities;
    SW_VEC(int64_t) calls[2]; /* first, later */
} encoder;

static uint8_t encode_call(encoder *out, sw_id caller, sw_id code_frame)
{
    history *past = &out->past;
    uint32_t *link = &past->first_callees[caller];
    for (uint8_t rank = 0; *link && rank < NEW_CALL; rank++, link = &past->callees[*link].next) {
        if (past->callees[*link].code_frame == code_frame) {
            move_to_front(past, caller, link);
            return rank;
        }
    }
    if (!SW_VEC_PUSH(&out->calls[past->first_callees[caller] != 0],
                     (int64_t)code_frame - expected_callee(past, caller)))
        out->steps.failed = true;
    add_callee(past, caller, code_frame);
    return NEW_CALL;
}

static void encode_tree(encoder *out, const sw_stack *stacks, size_t count, const uint8_t *popularity,
                        sw_id *last_children)
{
    for (sw_id id = 1; id < count; id++)
        last_children[stacks[id].parent] = id;
    for (sw_id id = 1; id < count; id++) {
        sw_stack stack = stacks[id];
        bool leaf = last_children[id] == 0;
        uint8_t step = encode_call(out, stacks[stack.parent].code_frame, stack.code_frame);
        step |= last_children[stack.parent] != id ? MORE_SIBLINGS : 0;
        step |= leaf != out->past.was_leaf[stack.code_frame] ? LEAFNESS_CHANGED : 0;
        step |= leaf != (popularity[id] != 0) ? USE_UNEXPECTED : 0;
        out->past.was_leaf[stack.code_frame] = leaf;
        sw_buffer_put_byte(&out->steps, step);
        if (popularity[id])
            sw_buffer_put_byte(&out->popularities, popularity[id]);
    }
}

void sw_stacks_encode(const sw_symbols *symbols, const uint8_t *popularity, size_t first, sw_section_writer *writer)
{
    encoder out = {0};
    size_t count = symbols->stacks.count;
    sw_id *last_children = sw_alloc(count, sizeof *last_children);
    if (start_history(&out.past, symbols->code_frames.count, count) && last_children)
        encode_tree(&out, symbols->stacks.items, count, popularity, last_children);
    else
        writer->bytes.failed = true;

    sw_section_add(writer, first + STEPS, &out.steps, SW_EFFORT_THOROUGH);
    sw_section_add(writer, first + POPULARITIES, &out.popularities, SW_EFFORT_THOROUGH);
    for (size_t i = 0; i < SW_COUNT(out.calls); i++) {
        sw_table calls = {.rows = out.calls[i].count, .columns = {out.calls[i].items}};
        sw_table_section_add_numbers(writer, first + (i ? LATER_CALLS : FIRST_CALLS), &calls);
        SW_VEC_FREE(&out.calls[i]);
    }
    sw_buffer_free(&out.steps);
    sw_buffer_free(&out.popularities);
    free_history(&out.past);
    sw_free(last_children);
}

typedef struct {
    history past;
    size_t frame_count;
    sw_slice steps;
    sw_cursor popularities;
    sw_decoded_table calls[2];
    size_t calls_taken[2];
    SW_VEC(sw_id) unfinished; /* the stacks that have callees still to come, innermost last */
} decoder;

/* 0 if the streams are damaged. */
static sw_id decode_call(decoder *in, sw_id caller, uint8_t rank)
{
    history *past = &in->past;
    uint32_t *link = &past->first_callees[caller];
    if (rank == NEW_CALL) {
        size_t which = *link != 0;
        const sw_table *calls = &in->calls[which].table;
        if (in->calls_taken[which] == calls->rows)
            return 0;
        uint64_t code_frame = (uint64_t)calls->columns[0][in->calls_taken[which]++] + expected_callee(past, caller);
        if (code_frame >= in->frame_count)
            return 0;
        add_callee(past, caller, (sw_id)code_frame);
        return (sw_id)code_frame;
    }
    for (; *link && rank > 0; rank--)
        link = &past->callees[*link].next;
    if (!*link)
        return 0;
    sw_id code_frame = past->callees[*link].code_frame;
    if (link != &past->first_callees[caller])
        move_to_front(past, caller, link);
    return code_frame;
}

static bool decode_tree(decoder *in, sw_stack *stacks, uint8_t *popularity)
{
    sw_id *unfinished = in->unfinished.items;
    size_t depth = 0;
    unfinished[depth++] = 0;
    popularity[0] = 0;
    for (sw_id id = 1; id <= in->steps.size; id++) {
        uint8_t step = in->steps.data[id - 1];
        if (depth == 0)
            return false;
        sw_id parent = unfinished[depth - 1];
        sw_id code_frame = decode_call(in, stacks[parent].code_frame, step & RANK_MASK);
        if (!code_frame)
            return false;
        stacks[id] = (sw_stack){.parent = parent, .code_frame = code_frame};
        bool leaf = in->past.was_leaf[code_frame] ^= (step & LEAFNESS_CHANGED) != 0;
        popularity[id] = leaf != ((step & USE_UNEXPECTED) != 0) ? sw_cursor_byte(&in->popularities) : 0;
        depth -= !(step & MORE_SIBLINGS);
        unfinished[depth] = id;
        depth += !leaf;
    }
    return !in->popularities.failed;
}

static sw_status decode(decoder *in, sw_section *section, size_t first, sw_symbols *symbols, sw_buffer *popularity,
                        sw_error *error)
{
    sw_slice popularities;
    SW_TRY(sw_section_stream(section, first + STEPS, &in->steps, error));
    SW_TRY(sw_section_stream(section, first + POPULARITIES, &popularities, error));
    SW_TRY(sw_table_section_read_numbers(section, first + FIRST_CALLS, 1, &in->calls[0], error));
    SW_TRY(sw_table_section_read_numbers(section, first + LATER_CALLS, 1, &in->calls[1], error));
    in->popularities = sw_cursor_over(popularities);

    size_t count = in->steps.size + 1;
    if (count > INT32_MAX)
        return SW_FAIL(error, SW_ERR_CORRUPT, "there are too many stacks");
    if (!start_history(&in->past, in->frame_count, in->calls[0].table.rows + in->calls[1].table.rows) ||
        !SW_VEC_RESERVE(&symbols->stacks, count) || !sw_buffer_reserve(popularity, count) ||
        !SW_VEC_RESERVE(&in->unfinished, count + 1))
        return SW_FAIL_MEMORY(error);
    if (!decode_tree(in, symbols->stacks.items, popularity->data))
        return SW_FAIL(error, SW_ERR_CORRUPT, "the stacks do not decode");
    symbols->stacks.count = popularity->size = count;
    return SW_OK;
}

sw_status sw_stacks_decode(sw_section *section, size_t first, sw_symbols *symbols, sw_buffer *popularity,
                           sw_error *error)
{
    decoder in = {.frame_count = symbols->code_frames.count};
    sw_status status = decode(&in, section, first, symbols, popularity, error);
    free_history(&in.past);
    sw_decoded_table_free(&in.calls[0]);
    sw_decoded_table_free(&in.calls[1]);
    SW_VEC_FREE(&in.unfinished);
    return status;
}
