#include "symbols/servers/fetcher.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/periodic_job.h"
#include "symbols/servers/download.h"
#include "symbols/servers/paths.h"
#include "symbols/sources.h"
#include "symbols/upload.h"

#define WORKERS 2
#define SERVER_PAUSE_FIRST (2 * SW_SECOND)
#define SERVER_PAUSE_MAX (5 * SW_MINUTE)

typedef struct {
    sw_symbol_fetcher *fetcher;
    sw_periodic_job job;
    CURL *curl;
} worker;

typedef struct {
    int64_t pause_ns; /* 0 while it answers */
    int64_t may_ask_ns;
} server_health;

struct sw_symbol_fetcher {
    sw_symbol_server_settings settings;
    sw_symbol_servers servers;
    sw_symbol_store *symbols;
    worker workers[WORKERS];
    sw_log_limit complaints;

    pthread_mutex_t lock;
    sw_wanted_list wanted;
    server_health *health; /* beside `servers` */
    sw_symbol_fetcher_stats stats;
};

/* The search for one wanted thing. */
typedef struct {
    worker *by;
    const sw_wanted *wanted;
    sw_index index; /* what has been found so far, if it has a debug id */
    sw_buffer path;
} search;

static sw_status check_stopping(const void *context, sw_error *error)
{
    const sw_periodic_job *job = context;
    return job->stopping ? SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping") : SW_OK;
}

static sw_status take_debug_file(search *self, sw_buffer *body, sw_error *error)
{
    sw_symbol_upload upload = {.build_id = self->wanted->build_id,
                               .body = body,
                               .inflated_bytes_max = self->by->fetcher->settings.file_bytes_max,
                               .check = check_stopping,
                               .check_context = &self->by->job};
    sw_index index;
    sw_buffer warnings = {0};
    sw_status status = sw_symbol_upload_read(&upload, &index, &warnings, error);
    sw_buffer_free(&warnings);
    if (status == SW_OK)
        sw_index_absorb(&self->index, &index);
    sw_index_free(&index);
    return status;
}

static sw_fetch_outcome outcome_of(sw_status status)
{
    if (status == SW_OK || status == SW_ERR_NOT_FOUND)
        return status == SW_OK ? SW_FETCH_FOUND : SW_FETCH_MISSING;
    return status == SW_ERR_BUSY || status == SW_ERR_IO || status == SW_ERR_MEMORY ? SW_FETCH_FAILED : SW_FETCH_REFUSED;
}

static void note_health(server_health *health, bool is_down)
{
    health->pause_ns = is_down ? SW_MIN(SW_MAX(2 * health->pause_ns, SERVER_PAUSE_FIRST), SERVER_PAUSE_MAX) : 0;
    health->may_ask_ns = sw_clock_monotonic() + health->pause_ns;
}

/* Asks one server for one file. `part` is debuginfod's word for it. */
static sw_fetch_outcome ask(search *self, size_t number, const char *part)
{
    sw_symbol_fetcher *fetcher = self->by->fetcher;
    const sw_symbol_server *server = &fetcher->servers.items[number];
    const sw_wanted *wanted = self->wanted;
    bool is_source = wanted->kind == SW_WANTED_SOURCE;
    sw_buffer_clear(&self->path);
    if (!sw_symbol_server_serves(server, wanted->tenant) ||
        !(server->kind == SW_SERVER_DEBUGINFOD ? sw_debuginfod_path(wanted, part, &self->path)
                                               : !is_source && sw_breakpad_path(wanted, &self->path)))
        return SW_FETCH_MISSING;
    pthread_mutex_lock(&fetcher->lock);
    bool is_resting = sw_clock_monotonic() < fetcher->health[number].may_ask_ns;
    pthread_mutex_unlock(&fetcher->lock);
    const char *path = sw_buffer_text(&self->path);
    if (is_resting || !path || self->by->job.stopping)
        return SW_FETCH_FAILED;

    sw_download download = {.curl = self->by->curl,
                            .servers = &fetcher->servers,
                            .server = server,
                            .tenant = wanted->tenant,
                            .timeout_ns = fetcher->settings.timeout_ns,
                            .bytes_max = is_source ? SW_SOURCE_BYTES_MAX : fetcher->settings.file_bytes_max,
                            .stopping = &self->by->job.stopping};
    sw_buffer body = {0};
    sw_error error;
    sw_status status = sw_download_run(&download, path, &body, &error);
    bool is_down = status == SW_ERR_BUSY;
    size_t bytes = body.size;
    if (status == SW_OK)
        status = is_source ? sw_sources_put(fetcher->symbols, wanted, sw_buffer_slice(&body), &error)
                           : take_debug_file(self, &body, &error);
    sw_buffer_free(&body);

    sw_fetch_outcome outcome = outcome_of(status);
    if (outcome > SW_FETCH_MISSING && !self->by->job.stopping)
        sw_log_limited(&fetcher->complaints, SW_LOG_WARN, "symbol server %s%s: %s", (const char *)server->shown.data,
                       path + 1, error.detail);
    pthread_mutex_lock(&fetcher->lock);
    note_health(&fetcher->health[number], is_down);
    fetcher->stats.requests[outcome]++;
    fetcher->stats.bytes += bytes;
    pthread_mutex_unlock(&fetcher->lock);
    return outcome;
}

