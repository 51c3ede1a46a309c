#include "crash/minidump/minidump.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "crash/minidump/reader.h"
#include "encoding/text_fields.h"
#include "encoding/utf16.h"
#include "symbols/by_address.h"
#include "symbols/debug_id.h"

#define HEADER_SIZE 32
#define DIRECTORY_ENTRY_SIZE 12
#define THREAD_SIZE 48
#define THREAD_NAME_SIZE 12
#define MODULE_SIZE 108
#define REGION_SIZE 16
#define EXCEPTION_SIZE 168
#define SYSTEM_SIZE 24

enum {
    THREADS,
    MODULES,
    MEMORY,
    EXCEPTION,
    SYSTEM,
    FULL_MEMORY,
    MISCELLANY,
    THREAD_NAMES,
    CRASHPAD,
    LINUX_STATUS,
    LINUX_MAPS,
    STREAMS,
};

static const struct {
    uint32_t type;
    const char *name;
} stream_kinds[STREAMS + 1] = {
    [THREADS] = {3, "the list of threads"},
    [MODULES] = {4, "the list of modules"},
    [MEMORY] = {5, "the list of memory"},
    [EXCEPTION] = {6, "the exception"},
    [SYSTEM] = {7, "the description of the system"},
    [FULL_MEMORY] = {9, "the list of all memory"},
    [MISCELLANY] = {15, "the description of the process"},
    [THREAD_NAMES] = {24, "the list of thread names"},
    [CRASHPAD] = {0x43500001, "Crashpad's stream"},
    [LINUX_STATUS] = {0x47670004, "the status of the process"},
    [LINUX_MAPS] = {0x47670009, "the memory map"},
    [STREAMS] = {0, "a stream"},
};

typedef struct {
    const char *name;
    uint16_t architecture;
    uint16_t pc_at; /* in a thread's context */
    uint8_t word_size;
    sw_cpu cpu;
} processor;

static const processor processors[] = {
    {"x86-64", 9, 248, 8, SW_CPU_X86_64},    {"arm64", 12, 264, 8, SW_CPU_ARM64},
    {"arm64", 0x8003, 264, 8, SW_CPU_ARM64}, {"x86", 0, 184, 4, SW_CPU_X86},
    {"x86", 10, 184, 4, SW_CPU_X86},         {"arm", 5, 64, 4, SW_CPU_OTHER},
    {"mips", 1, 312, 8, SW_CPU_OTHER},       {"mips64", 0x8004, 312, 8, SW_CPU_OTHER},
    {"ppc", 3, 4, 4, SW_CPU_OTHER},          {"ppc64", 0x8002, 8, 8, SW_CPU_OTHER},
    {"sparc", 0x8001, 272, 8, SW_CPU_OTHER}, {"riscv", 0x8005, 8, 4, SW_CPU_OTHER},
    {"riscv64", 0x8006, 8, 8, SW_CPU_OTHER},
};
static const processor unknown_processor = {"unknown", 0, 0, 0, SW_CPU_OTHER};

#define REFUSE(in, failure, ...) \
    ((void)((in)->status == SW_OK && ((in)->status = SW_FAIL((in)->error, (failure), __VA_ARGS__))))

static void read_directory(sw_minidump_reader *in, sw_slice streams[STREAMS])
{
    sw_slice header = sw_minidump_part(in, 0, HEADER_SIZE, "the header");
    in->dump->time_ns = (int64_t)sw_number_at(header, 20, 4) * SW_SECOND;
    sw_slice entries = sw_minidump_part(in, sw_number_at(header, 12, 4),
                                        sw_number_at(header, 8, 4) * DIRECTORY_ENTRY_SIZE, "the list of streams");
    for (; entries.size; entries = sw_slice_after(entries, DIRECTORY_ENTRY_SIZE)) {
        uint64_t type = sw_number_at(entries, 0, 4);
        size_t kind = 0;
        while (kind < STREAMS && stream_kinds[kind].type != type)
            kind++;
        sw_slice stream = type ? sw_minidump_located(in, entries, 4, stream_kinds[kind].name) : (sw_slice){0};
        if (kind < STREAMS && !streams[kind].size)
            streams[kind] = stream;
    }
    if (streams[SYSTEM].size < SYSTEM_SIZE)
        REFUSE(in, SW_ERR_MALFORMED, "the minidump is damaged: it does not say which processor it is from");
    if (streams[EXCEPTION].size && streams[EXCEPTION].size < EXCEPTION_SIZE)
        REFUSE(in, SW_ERR_MALFORMED, "the minidump is damaged: its exception has %zu bytes, and needs %d",
               streams[EXCEPTION].size, EXCEPTION_SIZE);
}

