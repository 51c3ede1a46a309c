/* A baseline is: the upload's time (signed varint); the number of entries (varint); then, in order of their keys, each
 * entry's key (8 bytes) and one value per cumulative type (signed varints); and, if the series has restarted, the time
 * of the first upload after that (signed varint). One that a file left without being said to be cumulative has 0
 * there, and then 1. A key is a hash of a stack's and its attributes' content, so that it means the same after the
 * symbols that it came from are sealed away.
 *
 * Times put uploads in order, but a sender's clock can be wrong, and counters only rise. So an upload that is stamped
 * before the baseline still follows it if its counters do, or if the baseline's time has yet to come. */
#include "model/cumulative.h"

#include "base/clock.h"
#include "base/sum.h"

#define BASELINE_LIFETIME SW_DAY
/* Profiles whose times are closer than this were scraped together. */
#define SCRAPE_SPREAD SW_SECOND
/* A time further ahead of the collector's than this is wrong. */
#define SKEW_MAX (10 * SW_MINUTE)
/* Values that are scaled up from samples can fall a little: by one part in this many of the total. */
#define ESTIMATE_PARTS 100

typedef struct {
    uint64_t key;
    size_t row;
} keyed_row;

typedef struct {
    sw_table *samples;
    size_t width;                          /* how many types are cumulative */
    int64_t *columns[SW_SAMPLE_TYPES_MAX]; /* their values */
    SW_VEC(keyed_row) entries;             /* one row for each distinct key, in order of keys */
} counters;

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t words[] = {htole64(a), htole64(b)};
    return sw_checksum(sw_slice_of(words, sizeof words));
}

static uint64_t mix_string(uint64_t hash, const sw_symbols *symbols, int64_t string)
{
    return mix(hash, sw_checksum(sw_symbols_string(symbols, string)));
}

static uint64_t hash_code_frame(const sw_symbols *symbols, const sw_code_frame *frame)
{
    const sw_function *function = &symbols->functions.items[frame->function];
    uint64_t hash = mix(mix(frame->offset, frame->line), (uint64_t)frame->column << 32 | frame->flags);
    hash = mix_string(hash, symbols, function->name);
    /* Go gives a function the file of whichever of its lines it met first, which changes between profiles. */
    if (frame->offset == 0)
        hash = mix_string(hash, symbols, function->file);
    return mix_string(hash, symbols, symbols->modules.items[frame->module].name);
}

static uint64_t hash_attributes(const sw_symbols *symbols, sw_id list)
{
    /* A sum, because a producer may list the same attributes in another order next time. */
    uint64_t sum = 0;
    for (; list; list = symbols->attributes.items[list].previous) {
        const sw_attribute *attribute = &symbols->attributes.items[list];
        uint64_t hash = mix_string(attribute->kind, symbols, attribute->key);
        sum += attribute->kind == SW_ATTRIBUTE_TEXT ? mix_string(hash, symbols, attribute->value)
                                                    : mix(hash, (uint64_t)attribute->value);
    }
    return sum;
}

static int by_key(const void *a, const void *b)
{
    const keyed_row *left = a;
    const keyed_row *right = b;
    return left->key != right->key ? SW_ORDER(left->key, right->key) : SW_ORDER(left->row, right->row);
}

static bool key_rows(counters *current, const sw_symbols *symbols)
{
    uint64_t *frames = sw_alloc(symbols->code_frames.count + symbols->stacks.count, sizeof *frames);
    if (!frames || !SW_VEC_RESERVE(&current->entries, current->samples->rows)) {
        sw_free(frames);
        return false;
    }
    uint64_t *stacks = frames + symbols->code_frames.count;
    for (size_t id = 1; id < symbols->code_frames.count; id++)
        frames[id] = hash_code_frame(symbols, &symbols->code_frames.items[id]);
    for (size_t id = 1; id < symbols->stacks.count; id++)
        stacks[id] = mix(stacks[symbols->stacks.items[id].parent], frames[symbols->stacks.items[id].code_frame]);
    for (size_t row = 0; row < current->samples->rows; row++) {
        uint64_t key = mix(stacks[sw_table_ref(current->samples, SW_SAMPLE_STACK, row)],
                           hash_attributes(symbols, sw_table_ref(current->samples, SW_ATTRIBUTES, row)));
        current->entries.items[current->entries.count++] = (keyed_row){.key = key, .row = row};
    }
    sw_free(frames);
    SW_VEC_SORT(&current->entries, by_key);
    return true;
}

