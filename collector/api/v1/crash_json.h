/* Crashes and their groups in replies. Each function writes members of the open object. */
#pragma once

#include "crash/detail.h"
#include "crash/grouping/groups.h"
#include "encoding/json/writer.h"

/* The totals, and `limit` of them from `offset` as "groups". */
void sw_crash_groups_write(const sw_crash_groups *groups, size_t offset, size_t limit, sw_json_writer *json);

/* The first group, and its "crashes" from `offset`. */
void sw_crash_group_write(const sw_crash_groups *groups, size_t offset, sw_json_writer *json);

/* A group's id, and what people have said of it. */
void sw_group_decision_write(sw_identity id, const sw_group_decision *decision, sw_json_writer *json);

void sw_crash_detail_write(const sw_crash_detail *detail, sw_json_writer *json);
