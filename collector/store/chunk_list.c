#include "store/chunk_list.h"

#include "store/partition.h"
#include "store/segment_source.h"

/* The times are copied from the footer, so that passing over a chunk does not touch it. */
typedef struct {
    int64_t first_ns;
    int64_t last_ns;
    sw_chunk *chunk;
} listed_chunk;

struct sw_chunk_list {
    atomic_size_t users;
    size_t count;
    listed_chunk items[];
};

sw_chunk_list *sw_chunk_list_create(sw_chunk *const *chunks, size_t count)
{
    sw_chunk_list *list = sw_alloc(1, sizeof *list + count * sizeof *list->items);
    if (!list)
        return NULL;
    atomic_init(&list->users, 1);
    list->count = count;
    for (size_t i = 0; i < count; i++) {
        const sw_summary *summary = &chunks[i]->footer.facts.summary;
        list->items[i] = (listed_chunk){summary->first_ns, summary->last_ns, chunks[i]};
        chunks[i]->users++;
    }
    return list;
}

sw_chunk_list *sw_chunk_list_share(sw_chunk_list *list)
{
    list->users++;
    return list;
}

void sw_chunk_list_release(sw_chunk_list **list)
{
    if (*list && --(*list)->users == 0) {
        for (size_t i = 0; i < (*list)->count; i++)
            sw_chunk_release((*list)->items[i].chunk);
        sw_free(*list);
    }
    *list = NULL;
}

static size_t listed_count(const sw_snapshot *snapshot)
{
    return snapshot->chunks ? snapshot->chunks->count : 0;
}

bool sw_snapshot_seek(const sw_snapshot *snapshot, int64_t from_ns, int64_t until_ns, size_t *position)
{
    size_t listed = listed_count(snapshot);
    for (; *position < listed; ++*position) {
        const listed_chunk *chunk = &snapshot->chunks->items[*position];
        if (chunk->first_ns < until_ns && chunk->last_ns >= from_ns)
            return true;
    }
    for (; *position - listed < snapshot->segment_count; ++*position) {
        const sw_summary *summary = sw_segment_summary(snapshot->segments[*position - listed]);
        if (summary->first_ns < until_ns && summary->last_ns >= from_ns)
            return true;
    }
    return false;
}

sw_segment *sw_snapshot_open(const sw_snapshot *snapshot, size_t position)
{
    size_t listed = listed_count(snapshot);
    return position < listed
               ? sw_segment_of_chunk(snapshot->chunks->items[position].chunk, sw_snapshot_deleted(snapshot))
               : sw_segment_duplicate(snapshot->segments[position - listed]);
}
