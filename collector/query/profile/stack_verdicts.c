#include "query/profile/stack_verdicts.h"

#include "base/shares.h"

/* With its share of tables that are partly empty. */
#define VERDICT_BYTES 64

static const sw_path_verdict *recall(const sw_stack_verdicts *verdicts, sw_identity path)
{
    uint32_t number = sw_keyed_table_probe(&verdicts->known.index, path.low);
    const sw_path_verdict *found = number ? &verdicts->known.items[number - 1] : NULL;
    return found && found->identity_high == path.high ? found : NULL;
}

static sw_status judge_paths(sw_stack_verdicts *verdicts, sw_visit *visit, sw_stack_judge *judge, void *context,
                             sw_error *error)
{
    const sw_call_paths *paths = visit->paths;
    if (verdicts->partition != visit->partition)
        sw_stack_verdicts_free(verdicts);
    verdicts->partition = visit->partition;
    if (!SW_VEC_EXTEND(&verdicts->by_path, paths->count))
        return SW_FAIL_MEMORY(error);
    verdicts->passes = verdicts->by_path.items;

    size_t known_max = sw_share_bytes(SW_SHARE_PATH_VERDICTS) / VERDICT_BYTES;
    const bool *by_stack = NULL;
    for (size_t path = 0; path < paths->count; path++) {
        sw_identity identity = paths->identities[path];
        const sw_path_verdict *known = recall(verdicts, identity);
        if (!known && !by_stack)
            SW_TRY(judge(context, visit, &by_stack, error));
        bool passes = verdicts->by_path.items[path] = known ? known->passes : by_stack[paths->stacks[path]];
        if (known || verdicts->known.count >= known_max)
            continue;
        sw_path_verdict *added = SW_KEYED_TABLE_AT(&verdicts->known, identity.low);
        if (!added)
            return SW_FAIL_MEMORY(error);
        *added = (sw_path_verdict){identity.high, passes};
    }
    return SW_OK;
}

sw_status sw_stack_verdicts_prepare(sw_stack_verdicts *verdicts, sw_visit *visit, sw_stack_judge *judge, void *context,
                                    sw_error *error)
{
    if (verdicts->segment_serial == visit->segment_serial)
        return SW_OK;
    SW_TRY(visit->paths ? judge_paths(verdicts, visit, judge, context, error)
                        : judge(context, visit, &verdicts->passes, error));
    verdicts->segment_serial = visit->segment_serial;
    return SW_OK;
}

void sw_stack_verdicts_free(sw_stack_verdicts *verdicts)
{
    SW_KEYED_TABLE_FREE(&verdicts->known);
    SW_VEC_FREE(&verdicts->by_path);
    *verdicts = (sw_stack_verdicts){0};
}
