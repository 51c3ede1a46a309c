#include "query/profile/profile_query.h"

typedef struct {
    sw_sample_reader *reader;
    sw_profile *profile;
    sw_tally tally;
    const sw_symbols *symbols; /* of the segment, once it has a row to add */
} profile_job;

static sw_status add_rows(profile_job *job, sw_visit *visit, const sw_rows *rows, sw_sum weight, sw_error *error)
{
    const sw_sample_reader *reader = job->reader;
    if (rows->count == 0)
        return SW_OK;
    if (!job->symbols) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
        if (!sw_tally_prepare(&job->tally, symbols))
            return SW_FAIL_MEMORY(error);
        job->symbols = symbols;
    }
    sw_tally_add_rows(&job->tally, rows->table->columns[SW_SAMPLE_STACK], sw_sample_reader_values(reader, rows->table),
                      rows->picked, rows->count, weight);
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    profile_job *job = context;
    const sw_sample_reader *reader = job->reader;
    int64_t weight = reader->kind == SW_KIND_LEVEL ? sw_range_length(reader->hold) - reader->own_hold_ns : 1;
    if (weight == 0)
        return SW_OK;
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(job->reader, visit, SW_BIT(SW_SAMPLE_STACK), &rows, error));
    return add_rows(job, visit, &rows, weight, error);
}

static sw_status add_half(profile_job *job, sw_visit *visit, size_t rollup, size_t part, sw_rollup_half half,
                          sw_sum weight, sw_error *error)
{
    uint32_t columns = SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_SAMPLE_VALUES + job->reader->type);
    sw_rows rows = {.id = SW_TABLE_SAMPLES};
    SW_TRY(sw_visit_read_rollup(visit, rollup, part, half, columns, &rows.table, error));
    rows.count = rows.table->rows;
    return add_rows(job, visit, &rows, weight, error);
}

static sw_status add_rollup(void *context, sw_visit *visit, size_t rollup, size_t part, sw_error *error)
{
    profile_job *job = context;
    if (job->reader->kind != SW_KIND_LEVEL)
        return add_half(job, visit, rollup, part, SW_ROLLUP_LOW, 1, error);
    sw_sum unit_ns = visit->directory->hold_unit_ns;
    SW_TRY(add_half(job, visit, rollup, part, SW_ROLLUP_LOW, unit_ns, error));
    return add_half(job, visit, rollup, part, SW_ROLLUP_HIGH, unit_ns << SW_ROLLUP_LOW_BITS, error);
}

static sw_status merge_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    profile_job *job = context;
    const sw_symbols *symbols = job->symbols;
    job->symbols = NULL;
    return symbols ? sw_tally_flush(&job->tally, symbols, job->profile, error) : SW_OK;
}

sw_status sw_profile_add_samples(sw_scan *scan, sw_sample_reader *reader, sw_profile *profile, sw_error *error)
{
    profile_job job = {.reader = reader, .profile = profile};
    sw_pass pass = {.context = &job, .upload = add_upload, .rollup = add_rollup, .needs_stacks = true, .end_segment = merge_segment};
    reader->level_rollups = true;
    sw_status status = sw_sample_reader_run(reader, scan, &pass, error);
    sw_tally_free(&job.tally);
    return status;
}

static sw_slice keep_text(sw_profile *profile, sw_slice text)
{
    sw_id id = sw_intern_string(&profile->interner, text);
    return sw_symbols_string(&profile->interner.symbols, id);
}

static sw_status run(sw_scan *scan, sw_sample_reader *reader, sw_profile *profile, sw_sample_type *found,
                     sw_error *error)
{
    SW_TRY(sw_sample_reader_prepare(reader, scan, error));
    SW_TRY(sw_profile_add_samples(scan, reader, profile, error));
    SW_TRY(sw_type_search_settle(&reader->search, found, error));
    found->name = keep_text(profile, found->name);
    found->unit = keep_text(profile, found->unit);
    if (profile->interner.failed)
        return SW_FAIL_MEMORY(error);

    if (found->kind == SW_KIND_LEVEL)
        profile->divisor = SW_MAX(reader->levels->covered_ns, 1);
    sw_profile_cover(profile, sw_scan_coverage(scan));
    return SW_OK;
}

sw_status sw_profile_query(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_profile *profile,
                           sw_sample_type *found, sw_error *error)
{
    sw_sample_reader reader = {.search.text = type, .filter = filter};
    sw_status status = run(scan, &reader, profile, found, error);
    sw_sample_reader_free(&reader);
    return status;
}
