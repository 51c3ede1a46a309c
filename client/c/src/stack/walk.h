/* Walks the calling thread's stack from an interrupted context, innermost code frame first. Everything here is safe in
 * a signal handler, and may change errno.
 *
 * Neither registers nor tables are trusted. A word is read only if it lies between the stack pointer and the top of the
 * stack, on a page that the kernel has just confirmed to be readable; the second test is for stacks whose top is not
 * known, such as a coroutine's.
 *
 * The same steps go through a copy of another process's stack, of which nothing outside the copy is read. */
#pragma once

#include <ucontext.h>

#include "stack/modules.h"

typedef struct sw_walk sw_walk;

/* The top of another process's stack. */
typedef struct {
    const uint8_t *bytes; /* from the stack pointer up */
    size_t size;
    uintptr_t start; /* sw_walk_begin_copy sets it */
    /* For the walk's address. */
    sw_unwind_rule (*find_rule)(void *context, const sw_walk *walk);
    void *context;
} sw_stack_copy;

struct sw_walk {
    /* An address inside the current instruction: for a caller, the last byte of its call. */
    uintptr_t address;
    /* After the last step: true at the thread's first function, false if the stack is cut short. */
    bool reached_root;
    /* A step has met code that is in no module, or in one whose table was put off. A newer map may do better. */
    bool met_unknown_code;
    /* Set it before the first step if a call has just led to where there is no code. */
    bool is_stray;

    const sw_module_map *modules;
    const sw_stack_copy *copy; /* in place of those */
    const ucontext_t *context; /* all registers are known, until the first step */
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t link;        /* arm64's x30 where the code was interrupted, and 0 in a caller */
    bool sp_may_be_higher; /* after a step by arm64's frame pointer, which may point anywhere in its frame */
    uintptr_t stack_low;
    uintptr_t stack_high;
    uintptr_t readable_page;
};

/* Call once before the first walk, outside a handler. False if stacks cannot be walked safely on this system. */
bool sw_walk_prepare(void);

/* Whether the word at `address` can be read just now. */
bool sw_walk_can_read(uintptr_t address);

sw_walk sw_walk_begin(const sw_module_map *modules, const ucontext_t *context);

/* Needs no sw_walk_prepare. Both are borrowed. */
sw_walk sw_walk_begin_copy(sw_stack_copy *copy, const ucontext_t *context);

/* False unless the copy has that word. */
bool sw_stack_copy_read(const sw_stack_copy *copy, uintptr_t address, uintptr_t *word);

/* Moves to the caller. False if there is none, or it cannot be found. The caller bounds the number of steps. */
bool sw_walk_step(sw_walk *walk);
