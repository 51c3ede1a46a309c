#include "api/v1/profile_json.h"

#include "base/clock.h"
#include "query/list/listing.h"

static void write_node(const sw_flame *flame, const sw_flame_node *node, sw_json_writer *json)
{
    const sw_profile *profile = flame->profile;
    sw_json_open_object(json, NULL);
    if (node->depth) {
        sw_code_frame_write(profile, node->code_frame, json);
        sw_json_put_integer(json, "parent", node->parent);
    } else {
        sw_json_put_string(json, "name", flame->root_name);
        sw_json_put_null(json, "parent");
    }
    sw_json_put_integer(json, "depth", node->depth);
    const sw_flame_sums *sums = &node->sums[SW_CANDIDATE];
    sw_json_put_integer(json, "self", sw_profile_scale(profile, sums->self));
    sw_json_put_integer(json, "total", sw_profile_scale(profile, sums->total));
    sw_json_put_integer(json, "cut_value", sw_profile_scale(profile, sums->cut));
    sw_json_put_integer(json, "cut_nodes", node->cut_nodes);
    if (flame->base) {
        sums = &node->sums[SW_BASE];
        sw_json_put_integer(json, "base_self", sw_sum_divide(sums->self, flame->base->divisor));
        sw_json_put_integer(json, "base_total", sw_sum_divide(sums->total, flame->base->divisor));
        sw_json_put_integer(json, "base_cut_value", sw_sum_divide(sums->cut, flame->base->divisor));
    }
    sw_json_close_object(json);
}

void sw_flame_write(const sw_flame *flame, sw_json_writer *json)
{
    sw_json_put_integer(json, "total", sw_profile_scale(flame->profile, flame->profile->total));
    if (flame->base)
        sw_json_put_integer(json, "base_total", sw_sum_divide(flame->base->total, flame->base->divisor));

    sw_sum cut_values[SW_SIDES] = {0};
    size_t cut_nodes = 0;
    sw_json_open_array(json, "nodes");
    for (size_t i = 0; i < flame->nodes.count; i++) {
        const sw_flame_node *node = &flame->nodes.items[i];
        write_node(flame, node, json);
        cut_nodes += node->cut_nodes;
        for (size_t side = 0; side < SW_SIDES; side++)
            cut_values[side] += node->sums[side].cut;
    }
    sw_json_close_array(json);

    sw_json_open_object(json, "cut");
    sw_json_put_integer(json, "nodes", cut_nodes);
    sw_json_put_integer(json, "value", sw_profile_scale(flame->profile, cut_values[SW_CANDIDATE]));
    if (flame->base)
        sw_json_put_integer(json, "base_value", sw_sum_divide(cut_values[SW_BASE], flame->base->divisor));
    sw_json_close_object(json);
}

