/* What both of perf's formats make of a sample: its event becomes a sample type, and its thread a track. */
#pragma once

#include "base/id_map.h"
#include "base/key_set.h"
#include "model/recording.h"
#include "model/upload_options.h"

/* The kernel and `perf script` stop a call chain at this many addresses, unless they are told otherwise. */
#define SW_PERF_USUAL_DEPTH_MAX 127

/* A number that the file does not state is SW_ABSENT. */
typedef struct {
    sw_slice event; /* as perf spells it: "cpu-clock:ppp" */
    sw_slice command;
    int64_t process_id;
    int64_t thread_id;
    int64_t time_ns; /* on perf's clock; at most SW_START_MAX */
    int64_t period;
    sw_id stack;
} sw_perf_sample;

typedef struct {
    size_t column; /* of its periods; 0 until a sample states one */
    size_t kind;   /* the first event that counts the same thing, on another kind of core; or itself */
    sw_slice name;
    sw_slice counter; /* the PMU, if its spelling names one */
} sw_perf_event;

/* Start with `recording`. A lack of memory fails it. */
typedef struct {
    sw_recording *recording;
    sw_key_set spellings;
    SW_VEC(sw_perf_event) events; /* beside `spellings` */
    SW_VEC(uint8_t) row_events;   /* each sample's `kind` */
    sw_key_set thread_keys;
    SW_VEC(sw_id) threads;
    sw_id_map processes;
} sw_perf_samples;

sw_status sw_perf_samples_add(sw_perf_samples *samples, const sw_perf_sample *sample, sw_error *error);

/* Counts the main event's samples, and makes times offsets. `clock_offset_ns` is Unix time less perf's, or absent. */
sw_status sw_perf_samples_finish(sw_perf_samples *samples, const sw_upload_options *options, int64_t clock_offset_ns,
                                 sw_error *error);

void sw_perf_samples_free(sw_perf_samples *samples);
