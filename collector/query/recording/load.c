#include "query/recording/load.h"

#include "model/importer.h"
#include "query/recording/canonical.h"
#include "query/scan/intervals.h"
#include "query/scan/track_key.h"

typedef struct {
    sw_load_options options;
    sw_loaded_recording *loaded;
    sw_recording *recording;
    const sw_snapshot *partition;
    sw_importer importer;
    uint64_t segment_serial;
    sw_key_set track_keys;
    SW_VEC(sw_id) keyed_tracks; /* by key: the first track that has it */
    sw_buffer key;
    int64_t longest_ns;

    /* For the upload being read. */
    bool is_neighbour; /* it lends records, and adds nothing to the header, the counts or the totals */
    bool is_latest;    /* it covers more time than any before it, so what it says of the whole capture is the newest */
    int64_t shift_ns;
    size_t value_columns[SW_SAMPLE_TYPES_MAX];
    SW_VEC(sw_id) new_rows[SW_TABLES]; /* by reference: the row's number in the recording, or 0 if it was left out */
} loader;

static void begin_recording(loader *job, const sw_visit *visit)
{
    sw_recording *recording = job->recording;
    recording->start_ns = job->options.joins_all ? job->options.range.from_ns : visit->upload->start_ns;
    recording->series = sw_arena_copy(&recording->arena, visit->labels);
    if (!recording->series.data)
        sw_recording_fail(recording);
    recording->service = visit->partition->service;
    recording->layout.format = sw_recording_keep(recording, visit->layout->format);
    recording->layout.profile = sw_recording_keep(recording, visit->layout->profile);
    job->partition = visit->partition;
}

static sw_status adopt_layout(loader *job, const sw_visit *visit, sw_error *error)
{
    sw_recording *recording = job->recording;
    const sw_layout *layout = visit->layout;
    if (!recording->period) {
        recording->period = visit->upload->period;
        recording->layout.period_type = sw_recording_keep(recording, layout->period_type);
        recording->layout.period_unit = sw_recording_keep(recording, layout->period_unit);
    }
    for (size_t type = 0; type < layout->type_count; type++) {
        int known = sw_layout_find(&recording->layout, layout->types[type].name);
        job->value_columns[type] = SW_SAMPLE_VALUES + (size_t)known;
        if (known < 0)
            SW_TRY(sw_recording_add_type(recording, layout->types[type], &job->value_columns[type], error));
    }
    return SW_OK;
}

/* Carries a row over to the recording's symbols, rows and clock. False if it belongs to a row that was left out. */
static bool translate(loader *job, const sw_table *table, size_t row, sw_row *moved)
{
    size_t end = moved->table == SW_TABLE_SAMPLES ? SW_SAMPLE_VALUES : SW_COLUMNS_MAX;
    for (size_t column = 0; column < end; column++) {
        if (!table->columns[column])
            continue;
        const sw_column_info *info = sw_column_describe(moved->table, column);
        int64_t cell = table->columns[column][row];
        if (cell == sw_column_blank(info))
            continue;
        if (info->kind == SW_COLUMN_SYMBOL)
            cell = sw_import(&job->importer, info->target, (sw_id)cell);
        else if (info->kind == SW_COLUMN_TIME)
            cell += job->shift_ns;
        else if (info->kind == SW_COLUMN_ROW)
            cell = job->new_rows[info->target].items[cell];
        if (info->kind == SW_COLUMN_ROW && cell == 0)
            return false;
        moved->cells[column] = cell;
    }
    return true;
}

static void merge_track(loader *job, size_t row, const sw_row *page)
{
    sw_table *tracks = &job->recording->tables[SW_TABLE_TRACKS];
    sw_row known = sw_table_get(tracks, SW_TABLE_TRACKS, row);
    for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
        int64_t blank = sw_column_blank(sw_column_describe(SW_TABLE_TRACKS, column));
        bool replaces = page->cells[column] != blank && (job->is_latest || known.cells[column] == blank);
        if (replaces && !sw_table_set(tracks, SW_TABLE_TRACKS, column, row, page->cells[column]))
            sw_recording_fail(job->recording);
    }
}

