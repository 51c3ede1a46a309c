/* Every grouping rule is here, in this order: which code frames count (not the runtime's, and a library's only if there
 * are no others), what part of their names lasts from build to build, how a stack overflow is told, and what of a
 * message counts. sw_crash_sign applies them. */
#include "crash/grouping/rules.h"

#include <ctype.h>
#include <strings.h>

#include "base/utf8.h"
#include "formats/common/words.h"
#include "model/crash_words.h"

#define TITLE_MESSAGE_BYTES_MAX 160
/* A function that is on the stack this often has run away: if the crash may be an overflow, and if it says so. */
#define RUNAWAY_REPEATS 24
#define STATED_RUNAWAY_REPEATS 3
/* No stack lies below this address: a fault there comes of a null pointer. */
#define NULL_PAGES_END 0x10000

/* Prefixes, in any case. Without their debug files these give wrong names, and they differ from host to host. */
static const char *const system_modules[] = {
    "libc.so",    "libc-",      "libc.musl", "ld-",       "libpthread", "libm.so",    "libm-",      "libdl.",
    "libdl-",     "libstdc++",  "libc++",    "libgcc_s",  "libunwind",  "libasan",    "libubsan",   "libtsan",
    "linux-gate", "linux-vdso", "[vdso]",    "libsystem", "libdyld",    "dyld",       "libobjc",    "ntdll.",
    "kernel32.",  "kernelbase", "ucrtbase",  "msvcrt.",   "vcruntime",  "libsentry.", "sentry.dll", "libstackwell",
};

/* Prefixes of the functions that carry a failure out, or that start every thread, for where they are linked in. */
static const char *const runtime_prefixes[] = {
    "__GI_",
    "__libc_",
    "__pthread_kill",
    "__assert",
    "__fortify_",
    "__stack_chk_",
    "__chk_fail",
    "__cxa_",
    "__cxxabiv1::",
    "__gnu_cxx::__verbose",
    "_Unwind_",
    "std::terminate",
    "std::__terminate",
    "std::__throw_",
    "std::__glibcxx_assert",
    "std::panicking",
    "std::panic::",
    "std::process::abort",
    "std::sys",
    "std::rt::",
    "core::panicking",
    "core::result::unwrap_failed",
    "core::option::unwrap_failed",
    "core::option::expect_failed",
    "rust_panic",
    "__rust",
    "rust_begin_unwind",
    "runtime.gopanic",
    "runtime.panic",
    "runtime.goPanic",
    "runtime.sigpanic",
    "runtime.throw",
    "runtime.fatal",
    "runtime.systemstack",
    "__asan",
    "__sanitizer",
    "__ubsan",
    "google_breakpad::",
    "crashpad::",
    "crash_reporter::",
    "logging::Log",
    "logging::Check",
    "base::ImmediateCrash",
    "base::debug::Break",
    "_CxxThrowException",
    "__clone",
    "__restore_rt",
};
static const char *const runtime_names[] = {
    "abort",          "raise",        "gsignal",         "pthread_kill", "tgkill", "kill",   "_sigtramp",
    "RaiseException", "start_thread", "malloc_printerr", "_start",       "clone",  "clone3", "_wassert",
};

static const char *const library_paths[] = {"/node_modules/", "\\node_modules\\", "site-packages", "dist-packages",
                                            "/lib/python3"};

/* Of C++ and Rust. They are compiled into the application, and one call may be many of them deep. */
static const char *const standard_library_prefixes[] = {
    "std::", "__gnu_cxx::", "core::", "alloc::", "<std::", "<core::", "<alloc::"};

/* Frameworks give these names to a file in each of many folders, and the same names to the functions in them. */
static const char *const conventional_files[] = {"index", "route",  "routes", "page",  "handler", "handlers",
                                                 "views", "models", "forms",  "tasks", "utils",   "__init__"};

static bool is_runtime(const sw_crash_frame *frame)
{
    if (frame->is_script)
        return false;
    for (size_t i = 0; i < SW_COUNT(system_modules); i++) {
        size_t size = strlen(system_modules[i]);
        if (frame->module.size >= size && strncasecmp((const char *)frame->module.data, system_modules[i], size) == 0)
            return true;
    }
    for (size_t i = 0; frame->function.size && i < SW_COUNT(runtime_prefixes); i++) {
        if (sw_slice_starts_with(frame->function, runtime_prefixes[i]))
            return true;
    }
    return sw_is_one_of(frame->function, runtime_names, SW_COUNT(runtime_names));
}

static bool is_library(const sw_crash_frame *frame)
{
    for (size_t i = 0; !frame->is_script && i < SW_COUNT(standard_library_prefixes); i++) {
        if (sw_slice_starts_with(frame->function, standard_library_prefixes[i]))
            return true;
    }
    if (frame->is_library || !frame->is_script)
        return frame->is_library;
    for (size_t i = 0; i < SW_COUNT(library_paths); i++) {
        if (sw_slice_contains(frame->file, library_paths[i]))
            return true;
    }
    return sw_slice_starts_with(frame->file, "node:") || sw_slice_starts_with(frame->file, "<frozen ");
}

