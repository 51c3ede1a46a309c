/* The querier service's SelectSeries. */
#pragma once

#include "api/pyroscope/querier_call.h"
#include "query/profile/series.h"

sw_querier_method sw_querier_select_series;

/* The sum or the average that the call asks for; of a level, always its average over time. */
long double sw_querier_point_value(const sw_querier_call *call, const sw_series *series, const sw_series_point *point);
