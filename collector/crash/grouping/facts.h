/* All that the grouping rules may look at in a crash. */
#pragma once

#include "crash/stack_frame.h"
#include "model/recording.h"

/* Code frames further out than this do not count. */
#define SW_SIGNATURE_DEPTH_MAX 256

/* The values are stored. */
typedef enum {
    SW_EXCEPTION_THROWN,
    SW_EXCEPTION_CAUSE,
    SW_EXCEPTION_MEMBER, /* of an exception group */
    SW_EXCEPTION_SUPPRESSED,
    SW_EXCEPTION_ROLES,
} sw_exception_role;

/* An exception, a signal or a message. */
typedef struct {
    sw_slice name;
    sw_slice module; /* the package of its type */
    sw_slice message;
    sw_exception_role role;
    uint32_t parent;     /* the earlier one that it led to */
    bool is_no_overflow; /* its message or fault address shows that its stack did not overflow */
    sw_id stack;
    size_t first; /* of its code frames among those of the facts, innermost first */
    size_t depth;
} sw_crash_exception;

/* It borrows all its text. A zeroed one is empty. */
typedef struct {
    sw_slice service;
    sw_slice platform; /* Sentry's word; empty unless it is an event, and was stored with all that follows */
    sw_slice template;
    sw_slice error_code;
    sw_slice fingerprint;
    SW_VEC(sw_crash_exception) exceptions; /* the thrown one first */
    SW_VEC(sw_crash_frame) frames;

    /* For the fingerprint's variables. */
    const sw_symbols *symbols;
    sw_id annotations;
    sw_slice labels; /* packed */
} sw_crash_facts;

/* A crash in its recording. */
typedef struct {
    const sw_symbols *symbols;
    sw_id attributes; /* the recording's */
    bool is_report;   /* and not a batch of the native format */
    const sw_table *crashes;
    size_t row;
    const sw_table *threads; /* in the order of their crashes */
    const sw_table *tracks;  /* may be NULL if there are no threads */
} sw_crash_rows;

/* The one crash of a recording that was made of a report. */
sw_crash_rows sw_crash_rows_of_report(const sw_recording *recording);

/* Sets all but the service, the labels and the code frames. These calls are false when memory runs out. */
bool sw_crash_facts_read(sw_crash_facts *facts, const sw_crash_rows *rows);

/* Spells out each exception's stack, which `symbols` hold. */
bool sw_crash_facts_add_frames(sw_crash_facts *facts, const sw_symbols *symbols);

void sw_crash_facts_free(sw_crash_facts *facts);

bool sw_crash_says_overflow(sw_slice name);
