#include "record/encode_stacks.h"

#include <stdlib.h>

#include "record/wire.h"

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
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* In order of address they compress a quarter better. Gives the number under which each was written. */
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
    for (uint32_t at = 0; at < count; at++) {
        const sw_batch_code_frame *row = &sorted[at].row;
        Stackwell__V1__CodeFrame code_frame = STACKWELL__V1__CODE_FRAME__INIT;
        SW_SET_UNLESS_ZERO(code_frame, function, row->function);
        SW_SET_UNLESS_ZERO(code_frame, module, row->module);
        if (row->module || row->offset)
            SW_SET(code_frame, offset, row->offset);
        else
            SW_SET(code_frame, cut, true);
        SW_WIRE_ROW(out, code_frames, code_frame);
        written_as[sorted[at].number] = at + 1;
    }
    free(sorted);
}

typedef struct {
    sw_batch_stack row; /* with its code frame's number as written */
    uint32_t number;    /* in the batch */
    uint32_t size;      /* of its subtree */
} placed_stack;

static int compare_stacks(const void *left_pointer, const void *right_pointer)
{
    const sw_batch_stack *left = left_pointer;
    const sw_batch_stack *right = right_pointer;
    if (left->parent != right->parent)
        return left->parent < right->parent ? -1 : 1;
    return (left->code_frame > right->code_frame) - (left->code_frame < right->code_frame);
}

/* In the order of a walk through the tree, alike subtrees read alike. A parent's number in the batch is below its
 * children's, so sorting by parent puts it before them. `next` is zeroed, and has room for each stack and the root. */
static void number_depth_first(placed_stack *stacks, size_t count, uint32_t *written_as, uint32_t *next)
{
    for (size_t at = count; at--;) {
        if (stacks[at].row.parent)
            stacks[stacks[at].row.parent - 1].size += stacks[at].size;
    }
    qsort(stacks, count, sizeof *stacks, compare_stacks);
    for (const placed_stack *stack = stacks; stack < stacks + count; stack++) {
        written_as[stack->number] = next[stack->number] = next[stack->row.parent] + 1;
        next[stack->row.parent] += stack->size;
    }
}

/* `columns` is zeroed, and has room for two numbers for each stack, and one more. */
static void write_stacks(sw_bytes *out, const sw_batch *batch, placed_stack *stacks, uint32_t *written_as,
                         uint32_t *columns)
{
    /* Waits are already encoded, with the batch's own numbers. */
    size_t count = batch->stacks.count;
    if (!batch->timeline.size)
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
            stacks[at] = (placed_stack){{rows[at].parent, code_frames_written_as[rows[at].code_frame]}, at + 1, 1};
            written_as[at + 1] = at + 1;
        }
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
