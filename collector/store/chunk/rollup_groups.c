#include "store/chunk/rollup_groups.h"

#include "base/key_set.h"
#include "model/labels.h"

#define GROUPS_MAX 64
/* Each costs a pass over the series. */
#define LABELS_TRIED_MAX 32

typedef struct {
    sw_slice name;
    size_t value_count; /* being absent is a value too */
    size_t series_count;
} candidate;

typedef struct {
    const sw_slice *series;
    size_t series_count;
    SW_VEC(candidate) candidates;
    sw_key_set names;
    sw_key_set keys;
    sw_buffer key;
    uint32_t *split; /* by series */
} chooser;

/* Numbers the pair among `keys`. */
static size_t add_pair(chooser *choice, size_t number, sw_slice value)
{
    sw_buffer_clear(&choice->key);
    sw_buffer_put_varint(&choice->key, number);
    sw_buffer_put(&choice->key, value);
    return choice->key.failed ? SW_NO_KEY : sw_key_set_add(&choice->keys, sw_buffer_slice(&choice->key));
}

static bool count_value(chooser *choice, sw_label label)
{
    size_t number = sw_key_set_add(&choice->names, label.name);
    if (number == SW_NO_KEY || !SW_VEC_EXTEND(&choice->candidates, number + 1))
        return false;
    candidate *own = &choice->candidates.items[number];
    own->name = label.name;
    own->series_count++;
    if (own->value_count > GROUPS_MAX)
        return true;
    size_t known = choice->keys.keys.count;
    size_t pair = add_pair(choice, number, label.value);
    own->value_count += pair == known;
    return pair != SW_NO_KEY;
}

static int by_fewest_values(const void *a, const void *b)
{
    const candidate *left = a;
    const candidate *right = b;
    int order = SW_ORDER(left->value_count, right->value_count);
    return order ? order : sw_slice_compare(left->name, right->name);
}

static bool list_candidates(chooser *choice)
{
    for (size_t i = 0; i < choice->series_count; i++) {
        sw_label label;
        for (sw_cursor at = sw_cursor_over(choice->series[i]); sw_labels_next(&at, &label);) {
            if (!count_value(choice, label))
                return false;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < choice->candidates.count; i++) {
        candidate next = choice->candidates.items[i];
        next.value_count += next.series_count < choice->series_count;
        if (next.value_count > 1 && next.value_count <= GROUPS_MAX)
            choice->candidates.items[kept++] = next;
    }
    choice->candidates.count = kept;
    SW_VEC_SORT(&choice->candidates, by_fewest_values);
    return true;
}

static size_t choose(chooser *choice, uint32_t *groups)
{
    size_t group_count = 1;
    size_t count_max = SW_MIN((choice->series_count + 1) / 2, GROUPS_MAX);
    for (size_t i = 0; i < SW_MIN(choice->candidates.count, LABELS_TRIED_MAX); i++) {
        sw_key_set_free(&choice->keys);
        choice->keys = (sw_key_set){0};
        for (size_t series = 0; series < choice->series_count && choice->keys.keys.count <= count_max; series++) {
            sw_slice value = sw_labels_find(choice->series[series], choice->candidates.items[i].name);
            size_t group = add_pair(choice, groups[series], value);
            if (group == SW_NO_KEY)
                return 0;
            choice->split[series] = (uint32_t)group;
        }
        if (choice->keys.keys.count > count_max)
            continue;
        group_count = choice->keys.keys.count;
        memcpy(groups, choice->split, choice->series_count * sizeof *groups);
    }
    return group_count;
}

size_t sw_rollup_groups_choose(const sw_slice *series, size_t series_count, uint32_t *groups)
{
    chooser choice = {.series = series, .series_count = series_count, .split = sw_alloc(series_count, sizeof *groups)};
    memset(groups, 0, series_count * sizeof *groups);
    size_t group_count = choice.split && list_candidates(&choice) ? choose(&choice, groups) : 0;
    SW_VEC_FREE(&choice.candidates);
    sw_key_set_free(&choice.names);
    sw_key_set_free(&choice.keys);
    sw_buffer_free(&choice.key);
    sw_free(choice.split);
    return group_count;
}
