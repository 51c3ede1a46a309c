/* Small crash reports, kept by id in packs (pack.h), each of which is one service's. Any thread may call these.
 *
 *     inbox/pack-NAME     reports that arrived while the pack before it was being synced, and so share one sync
 *     reports/pack-NAME   reports that have been processed. A service's newest is written again with each addition
 *
 * To retention, the disk cap, backup and verify, a pack is a blob like any other. One among the reports keeps its name
 * and loses a report only by deletion, so a backup that copies the inbox first misses none. Reports are written there
 * before their pack leaves the inbox, so a kill may leave one in both. */
#pragma once

#include "store/blobs/directory.h"
#include "store/blobs/pack.h"

typedef struct sw_packs sw_packs;

/* For the directory, once it knows its files. Closing takes NULL. */
sw_status sw_packs_open(sw_blob_directory *directory, sw_packs **opened, sw_error *error);
void sw_packs_close(sw_packs *self);

/* NULL in a cluster: its bucket has no blocks to fill, and several writers. The calls that look for reports or remove
 * them take NULL, and find none. */
sw_packs *sw_blobs_packs(sw_blobs *blobs);

bool sw_blob_is_pack(const char *name);

/* Waits until a report of at most SW_PACKED_REPORT_BYTES_MAX is durable in the inbox. */
sw_status sw_packs_add(sw_packs *self, sw_slice tenant, sw_slice service, sw_identity id, sw_slice report,
                       sw_error *error);

/* Appends the report. SW_ERR_NOT_FOUND if no pack has it. */
sw_status sw_packs_get(sw_packs *self, sw_slice tenant, sw_identity id, sw_buffer *report, sw_error *error);

/* Fills an empty pack, to be freed whatever the result. */
sw_status sw_packs_read(sw_packs *self, sw_blob_key key, sw_pack *pack, sw_error *error);

/* Appends the reports in the inbox's packs, as if each were a file named by its id. `name` is one pack's, or NULL. A
 * pack whose ids are lost counts as one report. */
sw_status sw_packs_list_waiting(sw_packs *self, sw_slice tenant, const char *name, sw_blob_list *list, sw_error *error);
size_t sw_packs_count_waiting(sw_packs *self, sw_slice tenant);

/* Moves the reports of these packs of one owner from the inbox to that owner's packs among the reports. A pack that is
 * damaged is moved as it is. */
sw_status sw_packs_move_to_reports(sw_packs *self, sw_slice tenant, const sw_blob_info *files, size_t count,
                                   sw_error *error);

/* Durably writes their packs again without these reports. A pack that is left empty, or is damaged, is removed. */
sw_status sw_packs_remove(sw_packs *self, sw_slice tenant, const sw_identity *ids, size_t count, sw_error *error);
