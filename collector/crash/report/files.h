/* Where crash reports are kept: among the store's files, under the id of their recording.
 *
 *     inbox/ID            acknowledged, and perhaps not yet stored as a recording
 *     reports/ID          the same file, once it has been
 *     reports/ID-DIGEST   attachments that came for the same event in a later request
 *     reports/failed-ID   a mark that it could not be stored as a recording (crash/backlog.h)
 *
 * A small report without a minidump is in a pack (store/blobs/packs.h) in place of the first two.
 */
#pragma once

#include "crash/report/report.h"
#include "store/source.h"

/* Fills an empty report from whichever kind has it. SW_ERR_NOT_FOUND if neither does. */
sw_status sw_crash_files_read(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                              sw_error *error);

/* The same, for one file. */
sw_status sw_crash_files_read_one(sw_source *source, sw_blob_key key, sw_crash_report *report, sw_error *error);

/* Makes a report durable in the inbox. Of two with one id that come at once, both may be kept. */
sw_status sw_crash_files_add(sw_source *source, sw_slice tenant, sw_slice service, sw_identity id,
                             const sw_crash_report *report, bool *existed, sw_error *error);

/* Fills an empty list with the reports in the inbox, in no order, as if each were a file. */
sw_status sw_crash_files_list_waiting(sw_source *source, sw_slice tenant, sw_blob_list *list, sw_error *error);

/* SW_ERR_NOT_FOUND unless the report is in the inbox. */
sw_status sw_crash_files_find_waiting(sw_source *source, sw_slice tenant, sw_identity id, sw_error *error);

/* Keeps a report that has only attachments beside the recording's own, which may come later. */
sw_status sw_crash_files_add_later(sw_source *source, sw_slice tenant, sw_identity id, const sw_crash_report *report,
                                   sw_error *error);

/* Fills an empty report with all the files that the crash still has, those that came later too. There may be none. */
sw_status sw_crash_files_read_all(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                                  sw_error *error);

/* Removes all that the recordings have, which may be nothing. */
sw_status sw_crash_files_remove(sw_source *source, sw_slice tenant, const sw_identity *ids, size_t count,
                                sw_error *error);
