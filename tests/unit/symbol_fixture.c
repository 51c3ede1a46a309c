#include "symbol_fixture.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "symbols/breakpad/breakpad.h"

symbol_fixture fixture;

int open_symbol_fixture(void **state)
{
    (void)state;
    fixture = (symbol_fixture){.disk = disk_create()};
    sw_store_options options = sw_store_options_default("/data", (size_t)1 << 30);
    options.files = disk_files(fixture.disk);
    options.background = false;
    sw_error error;
    assert_int_equal(sw_store_open(&options, &fixture.store, &error), SW_OK);
    fixture.symbols = sw_symbol_store_create(sw_store_source(fixture.store), (size_t)1 << 24);
    fixture.resolver = (sw_resolver){.symbols = fixture.symbols, .tenant = sw_text(SYMBOL_TENANT)};
    return fixture.symbols == NULL;
}

int close_symbol_fixture(void **state)
{
    (void)state;
    sw_error error;
    sw_resolver_free(&fixture.resolver);
    sw_symbol_store_destroy(fixture.symbols);
    assert_int_equal(sw_store_close(fixture.store, &error), SW_OK);
    disk_destroy(fixture.disk);
    return sw_memory_in_use() != 0;
}

sw_symbols_outcome add_sym(sw_slice text)
{
    sw_index index;
    sw_error error;
    sw_symbols_outcome outcome = {0};
    if (sw_breakpad_read(text, &index, &error) != SW_OK ||
        sw_symbol_store_add(fixture.symbols, sw_text(SYMBOL_TENANT), &index, &outcome, &error) != SW_OK)
        fail_msg("%s", error.detail);
    sw_index_free(&index);
    sw_resolver_free(&fixture.resolver);
    return outcome;
}

/* Where each part is. The stack comes last, so that every cut takes something away. */
enum {
    DIRECTORY = 32,
    SYSTEM = DIRECTORY + 4 * 12,
    THREADS = SYSTEM + 56,
    MODULES = THREADS + 4 + 48,
    EXCEPTION = MODULES + 4 + 108,
    NAME = EXCEPTION + 168,
    CODE_VIEW = NAME + 4 + 16,
    CONTEXT = CODE_VIEW + 24,
    STACK = CONTEXT + 272,
};

static void put(sw_buffer *file, size_t at, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        file->data[at + i] = (uint8_t)(value >> 8 * i);
}

static void put_location(sw_buffer *file, size_t at, size_t start, size_t end)
{
    put(file, at, 4, end - start);
    put(file, at + 4, 4, start);
}

static void put_registers(sw_buffer *file, const dump_plan *plan)
{
    if (plan->architecture == DUMP_X86_64) {
        put(file, CONTEXT + 152, 8, plan->sp);
        put(file, CONTEXT + 160, 8, plan->fp);
        put(file, CONTEXT + 248, 8, plan->pc);
    } else if (plan->architecture == DUMP_ARM64) {
        const uint64_t from_x29[] = {plan->fp, plan->lr, plan->sp, plan->pc};
        for (size_t i = 0; i < SW_COUNT(from_x29); i++)
            put(file, CONTEXT + 8 + (29 + i) * 8, 8, from_x29[i]);
    } else {
        put(file, CONTEXT + 8, 8, plan->pc); /* as on ppc64 and riscv64 */
    }
}

sw_buffer write_dump(const dump_plan *plan)
{
    sw_buffer file = {0};
    size_t end = STACK + plan->stack_words * 8;
    assert_true(sw_buffer_reserve(&file, end));
    memset(file.data, 0, end);
    file.size = end;
    put(&file, 0, 8, 0xA793504D444D);
    put(&file, 8, 4, 4);
    put(&file, 12, 4, DIRECTORY);
    put(&file, 20, 4, 1700000000);
    const size_t streams[][2] = {{7, SYSTEM}, {3, THREADS}, {4, MODULES}, {6, EXCEPTION}, {0, NAME}};
    for (size_t i = 0; i < 4; i++) {
        put(&file, DIRECTORY + 12 * i, 4, streams[i][0]);
        put_location(&file, DIRECTORY + 12 * i + 4, streams[i][1], streams[i + 1][1]);
    }
    put(&file, SYSTEM, 2, plan->architecture);
    put(&file, SYSTEM + 20, 4, 0x8201);

    put(&file, THREADS, 4, 1);
    put(&file, THREADS + 4, 4, 7);
    put(&file, THREADS + 4 + 24, 8, DUMP_STACK);
    put_location(&file, THREADS + 4 + 32, STACK, end);

    put(&file, MODULES, 4, 1);
    put(&file, MODULES + 4, 8, DUMP_MODULE);
    put(&file, MODULES + 4 + 8, 4, 0x10000);
    put(&file, MODULES + 4 + 20, 4, NAME);
    put_location(&file, MODULES + 4 + 76, CODE_VIEW, CONTEXT);
    put(&file, NAME, 4, 16);
    for (size_t i = 0; i < 8; i++)
        put(&file, NAME + 4 + 2 * i, 2, (uint8_t) "/opt/app"[i]);
    put(&file, CODE_VIEW, 4, 0x4270454C);
    for (size_t i = 0; i < 20; i++)
        put(&file, CODE_VIEW + 4 + i, 1, i);

    put(&file, EXCEPTION, 4, 7);
    put(&file, EXCEPTION + 8, 4, 11);
    put(&file, EXCEPTION + 12, 4, 1);
    put(&file, EXCEPTION + 24, 8, plan->fault_address);
    put_location(&file, EXCEPTION + 160, CONTEXT, STACK);
    put_registers(&file, plan);
    for (size_t i = 0; i < plan->stack_words; i++)
        put(&file, STACK + 8 * i, 8, plan->stack[i]);
    return file;
}
