/* Walks stacks into a ring: the interrupted one in the SIGPROF handler, and the calling one in the hooks on allocation
 * and locks. A process has at most one sampler.
 *
 * The handler stays installed for good, and does nothing while there is no sampler: a signal may still be on its way
 * when its timer is deleted, and by default it would kill the process.
 *
 * A stack that came recently is written as its hash alone. The reader keeps a copy of each such stack in the slot that
 * the hash chooses, and the writers keep the hash that they last wrote for that slot. */
#pragma once

#include <signal.h>

#include "base/bell.h"
#include "base/bytes.h"
#include "instrument/events.h"
#include "stack/modules.h"
#include "stackwell.h"

/* A deeper stack keeps its innermost code frames, and is marked as cut. */
#define SW_SAMPLE_DEPTH_MAX 1024

#define SW_RECENT_STACK_COUNT 512

/* The signals of CPU timers carry the ticket, and those of wall-clock timers this. */
#define SW_WALL_TICKET(ticket) ((ticket) ^ 2)

typedef enum {
    SW_SAMPLE_CPU,
    SW_SAMPLE_BLOCKED, /* CPU, of which the signal came only once it was unblocked: the stack says nothing */
    SW_SAMPLE_WALL,
    SW_SAMPLE_ALLOCATION,
    SW_SAMPLE_WAIT,    /* a thread has got a mutex that it waited for */
    SW_SAMPLE_RELEASE, /* a thread is about to unlock a mutex that others wait for */
    SW_SAMPLE_MODULE,  /* for a reader in another process: an sw_module_record stands in place of the addresses */
} sw_sample_kind;

typedef struct {
    int64_t bytes; /* this and `objects` are what the sample stands for */
    uint32_t objects;
    uint32_t slot; /* in the table of live blocks, which holds `mark` there until the block is freed */
    uint64_t mark; /* 0 if that table had no room */
} sw_allocation;

typedef struct {
    uintptr_t mutex;
    int64_t duration_ns;   /* of the wait; for a release, of the time that it ends in which others waited */
    uintptr_t holder_site; /* where the previous holder had locked it, or 0 */
    pid_t holder_id;
    uint32_t earlier_waiters;
} sw_contention;

typedef struct {
    uint64_t start; /* as in sw_module */
    uint64_t end;
    uint64_t load_bias;
    uint64_t file_offset;
    uint64_t is_program;
    char texts[]; /* the build id and the path, each padded with at least one zero to whole words */
} sw_module_record;

/* A record is this, then the addresses unless the stack is a repeat, then the labels. */
typedef struct {
    int64_t time_ns; /* by sw_now() */
    uint64_t span_id;
    uint64_t stack_hash;
    pid_t thread_id;
    uint16_t depth; /* 0 for a repeat */
    uint8_t label_words;
    uint8_t kind : 7;
    bool cut : 1;
    union {
        struct {
            uint32_t weight;    /* how many periods of its timer it stands for */
            uint32_t period_ns; /* this and the name are given only to a reader in another process */
            char thread_name[16];
        };
        sw_allocation allocation;
        sw_contention contention;
    };
} sw_sample_facts;

typedef struct {
    const uint64_t *addresses; /* innermost first */
    size_t depth;
    uint64_t hash; /* of the addresses and `cut` */
    bool cut;
} sw_stack;

static inline uint64_t sw_stack_hash_add(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

typedef struct {
    sw_sample_facts facts;
    sw_stack stack;
    sw_label_list labels;
} sw_sample;

/* What writers and reader share beside the ring's words. It holds no pointer, and starts zeroed. */
typedef struct {
    sw_ring_ends ends;
    _Atomic uint64_t dropped_weight; /* of CPU samples; other kinds count in sw_dropped_other */
    _Atomic int64_t handler_ns;
    _Atomic uint64_t told_serial; /* a reader in another process has been told of the modules up to this one */
    _Atomic uint64_t written_hashes[SW_RECENT_STACK_COUNT];
} sw_sampler_shared;

/* What a process whose reader is in another one adds to the handler. */
typedef struct {
    sw_bell *bell; /* rung while the ring fills fast */
    /* Before each sample, which it may add to. False if the sample is not wanted. `signal` is NULL in a hook. */
    bool (*prepare)(sw_sample_facts *facts, const siginfo_t *signal);
} sw_remote_reader;

typedef struct {
    sw_ring ring;
    sw_sampler_shared *shared;
    _Atomic(sw_module_map *) modules;
    atomic_int ticket; /* a timer's signal counts only if it carries this value; 0 until all is ready */

    sw_remote_reader remote; /* or zeroed */

    /* The reader sleeps on this. A stack with unknown code rings it, so that a new library is picked up at once, but
     * only once each time that the reader sets `wants_unknown_code`: what a JIT compiles stays unknown. */
    sw_bell bell;
    atomic_bool wants_unknown_code;

    sw_sampler_shared own_shared; /* unless the ring is shared with another process */

    /* The reader's. */
    struct {
        uint64_t hash;
        sw_bytes addresses;
    } recent[SW_RECENT_STACK_COUNT];
    uint64_t taken[SW_WORDS_OF(sw_sample_facts) + SW_SAMPLE_DEPTH_MAX + SW_LABEL_WORDS_MAX];
} sw_sampler;

/* Installs the handler and makes a zeroed `sampler` the process's. Its ring is sized for `rate_hz` stacks a second on
 * each core. After a failure it holds nothing. */
sw_result sw_sampler_start(sw_sampler *sampler, int64_t rate_hz);

/* Gives a sampler that is not running a ring in memory that two processes share. The reader may then take from it. */
void sw_sampler_use_ring(sw_sampler *sampler, sw_sampler_shared *shared, _Atomic uint64_t *words, size_t capacity);

/* Starts a sampler that has such a ring, as its writer. In the child of a fork it may be the parent's, which keeps its
 * modules: then nothing is allocated. */
sw_result sw_sampler_start_remote(sw_sampler *sampler, sw_remote_reader remote);

/* False once the host has taken SIGPROF for itself. */
bool sw_sampler_owns_signal(void);

/* For a hook: records the calling thread's stack from the return address `caller` outwards, with `leaf`, unless that
 * is 0, as one more return address inside it. Set the kind, the time and the kind's own facts. Leaves errno alone.
 * False if the sample was not kept. */
bool sw_sampler_record_caller(sw_sample_facts facts, uintptr_t caller, uintptr_t leaf);

/* Picks up libraries that were loaded or unloaded. If there were any, returns the map that was replaced, which samples
 * in the ring may still need. Pass it to sw_sampler_retire_modules. */
sw_module_map *sw_sampler_refresh_modules(sw_sampler *sampler);
void sw_sampler_retire_modules(sw_module_map *replaced);

/* The oldest sample, valid until the next call. False if there is none. Nothing in the ring is trusted. */
bool sw_sampler_take(sw_sampler *sampler, sw_sample *sample);

/* No more samples arrive, and another sampler may start. False if a handler is still inside this one, in a thread that
 * a debugger has stopped, say: then it must never be freed. */
bool sw_sampler_stop(sw_sampler *sampler);

void sw_sampler_free(sw_sampler *sampler);

/* For the child of a fork, which has neither the timers nor the threads. */
void sw_sampler_forget(void);
