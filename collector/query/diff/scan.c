/* One pass over headers lays out the cells, and one over rows fills them.
 *
 * A long side is "aligned": its stretches end where rollups do. It takes two passes for each job, since rollups of all
 * series serve the cut by time, and those of each series over long intervals serve the cut by instance. */
#include "query/diff/scan.h"

#include <math.h>

#include "query/diff/cells.h"
#include "query/diff/stretches.h"
#include "query/inventory/inventory.h"
#include "query/profile/samples.h"
#include "query/scan/grouping.h"

typedef struct {
    const sw_side *sides;
    const sw_diff_spec *spec;
    sw_diff_table *table;

    sw_sample_reader readers[SW_SIDES];
    size_t side;
    size_t upload_counts[SW_SIDES];
    bool aligned[SW_SIDES];
    sw_stretches stretches;
    sw_key_set instances;
    SW_VEC(uint8_t) instance_sides; /* a bit for each side that has seen it, in planning and then in counting */
    sw_buffer key;
    sw_cell_adder adder;
} diff_job;

/* An instance is a service with an `instance` label, and without that label a series. */
static sw_status find_instance(diff_job *job, const sw_visit *visit, size_t *instance, sw_error *error)
{
    sw_slice name = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    sw_buffer_clear(&job->key);
    sw_buffer_put_sized(&job->key, name);
    sw_buffer_put(&job->key, name.size ? sw_labels_find(visit->labels, sw_text(SW_SERVICE_LABEL)) : visit->labels);
    *instance = job->key.failed ? SW_NO_KEY : sw_key_set_add(&job->instances, sw_buffer_slice(&job->key));
    if (*instance == SW_NO_KEY || !SW_VEC_EXTEND(&job->instance_sides, *instance + 1))
        return SW_FAIL_MEMORY(error);
    job->adder.cells[SW_BY_INSTANCE] = *instance % SW_MAX(job->table->cell_counts[SW_BY_INSTANCE], 1);
    return SW_OK;
}

static bool same_instance(void *context, sw_slice labels, sw_slice other_labels)
{
    (void)context;
    sw_group_by by = {2, {sw_text(SW_INSTANCE_LABEL), sw_text(SW_SERVICE_LABEL)}};
    return sw_labels_find(labels, by.names[0]).size && sw_group_by_joins(&by, labels, other_labels);
}

static bool is_first_seen(diff_job *job, size_t instance)
{
    uint8_t bit = (uint8_t)SW_BIT(job->side);
    bool first = !(job->instance_sides.items[instance] & bit);
    job->instance_sides.items[instance] |= bit;
    return first;
}

/* Equal parts of an upload's time. A cohort is often drawn from a few long recordings, whose parts then stand in for
 * uploads; otherwise there is one. */
typedef struct {
    int64_t start_ns;
    int64_t length_ns;
    int64_t count;
    int64_t number;
} upload_parts;

static upload_parts parts_of(const diff_job *job, const sw_visit *visit)
{
    const sw_upload *upload = visit->upload;
    upload_parts parts = {.start_ns = upload->start_ns, .length_ns = 1, .count = 1, .number = upload->number};
    sw_range extent = {sw_upload_first_ns(upload), sw_upload_last_ns(upload) + 1};
    extent = sw_range_clip(extent, visit->range);
    size_t count = SW_DIFF_STRETCHES_MAX / SW_MAX(job->upload_counts[job->side], 1);
    if (job->sides[job->side].filter && (upload->flags & SW_UPLOAD_TIMED_SAMPLES) && count > 1) {
        parts.start_ns = extent.from_ns;
        parts.count = (int64_t)count;
        parts.length_ns = sw_range_length(extent) / parts.count + 1;
    }
    return parts;
}

static sw_moment moment_of_part(upload_parts parts, int64_t part)
{
    return (sw_moment){.time_ns = parts.start_ns + part * parts.length_ns, .number = parts.number};
}

