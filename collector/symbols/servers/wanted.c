#include "symbols/servers/wanted.h"

#include "base/clock.h"
#include "base/hash.h"

#define WANTED_FOR SW_DAY
/* A full list forgets what has not been wanted for this long. It keeps the rest, or a flood would undo the back-off. */
#define KEPT_WHEN_FULL SW_HOUR
/* What was found may have been deleted since. */
#define RECHECK_INTERVAL SW_MINUTE

/* A miss starts short because a server often gets a release's files just after the release has started. */
static const struct {
    int64_t first_ns, longest_ns;
} pauses[SW_FETCH_OUTCOMES] = {
    [SW_FETCH_MISSING] = {30 * SW_SECOND, 6 * SW_HOUR},
    [SW_FETCH_REFUSED] = {10 * SW_MINUTE, SW_DAY},
    [SW_FETCH_FAILED] = {2 * SW_SECOND, SW_HOUR},
};

static void prune(sw_wanted_list *list, sw_tenant_wants *tenant, int64_t now_ns)
{
    tenant->may_prune_ns = now_ns + SW_MINUTE;
    sw_id_map numbers = {0};
    bool good = true;
    for (size_t i = 0; good && i < tenant->entries.count; i++) {
        const sw_wanted_entry *entry = &tenant->entries.items[i];
        if (entry->is_taken || now_ns - entry->wanted_ns < KEPT_WHEN_FULL)
            good = sw_id_map_set(&numbers, entry->key, (uint32_t)sw_id_map_count(&numbers) + 1);
    }
    if (!good) {
        sw_id_map_free(&numbers);
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < tenant->entries.count; i++) {
        if (sw_id_map_get(&numbers, tenant->entries.items[i].key))
            tenant->entries.items[kept++] = tenant->entries.items[i];
        else
            sw_free(tenant->entries.items[i].build_id);
    }
    list->count -= tenant->entries.count - kept;
    tenant->entries.count = kept;
    sw_id_map_free(&tenant->numbers);
    tenant->numbers = numbers;
}

static sw_wanted_entry *add(sw_wanted_list *list, sw_tenant_wants *tenant, const sw_wanted *wanted, uint64_t key,
                            int64_t now_ns)
{
    if (tenant->entries.count == SW_WANTED_PER_TENANT_MAX && now_ns >= tenant->may_prune_ns)
        prune(list, tenant, now_ns);
    if (tenant->entries.count == SW_WANTED_PER_TENANT_MAX || !SW_VEC_RESERVE(&tenant->entries, 1))
        return NULL;
    char *text = sw_alloc(wanted->build_id.size + wanted->name.size + 2, 1);
    if (!text || !sw_id_map_set(&tenant->numbers, key, (uint32_t)tenant->entries.count + 1)) {
        sw_free(text);
        return NULL;
    }
    char *name = text + wanted->build_id.size + 1;
    memcpy(text, wanted->build_id.data, wanted->build_id.size);
    if (wanted->name.size)
        memcpy(name, wanted->name.data, wanted->name.size);
    list->count++;
    sw_wanted_entry *entry = &tenant->entries.items[tenant->entries.count++];
    *entry = (sw_wanted_entry){.key = key, .kind = wanted->kind, .build_id = text, .name = name, .due_ns = now_ns};
    return entry;
}

