/* Adds samples up by stack id, and merges the stacks that have a sum into a profile. */
#include "model/origin.h"
#include "model/tables.h"
#include "query/profile/profile.h"

/* What the source's ids became. All are 0 between flushes: each flush lists what it sets, and clears only that. */
typedef struct {
    SW_VEC(sw_id) targets;
    SW_VEC(sw_id) filled;
} id_memo;

/* In the memo of a code frame or a stack, beside the merged one's id. */
#define CUT_SHORT (UINT32_C(1) << 31)
#define UNSYMBOLIZED (UINT32_C(1) << 30)
#define UNSAMPLED (UINT32_C(1) << 29)
#define ID_BITS (UNSAMPLED - 1)

/* When one stack in this many has a sum, going through all of them in order beats following each one's parents. */
#define SWEEP_RATIO 128
/* Loops that would wait for memory start to load it this many items before it is needed. */
#define LOOKAHEAD 32

struct sw_merger {
    const sw_symbols *source;
    sw_profile *profile;
    id_memo stacks;
    id_memo code_frames;
    id_memo functions;
    id_memo function_frames; /* where a named function's code frames all merge into one: that one's memo */
    /* By merged stack: a guess at the callee that is wanted next, which spares most lookups. It is always checked. For
     * a sole writer it stays the first callee, which is found in no other way. */
    SW_VEC(sw_id) last_callees;
    bool is_sole_writer;
    SW_VEC(sw_id) named_frames; /* for a sole writer, by merged string: the code frame that has only this name */
    SW_VEC(sw_id) path;
    sw_buffer name;
};

struct sw_known_path {
    sw_identity identity;
    sw_id memo;
};

bool sw_tally_prepare(sw_tally *tally, const sw_symbols *symbols)
{
    tally->failed |= !SW_VEC_EXTEND(&tally->sums, symbols->stacks.count);
    return !tally->failed;
}

bool sw_tally_prepare_paths(sw_tally *tally, const sw_call_paths *paths)
{
    tally->failed |= !SW_VEC_EXTEND(&tally->sums, paths->count);
    return !tally->failed;
}

/* A stack that has spilled is always among the touched ones. */
void sw_tally_add(sw_tally *tally, sw_id stack, sw_sum value)
{
    if (tally->failed || value == 0)
        return;
    int64_t *sum = &tally->sums.items[stack];
    if (*sum == 0 && !SW_VEC_PUSH(&tally->touched, stack)) {
        tally->failed = true;
        return;
    }
    sw_sum wide = *sum + value;
    if (wide >= INT64_MIN && wide <= INT64_MAX) {
        *sum = (int64_t)wide;
    } else if (SW_VEC_EXTEND(&tally->spill, (size_t)stack + 1)) {
        tally->spill.items[stack] += wide - 1;
        *sum = 1; /* not 0, so that it is not listed again */
    } else {
        tally->failed = true;
    }
}

void sw_tally_add_rows(sw_tally *tally, const int64_t *stacks, const int64_t *values, const uint32_t *picked,
                       size_t count, sw_sum weight)
{
    if (!values || tally->failed)
        return;
    if (picked || !stacks || weight != (int64_t)weight) {
        for (size_t i = 0; i < count; i++) {
            size_t row = picked ? picked[i] : i;
            sw_tally_add(tally, stacks ? (sw_id)stacks[row] : 0, (sw_sum)sw_or_zero(values[row]) * weight);
        }
        return;
    }

    /* Which rows are their stacks' first cannot be foreseen, so each is listed, and then kept or not. */
    if (!SW_VEC_RESERVE(&tally->touched, count)) {
        tally->failed = true;
        return;
    }
    int64_t *sums = tally->sums.items;
    sw_id *touched = tally->touched.items;
    size_t listed = tally->touched.count;
    for (size_t row = 0; row < count; row++) {
        int64_t before = sums[stacks[row]];
        int64_t value = sw_or_zero(values[row]);
        int64_t after = 0;
        if (__builtin_mul_overflow(value, (int64_t)weight, &after) || __builtin_add_overflow(before, after, &after)) {
            tally->touched.count = listed;
            sw_tally_add(tally, (sw_id)stacks[row], value * weight);
            listed = tally->touched.count;
            continue;
        }
        sums[stacks[row]] = after;
        touched[listed] = (sw_id)stacks[row];
        listed += (before == 0) & (after != 0);
    }
    tally->touched.count = listed;
}