void sw_lines_write(const sw_profile *profile, const sw_lines *lines, const sw_list_page *page, sw_json_writer *json)
{
    const sw_symbols *symbols = &profile->interner.symbols;
    if (lines->function_count)
        sw_json_put_string(json, "name", lines->name);
    else
        sw_json_put_null(json, "name");
    sw_json_put_integer(json, "function_count", lines->function_count);
    sw_json_put_integer(json, "self", lines->self);
    sw_json_put_integer(json, "total", lines->total);
    sw_json_put_integer(json, "line_count", page->total);
    sw_json_open_array(json, "lines");
    for (size_t i = 0; i < page->rows.count; i++) {
        const sw_top_entry *entry = &lines->entries.items[page->rows.items[i]];
        const sw_code_frame *frame = &symbols->code_frames.items[entry->code_frame];
        const sw_function *function = &symbols->functions.items[frame->function];
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "file", sw_symbols_string(symbols, function->file));
        if (frame->line)
            sw_json_put_integer(json, "line", frame->line);
        else
            sw_json_put_null(json, "line");
        if (function->start_line)
            sw_json_put_integer(json, "function_line", function->start_line);
        if (function->start_column)
            sw_json_put_integer(json, "function_column", function->start_column);
        sw_json_put_integer(json, "self", entry->self);
        sw_json_put_integer(json, "total", entry->total);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

static void write_point(const sw_series *series, const sw_series_point *point, sw_json_writer *json)
{
    sw_json_open_object(json, NULL);
    if (point->start_ns % SW_SECOND == 0)
        sw_json_put_integer(json, "time", point->start_ns / SW_SECOND);
    else
        sw_json_put_real(json, "time", (double)((long double)point->start_ns / SW_SECOND));
    if (series->type.kind == SW_KIND_LEVEL) {
        sw_json_put_integer(json, "value", sw_sum_divide(point->value, point->covered_ns));
        sw_json_put_null(json, "rate");
    } else {
        sw_json_put_integer(json, "value", point->value);
        sw_json_put_real(json, "rate", sw_series_point_rate(&series->points, point));
    }
    sw_json_close_object(json);
}

void sw_series_write(const sw_series *series, sw_json_writer *json)
{
    sw_type_write(&series->type, json);
    sw_json_put_integer(json, "step_ns", series->points.step_ns);
    sw_json_put_bool(json, "timed", series->points.has_times);
    sw_json_put_integer(json, "series_count", series->count);
    sw_json_open_array(json, "series");
    for (size_t i = 0; i < series->runs.count; i++) {
        const sw_series_run *run = &series->runs.items[i];
        sw_json_open_object(json, NULL);
        sw_labels_write(run->labels, "labels", json);
        sw_json_put_integer(json, "total", run->total);
        sw_json_open_array(json, "points");
        for (size_t at = run->first; at < run->end; at++)
            write_point(series, &series->points.points.items[at], json);
        sw_json_close_array(json);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

void sw_breakdown_write(const sw_breakdown *breakdown, sw_json_writer *json)
{
    sw_type_write(&breakdown->series.type, json);
    sw_json_put_integer(json, "group_count", breakdown->page.total);
    sw_json_open_array(json, "groups");
    for (size_t i = 0; i < breakdown->page.rows.count; i++) {
        const sw_series_run *run = &breakdown->series.runs.items[breakdown->page.rows.items[i]];
        sw_json_open_object(json, NULL);
        sw_labels_write(run->labels, "labels", json);
        sw_json_put_integer(json, "total", run->total);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
}

void sw_heat_map_write(const sw_heat_map *map, sw_json_writer *json)
{
    sw_type_write(&map->series.type, json);
    sw_json_put_bool(json, "timed", map->series.points.has_times);
    sw_json_put_integer(json, "time", map->start_ns / SW_SECOND);
    sw_json_put_integer(json, "column_ns", map->column_ns);
    sw_json_put_integer(json, "cell_ns", map->series.points.step_ns);
    sw_json_put_integer(json, "total", map->total);
    sw_json_put_integer(json, "max", map->largest);
    sw_json_open_array(json, "columns");
    for (size_t first = 0; first < map->cells.count; first += map->rows) {
        sw_json_open_array(json, NULL);
        for (size_t row = 0; row < map->rows; row++)
            sw_json_put_integer(json, NULL, map->cells.items[first + row]);
        sw_json_close_array(json);
    }
    sw_json_close_array(json);
}

void sw_type_set_write(const sw_type_set *types, size_t limit, sw_json_writer *json)
{
    sw_buffer spelling = {0};
    sw_json_open_array(json, "types");
    for (size_t i = 0; i < types->choices.count && i < limit; i++) {
        const sw_type_choice *choice = &types->choices.items[i];
        spelling.size = 0;
        sw_type_set_spell(types, i, &spelling);
        sw_json_open_object(json, NULL);
        sw_json_put_string(json, "type", sw_buffer_slice(&spelling));
        sw_json_put_string(json, "name", choice->type.name);
        sw_json_put_string(json, "unit", choice->type.unit);
        sw_json_put_text(json, "kind", sw_type_kind_name(choice->type.kind));
        sw_json_put_string(json, "profile", choice->profile);
        sw_json_put_integer(json, "uploads", choice->uploads);
        sw_json_close_object(json);
    }
    sw_json_close_array(json);
    sw_json_put_integer(json, "count", types->choices.count);
    json->out->failed |= spelling.failed;
    sw_buffer_free(&spelling);
}

void sw_key_set_write(const sw_key_set *set, const char *member, const char *count_member, sw_slice search,
                      size_t limit, sw_json_writer *json)
{
    sw_list_search finder;
    sw_list_search_begin(&finder, search);
    size_t count = 0;
    sw_json_open_array(json, member);
    for (size_t i = 0; search.size && i < set->keys.count; i++) {
        if (sw_slice_equal(set->keys.items[i], search) && count++ < limit)
            sw_json_put_string(json, NULL, search);
    }
    for (size_t i = 0; i < set->keys.count; i++) {
        sw_slice key = set->keys.items[i];
        bool is_written = search.size && sw_slice_equal(key, search);
        if (!is_written && sw_list_search_finds(&finder, sw_cell_text(key)) && count++ < limit)
            sw_json_put_string(json, NULL, key);
    }
    sw_json_close_array(json);
    sw_json_put_integer(json, count_member, count);
    sw_error error;
    json->out->failed |= sw_list_search_end(&finder, &error) != SW_OK;
}
