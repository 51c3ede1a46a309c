/* Groups of crashes as members of a reply. */
#include <stdlib.h>

#include "base/clock.h"
#include "crash/grouping/groups.h"
#include "model/crash_words.h"
#include "query/scan/grouping.h"

/* The position of the group's first tally, and through `count` how many it has. */
static size_t find_tallies(const sw_crash_tallies *tallies, uint32_t group, size_t *count)
{
    size_t low = 0;
    for (size_t high = tallies->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (tallies->items[middle].group < group)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < tallies->count && tallies->items[low + *count].group == group;)
        ++*count;
    return low;
}

static int compare_newest_first(const void *left, const void *right, void *releases)
{
    return sw_releases_compare(releases, (uint32_t)((const sw_crash_tally *)right)->key,
                               (uint32_t)((const sw_crash_tally *)left)->key);
}

static void write_releases(sw_crash_groups *groups, const sw_crash_group *group, sw_json_writer *json)
{
    sw_releases *releases = &groups->services.items[group->service].releases;
    size_t count = 0;
    size_t first = find_tallies(&groups->releases, group->number, &count);
    if (count)
        qsort_r(groups->releases.items + first, count, sizeof(sw_crash_tally), compare_newest_first, releases);
    sw_json_open_array(json, "releases");
    for (size_t i = first; i < first + count; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "version", releases->all.items[groups->releases.items[i].key - 1].version);
        sw_json_put_integer(json, "count", groups->releases.items[i].count);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_json_put_known(json, "first_release",
                      group->first_release ? releases->all.items[group->first_release - 1].version : sw_text(""));
    sw_json_put_bool(json, "new_in_release", group->is_new);
}

static void write_points(const sw_crash_groups *groups, const sw_crash_group *group, sw_json_writer *json)
{
    size_t count = 0;
    size_t first = find_tallies(&groups->points, group->number, &count);
    sw_json_open_array(json, "points");
    for (size_t i = first; i < first + count; i++) {
        sw_json_open_object(json, NULL);
        sw_json_put_real(json, "time", (double)((long double)groups->points.items[i].key / SW_SECOND));
        sw_json_put_integer(json, "count", groups->points.items[i].count);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_group(sw_crash_groups *groups, const sw_crash_group *group, sw_json_writer *json)
{
    const sw_crash_variant *variant = &groups->classifier.variants.items[group->variant];
    sw_identity_write(group->id, "id", json);
    sw_json_put_string(json, "title", variant->title);
    sw_json_put_integer(json, "count", group->count);
    sw_json_put_integer(json, "unhandled", group->unhandled);
    sw_json_put_integer(json, "instances", group->instances);
    sw_json_put_string(json, SW_SERVICE_LABEL, groups->services.items[group->service].name);
    sw_json_put_known(json, "name", variant->name);
    sw_json_put_known(json, "message", sw_buffer_slice(&group->latest.message));
    sw_crash_place_write(&variant->signature.top, json);
    sw_json_open_array(json, "signature");
    for (size_t i = 0; i < variant->signature.part_count; i++)
        sw_json_put_string(json, NULL, variant->signature.parts[i]);
    sw_json_close_array(json);
    sw_json_put_bool(json, "needs_symbols", variant->signature.needs_symbols);
    sw_json_put_bool(json, "unreadable", sw_slice_is(variant->name, SW_UNREADABLE_CRASH));
    sw_json_put_integer(json, "first_seen_ns", group->first_ns);
    sw_json_put_integer(json, "last_seen_ns", group->latest.time_ns);
    sw_crash_id_write(group->latest.id, "latest_crash", json);
    write_releases(groups, group, json);
    if (groups->options.step_ns)
        write_points(groups, group, json);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const sw_crash_group *a = left;
    const sw_crash_group *b = right;
    const int orders[] = {[SW_GROUPS_BY_COUNT] = SW_ORDER(b->count, a->count),
                          [SW_GROUPS_BY_LAST_SEEN] = SW_ORDER(b->latest.time_ns, a->latest.time_ns),
                          [SW_GROUPS_BY_FIRST_SEEN] = SW_ORDER(b->first_ns, a->first_ns)};
    int order = orders[*(const sw_crash_group_order *)context];
    order = order ? order : orders[SW_GROUPS_BY_LAST_SEEN];
    return order ? order : memcmp(&a->id, &b->id, sizeof a->id);
}

void sw_crash_groups_write(sw_crash_groups *groups, sw_crash_group_order order, size_t limit, sw_json_writer *json)
{
    if (groups->groups.count)
        qsort_r(groups->groups.items, groups->groups.count, sizeof(sw_crash_group), compare_groups, &order);
    sw_json_put_integer(json, "count", groups->count);
    sw_json_put_integer(json, "unhandled", groups->unhandled);
    sw_json_put_integer(json, "group_count", groups->groups.count);
    sw_json_open_array(json, "groups");
    for (size_t i = 0; i < groups->groups.count && i < limit; i++) {
        sw_json_open_object(json, NULL);
        write_group(groups, &groups->groups.items[i], json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

void sw_crash_group_write(sw_crash_groups *groups, sw_json_writer *json)
{
    write_group(groups, &groups->groups.items[0], json);
    sw_json_open_array(json, "crashes");
    for (size_t i = 0; i < groups->listed.count; i++) {
        const sw_listed_crash *crash = &groups->listed.items[i];
        sw_json_open_object(json, NULL);
        sw_crash_id_write(crash->id, "id", json);
        sw_json_put_integer(json, "time_ns", crash->time_ns);
        sw_labels_write(sw_buffer_slice(&crash->labels), "labels", json);
        sw_json_put_known(json, "message", sw_buffer_slice(&crash->message));
        sw_json_put_bool(json, "handled", crash->handled);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}
