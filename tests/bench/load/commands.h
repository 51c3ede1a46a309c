/* The load generator's commands. Each adds its findings to the reply. docs/internals/performance.md defines the loads.
 */
#pragma once

#include "population.h"

/* Each instance uploads this often. */
#define UPLOAD_INTERVAL_NS INT64_C(10000000000)

typedef struct {
    const char *pack_path;
    const population *services;
    size_t count; /* uploads for the fleet load, records for the timeline load */
    size_t instance_count;
    int64_t start_ns; /* also the seed */
    size_t copies;    /* for the wide load: a fleet in which each service stands for this many, all named differently */
    int64_t pause_ns; /* in a fleet, from the end of an instance's upload to its next */
} load_plan;

void make_real_load(const load_plan *plan, sw_json_writer *reply);
void make_fleet_load(const load_plan *plan, sw_json_writer *reply);
void make_timeline_load(const load_plan *plan, sw_json_writer *reply);

typedef struct {
    const char *pack_path;
    const char *host;
    const char *port;
    size_t connection_count;
    /* Uploads a second, each timed from when it was due. With 0, each connection sends as soon as it is answered. */
    size_t rate;
    bool insists; /* an upload that gets 503 is counted and sent again */
} send_plan;

/* Ends the process if any upload gets an answer other than 200. */
void send_load(const send_plan *plan, sw_json_writer *reply);

typedef struct {
    service *source;
    int64_t start_ns; /* of the day; also the seed */
    size_t day;       /* its number in the month, from 0 */
    size_t minutes;   /* only so many are sent, at the day's end */
    size_t connection_count;
    const char *host;
    char **ports; /* each server gets every upload */
    size_t port_count;
} month_plan;

/* Makes one day of the month load while it sends it. Adds "cpu_ns", the total of each CPU profile in order of time. */
void send_month_day(const month_plan *plan, sw_json_writer *reply);

/* The CPU time that libdeflate takes for a body, over up to `count_max` of them, spread evenly. */
void time_inflating(const char *pack_path, size_t count_max, sw_json_writer *reply);
