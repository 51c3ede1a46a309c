/* Crash groups that last: each tenant's records, kept in step with its crashes. Any thread may call these.
 *
 * A question brings the services that it is about up to date first, and saves what changed before it is answered, so an
 * id that was given out is durable. A background job does the same for all, so that a first sighting is noted before
 * retention takes it, whether or not anyone asks.
 *
 * Of a selection these use the tenant, the source, the symbols and the check. */
#pragma once

#include "crash/triage/decisions.h"
#include "crash/triage/reconcile.h"

typedef struct sw_triage sw_triage;

/* NULL when memory runs out. All that it is given outlives it. */
sw_triage *sw_triage_create(sw_source *source, sw_symbol_store *symbols, sw_crash_walks *walks, size_t view_bytes_max);
/* Starts the background job. */
sw_status sw_triage_start(sw_triage *triage, sw_error *error);
void sw_triage_destroy(sw_triage *triage);

sw_crash_views *sw_triage_views(sw_triage *triage);

/* It must not call into the triage, or keep pointers to what it is given. */
typedef sw_status sw_triage_reader(void *context, const sw_reconciliation *service, sw_error *error);

/* Brings a service's records up to date in memory, and gives them to `read`, unless it has neither records nor crashes.
 * What could not be read goes into the coverage. */
sw_status sw_triage_read(sw_triage *triage, const sw_selection *selection, sw_slice service, sw_coverage *coverage,
                         sw_triage_reader *read, void *context, sw_error *error);

/* Saves what reading has changed for the tenant of that name. A failure is logged, and made good later. */
void sw_triage_save(sw_triage *triage, sw_slice name);

/* Appends the name of the service that has a group by this id. SW_ERR_NOT_FOUND if none does. */
sw_status sw_triage_locate(sw_triage *triage, const sw_selection *selection, sw_identity id, sw_buffer *service,
                           sw_error *error);

/* Replaces a signature of the service with the id of its group. */
sw_status sw_triage_group_id(sw_triage *triage, const sw_selection *selection, sw_slice service, sw_identity *id,
                             sw_error *error);

/* The change is durable if it returns SW_OK. `id` and `decision` are then the group's; the text lives in `memory`. */
sw_status sw_triage_change_group(sw_triage *triage, const sw_selection *selection, const sw_triage_change *change,
                                 sw_arena *memory, sw_identity *id, sw_group_decision *decision, sw_error *error);

/* Copies the text into `memory`. False when that runs out. */
bool sw_group_decision_copy(const sw_group_decision *decision, sw_arena *memory, sw_group_decision *copy);
