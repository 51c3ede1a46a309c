/* The options, as the rest of the library reads them. */
#pragma once

#include <stddef.h>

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
    int64_t numbers[SW_OPTION_COUNT]; /* of the rate, and of the upload interval in nanoseconds */
    sw_option_label labels[SW_OPTIONS_LABELS_MAX];
    size_t label_count;
};

/* Makes a copy of `given`, which may be NULL, completed from the environment and the defaults. Its `labels` array
 * holds all labels. The token, the proxy and the CA file may still be NULL. */
sw_result sw_options_settle(const sw_options *given, sw_options **settled);
