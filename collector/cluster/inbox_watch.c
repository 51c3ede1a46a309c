#include "cluster/inbox_watch.h"

#include "base/clock.h"
#include "cluster/shared_blobs.h"

/* While so many wait, the time stands still. */
#define LISTED_MAX 1000

sw_status sw_inbox_watch_advance(sw_inbox_watch *watch, sw_bucket *bucket, sw_mirror *mirror, sw_error *error)
{
    int64_t oldest_ns = sw_clock_now();
    /* A listing that lies in the future was made before the clock was put back. */
    if (watch->listed_ns <= oldest_ns) {
        if (sw_source_complete_until(sw_mirror_source(mirror)) < watch->listed_ns)
            return SW_OK;
        sw_mirror_set_reports_until(mirror, watch->processed_until_ns);
    }
    sw_bucket_listing waiting = {0};
    sw_status status = sw_bucket_list(bucket, sw_shared_blobs_folder(SW_BLOBS_INBOX).text, LISTED_MAX, &waiting, error);
    for (size_t i = 0; i < waiting.objects.count; i++)
        oldest_ns = SW_MIN(oldest_ns, waiting.objects.items[i].modified_ns);
    if (status == SW_OK && waiting.objects.count < LISTED_MAX)
        *watch = (sw_inbox_watch){oldest_ns, sw_clock_now()};
    sw_bucket_listing_free(&waiting);
    return status;
}
