/* Code frames with one key are a family, such as the anonymous functions of a file, or the closures of a function.
 * Each member that the base ran is paired with at most one that the candidate ran, so distinct functions stay distinct.
 *
 * An equal line or number proves little: one more line at the top gives each function its neighbour's. So:
 * 1. Members that have the same callers and callees, and are the only ones to have them, are paired.
 * 2. If the sides ran the same members, but for rare ones that sampling may miss, the rest have not moved.
 * 3. Otherwise they are aligned in the order of the source, as the lines of two texts are, by how alike they are. */
#include "query/diff/matching.h"

#include <math.h>
#include <stdlib.h>

#include "base/key_set.h"
#include "model/stable_names.h"

/* With less of a side than this, a call may be missing from the other by chance. */
#define RARE_SHARE 0.002
/* Pairing takes the square of this. The smallest members of a larger family keep their places. */
#define MEMBERS_MAX 512

typedef struct {
    sw_id code_frame;
    sw_slice key;
    double shares[SW_SIDES];       /* of the stacks that pass through it */
    uint64_t neighbours[SW_SIDES]; /* a Bloom filter of the families of its callers and callees */
} member;

typedef struct {
    sw_profile_pair *pair;
    const sw_symbols *symbols;
    sw_key_set keys;
    size_t code_frame_count;
    member *members;
    sw_id *targets; /* by code frame: the candidate's for one of the base, or 0 */
    bool has_targets;
    SW_VEC(double) scratch;

    /* The members of one family that each side ran, and that have no partner yet. */
    const member *lists[SW_SIDES][MEMBERS_MAX];
    size_t counts[SW_SIDES];
} matcher;

static int by_key(const void *a, const void *b)
{
    return sw_slice_compare(((const member *)a)->key, ((const member *)b)->key);
}

/* The share of a side that passes through each stack, in `scratch`. */
static bool find_shares(matcher *work, size_t side)
{
    size_t count = work->pair->profile.values.count;
    work->scratch.count = 0;
    if (!SW_VEC_EXTEND(&work->scratch, count))
        return false;
    double *through = work->scratch.items;
    for (size_t id = count; id-- > 1;) {
        through[id] += fabs((double)work->pair->sums[side].values[id]);
        through[work->symbols->stacks.items[id].parent] += through[id];
    }
    for (size_t id = 1; id < count && through[0] > 0; id++)
        through[id] /= through[0];
    return true;
}

/* Numbers the families of the code frames that either side ran. `members` is by code frame. */
static bool find_families(matcher *work, sw_matching *matching)
{
    SW_VEC(member) sorted = {0};
    sw_buffer key = {0};
    bool good = true;
    for (sw_id id = 1; good && id < work->code_frame_count; id++) {
        member *each = &work->members[id];
        if (!each->code_frame)
            continue;
        size_t position = sw_key_set_add(&work->keys, sw_code_key(work->symbols, id, &key));
        good = position != SW_NO_KEY && !key.failed;
        each->key = good ? work->keys.keys.items[position] : each->key;
        good = good && SW_VEC_PUSH(&sorted, *each);
    }
    SW_VEC_SORT(&sorted, by_key);
    uint32_t family = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        family += i == 0 || by_key(&sorted.items[i - 1], &sorted.items[i]) != 0;
        matching->families.items[sorted.items[i].code_frame] = family;
    }
    SW_VEC_FREE(&sorted);
    sw_buffer_free(&key);
    return good;
}

static uint64_t bit_of(uint32_t family, bool is_caller)
{
    return UINT64_C(1) << ((2 * (uint64_t)family + is_caller) * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

static bool describe_members(matcher *work, sw_matching *matching)
{
    const sw_stack *stacks = work->symbols->stacks.items;
    member *members = work->members;
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (!find_shares(work, side))
            return false;
        for (size_t id = 1; id < work->scratch.count; id++) {
            if (work->scratch.items[id] > 0) {
                members[stacks[id].code_frame].code_frame = stacks[id].code_frame;
                members[stacks[id].code_frame].shares[side] += work->scratch.items[id];
            }
        }
    }
    if (!find_families(work, matching))
        return false;
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (!find_shares(work, side))
            return false;
        for (size_t id = 1; id < work->scratch.count; id++) {
            sw_id callee = stacks[id].code_frame;
            sw_id caller = stacks[stacks[id].parent].code_frame;
            if (work->scratch.items[id] < RARE_SHARE)
                continue;
            members[callee].neighbours[side] |= bit_of(matching->families.items[caller], true);
            members[caller].neighbours[side] |= bit_of(matching->families.items[callee], false);
        }
    }
    return true;
}

