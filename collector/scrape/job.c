#include "scrape/job.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/trusted_clock.h"
#include "ingest/missed.h"
#include "model/profile_type.h"

static void end_job(sw_scrape_job *ended, size_t body_bytes)
{
    sw_fetch *fetch = &ended->fetch;
    sw_scrape_health *health = &ended->health;
    sw_buffer_free(&fetch->body);
    bool failed = fetch->status != SW_OK;
    if (failed != health->failed)
        sw_log(failed ? SW_LOG_WARN : SW_LOG_INFO, "scraping %s of %s %s%s", fetch->profile->name, fetch->target->url,
               failed ? "fails: " : "works again", failed ? fetch->error.detail : "");

    pthread_mutex_lock(&ended->shared->lock);
    ended->shared->scrapes++;
    ended->shared->failures += failed;
    health->scrapes++;
    health->failures += failed;
    health->began_ns = ended->began_ns;
    health->duration_ns = sw_clock_monotonic() - ended->began_monotonic_ns;
    health->body_bytes = body_bytes;
    health->failed = failed;
    if (failed)
        health->error = fetch->error;
    else
        health->last_success_ns = ended->began_ns;
    pthread_mutex_unlock(&ended->shared->lock);
    ended->busy = false;
}

static sw_upload_options options_of(const sw_fetch *fetch, sw_label labels[SW_LABELS_MAX])
{
    sw_upload_options options = sw_upload_options_default(sw_text(fetch->target->tenant), sw_clock_now());
    options.latest_ns = sw_clock_latest();
    options.profile = sw_text(fetch->profile->stored_name);
    options.labels = labels;
    sw_label label;
    for (sw_cursor at = sw_cursor_over(fetch->target->series); sw_labels_next(&at, &label);)
        labels[options.label_count++] = label;
    return options;
}

static sw_status decode_and_store(sw_ingest *ingest, sw_fetch *fetch, sw_decoded *decoded)
{
    sw_label labels[SW_LABELS_MAX];
    sw_upload_options options = options_of(fetch, labels);
    options.format = sw_text("pprof");
    options.cumulative = fetch->profile->kind == SW_SCRAPE_CUMULATIVE;

    sw_status status = sw_decode_read(&fetch->body, &options, ingest->inflated_bytes_max, decoded, &fetch->error);
    if (status == SW_ERR_MALFORMED || status == SW_ERR_UNSUPPORTED)
        sw_error_locate(&fetch->error, "the reply is not a pprof profile");
    SW_TRY(status);
    sw_profile_types_state(decoded->recording, options.profile);
    SW_TRY(sw_decode_finish(decoded, &options, &fetch->error));
    return sw_ingest_recording(ingest, decoded->recording, &fetch->error);
}

/* Cumulative counters lose nothing: the next scrape has their growth. */
static void remember_types(sw_scrape_job *stored, const sw_layout *layout)
{
    sw_layout lost = *layout;
    lost.type_count = 0;
    for (size_t i = 0; i < layout->type_count; i++) {
        if (stored->fetch.profile->kind == SW_SCRAPE_CUMULATIVE && layout->types[i].kind != SW_KIND_LEVEL)
            continue;
        lost.type_ids[lost.type_count] = layout->type_ids[i];
        lost.types[lost.type_count++] = layout->types[i];
    }
    sw_buffer_clear(&stored->layout);
    if (lost.type_count)
        sw_layout_pack(&lost, &stored->layout);
}

static void count_miss(sw_scrape_job *failed)
{
    if (failed->layout.size && failed->missed_count++ == 0)
        failed->missed_from_ns = failed->began_ns;
}

/* If the store cannot take the note, the job's next turn brings it again. */
static void store_misses(sw_scrape_job *ended)
{
    sw_layout layout;
    if (ended->missed_count == 0 || !sw_layout_unpack(sw_buffer_slice(&ended->layout), &layout))
        return;
    sw_label labels[SW_LABELS_MAX];
    sw_upload_options options = options_of(&ended->fetch, labels);
    options.start_ns = ended->missed_from_ns;
    options.duration_ns = ended->missed_count * ended->fetch.target->interval_ns;
    if (sw_ingest_missed(ended->shared->ingest, &options, &layout, ended->missed_count, &(sw_error){0}) == SW_OK)
        ended->missed_count = 0;
}

static void store_job(void *context)
{
    sw_scrape_job *fetched = context;
    sw_fetch *fetch = &fetched->fetch;
    if (fetched->shared->stopping)
        return;
    size_t body_bytes = fetch->body.size;
    sw_decoded decoded = {0};
    if (fetch->status == SW_OK)
        fetch->status = decode_and_store(fetched->shared->ingest, fetch, &decoded);
    if (fetch->status == SW_OK)
        remember_types(fetched, &decoded.recording->layout);
    else
        count_miss(fetched);
    sw_decoded_free(&decoded);
    store_misses(fetched);
    end_job(fetched, body_bytes);
}

void sw_scrape_job_hand_over(sw_scrape_job *fetched)
{
    sw_fetch *fetch = &fetched->fetch;
    fetched->storing.held_bytes = fetch->body.capacity;
    if ((fetch->status == SW_OK || fetched->layout.size) &&
        sw_workers_submit(fetched->shared->workers, &fetched->shared->lane, &fetched->storing))
        return;
    if (fetch->status == SW_OK)
        fetch->status = SW_FAIL(&fetch->error, SW_ERR_BUSY, "the collector is overloaded");
    count_miss(fetched);
    end_job(fetched, fetch->body.size);
}

/* Each job has a moment in the interval that follows from its name and the time of day. That spreads the jobs, and a
 * restart of the collector does not move them. */
static int64_t first_due(const sw_scrape_target *target, const sw_scrape_profile *profile)
{
    sw_identity name = sw_identity_add(sw_identity_add((sw_identity){0}, target->series), sw_text(profile->name));
    int64_t phase_ns = (int64_t)(name.low % (uint64_t)target->interval_ns);
    int64_t ahead_ns = phase_ns - sw_clock_now();
    return sw_clock_monotonic() + ahead_ns - sw_time_floor(ahead_ns, target->interval_ns);
}

void sw_scrape_job_init(sw_scrape_job *job, sw_scrape_shared *shared, const sw_scrape_target *target,
                        const sw_scrape_profile *profile)
{
    *job = (sw_scrape_job){.fetch = {.target = target, .profile = profile},
                           .shared = shared,
                           .due_ns = first_due(target, profile),
                           .storing = {.run = store_job, .context = job},
                           .health = {.profile = profile}};
}

void sw_scrape_job_begin(sw_scrape_job *job, sw_fetcher *fetcher, int64_t now_ns)
{
    int64_t interval_ns = job->fetch.target->interval_ns;
    job->due_ns += sw_time_floor(now_ns - job->due_ns, interval_ns) + interval_ns;
    job->busy = true;
    job->began_ns = sw_clock_now();
    job->began_monotonic_ns = now_ns;
    if (!sw_fetcher_begin(fetcher, &job->fetch))
        sw_scrape_job_hand_over(job);
}

bool sw_scrape_job_abandon(sw_scrape_job *job)
{
    if (job->fetch.transfer) {
        sw_fetch_abandon(&job->fetch);
        job->busy = false;
    }
    return !job->busy;
}

void sw_scrape_job_free(sw_scrape_job *job)
{
    sw_fetch_abandon(&job->fetch);
    sw_buffer_free(&job->fetch.body);
    sw_buffer_free(&job->layout);
}
