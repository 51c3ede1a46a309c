/* The code frames that a service's dictionary lacks are gathered in a draft. The next generation is written once
 * messages have repeated the draft's symbols about as often as that costs, so symbols that never recur cost no write.
 */
#include "cluster/dictionary_maker.h"

#include "base/id_map.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "cluster/message.h"
#include "model/importer.h"

#define REPEATS_MIN 2048
#define FAILURE_PAUSE (10 * SW_SECOND)
#define ROOM_PAUSE (30 * SW_SECOND)
/* Of one dictionary with its draft. It is the same whatever the memory, since every builder must be able to load it. */
#define SERVICE_BYTES_MAX ((size_t)16 << 20)

typedef enum {
    LEARNING,
    DUE,  /* the draft is the thread's, until it has made the next generation */
    FULL, /* the dictionary stays as it is for the rest of its hour */
} phase;

/* One service in one shard, for one hour. */
typedef struct {
    atomic_size_t users;
    uint64_t key;
    size_t shard;
    sw_dictionary_name name; /* its generation is the last that is known to be taken */

    /* Only the thread changes these, while the service is due; the first under the maker's lock. */
    sw_dictionary_index *current;
    sw_buffer object;    /* that it indexes, for the next generation */
    size_t loaded_bytes; /* what a builder needs for that */

    pthread_mutex_t draft_lock;
    _Atomic phase phase;
    sw_interner draft; /* zeroed until it is needed */
    size_t repeats;
    size_t bytes; /* as the maker counts them */
} service;

typedef SW_VEC(service *) service_list;

struct sw_dictionary_maker {
    sw_bucket *bucket;
    sw_periodic_job job;
    atomic_size_t bytes;
    _Atomic uint64_t uploads;
    _Atomic int64_t paused_until_ns;

    pthread_mutex_t lock;
    service_list services;
    sw_id_map positions; /* by key, from 1 */
};

static void drop_draft(service *entry)
{
    sw_interner_free(&entry->draft);
    entry->draft = (sw_interner){0};
    entry->repeats = 0;
}

static void recount(sw_dictionary_maker *maker, service *entry)
{
    size_t bytes = sizeof *entry + (entry->current ? entry->current->bytes : 0) + entry->object.capacity +
                   sw_interner_bytes(&entry->draft);
    maker->bytes += bytes - entry->bytes;
    entry->bytes = bytes;
}

static void release(sw_dictionary_maker *maker, service *entry)
{
    if (!entry || atomic_fetch_sub(&entry->users, 1) > 1)
        return;
    maker->bytes -= entry->bytes;
    drop_draft(entry);
    sw_dictionary_index_release(entry->current);
    sw_buffer_free(&entry->object);
    sw_free(entry);
}

/* Services' hours are staggered, so that they do not all start again at once. */
static int64_t end_of_hour_s(sw_identity service_name, int64_t now_ns)
{
    int64_t lifetime_s = SW_DICTIONARY_LIFETIME / SW_SECOND;
    int64_t shift_s = (int64_t)(service_name.high % (uint64_t)lifetime_s);
    return ((now_ns / SW_SECOND + shift_s) / lifetime_s + 1) * lifetime_s - shift_s;
}

static bool is_paused(const sw_dictionary_maker *maker)
{
    return sw_clock_monotonic() < maker->paused_until_ns;
}

static service *add_service(sw_dictionary_maker *maker, uint64_t key, size_t shard, sw_dictionary_name name)
{
    if (is_paused(maker) || maker->bytes >= sw_share_bytes(SW_SHARE_DICTIONARIES) ||
        !SW_VEC_RESERVE(&maker->services, 1))
        return NULL;
    service *entry = sw_alloc(1, sizeof *entry);
    if (!entry || !sw_id_map_set(&maker->positions, key, (uint32_t)maker->services.count + 1)) {
        sw_free(entry);
        return NULL;
    }
    *entry = (service){.users = 1, .key = key, .shard = shard, .name = name, .draft_lock = PTHREAD_MUTEX_INITIALIZER};
    recount(maker, entry);
    maker->services.items[maker->services.count++] = entry;
    return entry;
}