static sw_moment moment_of_row(upload_parts parts, const sw_visit *visit, const sw_table *table, size_t row)
{
    int64_t part = parts.count > 1 ? (sw_visit_time(visit, table, row) - parts.start_ns) / parts.length_ns : 0;
    return moment_of_part(parts, SW_MAX(SW_MIN(part, parts.count - 1), 0));
}

static sw_status plan_upload(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    size_t instance = 0;
    SW_TRY(find_instance(job, visit, &instance, error));
    job->stretches.instances[job->side] += is_first_seen(job, instance);
    upload_parts parts = parts_of(job, visit);
    for (int64_t part = 0; part < parts.count; part++) {
        if (!SW_VEC_PUSH(&job->stretches.moments, (sw_sided_moment){moment_of_part(parts, part), job->side, 1}))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static sw_status time_upload(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    return sw_stretches_add_aligned(&job->stretches, job->side, visit->upload->start_ns, 1) ? SW_OK
                                                                                            : SW_FAIL_MEMORY(error);
}

static sw_status time_rollup(void *context, sw_visit *visit, size_t rollup, size_t index, sw_error *error)
{
    diff_job *job = context;
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[index];
    return sw_stretches_add_aligned(&job->stretches, job->side, part->first_start_ns, (size_t)part->upload_count)
               ? SW_OK
               : SW_FAIL_MEMORY(error);
}

static bool is_narrow(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    (void)context;
    (void)visit;
    return rollup->summary.first_start_ns >= sw_time_floor(rollup->summary.last_start_ns, SW_ALIGNED_WIDTH_MIN_NS);
}

static sw_status list_instance(void *context, sw_visit *visit, sw_error *error)
{
    size_t instance = 0;
    return find_instance(context, visit, &instance, error);
}

static sw_status list_rollup_instance(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    (void)rollup;
    (void)part;
    return list_instance(context, visit, error);
}

static void move_to(diff_job *job, sw_moment moment)
{
    size_t stretch = sw_stretches_find(&job->stretches, moment);
    if (stretch != job->adder.cells[SW_BY_TIME])
        sw_cell_adder_flush(&job->adder);
    job->adder.cells[SW_BY_TIME] = stretch;
}

static sw_status add_samples(diff_job *job, sw_visit *visit, const sw_rows *rows, upload_parts parts, sw_error *error)
{
    const sw_sample_reader *reader = &job->readers[job->side];
    const int64_t *values = rows->count ? sw_sample_reader_values(reader, rows->table) : NULL;
    if (values && reader->kind == SW_KIND_AMOUNT && parts.count == 1)
        return sw_cell_adder_add_amounts(&job->adder, visit, rows, values, error);
    for (size_t i = 0; values && i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        if (sw_or_zero(values[row]) == 0)
            continue;
        if (parts.count > 1)
            move_to(job, moment_of_row(parts, visit, rows->table, row));
        SW_TRY(sw_cell_adder_add_sample(&job->adder, visit, sw_table_ref(rows->table, SW_SAMPLE_STACK, row),
                                        values[row], error));
    }
    return SW_OK;
}

/* For how long the upload's selected values were being recorded; 0 if it does not say. */
static double seconds_of(const sw_sample_reader *reader, const sw_visit *visit)
{
    if (reader->kind == SW_KIND_LEVEL)
        return (double)sw_range_length(reader->hold) / SW_SECOND;
    return sw_upload_recorded_seconds(visit->upload, visit->range);
}

static sw_status count_instance(diff_job *job, const sw_visit *visit, sw_error *error)
{
    size_t instance = 0;
    if (!(job->adder.cuts & SW_BIT(SW_BY_INSTANCE)))
        return SW_OK;
    SW_TRY(find_instance(job, visit, &instance, error));
    job->table->instances[job->side] += is_first_seen(job, instance);
    return SW_OK;
}

/* Adds or subtracts the amounts of some uploads that have one cell in each cut. */
static sw_status add_whole(diff_job *job, sw_visit *visit, const sw_rows *rows, int sign, double recorded_ns,
                           int64_t uploads, sw_error *error)
{
    job->adder.weight = sign;
    sw_cell_adder_add(&job->adder, SW_ROW_SECONDS, recorded_ns);
    sw_cell_adder_add(&job->adder, SW_ROW_UPLOADS, (double)uploads);
    sw_status status = add_samples(job, visit, rows, (upload_parts){.count = 1}, error);
    sw_cell_adder_flush(&job->adder);
    return status;
}

/* For one that is in a rollup, but outside the range. */
static sw_status subtract_upload(diff_job *job, sw_visit *visit, sw_error *error)
{
    sw_rows rows = {.id = SW_TABLE_SAMPLES};
    uint32_t columns = SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_SAMPLE_VALUES + job->readers[job->side].type);
    SW_TRY(sw_visit_read(visit, SW_TABLE_SAMPLES, columns, &rows.table, error));
    rows.count = rows.table->rows;
    SW_TRY(count_instance(job, visit, error));
    return add_whole(job, visit, &rows, -1, round(sw_upload_recorded_seconds(visit->upload, visit->range) * SW_SECOND),
                     1, error);
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    sw_sample_reader *reader = &job->readers[job->side];
    if (visit->rolled_up)
        return subtract_upload(job, visit, error);
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(reader, visit, SW_BIT(SW_SAMPLE_STACK), &rows, error));
    double seconds = seconds_of(reader, visit);
    bool undated = reader->kind != SW_KIND_LEVEL && !visit->upload->duration_ns && !visit->upload->accrued_ns;
    job->table->undated_uploads += undated && rows.count && (job->adder.cuts & SW_BIT(SW_BY_TIME));
    if (!visit->counts || (undated && job->spec->measure == SW_PER_INSTANCE_SECOND))
        return SW_OK;

    SW_TRY(count_instance(job, visit, error));
    upload_parts parts = parts_of(job, visit);
    job->adder.weight = 1;
    for (int64_t part = 0; part < parts.count; part++) {
        move_to(job, moment_of_part(parts, part));
        sw_cell_adder_add(&job->adder, SW_ROW_SECONDS, round(seconds * SW_SECOND) / (double)parts.count);
        sw_cell_adder_add(&job->adder, SW_ROW_UPLOADS, 1 / (double)parts.count);
    }
    sw_cell_adder_flush(&job->adder);
    job->adder.weight = reader->kind == SW_KIND_LEVEL ? seconds : 1;
    sw_status status = add_samples(job, visit, &rows, parts, error);
    sw_cell_adder_flush(&job->adder);
    return status;
}

