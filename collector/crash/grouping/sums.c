#include "crash/grouping/sums.h"

#include "base/clock.h"
#include "query/list/listing.h"

#define USER_KEY "user_id"
/* With their shares of tables that are partly empty. */
#define SIGNATURE_BYTES 1536
#define ENTRY_BYTES 32
/* Users are many, so each step from a row to its place in a set misses the processor's cache. Each step is therefore
 * taken for this many crashes together, whose misses overlap. */
#define BATCH_CRASHES 32

/* A name's hash, on its way into a signature's set. */
typedef struct {
    size_t signature; /* its position */
    bool is_user;
    uint64_t hash;
} pending_name;

typedef struct {
    sw_crash_sums *sums;
    const sw_crash_sums_spec *spec;
    int64_t taken_until_ns; /* uploads that begin before this were an earlier pass's */
    sw_buffer folded;

    /* Of the upload. */
    sw_slice user;
    sw_slice instance;
    bool has_release;
    uint32_t release;

    size_t pending_count;
    pending_name pending[2 * BATCH_CRASHES];
} adder;

int sw_crash_moment_compare(sw_crash_moment a, sw_crash_moment b)
{
    return a.time_ns != b.time_ns ? SW_ORDER(b.time_ns, a.time_ns) : memcmp(&a.id, &b.id, sizeof a.id);
}

bool sw_crash_filter_takes(sw_crash_filter filter, const sw_table *crashes, size_t row)
{
    bool handled = sw_table_ref(crashes, SW_CRASH_FLAGS, row) & SW_CRASH_HANDLED;
    return filter != (handled ? SW_CRASHES_UNHANDLED : SW_CRASHES_HANDLED);
}

sw_status sw_crash_points_check(size_t count, sw_error *error)
{
    return count <= SW_CRASH_POINTS_MAX
               ? SW_OK
               : SW_FAIL(error, SW_ERR_LIMIT, "parameter step: it gives more than %d points; use a longer one",
                         SW_CRASH_POINTS_MAX);
}

/* The functions that give a bool give false when memory runs out. */

static bool search(adder *job, sw_signature_sum *sum, sw_slice text)
{
    sw_slice wanted = job->spec->search;
    if (wanted.size == 0 || sum->has_searched_text)
        return true;
    sw_list_fold(text, &job->folded);
    sum->has_searched_text = job->folded.size && memmem(job->folded.data, job->folded.size, wanted.data, wanted.size);
    return !job->folded.failed;
}

static sw_keyed_table_index *set_of(adder *job, const pending_name *name)
{
    sw_signature_sum *sum = &job->sums->signatures.items[name->signature];
    return name->is_user ? &sum->users : &sum->instances;
}

static bool add_pending(adder *job)
{
    size_t count = job->pending_count;
    job->pending_count = 0;
    for (size_t i = 0; i < count; i++)
        sw_keyed_table_prefetch(set_of(job, &job->pending[i]), job->pending[i].hash);
    for (size_t i = 0; i < count; i++) {
        sw_keyed_table_index *names = set_of(job, &job->pending[i]);
        size_t before = names->keys.count;
        if (!sw_keyed_table_find(names, job->pending[i].hash))
            return false;
        job->sums->entry_bytes += (names->keys.count - before) * ENTRY_BYTES;
    }
    return true;
}

static bool add_name(adder *job, const sw_signature_sum *sum, bool is_user, sw_slice name)
{
    if (name.size)
        job->pending[job->pending_count++] =
            (pending_name){(size_t)(sum - job->sums->signatures.items), is_user, sw_checksum(name)};
    return job->pending_count < SW_COUNT(job->pending) || add_pending(job);
}

int64_t sw_crash_time_by_arrival(const sw_visit *visit, int64_t time_ns)
{
    int64_t arrival_ms = visit->upload->arrival_ms;
    return arrival_ms < time_ns / SW_MILLISECOND ? SW_MAX(arrival_ms, 0) * SW_MILLISECOND : time_ns;
}

static bool add_release(adder *job, sw_signature_sum *sum, const sw_visit *visit, int64_t time_ns)
{
    sw_crash_sums *sums = job->sums;
    if (!job->has_release && !sw_releases_add_upload(&sums->releases, visit, &job->release))
        return false;
    job->has_release = true;
    uint32_t release = job->release;
    size_t at = sum->releases.count;
    while (at > 0 && sum->releases.items[at - 1].release != release)
        at--;
    if (at == 0) {
        if (!SW_VEC_PUSH(&sum->releases, (sw_release_sum){.release = release, .newest_ns = INT64_MIN}))
            return false;
        sums->entry_bytes += ENTRY_BYTES;
        at = sum->releases.count;
    }
    sw_release_sum *tally = &sum->releases.items[at - 1];
    int64_t arrival_ms = visit->upload->arrival_ms;
    time_ns = sw_crash_time_by_arrival(visit, time_ns);
    if (time_ns > tally->newest_ns || (time_ns == tally->newest_ns && arrival_ms > tally->newest_arrival_ms)) {
        tally->newest_ns = time_ns;
        tally->newest_arrival_ms = arrival_ms;
    }
    tally->count++;
    return true;
}

