/* What makes two crashes the same one. docs/crashes.md gives the rules; a change to them changes groups' ids. */
#pragma once

#include "base/hash.h"
#include "encoding/json/writer.h"
#include "model/symbols.h"

#define SW_SIGNATURE_PARTS_MAX 5
/* Code frames further out than this do not count. */
#define SW_SIGNATURE_DEPTH_MAX 256

/* A code frame with its text spelled out. What is not known is empty or 0. */
typedef struct {
    sw_slice function;
    sw_slice file;
    sw_slice module; /* its file name, without the directory */
    uint32_t line;
    uint32_t flags; /* the code frame's */
    bool is_script;
    bool is_library; /* by its sender's word */
} sw_crash_place;

/* It borrows from the symbols. */
sw_crash_place sw_crash_place_of(const sw_symbols *symbols, sw_id code_frame);

/* Writes "function", "file", "line" and "module" into the open object; null where not known. */
void sw_crash_place_write(const sw_crash_place *place, sw_json_writer *json);

/* What follows the last slash or backslash. */
sw_slice sw_path_file_name(sw_slice path);

typedef struct {
    sw_slice service;
    sw_slice name;
    sw_slice message;
    sw_slice fingerprint;
    bool is_no_overflow; /* see sw_crash_rules_out_overflow */
    size_t depth;
    sw_crash_place places[SW_SIGNATURE_DEPTH_MAX]; /* innermost first */
} sw_crash_facts;

/* Whether a crash's message or fault address, which may be SW_ABSENT, shows that its stack did not overflow. */
bool sw_crash_rules_out_overflow(sw_slice name, sw_slice message, int64_t address);

/* Sets the depth and the places. */
void sw_crash_facts_set_stack(sw_crash_facts *facts, const sw_symbols *symbols, sw_id stack);

/* It borrows from the facts. */
typedef struct {
    sw_identity id;
    sw_crash_place top; /* the first of its parts */
    size_t part_count;
    sw_slice parts[SW_SIGNATURE_PARTS_MAX]; /* functions, or modules where those are not known */
    bool needs_symbols;                     /* one of them is a module */
} sw_crash_signature;

sw_crash_signature sw_crash_sign(const sw_crash_facts *facts);

/* False only if crashes of this name that have a stack get one signature whatever their messages. */
bool sw_crash_message_counts(sw_slice name);

/* Appends "SIGSEGV in parse", or for a crash that its message identifies, "Message: the disk is full". */
void sw_crash_title(const sw_crash_facts *facts, const sw_crash_signature *signature, sw_buffer *out);

/* For members that are null when there is nothing to say. */
void sw_json_put_known(sw_json_writer *json, const char *name, sw_slice text);