static size_t first_stretch(const diff_job *job, const sw_summary *held)
{
    return sw_stretches_find(&job->stretches, (sw_moment){held->first_start_ns, held->first_number});
}

static bool wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    const diff_job *job = context;
    for (const sw_rollup_part *part = rollup->parts; part < rollup->parts + rollup->part_count; part++) {
        bool is_cut = part->timed_count && part->last_ns > visit->range.until_ns;
        if ((is_cut || part->undated_count) &&
            sw_type_search_find(&job->readers[job->side].search, &visit->directory->layouts[part->layout],
                                SW_KIND_AMOUNT) >= 0)
            return false;
    }
    const sw_summary *held = &rollup->summary;
    return !(job->adder.cuts & SW_BIT(SW_BY_TIME)) ||
           first_stretch(job, held) ==
               sw_stretches_find(&job->stretches, (sw_moment){held->last_start_ns, held->last_number});
}

static sw_status add_rollup(void *context, sw_visit *visit, size_t rollup, size_t index, sw_error *error)
{
    diff_job *job = context;
    const sw_rollup_part *part = &visit->directory->rollups[rollup].parts[index];
    sw_rows rows;
    SW_TRY(sw_sample_reader_select_rollup(&job->readers[job->side], visit, rollup, index, SW_ROLLUP_LOW, &rows, error));
    SW_TRY(count_instance(job, visit, error));
    job->adder.cells[SW_BY_TIME] = first_stretch(job, &visit->directory->rollups[rollup].summary);
    return add_whole(job, visit, &rows, 1, (double)part->recorded_ns, part->upload_count, error);
}

