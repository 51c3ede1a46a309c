/* The querier service's SelectSeries. */
#pragma once

#include "api/pyroscope/querier_call.h"

sw_querier_method sw_querier_select_series;