static sw_status refuse_counter(size_t row, sw_error *error)
{
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "sample %zu: a cumulative counter is negative or does not fit in 64 bits; "
                   "a profile of differences is sent without cumulative=true",
                   row + 1);
}

/* Moves the values of rows with one key into the first of them. */
static sw_status merge_rows(counters *current, sw_error *error)
{
    keyed_row *entries = current->entries.items;
    size_t kept = 0;
    for (size_t i = 0; i < current->entries.count; i++) {
        if (kept == 0 || entries[kept - 1].key != entries[i].key)
            entries[kept++] = entries[i];
        for (size_t type = 0; type < current->width; type++) {
            int64_t *values = current->columns[type];
            int64_t value = sw_or_zero(values[entries[i].row]);
            values[entries[i].row] = 0;
            int64_t *merged = &values[entries[kept - 1].row];
            if (__builtin_add_overflow(*merged, value, merged))
                return refuse_counter(entries[i].row, error);
        }
    }
    current->entries.count = kept;
    return SW_OK;
}

static void write_baseline(const counters *current, int64_t time_ns, sw_buffer *out)
{
    sw_buffer_put_signed(out, time_ns);
    sw_buffer_put_varint(out, current->entries.count);
    for (size_t i = 0; i < current->entries.count; i++) {
        sw_buffer_put_fixed64(out, current->entries.items[i].key);
        for (size_t type = 0; type < current->width; type++)
            sw_buffer_put_signed(out, current->columns[type][current->entries.items[i].row]);
    }
}

/* How the counters stand to a baseline. */
typedef struct {
    bool total_fell;
    bool stacks_fell; /* by more than estimates do */
    bool stacks_went; /* one that had counted something is gone */
    bool stacks_rose; /* by more than estimates do */
    bool stacks_came;
    bool total_rose;
    int64_t restart_ns;
    bool is_of_file;
} comparison;

/* Goes through a baseline from its number of entries on. With `subtracts`, it turns the counters into their growth. */
static comparison compare(counters *current, sw_cursor baseline, bool subtracts)
{
    sw_sum totals[SW_SAMPLE_TYPES_MAX] = {0};
    sw_sum falls[SW_SAMPLE_TYPES_MAX] = {0};
    const keyed_row *entries = current->entries.items;
    size_t next = 0;
    size_t present = 0;
    bool stacks_went = false;
    for (size_t left = sw_cursor_count(&baseline); left > 0; left--) {
        uint64_t key = sw_cursor_fixed64(&baseline);
        while (next < current->entries.count && entries[next].key < key)
            next++;
        bool is_present = next < current->entries.count && entries[next].key == key;
        present += is_present;
        for (size_t type = 0; type < current->width; type++) {
            int64_t before = sw_cursor_signed(&baseline);
            int64_t value = is_present ? current->columns[type][entries[next].row] : 0;
            totals[type] += before;
            stacks_went |= before > 0 && !is_present;
            falls[type] += before > value ? (sw_sum)before - value : 0;
            if (subtracts && is_present && before > 0)
                current->columns[type][entries[next].row] = value > before ? value - before : 0;
        }
    }
    comparison found = {.stacks_went = stacks_went,
                        .stacks_came = present < current->entries.count,
                        .restart_ns = sw_cursor_signed(&baseline)};
    found.is_of_file = sw_cursor_signed(&baseline);
    for (size_t type = 0; type < current->width; type++) {
        found.stacks_fell |= falls[type] > totals[type] / ESTIMATE_PARTS;
        sw_sum total = 0;
        for (size_t row = 0; row < current->samples->rows; row++)
            total += current->columns[type][row];
        found.total_fell |= total < totals[type];
        found.total_rose |= total > totals[type];
        found.stacks_rose |= total - totals[type] + falls[type] > total / ESTIMATE_PARTS;
    }
    return found;
}

/* Whether the counters are a later, or an earlier, reading of the very process that left the baseline. */
static bool is_later_reading(comparison found)
{
    return !found.total_fell && !found.stacks_fell && !found.stacks_went;
}

static bool is_earlier_reading(comparison found)
{
    return !found.total_rose && !found.stacks_rose && !found.stacks_came;
}

static bool follows_baseline(const sw_recording *recording, int64_t baseline_ns, comparison found)
{
    int64_t latest_ns = recording->arrival_ns + SKEW_MAX;
    if (recording->start_ns >= baseline_ns || (baseline_ns > latest_ns && recording->start_ns <= latest_ns))
        return true;
    /* The counters of the process before a restart may be higher too. */
    return !found.total_fell && !found.stacks_fell && recording->start_ns >= found.restart_ns;
}

