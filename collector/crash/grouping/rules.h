/* The grouping rules: what makes two crashes the same one. A change to them changes groups' ids. */
#pragma once

#include "base/hash.h"
#include "crash/stack_frame.h"

#define SW_SIGNATURE_PARTS_MAX 5
/* Code frames further out than this do not count. */
#define SW_SIGNATURE_DEPTH_MAX 256

/* All that the rules may look at. */
typedef struct {
    sw_slice service;
    sw_slice name;
    sw_slice message;
    sw_slice fingerprint;
    bool is_no_overflow; /* see sw_crash_rules_out_overflow */
    size_t depth;
    sw_crash_frame frames[SW_SIGNATURE_DEPTH_MAX]; /* innermost first */
} sw_crash_facts;

/* Whether a crash's message or fault address, which may be SW_ABSENT, shows that its stack did not overflow. */
bool sw_crash_rules_out_overflow(sw_slice name, sw_slice message, int64_t address);

/* It borrows from the facts. */
typedef struct {
    sw_identity id;
    sw_crash_frame top; /* the first of its parts */
    size_t part_count;
    sw_slice parts[SW_SIGNATURE_PARTS_MAX]; /* functions, or modules where those are not known */
    bool needs_symbols;                     /* one of them is a module */
} sw_crash_signature;

sw_crash_signature sw_crash_sign(const sw_crash_facts *facts);

/* False only if crashes of this name that have a stack get one signature whatever their messages. */
bool sw_crash_message_counts(sw_slice name);

/* Appends "SIGSEGV in parse", or for a crash that its message identifies, "Message: the disk is full". */
void sw_crash_title(const sw_crash_facts *facts, const sw_crash_signature *signature, sw_buffer *out);