static const processor *read_system(sw_minidump_reader *in, sw_slice stream)
{
    static const struct {
        const char *name;
        uint32_t platform;
        sw_os_family family;
    } systems[] = {{"Windows", 1, SW_OS_WINDOWS},    {"Windows", 2, SW_OS_WINDOWS},   {"macOS", 0x8101, SW_OS_APPLE},
                   {"iOS", 0x8102, SW_OS_APPLE},     {"Linux", 0x8201, SW_OS_LINUX},  {"Solaris", 0x8202, SW_OS_OTHER},
                   {"Android", 0x8203, SW_OS_LINUX}, {"Fuchsia", 0x8206, SW_OS_OTHER}};
    sw_minidump *dump = in->dump;
    dump->os_name = "unknown";
    for (size_t i = 0; i < SW_COUNT(systems); i++) {
        if (systems[i].platform == sw_number_at(stream, 20, 4)) {
            dump->os_name = systems[i].name;
            in->os = systems[i].family;
        }
    }
    const processor *found = &unknown_processor;
    for (size_t i = 0; i < SW_COUNT(processors); i++) {
        if (processors[i].architecture == sw_number_at(stream, 0, 2))
            found = &processors[i];
    }
    dump->cpu = found->cpu;
    dump->cpu_name = found->name;
    return found;
}

static sw_slice bounded_list(sw_minidump_reader *in, const sw_slice *streams, size_t kind, size_t entry_size,
                             size_t count_max)
{
    sw_slice list = sw_minidump_list(in, streams[kind], entry_size, stream_kinds[kind].name);
    if (list.size / entry_size > count_max)
        REFUSE(in, SW_ERR_LIMIT, "in the minidump, %s has %zu entries, and the limit is %zu", stream_kinds[kind].name,
               list.size / entry_size, count_max);
    return in->status == SW_OK ? list : (sw_slice){0};
}

static sw_slice read_name(sw_minidump_reader *in, uint64_t offset, const char *what)
{
    in->scratch.size = 0;
    sw_utf16_decode(sw_minidump_sized(in, offset, what), false, &in->scratch);
    if (in->scratch.failed)
        sw_minidump_out_of_memory(in);
    return sw_minidump_keep(in, sw_buffer_slice(&in->scratch));
}

static sw_slice read_build_id(sw_minidump_reader *in, sw_slice code_view)
{
    sw_build_id id = {0};
    if (sw_slice_starts_with(code_view, "LEpB")) {
        id = sw_build_id_of_bytes(sw_slice_after(code_view, 4));
    } else if (sw_slice_starts_with(code_view, "RSDS") && code_view.size >= 24) {
        sw_build_id guid = sw_build_id_of_bytes(sw_slice_of(code_view.data + 4, 16));
        snprintf(id.text, sizeof id.text, "%.32s%" PRIx64, sw_debug_id_of_build(&guid).text,
                 sw_number_at(code_view, 20, 4));
        id = sw_build_id_parse(sw_text(id.text));
    }
    bool is_known = id.text[strspn(id.text, "0")] != '\0';
    return sw_minidump_keep(in, sw_text(is_known ? id.text : ""));
}

static void read_modules(sw_minidump_reader *in, sw_slice list)
{
    sw_minidump *dump = in->dump;
    uint64_t main_address = sw_number_at(list, 0, 8);
    for (; list.size && in->status == SW_OK; list = sw_slice_after(list, MODULE_SIZE)) {
        sw_minidump_module module = {.address = sw_number_at(list, 0, 8), .size = sw_number_at(list, 8, 4)};
        module.path = read_name(in, sw_number_at(list, 20, 4), "a module's name");
        module.build_id = read_build_id(in, sw_minidump_located(in, list, 76, "a module's id"));
        if (module.size && !SW_VEC_PUSH(&dump->modules, module))
            sw_minidump_out_of_memory(in);
    }
    SW_VEC_SORT(&dump->modules, sw_compare_addresses);
    const sw_minidump_module *first = SW_ITEM_AT(&dump->modules, main_address);
    dump->main_module = first ? (size_t)(first - dump->modules.items) : 0;
}

static sw_memory_region read_region(sw_minidump_reader *in, sw_slice record, size_t at, const char *what)
{
    /* In a dump of all memory, a thread's stack has no bytes of its own. */
    bool has_bytes = sw_number_at(record, at + 12, 4) != 0;
    return (sw_memory_region){sw_number_at(record, at, 8),
                              has_bytes ? sw_minidump_located(in, record, at + 8, what) : (sw_slice){0}};
}

