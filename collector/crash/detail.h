/* One crash in full: its group, threads, modules, annotations, attachments, and what else its event says. */
#pragma once

#include "crash/event_details.h"
#include "crash/lookup.h"
#include "crash/reprocessing.h"

/* Here and below, what is not known is empty or SW_ABSENT. */
typedef struct {
    sw_slice name;
    int64_t id;
    bool is_cause; /* not a thread, but an exception that led to the crash */
    bool is_truncated;
    SW_VEC(sw_crash_frame) frames; /* innermost first */
    sw_frame_contexts contexts;    /* one for each of those */
} sw_crash_thread;

typedef struct {
    sw_slice name;
    sw_slice build_id;
    int64_t load_address;
    int64_t size;
    bool has_symbols;
    bool is_on_stack; /* of the crashed thread */
} sw_crash_module;

typedef struct {
    sw_crash_header header;
    sw_identity group;
    sw_slice title;
    sw_slice format;
    sw_slice name;
    sw_slice message;
    sw_slice unreadable; /* why its minidump could not be read */
    int64_t code;
    int64_t address;
    bool handled;
    SW_VEC(sw_label) annotations;
    SW_VEC(sw_crash_thread) threads; /* the crashed one first */
    SW_VEC(sw_crash_module) modules;
    sw_crash_report report; /* for its files */
    sw_event_details event;
    sw_key_set text; /* owns what the slices point at */
} sw_crash_detail;

/* Fills a zeroed detail, which must not move, and is to be freed whatever the result. SW_ERR_NOT_FOUND if the scan has
 * no such crash. */
sw_status sw_crash_detail_query(sw_scan *scan, sw_crash_walks *walks, sw_crash_id id, sw_crash_detail *detail,
                                sw_error *error);
void sw_crash_detail_free(sw_crash_detail *detail);
