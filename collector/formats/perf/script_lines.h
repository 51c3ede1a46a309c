/* The lines that `perf script` prints. Each is given with its indentation, and without gaps at its end. */
#pragma once

#include "formats/perf/samples.h"

/* "COMMAND PID/TID [CPU] SECONDS: PERIOD EVENT: ... ADDRESS SYMBOL (FILE)", of which -F may leave out any part. */
typedef struct {
    sw_perf_sample sample;
    sw_slice rest;  /* what follows the time and the event */
    sw_slice frame; /* from the address on, in a recording without call chains */
} sw_perf_heading;

sw_perf_heading sw_perf_heading_parse(sw_slice line);

/* "ADDRESS SYMBOL+OFFSET (FILE)". What perf does not know is empty. */
typedef struct {
    uint64_t address;
    sw_slice symbol;
    sw_slice file;
    bool states_file;
    bool is_inlined;
} sw_perf_frame;

/* Whether it is a line of a call chain. */
bool sw_perf_line_is_frame(sw_slice line);
sw_perf_frame sw_perf_frame_parse(sw_slice text);

/* "  FILE:LINE", which -F +srcline prints below a code frame. */
typedef struct {
    sw_slice file;
    uint32_t line;
    bool is_inlined;
} sw_perf_source_line;

bool sw_perf_source_line_parse(sw_slice line, sw_perf_source_line *source);
