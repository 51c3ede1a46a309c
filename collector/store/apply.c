#include "store/apply.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/head/deferred.h"
#include "store/head/journal_record.h"
#include "store/head_policy.h"
#include "store/header_codec.h"
#include "store/repeats.h"
#include "store/state_files.h"
#include "store/stored_text.h"

/* One upload on its way through the journal. */
typedef struct {
    sw_journal_entry entry;
    sw_buffer record;
    sw_partition *partition;
    sw_waiting_upload *waiting; /* NULL for a repeat, which only waits for its original */
    sw_upload_done *done;
    void *context;
} commit;

static void finish_commit(sw_journal_entry *entry, sw_status status, const sw_error *error)
{
    commit *finished = (commit *)entry;
    sw_upload_outcome outcome = {.status = status, .duplicate = status == SW_OK && !finished->waiting};
    if (status != SW_OK) {
        outcome.error = *error;
        sw_partition_lock(finished->partition);
        sw_partition_drop_waiting(finished->partition);
        sw_partition_unlock(finished->partition);
    } else if (finished->waiting) {
        int64_t number = finished->waiting->upload->header.number;
        if (finished->waiting->head->is_deferred)
            sw_deferred_locate(finished->waiting->upload, entry->place);
        finished->waiting->durable = true; /* from here on the partition may free it */
        finished->partition->durable_number = number;
    }
    finished->done(finished->context, &outcome);
    sw_buffer_free(&finished->record);
    sw_free(finished);
}

/* Empty if there is none. It may borrow from `scratch`. */
static sw_status find_previous(const sw_partition *partition, sw_identity key, sw_step *step, sw_buffer *scratch,
                               sw_slice *previous, sw_error *error)
{
    static sw_log_limit limit;
    int64_t now_ns = sw_shared_now(partition->shared);
    const sw_step_state *state = sw_step_states_find(&partition->states, key);
    for (const sw_waiting_upload *waiting = partition->waiting; waiting; waiting = waiting->next) {
        if (waiting->state && sw_identity_equal(waiting->state->key, key))
            state = waiting->state;
    }
    step->may_lack_state = !state && now_ns < partition->states.lost_until_ns;
    if (!state || state->expiry_ns <= now_ns)
        return SW_OK;
    sw_status status = state->bytes ? SW_OK : sw_state_file_read(partition, state, scratch, error);
    if (status == SW_OK)
        *previous = state->bytes ? sw_slice_of(state->bytes, state->size) : sw_buffer_slice(scratch);
    if (status != SW_ERR_CORRUPT)
        return status;
    sw_log_limited(&limit, SW_LOG_ERROR, "stored data is damaged: " SW_CHUNK_DIRECTORY "/%s: %s",
                   sw_state_file_key(partition, state->file).text, error->detail);
    step->may_lack_state = true;
    return SW_OK;
}

static sw_status run_step(sw_partition *partition, sw_recording *recording, sw_step_state **state, sw_error *error)
{
    sw_step *step = &recording->step;
    if (!step->run)
        return SW_OK;
    /* Deleting a capture finds its state by this. */
    sw_identity key = sw_identity_is_set(recording->capture) ? recording->capture : step->key;
    sw_buffer stored = {0};
    sw_buffer next = {0};
    sw_slice previous = {0};
    sw_status status = find_previous(partition, key, step, &stored, &previous, error);
    if (status == SW_OK)
        status = step->run(recording, previous, &next, error);
    int64_t now_ns = sw_shared_now(partition->shared);
    int64_t expiry_ns = SW_MAX(recording->arrival_ns, now_ns) + step->lifetime_ns;
    if (status == SW_OK && next.size > 0 && sw_step_states_prepare(&partition->states))
        *state = sw_step_state_create(key, expiry_ns, sw_buffer_slice(&next));
    if (status == SW_OK && (next.failed || (next.size > 0 && !*state) || sw_recording_failed(recording)))
        status = SW_FAIL_MEMORY(error);
    sw_buffer_free(&stored);
    sw_buffer_free(&next);
    return status;
}

