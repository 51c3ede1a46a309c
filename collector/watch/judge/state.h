/* What is remembered about a service between passes: the messages of schema/watch.proto, on the collector's account. */
#pragma once

#include "base/clock.h"
#include "query/scan/intervals.h"
#include "watch.pb-c.h"
#include "watch/finding.h"

/* For each service. Past the first the longest silent is forgotten, and past the second nothing more is opened. */
#define SW_POPULATIONS_MAX 256
#define SW_OPEN_CASES_MAX 50

typedef Sw__Watch__Service sw_watched;
typedef Sw__Watch__Population sw_population;
typedef Sw__Watch__Case sw_case;
typedef Sw__Watch__Norm sw_norm;

/* A message that owns all it points at, for sw_state_free. NULL when memory runs out. */
void *sw_state_copy(const void *message);
void sw_state_free(void *message);

/* Appends a copy of the message to a repeated field, and gives the copy. NULL when memory runs out. */
#define SW_STATE_APPEND(owner, field, message) \
    sw_state_append(&(owner)->n_##field, (void ***)&(owner)->field, (message))
void *sw_state_append(size_t *count, void ***items, const void *message);

/* Frees one message of a repeated field. The others keep their order. */
#define SW_STATE_REMOVE(owner, field, index) sw_state_remove(&(owner)->n_##field, (void **)(owner)->field, (index))
void sw_state_remove(size_t *count, void **items, size_t index);

/* The ranges that are due to one judge: few, in order, and far apart. Near ones are joined. */
typedef struct {
    size_t *count;
    int64_t **bounds;
} sw_due;

#define SW_DUE(service, field) ((sw_due){&(service)->n_##field, &(service)->field})

/* False when memory runs out. */
bool sw_due_add(sw_due due, sw_range range);

/* The earliest. False if there is none. */
bool sw_due_first(sw_due due, sw_range *range);

/* Removes all that lies before the time. */
void sw_due_settle(sw_due due, int64_t until_ns);

/* Removes all that lies outside the range. */
void sw_due_confine(sw_due due, sw_range range);

/* For a service that was read back. Drops what no judge wrote, since judges index tables by it and add up its times. */
void sw_watched_drop_unsound(sw_watched *service);

bool sw_same_environment(const sw_population *a, const sw_population *b);
bool sw_same_population(const sw_population *a, const sw_population *b);

/* Its labels that are set, with the service's. There are at most three. */
size_t sw_population_labels(const sw_population *population, const char *service, sw_label *labels);

static inline sw_slice sw_case_key(const sw_case *item)
{
    return sw_slice_of(item->key.data, item->key.len);
}

/* Adds a copy, unless its cause is known or too many are open. Old cases that are over make room. */
sw_status sw_case_open(sw_watched *service, const sw_case *item, sw_error *error);

/* Notes that data up to this time still shows it. */
void sw_case_confirm(sw_case *item, int64_t seen_ns);
void sw_case_close(sw_case *item, int64_t over_ns);

/* Whether it lasted at some time in the range. */
bool sw_case_touches(const sw_case *item, sw_range range);
