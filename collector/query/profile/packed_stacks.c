#include "query/profile/packed_stacks.h"

#include "query/profile/frame_key.h"

typedef struct sw_stack_run stack_run;

/* The low bit of a node's depth tells whether sums follow. */
static void put_node(stack_run *run, size_t depth, size_t key_start, sw_sum self, sw_sum total)
{
    sw_buffer_put_varint(&run->nodes, depth << 1 | (self || total));
    sw_buffer_put_varint(&run->nodes, key_start);
    const sw_sum sums[] = {self, total};
    for (size_t i = 0; (self || total) && i <= run->has_totals; i++) {
        unsigned __int128 bits = (unsigned __int128)(sums[i] < 0 ? -sums[i] : sums[i]) << 1 | (sums[i] < 0);
        for (; bits > 0x7f; bits >>= 7)
            sw_buffer_put_byte(&run->nodes, (uint8_t)(bits | 0x80));
        sw_buffer_put_byte(&run->nodes, (uint8_t)bits);
    }
}

static sw_sum take_sum(sw_cursor *in)
{
    unsigned __int128 bits = 0;
    uint8_t byte = 0x80;
    for (int shift = 0; byte & 0x80; shift += 7) {
        byte = sw_cursor_byte(in);
        bits |= (unsigned __int128)(byte & 0x7f) << shift;
    }
    return bits & 1 ? -(sw_sum)(bits >> 1) : (sw_sum)(bits >> 1);
}

static sw_slice key_at(const stack_run *run, size_t start)
{
    sw_cursor in = sw_cursor_over(sw_slice_of(run->keys.data + start, run->keys.size - start));
    return sw_cursor_sized(&in);
}

typedef struct {
    sw_slice key;
    size_t start;
    sw_id code_frame;
} keyed_frame;

static int by_key(const void *a, const void *b)
{
    return sw_slice_compare(((const keyed_frame *)a)->key, ((const keyed_frame *)b)->key);
}

static bool trim(sw_buffer *buffer)
{
    uint8_t *data = buffer->failed ? NULL : sw_resize(buffer->data, buffer->size, 1);
    if (data)
        *buffer = (sw_buffer){.data = data, .size = buffer->size, .capacity = buffer->size};
    return data != NULL;
}

/* Writes the keys of all code frames, and lists them in order for sw_free. The placeholder's is empty, starts at 0 and
 * stays first. NULL when memory runs out. */
