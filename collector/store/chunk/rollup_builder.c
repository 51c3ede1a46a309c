#include "store/chunk/rollup_builder.h"

#include "store/header_codec.h"

#define ROW_CUT_MIN 4
/* An interval is planned to have this many rows for each of the chunk's stacks, so that it cuts far more than that. */
#define ROWS_PER_STACK 32
#define SUM_BYTES_MAX ((size_t)32 << 20)

typedef struct {
    int64_t *by_type[SW_SAMPLE_TYPES_MAX]; /* each by stack; NULL until a value comes */
} part_sums;

typedef struct {
    int64_t first_start_ns; /* of the uploads that belong in it */
    bool spoilt;
    uint64_t sample_rows;
    sw_rollup rollup;
    SW_VEC(sw_rollup_part) parts;
    SW_VEC(part_sums) sums;
    SW_VEC(size_t) part_numbers; /* by layout: its position in `parts` plus 1, or 0 */
} interval_sums;

struct sw_rollup_builder {
    const sw_layout *layouts;
    size_t stack_count;
    size_t sum_bytes;
    size_t interval_count;
    interval_sums intervals[SW_ROLLUPS_MAX];
};

static int ascending(const void *a, const void *b)
{
    return SW_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

sw_rollup_builder *sw_rollup_builder_create(int64_t *starts, size_t upload_count, uint64_t sample_rows,
                                            size_t stack_count, const sw_layout *layouts, size_t layout_count)
{
    sw_rollup_builder *builder = sw_alloc(1, sizeof *builder);
    if (!builder || upload_count == 0 || sample_rows < ROW_CUT_MIN * (stack_count - 1))
        return builder;
    builder->layouts = layouts;
    builder->stack_count = stack_count;

    size_t amounts = 1;
    for (size_t i = 0; i < layout_count; i++) {
        for (size_t type = 0; type < layouts[i].type_count; type++)
            amounts += layouts[i].types[type].kind == SW_KIND_AMOUNT;
    }
    size_t wanted = SW_MIN(sample_rows / (ROWS_PER_STACK * stack_count), SW_ROLLUPS_MAX);
    wanted = SW_MAX(SW_MIN(wanted, SUM_BYTES_MAX / (amounts * stack_count * sizeof(int64_t))), 1);

    sw_sort(starts, upload_count, sizeof *starts, ascending);
    for (size_t i = 0; i < wanted; i++) {
        int64_t first_start_ns = starts[i * upload_count / wanted];
        if (i == 0 || first_start_ns > builder->intervals[builder->interval_count - 1].first_start_ns)
            builder->intervals[builder->interval_count++].first_start_ns = first_start_ns;
    }
    return builder;
}

void sw_rollup_builder_destroy(sw_rollup_builder *builder)
{
    for (size_t i = 0; builder && i < builder->interval_count; i++) {
        interval_sums *interval = &builder->intervals[i];
        for (size_t part = 0; part < interval->sums.count; part++) {
            for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++)
                sw_free(interval->sums.items[part].by_type[type]);
        }
        SW_VEC_FREE(&interval->parts);
        SW_VEC_FREE(&interval->sums);
        SW_VEC_FREE(&interval->part_numbers);
    }
    sw_free(builder);
}

static bool add_values(sw_rollup_builder *builder, int64_t **sums, const sw_table *samples, const int64_t *values)
{
    if (!*sums) {
        builder->sum_bytes += builder->stack_count * sizeof **sums;
        *sums = builder->sum_bytes <= SUM_BYTES_MAX ? sw_alloc(builder->stack_count, sizeof **sums) : NULL;
        if (!*sums)
            return false;
    }
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t *sum = &(*sums)[sw_table_ref(samples, SW_SAMPLE_STACK, row)];
        if (__builtin_add_overflow(*sum, sw_or_zero(values[row]), sum) || *sum == SW_ABSENT)
            return false;
    }
    return true;
}