static sw_status load_tracks(loader *job, sw_visit *visit, sw_error *error)
{
    const sw_table *tracks = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_TRACKS, SW_ALL_BITS, &tracks, error));
    if (!SW_VEC_EXTEND(&job->new_rows[SW_TABLE_TRACKS], tracks->rows + 1))
        return SW_FAIL_MEMORY(error);

    /* They are all numbered first, since a track's parent may come after it. */
    sw_id *numbers = job->new_rows[SW_TABLE_TRACKS].items + 1;
    sw_table *joined = &job->recording->tables[SW_TABLE_TRACKS];
    const sw_row blank = sw_row_blank(SW_TABLE_TRACKS);
    bool joins = job->options.joins_all || job->is_neighbour || sw_identity_is_set(visit->upload->capture);
    for (size_t row = 0; row < tracks->rows; row++) {
        sw_buffer_clear(&job->key);
        sw_track_key_put(&job->key, job->importer.source, tracks, row);
        size_t key = job->key.failed ? SW_NO_KEY : sw_key_set_add(&job->track_keys, sw_buffer_slice(&job->key));
        if (key == SW_NO_KEY || !SW_VEC_EXTEND(&job->keyed_tracks, key + 1))
            return SW_FAIL_MEMORY(error);
        sw_id *known = &job->keyed_tracks.items[key];
        numbers[row] = joins && *known ? *known : sw_recording_add(job->recording, &blank);
        if (!numbers[row])
            return SW_FAIL_MEMORY(error);
        if (!*known)
            *known = numbers[row];
    }
    for (size_t row = 0; row < tracks->rows; row++) {
        sw_row track = blank;
        translate(job, tracks, row, &track);
        merge_track(job, numbers[row] - 1, &track);
    }
    if (!job->is_neighbour)
        job->loaded->row_counts[SW_TABLE_TRACKS] = (int64_t)joined->rows;
    return SW_OK;
}

static bool overlaps(sw_range range, const sw_visit *visit, const sw_table *table, size_t row)
{
    int64_t time_ns = sw_table_number(table, SW_TIME, row);
    int64_t first_ns = time_ns == SW_ABSENT ? sw_upload_first_ns(visit->upload) : visit->upload->start_ns + time_ns;
    int64_t end_ns = time_ns == SW_ABSENT ? sw_upload_last_ns(visit->upload) + 1
                                          : first_ns + sw_or_zero(sw_table_number(table, SW_DURATION, row));
    return first_ns < range.until_ns && (first_ns >= range.from_ns || end_ns > range.from_ns);
}

static bool is_referred_to(sw_table_id id)
{
    return id == SW_TABLE_WAITS || id == SW_TABLE_CRASHES;
}

static void count_rows(loader *job, sw_table_id id, const sw_table *table, size_t type_count)
{
    job->loaded->row_counts[id] += (int64_t)table->rows;
    for (size_t type = 0; type < type_count; type++) {
        for (size_t row = 0; row < table->rows; row++)
            job->loaded->totals[job->value_columns[type] - SW_SAMPLE_VALUES] +=
                sw_or_zero(sw_table_number(table, SW_SAMPLE_VALUES + type, row));
    }
}

/* What has no time is lent only with the wait that it describes. */
static bool is_lent(sw_table_id id, const sw_table *table, size_t row)
{
    return sw_table_number(table, SW_TIME, row) != SW_ABSENT || id == SW_TABLE_HOLDER_STATES ||
           id == SW_TABLE_WAIT_EDGES;
}

