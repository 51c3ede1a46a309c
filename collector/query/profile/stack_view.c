#include "query/profile/stack_view.h"

#include "query/profile/function_match.h"
#include "query/profile/name_search.h"

typedef struct sw_stack_store {
    sw_interner interner;
    SW_VEC(sw_sum) values[SW_SIDES];
} stack_store;

/* Where a stack of the view stands in the step that is being made. */
typedef struct {
    size_t matched; /* how many of the wanted names lead here */
    bool astray;
    bool placed;
    sw_id anchor; /* the stack at which the last name matched */
    sw_id target; /* once `placed` */
} place;

typedef struct {
    sw_stack_view *view;
    stack_store *store;
    place *places;
} rearranging;

static void free_store(stack_store *store)
{
    if (!store)
        return;
    sw_interner_free(&store->interner);
    for (size_t side = 0; side < SW_SIDES; side++)
        SW_VEC_FREE(&store->values[side]);
    sw_free(store);
}

static bool is_called(const rearranging *step, sw_id code_frame, sw_slice wanted)
{
    const sw_symbols *symbols = step->view->symbols;
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[code_frame].function];
    return sw_function_is_meant(symbols, function, sw_symbols_string(symbols, function->name), wanted);
}

/* Matches the names against each stack from its root: one after another if `strict`, else with anything between. */
static void match(rearranging *step, const sw_slice *names, size_t count, bool strict)
{
    for (size_t id = 1; id < step->view->count; id++) {
        sw_stack stack = step->view->stacks[id];
        place *here = &step->places[id];
        *here = step->places[stack.parent];
        if (here->astray || here->matched == count)
            continue;
        bool matches = is_called(step, stack.code_frame, names[here->matched]);
        here->matched += matches;
        here->astray = strict && !matches;
        here->anchor = (sw_id)id;
    }
}

static bool has_value(const sw_stack_view *view, size_t id)
{
    return view->values[SW_CANDIDATE][id] || (view->values[SW_BASE] && view->values[SW_BASE][id]);
}

static void move_values(rearranging *step, size_t id, sw_id target)
{
    for (size_t side = 0; side < SW_SIDES; side++) {
        if (!step->view->values[side])
            continue;
        if (SW_VEC_EXTEND(&step->store->values[side], (size_t)target + 1))
            step->store->values[side].items[target] += step->view->values[side][id];
        else
            step->store->interner.failed = true;
    }
}

static void keep_below(rearranging *step, size_t count)
{
    place *places = step->places;
    for (size_t id = 1; id < step->view->count; id++) {
        sw_stack stack = step->view->stacks[id];
        if (places[id].matched < count)
            continue;
        if (places[id].anchor != id)
            places[id].target = sw_intern_stack(&step->store->interner, places[stack.parent].target, stack.code_frame);
        move_values(step, id, places[id].target);
    }
}

static void keep_above(rearranging *step, size_t count)
{
    const sw_stack *stacks = step->view->stacks;
    sw_interner *interner = &step->store->interner;
    for (size_t id = 0; id < step->view->count && !interner->failed; id++) {
        if (step->places[id].matched < count || !has_value(step->view, id))
            continue;
        sw_id innermost = count ? stacks[step->places[id].anchor].parent : (sw_id)id;
        place *reversed = &step->places[innermost];
        for (sw_id at = innermost; at && !reversed->placed; at = stacks[at].parent)
            reversed->target = sw_intern_stack(interner, reversed->target, stacks[at].code_frame);
        reversed->placed = true;
        move_values(step, id, reversed->target);
    }
}

static bool rearrange(sw_stack_view *view, const sw_slice *names, size_t count, bool strict,
                      void (*keep)(rearranging *, size_t))
{
    stack_store *store = sw_alloc(1, sizeof *store);
    rearranging step = {.view = view, .store = store, .places = sw_alloc(view->count, sizeof *step.places)};
    bool good = store && step.places && sw_interner_init(&store->interner);
    if (good) {
        match(&step, names, count, strict);
        keep(&step, count);
        good = !store->interner.failed;
    }
    for (size_t side = 0; good && side < SW_SIDES; side++)
        good = !view->values[side] || SW_VEC_EXTEND(&store->values[side], store->interner.symbols.stacks.count);
    sw_free(step.places);
    if (!good) {
        free_store(store);
        return false;
    }
    free_store(view->store);
    view->store = store;
    view->stacks = store->interner.symbols.stacks.items;
    view->count = store->interner.symbols.stacks.count;
    for (size_t side = 0; side < SW_SIDES; side++)
        view->values[side] = store->values[side].items;
    return true;
}

static bool follow_names(sw_stack_view *view, const sw_flame_spec *spec)
{
    bool has_function = spec->function.size > 0;
    if ((has_function || spec->callers) &&
        !rearrange(view, &spec->function, has_function, false, spec->callers ? keep_above : keep_below))
        return false;
    return spec->root.count == 0 || rearrange(view, spec->root.items, spec->root.count, true, keep_below);
}

/* Rearranging by no names makes a copy, whose values may be changed. */
static bool keep_found(sw_stack_view *view, sw_name_search *search)
{
    if (!view->store && !rearrange(view, &(sw_slice){0}, 0, false, keep_below))
        return false;
    const sw_symbols *symbols = view->symbols;
    bool *is_found = sw_alloc(symbols->functions.count, sizeof *is_found);
    bool *passes = sw_alloc(view->count, sizeof *passes);
    bool good = is_found && passes;
    for (size_t i = 1; good && i < symbols->functions.count; i++)
        is_found[i] = sw_name_search_finds(search, sw_symbols_string(symbols, symbols->functions.items[i].name));
    for (size_t id = 0; good && id < view->count; id++) {
        sw_stack stack = view->stacks[id];
        passes[id] = id && (passes[stack.parent] || is_found[symbols->code_frames.items[stack.code_frame].function]);
        for (size_t side = 0; !passes[id] && side < SW_SIDES; side++) {
            if (view->values[side])
                view->store->values[side].items[id] = 0;
        }
    }
    sw_free(is_found);
    sw_free(passes);
    return good;
}

sw_status sw_stack_view_arrange(sw_stack_view *view, const sw_flame_spec *spec, sw_error *error)
{
    if (!follow_names(view, spec))
        return SW_FAIL_MEMORY(error);
    if (!spec->search.size)
        return SW_OK;
    sw_name_search search;
    sw_name_search_begin(&search, spec->search);
    sw_slice root = sw_flame_root_function(spec);
    bool good = (root.size && sw_name_search_finds(&search, root)) || keep_found(view, &search);
    SW_TRY(sw_name_search_end(&search, error));
    return good ? SW_OK : SW_FAIL_MEMORY(error);
}

void sw_stack_view_free(sw_stack_view *view)
{
    free_store(view->store);
    view->store = NULL;
}