static void clear_amounts(counters *current)
{
    for (size_t type = 0; type < current->width; type++)
        memset(current->columns[type], 0, current->samples->rows * sizeof(int64_t));
}

static void start_series(sw_recording *recording, counters *current)
{
    clear_amounts(current);
    if (recording->step.may_lack_state) {
        recording->losses.left_out_uploads = 1;
        sw_recording_warn(recording, "its series may have had a baseline that was lost to damage or for room: "
                                     "it sets a new one, and its counters add nothing");
        return;
    }
    recording->losses.baseline_uploads = 1;
    sw_recording_warn(recording, "this is the first cumulative upload of its series: it sets the baseline, "
                                 "and its counters add nothing");
}

/* Gathers the values of the types of this kind, which become amounts. */
static sw_status read_counters(sw_recording *recording, sw_type_kind kind, counters *current, sw_error *error)
{
    for (size_t type = 0; type < recording->layout.type_count; type++) {
        if (recording->layout.types[type].kind != kind)
            continue;
        recording->layout.types[type].kind = SW_KIND_AMOUNT;
        current->columns[current->width] = sw_table_column(current->samples, SW_TABLE_SAMPLES, SW_SAMPLE_VALUES + type);
        if (!current->columns[current->width++])
            return SW_FAIL_MEMORY(error);
    }
    if (!key_rows(current, &recording->interner.symbols))
        return SW_FAIL_MEMORY(error);
    return merge_rows(current, error);
}

static sw_status make_amounts(sw_recording *recording, counters *current, sw_slice previous, sw_buffer *next,
                              sw_error *error)
{
    SW_TRY(read_counters(recording, SW_KIND_CUMULATIVE, current, error));
    sw_cursor baseline = sw_cursor_over(previous);
    int64_t baseline_ns = sw_cursor_signed(&baseline);
    comparison found = compare(current, baseline, false);
    /* Nobody has said that a lone file is from the process of this series. */
    if (found.is_of_file && !(recording->start_ns < baseline_ns ? is_earlier_reading : is_later_reading)(found)) {
        write_baseline(current, recording->start_ns, next);
        start_series(recording, current);
        return SW_OK;
    }
    char times[2][SW_TIME_TEXT_SIZE];
    if (!follows_baseline(recording, baseline_ns, found)) {
        sw_recording_warn(recording,
                          "its time %s is older than the series' baseline of %s, so its counters add nothing",
                          sw_time_format(recording->start_ns, times[0]), sw_time_format(baseline_ns, times[1]));
        recording->losses.left_out_uploads = 1;
        clear_amounts(current);
        return SW_OK;
    }

    write_baseline(current, recording->start_ns, next);
    if (found.total_fell || found.restart_ns)
        sw_buffer_put_signed(next,
                             found.total_fell ? recording->start_ns : SW_MIN(found.restart_ns, recording->start_ns));
    if (previous.size == 0) {
        start_series(recording, current);
        return SW_OK;
    }
    if (recording->start_ns < baseline_ns)
        sw_recording_warn(recording,
                          "its time %s is before that of the series' previous upload, %s; one of them is wrong",
                          sw_time_format(recording->start_ns, times[0]), sw_time_format(baseline_ns, times[1]));
    else
        recording->accrued_ns = SW_MIN(recording->start_ns - baseline_ns, SW_OFFSET_MAX);
    /* After a restart, all that the counters hold is new. */
    if (!found.total_fell)
        compare(current, baseline, true);
    return SW_OK;
}

static void write_file_baseline(const counters *current, int64_t time_ns, sw_buffer *out)
{
    write_baseline(current, time_ns, out);
    sw_buffer_put_signed(out, 0);
    sw_buffer_put_signed(out, true);
}

