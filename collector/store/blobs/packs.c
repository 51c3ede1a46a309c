/* `lock` is never held during I/O. `rewriting` is held by whoever changes or removes a pack that exists, and is taken
 * first. A report is indexed once its pack is written. */
#include "store/blobs/packs.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "store/blobs/pack_index.h"
#include "store/blobs/source.h"
#include "store/waiter.h"

/* A pack is full with this much, before compression. Reading one report costs inflating it all. */
#define FULL_BYTES ((size_t)2 << 20)
/* A pack is as old as its newest report, so this is the longest that one outlives its retention. */
#define OPEN_NS (15 * SW_MINUTE)
/* In a storm, how long a batch waits to become as large as the last: a file costs as much as ten reports do. */
#define LINGER_NS (2 * SW_MILLISECOND)
/* How many reports are removed before others may rewrite. */
#define REMOVALS_MAX 512

/* A caller of sw_packs_add. The first of those that share a pack writes it, and has the others behind it. */
typedef struct arrival {
    sw_identity id;
    sw_slice report;
    sw_waiter waiter;
    struct arrival *next;
} arrival;

typedef struct batch {
    LIST_ENTRY(batch) link;
    sw_pack_place place;
    arrival *first;
    arrival *last;
    size_t count;
    size_t expected_count;
    pthread_cond_t ready; /* it is as large as that, or the batch before it has been written */
    bool is_being_written;
} batch;

struct sw_packs {
    sw_blob_directory *directory;
    sw_blobs *blobs;
    pthread_mutex_t rewriting;
    pthread_mutex_t lock;
    LIST_HEAD(, batch) batches;
    /* The owner of the batch that was written last, and how many of its reports were then waiting, in that and the
     * next. */
    uint32_t busy_owner;
    size_t busy_count;
    sw_pack_index index;
    /* The pack that was last looked in, since reports are mostly read in order. */
    sw_pack_place recent_place;
    sw_pack recent;
    uint64_t rewrites;
};

sw_packs *sw_blobs_packs(sw_blobs *blobs)
{
    return blobs->packs;
}

bool sw_blob_is_pack(const char *name)
{
    return sw_slice_starts_with(sw_text(name), SW_PACK_PREFIX) &&
           strlen(name) == strlen(SW_PACK_PREFIX) + SW_IDENTITY_TEXT_SIZE - 1;
}

static sw_pack_place new_place(sw_slice tenant, sw_blob_kind kind, uint32_t owner)
{
    char digits[SW_IDENTITY_TEXT_SIZE];
    sw_pack_place place = {tenant, kind, owner, .number = UINT32_MAX};
    (void)snprintf(place.name, sizeof place.name, SW_PACK_PREFIX "%s",
                   sw_identity_format(sw_identity_random(), digits));
    return place;
}

static bool have_same_owner(const sw_pack_place *a, const sw_pack_place *b)
{
    return a->owner == b->owner && a->kind == b->kind && sw_slice_equal(a->tenant, b->tenant);
}

/* Indexes the pack's reports from the `first` on. One that is new to the index may be added to for `open_ns`. */
static sw_status index_pack(sw_packs *self, sw_pack_place *place, const sw_pack *pack, size_t first, int64_t open_ns,
                            sw_error *error)
{
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL);
    pthread_mutex_lock(&self->lock);
    sw_indexed_pack *indexed =
        sw_pack_index_add(&self->index, self->blobs, place, pack->ids.items + first, pack->ids.count - first);
    if (indexed && !indexed->arrival_ns) {
        indexed->arrival_ns = sw_clock_now();
        indexed->open_until_ns = open_ns ? sw_clock_monotonic() + open_ns : 0;
    }
    if (indexed)
        *place = indexed->place;
    pthread_mutex_unlock(&self->lock);
    return indexed ? SW_OK : SW_FAIL_MEMORY(error);
}

static void forget(sw_packs *self, const sw_pack_place *place)
{
    pthread_mutex_lock(&self->lock);
    sw_pack_index_forget(&self->index, place);
    pthread_mutex_unlock(&self->lock);
}

