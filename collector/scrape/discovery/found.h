/* What one source has found: groups of targets by name, each from one pod, file or URL. The source's thread changes it,
 * and any thread may read it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "scrape/targets.h"

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_scrape_target *) targets;
    sw_identity identity; /* of its targets and problems */
    size_t skipped;       /* targets that could not be used */
    char *problem;        /* of the first of those */
    bool lacks_memory;

    char *name;
    uint64_t listing;
} sw_target_group;

/* Settles the draft and adds its target; or, if that or `drafted` is a failure, notes the draft's error. */
void sw_target_group_add(sw_target_group *group, sw_target_draft *draft, sw_status drafted, bool has_tenants);
void sw_target_group_free(sw_target_group *group);

typedef struct {
    size_t targets;
    size_t skipped;
    bool was_tried;
    bool failed;
    sw_error error;
} sw_found_state;

typedef struct {
    pthread_mutex_t lock;
    SW_VEC(sw_target_group) groups; /* by name; none is empty */
    uint64_t listing;
    sw_found_state state;
    atomic_bool *changed; /* set at each change; may be NULL */
} sw_found;

/* Takes the group in place of that of its name, which an empty one just removes. On failure the old one stays. */
sw_status sw_found_put(sw_found *found, sw_slice name, sw_target_group *group, sw_error *error);

/* The end of a listing removes the groups that were neither put nor kept since its beginning. */
void sw_found_begin_listing(sw_found *found);
void sw_found_keep(sw_found *found, sw_slice name);
void sw_found_end_listing(sw_found *found);

/* Notes how the source is doing; `error` is NULL if well. Returns whether that is news. */
bool sw_found_set_health(sw_found *found, const sw_error *error);
sw_found_state sw_found_get_state(sw_found *found);

/* Both run under the lock. */
void sw_found_visit_targets(sw_found *found, void (*visit)(void *context, const sw_scrape_target *), void *context);
void sw_found_visit_problems(sw_found *found, void (*visit)(void *context, const sw_target_group *), void *context);

void sw_found_free(sw_found *found);
