/* The step of a series that was asked for without one. */
#pragma once

#include "query/profile/samples.h"

typedef struct {
    sw_range extent;         /* of the data, within the range */
    int64_t longest_blur_ns; /* the longest time that one untimed upload stands for */
} sw_series_survey;

/* The reader has been prepared. This reads no rows. */
sw_status sw_series_survey_data(sw_scan *scan, const sw_sample_reader *reader, sw_series_survey *survey,
                                sw_error *error);

/* The shortest round step that gives a chart's worth of points, is not much finer than the uploads are, and leaves so
 * many series within the limit on points. */
int64_t sw_series_choose_step(const sw_series_survey *survey, size_t series_count);