static inline sw_id remember(struct sw_merger *merger, id_memo *memo, sw_id source, sw_id target)
{
    if (SW_VEC_PUSH(&memo->filled, source))
        memo->targets.items[source] = target;
    else
        merger->profile->interner.failed = true;
    return target;
}

static void forget(id_memo *memo)
{
    for (size_t i = 0; i < memo->filled.count; i++)
        memo->targets.items[memo->filled.items[i]] = 0;
    memo->filled.count = 0;
}

static sw_id merge_string(struct sw_merger *merger, sw_id string)
{
    return sw_intern_string(&merger->profile->interner, sw_symbols_string(merger->source, string));
}

static sw_id merge_function(struct sw_merger *merger, sw_id code_frame)
{
    const sw_code_frame *frame = &merger->source->code_frames.items[code_frame];
    const sw_function *function = &merger->source->functions.items[frame->function];
    sw_interner *interner = &merger->profile->interner;
    sw_detail detail = merger->profile->detail;
    /* Otherwise the name that is shown comes from the code frame. */
    bool by_function = detail == SW_DETAIL_EVERYTHING || (function->name && !(frame->flags & SW_CODE_FRAME_CUT));
    if (by_function && merger->functions.targets.items[frame->function])
        return merger->functions.targets.items[frame->function];

    sw_function merged = {0};
    if (detail == SW_DETAIL_EVERYTHING) {
        merged = *function;
        merged.name = merge_string(merger, function->name);
        merged.system_name = merge_string(merger, function->system_name);
    } else {
        sw_slice name = sw_code_frame_name(merger->source, code_frame, &merger->name);
        interner->failed |= merger->name.failed;
        merged.name = sw_intern_string(interner, name);
        if (function->flags & SW_FUNCTION_LOCAL_NAME) {
            merged.flags = SW_FUNCTION_LOCAL_NAME;
            merged.start_line = function->start_line;
            merged.start_column = function->start_column;
        }
    }
    if (detail != SW_DETAIL_FUNCTIONS || merged.flags)
        merged.file = merge_string(merger, function->file);
    sw_id id = sw_intern_function(interner, merged);
    return by_function && id ? remember(merger, &merger->functions, frame->function, id) : id;
}

/* For a sole writer: one lookup, of the name, stands for those of the function and the code frame too. */
static sw_id merge_name(struct sw_merger *merger, sw_id id)
{
    sw_interner *interner = &merger->profile->interner;
    sw_symbols *merged = &interner->symbols;
    sw_id name = sw_intern_string(interner, sw_code_frame_name(merger->source, id, &merger->name));
    interner->failed |= merger->name.failed || !SW_VEC_EXTEND(&merger->named_frames, merged->strings.capacity);
    if (interner->failed)
        return 0;
    sw_id *known = &merger->named_frames.items[name];
    if (!*known && SW_VEC_PUSH(&merged->functions, (sw_function){.name = name}) &&
        SW_VEC_PUSH(&merged->code_frames, (sw_code_frame){.function = (sw_id)merged->functions.count - 1}))
        *known = (sw_id)merged->code_frames.count - 1;
    interner->failed |= !*known;
    return *known;
}

static sw_id merge_module(struct sw_merger *merger, sw_id id)
{
    sw_module module = sw_module_shown(merger->source, id);
    sw_id name = merge_string(merger, module.name);
    return sw_intern_module(&merger->profile->interner, (sw_module){name, merge_string(merger, module.build_id)});
}

static sw_id merge_unnamed_module(struct sw_merger *merger, const sw_code_frame *frame)
{
    sw_interner *interner = &merger->profile->interner;
    sw_code_frame merged = {0};
    if (merger->source->functions.items[frame->function].name)
        merged.function =
            sw_intern_function(interner, (sw_function){.name = sw_intern_string(interner, sw_text("named"))});
    else
        merged.module = merge_module(merger, frame->module);
    return sw_intern_code_frame(interner, merged);
}

