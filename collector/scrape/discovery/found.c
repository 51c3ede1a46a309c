#include "scrape/discovery/found.h"

#include "base/log.h"
#include "base/utf8.h"

void sw_target_group_add(sw_target_group *group, sw_target_draft *draft, sw_status drafted, bool has_tenants)
{
    sw_status status = drafted == SW_OK ? sw_target_draft_settle(draft, has_tenants) : drafted;
    if (status != SW_OK) {
        if (group->skipped++ == 0)
            group->problem = sw_copy_text(draft->error->detail);
        group->lacks_memory |= status == SW_ERR_MEMORY || !group->problem;
        group->identity = sw_identity_add(group->identity, sw_text(draft->error->detail));
        return;
    }
    sw_scrape_target *copy = sw_scrape_target_copy(&draft->target);
    if (!copy || !SW_VEC_PUSH(&group->targets, copy)) {
        sw_free(copy);
        group->lacks_memory = true;
    }
    sw_identity identity = sw_scrape_target_identity(&draft->target);
    group->identity = sw_identity_add(group->identity, sw_slice_of(&identity, sizeof identity));
}

void sw_target_group_free(sw_target_group *group)
{
    for (size_t i = 0; i < group->targets.count; i++)
        sw_free(group->targets.items[i]);
    SW_VEC_FREE(&group->targets);
    sw_free(group->problem);
    sw_free(group->name);
    *group = (sw_target_group){0};
}

/* NULL if there is none. `*position` is its place either way. */
static sw_target_group *find(const sw_found *found, sw_slice name, size_t *position)
{
    *position = 0;
    for (size_t end = found->groups.count; *position < end;) {
        size_t middle = *position + (end - *position) / 2;
        int order = sw_slice_compare(sw_text(found->groups.items[middle].name), name);
        if (order == 0)
            return &found->groups.items[*position = middle];
        if (order < 0)
            *position = middle + 1;
        else
            end = middle;
    }
    return NULL;
}

static void note_change(sw_found *found)
{
    if (found->changed)
        *found->changed = true;
}

static void forget(sw_found *found, sw_target_group *group)
{
    found->state.targets -= group->targets.count;
    found->state.skipped -= group->skipped;
    sw_target_group_free(group);
    note_change(found);
}

/* Empties `group` if it takes it. */
static sw_status put(sw_found *found, sw_slice name, sw_target_group *group, sw_error *error)
{
    if (!sw_utf8_is_clean(name))
        return SW_FAIL(error, SW_ERR_MALFORMED, "its name is not UTF-8 text");
    size_t position = 0;
    sw_target_group *old = find(found, name, &position);
    if (old)
        old->listing = found->listing;
    if (group->lacks_memory)
        return SW_FAIL_MEMORY(error);
    if (sw_identity_equal(old ? old->identity : (sw_identity){0}, group->identity))
        return SW_OK;
    if (found->state.targets - (old ? old->targets.count : 0) + group->targets.count > SW_DISCOVERED_TARGETS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the limit is %d targets from one source", SW_DISCOVERED_TARGETS_MAX);
    bool replaces = old != NULL;
    if (!(group->name = sw_alloc(name.size + 1, 1)) || !SW_VEC_RESERVE(&found->groups, 1))
        return SW_FAIL_MEMORY(error);
    memcpy(group->name, name.data, name.size);
    group->listing = found->listing;

    sw_target_group *at = &found->groups.items[position];
    if (replaces) {
        forget(found, at);
        memmove(at, at + 1, (--found->groups.count - position) * sizeof *at);
    }
    if (!sw_identity_is_set(group->identity))
        return SW_OK;
    if (group->skipped)
        sw_log(SW_LOG_WARN, "a target of %s is not scraped: %s", group->name, group->problem);
    memmove(at + 1, at, (found->groups.count++ - position) * sizeof *at);
    *at = *group;
    *group = (sw_target_group){0};
    found->state.targets += at->targets.count;
    found->state.skipped += at->skipped;
    note_change(found);
    return SW_OK;
}

sw_status sw_found_put(sw_found *found, sw_slice name, sw_target_group *group, sw_error *error)
{
    pthread_mutex_lock(&found->lock);
    sw_status status = put(found, name, group, error);
    pthread_mutex_unlock(&found->lock);
    sw_target_group_free(group);
    return status;
}

void sw_found_begin_listing(sw_found *found)
{
    found->listing++;
}

void sw_found_keep(sw_found *found, sw_slice name)
{
    sw_target_group *group = find(found, name, &(size_t){0});
    if (group)
        group->listing = found->listing;
}

void sw_found_end_listing(sw_found *found)
{
    pthread_mutex_lock(&found->lock);
    size_t kept = 0;
    for (size_t i = 0; i < found->groups.count; i++) {
        if (found->groups.items[i].listing == found->listing)
            found->groups.items[kept++] = found->groups.items[i];
        else
            forget(found, &found->groups.items[i]);
    }
    found->groups.count = kept;
    pthread_mutex_unlock(&found->lock);
}

bool sw_found_set_health(sw_found *found, const sw_error *error)
{
    pthread_mutex_lock(&found->lock);
    bool is_news = found->state.failed != (error != NULL);
    found->state.was_tried = true;
    found->state.failed = error != NULL;
    if (error)
        found->state.error = *error;
    pthread_mutex_unlock(&found->lock);
    return is_news;
}

sw_found_state sw_found_get_state(sw_found *found)
{
    pthread_mutex_lock(&found->lock);
    sw_found_state state = found->state;
    pthread_mutex_unlock(&found->lock);
    return state;
}

void sw_found_visit_targets(sw_found *found, void (*visit)(void *context, const sw_scrape_target *), void *context)
{
    pthread_mutex_lock(&found->lock);
    for (size_t i = 0; i < found->groups.count; i++) {
        for (size_t j = 0; j < found->groups.items[i].targets.count; j++)
            visit(context, found->groups.items[i].targets.items[j]);
    }
    pthread_mutex_unlock(&found->lock);
}

void sw_found_visit_problems(sw_found *found, void (*visit)(void *context, const sw_target_group *), void *context)
{
    pthread_mutex_lock(&found->lock);
    for (size_t i = 0; i < found->groups.count; i++) {
        if (found->groups.items[i].skipped)
            visit(context, &found->groups.items[i]);
    }
    pthread_mutex_unlock(&found->lock);
}

void sw_found_free(sw_found *found)
{
    for (size_t i = 0; i < found->groups.count; i++)
        sw_target_group_free(&found->groups.items[i]);
    SW_VEC_FREE(&found->groups);
}
