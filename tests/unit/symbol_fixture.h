/* A store of symbols on a simulated disk, and a writer of minidumps. */
#pragma once

#include "crash/minidump/minidump.h"
#include "simulated_disk.h"
#include "store/store.h"
#include "symbols/resolver.h"

#define SYMBOL_TENANT "shop"

typedef struct {
    simulated_disk *disk;
    sw_store *store;
    sw_symbol_store *symbols;
    sw_resolver resolver;
} symbol_fixture;

extern symbol_fixture fixture;

/* cmocka's setup and teardown. The latter fails if memory is still in use. */
int open_symbol_fixture(void **state);
int close_symbol_fixture(void **state);
#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, open_symbol_fixture, close_symbol_fixture)

/* Stores a Breakpad file, and makes the fixture's resolver forget what it had loaded. */
sw_symbols_outcome add_sym(sw_slice text);

#define DUMP_STACK_WORDS 4096

/* One thread, 7, which crashed with SIGSEGV on Linux; and one module, "/opt/app". */
typedef struct {
    uint16_t architecture;
    uint64_t pc, sp, fp, lr;
    uint64_t fault_address;
    size_t stack_words;
    uint64_t stack[DUMP_STACK_WORDS];
} dump_plan;

#define DUMP_X86_64 9
#define DUMP_ARM64 12
#define DUMP_MODULE UINT64_C(0x555500000000)
#define DUMP_STACK UINT64_C(0x7ffc00000000)
#define DUMP_BUILD_ID "000102030405060708090a0b0c0d0e0f10111213"
#define DUMP_DEBUG_ID "030201000504070608090A0B0C0D0E0F0"

sw_buffer write_dump(const dump_plan *plan);
