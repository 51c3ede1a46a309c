/* Where crash reports are kept: among the store's files, under the id of their recording.
 *
 *     inbox/ID            acknowledged, and perhaps not yet stored as a recording
 *     reports/ID          the same file, once it has been
 *     reports/ID-DIGEST   attachments that came for the same event in a later request
 *     reports/failed-ID   a mark that it could not be stored as a recording (crash/backlog.h)
 */
#pragma once

#include "crash/report/report.h"
#include "store/source.h"

/* Fills an empty report from whichever kind has it. SW_ERR_NOT_FOUND if neither does. */
sw_status sw_crash_files_read(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                              sw_error *error);

/* The same, for one file. */
sw_status sw_crash_files_read_one(sw_source *source, sw_blob_key key, sw_crash_report *report, sw_error *error);

/* Keeps a report that has only attachments beside the recording's own, which may come later. */
sw_status sw_crash_files_add_later(sw_source *source, sw_slice tenant, sw_identity id, const sw_crash_report *report,
                                   sw_error *error);

/* Fills an empty report with all the files that the crash still has, those that came later too. There may be none. */
sw_status sw_crash_files_read_all(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                                  sw_error *error);

/* Removes all that the recording has, which may be nothing. */
sw_status sw_crash_files_remove(sw_source *source, sw_slice tenant, sw_identity id, sw_error *error);
