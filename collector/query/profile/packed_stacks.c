#include "query/profile/packed_stacks.h"

#include "base/sum_varint.h"
#include "query/profile/frame_key.h"

typedef struct sw_stack_run stack_run;

/* A smaller subtree is read about as quickly as it is passed over. */
#define SUBTREE_NODES_MIN 64
#define NODE_BYTES_MAX ((size_t)6 * SW_VARINT_BYTES_MAX)

/* What lies below a node, so that a reader can pass over it. */
typedef struct sw_packed_subtree {
    sw_packed_below below;
    size_t start; /* among the run's nodes */
    size_t end;
    size_t next; /* the first subtree after it */
} subtree;

/* The low bit of a node's depth tells whether sums follow. */
static inline void put_node(stack_run *run, size_t depth, size_t key_start, sw_sum self, sw_sum total)
{
    if (!sw_buffer_reserve(&run->nodes, NODE_BYTES_MAX))
        return;
    uint8_t *out = sw_varint_write(run->nodes.data + run->nodes.size, depth << 1 | (self || total));
    out = sw_varint_write(out, key_start);
    if (self || total)
        out = run->has_totals ? sw_sum_write(sw_sum_write(out, self), total) : sw_sum_write(out, self);
    run->nodes.size = (size_t)(out - run->nodes.data);
}

static sw_slice key_at(const stack_run *run, size_t start)
{
    sw_cursor in = sw_cursor_over(sw_slice_of(run->keys.data + start, run->keys.size - start));
    return sw_cursor_sized(&in);
}

/* A stack or a code frame. */
typedef struct {
    sw_slice key;
    sw_id id;
    uint32_t depth;
} keyed;

static int by_falling_key(const void *a, const void *b)
{
    return sw_slice_compare(((const keyed *)b)->key, ((const keyed *)a)->key);
}

/* Most stacks have few callees. */
static void sort_by_falling_key(keyed *items, size_t count)
{
    if (count > 8) {
        sw_sort(items, count, sizeof *items, by_falling_key);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        keyed moved = items[i];
        size_t hole = i;
        for (; hole > 0 && by_falling_key(&moved, &items[hole - 1]) < 0; hole--)
            items[hole] = items[hole - 1];
        items[hole] = moved;
    }
}

static bool trim(sw_buffer *buffer)
{
    uint8_t *data = buffer->failed ? NULL : sw_resize(buffer->data, buffer->size, 1);
    if (data)
        *buffer = (sw_buffer){.data = data, .size = buffer->size, .capacity = buffer->size};
    return data != NULL;
}

static bool trim_subtrees(stack_run *run)
{
    subtree *items = sw_resize(run->subtrees.items, run->subtrees.count, sizeof *items);
    if (items) {
        run->subtrees.items = items;
        run->subtrees.capacity = run->subtrees.count;
    }
    return items != NULL;
}

/* Writes the keys of all code frames, and lists where each starts, for sw_free. The placeholder's is empty and starts
 * at 0. NULL when memory runs out. */
static size_t *write_keys(stack_run *run, const sw_symbols *symbols)
{
    size_t count = symbols->code_frames.count;
    size_t *starts = sw_resize(NULL, count, sizeof *starts);
    size_t likely_bytes = 0;
    for (size_t id = 0; id < symbols->strings.count; id++)
        likely_bytes += symbols->strings.items[id].size + 2;
    sw_buffer_reserve(&run->keys, likely_bytes + SW_VARINT_BYTES_MAX);
    sw_buffer key = {0};
    for (sw_id id = 0; starts && id < count; id++) {
        starts[id] = run->keys.size;
        sw_buffer_put_sized(&run->keys, sw_frame_key(symbols, id, &key));
    }
    bool good = starts && !key.failed && trim(&run->keys);
    sw_buffer_free(&key);
    if (good)
        return starts;
    sw_free(starts);
    return NULL;
}

static stack_run *begin_run(sw_packed_stacks *packed, bool has_totals)
{
    return SW_VEC_PUSH(packed, (stack_run){.has_totals = has_totals}) ? &packed->items[packed->count - 1] : NULL;
}

typedef struct {
    sw_id first_child;
    sw_id next_sibling;
    uint32_t descendants;
} links;

typedef struct {
    size_t position; /* among the run's subtrees */
    size_t end_node; /* how many nodes will have been written when it ends */
} open_subtree;

typedef struct {
    stack_run *run;
    const sw_stack *stacks;
    const sw_sum *values;
    size_t *key_starts; /* by code frame */
    links *tree;
    SW_VEC(keyed) waiting; /* the stacks whose parents have been written, the next one last */
    SW_VEC(open_subtree) open;
    size_t written;
    sw_sum total; /* these two of all that has been written */
    sw_sum weight;
} tree_writer;

/* Leaves out the stacks that have nothing at or below them. */
static void link_stacks(tree_writer *out, size_t count)
{
    for (sw_id id = (sw_id)count - 1; id > 0; id--) {
        links *own = &out->tree[id];
        links *parent = &out->tree[out->stacks[id].parent];
        if (!own->first_child && out->values[id] == 0)
            continue;
        own->next_sibling = parent->first_child;
        parent->first_child = id;
        parent->descendants += own->descendants + 1;
    }
}

static void put_stack(tree_writer *out, sw_id id, size_t depth)
{
    sw_sum value = out->values[id];
    put_node(out->run, depth, out->key_starts[out->stacks[id].code_frame], value, 0);
    out->written++;
    out->total += value;
    out->weight += value < 0 ? -value : value;
}

