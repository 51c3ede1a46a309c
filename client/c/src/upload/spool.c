#include "upload/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fork_gate.h"
#include "base/result.h"
#include "base/system.h"

#define BATCH_VERSION UINT64_C(0x5357424154434801)
#define BLOCK_BYTES 4096
#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

#define DIRECTORY_LOCK_PATIENCE_NS (200 * SW_MILLISECOND)
#define PARENT_PATIENCE_NS (2 * SW_SECOND)

/* After this, what a dead owner left for another destination is deleted. */
#define UNCLAIMED_AGE_MAX_NS (SW_SECOND * 30 * 24 * 3600)

/* A batch file is this, and then the body. */
typedef struct {
    uint64_t version;
    uint64_t body_size;
    sw_batch_tally tally;
} batch_header;

static int64_t unix_now(void)
{
    return sw_clock_read(CLOCK_REALTIME);
}

static sw_spool_path path_of(const sw_spool *spool, sw_spool_owner owner, sw_spool_kind kind)
{
    return sw_spool_file_path(spool->directory, &(sw_spool_file){.owner = owner, .kind = kind});
}

/* Fails with EWOULDBLOCK if a process that tidies up took the new, still empty file for a dead owner's. */
static bool create_note(sw_spool *spool, const sw_bytes *contents)
{
    /* This is the host's thread, which SIGXFSZ would kill. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur < contents->size) {
        errno = EFBIG;
        return false;
    }
    spool->owner.started_unix_ns = (uint64_t)unix_now();
    sw_spool_path path = path_of(spool, spool->owner, SW_SPOOL_PROCESS);
    int file = open(path.text, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        return false;
    void *mapping = MAP_FAILED;
    if (flock(file, LOCK_EX | LOCK_NB) == 0) {
        errno = ENOSPC;
        if (write(file, contents->data, contents->size) == (ssize_t)contents->size && access(path.text, F_OK) == 0)
            mapping = mmap(NULL, contents->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    int reason = errno == ENOENT ? EWOULDBLOCK : errno;
    close(file);
    if (mapping == MAP_FAILED) {
        unlink(path.text);
        errno = reason;
        return false;
    }
    madvise(mapping, contents->size, MADV_DONTFORK);
    spool->note = mapping;
    spool->note_size = contents->size;
    return true;
}

sw_result sw_spool_open(sw_spool *spool, const sw_options *options)
{
    *spool = (sw_spool){.bytes_max = (uint64_t)options->numbers[SW_OPTION_SPOOL_SIZE],
                        .owner = {.destination = sw_spool_destination(options), .process_id = (uint64_t)getpid()}};
    sw_result result = sw_spool_directory_make(options, &spool->directory);
    if (result != SW_RESULT_OK)
        return result;
    sw_bytes contents = {0};
    sw_crash_note_begin(options, &contents);
    errno = ENOMEM;
    /* A child forked meanwhile would inherit the descriptor, and with it the lock. */
    sw_fork_gate_enter();
    for (int tries = 0; tries < 5 && !contents.failed && !create_note(spool, &contents) && errno == EWOULDBLOCK;)
        tries++;
    sw_fork_gate_leave();
    if (!spool->note) {
        result = SW_FAILURE(SW_RESULT_NO_RESOURCES, "cannot write to the spool %.300s: %s", spool->directory,
                            strerror(errno));
        sw_spool_close(spool);
    }
    sw_bytes_free(&contents);
    return result;
}

void sw_spool_close(sw_spool *spool)
{
    if (spool->note) {
        if (!spool->note->signal)
            unlink(path_of(spool, spool->owner, SW_SPOOL_PROCESS).text);
        munmap(spool->note, spool->note_size);
    }
    free(spool->directory);
    *spool = (sw_spool){0};
}

static bool is_alive(const sw_spool *spool, sw_spool_owner owner)
{
    int file = open(path_of(spool, owner, SW_SPOOL_PROCESS).text, OPEN_FLAGS);
    if (file < 0)
        return errno != ENOENT;
    bool alive = flock(file, LOCK_SH | LOCK_NB) != 0;
    close(file);
    return alive;
}