static bool add_point(adder *job, sw_signature_sum *sum, int64_t time_ns)
{
    if (!job->spec->step_ns)
        return true;
    uint64_t start = (uint64_t)sw_time_floor(time_ns, job->spec->step_ns);
    int64_t *count = SW_KEYED_TABLE_AT(&sum->points, start);
    if (count && ++*count == 1)
        job->sums->point_count++;
    return count != NULL;
}

static bool add_former_id(sw_signature_sum *sum, sw_identity id)
{
    bool is_needless = !sw_identity_is_set(id) || sum->former_ids.count == SW_FORMER_IDS_MAX;
    for (size_t i = 0; !is_needless && i < sum->former_ids.count; i++)
        is_needless = sw_identity_equal(sum->former_ids.items[i], id);
    return is_needless || SW_VEC_PUSH(&sum->former_ids, id);
}

static sw_status add_crash(adder *job, sw_visit *visit, const sw_table *crashes, size_t row, sw_error *error)
{
    sw_crash_sums *sums = job->sums;
    size_t position = 0;
    SW_TRY(sw_crash_classify(&sums->classifier, visit, crashes, row, &position, error));
    const sw_crash_variant *variant = &sums->classifier.variants.items[position];
    sw_signature_sum *sum = SW_KEYED_TABLE_AT(&sums->signatures, variant->signature.id.low);
    if (!sum)
        return SW_FAIL_MEMORY(error);

    const sw_symbols *symbols = sums->classifier.symbols;
    sw_slice message = sw_symbols_string(symbols, sw_table_ref(crashes, SW_CRASH_MESSAGE, row));
    sw_crash_moment crash = {{visit->upload->identity, row}, sw_visit_time(visit, crashes, row)};
    /* Of crashes at one instant the first to arrive stays the oldest, so that a storm does not keep changing it. */
    if (sum->count == 0 || crash.time_ns < sum->oldest.time_ns)
        sum->oldest = crash;
    if (sum->count == 0 || sw_crash_moment_compare(crash, sum->latest) < 0) {
        sum->latest = crash;
        sum->variant = position;
        sums->entry_bytes -= sum->message.capacity;
        sw_buffer_clear(&sum->message);
        sw_buffer_put(&sum->message, message);
        sums->entry_bytes += sum->message.capacity;
    }
    sum->id = variant->signature.id;
    sum->count++;
    sum->unhandled += sw_crash_filter_takes(SW_CRASHES_UNHANDLED, crashes, row);

    char digits[SW_ATTRIBUTE_TEXT_SIZE];
    sw_slice user = job->user;
    const sw_attribute *link = sw_attribute_find(symbols, sw_table_ref(crashes, SW_ATTRIBUTES, row), sw_text(USER_KEY));
    if (link && user.size == 0)
        user = sw_attribute_text(symbols, link, digits);
    bool fits = !sum->message.failed && add_name(job, sum, true, user) && add_name(job, sum, false, job->instance) &&
                add_release(job, sum, visit, crash.time_ns) && add_point(job, sum, crash.time_ns) &&
                add_former_id(sum, variant->former_id) && search(job, sum, variant->title) && search(job, sum, message);
    return fits ? sw_crash_points_check(sums->point_count, error) : SW_FAIL_MEMORY(error);
}

static bool holds(sw_range range, sw_range part)
{
    return part.from_ns >= range.from_ns && part.until_ns <= range.until_ns;
}

