/* stackwell-load makes and sends the benchmark's loads. tests/bench/run.py drives it. */
#include <errno.h>
#include <stdlib.h>

#include "commands.h"

static const char usage[] =
    "usage: stackwell-load real     PACK SERVICE=FILE...\n"
    "       stackwell-load fleet    PACK UPLOADS INSTANCES START_UNIX_NS SERVICE=FILE...\n"
    "       stackwell-load wide     PACK UPLOADS INSTANCES START_UNIX_NS COPIES PAUSE_NS SERVICE=FILE...\n"
    "       stackwell-load timeline PACK RECORDS INSTANCES START_UNIX_NS SERVICE=FILE...\n"
    "       stackwell-load send     PACK HOST PORT CONNECTIONS UPLOADS_PER_SECOND\n"
    "       stackwell-load insist   PACK HOST PORT CONNECTIONS UPLOADS_PER_SECOND\n"
    "       stackwell-load month    DAY START_UNIX_NS MINUTES CONNECTIONS HOST PORT... -- SERVICE=FILE...\n"
    "       stackwell-load inflate  PACK BODIES";

static int64_t parse_number(const char *text, int64_t least)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < least)
        die("expected a whole number from %d up, not %s", (int)least, text);
    return number;
}

static void make_load(void (*make)(const load_plan *, sw_json_writer *), load_plan plan, char **files, int file_count,
                      sw_json_writer *reply)
{
    population services = {0};
    population_read(&services, files, (size_t)file_count);
    plan.services = &services;
    make(&plan, reply);
    population_write_sums(&services, reply);
    population_free(&services);
}

static void send_month(char **arguments, size_t count, sw_json_writer *reply)
{
    month_plan plan = {.day = (size_t)parse_number(arguments[0], 0),
                       .start_ns = parse_number(arguments[1], 0),
                       .minutes = (size_t)parse_number(arguments[2], 1),
                       .connection_count = (size_t)parse_number(arguments[3], 1),
                       .host = arguments[4],
                       .ports = arguments + 5};
    while (5 + plan.port_count < count && strcmp(plan.ports[plan.port_count], "--") != 0)
        plan.port_count++;
    size_t first_file = 6 + plan.port_count;
    if (first_file >= count)
        die("%s", usage);
    population services = {0};
    population_read(&services, arguments + first_file, count - first_file);
    plan.source = &services.items[0];
    send_month_day(&plan, reply);
    population_free(&services);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        die("%s", usage);
    sw_slice command = sw_text(argv[1]);
    bool fleet = sw_slice_is(command, "fleet");
    sw_json_writer *reply = reply_begin();
    if (sw_slice_is(command, "real")) {
        make_load(make_real_load, (load_plan){.pack_path = argv[2]}, argv + 3, argc - 3, reply);
    } else if ((fleet || sw_slice_is(command, "timeline")) && argc > 6) {
        load_plan plan = {.pack_path = argv[2],
                          .count = (size_t)parse_number(argv[3], 1),
                          .instance_count = (size_t)parse_number(argv[4], 1),
                          .start_ns = parse_number(argv[5], 0)};
        make_load(fleet ? make_fleet_load : make_timeline_load, plan, argv + 6, argc - 6, reply);
    } else if (sw_slice_is(command, "wide") && argc > 8) {
        load_plan plan = {.pack_path = argv[2],
                          .count = (size_t)parse_number(argv[3], 1),
                          .instance_count = (size_t)parse_number(argv[4], 1),
                          .start_ns = parse_number(argv[5], 0),
                          .copies = (size_t)parse_number(argv[6], 1),
                          .pause_ns = parse_number(argv[7], 0)};
        make_load(make_fleet_load, plan, argv + 8, argc - 8, reply);
    } else if ((sw_slice_is(command, "send") || sw_slice_is(command, "insist")) && argc == 7) {
        send_plan plan = {argv[2],
                          argv[3],
                          argv[4],
                          (size_t)parse_number(argv[5], 1),
                          (size_t)parse_number(argv[6], 0),
                          sw_slice_is(command, "insist")};
        send_load(&plan, reply);
    } else if (sw_slice_is(command, "month") && argc > 7) {
        send_month(argv + 2, (size_t)argc - 2, reply);
    } else if (sw_slice_is(command, "inflate") && argc == 4) {
        time_inflating(argv[2], (size_t)parse_number(argv[3], 1), reply);
    } else {
        die("%s", usage);
    }
    reply_end();
    return 0;
}
