#include "formats/perfetto/monitors.h"

#include "encoding/text_fields.h"
#include "formats/android/contention_nodes.h"

#define CONTENTION "monitor contention with owner "
#define INNER "Lock contention on a monitor lock (owner tid: "
#define EDGES_PER_WAIT_MAX 16

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    sw_id thread;
    sw_id wait;
} waiting;

/* Cuts `text` before the first `mark`, and returns what follows that; empty if there is none. */
static sw_slice split(sw_slice *text, const char *mark)
{
    const uint8_t *found = text->size ? memmem(text->data, text->size, mark, strlen(mark)) : NULL;
    if (!found)
        return (sw_slice){0};
    sw_slice rest = sw_slice_after(*text, (size_t)(found - text->data) + strlen(mark));
    text->size = (size_t)(found - text->data);
    return rest;
}

/* Of text such as "123)"; 0 if it is no thread id. */
static uint32_t thread_id_in(sw_slice text)
{
    uint64_t id = 0;
    split(&text, ")");
    return sw_word_to_number(text, 10, &id) && id <= INT32_MAX ? (uint32_t)id : 0;
}

/* "void a.B.run(int)(B.java:12)" fills the three columns from `method` on. A file's name may have brackets. */
static void read_place(sw_perfetto *in, sw_slice place, int64_t *method)
{
    _Static_assert(SW_WAIT_WAITER_SOURCE == SW_WAIT_WAITER_METHOD + 2 &&
                       SW_WAIT_HOLDER_SOURCE == SW_WAIT_HOLDER_METHOD + 2,
                   "a method is followed by its signature and its source");
    sw_slice source = split(&place, ")(");
    place.size += source.data != NULL;
    source.size -= sw_slice_ends_with(source, ")");
    method[0] = sw_perfetto_string(in, sw_contention_short_method(place));
    method[1] = sw_perfetto_string(in, place);
    method[2] = sw_perfetto_string(in, source);
}

typedef struct {
    sw_perfetto *in;
    sw_id_map owners;        /* thread ids, by the span whose inner slice gave one */
    sw_id_map named_holders; /* tracks of holders without a thread id, by process and name */
    sw_id_map known_owners;  /* thread ids that any inner slice gave, by owner_key() */
} finder;

/* "NAME (ID", from the name of a contention's span. */
static sw_slice owner_in(const finder *find, sw_id span)
{
    sw_slice name = sw_perfetto_text(find->in, sw_trace_get(&find->in->trace, SW_TABLE_SPANS, span, SW_NAME));
    sw_slice owner = sw_slice_after(name, strlen(CONTENTION));
    split(&owner, " waiters=");
    split(&owner, ") at ");
    owner.size -= sw_slice_ends_with(owner, ")");
    return owner;
}

static uint64_t owner_key(const finder *find, sw_id span)
{
    sw_id waiter = (sw_id)sw_trace_get(&find->in->trace, SW_TABLE_SPANS, span, SW_TRACK);
    return sw_keyed_table_pair(sw_tasks_id(&find->in->tasks, waiter, SW_TRACK_PROCESS_ID),
                               sw_perfetto_string(find->in, owner_in(find, span)));
}

static sw_id holder_of(finder *find, sw_id span, sw_id waiter)
{
    sw_perfetto *in = find->in;
    uint32_t pid = sw_tasks_id(&in->tasks, waiter, SW_TRACK_PROCESS_ID);
    sw_slice owner = owner_in(find, span);
    const uint8_t *bracket = owner.size ? memrchr(owner.data, '(', owner.size) : NULL;
    size_t before = bracket ? (size_t)(bracket - owner.data) : owner.size;
    sw_id name = sw_perfetto_string(in, sw_without_gaps(sw_slice_of(owner.data, before)));
    uint32_t tid = sw_id_map_get(&find->owners, span);
    if (!tid)
        tid = sw_id_map_get(&find->known_owners, owner_key(find, span));
    if (!tid && bracket) {
        uint32_t stated = thread_id_in(sw_slice_after(owner, before + 1));
        const sw_task *task = sw_tasks_kernel(&in->tasks, stated);
        bool is_of_process = stated == pid || (task && task->pid == pid) ||
                             sw_id_map_get(&in->tasks.tracks, sw_keyed_table_pair(pid, stated));
        tid = is_of_process ? stated : 0;
    }
    if (tid) {
        sw_id thread = sw_tasks_thread(&in->tasks, pid, tid);
        sw_perfetto_allocated(in, sw_id_map_set(&in->tasks.guessed_names, thread, name));
        return thread;
    }
    if (sw_slice_is(sw_perfetto_text(in, name), "main"))
        return sw_tasks_thread(&in->tasks, pid, pid);
    uint64_t key = sw_keyed_table_pair(pid, name);
    sw_id track = sw_id_map_get(&find->named_holders, key);
    if (!track) {
        track = sw_trace_add_thread(&in->trace, sw_tasks_process(&in->tasks, pid), name, (sw_json){0}, false);
        sw_perfetto_allocated(in, sw_id_map_set(&find->named_holders, key, track));
    }
    return track;
}

