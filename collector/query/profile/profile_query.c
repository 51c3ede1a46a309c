#include "query/profile/profile_query.h"

#include "query/scan/edges.h"

/* About what a merged stack takes, with a name of its own. */
#define STACK_BYTES 256

/* A profile this many times larger than what a segment added, which was much of that segment, is packed early. */
#define NEW_SEGMENTS_MIN 16
/* Or this many, once stacks are being packed, if most of its functions were new too: it then fits a core's cache. */
#define UNRELATED_SEGMENTS_MIN 2

/* One seat's part of the query. */
typedef struct {
    struct shared_query *query;
    sw_sample_reader *reader;
    sw_profile *profile; /* NULL if nobody took the seat */
    sw_tally tally;
    const sw_symbols *symbols;  /* of the segment, once it has a row to add */
    const sw_call_paths *paths; /* of the segment, if its rows hold those; `symbols` is then NULL */
    sw_packed_stacks packed;
    sw_sample_reader own_reader;
    sw_profile own_profile;
} profile_job;

/* The first seat has the caller's reader and profile, and the others' are merged into them at the end. */
typedef struct shared_query {
    const sw_packing *packing;
    atomic_bool is_packed; /* once any stacks are, all must be */
    profile_job jobs[SW_SEATS_MAX];
} shared_query;

