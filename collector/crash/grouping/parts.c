#include "crash/grouping/parts.h"

#include <ctype.h>
#include <strings.h>

#include "formats/common/words.h"
#include "model/crash_words.h"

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

/* Such as <module>, <lambda> or Object.<anonymous>. */
static bool is_nameless_script(const sw_crash_frame *frame)
{
    sw_slice name = frame->function;
    return frame->is_script && (sw_slice_starts_with(name, "<") || sw_slice_is(name, SW_ANONYMOUS_NAME) ||
                                sw_slice_contains(name, ".?") || sw_slice_contains(name, ".<anonymous>"));
}

/* Drops what differs between builds, or between kinds of debug file: parameters, and compilers' suffixes. */
static sw_slice stable_name(sw_slice name)
{
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.",    ".part.",
                                           ".cold.",   ".llvm.",      ".lto_priv."};
    for (size_t i = 0; i < SW_COUNT(suffixes); i++)
        name = sw_name_before(name, suffixes[i]);
    name = sw_name_without_ending(name, ".cold");
    const size_t rust_hash_size = strlen("::h0123456789abcdef");
    if (name.size > rust_hash_size && sw_slice_starts_with(sw_slice_after(name, name.size - rust_hash_size), "::h")) {
        size_t digits = 0;
        while (digits < 16 && isxdigit(name.data[name.size - 1 - digits]))
            digits++;
        name.size -= digits == 16 ? rust_hash_size : 0;
    }
    size_t end = sw_name_without_ending(name, " const").size;
    for (size_t depth = 0; end > 1 && (depth || name.data[end - 1] == ')'); end--) {
        depth += name.data[end - 1] == ')';
        if (name.data[end - 1] == '(' && --depth == 0) {
            sw_slice bare = sw_slice_of(name.data, end - 1);
            return sw_slice_ends_with(bare, "operator") ? name : bare;
        }
    }
    return name;
}

/* Its name up to where a bundler's hash may begin. A conventional name comes with its folder, unless that has a digit,
 * as the folder of one release does. */
static sw_slice stable_file(sw_slice path)
{
    sw_slice name = sw_path_file_name(path);
    sw_slice stem = sw_name_before(sw_name_before(name, "."), "-");
    if (name.size == path.size || !sw_is_one_of(stem, conventional_files, SW_COUNT(conventional_files)))
        return stem;
    sw_slice folder = sw_path_file_name(sw_slice_of(path.data, path.size - name.size - 1));
    return folder.size && !sw_name_has_digit(folder) ? sw_slice_of(folder.data, folder.size + 1 + stem.size) : stem;
}

sw_part sw_part_of(const sw_crash_frame *frame)
{
    sw_part part = {.frame = frame,
                    .text = frame->function,
                    .owner = is_runtime(frame)   ? SW_CODE_PLUMBING
                             : is_library(frame) ? SW_CODE_LIBRARY
                                                 : SW_CODE_APPLICATION,
                    .is_unnamed = frame->function.size == 0,
                    .is_anonymous = is_nameless_script(frame)};
    if (frame->is_script)
        part.place = stable_file(frame->file);
    else
        part.text = part.is_unnamed ? sw_name_before(frame->module, ".so.") : stable_name(frame->function);
    return part;
}
