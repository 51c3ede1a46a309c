/* The grouping rules: what makes two crashes the same one. rules.c decides which exceptions count, stacks.c which code
 * frames of each, parts.h what of a code frame, and messages.c what of a message. */
#pragma once

#include "crash/grouping/stacks.h"

/* Raise it with any change that gives some crash another signature. */
#define SW_GROUPING_VERSION 2
#define SW_EXPLAINED_EXCEPTIONS_MAX 16

typedef enum {
    /* What made an exception count. */
    SW_RULE_STACK,
    SW_RULE_RECURSION,
    SW_RULE_MESSAGE,
    SW_RULE_NAME,
    /* Why one does not. */
    SW_RULE_WRAPPER,
    SW_RULE_REPEAT,
    SW_RULE_SUPPRESSED,
    SW_RULE_FINGERPRINT,
    /* Only of a whole crash: it has several exceptions, and those that count made it. */
    SW_RULE_CAUSES,
    SW_GROUPING_RULES,
} sw_grouping_rule;

static inline bool sw_rule_counts(sw_grouping_rule rule)
{
    return rule < SW_RULE_WRAPPER;
}

typedef struct {
    sw_slice name;
    sw_slice message; /* or its template; empty unless it counts */
    sw_exception_role role;
    sw_grouping_rule rule;
    size_t frame_count;
    sw_crash_frame frames[SW_SIGNATURE_PARTS_MAX];
    sw_slice counts_as[SW_SIGNATURE_PARTS_MAX];
} sw_explained_exception;

typedef struct {
    sw_grouping_rule rule;
    sw_slice fingerprint; /* filled in */
    size_t exception_count;
    size_t count; /* of those that are explained: the first SW_EXPLAINED_EXCEPTIONS_MAX */
    sw_explained_exception *exceptions;
} sw_crash_explanation;

typedef struct {
    sw_identity id;
    /* These three are of the outermost exception that counts. */
    sw_crash_frame top; /* the first of its parts */
    size_t part_count;
    sw_slice parts[SW_SIGNATURE_PARTS_MAX]; /* functions, or modules where those are not known */
    bool needs_symbols;                     /* a module stands in for a function */
    bool reads_messages;                    /* if not, crashes that differ only in those have this signature too */
    sw_crash_explanation explanation;
} sw_crash_signature;

/* Also appends a title: "SIGSEGV in parse", or for a crash that its message identifies, "Message: the disk is full".
 * The signature borrows from the facts and the pool. False when memory runs out. */
bool sw_crash_sign(const sw_crash_facts *facts, sw_name_pool *pool, sw_crash_signature *signature, sw_buffer *title);

/* The id that release 0.1.0 gave the group of a crash that it stored. */
sw_identity sw_crash_former_id(const sw_crash_facts *facts);
