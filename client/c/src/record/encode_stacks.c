#include "record/encode_stacks.h"

#include <stdlib.h>

#include "record/wire.h"

/* A subtree is hot from this many samples for each of its stacks. */
#define HOT_SAMPLES_MIN 8

typedef struct {
    sw_batch_code_frame row;
    uint32_t number; /* in the batch */
} placed_code_frame;

static int compare_code_frames(const void *left_pointer, const void *right_pointer)
{
    const sw_batch_code_frame *left = left_pointer;
    const sw_batch_code_frame *right = right_pointer;
    if (left->module != right->module)
        return left->module < right->module ? -1 : 1;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->name > right->name) - (left->name < right->name);
}

/* Writes all but the mark of a cut stack, which is not an address. */
static void write_addresses(sw_bytes *out, const placed_code_frame *sorted, size_t count)
{
    Stackwell__V1__Addresses table = STACKWELL__V1__ADDRESSES__INIT;
    table.n_modules = table.n_offset_deltas = table.n_name_deltas = count;
    table.modules = calloc(count + 1, sizeof *table.modules);
    table.offset_deltas = calloc(count + 1, sizeof *table.offset_deltas);
    table.name_deltas = calloc(count + 1, sizeof *table.name_deltas);
    if (table.modules && table.offset_deltas && table.name_deltas) {
        sw_batch_code_frame previous = {0};
        for (size_t at = 0; at < count; previous = sorted[at++].row) {
            table.modules[at] = sorted[at].row.module;
            table.offset_deltas[at] = (int64_t)(sorted[at].row.offset - previous.offset);
            table.name_deltas[at] = (int32_t)(sorted[at].row.name - previous.name);
        }
        SW_WIRE_ROW(out, addresses, table);
    } else {
        out->failed = true;
    }
    free(table.modules);
    free(table.offset_deltas);
    free(table.name_deltas);
}

/* In order of address. Gives the number under which each was written. */
static void write_code_frames(sw_bytes *out, const sw_batch *batch, uint32_t *written_as)
{
    size_t count = batch->code_frames.count;
    placed_code_frame *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    for (uint32_t at = 0; at < count; at++)
        sorted[at] = (placed_code_frame){((const sw_batch_code_frame *)batch->code_frames.keys.data)[at], at + 1};
    qsort(sorted, count, sizeof *sorted, compare_code_frames);
    for (uint32_t at = 0; at < count; at++)
        written_as[sorted[at].number] = at + 1;

    bool has_mark = count && !sorted->row.module && !sorted->row.offset && !sorted->row.name;
    if (has_mark) {
        Stackwell__V1__CodeFrame mark = STACKWELL__V1__CODE_FRAME__INIT;
        SW_SET(mark, cut, true);
        SW_WIRE_ROW(out, code_frames, mark);
    }
    write_addresses(out, sorted + has_mark, count - has_mark);
    free(sorted);
}

typedef struct {
    sw_batch_stack row; /* with its code frame's number as written */
    uint32_t number;    /* in the batch */
    uint32_t size;      /* of its subtree */
    uint32_t samples;   /* in its subtree */
} placed_stack;

static bool is_hot(const placed_stack *stack)
{
    return stack->samples / HOT_SAMPLES_MIN >= stack->size;
}

/* Hot subtrees go first, since a sample takes one byte less for a stack whose number is under 128. */
static int compare_stacks(const void *left_pointer, const void *right_pointer)
{
    const placed_stack *left = left_pointer;
    const placed_stack *right = right_pointer;
    if (left->row.parent != right->row.parent)
        return left->row.parent < right->row.parent ? -1 : 1;
    if (is_hot(left) != is_hot(right))
        return is_hot(left) ? -1 : 1;
    return (left->row.code_frame > right->row.code_frame) - (left->row.code_frame < right->row.code_frame);
}

static void count_samples(const sw_batch *batch, placed_stack *stacks)
{
    const sw_batch_sample *samples = batch->samples.data;
    for (size_t at = 0; at < batch->samples.size / sizeof *samples; at++) {
        if (samples[at].stack)
            stacks[samples[at].stack - 1].samples++;
    }
}

/* In the order of a walk through the tree, alike subtrees read alike. A parent's number in the batch is below its
 * children's, so sorting by parent puts it before them. `next` is zeroed, and has room for each stack and the root. */
static void number_depth_first(placed_stack *stacks, size_t count, uint32_t *written_as, uint32_t *next)
{
    for (size_t at = count; at--;) {
        if (stacks[at].row.parent) {
            stacks[stacks[at].row.parent - 1].size += stacks[at].size;
            stacks[stacks[at].row.parent - 1].samples += stacks[at].samples;
        }
    }
    qsort(stacks, count, sizeof *stacks, compare_stacks);
    for (const placed_stack *stack = stacks; stack < stacks + count; stack++) {
        written_as[stack->number] = next[stack->number] = next[stack->row.parent] + 1;
        next[stack->row.parent] += stack->size;
    }
}

/* Turns the parent distances of stacks in depth-first order into returns, in place and from the last. */
static void count_returns(uint32_t *column, size_t count)
{
    for (size_t number = count; number > 0; number--) {
        uint32_t returns = 0;
        for (size_t stack = number - 1; stack != number - column[number - 1]; stack -= column[stack - 1])
            returns++;
        column[number - 1] = returns;
    }
}

/* `columns` is zeroed, and has room for two numbers for each stack, and one more. */
static void write_stacks(sw_bytes *out, const sw_batch *batch, placed_stack *stacks, uint32_t *written_as,
                         uint32_t *columns)
{
    size_t count = batch->stacks.count;
    if (!batch->has_waits)
        number_depth_first(stacks, count, written_as, columns);
    Stackwell__V1__Stacks row = STACKWELL__V1__STACKS__INIT;
    row.n_parent_distances = row.n_code_frames = count;
    row.parent_distances = columns;
    row.code_frames = columns + count;
    for (const placed_stack *stack = stacks; stack < stacks + count; stack++) {
        uint32_t number = written_as[stack->number];
        row.parent_distances[number - 1] = number - written_as[stack->row.parent];
        row.code_frames[number - 1] = stack->row.code_frame;
    }
    if (!batch->has_waits) {
        count_returns(columns, count);
        row.returns = columns;
        row.n_returns = count;
        row.n_parent_distances = 0;
    }
    SW_WIRE_ROW(out, stacks, row);
}

uint32_t *sw_encode_stacks(sw_bytes *out, const sw_batch *batch)
{
    size_t count = batch->stacks.count;
    uint32_t *written_as = calloc(count + 1, sizeof *written_as);
    uint32_t *code_frames_written_as = calloc(batch->code_frames.count + 1, sizeof *code_frames_written_as);
    uint32_t *columns = calloc(2 * count + 1, sizeof *columns);
    placed_stack *stacks = calloc(count + 1, sizeof *stacks);
    if (written_as && code_frames_written_as && columns && stacks) {
        write_code_frames(out, batch, code_frames_written_as);
        const sw_batch_stack *rows = batch->stacks.keys.data;
        for (uint32_t at = 0; at < count; at++) {
            stacks[at] = (placed_stack){{rows[at].parent, code_frames_written_as[rows[at].code_frame]}, at + 1, 1, 0};
            written_as[at + 1] = at + 1;
        }
        count_samples(batch, stacks);
        write_stacks(out, batch, stacks, written_as, columns);
    } else {
        out->failed = true;
        free(written_as);
        written_as = NULL;
    }
    free(code_frames_written_as);
    free(columns);
    free(stacks);
    return written_as;
}