static keyed_frame *write_keys(stack_run *run, const sw_symbols *symbols)
{
    size_t count = symbols->code_frames.count;
    keyed_frame *frames = sw_alloc(count, sizeof *frames);
    sw_buffer key = {0};
    for (sw_id id = 0; frames && id < count; id++) {
        frames[id] = (keyed_frame){.start = run->keys.size, .code_frame = id};
        key.size = 0;
        sw_frame_key_write(symbols, id, &key);
        sw_buffer_put_sized(&run->keys, sw_buffer_slice(&key));
    }
    bool good = frames && !key.failed && trim(&run->keys);
    sw_buffer_free(&key);
    if (!good) {
        sw_free(frames);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        frames[i].key = key_at(run, frames[i].start);
    sw_sort(frames + 1, count - 1, sizeof *frames, by_key);
    return frames;
}

static stack_run *begin_run(sw_packed_stacks *packed, bool has_totals)
{
    return SW_VEC_PUSH(packed, (stack_run){.has_totals = has_totals}) ? &packed->items[packed->count - 1] : NULL;
}

typedef struct {
    sw_id first_child;
    sw_id next_sibling;
} links;

typedef struct {
    size_t key_start;
    sw_id stack; /* the first of a chain */
} frame_use;

/* Chains the stacks by code frame, and then hands the chains to the parents, last key first. */
static void link_in_order(const keyed_frame *frames, size_t frame_count, const sw_stack *stacks, size_t count,
                          frame_use *uses, links *tree)
{
    for (sw_id id = 1; id < count; id++) {
        tree[id].next_sibling = uses[stacks[id].code_frame].stack;
        uses[stacks[id].code_frame].stack = id;
    }
    for (size_t i = frame_count; i-- > 0;) {
        frame_use *use = &uses[frames[i].code_frame];
        use->key_start = frames[i].start;
        while (use->stack) {
            sw_id id = use->stack;
            use->stack = tree[id].next_sibling;
            tree[id].next_sibling = tree[stacks[id].parent].first_child;
            tree[stacks[id].parent].first_child = id;
        }
    }
}

static void write_tree(stack_run *run, const sw_stack *stacks, const sw_sum *values, const frame_use *uses,
                       const links *tree)
{
    sw_id id = 0;
    size_t depth = 0;
    do {
        put_node(run, depth, uses[stacks[id].code_frame].key_start, values[id], 0);
        if (tree[id].first_child) {
            id = tree[id].first_child;
            depth++;
            continue;
        }
        for (; id && !tree[id].next_sibling; depth--)
            id = stacks[id].parent;
        id = tree[id].next_sibling;
    } while (id);
}

bool sw_packed_add_tree(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_stack *stacks,
                        const sw_sum *values, size_t count)
{
    stack_run *run = begin_run(packed, false);
    keyed_frame *frames = run ? write_keys(run, symbols) : NULL;
    frame_use *uses = sw_alloc(symbols->code_frames.count, sizeof *uses);
    links *tree = sw_alloc(count, sizeof *tree);
    bool good = frames && uses && tree;
    if (good) {
        link_in_order(frames, symbols->code_frames.count, stacks, count, uses, tree);
        write_tree(run, stacks, values, uses, tree);
    }
    sw_free(frames);
    sw_free(uses);
    sw_free(tree);
    return good && trim(&run->nodes);
}

bool sw_packed_add_entries(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_top_entry *entries)
{
    stack_run *run = begin_run(packed, true);
    keyed_frame *frames = run ? write_keys(run, symbols) : NULL;
    if (!frames)
        return false;
    for (size_t i = 1; i < symbols->code_frames.count; i++) {
        const sw_top_entry *entry = &entries[frames[i].code_frame];
        put_node(run, 1, frames[i].start, entry->self, entry->total);
    }
    sw_free(frames);
    return trim(&run->nodes);
}

bool sw_packed_take_over(sw_packed_stacks *into, sw_packed_stacks *from)
{
    if (!SW_VEC_RESERVE(into, from->count))
        return false;
    while (from->count)
        into->items[into->count++] = from->items[--from->count];
    return true;
}

void sw_packed_free(sw_packed_stacks *packed)
{
    for (size_t i = 0; i < packed->count; i++) {
        sw_buffer_free(&packed->items[i].keys);
        sw_buffer_free(&packed->items[i].nodes);
    }
    SW_VEC_FREE(packed);
}

typedef struct sw_run_reader {
    sw_packed_node node; /* its next */
    sw_cursor rest;
    const stack_run *run;
} run_reader;

static bool advance(run_reader *reader)
{
    if (sw_cursor_left(&reader->rest) == 0)
        return false;
    uint64_t head = sw_cursor_varint(&reader->rest);
    reader->node.depth = head >> 1;
    reader->node.key = key_at(reader->run, sw_cursor_varint(&reader->rest));
    reader->node.self = head & 1 ? take_sum(&reader->rest) : 0;
    reader->node.total = (head & 1) && reader->run->has_totals ? take_sum(&reader->rest) : 0;
    return true;
}

/* The parent of every run's next node lies on the path to the node that was given last. So the deepest comes first,
 * and those of equal depth are siblings. */
static int compare_nodes(const sw_packed_node *a, const sw_packed_node *b)
{
    return a->depth != b->depth ? SW_ORDER(b->depth, a->depth) : sw_slice_compare(a->key, b->key);
}

static void sift_down(sw_packed_reader *reader, size_t hole)
{
    run_reader **heap = reader->heap;
    run_reader *moved = heap[hole];
    for (size_t child = 2 * hole + 1; child < reader->count; hole = child, child = 2 * child + 1) {
        if (heap[child]->node.depth < moved->node.depth &&
            (child + 1 == reader->count || heap[child + 1]->node.depth < moved->node.depth))
            break;
        child += child + 1 < reader->count && compare_nodes(&heap[child + 1]->node, &heap[child]->node) < 0;
        if (compare_nodes(&heap[child]->node, &moved->node) >= 0)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = moved;
}

bool sw_packed_read(const sw_packed_stacks *packed, sw_packed_reader *reader)
{
    *reader = (sw_packed_reader){.runs = sw_alloc(packed->count, sizeof(run_reader)),
                                 .heap = sw_alloc(2 * packed->count, sizeof(run_reader *))};
    if (!reader->runs || !reader->heap)
        return false;
    for (size_t i = 0; i < packed->count; i++) {
        run_reader *run = &reader->runs[i];
        *run = (run_reader){.rest = sw_cursor_over(sw_buffer_slice(&packed->items[i].nodes)), .run = &packed->items[i]};
        if (advance(run))
            reader->heap[reader->count++] = run;
    }
    for (size_t i = reader->count / 2; i-- > 0;)
        sift_down(reader, i);
    reader->equals = reader->heap + packed->count;
    return true;
}

static void push(sw_packed_reader *reader, run_reader *added)
{
    run_reader **heap = reader->heap;
    size_t hole = reader->count++;
    for (; hole > 0 && compare_nodes(&added->node, &heap[(hole - 1) / 2]->node) < 0; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = added;
}

static bool has_next(const sw_packed_reader *reader, size_t position, const sw_packed_node *node)
{
    return position < reader->count && compare_nodes(&reader->heap[position]->node, node) == 0;
}

static void drop_first(sw_packed_reader *reader)
{
    reader->heap[0] = reader->heap[--reader->count];
    sift_down(reader, 0);
}

bool sw_packed_next(sw_packed_reader *reader, sw_packed_node *node)
{
    if (reader->count == 0)
        return false;
    *node = reader->heap[0]->node;
    if (!has_next(reader, 1, node) && !has_next(reader, 2, node)) {
        if (advance(reader->heap[0]))
            sift_down(reader, 0);
        else
            drop_first(reader);
        return true;
    }
    /* All the runs that have the node leave the heap before any moves on, since its children would overtake them. */
    size_t count = 0;
    for (; has_next(reader, 0, node); drop_first(reader))
        reader->equals[count++] = reader->heap[0];
    node->self = node->total = 0;
    for (size_t i = 0; i < count; i++) {
        node->self += reader->equals[i]->node.self;
        node->total += reader->equals[i]->node.total;
        if (advance(reader->equals[i]))
            push(reader, reader->equals[i]);
    }
    return true;
}

void sw_packed_reader_free(sw_packed_reader *reader)
{
    sw_free(reader->runs);
    sw_free((void *)reader->heap);
}
