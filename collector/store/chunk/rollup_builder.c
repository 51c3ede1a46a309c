#include "store/chunk/rollup_builder.h"

#include "base/shares.h"
#include "model/spread.h"
#include "store/chunk/rollup_codec.h"
#include "store/chunk/rollup_plan.h"
#include "store/chunk/rollup_stacks.h"
#include "store/header_codec.h"

#define SUM_BYTES_MAX ((size_t)128 << 20)

/* The plan judges a rollup as a whole. A part of it keeps its stacks if it cuts its own rows enough, or if they are so
 * few beside all the rollup's that they cost nothing. */
#define SMALL_PART_CUT 64

/* The plan counts rows, which differ in size. These bound the bytes, as shares of the rest of the chunk. The first
 * ladder's narrow rollups close first, and must leave room for the others. */
#define BYTES_SHARE 0.28
#define NARROW_BYTES_SHARE 0.16
#define BYTES_ALWAYS_ALLOWED ((uint64_t)256 << 10)

typedef struct {
    sw_stack_sums stacks;
    sw_losses *losses; /* these are the part's */
    sw_sum *totals;
    sw_sum *early;
    sw_sum *late;
    uint64_t sample_rows;
} part_sums;

typedef struct {
    SW_VEC(sw_rollup_part) parts;
    SW_VEC(part_sums) sums; /* beside those */
} rollup_sums;

struct sw_rollup_builder {
    sw_rollup_plan plan;
    sw_rollup_output *output;
    void *context;
    rollup_sums *sums; /* these two are beside the plan's rollups */
    sw_section_place *places;
    sw_key_set part_keys;        /* a rollup and a layout */
    SW_VEC(size_t) part_numbers; /* beside those: the position among the rollup's parts */
    const int64_t *key_bits;
    sw_stack_adder adder;
    sw_table_streams streams;
    size_t upload_count;
    uint64_t rows_added;
    uint64_t rows_planned;
    uint64_t ladder_bytes[SW_LADDERS_MAX];
    double other_bytes; /* what the rest of the chunk is expected to take, by what has been written of it */
};

/* What one upload adds to each rollup that holds it. */
typedef struct {
    const sw_upload *upload;
    size_t sample_rows;
    int64_t hold_ns;
    int64_t first_sample_ns;
    int64_t last_sample_ns;
    int64_t sample_keys;
    sw_sum totals[SW_SAMPLE_TYPES_MAX];
    sw_sum untimed[SW_SAMPLE_TYPES_MAX];
} addend;

sw_rollup_builder *sw_rollup_builder_create(const sw_chunk_plan *plan, sw_rollup_output *output, void *context)
{
    sw_rollup_builder *builder = sw_alloc(1, sizeof *builder);
    if (!builder || !sw_rollup_plan_make(plan, &builder->plan) ||
        !(builder->sums = sw_alloc(builder->plan.rollups.count + 1, sizeof *builder->sums)) ||
        !(builder->places = sw_alloc(builder->plan.rollups.count + 1, sizeof *builder->places))) {
        sw_rollup_builder_destroy(builder);
        return NULL;
    }
    builder->rows_planned = plan->sample_rows;
    builder->output = output;
    builder->context = context;
    builder->key_bits = plan->key_bits.items;
    builder->adder = (sw_stack_adder){.layouts = plan->layouts.items,
                                      .stack_count = plan->stack_handle_count,
                                      .hold_unit_ns = builder->plan.hold_unit_ns};
    return builder;
}

static void free_stacks(sw_rollup_builder *builder, size_t rollup)
{
    for (size_t i = 0; i < builder->sums[rollup].sums.count; i++)
        sw_stack_sums_free(&builder->adder, &builder->sums[rollup].sums.items[i].stacks);
}