static sw_id intern_code_frame(struct sw_merger *merger, sw_id id)
{
    const sw_code_frame *frame = &merger->source->code_frames.items[id];
    sw_interner *interner = &merger->profile->interner;
    sw_detail detail = merger->profile->detail;
    if (detail == SW_DETAIL_UNNAMED_MODULES)
        return merge_unnamed_module(merger, frame);
    if (merger->is_sole_writer && detail == SW_DETAIL_FUNCTIONS &&
        !(merger->source->functions.items[frame->function].flags & SW_FUNCTION_LOCAL_NAME))
        return merge_name(merger, id);

    sw_code_frame merged = {.function = merge_function(merger, id)};
    if (detail >= SW_DETAIL_LINES)
        merged.line = frame->line;
    if (detail >= SW_DETAIL_ADDRESSES) {
        merged.module = merge_module(merger, frame->module);
        merged.offset = frame->offset;
    }
    if (detail == SW_DETAIL_EVERYTHING) {
        merged.category = merge_string(merger, frame->category);
        merged.column = frame->column;
        merged.flags = frame->flags;
    }
    return sw_intern_code_frame(interner, merged);
}

static sw_id merge_code_frame(struct sw_merger *merger, sw_id id)
{
    const sw_code_frame *frame = &merger->source->code_frames.items[id];
    bool by_function = merger->profile->detail == SW_DETAIL_FUNCTIONS && !(frame->flags & SW_CODE_FRAME_CUT) &&
                       merger->source->functions.items[frame->function].name;
    if (by_function && merger->function_frames.targets.items[frame->function])
        return remember(merger, &merger->code_frames, id, merger->function_frames.targets.items[frame->function]);

    sw_id memo = intern_code_frame(merger, id);
    merger->profile->interner.failed |= memo > ID_BITS;
    if (frame->flags & SW_CODE_FRAME_CUT)
        memo |= CUT_SHORT;
    else if (!merger->source->functions.items[frame->function].name)
        memo |= UNSYMBOLIZED;
    else if (sw_slice_is(sw_symbols_string(merger->source, merger->source->functions.items[frame->function].name),
                         SW_NOT_SAMPLED))
        memo |= UNSAMPLED;
    if (by_function)
        remember(merger, &merger->function_frames, frame->function, memo);
    return remember(merger, &merger->code_frames, id, memo);
}

static bool is_named_script(const sw_symbols *symbols, const sw_code_frame *frame)
{
    const sw_function *function = &symbols->functions.items[frame->function];
    return (function->flags & SW_FUNCTION_SCRIPT) && function->name &&
           !sw_slice_starts_with(sw_symbols_string(symbols, function->name), "(anonymous");
}

static sw_id intern_callee(struct sw_merger *merger, sw_id caller, sw_id code_frame)
{
    sw_profile *profile = merger->profile;
    sw_symbols *merged = &profile->interner.symbols;
    if (profile->detail == SW_DETAIL_UNNAMED_MODULES && caller && merged->stacks.items[caller].code_frame == code_frame)
        return caller;
    bool is_first = merger->is_sole_writer && !merger->last_callees.items[caller];
    sw_id callee = 0;
    if (is_first && !profile->interner.failed && SW_VEC_PUSH(&merged->stacks, (sw_stack){caller, code_frame}))
        callee = (sw_id)merged->stacks.count - 1;
    else if (!is_first && !profile->interner.failed)
        callee = sw_intern_stack(&profile->interner, caller, code_frame);

    bool is_new = callee == profile->values.count;
    if (!callee || callee > ID_BITS || !SW_VEC_EXTEND(&merger->last_callees, merged->stacks.capacity) ||
        (is_new && !SW_VEC_PUSH(&profile->values, 0)) || !SW_VEC_EXTEND(&profile->values, merged->stacks.count)) {
        profile->interner.failed = true;
        return 0;
    }
    if (is_first || !merger->is_sole_writer)
        merger->last_callees.items[caller] = callee;
    return callee;
}

