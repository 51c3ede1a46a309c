/* What of a name lasts from build to build. Crashes are grouped by these rules, and comparisons match code by them, so
 * a change here changes the groups' signatures. Results are parts of the name, or live in the pool. */
#pragma once

#include "model/names.h"
#include "model/symbols.h"

/* Drops what differs between builds, or between kinds of debug file: parameters, and compilers' suffixes. */
sw_slice sw_stable_symbol(sw_slice name);

/* Its name up to where a bundler's hash may begin. A conventional name comes with its folder, unless that has a digit,
 * as the folder of one release does. */
sw_slice sw_stable_file(sw_slice path);

/* Whether a bundler may have made such a stem up: a chunk's number, or a hash. */
bool sw_stem_is_made_up(sw_slice stem);

/* These drop type arguments, and the numbers of closures and of generated code. The first is for C, C++, Rust,
 * Objective-C and Swift. */
sw_slice sw_stable_native(sw_name_pool *pool, sw_slice name);
sw_slice sw_stable_go(sw_name_pool *pool, sw_slice name);
sw_slice sw_stable_jvm_class(sw_name_pool *pool, sw_slice class);
sw_slice sw_stable_jvm_method(sw_name_pool *pool, sw_slice method);
sw_slice sw_stable_ruby(sw_name_pool *pool, sw_slice name);

/* All of those, for a name with no file in it. A profile does not say its language, and the rules of one leave the
 * names of the others alone. */
sw_slice sw_stable_name(sw_name_pool *pool, sw_slice name);

/* A key that a profile's code frame keeps across releases, in whatever language: it has no line, folder, hash, serial
 * number or address. Several functions of one release may share it, as the closures of one function do.
 *
 * It lives in `scratch`, which is cleared first, and fails when memory runs out. */
sw_slice sw_code_key(const sw_symbols *symbols, sw_id code_frame, sw_buffer *scratch);