static void add_wait(finder *find, sw_id span, sw_slice description)
{
    sw_perfetto *in = find->in;
    const sw_table *spans = &in->trace.recording->tables[SW_TABLE_SPANS];
    sw_slice waiter_place = split(&description, " blocking from ");
    sw_slice earlier_waiters = split(&description, " waiters=");
    sw_slice holder_place = split(&description, ") at ");
    sw_row wait = sw_row_blank(SW_TABLE_WAITS);
    wait.cells[SW_WAIT_ID] = span;
    wait.cells[SW_TIME] = sw_table_number(spans, SW_TIME, span - 1);
    wait.cells[SW_DURATION] = SW_MAX(sw_table_number(spans, SW_DURATION, span - 1), 0);
    wait.cells[SW_TRACK] = sw_table_ref(spans, SW_TRACK, span - 1);
    wait.cells[SW_WAIT_HOLDER_TRACK] = holder_of(find, span, (sw_id)wait.cells[SW_TRACK]);
    read_place(in, waiter_place, &wait.cells[SW_WAIT_WAITER_METHOD]);
    read_place(in, holder_place, &wait.cells[SW_WAIT_HOLDER_METHOD]);
    uint64_t count = 0;
    if (sw_word_to_number(earlier_waiters, 10, &count) && count <= INT32_MAX)
        wait.cells[SW_WAIT_EARLIER_WAITERS] = (int64_t)count;
    if (sw_table_ref(spans, SW_SPAN_FLAGS, span - 1) & SW_SPAN_CUT)
        wait.cells[SW_ATTRIBUTES] =
            sw_recording_flag_attribute(in->trace.recording, 0, sw_trace_word(&in->trace, "cut"), true);
    sw_recording_add(in->trace.recording, &wait);
}

static int compare_waiting(const void *left, const void *right)
{
    const waiting *a = left;
    const waiting *b = right;
    if (a->thread != b->thread)
        return SW_ORDER(a->thread, b->thread);
    return a->start_ns != b->start_ns ? SW_ORDER(a->start_ns, b->start_ns) : SW_ORDER(a->wait, b->wait);
}

/* The position of the first that comes after `wanted`. */
static size_t first_after(const waiting *all, size_t count, waiting wanted)
{
    size_t first = 0;
    while (first < count) {
        size_t middle = first + (count - first) / 2;
        if (compare_waiting(&all[middle], &wanted) <= 0)
            first = middle + 1;
        else
            count = middle;
    }
    return first;
}

static void add_edge(sw_recording *recording, sw_id wait, sw_id held_up_by)
{
    sw_row edge = sw_row_blank(SW_TABLE_WAIT_EDGES);
    edge.cells[SW_WAIT_EDGE_WAIT] = wait;
    edge.cells[SW_WAIT_EDGE_HELD_UP_BY] = held_up_by;
    sw_recording_add(recording, &edge);
}

/* A slice names the holder at its start, so a wait of the holder's that is under way then holds it up. A later one
 * does only while the lock has not changed hands, which is known just for the first in the queue. */