/* A file counts whole, less what the series' last file has counted of the same process. */
static sw_status continue_file(sw_recording *recording, counters *current, sw_slice previous, sw_buffer *next,
                               sw_error *error)
{
    SW_TRY(read_counters(recording, SW_KIND_AMOUNT, current, error));
    sw_cursor baseline = sw_cursor_over(previous);
    int64_t baseline_ns = sw_cursor_signed(&baseline);
    comparison found = compare(current, baseline, false);
    bool is_same = is_later_reading(found) && is_earlier_reading(found);
    char time[SW_TIME_TEXT_SIZE];
    sw_time_format(baseline_ns, time);
    /* The last file itself comes here again only after its deletion. */
    if (previous.size == 0 || (is_same && (recording->start_ns == baseline_ns || !recording->states_time))) {
        write_file_baseline(current, recording->start_ns, next);
    } else if (is_later_reading(found) && recording->start_ns >= baseline_ns) {
        sw_recording_warn(recording, "its counters continue those of the file of %s, so only their growth counts",
                          time);
        write_file_baseline(current, recording->start_ns, next);
        recording->accrued_ns = SW_MIN(recording->start_ns - baseline_ns, SW_OFFSET_MAX);
        compare(current, baseline, true);
    } else if (is_earlier_reading(found) && (recording->start_ns <= baseline_ns || !recording->states_time)) {
        sw_recording_warn(recording, "its counters are part of those of the later file of %s, so they add nothing",
                          time);
        recording->losses.left_out_uploads = 1;
        clear_amounts(current);
    } else {
        sw_recording_warn(recording,
                          "it is from another process than the file of %s, and counts from that process's start; "
                          "give each process labels of its own, or its files may count the same twice",
                          time);
        write_file_baseline(current, recording->start_ns, next);
    }
    return SW_OK;
}

static bool has_cumulative_type(const sw_layout *layout)
{
    for (size_t i = 0; i < layout->type_count; i++) {
        if (layout->types[i].kind == SW_KIND_CUMULATIVE)
            return true;
    }
    return false;
}

static sw_status run_step(sw_recording *recording, sw_slice previous, sw_buffer *next, sw_error *error)
{
    counters current = {.samples = &recording->tables[SW_TABLE_SAMPLES]};
    sw_status status = has_cumulative_type(&recording->layout)
                           ? make_amounts(recording, &current, previous, next, error)
                           : continue_file(recording, &current, previous, next, error);
    SW_VEC_FREE(&current.entries);
    return status;
}

/* Go's mutex and block profiles have the same sample types, so a sender that names neither gives them one series. Its
 * state is then three sized baselines, one for each of these. An empty profile may be either. */
typedef enum {
    BLOCK_PROFILE,
    MUTEX_PROFILE,
    EMPTY_PROFILE,
    LOCK_PROFILES
} lock_profile;

/* A mutex profile blames the code that lets go of a lock, and a block profile the code that waits. */
static bool releases_go_lock(sw_slice name)
{
    bool is_go = sw_slice_starts_with(name, "sync.") || sw_slice_starts_with(name, "internal/sync.") ||
                 sw_slice_starts_with(name, "runtime.");
    return is_go && (sw_slice_contains(name, "Unlock") || sw_slice_contains(name, ".unlock") ||
                     sw_slice_contains(name, "LostContended"));
}

static lock_profile lock_profile_of(const sw_recording *recording)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    for (size_t row = 0; row < samples->rows; row++) {
        sw_id leaf = symbols->stacks.items[sw_table_ref(samples, SW_SAMPLE_STACK, row)].code_frame;
        const sw_function *function = &symbols->functions.items[symbols->code_frames.items[leaf].function];
        if (releases_go_lock(sw_symbols_string(symbols, function->name)))
            return MUTEX_PROFILE;
    }
    return samples->rows ? BLOCK_PROFILE : EMPTY_PROFILE;
}

static sw_status run_lock_step(sw_recording *recording, sw_slice previous, sw_buffer *next, sw_error *error)
{
    sw_slice baselines[LOCK_PROFILES];
    sw_cursor in = sw_cursor_over(previous);
    for (size_t i = 0; i < LOCK_PROFILES; i++)
        baselines[i] = sw_cursor_sized(&in);

    /* A profile's first samples are all new if an earlier scrape found it empty. */
    lock_profile own = lock_profile_of(recording);
    sw_cursor empty = sw_cursor_over(baselines[EMPTY_PROFILE]);
    bool was_empty = recording->start_ns - sw_cursor_signed(&empty) >= SCRAPE_SPREAD;
    sw_slice baseline = baselines[own].size == 0 && was_empty ? baselines[EMPTY_PROFILE] : baselines[own];

    sw_buffer updated = {0};
    sw_status status = run_step(recording, baseline, &updated, error);
    if (updated.size > 0 && (own != EMPTY_PROFILE || baseline.size == 0))
        baselines[own] = sw_buffer_slice(&updated);
    for (size_t i = 0; i < LOCK_PROFILES; i++)
        sw_buffer_put_sized(next, baselines[i]);
    next->failed |= updated.failed;
    sw_buffer_free(&updated);
    return status;
}

