/* The results of the queries over samples as JSON. Each call writes members of the open object. */
#pragma once

#include "api/v1/query_json.h"
#include "query/profile/breakdown.h"
#include "query/profile/heat_map.h"
#include "query/profile/profile_view.h"
#include "query/profile/series.h"

/* "total", "nodes" and "cut". */
void sw_flame_write(const sw_flame *flame, sw_json_writer *json);

/* What was found, its "self" and "total", and a page of its "lines". */
void sw_lines_write(const sw_profile *profile, const sw_lines *lines, const sw_list_page *page, sw_json_writer *json);

/* The type, "step_ns", "series_count" and "series". */
void sw_series_write(const sw_series *series, sw_json_writer *json);

/* The type, "group_count" and "groups". */
void sw_breakdown_write(const sw_breakdown *breakdown, sw_json_writer *json);

/* The type, the grid and "columns". */
void sw_heat_map_write(const sw_heat_map *map, sw_json_writer *json);

/* "types", at most `limit` of them; and their "count". */
void sw_type_set_write(const sw_type_set *types, size_t limit, sw_json_writer *json);

/* At most `limit` of the keys in which `search` is found, and the number of them all. One that equals it is first. */
void sw_key_set_write(const sw_key_set *set, const char *member, const char *count_member, sw_slice search,
                      size_t limit, sw_json_writer *json);
