/* Whether a selection has a recording. Listing and deletion both ask here, so that they agree. */
#pragma once

#include "query/list/listing.h"
#include "query/scan/scan.h"

typedef enum {
    SW_RECORDING_UNSELECTED,
    SW_RECORDING_SELECTED,
    /* It is selected, but a matcher that only rules records out, such as thread_name!="ui", rules out some of its. */
    SW_RECORDING_SELECTED_IN_PART,
} sw_recording_match;

/* Tests the upload that a pass with `whole_uploads` has reached. It must start in the range, and have a record that
 * passes the matchers which its labels leave open. A crash's annotations speak for its whole recording. The search
 * must find its labels, format or file name, or be its whole id. */
sw_status sw_recording_test(sw_visit *visit, sw_list_search *search, sw_recording_match *match, sw_error *error);