/* The memo of a stack whose parent has one. Once the interner has failed it is wrong, but its id is still valid. */
static inline sw_id merge_callee(struct sw_merger *merger, sw_stack stack)
{
    sw_id caller = merger->stacks.targets.items[stack.parent];
    sw_id frame = merger->code_frames.targets.items[stack.code_frame];
    if (!frame)
        frame = merge_code_frame(merger, stack.code_frame);

    const sw_symbols *merged = &merger->profile->interner.symbols;
    sw_id callee = merger->last_callees.items[caller & ID_BITS];
    if (callee >= merger->profile->values.count || merged->stacks.items[callee].parent != (caller & ID_BITS) ||
        merged->stacks.items[callee].code_frame != (frame & ID_BITS))
        callee = intern_callee(merger, caller & ID_BITS, frame & ID_BITS);
    sw_id outermost = stack.parent ? caller : frame;
    return callee | (caller & CUT_SHORT) | (frame & (CUT_SHORT | UNSYMBOLIZED)) | (outermost & UNSAMPLED);
}

static inline void add_merged(sw_profile *profile, sw_id memo, sw_sum value)
{
    profile->values.items[memo & ID_BITS] += value;
    profile->total += value;
    if (memo & CUT_SHORT)
        profile->truncated += value;
    if (memo & UNSYMBOLIZED)
        profile->unsymbolized += value;
    if (memo & UNSAMPLED)
        profile->unsampled += value;
}

static inline sw_sum take_sum(sw_tally *tally, size_t stack)
{
    sw_sum value = tally->sums.items[stack];
    tally->sums.items[stack] = 0;
    if (stack < tally->spill.count) {
        value += tally->spill.items[stack];
        tally->spill.items[stack] = 0;
    }
    return value;
}

/* Returns its memo. */
static sw_id merge_stack(struct sw_merger *merger, sw_id leaf)
{
    const sw_symbols *source = merger->source;
    const sw_stack *stacks = source->stacks.items;
    const sw_id *known = merger->stacks.targets.items;
    sw_profile *profile = merger->profile;
    while (profile->script_leaves && leaf &&
           !is_named_script(source, &source->code_frames.items[stacks[leaf].code_frame]))
        leaf = stacks[leaf].parent;

    for (sw_id stack = leaf; stack && !known[stack]; stack = stacks[stack].parent)
        profile->interner.failed |= !SW_VEC_PUSH(&merger->path, stack);
    while (merger->path.count > 0) {
        sw_id stack = merger->path.items[--merger->path.count];
        remember(merger, &merger->stacks, stack, merge_callee(merger, stacks[stack]));
    }
    return known[leaf];
}

static void merge_touched(sw_tally *tally)
{
    for (size_t i = 0; i < tally->touched.count; i++) {
        sw_sum value = take_sum(tally, tally->touched.items[i]);
        if (value != 0)
            add_merged(tally->merger->profile, merge_stack(tally->merger, tally->touched.items[i]), value);
    }
    forget(&tally->merger->stacks);
}

static bool has_sum(const sw_tally *tally, sw_id id)
{
    return tally->sums.items[id] != 0 || (id < tally->spill.count && tally->spill.items[id] != 0);
}

static bool is_worth_sweeping(const sw_tally *tally)
{
    const struct sw_merger *merger = tally->merger;
    return tally->touched.count > merger->source->stacks.count / SWEEP_RATIO && !merger->profile->script_leaves &&
           !tally->waiting.count;
}

/* The stacks that are needed have a memo of 1. Marks their callers, and then merges all from the callers down. */
static void sweep(struct sw_merger *merger)
{
    const sw_stack *stacks = merger->source->stacks.items;
    size_t count = merger->source->stacks.count;
    sw_id *memos = merger->stacks.targets.items;
    for (size_t id = count - 1; id > 0; id--)
        memos[stacks[id].parent] |= memos[id];
    memos[0] = 0;
    for (size_t id = 1; id < count; id++) {
        size_t ahead = SW_MIN(id + LOOKAHEAD, count - 1);
        __builtin_prefetch(&merger->source->code_frames.items[memos[ahead] ? stacks[ahead].code_frame : 0]);
        if (memos[id])
            memos[id] = merge_callee(merger, stacks[id]);
    }
}

static void merge_by_sweep(sw_tally *tally)
{
    struct sw_merger *merger = tally->merger;
    sw_id *memos = merger->stacks.targets.items;
    for (size_t i = 0; i < tally->touched.count; i++)
        memos[tally->touched.items[i]] = has_sum(tally, tally->touched.items[i]);
    sweep(merger);
    for (size_t i = 0; i < tally->touched.count; i++)
        add_merged(merger->profile, memos[tally->touched.items[i]], take_sum(tally, tally->touched.items[i]));
    memset(memos, 0, merger->source->stacks.count * sizeof *memos);
}

