/* Which build a JavaScript or Java code frame came from, so that a query can find its source map or ProGuard map.
 *
 * Stacks are shared by all of a service's uploads, so the code frame itself must say this. Its origin stands in place
 * of its module's build id, as three lines: debug ids with commas between, the service, and the release. It is no part
 * of an answer. A reader states a debug id as the build id of a module that has no name. */
#pragma once

#include "model/recording.h"

/* The label by which a profile names its ProGuard map. */
#define SW_PROGUARD_LABEL "proguard_uuid"

typedef struct {
    sw_slice debug_ids;
    sw_slice service;
    sw_slice release;
} sw_origin;

typedef enum {
    SW_MAPPED_NEVER,
    SW_MAPPED_SCRIPT, /* a place in a JavaScript file */
    SW_MAPPED_JAVA,   /* it has the form of a method */
} sw_mapped_kind;

/* By its ending. */
bool sw_file_is_script(sw_slice file);

sw_mapped_kind sw_mapped_kind_of(const sw_symbols *symbols, const sw_code_frame *frame);

static inline bool sw_is_origin(sw_slice build_id)
{
    return build_id.size && memchr(build_id.data, '\n', build_id.size);
}

/* A plain build id reads as the debug id. */
sw_origin sw_origin_parse(sw_slice build_id);

/* The module as an answer shows it. */
static inline sw_module sw_module_shown(const sw_symbols *symbols, sw_id id)
{
    sw_module module = symbols->modules.items[id];
    return sw_is_origin(sw_symbols_string(symbols, module.build_id)) ? (sw_module){.name = module.name} : module;
}

/* Gives an origin to the code frames that have a debug id or a release. The recording is valid, and has its series. */
void sw_origins_settle(sw_recording *recording);
