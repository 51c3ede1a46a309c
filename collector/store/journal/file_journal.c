/* The journal in a directory, with group commit: one thread takes all the entries that are waiting, writes them as one
 * batch and syncs once. journal_file.h gives the bytes.
 *
 * After a failed write or sync the file's state is unknown, so it is never written again: the next batch opens a new
 * file, whose first record says how much of the old one counts. */
#include "store/journal/journal_file.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"

#define FILE_BYTES_MAX ((uint64_t)8 << 20)

/* A sync and its wake-ups cost a fifth as much CPU as an upload. While uploads are queueing anyway, larger batches
 * shorten the queue by more than this wait adds. */
#define LINGER (5 * SW_MILLISECOND)

typedef struct {
    sw_journal interface;
    const sw_files *files;
    char *data_directory;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock;
    pthread_cond_t work;
    sw_journal_entry *waiting;
    sw_journal_entry **waiting_end;
    bool urgent; /* an entry is waiting that expects no others */
    bool failing;
    bool stopping;
    bool wants_new_file;       /* so that the current one can be released */
    sw_journal_files finished; /* no longer written, oldest first */
    sw_journal_file current;   /* only the thread changes it; its size is 0 until it is opened */
    sw_journal_stats stats;

    /* The thread's own. */
    int descriptor;
    uint64_t previous_size;
    sw_buffer scratch;
} file_journal;

static sw_path directory_of(const file_journal *journal)
{
    return sw_path_make("%s/" SW_JOURNAL_DIRECTORY, journal->data_directory);
}

/* The caller holds the lock. Room in `finished` was made when the file was opened. */
static void finish_file(file_journal *journal)
{
    journal->wants_new_file = false;
    if (journal->descriptor < 0)
        return;
    journal->files->close(journal->files, journal->descriptor);
    journal->descriptor = -1;
    journal->previous_size = journal->current.size;
    journal->finished.items[journal->finished.count++] = journal->current;
    journal->current = (sw_journal_file){.number = journal->current.number + 1};
}

static int open_file(file_journal *journal, sw_journal_file *file)
{
    const sw_files *files = journal->files;
    pthread_mutex_lock(&journal->lock);
    bool has_room = SW_VEC_RESERVE(&journal->finished, 1);
    pthread_mutex_unlock(&journal->lock);

    sw_buffer opening = {0};
    sw_journal_opening_record(journal->previous_size, &opening);
    sw_path path = sw_journal_file_path(journal->data_directory, file->number);
    int descriptor = -1;
    int code = has_room && !opening.failed ? files->open(files, path.text, SW_OPEN_REPLACE, &descriptor) : ENOMEM;
    if (code == 0) {
        sw_journal_entry entry = {.record = sw_buffer_slice(&opening)};
        code = sw_journal_write_batch(files, descriptor, file, &entry, &journal->scratch);
        if (code == 0)
            code = files->sync_directory(files, directory_of(journal).text);
        if (code == 0) {
            journal->descriptor = descriptor;
        } else {
            files->close(files, descriptor);
            file->size = 0;
        }
    }
    sw_buffer_free(&opening);
    return code;
}

static sw_status commit(file_journal *journal, sw_journal_file *file, sw_journal_entry *batch, sw_error *error)
{
    const sw_files *files = journal->files;
    int code = journal->descriptor < 0 ? open_file(journal, file) : 0;
    if (code == 0)
        code = sw_journal_write_batch(files, journal->descriptor, file, batch, &journal->scratch);
    if (code == 0)
        return SW_OK;
    /* In case a crash comes before the next file says where this one ends. */
    if (journal->descriptor >= 0 && files->truncate(files, journal->descriptor, file->size) == 0)
        files->sync(files, journal->descriptor);
    sw_status status = sw_files_check(code, "write", "the journal", error);
    return status == SW_ERR_NOT_FOUND ? SW_ERR_IO : status;
}

static sw_journal_entry *take_waiting(file_journal *journal)
{
    sw_journal_entry *taken = journal->waiting;
    journal->waiting = NULL;
    journal->urgent = false;
    journal->waiting_end = &journal->waiting;
    return taken;
}

