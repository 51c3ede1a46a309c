/* The parameters that restrict a query over samples to a cohort, and what its reply says of that. */
#pragma once

#include "encoding/json/writer.h"
#include "http/route.h"
#include "query/timeline/cohort.h"

/* For a route's `parameters`. */
#define SW_COHORT_PARAMETERS "cohort span span_min span_max outside"

sw_status sw_cohort_read(const sw_request *request, sw_cohort_spec *spec, sw_error *error);

/* Writes the member "cohort", unless it is NULL. */
void sw_cohort_write(const sw_cohort *cohort, sw_json_writer *json);
