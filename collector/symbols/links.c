#include "symbols/links.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "symbols/source_map/address.h"

#define HASH_DIGITS 8
#define FOLDERS_MAX 10
#define ANY_SERVICE "00000000"

typedef struct {
    char prefix[sizeof SW_LINK_PREFIX + 17];
    char service[HASH_DIGITS + 1];
    char folders[FOLDERS_MAX * HASH_DIGITS + 1];
} link_name;

static void put_hash(char *out, sw_slice text)
{
    (void)snprintf(out, HASH_DIGITS + 1, "%08" PRIx32, text.size ? (uint32_t)sw_checksum(text) : 0);
}

static bool make_name(const sw_map_link *link, link_name *name)
{
    *name = (link_name){0};
    sw_buffer whole = {0};
    sw_address_path(link->address, &whole);
    sw_slice path = sw_buffer_slice(&whole);
    sw_identity key = sw_identity_add(sw_identity_add((sw_identity){0}, link->release), sw_path_take_last(&path));
    (void)snprintf(name->prefix, sizeof name->prefix, SW_LINK_PREFIX "%016" PRIx64 "-", key.low);
    put_hash(name->service, link->service);
    for (size_t i = 0; i < FOLDERS_MAX && path.size; i++)
        put_hash(name->folders + i * HASH_DIGITS, sw_path_take_last(&path));
    bool made = !whole.failed;
    sw_buffer_free(&whole);
    return made;
}

sw_status sw_links_add(sw_blobs *blobs, sw_slice tenant, const sw_map_link *link, const sw_debug_id *id,
                       sw_error *error)
{
    link_name parts;
    if (!make_name(link, &parts))
        return SW_FAIL_MEMORY(error);
    char name[SW_BLOB_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s%s-%s-%s", parts.prefix, parts.service, id->text, parts.folders);
    return sw_blobs_put(blobs, (sw_blob_key){tenant, SW_BLOBS_SYMBOLS, name}, sw_text(""), error);
}

typedef struct {
    sw_debug_id id;
    int64_t arrival_ns;
    size_t shared_folders;
    bool is_same_path;
    bool is_foreign; /* it is another service's */
} candidate;

/* False if the link is of another path. */
static bool weigh(const sw_blob_info *link, const link_name *wanted, candidate *found)
{
    char service[HASH_DIGITS + 1];
    char folders[sizeof wanted->folders] = "";
    *found = (candidate){.arrival_ns = link->arrival_ns};
    if (sscanf(link->name + strlen(wanted->prefix), "%8[^-]-%40[^-]-%80s", service, found->id.text, folders) < 2)
        return false;
    size_t shared = SW_MIN(strlen(folders), strlen(wanted->folders));
    found->shared_folders = shared / HASH_DIGITS;
    found->is_same_path = strcmp(folders, wanted->folders) == 0;
    found->is_foreign = strcmp(service, ANY_SERVICE) != 0 && strcmp(service, wanted->service) != 0;
    return strncmp(folders, wanted->folders, shared) == 0;
}

static int compare_fit(const candidate *a, const candidate *b)
{
    int order = SW_ORDER(a->is_foreign, b->is_foreign);
    order = order ? order : SW_ORDER(b->is_same_path, a->is_same_path);
    return order ? order : SW_ORDER(b->shared_folders, a->shared_folders);
}

static int best_first(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    int order = compare_fit(a, b);
    order = order ? order : SW_ORDER(b->arrival_ns, a->arrival_ns);
    return order ? order : strcmp(a->id.text, b->id.text);
}

static sw_map_match match_of(const sw_map_link *wanted, const candidate *ranked, size_t at, size_t count)
{
    if (wanted->release.size == 0)
        return SW_MATCH_FILE;
    if (ranked[at].is_foreign)
        return SW_MATCH_POSSIBLE;
    if (ranked[at].is_same_path)
        return SW_MATCH_CERTAIN;
    /* Packages are full of files that are called what the application's are. */
    bool has_rival = at > 0 || (count > 1 && compare_fit(&ranked[0], &ranked[1]) == 0);
    return has_rival || sw_slice_contains(wanted->address, "node_modules") ? SW_MATCH_POSSIBLE : SW_MATCH_LIKELY;
}

sw_status sw_links_find(sw_blobs *blobs, sw_slice tenant, const sw_map_link *wanted, sw_linked_maps *found,
                        sw_error *error)
{
    link_name name;
    if (!make_name(wanted, &name))
        return SW_FAIL_MEMORY(error);
    sw_blob_list links = {0};
    SW_VEC(candidate) ranked = {0};
    sw_status status = sw_blobs_list(blobs, tenant, SW_BLOBS_SYMBOLS, name.prefix, &links, error);
    for (size_t i = 0; status == SW_OK && i < links.count; i++) {
        candidate each;
        if (weigh(&links.items[i], &name, &each) && !SW_VEC_PUSH(&ranked, each))
            status = SW_FAIL_MEMORY(error);
    }
    SW_VEC_SORT(&ranked, best_first);
    for (size_t i = 0; i < ranked.count && found->count < SW_LINKED_MAPS_MAX; i++) {
        found->items[found->count].id = ranked.items[i].id;
        found->items[found->count++].match = match_of(wanted, ranked.items, i, ranked.count);
    }
    SW_VEC_FREE(&links);
    SW_VEC_FREE(&ranked);
    return status;
}

sw_status sw_links_remove(sw_blobs *blobs, sw_slice tenant, const sw_debug_id *id, sw_error *error)
{
    sw_blob_list links = {0};
    sw_status status = sw_blobs_list(blobs, tenant, SW_BLOBS_SYMBOLS, SW_LINK_PREFIX, &links, error);
    for (size_t i = 0; status == SW_OK && i < links.count; i++) {
        if (strstr(links.items[i].name, id->text))
            status = sw_blobs_remove(blobs, (sw_blob_key){tenant, SW_BLOBS_SYMBOLS, links.items[i].name}, error);
    }
    SW_VEC_FREE(&links);
    return status;
}