static void widen_times(sw_rollup *rollup, const sw_upload *upload, const sw_table *samples)
{
    if (rollup->summary.upload_count == 0)
        rollup->first_sample_ns = rollup->last_sample_ns = upload->start_ns;
    int64_t first = 0;
    int64_t last = 0;
    for (size_t row = 0; samples->columns[SW_TIME] && row < samples->rows; row++) {
        first = SW_MIN(first, sw_or_zero(samples->columns[SW_TIME][row]));
        last = SW_MAX(last, samples->columns[SW_TIME][row]);
    }
    rollup->first_sample_ns = SW_MIN(rollup->first_sample_ns, upload->start_ns + first);
    rollup->last_sample_ns = SW_MAX(rollup->last_sample_ns, upload->start_ns + last);
}

static bool add_upload(sw_rollup_builder *builder, interval_sums *interval, const sw_upload *upload,
                       const sw_table *samples)
{
    if (!SW_VEC_EXTEND(&interval->part_numbers, upload->layout + 1))
        return false;
    size_t *part_number = &interval->part_numbers.items[upload->layout];
    if (*part_number == 0) {
        if (!SW_VEC_PUSH(&interval->parts, (sw_rollup_part){.layout = (size_t)upload->layout}) ||
            !SW_VEC_EXTEND(&interval->sums, interval->parts.count))
            return false;
        *part_number = interval->parts.count;
    }
    sw_rollup_part *part = &interval->parts.items[*part_number - 1];
    part->upload_count++;
    widen_times(&interval->rollup, upload, samples);
    sw_summary_add(&interval->rollup.summary, upload);

    const sw_layout *layout = &builder->layouts[upload->layout];
    bool has_amounts = false;
    for (size_t type = 0; type < layout->type_count; type++) {
        const int64_t *values = samples->columns[SW_SAMPLE_VALUES + type];
        if (!values || layout->types[type].kind != SW_KIND_AMOUNT)
            continue;
        has_amounts = true;
        if (!add_values(builder, &interval->sums.items[*part_number - 1].by_type[type], samples, values))
            return false;
    }
    interval->sample_rows += has_amounts ? samples->rows : 0;
    return sw_losses_add(&part->losses, &upload->losses);
}

void sw_rollup_builder_add(sw_rollup_builder *builder, const sw_upload *upload, const sw_table *samples)
{
    size_t count = builder->interval_count;
    while (count > 0 && builder->intervals[count - 1].first_start_ns > upload->start_ns)
        count--;
    interval_sums *interval = count ? &builder->intervals[count - 1] : NULL;
    if (interval && !interval->spoilt)
        interval->spoilt = !add_upload(builder, interval, upload, samples);
}

/* Moves the sums that are not 0 to the front, and returns them as a table whose stacks are in `stacks`. */
static sw_table gather_rows(part_sums *sums, size_t stack_count, int64_t *stacks)
{
    sw_table table = {.columns[SW_SAMPLE_STACK] = stacks};
    int64_t *present[SW_SAMPLE_TYPES_MAX];
    size_t width = 0;
    for (size_t type = 0; type < SW_SAMPLE_TYPES_MAX; type++) {
        if (sums->by_type[type])
            present[width++] = table.columns[SW_SAMPLE_VALUES + type] = sums->by_type[type];
    }
    for (size_t stack = 0; width && stack < stack_count; stack++) {
        bool any = false;
        for (size_t i = 0; i < width; i++)
            any |= (present[i][table.rows] = present[i][stack]) != 0;
        stacks[table.rows] = (int64_t)stack;
        table.rows += any;
    }
    return table;
}

bool sw_rollup_builder_finish(sw_rollup_builder *builder, size_t index, sw_rollup *rollup, sw_table_streams *streams)
{
    interval_sums *interval = &builder->intervals[index];
    if (index >= builder->interval_count || interval->spoilt || interval->sample_rows == 0)
        return false;
    int64_t *stacks = sw_resize(NULL, builder->stack_count, sizeof *stacks);
    if (!stacks)
        return false;
    uint64_t rows = 0;
    for (size_t part = 0; part < interval->parts.count; part++) {
        sw_table table = gather_rows(&interval->sums.items[part], builder->stack_count, stacks);
        sw_table_encode(&table, SW_TABLE_SAMPLES, streams);
        rows += table.rows;
    }
    sw_free(stacks);
    *rollup = interval->rollup;
    rollup->parts = interval->parts.items;
    rollup->part_count = interval->parts.count;
    return rows * ROW_CUT_MIN <= interval->sample_rows;
}