void sw_rollup_builder_destroy(sw_rollup_builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; builder->sums && i < builder->plan.rollups.count; i++) {
        free_stacks(builder, i);
        SW_VEC_FREE(&builder->sums[i].parts);
        SW_VEC_FREE(&builder->sums[i].sums);
    }
    sw_free(builder->sums);
    sw_free(builder->places);
    sw_key_set_free(&builder->part_keys);
    SW_VEC_FREE(&builder->part_numbers);
    sw_stack_adder_free(&builder->adder);
    sw_table_streams_free(&builder->streams);
    sw_rollup_plan_free(&builder->plan);
    sw_free(builder);
}

/* The ladders with more groups run out first. */
static size_t sum_bytes_max(size_t ladder)
{
    return SW_MIN(sw_share_bytes(SW_SHARE_ROLLUP_SUMS), SUM_BYTES_MAX) / 8 * (8 - ladder);
}

static uint32_t parent_of(const sw_rollup_builder *builder, uint32_t rollup)
{
    return builder->plan.planned.items[rollup].parent;
}

/* The rollup itself, or the narrowest one around it, that has stacks; or SW_NO_ROLLUP. */
static uint32_t with_stacks(const sw_rollup_builder *builder, uint32_t rollup)
{
    while (rollup != SW_NO_ROLLUP && !builder->plan.rollups.items[rollup].has_stacks)
        rollup = parent_of(builder, rollup);
    return rollup;
}

/* The wider ones would lack what it was to pass on. */
static void give_up_stacks(sw_rollup_builder *builder, uint32_t rollup)
{
    for (; rollup != SW_NO_ROLLUP; rollup = parent_of(builder, rollup)) {
        builder->plan.rollups.items[rollup].has_stacks = false;
        free_stacks(builder, rollup);
    }
}

/* The position of a layout's part in a rollup. It is added if need be; SW_NO_KEY when memory runs out. */
static size_t find_part(sw_rollup_builder *builder, uint32_t rollup, size_t layout)
{
    rollup_sums *own = &builder->sums[rollup];
    if (own->parts.count && own->parts.items[0].layout == layout)
        return 0;
    size_t key[] = {rollup, layout};
    size_t number = sw_key_set_add(&builder->part_keys, sw_slice_of(key, sizeof key));
    if (number < builder->part_numbers.count)
        return builder->part_numbers.items[number];

    sw_arena *arena = &builder->plan.arena;
    size_t type_count = builder->adder.layouts[layout].type_count;
    sw_losses *losses = sw_arena_alloc(arena, 1, sizeof *losses);
    sw_sum *totals = sw_arena_alloc(arena, 3 * type_count, sizeof *totals);
    if (number == SW_NO_KEY || !losses || !totals)
        return SW_NO_KEY;
    part_sums sums = {{.layout = layout}, losses, totals, totals + type_count, totals + 2 * type_count, 0};
    sw_rollup_part part = {.layout = layout,
                           .first_start_ns = INT64_MAX,
                           .first_ns = INT64_MAX,
                           .losses = losses,
                           .totals = totals,
                           .early = sums.early,
                           .late = sums.late};
    if (!SW_VEC_PUSH(&builder->part_numbers, own->parts.count) || !SW_VEC_PUSH(&own->sums, sums) ||
        !SW_VEC_PUSH(&own->parts, part))
        return SW_NO_KEY;
    builder->plan.rollups.items[rollup].parts = own->parts.items;
    builder->plan.rollups.items[rollup].part_count = own->parts.count;
    return own->parts.count - 1;
}

/* For a layout that the rollup has met. */
static sw_stack_sums *stacks_of(sw_rollup_builder *builder, uint32_t rollup, size_t layout)
{
    size_t part = find_part(builder, rollup, layout);
    return part == SW_NO_KEY ? NULL : &builder->sums[rollup].sums.items[part].stacks;
}