/* For the batch that begins at `first`: each row's last attribute, and its text. */
static sw_status prefetch_attributes(sw_visit *visit, const sw_rows *rows, size_t first, sw_error *error)
{
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    const sw_attribute *links[BATCH_CRASHES];
    size_t count = SW_MIN(rows->count - first, BATCH_CRASHES);
    for (size_t i = 0; i < count; i++) {
        links[i] = &symbols->attributes.items[sw_table_ref(rows->table, SW_ATTRIBUTES, sw_rows_at(rows, first + i))];
        __builtin_prefetch(links[i]);
    }
    const sw_slice *texts[BATCH_CRASHES];
    for (size_t i = 0; i < count; i++) {
        texts[i] = &symbols->strings.items[links[i]->kind == SW_ATTRIBUTE_TEXT ? links[i]->value : 0];
        __builtin_prefetch(texts[i]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(texts[i]->data);
    return SW_OK;
}

static sw_status add_upload(void *context, sw_visit *visit, sw_error *error)
{
    adder *job = context;
    const sw_crash_sums_spec *spec = job->spec;
    sw_range span = {sw_upload_first_ns(visit->upload), sw_upload_last_ns(visit->upload) + 1};
    visit->counts = false;
    if (span.from_ns < job->taken_until_ns || !holds(spec->outer, span) || holds(spec->inner, span))
        return SW_OK;
    sw_range *all = &job->sums->span;
    *all = all->from_ns == all->until_ns
               ? span
               : (sw_range){SW_MIN(all->from_ns, span.from_ns), SW_MAX(all->until_ns, span.until_ns)};

    sw_rows rows;
    SW_TRY(sw_visit_select(visit, SW_TABLE_CRASHES, SW_CLASSIFIER_COLUMNS | SW_BIT(SW_CRASH_FLAGS), &rows, error));
    visit->counts = !visit->wanting && sw_range_holds(spec->range, visit->upload->start_ns);
    job->user = sw_labels_find(visit->labels, sw_text(USER_KEY));
    job->instance = sw_labels_find(visit->labels, sw_text(SW_INSTANCE_LABEL));
    job->has_release = false;
    for (size_t i = 0; i < rows.count; i++) {
        if (i % BATCH_CRASHES == 0)
            SW_TRY(prefetch_attributes(visit, &rows, i, error));
        size_t row = sw_rows_at(&rows, i);
        if (!sw_range_holds(spec->range, sw_visit_time(visit, rows.table, row)))
            continue;
        visit->counts = true;
        if (sw_crash_filter_takes(spec->filter, rows.table, row))
            SW_TRY(add_crash(job, visit, rows.table, row, error));
    }
    return SW_OK;
}

static sw_status add_side(adder *job, sw_scan *scan, sw_range side, sw_error *error)
{
    SW_TRY(sw_releases_survey(&job->sums->releases, scan, side, error));
    sw_pass pass = {.context = job,
                    .tables = SW_BIT(SW_TABLE_CRASHES),
                    .range = &side,
                    .whole_uploads = true,
                    .upload = add_upload};
    SW_TRY(sw_scan_run(scan, &pass, error));
    return add_pending(job) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_crash_sums_add(sw_crash_sums *sums, const sw_crash_sums_spec *spec, sw_scan *scan, sw_error *error)
{
    sw_crash_classifier_rewind(&sums->classifier);
    adder job = {.sums = sums, .spec = spec, .taken_until_ns = INT64_MIN};
    sw_range range = spec->range;
    bool has_inner = spec->inner.from_ns < spec->inner.until_ns;
    sw_status status = add_side(&job, scan, has_inner ? (sw_range){range.from_ns, spec->inner.from_ns} : range, error);
    job.taken_until_ns = spec->inner.from_ns;
    if (status == SW_OK && has_inner)
        status = add_side(&job, scan, (sw_range){spec->inner.until_ns, range.until_ns}, error);
    sw_buffer_free(&job.folded);
    return status;
}

const sw_signature_sum *sw_crash_sums_find(const sw_crash_sums *sums, sw_identity signature)
{
    uint32_t number = sw_identity_is_set(signature) ? sw_keyed_table_probe(&sums->signatures.index, signature.low) : 0;
    return number ? &sums->signatures.items[number - 1] : NULL;
}

void sw_crash_sums_rest(sw_crash_sums *sums)
{
    sw_crash_classifier *used = &sums->classifier;
    sw_crash_classifier kept = {.walks = used->walks,
                                .resolver = {.symbols = used->resolver.symbols, .tenant = used->resolver.tenant},
                                .dependencies = used->dependencies,
                                .variants = used->variants,
                                .variant_digests = used->variant_digests,
                                .text = used->text};
    memset(&used->variants, 0, sizeof used->variants);
    used->variant_digests = (sw_key_set){0};
    used->text = (sw_arena){0};
    sw_crash_classifier_free(used);
    *used = kept;
}

size_t sw_crash_sums_bytes(const sw_crash_sums *sums)
{
    const sw_crash_classifier *classifier = &sums->classifier;
    return sums->entry_bytes + sums->signatures.count * SIGNATURE_BYTES + classifier->text.bytes +
           classifier->variants.capacity * sizeof(sw_crash_variant) + sums->releases.versions.bytes.bytes +
           (sums->point_count + classifier->variants.count + sums->releases.all.count) * ENTRY_BYTES;
}

void sw_crash_sums_free(sw_crash_sums *sums)
{
    for (size_t i = 0; i < sums->signatures.count; i++) {
        sw_signature_sum *sum = &sums->signatures.items[i];
        sw_buffer_free(&sum->message);
        sw_keyed_table_index_free(&sum->instances);
        sw_keyed_table_index_free(&sum->users);
        SW_VEC_FREE(&sum->releases);
        SW_KEYED_TABLE_FREE(&sum->points);
        SW_VEC_FREE(&sum->former_ids);
    }
    SW_KEYED_TABLE_FREE(&sums->signatures);
    sw_releases_free(&sums->releases);
    sw_crash_classifier_free(&sums->classifier);
}