static void report(sw_journal_entry *entry, sw_status status, const sw_error *error)
{
    while (entry) {
        sw_journal_entry *next = entry->next;
        entry->done(entry, status, error);
        entry = next;
    }
}

/* Called, and returns, with the lock held. */
static void commit_waiting(file_journal *journal)
{
    struct timespec deadline = sw_clock_deadline(LINGER);
    while (!journal->urgent && !journal->stopping &&
           pthread_cond_clockwait(&journal->work, &journal->lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
    sw_journal_entry *batch = take_waiting(journal);
    sw_journal_file file = journal->current;
    pthread_mutex_unlock(&journal->lock);
    sw_error error;
    sw_status status = commit(journal, &file, batch, &error);

    pthread_mutex_lock(&journal->lock);
    bool was_writable = journal->stats.writable;
    journal->stats.bytes += file.size - journal->current.size;
    journal->stats.syncs += status == SW_OK;
    journal->stats.writable = status == SW_OK;
    journal->current = file;
    journal->failing = status != SW_OK;
    sw_journal_entry *later = journal->failing ? take_waiting(journal) : NULL;
    if (journal->failing || file.size >= FILE_BYTES_MAX)
        finish_file(journal);
    pthread_mutex_unlock(&journal->lock);

    if (was_writable && status != SW_OK)
        sw_log(SW_LOG_ERROR, "%s; uploads are refused until it can be written again", error.detail);
    if (!was_writable && status == SW_OK)
        sw_log(SW_LOG_INFO, "the journal can be written again");
    report(batch, status, &error);
    report(later, status, &error);

    pthread_mutex_lock(&journal->lock);
    journal->failing = false;
}

static void *run(void *context)
{
    file_journal *journal = context;
    SW_BUDGET_FOR_BLOCK(budget, .class = SW_BUDGET_ESSENTIAL); /* its buffers are small and fixed */
    pthread_mutex_lock(&journal->lock);
    while (journal->waiting || !journal->stopping) {
        if (journal->wants_new_file)
            finish_file(journal);
        if (journal->waiting)
            commit_waiting(journal);
        else
            pthread_cond_wait(&journal->work, &journal->lock);
    }
    finish_file(journal);
    pthread_mutex_unlock(&journal->lock);
    return NULL;
}

static sw_status append(sw_journal *interface, sw_journal_entry *entry, sw_error *error)
{
    file_journal *journal = (file_journal *)interface;
    sw_status status = SW_OK;
    entry->next = NULL;
    pthread_mutex_lock(&journal->lock);
    bool wake = !journal->waiting || !entry->more_coming;
    if (journal->stopping) {
        status = SW_FAIL(error, SW_ERR_BUSY, "the collector is stopping");
    } else if (journal->failing) {
        status = SW_FAIL(error, SW_ERR_IO, "the journal cannot be written");
    } else {
        *journal->waiting_end = entry;
        journal->waiting_end = &entry->next;
        journal->urgent |= !entry->more_coming;
    }
    pthread_mutex_unlock(&journal->lock);
    if (wake)
        pthread_cond_signal(&journal->work);
    return status;
}

static sw_journal_mark mark(sw_journal *interface)
{
    file_journal *journal = (file_journal *)interface;
    pthread_mutex_lock(&journal->lock);
    sw_journal_mark number = journal->current.number;
    pthread_mutex_unlock(&journal->lock);
    return number;
}

/* Oldest first, and durably, so that what is left after a crash never has a hole. One thread calls it at a time. */
static int remove_files_before(file_journal *journal, sw_journal_mark before)
{
    const sw_files *files = journal->files;
    sw_journal_files *finished = &journal->finished;
    int code = 0;
    pthread_mutex_lock(&journal->lock);
    while (code == 0 && finished->count > 0 && finished->items[0].number < before) {
        sw_path path = sw_journal_file_path(journal->data_directory, finished->items[0].number);
        pthread_mutex_unlock(&journal->lock);
        code = files->remove(files, path.text);
        if (code == 0 || code == ENOENT)
            code = files->sync_directory(files, directory_of(journal).text);
        pthread_mutex_lock(&journal->lock);
        if (code == 0) {
            journal->stats.bytes -= finished->items[0].size;
            memmove(finished->items, finished->items + 1, --finished->count * sizeof *finished->items);
        }
    }
    pthread_mutex_unlock(&journal->lock);
    return code;
}

static void release(sw_journal *interface, sw_journal_mark before)
{
    /* A file that cannot be removed now is tried again with the next call. */
    remove_files_before((file_journal *)interface, before);
}

static void start_new_file(sw_journal *interface)
{
    file_journal *journal = (file_journal *)interface;
    pthread_mutex_lock(&journal->lock);
    journal->wants_new_file = true;
    pthread_mutex_unlock(&journal->lock);
    pthread_cond_signal(&journal->work);
}

static sw_journal_stats stats(sw_journal *interface)
{
    file_journal *journal = (file_journal *)interface;
    pthread_mutex_lock(&journal->lock);
    sw_journal_stats copy = journal->stats;
    copy.start = journal->finished.count ? journal->finished.items[0].number : journal->current.number;
    copy.end = journal->current.number + (journal->current.size > 0);
    pthread_mutex_unlock(&journal->lock);
    return copy;
}

static void stop(sw_journal *interface)
{
    file_journal *journal = (file_journal *)interface;
    pthread_mutex_lock(&journal->lock);
    journal->stopping = true;
    pthread_mutex_unlock(&journal->lock);
    pthread_cond_signal(&journal->work);
    if (journal->running)
        pthread_join(journal->thread, NULL);
    journal->running = false;
}

static sw_status close_journal(sw_journal *interface, bool discard, sw_error *error)
{
    file_journal *journal = (file_journal *)interface;
    stop(interface);
    int code = discard ? remove_files_before(journal, UINT64_MAX) : 0;
    /* A file whose opening failed is in no list. */
    if (discard && code == 0)
        journal->files->remove(journal->files,
                               sw_journal_file_path(journal->data_directory, journal->current.number).text);
    SW_VEC_FREE(&journal->finished);
    sw_buffer_free(&journal->scratch);
    sw_free(journal->data_directory);
    sw_free(journal);
    return sw_files_check(code, "empty", "the journal", error);
}

/* A killed run may have written a batch without syncing it. It was just replayed, so from now on a retry of it is
 * answered as stored, and it must be. */
static sw_status adopt_files(file_journal *journal, sw_error *error)
{
    const sw_files *files = journal->files;
    SW_TRY(sw_files_make_directories(files, directory_of(journal).text, error));
    for (size_t i = 0; i < journal->finished.count; i++) {
        sw_journal_file file = journal->finished.items[i];
        journal->stats.bytes += file.size;
        journal->current.number = file.number + 1;
        journal->previous_size = file.size;
    }
    if (journal->finished.count == 0)
        return SW_OK;
    sw_path path = sw_journal_file_path(journal->data_directory, journal->current.number - 1);
    int descriptor = -1;
    SW_TRY(sw_files_check(files->open(files, path.text, SW_OPEN_UPDATE, &descriptor), "open", path.text, error));
    int code = files->sync(files, descriptor);
    files->close(files, descriptor);
    return sw_files_check(code, "sync", path.text, error);
}

sw_status sw_file_journal_open(const sw_files *files, const char *data_directory, sw_journal_replay *replay,
                               sw_journal **opened, sw_error *error)
{
    file_journal *journal = sw_alloc(1, sizeof *journal);
    if (!journal)
        return SW_FAIL_MEMORY(error);
    *journal = (file_journal){.interface = {append, mark, start_new_file, release, stats, stop, close_journal},
                              .files = files,
                              .data_directory = sw_copy_text(data_directory),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .work = PTHREAD_COND_INITIALIZER,
                              .waiting_end = &journal->waiting,
                              .current = {.number = 1},
                              .stats = {.writable = true},
                              .descriptor = -1};
    sw_status status = journal->data_directory
                           ? sw_journal_replay_files(files, data_directory, replay, &journal->finished, error)
                           : SW_FAIL_MEMORY(error);
    if (status == SW_OK && opened)
        status = adopt_files(journal, error);
    if (status == SW_OK && opened) {
        status = sw_files_check(pthread_create(&journal->thread, NULL, run, journal), "start", "a thread", error);
        journal->running = status == SW_OK;
    }
    if (status == SW_OK && opened)
        *opened = &journal->interface;
    else
        close_journal(&journal->interface, false, error);
    return status;
}