/* Keeps writers from filling the same room. One that is stopped while it holds the lock delays the others only a
 * little. */
static int lock_directory(const sw_spool *spool)
{
    int directory = open(spool->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline_ns = sw_now() + DIRECTORY_LOCK_PATIENCE_NS;
    while (directory >= 0 && flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && sw_now() < deadline_ns)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    return directory;
}

/* Closing alone would not do, if a child was forked meanwhile. */
static void unlock_directory(int directory)
{
    if (directory < 0)
        return;
    flock(directory, LOCK_UN);
    close(directory);
}

static uint64_t room_taken(const sw_spool_file *file)
{
    return file->kind <= SW_SPOOL_CRASH ? (file->size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES : 0;
}

static bool make_room(const sw_spool *spool, const sw_spool_file *coming, sw_bytes *deleted)
{
    uint64_t bytes = room_taken(coming);
    if (bytes > spool->bytes_max)
        return false;
    sw_bytes listing = sw_spool_files_list(spool->directory);
    const sw_spool_file *files = listing.data;
    size_t count = listing.size / sizeof *files;
    size_t batches = 1;
    for (size_t at = 0; at < count; at++) {
        bytes += room_taken(&files[at]);
        batches += room_taken(&files[at]) > 0;
    }
    for (size_t at = 0; at < count && (bytes > spool->bytes_max || batches > SW_SPOOL_BATCHES_MAX); at++) {
        const sw_spool_file *file = &files[at];
        if (!room_taken(file) || (file->kind == SW_SPOOL_CRASH && coming->kind != SW_SPOOL_CRASH))
            continue;
        bool removed = unlink(sw_spool_file_path(spool->directory, file).text) == 0;
        if (!removed && errno != ENOENT)
            continue;
        bytes -= room_taken(file);
        batches--;
        if (removed && file->owner.destination == spool->owner.destination &&
            (sw_spool_owners_equal(&file->owner, &spool->owner) || !is_alive(spool, file->owner)))
            sw_bytes_append(deleted, file, sizeof *file);
    }
    bool fits = !listing.failed && bytes <= spool->bytes_max && batches <= SW_SPOOL_BATCHES_MAX;
    sw_bytes_free(&listing);
    return fits;
}

static bool write_batch(const sw_spool *spool, const sw_bytes *body, sw_batch_tally tally, const char *path)
{
    sw_spool_path temporary = path_of(spool, spool->owner, SW_SPOOL_TEMPORARY);
    int file = open(temporary.text, OPEN_FLAGS | O_CREAT | O_TRUNC, 0600);
    if (file < 0)
        return false;
    batch_header header = {BATCH_VERSION, body->size, tally};
    struct iovec parts[] = {{&header, sizeof header}, {body->data, body->size}};
    bool written = writev(file, parts, 2) == (ssize_t)(sizeof header + body->size);
    written = close(file) == 0 && written && rename(temporary.text, path) == 0;
    if (!written)
        unlink(temporary.text);
    return written;
}

/* Its time is later than that of any earlier file, even if the clock was set back. */
static sw_spool_file next_file(sw_spool *spool, sw_spool_kind kind, size_t body_size, uint64_t samples)
{
    spool->latest_time_unix_ns = (uint64_t)sw_later(unix_now(), (int64_t)spool->latest_time_unix_ns + 1);
    return (sw_spool_file){spool->owner, spool->latest_time_unix_ns, sizeof(batch_header) + body_size, samples, kind};
}

bool sw_spool_save(sw_spool *spool, const sw_bytes *body, sw_batch_tally tally, sw_spool_file *file, sw_bytes *deleted)
{
    *file = next_file(spool, file->kind, body->size, tally.samples);
    sw_spool_path draft = path_of(spool, spool->owner, SW_SPOOL_DRAFT);
    /* By way of the draft's name: whenever the process dies, its samples are in exactly one file. */
    int directory = lock_directory(spool);
    bool saved = make_room(spool, file, deleted) && write_batch(spool, body, tally, draft.text) &&
                 rename(draft.text, sw_spool_file_path(spool->directory, file).text) == 0;
    unlock_directory(directory);
    if (!saved)
        unlink(draft.text);
    return saved;
}

void sw_spool_save_draft(sw_spool *spool, const sw_bytes *body, sw_batch_tally tally)
{
    write_batch(spool, body, tally, path_of(spool, spool->owner, SW_SPOOL_DRAFT).text);
}

bool sw_spool_load(const sw_spool *spool, const sw_spool_file *file, sw_bytes *body, sw_batch_tally *tally)
{
    *body = (sw_bytes){0};
    int descriptor = open(sw_spool_file_path(spool->directory, file).text, OPEN_FLAGS);
    if (descriptor < 0)
        return false;
    batch_header header = {0};
    if (sw_spool_file_read(descriptor, body) && body->size > sizeof header)
        memcpy(&header, body->data, sizeof header);
    close(descriptor);
    if (header.version != BATCH_VERSION || header.body_size != body->size - sizeof header) {
        sw_bytes_free(body);
        return false;
    }
    body->size = header.body_size;
    memmove(body->data, (char *)body->data + sizeof header, body->size);
    *tally = header.tally;
    return true;
}

void sw_spool_set_doubt(const sw_spool *spool, const sw_spool_file *file, int64_t since_unix_ns)
{
    int descriptor = open(sw_spool_file_path(spool->directory, file).text, OPEN_FLAGS);
    if (descriptor < 0)
        return;
    (void)!pwrite(descriptor, &since_unix_ns, sizeof since_unix_ns,
                  offsetof(batch_header, tally.in_doubt_since_unix_ns));
    close(descriptor);
}

void sw_spool_remove(const sw_spool *spool, const sw_spool_file *file)
{
    unlink(sw_spool_file_path(spool->directory, file).text);
}

/* The note of a dead owner, locked. -1 if the owner lives, or another process is reading it. */
static int open_note(const sw_spool *spool, sw_spool_owner owner, int lock, sw_bytes *contents)
{
    int file = open(path_of(spool, owner, SW_SPOOL_PROCESS).text, OPEN_FLAGS);
    if (file >= 0 && flock(file, lock | LOCK_NB) != 0) {
        close(file);
        return -1;
    }
    bool was_read = file >= 0 && sw_spool_file_read(file, contents);
    if (was_read)
        sw_crash_note_migrate(contents);
    if (!was_read || !sw_crash_note_is_valid(contents->data, contents->size))
        contents->size = 0;
    return file;
}

static bool save_crash(sw_spool *spool, const sw_bytes *note, sw_bytes *adopted)
{
    sw_bytes body;
    if (!sw_crash_note_encode(note->data, note->size, &body))
        return false;
    sw_spool_file file = next_file(spool, SW_SPOOL_CRASH, body.size, 0);
    sw_bytes deleted = {0};
    bool saved = make_room(spool, &file, &deleted) &&
                 write_batch(spool, &body, (sw_batch_tally){0}, sw_spool_file_path(spool->directory, &file).text);
    if (saved)
        sw_bytes_append(adopted, &file, sizeof file);
    sw_bytes_free(&deleted);
    sw_bytes_free(&body);
    return saved;
}

/* The lock is shared, so that the owner does not look alive meanwhile. If two processes convert one note, their
 * batches have the same id. */
static void adopt_note(sw_spool *spool, const sw_spool_file *file, bool finally, sw_bytes *adopted)
{
    sw_bytes contents = {0};
    int descriptor = open_note(spool, file->owner, LOCK_SH, &contents);
    if (descriptor < 0)
        return;
    const sw_crash_note *note = contents.size ? contents.data : NULL;
    int64_t now = unix_now();
    bool done = !contents.failed;
    if (note && note->signal) {
        done = save_crash(spool, &contents, adopted);
    } else if (note && !finally) {
        if (!note->found_dead_unix_ns)
            (void)!pwrite(descriptor, &now, sizeof now, offsetof(sw_crash_note, found_dead_unix_ns));
        done = note->found_dead_unix_ns && note->found_dead_unix_ns < now - PARENT_PATIENCE_NS;
    }
    if (done)
        sw_spool_remove(spool, file);
    close(descriptor);
    sw_bytes_free(&contents);
}

static void adopt_batch(sw_spool *spool, const sw_spool_file *file, sw_bytes *adopted)
{
    sw_spool_file taken = *file;
    taken.owner = spool->owner;
    bool usable = file->kind != SW_SPOOL_TEMPORARY;
    if (file->kind == SW_SPOOL_DRAFT) {
        sw_bytes body;
        sw_bytes deleted = {0};
        sw_batch_tally tally = {0};
        usable = sw_spool_load(spool, file, &body, &tally);
        taken = next_file(spool, SW_SPOOL_BATCH, body.size, tally.samples);
        usable = usable && make_room(spool, &taken, &deleted);
        sw_bytes_free(&body);
        sw_bytes_free(&deleted);
    }
    if (!usable)
        sw_spool_remove(spool, file);
    else if (rename(sw_spool_file_path(spool->directory, file).text,
                    sw_spool_file_path(spool->directory, &taken).text) == 0)
        sw_bytes_append(adopted, &taken, sizeof taken);
}

void sw_spool_adopt(sw_spool *spool, bool finally, sw_bytes *adopted)
{
    int directory = lock_directory(spool);
    sw_bytes listing = sw_spool_files_list(spool->directory);
    const sw_spool_file *files = listing.data;
    uint64_t unclaimed_before = (uint64_t)(unix_now() - UNCLAIMED_AGE_MAX_NS);
    for (size_t at = 0; at < listing.size / sizeof *files; at++) {
        const sw_spool_file *file = &files[at];
        bool is_ours = file->owner.destination == spool->owner.destination;
        bool is_old = file->owner.started_unix_ns < unclaimed_before && file->time_unix_ns < unclaimed_before;
        if (sw_spool_owners_equal(&file->owner, &spool->owner) || !(is_ours || is_old) || is_alive(spool, file->owner))
            continue;
        if (!is_ours)
            sw_spool_remove(spool, file);
        else if (file->kind == SW_SPOOL_PROCESS)
            adopt_note(spool, file, finally, adopted);
        else
            adopt_batch(spool, file, adopted);
    }
    sw_bytes_free(&listing);
    unlock_directory(directory);
}

static bool find_owner(const sw_spool *spool, int32_t process_id, sw_spool_owner *latest)
{
    *latest = (sw_spool_owner){0};
    sw_bytes listing = sw_spool_files_list(spool->directory);
    const sw_spool_file *files = listing.data;
    for (size_t at = 0; at < listing.size / sizeof *files; at++) {
        const sw_spool_owner *owner = &files[at].owner;
        if (files[at].kind == SW_SPOOL_PROCESS && owner->destination == spool->owner.destination &&
            owner->process_id == (uint64_t)process_id && owner->started_unix_ns > latest->started_unix_ns)
            *latest = *owner;
    }
    sw_bytes_free(&listing);
    return latest->started_unix_ns != 0;
}

bool sw_spool_process_is_alive(const sw_spool *spool, int32_t process_id)
{
    sw_spool_owner owner;
    return find_owner(spool, process_id, &owner) && is_alive(spool, owner);
}

void sw_spool_note_signal(const sw_spool *spool, int32_t process_id, int signal_number)
{
    sw_spool_owner owner;
    sw_bytes contents = {0};
    int descriptor = find_owner(spool, process_id, &owner) ? open_note(spool, owner, LOCK_SH, &contents) : -1;
    sw_crash_note *note = contents.size ? contents.data : NULL;
    if (note && !note->signal) {
        note->time_unix_ns = unix_now();
        note->thread_id = 0;
        note->signal = signal_number;
        (void)!pwrite(descriptor, note, offsetof(sw_crash_note, addresses), 0);
    }
    if (descriptor >= 0)
        close(descriptor);
    sw_bytes_free(&contents);
}