bool sw_tally_attach(sw_tally *tally, const sw_symbols *symbols, sw_profile *profile)
{
    if (!tally->merger)
        tally->merger = sw_alloc(1, sizeof *tally->merger);
    struct sw_merger *merger = tally->merger;
    if (!merger)
        return false;
    merger->source = symbols;
    merger->profile = profile;
    merger->is_sole_writer = tally->is_sole_writer;
    sw_buffer_clear(&merger->name);
    return SW_VEC_EXTEND(&merger->last_callees, profile->interner.symbols.stacks.count) &&
           SW_VEC_EXTEND(&merger->stacks.targets, symbols->stacks.count) &&
           SW_VEC_EXTEND(&merger->code_frames.targets, symbols->code_frames.count) &&
           SW_VEC_EXTEND(&merger->function_frames.targets, symbols->functions.count) &&
           SW_VEC_EXTEND(&merger->functions.targets, symbols->functions.count);
}

sw_id sw_tally_locate(sw_tally *tally, sw_id stack)
{
    return merge_stack(tally->merger, stack) & ID_BITS;
}

static void forget_source(struct sw_merger *merger)
{
    forget(&merger->code_frames);
    forget(&merger->functions);
    forget(&merger->function_frames);
}

/* `good` says whether the sums were all merged. */
static sw_status end_flush(sw_tally *tally, bool good, const sw_profile *profile, sw_error *error)
{
    for (size_t i = 0; !good && i < tally->touched.count; i++)
        take_sum(tally, tally->touched.items[i]);
    for (; !good && tally->waiting.count; tally->waiting.count--)
        take_sum(tally, tally->waiting.items[tally->waiting.count - 1]);
    tally->touched.count = 0;
    tally->failed = false;
    return good && !profile->interner.failed ? SW_OK : SW_FAIL_MEMORY(error);
}

bool sw_tally_next_part(sw_tally *tally, size_t most)
{
    while (tally->touched.count > most && !tally->failed) {
        tally->failed = !SW_VEC_PUSH(&tally->waiting, tally->touched.items[tally->touched.count - 1]);
        tally->touched.count -= !tally->failed;
    }
    /* They all came from `touched`, so it has the room. */
    while (tally->touched.count < most && tally->waiting.count)
        tally->touched.items[tally->touched.count++] = tally->waiting.items[--tally->waiting.count];
    return tally->touched.count || tally->failed;
}

sw_status sw_tally_flush(sw_tally *tally, const sw_symbols *symbols, sw_profile *profile, sw_error *error)
{
    bool good = !tally->failed && sw_tally_attach(tally, symbols, profile);
    if (good) {
        if (is_worth_sweeping(tally))
            merge_by_sweep(tally);
        else
            merge_touched(tally);
        forget_source(tally->merger);
    }
    return end_flush(tally, good, profile, error);
}

/* The slot that has the path, or the free one where it belongs. */
static sw_slot *find_path(const sw_profile *profile, sw_identity identity)
{
    sw_slot *slot = sw_hash_index_first(&profile->path_index, (uint32_t)identity.low);
    while (slot->id && (slot->hash != (uint32_t)identity.low ||
                        !sw_identity_equal(profile->known_paths.items[slot->id - 1].identity, identity)))
        slot = sw_hash_index_next(&profile->path_index, slot);
    return slot;
}

/* Starts to load what the paths after this position will need: one's slot, and a nearer one's entry. */
static inline void prefetch_paths(const sw_tally *tally, size_t at, const sw_call_paths *paths,
                                  const sw_profile *profile)
{
    if (at + LOOKAHEAD >= tally->touched.count)
        return;
    const sw_id *touched = tally->touched.items + at;
    __builtin_prefetch(sw_hash_index_first(&profile->path_index, (uint32_t)paths->identities[touched[LOOKAHEAD]].low));
    sw_id known =
        sw_hash_index_first(&profile->path_index, (uint32_t)paths->identities[touched[LOOKAHEAD / 2]].low)->id;
    __builtin_prefetch(&profile->known_paths.items[known - (known > 0)]);
}

