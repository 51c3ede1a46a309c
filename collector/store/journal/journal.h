/* The journal: records, made durable in the order in which they were appended. It does not know what they hold.
 *
 * It is the first of the store's two seams; file_journal.c keeps it in a directory. */
#pragma once

#include "base/files.h"

typedef struct sw_journal sw_journal;

/* A position that is not after any record appended later. */
typedef uint64_t sw_journal_mark;

/* Where a record's bytes lie. */
typedef struct {
    uint64_t file;
    uint64_t offset;
} sw_journal_place;

/* The appender owns it, and keeps it and its record alive until `done` is called. */
typedef struct sw_journal_entry {
    sw_slice record;  /* may be empty, to learn when all that came before is durable */
    bool more_coming; /* others are known to be on their way, so it may wait a moment to share their sync */
    /* Called on the journal's thread, in order. When one entry fails, so does every entry appended after it, and no
     * append is accepted until all their calls have returned. */
    void (*done)(struct sw_journal_entry *entry, sw_status status, const sw_error *error);
    sw_journal_place place; /* a file journal sets it before it reports success */
    struct sw_journal_entry *next;
} sw_journal_entry;

typedef struct {
    uint64_t bytes;
    uint64_t syncs;
    sw_journal_mark start; /* every record that it still has lies from here, */
    sw_journal_mark end;   /* to before here */
    bool writable;         /* the last write succeeded */
} sw_journal_stats;

struct sw_journal {
    /* Never blocks. On failure `done` is not called. */
    sw_status (*append)(sw_journal *journal, sw_journal_entry *entry, sw_error *error);
    sw_journal_mark (*mark)(sw_journal *journal);
    /* Soon moves the mark past every record so far, so that they can be released. */
    void (*advance)(sw_journal *journal);
    /* Lets go of what lies before the mark. One thread calls it at a time. */
    void (*release)(sw_journal *journal, sw_journal_mark mark);
    sw_journal_stats (*stats)(sw_journal *journal);
    /* Waits for every entry, and refuses more. */
    void (*stop)(sw_journal *journal);
    /* Stops and frees it. With `discard`, its records go too. */
    sw_status (*close)(sw_journal *journal, bool discard, sw_error *error);
};

/* Receives what an earlier run left. */
typedef struct {
    /* SW_ERR_CORRUPT is reported as damage and passed over; any other failure stops the replay. */
    sw_status (*record)(void *context, sw_slice record, sw_journal_place place, sw_error *error);
    /* Records that may have been acknowledged are lost. */
    void (*damage)(void *context, const char *file, const char *problem);
    void *context;
    uint64_t records;
    uint64_t torn_bytes; /* of a last write that never finished, and so was never acknowledged */
} sw_journal_replay;

/* Replays the journal in DATA/journal, and opens it for appending. Replayed records lie after mark 0. With `opened`
 * NULL it only replays, and writes nothing. */
sw_status sw_file_journal_open(const sw_files *files, const char *data_directory, sw_journal_replay *replay,
                               sw_journal **opened, sw_error *error);

/* All that reading a file journal needs, whether or not it is open. */
typedef struct {
    const sw_files *files;
    const char *data_directory;
} sw_journal_home;

/* Reads bytes of a durable record that has not been released, in place of what `out` holds. Any thread may.
 * SW_ERR_CORRUPT if they are gone; the caller must check what it gets. */
sw_status sw_journal_read(sw_journal_home home, sw_journal_place place, size_t size, sw_buffer *out, sw_error *error);

/* For a store whose uploads are durable before they reach it. It keeps nothing, and calls `done` within `append`. */
sw_journal *sw_upstream_journal(void);
