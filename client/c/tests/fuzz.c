/* libFuzzer targets for what the library reads: its options, replies, the spool, and the host's ELF files. It takes the
 * arguments of the collector's fuzzer, tests/fuzz/main.c. */
#include <assert.h>
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attach/copied_stack.h"
#include "base/seccomp.h"
#include "base/system.h"
#include "stack/go_table.h"
#include "stack/unwind_table.h"
#include "supervise/process.h"
#include "upload/spool.h"
#include "upload/steering.h"

#define NOTE_IDENTITY_BYTES 64

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy of libFuzzer's, with a zero after it. */
typedef struct {
    char *text;
    size_t size;
} input;

static sw_options *usual;
static char spool_directory[] = "/tmp/stackwell-fuzz-XXXXXX";

static char *take_line(input *rest)
{
    char *line = rest->text;
    size_t size = strcspn(line, "\n");
    line[size] = '\0';
    size += size < rest->size;
    *rest = (input){line + size, rest->size - size};
    return line;
}

static void write_and_close(int file, const void *bytes, size_t size)
{
    bool written = write(file, bytes, size) == (ssize_t)size;
    assert(written);
    close(file);
}

/* Lines that are an option's name and its value, in turn. */
static void run_options(input given)
{
    sw_options *options = sw_options_create();
    while (given.size) {
        const char *name = take_line(&given);
        sw_options_set(options, name, take_line(&given));
    }
    sw_options *settled = NULL;
    if (sw_options_settle(options, &settled) == SW_RESULT_OK) {
        assert(settled->numbers[SW_OPTION_RATE] > 0 && settled->numbers[SW_OPTION_UPLOAD_INTERVAL] > 0);
        assert(!settled->texts[SW_OPTION_TOKEN] || !strpbrk(settled->texts[SW_OPTION_TOKEN], "\r\n"));
    }
    sw_options_destroy(settled);
    sw_options_destroy(options);
}

/* A reply on each line. None may lift the application's ceiling, or put a line break into a header. */
static void run_orders(input replies)
{
    sw_steering steering = sw_steering_begin(usual);
    for (int64_t now_ns = SW_SECOND; replies.size; now_ns += SW_SECOND) {
        sw_steering_hear(&steering, take_line(&replies), now_ns);
        sw_orders orders = sw_steering_orders(&steering, now_ns);
        assert(orders.rate_hz > 0 && orders.rate_hz <= usual->numbers[SW_OPTION_MAX_RATE]);
        assert(orders.upload_interval_ns >= 100 * SW_MILLISECOND);
        char header[SW_CLIENT_STATE_SIZE];
        sw_steering_describe(&steering, false, now_ns, header);
        assert(!strpbrk(header, "\r\n"));
    }
}

/* A crash note is longer than any input, so zeros fill it up, before the identity at its end. Its modules' paths are
 * kept from naming real files. */
static void write_note(int file, input content)
{
    sw_crash_note *note = calloc(1, sizeof *note + NOTE_IDENTITY_BYTES);
    assert(note);
    size_t tail = (size_t)sw_earlier((int64_t)content.size, NOTE_IDENTITY_BYTES);
    memcpy(note, content.text, (size_t)sw_earlier((int64_t)(content.size - tail), sizeof *note));
    memcpy(note->identity, content.text + content.size - tail, tail);
    for (size_t at = 0; at < SW_CRASH_MODULES_MAX; at++)
        note->modules[at].path[0] = '?';
    write_and_close(file, note, offsetof(sw_crash_note, identity) + tail);
    free(note);
}

