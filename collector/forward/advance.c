#include "forward/advance.h"

#include "base/clock.h"

#define UPLOADS_MAX 16384
/* A step takes no further upload once it has this many windows, or this weight (some 16 MB), */
#define WINDOWS_ENOUGH 2048
#define WEIGHT_ENOUGH 262144
/* and starts again with less when one upload takes it past this. */
#define WINDOWS_MAX 8192

typedef struct {
    const sw_advance_rules *rules;
    const sw_snapshot *partition;
    sw_reach reach;
    sw_advance *advance;
    sw_windows windows;
    sw_reach tried; /* the uploads that were begun, and how many windows the last of them spans */
    bool full;
} attempt;

/* Moves the cursor over uploads that cannot be read. */
static void miss_through(attempt *self, int64_t number)
{
    sw_advance *advance = self->advance;
    number = SW_MIN(number, self->partition->last_number);
    if (number > advance->cursor.number) {
        advance->missed += number - advance->cursor.number;
        advance->cursor = (sw_outbox_cursor){.number = number};
    }
}

/* Sets the range of time that this step takes from the upload. */
static void choose_range(attempt *self, const sw_upload *upload)
{
    sw_outbox_cursor cursor = self->advance->cursor;
    int64_t window_ns = self->rules->windows.window_ns;
    int64_t first_ns = sw_time_floor(cursor.partial ? cursor.resume_ns : upload->start_ns - upload->lead_ns, window_ns);
    int64_t spanned = (int64_t)SW_MAX(((sw_sum)sw_upload_last_ns(upload) - first_ns) / window_ns + 1, 1);
    self->tried.windows = self->reach.windows ? SW_MIN(self->reach.windows, spanned) : spanned;
    self->windows.from_ns = cursor.partial ? cursor.resume_ns : INT64_MIN;
    self->windows.until_ns =
        self->tried.windows < spanned ? (int64_t)(first_ns + (sw_sum)self->tried.windows * window_ns) : INT64_MAX;
}

static sw_status add_upload(attempt *self, const sw_upload *upload, size_t position, sw_error *error)
{
    sw_advance *advance = self->advance;
    miss_through(self, upload->number - 1);
    choose_range(self, upload);
    self->tried.uploads++;
    sw_status status = sw_windows_add(&self->windows, upload, position, error);
    if (status == SW_ERR_CORRUPT)
        advance->damage = *error;
    else if (status != SW_OK)
        return status;

    if (self->windows.until_ns < INT64_MAX) {
        advance->cursor.partial = true;
        advance->cursor.resume_ns = self->windows.until_ns;
    } else {
        advance->cursor = (sw_outbox_cursor){.number = upload->number};
        advance->missed += status == SW_ERR_CORRUPT;
    }
    self->full = self->tried.uploads >= self->reach.uploads || self->windows.all.count >= WINDOWS_ENOUGH ||
                 self->windows.weight >= WEIGHT_ENOUGH || upload->number >= self->partition->last_number;
    return SW_OK;
}

/* Passes over what is left of a part of the segment if `status` says that it is damaged. */
static sw_status miss_if_damaged(attempt *self, sw_status status, const sw_summary *part, const sw_error *error)
{
    if (status != SW_ERR_CORRUPT)
        return status;
    self->advance->damage = *error;
    miss_through(self, part->last_number);
    return SW_OK;
}

static sw_status add_block(attempt *self, size_t index, sw_error *error)
{
    const sw_block *block = NULL;
    SW_TRY(sw_segment_open_block(self->windows.segment, index, &block, error));
    for (size_t position = 0; position < block->count && !self->full; position++) {
        if (block->uploads[position].number > self->advance->cursor.number)
            SW_TRY(add_upload(self, &block->uploads[position], position, error));
    }
    return SW_OK;
}

static sw_status write_messages(attempt *self, const sw_symbols *symbols, sw_error *error)
{
    sw_resolver resolver = {.symbols = self->rules->symbols, .tenant = self->partition->tenant};
    sw_named_symbols named = {0};
    /* Names are not worth holding the totals back for. */
    if (sw_symbol_store_has_any(resolver.symbols, resolver.tenant) &&
        sw_naming_run(&resolver, symbols, &named, error) != SW_OK) {
        sw_named_symbols_free(&named);
        sw_resolver_free(&resolver);
    }
    bool divisible = self->tried.uploads > 1 || self->tried.windows > 1;
    sw_status status =
        sw_messages_write(&self->rules->messages, self->partition, symbols, &named, &self->windows,
                          divisible ? self->rules->bytes_max : SIZE_MAX, &self->advance->messages, error);
    sw_named_symbols_free(&named);
    sw_resolver_free(&resolver);
    return status;
}

static sw_status write_segment(attempt *self, sw_error *error)
{
    sw_segment *segment = self->windows.segment;
    const sw_directory *directory = NULL;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_segment_directory(segment, &directory, error));
    SW_TRY(sw_segment_symbols(segment, SW_SYMBOLS_CODE, &symbols, error));
    for (size_t i = 0; i < directory->block_count && !self->full; i++) {
        if (directory->blocks[i].last_number > self->advance->cursor.number)
            SW_TRY(miss_if_damaged(self, add_block(self, i, error), &directory->blocks[i], error));
    }
    if (!self->full)
        miss_through(self, sw_segment_summary(segment)->last_number);
    return write_messages(self, symbols, error);
}

static sw_status run_attempt(attempt *self, sw_error *error)
{
    const sw_snapshot *partition = self->partition;
    for (size_t i = 0; i < partition->segment_count; i++) {
        sw_segment *segment = partition->segments[i];
        const sw_summary *summary = sw_segment_summary(segment);
        if (summary->upload_count == 0 || summary->last_number <= self->advance->cursor.number)
            continue;
        self->windows = (sw_windows){.rules = &self->rules->windows, .segment = segment, .count_max = WINDOWS_MAX};
        sw_status status = miss_if_damaged(self, write_segment(self, error), summary, error);
        sw_windows_free(&self->windows);
        return status;
    }
    miss_through(self, partition->last_number);
    return SW_OK;
}

/* False if there is no less to try. */
static bool narrow(sw_reach *reach, sw_reach tried)
{
    if (tried.uploads > 1)
        *reach = (sw_reach){.uploads = tried.uploads / 2};
    else if (tried.windows > 1)
        *reach = (sw_reach){.uploads = 1, .windows = tried.windows / 2};
    return tried.uploads > 1 || tried.windows > 1;
}

static void widen(sw_reach *reach, const attempt *done)
{
    bool roomy = done->advance->messages.size <= done->rules->bytes_max / 3;
    if (!done->advance->cursor.partial)
        *reach = (sw_reach){.uploads = SW_MIN(reach->uploads * (roomy ? 2 : 1), UPLOADS_MAX)};
    else if (roomy)
        reach->windows *= 2;
}

sw_status sw_advance_cursor(const sw_advance_rules *rules, const sw_snapshot *partition, sw_outbox_cursor from,
                            sw_reach *reach, sw_advance *advance, sw_error *error)
{
    if (reach->uploads == 0)
        reach->uploads = UPLOADS_MAX;
    for (;;) {
        *advance = (sw_advance){.cursor = from};
        attempt tried = {.rules = rules, .partition = partition, .reach = *reach, .advance = advance};
        sw_status status = run_attempt(&tried, error);
        if (status == SW_OK) {
            widen(reach, &tried);
            return SW_OK;
        }
        sw_buffer_free(&advance->messages);
        if ((status != SW_ERR_LIMIT && status != SW_ERR_MEMORY) || !narrow(reach, tried.tried))
            return status;
    }
}