/* Retains the service and its dictionary. Either may be NULL. */
static service *find_service(sw_dictionary_maker *maker, size_t shard, const sw_recording *recording,
                             sw_dictionary_index **dictionary)
{
    sw_dictionary_name name = {.service = sw_service_identity(recording->tenant, recording->service)};
    name.expires_s = end_of_hour_s(name.service, sw_clock_now());
    uint64_t key = sw_hash_pair(sw_hash_pair(name.service.high, name.service.low),
                                (uint64_t)name.expires_s * SW_SHARDS_MAX + shard);
    pthread_mutex_lock(&maker->lock);
    uint32_t position = sw_id_map_get(&maker->positions, key);
    service *entry = position ? maker->services.items[position - 1] : add_service(maker, key, shard, name);
    if (entry && (!sw_identity_equal(entry->name.service, name.service) || entry->name.expires_s != name.expires_s ||
                  entry->shard != shard))
        entry = NULL;
    if (entry)
        entry->users++;
    *dictionary = entry ? sw_dictionary_index_retain(entry->current) : NULL;
    pthread_mutex_unlock(&maker->lock);
    return entry;
}

/* Adds the code frames that the dictionary lacks, and counts the symbols that were sent although the draft had them. */
static void add_to_draft(service *entry, const sw_symbols *symbols, const sw_symbol_match *match)
{
    if (!entry->draft.symbols.strings.count && !sw_interner_init(&entry->draft))
        return;
    size_t before[SW_DICTIONARY_KINDS];
    for (sw_symbol_kind kind = 0; kind < SW_DICTIONARY_KINDS; kind++)
        before[kind] = sw_symbols_count(&entry->draft.symbols, kind);
    sw_importer importer;
    entry->draft.failed = !sw_importer_init(&importer, symbols, &entry->draft);
    for (sw_id id = 1; id < symbols->code_frames.count && !entry->draft.failed; id++) {
        if (sw_symbol_match_get(match, SW_SYMBOL_CODE_FRAME, id) == SW_ID_NOT_FOUND)
            sw_import(&importer, SW_SYMBOL_CODE_FRAME, id);
        if (id % 1024 == 0 && sw_interner_bytes(&entry->draft) > SERVICE_BYTES_MAX)
            break;
    }
    for (sw_symbol_kind kind = 0; kind < SW_DICTIONARY_KINDS && !entry->draft.failed; kind++) {
        const sw_id *drafted = importer.known[kind];
        for (size_t id = 1, count = sw_symbols_count(symbols, kind); id < count; id++)
            entry->repeats +=
                drafted[id] && drafted[id] < before[kind] && sw_symbol_match_get(match, kind, id) == SW_ID_NOT_FOUND;
    }
    sw_importer_free(&importer);
}

static bool is_worth_writing(const service *entry)
{
    return entry->repeats >= REPEATS_MIN + (entry->current ? entry->current->counts[SW_SYMBOL_CODE_FRAME] / 2 : 0);
}

/* A draft is several times the size of the index that it becomes, so services take turns. Those that have no dictionary
 * gain the most, and may start when the others may not. */
static bool may_draft(const sw_dictionary_maker *maker, const service *entry, const sw_interner *upload)
{
    return entry->draft.symbols.strings.count ||
           maker->bytes + sw_interner_bytes(upload) <=
               sw_share_bytes(entry->current ? SW_SHARE_NEW_DICTIONARIES : SW_SHARE_DICTIONARIES);
}

static void learn(sw_dictionary_maker *maker, service *entry, const sw_interner *upload, const sw_symbol_match *match)
{
    if (pthread_mutex_trylock(&entry->draft_lock) != 0)
        return;
    if (entry->phase == LEARNING && entry->current == match->dictionary && may_draft(maker, entry, upload)) {
        add_to_draft(entry, &upload->symbols, match);
        recount(maker, entry);
        bool is_full = entry->loaded_bytes + sw_interner_bytes(&entry->draft) > SERVICE_BYTES_MAX;
        if (is_full || entry->draft.failed || maker->bytes > sw_share_bytes(SW_SHARE_DICTIONARIES)) {
            drop_draft(entry);
            recount(maker, entry);
        }
        entry->phase = is_full ? FULL : is_worth_writing(entry) ? DUE : LEARNING;
        if (entry->phase == DUE)
            sw_periodic_job_wake(&maker->job);
    }
    pthread_mutex_unlock(&entry->draft_lock);
}