/* `arrival_ns` is 0 for now. */
static sw_status write_pack(sw_packs *self, const sw_pack_place *place, const sw_pack *pack, int64_t arrival_ns,
                            sw_error *error)
{
    sw_buffer bytes = {0};
    sw_status status = sw_pack_encode(pack, &bytes, error);
    if (status == SW_OK)
        status = sw_blob_directory_write(self->directory, sw_pack_key(place), place->owner, arrival_ns,
                                         sw_buffer_slice(&bytes), error);
    sw_buffer_free(&bytes);
    pthread_mutex_lock(&self->lock);
    self->rewrites += place->number != UINT32_MAX;
    if (strcmp(self->recent_place.name, place->name) == 0) {
        self->recent_place.name[0] = '\0';
        sw_pack_free(&self->recent);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

sw_status sw_packs_read(sw_packs *self, sw_blob_key key, sw_pack *pack, sw_error *error)
{
    sw_buffer bytes = {0};
    sw_status status = sw_blobs_get(self->blobs, key, &bytes, error);
    if (status == SW_OK)
        status = sw_pack_decode(sw_buffer_slice(&bytes), pack, error);
    sw_buffer_free(&bytes);
    return status;
}

/* Taking reports. */

static batch *find_batch(sw_packs *self, const sw_pack_place *place, bool is_being_written)
{
    batch *each = LIST_FIRST(&self->batches);
    for (; each; each = LIST_NEXT(each, link)) {
        if (each->is_being_written == is_being_written && have_same_owner(&each->place, place) &&
            (is_being_written || each->count < SW_PACK_REPORTS_MAX))
            break;
    }
    return each;
}

/* With the lock, as is the next. */
static void gather(sw_packs *self, batch *led)
{
    while (find_batch(self, &led->place, true))
        pthread_cond_wait(&led->ready, &self->lock);
    led->expected_count = self->busy_owner == led->place.owner ? self->busy_count : 0;
    struct timespec deadline = sw_clock_deadline(LINGER_NS);
    while (led->count < led->expected_count &&
           pthread_cond_clockwait(&led->ready, &self->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    led->is_being_written = true;
}

static void end_batch(sw_packs *self, batch *written)
{
    LIST_REMOVE(written, link);
    self->busy_owner = written->place.owner;
    self->busy_count = written->count;
    for (batch *each = LIST_FIRST(&self->batches); each; each = LIST_NEXT(each, link)) {
        if (have_same_owner(&each->place, &written->place)) {
            self->busy_count += each->count;
            pthread_cond_signal(&each->ready);
        }
    }
}

static sw_status write_batch(sw_packs *self, const batch *gathered, sw_error *error)
{
    sw_pack pack = {0};
    bool fits = true;
    for (const arrival *each = gathered->first; fits && each; each = each->next)
        fits = sw_pack_add(&pack, each->id, each->report);
    sw_pack_place place = new_place(gathered->place.tenant, SW_BLOBS_INBOX, gathered->place.owner);
    sw_status status = fits ? write_pack(self, &place, &pack, 0, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = index_pack(self, &place, &pack, 0, 0, error);
    sw_pack_free(&pack);
    return status;
}

sw_status sw_packs_add(sw_packs *self, sw_slice tenant, sw_slice service, sw_identity id, sw_slice report,
                       sw_error *error)
{
    arrival own = {.id = id, .report = report};
    batch led = {.place = {tenant, SW_BLOBS_INBOX, sw_blob_owner(service)},
                 .first = &own,
                 .last = &own,
                 .count = 1,
                 .ready = PTHREAD_COND_INITIALIZER};
    sw_upload_outcome outcome = {0};
    pthread_mutex_lock(&self->lock);
    batch *joined = find_batch(self, &led.place, false);
    if (joined) {
        sw_waiter_init(&own.waiter);
        joined->last = joined->last->next = &own;
        if (++joined->count == joined->expected_count)
            pthread_cond_signal(&joined->ready);
        pthread_mutex_unlock(&self->lock);
        outcome = sw_waiter_wait(&own.waiter);
        *error = outcome.error;
        return outcome.status;
    }
    LIST_INSERT_HEAD(&self->batches, &led, link);
    gather(self, &led);
    pthread_mutex_unlock(&self->lock);

    outcome.status = write_batch(self, &led, &outcome.error);
    pthread_mutex_lock(&self->lock);
    end_batch(self, &led);
    pthread_mutex_unlock(&self->lock);
    for (arrival *each = own.next, *next = NULL; each; each = next) {
        next = each->next;
        sw_waiter_wake(&each->waiter, &outcome);
    }
    *error = outcome.error;
    return outcome.status;
}

/* Finding them. */

static sw_status find_places(sw_packs *self, sw_slice tenant, const sw_identity *ids, size_t count,
                             sw_pack_places *places, sw_error *error)
{
    bool fits = true;
    places->count = 0;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; fits && i < count; i++)
        fits = sw_pack_index_find(&self->index, tenant, ids[i], places);
    pthread_mutex_unlock(&self->lock);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool copy_report(const sw_pack *pack, sw_identity id, sw_buffer *out)
{
    sw_slice report = {0};
    bool found = sw_pack_find(pack, id, &report);
    if (found && out)
        sw_buffer_put(out, report);
    return found;
}

/* `out` may be NULL. SW_ERR_NOT_FOUND if the pack itself is gone. */
static sw_status look_in(sw_packs *self, const sw_pack_place *place, sw_identity id, sw_buffer *out, bool *found,
                         sw_error *error)
{
    if (!sw_blobs_find(self->blobs, sw_pack_key(place), NULL))
        return sw_blob_refuse_missing(sw_pack_key(place), error);
    pthread_mutex_lock(&self->lock);
    uint64_t rewrites = self->rewrites;
    bool is_recent = strcmp(self->recent_place.name, place->name) == 0 && have_same_owner(&self->recent_place, place);
    *found = is_recent && copy_report(&self->recent, id, out);
    pthread_mutex_unlock(&self->lock);
    if (is_recent)
        return SW_OK;

    sw_pack pack = {0};
    sw_status status = sw_packs_read(self, sw_pack_key(place), &pack, error);
    *found = status == SW_OK && copy_report(&pack, id, out);
    pthread_mutex_lock(&self->lock);
    if (status == SW_OK && rewrites == self->rewrites) {
        sw_pack earlier = self->recent;
        self->recent = pack;
        self->recent_place = *place;
        pack = earlier;
    }
    pthread_mutex_unlock(&self->lock);
    sw_pack_free(&pack);
    return status;
}

/* Among the packs of these kinds, a bit for each. One that is gone may have passed the report on, so the index is then
 * asked again. */
static sw_status look_up(sw_packs *self, sw_slice tenant, sw_identity id, unsigned kinds, sw_buffer *out, bool *found,
                         sw_error *error)
{
    sw_pack_places places = {0};
    sw_status status = SW_OK;
    *found = false;
    for (bool again = true; again && !*found;) {
        again = false;
        status = find_places(self, tenant, &id, 1, &places, error);
        for (size_t i = 0; !*found && i < places.count; i++) {
            sw_error cause;
            const sw_pack_place *place = &places.items[i];
            sw_status looked = kinds >> place->kind & 1 ? look_in(self, place, id, out, found, &cause) : SW_OK;
            if (looked == SW_ERR_NOT_FOUND)
                forget(self, place);
            else if (looked != SW_OK)
                status = SW_FAIL(error, looked, "%s", cause.detail);
            again |= looked == SW_ERR_NOT_FOUND;
        }
    }
    SW_VEC_FREE(&places);
    return *found ? SW_OK : status;
}

sw_status sw_packs_get(sw_packs *self, sw_slice tenant, sw_identity id, sw_buffer *report, sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    bool found = false;
    if (self)
        SW_TRY(look_up(self, tenant, id, ~0U, report, &found, error));
    if (!found)
        return sw_blob_refuse_missing((sw_blob_key){.name = sw_identity_format(id, name)}, error);
    return report->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* With the lock. The index forgets a pack only some time after it has left the inbox. */
static bool is_waiting(sw_packs *self, const sw_indexed_pack *pack, sw_slice tenant)
{
    if (!pack->waiting.count || !sw_slice_equal(pack->place.tenant, tenant))
        return false;
    if (!sw_blobs_find(self->blobs, sw_pack_key(&pack->place), NULL))
        sw_pack_index_forget(&self->index, &pack->place);
    return pack->is_live;
}

sw_status sw_packs_list_waiting(sw_packs *self, sw_slice tenant, const char *name, sw_blob_list *list, sw_error *error)
{
    if (!self)
        return SW_OK;
    bool fits = true;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; fits && i < self->index.packs.count; i++) {
        const sw_indexed_pack *pack = &self->index.packs.items[i];
        if ((name && strcmp(name, pack->place.name) != 0) || !is_waiting(self, pack, tenant))
            continue;
        sw_blob_info info = {.arrival_ns = pack->arrival_ns, .owner = pack->place.owner};
        for (size_t at = 0; fits && at < pack->waiting.count; at++) {
            sw_identity_format(pack->waiting.items[at], info.name);
            fits = SW_VEC_PUSH(list, info);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return fits ? SW_OK : SW_FAIL_MEMORY(error);
}

size_t sw_packs_count_waiting(sw_packs *self, sw_slice tenant)
{
    if (!self)
        return 0;
    size_t count = 0;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < self->index.packs.count; i++) {
        if (is_waiting(self, &self->index.packs.items[i], tenant))
            count += self->index.packs.items[i].waiting.count;
    }
    pthread_mutex_unlock(&self->lock);
    return count;
}

/* Moving them out of the inbox. */

typedef struct {
    sw_pack_place place;
    sw_pack pack;
    size_t written;   /* how many of its reports are in its file */
    bool had_repeats; /* some were kept already, perhaps by a write whose folder could not be synced */
} open_pack;

static bool is_full(const sw_pack *pack)
{
    return pack->ids.count == SW_PACK_REPORTS_MAX || pack->reports.size >= FULL_BYTES;
}

static void start_pack(open_pack *target)
{
    sw_pack_free(&target->pack);
    target->place = new_place(target->place.tenant, SW_BLOBS_REPORTS, target->place.owner);
    target->written = 0;
}

static void close_pack(sw_packs *self, open_pack *target)
{
    pthread_mutex_lock(&self->lock);
    sw_indexed_pack *indexed = sw_pack_index_at(&self->index, &target->place);
    if (indexed)
        indexed->open_until_ns = 0;
    pthread_mutex_unlock(&self->lock);
    start_pack(target);
}

/* Reads the owner's open pack. If there is none, or it cannot be read, a new one does as well. */
static void resume_pack(sw_packs *self, open_pack *target)
{
    int64_t now_ns = sw_clock_monotonic();
    bool found = false;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; !found && i < self->index.packs.count; i++) {
        const sw_indexed_pack *pack = &self->index.packs.items[i];
        if ((found = pack->is_live && pack->open_until_ns > now_ns && have_same_owner(&pack->place, &target->place)))
            target->place = pack->place;
    }
    pthread_mutex_unlock(&self->lock);
    if (found && sw_packs_read(self, sw_pack_key(&target->place), &target->pack, &(sw_error){0}) == SW_OK &&
        !is_full(&target->pack))
        target->written = target->pack.ids.count;
    else
        close_pack(self, target);
}

static sw_status save_pack(sw_packs *self, open_pack *target, sw_error *error)
{
    if (target->written == target->pack.ids.count)
        return SW_OK;
    /* After a failure the file may have them all the same, so they are indexed either way. */
    sw_status status = write_pack(self, &target->place, &target->pack, 0, error);
    /* If retention has just taken its file, the index may have forgotten all of it. */
    pthread_mutex_lock(&self->lock);
    size_t indexed = sw_pack_index_at(&self->index, &target->place) ? target->written : 0;
    pthread_mutex_unlock(&self->lock);
    SW_TRY(index_pack(self, &target->place, &target->pack, indexed, OPEN_NS, error));
    SW_TRY(status);
    if (is_full(&target->pack))
        close_pack(self, target);
    return SW_OK;
}

static sw_status copy_reports(sw_packs *self, const sw_pack *from, open_pack *target, sw_error *error)
{
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&from->reports));
    for (size_t i = 0; i < from->ids.count; i++) {
        sw_identity id = from->ids.items[i];
        sw_slice report = sw_cursor_sized(&in);
        bool is_kept = sw_pack_find(&target->pack, id, NULL);
        /* If that cannot be told, a second copy does no harm. */
        if (!is_kept)
            (void)look_up(self, target->place.tenant, id, 1U << SW_BLOBS_REPORTS, NULL, &is_kept, &(sw_error){0});
        target->had_repeats |= is_kept;
        if (!is_kept && !sw_pack_add(&target->pack, id, report))
            return SW_FAIL_MEMORY(error);
        if (is_full(&target->pack))
            SW_TRY(save_pack(self, target, error));
    }
    return SW_OK;
}

/* They are read again here, since a report may have been deleted once it was processed. */
sw_status sw_packs_move_to_reports(sw_packs *self, sw_slice tenant, const sw_blob_info *files, size_t count,
                                   sw_error *error)
{
    open_pack target = {.place = {tenant, SW_BLOBS_REPORTS, files[0].owner, .number = UINT32_MAX}};
    pthread_mutex_lock(&self->rewriting);
    resume_pack(self, &target);
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        sw_blob_key key = {tenant, SW_BLOBS_INBOX, files[i].name};
        sw_pack pack = {0};
        status = sw_packs_read(self, key, &pack, error);
        if (status == SW_OK)
            status = copy_reports(self, &pack, &target, error);
        else if (status == SW_ERR_CORRUPT)
            status = sw_blobs_move(self->blobs, key, SW_BLOBS_REPORTS, error);
        else if (status == SW_ERR_NOT_FOUND)
            status = SW_OK;
        sw_pack_free(&pack);
    }
    if (status == SW_OK)
        status = save_pack(self, &target, error);
    if (status == SW_OK && target.had_repeats)
        status = sw_blob_directory_remove_files(self->directory, tenant, SW_BLOBS_REPORTS, NULL, 0, error);
    if (status == SW_OK)
        status = sw_blob_directory_remove_files(self->directory, tenant, SW_BLOBS_INBOX, files, count, error);
    pthread_mutex_unlock(&self->rewriting);
    sw_pack_free(&target.pack);
    return status;
}

/* Removing them. */

static bool is_among(sw_identity id, const sw_identity *ids, size_t count)
{
    while (count > 0 && !sw_identity_equal(id, ids[count - 1]))
        count--;
    return count > 0;
}

static sw_status rewrite_without(sw_packs *self, const sw_pack_place *place, const sw_identity *ids, size_t count,
                                 sw_error *error)
{
    sw_blob_key key = sw_pack_key(place);
    sw_blob_info info = {0};
    sw_pack before = {0};
    sw_pack after = {0};
    sw_status status = sw_blobs_find(self->blobs, key, &info) ? sw_packs_read(self, key, &before, error) : SW_OK;
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&before.reports));
    for (size_t i = 0; status == SW_OK && i < before.ids.count; i++) {
        sw_slice report = sw_cursor_sized(&in);
        if (!is_among(before.ids.items[i], ids, count) && !sw_pack_add(&after, before.ids.items[i], report))
            status = SW_FAIL_MEMORY(error);
    }
    if (status == SW_ERR_CORRUPT || (status == SW_OK && after.ids.count == 0))
        status = sw_blobs_remove(self->blobs, key, error);
    else if (status == SW_OK && after.ids.count < before.ids.count)
        status = write_pack(self, place, &after, info.arrival_ns, error);
    sw_pack_free(&before);
    sw_pack_free(&after);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

sw_status sw_packs_remove(sw_packs *self, sw_slice tenant, const sw_identity *ids, size_t count, sw_error *error)
{
    sw_pack_places places = {0};
    sw_status status = SW_OK;
    for (size_t first = 0; self && status == SW_OK && first < count; first += REMOVALS_MAX) {
        size_t some = SW_MIN(count - first, REMOVALS_MAX);
        pthread_mutex_lock(&self->rewriting);
        status = find_places(self, tenant, ids + first, some, &places, error);
        for (size_t i = 0; status == SW_OK && i < places.count; i++)
            status = rewrite_without(self, &places.items[i], ids + first, some, error);
        pthread_mutex_unlock(&self->rewriting);
    }
    SW_VEC_FREE(&places);
    /* A power cut must not bring back a pack whose removal was never synced. */
    for (sw_blob_kind kind = SW_BLOBS_INBOX; self && count && status == SW_OK && kind <= SW_BLOBS_REPORTS; kind++)
        status = sw_blob_directory_remove_files(self->directory, tenant, kind, NULL, 0, error);
    return status;
}

/* Starting. */

static sw_status load_pack(sw_packs *self, sw_slice tenant, sw_blob_kind kind, const sw_blob_info *file,
                           sw_error *error)
{
    sw_pack_place place = {tenant, kind, file->owner, .number = UINT32_MAX};
    memcpy(place.name, file->name, strlen(file->name) + 1);
    uint8_t head[SW_PACK_HEAD_BYTES_MAX];
    size_t size = SW_MIN(file->size, sizeof head);
    if (size)
        SW_TRY(sw_blob_directory_read_start(self->directory, sw_pack_key(&place), head, size, error));
    sw_pack pack = {0};
    sw_status status = sw_pack_decode_ids(sw_slice_of(head, size), &pack, error);
    if (status == SW_ERR_CORRUPT)
        status = SW_VEC_PUSH(&pack.ids, sw_identity_add((sw_identity){0}, sw_text(file->name))) ? SW_OK
                                                                                                : SW_FAIL_MEMORY(error);
    if (status == SW_OK && pack.ids.count)
        status = index_pack(self, &place, &pack, 0, 0, error);
    sw_pack_free(&pack);
    return status;
}

static sw_status load_packs(sw_packs *self, sw_blob_kind kind, sw_error *error)
{
    sw_key_set tenants = {0};
    sw_blob_list files = {0};
    sw_status status = sw_blobs_list_tenants(self->blobs, kind, &tenants, error);
    for (size_t i = 0; status == SW_OK && i < tenants.keys.count; i++) {
        files.count = 0;
        status = sw_blobs_list(self->blobs, tenants.keys.items[i], kind, SW_PACK_PREFIX, &files, error);
        for (size_t at = 0; status == SW_OK && at < files.count; at++) {
            if (sw_blob_is_pack(files.items[at].name))
                status = load_pack(self, tenants.keys.items[i], kind, &files.items[at], error);
        }
    }
    SW_VEC_FREE(&files);
    sw_key_set_free(&tenants);
    return status;
}

sw_status sw_packs_open(sw_blob_directory *directory, sw_packs **opened, sw_error *error)
{
    sw_packs *self = *opened = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_packs){.directory = directory,
                       .blobs = sw_blob_directory_blobs(directory),
                       .rewriting = PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    SW_TRY(load_packs(self, SW_BLOBS_INBOX, error));
    return load_packs(self, SW_BLOBS_REPORTS, error);
}

void sw_packs_close(sw_packs *self)
{
    if (!self)
        return;
    sw_pack_index_free(&self->index);
    sw_pack_free(&self->recent);
    sw_free(self);
}
