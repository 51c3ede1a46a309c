#include "ingest/scrub/recording.h"

#include "ingest/scrub/text.h"

typedef struct {
    sw_recording *recording;
    sw_symbols *symbols;
    SW_VEC(bool) is_replaced; /* by string */
    SW_VEC(bool) is_seen;     /* by attribute */
    sw_buffer clean;
    bool failed;
} scrubber;

/* The id of a new string, or 0 if the value has no secret. */
static sw_id scrub(scrubber *job, sw_slice name, sw_slice value)
{
    job->clean.size = 0;
    if (!sw_scrub_value(name, value, &job->clean))
        return 0;
    sw_slice text = sw_arena_copy(&job->recording->arena, sw_buffer_slice(&job->clean));
    text = sw_recording_clean(job->recording, text.data ? text : sw_text(""), SW_NAME_BYTES_MAX);
    job->failed |= job->clean.failed || text.size == 0 || sw_recording_failed(job->recording) ||
                   !SW_VEC_PUSH(&job->symbols->strings, text);
    return job->failed ? 0 : (sw_id)job->symbols->strings.count - 1;
}

static void mark_replaced(scrubber *job, int64_t string)
{
    if (SW_VEC_EXTEND(&job->is_replaced, string + 1))
        job->is_replaced.items[string] = true;
    else
        job->failed = true;
}

static void scrub_cell(scrubber *job, sw_table_id table, size_t column, size_t row)
{
    sw_id string = sw_table_ref(&job->recording->tables[table], column, row);
    sw_id clean = scrub(job, sw_text(""), sw_symbols_string(job->symbols, string));
    if (!clean)
        return;
    mark_replaced(job, string);
    job->recording->tables[table].columns[column][row] = clean;
}

static void scrub_annotations(scrubber *job, sw_id list)
{
    for (; list && !job->is_seen.items[list]; list = job->symbols->attributes.items[list].previous) {
        sw_attribute *link = &job->symbols->attributes.items[list];
        job->is_seen.items[list] = true;
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        sw_id clean =
            scrub(job, sw_symbols_string(job->symbols, link->key), sw_attribute_text(job->symbols, link, digits));
        if (!clean)
            continue;
        if (link->kind == SW_ATTRIBUTE_TEXT)
            mark_replaced(job, link->value);
        *link = (sw_attribute){.value = clean, .previous = link->previous, .key = link->key, .kind = SW_ATTRIBUTE_TEXT};
    }
}

static void spare(scrubber *job, int64_t string)
{
    if ((size_t)string < job->is_replaced.count)
        job->is_replaced.items[string] = false;
}

/* A password such as "main" must not cost a function its name. */
static void empty_unused_strings(scrubber *job)
{
    const sw_symbols *symbols = job->symbols;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        spare(job, symbols->modules.items[i].name);
        spare(job, symbols->modules.items[i].build_id);
    }
    for (size_t i = 0; i < symbols->functions.count; i++) {
        spare(job, symbols->functions.items[i].name);
        spare(job, symbols->functions.items[i].system_name);
        spare(job, symbols->functions.items[i].file);
    }
    for (size_t i = 0; i < symbols->code_frames.count; i++)
        spare(job, symbols->code_frames.items[i].category);
    for (size_t i = 0; i < symbols->attributes.count; i++) {
        const sw_attribute *link = &symbols->attributes.items[i];
        spare(job, link->key);
        spare(job, link->unit);
        spare(job, link->kind == SW_ATTRIBUTE_TEXT ? link->value : 0);
    }
    for (sw_table_id id = 0; id < SW_TABLES; id++) {
        const sw_table *table = &job->recording->tables[id];
        for (size_t column = 0; column < SW_COLUMNS_MAX; column++) {
            const sw_column_info *info = sw_column_describe(id, column);
            bool has_strings =
                table->columns[column] && info->kind == SW_COLUMN_SYMBOL && info->target == SW_SYMBOL_STRING;
            for (size_t row = 0; has_strings && row < table->rows; row++)
                spare(job, table->columns[column][row]);
        }
    }
    for (size_t i = 0; i < job->is_replaced.count; i++) {
        if (job->is_replaced.items[i])
            symbols->strings.items[i] = sw_text(SW_FILTERED);
    }
}

sw_status sw_scrub_recording(sw_recording *recording, sw_error *error)
{
    const sw_table *crashes = &recording->tables[SW_TABLE_CRASHES];
    if (crashes->rows == 0)
        return SW_OK;
    scrubber job = {.recording = recording, .symbols = &recording->interner.symbols};
    job.failed = !SW_VEC_EXTEND(&job.is_seen, job.symbols->attributes.count);
    for (size_t row = 0; row < crashes->rows && !job.failed; row++) {
        scrub_cell(&job, SW_TABLE_CRASHES, SW_CRASH_MESSAGE, row);
        scrub_annotations(&job, sw_table_ref(crashes, SW_ATTRIBUTES, row));
    }
    const sw_table *tracks = &recording->tables[SW_TABLE_TRACKS];
    for (size_t row = 0; row < tracks->rows && !job.failed; row++) {
        if (sw_table_ref(tracks, SW_TRACK_KIND, row) == SW_TRACK_IS_LANE)
            scrub_cell(&job, SW_TABLE_TRACKS, SW_NAME, row);
    }
    if (job.is_replaced.count)
        empty_unused_strings(&job);
    SW_VEC_FREE(&job.is_replaced);
    SW_VEC_FREE(&job.is_seen);
    sw_buffer_free(&job.clean);
    return job.failed ? SW_FAIL_MEMORY(error) : SW_OK;
}
