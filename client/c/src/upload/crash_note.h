/* What a process leaves behind about its end. The note is a file in the spool that the process keeps mapped, so a
 * signal handler fills it with plain stores: no descriptor, no allocation, no room on the disk is needed by then.
 * Whoever finds it afterwards names the addresses and makes a batch of it. It never leaves the machine. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/options.h"
#include "stack/elf_names.h"

#define SW_CRASH_NOTE_VERSION UINT32_C(0x53574e02)
#define SW_CRASH_DEPTH_MAX 256
#define SW_CRASH_MODULES_MAX 64
#define SW_CRASH_THREADS_MAX 1024
#define SW_CRASH_THREAD_DEPTH_MAX 128
#define SW_CRASH_THREAD_ADDRESSES_MAX 8192
#define SW_CRASH_MESSAGE_SIZE 1024

typedef struct {
    uint64_t start; /* as in sw_module */
    uint64_t end;
    uint64_t load_bias;
    uint64_t file_offset;
    char build_id[SW_BUILD_ID_TEXT_SIZE];
    char path[511];
} sw_crash_module;

/* One of the threads that did not crash. Those with equal stacks share their addresses. */
typedef struct {
    int32_t id;
    _Atomic uint8_t state; /* sw_crash_thread_state. The rest is valid once it is walked */
    uint8_t cut;
    uint16_t depth;
    uint32_t first; /* in thread_addresses */
    char name[16];
} sw_crash_thread;

typedef enum {
    SW_CRASH_THREAD_ASKED,
    SW_CRASH_THREAD_WALKED,
    SW_CRASH_THREAD_LEFT_OUT, /* it has ended, or is the library's */
} sw_crash_thread_state;

typedef struct {
    uint32_t version;
    _Atomic int32_t signal; /* 0 unless the process crashed. It is set last */
    uint64_t id[2];
    int64_t found_dead_unix_ns; /* when another process first saw that this one had ended */
    int64_t time_unix_ns;
    int32_t process_id;
    int32_t thread_id; /* 0 if the crash was seen only from outside: then the rest is unset */
    int32_t code;
    uint32_t depth;
    uint32_t module_count;
    uint8_t cut;
    uint8_t overflowed;
    uint64_t fault_address;
    char thread_name[16];
    uint64_t addresses[SW_CRASH_DEPTH_MAX]; /* innermost first */
    sw_crash_module modules[SW_CRASH_MODULES_MAX];
    /* Version 1 ends after 32 modules, with its identity. */
    char panic_name[16]; /* if there is one, it and the message are reported in place of the signal */
    char panic_message[SW_CRASH_MESSAGE_SIZE];
    uint32_t thread_count;
    sw_crash_thread threads[SW_CRASH_THREADS_MAX];
    uint64_t thread_addresses[SW_CRASH_THREAD_ADDRESSES_MAX];
    char identity[]; /* the service, the instance, and each label's name and value, each ending in a zero */
} sw_crash_note;

/* Appends the note of a process that has just started. */
void sw_crash_note_begin(const sw_options *options, sw_bytes *note);

/* Rewrites a note of version 1 that was read from a file. Anything else stays as it is. */
void sw_crash_note_migrate(sw_bytes *note);

/* Whether `size` bytes that were read from a file are a note that is safe to use. */
bool sw_crash_note_is_valid(const sw_crash_note *note, size_t size);

/* Makes a compressed Recording with one Crash. False when memory runs out. */
bool sw_crash_note_encode(const sw_crash_note *note, size_t size, sw_bytes *body);
