#include "crash/grouping/stacks.h"

/* A function that is on the stack this often has run away: if the crash may be an overflow, and if it says so. */
#define RUNAWAY_REPEATS 24
#define STATED_RUNAWAY_REPEATS 3

typedef struct {
    sw_part part;
    size_t repeats;
} listed_part;

typedef struct {
    const sw_crash_frame *frames;
    size_t depth;
    sw_slice platform;
    sw_name_pool *pool;
    size_t count;
    listed_part items[SW_SIGNATURE_DEPTH_MAX];
} part_list;

static sw_part make_part(const part_list *list, const sw_crash_frame *frame)
{
    sw_part part = sw_part_of(frame);
    if (!list->pool)
        return part;
    /* An event of a managed platform may have native frames too, and .NET's own have addresses. */
    bool is_managed = !part.is_unnamed && (frame->is_script || frame->scope.size);
    if (is_managed && (sw_name_is_any(list->platform, SW_WORDS("java", "android", "groovy", "kotlin", "scala")) ||
                       sw_slice_ends_with(frame->file, ".java") || sw_slice_ends_with(frame->file, ".kt")))
        sw_part_refine_jvm(&part, list->pool);
    else if (is_managed && sw_name_is_any(list->platform, SW_WORDS("csharp", "dotnet")))
        sw_part_refine_dotnet(&part, list->pool);
    else if (frame->is_script)
        sw_part_refine_script(&part, list->platform, list->pool);
    else
        sw_part_refine_native(&part, list->pool);
    return part;
}

static int compare_parts(const void *left, const void *right)
{
    const sw_part *a = left;
    const sw_part *b = right;
    int order = sw_slice_compare(a->text, b->text);
    return order ? order : sw_slice_compare(a->place, b->place);
}

/* Lists each function once, where it first appears. A scan invents callers, and all that is found from those may be
 * invented too; so the list ends at one, unless it would otherwise be empty. */
static void list_parts(part_list *list, sw_code_owner furthest, size_t count_max)
{
    for (size_t i = 0; i < list->depth && list->count < count_max; i++) {
        if (sw_trust_of(list->frames[i].flags) == SW_TRUST_SCAN) {
            if (list->count)
                break;
            continue;
        }
        sw_part made = make_part(list, &list->frames[i]);
        if (made.owner > furthest || (list->count && made.is_anonymous))
            continue;
        size_t known = 0;
        while (known < list->count && compare_parts(&list->items[known].part, &made) != 0)
            known++;
        if (known < list->count)
            list->items[known].repeats++;
        else if (made.text.size)
            list->items[list->count++] = (listed_part){made, 1};
    }
}

/* How often a function must be on this stack to have run away; 0 if none can have. */
static size_t runaway_repeats(const part_list *list, const sw_crash_exception *exception)
{
    bool is_stated = sw_crash_says_overflow(exception->name);
    if (exception->is_no_overflow ||
        (!is_stated && !sw_name_is_any(exception->name, SW_WORDS("SIGSEGV", "SIGBUS", "EXC_BAD_ACCESS"))))
        return 0;
    size_t least = is_stated ? STATED_RUNAWAY_REPEATS : RUNAWAY_REPEATS;
    for (size_t first = 0; first + least <= list->depth; first++) {
        sw_slice function = list->frames[first].function;
        size_t repeats = 0;
        for (size_t i = first; function.size && i < list->depth; i++)
            repeats += sw_slice_equal(function, list->frames[i].function);
        if (repeats >= least)
            return least;
    }
    return 0;
}

/* A stack overflows wherever it happens to be, so only the functions of the cycle identify it, in no order. */
static bool keep_runaway_cycle(part_list *list, size_t least)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].repeats >= least && !list->items[i].part.is_unnamed)
            list->items[kept++] = list->items[i];
    }
    list->count = kept ? kept : list->count;
    sw_sort(list->items, kept, sizeof(listed_part), compare_parts);
    return kept > 0;
}

sw_stack_parts sw_stack_parts_of(const sw_crash_facts *facts, const sw_crash_exception *exception,
                                 const sw_crash_exception *holder, sw_name_pool *pool)
{
    sw_stack_parts parts = {.owner = SW_CODE_PLUMBING};
    if (!holder->depth)
        return parts;
    part_list list;
    list.frames = facts->frames.items + holder->first;
    list.depth = holder->depth;
    list.platform = facts->platform;
    list.pool = pool;
    list.count = 0;
    size_t runaway = runaway_repeats(&list, exception);
    for (sw_code_owner furthest = SW_CODE_APPLICATION; furthest < SW_CODE_PLUMBING && !list.count; furthest++) {
        list_parts(&list, furthest, runaway ? SW_SIGNATURE_DEPTH_MAX : SW_SIGNATURE_PARTS_MAX);
        parts.owner = furthest;
    }
    parts.is_cycle = runaway && keep_runaway_cycle(&list, runaway);
    if (list.count == 0) {
        /* It is all the runtime's code, whose names must not be relied on. */
        list.items[0].part = make_part(&list, list.frames);
        if (list.frames->module.size && !(pool && list.frames->is_script))
            list.items[0].part.text = sw_name_before(list.frames->module, ".so.");
        list.count = list.items[0].part.text.size > 0;
    }
    for (; parts.count < SW_MIN(list.count, SW_SIGNATURE_PARTS_MAX); parts.count++)
        parts.items[parts.count] = list.items[parts.count].part;
    return parts;
}

sw_identity sw_stack_parts_add(sw_identity id, const sw_stack_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        id = sw_identity_add(sw_identity_add(id, parts->items[i].text), parts->items[i].place);
    return id;
}
