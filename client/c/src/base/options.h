/* The options, as the rest of the library reads them. */
#pragma once

#include <stddef.h>

#include "base/bytes.h"
#include "stackwell.h"

typedef enum {
    SW_OPTION_SERVER,
    SW_OPTION_TOKEN,
    SW_OPTION_SERVICE,
    SW_OPTION_INSTANCE,
    SW_OPTION_LABELS,
    SW_OPTION_RATE,
    SW_OPTION_UPLOAD_INTERVAL,
    SW_OPTION_PROXY,
    SW_OPTION_CA_FILE,
    SW_OPTION_WALL,
    SW_OPTION_WALL_RATE,
    SW_OPTION_HEAP,
    SW_OPTION_HEAP_PERIOD,
    SW_OPTION_CONTENTION,
    SW_OPTION_CONTENTION_MIN,
    SW_OPTION_STEERING,
    SW_OPTION_MAX_RATE,
    SW_OPTION_SPOOL_DIR,
    SW_OPTION_SPOOL_SIZE,
    SW_OPTION_CRASHES,
    SW_OPTION_COUNT,
} sw_option;

/* The collector takes 64, among them service_name and instance. */
#define SW_OPTIONS_LABELS_MAX 62

typedef struct {
    char *name;
    char *value;
} sw_option_label;

struct sw_options {
    char *texts[SW_OPTION_COUNT];     /* NULL if not set */
    int64_t numbers[SW_OPTION_COUNT]; /* rates in Hz, times in nanoseconds, sizes in bytes, and flags as 1 or 0 */
    sw_option_label labels[SW_OPTIONS_LABELS_MAX];
    size_t label_count;
    sw_transport transport; /* zeroed for HTTP */
};

/* Makes a copy of `given`, which may be NULL, completed from the environment and the defaults. Its `labels` array
 * holds all labels. The texts of options that have no default may still be NULL. */
sw_result sw_options_settle(const sw_options *given, sw_options **settled);

/* Appends "VARIABLE=value" and a zero for each settled option that has a text, apart from the instance. */
void sw_options_export(const sw_options *options, sw_bytes *variables);
