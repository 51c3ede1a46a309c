/* The labels that Pyroscope's Java agent sends beside a JFR file. Its events pick a set of them by a context id. */
#pragma once

#include "base/id_map.h"
#include "model/recording.h"

/* A zeroed one is empty. */
typedef struct {
    sw_id_map strings;    /* from the agent's ids to the recording's */
    sw_id_map attributes; /* from a context id to a list */
} sw_jfr_contexts;

sw_status sw_jfr_contexts_read(sw_jfr_contexts *contexts, sw_slice message, sw_recording *recording, sw_error *error);

void sw_jfr_contexts_free(sw_jfr_contexts *contexts);