static int64_t keys_of(const sw_rollup_builder *builder, const sw_table *samples)
{
    int64_t keys = 0;
    for (size_t row = 0; samples->columns[SW_ATTRIBUTES] && row < samples->rows; row++)
        keys |= builder->key_bits[sw_table_ref(samples, SW_ATTRIBUTES, row)];
    for (size_t row = 0; samples->columns[SW_SAMPLE_SPAN_ID] && row < samples->rows; row++)
        keys |= sw_or_zero(samples->columns[SW_SAMPLE_SPAN_ID][row]) ? SW_SAMPLE_HAS_SPAN_ID : 0;
    return keys;
}

static addend measure(const sw_rollup_builder *builder, const sw_upload *upload, const sw_table *samples)
{
    const sw_layout *layout = &builder->adder.layouts[upload->layout];
    addend made = {.upload = upload,
                   .sample_rows = samples->rows,
                   .hold_ns =
                       sw_level_runs_hold(builder->plan.level_runs.items, builder->plan.level_runs.count, upload)};
    int64_t first = 0;
    int64_t last = 0;
    for (size_t row = 0; samples->columns[SW_TIME] && row < samples->rows; row++) {
        first = SW_MIN(first, sw_or_zero(samples->columns[SW_TIME][row]));
        last = SW_MAX(last, samples->columns[SW_TIME][row]);
    }
    made.sample_keys = keys_of(builder, samples);
    made.first_sample_ns = upload->start_ns + first;
    made.last_sample_ns = upload->start_ns + last;
    for (size_t type = 0; type < layout->type_count; type++) {
        const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
        sw_sum total = 0;
        for (size_t row = 0; values && row < samples->rows; row++)
            total += sw_or_zero(values[row]);
        made.totals[type] = made.untimed[type] = total;
        for (size_t row = 0; values && samples->columns[SW_TIME] && row < samples->rows; row++)
            made.untimed[type] -= samples->columns[SW_TIME][row] == SW_ABSENT ? 0 : sw_or_zero(values[row]);
    }
    return made;
}

/* False if a sum does not fit. */
static bool widen_part(sw_rollup_part *part, const addend *added)
{
    const sw_upload *upload = added->upload;
    part->upload_count++;
    part->first_start_ns = SW_MIN(part->first_start_ns, upload->start_ns);
    part->last_start_ns = SW_MAX(part->last_start_ns, upload->start_ns);
    part->first_ns = SW_MIN(part->first_ns, sw_upload_first_ns(upload));
    part->last_ns = SW_MAX(part->last_ns, sw_upload_last_ns(upload));
    if (upload->flags & SW_UPLOAD_TIMED_SAMPLES)
        part->timed_count++;
    else
        part->longest_ns = SW_MAX(part->longest_ns, upload->accrued_ns ? upload->accrued_ns : upload->duration_ns);
    part->undated_count += !upload->accrued_ns && !upload->duration_ns;
    part->held_until_ns = SW_MAX(part->held_until_ns, added->hold_ns ? upload->start_ns + added->hold_ns : 0);
    part->sample_keys |= added->sample_keys;
    int64_t paused_ns = SW_MIN(SW_MAX(upload->losses.paused_ns, 0), upload->duration_ns);
    int64_t recorded_ns =
        part->recorded_ns + (upload->accrued_ns ? upload->accrued_ns : upload->duration_ns - paused_ns);
    part->recorded_ns = SW_MIN(recorded_ns, SW_START_MAX);
    return recorded_ns <= SW_START_MAX;
}

static bool add_sum(sw_sum *sum, sw_sum value)
{
    if (!sw_rollup_total_fits(*sum + value))
        return false;
    *sum += value;
    return true;
}

