#include "crash/grouping/parts.h"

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
        part.place = sw_stable_file(frame->file);
    else
        part.text = part.is_unnamed ? sw_name_before(frame->module, ".so.") : sw_stable_symbol(frame->function);
    return part;
}
