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
    const sw_snapshot *partition; /* as far as the epoch goes */
    uint64_t epoch;
    sw_outbox_cursor from;
    sw_reach reach;
    sw_advance *advance;
    sw_windows windows;
    sw_group_finder finder;
    const sw_symbols *symbols; /* of the segment, named if they can be */
    sw_reach tried;            /* the uploads that were begun, and how many windows the last of them spans */
    int64_t last_number;       /* of the segment */
    bool full;
    bool finished;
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
    self->windows.range.from_ns = cursor.partial ? cursor.resume_ns : INT64_MIN;
    self->windows.range.until_ns =
        self->tried.windows < spanned ? (int64_t)(first_ns + (sw_sum)self->tried.windows * window_ns) : INT64_MAX;
}

static sw_status begin_segment(void *context, sw_visit *visit, sw_error *error)
{
    attempt *self = context;
    sw_status status = sw_visit_symbols(visit, SW_SYMBOLS_CODE, &self->symbols, error);
    /* Names are not worth holding the totals back for. */
    visit->unnamed = status != SW_OK && status != SW_ERR_IO;
    self->finder.classifier.resolver.symbols = visit->unnamed ? NULL : self->rules->symbols;
    if (visit->unnamed)
        status = sw_visit_symbols(visit, SW_SYMBOLS_CODE, &self->symbols, error);
    if (status != SW_OK)
        sw_scan_stop(visit->scan);
    return status;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    attempt *self = context;
    const sw_upload *upload = visit->upload;
    sw_advance *advance = self->advance;
    miss_through(self, upload->number - 1);
    choose_range(self, upload);
    self->tried.uploads++;
    sw_status status = sw_windows_add(&self->windows, visit, error);
    if (status == SW_ERR_CORRUPT)
        advance->damage = *error;
    else if (status != SW_OK)
        return status;

    if (self->windows.range.until_ns < INT64_MAX) {
        advance->cursor.partial = true;
        advance->cursor.resume_ns = self->windows.range.until_ns;
    } else {
        advance->cursor = (sw_outbox_cursor){.number = upload->number};
        advance->missed += status == SW_ERR_CORRUPT;
    }
    self->full = self->tried.uploads >= self->reach.uploads || self->windows.all.count >= WINDOWS_ENOUGH ||
                 self->windows.weight >= WEIGHT_ENOUGH || upload->number >= self->partition->last_number;
    if (self->full)
        sw_scan_stop(visit->scan);
    return SW_OK;
}

/* The uploads in a damaged part are counted as missed when the cursor moves past them. */
static sw_status pass_over_damage(void *context, sw_status status, const sw_error *error)
{
    if (status != SW_ERR_CORRUPT)
        return status;
    ((attempt *)context)->advance->damage = *error;
    return SW_OK;
}

/* Ends the step, and writes its messages. */
static sw_status finish(attempt *self, sw_error *error)
{
    sw_advance *advance = self->advance;
    self->finished = true;
    if (!self->full)
        miss_through(self, self->last_number);
    sw_forward_step step = {.partition = self->partition,
                            .epoch = self->epoch,
                            .from = self->from,
                            .until = advance->cursor,
                            .missed = advance->missed,
                            .damaged = advance->damage.detail[0] != '\0'};
    bool divisible = self->tried.uploads > 1 || self->tried.windows > 1;
    return sw_messages_write(&self->rules->messages, &step, self->symbols, &self->windows,
                             divisible ? self->rules->bytes_max : SIZE_MAX, &advance->messages, error);
}

static sw_status end_segment(void *context, sw_visit *visit, sw_error *error)
{
    (void)visit;
    return finish(context, error);
}

static sw_status run_attempt(attempt *self, const sw_scan_plan *plan, sw_error *error)
{
    self->windows = (sw_windows){.rules = &self->rules->windows, .count_max = WINDOWS_MAX, .finder = &self->finder};
    self->finder =
        (sw_group_finder){.source = self->rules->source,
                          .classifier = {.walks = self->rules->walks, .resolver.tenant = self->partition->tenant}};
    self->last_number = plan->last_number;
    if (plan->partitions.count == 0)
        return finish(self, error);
    sw_coverage unused = {0};
    sw_scan *scan = NULL;
    SW_TRY(sw_scan_open_cursor(plan, &unused, &scan, error));
    sw_pass pass = {.context = self,
                    .whole_uploads = true,
                    .missed_notes = true,
                    .begin_segment = begin_segment,
                    .upload = add_upload,
                    .end_segment = end_segment,
                    .unreadable = pass_over_damage};
    sw_status status = sw_scan_run(scan, &pass, error);
    if (status == SW_OK && !self->finished)
        status = finish(self, error);
    sw_windows_free(&self->windows);
    sw_group_finder_free(&self->finder);
    sw_scan_close(scan);
    sw_coverage_free(&unused);
    return status;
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
    sw_epoch_end end = sw_epochs_find(&rules->epochs, partition->tenant, partition->service, from.number + 1);
    sw_snapshot within = *partition;
    within.last_number = SW_MIN(within.last_number, end.last_number);
    for (;;) {
        *advance = (sw_advance){.cursor = from};
        attempt tried = {.rules = rules,
                         .partition = &within,
                         .epoch = end.epoch,
                         .from = from,
                         .reach = *reach,
                         .advance = advance};
        sw_scan_plan plan;
        sw_status status = sw_scan_plan_uploads(&plan, &within, from.number + 1, rules->symbols, error);
        if (status == SW_OK)
            status = run_attempt(&tried, &plan, error);
        sw_scan_plan_free(&plan);
        if (status == SW_OK) {
            widen(reach, &tried);
            return SW_OK;
        }
        sw_buffer_free(&advance->messages);
        if ((status != SW_ERR_LIMIT && status != SW_ERR_MEMORY) || !narrow(reach, tried.tried))
            return status;
    }
}