static bool sample_says_something(const sw_table *samples, size_t type_count, size_t row)
{
    for (size_t type = 0; type < type_count; type++) {
        if (sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + type, row)) != 0)
            return true;
    }
    return sw_table_number(samples, SW_TIME, row) != SW_ABSENT;
}

/* A heap profile lists every stack that ever allocated, and most add nothing. False when memory runs out. */
static bool drop_empty_samples(sw_recording *recording)
{
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    bool *keep = sw_resize(NULL, samples->rows, sizeof *keep);
    if (!keep)
        return false;
    for (size_t row = 0; row < samples->rows; row++)
        keep[row] = sample_says_something(samples, recording->layout.type_count, row);
    sw_table_filter(samples, keep);
    sw_free(keep);
    return true;
}

static sw_upload describe(const sw_recording *recording, int64_t number)
{
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    sw_recording_extent(recording, &first_ns, &last_ns);
    sw_upload header = {.number = number,
                        .identity = recording->identity,
                        .capture = recording->capture,
                        .content_hash = recording->content_hash,
                        .arrival_ms = recording->arrival_ns / SW_MILLISECOND,
                        .start_ns = recording->start_ns,
                        .duration_ns = recording->duration_ns,
                        .lead_ns = -first_ns,
                        .tail_ns = last_ns - recording->duration_ns,
                        .accrued_ns = recording->accrued_ns,
                        .period = recording->period,
                        .flags = recording->repeatable ? SW_UPLOAD_REPEATABLE : 0,
                        .losses = recording->losses};
    for (size_t table = 0; table < SW_TABLES; table++)
        header.tables |= recording->tables[table].rows ? SW_BIT(table) : 0;
    if (sw_attribute_find(&recording->interner.symbols, recording->attributes, sw_text(SW_FILE_NAME_KEY)))
        header.flags |= SW_UPLOAD_FILE_NAME;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    for (size_t row = 0; samples->columns[SW_TIME] && row < samples->rows; row++)
        header.flags |= samples->columns[SW_TIME][row] != SW_ABSENT ? SW_UPLOAD_TIMED_SAMPLES : 0;
    return header;
}

/* Interns the recording into the open head, and makes its record and its upload. */
static sw_status encode(sw_partition *partition, sw_recording *recording, commit *made, sw_error *error)
{
    sw_waiting_upload *waiting = made->waiting;
    sw_record_label label = {.tenant = partition->tenant,
                             .service = partition->service,
                             .head_number = waiting->head->first_number,
                             .is_deferred = waiting->head->is_deferred,
                             .header = describe(recording, partition->next_number),
                             .series = recording->series};
    /* Recovery would refuse the record, so it must not be acknowledged. Only a step's fault leads here. */
    if (!sw_header_is_sane(&label.header))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the recording's times are out of range");

    sw_buffer packed = {0};
    sw_layout_pack(&recording->layout, &packed);
    size_t layout_size = packed.size;
    if (!packed.failed && !(sw_layout_is_clean(sw_buffer_slice(&packed)) && sw_series_is_clean(label.series))) {
        sw_buffer_free(&packed);
        return SW_FAIL(error, SW_ERR_MALFORMED, "the recording's labels or sample types are not UTF-8");
    }
    if (waiting->state)
        sw_step_state_write(waiting->state, &packed);
    sw_status status = packed.failed ? SW_FAIL_MEMORY(error) : SW_OK;
    if (status == SW_OK)
        status = label.is_deferred ? sw_deferred_intern(waiting->head, recording, &label.header, error)
                                   : sw_head_intern(waiting->head, recording, &label.header, error);
    if (status == SW_OK) {
        label.layout = sw_slice_of(packed.data, layout_size);
        label.state = sw_slice_after(sw_buffer_slice(&packed), layout_size);
        status = sw_head_place(waiting->head, label.series, label.layout, &label.header, error);
    }
    if (status == SW_OK && !(waiting->upload = sw_record_write(&label, waiting->head, recording, &made->record)))
        status = SW_FAIL_MEMORY(error);
    sw_buffer_free(&packed);
    return status;
}

