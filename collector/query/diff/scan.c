/* One pass over headers lays out the cells, and one over rows fills them. An upload's values are first added up as
 * whole numbers, so that the cells do not depend on the order of its rows. */
#include "query/diff/scan.h"

#include "query/diff/stretches.h"
#include "query/profile/samples.h"

typedef struct {
    const sw_side *sides;
    const sw_diff_spec *spec;
    sw_profile *profile;
    const sw_diff_functions *functions;
    sw_diff_table *table;

    sw_sample_reader readers[SW_SIDES];
    size_t side;
    size_t upload_counts[SW_SIDES];
    sw_stretches stretches;
    sw_key_set instances;
    SW_VEC(uint8_t) instance_sides; /* a bit for each stage and side that has seen it */
    sw_buffer key;

    sw_tally tally;
    const sw_symbols *symbols; /* of the segment, once the tally is attached to them */

    /* The sums that are on their way to one pair of cells. */
    size_t cells[SW_CUTS];
    double weight;
    SW_VEC(double) pending; /* by row */
    SW_VEC(uint32_t) pending_rows;
    bool failed;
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
    job->cells[SW_BY_INSTANCE] = *instance % SW_MAX(job->table->cell_counts[SW_BY_INSTANCE], 1);
    return SW_OK;
}

enum {
    PLANNED,
    COUNTED
};

static bool is_first_seen(diff_job *job, size_t instance, size_t stage)
{
    uint8_t bit = (uint8_t)SW_BIT(stage * SW_SIDES + job->side);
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
    job->stretches.instances[job->side] += is_first_seen(job, instance, PLANNED);
    upload_parts parts = parts_of(job, visit);
    for (int64_t part = 0; part < parts.count; part++) {
        if (!SW_VEC_PUSH(&job->stretches.moments, (sw_sided_moment){moment_of_part(parts, part), job->side}))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

static void flush_pending(diff_job *job)
{
    while (job->pending_rows.count > 0) {
        uint32_t row = job->pending_rows.items[--job->pending_rows.count];
        for (sw_cut cut = 0; cut < SW_CUTS; cut++)
            sw_diff_cells(job->table, row, cut, job->side)[job->cells[cut]] += job->pending.items[row] * job->weight;
        job->pending.items[row] = 0;
    }
}

static void move_to(diff_job *job, sw_moment moment)
{
    size_t stretch = sw_stretches_find(&job->stretches, moment);
    if (stretch != job->cells[SW_BY_TIME])
        flush_pending(job);
    job->cells[SW_BY_TIME] = stretch;
}

static inline void add_pending(diff_job *job, uint32_t row, double value)
{
    if (job->pending.items[row] == 0)
        job->failed |= !SW_VEC_PUSH(&job->pending_rows, row);
    job->pending.items[row] += value;
}

static void add_sample(diff_job *job, sw_id stack, double value)
{
    const sw_diff_link *links = job->functions->links.items;
    add_pending(job, SW_ROW_TOTAL, value);
    /* Values of opposite signs can leave a stack out of both profiles. */
    if (stack >= job->functions->links.count)
        return;
    if (links[stack].self_row)
        add_pending(job, links[stack].self_row, value);
    for (stack = links[stack].total_row ? stack : links[stack].caller; stack; stack = links[stack].caller)
        add_pending(job, links[stack].total_row, value);
}

static sw_status add_samples(diff_job *job, sw_visit *visit, const sw_rows *rows, upload_parts parts, sw_error *error)
{
    const int64_t *values = rows->count ? sw_sample_reader_values(&job->readers[job->side], rows->table) : NULL;
    if (!values)
        return SW_OK;
    if (!job->symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
        if (!sw_tally_attach(&job->tally, symbols, job->profile))
            return SW_FAIL_MEMORY(error);
        job->symbols = symbols;
    }
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = sw_rows_at(rows, i);
        if (sw_or_zero(values[row]) == 0)
            continue;
        if (parts.count > 1)
            move_to(job, moment_of_row(parts, visit, rows->table, row));
        add_sample(job, sw_tally_locate(&job->tally, sw_table_ref(rows->table, SW_SAMPLE_STACK, row)),
                   (double)values[row]);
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

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    diff_job *job = context;
    sw_sample_reader *reader = &job->readers[job->side];
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(reader, visit, SW_BIT(SW_SAMPLE_STACK), &rows, error));
    double seconds = seconds_of(reader, visit);
    bool undated = reader->kind != SW_KIND_LEVEL && !visit->upload->duration_ns && !visit->upload->accrued_ns;
    job->table->undated_uploads += undated && rows.count;
    if (!visit->counts || (undated && job->spec->measure == SW_PER_INSTANCE_SECOND))
        return SW_OK;

    size_t instance = 0;
    SW_TRY(find_instance(job, visit, &instance, error));
    job->table->instances[job->side] += is_first_seen(job, instance, COUNTED);

    upload_parts parts = parts_of(job, visit);
    job->weight = 1;
    for (int64_t part = 0; part < parts.count; part++) {
        move_to(job, moment_of_part(parts, part));
        add_pending(job, SW_ROW_SECONDS, seconds / (double)parts.count);
        add_pending(job, SW_ROW_UPLOADS, 1 / (double)parts.count);
    }
    flush_pending(job);
    job->weight = reader->kind == SW_KIND_LEVEL ? seconds : 1;
    sw_status status = add_samples(job, visit, &rows, parts, error);
    flush_pending(job);
    return status;
}

static sw_status end_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    diff_job *job = context;
    const sw_symbols *symbols = job->symbols;
    job->symbols = NULL;
    return symbols ? sw_tally_flush(&job->tally, symbols, job->profile, error) : SW_OK;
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
    job->weight = 1;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = sw_rows_at(&rows, i);
        if (sw_table_ref(rows.table, SW_POINT_KIND, row) != SW_POINT_IS_COUNTER ||
            !sw_slice_equal(sw_symbols_string(symbols, sw_table_ref(rows.table, SW_NAME, row)), job->spec->counter))
            continue;
        move_to(job, moment_of_row(parts, visit, rows.table, row));
        add_pending(job, SW_ROW_COUNTER, (double)sw_or_zero(sw_table_number(rows.table, SW_POINT_AMOUNT, row)));
    }
    flush_pending(job);
    return SW_OK;
}