static void add_region(sw_minidump_reader *in, sw_memory_region region)
{
    if (in->dump->memory.count == SW_MINIDUMP_REGIONS_MAX)
        REFUSE(in, SW_ERR_LIMIT, "the minidump has more than %d regions of memory", SW_MINIDUMP_REGIONS_MAX);
    else if (region.bytes.size && !SW_VEC_PUSH(&in->dump->memory, region))
        sw_minidump_out_of_memory(in);
}

static void read_memory(sw_minidump_reader *in, const sw_slice *streams)
{
    sw_slice list = bounded_list(in, streams, MEMORY, REGION_SIZE, SW_MINIDUMP_REGIONS_MAX);
    for (; list.size; list = sw_slice_after(list, REGION_SIZE))
        add_region(in, read_region(in, list, 0, "saved memory"));

    /* A count and an offset, and then the addresses and sizes of regions that lie one after the other from there. */
    list = streams[FULL_MEMORY];
    uint64_t count = sw_number_at(list, 0, 8);
    uint64_t offset = sw_number_at(list, 8, 8);
    if (list.size && count >= list.size / REGION_SIZE)
        REFUSE(in, SW_ERR_MALFORMED, "the minidump is damaged: the list of all memory is too short for its entries");
    for (size_t i = 1; i <= count && in->status == SW_OK; i++) {
        sw_slice bytes = sw_minidump_part(in, offset, sw_number_at(list, i * REGION_SIZE + 8, 8), "saved memory");
        add_region(in, (sw_memory_region){sw_number_at(list, i * REGION_SIZE, 8), bytes});
        offset += bytes.size;
    }
    SW_VEC_SORT(&in->dump->memory, sw_compare_addresses);
}

static void read_threads(sw_minidump_reader *in, const sw_slice *streams, sw_id_map *positions)
{
    sw_minidump *dump = in->dump;
    sw_slice list = bounded_list(in, streams, THREADS, THREAD_SIZE, SW_MINIDUMP_THREADS_MAX);
    for (; list.size && in->status == SW_OK; list = sw_slice_after(list, THREAD_SIZE)) {
        sw_minidump_thread thread = {.id = (uint32_t)sw_number_at(list, 0, 4), .name = sw_text("")};
        thread.stack = read_region(in, list, 24, "a thread's stack");
        thread.context = sw_minidump_located(in, list, 40, "a thread's registers");
        if (!thread.stack.bytes.size)
            thread.stack.bytes = sw_minidump_memory_at(dump, thread.stack.address);
        if (!SW_VEC_PUSH(&dump->threads, thread) || !sw_id_map_set(positions, thread.id, (uint32_t)dump->threads.count))
            sw_minidump_out_of_memory(in);
    }
    list = bounded_list(in, streams, THREAD_NAMES, THREAD_NAME_SIZE, SW_MINIDUMP_THREADS_MAX);
    for (; list.size; list = sw_slice_after(list, THREAD_NAME_SIZE)) {
        uint32_t position = sw_id_map_get(positions, sw_number_at(list, 0, 4));
        if (position)
            dump->threads.items[position - 1].name = read_name(in, sw_number_at(list, 4, 8), "a thread's name");
    }
}

/* The list of threads shows the crashed one inside its handler, so the exception's registers take their place. */
static void find_crashed_thread(sw_minidump_reader *in, sw_slice exception, const sw_id_map *positions)
{
    sw_minidump *dump = in->dump;
    sw_minidump_thread unlisted = {.id = (uint32_t)sw_number_at(exception, 0, 4), .name = sw_text("")};
    uint32_t position = sw_id_map_get(positions, unlisted.id);
    if (!position && !SW_VEC_PUSH(&dump->threads, unlisted)) {
        sw_minidump_out_of_memory(in);
        return;
    }
    dump->crashed_thread = (position ? position : dump->threads.count) - 1;
    sw_slice context = sw_minidump_located(in, exception, 160, "the exception's registers");
    if (context.size)
        dump->threads.items[dump->crashed_thread].context = context;
}

static void read_counters(sw_minidump_reader *in, const processor *kind)
{
    sw_minidump *dump = in->dump;
    for (size_t i = 0; i < dump->threads.count; i++) {
        sw_minidump_thread *thread = &dump->threads.items[i];
        thread->has_pc = kind->word_size && thread->context.size >= (size_t)kind->pc_at + kind->word_size;
        thread->pc = sw_number_at(thread->context, kind->pc_at, kind->word_size);
    }
    if (kind->word_size == 4)
        dump->address &= UINT32_MAX;
    if (dump->threads.count == 0)
        REFUSE(in, SW_ERR_MALFORMED, "the minidump is damaged: it has no threads");
    else if (kind->word_size && !dump->threads.items[dump->crashed_thread].has_pc)
        REFUSE(in, SW_ERR_MALFORMED, "the minidump is damaged: the registers of the crashed thread are missing");
}

