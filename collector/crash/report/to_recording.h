/* Turns a crash report into the one recording that stands for it.
 *
 * That recording is stored once and never rewritten, so the crash counts once. But how a minidump's stack is walked
 * depends on the symbols at hand. The recording therefore has a stamp of those that its walk used, by which a query
 * knows when to walk again (crash/reprocessing.h). */
#pragma once

#include "crash/report/report.h"
#include "model/recording.h"
#include "symbols/resolver.h"

/* The recording's attribute that holds the stamp. It has one only if its stack came from a minidump. */
#define SW_WALK_STAMP_KEY "walk_stamp"

typedef enum {
    SW_REPORT_HEAD,           /* no records: only the identity, which the others share, and the checks of its labels */
    SW_REPORT_CRASHED_THREAD, /* what is stored: a minidump's other threads are left to its file */
    SW_REPORT_ALL_THREADS,
} sw_report_depth;

/* Fills an empty recording, and finishes it, for the resolver's tenant. A minidump that cannot be read is no failure:
 * the crash is annotated with the reason. */
sw_status sw_report_to_recording(const sw_crash_report *report, sw_report_depth depth, sw_resolver *resolver,
                                 sw_recording *recording, sw_error *error);

/* Stands for the symbols of the modules on a stack; 0 if none has any. Those of other modules can only rule out what a
 * scan finds, so their arrival cannot change the walk. A zeroed one is empty. */
typedef struct {
    SW_VEC(uint64_t) versions;
    sw_slice last_build_id;
    bool failed;
} sw_walk_stamp;

/* Neither order nor repeats matter. It borrows the id until the next call. */
void sw_walk_stamp_add(sw_walk_stamp *stamp, const sw_resolver *resolver, sw_slice build_id);

/* Gives its value, and frees it. */
sw_status sw_walk_stamp_finish(sw_walk_stamp *stamp, int64_t *value, sw_error *error);

/* Both of those, for a whole stack. */
sw_status sw_walk_stamp_of(const sw_resolver *resolver, const sw_symbols *symbols, sw_id stack, int64_t *value,
                           sw_error *error);