static void empty_spool(void)
{
    DIR *listing = opendir(spool_directory);
    assert(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

/* What a dead process left: a file's name after the destination on the first line, and then its content. */
static void run_spool(input left)
{
    const char *name = take_line(&left);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 "-%.200s", spool_directory, sw_spool_destination(usual), name);
    int file = strchr(name, '/') ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    if (strstr(name, ".process"))
        write_note(file, left);
    else
        write_and_close(file, left.text, left.size);

    sw_spool spool;
    sw_result opened = sw_spool_open(&spool, usual);
    assert(opened == SW_RESULT_OK);
    sw_bytes adopted = {0};
    sw_spool_adopt(&spool, true, &adopted);
    for (size_t at = 0; at < adopted.size / sizeof(sw_spool_file); at++) {
        sw_bytes body;
        sw_spool_load(&spool, (sw_spool_file *)adopted.data + at, &body, &(sw_batch_tally){0});
        sw_bytes_free(&body);
    }
    sw_bytes_free(&adopted);
    sw_spool_close(&spool);
    empty_spool();
}

static void find_names(const uint8_t *bytes, size_t size, const char *build_id)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    write_and_close(dup(file), bytes, size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    sw_elf_names names = sw_elf_names_load(path, build_id);
    for (uint64_t address = 0; address < size; address += 16) {
        const char *name = sw_elf_names_find(&names, path, address);
        assert(!name || *name);
    }
    sw_elf_names_free(&names);
    close(file);
}

static void find_rules(const uint8_t *bytes, size_t size, size_t header_offset)
{
    sw_unwind_table table = sw_unwind_table_build(bytes + header_offset, bytes, size, (uintptr_t)bytes);
    for (size_t row = 0; row < table.row_count; row++) {
        assert(row == 0 || table.rows[row - 1].start < table.rows[row].start);
        sw_unwind_rule rule = sw_unwind_table_find(&table, table.origin + table.rows[row].start);
        assert((rule.cfa != SW_CFA_REGISTER && rule.cfa != SW_CFA_STORED) || rule.base < SW_REGISTER_COUNT);
    }
    sw_unwind_table_free(&table);
}

/* Perf's registers, and then the stack, which also serves as the chain of frame pointers. */
static void walk_copy(input given, sw_address_space *space)
{
    size_t register_bytes = (size_t)__builtin_popcountll(SW_USER_REGISTERS) * sizeof(uint64_t);
    if (given.size < register_bytes)
        return;
    const void *rest = given.text + register_bytes;
    size_t size = given.size - register_bytes;
    sw_copied_stack stack = {SW_USER_REGISTERS, (const void *)given.text, rest, size, rest, size / sizeof(uint64_t)};
    uint64_t addresses[64];
    bool is_whole;
    size_t depth = sw_copied_stack_unwind(&stack, space, addresses, 64, &is_whole);
    assert(depth >= 1 && depth <= 64);
    for (size_t at = 1; at < depth; at++) {
        sw_code_place place;
        bool is_code = sw_address_space_locate(space, addresses[at], &place);
        assert(is_code);
    }
}

/* The file is mapped at address 0, and its own bytes are the stack. */
static void walk_through_file(input file)
{
    int descriptor = memfd_create("input", MFD_CLOEXEC);
    write_and_close(dup(descriptor), file.text, file.size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    sw_code_files files = {0};
    sw_address_space space = {0};
    sw_code_file *code = sw_code_files_open(&files, &(sw_mapping_facts){.path = path});
    assert(code);
    sw_address_space_add(&space, (sw_mapping){0, UINT64_MAX, 0, code});
    for (uint64_t address = 0; address < file.size; address += 64)
        sw_code_file_rule(code, address);
    walk_copy(file, &space);
    sw_address_space_clear(&space);
    sw_code_files_free(&files);
    close(descriptor);
}

/* Its pairs of bytes are also mappings of compiled code, which overlap. */
static void run_copied_stack(input given)
{
    sw_address_space space = {0};
    const uint8_t *bytes = (const uint8_t *)given.text;
    for (size_t at = 0; at + 1 < given.size && at < 512; at += 2)
        sw_address_space_add(&space,
                             (sw_mapping){.start = bytes[at] * UINT64_C(256), .end = bytes[at + 1] * UINT64_C(512)});
    const sw_mapping *mappings = space.mappings.data;
    for (size_t at = 1; at < space.mappings.size / sizeof *mappings; at++)
        assert(mappings[at - 1].end <= mappings[at].start &&
               sw_address_space_find(&space, mappings[at].start) == &mappings[at]);
    walk_copy(given, &space);
    sw_address_space_clear(&space);
}

/* A perf map or kallsyms, which grows between two readings. */
static void run_symbols(input given)
{
    for (sw_symbol_syntax syntax = SW_PERF_MAP; syntax <= SW_KALLSYMS; syntax++) {
        int file = memfd_create("input", MFD_CLOEXEC);
        sw_symbol_list list = {0};
        write_and_close(dup(file), given.text, given.size / 2);
        sw_symbol_list_read(&list, file, syntax);
        write_and_close(dup(file), given.text + given.size / 2, given.size - given.size / 2);
        sw_symbol_list_read(&list, file, syntax);
        const sw_symbol *symbols = list.symbols.data;
        for (const sw_symbol *symbol = symbols; symbols && symbol < symbols + list.symbols.size / sizeof *symbol;
             symbol++) {
            const sw_symbol *found = sw_symbol_list_find(&list, symbol->start);
            assert(symbol == symbols || symbol[-1].start <= symbol->start);
            assert(found || symbol->start == symbol->end);
            assert(!found ||
                   (found->start <= symbol->start && symbol->start < found->end && *sw_symbol_list_name(&list, found)));
        }
        sw_symbol_list_free(&list);
        close(file);
    }
}

/* An ELF file, taken as if it were loaded just as it lies. */
static void run_module(input file)
{
    Elf64_Ehdr header;
    if (file.size < sizeof header)
        return;
    uint8_t *bytes = malloc(file.size);
    assert(bytes);
    memcpy(bytes, file.text, file.size);
    memcpy(&header, bytes, sizeof header);
    char build_id[SW_BUILD_ID_TEXT_SIZE] = "";
    Elf64_Phdr segment;
    for (size_t at = header.e_phoff; header.e_phnum-- && at <= file.size - sizeof segment; at += sizeof segment) {
        memcpy(&segment, bytes + at, sizeof segment);
        if (segment.p_offset > file.size || segment.p_filesz > file.size - segment.p_offset)
            continue;
        if (segment.p_type == PT_NOTE)
            sw_elf_find_build_id(bytes + segment.p_offset, segment.p_filesz, segment.p_align, build_id);
        if (segment.p_type == PT_GNU_EH_FRAME)
            find_rules(bytes, file.size, segment.p_offset);
    }
    find_names(bytes, file.size, build_id);
    sw_unwind_table unindexed = sw_unwind_table_build_unindexed(bytes, file.size, (uintptr_t)bytes);
    sw_unwind_table_free(&unindexed);
    walk_through_file(file);
    free(bytes);
}

static void run_go_table(input given)
{
    sw_go_table table = sw_go_table_open((const uint8_t *)given.text, given.size);
    for (size_t number = 0; number < table.function_count && number < 256; number++) {
        sw_go_function function;
        if (!sw_go_table_function(&table, number, &function) || !sw_go_table_find(&table, function.end - 1, &function))
            continue;
        assert(function.name + strlen(function.name) < given.text + given.size);
        assert(sw_go_table_stack_depth(&table, &function, function.end - 1) >= -1);
    }
}

static void accept_upload(void *context, const sw_request *request, sw_reply *reply)
{
    (void)context;
    (void)request;
    reply->status = 200;
}

/* What a supervised process may have written: its entry, and then its ring. */
static void run_slot(input given)
{
    static sw_stream_outlet outlet;
    static sw_area area;
    static sw_slot slot;
    if (!outlet.uploader) {
        sw_options *options = sw_options_create();
        sw_options_set_transport(options, &(sw_transport){.send = accept_upload});
        sw_result opened = sw_uploader_open(options, &outlet.uploader);
        assert(opened == SW_RESULT_OK);
        sw_options_destroy(options);
        outlet.options = usual;
    }
    if (given.size < sizeof(sw_entry) || given.size > sizeof slot.ring_words)
        return;
    memset(&slot, 0, offsetof(sw_slot, live_table));
    memcpy(area.entries, given.text, sizeof(sw_entry));
    memcpy(slot.ring_words, given.text + sizeof(sw_entry), given.size - sizeof(sw_entry));
    sw_name_cache names = {0};
    sw_process process = {.entry = area.entries, .slot = &slot, .names = &names};
    sw_stream stream;
    sw_stream_begin(&stream, &outlet, SW_OWN_SENDER, strdup("one"), sw_now());
    sw_process_observe(&process);
    sw_process_read(&process, &stream);
    sw_stream_send(&stream, SW_SEND_LAST);
    sw_stream_free(&stream);
    sw_process_free(&process, false);
    sw_name_cache_free(&names);
}

/* As a process's title, and as a seccomp filter. */
static void run_program(input given)
{
    sw_role role = sw_role_of_title(given.text);
    assert(role.text[strspn(role.text, "abcdefghijklmnopqrstuvwxyz ")] == '\0');
    struct sock_fprog filter = {(unsigned short)(given.size / sizeof *filter.filter), (struct sock_filter *)given.text};
    sw_seccomp_filter_is_harmless(&filter);
}

static const struct {
    const char *name;
    void (*run)(input given);
} targets[] = {
    {"client-options", run_options},   {"client-orders", run_orders},   {"client-spool", run_spool},
    {"client-go-table", run_go_table}, {"client-module", run_module},   {"client-slot", run_slot},
    {"client-program", run_program},   {"client-symbols", run_symbols}, {"client-copied-stack", run_copied_stack}};

static void (*chosen)(input given);

static void remove_spool(void)
{
    rmdir(spool_directory);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    const char *first = *count > 1 ? (*arguments)[1] : "";
    bool lists = strcmp(first, "--list") == 0;
    for (size_t at = 0; at < sizeof targets / sizeof *targets; at++) {
        if (lists)
            puts(targets[at].name);
        else if (strncmp(first, "--target=", 9) == 0 && strcmp(first + 9, targets[at].name) == 0)
            chosen = targets[at].run;
    }
    if (!chosen)
        exit(lists ? 0 : 2);

    sw_options *given = sw_options_create();
    bool ready = mkdtemp(spool_directory) && atexit(remove_spool) == 0 &&
                 sw_options_set(given, "spool_dir", spool_directory) == SW_RESULT_OK &&
                 sw_options_set(given, "max_rate", "500") == SW_RESULT_OK &&
                 sw_options_settle(given, &usual) == SW_RESULT_OK;
    assert(ready);
    sw_options_destroy(given);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *copy = calloc(size + 1, 1);
    assert(copy);
    memcpy(copy, data, size);
    chosen((input){copy, size});
    free(copy);
    return 0;
}