static bool add_totals(const sw_layout *layout, int64_t width_ns, const addend *added, const part_sums *sums)
{
    const sw_upload *upload = added->upload;
    int64_t since_ns = upload->start_ns % width_ns; /* from the start of the aligned interval */
    int64_t left_ns = width_ns - since_ns;
    bool fits = true;
    for (size_t type = 0; fits && type < layout->type_count; type++) {
        sw_sum total = added->totals[type];
        sw_sum untimed = added->untimed[type];
        if (total != sw_sum_clamp(total) || untimed != sw_sum_clamp(untimed))
            return false;
        bool is_level = layout->types[type].kind == SW_KIND_LEVEL;
        fits = add_sum(&sums->totals[type], is_level ? total * added->hold_ns : total);
        if (is_level)
            fits &= add_sum(&sums->late[type], total * SW_MAX(added->hold_ns - left_ns, 0));
        else if (upload->accrued_ns)
            fits &= add_sum(&sums->early[type],
                            sw_share_elapsed(untimed, upload->accrued_ns - since_ns, upload->accrued_ns));
        else if (upload->duration_ns > left_ns)
            fits &= add_sum(&sums->late[type],
                            untimed * SW_SHARE_ONE - sw_share_elapsed(untimed, left_ns, upload->duration_ns));
    }
    return fits;
}

static bool add_header(sw_rollup_builder *builder, uint32_t index, const addend *added)
{
    const sw_upload *upload = added->upload;
    size_t part = find_part(builder, index, (size_t)upload->layout);
    if (part == SW_NO_KEY)
        return false;
    sw_rollup *rollup = &builder->plan.rollups.items[index];
    if (rollup->summary.upload_count == 0) {
        rollup->first_sample_ns = INT64_MAX;
        rollup->has_sums = true;
    }
    sw_summary_add(&rollup->summary, upload);
    rollup->first_sample_ns = SW_MIN(rollup->first_sample_ns, added->first_sample_ns);
    rollup->last_sample_ns = SW_MAX(rollup->last_sample_ns, added->last_sample_ns);
    part_sums *sums = &builder->sums[index].sums.items[part];
    sums->sample_rows += added->sample_rows;
    rollup->has_sums &= widen_part(&builder->sums[index].parts.items[part], added) &&
                        sw_losses_add(sums->losses, &upload->losses) &&
                        add_totals(&builder->adder.layouts[upload->layout], rollup->width_ns, added, sums);
    return true;
}

static void add_stacks(sw_rollup_builder *builder, const addend *added, const sw_table *samples)
{
    size_t layout = (size_t)added->upload->layout;
    bool is_taken = false;
    for (size_t ladder = 0; ladder < builder->plan.ladder_count; ladder++) {
        uint32_t rollup = with_stacks(builder, builder->plan.leaves[ladder][builder->upload_count]);
        if (rollup == SW_NO_ROLLUP)
            continue;
        size_t bytes_max = sum_bytes_max(ladder);
        is_taken = is_taken || sw_stack_adder_take(&builder->adder, layout, samples, added->hold_ns, bytes_max);
        sw_stack_sums *sums = stacks_of(builder, rollup, layout);
        if (!is_taken || !sums || !sw_stack_sums_add_upload(&builder->adder, sums, bytes_max))
            give_up_stacks(builder, rollup);
    }
}

static uint64_t bytes_written(const sw_rollup_builder *builder)
{
    uint64_t bytes = 0;
    for (size_t ladder = 0; ladder < SW_LADDERS_MAX; ladder++)
        bytes += builder->ladder_bytes[ladder];
    return bytes;
}

static bool has_room(const sw_rollup_builder *builder, size_t ladder, bool is_widest)
{
    if (bytes_written(builder) < BYTES_ALWAYS_ALLOWED || (ladder == 0 && is_widest))
        return true;
    return (double)bytes_written(builder) < BYTES_SHARE * builder->other_bytes &&
           (ladder > 0 || (double)builder->ladder_bytes[0] < NARROW_BYTES_SHARE * builder->other_bytes);
}