static sw_status begin_segment(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    return sw_cell_adder_begin_segment(&job->adder, visit, job->aligned[job->side], error);
}

static sw_status end_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    return sw_cell_adder_end_segment(&((diff_job *)context)->adder, error);
}

static sw_status add_counts(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    sw_rows rows;
    const sw_symbols *symbols = NULL;
    size_t instance = 0;
    SW_TRY(sw_visit_select(visit, SW_TABLE_POINTS, SW_BIT(SW_NAME) | SW_BIT(SW_POINT_KIND) | SW_BIT(SW_POINT_AMOUNT),
                           &rows, error));
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    SW_TRY(find_instance(job, visit, &instance, error));
    upload_parts parts = parts_of(job, visit);
    /* Counts that come apart from their samples belong with those of the same time, whichever arrived first. */
    if (!(visit->upload->tables & SW_BIT(SW_TABLE_SAMPLES)))
        parts.number = INT64_MAX;
    job->adder.weight = 1;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        if (sw_table_ref(rows.table, SW_POINT_KIND, row) != SW_POINT_IS_COUNTER ||
            !sw_slice_equal(sw_symbols_string(symbols, sw_table_ref(rows.table, SW_NAME, row)), job->spec->counter))
            continue;
        move_to(job, moment_of_row(parts, visit, rows.table, row));
        sw_cell_adder_add(&job->adder, SW_ROW_COUNTER,
                          (double)sw_or_zero(sw_table_number(rows.table, SW_POINT_AMOUNT, row)));
    }
    sw_cell_adder_flush(&job->adder);
    return SW_OK;
}

static sw_status plan_side(diff_job *job, sw_type_kind kind, sw_error *error)
{
    const sw_side *side = &job->sides[job->side];
    sw_sample_reader *reader = &job->readers[job->side];
    *reader = (sw_sample_reader){.search.text = job->spec->type, .filter = side->filter};
    job->upload_counts[job->side] = (size_t)sw_scan_coverage(side->scan)->uploads;
    SW_TRY(sw_sample_reader_prepare(reader, side->scan, error));

    if (kind == SW_KIND_AMOUNT && !side->filter && job->upload_counts[job->side] >= SW_ALIGNED_UPLOADS_MIN) {
        size_t first = job->stretches.moments.count;
        sw_pass times = {
            .context = job, .uncounted = true, .upload = time_upload, .rollup = time_rollup, .wants_rollup = is_narrow};
        SW_TRY(sw_sample_reader_run(reader, side->scan, &times, error));
        job->aligned[job->side] = sw_stretches_align(&job->stretches, first);
    }
    sw_pass uploads = {.context = job, .uncounted = true, .upload = plan_upload};
    sw_pass instances = {.context = job,
                         .uncounted = true,
                         .upload = list_instance,
                         .rollup = list_rollup_instance,
                         .same_group = same_instance};
    return sw_sample_reader_run(reader, side->scan, job->aligned[job->side] ? &instances : &uploads, error);
}

/* Numbers the instances by name, since the order in which they were met depends on how they are stored. */
static bool sort_instances(diff_job *job)
{
    sw_key_set met = job->instances;
    job->instances = (sw_key_set){0};
    sw_inventory_sort(&met);
    bool good = true;
    for (size_t i = 0; good && i < met.keys.count; i++) {
        good = sw_key_set_add(&job->instances, met.keys.items[i]) != SW_NO_KEY;
        job->instance_sides.items[i] = 0;
    }
    sw_key_set_free(&met);
    return good;
}