bool sw_tally_flush_known_paths(sw_tally *tally, const sw_call_paths *paths, sw_profile *profile)
{
    if (tally->failed || profile->known_paths.count == 0)
        return tally->failed || tally->touched.count > 0;
    size_t left = 0;
    for (size_t i = 0; i < tally->touched.count; i++) {
        prefetch_paths(tally, i, paths, profile);
        sw_id path = tally->touched.items[i];
        sw_id known = find_path(profile, paths->identities[path])->id;
        if (known)
            add_merged(profile, profile->known_paths.items[known - 1].memo, take_sum(tally, path));
        else
            tally->touched.items[left++] = path;
    }
    tally->touched.count = left;
    return left > 0;
}

/* Returns its memo. */
static sw_id learn_path(sw_tally *tally, const sw_call_paths *paths, sw_id path)
{
    sw_profile *profile = tally->merger->profile;
    struct sw_known_path known = {paths->identities[path], merge_stack(tally->merger, paths->stacks[path])};
    if (sw_hash_index_reserve(&profile->path_index) && SW_VEC_RESERVE(&profile->known_paths, 1)) {
        sw_slot *slot = find_path(profile, known.identity);
        profile->known_paths.items[profile->known_paths.count++] = known;
        sw_hash_index_fill(&profile->path_index, slot, (uint32_t)known.identity.low,
                           (uint32_t)profile->known_paths.count);
    } else {
        tally->failed = true;
    }
    return known.memo;
}

sw_id sw_tally_locate_path(sw_tally *tally, const sw_call_paths *paths, sw_id path)
{
    return learn_path(tally, paths, path) & ID_BITS;
}

bool sw_profile_recall_path(const sw_profile *profile, const sw_call_paths *paths, sw_id path, sw_id *stack)
{
    sw_id known = profile->known_paths.count ? find_path(profile, paths->identities[path])->id : 0;
    *stack = known ? profile->known_paths.items[known - 1].memo & ID_BITS : 0;
    return known != 0;
}

static bool merge_new_path(sw_tally *tally, const sw_call_paths *paths, sw_id path)
{
    sw_sum value = take_sum(tally, path);
    if (value != 0)
        add_merged(tally->merger->profile, learn_path(tally, paths, path), value);
    return !tally->failed;
}

sw_status sw_tally_flush_new_paths(sw_tally *tally, const sw_call_paths *paths, const sw_symbols *symbols,
                                   sw_profile *profile, sw_error *error)
{
    if (!symbols || tally->failed || !sw_tally_attach(tally, symbols, profile))
        return end_flush(tally, false, profile, error);
    sw_id *memos = tally->merger->stacks.targets.items;
    bool sweeps = is_worth_sweeping(tally);
    for (size_t i = 0; sweeps && i < tally->touched.count; i++)
        memos[paths->stacks[tally->touched.items[i]]] = has_sum(tally, tally->touched.items[i]);
    if (sweeps)
        sweep(tally->merger);
    bool good = true;
    for (size_t i = 0; good && i < tally->touched.count; i++)
        good = merge_new_path(tally, paths, tally->touched.items[i]);
    if (sweeps)
        memset(memos, 0, symbols->stacks.count * sizeof *memos);
    forget(&tally->merger->stacks);
    forget_source(tally->merger);
    return end_flush(tally, good, profile, error);
}

static void free_memo(id_memo *memo)
{
    SW_VEC_FREE(&memo->targets);
    SW_VEC_FREE(&memo->filled);
}

void sw_tally_forget_profile(sw_tally *tally)
{
    if (tally->merger) {
        SW_VEC_FREE(&tally->merger->last_callees);
        SW_VEC_FREE(&tally->merger->named_frames);
    }
}

void sw_tally_free(sw_tally *tally)
{
    sw_tally_forget_profile(tally);
    if (tally->merger) {
        free_memo(&tally->merger->stacks);
        free_memo(&tally->merger->code_frames);
        free_memo(&tally->merger->functions);
        free_memo(&tally->merger->function_frames);
        SW_VEC_FREE(&tally->merger->path);
        sw_buffer_free(&tally->merger->name);
        sw_free(tally->merger);
    }
    SW_VEC_FREE(&tally->sums);
    SW_VEC_FREE(&tally->touched);
    SW_VEC_FREE(&tally->waiting);
    SW_VEC_FREE(&tally->spill);
    *tally = (sw_tally){0};
}
