/* What is to be asked of symbol servers, and when: each tenant's builds and source files that were found missing.
 *
 * An entry is due at once, and after each miss or failure later than the time before. It is tried for as long as it
 * has been wanted within a day. Tenants take turns, and each has room of its own. The caller holds a lock. */
#pragma once

#include "base/id_map.h"
#include "base/key_set.h"
#include "symbols/symbol_store.h"

#define SW_WANTED_PER_TENANT_MAX 8192

typedef enum {
    SW_FETCH_FOUND,
    SW_FETCH_MISSING, /* no server has it */
    SW_FETCH_REFUSED, /* one has a file that is of no use */
    SW_FETCH_FAILED,  /* one gave no answer, or memory was short */
    SW_FETCH_OUTCOMES,
} sw_fetch_outcome;

typedef struct {
    uint64_t key;
    sw_wanted_kind kind;
    char *build_id; /* one allocation with `name` */
    const char *name;
    int64_t wanted_ns;
    int64_t tried_ns;
    int64_t due_ns;         /* INT64_MAX while it is being tried, and once it is found */
    uint64_t found_version; /* of the build's symbols when it was found, or 0 */
    uint32_t tries;         /* in a row, with the same outcome */
    sw_fetch_outcome outcome;
    bool is_taken;
} sw_wanted_entry;

typedef struct {
    SW_VEC(sw_wanted_entry) entries;
    sw_id_map numbers; /* by key: from 1 */
    int64_t due_ns;    /* no entry is due before */
    int64_t may_prune_ns;
} sw_tenant_wants;

/* A zeroed one is empty. */
typedef struct {
    sw_key_set tenant_names;
    SW_VEC(sw_tenant_wants) tenants;
    size_t turn;
    size_t count;
} sw_wanted_list;

/* The entry, until the next call; NULL if there is no room. */
const sw_wanted_entry *sw_wanted_note(sw_wanted_list *list, const sw_wanted *wanted, int64_t now_ns);

typedef struct {
    sw_wanted wanted; /* its text lasts until it is settled */
    uint64_t found_version;
    size_t tenant;
    uint64_t key;
} sw_wanted_turn;

/* False if nothing is due. */
bool sw_wanted_take(sw_wanted_list *list, int64_t now_ns, sw_wanted_turn *turn);
void sw_wanted_settle(sw_wanted_list *list, const sw_wanted_turn *turn, sw_fetch_outcome outcome, int64_t now_ns);

void sw_wanted_list_free(sw_wanted_list *list);