/* Such as <module>, <lambda> or Object.<anonymous>. They come and go as callers: an `await` is enough to lose one. */
static bool is_nameless_script(const sw_crash_frame *frame)
{
    sw_slice name = frame->function;
    return frame->is_script && (sw_slice_starts_with(name, "<") || sw_slice_is(name, SW_ANONYMOUS_NAME) ||
                                sw_slice_contains(name, ".?") || sw_slice_contains(name, ".<anonymous>"));
}

static sw_slice before(sw_slice text, const char *mark)
{
    const uint8_t *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    return found && found > text.data ? sw_slice_of(text.data, (size_t)(found - text.data)) : text;
}

static sw_slice without_ending(sw_slice text, const char *ending)
{
    size_t size = strlen(ending);
    if (text.size > size && sw_slice_ends_with(text, ending))
        text.size -= size;
    return text;
}

/* Drops what differs between builds, or between kinds of debug file: parameters, and compilers' suffixes. */
static sw_slice stable_name(sw_slice name)
{
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.",    ".part.",
                                           ".cold.",   ".llvm.",      ".lto_priv."};
    for (size_t i = 0; i < SW_COUNT(suffixes); i++)
        name = before(name, suffixes[i]);
    name = without_ending(name, ".cold");
    const size_t rust_hash_size = strlen("::h0123456789abcdef");
    if (name.size > rust_hash_size && sw_slice_starts_with(sw_slice_after(name, name.size - rust_hash_size), "::h")) {
        size_t digits = 0;
        while (digits < 16 && isxdigit(name.data[name.size - 1 - digits]))
            digits++;
        name.size -= digits == 16 ? rust_hash_size : 0;
    }
    size_t end = without_ending(name, " const").size;
    for (size_t depth = 0; end > 1 && (depth || name.data[end - 1] == ')'); end--) {
        depth += name.data[end - 1] == ')';
        if (name.data[end - 1] == '(' && --depth == 0) {
            sw_slice bare = sw_slice_of(name.data, end - 1);
            return sw_slice_ends_with(bare, "operator") ? name : bare;
        }
    }
    return name;
}

typedef struct {
    const sw_crash_frame *frame;
    sw_slice text;
    sw_slice file; /* for a script */
    size_t repeats;
} part;

typedef struct {
    size_t count;
    part items[SW_SIGNATURE_DEPTH_MAX];
} part_list;

/* Its name up to where a bundler's hash may begin. A conventional name comes with its folder, unless that has a digit,
 * as the folder of one release does. */
static sw_slice stable_file(sw_slice path)
{
    sw_slice name = sw_path_file_name(path);
    sw_slice stem = before(before(name, "."), "-");
    if (name.size == path.size || !sw_is_one_of(stem, conventional_files, SW_COUNT(conventional_files)))
        return stem;
    sw_slice folder = sw_path_file_name(sw_slice_of(path.data, path.size - name.size - 1));
    for (size_t i = 0; i < folder.size; i++) {
        if (isdigit(folder.data[i]))
            return stem;
    }
    return folder.size ? sw_slice_of(folder.data, folder.size + 1 + stem.size) : stem;
}

static part part_of(const sw_crash_frame *frame)
{
    if (frame->is_script)
        return (part){frame, frame->function, stable_file(frame->file), 1};
    return (part){frame, frame->function.size ? stable_name(frame->function) : before(frame->module, ".so."), {0}, 1};
}

static int compare_parts(const void *left, const void *right)
{
    const part *a = left;
    const part *b = right;
    int order = sw_slice_compare(a->text, b->text);
    return order ? order : sw_slice_compare(a->file, b->file);
}

/* Lists each function once, where it first appears. A scan invents callers, and all that is found from those may be
 * invented too; so the list ends at one, unless it would otherwise be empty. */
static void list_parts(const sw_crash_facts *facts, bool with_libraries, size_t count_max, part_list *list)
{
    for (const sw_crash_frame *frame = facts->frames; frame < facts->frames + facts->depth; frame++) {
        bool is_scanned = sw_trust_of(frame->flags) == SW_TRUST_SCAN;
        if ((is_scanned && list->count) || list->count == count_max)
            break;
        if (is_scanned || is_runtime(frame) || (!with_libraries && is_library(frame)) ||
            (list->count && is_nameless_script(frame)))
            continue;
        part made = part_of(frame);
        size_t known = 0;
        while (known < list->count && compare_parts(&list->items[known], &made) != 0)
            known++;
        if (known < list->count)
            list->items[known].repeats++;
        else if (made.text.size)
            list->items[list->count++] = made;
    }
}

static bool says_overflow(sw_slice name)
{
    return sw_slice_contains(name, "Recursion") || sw_slice_contains(name, "StackOverflow") ||
           sw_slice_contains(name, "STACK_OVERFLOW") || sw_slice_is(name, "SystemStackError") ||
           sw_slice_is(name, "RangeError");
}

