/* Finds the functions of a JavaScript file, and the tokens that name them. A source map says what a token was called,
 * but not which function a position lies in. */
#pragma once

#include "base/status.h"
#include "symbols/source_map/tokens.h"

/* Brackets and functions may be nested this deep. */
#define SW_SCRIPT_DEPTH_MAX 4096

typedef enum {
    SW_DEFINES_FUNCTION,
    SW_DEFINES_GETTER,
    SW_DEFINES_SETTER,
    SW_DEFINES_CLASS, /* or its constructor */
} sw_definition_kind;

/* Tokens that it lacks are zeroed. They borrow the script. */
typedef struct {
    sw_definition_kind kind;
    sw_text_position start;
    sw_text_position end;
    sw_script_token name;    /* its own, or that of what it is assigned to */
    sw_script_token owner;   /* its class, or the object that it is assigned to a property of */
    sw_slice running_name;   /* what an engine calls it */
    sw_text_position opener; /* of the word "function", where some minifiers map its name; else the name's */
} sw_definition;

/* Calls `found` for each, at its end; that returns false when memory runs out. Text that is not JavaScript gives
 * nonsense, and fails only if it is nested too deeply. */
sw_status sw_script_find_definitions(sw_slice script, bool (*found)(void *context, const sw_definition *definition),
                                     void *context, sw_error *error);

/* The value of the last comment `//# KEY=VALUE`; `key` ends in "=". Empty if there is none. */
sw_slice sw_script_comment(sw_slice script, const char *key);
