#include "crash/rust_panics.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "base/imports.h"
#include "crash/events.h"
#include "crash/panic_text.h"

#define PANIC_STATUS 101
#define RAISE "_Unwind_RaiseException"

static __typeof__(write) *original_write;
static __typeof__(_Unwind_RaiseException) *original_raise;

static void check_status(int status, void *unused)
{
    (void)unused;
    if (status == PANIC_STATUS)
        sw_crash_confirm_panic(false);
}

__attribute__((noinline)) static void note_panic(uintptr_t return_address, bool is_printed)
{
    static atomic_bool checks_status;
    int host_errno = errno;
    ucontext_t context;
    if (sw_crash_is_watching() && getcontext(&context) == 0) {
        sw_crash_note_panic(&context, return_address, is_printed);
        /* Registered this late, it runs before the exit handler that stops the profiler. */
        if (!atomic_exchange(&checks_status, true))
            on_exit(check_status, NULL);
    }
    errno = host_errno;
}

/* Before Rust 1.92 the way from here to abort() has no unwind tables, so the stack is taken now. */
static ssize_t hooked_write(int file, const void *bytes, size_t size)
{
    if (file != STDERR_FILENO)
        return original_write(file, bytes, size);
    ssize_t written = original_write(file, bytes, size);
    if (written > 0 && sw_panic_text_read_rust(bytes, (size_t)written))
        note_panic((uintptr_t)__builtin_return_address(0), false);
    return written;
}

/* Rust's releases differ in the byte order of its mark. */
static _Unwind_Reason_Code hooked_raise(struct _Unwind_Exception *exception)
{
    const void *mark = &exception->exception_class;
    if (memcmp(mark, "MOZ\0RUST", 8) == 0 || memcmp(mark, "TSUR\0ZOM", 8) == 0)
        note_panic((uintptr_t)__builtin_return_address(0), true);
    return original_raise(exception);
}

void sw_rust_panics_watch(void)
{
    static const sw_import_hook hooks[] = {SW_IMPORT_HOOK(write),
                                           {RAISE, (sw_function)hooked_raise, (sw_function *)&original_raise}};
    if (dlsym(RTLD_DEFAULT, RAISE))
        sw_imports_hook(hooks, sizeof hooks / sizeof *hooks);
    dlerror(); /* the host must not find ours */
}