static sw_status lay_out(diff_job *job, sw_error *error)
{
    sw_pass pass = {.context = job, .uncounted = true, .upload = plan_upload};
    for (job->side = 0; job->side < SW_SIDES; job->side++) {
        const sw_side *side = &job->sides[job->side];
        sw_sample_reader *reader = &job->readers[job->side];
        *reader = (sw_sample_reader){.search.text = job->spec->type, .filter = side->filter};
        job->upload_counts[job->side] = (size_t)sw_scan_coverage(side->scan)->uploads;
        SW_TRY(sw_sample_reader_prepare(reader, side->scan, error));
        SW_TRY(sw_sample_reader_run(reader, side->scan, &pass, error));
    }
    sw_stretches_cut(&job->stretches);

    /* A counter may come from instances that have no samples. */
    size_t instances = job->spec->counter.size ? SIZE_MAX : SW_MAX(job->instances.keys.count, 1);
    sw_diff_table *table = job->table;
    table->cell_counts[SW_BY_TIME] = job->stretches.start_count + 1;
    table->cell_counts[SW_BY_INSTANCE] = SW_MIN(instances, SW_DIFF_INSTANCE_CELLS_MAX);
    table->row_count = job->functions->row_count;
    return sw_diff_table_allocate(table) && SW_VEC_EXTEND(&job->pending, table->row_count) ? SW_OK
                                                                                           : SW_FAIL_MEMORY(error);
}

static sw_status fill(diff_job *job, sw_error *error)
{
    sw_pass samples = {.context = job, .uncounted = true, .upload = add_upload, .end_segment = end_segment};
    sw_pass counts = {.context = job, .uncounted = true, .tables = SW_BIT(SW_TABLE_POINTS), .upload = add_counts};
    for (job->side = 0; job->side < SW_SIDES; job->side++) {
        sw_scan *scan = job->sides[job->side].scan;
        SW_TRY(sw_sample_reader_run(&job->readers[job->side], scan, &samples, error));
        if (job->spec->counter.size)
            SW_TRY(sw_scan_run(scan, &counts, error));
    }
    return job->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

sw_status sw_diff_scan(sw_diff *diff, sw_error *error)
{
    sw_profile_pair *pair = &diff->pair;
    diff_job job = {.sides = diff->sides,
                    .spec = &diff->spec,
                    .profile = &pair->profile,
                    .functions = &diff->functions,
                    .table = &diff->table};
    sw_status status = lay_out(&job, error);
    if (status == SW_OK)
        status = fill(&job, error);
    /* Locating stacks may have moved the profile's values. */
    pair->sums[SW_CANDIDATE] = sw_profile_sums_of(&pair->profile);
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_sample_reader_free(&job.readers[side]);
    SW_VEC_FREE(&job.stretches.moments);
    sw_key_set_free(&job.instances);
    SW_VEC_FREE(&job.instance_sides);
    sw_buffer_free(&job.key);
    sw_tally_free(&job.tally);
    SW_VEC_FREE(&job.pending);
    SW_VEC_FREE(&job.pending_rows);
    return status;
}
