#include "query/profile/profile.h"

bool sw_profile_init(sw_profile *profile, sw_detail detail)
{
    *profile = (sw_profile){.detail = detail, .divisor = 1};
    return sw_interner_init(&profile->interner) && SW_VEC_EXTEND(&profile->values, 1);
}

void sw_profile_free(sw_profile *profile)
{
    sw_interner_free(&profile->interner);
    SW_VEC_FREE(&profile->values);
    SW_VEC_FREE(&profile->known_paths);
    sw_hash_index_free(&profile->path_index);
}

void sw_profile_cover(const sw_profile *profile, sw_coverage *coverage)
{
    coverage->has_stacks = true;
    coverage->truncated_value = sw_profile_scale(profile, profile->truncated);
    coverage->unsymbolized_value = sw_profile_scale(profile, profile->unsymbolized);
    coverage->unsampled_value = sw_profile_scale(profile, profile->unsampled);
    coverage->total_value = sw_profile_scale(profile, profile->total);
}

bool sw_profile_add(sw_profile *profile, sw_id stack, sw_sum value)
{
    if (profile->interner.failed || !SW_VEC_EXTEND(&profile->values, profile->interner.symbols.stacks.count))
        return false;
    profile->values.items[stack] += value;
    profile->total += value;
    return true;
}

size_t sw_profile_bytes(const sw_profile *profile)
{
    return sw_interner_bytes(&profile->interner) + profile->values.capacity * sizeof(sw_sum);
}

bool sw_profile_drop_stacks(sw_profile *profile)
{
    sw_profile_free(profile);
    return sw_interner_init(&profile->interner) && SW_VEC_EXTEND(&profile->values, 1);
}

sw_status sw_profile_merge(sw_profile *into, const sw_profile *from, sw_error *error)
{
    sw_tally tally = {0};
    sw_tally_prepare(&tally, &from->interner.symbols);
    for (sw_id stack = 0; stack < from->values.count; stack++)
        sw_tally_add(&tally, stack, from->values.items[stack]);

    /* The stacks are already reduced, so they are copied as they are. They may no longer show which were cut short or
     * had no name, so those sums are carried over. */
    sw_profile before = *into;
    into->detail = SW_DETAIL_EVERYTHING;
    into->script_leaves = false;
    sw_status status = sw_tally_flush(&tally, &from->interner.symbols, into, error);
    sw_tally_free(&tally);
    into->detail = before.detail;
    into->script_leaves = before.script_leaves;
    into->total = before.total + from->total;
    into->truncated = before.truncated + from->truncated;
    into->unsymbolized = before.unsymbolized + from->unsymbolized;
    into->spread_uploads += from->spread_uploads;
    into->unsampled = before.unsampled + from->unsampled;
    return status;
}

static int compare_strings(const sw_symbols *symbols, sw_id a, sw_id b)
{
    return a == b ? 0 : sw_slice_compare(sw_symbols_string(symbols, a), sw_symbols_string(symbols, b));
}

int sw_code_frame_compare(const sw_symbols *symbols, sw_id a, sw_id b)
{
    const sw_code_frame *frames[] = {&symbols->code_frames.items[a], &symbols->code_frames.items[b]};
    const sw_function *functions[] = {&symbols->functions.items[frames[0]->function],
                                      &symbols->functions.items[frames[1]->function]};
    const sw_module *modules[] = {&symbols->modules.items[frames[0]->module],
                                  &symbols->modules.items[frames[1]->module]};

    int order = compare_strings(symbols, functions[0]->name, functions[1]->name);
    order = order ? order : compare_strings(symbols, functions[0]->file, functions[1]->file);
    order = order ? order : SW_ORDER(functions[0]->start_line, functions[1]->start_line);
    order = order ? order : SW_ORDER(functions[0]->start_column, functions[1]->start_column);
    order = order ? order : SW_ORDER(frames[0]->line, frames[1]->line);
    order = order ? order : SW_ORDER(frames[0]->column, frames[1]->column);
    order = order ? order : compare_strings(symbols, modules[0]->name, modules[1]->name);
    order = order ? order : compare_strings(symbols, modules[0]->build_id, modules[1]->build_id);
    order = order ? order : SW_ORDER(frames[0]->offset, frames[1]->offset);
    order = order ? order : compare_strings(symbols, functions[0]->system_name, functions[1]->system_name);
    order = order ? order : compare_strings(symbols, frames[0]->category, frames[1]->category);
    order = order ? order : SW_ORDER(functions[0]->flags, functions[1]->flags);
    return order ? order : SW_ORDER(frames[0]->flags, frames[1]->flags);
}