static bool has_types(const sw_layout *layout, const char *one, const char *other)
{
    return sw_layout_find(layout, sw_text(one)) >= 0 && sw_layout_find(layout, sw_text(other)) >= 0;
}

static bool is_unnamed_lock_profile(const sw_layout *layout)
{
    return layout->profile.size == 0 && has_types(layout, "contentions", "delay");
}

const char *sw_cumulative_kind(const sw_recording *recording)
{
    const sw_layout *layout = &recording->layout;
    if (!sw_slice_starts_with(layout->format, "pprof") || recording->duration_ns > 0 ||
        recording->tables[SW_TABLE_SAMPLES].rows == 0)
        return NULL;
    if (has_types(layout, "contentions", "delay"))
        return lock_profile_of(recording) == MUTEX_PROFILE ? "mutex" : "block";
    return has_types(layout, "alloc_space", "inuse_space") ? "heap" : NULL;
}

sw_status sw_cumulative_trace(sw_recording *recording, const sw_buffer *earlier, size_t count, size_t *continued,
                              sw_buffer *baseline, sw_error *error)
{
    counters current = {.samples = &recording->tables[SW_TABLE_SAMPLES]};
    sw_status status = read_counters(recording, SW_KIND_AMOUNT, &current, error);
    *continued = count;
    for (size_t i = count; status == SW_OK && *continued == count && i-- > 0;) {
        sw_cursor before = sw_cursor_over(sw_buffer_slice(&earlier[i]));
        sw_cursor_signed(&before);
        if (is_later_reading(compare(&current, before, false)))
            *continued = i;
    }
    if (status == SW_OK)
        write_baseline(&current, recording->start_ns, baseline);
    SW_VEC_FREE(&current.entries);
    return baseline->failed ? SW_FAIL_MEMORY(error) : status;
}

/* The first row in which a type of this kind is negative, or else the number of rows. */
static size_t find_negative(const sw_recording *recording, sw_type_kind kind)
{
    const sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    for (size_t row = 0; row < samples->rows; row++) {
        for (size_t i = 0; i < recording->layout.type_count; i++) {
            if (recording->layout.types[i].kind == kind &&
                sw_or_zero(sw_table_number(samples, SW_SAMPLE_VALUES + i, row)) < 0)
                return row;
        }
    }
    return samples->rows;
}

/* The counters are the types of this kind. */
static void set_step(sw_recording *recording, sw_type_kind kind)
{
    const sw_layout *layout = &recording->layout;
    sw_identity key = {0};
    for (size_t i = 0; i < layout->type_count; i++) {
        if (layout->types[i].kind == kind)
            key = sw_identity_add(sw_identity_add(key, layout->types[i].name), layout->types[i].unit);
    }
    key = sw_identity_add(sw_identity_add(key, layout->profile), recording->series);
    recording->step =
        (sw_step){.kind = SW_STEP_CUMULATIVE, .run = run_step, .key = key, .lifetime_ns = BASELINE_LIFETIME};
    if (is_unnamed_lock_profile(layout)) {
        recording->step.run = run_lock_step;
        recording->step.key = sw_identity_add(key, sw_text("locks"));
    }
}

sw_status sw_cumulative_plan(sw_recording *recording, bool all_amounts, sw_error *error)
{
    sw_layout *layout = &recording->layout;
    for (size_t i = 0; all_amounts && i < layout->type_count; i++) {
        if (layout->types[i].kind == SW_KIND_AMOUNT)
            layout->types[i].kind = SW_KIND_CUMULATIVE;
    }
    if (!has_cumulative_type(layout))
        return SW_OK;
    size_t negative = find_negative(recording, SW_KIND_CUMULATIVE);
    if (negative < recording->tables[SW_TABLE_SAMPLES].rows)
        return refuse_counter(negative, error);
    if (recording->step.run)
        return SW_FAIL(error, SW_ERR_MALFORMED, "a page of a capture cannot be cumulative: leave out cumulative=true");
    set_step(recording, SW_KIND_CUMULATIVE);
    return SW_OK;
}

void sw_cumulative_plan_file(sw_recording *recording)
{
    if (!recording->step.run && sw_cumulative_kind(recording) &&
        find_negative(recording, SW_KIND_AMOUNT) == recording->tables[SW_TABLE_SAMPLES].rows)
        set_step(recording, SW_KIND_AMOUNT);
}
