/* The sample types that a JFR file can give. While it is read each has a fixed column; only those in use are kept. */
#pragma once

#include "model/recording.h"

enum {
    SW_JFR_SAMPLE_COUNT = SW_SAMPLE_VALUES,
    SW_JFR_CPU,
    SW_JFR_WALL,
    SW_JFR_NATIVE_SAMPLE_COUNT,
    SW_JFR_ALLOCATED,
    /* Each of these counts events, and the next column weighs them. */
    SW_JFR_IN_NEW_TLAB,
    SW_JFR_OUTSIDE_TLAB = SW_JFR_IN_NEW_TLAB + 2,
    SW_JFR_ALLOCATION_SAMPLES = SW_JFR_OUTSIDE_TLAB + 2,
    SW_JFR_MALLOCS = SW_JFR_ALLOCATION_SAMPLES + 2,
    SW_JFR_CONTENTIONS = SW_JFR_MALLOCS + 2,
    SW_JFR_PARKS = SW_JFR_CONTENTIONS + 2,
    SW_JFR_LIVE_OBJECTS = SW_JFR_PARKS + 2,
    SW_JFR_COLUMNS_END,
};

/* Adds the types whose columns have values, and moves those columns into place. */
sw_status sw_jfr_types_settle(sw_recording *recording, sw_error *error);
