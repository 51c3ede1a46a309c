#include "store/chunk/rollup_codec.h"

#include "model/holds.h"
#include "store/header_codec.h"

/* Times are stored as distances from one near by, and sums wrap. */
static void put_distance(sw_buffer *out, int64_t value, int64_t origin)
{
    sw_buffer_put_signed(out, (int64_t)((uint64_t)value - (uint64_t)origin));
}

static int64_t read_distance(sw_cursor *in, int64_t origin)
{
    return (int64_t)((uint64_t)origin + (uint64_t)sw_cursor_signed(in));
}

static const sw_sum no_sums[SW_SAMPLE_TYPES_MAX];

static void write_sums(const sw_sum *sums, size_t count, sw_buffer *out)
{
    bool any = memcmp(sums, no_sums, count * sizeof *sums) != 0;
    sw_buffer_put_varint(out, any);
    for (size_t i = 0; any && i < count; i++) {
        sw_buffer_put_signed(out, (int64_t)sums[i]);
        sw_buffer_put_signed(out, (int64_t)((sums[i] - (int64_t)sums[i]) >> 64));
    }
}

static void write_part(const sw_rollup_part *part, const sw_summary *summary, size_t type_count, sw_buffer *out)
{
    sw_buffer_put_varint(out, part->layout);
    sw_buffer_put_varint(out, (uint64_t)part->upload_count);
    sw_buffer_put_varint(out, (uint64_t)part->timed_count);
    put_distance(out, part->first_start_ns, summary->first_start_ns);
    put_distance(out, part->last_start_ns, summary->last_start_ns);
    put_distance(out, part->first_ns, part->first_start_ns);
    put_distance(out, part->last_ns, part->last_start_ns);
    sw_buffer_put_varint(out, (uint64_t)part->longest_ns);
    sw_buffer_put_varint(out, (uint64_t)part->recorded_ns);
    sw_buffer_put_varint(out, (uint64_t)part->undated_count);
    sw_buffer_put_varint(out, part->held_until_ns ? (uint64_t)(part->held_until_ns - part->last_start_ns) : 0);
    sw_buffer_put_varint(out, (uint64_t)part->sample_keys);
    sw_buffer_put_varint(out, part->has_stacks);
    sw_losses_write(part->losses, out);
    write_sums(part->totals, type_count, out);
    write_sums(part->early, type_count, out);
    write_sums(part->late, type_count, out);
}

static void write_rollup(const sw_chunk_directory *directory, size_t index, sw_buffer *out)
{
    const sw_rollup *rollup = &directory->listing.rollups[index];
    int64_t fields[SW_FIELDS(sw_summary)];
    int64_t previous[SW_FIELDS(sw_summary)] = {0};
    memcpy(fields, &rollup->summary, sizeof fields);
    if (index > 0)
        memcpy(previous, &rollup[-1].summary, sizeof previous);
    for (size_t i = 0; i < SW_COUNT(fields); i++)
        put_distance(out, fields[i], previous[i]);
    put_distance(out, rollup->first_sample_ns, rollup->summary.first_start_ns);
    put_distance(out, rollup->last_sample_ns, rollup->summary.last_start_ns);
    sw_buffer_put_varint(out, (uint64_t)(rollup->width_ns / SW_SECOND));
    sw_buffer_put_varint(out, rollup->group);
    sw_buffer_put_varint(out, rollup->descendants);
    sw_buffer_put_varint(out, rollup->has_sums);
    sw_section_place_write(&directory->rollup_places[index], out);
    sw_buffer_put_varint(out, rollup->part_count);
    for (const sw_rollup_part *part = rollup->parts; part < rollup->parts + rollup->part_count; part++)
        write_part(part, &rollup->summary, directory->listing.layouts[part->layout].type_count, out);
}

static void write_level_run(const sw_level_run *run, sw_buffer *out)
{
    sw_buffer_put_varint(out, run->series);
    sw_buffer_put_varint(out, run->layout);
    sw_buffer_put_varint(out, run->count);
    for (size_t i = 0; i < run->count; i++) {
        int64_t interval_ns = i > 1 ? run->starts_ns[i - 1] - run->starts_ns[i - 2] : 0;
        put_distance(out, run->starts_ns[i] - interval_ns, i ? run->starts_ns[i - 1] : 0);
    }
}

void sw_rollups_write(const sw_chunk_directory *directory, sw_buffer *out)
{
    const sw_directory *listing = &directory->listing;
    if (listing->ladder_count == 0)
        return;
    sw_buffer_put_varint(out, listing->rollup_count);
    sw_buffer_put_varint(out, listing->ladder_count);
    for (const sw_ladder *ladder = listing->ladders; ladder < listing->ladders + listing->ladder_count; ladder++) {
        sw_buffer_put_varint(out, ladder->group_count);
        for (size_t i = 0; ladder->group_count > 1 && i < listing->series_count; i++)
            put_distance(out, ladder->groups[i], i ? ladder->groups[i - 1] : 0);
        sw_buffer_put_varint(out, ladder->end_rollup - ladder->first_rollup);
        for (size_t i = ladder->first_rollup; i < ladder->end_rollup; i++)
            write_rollup(directory, i, out);
    }
    sw_buffer_put_varint(out, (uint64_t)listing->hold_unit_ns);
    sw_buffer_put_varint(out, listing->level_run_count);
    for (size_t i = 0; i < listing->level_run_count; i++)
        write_level_run(&listing->level_runs[i], out);
}

