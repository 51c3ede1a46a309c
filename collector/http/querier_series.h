/* The querier service's SelectSeries. */
#pragma once

#include "http/querier_call.h"

sw_querier_method sw_querier_select_series;
