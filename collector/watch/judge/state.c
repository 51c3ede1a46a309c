#include "watch/judge/state.h"

#include "encoding/allocator.h"
#include "watch/judge/metrics.h"

#define DUE_RANGES_MAX 16
#define DUE_GAP_MIN SW_HOUR
#define CASES_MAX 100
/* Sums of a time and a few lengths fit. */
#define TIME_MAX (INT64_C(1) << 62)
#define LENGTH_MAX (INT64_C(1) << 57)

static ProtobufCAllocator allocator = {sw_hook_allocate, sw_hook_free, NULL};

void *sw_state_copy(const void *message)
{
    const ProtobufCMessage *source = message;
    uint8_t *bytes = sw_alloc(protobuf_c_message_get_packed_size(source), 1);
    void *copy =
        bytes ? protobuf_c_message_unpack(source->descriptor, &allocator, protobuf_c_message_pack(source, bytes), bytes)
              : NULL;
    sw_free(bytes);
    return copy;
}

void sw_state_free(void *message)
{
    protobuf_c_message_free_unpacked(message, &allocator);
}

void *sw_state_append(size_t *count, void ***items, const void *message)
{
    void **longer = (void **)sw_resize((void *)*items, *count + 1, sizeof *longer);
    if (!longer)
        return NULL;
    *items = longer;
    longer[*count] = sw_state_copy(message);
    return longer[*count] ? longer[(*count)++] : NULL;
}

void sw_state_remove(size_t *count, void **items, size_t index)
{
    sw_state_free(items[index]);
    memmove((void *)(items + index), (void *)(items + index + 1), (--*count - index) * sizeof *items);
}

/* Drops the two bounds from `at`. */
static void drop_bounds(sw_due due, size_t at)
{
    *due.count -= 2;
    memmove(*due.bounds + at, *due.bounds + at + 2, (*due.count - at) * sizeof **due.bounds);
}

bool sw_due_add(sw_due due, sw_range range)
{
    size_t at = 0;
    while (at < *due.count && (*due.bounds)[at + 1] < range.from_ns - DUE_GAP_MIN)
        at += 2;
    if (at == *due.count || range.until_ns < (*due.bounds)[at] - DUE_GAP_MIN) {
        int64_t *longer = sw_resize(*due.bounds, *due.count + 2, sizeof *longer);
        if (!longer)
            return false;
        memmove(longer + at + 2, longer + at, (*due.count - at) * sizeof *longer);
        longer[at] = longer[at + 1] = range.from_ns;
        *due.bounds = longer;
        *due.count += 2;
    }
    int64_t *bounds = *due.bounds;
    bounds[at] = SW_MIN(bounds[at], range.from_ns);
    bounds[at + 1] = SW_MAX(bounds[at + 1], range.until_ns);
    while (at + 2 < *due.count && bounds[at + 2] - DUE_GAP_MIN <= bounds[at + 1]) {
        bounds[at + 3] = SW_MAX(bounds[at + 3], bounds[at + 1]);
        drop_bounds(due, at + 1);
    }
    if (*due.count / 2 <= DUE_RANGES_MAX)
        return true;
    size_t narrowest = 1;
    for (size_t gap = 3; gap + 1 < *due.count; gap += 2) {
        if (bounds[gap + 1] - bounds[gap] < bounds[narrowest + 1] - bounds[narrowest])
            narrowest = gap;
    }
    drop_bounds(due, narrowest);
    return true;
}

bool sw_due_first(sw_due due, sw_range *range)
{
    if (*due.count >= 2)
        *range = (sw_range){(*due.bounds)[0], (*due.bounds)[1]};
    return *due.count >= 2;
}

void sw_due_settle(sw_due due, int64_t until_ns)
{
    while (*due.count >= 2 && (*due.bounds)[1] <= until_ns)
        drop_bounds(due, 0);
    if (*due.count >= 2)
        (*due.bounds)[0] = SW_MAX((*due.bounds)[0], until_ns);
}

void sw_due_confine(sw_due due, sw_range range)
{
    sw_due_settle(due, range.from_ns);
    while (*due.count >= 2 && (*due.bounds)[*due.count - 2] >= range.until_ns)
        *due.count -= 2;
    if (*due.count >= 2)
        (*due.bounds)[*due.count - 1] = SW_MIN((*due.bounds)[*due.count - 1], range.until_ns);
}

static bool is_within(int64_t value, int64_t least, int64_t most)
{
    return value >= least && value <= most;
}