static const sw_function *function_of(const sw_symbols *symbols, const member *each)
{
    return &symbols->functions.items[symbols->code_frames.items[each->code_frame].function];
}

/* By file, and then by number or line. Of two names that differ in a number, the shorter has the lower. */
static int in_source_order(const void *a, const void *b, void *context)
{
    const sw_symbols *symbols = context;
    const member *left = *(const member *const *)a;
    const member *right = *(const member *const *)b;
    const sw_function *functions[] = {function_of(symbols, left), function_of(symbols, right)};
    int order = sw_slice_compare(sw_symbols_string(symbols, functions[0]->file),
                                 sw_symbols_string(symbols, functions[1]->file));
    order = order ? order
                  : SW_ORDER(sw_symbols_string(symbols, functions[0]->name).size,
                             sw_symbols_string(symbols, functions[1]->name).size);
    return order ? order : sw_code_frame_compare(symbols, left->code_frame, right->code_frame);
}

static void join(matcher *work, const member *base, const member *candidate)
{
    if (base == candidate)
        return;
    work->targets[base->code_frame] = candidate->code_frame;
    work->has_targets = true;
}

/* The position of the only member of a side that has these neighbours, or SIZE_MAX. */
static size_t find_only(const matcher *work, size_t side, uint64_t neighbours)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; neighbours && i < work->counts[side]; i++) {
        if (work->lists[side][i]->neighbours[side] != neighbours)
            continue;
        if (found != SIZE_MAX)
            return SIZE_MAX;
        found = i;
    }
    return found;
}

static void take_out(matcher *work, size_t side, size_t position)
{
    work->counts[side]--;
    for (size_t i = position; i < work->counts[side]; i++)
        work->lists[side][i] = work->lists[side][i + 1];
}

static void pair_by_neighbours(matcher *work)
{
    for (size_t i = work->counts[SW_BASE]; i-- > 0;) {
        const member *base = work->lists[SW_BASE][i];
        size_t partner = find_only(work, SW_CANDIDATE, base->neighbours[SW_BASE]);
        if (partner == SIZE_MAX || find_only(work, SW_BASE, base->neighbours[SW_BASE]) != i)
            continue;
        join(work, base, work->lists[SW_CANDIDATE][partner]);
        take_out(work, SW_BASE, i);
        take_out(work, SW_CANDIDATE, partner);
    }
}

/* How many bytes two paths share at their ends, as a part of the longer. */
static double path_likeness(sw_slice a, sw_slice b)
{
    size_t shared = 0;
    while (shared < SW_MIN(a.size, b.size) && a.data[a.size - 1 - shared] == b.data[b.size - 1 - shared])
        shared++;
    return shared ? (double)shared / (double)SW_MAX(a.size, b.size) : 0;
}

/* Any pair is worth more than what likeness of size adds, so two functions that trade costs are not mistaken for one
 * that has moved. A rare member is worth little. */
static double worth_of_pair(const matcher *work, const member *base, const member *candidate)
{
    const sw_function *before = function_of(work->symbols, base);
    const sw_function *after = function_of(work->symbols, candidate);
    double smaller = fmin(base->shares[SW_BASE], candidate->shares[SW_CANDIDATE]);
    double worth = 1 + 0.8 * smaller / fmax(base->shares[SW_BASE], candidate->shares[SW_CANDIDATE]);
    uint64_t either = base->neighbours[SW_BASE] | candidate->neighbours[SW_CANDIDATE];
    uint64_t both = base->neighbours[SW_BASE] & candidate->neighbours[SW_CANDIDATE];
    worth += either ? (double)__builtin_popcountll(both) / __builtin_popcountll(either) : 0;
    worth +=
        path_likeness(sw_symbols_string(work->symbols, before->file), sw_symbols_string(work->symbols, after->file));
    worth += 0.5 * (before->start_column && before->start_column == after->start_column) + 0.25 * (base == candidate);
    return worth * fmin(smaller / RARE_SHARE, 1);
}

/* Needleman and Wunsch's alignment, with gaps that cost nothing. */
static bool align(matcher *work)
{
    size_t rows = work->counts[SW_BASE];
    size_t columns = work->counts[SW_CANDIDATE];
    size_t width = columns + 1;
    work->scratch.count = 0;
    if (!SW_VEC_EXTEND(&work->scratch, (rows + 1) * width))
        return false;
    double *best = work->scratch.items;
    for (size_t i = 1; i <= rows; i++) {
        for (size_t j = 1; j <= columns; j++) {
            double paired = best[(i - 1) * width + j - 1] +
                            worth_of_pair(work, work->lists[SW_BASE][i - 1], work->lists[SW_CANDIDATE][j - 1]);
            best[i * width + j] = fmax(paired, fmax(best[(i - 1) * width + j], best[i * width + j - 1]));
        }
    }
    while (rows && columns) {
        double here = best[rows * width + columns];
        if (here <= best[(rows - 1) * width + columns])
            rows--;
        else if (here <= best[rows * width + columns - 1])
            columns--;
        else
            join(work, work->lists[SW_BASE][--rows], work->lists[SW_CANDIDATE][--columns]);
    }
    return true;
}