/* A failure hides a refusal, and both hide a miss. */
static sw_fetch_outcome either(sw_fetch_outcome a, sw_fetch_outcome b)
{
    return SW_MAX(a, b);
}

static sw_fetch_outcome fetch_source(search *self)
{
    sw_symbol_fetcher *fetcher = self->by->fetcher;
    if (sw_sources_has(fetcher->symbols, self->wanted))
        return SW_FETCH_FOUND;
    sw_fetch_outcome outcome = SW_FETCH_MISSING;
    for (size_t i = 0; i < fetcher->servers.count && outcome != SW_FETCH_FOUND; i++) {
        sw_fetch_outcome answer = ask(self, i, "source");
        outcome = answer == SW_FETCH_FOUND ? answer : either(outcome, answer);
    }
    return outcome;
}

static sw_status store(search *self, sw_error *error)
{
    if (!self->index.facts.name[0])
        sw_index_set_name(&self->index, self->wanted->name);
    sw_symbols_outcome outcome;
    return sw_symbol_store_add(self->by->fetcher->symbols, self->wanted->tenant, &self->index, &outcome, error);
}

/* Lines come from the debug file. Unwind rules, and where the code lies in the file, come from the program itself. */
static sw_fetch_outcome fetch_symbols(search *self)
{
    sw_symbol_fetcher *fetcher = self->by->fetcher;
    const sw_index *found = &self->index;
    sw_index_facts stored = {0};
    sw_symbol_store_facts(fetcher->symbols, self->wanted->tenant, self->wanted->build_id, &stored);
    bool has_names = stored.detail >= SW_NAMES_LINES;
    bool has_program = stored.unwind_rules > 0;
    sw_fetch_outcome outcome = SW_FETCH_MISSING;
    for (size_t i = 0; i < fetcher->servers.count; i++) {
        bool is_debuginfod = fetcher->servers.items[i].kind == SW_SERVER_DEBUGINFOD;
        if (!has_names || (!has_program && !is_debuginfod))
            outcome = either(outcome, ask(self, i, "debuginfo"));
        has_program |=
            is_debuginfod ? found->segments.count && !found->segments.inferred : found->facts.unwind_rules > 0;
        if (!has_program && is_debuginfod) {
            sw_fetch_outcome answer = ask(self, i, "executable");
            has_program = answer == SW_FETCH_FOUND;
            outcome = either(outcome, answer);
        }
        has_names |= found->facts.detail >= SW_NAMES_LINES;
    }
    sw_error error;
    sw_status status = found->facts.debug_id.text[0] ? store(self, &error) : SW_OK;
    if (status != SW_OK) {
        sw_log_limited(&fetcher->complaints, SW_LOG_WARN, "the fetched symbols of %s were not stored: %s",
                       found->facts.debug_id.text, error.detail);
        return either(outcome_of(status), SW_FETCH_REFUSED);
    }
    /* A build that has no lines anywhere is not downloaded over and over. */
    bool is_all_there_is = (has_names || found->facts.detail >= SW_NAMES_FUNCTIONS) && outcome != SW_FETCH_FAILED;
    return (has_names && has_program) || is_all_there_is ? SW_FETCH_FOUND : outcome;
}

static sw_fetch_outcome fetch(worker *by, sw_wanted_turn *turn)
{
    sw_symbol_store *symbols = by->fetcher->symbols;
    const sw_wanted *wanted = &turn->wanted;
    if (wanted->kind == SW_WANTED_SYMBOLS && turn->found_version &&
        turn->found_version == sw_symbol_store_build_version(symbols, wanted->tenant, wanted->build_id))
        return SW_FETCH_FOUND;
    search self = {.by = by, .wanted = wanted};
    sw_fetch_outcome outcome = wanted->kind == SW_WANTED_SOURCE ? fetch_source(&self) : fetch_symbols(&self);
    sw_index_free(&self.index);
    sw_buffer_free(&self.path);
    turn->found_version = sw_symbol_store_build_version(symbols, wanted->tenant, wanted->build_id);
    return outcome;
}

