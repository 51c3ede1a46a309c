/* Turns a minidump into a crash of a recording. */
#pragma once

#include "crash/minidump/minidump.h"
#include "symbols/resolver.h"

/* Walks every thread, and adds a track for each, one row of SW_TABLE_CRASHES, and its rows of SW_TABLE_CRASH_THREADS
 * (the other threads) and SW_TABLE_CRASH_MODULES.
 *
 * The crash has its signal as SW_NAME, the reason as its message, and its code, address, track and stack. Its time and
 * id are left blank. Its attributes are "cpu", "os" and, where stacks of that CPU cannot be walked, "stack_walk", which
 * says so; the dump's annotations are not among them.
 *
 * Code frames have a module, an offset and their trust, but no names: see symbols/naming.h. The walk itself depends on
 * the symbols, so it is worth repeating when those of one of the dump's modules change. */
sw_status sw_minidump_add_crash(const sw_minidump *dump, sw_resolver *resolver, sw_recording *recording,
                                sw_error *error);