static void drop_unsound_due(sw_due due)
{
    size_t sound = 0;
    while (sound < *due.count &&
           is_within((*due.bounds)[sound], sound ? (*due.bounds)[sound - 1] : -TIME_MAX, TIME_MAX))
        sound++;
    *due.count = sound & ~(size_t)1;
}

static bool is_sound_population(const sw_population *population)
{
    return population->first_ns >= 0 && is_within(population->last_ns, population->first_ns, TIME_MAX) &&
           is_within(population->longest_upload_ns, 0, LENGTH_MAX) && population->metrics < SW_BIT(SW_METRICS) &&
           is_within(population->compared_until_ns, 0, TIME_MAX) && is_within(population->leaks_until_ns, 0, TIME_MAX);
}

static bool is_sound_case(const sw_case *item)
{
    return item->kind < SW_FINDING_KINDS && item->metric < SW_METRICS && item->population && item->since_ns >= 0 &&
           is_within(item->seen_ns, item->since_ns, TIME_MAX) &&
           is_within(item->followed_until_ns, item->since_ns, TIME_MAX) && is_within(item->over_ns, 0, TIME_MAX) &&
           is_within(item->window_ns, 0, LENGTH_MAX) &&
           (item->kind == SW_KIND_LEAK) == (item->metric >= SW_FIRST_LEVEL_METRIC);
}

void sw_watched_drop_unsound(sw_watched *service)
{
    int64_t *times_ns[] = {&service->arrival_ns, &service->backfill_arrival_ns, &service->postponed_ns};
    for (size_t i = 0; i < SW_COUNT(times_ns); i++)
        *times_ns[i] = is_within(*times_ns[i], 0, TIME_MAX) ? *times_ns[i] : 0;
    drop_unsound_due(SW_DUE(service, due_steps));
    drop_unsound_due(SW_DUE(service, due_leaks));
    drop_unsound_due(SW_DUE(service, due_crashes));
    for (size_t i = service->n_populations; i-- > 0;) {
        if (!is_sound_population(service->populations[i]))
            SW_STATE_REMOVE(service, populations, i);
    }
    for (size_t i = service->n_cases; i-- > 0;) {
        if (!is_sound_case(service->cases[i]))
            SW_STATE_REMOVE(service, cases, i);
    }
}

bool sw_same_environment(const sw_population *a, const sw_population *b)
{
    return strcmp(a->environment, b->environment) == 0 && strcmp(a->environment_label, b->environment_label) == 0;
}

bool sw_same_population(const sw_population *a, const sw_population *b)
{
    return sw_same_environment(a, b) && strcmp(a->version, b->version) == 0;
}

size_t sw_population_labels(const sw_population *population, const char *service, sw_label *labels)
{
    size_t count = 0;
    labels[count++] = (sw_label){sw_text(SW_SERVICE_LABEL), sw_text(service)};
    if (*population->environment)
        labels[count++] = (sw_label){sw_text(population->environment_label), sw_text(population->environment)};
    if (*population->version)
        labels[count++] = (sw_label){sw_text("version"), sw_text(population->version)};
    return count;
}

sw_status sw_case_open(sw_watched *service, const sw_case *item, sw_error *error)
{
    size_t open = 0;
    size_t oldest = SIZE_MAX;
    for (size_t i = 0; i < service->n_cases; i++) {
        const sw_case *other = service->cases[i];
        if (other->cause_high == item->cause_high && other->cause_low == item->cause_low)
            return SW_OK;
        /* Each kind has its own room, so that a storm of crashes hides no regression. */
        open += !other->over_ns && other->kind == item->kind;
        if (other->over_ns && other->is_reported &&
            (oldest == SIZE_MAX || other->over_ns < service->cases[oldest]->over_ns))
            oldest = i;
    }
    if (open >= SW_OPEN_CASES_MAX && !item->over_ns)
        return SW_OK;
    if (service->n_cases >= CASES_MAX && oldest != SIZE_MAX)
        SW_STATE_REMOVE(service, cases, oldest);
    return SW_STATE_APPEND(service, cases, item) ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_case_confirm(sw_case *item, int64_t seen_ns)
{
    item->is_reported &= seen_ns <= item->seen_ns;
    item->seen_ns = SW_MAX(item->seen_ns, seen_ns);
}

void sw_case_close(sw_case *item, int64_t over_ns)
{
    item->over_ns = SW_MAX(over_ns, item->seen_ns);
    item->is_reported = false;
}

bool sw_case_touches(const sw_case *item, sw_range range)
{
    return item->since_ns < range.until_ns && (!item->over_ns || item->over_ns > range.from_ns);
}