/* For the node that was written last. Until the subtree ends, its sums are of what came before it. */
static bool begin_subtree(tree_writer *out, uint32_t descendants)
{
    stack_run *run = out->run;
    return SW_VEC_PUSH(&out->open, (open_subtree){run->subtrees.count, out->written + descendants}) &&
           SW_VEC_PUSH(&run->subtrees,
                       (subtree){.below = {out->total, out->weight, descendants}, .start = run->nodes.size});
}

static void end_subtrees(tree_writer *out)
{
    for (; out->open.count && out->open.items[out->open.count - 1].end_node == out->written; out->open.count--) {
        subtree *ended = &out->run->subtrees.items[out->open.items[out->open.count - 1].position];
        ended->below.total = out->total - ended->below.total;
        ended->below.weight = out->weight - ended->below.weight;
        ended->end = out->run->nodes.size;
        ended->next = out->run->subtrees.count;
    }
}

static bool list_children(tree_writer *out, sw_id parent, uint32_t depth)
{
    size_t first = out->waiting.count;
    for (sw_id id = out->tree[parent].first_child; id; id = out->tree[id].next_sibling) {
        sw_slice key = key_at(out->run, out->key_starts[out->stacks[id].code_frame]);
        if (!SW_VEC_PUSH(&out->waiting, (keyed){.key = key, .id = id, .depth = depth + 1}))
            return false;
    }
    sort_by_falling_key(out->waiting.items + first, out->waiting.count - first);
    return true;
}

/* Each turn writes a stack that has siblings, and the chain of only children below it. */
static bool write_tree(tree_writer *out)
{
    const links *tree = out->tree;
    bool good = SW_VEC_PUSH(&out->waiting, (keyed){0});
    while (good && out->waiting.count) {
        keyed next = out->waiting.items[--out->waiting.count];
        put_stack(out, next.id, next.depth);
        good = tree[next.id].descendants < SUBTREE_NODES_MIN || begin_subtree(out, tree[next.id].descendants);
        for (sw_id child; (child = tree[next.id].first_child) && !tree[child].next_sibling; next.id = child)
            put_stack(out, child, ++next.depth);
        good = good && list_children(out, next.id, next.depth);
        if (good)
            end_subtrees(out);
    }
    return good;
}

bool sw_packed_add_tree(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_stack *stacks,
                        const sw_sum *values, size_t count)
{
    tree_writer out = {.run = begin_run(packed, false), .stacks = stacks, .values = values};
    out.key_starts = out.run ? write_keys(out.run, symbols) : NULL;
    out.tree = sw_alloc(count, sizeof *out.tree);
    bool good = out.key_starts && out.tree;
    if (good) {
        link_stacks(&out, count);
        good = write_tree(&out);
    }
    sw_free(out.key_starts);
    sw_free(out.tree);
    SW_VEC_FREE(&out.waiting);
    SW_VEC_FREE(&out.open);
    return good && trim(&out.run->nodes) && trim_subtrees(out.run);
}

bool sw_packed_add_entries(sw_packed_stacks *packed, const sw_symbols *symbols, const sw_top_entry *entries)
{
    stack_run *run = begin_run(packed, true);
    size_t *key_starts = run ? write_keys(run, symbols) : NULL;
    size_t count = symbols->code_frames.count - 1;
    keyed *frames = key_starts ? sw_alloc(count, sizeof *frames) : NULL;
    if (frames) {
        for (sw_id id = 1; id <= count; id++)
            frames[id - 1] = (keyed){.key = key_at(run, key_starts[id]), .id = id};
        sort_by_falling_key(frames, count);
        for (size_t i = count; i-- > 0;)
            put_node(run, 1, key_starts[frames[i].id], entries[frames[i].id].self, entries[frames[i].id].total);
    }
    bool good = frames && trim(&run->nodes);
    sw_free(key_starts);
    sw_free(frames);
    return good;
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
        SW_VEC_FREE(&packed->items[i].subtrees);
    }
    SW_VEC_FREE(packed);
}

typedef struct sw_run_reader {
    sw_packed_node node; /* its next */
    sw_cursor rest;
    const stack_run *run;
    size_t subtree; /* none before this one starts at `rest` or later */
} run_reader;

/* Passes over what lies below the run's next node, if the run knows that the two weigh less than `weight_min`. */
static sw_packed_below skip_if_light(run_reader *reader, sw_sum weight_min)
{
    const stack_run *run = reader->run;
    size_t start = (size_t)(reader->rest.next - run->nodes.data);
    while (reader->subtree < run->subtrees.count && run->subtrees.items[reader->subtree].start < start)
        reader->subtree++;
    if (reader->subtree == run->subtrees.count)
        return (sw_packed_below){0};
    const subtree *own = &run->subtrees.items[reader->subtree];
    sw_sum self = reader->node.self;
    if (own->start != start || own->below.weight + (self < 0 ? -self : self) >= weight_min)
        return (sw_packed_below){0};
    reader->rest.next = run->nodes.data + own->end;
    reader->subtree = own->next;
    return own->below;
}

static bool advance(run_reader *reader)
{
    if (sw_cursor_left(&reader->rest) == 0)
        return false;
    uint64_t head = sw_cursor_varint(&reader->rest);
    reader->node.depth = head >> 1;
    reader->node.key = key_at(reader->run, sw_cursor_varint(&reader->rest));
    reader->node.self = head & 1 ? sw_sum_take(&reader->rest) : 0;
    reader->node.total = (head & 1) && reader->run->has_totals ? sw_sum_take(&reader->rest) : 0;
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
        node->skipped = skip_if_light(reader->heap[0], reader->weight_min);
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
