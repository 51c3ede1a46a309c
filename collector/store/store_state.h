/* The inside of a store, for the files that make one. */
#pragma once

#include "base/periodic_job.h"
#include "store/catalog.h"
#include "store/mirror.h"
#include "store/orphans.h"

struct sw_store {
    sw_catalog catalog;
    int lock_file;
    /* Two chores, so that a long merge never keeps a full head waiting. */
    sw_chore sealing;
    sw_chore compaction;
    atomic_bool room_wanted; /* the next round seals every head */
    sw_orphans orphans;      /* compaction's own */
    _Atomic uint64_t seals;
    _Atomic uint64_t merges;
    _Atomic uint64_t expired_chunks;
    sw_journal_entry probe;
    atomic_bool probing;

    /* A mirror has only its catalog and these. */
    sw_store_remote *remote;
    _Atomic int64_t complete_until_ns;
};
