#include "api/v1/timeline_json.h"

#include "base/clock.h"

typedef struct {
    sw_sum weight;
    size_t label_order;
    size_t group;
} ranked_group;

/* One point of one series. */
typedef struct {
    size_t group_rank;
    size_t name_rank;
    const sw_timeline_step *step;
    size_t position;
} series_point;

typedef struct {
    sw_timeline *timeline;
    const sw_timeline_view *view;
    const sw_timeline_style *style;
    sw_json_writer *json;
    SW_VEC(ranked_group) groups;
    SW_VEC(size_t) group_ranks;
    sw_key_set names; /* that get series, in the order of the totals' list */
    SW_VEC(series_point) points;
} reply;

static int compare_groups(const void *left, const void *right)
{
    const ranked_group *a = left;
    const ranked_group *b = right;
    return a->weight != b->weight ? SW_ORDER(b->weight, a->weight) : SW_ORDER(a->label_order, b->label_order);
}

static bool rank_groups(reply *out)
{
    const sw_timeline *timeline = out->timeline;
    size_t count = timeline->groups.count;
    size_t *order = sw_grouping_order(&timeline->grouping);
    bool ready = order && SW_VEC_EXTEND(&out->groups, count) && SW_VEC_EXTEND(&out->group_ranks, count + 1);
    for (size_t i = 0; ready && i < count; i++) {
        sw_sum weight = out->view->weigh(timeline->groups.items[order[i]], out->style);
        out->groups.items[i] = (ranked_group){.weight = weight, .label_order = i, .group = order[i]};
    }
    sw_free(order);
    SW_VEC_SORT(&out->groups, compare_groups);
    for (size_t i = 0; ready && i < count; i++)
        out->group_ranks.items[out->groups.items[i].group] = i;
    return ready;
}

static int compare_points(const void *left, const void *right)
{
    const series_point *a = left;
    const series_point *b = right;
    if (a->name_rank != b->name_rank)
        return SW_ORDER(a->name_rank, b->name_rank);
    if (a->group_rank != b->group_rank)
        return SW_ORDER(a->group_rank, b->group_rank);
    return SW_ORDER(a->step->time_ns, b->step->time_ns);
}

static bool gather_points(reply *out)
{
    const sw_timeline *timeline = out->timeline;
    const sw_timeline_view *view = out->view;
    sw_slice name;
    for (size_t i = 0; view->name_at && i < out->style->limit && view->name_at(timeline->total, i, &name); i++) {
        if (sw_key_set_add(&out->names, name) == SW_NO_KEY)
            return false;
    }
    for (size_t i = 0; i < timeline->steps.count; i++) {
        const sw_timeline_step *step = &timeline->steps.items[i];
        series_point point = {.group_rank = out->group_ranks.items[step->group], .step = step};
        if (!view->name_at && !SW_VEC_PUSH(&out->points, point))
            return false;
        for (; view->name_at && view->name_at(step->stats, point.position, &name); point.position++) {
            point.name_rank = sw_key_set_find(&out->names, name);
            if (point.name_rank != SW_NO_KEY && !SW_VEC_PUSH(&out->points, point))
                return false;
        }
    }
    SW_VEC_SORT(&out->points, compare_points);
    return true;
}

static void write_labels(const reply *out, size_t group)
{
    sw_labels_write(out->timeline->grouping.groups.keys.items[group], "labels", out->json);
}

static void write_groups(const reply *out)
{
    sw_json_open_array(out->json, "groups");
    for (size_t i = 0; i < out->groups.count; i++) {
        void *stats = out->timeline->groups.items[out->groups.items[i].group];
        sw_json_open_object(out->json, NULL);
        write_labels(out, out->groups.items[i].group);
        out->view->write_totals(stats, out->json);
        out->view->write_lists(stats, out->style, out->json);
        sw_json_close_object(out->json);
    }
    sw_json_close_array(out->json);
}

static void write_point(const reply *out, const series_point *point)
{
    sw_json_open_object(out->json, NULL);
    sw_json_put_real(out->json, "time", (double)((long double)point->step->time_ns / SW_SECOND));
    if (out->view->write_point)
        out->view->write_point(point->step->stats, point->position, out->json);
    else
        out->view->write_totals(point->step->stats, out->json);
    sw_json_close_object(out->json);
}

static void write_series(const reply *out)
{
    sw_json_put_integer(out->json, "step_ns", out->timeline->options.step_ns);
    sw_json_open_array(out->json, "series");
    for (size_t i = 0; i < out->points.count;) {
        const series_point *first = &out->points.items[i];
        sw_json_open_object(out->json, NULL);
        if (out->view->name_at)
            sw_json_put_string(out->json, "name", out->names.keys.items[first->name_rank]);
        write_labels(out, first->step->group);
        sw_json_open_array(out->json, "points");
        for (; i < out->points.count && out->points.items[i].name_rank == first->name_rank &&
               out->points.items[i].group_rank == first->group_rank;
             i++)
            write_point(out, &out->points.items[i]);
        sw_json_close_array(out->json);
        sw_json_close_object(out->json);
    }
    sw_json_close_array(out->json);
}

sw_status sw_timeline_write(sw_timeline *timeline, const sw_timeline_view *view, const sw_timeline_style *style,
                            sw_json_writer *json, sw_error *error)
{
    reply out = {.timeline = timeline, .view = view, .style = style, .json = json};
    bool ready = rank_groups(&out) && gather_points(&out);
    if (ready) {
        view->write_totals(timeline->total, json);
        if (view->aggregator->table == SW_TABLE_SPANS)
            sw_json_put_integer(json, "asynchronous_count", timeline->asynchronous_count);
        view->write_lists(timeline->total, style, json);
        if (timeline->options.by.count)
            write_groups(&out);
        if (timeline->options.step_ns)
            write_series(&out);
    }
    SW_VEC_FREE(&out.groups);
    SW_VEC_FREE(&out.group_ranks);
    SW_VEC_FREE(&out.points);
    sw_key_set_free(&out.names);
    return ready ? SW_OK : SW_FAIL_MEMORY(error);
}
