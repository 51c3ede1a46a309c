/* The state, in varints: how many samples were passed on; the latest one's time; whether they are all of them; and if
 * not, each one's fingerprint (8 bytes) and its position plus 1, or 0 where that is not known. */
#include "model/paged_samples.h"

#include <inttypes.h>

#include "base/id_map.h"

/* The samples that have one fingerprint. Nearly always there is just one. */
typedef struct {
    uint64_t fingerprint;
    uint32_t count;    /* passed on so far */
    uint32_t unplaced; /* those of them whose position is not known */
    uint32_t on_page;
} sample_group;

typedef struct {
    uint64_t count;
    int64_t latest_ns;
    bool is_complete;
    SW_VEC(sample_group) groups;
    sw_id_map by_fingerprint; /* both to groups, from 1 */
    sw_id_map by_position;
} known_samples;

/* 0 when memory runs out. */
static uint32_t find_group(known_samples *known, uint64_t fingerprint)
{
    if (!SW_VEC_RESERVE(&known->groups, 1))
        return 0;
    uint32_t group = sw_id_map_get(&known->by_fingerprint, fingerprint);
    if (group)
        return group;
    known->groups.items[known->groups.count++] = (sample_group){.fingerprint = fingerprint};
    group = (uint32_t)known->groups.count;
    return sw_id_map_set(&known->by_fingerprint, fingerprint, group) ? group : 0;
}

static bool read_state(known_samples *known, sw_cursor *previous)
{
    known->count = sw_cursor_varint(previous);
    known->latest_ns = sw_cursor_signed(previous);
    known->is_complete = sw_cursor_byte(previous);
    for (uint64_t i = 0; !known->is_complete && !previous->failed && i < known->count; i++) {
        uint32_t group = find_group(known, sw_cursor_fixed64(previous));
        uint64_t place = sw_cursor_varint(previous);
        if (!group || (place && !sw_id_map_set(&known->by_position, place - 1, group)))
            return false;
        known->groups.items[group - 1].count++;
        known->groups.items[group - 1].unplaced += !place;
    }
    return true;
}

static void write_state(const known_samples *known, sw_buffer *out)
{
    sw_buffer_put_varint(out, known->count);
    sw_buffer_put_signed(out, known->latest_ns);
    sw_buffer_put_byte(out, known->is_complete);
    if (known->is_complete)
        return;
    for (size_t i = 0; i < sw_id_map_count(&known->by_position); i++) {
        sw_id_map_entry placed = sw_id_map_at(&known->by_position, i);
        sw_buffer_put_fixed64(out, known->groups.items[placed.id - 1].fingerprint);
        sw_buffer_put_varint(out, placed.key + 1);
    }
    for (size_t i = 0; i < known->groups.count; i++) {
        for (uint32_t left = known->groups.items[i].unplaced; left > 0; left--) {
            sw_buffer_put_fixed64(out, known->groups.items[i].fingerprint);
            sw_buffer_put_varint(out, 0);
        }
    }
}

static bool is_new_by_content(sample_group *group)
{
    if (++group->on_page <= group->count)
        return false;
    group->unplaced++;
    return true;
}

static sw_status judge_by_position(known_samples *known, uint32_t number, uint64_t position, bool *is_new,
                                   sw_error *error)
{
    uint32_t there = sw_id_map_get(&known->by_position, position);
    if (there && there != number)
        return SW_FAIL(error, SW_ERR_CONFLICT,
                       "an earlier page had another sample at position %" PRIu64 ": check stack_after", position);
    sample_group *group = &known->groups.items[number - 1];
    *is_new = !there && !group->unplaced;
    if (!there && group->unplaced)
        group->unplaced--;
    return sw_id_map_set(&known->by_position, position, number) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status add_page(known_samples *known, const sw_table *samples, const sw_sample_page *page, bool *is_new,
                          sw_error *error)
{
    int64_t first = page->first_position;
    if (first == SW_ABSENT && page->may_be_first && known->count == 0)
        first = 0;
    for (size_t row = 0; row < samples->rows; row++) {
        uint32_t number = find_group(known, page->fingerprints[row]);
        if (!number)
            return SW_FAIL_MEMORY(error);
        if (first == SW_ABSENT)
            is_new[row] = is_new_by_content(&known->groups.items[number - 1]);
        else
            SW_TRY(judge_by_position(known, number, (uint64_t)first + row, &is_new[row], error));
        known->groups.items[number - 1].count += is_new[row];
        known->count += is_new[row];
        known->latest_ns = SW_MAX(known->latest_ns, sw_table_number(samples, SW_TIME, row));
    }
    known->is_complete = page->total > 0 && known->count >= (uint64_t)page->total;
    if (!known->is_complete && known->count > SW_PAGED_SAMPLES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the capture's pages hold over %d samples, the limit",
                       SW_PAGED_SAMPLES_MAX);
    return SW_OK;
}

/* Fingerprints are gone by now, but a page that cannot be a repeat must not vanish silently. */
static sw_status check_repeat(const known_samples *known, const sw_table *samples, const sw_sample_page *page,
                              bool *is_new, sw_error *error)
{
    for (size_t row = 0; row < samples->rows; row++) {
        is_new[row] = false;
        if ((uint64_t)page->total > known->count || sw_table_number(samples, SW_TIME, row) > known->latest_ns)
            return SW_FAIL(error, SW_ERR_CONFLICT,
                           "earlier pages said that the capture has %" PRIu64 " samples, and brought them all; "
                           "this page has others",
                           known->count);
    }
    return SW_OK;
}

sw_status sw_paged_samples_join(const sw_table *samples, const sw_sample_page *page, sw_cursor *previous,
                                sw_buffer *next, bool *is_new, bool *is_complete, sw_error *error)
{
    known_samples known = {0};
    sw_status status = SW_OK;
    if (previous && !read_state(&known, previous))
        status = SW_FAIL_MEMORY(error);
    else if (known.is_complete)
        status = check_repeat(&known, samples, page, is_new, error);
    else
        status = add_page(&known, samples, page, is_new, error);
    if (status == SW_OK)
        write_state(&known, next);
    *is_complete = known.is_complete;
    SW_VEC_FREE(&known.groups);
    sw_id_map_free(&known.by_fingerprint);
    sw_id_map_free(&known.by_position);
    return status;
}
