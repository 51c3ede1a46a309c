/* The rules for compiled code. Its language is told from its names, since one stack may hold several. */
#include "crash/grouping/parts.h"

static bool is_system_module(const sw_crash_frame *frame)
{
    /* Events that Sentry has passed on give Apple's frameworks without their folders. */
    return sw_name_is_any(frame->module,
                          SW_WORDS("CoreFoundation", "Foundation", "UIKit", "UIKitCore", "AppKit", "SwiftUI",
                                   "SwiftUICore", "AttributeGraph", "Combine", "CoreData", "CoreGraphics", "CoreText",
                                   "CoreAutoLayout", "CFNetwork", "QuartzCore", "GraphicsServices", "HIToolbox",
                                   "FrontBoardServices", "BoardServices", "IOKit", "Metal", "AVFoundation", "AVFCore",
                                   "AudioToolbox", "WebKit", "WebCore", "JavaScriptCore", "Security", "libart.so")) ||
           sw_name_starts_with_any(frame->module, SW_WORDS("libswift", "libdispatch", "libxpc")) ||
           sw_name_starts_with_any(frame->module_path, SW_WORDS("/system/", "/apex/", "/vendor/lib")) ||
           sw_name_contains_any(frame->module_path,
                                SW_WORDS("/System/Library/", "/System/iOSSupport/", "/usr/lib/system/", ":\\Windows\\",
                                         ":\\WINDOWS\\", ":\\windows\\"));
}

static bool is_plumbing(sw_slice name, sw_slice module)
{
    return sw_name_is_any(module, SW_WORDS("Sentry", "KSCrash")) ||
           sw_name_is_any(name, SW_WORDS("__exceptionPreprocess", "_CFThrowFormattedException", "_NSRaiseError",
                                         "__pthread_start", "_mh_execute_header", "invoke_main", "mainCRTStartup",
                                         "_purecall", "_invoke_watson")) ||
           sw_name_starts_with_any(
               sw_name_without_prefix(name, "<"),
               SW_WORDS("sentry::", "sentry_core::", "sentry_panic::", "sentry_backtrace::", "sentry_anyhow::",
                        "sentry_log::", "sentry_tracing::", "backtrace::", "std::backtrace", "anyhow::", "eyre::",
                        "sentry__", "sentry_capture_", "sentry_value_", "sentry_unwind_", "sentrycrash", "kscrash",
                        "-[Sentry", "+[Sentry", "objc_exception_", "_objc_terminate", "__scrt_", "_assertionFailure",
                        "_fatalErrorMessage", "swift_unexpectedError", "Swift runtime failure", "thunk for ",
                        "reabstraction thunk", "partial apply for ", "protocol witness for ", "@objc "));
}

/* Such as "<F as core::ops::FnOnce>::call_once": the standard library's code for a type that is not named. */
static bool is_rust_blanket_impl(sw_slice name)
{
    sw_slice type = sw_name_before(name, " as ");
    return name.size && name.data[0] == '<' && type.size < name.size && !sw_slice_contains(type, "::") &&
           sw_name_starts_with_any(sw_slice_after(name, type.size), SW_WORDS(" as core::", " as std::", " as alloc::"));
}

static void refine_go(sw_part *part, sw_name_pool *pool)
{
    const sw_crash_frame *frame = part->frame;
    part->text = sw_stable_go(pool, part->text);
    part->place = frame->scope;
    part->is_member = true;
    sw_slice name = sw_name_join(pool, frame->scope, part->text);
    if (sw_name_starts_with_any(name, SW_WORDS("github.com/getsentry/sentry-go", "runtime.goexit", "runtime.main",
                                               "runtime.gopanic", "runtime.panic", "runtime.sigpanic")))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (sw_name_starts_with_any(name, SW_WORDS("runtime.", "runtime/", "internal/", "reflect.", "sync.", "net.",
                                                    "net/http", "testing.", "database/sql", "encoding/")))
        sw_part_demote(part, SW_CODE_SYSTEM);
    else if (sw_slice_contains(frame->file, "@v"))
        sw_part_demote(part, SW_CODE_LIBRARY);
}

void sw_part_refine_native(sw_part *part, sw_name_pool *pool)
{
    const sw_crash_frame *frame = part->frame;
    if (is_plumbing(part->text, frame->module))
        sw_part_demote(part, SW_CODE_PLUMBING);
    else if (is_system_module(frame) || is_rust_blanket_impl(part->text) ||
             sw_slice_starts_with(frame->file, "/rustc/"))
        sw_part_demote(part, SW_CODE_SYSTEM);
    else if (sw_name_contains_any(frame->file, SW_WORDS("/.cargo/registry/", "/.cargo/git/", "/cargo/registry/")))
        sw_part_demote(part, SW_CODE_LIBRARY);
    if (part->is_unnamed)
        return;
    if (sw_slice_ends_with(frame->file, ".go") || (frame->scope.size && !frame->module.size && !frame->file.size)) {
        refine_go(part, pool);
        return;
    }
    part->text = sw_stable_native(pool, part->text);
    part->place = frame->scope;
}
