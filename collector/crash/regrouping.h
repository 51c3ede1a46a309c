/* Regrouping: the stacks and causes of the Sentry events that release 0.1.0 stored, read again from their kept reports.
 *
 * That release dropped classes, packages and the links between exceptions, and a recording is never rewritten. So what
 * grouping needs of such an event is kept beside the new walks of minidumps (crash/reprocessing.h), as a "reading". It
 * has no messages, so a storm shares one, and it is not named yet, so it holds when symbols arrive. */
#pragma once

#include "crash/reprocessing.h"
#include "symbols/naming.h"

/* Replaces `reading` with that of the upload's event, and keeps it. If the report is gone, the reading changes no
 * facts. SW_ERR_IO if the report cannot be read for now. */
sw_status sw_event_read_again(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload, sw_buffer *reading,
                              sw_error *error);

/* What facts borrow from once a reading has been applied to them. A zeroed one is empty. */
typedef struct {
    sw_recording *recording;
    sw_named_symbols named;
    const sw_symbols *symbols; /* that hold their stacks; NULL if the reading changed nothing */
} sw_applied_reading;

/* Gives the facts of the stored crash the reading's stacks, named, and whatever else that crash lacks. */
sw_status sw_event_reading_apply(sw_slice reading, sw_resolver *resolver, sw_crash_facts *facts,
                                 sw_applied_reading *applied, sw_error *error);
void sw_applied_reading_free(sw_applied_reading *applied);