static sw_status lay_out(diff_job *job, sw_type_kind kind, sw_error *error)
{
    for (job->side = 0; job->side < SW_SIDES; job->side++)
        SW_TRY(plan_side(job, kind, error));
    sw_stretches_cut(&job->stretches);
    if (!sort_instances(job))
        return SW_FAIL_MEMORY(error);

    /* A counter may come from instances that have no samples. */
    size_t instances = job->spec->counter.size ? SIZE_MAX : SW_MAX(job->instances.keys.count, 1);
    sw_diff_table *table = job->table;
    table->cell_counts[SW_BY_TIME] = job->stretches.start_count + 1;
    table->cell_counts[SW_BY_INSTANCE] = SW_MIN(instances, SW_DIFF_INSTANCE_CELLS_MAX);
    table->is_level = kind == SW_KIND_LEVEL;
    table->row_count = job->adder.functions->row_count;
    return sw_diff_table_allocate(table) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status fill_cuts(diff_job *job, uint32_t cuts, sw_error *error)
{
    if (!sw_cell_adder_begin_pass(&job->adder, job->side, cuts))
        return SW_FAIL_MEMORY(error);
    sw_pass pass = {.context = job,
                    .uncounted = true,
                    .upload = add_upload,
                    .begin_segment = begin_segment,
                    .end_segment = end_segment,
                    .rollup = job->aligned[job->side] ? add_rollup : NULL,
                    .needs_stacks = true,
                    .subtracts = cuts == SW_BIT(SW_BY_INSTANCE),
                    .same_group = cuts & SW_BIT(SW_BY_INSTANCE) ? same_instance : NULL,
                    .wants_rollup = wants_rollup};
    SW_TRY(sw_sample_reader_run(&job->readers[job->side], job->sides[job->side].scan, &pass, error));
    return sw_cell_adder_end_pass(&job->adder, error);
}

static sw_status fill_side(diff_job *job, sw_error *error)
{
    const uint32_t both = SW_BIT(SW_BY_TIME) | SW_BIT(SW_BY_INSTANCE);
    if (job->aligned[job->side])
        SW_TRY(fill_cuts(job, SW_BIT(SW_BY_TIME), error));
    SW_TRY(fill_cuts(job, job->aligned[job->side] ? SW_BIT(SW_BY_INSTANCE) : both, error));

    /* They were added as nanoseconds, which are whole. */
    for (sw_cut cut = 0; cut < SW_CUTS; cut++) {
        for (size_t cell = 0; cell < job->table->cell_counts[cut]; cell++)
            sw_diff_cells(job->table, SW_ROW_SECONDS, cut, job->side)[cell] /= SW_SECOND;
    }
    if (job->spec->counter.size == 0)
        return SW_OK;
    if (!sw_cell_adder_begin_pass(&job->adder, job->side, both))
        return SW_FAIL_MEMORY(error);
    sw_pass counts = {.context = job, .uncounted = true, .tables = SW_BIT(SW_TABLE_POINTS), .upload = add_counts};
    SW_TRY(sw_scan_run(job->sides[job->side].scan, &counts, error));
    return sw_cell_adder_end_pass(&job->adder, error);
}

sw_status sw_diff_scan(sw_diff *diff, sw_error *error)
{
    sw_profile_pair *pair = &diff->pair;
    diff_job job = {.sides = diff->sides,
                    .spec = &diff->spec,
                    .table = &diff->table,
                    .adder = {.table = &diff->table,
                              .functions = &diff->functions,
                              .matching = &diff->matching,
                              .profile = &pair->profile}};
    sw_status status = lay_out(&job, pair->type.kind, error);
    for (job.side = 0; status == SW_OK && job.side < SW_SIDES; job.side++)
        status = fill_side(&job, error);
    /* Locating stacks may have moved the profile's values. */
    pair->sums[SW_CANDIDATE] = sw_profile_sums_of(&pair->profile);
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_sample_reader_free(&job.readers[side]);
    SW_VEC_FREE(&job.stretches.moments);
    sw_key_set_free(&job.instances);
    SW_VEC_FREE(&job.instance_sides);
    sw_buffer_free(&job.key);
    sw_cell_adder_free(&job.adder);
    return status;
}