static sw_status fetch_all_due(void *context, bool everything, sw_error *error)
{
    (void)everything, (void)error;
    worker *self = context;
    sw_symbol_fetcher *fetcher = self->fetcher;
    pthread_mutex_lock(&fetcher->lock);
    for (sw_wanted_turn turn; !self->job.stopping && sw_wanted_take(&fetcher->wanted, sw_clock_monotonic(), &turn);) {
        pthread_mutex_unlock(&fetcher->lock);
        sw_fetch_outcome outcome = fetch(self, &turn);
        pthread_mutex_lock(&fetcher->lock);
        sw_wanted_settle(&fetcher->wanted, &turn, outcome, sw_clock_monotonic());
    }
    pthread_mutex_unlock(&fetcher->lock);
    return SW_OK;
}

static bool want(void *context, const sw_wanted *wanted)
{
    sw_symbol_fetcher *self = context;
    int64_t now_ns = sw_clock_monotonic();
    pthread_mutex_lock(&self->lock);
    const sw_wanted_entry *entry = sw_wanted_note(&self->wanted, wanted, now_ns);
    bool is_due = entry && entry->due_ns <= now_ns;
    bool is_under_way = is_due || (entry && entry->is_taken);
    self->stats.dropped += !entry;
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; is_due && i < WORKERS; i++)
        sw_periodic_job_wake(&self->workers[i].job);
    return is_under_way;
}

static sw_status start(sw_symbol_fetcher *self, sw_error *error)
{
    for (size_t i = 0; i < WORKERS; i++) {
        worker *each = &self->workers[i];
        *each = (worker){.fetcher = self,
                         .job = {SW_PERIODIC_JOB_INITIALIZER, .round = fetch_all_due, .context = each,
                                 .name = "sw-symbols", .budget = SW_BUDGET_REQUEST},
                         .curl = curl_easy_init()};
    }
    SW_TRY(sw_symbol_servers_parse(&self->settings, &self->servers, error));
    self->health = sw_alloc(self->servers.count, sizeof *self->health);
    for (size_t i = 0; i < WORKERS; i++) {
        if (!self->health || !self->workers[i].curl)
            return SW_FAIL_MEMORY(error);
        SW_TRY(sw_periodic_job_start(&self->workers[i].job, error));
    }
    sw_symbol_store_set_finder(self->symbols, want, self);
    return SW_OK;
}

sw_status sw_symbol_fetcher_start(const sw_symbol_server_settings *settings, sw_symbol_store *symbols,
                                  sw_symbol_fetcher **fetcher, sw_error *error)
{
    *fetcher = NULL;
    if (!settings->lines[SW_SERVER_DEBUGINFOD].count && !settings->lines[SW_SERVER_BREAKPAD].count)
        return SW_OK;
    sw_symbol_fetcher *self = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *self = (sw_symbol_fetcher){.settings = *settings, .symbols = symbols, .lock = PTHREAD_MUTEX_INITIALIZER};
    sw_status status = start(self, error);
    if (status == SW_OK)
        *fetcher = self;
    else
        sw_symbol_fetcher_stop(self);
    return status;
}

void sw_symbol_fetcher_stop(sw_symbol_fetcher *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < WORKERS; i++)
        sw_periodic_job_ask_to_stop(&self->workers[i].job);
    for (size_t i = 0; i < WORKERS; i++) {
        sw_periodic_job_stop(&self->workers[i].job);
        curl_easy_cleanup(self->workers[i].curl);
    }
    sw_symbol_store_set_finder(self->symbols, NULL, NULL);
    curl_global_cleanup();
    sw_wanted_list_free(&self->wanted);
    sw_symbol_servers_free(&self->servers);
    sw_free(self->health);
    sw_free(self);
}

sw_symbol_fetcher_stats sw_symbol_fetcher_get_stats(sw_symbol_fetcher *self)
{
    pthread_mutex_lock(&self->lock);
    sw_symbol_fetcher_stats stats = self->stats;
    stats.remembered = self->wanted.count;
    for (size_t i = 0; i < self->servers.count; i++)
        stats.servers_down += self->health[i].pause_ns > 0;
    pthread_mutex_unlock(&self->lock);
    return stats;
}