int64_t sw_dictionary_maker_write(sw_dictionary_maker *maker, size_t shard, const sw_recording *recording,
                                  sw_buffer *out)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_dictionary_index *dictionary = NULL;
    service *entry = symbols->code_frames.count > 1 ? find_service(maker, shard, recording, &dictionary) : NULL;
    sw_symbol_match match;
    out->failed = !sw_symbol_match_init(&match, symbols, dictionary);
    if (!out->failed)
        sw_message_write_recording(recording, &match, out);
    if (!out->failed && entry)
        learn(maker, entry, &recording->interner, &match);
    sw_symbol_match_free(&match);
    maker->uploads += dictionary && !out->failed;
    int64_t until_ns = dictionary ? dictionary->name.expires_s * SW_SECOND + SW_DICTIONARY_USE_GRACE : INT64_MAX;
    sw_dictionary_index_release(dictionary);
    release(maker, entry);
    return until_ns;
}

static sw_status write_next(const service *entry, sw_buffer *out, sw_error *error)
{
    sw_dictionary *earlier = NULL;
    if (entry->current)
        SW_TRY(sw_dictionary_read(sw_buffer_slice(&entry->object), entry->current->name, &earlier, error));
    sw_dictionary_write(earlier, &entry->draft.symbols, out);
    sw_dictionary_release(earlier);
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

/* Gives the newest generation after `name`'s that another gateway has written, or else writes the next. */
static sw_status settle_next(sw_dictionary_maker *maker, const service *entry, sw_dictionary_name *name,
                             sw_buffer *object, sw_error *error)
{
    sw_buffer other = {0};
    sw_status status = SW_OK;
    sw_dictionary_name next = *name;
    while (status == SW_OK && next.generation++ < SW_DICTIONARY_GENERATIONS_MAX) {
        status = sw_bucket_get(maker->bucket, sw_dictionary_key(entry->shard, &next).text, &other, error);
        if (status == SW_OK) {
            sw_buffer_free(object);
            *object = other;
            other = (sw_buffer){0};
            *name = next;
        }
    }
    sw_buffer_free(&other);
    if (status != SW_ERR_NOT_FOUND)
        return status;
    if (name->generation > entry->name.generation)
        return SW_OK;
    *name = next;
    status = write_next(entry, &other, error);
    if (status == SW_OK)
        status = sw_bucket_settle(maker->bucket, sw_dictionary_key(entry->shard, name).text, sw_buffer_slice(&other),
                                  object, error);
    sw_buffer_free(&other);
    return status;
}

/* Makes the object the service's dictionary, and ends its draft. */
static sw_status adopt(sw_dictionary_maker *maker, service *entry, sw_dictionary_name name, sw_slice object,
                       sw_error *error)
{
    sw_dictionary *loaded = NULL;
    SW_TRY(sw_dictionary_read(object, name, &loaded, error));
    sw_dictionary_index *index = sw_dictionary_index_create(loaded);
    size_t loaded_bytes = sw_dictionary_bytes(loaded);
    sw_dictionary_release(loaded);
    sw_buffer copy = {.failed = !index}; /* a reply's buffer has room to spare */
    sw_buffer_put(&copy, object);
    if (!index || copy.failed) {
        sw_dictionary_index_release(index);
        sw_buffer_free(&copy);
        return SW_FAIL_MEMORY(error);
    }

    pthread_mutex_lock(&entry->draft_lock);
    drop_draft(entry);
    /* Another gateway's may be larger than the draft that was counted. */
    size_t bytes = index->bytes + copy.capacity;
    bool fits = bytes <= entry->bytes || bytes - entry->bytes + maker->bytes <= sw_share_bytes(SW_SHARE_DICTIONARIES);
    if (fits) {
        pthread_mutex_lock(&maker->lock);
        sw_dictionary_index *earlier = entry->current;
        entry->current = index;
        pthread_mutex_unlock(&maker->lock);
        index = earlier;
        sw_buffer_free(&entry->object);
        entry->object = copy;
        entry->loaded_bytes = loaded_bytes;
    } else {
        sw_buffer_free(&copy);
    }
    recount(maker, entry);
    entry->phase = fits && name.generation < SW_DICTIONARY_GENERATIONS_MAX ? LEARNING : FULL;
    pthread_mutex_unlock(&entry->draft_lock);
    sw_dictionary_index_release(index);
    return SW_OK;
}

/* After a failure the service is still due. So it is after a generation that cannot be read, which is passed over. */
static sw_status advance(sw_dictionary_maker *maker, service *entry, sw_error *error)
{
    sw_dictionary_name name = entry->name;
    sw_buffer object = {0};
    sw_status status = settle_next(maker, entry, &name, &object, error);
    if (status == SW_OK)
        status = adopt(maker, entry, name, sw_buffer_slice(&object), error);
    sw_buffer_free(&object);
    if (status != SW_OK && status != SW_ERR_CORRUPT && status != SW_ERR_UNSUPPORTED)
        return status;
    entry->name.generation = name.generation;
    if (status == SW_OK)
        return SW_OK;
    sw_log(SW_LOG_WARN, "%s is passed over: %s", sw_dictionary_key(entry->shard, &name).text, error->detail);
    if (name.generation == SW_DICTIONARY_GENERATIONS_MAX) {
        pthread_mutex_lock(&entry->draft_lock);
        drop_draft(entry);
        recount(maker, entry);
        entry->phase = FULL;
        pthread_mutex_unlock(&entry->draft_lock);
    }
    return SW_OK;
}

/* The map is made anew, and a service that it has no memory for is forgotten too. */
static void forget_expired(sw_dictionary_maker *maker)
{
    int64_t now_ns = sw_clock_now();
    bool keeps_any = !is_paused(maker);
    pthread_mutex_lock(&maker->lock);
    sw_id_map_free(&maker->positions);
    size_t kept = 0;
    for (size_t i = 0; i < maker->services.count; i++) {
        service *entry = maker->services.items[i];
        if (keeps_any && entry->name.expires_s == end_of_hour_s(entry->name.service, now_ns) &&
            sw_id_map_set(&maker->positions, entry->key, (uint32_t)kept + 1))
            maker->services.items[kept++] = entry;
        else
            release(maker, entry);
    }
    maker->services.count = kept;
    pthread_mutex_unlock(&maker->lock);
}

/* Only this thread removes services, so it needs no hold on them. */
static service *next_due(sw_dictionary_maker *maker, size_t *position)
{
    service *due = NULL;
    pthread_mutex_lock(&maker->lock);
    for (; !due && *position < maker->services.count; ++*position)
        due = maker->services.items[*position]->phase == DUE ? maker->services.items[*position] : NULL;
    pthread_mutex_unlock(&maker->lock);
    return due;
}

static sw_status make_due(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_dictionary_maker *maker = context;
    forget_expired(maker);
    size_t position = 0;
    for (service *entry; !maker->job.stopping && (entry = next_due(maker, &position));)
        SW_TRY(advance(maker, entry, error));
    return SW_OK;
}

sw_status sw_dictionary_maker_start(sw_bucket *bucket, sw_dictionary_maker **started, sw_error *error)
{
    sw_dictionary_maker *maker = sw_alloc(1, sizeof *maker);
    if (!maker)
        return SW_FAIL_MEMORY(error);
    *maker = (sw_dictionary_maker){.bucket = bucket,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .job = {.round = make_due,
                                           .context = maker,
                                           .name = "dictionaries",
                                           .budget = SW_BUDGET_RESERVE,
                                           .pause_after_failure_ns = FAILURE_PAUSE,
                                           SW_PERIODIC_JOB_INITIALIZER}};
    sw_status status = sw_periodic_job_start(&maker->job, error);
    if (status == SW_OK)
        *started = maker;
    else
        sw_free(maker);
    return status;
}

void sw_dictionary_maker_stop(sw_dictionary_maker *maker)
{
    if (!maker)
        return;
    sw_periodic_job_stop(&maker->job);
    for (size_t i = 0; i < maker->services.count; i++)
        release(maker, maker->services.items[i]);
    SW_VEC_FREE(&maker->services);
    sw_id_map_free(&maker->positions);
    sw_free(maker);
}

void sw_dictionary_maker_pause(sw_dictionary_maker *maker)
{
    maker->paused_until_ns = sw_clock_monotonic() + ROOM_PAUSE;
    sw_periodic_job_wake(&maker->job);
}

sw_dictionary_maker_stats sw_dictionary_maker_get_stats(sw_dictionary_maker *maker)
{
    return (sw_dictionary_maker_stats){maker->uploads, maker->bytes};
}