static sw_status prepare(sw_partition *partition, sw_recording *recording, commit *made, sw_error *error)
{
    sw_waiting_upload *waiting = made->waiting = sw_alloc(1, sizeof *waiting);
    if (!waiting)
        return SW_FAIL_MEMORY(error);
    SW_TRY(run_step(partition, recording, &waiting->state, error));
    if (!drop_empty_samples(recording) || !(waiting->head = sw_partition_head_for(partition, recording)))
        return SW_FAIL_MEMORY(error);
    return encode(partition, recording, made, error);
}

/* On success the journal has the commit, and may already have finished it. */
static sw_status submit(sw_partition *partition, commit *made, sw_error *error)
{
    sw_journal *journal = partition->shared->journal;
    sw_waiting_upload *waiting = made->waiting;
    sw_head *head = waiting->head;
    if (!sw_head_expect(head))
        return SW_FAIL_MEMORY(error);
    made->entry.record = sw_buffer_slice(&made->record);
    sw_status status = sw_identities_add(&partition->identities, &waiting->upload->header)
                           ? journal->append(journal, &made->entry, error)
                           : SW_FAIL_MEMORY(error);
    if (status != SW_OK) {
        sw_identities_forget(&partition->identities, &waiting->upload->header);
        head->waiting--;
        return status;
    }

    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        waiting->symbol_counts[kind] = head->journaled[kind] = sw_symbols_count(&head->interner.symbols, kind);
    *partition->waiting_end = waiting;
    partition->waiting_end = &waiting->next;
    partition->next_number++;
    return SW_OK;
}

/* Sets `*journaled` if the journal has taken the commit, and will report the outcome. */
static sw_upload_outcome decide(sw_partition *partition, sw_recording *recording, commit *made, bool *journaled)
{
    sw_upload_outcome outcome = {0};
    sw_journal *journal = partition->shared->journal;
    int64_t original = 0;
    outcome.status = sw_repeats_find(partition, recording, &original, &outcome.error);
    if (outcome.status != SW_OK)
        return outcome;
    if (!original) {
        outcome.status = prepare(partition, recording, made, &outcome.error);
        if (outcome.status == SW_OK)
            outcome.status = submit(partition, made, &outcome.error);
    } else if (original > partition->visible_number) {
        outcome.status = journal->append(journal, &made->entry, &outcome.error);
    } else {
        outcome.duplicate = true;
    }
    *journaled = outcome.status == SW_OK && !outcome.duplicate;
    return outcome;
}

bool sw_partition_apply(sw_partition *partition, sw_recording *recording, bool more_coming, sw_upload_done *done,
                        void *context)
{
    sw_upload_outcome outcome = {0};
    commit *made = sw_alloc(1, sizeof *made);
    if (!made) {
        outcome.status = SW_FAIL_MEMORY(&outcome.error);
        done(context, &outcome);
        return false;
    }
    *made = (commit){.entry = {.done = finish_commit, .more_coming = more_coming},
                     .partition = partition,
                     .done = done,
                     .context = context};

    bool journaled = false;
    sw_partition_lock(partition);
    outcome = decide(partition, recording, made, &journaled);
    /* Also after an upload that failed halfway: it has left in the head what nothing uses, and only sealing frees. */
    if (partition->open_head && sw_head_is_full(partition->shared, partition->open_head))
        sw_partition_freeze_head(partition);
    bool filled_head = (partition->oldest_head && !partition->open_head) || sw_partition_must_spill(partition);
    sw_partition_unlock(partition);
    if (journaled)
        return filled_head;

    if (made->waiting) {
        sw_step_state_destroy(made->waiting->state);
        sw_free(made->waiting);
    }
    sw_buffer_free(&made->record);
    sw_free(made);
    done(context, &outcome);
    return filled_head;
}
