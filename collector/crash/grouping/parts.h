/* What one code frame adds to a signature: whose code it is, and what of its name lasts from build to build.
 *
 * The common rules make a part, and then those of its platform refine it. The common rules alone gave the groups of
 * release 0.1.0 their ids, which links still hold: so put a new rule with its platform, never in parts.c. */
#pragma once

#include "crash/stack_frame.h"
#include "model/stable_names.h"

/* A signature is made of the first of these kinds that a stack has, and of those before it. */
typedef enum {
    SW_CODE_APPLICATION,
    SW_CODE_LIBRARY,
    SW_CODE_SYSTEM,   /* the platform's own, and well-known frameworks */
    SW_CODE_PLUMBING, /* carries a failure out, or comes and goes between builds: it does not count */
} sw_code_owner;

typedef struct {
    const sw_crash_frame *frame;
    sw_slice text;  /* the function; or the module, if `is_unnamed` */
    sw_slice place; /* its class, package or file */
    sw_code_owner owner;
    bool is_unnamed;   /* symbols may name it */
    bool is_anonymous; /* such functions come and go as callers: an `await` is enough to lose one */
    bool is_member;    /* people know it by its place and its name together */
} sw_part;

sw_part sw_part_of(const sw_crash_frame *frame);

static inline void sw_part_demote(sw_part *part, sw_code_owner owner)
{
    part->owner = SW_MAX(part->owner, owner);
}

/* C, C++, Rust, Objective-C, Swift and Go. */
void sw_part_refine_native(sw_part *part, sw_name_pool *pool);

void sw_part_refine_jvm(sw_part *part, sw_name_pool *pool);
void sw_part_refine_dotnet(sw_part *part, sw_name_pool *pool);

/* JavaScript, Python, Ruby, PHP and any other. `platform` is Sentry's word, or empty. */
void sw_part_refine_script(sw_part *part, sw_slice platform, sw_name_pool *pool);