const sw_wanted_entry *sw_wanted_note(sw_wanted_list *list, const sw_wanted *wanted, int64_t now_ns)
{
    size_t position = SW_VEC_EXTEND(&list->tenants, list->tenant_names.keys.count + 1)
                          ? sw_key_set_add(&list->tenant_names, wanted->tenant)
                          : SW_NO_KEY;
    if (position == SW_NO_KEY)
        return NULL;
    sw_tenant_wants *tenant = &list->tenants.items[position];
    sw_identity identity = sw_identity_add((sw_identity){.low = wanted->kind}, wanted->build_id);
    uint64_t key = sw_identity_add(identity, wanted->name).low;
    uint32_t number = sw_id_map_get(&tenant->numbers, key);
    sw_wanted_entry *entry = number ? &tenant->entries.items[number - 1] : add(list, tenant, wanted, key, now_ns);
    if (!entry)
        return NULL;
    entry->wanted_ns = now_ns;
    if (!entry->is_taken && entry->outcome == SW_FETCH_FOUND && now_ns - entry->tried_ns >= RECHECK_INTERVAL)
        entry->due_ns = SW_MIN(entry->due_ns, now_ns);
    tenant->due_ns = SW_MIN(tenant->due_ns, entry->due_ns);
    return entry;
}

/* Somebody is looking at the page that wants a source file, so those go first. */
static sw_wanted_entry *first_due(sw_tenant_wants *tenant, int64_t now_ns)
{
    sw_wanted_entry *first = NULL;
    tenant->due_ns = INT64_MAX;
    for (size_t i = 0; i < tenant->entries.count; i++) {
        sw_wanted_entry *entry = &tenant->entries.items[i];
        if (now_ns - entry->wanted_ns > WANTED_FOR)
            continue;
        tenant->due_ns = SW_MIN(tenant->due_ns, entry->due_ns);
        if (entry->due_ns <= now_ns &&
            (!first || (entry->kind == first->kind ? entry->due_ns < first->due_ns : entry->kind == SW_WANTED_SOURCE)))
            first = entry;
    }
    return first;
}

bool sw_wanted_take(sw_wanted_list *list, int64_t now_ns, sw_wanted_turn *turn)
{
    for (size_t left = list->tenant_names.keys.count; left; left--) {
        size_t position = list->turn++ % list->tenant_names.keys.count;
        sw_tenant_wants *tenant = &list->tenants.items[position];
        sw_wanted_entry *entry = tenant->due_ns <= now_ns ? first_due(tenant, now_ns) : NULL;
        if (!entry)
            continue;
        entry->is_taken = true;
        entry->due_ns = INT64_MAX;
        *turn = (sw_wanted_turn){.wanted = {entry->kind, list->tenant_names.keys.items[position],
                                            sw_text(entry->build_id), sw_text(entry->name)},
                                 .found_version = entry->found_version,
                                 .tenant = position,
                                 .key = entry->key};
        return true;
    }
    return false;
}

void sw_wanted_settle(sw_wanted_list *list, const sw_wanted_turn *turn, sw_fetch_outcome outcome, int64_t now_ns)
{
    sw_tenant_wants *tenant = &list->tenants.items[turn->tenant];
    sw_wanted_entry *entry = &tenant->entries.items[sw_id_map_get(&tenant->numbers, turn->key) - 1];
    entry->tries = outcome == entry->outcome ? entry->tries + 1 : 1;
    entry->outcome = outcome;
    entry->is_taken = false;
    entry->tried_ns = now_ns;
    entry->found_version = outcome == SW_FETCH_FOUND ? turn->found_version : 0;
    if (outcome != SW_FETCH_FOUND)
        entry->due_ns =
            now_ns + SW_MIN(pauses[outcome].first_ns << SW_MIN(entry->tries - 1, 16), pauses[outcome].longest_ns);
    tenant->due_ns = SW_MIN(tenant->due_ns, entry->due_ns);
}

void sw_wanted_list_free(sw_wanted_list *list)
{
    for (size_t i = 0; i < list->tenants.count; i++) {
        sw_tenant_wants *tenant = &list->tenants.items[i];
        for (size_t at = 0; at < tenant->entries.count; at++)
            sw_free(tenant->entries.items[at].build_id);
        SW_VEC_FREE(&tenant->entries);
        sw_id_map_free(&tenant->numbers);
    }
    SW_VEC_FREE(&list->tenants);
    sw_key_set_free(&list->tenant_names);
}