static void add_edges_of(sw_recording *recording, const waiting *all, size_t count, const waiting *own)
{
    const sw_table *waits = &recording->tables[SW_TABLE_WAITS];
    sw_id holder = sw_table_ref(waits, SW_WAIT_HOLDER_TRACK, own->wait - 1);
    if (holder == own->thread)
        return;
    size_t next = first_after(all, count, (waiting){.thread = holder, .start_ns = own->start_ns, .wait = UINT32_MAX});
    if (next > 0 && all[next - 1].thread == holder && all[next - 1].end_ns > own->start_ns)
        add_edge(recording, own->wait, all[next - 1].wait);
    if (sw_table_number(waits, SW_WAIT_EARLIER_WAITERS, own->wait - 1) != 0)
        return;
    for (size_t last = SW_MIN(count, next + EDGES_PER_WAIT_MAX);
         next < last && all[next].thread == holder && all[next].end_ns <= own->end_ns; next++)
        add_edge(recording, own->wait, all[next].wait);
}

static void add_edges(sw_perfetto *in)
{
    const sw_table *waits = &in->trace.recording->tables[SW_TABLE_WAITS];
    waiting *all = sw_alloc(waits->rows, sizeof *all);
    if (!sw_perfetto_allocated(in, all != NULL))
        return;
    for (size_t row = 0; row < waits->rows; row++) {
        int64_t start_ns = sw_table_number(waits, SW_TIME, row);
        all[row] = (waiting){.start_ns = start_ns,
                             .end_ns = start_ns + sw_table_number(waits, SW_DURATION, row),
                             .thread = sw_table_ref(waits, SW_TRACK, row),
                             .wait = (sw_id)row + 1};
    }
    sw_sort(all, waits->rows, sizeof *all, compare_waiting);
    for (size_t i = 0; i < waits->rows; i++)
        add_edges_of(in->trace.recording, all, waits->rows, &all[i]);
    sw_free(all);
}

/* A thread that waits does nothing else, so a wait with other slices inside has lost its own end. */
#define MISPAIRED UINT32_MAX

static void read_inner_slices(finder *find, const sw_table *spans)
{
    for (size_t row = 0; row < spans->rows; row++) {
        sw_id parent = (sw_id)sw_or_zero(sw_table_number(spans, SW_SPAN_PARENT_ID, row));
        if (!parent ||
            !sw_slice_starts_with(sw_perfetto_text(find->in, sw_table_ref(spans, SW_NAME, parent - 1)), CONTENTION))
            continue;
        sw_slice name = sw_perfetto_text(find->in, sw_table_ref(spans, SW_NAME, row));
        uint32_t owner = sw_id_map_get(&find->owners, parent);
        if (!sw_slice_starts_with(name, "Lock contention"))
            owner = MISPAIRED;
        else if (!owner && sw_slice_starts_with(name, INNER))
            owner = thread_id_in(sw_slice_after(name, strlen(INNER)));
        sw_perfetto_allocated(find->in, sw_id_map_set(&find->owners, parent, owner));
        if (owner && owner != MISPAIRED)
            sw_perfetto_allocated(find->in, sw_id_map_set(&find->known_owners, owner_key(find, parent), owner));
    }
}

void sw_monitors_find(sw_perfetto *in)
{
    sw_recording *recording = in->trace.recording;
    const sw_table *spans = &recording->tables[SW_TABLE_SPANS];
    finder find = {.in = in};
    read_inner_slices(&find, spans);
    for (sw_id span = 1; span <= spans->rows && !sw_trace_failed(&in->trace); span++) {
        sw_slice name = sw_perfetto_text(in, sw_table_ref(spans, SW_NAME, span - 1));
        if (!sw_slice_starts_with(name, CONTENTION))
            continue;
        if (sw_id_map_get(&find.owners, span) == MISPAIRED)
            SW_RECORDING_SKIPPED(recording, 1, "waits for monitors whose end was lost were left out");
        else
            add_wait(&find, span, sw_slice_after(name, strlen(CONTENTION)));
    }
    sw_id_map_free(&find.owners);
    sw_id_map_free(&find.known_owners);
    sw_id_map_free(&find.named_holders);
    if (recording->tables[SW_TABLE_WAITS].rows && !sw_trace_failed(&in->trace))
        add_edges(in);
}
