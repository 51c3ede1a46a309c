#include "ingest/upload_several.h"

#include <stdatomic.h>

typedef struct {
    atomic_size_t open; /* the recordings in flight, and one while more may follow */
    atomic_bool failed;
    atomic_bool any_new;
    sw_upload_outcome outcome; /* written by whoever set `failed` */
    sw_upload_done *done;
    void *context;
} gathering;

static void release(gathering *all)
{
    if (--all->open > 0)
        return;
    all->outcome.duplicate = !all->failed && !all->any_new;
    all->done(all->context, &all->outcome);
    sw_free(all);
}

static void take_outcome(void *context, const sw_upload_outcome *outcome)
{
    gathering *all = context;
    if (outcome->status != SW_OK && !atomic_exchange(&all->failed, true))
        all->outcome = *outcome;
    if (!outcome->duplicate)
        all->any_new = true;
    release(all);
}

void sw_upload_store_several(sw_sink *sink, sw_decoded *first, sw_upload_done *done, void *context)
{
    gathering *all = sw_alloc(1, sizeof *all);
    if (!all) {
        sw_upload_outcome outcome = {0};
        outcome.status = SW_FAIL_MEMORY(&outcome.error);
        done(context, &outcome);
        return;
    }
    all->open = 1;
    all->done = done;
    all->context = context;
    for (sw_decoded *each = first; each && !all->failed; each = each->next) {
        all->open++;
        sink->apply(sink, each->recording, each->next != NULL, take_outcome, all);
    }
    release(all);
}
