#include "api/v1/timeline_json.h"

#include "api/v1/query_json.h"
#include "base/clock.h"

static void write_groups(const sw_timeline *timeline, const sw_timeline_view *view, sw_json_writer *json)
{
    sw_json_open_array(json, "groups");
    for (size_t i = 0; i < timeline->groups.count; i++) {
        const sw_timeline_group *group = &timeline->groups.items[i];
        sw_json_open_object(json, NULL);
        sw_labels_write(group->labels, "labels", json);
        view->write_totals(group->stats, json);
        view->write_lists(group->stats, timeline->spec.limit, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_series(const sw_timeline *timeline, const sw_timeline_view *view, sw_json_writer *json)
{
    const sw_timeline_point *points = timeline->points.items;
    size_t count = timeline->points.count;
    sw_json_put_integer(json, "step_ns", timeline->spec.step_ns);
    sw_json_open_array(json, "series");
    for (size_t i = 0; i < count;) {
        const sw_timeline_point *first = &points[i];
        sw_json_open_object(json, NULL);
        if (view->write_point)
            sw_json_put_string(json, "name", timeline->series_names.keys.items[first->name_rank]);
        sw_labels_write(first->step->group.labels, "labels", json);
        sw_json_open_array(json, "points");
        for (; i < count && points[i].name_rank == first->name_rank && points[i].group_rank == first->group_rank; i++) {
            const sw_timeline_step *step = points[i].step;
            sw_json_open_object(json, NULL);
            sw_json_put_real(json, "time", (double)((long double)step->time_ns / SW_SECOND));
            if (view->write_point)
                view->write_point(step->group.stats, points[i].position, json);
            else
                view->write_totals(step->group.stats, json);
            sw_json_close_object(json);
        }
        sw_json_close_array(json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

void sw_timeline_write(const sw_timeline *timeline, const sw_timeline_view *view, sw_json_writer *json)
{
    view->write_totals(timeline->total, json);
    if (view->aggregator == &sw_span_aggregator)
        sw_json_put_integer(json, "asynchronous_count", timeline->asynchronous_count);
    view->write_lists(timeline->total, timeline->spec.limit, json);
    if (timeline->spec.by.count)
        write_groups(timeline, view, json);
    if (timeline->spec.step_ns)
        write_series(timeline, view, json);
}
