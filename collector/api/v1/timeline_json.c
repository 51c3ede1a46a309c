#include "api/v1/timeline_json.h"

#include "api/v1/query_json.h"
#include "base/clock.h"

typedef struct {
    const char *items;
    size_t count;
    size_t item_size;
    const sw_timeline_columns *columns;
} items;

static items items_of(const void *stats, const sw_timeline_list *list)
{
    /* Keyed tables differ only in the type of their items. */
    SW_KEYED_TABLE(char) table;
    memcpy(&table, (const char *)stats + list->offset, sizeof table);
    return (items){table.items, table.count, list->item_size, list->columns};
}

static const void *item_at(const items *all, size_t position)
{
    return all->items + position * all->item_size;
}

static sw_cell cell_at(const void *context, size_t row, size_t column)
{
    const items *all = context;
    return all->columns->cell(item_at(all, row), column);
}

static sw_status make_page(const items *all, const sw_listing *listing, sw_list_page *page, sw_error *error)
{
    return sw_list_page_make(&(sw_list_rows){all, all->count, all->columns->names, cell_at}, listing, page, error);
}

/* Without a page, it has the first items. */
static void write_list(const void *stats, const sw_timeline_list *list, size_t limit, const sw_list_page *page,
                       sw_json_writer *json)
{
    items all = items_of(stats, list);
    sw_json_put_integer(json, list->count_member, page ? page->total : all.count);
    sw_json_open_array(json, list->member);
    for (size_t i = 0; i < (page ? page->rows.count : SW_MIN(all.count, limit)); i++) {
        const void *item = item_at(&all, page ? page->rows.items[i] : i);
        sw_json_open_object(json, NULL);
        if (list->is_named)
            sw_json_put_string(json, "name", *(const sw_slice *)item);
        list->write(item, json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_lists(const void *stats, const sw_timeline_view *view, const sw_timeline_paging *paging,
                        const sw_list_page *page, sw_json_writer *json)
{
    for (const sw_timeline_list *list = view->lists; list->member; list++) {
        if (!paging->is_alone || list == paging->list)
            write_list(stats, list, paging->listing.limit, list == paging->list ? page : NULL, json);
    }
    if (view->write_more && !paging->is_alone)
        view->write_more(stats, paging->listing.limit, json);
}

static void write_groups(const sw_timeline *timeline, const sw_timeline_view *view, const sw_timeline_paging *paging,
                         const sw_list_page *page, sw_json_writer *json)
{
    sw_json_put_integer(json, "group_count", page ? page->total : timeline->groups.count);
    sw_json_open_array(json, "groups");
    for (size_t i = 0; i < (page ? page->rows.count : timeline->groups.count); i++) {
        const sw_timeline_group *group = &timeline->groups.items[page ? page->rows.items[i] : i];
        sw_json_open_object(json, NULL);
        sw_labels_write(group->labels, "labels", json);
        view->write_totals(group->stats, json);
        write_lists(group->stats, view, paging, NULL, json);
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

sw_status sw_timeline_write(const sw_timeline *timeline, const sw_timeline_view *view, const sw_timeline_paging *paging,
                            sw_json_writer *json, sw_error *error)
{
    items paged = paging->list ? items_of(timeline->total, paging->list)
                               : (items){(const char *)timeline->groups.items, timeline->groups.count,
                                         sizeof(sw_timeline_group), view->group_columns};
    sw_list_page page = {0};
    sw_status status = paged.columns ? make_page(&paged, &paging->listing, &page, error) : SW_OK;
    if (status == SW_OK) {
        view->write_totals(timeline->total, json);
        if (view->aggregator == &sw_span_aggregator)
            sw_json_put_integer(json, "asynchronous_count", timeline->asynchronous_count);
        write_lists(timeline->total, view, paging, paged.columns ? &page : NULL, json);
        if (timeline->spec.by.count)
            write_groups(timeline, view, paging, paging->list ? NULL : &page, json);
        if (timeline->spec.step_ns)
            write_series(timeline, view, json);
    }
    sw_list_page_free(&page);
    return status;
}