/* The readers below return false when memory runs out, and fail the cursor on damage. */

typedef struct {
    sw_cursor in;
    sw_directory *listing;
    sw_arena *arena;
    sw_rollup *rollups;
    sw_section_place *places;
} decoder;

static void require(decoder *state, bool holds)
{
    if (!holds)
        sw_cursor_fail(&state->in);
}

static bool are_sane(int64_t first_ns, int64_t first_start_ns, int64_t last_start_ns, int64_t last_ns)
{
    return first_start_ns >= 0 && first_start_ns <= last_start_ns && last_start_ns <= SW_START_MAX &&
           first_ns <= first_start_ns && first_ns >= first_start_ns - SW_OFFSET_MAX && last_ns >= last_start_ns &&
           last_ns <= last_start_ns + 3 * SW_OFFSET_MAX;
}

/* Most parts have lost nothing, and share that. */
static const sw_losses *read_losses(decoder *state)
{
    static const sw_losses none;
    sw_losses losses;
    sw_losses_read(&state->in, &losses);
    if (memcmp(&losses, &none, sizeof none) == 0)
        return &none;
    sw_losses *kept = sw_arena_alloc(state->arena, 1, sizeof *kept);
    if (kept)
        *kept = losses;
    return kept;
}

static const sw_sum *read_sums(decoder *state, size_t count)
{
    if (sw_cursor_below(&state->in, 2) == 0)
        return no_sums;
    sw_sum *sums = sw_arena_alloc(state->arena, count, sizeof *sums);
    for (size_t i = 0; sums && i < count; i++) {
        int64_t low = sw_cursor_signed(&state->in);
        sw_sum high = sw_cursor_signed(&state->in) * ((sw_sum)1 << 64);
        require(state, !__builtin_add_overflow(high, low, &sums[i]) && sw_rollup_total_fits(sums[i]));
    }
    return sums;
}

static bool read_part(decoder *state, const sw_summary *summary, sw_rollup_part *part)
{
    sw_cursor *in = &state->in;
    part->layout = sw_cursor_below(in, state->listing->layout_count);
    part->upload_count = (int64_t)sw_cursor_below(in, UINT32_MAX);
    part->timed_count = (int64_t)sw_cursor_below(in, UINT32_MAX);
    part->first_start_ns = read_distance(in, summary->first_start_ns);
    part->last_start_ns = read_distance(in, summary->last_start_ns);
    part->first_ns = read_distance(in, part->first_start_ns);
    part->last_ns = read_distance(in, part->last_start_ns);
    part->longest_ns = (int64_t)sw_cursor_below(in, SW_OFFSET_MAX + 1);
    part->recorded_ns = (int64_t)sw_cursor_below(in, SW_START_MAX + 1);
    part->undated_count = (int64_t)sw_cursor_below(in, UINT32_MAX);
    require(state, are_sane(part->first_ns, part->first_start_ns, part->last_start_ns, part->last_ns));
    int64_t held_ns = (int64_t)sw_cursor_below(in, SW_HOLD_MAX_NS + 1);
    part->held_until_ns = held_ns ? part->last_start_ns + held_ns : 0;
    part->sample_keys = (int64_t)sw_cursor_below(in, INT64_MAX);
    part->has_stacks = sw_cursor_below(in, 2);
    part->losses = read_losses(state);
    size_t type_count = in->failed ? 0 : state->listing->layouts[part->layout].type_count;
    part->totals = read_sums(state, type_count);
    part->early = read_sums(state, type_count);
    part->late = read_sums(state, type_count);
    return part->losses && part->totals && part->early && part->late;
}

static bool read_rollup(decoder *state, const sw_ladder *ladder, size_t index)
{
    sw_cursor *in = &state->in;
    sw_rollup *rollup = &state->rollups[index];
    const sw_summary *summary = &rollup->summary;
    int64_t fields[SW_FIELDS(sw_summary)] = {0};
    if (index > 0)
        memcpy(fields, &rollup[-1].summary, sizeof fields);
    for (size_t i = 0; i < SW_COUNT(fields); i++)
        fields[i] = read_distance(in, fields[i]);
    memcpy(&rollup->summary, fields, sizeof fields);
    rollup->first_sample_ns = read_distance(in, summary->first_start_ns);
    rollup->last_sample_ns = read_distance(in, summary->last_start_ns);
    rollup->width_ns = (int64_t)sw_cursor_below(in, UINT32_MAX) * SW_SECOND;
    rollup->group = sw_cursor_below(in, ladder->group_count);
    rollup->descendants = sw_cursor_below(in, ladder->end_rollup - index);
    rollup->has_sums = sw_cursor_below(in, 2);
    state->places[index] = sw_section_place_read(in);
    rollup->has_stacks = state->places[index].size > 0;
    require(state, rollup->width_ns > 0 &&
                       are_sane(summary->first_ns, summary->first_start_ns, summary->last_start_ns, summary->last_ns) &&
                       are_sane(rollup->first_sample_ns, summary->first_start_ns, summary->last_start_ns,
                                rollup->last_sample_ns));
    rollup->part_count = sw_cursor_count(in);
    sw_rollup_part *parts = sw_arena_alloc(state->arena, rollup->part_count, sizeof *parts);
    bool fits = (rollup->parts = parts) != NULL;
    for (size_t i = 0; fits && !in->failed && i < rollup->part_count; i++) {
        fits = read_part(state, summary, &parts[i]);
        require(state, rollup->has_stacks || !parts[i].has_stacks);
    }
    return fits;
}