static sw_status write_stacks(sw_rollup_builder *builder, size_t ladder, uint32_t rollup, sw_error *error)
{
    const rollup_sums *own = &builder->sums[rollup];
    uint64_t small_rows = builder->plan.planned.items[rollup].sample_rows / SMALL_PART_CUT;
    bool any = false;
    sw_table_streams_free(&builder->streams);
    for (size_t i = 0; i < own->sums.count; i++) {
        const part_sums *sums = &own->sums.items[i];
        size_t rows_max = SW_MAX(sums->sample_rows / SW_ROLLUP_CUT_MIN, small_rows);
        own->parts.items[i].has_stacks =
            sw_stack_sums_encode(&builder->adder, &sums->stacks, rows_max, &builder->streams);
        any |= own->parts.items[i].has_stacks;
    }
    if (!any)
        return SW_OK;
    sw_section_place *place = &builder->places[rollup];
    SW_TRY(builder->output(builder->context, &builder->streams, place, error));
    builder->other_bytes =
        (double)(place->offset - bytes_written(builder)) * (double)builder->rows_planned / (double)builder->rows_added;
    builder->ladder_bytes[ladder] += place->size;
    return SW_OK;
}

static sw_status finish_stacks(sw_rollup_builder *builder, size_t ladder, uint32_t rollup, sw_error *error)
{
    const rollup_sums *own = &builder->sums[rollup];
    uint32_t wider = with_stacks(builder, parent_of(builder, rollup));
    if (has_room(builder, ladder, wider == SW_NO_ROLLUP))
        SW_TRY(write_stacks(builder, ladder, rollup, error));
    bool is_passed_on = true;
    for (size_t i = 0; wider != SW_NO_ROLLUP && is_passed_on && i < own->sums.count; i++) {
        const sw_stack_sums *stacks = &own->sums.items[i].stacks;
        sw_stack_sums *sums = stacks_of(builder, wider, stacks->layout);
        is_passed_on = sums && sw_stack_sums_add(&builder->adder, sums, stacks, sum_bytes_max(ladder));
    }
    free_stacks(builder, rollup);
    if (!is_passed_on)
        give_up_stacks(builder, wider);
    return SW_OK;
}

sw_status sw_rollup_builder_add(sw_rollup_builder *builder, const sw_upload *upload, const sw_table *samples,
                                sw_error *error)
{
    const sw_rollup_plan *plan = &builder->plan;
    addend added = measure(builder, upload, samples);
    builder->rows_added += samples->rows;
    for (size_t ladder = 0; ladder < plan->ladder_count; ladder++) {
        for (uint32_t at = plan->leaves[ladder][builder->upload_count]; at != SW_NO_ROLLUP;
             at = parent_of(builder, at)) {
            if (!add_header(builder, at, &added))
                return SW_FAIL_MEMORY(error);
        }
    }
    if (samples->rows && builder->adder.layouts[upload->layout].type_count)
        add_stacks(builder, &added, samples);
    for (size_t ladder = 0; ladder < plan->ladder_count; ladder++) {
        for (uint32_t at = plan->leaves[ladder][builder->upload_count]; at != SW_NO_ROLLUP;
             at = parent_of(builder, at)) {
            const sw_rollup *rollup = &plan->rollups.items[at];
            if (rollup->has_stacks && rollup->summary.upload_count == plan->planned.items[at].upload_count)
                SW_TRY(finish_stacks(builder, ladder, at, error));
        }
    }
    builder->upload_count++;
    return SW_OK;
}

void sw_rollup_builder_list(const sw_rollup_builder *builder, sw_chunk_directory *directory)
{
    const sw_rollup_plan *plan = &builder->plan;
    sw_directory *listing = &directory->listing;
    listing->rollup_count = plan->rollups.count;
    listing->rollups = plan->rollups.items;
    listing->ladder_count = plan->ladder_count;
    listing->ladders = plan->ladders;
    listing->level_run_count = plan->level_runs.count;
    listing->level_runs = plan->level_runs.items;
    listing->hold_unit_ns = plan->hold_unit_ns;
    directory->rollup_places = builder->places;
}