static sw_status load_table(loader *job, sw_visit *visit, sw_table_id id, sw_error *error)
{
    bool wanted = job->loaded->tables & SW_BIT(id);
    size_t type_count = id == SW_TABLE_SAMPLES ? visit->layout->type_count : 0;
    const sw_table *table = NULL;
    SW_TRY(sw_visit_read(visit, id, wanted ? SW_ALL_BITS : (type_count ? SW_ALL_BITS << SW_SAMPLE_VALUES : 0), &table,
                         error));
    if (!job->is_neighbour)
        count_rows(job, id, table, type_count);
    if (is_referred_to(id) && !SW_VEC_EXTEND(&job->new_rows[id], table->rows + 1))
        return SW_FAIL_MEMORY(error);

    const sw_row blank = sw_row_blank(id);
    for (size_t row = 0; wanted && row < table->rows && !sw_recording_failed(job->recording); row++) {
        sw_row moved = blank;
        if ((job->is_neighbour && !is_lent(id, table, row)) || !overlaps(job->options.range, visit, table, row) ||
            !translate(job, table, row, &moved))
            continue;
        for (size_t type = 0; type < type_count; type++)
            moved.cells[job->value_columns[type]] = sw_table_number(table, SW_SAMPLE_VALUES + type, row);
        sw_id number = sw_recording_add(job->recording, &moved);
        if (is_referred_to(id))
            job->new_rows[id].items[row + 1] = number;
    }
    return SW_OK;
}

static sw_status enter_upload(loader *job, sw_visit *visit, sw_error *error)
{
    if (job->segment_serial != visit->segment_serial) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_symbols(visit, SW_SYMBOLS_ALL, &symbols, error));
        sw_importer_free(&job->importer);
        if (!sw_importer_init(&job->importer, symbols, &job->recording->interner))
            return SW_FAIL_MEMORY(error);
        job->importer.drops_origins = true;
        job->segment_serial = visit->segment_serial;
    }
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(sw_upload_recording_id(visit->upload), id);
    if (sw_key_set_add(&job->loaded->sources, sw_text(id)) == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    job->shift_ns = visit->upload->start_ns - job->recording->start_ns;
    return adopt_layout(job, visit, error);
}

static sw_status load_tables(loader *job, sw_visit *visit, sw_error *error)
{
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        job->new_rows[id].count = 0;
    SW_TRY(load_tracks(job, visit, error));
    for (sw_table_id id = SW_TABLE_SAMPLES; id < SW_TABLES; id++) {
        if (visit->upload->tables & SW_BIT(id))
            SW_TRY(load_table(job, visit, id, error));
    }
    return sw_recording_failed(job->recording) ? SW_FAIL_MEMORY(error) : SW_OK;
}

static sw_status load_upload(void *context, sw_visit *visit, sw_error *error)
{
    loader *job = context;
    const sw_upload *upload = visit->upload;
    visit->counts = job->options.joins_all || sw_identity_equal(sw_upload_recording_id(upload), job->options.id);
    /* An id belongs to one service. */
    if (job->partition && job->partition != visit->partition)
        sw_scan_stop(visit->scan);
    if (!visit->counts)
        return SW_OK;

    if (!job->partition)
        begin_recording(job, visit);
    SW_TRY(sw_recording_header_add(&job->loaded->header, visit, error));
    SW_TRY(enter_upload(job, visit, error));
    job->is_latest = job->options.joins_all || upload->duration_ns >= job->longest_ns;
    job->longest_ns = SW_MAX(job->longest_ns, upload->duration_ns);
    if (upload->attributes && (job->is_latest || !job->recording->attributes))
        job->recording->attributes = sw_import(&job->importer, SW_SYMBOL_ATTRIBUTE, (sw_id)upload->attributes);
    return load_tables(job, visit, error);
}

static sw_status load_neighbour(void *context, sw_visit *visit, sw_error *error)
{
    loader *job = context;
    const sw_upload *upload = visit->upload;
    /* One that ends just where the reach begins has nothing in it. */
    if (!sw_upload_continues(&job->loaded->header, visit) || sw_upload_last_ns(upload) == visit->range.from_ns)
        return SW_OK;
    SW_TRY(enter_upload(job, visit, error));
    return load_tables(job, visit, error);
}