static bool read_ladder(decoder *state, size_t first_rollup, sw_ladder *ladder)
{
    sw_cursor *in = &state->in;
    size_t series_count = state->listing->series_count;
    ladder->group_count = sw_cursor_below(in, series_count + 1);
    uint32_t *groups = sw_arena_alloc(state->arena, series_count, sizeof *groups);
    for (size_t i = 0; groups && ladder->group_count > 1 && i < series_count; i++) {
        groups[i] = (uint32_t)read_distance(in, i ? groups[i - 1] : 0);
        require(state, groups[i] < ladder->group_count);
    }
    require(state, ladder->group_count > 0);
    ladder->first_rollup = first_rollup;
    ladder->end_rollup = first_rollup + sw_cursor_below(in, state->listing->rollup_count - first_rollup + 1);
    bool fits = (ladder->groups = groups) != NULL;
    for (size_t i = first_rollup; fits && !in->failed && i < ladder->end_rollup; i++)
        fits = read_rollup(state, ladder, i);
    return fits;
}

static bool read_ladders(decoder *state)
{
    sw_directory *listing = state->listing;
    listing->rollup_count = sw_cursor_count(&state->in);
    listing->ladder_count = sw_cursor_below(&state->in, SW_LADDERS_MAX + 1);
    listing->rollups = state->rollups = sw_arena_alloc(state->arena, listing->rollup_count, sizeof *state->rollups);
    state->places = sw_arena_alloc(state->arena, listing->rollup_count, sizeof *state->places);
    sw_ladder *ladders = sw_arena_alloc(state->arena, listing->ladder_count, sizeof *ladders);
    listing->ladders = ladders;
    bool fits = state->rollups && state->places && ladders;
    size_t end_rollup = 0;
    for (size_t i = 0; fits && i < listing->ladder_count; end_rollup = ladders[i++].end_rollup)
        fits = read_ladder(state, end_rollup, &ladders[i]);
    require(state, end_rollup == listing->rollup_count);
    return fits;
}

static bool read_level_run(decoder *state, sw_level_run *run)
{
    sw_cursor *in = &state->in;
    run->series = sw_cursor_below(in, state->listing->series_count);
    run->layout = sw_cursor_below(in, state->listing->layout_count);
    run->count = sw_cursor_count(in);
    require(state, run->count > 0);
    int64_t *starts_ns = sw_arena_alloc(state->arena, run->count, sizeof *starts_ns);
    for (size_t i = 0; starts_ns && !in->failed && i < run->count; i++) {
        int64_t interval_ns = i > 1 ? starts_ns[i - 1] - starts_ns[i - 2] : 0;
        starts_ns[i] = (int64_t)((uint64_t)read_distance(in, i ? starts_ns[i - 1] : 0) + (uint64_t)interval_ns);
        require(state, starts_ns[i] > (i ? starts_ns[i - 1] : -1) && starts_ns[i] <= SW_START_MAX);
    }
    run->starts_ns = starts_ns;
    if (starts_ns && !in->failed)
        sw_level_run_measure(run);
    return starts_ns != NULL;
}

static bool read_level_runs(decoder *state)
{
    sw_directory *listing = state->listing;
    listing->hold_unit_ns = (int64_t)sw_cursor_below(&state->in, SW_HOLD_MAX_NS + 1);
    require(state, listing->hold_unit_ns > 0);
    listing->level_run_count = sw_cursor_count(&state->in);
    sw_level_run *runs = sw_arena_alloc(state->arena, listing->level_run_count, sizeof *runs);
    bool fits = (listing->level_runs = runs) != NULL;
    for (size_t i = 0; fits && !state->in.failed && i < listing->level_run_count; i++)
        fits = read_level_run(state, &runs[i]);
    return fits;
}

sw_status sw_rollups_read(sw_slice bytes, sw_chunk_directory *directory, sw_error *error)
{
    if (bytes.size == 0)
        return SW_OK;
    decoder state = {.in = sw_cursor_over(bytes), .listing = &directory->listing, .arena = &directory->arena};
    if (!read_ladders(&state) || !read_level_runs(&state))
        return SW_FAIL_MEMORY(error);
    directory->rollup_places = state.places;
    return state.in.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "its rollups do not decode") : SW_OK;
}