static sw_status choose_paths(void *context, sw_visit *visit, sw_error *error)
{
    profile_job *job = context;
    job->paths = NULL;
    if (!job->reader->paths_pay || job->reader->filter || job->profile->detail != SW_DETAIL_FUNCTIONS)
        return SW_OK;
    SW_TRY(sw_visit_use_paths(visit, &job->paths, error));
    return !job->paths || sw_tally_prepare_paths(&job->tally, job->paths) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status add_rows(profile_job *job, sw_visit *visit, const sw_rows *rows, sw_sum weight, sw_error *error)
{
    const sw_sample_reader *reader = job->reader;
    if (rows->count == 0)
        return SW_OK;
    if (!job->symbols && !job->paths) {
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

static sw_status subtract_upload(profile_job *job, sw_visit *visit, sw_error *error)
{
    uint32_t columns = SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_SAMPLE_VALUES + job->reader->type);
    sw_rows rows = {.id = SW_TABLE_SAMPLES};
    SW_TRY(sw_visit_read(visit, SW_TABLE_SAMPLES, columns, &rows.table, error));
    rows.count = rows.table->rows;
    return add_rows(job, visit, &rows, -1, error);
}

/* A filter takes or leaves each sample whole. */
static bool spreads(const sw_sample_reader *reader, const sw_scan *scan)
{
    return sw_scan_selection(scan)->spread && !reader->filter;
}

static int64_t weight_of_amounts(const sw_sample_reader *reader, const sw_scan *scan)
{
    return spreads(reader, scan) ? SW_SPREAD_WHOLE : 1;
}

/* Samples that have times count whole, and the others with `weight`. */
static sw_status add_cut_upload(profile_job *job, sw_visit *visit, int64_t weight, sw_error *error)
{
    sw_rows rows;
    SW_TRY(sw_sample_reader_select(job->reader, visit, SW_BIT(SW_SAMPLE_STACK) | SW_BIT(SW_TIME), &rows, error));
    bool has_untimed = false;
    for (size_t i = 0; i < rows.count; i++) {
        uint32_t row = (uint32_t)sw_rows_at(&rows, i);
        bool is_untimed = sw_table_number(rows.table, SW_TIME, row) == SW_ABSENT;
        has_untimed |=
            is_untimed && sw_table_number(rows.table, SW_SAMPLE_VALUES + job->reader->type, row) != SW_ABSENT;
        SW_TRY(add_rows(job, visit, &(sw_rows){.table = rows.table, .count = 1, .picked = &row},
                        is_untimed ? weight : SW_SPREAD_WHOLE, error));
    }
    job->profile->spread_uploads += has_untimed && weight;
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    profile_job *job = context;
    const sw_sample_reader *reader = job->reader;
    if (reader->kind == SW_KIND_AMOUNT && visit->rolled_up)
        return subtract_upload(job, visit, error);
    int64_t weight = reader->kind == SW_KIND_LEVEL ? sw_range_length(reader->hold) - reader->own_hold_ns : 1;
    if (reader->kind == SW_KIND_AMOUNT && spreads(reader, visit->scan)) {
        weight = sw_upload_spread_weight(visit->upload, visit->range);
        if (weight < SW_SPREAD_WHOLE)
            return add_cut_upload(job, visit, weight, error);
    }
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
        return add_half(job, visit, rollup, part, SW_ROLLUP_LOW, weight_of_amounts(job->reader, visit->scan), error);
    sw_sum unit_ns = visit->directory->hold_unit_ns;
    SW_TRY(add_half(job, visit, rollup, part, SW_ROLLUP_LOW, unit_ns, error));
    return add_half(job, visit, rollup, part, SW_ROLLUP_HIGH, unit_ns << SW_ROLLUP_LOW_BITS, error);
}

static bool wants_rollup(void *context, const sw_visit *visit, const sw_rollup *rollup)
{
    const sw_sample_reader *reader = ((const profile_job *)context)->reader;
    return reader->kind == SW_KIND_LEVEL || !spreads(reader, visit->scan) ||
           (rollup->summary.first_ns >= visit->range.from_ns && rollup->summary.last_ns <= visit->range.until_ns);
}

/* Once stacks have proved too many, merging them saves little, and small profiles are the quicker. */
static size_t room_for_stacks(const shared_query *query)
{
    if (!query->packing)
        return SIZE_MAX;
    return sw_share_bytes(query->is_packed || sw_memory_is_short() ? SW_SHARE_PACKED_RUN : SW_SHARE_QUERY_STACKS);
}

static sw_status pack_stacks(profile_job *job, sw_error *error)
{
    const sw_packing *packing = job->query->packing;
    job->query->is_packed = true;
    sw_tally_forget_profile(&job->tally);
    job->tally.is_sole_writer = true;
    sw_interner_drop_indexes(&job->profile->interner);
    bool good = packing->pack(packing->context, job->profile, &job->packed);
    return good && sw_profile_drop_stacks(job->profile) ? SW_OK : SW_FAIL_MEMORY(error);
}

/* Whether segment after segment brings only new stacks, as those of many different services do. */
static bool never_repeats(const profile_job *job, const sw_symbols *symbols, size_t stacks_before, size_t frames_before)
{
    const sw_symbols *merged = &job->profile->interner.symbols;
    size_t added = merged->stacks.count - stacks_before;
    bool is_unrelated =
        job->query->is_packed && merged->code_frames.count - frames_before > symbols->functions.count / 4 * 3;
    return job->query->packing && added > symbols->stacks.count / 4 &&
           stacks_before > added * (is_unrelated ? UNRELATED_SEGMENTS_MIN : NEW_SEGMENTS_MIN);
}

/* A segment that might overfill the profile by itself is merged in parts. */
static sw_status merge_stacks(profile_job *job, const sw_symbols *symbols, sw_error *error)
{
    sw_tally *tally = &job->tally;
    size_t sum_count = tally->touched.count;
    size_t bytes = symbols->stacks.count * STACK_BYTES;
    while (sw_tally_next_part(tally, sum_count / (bytes / room_for_stacks(job->query) + 1) + 1)) {
        size_t stacks_before = job->profile->values.count;
        size_t frames_before = job->profile->interner.symbols.code_frames.count;
        SW_TRY(job->paths ? sw_tally_flush_new_paths(tally, job->paths, symbols, job->profile, error)
                          : sw_tally_flush(tally, symbols, job->profile, error));
        if (sw_profile_bytes(job->profile) > room_for_stacks(job->query) ||
            never_repeats(job, symbols, stacks_before, frames_before))
            SW_TRY(pack_stacks(job, error));
    }
    return SW_OK;
}

static sw_status merge_segment(void *context, sw_visit *visit, sw_error *error)
{
    profile_job *job = context;
    const sw_symbols *symbols = job->symbols;
    job->symbols = NULL;
    if (job->paths && sw_tally_flush_known_paths(&job->tally, job->paths, job->profile)) {
        sw_status status = sw_visit_symbols(visit, SW_SYMBOLS_CODE, &symbols, error);
        if (status != SW_OK) {
            sw_tally_flush_new_paths(&job->tally, job->paths, NULL, job->profile, &(sw_error){0});
            return status;
        }
    }
    return symbols ? merge_stacks(job, symbols, error) : SW_OK;
}

static sw_status add_samples(void *context, size_t seat, sw_scan *cursor, sw_error *error)
{
    shared_query *query = context;
    const profile_job *first = query->jobs;
    profile_job *job = &query->jobs[seat];
    if (seat) {
        job->query = query;
        job->own_reader =
            (sw_sample_reader){.search.text = first->reader->search.text, .levels = first->reader->levels};
        job->reader = &job->own_reader;
        job->profile = &job->own_profile;
        if (!sw_profile_init(job->profile, first->profile->detail))
            return SW_FAIL_MEMORY(error);
        job->profile->script_leaves = first->profile->script_leaves;
    }
    sw_pass pass = {.context = job,
                    .upload = add_upload,
                    .rollup = add_rollup,
                    .needs_stacks = true,
                    .subtracts = !spreads(job->reader, cursor),
                    .wants_rollup = wants_rollup,
                    .begin_segment = choose_paths,
                    .end_segment = merge_segment};
    job->reader->level_rollups = true;
    sw_status status = sw_sample_reader_run(job->reader, cursor, &pass, error);
    sw_tally_free(&job->tally);
    return status == SW_OK && query->is_packed ? pack_stacks(job, error) : status;
}

static sw_status merge_seats(shared_query *query, sw_error *error)
{
    profile_job *first = query->jobs;
    for (profile_job *job = first; job < first + SW_SEATS_MAX && job->profile; job++) {
        if (query->is_packed) {
            SW_TRY(pack_stacks(job, error));
            if (!sw_packed_take_over(query->packing->packed, &job->packed))
                return SW_FAIL_MEMORY(error);
        }
        if (job == first)
            continue;
        if (!sw_type_search_merge(&first->reader->search, &job->reader->search))
            return SW_FAIL_MEMORY(error);
        SW_TRY(sw_profile_merge(first->profile, job->profile, error));
        sw_profile_free(job->profile);
    }
    return SW_OK;
}

static void free_seats(shared_query *query)
{
    for (profile_job *job = query->jobs; job < query->jobs + SW_SEATS_MAX && job->profile; job++) {
        sw_packed_free(&job->packed);
        sw_sample_reader_free(&job->own_reader);
        sw_profile_free(&job->own_profile);
    }
}

/* Each thread holds a segment's symbols, so what does not fit with helpers may fit without. */
static sw_status start_again_alone(shared_query *query, sw_scan *scan, sw_error *error)
{
    sw_sample_reader *reader = query->jobs[0].reader;
    sw_profile *profile = query->jobs[0].profile;
    free_seats(query);
    *query =
        (shared_query){.packing = query->packing, .jobs = {{.query = query, .reader = reader, .profile = profile}}};
    profile->total = profile->truncated = profile->unsymbolized = profile->unsampled = 0;
    profile->spread_uploads = 0;
    return sw_profile_drop_stacks(profile) ? add_samples(query, 0, scan, error) : SW_FAIL_MEMORY(error);
}

static sw_status add_all_samples(sw_scan *scan, sw_sample_reader *reader, const sw_packing *packing,
                                 sw_profile *profile, sw_error *error)
{
    shared_query *query = sw_alloc(1, sizeof *query);
    if (!query)
        return SW_FAIL_MEMORY(error);
    query->packing = packing;
    query->jobs[0] = (profile_job){.query = query, .reader = reader, .profile = profile};
    bool starts_empty = profile->interner.symbols.strings.count == 1;
    /* A filter has state of its own, so it serves one thread. */
    sw_status status =
        reader->filter ? add_samples(query, 0, scan, error) : sw_scan_share(scan, add_samples, query, error);
    if (status == SW_ERR_MEMORY && query->jobs[1].profile && starts_empty)
        status = start_again_alone(query, scan, error);
    if (status == SW_OK)
        status = merge_seats(query, error);
    free_seats(query);
    sw_free(query);
    return status;
}

static sw_slice keep_text(sw_profile *profile, sw_slice text)
{
    sw_id id = sw_intern_string(&profile->interner, text);
    return sw_symbols_string(&profile->interner.symbols, id);
}

static sw_status run(sw_scan *scan, sw_sample_reader *reader, const sw_packing *packing, sw_profile *profile,
                     sw_sample_type *found, sw_error *error)
{
    SW_TRY(sw_sample_reader_prepare(reader, scan, error));
    SW_TRY(add_all_samples(scan, reader, packing, profile, error));
    SW_TRY(sw_type_search_settle(&reader->search, found, error));
    found->name = keep_text(profile, found->name);
    found->unit = keep_text(profile, found->unit);
    if (profile->interner.failed)
        return SW_FAIL_MEMORY(error);

    profile->divisor =
        found->kind == SW_KIND_LEVEL ? SW_MAX(reader->levels->covered_ns, 1) : weight_of_amounts(reader, scan);
    sw_profile_cover(profile, sw_scan_coverage(scan));
    return SW_OK;
}

sw_status sw_profile_query_packing(sw_scan *scan, sw_slice type, const sw_sample_filter *filter,
                                   const sw_packing *packing, sw_profile *profile, sw_sample_type *found,
                                   sw_error *error)
{
    sw_sample_reader reader = {.search.text = type, .filter = filter};
    sw_status status = run(scan, &reader, packing, profile, found, error);
    sw_sample_reader_free(&reader);
    return status;
}

sw_status sw_profile_query(sw_scan *scan, sw_slice type, const sw_sample_filter *filter, sw_profile *profile,
                           sw_sample_type *found, sw_error *error)
{
    return sw_profile_query_packing(scan, type, filter, NULL, profile, found, error);
}
