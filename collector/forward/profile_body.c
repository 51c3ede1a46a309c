#include "forward/profile_body.h"

#include <stdlib.h>

#define CALLERS_PER_FUNCTION 10
#define LARGE_CALLER_PARTS 100

typedef Stackwell__V1__Aggregate__Profile profile_body;

static void describe_coverage(const sw_window *window, const sw_profile *profile, sw_draft *draft, profile_body *body)
{
    sw_coverage coverage = window->coverage;
    sw_profile_cover(profile, &coverage);
    Stackwell__V1__Aggregate__Profile__Coverage *part =
        sw_draft_part(draft, &stackwell__v1__aggregate__profile__coverage__descriptor);
    if (!part)
        return;
    body->coverage = part;
    part->complete = sw_coverage_is_complete(&coverage);
    part->uploads = coverage.uploads;
    part->undated_uploads = window->undated_uploads;
    part->dropped_samples = sw_draft_sum(draft, coverage.dropped_samples);
    part->dropped_spans = sw_draft_sum(draft, coverage.dropped_spans);
    part->dropped_other = sw_draft_sum(draft, coverage.dropped_other);
    part->paused_ns = sw_draft_sum(draft, coverage.paused_ns);
    part->overhead_ns = sw_draft_sum(draft, coverage.overhead_ns);
    part->repairs = sw_draft_sum(draft, coverage.repairs);
    part->truncated_value = sw_draft_sum(draft, coverage.truncated_value);
    part->unsymbolized_value = sw_draft_sum(draft, coverage.unsymbolized_value);
    part->unsampled_value = sw_draft_sum(draft, coverage.unsampled_value);
    part->skipped_records = sw_draft_sum(draft, coverage.skipped_records);
    part->left_out_uploads = sw_draft_sum(draft, coverage.left_out_uploads);
    part->baseline_uploads = sw_draft_sum(draft, coverage.baseline_uploads);
}

void sw_profile_body_describe(const sw_window *window, const sw_profile *profile, sw_draft *draft)
{
    profile_body *body = sw_draft_body(draft, "profile");
    if (!body)
        return;
    bool level = window->type.kind == SW_KIND_LEVEL;
    body->type = sw_draft_text(draft, window->type.name);
    body->unit = sw_draft_text(draft, window->type.unit);
    body->profile = sw_draft_text(draft, window->profile);
    body->value_kind = level ? "level" : "amount";
    body->level = level ? sw_draft_part(draft, &stackwell__v1__aggregate__profile__level__descriptor) : NULL;
    if (body->level) {
        body->level->count = window->coverage.uploads;
        body->level->series_count = (int64_t)window->series.keys.count;
    }
    body->total = sw_draft_sum(draft, profile->total);
    body->instance_seconds = window->instance_seconds;
    describe_coverage(window, profile, draft, body);
}

static void describe_function(const sw_symbols *symbols, const sw_top_entry *top, sw_draft *draft,
                              Stackwell__V1__Aggregate__Profile__Function *entry)
{
    entry->name = sw_draft_text(draft, top->name);
    entry->self = sw_draft_sum(draft, top->self);
    entry->total = sw_draft_sum(draft, top->total);
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[top->code_frame].function];
    if (function->flags & SW_FUNCTION_LOCAL_NAME)
        entry->definition = sw_draft_part(draft, &stackwell__v1__aggregate__profile__definition__descriptor);
    if (entry->definition) {
        entry->definition->file = sw_draft_text(draft, sw_symbols_string(symbols, function->file));
        entry->definition->line = function->start_line;
        entry->definition->column = function->start_column;
    }
}

static sw_sum magnitude(sw_sum value)
{
    return value < 0 ? -value : value;
}

typedef struct {
    sw_sum size;
    size_t position; /* in the top */
} candidate;

static int by_size(const void *a, const void *b)
{
    const candidate *left = a;
    const candidate *right = b;
    return left->size != right->size ? SW_ORDER(right->size, left->size) : SW_ORDER(left->position, right->position);
}

static void rank(const sw_top *top, sw_top_order order, candidate *ranked)
{
    for (size_t i = 0; i < top->count; i++)
        ranked[i] = (candidate){magnitude(order == SW_TOP_BY_SELF ? top->items[i].self : top->items[i].total), i};
    qsort(ranked, top->count, sizeof *ranked, by_size);
}

/* Marks the functions to list, and returns how many they are. */
static size_t choose(const sw_top *top, sw_sum total, size_t count, candidate *ranked, bool *listed)
{
    rank(top, SW_TOP_BY_SELF, ranked);
    for (size_t i = 0; i < SW_MIN(count, top->count) && ranked[i].size; i++)
        listed[ranked[i].position] = true;
    rank(top, SW_TOP_BY_TOTAL, ranked);
    size_t chosen = 0;
    for (size_t i = 0; i < top->count; i++) {
        const sw_top_entry *entry = &top->items[ranked[i].position];
        bool large_caller = magnitude(entry->total - entry->self) > magnitude(total) / LARGE_CALLER_PARTS;
        listed[ranked[i].position] |= i < count || (large_caller && i / CALLERS_PER_FUNCTION < count);
        chosen += listed[ranked[i].position];
    }
    return chosen;
}

static void list_chosen(const sw_profile *profile, const sw_top *top, const bool *listed, sw_draft *draft)
{
    profile_body *body = draft->message.profile;
    sw_sum other = profile->total;
    sw_sum self_max = 0;
    sw_sum total_max = 0;
    body->n_functions = 0;
    for (size_t i = 0; i < top->count; i++) {
        const sw_top_entry *entry = &top->items[i];
        if (listed[i]) {
            describe_function(&profile->interner.symbols, entry, draft, body->functions[body->n_functions++]);
            other -= entry->self;
        } else {
            self_max = SW_MAX(self_max, magnitude(entry->self));
            total_max = SW_MAX(total_max, magnitude(entry->total));
        }
    }
    body->other = sw_draft_sum(draft, other);
    body->omitted_self_max = sw_draft_sum(draft, self_max);
    body->omitted_total_max = sw_draft_sum(draft, total_max);
}

void sw_profile_body_list(const sw_profile *profile, const sw_top *top, size_t count, sw_draft *draft)
{
    candidate *ranked = sw_alloc(top->count + 1, sizeof *ranked);
    bool *listed = sw_alloc(top->count + 1, sizeof *listed);
    draft->failed |= !ranked || !listed;
    if (!draft->failed)
        draft->message.profile->functions =
            sw_draft_list(draft, &stackwell__v1__aggregate__profile__function__descriptor,
                          choose(top, profile->total, count, ranked, listed));
    if (!draft->failed)
        list_chosen(profile, top, listed, draft);
    sw_free(listed);
    sw_free(ranked);
}