static sw_status load_neighbours(loader *job, sw_scan *scan, sw_error *error)
{
    sw_scan_plan of_service = *sw_scan_get_plan(scan);
    of_service.partitions.items = &job->partition;
    of_service.partitions.count = 1;
    sw_scan *cursor = NULL;
    sw_status status = sw_scan_open_cursor(&of_service, sw_scan_coverage(scan), &cursor, error);
    if (status == SW_OK)
        status = sw_neighbours_find(cursor, &job->loaded->header, &job->loaded->neighbours, error);
    job->options.range = sw_range_clip(job->options.range, job->loaded->neighbours.reach);
    job->is_neighbour = true;
    job->is_latest = false;
    job->segment_serial = 0;
    sw_pass pass = {.context = job, .range = &job->options.range, .uncounted = true, .upload = load_neighbour};
    if (status == SW_OK)
        status = sw_scan_run(cursor, &pass, error);
    sw_scan_close(cursor);
    return status;
}

static uint32_t with_referred_tables(uint32_t tables)
{
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        for (size_t column = 0; (tables & SW_BIT(id)) && column < SW_COLUMNS_MAX; column++) {
            const sw_column_info *info = sw_column_describe(id, column);
            if (info->kind == SW_COLUMN_ROW)
                tables |= SW_BIT(info->target);
        }
    }
    return tables | SW_BIT(SW_TABLE_TRACKS);
}

sw_status sw_recording_not_found(sw_scan *scan, sw_identity id, sw_error *error)
{
    char text[SW_IDENTITY_TEXT_SIZE];
    const sw_key_set *unreadable = &sw_scan_coverage(scan)->unreadable;
    if (unreadable->keys.count)
        return SW_FAIL(error, SW_ERR_NOT_FOUND,
                       "no recording has the id %s, unless it is in %.*s, which cannot be read",
                       sw_identity_format(id, text), SW_QUOTE(unreadable->keys.items[0]));
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "no recording has the id %s", sw_identity_format(id, text));
}

static sw_status require_match(sw_selector *selector, const sw_recording_header *header, sw_error *error)
{
    for (size_t matcher = 0; matcher < sw_selector_count(selector); matcher++) {
        sw_slice name = sw_selector_name(selector, matcher);
        bool matches = false;
        SW_TRY(sw_selector_test(selector, matcher, sw_labels_find(sw_buffer_slice(&header->labels), name), &matches,
                                error));
        if (!matches)
            return SW_FAIL(error, SW_ERR_NOT_FOUND, "the recording's label \"%.*s\" does not match the selector",
                           SW_QUOTE(name));
    }
    return SW_OK;
}

sw_status sw_recording_load(sw_scan *scan, const sw_load_options *options, sw_loaded_recording *loaded, sw_error *error)
{
    *loaded =
        (sw_loaded_recording){.recording = sw_recording_create(), .tables = with_referred_tables(options->tables)};
    if (!loaded->recording)
        return SW_FAIL_MEMORY(error);
    loader job = {.options = *options, .loaded = loaded, .recording = loaded->recording};
    sw_status status = sw_scan_run(scan, &(sw_pass){.context = &job, .upload = load_upload}, error);
    if (status == SW_OK && job.partition && options->with_neighbours)
        status = load_neighbours(&job, scan, error);
    sw_importer_free(&job.importer);
    SW_VEC_FREE(&job.keyed_tracks);
    sw_key_set_free(&job.track_keys);
    sw_buffer_free(&job.key);
    for (sw_table_id id = 0; id < SW_TABLES; id++)
        SW_VEC_FREE(&job.new_rows[id]);
    SW_TRY(status);
    if (!job.partition)
        return sw_recording_not_found(scan, options->id, error);
    SW_TRY(require_match(options->selector, &loaded->header, error));
    if (options->joins_all) {
        loaded->header.start_ns = options->range.from_ns;
        loaded->header.duration_ns = options->range.until_ns - options->range.from_ns;
    }
    loaded->recording->duration_ns = loaded->header.duration_ns;
    loaded->recording->losses = loaded->header.losses;
    return sw_recording_make_canonical(loaded->recording) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_loaded_recording_free(sw_loaded_recording *loaded)
{
    sw_recording_header_free(&loaded->header);
    sw_key_set_free(&loaded->sources);
    sw_recording_destroy(loaded->recording);
}