/* `family` has its largest members first. */
static bool match_family(matcher *work, const member *family, size_t count)
{
    bool has_shared = false;
    bool has_changed = false;
    work->counts[SW_BASE] = work->counts[SW_CANDIDATE] = 0;
    for (const member *each = family; each < family + count; each++) {
        bool is_shared = each->shares[SW_BASE] > 0 && each->shares[SW_CANDIDATE] > 0;
        has_shared |= is_shared;
        has_changed |= !is_shared && each->shares[SW_BASE] + each->shares[SW_CANDIDATE] >= RARE_SHARE;
        for (size_t side = 0; side < SW_SIDES; side++) {
            if (each->shares[side] > 0 && work->counts[side] < MEMBERS_MAX)
                work->lists[side][work->counts[side]++] = each;
        }
    }
    for (size_t side = 0; side < SW_SIDES; side++)
        qsort_r(work->lists[side], work->counts[side], sizeof(const member *), in_source_order, (void *)work->symbols);
    pair_by_neighbours(work);
    return (has_shared && !has_changed) || align(work);
}

static int by_key_and_size(const void *a, const void *b, void *symbols)
{
    const member *left = a;
    const member *right = b;
    int order = by_key(a, b);
    order = order ? order
                  : SW_ORDER(right->shares[SW_BASE] + right->shares[SW_CANDIDATE],
                             left->shares[SW_BASE] + left->shares[SW_CANDIDATE]);
    return order ? order : sw_code_frame_compare(symbols, left->code_frame, right->code_frame);
}

static bool match_families(matcher *work)
{
    member *members = work->members;
    size_t count = 0;
    for (size_t id = 1; id < work->code_frame_count; id++) {
        if (members[id].code_frame)
            members[count++] = members[id];
    }
    qsort_r(members, count, sizeof *members, by_key_and_size, (void *)work->symbols);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_key(&members[first], &members[end]) == 0)
            end++;
        if (end - first > 1 && !match_family(work, members + first, end - first))
            return false;
    }
    return true;
}

static bool move_stacks(const matcher *work, sw_matching *matching)
{
    sw_profile_pair *pair = work->pair;
    sw_interner *interner = &pair->profile.interner;
    size_t count = pair->profile.values.count;
    if (!SW_VEC_EXTEND(&matching->stacks, count))
        return false;
    sw_id *moved = matching->stacks.items;
    for (sw_id id = 1; id < count; id++) {
        sw_stack stack = interner->symbols.stacks.items[id];
        sw_id target = work->targets[stack.code_frame];
        moved[id] = target || moved[stack.parent] != stack.parent
                        ? sw_intern_stack(interner, moved[stack.parent], target ? target : stack.code_frame)
                        : id;
    }
    /* A stack may both give its value and get another's, so the new values are first put behind the old. */
    size_t new_count = interner->symbols.stacks.count;
    if (interner->failed || !SW_VEC_EXTEND(&pair->profile.values, new_count) ||
        !SW_VEC_EXTEND(&pair->base_values, count + new_count))
        return false;
    sw_sum *values = pair->base_values.items;
    for (size_t id = 0; id < count; id++)
        values[count + moved[id]] += values[id];
    memmove(values, values + count, new_count * sizeof *values);
    pair->base_values.count = new_count;
    pair->sums[SW_BASE].values = values;
    pair->sums[SW_CANDIDATE] = sw_profile_sums_of(&pair->profile);
    return true;
}

sw_status sw_matching_apply(sw_matching *matching, sw_profile_pair *pair, sw_error *error)
{
    matcher work = {.pair = pair, .symbols = &pair->profile.interner.symbols};
    size_t count = work.symbols->code_frames.count;
    work.code_frame_count = count;
    work.members = sw_alloc(count, sizeof *work.members);
    work.targets = sw_alloc(count, sizeof *work.targets);
    bool good = work.members && work.targets && SW_VEC_EXTEND(&matching->families, count) &&
                describe_members(&work, matching) && match_families(&work) &&
                (!work.has_targets || move_stacks(&work, matching));
    sw_key_set_free(&work.keys);
    sw_free(work.members);
    sw_free(work.targets);
    SW_VEC_FREE(&work.scratch);
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_matching_free(sw_matching *matching)
{
    SW_VEC_FREE(&matching->families);
    SW_VEC_FREE(&matching->stacks);
}