bool sw_crash_rules_out_overflow(sw_slice name, sw_slice message, int64_t address)
{
    if (sw_slice_is(name, "RangeError"))
        return !sw_slice_contains(message, "call stack");
    return !says_overflow(name) && address >= 0 && address < NULL_PAGES_END;
}

/* How often a function must be on this stack to have run away; 0 if none can have. */
static size_t runaway_repeats(const sw_crash_facts *facts)
{
    static const char *const faults[] = {"SIGSEGV", "SIGBUS", "EXC_BAD_ACCESS"};
    bool is_stated = says_overflow(facts->name);
    if (facts->is_no_overflow || (!is_stated && !sw_is_one_of(facts->name, faults, SW_COUNT(faults))))
        return 0;
    size_t least = is_stated ? STATED_RUNAWAY_REPEATS : RUNAWAY_REPEATS;
    for (size_t first = 0; first + least <= facts->depth; first++) {
        sw_slice function = facts->frames[first].function;
        size_t repeats = 0;
        for (size_t i = first; function.size && i < facts->depth; i++)
            repeats += sw_slice_equal(function, facts->frames[i].function);
        if (repeats >= least)
            return least;
    }
    return 0;
}

/* A stack overflows wherever it happens to be, so only the functions of the cycle identify it, in no order. */
static void keep_runaway_cycle(size_t least, part_list *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].repeats >= least && list->items[i].frame->function.size)
            list->items[kept++] = list->items[i];
    }
    list->count = kept ? kept : list->count;
    sw_sort(list->items, kept, sizeof(part), compare_parts);
}

/* Words with digits in them are ids, sizes and addresses. */
static sw_identity add_message(sw_identity id, sw_slice message)
{
    for (size_t start = 0, end = 0; start < message.size; start = end + 1) {
        bool has_digit = false;
        for (end = start; end < message.size && (isalnum(message.data[end]) || message.data[end] >= 0x80); end++)
            has_digit |= isdigit(message.data[end]) != 0;
        if (!has_digit && end > start)
            id = sw_identity_add(id, sw_slice_of(message.data + start, end - start));
    }
    return id;
}

bool sw_crash_message_counts(sw_slice name)
{
    return sw_slice_is(name, SW_MESSAGE_CRASH);
}

sw_crash_signature sw_crash_sign(const sw_crash_facts *facts)
{
    part_list list;
    list.count = 0;
    size_t runaway = runaway_repeats(facts);
    size_t count_max = runaway ? SW_SIGNATURE_DEPTH_MAX : SW_SIGNATURE_PARTS_MAX;
    list_parts(facts, false, count_max, &list);
    if (list.count == 0)
        list_parts(facts, true, count_max, &list);
    if (runaway)
        keep_runaway_cycle(runaway, &list);
    if (list.count == 0 && facts->depth) {
        /* It is all the runtime's code, whose names must not be relied on. */
        list.items[0] = part_of(&facts->frames[0]);
        if (facts->frames[0].module.size)
            list.items[0].text = before(facts->frames[0].module, ".so.");
        list.count = list.items[0].text.size > 0;
    }

    sw_crash_signature signature = {.part_count = SW_MIN(list.count, SW_SIGNATURE_PARTS_MAX)};
    sw_identity scope = sw_identity_add(sw_identity_add((sw_identity){0}, facts->service), facts->fingerprint);
    signature.id = sw_identity_add(scope, facts->name);
    for (size_t i = 0; i < signature.part_count; i++) {
        signature.parts[i] = list.items[i].text;
        signature.needs_symbols |= list.items[i].frame->function.size == 0;
        signature.id = sw_identity_add(sw_identity_add(signature.id, list.items[i].text), list.items[i].file);
    }
    if (list.count)
        signature.top = *list.items[0].frame;
    if (facts->depth == 0 || sw_crash_message_counts(facts->name))
        signature.id = add_message(signature.id, facts->message);
    if (facts->fingerprint.size && !sw_slice_contains(facts->fingerprint, SW_DEFAULT_FINGERPRINT))
        signature.id = scope;
    return signature;
}

void sw_crash_title(const sw_crash_facts *facts, const sw_crash_signature *signature, sw_buffer *out)
{
    sw_buffer_put(out, facts->name.size ? facts->name : sw_text("Crash"));
    if ((facts->depth == 0 || sw_crash_message_counts(facts->name)) && facts->message.size) {
        uint8_t line[TITLE_MESSAGE_BYTES_MAX];
        sw_buffer_put(out, sw_text(": "));
        sw_buffer_put(out, sw_slice_of(line, sw_utf8_repair(before(facts->message, "\n"), line, sizeof line)));
    } else if (signature->part_count) {
        sw_buffer_put(out, sw_text(" in "));
        sw_buffer_put(out, signature->parts[0]);
    }
}
