/* The memory that a supervisor shares with the processes that it profiles, so that they need no thread of ours.
 *
 *     process: SIGPROF handler, hooks -> its slot -+-> supervisor: reader (names, batches) -> uploader -> collector
 *     process: SIGPROF handler, hooks -> its slot -+
 *
 * It is one System V segment: an sw_area, and then the slots. Such a segment needs no descriptor and no file, is found
 * again after exec and from other user, mount and PID namespaces, cannot be truncated, and goes with its last user. A
 * process keeps only the sw_area and its own slot mapped, and only the pages in use take memory.
 *
 * A process takes a free entry, and keeps it across exec. The supervisor reads the process's CPU clock from outside,
 * and frees the entry once the process is gone, so all that was written arrives however the process ends.
 *
 * Processes may have given up privileges that the supervisor or their siblings keep. So the segment holds no pointers,
 * and neither side lets a number from it lead outside of it. */
#pragma once

#include "record/heap_hooks.h"
#include "record/role.h"
#include "record/sampler.h"
#include "upload/crash_note.h"

#define SW_SLOT_COUNT 2048
#define SW_SLOT_RING_WORDS ((size_t)1 << 16)

#define SW_AREA_ADDRESS_SIZE 32
#define SW_NOTICE_MARK "+" /* ends the area's part of an address; see descendants.h */
#define SW_INSTANCE_PREFIX_SIZE 2001

typedef enum {
    SW_ENTRY_FREE,
    SW_ENTRY_TAKEN, /* and being filled in */
    SW_ENTRY_RUNNING,
    SW_ENTRY_REPLACED,  /* by exec, with a program that has not come back to it, and may report its CPU elsewhere */
    SW_ENTRY_WITHDRAWN, /* its program cannot run the library's code, and is to be sampled from outside */
} sw_entry_state;

/* What the supervisor, and the process's parent, must be able to see without the slot. */
typedef struct {
    _Atomic uint32_t state;
    _Atomic pid_t process_id;       /* as it sees itself */
    _Atomic uint64_t pid_namespace; /* 0 for the supervisor's. From outside, no other's process can be watched */
    _Atomic int64_t start_ns;
    _Atomic int64_t cpu_ns;         /* its clock, as it or its parent last read it */
    _Atomic int64_t exit_cpu_ns;    /* its clock when it began to exit, or 0 */
    _Atomic int64_t counted_cpu_ns; /* how much of that a supervisor has put in batches */
    _Atomic int64_t set_up_ns;      /* what the library's start has used, until a supervisor takes it */
    _Atomic int32_t signal;         /* that ended it, from its parent */
    _Atomic uint32_t period_ns;     /* of CPU samples as the supervisor orders them, and 0 for none */
    _Atomic uint8_t has_ended;      /* its parent says */
    _Atomic uint8_t uses_slot;      /* until then the supervisor need not look into it */
    sw_role role;
} sw_entry;

typedef struct {
    _Atomic size_t program_start; /* where in the ring the latest exec came */
    _Atomic uint64_t dropped_other;
    _Atomic uint8_t has_marks; /* in the live table */
    sw_sampler_shared sampler;
    _Atomic uint64_t ring_words[SW_SLOT_RING_WORDS];
    sw_live_table live_table;
    _Alignas(sw_crash_note) char crash_note[sizeof(sw_crash_note)]; /* without the identity */
} sw_slot;

/* A process's instance is "PREFIX:PID", or the prefix alone for the first process if the user has given it. */
typedef struct {
    char prefix[SW_INSTANCE_PREFIX_SIZE];
    uint8_t is_given;
    uint8_t names_first_process;
} sw_instance_rule;

typedef struct {
    uint64_t signature; /* of the address, the layout and the options */
    uint64_t pid_namespace;
    sw_bell bell;
    _Atomic uint32_t period_ns; /* for a new entry */
    _Atomic pid_t first_process;
    _Atomic pid_t reader_id;
    _Atomic uint32_t is_closed;
    _Atomic uint32_t entry_limit;      /* none at or after this was ever taken */
    _Atomic uint32_t missed_processes; /* for want of an entry, or of the right to take one */
    _Atomic uint64_t next_phase;
    _Atomic uint64_t flushes_asked;
    _Atomic uint64_t flushes_done;
    sw_entry entries[SW_SLOT_COUNT];
    sw_instance_rule instances;
} sw_area;

/* The rule that the environment gives. */
void sw_instance_rule_read(sw_instance_rule *rule);

/* Makes one for processes with those settled options, and writes its address. NULL if the system has no room. */
sw_area *sw_area_create(const sw_options *options, char address[SW_AREA_ADDRESS_SIZE]);

/* NULL if it is gone, closed, another user's, or for other options. */
sw_area *sw_area_attach(const char *address, const sw_options *options);

/* Those two map the slots as well, for a reader. */
sw_slot *sw_area_slot(sw_area *area, uint32_t number);
void sw_area_detach(sw_area *area);

/* A writer gives them up, which may move the area. It then maps only its own, which is NULL after a failure. */
sw_area *sw_area_unmap_slots(sw_area *area);
sw_slot *sw_area_map_slot(sw_area *area, uint32_t number);
void sw_slot_unmap(sw_slot *slot);

/* Zeroes it, and gives its memory back. */
void sw_slot_release(sw_slot *slot);

/* For a reader: whether any other process has it mapped. */
bool sw_area_is_in_use(const char *address);

/* Identifies the calling process's PID namespace. 0 without /proc. */
uint64_t sw_pid_namespace_read(void);

/* The entry of a process that is not known to have ended, or NULL. This and the next are safe in a signal handler. */
sw_entry *sw_area_find(sw_area *area, pid_t process_id, uint64_t pid_namespace);

/* For a parent whose child has ended and has not been waited for, so that the child's clock is final and can still be
 * read. `signal_number` is 0 unless that ended it. */
void sw_area_note_end(sw_area *area, pid_t process_id, uint64_t pid_namespace, int signal_number);