static void read_process_id(sw_minidump *dump, const sw_slice *streams)
{
    uint64_t id = sw_number_at(streams[MISCELLANY], 4, 4) & 1 ? sw_number_at(streams[MISCELLANY], 8, 4) : 0;
    for (sw_slice text = streams[LINUX_STATUS]; text.size && !id;) {
        sw_slice line = sw_take_line(&text);
        if (sw_slice_is(sw_take_word(&line), "Pid:") && !sw_word_to_number(line, 10, &id))
            id = 0;
    }
    dump->process_id = (uint32_t)id;
}

/* Lines of /proc/PID/maps: "START-END r-xp ...". */
static void read_code_ranges(sw_minidump_reader *in, sw_slice text)
{
    while (text.size && in->status == SW_OK) {
        sw_slice line = sw_take_line(&text);
        sw_slice range = sw_take_word(&line);
        const uint8_t *dash = range.size ? memchr(range.data, '-', range.size) : NULL;
        size_t before = dash ? (size_t)(dash - range.data) : 0;
        uint64_t start = 0;
        uint64_t end = 0;
        if (dash && line.size > 2 && line.data[2] == 'x' &&
            sw_word_to_number(sw_slice_of(range.data, before), 16, &start) &&
            sw_word_to_number(sw_slice_after(range, before + 1), 16, &end) &&
            !SW_VEC_PUSH(&in->dump->executable, (sw_address_range){start, end - start}))
            sw_minidump_out_of_memory(in);
    }
    SW_VEC_SORT(&in->dump->executable, sw_compare_addresses);
}

sw_status sw_minidump_read(sw_slice bytes, sw_minidump *dump, sw_error *error)
{
    *dump = (sw_minidump){0};
    if (!sw_slice_starts_with(bytes, "MDMP"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "it is not a minidump: %s",
                       bytes.size ? "it does not start with MDMP" : "it is empty");
    sw_minidump_reader in = {.file = bytes, .dump = dump, .error = error};
    sw_slice streams[STREAMS] = {0};
    sw_id_map thread_positions = {0};
    read_directory(&in, streams);
    const processor *kind = read_system(&in, streams[SYSTEM]);
    read_memory(&in, streams);
    read_threads(&in, streams, &thread_positions);
    read_modules(&in, bounded_list(&in, streams, MODULES, MODULE_SIZE, SW_MINIDUMP_MODULES_MAX));
    sw_minidump_read_exception(&in, streams[EXCEPTION]);
    if (dump->has_exception)
        find_crashed_thread(&in, streams[EXCEPTION], &thread_positions);
    read_counters(&in, kind);
    read_process_id(dump, streams);
    read_code_ranges(&in, streams[LINUX_MAPS]);
    sw_minidump_read_annotations(&in, streams[CRASHPAD]);
    sw_id_map_free(&thread_positions);
    sw_buffer_free(&in.scratch);
    return in.status;
}

void sw_minidump_free(sw_minidump *dump)
{
    SW_VEC_FREE(&dump->threads);
    SW_VEC_FREE(&dump->modules);
    SW_VEC_FREE(&dump->memory);
    SW_VEC_FREE(&dump->executable);
    SW_VEC_FREE(&dump->annotations);
    sw_arena_free(&dump->arena);
}

const sw_minidump_module *sw_minidump_module_at(const sw_minidump *dump, uint64_t address)
{
    const sw_minidump_module *module = SW_ITEM_AT(&dump->modules, address);
    return module && address - module->address < module->size ? module : NULL;
}

sw_slice sw_minidump_memory_at(const sw_minidump *dump, uint64_t address)
{
    const sw_memory_region *region = SW_ITEM_AT(&dump->memory, address);
    bool holds = region && address - region->address < region->bytes.size;
    return holds ? sw_slice_after(region->bytes, address - region->address) : (sw_slice){0};
}

bool sw_minidump_is_code(const sw_minidump *dump, uint64_t address)
{
    const sw_address_range *range = SW_ITEM_AT(&dump->executable, address);
    bool executable = dump->executable.count == 0 || (range && address - range->address < range->size);
    return executable && sw_minidump_module_at(dump, address);
}
