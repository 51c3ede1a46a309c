#include "formats/perfetto/v8_chunks.h"

#include "formats/chrome/v8_profile.h"

/* A chunk that is wrong spoils only its own profile, so each profile is a document of its own. */
static void finish_profile(sw_perfetto *in, sw_v8_gathered *gathered)
{
    sw_recording *recording = in->trace.recording;
    if (sw_perfetto_allocated(in, !gathered->chunks.failed) && gathered->chunks.size) {
        sw_trace trace;
        sw_error error;
        sw_json chunks =
            sw_trace_open(&trace, sw_buffer_slice(&gathered->chunks), SW_JSON_UNCLOSED_ARRAY, recording, &error);
        sw_v8_profile profile = {
            .track = gathered->thread, .may_have_gaps = true, .start_ns = gathered->start_ns, .end_ns = SW_ABSENT};
        SW_JSON_EACH (chunk, chunks) {
            int64_t start_ns = sw_json_time(sw_json_get(chunk, "startTime"), SW_MICROSECOND);
            if (start_ns != SW_ABSENT)
                profile.start_ns = sw_clocks_convert(&in->clocks, 0, SW_CLOCK_MONOTONIC, (uint64_t)start_ns);
            sw_v8_read_chunk(&trace, &profile, chunk);
        }
        sw_v8_finish(&trace, &profile);
        sw_status status = sw_trace_close(&trace);
        if (sw_perfetto_allocated(in, status != SW_ERR_MEMORY) && status != SW_OK)
            SW_RECORDING_SKIPPED(recording, 1, "a damaged CPU profile of V8 was left out: %s", error.detail);
    }
    sw_buffer_free(&gathered->chunks);
    *gathered = (sw_v8_gathered){.start_ns = SW_ABSENT};
}

void sw_v8_chunks_add(sw_perfetto *in, sw_v8_chunks *all, sw_id thread, uint64_t id, const sw_slice_event *event,
                      sw_slice json)
{
    const uint64_t key[] = {sw_tasks_id(&in->tasks, thread, SW_TRACK_PROCESS_ID), id};
    size_t number = sw_key_set_add(&all->keys, sw_slice_of(key, sizeof key));
    if (!sw_perfetto_allocated(in, number != SW_NO_KEY &&
                                       (number < all->profiles.count ||
                                        SW_VEC_PUSH(&all->profiles, (sw_v8_gathered){.start_ns = SW_ABSENT}))))
        return;
    sw_v8_gathered *profile = &all->profiles.items[number];
    if (sw_slice_is(sw_perfetto_text(in, event->name), "Profile")) {
        /* Chunks may come before it in the file, since another thread writes them. */
        if (profile->start_ns != SW_ABSENT)
            finish_profile(in, profile);
        profile->thread = thread;
        profile->start_ns = event->time_ns;
    } else if (!json.size) {
        SW_RECORDING_SKIPPED(in->trace.recording, 1, "chunks of V8's CPU profiles that hold no JSON were left out");
    }
    if (json.size) {
        sw_buffer_put_byte(&profile->chunks, profile->chunks.size ? ',' : '[');
        sw_buffer_put(&profile->chunks, json);
    }
}

void sw_v8_chunks_finish(sw_perfetto *in, sw_v8_chunks *all)
{
    for (size_t i = 0; i < all->profiles.count; i++)
        finish_profile(in, &all->profiles.items[i]);
    SW_VEC_FREE(&all->profiles);
    sw_key_set_free(&all->keys);
}
